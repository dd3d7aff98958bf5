"""`baseline update`: what it runs, what it keeps, and what it will not let in."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import steelyard
from steelyard.analysis.assess import assess
from steelyard.analysis.references import References
from steelyard.api.update import Request, update_baseline
from steelyard.baselines.accept import accept
from steelyard.baselines.file import read_baseline
from support import runs
from support.git import commit_all, git, needs_git
from support.llm import LlmServer, verdict
from support.results import recorded

# It is a black box: nothing records that it reads BROKEN, as nothing would a new deployment behind a URL.
BOT = """
import os

def answer(case):
    with open(os.environ["CALLS"], "a") as calls:
        calls.write(case.id + "\\n")
    text = "sorry" if case.id in os.environ.get("BROKEN", "").split() else "good"
    return {"output": text, "model": os.environ["MODEL"]} if "MODEL" in os.environ else text
"""
SYSTEM = {"python": "bot:answer"}


def case(name, **fields):
    return {"id": name, "input": f"about {name}", "expected": "good", **fields}


class Team:
    def __init__(self, project, calls):
        self.project, self.calls, self.file = project, calls, project.folder / "baseline.json"

    def start(self, count=6, env=None, **keys):
        self.cases = [case(f"c{n:03}") for n in range(count)]
        self.project.write("bot.py", BOT)
        self.edit(self.cases, **keys)
        self.project.accept(self.cli("run", "--json", "-", **env or {}).document["hash"])
        return self

    def edit(self, cases, checks=("contains_expected",), **keys):
        self.project.jsonl("cases.jsonl", cases)
        self.project.suite(system=SYSTEM, checks=list(checks), **keys)

    def cli(self, *arguments, **env):
        self.calls.write_text("")
        return self.project.cli(*arguments, env={"CALLS": str(self.calls), **env})

    def update(self, *arguments, **env):
        return self.cli("baseline", "update", "--by", "updater", "--reason", "the suite grew", *arguments, **env)

    def refuses(self, *arguments, **env):
        before = self.file.read_bytes()
        done = self.update(*arguments, **env)
        assert self.file.read_bytes() == before
        return done

    @property
    def called(self):
        return set(self.calls.read_text().split())

    @property
    def verdicts(self):
        return {each.id: each.samples[0].verdicts for each in read_baseline(self.file).run.measured}


@pytest.fixture
def team(project, tmp_path_factory):
    return Team(project, tmp_path_factory.mktemp("outside") / "calls.log")


@needs_git
@pytest.mark.parametrize("joining", ["merge", "rebase"])
@pytest.mark.slow
def test_two_branches_that_each_add_a_case_change_a_few_lines_and_join_with_one_command(team, joining):
    folder = team.project.folder
    git(folder, "init", "--initial-branch=main")
    team.project.write(".gitignore", "__pycache__\n")
    team.start(200, repeats=1)
    commit_all(folder)
    git(folder, "branch", "second")
    for branch, name, place in (("main", "c050a", 50), ("second", "last", 200)):
        git(folder, "switch", branch)
        team.edit([*team.cases[:place], case(name), *team.cases[place:]], repeats=1)
        assert (team.update().code, team.called) == (0, {name})
        assert sum(map(int, git(folder, "diff", "--numstat", "baseline.json").split()[:2])) <= 20
        commit_all(folder)
    with pytest.raises(subprocess.CalledProcessError):
        git(folder, joining, "main")
    assert "steelyard baseline update" in team.cli("run").text

    assert (team.update().code, team.called) == (0, {"last"})
    assert len(team.verdicts) == 202
    assert team.cli("baseline", "status").code == 0
    gated = team.cli("run", "--baseline-ref", "main", "--json", "-").document
    assert (gated["decision"], gated["hash"]) == ("pass", read_baseline(team.file).run.hash)
    assert "baseline_ignored" not in [warning["code"] for warning in gated["warnings"]]


@needs_git
@pytest.mark.parametrize("joining", ["merge", "stash"])
@pytest.mark.slow
def test_a_case_of_ones_own_that_the_other_branch_broke_is_not_recorded_unasked(team, joining):
    folder = team.project.folder
    git(folder, "init", "--initial-branch=main")
    team.project.write(".gitignore", "__pycache__\n")
    team.start(repeats=1)
    commit_all(folder)
    git(folder, "branch", "second")
    team.edit([case("first"), *team.cases], repeats=1)
    team.update()
    commit_all(folder)
    target = read_baseline(team.file)
    git(folder, "switch", "second")
    team.edit([*team.cases, case("mine")], repeats=1)
    team.update()
    if joining == "stash":
        git(folder, "stash")
        git(folder, "merge", "main")
    else:
        commit_all(folder)
    with pytest.raises(subprocess.CalledProcessError):
        git(folder, *(("stash", "pop") if joining == "stash" else ("merge", "main")))

    assert (team.update(BROKEN="mine").code, team.called) == (3, {"mine"})
    assert "did well before the merge" in team.refuses(BROKEN="mine").text  # the markers are gone by now
    team.project.write("bot.py", BOT + "\nVERSION = 2\n")
    assert "got much worse: mine" in team.refuses(BROKEN="mine").text
    assert team.update().code == 0
    assert read_baseline(team.file).predecessor == target.id


def test_a_case_that_broke_is_not_hidden_under_a_new_id(team):
    team.start().edit([case("reworded"), *team.cases[1:]])
    assert team.refuses(BROKEN="reworded").code == 3
    assert team.update().code == 0


def test_without_git_the_markers_give_the_side_if_it_is_whole(team):
    theirs = team.start().file.read_text()
    team.edit([*team.cases, case("new")])
    team.file.write_text(f"<<<<<<< ours\n{{}}\n=======\n{theirs.replace('good', 'fine', 1)}>>>>>>> theirs\n")
    assert "Take the target branch's file whole" in team.refuses().text
    team.file.write_text(f"<<<<<<< ours\n{{}}\n=======\n{theirs}>>>>>>> theirs\n")
    assert (team.update().code, team.called) == (0, {"new"})


def test_checks_are_graded_on_the_baselines_own_answers_and_removals_are_said(team):
    team.start()
    team.edit(team.cases[1:], checks=[{"contains_expected": {"name": "exact"}}, "not_empty"])
    done = team.update("--json", "-", BROKEN="c001")
    assert (done.code, done.document["updated"], team.called) == (0, True, set())
    assert "1 case of the baseline was removed: c000" in " ".join(done.document["warnings"])
    assert team.verdicts == {each["id"]: {"exact": "pass", "not_empty": "pass"} for each in team.cases[1:]}
    assert "up to date" in team.refuses().text


def test_a_system_that_broke_unseen_is_still_red_after_an_update(team):
    team.start(baseline_outputs=False)
    team.edit([*team.cases, case("new")], baseline_outputs=False)
    broken = " ".join(["new", *(each["id"] for each in team.cases)])
    assert "Recorded as failing, so later runs may fail there too: new." in team.update(BROKEN=broken).text
    assert team.cli("run", BROKEN=broken).code == 1

    # A new check has to ask the system again. That replaces no verdict, and shows a large drop at once.
    team.edit([*team.cases, case("new")], checks=["contains_expected", "not_empty"], baseline_outputs=False)
    assert team.refuses("--force", BROKEN=broken).code == 1
    assert team.update(BROKEN="c001").code == 0
    assert team.verdicts["c001"] == {"contains_expected": "pass", "not_empty": "pass"}


def test_editing_the_case_that_broke_does_not_hide_it(team):
    team.start()
    team.edit([case("c000", input="reworded"), *team.cases[1:]])
    done = team.refuses(BROKEN="c000")
    assert (done.code, team.called) == (3, {"c000"})
    assert "did badly now with another answer: c000" in done.text
    assert team.update("--force", BROKEN="c000").code == 0
    # The same answer, held to another expectation, says nothing against the system.
    team.edit([team.cases[0], case("c001", expected="better"), *team.cases[2:]])
    assert team.update().code == 0


MEASURES = """
def number(case, output, scale=1):
    return scale * (0.1 if output.text == "sorry" else 0.9)

