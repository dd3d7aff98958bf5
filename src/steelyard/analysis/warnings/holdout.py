"""Would the figures hold on cases that the system was not tuned on?"""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from steelyard.analysis.scores.metrics import METRICS, deltas_of
from steelyard.analysis.warnings.figures import LEVEL, RunFigures, pass_shares
from steelyard.core.run import CaseRecord, RunWarning
from steelyard.core.words import counted, some
from steelyard.stats.imbalance import lead_p

_WELL_AHEAD = 0.05


def holdout_gap(figures: RunFigures) -> Iterator[RunWarning]:
    holdout = [case for case in figures.run.measured if case.holdout]
    if not holdout:
        return
    dev = [case for case in figures.run.measured if not case.holdout]
    if not dev and figures.reference and not figures.changed:  # the baseline measured this same system
        dev = [case for case in figures.reference.measured if not case.holdout]
    gaps = []
    # A name that one case has to itself can show no gap, and there may be thousands of those.
    owners = Counter(name for case in (*dev, *holdout) for name in case.own_checks)
    for check in [None, *(name for name in figures.gating_checks if owners[name] != 1)]:
        seen, unseen = _successes(dev, check), _successes(holdout, check)
        if not seen or not unseen:
            continue
        ahead, behind = fmean(seen), fmean(unseen)
        if ahead - behind >= _WELL_AHEAD and lead_p(ahead, len(seen), behind, len(unseen)) < LEVEL:
            gaps.append(
                f"{check or 'exact'} is {ahead:.1%} on {counted(len(seen), 'dev case')} "
                f"but {behind:.1%} on {counted(len(unseen), 'holdout case')}"
            )
    if gaps:
        yield RunWarning(
            "holdout_gap",
            f"The system does better on the cases it was tuned on: {some(gaps)}. Expect the holdout's figure in "
            "production, and take out the rules that were written for single dev cases.",
        )


def _successes(cases: Sequence[CaseRecord], check: str | None) -> list[float]:
    """Each case's share of passes or, with no check, of exact scores."""
    if check is None:
        return [METRICS["exact"].of_case(case) for case in cases if deltas_of(case)]
    return [share for _, share in pass_shares(cases, check)]


def no_holdout(figures: RunFigures) -> Iterator[RunWarning]:
    being_tuned = {"prompts", "system"} & set(figures.changed)
    if figures.scored and being_tuned and not any(case.holdout for case in figures.run.cases):
        yield RunWarning(
            "no_holdout",
            "The grader is being tuned on the same cases that measure it, so it will look better than it is. "
            "Give some cases `split: holdout`, and run them only before a release.",
        )
