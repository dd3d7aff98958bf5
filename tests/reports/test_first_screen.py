"""The first screen: is the merge blocked, what broke, one example, what changed and what to do."""

import json
import re
import shlex

import pytest

import steelyard
from steelyard.api.result import report_data
from steelyard.reports.first_screen import first_screen
from support.results import in_full, recorded
from support.suites import suite_in

CHECKS = ["not_empty", "contains_expected", "exact_match"]


def cases(count=24, **more):
    return [{"id": f"c{n}", "input": f"q{n}", "expected": "good", "tags": [f"t{n % 6}"], **more} for n in range(count)]


class Bot:
    """A system that gives the answers in `odd`, raising those that are exceptions, and otherwise a good one."""

    def __init__(self, folder, **keys):
        self.folder, self.odd = folder, {}
        self.keys = {"cases": cases(), "checks": CHECKS, "repeats": "auto"} | keys

    def run(self, odd=None, **options):
        def answer(case):
            if isinstance(said := self.odd.get(case.id, "good"), Exception):
                raise said
            return said

        self.odd = odd or {}
        return steelyard.run(suite_in(self.folder, system=answer, **self.keys), cache=False, **options)

    def accepted(self, odd=None, **options):
        steelyard.accept(self.run(odd, **options), by="tester", reason="first")
        return self


def screen_of(result):
    return first_screen(report_data(result))


def test_one_break_on_three_checks_and_a_tag_is_told_once(tmp_path):
    result = Bot(tmp_path).accepted().run({"c17": ""})
    screen = screen_of(result)
    assert screen.verdict == "REGRESSION, blocked"
    assert screen.headline == "1 of 24 cases broke, on not_empty, contains_expected and exact_match."
    assert screen.reasons == ["not_empty, contains_expected and exact_match fell from 100% to 95.8%."]
    assert (screen.example.case, screen.example.record) == ("c17", "passed 4 of 4 times before, 0 of 16 now")
    for text in (result.report("markdown").partition("<details>")[0], str(result).partition("\ncheck ")[0]):
        assert text.count("c17") == 1


def test_like_failures_are_grouped_under_their_tag(tmp_path):
    screen = screen_of(Bot(tmp_path).accepted().run({"c1": "good!", "c7": "bad", "c13": "bad", "c19": "bad"}))
    assert screen.headline.startswith("4 of 4 cases tagged t1 broke")
    assert screen.example.others == ["and 2 more like it", "1 other case on exact_match: c1"]


def test_a_tag_that_holds_most_of_the_breaks_is_named(tmp_path):
    bot = Bot(tmp_path, checks=["exact_match"]).accepted()
    screen = screen_of(bot.run(dict.fromkeys(["c1", "c7", "c13", "c19", "c2"], "bad")))
    assert screen.headline == "5 of 24 cases broke, on exact_match. 4 of them are tagged t1."
    assert screen.reasons == ["exact_match fell from 100% to 79.2%.", "exact_match in t1 fell from 100% to 0%."]


def test_a_trade_has_an_example_and_is_told_once(tmp_path):
    bot = Bot(tmp_path).accepted(dict.fromkeys(["c0", "c1", "c2"], "bad"))
    screen = screen_of(bot.run(dict.fromkeys(["c3", "c4", "c5"], "bad")))
    assert screen.verdict == "NEEDS APPROVAL, blocked"
    assert "a fix does not undo a break. The same holds for exact_match." in screen.headline
    assert screen.reasons == []
    assert (screen.example.texts["before"], screen.example.texts["now"]) == ("good", "bad")
    assert "accept this run if it is intended" in screen.advice


def test_errors_are_grouped_by_kind_and_show_their_place(tmp_path):
    odd = {f"c{n}": KeyError(f"key {n}") for n in range(5)} | {"c9": TimeoutError("slow")}
    screen = screen_of(Bot(tmp_path).run(odd, repeats=1))
    assert screen.verdict == "INVALID, blocked"
    assert screen.example.texts["error"] == "KeyError: 'key 0'"
    assert re.fullmatch(r"(\w+/)*test_first_screen\.py:\d+", screen.example.texts["at"])
    assert screen.example.others[0] == "and 4 more like it"
    assert screen.example.others[1].startswith("1 other case with TimeoutError: slow")
    assert "accept" not in screen.advice


def test_an_exception_in_a_library_is_placed_at_the_users_line_that_called_it(project):
    project.write("app/bot.py", "import json\n\ndef answer(case):\n    return json.loads('{')")
    project.suite(cases=cases(1), system={"python": "app.bot:answer"}, checks=["not_empty"], repeats=1)
    assert screen_of(steelyard.run(project.folder)).example.texts["at"] == "app/bot.py:4"