def doubled(case, output):
    return number(case, output, 2)

def parts(case, output):
    return {"faithful": number(case, output), "relevant": 0.5}

def more_parts(case, output):
    return {"faithful": number(case, output), "relevant": 0.5, "short": 1}
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "name", "after"),
    [("number", "quality", "doubled"), ("number", "renamed", "number"), ("parts", "renamed", "more_parts")],
)
def test_editing_a_measure_does_not_hide_that_it_fell(team, before, name, after):
    team.project.write("measures.py", MEASURES)
    keys = {"baseline_outputs": False, "repeats": 1}
    team.start(checks=[{"python": {"name": "quality", "call": f"measures:{before}"}}], **keys)
    team.edit(team.cases, checks=[{"python": {"name": name, "call": f"measures:{after}"}}], **keys)
    done = team.refuses(BROKEN="c002")
    assert (done.code, "another answer: c002" in done.text) == (3, True)
    assert team.update().code == 0


def test_a_number_that_fell_on_one_case_keeps_a_changed_system_out(team):
    team.project.write("measures.py", MEASURES)
    team.start(60, checks=[{"python": "measures:number"}], repeats=1)
    team.project.write("bot.py", BOT + "\nVERSION = 2\n")
    assert "got much worse: c002" in team.refuses(BROKEN="c002").text


