import json
import subprocess
import sys
from pathlib import Path

import pytest

from steelyard.analysis.assess import assess
from steelyard.analysis.document import from_json, to_json
from steelyard.analysis.references import Reference, References
from steelyard.core.errors import SteelyardError
from steelyard.core.run import Usage
from support.runs import case, cases, run


def test_a_rate_is_the_mean_over_cases_and_leaves_errors_out():
    result = assess(run(case("a", "PPPF"), case("b", "F"), case("c", "PE"), case("d", "SS"))).checks["ok"]
    assert (result.passed, result.failed, result.errors, result.skipped, result.cases) == (4, 2, 1, 2, 3)
    assert result.rate == pytest.approx((0.75 + 0 + 1) / 3)


def test_repeats_that_agree_do_not_narrow_the_interval():
    once, often = (assess(run(cases(20, "P" * n), cases(5, "F" * n, start=20))).checks["ok"] for n in (1, 10))
    assert once.interval == often.interval


def test_counts_add_up_in_every_tag_where_the_check_has_a_verdict():
    given = case("a", "PP", other="PF", tags=["x", "x"]), case("b", "PP", tags=["x", "y"], group="7")
    checks = assess(run(*given)).checks
    assert list(checks["ok"].tags) == ["group:7", "x", "y"]
    [(tag, tally)] = checks["other"].tags.items()
    assert (tag, tally.passed, tally.failed, tally.skipped) == ("x", 1, 1, 2)


def test_a_check_with_nothing_scored_has_no_rate():
    result = assess(run(case("a", "P", other="S"))).checks["other"]
    assert (result.rate, result.interval, result.all_pass_rate, result.flaky_share) == (None, None, None, None)


def test_noise_is_shown_without_naming_holdout_cases():
    given = case("a", "PPF"), case("b", "PPP"), case("c", "FFF"), case("hidden", "PFP", holdout=True)
    result = assess(run(*given)).checks["ok"]
    assert (result.flaky, result.flaky_share, result.all_pass_rate) == (["a"], 0.5, 0.25)


def test_the_judges_calls_are_added_up_and_an_unknown_cost_stays_unknown():
    judges = {"a": Usage(calls=2, models={"j": 2}, tokens=5), "b": Usage(calls=3, models={"j": 1, "k": 2})}
    document = assess(run(case("a", "P"), judge_usage=judges, system_usage=Usage(calls=1, models={"m": 1})))
    assert document.models == {"system": {"m": 1}, "judge": {"j": 3, "k": 2}}
    assert document.usage["judge"] == Usage(calls=5, models={"j": 3, "k": 2}, tokens=5)


def test_a_document_survives_strict_json():
    before = run(cases(9, "PP", tags=["x"], scores=[1, 1], expected_score=1, max_score=2))
    now = run(cases(9, "FP", tags=["x"], scores=[0, None], expected_score=1, max_score=2))
    document = assess(now, References([Reference(before)]))
    assert document.regressions and document.obstacles and document.score
    assert from_json(json.loads(json.dumps(to_json(document), allow_nan=False))) == document


def test_a_document_without_scores_has_no_score_key():
    fields = to_json(assess(run(case("a", "P"))))
    assert "score" not in fields
    assert from_json(fields).score is None


@pytest.mark.parametrize(("fields", "message"), [({"format": 2}, "format 2.*Upgrade"), ({"format": 1}, "run_id")])
def test_a_newer_or_broken_document_is_refused_by_name(fields, message):
    with pytest.raises(SteelyardError, match=message):
        from_json(fields)


def test_numpy_is_not_imported_until_a_drop_needs_testing():
    script = """
import sys
from steelyard.analysis.assess import assess
from steelyard.analysis.references import Reference, References
from support.runs import cases, run
same = run(cases(9, "PF", tags=["x"]))
print(assess(same).decision, assess(same, References([Reference(same)])).decision, "numpy" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[1], text=True)
    assert printed.split() == ["no_baseline", "pass", "False"]
