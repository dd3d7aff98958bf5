"""The page of `monitor`: each measure over time with its range, and the rows that failed."""

from dataclasses import dataclass
from typing import Any

from steelyard.analysis.traffic.result import Figure, Group, Monitoring
from steelyard.core.case import as_text
from steelyard.core.personal import mask_customer
from steelyard.reports.html.page import render
from steelyard.reports.monitor import monitor_screen, shown, status, told, version_changes, worst_first

_GROUPS_DRAWN = 90
_MOST_LABELS = 7
_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 548, 24, 166
"""The edges of a chart's plot, in the units of its SVG."""


@dataclass(frozen=True)
class _Point:
    group: Group
    figure: Figure
    x: float
    y: float
    low: float
    high: float
    expected: float | None
    tone: str


def monitor_page(result: Monitoring, suite_argument: str = "") -> str:
    screen, groups = monitor_screen(result, suite_argument), result.groups[-_GROUPS_DRAWN:]
    names = list(dict.fromkeys(name for group in reversed(groups) for name in group.checks))
    places = {
        group.name: round(_LEFT + (_RIGHT - _LEFT) * (at + 0.5) / len(groups), 1) for at, group in enumerate(groups)
    }
    changes = version_changes(result)
    pieces = render(
        "monitor.html",
        result=result,
        screen=screen,
        tone=screen.tone,
        groups=groups[::-1] if result.per else groups,
        names=names,
        charts=[_chart(result, groups, name, places) for name in names],
        labels=list(places.items())[:: -(-len(groups) // _MOST_LABELS)],
        changes=changes,
        marks=[(places[name], change) for name, change in changes.items() if name in places],
        edges=(_LEFT, _RIGHT, _TOP, _BOTTOM),
        drops=[drop for group in groups[::-1] for drop in worst_first(result.regressions) if drop.group == group.name],
        status=lambda group: status(result, group),
        shown=shown,
        told=told,
        text=lambda value: as_text(mask_customer(value))[:4000],
    )
    return "".join(pieces)


def _chart(result: Monitoring, groups: list[Group], name: str, places: dict[str, float]) -> dict[str, Any]:
    figures = [(group, group.checks[name]) for group in groups if name in group.checks]
    values = [each for _, figure in figures for each in (*figure.interval, figure.expected) if each is not None]
    least, most = min(values), max(values)
    fell = {drop.group for drop in result.regressions if drop.check == name}

    def height(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * ((value - least) / (most - least) if most > least else 0.5), 1)

    points = [
        _Point(
            group,
            figure,
            places[group.name],
            height(figure.value),
            height(figure.interval[0]),
            height(figure.interval[1]),
            None if figure.expected is None else height(figure.expected),
            "bad" if group.name in fell else "unsure" if group.flaw else "plain",
        )
        for group, figure in figures
    ]
    ticks = {height(value): shown(value, figures[0][1].is_rate) for value in (least, (least + most) / 2, most)}
    return {"name": name, "points": points, "ticks": ticks}
