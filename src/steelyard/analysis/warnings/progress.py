"""Is a gain over the baseline what it seems to be?"""

from collections.abc import Iterator

from steelyard.analysis.document import Difference
from steelyard.analysis.scores.cases import listed
from steelyard.analysis.scores.metrics import METRICS, scores_of
from steelyard.analysis.warnings.figures import LEVEL, RunFigures
from steelyard.core.run import CaseRecord, RunWarning
from steelyard.core.words import counted, number, some
from steelyard.stats.imbalance import excess_p


def tradeoff(figures: RunFigures) -> Iterator[RunWarning]:
    yield from _traded_scores(figures)
    gating = set(figures.gating_checks)
    differences = [d for d in _whole_checks(figures) if d.check in gating]
    better = [_moved(d) for d in differences if d.outcome == "better"]
    worse = [d for d in differences if d.outcome == "regression"]
    if better and worse:
        yield RunWarning(
            "tradeoff",
            f"The gain in {some(better)} came with a loss in {some([_moved(d) for d in worse])}. "
            "Read the cases that broke, and narrow the change so that it leaves them alone.",
            list(dict.fromkeys(case for difference in worse for case in difference.broke)),
        )


def _traded_scores(figures: RunFigures) -> Iterator[RunWarning]:
    pairs = _scored_in_both(figures)
    moves = {
        side: [METRICS[side].of_case(now) - METRICS[side].of_case(before) for before, now in pairs]
        for side in ("over", "under")
    }
    fell, rose = sorted(moves, key=lambda side: sum(moves[side]))
    gained, lost = -sum(moves[fell]), sum(moves[rose])
    if min(gained, lost) < 2 - 1e-9:  # one case is no trade
        return
    # Noise moves cases both ways; a trade pushes them in one direction.
    pushes = [max(-1, min(1, up - down)) for up, down in zip(moves[rose], moves[fell], strict=True)]
    p = excess_p(sum(push for push in pushes if push > 0), -sum(push for push in pushes if push < 0))
    if p >= LEVEL / 2 and not any(d.check == f"score.{rose}" for d in figures.regressions):
        return
    spoilt = [
        now
        for (before, now), move in zip(pairs, moves[rose], strict=True)
        if move > 0 and METRICS["exact"].of_case(before) > 0.5 >= METRICS["exact"].of_case(now)
    ]
    score = figures.score
    full = score.full_marks if score and rose == "under" else None
    yield RunWarning(
        "tradeoff",
        f"One kind of error was traded for the other: scores {METRICS[fell].label} fell by {counted(gained)} and "
        f"scores {METRICS[rose].label} rose by {counted(lost)}. Were exact and are now "
        f"{METRICS[rose].label}: {counted(len(spoilt))}. "
        + (f"{full.marked_down:.1%} of full-mark answers now lose points. " if full else "")
        + "Read them, and narrow the change so that it leaves them alone.",
        listed(spoilt),
        quiet=p >= LEVEL / 10,  # run after run, chance alone would raise it too often
    )


def _scored_in_both(figures: RunFigures) -> list[tuple[CaseRecord, CaseRecord]]:
    if not figures.reference or not figures.scored:
        return []
    earlier = {(case.id, case.content_hash): case for case in figures.reference.measured if scores_of(case)}
    return [(before, now) for now in figures.scored if (before := earlier.get((now.id, now.content_hash)))]


def within_noise(figures: RunFigures) -> Iterator[RunWarning]:
    setup = figures.run.setup
    differences = _whole_checks(figures)
    # After an edit even one case looks like progress. With none, only a check's rise tempts anybody.
    if not (figures.changed or setup.recorded):
        headline = [d for d in differences if d.check in figures.run.checks]
        differences = [d for d in headline if d.current - d.baseline > setup.gate.tolerance]
    # A confirmed fix is no chance, however little it moves the rate.
    fixed = figures.comparison.fixed if figures.comparison else {}
    unsure = [_moved(d) for d in differences if d.outcome == "within_noise" and not d.worse and d.check not in fixed]
    if unsure:
        yield RunWarning(
            "within_noise",
            f"Chance alone could explain the change in {some(unsure)}. "
            "Do not report it as progress; more cases or repeats would settle it.",
        )


def _whole_checks(figures: RunFigures) -> list[Difference]:
    comparison = figures.comparison
    differences = comparison.differences if comparison else []
    rates = {*figures.run.checks, "score.exact", "score.over", "score.under"}
    return [d for d in differences if d.tag is None and d.check in rates]


def _moved(difference: Difference) -> str:
    if not difference.is_rate:
        return f"{difference.check} (from {number(difference.baseline)} to {number(difference.current)})"
    change = difference.current - difference.baseline
    if difference.interval is None:  # a label's precision, which is no share of the cases
        return f"{difference.check} ({change * 100:+.1f} points)"
    size = counted(abs(change) * difference.cases)
    return f"{difference.check} ({change * 100:+.1f} points, {size} of {difference.cases:,})"
