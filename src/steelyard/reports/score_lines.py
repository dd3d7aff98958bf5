"""A grader's figures as lines of plain text, for the terminal. They hold users' text: print them without markup."""

from collections.abc import Iterator, Mapping, Sequence

from steelyard.analysis.document import MEAN_ERROR, Difference, Document
from steelyard.analysis.scores.metrics import METRICS, ScoreMetrics
from steelyard.analysis.scores.summary import Cell, ScoreSummary
from steelyard.core.words import aligned, counted, listing, one_line

_THREE = ("exact", "over", "under")
_IDS_SHOWN = 20
_WIDEST_MATRIX = 12


def score_lines(document: Document) -> list[str]:
    """The totals, how they moved, and the cases to look at. Empty for a suite without scores."""
    score = document.score
    if score is None:
        return []
    lines = [f"Scores: {counted(score.cases)}, {score.n:,} scored, {counted(score.errors, 'error')}"]
    if constant := score.best_constant:
        exact, over, under = (_figure(score, name) for name in _THREE)
        others = [name for name in METRICS if name not in _THREE and getattr(score, name) is not None]
        lines += [
            f"  {exact} (always answering {constant.score:g}: {constant.exact:.1%}), {over}, {under}",
            f"  {_figures(score, [name for name in others if not METRICS[name].share])}",
            f"  {_figures(score, [name for name in others if METRICS[name].share])}",
        ]
    return lines + [f"  {line}" for line in (*_moves(document), *_findings(score))]


def brief_score_lines(document: Document) -> list[str]:
    """For the first screen: beside a baseline, only how many scores were exact, too high and too low."""
    return score_lines(document)[: 2 if document.comparison else None]


def breakdown_lines(score: ScoreSummary) -> list[str]:
    """Every slice, and the confusion matrix, each after an empty line."""
    tables = {
        "group": score.groups,
        "tag": score.tags,
        "expected score": score.by_expected,
        "error category": score.error_categories,
    }
    blocks = [_slices(title, parts) for title, parts in (*tables.items(), *score.by_metadata.items()) if parts]
    return [line for block in (*blocks, _matrix(score.confusion)) if block for line in ("", *block)]


def _figure(metrics: ScoreMetrics, name: str) -> str:
    return f"{METRICS[name].label} {METRICS[name].show(getattr(metrics, name))}"


def _figures(metrics: ScoreMetrics, names: Sequence[str] = _THREE) -> str:
    return ", ".join(_figure(metrics, name) for name in names)


def _moves(document: Document) -> Iterator[str]:
    differences = document.comparison.differences if document.comparison else []
    whole = {difference.check: difference for difference in differences if difference.tag is None}
    found = {name: whole[f"score.{name}"] for name in _THREE if f"score.{name}" in whole}
    if any(difference.outcome != "same" for difference in found.values()):
        yield from (f"{METRICS[name].label}: {_move(difference)}" for name, difference in found.items())
    if (error := whole.get(MEAN_ERROR)) and error.outcome != "same":
        yield f"mean error: {error.baseline:.3g} -> {error.current:.3g}: {error.outcome.replace('_', ' ')}"
    if moved := sorted({case for difference in found.values() for case in (*difference.broke, *difference.fixed)}):
        yield f"changed between exact, too high and too low: {len(moved):,}{_ids(moved)}"


def _move(difference: Difference) -> str:
    change = difference.current - difference.baseline
    return (
        f"{difference.baseline:.1%} -> {difference.current:.1%} ({change * 100:+.1f} points, "
        f"{counted(abs(change) * difference.cases)}): {difference.outcome.replace('_', ' ')}"
    )


def _findings(score: ScoreSummary) -> Iterator[str]:
    for name, part in score.splits.items():
        yield f"{name}, {counted(part.cases)}: {_figures(part)}"
    if markers := score.markers:
        if markers.second.cases:
            shown = ("exact", "mae", "qwk")
            yield f"on the {counted(markers.second.cases)} that two people marked:"
            yield f"  the second marker: {_figures(markers.second, shown)}"
            yield f"  the grader: {_figures(markers.grader, shown)}"
        if markers.disputed:
            yield f"  the markers disagree on {len(markers.disputed):,}{_ids(markers.disputed, 5)}"
        if markers.unread:
            yield f"second_score is not a number from 0 to max_score: {len(markers.unread):,}{_ids(markers.unread, 5)}"
    if full := score.full_marks:
        yield f"full-mark answers that lose points: {full.marked_down:.1%} of {full.cases:,}{_ids(full.ids, 5)}"
    if zeros := score.suspicious_zeros:
        yield f"zeros with little or no explanation: {zeros.samples:,}{_ids(zeros.ids)}"
        yield f"  without them: {_figures(zeros.without, (*_THREE, 'mae'))}"
    if score.stable_errors:
        yield f"wrong the same way on every repeat: {len(score.stable_errors):,}{_ids(score.stable_errors, 5)}"
    if score.flaky:
        yield f"score varies between repeats: {len(score.flaky):,}{_ids(score.flaky, 5)}"


def _ids(ids: Sequence[str], most: int = _IDS_SHOWN) -> str:
    return f" ({listing(ids, most)})" if ids else ""


def _slices(title: str, parts: Mapping[str, ScoreMetrics]) -> list[str]:
    def row(name: str, part: ScoreMetrics) -> list[str]:
        exact, *rest = (METRICS[key].show(getattr(part, key)) for key in (*_THREE, "mae"))
        constant = METRICS["exact"].show(part.best_constant.exact if part.best_constant else None)
        return [name, f"{part.cases:,}", f"{part.errors:,}", exact, constant, *rest]

    exact, *rest = (METRICS[key].label for key in (*_THREE, "mae"))
    heading = [f"By {one_line(title, 40)}", "cases", "errors", exact, "constant", *rest]
    return aligned([heading, *(row(f"  {one_line(name, 40)}", part) for name, part in parts.items())])


def _matrix(cells: Sequence[Cell]) -> list[str]:
    given = sorted({cell.score for cell in cells} | {cell.expected for cell in cells})
    if not 0 < len(given) <= _WIDEST_MATRIX:
        return []
    samples = {(cell.expected, cell.score): cell.samples for cell in cells}
    rows = [
        [f"  expected {expected:g}", *(f"{samples.get((expected, score), 0):,}" for score in given)]
        for expected in sorted({cell.expected for cell in cells})
    ]
    return aligned([["Samples scored", *(f"{score:g}" for score in given)], *rows])
