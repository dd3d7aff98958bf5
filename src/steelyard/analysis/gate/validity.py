"""Reasons why a run cannot be believed, whatever its rates."""

from collections import Counter
from collections.abc import Iterator

from steelyard.analysis.document import Obstacle
from steelyard.analysis.measures import EPSILON
from steelyard.analysis.scores.summary import graded_cases
from steelyard.core.run import Run
from steelyard.core.verdict import CountsByCheck
from steelyard.core.words import counted, percent, some


def invalidities(run: Run, *, compared: bool) -> list[Obstacle]:
    """`compared` says whether a baseline gates any of the run's rates."""
    gating = {name: run.counts[name] for name, check in run.setup.checks.items() if not check.advisory}
    found = [*_unfinished(run), *_wrong_model(run), *_too_many_errors(run, gating)]
    return found or list(_nothing_scored(run, gating, compared))


def _invalid(code: str, message: str, check: str | None = None) -> Obstacle:
    return Obstacle(decision="invalid", code=code, message=message, check=check)


def _unfinished(run: Run) -> Iterator[Obstacle]:
    if run.unfinished is not None:
        yield _invalid(
            "unfinished", f"The run did not finish: {run.unfinished.rstrip('.')}. Continue it with --resume."
        )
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
        yield _invalid("system_errors", f"The system failed on {share(len(crashed), len(samples))}.")
    elif spoiled:
        names = some([name for name, _ in spoiled])
        yield _invalid("system_errors", f"The system failed on too many of the cases for {names}: {spoiled[0][1]}.")
    yield from own
    if beyond(len(unscored), len(graded)) and not (system_at_fault and all(s.system_error for s in unscored)):
        yield _invalid("score_errors", f"The system gave no score on {share(len(unscored), len(graded))}.", "score")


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
