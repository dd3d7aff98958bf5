import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from steelyard.analysis.scores.metrics import METRICS, BestConstant
from steelyard.analysis.scores.summary import Cell, ScoreSummary, summarise_scores
from steelyard.core.run import Sample
from support.runs import case, cases, run
from support.shared import DATA, ROOT, needs_data


def marked(id, expected, *scores, **more):
    return case(id, scores=scores, expected_score=expected, **more)


def explained(id, expected, score, length, **more):
    return case(id, expected_score=expected, samples=(Sample(score=score, explanation_length=length),), **more)


def summary(*given):
    return summarise_scores(run(*given))


@needs_data
@pytest.mark.parametrize("grader", ["strong", "weak"])
def test_real_graders_match_the_independent_figures(grader):
    def rows(name):
        return [json.loads(line) for line in (DATA / "graded" / f"{name}.jsonl").read_text("utf-8").splitlines()]

    given = {row["id"]: row["score"] for row in rows(grader)}
    score = summary([marked(row["id"], row["expected_score"], given[row["id"]]) for row in rows("cases")])
    figures = TypeAdapter(ScoreSummary).dump_python(score)
    for name, value in json.loads((DATA / "expected.json").read_text("utf-8"))["graded"][grader].items():
        assert figures[name] == pytest.approx(value), name


def test_a_run_without_expected_scores_has_no_summary():
    assert summary(cases(3, "P"), case("skipped", expected_score=1, skip="unreadable")) is None


def test_rates_weigh_cases_alike_and_counts_are_of_samples():
    score = summary(marked("a", 2, 2, 2, 2), marked("b", 2, 4, None, None), marked("c", 1, None), marked("d", 1, 0, 1))
    assert (score.n, score.errors, score.cases) == (6, 3, 3)
    assert (score.exact, score.over, score.under) == pytest.approx((1.5 / 3, 1 / 3, 0.5 / 3))
    assert (score.mae, score.bias, score.within_1) == pytest.approx((2.5 / 3, 1.5 / 3, 2 / 3))
    assert score.best_constant == BestConstant(2, 2 / 3)


def test_errors_alone_give_no_rates_rather_than_zeros():
    score = summary(marked("a", 0, None, None))
    assert (score.n, score.errors, score.best_constant) == (0, 2, None)
    assert [getattr(score, name) for name in METRICS] == [None] * len(METRICS)


def test_within_one_point_and_within_tolerance_are_different_figures():
    score = summary(marked("a", 0, 2, tolerance=2), marked("b", 0, 3, tolerance=3), marked("c", 0, 1))
    assert (score.within_1, score.within_tolerance) == pytest.approx((1 / 3, 2 / 3))
    assert summary(marked("c", 0, 1)).within_tolerance is None


def test_floating_point_dust_is_not_an_error_of_the_grader():
    score = summary(marked("a", 0.3, 0.1 + 0.2), marked("b", 1.2, 2.2), marked("c", 0.7, 0.8, tolerance=0.1))
    assert (score.exact, score.within_1, score.within_tolerance) == pytest.approx((1 / 3, 1, 2 / 3))
    assert Cell(0.3, 0.3, 1) in score.confusion


MARKS = st.lists(
    st.tuples(st.sampled_from([0, 1, 4, 9]), st.lists(st.integers(0, 9), min_size=1, max_size=3)), min_size=1
)


@given(MARKS)
def test_kappa_agrees_with_scikit_learn_on_the_scores_values(marks):
    from sklearn.metrics import cohen_kappa_score

    qwk = summary([marked(str(n), expected, *scores) for n, (expected, scores) in enumerate(marks)]).qwk
    expected, scores, weights = zip(*[(e, s, 1 / len(given)) for e, given in marks for s in given], strict=True)
    if len({*expected, *scores}) == 1:
        assert qwk is None
    else:
        known = cohen_kappa_score(expected, scores, labels=range(10), weights="quadratic", sample_weight=weights)
        assert qwk == pytest.approx(known, abs=1e-9)


@given(st.lists(st.tuples(st.floats(0, 100), st.none() | st.floats(allow_nan=False, allow_infinity=False)), min_size=1))
def test_any_scores_survive_strict_json(marks):
    score = summary([explained(str(n), *mark, n * 9, max_score=100, group="g") for n, mark in enumerate(marks * 2)])
    adapter = TypeAdapter(ScoreSummary)
    assert adapter.validate_json(json.dumps(adapter.dump_python(score), allow_nan=False)) == score


