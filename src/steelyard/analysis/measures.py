"""Measures: whatever has a value in each sample of a case, and is compared with the baseline case by case.

A check's passes, a check's numbers, errors, a grader's scores, cost and latency are all read in this one way.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from steelyard.analysis.document import MEAN_ERROR, SYSTEM_ERRORS, errors_of, rate_of
from steelyard.analysis.scores.metrics import deltas_of
from steelyard.core.run import CaseRecord, Run, Sample
from steelyard.core.verdict import check_of

EPSILON = 1e-9
"""Rates are sums of fractions. One that lies on a limit must not cross it by rounding."""
_NOT_FAILED = ("pass", "measured")


@dataclass(frozen=True)
class Measure:
    name: str
    values: Callable[[CaseRecord], Sequence[float]]
    """One for each sample that counts. A rate's values are true or false."""
    lower_is_better: bool = False
    checks: Collection[str] = ()
    """Those whose verdicts it reads."""
    advisory: bool = False
    tolerance: float | None = None
    """A mean's own. Without one, `gate.tolerance` is taken as a share of `spans`, or else of the baseline's mean."""
    spans: Mapping[str, float] | None = None
    """Each case's full scale, where that is known."""
    by_tag: bool = True
    """False for a label's rows, which are of a few cases already."""


def pass_rate(run: Run, check: str) -> Measure:
    """A bare number counts as a pass here, so that a check cannot leave its mean alone by failing without one."""
    counted = set() if check in run.checks_without_rate else {*_NOT_FAILED, *run.failures(check)}

    def passes(case: CaseRecord) -> list[bool]:
        return [said in _NOT_FAILED for sample in case.samples if (said := sample.verdicts.get(check)) in counted]

    name = rate_of(check, run.checks) if check in run.numeric_checks else check
    return Measure(name, passes, checks=[check], advisory=run.checks[check].advisory)


def check_mean(run: Run, check: str) -> Measure:
    record = run.checks[check]
    return Measure(
        check,
        lambda case: case.numbers(check),
        lower_is_better=record.mean_rules.lower_is_better,
        checks=[check],
        advisory=record.advisory,
        tolerance=record.mean_rules.tolerance,
    )


def judged_rate(run: Run, name: str) -> Measure:
    """How often a check, or a part of one, gave a result and did not skip. `run` says which result to expect."""
    check, numeric = check_of(name, run.setup.checks), name in run.numeric_checks
    reached = {*_NOT_FAILED, "fail"} | ({"skipped"} if name == check else set())

    def judged(sample: Sample) -> bool:
        said = sample.verdicts.get(name)
        return said == "fail" or (name in sample.values if numeric else said in _NOT_FAILED)

    return Measure(
        name, lambda case: [judged(s) for s in case.samples if s.verdicts.get(check) in reached], checks=[check]
    )


def all_pass_rate(run: Run, name: str, by_case: Mapping[str, list[str]], checks: Collection[str]) -> Measure:
    """A sample passes if all the checks that `by_case` lists for its case do."""
    failures = run.setup.gate.failures

    def passes(case: CaseRecord) -> list[bool]:
        samples = ({sample.verdicts.get(check) for check in by_case[case.id]} for sample in case.samples)
        return [
            not said & failures
            for said in samples
            if said & failures or (said.intersection(_NOT_FAILED) and "error" not in said)
        ]

    return Measure(name, passes, checks=checks)


def error_rate(run: Run, name: str, by_case: Mapping[str, list[str]], *, advisory: bool = False) -> Measure:
    """Of the checks that `by_case` lists. A sample on which the system failed is left to `system.errors`."""

    def errors(case: CaseRecord) -> list[bool]:
        samples = ({sample.verdicts.get(check) for check in by_case[case.id]} - {None} for sample in _answered(case))
        return ["error" in said for said in samples if said]

    checks = {check for listed in by_case.values() for check in listed}
    return Measure(errors_of(name, run.checks), errors, lower_is_better=True, checks=checks, advisory=advisory)


def mean_error(run: Run) -> Measure:
    """A score that was never exact can drift any distance without moving the three rates."""
    return Measure(
        MEAN_ERROR, lambda case: list(map(abs, deltas_of(case))), lower_is_better=True, spans=score_spans(run)
    )


def score_spans(run: Run) -> dict[str, float]:
    """Each graded case's `max_score`, or else the largest score that the suite expects."""
    graded = [case for case in run.cases if case.expected_score is not None]
    largest = max((abs(case.expected_score or 0) for case in graded), default=0)
    return {case.id: case.max_score or largest or 1 for case in graded}


def _answered(case: CaseRecord) -> list[Sample]:
    return [sample for sample in case.samples if not sample.system_error]


def _unscored(case: CaseRecord) -> list[bool]:
    return [] if case.expected_score is None else [sample.score is None for sample in _answered(case)]


def _spent(amount: Callable[[Sample], float | None]) -> Callable[[CaseRecord], list[float]]:
    """NaN stands for an amount that is not known."""
    return lambda case: [math.nan if each is None else each for each in map(amount, _answered(case))]


SCORE_RATES = (
    Measure("score.exact", lambda case: [delta == 0 for delta in deltas_of(case)]),
    Measure("score.over", lambda case: [delta > 0 for delta in deltas_of(case)], lower_is_better=True),
    Measure("score.under", lambda case: [delta < 0 for delta in deltas_of(case)], lower_is_better=True),
)
SCORE_ERROR_RATE = Measure("score.errors", _unscored, lower_is_better=True)
SYSTEM_ERROR_RATE = Measure(SYSTEM_ERRORS, lambda case: [s.system_error for s in case.samples], lower_is_better=True)
COST = Measure("system.cost", _spent(lambda sample: sample.cost), lower_is_better=True)
LATENCY = Measure("system.latency", _spent(lambda sample: sample.latency), lower_is_better=True)
