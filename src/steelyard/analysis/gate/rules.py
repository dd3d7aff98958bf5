"""Rules that need no baseline and leave no room for noise: can the run be believed, and does it meet its hard rules?"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from steelyard.analysis.document import CheckResult, Obstacle
from steelyard.analysis.gate.guards import cannot_fail
from steelyard.analysis.measures import EPSILON
from steelyard.analysis.scores.cases import listed
from steelyard.analysis.scores.metrics import deltas_of
from steelyard.analysis.scores.summary import graded_cases
from steelyard.core.run import CaseRecord, Run, RunWarning, Sample
from steelyard.core.setup import CheckRecord, MeanRules
from steelyard.core.verdict import Counts, CountsByCheck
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
        message = f"{named(unknown, 'critical case')} ended in an error, which is not a pass."
        yield Obstacle(decision="invalid", code="critical_error", message=message, cases=listed(unknown))
    for name, cases in failed.items():
        message = f"{named(cases, 'critical case')} failed {name}; a critical case must pass every repeat."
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
        message = f"No gating check applied to {named(unchecked, 'critical case')}. Add one that does."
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
            message = f"{name} failed on {named(failing)}, so it is below {floor}."
            yield Obstacle(decision="failed", code="min_rate", message=message, check=name, cases=listed(failing))
        elif rate is not None and rate < check.min_rate - EPSILON:
            failing = _failing(by_id, run.counts[name])
            message = f"{name} is at {percent(rate)}, below {floor}: it failed on {named(failing)}."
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
            message = f"{name} failed on {named(cases)}."
            yield Obstacle(decision="failed", code="assertion_failed", message=message, check=name, cases=listed(cases))


def _out_of_scope(run: Run, check: CheckRecord, owners: Sequence[CaseRecord]) -> bool:
    """Whether the check's cases may all be among those that this run was not asked for."""
    if check.own:
        return not owners or not all(case.samples for case in owners)
    left_out = (case for case in run.cases if not case.samples and case.skip is None)
    return any(not check.tags or set(check.tags) & set(case.tags) for case in left_out)


def _failing(cases: Mapping[str, CaseRecord], by_case: Mapping[str, Counts]) -> list[CaseRecord]:
    return [cases[id] for id, counts in by_case.items() if counts.failed]


def named(cases: Sequence[CaseRecord], noun: str = "case") -> str:
    ids = listed(cases)
    held_out = sum(case.holdout for case in cases)
    which = [some(ids)] * bool(ids) + [f"{held_out:,} in the holdout" if ids else "in the holdout"] * bool(held_out)
    return counted(len(cases), noun) + (f" ({'; '.join(which)})" if which else "")


def invalidities(run: Run, *, compared: bool) -> list[Obstacle]:
    """`compared` says whether a baseline gates any of the run's rates."""
    gating = {name: run.counts[name] for name, check in run.setup.checks.items() if not check.advisory}
    found = [*_unfinished(run), *_wrong_model(run), *_too_many_errors(run, gating)]
    return found or list(_nothing_scored(run, gating, compared)) or list(cannot_fail(run))


def _invalid(code: str, message: str, check: str | None = None) -> Obstacle:
    return Obstacle(decision="invalid", code=code, message=message, check=check)


def _unfinished(run: Run) -> Iterator[Obstacle]:
    if run.unfinished is not None:
        advice = "Run without --regrade." if run.replay_test.skipped else "Continue it with --resume."
        yield _invalid("unfinished", f"The run did not finish: {run.unfinished.rstrip('.')}. {advice}")
    elif not run.scope.narrowed_by():
        left_out = [case.id for case in run.cases if not (case.samples or case.holdout or case.skip is not None)]
        if left_out:
            yield _invalid("unfinished", f"The run has no result for {counted(len(left_out))}: {some(left_out)}.")


def _wrong_model(run: Run) -> Iterator[Obstacle]:
    expected, usage = run.setup.expect_model, run.system_usage
    if not expected:
        return
    others = [f"{name} ({counted(calls, 'call')})" for name, calls in sorted(usage.models.items()) if name != expected]
    unnamed = usage.calls - sum(usage.models.values())
    answered = any(not sample.system_error for case in run.measured for sample in case.samples)
    if others:
        yield _invalid(
            "model_mismatch",
            f"The suite expects the model {expected}, but the replies came from {some(others)}. "
            "Point the system at the right model, or set `system.expect_model` to the exact name in the replies.",
        )
    elif answered and (unnamed > 0 or not usage.models):
        silent = f"{unnamed:,} of {counted(usage.calls, 'call')}" if usage.calls else "the system"
        yield _invalid(
            "model_mismatch",
            f"The suite expects the model {expected}, but {silent} did not say which model answered. "
            "Return `model` with each output, or pass the SDK's response to steelyard.record_call().",
        )