@pytest.mark.slow
@pytest.mark.parametrize(("broken", "code"), [("", 0), ("c001", 3), ("c000 c001 c002 c003 c004 c005 c006 c007", 1)])
def test_a_changed_system_is_run_in_full_and_gets_in_only_if_nothing_fell(team, broken, code):
    team.start(40)
    team.edit([*team.cases, case("new")])
    team.project.write("bot.py", BOT + "\nVERSION = 2\n")
    done = (team.refuses if code else team.update)(BROKEN=broken)
    assert (done.code, len(team.called)) == (code, 41)
    assert ("steelyard baseline accept --hash" in done.text) == bool(code)


@pytest.mark.slow
def test_under_repeats_auto_the_baseline_keeps_enough_samples_of_every_case(team):
    team.start(30, repeats="auto")
    team.edit([*team.cases, case("new")], repeats="auto")
    assert (team.update().code, team.called) == (0, {"new"})
    assert (read_baseline(team.file).run.depth, read_baseline(team.file).run.setup.max_repeats) == (4, 16)
    team.project.write("bot.py", BOT + "\nVERSION = 2\n")
    assert team.update().code == 0
    assert read_baseline(team.file).run.depth == 4


def test_a_judge_is_asked_only_about_what_is_new_and_its_model_stays_on_record(team):
    with LlmServer(lambda request: verdict(True)) as server:
        keys = {"repeats": 1, "models": {"judge": {"model": "judge-1", "base_url": server.url}}}
        team.start(checks=[{"judge": {"name": "kind", "criterion": "It is kind."}}], **keys)
        asked = len(server.requests)
        checks = [{"judge": {"name": "kind", "criterion": "It is kind."}}, "not_empty"]
        team.edit([*team.cases, case("new")], checks=checks, **keys)
        assert (team.update().code, team.called, len(server.requests) - asked) == (0, {"new"}, 1)
        assert team.cli("run", "--json", "-").document["hash"] == read_baseline(team.file).run.hash


def test_answers_of_two_models_are_never_mixed(team):
    team.start(env={"MODEL": "one"})
    team.edit([*team.cases, case("new")])
    assert "(now two)" in team.update(MODEL="two").text
    assert list(read_baseline(team.file).run.system_usage.models) == ["two"]


def test_a_new_case_that_only_errs_is_not_recorded(team):
    team.start(60)
    team.edit([*team.cases, case("new")])
    assert team.refuses(CALLS=str(team.project.folder)).code == 3


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="OpenSSH is not installed")
@pytest.mark.slow
def test_results_are_kept_only_from_a_signed_baseline_and_are_signed_anew(team, tmp_path_factory):
    key = tmp_path_factory.mktemp("keys") / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    team.start().project.write("signers", f"updater {key.with_suffix('.pub').read_text()}")
    gate = {"signers": "signers"}
    team.edit([*team.cases, case("new")], gate=gate)
    assert "is not signed" in team.refuses("--sign", key).text
    team.edit(team.cases[1:])
    assert team.update("--sign", key).code == 0
    team.edit(team.cases, gate=gate)
    assert "add --sign" in team.refuses().text
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", other := key.with_name("other")], check=True)
    assert "does not allow the key" in team.refuses("--sign", other).text
    assert team.update("--sign", key).code == 0
    assert "Signed by updater" in team.cli("baseline", "verify").text


