"""From a run, and the runs that it must live up to, to the result document."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from steelyard.analysis.calibration.calibrated import CalibratedJudges, Calibration
from steelyard.analysis.calibration.people import RunLabels, peoples_differences
from steelyard.analysis.changes import many_changes
from steelyard.analysis.document import (
    MEAN_ERROR,
    NOT_CALLED,
    CheckResult,
    Decision,
    Difference,
    Document,
    NewCases,
    Obstacle,
    Outcome,
    exit_code_of,
)
from steelyard.analysis.gate import explain, guards, rules
from steelyard.analysis.gate.comparison import Compared, compare
from steelyard.analysis.gate.flaky_judges import with_steady_judges
from steelyard.analysis.gate.harm import UNSETTLED
from steelyard.analysis.references import References
from steelyard.analysis.sampling import describe_sampling
from steelyard.analysis.scores.summary import summarise_scores
from steelyard.analysis.spending import latency_of, per_sample
from steelyard.analysis.tallies import summarise_checks
from steelyard.analysis.warnings import audit
from steelyard.analysis.warnings.codes import arrange
from steelyard.analysis.warnings.figures import RunFigures
from steelyard.analysis.warnings.news import with_quiet_marked
from steelyard.core.run import Run, RunWarning, Usage
from steelyard.core.settings import Gate

_NO_REFERENCES = References()
_GRAVEST_FIRST = ("invalid", "failed", "needs_approval")
_NOTHING_COMPARED = Obstacle(
    decision="needs_approval",
    code="nothing_compared",
    message="A baseline is required, and this run has no result in common with it. "
    "Run cases that it holds, or accept a run that includes these.",
)
BASELINE_ABSENT = Obstacle(
    decision="needs_approval",
    code="baseline_absent",
    message="A baseline is required, and there was none. Restore it, or accept this run as the first.",
)


def assess(
    run: Run,
    references: References = _NO_REFERENCES,
    calibrations: Mapping[str, Calibration] | None = None,
    labels: Mapping[str, RunLabels] | None = None,
) -> Document:
    """Work out every figure of the run, then its warnings, then the decision.

    With `calibrations`, each judge is held against its own. `labels` are what people said of the outputs, by judge.
    """
    checks = summarise_checks(run)
    warnings, obstacles = [*run.warnings, *references.warnings], []
    if calibrations is not None:
        judges = CalibratedJudges(run, calibrations, labels or {})
        checks = judges.noted(checks)
        warnings, obstacles = [*warnings, *judges.warnings()], judges.obstacles()
    baseline = references.runs[0].run if references.runs else None
    gated, held_to, flaky_judges = with_steady_judges(run, references.runs)
    gated_checks = checks if gated is run else summarise_checks(gated)
    against = [compare(each, gated, None if place else references.moved_from) for place, each in enumerate(held_to)]
    against = [_with_spot_checks(each, run, labels or {}) for each in against]
    comparison = against[0].comparison if against else None
    regressions = _gating(against, "regression")
    regressed = {(difference.check, difference.tag) for difference in regressions}
    inconclusive = [each for each in _gating(against, "inconclusive") if (each.check, each.tag) not in regressed]
    figures = RunFigures(
        run=run.even,
        reference=baseline.even if baseline else None,
        checks=checks,
        score=summarise_scores(run.even),
        system_errors=_system_errors(run.even),
        comparison=comparison,
        regressions=regressions,
    )

    found = _obstacles(gated, gated_checks, against, obstacles, required=references.required)
    if not regressions and all(obstacle.decision == "needs_approval" for obstacle in found):
        found += [*rules.only_errors(run), *guards.nothing_found(run)]
    raised = [
        *(RunWarning(each.code, each.message) for each in found if each.code == "model_mismatch"),
        *(against[0].warnings if against else ()),
        *(many_changes(comparison) if comparison else ()),
        *rules.unchecked_critical_cases(run),
        *flaky_judges,
        *audit(figures),
        *(each for each in warnings if each.code != guards.CANNOT_FAIL),  # it is an obstacle
    ]
    raised = arrange(raised, run.setup.warnings)
    found += [
        Obstacle(decision="failed", code=each.code, message=each.message, cases=each.cases)
        for each in raised
        if each.code in run.setup.warnings.fatal and each.code != "model_mismatch"  # that one is invalid already
    ]

    decision, exit_code = _decide(run.setup.gate, against, regressions, inconclusive, found)
    new = comparison.new_cases if comparison else NewCases()
    sampling = describe_sampling(run, baseline, against)
    summary = explain.summary(decision, regressions or inconclusive, found, new, sampling.cases if sampling else ())
    caveats = list(_caveats(run))
    if exit_code and references.behind:
        caveats.append(f"This branch is behind {references.behind}, which may be the cause: rebase it.")
    unsettled = decision == "inconclusive" or (decision == "needs_approval" and UNSETTLED in (o.code for o in found))
    can_settle = unsettled and inconclusive and not (run.setup.recorded or run.scope.shard)
    settle_with = None
    if can_settle and baseline and references.settle_with:
        if explain.samples_could_settle(inconclusive, run):
            settle_with = references.settle_with
        else:
            caveats.append(explain.why_not_settled(inconclusive, baseline))
    replayed = run.replayed_samples == sum(len(case.samples) for case in run.measured) > 0
    not_called = replayed and not run.replay_test.answers
    settling = [explain.how_to_take_more(settle_with)] if settle_with else []
    usage = {"system": run.system_usage, "judge": Usage.total(run.judge_usage.values())}
    return Document(
        run_id=run.id,
        hash=run.hash,
        suite=run.setup.suite,
        decision=decision,
        exit_code=exit_code,
        summary=" ".join([summary, *[NOT_CALLED] * not_called, *caveats, *settling]),
        caveats=caveats,
        settle_with=settle_with,
        cases=len(run.measured),
        samples=sum(len(case.samples) for case in run.measured),
        system_errors=_system_errors(run),
        skipped_cases={case.id: case.skip for case in run.cases if case.skip is not None and not case.holdout},
        checks=checks,
        score=figures.score,
        regressions=regressions,
        inconclusive=inconclusive,
        obstacles=sorted(found, key=lambda obstacle: _GRAVEST_FIRST.index(obstacle.decision)),
        comparison=comparison,
        models={role: dict(calls.models) for role, calls in usage.items()},
        usage=usage,
        replayed_samples=run.replayed_samples,
        replay_test=run.replay_test,
        changed=figures.changed,
        warnings=with_quiet_marked(
            raised, figures, passed=decision == "pass" or (not exit_code and not figures.changed)
        ),
        scope=run.scope,
        started=run.started,
        seconds=run.seconds,
        commit=run.commit,
        sampling=sampling,
        label=run.label,
        latency=latency_of(run),
        per_sample=per_sample(run),
    )


def _with_spot_checks(compared: Compared, run: Run, labels: Mapping[str, RunLabels]) -> Compared:
    """Add the changes that people saw since that reference to the measured ones, to be gated like them."""
    comparison = compared.comparison
    differences = [*comparison.differences, *peoples_differences(run, comparison.run_id, labels)]
    return replace(compared, comparison=replace(comparison, differences=differences))


def _caveats(run: Run) -> Iterator[str]:
    """What the decision cannot be read without."""
    if shard := run.scope.shard:
        yield f"This is only shard {shard[0]}/{shard[1]}: `steelyard merge` decides for the whole suite."


def _system_errors(run: Run) -> int:
    return sum(sample.system_error for case in run.measured for sample in case.samples)


def _obstacles(
    run: Run,
    checks: Mapping[str, CheckResult],
    against: Sequence[Compared],
    given: Sequence[Obstacle],
    *,
    required: bool,
) -> list[Obstacle]:
    compared = any(each.gates_something for each in against)
    invalid = rules.invalidities(run.even, compared=compared)
    owed = {obstacle.message: obstacle for each in against for obstacle in each.obstacles}
    found = [
        *invalid,
        *rules.critical_cases(run),
        *rules.floors(run, checks),
        *(rules.failed_assertions(run) if run.setup.lab and not against else ()),
        # Where errors left a check with nothing to score, the errors are the news.
        *(
            each
            for each in owed.values()
            if not (invalid and each.code in ("check_skipped", "part_errors", "lasting_error"))
        ),
        *given,
    ]
    if required and not (compared or invalid or run.scope.shard):
        found.append(_NOTHING_COMPARED if against else BASELINE_ABSENT)
    return found


def _gating(against: Sequence[Compared], outcome: Outcome) -> list[Difference]:
    """Each check or tag once, from the first reference that shows it; whole checks first, then the largest moves."""
    found: dict[tuple[str, str | None], Difference] = {}
    for each in against:
        for difference in each.comparison.differences:
            if difference.outcome == outcome and not difference.advisory:
                found.setdefault((difference.check, difference.tag), difference)
    return sorted(found.values(), key=_most_telling)


def _most_telling(difference: Difference) -> tuple[bool, bool, float]:
    """A mean's move is in other units than the rates', so it follows them."""
    is_mean = difference.of_mean or difference.check == MEAN_ERROR
    return difference.tag is not None, is_mean, -abs(difference.current - difference.baseline)


def _decide(
    gate: Gate,
    against: Sequence[Compared],
    regressions: Sequence[Difference],
    inconclusive: Sequence[Difference],
    obstacles: Sequence[Obstacle],
) -> tuple[Decision, int]:
    """The decision and its exit code."""
    barred = {obstacle.decision for obstacle in obstacles}
    suspect = bool(inconclusive or (against and against[0].comparison.new_cases.clearly_worse))
    unsure = suspect or (bool(against) and not any(each.gates_something for each in against))
    unsure_fails = unsure and gate.on_inconclusive == "fail"
    in_order: list[tuple[Decision, bool]] = [
        ("invalid", "invalid" in barred),
        ("regression", bool(regressions)),
        ("failed", "failed" in barred),
        ("inconclusive", unsure_fails and suspect),
        ("needs_approval", "needs_approval" in barred),
        ("inconclusive", unsure),
        ("pass", bool(against)),
        ("no_baseline", True),
    ]
    decision = next(decision for decision, applies in in_order if applies)
    return decision, exit_code_of(decision, unsure_fails=unsure_fails)
