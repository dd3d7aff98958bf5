"""The page of an experiment: its table, quality against cost, and every variant's answer to each case."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from steelyard.analysis.case_figures import gaps_between
from steelyard.analysis.document import OWN_CHECKS
from steelyard.analysis.experiment import Experiment, Figure
from steelyard.core.words import seconds
from steelyard.reports.data import ReportData
from steelyard.reports.html.entries import Entry, block
from steelyard.reports.html.page import cases_link, render
from steelyard.reports.html.run import Cases
from steelyard.reports.terminal.experiment import conclusion, cost_of_thousand, shortfall, shown, standing

_MOST_CHARTS = 6
_DOT_WIDTH, _DOT_HEIGHT = 8, 10
"""In percent of the plot, on a phone."""


def experiment_page(found: Experiment, runs: Sequence[ReportData]) -> str:
    checks = list(found.gating or found.best)
    alike = [check for check in checks if len({variant.figure(check).value for variant in found.variants}) == 1]
    if alike == checks:  # the cost is then all that there is to see, and one chart shows it
        alike = alike[1:]
    charts = [chart for check in checks if check not in alike and (chart := _chart(found, check))][:_MOST_CHARTS]
    pieces = render(
        "experiment.html",
        found=found,
        conclusion=conclusion(found),
        shortfall=found.unfinished and shortfall(found),
        settings=[block("", variant.settings)["texts"] if variant.settings else [] for variant in found.variants],
        links={column: cases_link(show="differ", check=_check_of(column, found)) for column in found.best},
        charts=charts,
        alike=alike,
        entries=_entries(found, runs),
        shown=shown,
        standing=standing,
        cost_of_thousand=cost_of_thousand,
    )
    return "".join(pieces)


def _check_of(column: str, found: Experiment) -> str | None:
    """The check behind a column of the table. None for the one that sums up the cases' own checks."""
    if any(column in variant.run.checks for variant in found.variants):
        return column
    return None if column == OWN_CHECKS else column.rstrip("_").removesuffix(".rate")


@dataclass(frozen=True)
class _Dot:
    """Places are in percent of the plot, from its left and its top."""

    number: int
    title: str
    among_best: bool
    x: float
    y: float
    ends: tuple[float, float]
    aside: int = 0
    """How many dots' widths to the right of `x` it is drawn."""


@dataclass(frozen=True)
class _Chart:
    check: str
    across: str
    dots: list[_Dot]
    columns: list[tuple[float, str]]
    rows: list[tuple[float, str]]


def _chart(found: Experiment, check: str) -> _Chart | None:
    """Where a cost is unknown, latency stands in for it."""
    priced = all(variant.sample_cost is not None for variant in found.variants if variant.is_valid)
    worded = cost_of_thousand if priced else seconds
    points = [
        (number, variant, x, figure.value, figure.interval or (figure.value, figure.value))
        for number, variant in enumerate(found.variants, 1)
        if (x := variant.sample_cost if priced else variant.latency["p50"]) is not None
        and (figure := variant.figure(check)).value is not None
    ]
    if not points:
        return None
    is_rate, ends = points[0][1].figure(check).is_rate, [end for *_, interval in points for end in interval]
    widest, low, high = max(point[2] for point in points), min(ends), max(ends)

    def down(value: float) -> float:
        return round(92 - 84 * (value - low) / (high - low), 1) if high > low else 50

    def across(value: float) -> float:
        return round(4 + 88 * value / (widest or 1), 1)

    dots = [
        _Dot(
            n,
            f"{v.name}: {shown(v.figure(check))}, {worded(x)}",
            v.name in found.best[check],
            across(x),
            down(y),
            (down(a), down(b)),
        )
        for n, v, x, y, (a, b) in points
    ]
    return _Chart(
        check,
        "Cost of 1,000 samples" if priced else "Median latency (cost is unknown)",
        _apart(dots),
        [(across(x), worded(x)) for x in sorted({0, widest / 2, widest})],
        [(down(y), shown(Figure(y, None, is_rate))) for y in sorted({low, (low + high) / 2, high})],
    )


def _apart(dots: Sequence[_Dot]) -> list[_Dot]:
    """Dots that would hide each other's numbers stand in a row, which starts at the one nearest an edge of the plot."""
    placed: list[_Dot] = []
    for dot in sorted(dots, key=lambda dot: -abs(dot.x - 50)):
        near = [other for other in placed if abs(other.x - dot.x) < _DOT_WIDTH and abs(other.y - dot.y) < _DOT_HEIGHT]
        if last := max(near, key=lambda other: abs(other.aside), default=None):
            dot = replace(dot, x=last.x, aside=last.aside + (1 if last.x < 50 else -1))
        placed.append(dot)
    return placed


def _entries(found: Experiment, runs: Sequence[ReportData]) -> Iterator[Entry]:
    """The variants ran the same cases in the same order, but one that was stopped lacks some."""
    records = [{case.id: case for case in data.run.measured if not case.holdout} for data in runs]
    streams = [Cases(data).entries() for data in runs]
    for case_id in records[0]:
        having = [place for place, cases in enumerate(records) if case_id in cases]
        entries = {place: _next_with(case_id, streams[place]) for place in having}
        gaps = gaps_between([records[place][case_id] for place in having])
        marks = {"differ": list(gaps)}
        for mark in ("failed", "errors"):
            marks[mark] = sorted({check for entry in entries.values() for check in entry["marks"].get(mark, ())})
        yield entries[0] | {
            "marks": {mark: checks for mark, checks in marks.items() if checks},
            "among": [],
            "checks": list(dict.fromkeys(check for entry in entries.values() for check in entry["checks"])),
            "moves": {check: (gap, gap) for check, gap in gaps.items()},
            "variants": True,
            "sides": [
                entry["sides"][-1] | {"title": f"{n + 1} · {found.variants[n].name}"} for n, entry in entries.items()
            ],
        }


def _next_with(case_id: str, entries: Iterator[Entry]) -> Entry:
    return next(entry for entry in entries if entry["id"] == case_id)
