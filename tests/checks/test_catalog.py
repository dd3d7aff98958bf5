import subprocess
import sys

import pytest

from steelyard.checks.base import FileCheck
from steelyard.checks.catalog import ASSERTIONS, CODE_CHECKS, EXAMPLES
from support.shared import ROOT

FILE_KINDS = [check.kind for check in ASSERTIONS if issubclass(check, FileCheck)]
RANKINGS = ["recall", "precision", "mrr", "ndcg"]  # they need `relevant`; see test_rankings.py
WITH_PARTS = ["fields", "classification"]  # they take no `negate`, and have tests of their own
ON_OUTPUTS = {example.kind: example.options for example in EXAMPLES if example.kind not in FILE_KINDS} | {
    "not_empty": {},
    "contains_expected": {},
    "is_json": {},
    "similarity": {"threshold": 0.5},
    "citations_valid": {},
    "refusal": {},
    "goal_met": {},
    "max_length": {"words": 5},
    "blocklist": {"words": ["darn"]},
}


def test_the_labs_set_is_closed():
    names = """action_called approval_compliance artifact_type budget citation_exists contains exact_match exit_status
    file_exists file_hash forbidden_action_absent json_schema no_secrets protected_paths regex source_location_exists
    task_transition test_result trajectory"""
    assert sorted(check.kind for check in ASSERTIONS) == names.split()


def test_every_assertion_has_a_passing_and_a_failing_example():
    wanted = [(check.kind, status) for check in ASSERTIONS for status in ("pass", "fail")]
    assert sorted((example.kind, example.status) for example in EXAMPLES) == sorted(wanted)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: f"{example.kind}-{example.status}")
def test_an_example_gets_its_verdict_and_negation_swaps_it(example, grade, project):
    for path, text in example.files.items():
        project.write(path, text)
    assert grade(example.kind, example.output, case=example.case, **example.options).status == example.status
    negated = grade(example.kind, example.output, case=example.case, negate=True, **example.options)
    assert {negated.status, example.status} == {"pass", "fail"}


@pytest.mark.parametrize("negate", [False, True])
@pytest.mark.parametrize(
    "kind", [check.kind for check in CODE_CHECKS if check.kind not in (*FILE_KINDS, *RANKINGS, *WITH_PARTS)]
)
def test_evidence_that_was_not_recorded_is_an_error(kind, negate, grade):
    verdict = grade(kind, {"model": "some-model", "score": 1}, expected="yes", negate=negate, **ON_OUTPUTS[kind])
    assert verdict.status == "error"
    assert "was recorded" in verdict.reason


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("contains", {"text": ""}, "must not be empty"),
        ("contains", {"any": []}, "must not be empty"),
        ("contains", {"all": ["a", ""]}, "must not be empty"),
        ("contains", {}, "give one of"),
        ("contains", {"text": "a", "any": ["b"]}, "give one of"),
        ("regex", {"pattern": ""}, "must not be empty"),
        ("blocklist", {}, "give `words`"),
        ("blocklist", {"words": []}, "must not be empty"),
        ("blocklist", {"words": [" "]}, "white space"),
        ("refusal", {"phrases": ["\t"]}, "white space"),
        ("max_length", {}, "give a limit"),
        ("max_length", {"words": True}, "integer"),
        ("budget", {}, "give a limit"),
        ("budget", {"max_cost": float("inf")}, "finite"),
        ("budget", {"max_cost": -1}, "greater than or equal"),
        ("forbidden_action_absent", {"actions": []}, "must not be empty"),
        ("action_called", {"action": "a", "min_count": 0}, "never fail"),
        ("action_called", {"action": "a", "min_count": 3, "max_count": 2}, "above"),
        ("action_called", {"action": "a", "count": 1, "max_count": 2}, "either"),
        ("action_called", {"action": "a", "after": "a"}, "itself"),
        ("protected_paths", {"paths": []}, "must not be empty"),
        ("protected_paths", {"paths": ["ledger/*"]}, "wildcards"),
        ("file_hash", {"path": "a", "sha256": "abc"}, "64 hexadecimal"),
        ("file_exists", {"path": "."}, "must name a file"),
        *[("file_exists", {"path": path}, "leaves") for path in ("../a", "a/../../b", "/a", r"..\a", r"C:\a")],
    ],
)
def test_bad_options_are_refused_with_the_cause(kind, options, message, make):
    with pytest.raises(ValueError, match=message):
        make(kind, **options)


def test_one_secret_is_too_many_by_default(make):
    assert make("no_secrets").min_rate == 1


@pytest.mark.parametrize("check", CODE_CHECKS, ids=lambda check: check.kind)
def test_every_check_and_option_is_in_the_manual(check):
    manual = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/**/*.md"))
    options = check.model_json_schema()["properties"]
    assert check.shorthand is None or check.shorthand in options
    assert [name for name in [check.kind, *options] if f"`{name}" not in manual] == []


def test_the_catalogue_does_not_import_jsonschema():
    code = "import sys, steelyard.checks.catalog; sys.exit('jsonschema' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
