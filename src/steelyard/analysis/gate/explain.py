"""The gate's reasons, for readers who are not statisticians."""

from collections.abc import Collection, Mapping, Sequence

from steelyard.analysis.document import CaseVerdict, Decision, Difference, NewCases, Obstacle
from steelyard.analysis.measures import EPSILON
from steelyard.core.run import FULL_DEPTH, TESTABLE_DEPTH, Run
from steelyard.core.settings import Gate
from steelyard.core.words import counted, number, percent, some
from steelyard.stats.pairs import Pair
from steelyard.stats.significance import Cause

IN_THE_LAB = "In the lab, any failure that the baseline does not hold is a regression, on a new case or check too."
UNCLEAR_GAIN = "Chance alone could explain a gain of this size."
HALVED = "It fell by half or more, but has too few cases to rule out noise."
TOO_RARE = "This check is on too few cases to tell a drop from noise."
LEFT_TO_RECALL = "The label is not given wrongly more often, so only its recall can be a regression."
MORE_EVIDENCE = "To settle it, give both runs more repeats, or add cases like these."
USUAL_SWING = "No case is shown to be broken, and the drop is within what the cases vary by."
TOO_FEW_SAMPLES = "That is more than the cases usually vary by, but one sample of each is too few to test it."
_UNPROVED = "The samples are too few to rule out flakiness."
_NO_USE = "repeats will not help"
BOTH_WAYS = f"Some cases broke and others were fixed, as with an equally good model. Read them; {_NO_USE}."


def subject(check: str, tag: str | None) -> str:
    return check if tag is None else f"{check} in {tag}"


def movement(difference: Difference, gains: Mapping[float, int], label: str) -> str:
    """`gains` holds how many cases gained each amount."""
    before, now = figures(difference)
    if _unmoved(difference):
        moved = f"is at {now}, as in {label}"
    else:
        moved = f"{'rose' if difference.current > difference.baseline else 'fell'} from {before} in {label} to {now}"
    worse = sum(cases for gain, cases in gains.items() if gain < 0)
    better = sum(cases for gain, cases in gains.items() if gain > 0)
    outright = f" ({gains[-1.0]:,} on every repeat)" if 0 < gains.get(-1.0, 0) < worse and difference.is_rate else ""
    cases = f"{worse:,} got worse{outright} and {better:,} better" if worse or better else "none changed"
    return f"{subject(difference.check, difference.tag)} {moved}: of {counted(sum(gains.values()))}, {cases}."


def figures(difference: Difference) -> tuple[str, str]:
    """The baseline's figure and the run's, as text."""
    show = percent if difference.is_rate else number if difference.of_mean else "{:.3g}".format
    return show(difference.baseline), show(difference.current)


def _unmoved(difference: Difference) -> bool:
    if difference.of_mean:
        return difference.outcome == "same"
    return abs(difference.current - difference.baseline) <= EPSILON


def within_tolerance(tolerance: str) -> str:
    return f"That is within the tolerance of {tolerance}."


def untested(gate: Gate, tolerance: str) -> str:
    why = (
        "`gate.rule` is tolerance" if gate.rule == "tolerance" else "the system is deterministic, so it cannot be noise"
    )
    return f"That is beyond the tolerance of {tolerance}, and {why}."


def tested(cause: Cause, *, in_tag: bool) -> str:
    often = _how_often(cause.p)
    match cause.kind:
        case "broad":
            return f"This is not noise: by chance alone, this many more cases would get worse than better {often}."
        case "broken":
            return f"This is not noise: by flakiness alone, cases would fall this far {often}."
        case "churn" if in_tag:
            return "These cases did change, but no more than the cases outside this tag."
        case "churn":
            return f"Some cases got worse and others better. An equally good system would show this drop {often}."
        case "noise":
            where = "some tag" if in_tag else "some check"
            return f"It may be noise: chance alone would give {where} a drop this clear {often}."


def by_cases(difference: Difference, cases: Sequence[CaseVerdict], label: str) -> str:
    """For a difference that the samples of single cases decide."""
    before, now = figures(difference)
    rate = f"{subject(difference.check, difference.tag)} went from {before} in {label} to {now}"
    broke = [each for each in cases if each.verdict == "broke"]
    shown = broke or [each for each in cases if each.verdict == "unconfirmed" and each.drop > 0]
    listed = f": {some([f'{each.id} ({each.counts})' for each in shown])}" if shown else ""
    if not difference.worse:
        listed += ". Other samples did better by chance, which hides that in the total"
    if difference.outcome != "regression":
        doubt = f"{counted(len(broke))} probably broke" if broke else "some cases may have broken"
        return f"{rate}, and {doubt}{listed}. {_UNPROVED}"
    odds = f"by flakiness alone, cases would fail this steadily {_how_often(difference.p or 0)}"
    return f"{rate}, and {counted(len(broke)) if broke else 'some cases'} broke{listed}. This is not noise: {odds}."


