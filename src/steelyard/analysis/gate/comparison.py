"""Everything that follows from holding a run against one earlier run."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from steelyard.analysis.changes import setting_changes
from steelyard.analysis.document import CaseVerdict, Comparison, Difference, Obstacle
from steelyard.analysis.gate import explain, harm
from steelyard.analysis.gate.cases import CaseMoves
from steelyard.analysis.gate.demands import concessions, fewer_scored
from steelyard.analysis.gate.drops import Drops
from steelyard.analysis.gate.new_cases import new_cases
from steelyard.analysis.gate.pairing import Pairing
from steelyard.analysis.gate.rules import named
from steelyard.analysis.measures import COST, EPSILON, LATENCY, Measure
from steelyard.analysis.references import Approval, Reference
from steelyard.analysis.spending import latency_of, per_sample
from steelyard.core.run import Run, RunWarning
from steelyard.core.words import counted, one_line, percent, some

# A case's latency is the median of its repeats, so that one slow call does not turn a build red.
_LIMITED: dict[str, tuple[Measure, Callable[[Sequence[float]], float], str]] = {
    "cost": (COST, fmean, "${:.3g}"),
    "latency": (LATENCY, median, "{:.3g} s"),
}


@dataclass(frozen=True)
class Compared:
    comparison: Comparison
    obstacles: list[Obstacle]
    warnings: list[RunWarning]
    gates_something: bool
    """Whether any gating measure could be compared."""
    cases: list[CaseVerdict]
    """Only under `repeats: auto`."""
    smallest_visible_cases: dict[str, int | None]


def compare(reference: Reference, run: Run, moved_from: Reference | None = None) -> Compared:
    """`moved_from` is the target branch's baseline, if `reference` has replaced it on this branch."""
    cases = CaseMoves(reference.run, run)
    drops = Drops(cases, reference.label)
    pairing = drops.pairing
    limits = list(_hold_to_limits(pairing, reference.label))
    obstacles, warnings = concessions(cases), list(fewer_scored(pairing))
    # The relaxed setting must itself have been approved, and it never excuses a run with nothing left to compare.
    relaxed = all(each.setup.gate.on_changed_suite == "warn" for each in (reference.run, run))
    if obstacles and relaxed and pairing.gates_something:
        changes = " ".join(obstacle.message for obstacle in obstacles)
        warnings.append(
            RunWarning("suite_changed", f"The suite is less strict than it was for {reference.label}. {changes}")
        )
        obstacles = []
    for obstacle in harm.find_harm(cases, drops.differences):
        if obstacle.code == harm.TRADE and run.setup.gate.on_trade == "warn":
            warnings.append(RunWarning(obstacle.code, obstacle.message, obstacle.cases))
        else:
            obstacles.append(obstacle)
    if not pairing.gates_something:
        advice = "Accept a run that includes these cases and checks."
        warnings.append(
            RunWarning("nothing_compared", f"Nothing that gates could be compared with {reference.label}. {advice}")
        )
    measured = {case.id for case in run.measured}
    changed, approval = pairing.changes.parts, reference.approval
    comparison = Comparison(
        run_id=reference.run.id,
        hash=reference.hash,
        baseline_id=reference.id,
        approved_by=approval.by if approval else None,
        approved_at=approval.at if approval else None,
        reason=approval.reason if approval else None,
        shared_cases=len(pairing.shared),
        cases=pairing.changes.cases,
        checks=pairing.changes.checks,
        changes=changed,
        details=setting_changes(reference.run.setup.settings, run.setup.settings, changed),
        differences=drops.differences + [each for each in limits if isinstance(each, Difference)],
        disagreements=pairing.disagreements,
        fixed=_fixed(cases),
        new_cases=new_cases(cases.pairing if run.setup.max_repeats else pairing),
        smallest_visible_drop=drops.smallest_visible_drop,
        smallest_visible_shift=drops.smallest_visible_shift,
        moved=_describe_move(reference, moved_from) if moved_from else None,
        latency=latency_of(reference.run, measured),
        per_sample=per_sample(reference.run, measured),
    )
    obstacles += [each for each in limits if isinstance(each, Obstacle)]
    verdicts = [each for found in cases.verdicts.values() for each in found] if run.setup.max_repeats else []
    return Compared(comparison, obstacles, warnings, pairing.gates_something, verdicts, drops.smallest_visible_cases)


def _fixed(cases: CaseMoves) -> dict[str, list[str]]:
    """By gating rate, the cases that were really fixed, and that got much worse on nothing else."""
    # With fixed repeats, a grader's scores move too often for one case to be news.
    confirms = bool(cases.pairing.now.setup.max_repeats)
    rates = [moves for moves in cases.gating if moves.paired.is_rate and (confirms or moves.paired.measure.checks)]
    found = {moves.paired.name: moves.fixed - cases.fallen - cases.pairing.holdout for moves in rates if moves.fixed}
    return {name: sorted(ids) for name, ids in found.items() if ids}


