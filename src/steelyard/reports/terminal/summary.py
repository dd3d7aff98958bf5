"""The summary in a terminal: the decision first, then its causes, the rates, and the first failures."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from steelyard.analysis.document import Document
from steelyard.analysis.wording import counted
from steelyard.reports import sentences
from steelyard.reports.failures import first_failures
from steelyard.reports.material import Material
from steelyard.reports.rate_table import HEADINGS, rate_rows
from steelyard.reports.score_lines import score_lines
from steelyard.reports.wording import call_lines, one_line

SCREEN = 58
"""The most lines in a summary; the command may add two."""

_COLOURS = {0: "green", 1: "red", 3: "yellow"}


@dataclass(frozen=True)
class Line:
    """Plain text, which is never read as markup, and a rich style for all of it."""

    text: str = ""
    style: str = ""
    wrap: bool = True


@dataclass(frozen=True)
class _Room:
    causes: int | None
    rows: int | None
    failures: int
    warnings: int | None


_ROOMS = (_Room(4, 30, 3, 3), _Room(3, 20, 3, 3), _Room(2, 14, 2, 2), _Room(1, 10, 1, 1), _Room(1, 4, 1, 1))


def summary_lines(material: Material, width: int = 100, *, everything: bool = False) -> list[Line]:
    """Prose is wrapped at `width`. Unless `everything` is asked for, they fit on a screen."""
    for room in [_Room(None, None, 50, None)] if everything else _ROOMS:
        sections = (
            _decision(material.document),
            _causes(material.document, room),
            _rates(material.document, room),
            map(Line, score_lines(material.document)),
            _failures(material, room, width),
            _warnings(material.document, room),
            _about(material.document),
        )
        blocks = [block for section in sections if (block := [one for line in section for one in fit(line, width)])]
        lines = [line for block in blocks for line in (Line(), *block)][1:]
        if everything or len(lines) <= SCREEN:
            return lines
    return [*lines[: SCREEN - 2], Line("(cut short: `steelyard show latest`)", "dim"), lines[-1]]


def fit(line: Line, width: int) -> list[Line]:
    if not line.wrap or (line.text.isprintable() and len(line.text) <= width):
        return [line]
    indent = " " * (len(line.text) - len(line.text.lstrip(" ")))
    wrapper = textwrap.TextWrapper(width, indent, f"{indent}  ", break_long_words=False, break_on_hyphens=False)
    return [Line(text, line.style) for text in wrapper.wrap(one_line(line.text, 1500))]


def table_lines(table: Sequence[Sequence[str]]) -> Iterator[Line]:
    """Names on the left and figures on the right. The first row is the heading."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for number, (name, *rest) in enumerate(table):
        text = "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        yield Line(text, "" if number else "dim", wrap=False)


def _decision(document: Document) -> Iterator[Line]:
    if document.comparison and document.comparison.moved:
        yield Line(document.comparison.moved, "bold yellow")
    colour = "yellow" if document.decision == "inconclusive" else _COLOURS[document.exit_code]
    yield Line(_headline(document), f"bold {colour}")


def _headline(document: Document) -> str:
    word = document.decision.replace("_", " ")
    return f"{word.upper()}: {re.sub(f'^{word}[:.] ', '', document.summary, flags=re.IGNORECASE)}"


def _causes(document: Document, room: _Room) -> Iterator[Line]:
    for obstacle in document.obstacles[: room.causes]:
        if obstacle.message not in document.summary:
            yield Line(f"- {obstacle.message}")
    differences = [*document.regressions, *document.inconclusive]
    for difference in differences[: room.causes]:
        yield Line(f"- {difference.explanation}")
    yield from _more("- ", [document.obstacles, differences], room.causes, "cause")
    yield from map(Line, sentences.changes(document))


def _rates(document: Document, room: _Room) -> Iterator[Line]:
    rows, hidden = rate_rows(document, room.rows)
    if not rows:
        return
    table = [cells if document.comparison else cells[:-1] for cells in (HEADINGS, *(row.cells() for row in rows))]
    heading, *lines = table_lines(table)
    yield heading
    for row, line in zip(rows, lines, strict=True):
        style = "red" if row.importance()[0] else "bold" if row.tag is None else ""
        yield Line("  ".join([line.text, "; ".join(row.remarks())]).rstrip(), style, wrap=False)
    if hidden:
        yield Line(f"({counted(hidden, 'more row')}: `steelyard show latest`)", "dim")
    yield from map(Line, sentences.calibrations(document, room.warnings))
    yield from (Line(text, "dim") for text in sentences.sensitivity(document))


def _failures(material: Material, room: _Room, width: int) -> Iterator[Line]:
    for failure in first_failures(material, room.failures):
        yield Line(one_line(f"{failure.case.id} - {failure.check}: {failure.reason}", width * 2 - 20), "bold")
        for label, text in sentences.texts_of(failure).items():
            yield Line(f"  {label:<7}{one_line(text, width - 9) or '(empty)'}")


def _warnings(document: Document, room: _Room) -> Iterator[Line]:
    for warning in document.warnings[: room.warnings]:
        yield Line(f"warning {warning.code}: {warning.message}", "yellow")
    yield from _more("", [document.warnings], room.warnings, "warning")


def _about(document: Document) -> Iterator[Line]:
    yield Line(sentences.extent(document), "dim")
    yield from (Line(line, "dim") for line in call_lines(document))
    yield Line(f"hash {document.hash}", "dim", wrap=False)


def _more(start: str, lists: Iterable[Sequence[object]], shown: int | None, noun: str) -> Iterator[Line]:
    if hidden := sum(len(items[shown:]) for items in lists if shown is not None):
        yield Line(f"{start}({counted(hidden, f'more {noun}')}: `steelyard show latest`)", "dim")
