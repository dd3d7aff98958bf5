"""Hard rules, which need no baseline and leave no room for noise: critical cases, floors and the lab's assertions."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from steelyard.analysis.document import CheckResult, Obstacle
from steelyard.analysis.measures import EPSILON
from steelyard.analysis.scores.cases import listed
from steelyard.analysis.scores.metrics import deltas_of
from steelyard.core.run import CaseRecord, CheckRecord, MeanRules, Run, RunWarning
from steelyard.core.verdict import Counts
from steelyard.core.words import counted, number, percent, some


def critical_cases(run: Run) -> Iterator[Obstacle]:
    failed: dict[str, list[CaseRecord]] = {}
    unknown = []
    for case in (case for case in run.measured if case.critical):
        counts = _gating_counts(run, case)
        faults = [name for name in counts if counts[name].failed]
        if any(abs(delta) > (case.tolerance or 0) + EPSILON for delta in deltas_of(case)):
            faults.append("score")
        crashed = any(sample.system_error for sample in case.samples)
        if crashed and run.setup.gate.errors_fail:
            faults, crashed = faults or ["system.errors"], False
        unscored = case.expected_score is not None and any(sample.score is None for sample in case.samples)
        if crashed or unscored or any(each.errors for each in counts.values()):
            unknown.append(case)
        for name in faults:
            failed.setdefault(name, []).append(case)
    if unknown:
        message = f"{_named(unknown, 'critical case')} ended in an error, which is not a pass."
        yield Obstacle(decision="invalid", code="critical_error", message=message, cases=listed(unknown))
    for name, cases in failed.items():
        message = f"{_named(cases, 'critical case')} failed {name}; a critical case must pass every repeat."
        yield Obstacle(decision="failed", code="critical_failed", message=message, check=name, cases=listed(cases))


def only_errors(run: Run) -> Iterator[Obstacle]:
    """Where errors count as failures, a suite may be too small to prove a drop. A dead system needs no proof."""
    samples = [sample for case in run.measured for sample in case.samples]
    if run.setup.gate.errors_fail and samples and all(sample.system_error for sample in samples):
        yield Obstacle(decision="failed", code="system_errors", message="The system failed on every sample.")


def unchecked_critical_cases(run: Run) -> Iterator[RunWarning]:
    unchecked = [
        case
        for case in run.measured
        if case.critical
        and case.expected_score is None
        and not any(counts.scored or counts.errors for counts in _gating_counts(run, case).values())
    ]
    if unchecked:
        message = f"No gating check applied to {_named(unchecked, 'critical case')}. Add one that does."
        yield RunWarning("critical_unchecked", message, listed(unchecked))


def _gating_counts(run: Run, case: CaseRecord) -> dict[str, Counts]:
    names = (name for sample in case.samples for name in sample.verdicts)
    return {name: run.counts[name][case.id] for name in names if not run.checks[name].advisory}


def floors(run: Run, results: Mapping[str, CheckResult]) -> Iterator[Obstacle]:
    by_id = {case.id: case for case in run.measured}
    owners: defaultdict[str, list[CaseRecord]] = defaultdict(list)
    for case in run.cases:
        for name in case.own_checks:
            owners[name].append(case)
    for name, check in run.checks.items():
        if check.advisory:
            continue
        mean = results[name].mean
        if check.mean_rules != MeanRules() and (mean is not None or not _out_of_scope(run, check, owners[name])):
            yield from _mean_limits(name, check.mean_rules, mean)
        if not check.min_rate:
            continue
        rate = results[name].rate
        floor = f"its `min_rate` of {percent(check.min_rate)}"
        if rate is None and not _out_of_scope(run, check, owners[name]):
            message = f"{name} neither passed nor failed on any case, so it cannot meet {floor}."
            yield Obstacle(decision="failed", code="min_rate", message=message, check=name)
        elif check.min_rate == 1 == rate and results[name].failed:  # in a sample beyond those that give the rate
            failing = _failing(by_id, run.counts[name])
            message = f"{name} failed on {_named(failing)}, so it is below {floor}."
            yield Obstacle(decision="failed", code="min_rate", message=message, check=name, cases=listed(failing))
        elif rate is not None and rate < check.min_rate - EPSILON:
            failing = _failing(by_id, run.counts[name])
            message = f"{name} is at {percent(rate)}, below {floor}: it failed on {_named(failing)}."
            yield Obstacle(decision="failed", code="min_rate", message=message, check=name, cases=listed(failing))


def _mean_limits(name: str, rules: MeanRules, mean: float | None) -> Iterator[Obstacle]:
    for code, limit, side in (("min_mean", rules.min_mean, "below"), ("max_mean", rules.max_mean, "above")):
        if limit is None:
            continue
        if mean is None:
            message = f"{name} gave no number on any case, so it cannot meet its `{code}` of {number(limit)}."
            yield Obstacle(decision="failed", code=code, message=message, check=name)
        elif (mean < limit if side == "below" else mean > limit) and not math.isclose(mean, limit):
            message = f"The mean of {name} is {number(mean)}, {side} its `{code}` of {number(limit)}."
            yield Obstacle(decision="failed", code=code, message=message, check=name)


def failed_assertions(run: Run) -> Iterator[Obstacle]:
    """The lab's rule where there is no baseline."""
    by_id = {case.id: case for case in run.measured}
    for name, check in run.checks.items():
        if not check.advisory and any(counts.failed for counts in run.counts[name].values()):
            cases = _failing(by_id, run.counts[name])
            message = f"{name} failed on {_named(cases)}."
            yield Obstacle(decision="failed", code="assertion_failed", message=message, check=name, cases=listed(cases))


def _out_of_scope(run: Run, check: CheckRecord, owners: Sequence[CaseRecord]) -> bool:
    """Whether the check's cases may all be among those that this run was not asked for."""
    if check.own:
        return not owners or not all(case.samples for case in owners)
    left_out = (case for case in run.cases if not case.samples and case.skip is None)
    return any(not check.tags or set(check.tags) & set(case.tags) for case in left_out)


def _failing(cases: Mapping[str, CaseRecord], by_case: Mapping[str, Counts]) -> list[CaseRecord]:
    return [cases[id] for id, counts in by_case.items() if counts.failed]


def _named(cases: Sequence[CaseRecord], noun: str = "case") -> str:
    ids = listed(cases)
    return counted(len(cases), noun) + (f" ({some(ids)})" if ids else "")