def named(cases: Sequence[CaseVerdict], verdict: str, most: int = 3) -> tuple[int, str]:
    """How many cases have that verdict on a gating check, and the first of them, each on its largest move."""
    first: dict[str, str] = {}
    for each in cases:
        if each.verdict == verdict and not each.advisory:
            first.setdefault(each.id, f"{each.id} on {each.check} ({each.counts})")
    return len(first), some(list(first.values()), most)


def how_to_take_more(command: str) -> str:
    return f"To settle it with more samples, keeping those that are paid for, run `{command}`."


def why_not_settled(differences: Sequence[Difference], baseline: Run) -> str:
    """For inconclusive drops that more samples of the run cannot settle."""
    if not _only_trades(differences) and baseline.depth < TESTABLE_DEPTH:
        return "More samples of this run would not settle it; a baseline with more samples could, or more cases."
    return "More samples would not settle it; only more cases can."


def samples_could_settle(differences: Sequence[Difference], run: Run) -> bool:
    """Whether it is worth doubling the run's samples for these inconclusive drops. It is, at most once."""
    return not (_only_trades(differences) or (run.setup.max_repeats and run.depth > FULL_DEPTH))


def _only_trades(differences: Sequence[Difference]) -> bool:
    return all(_NO_USE in each.explanation for each in differences)


def how_to_settle(cause: Cause, pairs: Collection[Pair], cases: int) -> str:
    more_cases = f"about {float(f'{cases:.2g}'):,.0f} cases"
    repeats = min(max(pair.before for pair in pairs), max(pair.now for pair in pairs))
    if cause.kind == "churn":
        return f"To settle it, read the cases that got worse, or grow the suite to {more_cases}; {_NO_USE}."
    advice = f"To settle it, give both runs {max(3, 2 * repeats)} repeats, or grow the suite to {more_cases}."
    return advice + " If the system never varies, set `system.deterministic: true`." * (repeats == 1)


def _how_often(p: float) -> str:
    if p <= 0.001:
        return "in at most 1 run in 1,000"
    return f"in about 1 run in {float(f'{1 / p:.2g}'):.0f}" if p < 0.095 else f"in about {p:.0%} of runs"


def summary(
    decision: Decision,
    differences: Sequence[Difference],
    obstacles: Sequence[Obstacle],
    new: NewCases,
    cases: Sequence[CaseVerdict] = (),
) -> str:
    """The decision in a sentence, given what led to it. New cases that fail are counted whatever it is."""
    sentence = _reason(decision, differences, obstacles, new)
    count, broke = named(cases, "broke")
    if count and decision == "regression":
        others = some([brief(each) for each in differences if not each.broke])
        sentence = f"Regression: {counted(count)} broke: {broke}." + f" Also, {others}." * bool(others)
    elif count:
        fixed, _ = named(cases, "fixed")
        unproved = bool(differences) and all(each.explanation.endswith(_UNPROVED) for each in differences)
        sentence += f"{' Even so,' * (decision == 'pass')} {counted(count)} {'probably ' * unproved}broke: {broke}."
        sentence += f" {counted(fixed)} got better." * bool(fixed)
    if not new.failing:
        return sentence
    ids = f" ({some(new.ids)})" if new.ids else ""
    return f"{sentence} {new.failing:,} of {counted(new.cases, 'new case')} failed{ids}."


def _reason(decision: Decision, differences: Sequence[Difference], obstacles: Sequence[Obstacle], new: NewCases) -> str:
    if decision in ("pass", "no_baseline") or (decision == "inconclusive" and not differences):
        said = without_a_cause(decision, new_cases_worse=new.clearly_worse)
        opening = {"pass": "No regression: ", "inconclusive": "Cannot tell: "}.get(decision)
        return opening + said if opening else said[0].upper() + said[1:]
    if decision in ("regression", "inconclusive"):
        opening = "Regression" if decision == "regression" else "Cannot tell a regression from noise"
        return f"{opening}: {some([brief(difference) for difference in differences])}."
    opening = {"failed": "Failed", "invalid": "This run cannot be believed", "needs_approval": "Needs approval"}[
        decision
    ]
    first, *others = (obstacle.message for obstacle in obstacles if obstacle.decision == decision)
    return f"{opening}. {first}" + f" (And {counted(len(others), 'more reason')}.)" * bool(others)


def without_a_cause(decision: Decision, *, new_cases_worse: bool) -> str:
    """The reason for a decision that no drop and no obstacle led to."""
    if decision == "pass":
        return "nothing fell by more than the tolerance and the noise."
    if decision == "no_baseline":
        return "there is no baseline yet, so nothing was compared."
    if new_cases_worse:
        return (
            "over a fifth of the cases have no baseline, and they do clearly worse than the rest. "
            "If those failures are known, accept this run."
        )
    return "this run and the baseline have no result in common."


def brief(difference: Difference) -> str:
    return f"{subject(difference.check, difference.tag)} {move(difference)}"


def move(difference: Difference) -> str:
    """Such as "fell from 100% to 50%"."""
    if _unmoved(difference):
        return "has new failures"
    before, now = figures(difference)
    return f"{'rose' if difference.current > difference.baseline else 'fell'} from {before} to {now}"
