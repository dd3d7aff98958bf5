"""What the terminal and the pages both say of a calibration or a pairwise comparison."""

from collections.abc import Iterator

from steelyard.analysis.calibration.pairwise import Wins
from steelyard.analysis.calibration.result import Agreement, CalibrationResult, Figure
from steelyard.core.words import counted, dollars, fixed_percent, listing, percent, signed, span, two_places
from steelyard.reports.negated import acronym

_FIGURES = {"tpr": "good outputs passed", "tnr": "bad outputs failed"}


def figure_name(result: CalibrationResult, figure: Figure) -> str:
    return f"{_FIGURES[figure]} ({acronym(result, figure)})"


def ceiling(result: CalibrationResult) -> str | None:
    if not (found := result.labellers):
        return None
    alpha = "" if found.alpha is None else f" (alpha {two_places(found.alpha)}, which reads like kappa)"
    judge = found.judge_agreement
    return (
        f"On the {counted(found.n, 'output')} with more than one label, labellers agree with each other "
        f"{percent(found.agreement)} of the time{alpha}. That is about the most to expect of a judge"
        + ("." if judge is None else f"; this one agrees with a labeller there {percent(judge)} of the time.")
    )


def holdout(result: CalibrationResult) -> str | None:
    if not (held := result.holdout) or held.agreement is None:
        return None
    errors = f", and gave no verdict on {held.errors:,} more" * bool(held.errors)
    return f"Held out, and never listed: the judge agrees with {_share_of(held)}{errors}."


def _share_of(measured: Agreement) -> str:
    share, within = percent(measured.agreement or 0), span(measured.intervals["agreement"])
    return f"{share} of {counted(measured.n, 'label')} (95% range {within})"


def since_last(result: CalibrationResult) -> str | None:
    """None where the judge and all its verdicts are the same."""
    if not (since := result.since_last) or (since.same_judge and not since.fixed and not since.broke):
        return None
    fixed, broke = (f"{len(ids):,}" + f" ({listing(ids, 5)})" * bool(ids) for ids in (since.fixed, since.broke))
    judge = "the same judge, asked again," if since.same_judge else "the judge"
    return f"Since the last calibration, {judge} fixed {fixed} and broke {broke} of {counted(since.n, 'output')}."


def judges_compared(result: CalibrationResult) -> list[tuple[str, ...]]:
    """The table of `--improve` or `--vary`, with its heading first."""
    judges: list[tuple[str, Agreement, float | None, str]] = []
    if found := result.improvement:
        judges.append(("before", found.figures_before, found.cost_per_1000_before, ""))
        judges += [("after", found.figures_after, found.cost_per_1000, "better" * found.better)] * bool(found.diff)
    if choice := result.choice:
        for each in choice.variants:
            marks = {"chosen": each.name == choice.recommended, "best": each.name == choice.best, "worse": each.worse}
            name = each.name + " (current)" * (each.current and "=" in each.name)
            judges.append((name, each, each.cost_per_1000, ", ".join(mark for mark in marks if marks[mark])))
    heading = ("judge", "agreement", "95% range", "kappa", "good passed", "bad failed", "per 1,000", "")
    rows = [
        (
            name,
            fixed_percent(figures.agreement),
            span(figures.intervals["agreement"]),
            two_places(figures.kappa),
            fixed_percent(figures.tpr),
            fixed_percent(figures.tnr),
            "unknown" if cost is None else dollars(cost),
            mark,
        )
        for name, figures, cost, mark in judges
    ]
    return [heading, *rows]


def about_comparison(result: CalibrationResult) -> Iterator[str]:
    """What stands below that table."""
    if (found := result.improvement) and found.diff:
        low, high = map(signed, found.interval)
        yield (
            f"It fixed {found.fixed:,} and broke {found.broke:,} of those; the 95% range of the change is {low} to "
            f"{high} points. The search tried {counted(found.tried, 'change')} on {found.searched:,} other labels."
        )
        if found.written:
            yield f"Wrote the change to {found.written}. It is a new judge, so the next run needs your approval."
        elif found.better:
            yield "Nothing was edited. To take the change, run this again with --write. Cached calls cost nothing."
    if (choice := result.choice) and choice.holdout and choice.holdout.n:
        yield f"On the holdout, which had no say in the choice, it agrees with {_share_of(choice.holdout)}."
    if result.spent:
        yield f"This command spent {dollars(result.spent)}."


def advice(result: CalibrationResult) -> Iterator[str]:
    if result.to_settle:
        yield (
            f"Labellers differ on {counted(len(result.to_settle), 'output')}. Until you decide with "
            "`steelyard label --settle`, the majority counts, and a tie is half a pass and half a fail."
        )
    if more := result.more_labels:
        yield (
            f"The share of {figure_name(result, more.figure)} is known to within {more.margin * 100:.0f} points. "
            f"About {more.labels:,} more labels like these would bring that to {more.target * 100:.0f}."
        )
    if found := result.threshold:
        figures = (
            f"On labels that were held back from the choice, the mean of TPR and TNR is {percent(found.accuracy)}, "
            f"against {percent(found.current_accuracy)} now."
        )
        if found.accuracy > found.current_accuracy:
            yield f"Try `threshold: {found.best:g}` in the local model's `params`, and calibrate again. {figures}"
        else:
            yield f"Keep the local model's threshold: fitting one to these labels does no better. {figures}"


def chance(wins: Wins) -> str:
    if wins.p is None:
        return "No pair has a winner, so there is no lead to test."
    often = "fewer than 1 in 1,000" if wins.p < 0.001 else f"about {round(wins.p * 1000):,} in 1,000"
    return (
        f"If A and B were equally good, chance alone would give one of them a lead at least this large in {often} "
        "comparisons. A side is called better at 50 in 1,000 or fewer."
    )
