"""A run in a terminal: the first screen, the details that `show` adds to it, and the audit."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from steelyard.analysis.document import Document
from steelyard.core.change import Change
from steelyard.core.words import aligned, counted, for_suite, listing, one_line, printable
from steelyard.reports import sentences
from steelyard.reports.data import ReportData
from steelyard.reports.failures import Example, first_failures, texts_of
from steelyard.reports.first_screen import FirstScreen, first_screen
from steelyard.reports.labels import label_lines
from steelyard.reports.rate_table import headings, rate_rows
from steelyard.reports.score_lines import breakdown_lines, score_lines

_CASES_LISTED = 200
_FAILURES_SHOWN = 50
_ROWS_OF_A_COMPARISON = 30
_SIGNS = {"-": "red", "+": "green"}
_COLOURS = {"good": "green", "neutral": "green", "bad": "red", "unsure": "yellow"}


@dataclass(frozen=True)
class Line:
    """Plain text, which is never read as markup, and a style for all of it."""

    text: str = ""
    style: str = ""
    wrap: bool = True
    most: int = 1500
    """Where wrapped text is cut."""


def summary_lines(
    data: ReportData, width: int = 100, *, everything: bool = False, published: bool = False
) -> list[Line]:
    """The first screen and, with `everything`, the details. Prose is wrapped at `width`.

    A summary that is `published` has customers' details masked.
    """
    document, screen = data.document, first_screen(data)
    if everything:
        screen = replace(screen, figures=(), edits=(), warnings=())  # the details have them in full
        screen = replace(screen, steps=[step for step in screen.steps if not step.command.startswith("steelyard show")])
    screen = screen.masked() if published else screen
    sections = list(_sections(screen, width))
    if everything:
        sections += _details(data, width)
    elif not data.has_commands:  # no `show` has the rest
        sections.append(_rates(document, _ROWS_OF_A_COMPARISON))
        sections.append(map(Line, [*score_lines(document), *sentences.not_compared(document)]))
    return _joined([*sections, [*_warnings(screen), *_about(document, everything)]], width)


def screen_lines(screen: FirstScreen, width: int) -> list[Line]:
    """A first screen alone, for a command whose result is not a run's."""
    return _joined([*_sections(screen, width), _warnings(screen)], width)


def _sections(screen: FirstScreen, width: int) -> Iterator[Iterable[Line]]:
    yield [
        *([Line(screen.notice, "bold yellow")] if screen.notice else []),
        Line(f"{screen.verdict}: {screen.headline}", f"bold {_COLOURS[screen.tone]}"),
        *map(Line, screen.reasons),
    ]
    yield (Line(text, wrap=False) for text in screen.figures)
    yield _example(screen.example, width) if screen.example else ()
    named_already = len(screen.edits) == 1 and f"({screen.edits[0]})" in (screen.changed or "")
    edits = sentences.brief_edits(screen.edits, width - 6, named=not named_already)
    yield [
        *([Line(screen.changed)] if screen.changed else []),
        *(Line(f"  {text}", _SIGNS.get(sign, ""), wrap=not sign) for sign, text in edits),
        *map(Line, screen.notes),
    ]
    margin = max((len(step.question) for step in screen.steps), default=0)
    steps = [Line(printable(f"{step.question:<{margin}}  {step.command}"), "bold", wrap=False) for step in screen.steps]
    yield [*([Line(screen.advice)] if screen.advice else []), *steps]


def _warnings(screen: FirstScreen) -> list[Line]:
    return [Line(text, "yellow") for text in screen.warnings]


def _joined(sections: Iterable[Iterable[Line]], width: int) -> list[Line]:
    blocks = [block for section in sections if (block := [one for line in section for one in fit(line, width)])]
    return [line for block in blocks for line in (Line(), *block)][1:]


def _example(example: Example, width: int) -> Iterator[Line]:
    yield Line(f"  {one_line(example.case, 60)}  {example.record}", "bold", wrap=False)
    yield from (Line(f"    {text}", wrap=False) for text in sentences.labelled(example.texts, width - 11))
    yield from (Line(f"  {one_line(text, width - 2)}", wrap=False) for text in example.others)


def _edits(changes: Sequence[Change]) -> Iterator[Line]:
    """Settings come first, since each takes one line."""
    for change in sorted(changes, key=lambda change: bool(change.diff)):
        yield Line(f"  {change}")
        yield from (Line(f"    {text}", _SIGNS[text[0]]) for text in change.edited_lines(90))