def _describe_move(baseline: Reference, moved_from: Reference) -> str:
    """Who replaced the target branch's baseline, why, and what the new one gave up."""
    cases = CaseMoves(moved_from.run, baseline.run)
    drops = Drops(cases, moved_from.label)
    dropped = [
        explain.brief(each)
        for each in drops.differences
        if each.outcome == "regression" or (each.tag is None and each.worse)
    ]
    known = [*moved_from.earlier_approvals, moved_from.approval]
    approvals = [each for each in baseline.earlier_approvals if each not in known]
    approvals += filter(None, [baseline.approval])
    # An update keeps the results that it finds, so a drop is explained by whoever accepted a whole run.
    accepts, updates = ([each for each in approvals if each.is_update == kind] for kind in (False, True))
    fallen = [case for case in baseline.run.measured if case.id in cases.fallen]
    sentences = [
        f"The baseline was moved on this branch {_by_whom(accepts or updates)}.",
        f"Against the one that it replaces, {some(dropped, 10) if dropped else 'no rate that both share dropped'}.",
        *([f"{named(fallen)} got much worse."] if fallen else []),
        *([f"It was also updated for edits to the suite, {_by_whom(updates)}."] if accepts and updates else []),
        *(obstacle.message for obstacle in concessions(cases)),
    ]
    return " ".join(sentences)


def _by_whom(approvals: Sequence[Approval]) -> str:
    """Such as "by Ann: a cheaper model; then by Bo: a shorter prompt". The more there are, the shorter each is cut."""
    shown = approvals[:4]
    told = [f"by {each.by}: {one_line(each.reason, 400 // len(shown)).rstrip('.')}" for each in shown]
    more = [counted(len(approvals) - len(shown), "more time")] * (len(approvals) > len(shown))
    return "; then ".join([*told, *more]) or "by someone unnamed"


def _hold_to_limits(pairing: Pairing, label: str) -> Iterator[Difference | Obstacle]:
    """The optional limits on how much the system's cost and latency may grow."""
    for quantity, (measure, typical, unit) in _LIMITED.items():
        name, setting = measure.name, f"max_{quantity}_increase"
        limit = getattr(pairing.now.setup.gate, setting)
        if limit is None:
            continue
        cases = pairing.values(measure).values()
        unmet = f"`gate.{setting}` cannot be checked: the {quantity} of some samples"
        if any(math.isnan(sum(new)) for _, new in cases):
            otherwise = "give the model's prices" if quantity == "cost" else "if they came from a batch, use --no-cache"
            advice = f"Return `{quantity}` with each output, or {otherwise}"
            message = f"{unmet} is unknown. {advice}."
            yield Obstacle(decision="invalid", code=f"{quantity}_unknown", message=message, check=name)
        elif any(math.isnan(sum(old)) for old, _ in cases):
            message = f"{unmet} is unknown in {label}. Accept a run that has it."
            yield Obstacle(decision="needs_approval", code=f"{quantity}_unknown", message=message, check=name)
        elif cases:
            before, now = (fmean(map(typical, side)) for side in zip(*cases, strict=True))
            allowed, note = (1 + limit) * (1 + EPSILON), ""
            if measure is COST:
                least, most = (math.inf if f == math.inf else before * f for f in pairing.changes.price_factors)
                if least * allowed < now <= most * allowed and not (most == math.inf and math.isclose(now, before)):
                    message = (
                        f"`gate.{setting}` cannot be checked: a model's `price` changed since {label}, and the cost "
                        f"of a sample went from {unit.format(before)} to {unit.format(now)}. Accept a new run."
                    )
                    yield Obstacle(decision="needs_approval", code="price_changed", message=message, check=name)
                    continue
                before, note = min(max(now, least), most), _price_note(pairing, label, before)
            beyond = now > before * allowed
            yield Difference(
                check=name,
                tag=None,
                baseline=before,
                current=now,
                p=None,
                outcome="regression"
                if beyond
                else ("within_tolerance" if now > before else "better" if now < before else "same"),
                cases=len(cases),
                worse=now > before,
                explanation=f"The {quantity} of a sample went from {unit.format(before)} in {label} to "
                f"{unit.format(now)}, {'beyond' if beyond else 'within'} the {percent(limit)} more that "
                f"`gate.{setting}` allows.{note}",
            )


def _price_note(pairing: Pairing, label: str, cost_then: float) -> str:
    if pairing.changes.price_factors != (1, 1):
        return f" Both figures are at today's `price`; at the earlier one, the first was ${cost_then:.3g}."
    if any(pairing.now.setup.prices.values()) and not pairing.before.setup.prices:
        return f" No `price` is recorded in {label}: if it was corrected since, accept a new run."
    return ""
