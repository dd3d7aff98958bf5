"""The first screen of `monitor`."""

import os
import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise

from steelyard.analysis.traffic.obstacles import called_in
from steelyard.analysis.traffic.result import Drop, FailingRow, Figure, Group, Monitoring
from steelyard.analysis.traffic.tally import TOPIC
from steelyard.core.case import as_text
from steelyard.core.words import aligned, counted, fixed_percent, listing, number, one_line, percent, together
from steelyard.reports.failures import Example
from steelyard.reports.first_screen import FirstScreen, Tone
from steelyard.reports.next_steps import NextStep

_GROUPS_SHOWN, _MEASURES_SHOWN, _DROPS_TOLD = 8, 4, 3
_NOISE = "That may be noise: the rows are too few to tell."
_ROUGH = "The questions also changed, and the log's tags cannot tell whether that is the cause. Read the failing rows."
_TONES: dict[str, Tone] = {"pass": "good", "no_baseline": "neutral"}


def monitor_screen(result: Monitoring, suite_argument: str = "") -> FirstScreen:
    """`suite_argument` is what a suggested command needs for it to mean this suite."""
    drops = worst_first([drop for drop in result.regressions if drop.group in result.deciding])
    headline, *reasons = _findings(result, drops)
    steps = []
    if result.failing_file:
        file = shlex.quote(os.path.relpath(result.failing_file))
        command = f"steelyard cases import {file}{' --suite' * bool(suite_argument)}{suite_argument}"
        steps.append(NextStep("Make cases of the failing rows", command))
    lasting = drops or [drop for drop in result.inconclusive if drop.may_be_harder_questions]
    anew = f"If this is the new normal, add `--since {lasting[0].group}`." if lasting and result.per else None
    return FirstScreen(
        tone="bad" if result.exit_code == 1 else _TONES.get(result.decision, "unsure"),
        verdict=result.decision.replace("_", " ").upper(),
        headline=headline,
        reasons=[*reasons, *_traffic(result)],
        figures=_table(result),
        example=_example(result, drops),
        changed=_changed(result),
        notes=list(_notes(result)),
        advice=anew,
        steps=steps,
    ).masked()


def worst_first(drops: Sequence[Drop]) -> list[Drop]:
    return sorted(drops, key=lambda drop: (drop.tag is not None, not drop.is_rate, drop.p))


def shown(value: float, is_rate: bool) -> str:
    return fixed_percent(value) if is_rate else number(value)


def told(drop: Drop) -> str:
    """Such as "polite fell from 92.0% to 58.0% in the tag billing"."""
    tag = "" if drop.tag is None else f" in {'the tag ' * (not drop.tag.startswith(TOPIC))}{one_line(drop.tag, 50)}"
    figures = f"from {shown(drop.before, drop.is_rate)} to {shown(drop.now, drop.is_rate)}"
    return f"{one_line(drop.check, 40)} {'fell' if drop.now < drop.before else 'rose'} {figures}{tag}"


def status(result: Monitoring, group: Group) -> str:
    """What a table says of a group, beside its figures."""
    words = {
        "reference": group.name == result.reference,
        "worse": any(drop.group == group.name for drop in result.regressions),
        group.flaw or "": group.flaw,
        "other questions": group.shift,
    }
    return ", ".join(word for word, applies in words.items() if applies)


def version_changes(result: Monitoring) -> dict[str, str]:
    """By period, how the models and versions that answered differ from those of the period before."""
    known = [group for group in result.groups if group.versions and result.per]
    return {
        now.name: f"{listing(before.versions, 3)} to {listing(now.versions, 3)}"
        for before, now in pairwise(known)
        if set(now.versions) - set(before.versions)
    }


