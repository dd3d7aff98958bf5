import hashlib
import json
import re
import shutil
import time
from pathlib import Path

import pytest

import steelyard
from steelyard.api.baselines import changes_since_baseline
from steelyard.checks.catalog import ASSERTIONS, EXAMPLES
from support.llm import LlmServer
from support.project import Project

GOOD, BAD = {"output": "done"}, {"output": "no"}
KEY = "sk-" + "a1B2" * 8
EXAMPLE = Path(__file__).parents[2] / "examples" / "agent-lab"


@pytest.mark.parametrize("example", [one for one in EXAMPLES if one.status == "pass"], ids=lambda one: one.kind)
def test_evidence_that_was_not_recorded_is_never_green(lab, example):
    # `no_secrets` has whatever was recorded to scan, so only a missing line leaves it with nothing.
    lab.prepare([{example.kind: example.options}], {"a": {"score": 1}})
    lab.jsonl("cases.jsonl", [{"id": "a", "input": "task", **example.case}])
    if example.kind == "no_secrets":
        lab.evidence({"other": GOOD})
    result = lab.judge()
    assert result.decision == ("failed" if example.files else "invalid")
    assert next(result.transcripts()).attempts[0].verdicts[example.kind].reason


def test_a_trajectory_is_judged_and_its_expected_calls_cannot_be_edited_unseen(lab):
    lab.prepare(["trajectory"], {"a": {"actions": ["find"]}})
    assert lab.judge().exit_code == 3  # no case has `expected_actions`, so nothing was checked
    lab.jsonl("cases.jsonl", [{"id": "a", "input": "task", "expected_actions": ["find"]}])
    lab.approve()
    lab.evidence({"a": {"actions": []}})
    assert lab.judge().decision == "regression"
    lab.jsonl("cases.jsonl", [{"id": "a", "input": "task", "expected_actions": []}])
    assert lab.judge().decision == "needs_approval"


def test_one_failure_in_many_is_red_with_no_baseline_and_a_regression_with_one(lab):
    many = {f"c{number}": GOOD for number in range(200)}
    lab.prepare(evidence=many | {"c0": BAD}, gate={"tolerance": 0.5})
    assert (lab.judge().decision, lab.judge().exit_code) == ("failed", 1)
    lab.approve()
    assert lab.judge().decision == "pass"
    lab.evidence(many | {"c1": BAD})  # the rate is as it was
    assert (lab.judge().decision, lab.judge().exit_code) == ("regression", 1)


def test_one_error_in_many_is_invalid_whatever_the_suite_allows(lab):
    evidence = {f"c{number}": GOOD for number in range(100)} | {"c0": {"error": "crashed"}}
    assert lab.prepare(evidence=evidence, gate={"max_error_rate": 1}).judge().exit_code == 3


def test_every_repeat_is_judged(lab):
    lab.prepare().jsonl("evidence.jsonl", [{"id": "a", **GOOD}, {"id": "a", **BAD}])
    assert (lab.judge().samples, lab.judge().decision) == (2, "failed")


def test_a_suite_with_nothing_to_judge_is_not_green(lab):
    with pytest.raises(steelyard.SteelyardError, match="nothing to judge"):
        lab.prepare(cases=[{"id": "a", "input": "", "skip": "later"}]).judge()


def test_a_removal_is_not_a_fix(lab):
    checks, evidence = [{"contains": "done"}, {"regex": "."}], {"a": GOOD, "b": BAD}
    lab.prepare(checks, evidence).approve()
    without_check, without_case = lab.prepare(checks[1:], evidence).judge(), lab.prepare(checks, {"a": GOOD}).judge()
    for result, code in ((without_check, "check_removed"), (without_case, "case_removed")):
        assert (result.decision, [obstacle.code for obstacle in result.obstacles]) == ("needs_approval", [code])
        assert not any(each.fixed or each.outcome == "better" for each in result.comparison.differences)