def test_cases_are_sliced_by_group_tag_expected_score_and_shared_metadata():
    score = summary(
        marked("a", 2, 2, group="13", tags=["x"], facets={"scan": ("good",), "file": ("a",), "expected": ("2",)}),
        marked("b", 2, 1, group="9", tags=["x"], facets={"scan": ("poor",), "file": ("b",), "expected": ("2",)}),
        marked("c", 0.5, 1, group="9", facets={"scan": ("poor",), "file": ("c",), "expected": ("2",)}),
    )
    assert [(name, part.exact) for name, part in score.groups.items()] == [("9", 0), ("13", 1)]
    assert {name: part.under for name, part in score.tags.items()} == {"x": 0.5}
    assert {name: part.over for name, part in score.by_expected.items()} == {"0.5": 1, "2": 0}
    assert list(score.by_metadata) == ["scan"]
    assert score.by_metadata["scan"]["poor"].n == 2
    assert score.confusion == [Cell(0.5, 1, 1), Cell(2, 1, 1), Cell(2, 2, 1)]


def test_continuous_scores_get_no_table_of_every_value():
    score = summary([marked(str(n), n / 100, n / 99) for n in range(100)])
    assert (score.confusion, score.by_expected) == ([], {})
    assert score.qwk > 0.99


def test_error_categories_are_tallied_with_the_most_common_first():
    score = summary(
        marked("a", 1, 2, facets={"error_category": ("sign",)}),
        marked("b", 1, 1, facets={"error_categories": ("lost root", "sign")}),
    )
    assert [(name, part.cases, part.over) for name, part in score.error_categories.items()] == [
        ("sign", 2, 0.5),
        ("lost root", 1, 0),
    ]


def test_full_mark_answers_that_lose_points_are_listed():
    top = {"max_score": 2}
    full = summary(marked("a", 2, 2, **top), marked("b", 2, 1, 2, **top), marked("c", 1, 0, **top)).full_marks
    assert (full.cases, full.marked_down, full.ids) == (2, 0.25, ["b"])


def test_silent_zeros_are_listed_with_the_metrics_without_them():
    score = summary(
        explained("fine", 2, 2, 90),
        explained("honest", 0, 0, 70),
        explained("empty", 0, 0, 0),
        explained("absent", 2, 0, None),
        explained("terse", 1, 0, len("parse error")),
    )
    zeros = score.suspicious_zeros
    assert (zeros.ids, zeros.samples, zeros.counted_exact) == (["empty", "absent", "terse"], 3, 1)
    assert (score.exact, zeros.without.exact, zeros.without.n) == (0.6, 1, 2)


@pytest.mark.parametrize("length", [None, 0, 1])
def test_a_system_that_never_explains_is_not_accused(length):
    assert summary(explained("a", 2, 2, length), explained("b", 0, 0, length)).suspicious_zeros is None


def test_a_system_that_explains_only_its_deductions_can_still_be_accused():
    score = summary(explained("a", 2, 2, 0), explained("b", 0, 0, 80), explained("c", 2, 0, 0))
    assert score.suspicious_zeros.ids == ["c"]


def test_stable_errors_are_told_from_flaky_cases():
    score = summary(
        marked("right", 2, 2, 2),
        marked("always low", 2, 1, 0),
        marked("both ways", 2, 1, 3),
        marked("sometimes", 2, 2, 1),
        marked("seen once", 2, 1, None),
    )
    assert (score.stable_errors, score.flaky) == (["always low"], ["both ways", "sometimes"])


def test_holdout_cases_are_counted_and_never_named():
    hidden = [marked("hidden-1", 2, 0, 0, max_score=2), marked("hidden-2", 2, 2, 1)]
    score = summary(explained("seen", 2, 2, 90), [replace(record, holdout=True) for record in hidden])
    assert {name: part.exact for name, part in score.splits.items()} == {"dev": 1, "holdout": 0.25}
    assert score.suspicious_zeros.samples == 2
    assert "hidden" not in repr(score)


def test_the_manual_gives_each_metric_as_it_is_defined():
    page = (ROOT / "docs/reference/scores.md").read_text("utf-8")
    for name, metric in METRICS.items():
        assert f"| `{name}` | {metric.label} | {metric.formula} |" in page