def _findings(result: Monitoring, drops: Sequence[Drop]) -> list[str]:
    if drops:
        first = drops[0]
        against = called_in(first.against[0], result.per)
        against = counted(len(first.against), f"earlier {result.per}") if first.against[1:] else against
        others = [told(drop) + f" ({drop.group})" * (drop.group != first.group) for drop in drops[1:]]
        more = f"; and {counted(len(others[_DROPS_TOLD:]), 'more drop')}" * bool(others[_DROPS_TOLD:])
        return [
            f"in {called_in(first.group, result.per)}, {told(first)}.",
            f"That is against {against}, with each tag compared with itself. Noise does not explain it.",
            *[f"Also: {'; '.join(others[:_DROPS_TOLD])}{more}."] * bool(others),
            *result.obstacles,
        ]
    doubts = [
        f"In {called_in(drop.group, result.per)}, {told(drop)}. {_ROUGH if drop.may_be_harder_questions else _NOISE}"
        for drop in result.inconclusive[:1]
    ]
    if result.obstacles or doubts:
        return [*result.obstacles, *doubts]
    if result.decision == "no_baseline":
        return [f"{called_in(result.deciding[-1], result.per)} has no earlier {result.per} to be held to."]
    if result.decision == "inconclusive":
        return ["nothing got worse in what was compared, but not everything could be."]
    against = called_in(result.reference, result.per) if result.reference else f"the {result.per}s before it"
    names = [called_in(name, result.per) for name in result.deciding]
    return [f"{together(names)} {'are' if names[1:] else 'is'} no worse than {against}."]


def _traffic(result: Monitoring) -> Iterator[str]:
    for group in result.groups:
        if group.shift and group.name in result.deciding:
            moves = [f"{one_line(t.tag, 40)} from {percent(t.before)} to {percent(t.now)}" for t in group.shift[:2]]
            yield f"The questions changed in {called_in(group.name, result.per)}: {together(moves)} of the traffic."
            for name, figure in group.checks.items():
                if figure.is_rate and figure.expected is not None and not name.endswith(".errors"):
                    yield f"On such questions, {one_line(name, 40)} was {fixed_percent(figure.expected)} before."
                    break


def _table(result: Monitoring) -> list[str]:
    groups = result.groups[-_GROUPS_SHOWN:] if result.per else result.groups
    fell = [drop.check for drop in result.regressions if drop.group in result.deciding]
    names = list(dict.fromkeys([*fell, *(name for group in groups for name in group.checks)]))[:_MEASURES_SHOWN]

    def cell(figure: Figure | None) -> str:
        return shown(figure.value, figure.is_rate) if figure else "-"

    rows = [[result.per or "arm", "rows", *(one_line(name, 20) for name in names)]]
    rows += [[one_line(g.name, 30), f"{g.rows:,}", *(cell(g.checks.get(name)) for name in names)] for g in groups]
    marks = ["", *(status(result, group) for group in groups)]
    return [f"{line}  {mark}".rstrip() for line, mark in zip(aligned(rows), marks, strict=True)]


def _example(result: Monitoring, drops: Sequence[Drop]) -> Example | None:
    """A failing row behind the worst drop, from a tag that fell if one did."""
    groups = {group.name: group for group in result.groups}
    for drop in sorted(drops, key=lambda drop: drop.tag is None):
        rows: list[FailingRow] = groups[drop.group].failing.get(drop.check, [])
        if row := next((row for row in rows if drop.tag is None or drop.tag in row.tags), None):
            figure = groups[drop.group].checks[drop.check]
            record = f"one of {counted(figure.failed or 0, 'row')} that failed {one_line(drop.check, 40)}"
            texts = {"input": as_text(row.input), "answer": row.output, "why": row.reason}
            return Example(row.id, record, {label: text for label, text in texts.items() if text}, [])
    return None


def _changed(result: Monitoring) -> str | None:
    recent = {group.name for group in result.groups[-_GROUPS_SHOWN:]}
    changes = [(name, change) for name, change in version_changes(result).items() if name in recent]
    return f"Changed: {changes[-1][1]}, in {called_in(changes[-1][0], result.per)}." if changes else None


def _notes(result: Monitoring) -> Iterator[str]:
    for drop in worst_first([drop for drop in result.advisory if drop.group in result.deciding])[:1]:
        yield f"Advisory: {told(drop)}."
    for why in dict.fromkeys(result.left_out.values()):
        names = [name for name, reason in result.left_out.items() if reason == why]
        yield f"Left out: {listing(names, 20)} ({why})."
    yield from result.notes
    if result.spent:
        yield f"The judges cost ${result.spent:.4g}."