def test_an_edited_baseline_is_not_sealed_anew(team):
    team.start().file.write_text(team.file.read_text().replace('"pass"', '"fail"', 1))
    assert "was edited" in team.refuses().text


def test_recorded_outputs_need_to_hold_only_the_new_case(project):
    project.jsonl("cases.jsonl", [case("a")])
    project.suite(checks=["contains_expected"])
    project.accept(project.run("--outputs", project.jsonl("a.jsonl", [{"id": "a", "output": "good"}])).document["hash"])
    project.jsonl("cases.jsonl", [case("a"), case("b")])
    update = ("baseline", "update", "--by", "updater", "--reason", "more")
    assert "--outputs FILE" in project.cli(*update).text
    assert project.cli(*update, "--outputs", project.jsonl("b.jsonl", [{"id": "b", "output": "good"}])).code == 0
    assert read_baseline(project.folder / "baseline.json").outputs == {"a": ["good"], "b": ["good"]}


def test_a_released_baseline_keeps_its_results(project):
    shutil.copytree(Path(__file__).parents[1] / "formats/upgrade-1", project.folder, dirs_exist_ok=True)
    rows = [json.loads(line) for line in (project.folder / "cases.jsonl").read_text().splitlines()]
    project.jsonl("cases.jsonl", [*rows, rows[-1] | {"id": "added"}])
    done = project.cli("baseline", "update", "noisy.yaml", "--by", "updater", "--reason", "more", "--json", "-")
    assert (done.code, done.document["updated"]) == (0, True), done.text
    assert done.document["cases"] == ["hidden-12", "added"]  # that release held the first one out, though critical
    assert project.cli("baseline", "status", "noisy.yaml").code == 0
    assert project.run("noisy.yaml").document["regressions"] == []


def test_an_advanced_baseline_is_not_approved_unmeasured(team):
    assert team.start().cli("run", "--advance-baseline").code == 0
    team.edit([*team.cases, case("new")])
    assert (team.update().code, len(team.called)) == (0, 7)


def test_a_regression_leaves_one_notice_and_reject_gives_json(team):
    broken = " ".join(each["id"] for each in team.start().cases)
    run_id = team.cli("run", "--json", "-", BROKEN=broken).document["run_id"]
    assert [team.cli("compare", before, "latest").code for before in ("baseline", "previous")] == [1, 1]
    assert [notice["run_id"] for notice in team.cli("inbox", "--json", "-").document["notices"]] == [run_id]
    finding = team.cli("reject", "latest", "--by", "tester", "--reason", "worse", "--json").document
    assert (finding["run_id"], finding["priority"], finding["by"]) == (run_id, "high", "tester")


def test_an_update_keeps_who_accepted_the_results_and_why(project):
    def run(*broken):
        return recorded(project, {each["id"]: "bad" if each["id"] in broken else "good" for each in cases})

    def grow(name):
        cases.append(case(name))
        project.suite(cases=cases, checks=["contains_expected"], gate={"rule": "tolerance"})
        return name

    cases, file = [case("dinner")], project.folder / "baseline.json"
    grow("taxi")
    steelyard.accept(run(), by="Ann", reason="On main")
    main = read_baseline(file)
    steelyard.accept(run("dinner"), by="Bo", reason="Dinners need review")
    for name in ("uber", "train"):
        grow(name)
        run("dinner")
        assert update_baseline(
            project.folder, Request("Cy", f"add {name}", outputs=project.folder / "outputs.jsonl")
        ).written
    own = read_baseline(file)
    assert assess(own.run, References(own.references(), main.references()[0])).comparison.moved == (
        "The baseline was moved on this branch by Bo: Dinners need review. "
        "Against the one that it replaces, contains_expected fell from 100% to 50%. 1 case (dinner) got much worse. "
        "It was also updated for edits to the suite, by Cy: add uber; then by Cy: add train."
    )
    assert re.search(
        "kept results approved by Bo at .*: Dinners need review",
        " ".join(project.cli("baseline", "verify").out.split()),
    )


def test_the_approval_of_the_results_outlasts_any_number_of_updates():
    measured, baseline = runs.run(runs.cases(2, "P")), None
    for number in range(25):
        baseline = accept(measured, None, by="Bo", reason=str(number), previous=baseline, is_update=number > 1)
    assert [int(each.reason) for each in baseline.approvals] == [1, *range(4, 25)]