def test_before_is_an_answer_that_passed(project):
    project.suite(cases=cases(1), checks=["contains_expected"], gate={"rule": "tolerance"})

    def run(*answers):
        rows = [{"id": "c0", "output": answer} for answer in answers]
        return steelyard.run(project.folder, outputs=project.jsonl("out.jsonl", rows))

    steelyard.accept(run("slip", "good", "good"), by="tester", reason="first")
    example = screen_of(run("bad", "bad", "bad")).example
    assert (example.record, example.texts["before"]) == ("passed 2 of 3 times before, 0 of 3 now", "good")


@pytest.mark.parametrize("repeats", ["auto", 4])
def test_a_cause_in_the_holdout_is_said_to_be_there(tmp_path, repeats):
    hidden = [{"id": f"h{n}", "input": "secret", "expected": "good", "split": "holdout"} for n in range(4)]
    bot = Bot(tmp_path, cases=[*cases(12), *hidden], checks=["contains_expected"], repeats=repeats)
    result = bot.accepted(split="all").run({case["id"]: "bad" for case in hidden}, split="all")
    screen = screen_of(result)
    assert screen.headline.startswith("4 of 16 cases")
    assert "They are in the holdout" in screen.headline
    assert screen.example is None and "h0" not in str(result)


def test_figures_in_a_row_are_over_the_same_cases(tmp_path):
    bot = Bot(tmp_path, checks=["contains_expected"]).accepted()
    bot.keys["cases"] = cases(25)
    result = bot.run({"c1": "bad", "c24": "bad"})
    assert result.checks["contains_expected"].failed > 2  # the further samples
    [row] = [" ".join(line.split()) for line in in_full(result).splitlines() if "shared" in line and line[0] == "c"]
    assert re.match(r"contains_expected 92\.0% \S+ 25 0 100\.0% to 95\.8% on 24 shared", row)
    assert "many_changes" not in [warning.code for warning in result.warnings]


def test_accepting_is_not_offered_where_it_would_not_unblock(project):
    project.suite(cases=cases(2), checks=[{"contains_expected": {"min_rate": 1}}])
    recorded(project, {"c0": "good", "c1": "good"}, accept=True)
    screen = screen_of(recorded(project, {"c0": "good", "c1": "bad"}))
    assert [step.question for step in screen.steps] == ["Everything"]
    assert "A new baseline would not help" in screen.advice


def test_accepting_is_not_offered_for_a_run_that_was_held_to_another_file(project):
    project.suite(cases=cases(1), checks=["contains_expected"], gate={"rule": "tolerance"})
    recorded(project, {"c0": "good"}, accept=True)
    other = project.write("other.json", (project.folder / "baseline.json").read_text(encoding="utf-8"))
    assert "baseline accept" in str(recorded(project, {"c0": "bad"}))
    assert "baseline accept" not in str(recorded(project, {"c0": "bad"}, baseline=other))


def test_the_printed_command_alone_accepts_an_edited_check(project):
    def suite(words):
        checks = ["contains_expected", {"max_length": {"words": words}}]
        project.suite(cases=cases(6), system={"python": "bot:answer"}, checks=checks, repeats="auto")

    project.write("bot.py", "def answer(case): return 'good'")
    suite(5)
    steelyard.accept(steelyard.run(project.folder), by="tester", reason="first")
    suite(50)
    asked = project.cli("run")
    assert asked.code == 3
    assert "max_length.words: 5 to 50" in asked.text
    [command] = re.findall(r"steelyard (baseline accept .*)", asked.out)
    accepted = project.cli(*shlex.split(command))
    assert accepted.code == 0, accepted.text
    approval = json.loads((project.folder / "baseline.json").read_text(encoding="utf-8"))["approval"]
    assert approval["by"] and "max_length was edited" in approval["reason"]
    assert steelyard.run(project.folder).decision == "pass"


@pytest.mark.parametrize("kind", ["markdown", "junit"])
def test_published_reports_mask_customers_details_and_keep_the_command(project, kind):
    project.suite(cases=cases(1, input="I am jo.smith@gmail.com"), checks=CHECKS, gate={"rule": "tolerance"})
    recorded(project, {"c0": "good"}, accept=True)
    # The second address stands where a line is cut.
    result = recorded(project, {"c0": "To jo.smith@gmail.com. " + "x " * 26 + "and jo.smith@gmail.com"})
    assert "jo.smith@" in str(result)
    assert "jo.smith" not in result.report(kind)
    assert f"--hash {result.hash} --yes" in result.report(kind)


def test_a_pass_on_part_of_the_suite_says_so_at_once(tmp_path):
    bot = Bot(tmp_path, cases=cases(3)).accepted()
    assert screen_of(bot.run(cases=["c1"])).verdict == "PASS, not blocked (only part of the suite, with --case)"
    assert screen_of(bot.run()).verdict == "PASS, not blocked"