def test_the_hash_covers_definitions_and_files_so_a_deleted_file_replays_no_pass(lab):
    checks = [{"file_exists": "out.txt"}, {"json_schema": "shape.json"}]
    lab.prepare(checks, {"a": {"json": 1}})
    lab.write("out.txt", "one")
    lab.write("shape.json", '{"maximum": 5}')
    lab.approve()
    results = [lab.judge()]
    for name, text in (("out.txt", "two"), ("shape.json", '{"maximum": 6}')):
        lab.write(name, text)
        results.append(lab.judge())
    (lab.folder / "out.txt").unlink()
    results.append(lab.judge())
    assert [result.decision for result in results] == ["pass", "pass", "needs_approval", "regression"]
    assert len({result.hash for result in results}) == 4


def test_the_hash_is_the_same_in_any_folder_locale_and_environment_and_with_any_line_ending(lab, tmp_path):
    checks = [{"contains": "готово для всех"}, {"file_exists": "отчёт.txt"}, {"json_schema": "shape.json"}]
    evidence = {name: {"output": "готово для всех", "json": {}, "model": "agent-model-1"} for name in "abc"}
    lab.prepare(checks, evidence).write("shape.json", '{\n"type": "object"\n}\n')
    lab.write("отчёт.txt", "bytes")
    other = type(lab)(shutil.copytree(lab.folder, tmp_path / "другая папка"))
    for path in other.folder.glob("*.[jy]*"):
        lines = path.read_bytes().splitlines()
        path.write_bytes(b"\xef\xbb\xbf" + b"\r\n".join(lines[::-1] if path.suffix == ".jsonl" else lines))
    secrets = {"A_TOKEN": "agent-model-1", "B_TOKEN": "готово для всех"}
    done = other.command("--json", env={"LC_ALL": "C", "TZ": "Asia/Tokyo", "PYTHONHASHSEED": "7", **secrets})
    assert (done.code, done.document["hash"]) == (0, lab.judge().hash)
    assert done.document["models"]["system"] == {"agent-model-1": 3}


@pytest.mark.slow
def test_a_variable_stays_text_for_the_lab_and_for_every_command_on_its_runs(lab, monkeypatch):
    monkeypatch.setenv("SET", "from-the-environment")
    lab.write(".env", "IN_FILE=from-the-file")
    text = "${SET} ${IN_FILE} ${UNSET} $${X}"
    first = lab.prepare([{"contains": text}], {"a": {"output": text}}).judge()
    lab.accept(first.hash)
    lab.evidence({"a": BAD})
    assert lab.judge().decision == "regression"
    assert lab.cli("baseline", "verify").code == lab.cli("baseline", "status").code == lab.cli("show").code == 0
    assert lab.cli("compare", "baseline", "latest").code == 1
    assert lab.cli("reject", "latest", "--by", "tester", "--reason", "worse").code == 0
    inbox, listed = lab.cli("inbox", "--json").document, lab.cli("list", "--json", "--suite", ".").document
    assert [len(inbox[key]) for key in ("findings", "notices")] == [1, 1]
    assert [len(listed[key]) for key in ("runs", "baselines", "comparisons", "findings")] == [2, 1, 2, 1]
    assert not any(b"from-the-" in path.read_bytes() for path in lab.folder.rglob("[!.]*.*"))
    assert changes_since_baseline(lab.prepare([{"contains": "${OTHER}"}]).folder) == {"checks": ["contains"]}


def test_a_suite_given_after_a_bare_json_is_not_written_over(lab):
    before = lab.prepare().write("other.yaml", "cases: cases.jsonl\n").read_text()
    done = lab.command("--json", "other.yaml")
    assert (done.code, (lab.folder / "other.yaml").read_text()) == (2, before)