def fit(line: Line, width: int) -> list[Line]:
    if not line.wrap or (line.text.isprintable() and len(line.text) <= width):
        return [line]
    indent = " " * (len(line.text) - len(line.text.lstrip(" ")))
    wrapper = textwrap.TextWrapper(width, indent, f"{indent}  ", break_long_words=False, break_on_hyphens=False)
    return [Line(text, line.style) for text in wrapper.wrap(one_line(line.text, line.most))]


def table_lines(table: Sequence[Sequence[str]]) -> Iterator[Line]:
    """Names on the left and figures on the right. The first row is the heading."""
    return (Line(text, "" if place else "dim", wrap=False) for place, text in enumerate(aligned(table)))


def _details(data: ReportData, width: int) -> list[Iterable[Line]]:
    document = data.document

    def aimed(texts: Iterable[str], style: str = "") -> list[Line]:
        return [Line(for_suite(text, data.suite_argument), style) for text in texts]

    causes = [*(each.message for each in document.obstacles), *sentences.drops(document)]
    return [
        [
            *aimed([*sentences.moved_cases(document, _CASES_LISTED), *(f"- {cause}" for cause in causes)]),
            *aimed(sentences.not_compared(document)),
            *_edits(document.comparison.details if document.comparison else ()),
        ],
        [
            *_rates(document, None),
            *aimed(sentences.calibrations(document)),
            *aimed(sentences.how_sampled(document), "dim"),
            *aimed(sentences.sensitivity(document), "dim"),
        ],
        (Line(text, wrap=False) for text in label_lines(document)),
        map(Line, sentences.moves(data)),
        map(Line, score_lines(document)),
        _failures(data, width),
        aimed((f"warning {each.code}: {each.message}" for each in document.warnings if not each.quiet), "yellow"),
    ]


def _rates(document: Document, most: int | None) -> Iterator[Line]:
    rows, hidden = rate_rows(document, most)
    if not rows:
        return
    table = [
        cells if document.comparison else cells[:-1] for cells in (headings(document), *(row.cells() for row in rows))
    ]
    heading, *lines = table_lines(table)
    yield heading
    for row, line in zip(rows, lines, strict=True):
        style = "red" if row.importance()[0] else "bold" if row.tag is None else ""
        yield Line("  ".join([line.text, "; ".join(row.remarks())]).rstrip(), style, wrap=False)
    if hidden:
        yield Line(f"({counted(hidden, 'more row')} in the HTML report and the JSON)", "dim", wrap=False)


def _failures(data: ReportData, width: int) -> Iterator[Line]:
    for failure in first_failures(data, _FAILURES_SHOWN):
        yield Line(one_line(f"{failure.case.id} - {failure.check}: {failure.reason}", width * 2 - 20), "bold")
        yield from (Line(f"  {line}") for line in sentences.labelled(texts_of(failure), width - 9))


def _about(document: Document, everything: bool) -> Iterator[Line]:
    """A red result keeps its room for what broke."""
    if everything or not document.exit_code:
        yield from (Line(line, "dim") for line in (sentences.extent(document), *sentences.call_lines(document)))
    yield Line(f"hash {document.hash}", "dim", wrap=False)


def audit_lines(data: ReportData, blind_spots: Sequence[str]) -> Iterator[Line]:
    document = data.document
    yield Line(f"Audit of {document.suite}, run {document.run_id}", "bold")
    screen = first_screen(data)
    yield from map(Line, [f"{screen.verdict}: {screen.headline}", *sentences.call_lines(document)])
    yield Line()
    for name, check in document.checks.items():
        yield Line(f"{one_line(name)}: {sentences.figure(check)}")
    if document.score:
        yield from map(Line, score_lines(document))
        yield from (Line(line, wrap=False) for line in breakdown_lines(document.score))
    if skipped := document.skipped_cases:
        yield Line()
        yield Line(counted(len(skipped), "skipped case"), "bold")
        for case, reason in list(skipped.items())[:_CASES_LISTED]:
            yield Line(f"  {case}: {one_line(reason)}")

    yield Line()
    yield Line(counted(len(document.warnings), "warning") if document.warnings else "No warnings", "bold")
    for warning in document.warnings:
        yield Line(warning.code, "yellow")
        yield Line(f"  {for_suite(warning.message, data.suite_argument)}")
        if warning.cases:
            yield Line(f"  Cases: {listing(warning.cases, _CASES_LISTED)}", "dim", most=_CASES_LISTED * 50)

    yield Line()
    yield Line("What these figures do not show", "bold")
    yield from (Line(f"- {for_suite(spot, data.suite_argument)}") for spot in blind_spots)