def _too_many_errors(run: Run, gating: CountsByCheck) -> Iterator[Obstacle]:
    gate, lab = run.setup.gate, run.setup.lab
    strict = lab or not gate.errors_fail
    samples = [sample for case in run.measured for sample in case.samples]
    crashed = [sample for sample in samples if sample.system_error]
    inherited = Counter(name for sample in crashed for name, status in sample.verdicts.items() if status == "error")

    def beyond(errors: int, total: int) -> bool:
        return errors > (0 if lab else gate.max_error_rate * total + EPSILON)

    def share(errors: int, total: int) -> str:
        limit = "the lab allows none" if lab else f"`gate.max_error_rate` allows {percent(gate.max_error_rate)}"
        return f"{errors:,} of {counted(total, 'sample')} ({percent(errors / total)}); {limit}"

    def cases_with(erred: Callable[[Sample], bool], among: Sequence[CaseRecord] = run.measured) -> str:
        """The words that go before a count of samples, where that is not the count of cases too."""
        if all(len(case.samples) == 1 for case in among):
            return ""
        return f"{sum(any(map(erred, case.samples)) for case in among):,} of {counted(len(among))}, in "

    # What the system's errors alone spoil is reported once, as the system's.
    spoiled = []
    own = []
    for name, by_case in gating.items():
        if not strict and name not in run.numeric_checks:  # an error cannot lower a mean as it does a rate
            continue
        errors = sum(counts.errors + counts.errors_counted_as_failed for counts in by_case.values())
        scored = sum(counts.results - counts.errors_counted_as_failed for counts in by_case.values())
        # A sample that the system lost may be one that the check would have skipped.
        reached = errors + scored + sum(counts.skipped for counts in by_case.values())
        own_errors = errors - inherited[name]
        if beyond(own_errors, own_errors + scored):
            message = f"The check {name} ended in an error on {share(errors, errors + scored)}."
            own.append(_invalid("check_errors", message, name))
        elif beyond(errors, reached) and own_errors and not beyond(len(crashed), len(samples)):
            own.append(_invalid("check_errors", f"The check {name} has no verdict on {share(errors, reached)}.", name))
        elif beyond(errors, reached):
            spoiled.append((name, share(errors, reached)))

    graded = [sample for case in graded_cases(run) for sample in case.samples]
    unscored = [sample for sample in graded if sample.score is None]
    system_at_fault = strict and beyond(len(crashed), len(samples))
    if system_at_fault:
        where = cases_with(lambda sample: sample.system_error) + share(len(crashed), len(samples))
        yield _invalid("system_errors", f"The system failed on {where}.")
    elif spoiled:
        names = some([name for name, _ in spoiled])
        yield _invalid("system_errors", f"The system failed on too many of the cases for {names}: {spoiled[0][1]}.")
    yield from own
    if beyond(len(unscored), len(graded)) and not (system_at_fault and all(s.system_error for s in unscored)):
        where = cases_with(lambda sample: sample.score is None, graded_cases(run)) + share(len(unscored), len(graded))
        yield _invalid("score_errors", f"The system gave no score on {where}.", "score")


def _nothing_scored(run: Run, gating: CountsByCheck, compared: bool) -> Iterator[Obstacle]:
    samples = [sample for case in run.measured for sample in case.samples]
    counts = [counts for by_case in gating.values() for counts in by_case.values()]
    graded = [sample for case in graded_cases(run) for sample in case.samples]
    only_advisory = bool(run.setup.checks) and not gating and not graded
    judged = any(each.results > each.errors_counted_as_failed for each in counts)
    if judged or any(sample.score is not None for sample in graded):
        return
    if not samples:
        yield _invalid("nothing_scored", "No case was run: all of them are skipped or left out.")
    elif all(sample.system_error for sample in samples) or any(e.errors or e.errors_counted_as_failed for e in counts):
        if not (compared and run.setup.gate.errors_fail):  # there, the errors gate as failures
            yield _invalid("nothing_scored", "Nothing was measured: every sample ended in an error or was skipped.")
    elif not only_advisory:
        yield _invalid(
            "nothing_scored",
            "Nothing was measured: no gating check passed or failed on any case. "
            "Add a check that applies, or give the cases what the checks need, such as `expected`.",
        )