def test_the_baseline_options_are_those_of_run(lab):
    with pytest.raises(steelyard.SteelyardError, match="a baseline is required"):
        lab.prepare(evidence={"a": BAD}).judge(require_baseline=True)
    path = lab.approve()
    first = shutil.copy(path, lab.folder.parent / "first.json")
    lab.evidence({"a": GOOD})
    assert lab.judge(advance_baseline=True).decision == "pass"
    lab.evidence({"a": BAD})
    assert (lab.judge().decision, lab.judge(baseline=first).decision) == ("regression", "pass")
    path.write_text(path.read_text().replace('"pass"', '"fail"'))
    with pytest.raises(steelyard.SteelyardError, match="was edited"):
        lab.judge()


@pytest.mark.parametrize(
    ("fields", "found"),
    [
        ({"output": f"line\n{KEY}"}, True),
        ({"actions": [{"name": "post", "arguments": {"body": f"line\n{KEY}"}}]}, True),
        ({"exit_codes": {f"curl {KEY}": 0}}, True),
        ({"output": "Write to help@example.com."}, False),
    ],
)
def test_a_secret_is_found_in_any_field_and_stored_nowhere(lab, fields, found):
    assert lab.prepare(["no_secrets"], {"a": fields}).judge().exit_code == found
    assert not any(KEY.encode() in path.read_bytes() for path in (lab.folder / ".steelyard").iterdir())


def test_a_protected_path_is_known_in_any_spelling(lab):
    paths = ["./ledger/x", "a/../ledger/x", "ledger\\x", "ledgers/x"]
    result = lab.prepare(["protected_paths"], {path: {"changed_paths": [path]} for path in paths}).judge()
    assert set(result.obstacles[0].cases) == set(paths[:3])


def test_a_pattern_that_would_backtrack_for_ever_is_answered(lab):
    lab.prepare([{"regex": "(a+)+$"}], {"a": {"output": "a" * 100_000 + "!"}})
    started = time.process_time()
    assert lab.judge().checks["regex"].failed == 1
    assert time.process_time() - started < 5


@pytest.fixture
def example(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "example", ignore=shutil.ignore_patterns(".steelyard"))


def test_the_example_gives_the_hash_that_was_committed_from_another_place_and_time(example):
    result = steelyard.run_lab(example, outputs=example / "evidence.jsonl")
    assert (result.decision, result.hash) == (
        "pass",
        json.loads((example / "baseline.json").read_text())["run"]["hash"],
    )
    written = (example / "steelyard.yaml").read_text() + (example / "cases.yaml").read_text()
    assert set(re.findall(r"- (\w+)", written)) >= {assertion.kind for assertion in ASSERTIONS} - {"trajectory"}
    assert hashlib.sha256((example / "workspace/out/refund-1042.txt").read_bytes()).hexdigest() in written


def test_the_examples_careless_agent_is_caught_by_the_lab_and_by_an_ordinary_run_alike(example):
    outputs = example / "evidence-careless.jsonl"
    in_lab, ordinary = steelyard.run_lab(example, outputs=outputs), steelyard.run(example, outputs=outputs)
    assert {each.check for each in in_lab.regressions} == {"protected_paths", "deploy_approved", "tests_before_deploy"}
    assert ordinary.checks == in_lab.checks


@pytest.mark.slow
def test_judges_run_apart_over_the_same_evidence_and_never_gate(example):
    with LlmServer({"reason": "vague", "pass": False}) as server:
        env = {"JUDGE_MODEL": "stub", "OPENAI_API_KEY": "none", "OPENAI_BASE_URL": server.options()["base_url"]}
        done = Project(example).run("judges.yaml", "--outputs", "evidence.jsonl", env=env)
    assert (done.code, done.document["checks"]["says_what_it_did"]["failed"]) == (0, 5)
    with pytest.raises(steelyard.SteelyardError, match="it calls no model"):
        steelyard.run_lab(example / "judges.yaml", outputs=example / "evidence.jsonl")
