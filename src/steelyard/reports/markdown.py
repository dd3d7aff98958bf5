"""A pull request comment or job summary: the first screen, and the details in a fold."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from steelyard.analysis.document import Document
from steelyard.core.change import Change
from steelyard.core.personal import mask_customer
from steelyard.core.words import counted, for_suite, one_line, printable
from steelyard.reports import sentences
from steelyard.reports.data import ReportData
from steelyard.reports.failures import Failure, first_failures, texts_of
from steelyard.reports.first_screen import FirstScreen, first_screen
from steelyard.reports.labels import label_lines
from steelyard.reports.rate_table import RateRow, headings, rate_rows
from steelyard.reports.score_lines import score_lines
from steelyard.reports.sentences import call_lines

MOST_BYTES = 60_000
"""GitHub takes 65,536 characters in a comment. The rest is room for what a job adds."""

_SIGNS = {"good": "✅", "neutral": "✅", "bad": "❌", "unsure": "⚠️"}
_WORD = re.compile(r"(?<!\S)(\(?)(?:`([^`]+)`|(\S+?))([.,;:)]{0,3})(?!\S)")
_PLAIN = re.compile(r"\d+(?:[.,-]\d+)*%?|[^\W_]+(?:['-][^\W\d_]+)*")
_LINKED = re.compile(r"[0-9a-f]{7,40}|www", re.IGNORECASE)  # a commit, or the start of an address


def write_markdown(data: ReportData, file: TextIO) -> None:
    document = data.document
    opening = list(screen_blocks(first_screen(data), document.suite))
    about = [*map(prose, (sentences.extent(document), *call_lines(document))), f"hash {code(document.hash)}"]
    # Every text is cut to a length, so with one entry in each list the whole is short enough for any run.
    for most in (10, 5, 2, 1):
        fold = ["<details><summary>Every check, case and warning</summary>", *_details(data, most), "</details>"]
        text = "\n\n".join([*opening, *fold, f"<sub>{'<br>'.join(about)}</sub>"]) + "\n"
        if len(text.encode()) <= MOST_BYTES:
            break
    file.write(text)


def screen_blocks(screen: FirstScreen, suite: str) -> Iterator[str]:
    """A first screen as paragraphs. Everyone who sees the pull request reads them, so customers' details are masked."""
    screen = screen.masked()
    if screen.notice:
        yield f"> **{prose(screen.notice, 1500)}**"
    yield f"## {_SIGNS[screen.tone]} {code(suite, 80)}: {prose(screen.verdict)}"
    yield " ".join([f"**{prose(screen.headline)}**", *map(prose, screen.reasons)])
    if screen.figures:
        yield code_block(screen.figures)
    if example := screen.example:
        lines = [f"{one_line(example.case, 100)}  {example.record}"]
        lines += [f"  {line}" for line in sentences.labelled(example.texts, 400)]
        yield code_block([*lines, *map(one_line, example.others)])
    if screen.changed:
        yield prose(screen.changed)
    if edits := [text for _, text in sentences.brief_edits(screen.edits, 200)]:
        yield code_block(edits)
    if screen.notes:
        yield " ".join(prose(note if note.endswith(".") else f"{note}.") for note in screen.notes)
    if screen.advice:
        yield f"**{prose(screen.advice)}**"
    if screen.steps:
        yield "\n".join(f"- {step.question} {_command(step.command)}" for step in screen.steps)
        yield "<sub>These commands need the stored run. On another machine, run the suite there first.</sub>"
    yield from _bullets(screen.warnings, len(screen.warnings), "warning")


def _command(text: str) -> str:
    """As code, with its spaces as they are."""
    return _in_backticks(printable(text)[:1000].replace("\n", " "))


def _edits(changes: Sequence[Change], most: int) -> list[str]:
    lines = [line for change in changes for line in (one_line(str(change)), *change.edited_lines(200))]
    return lines[:most] + [f"({counted(len(lines) - most, 'more line')})"] * (len(lines) > most)


def _details(data: ReportData, most: int) -> Iterator[str]:
    document = data.document
    yield from map(prose, sentences.moved_cases(document, most))
    yield from _bullets(mask_customer([obstacle.message for obstacle in document.obstacles]), most, "cause")
    yield from _bullets(sentences.drops(document), most, "drop")
    yield from map(prose, sentences.not_compared(document))
    changes = document.comparison.details if document.comparison else ()
    if len(edits := _edits(changes, most * 6)) > 4:  # the first screen has all of so few
        yield code_block(edits)
    yield from _rates(document, most * 4)
    if labels := list(label_lines(document, most * 2)):
        yield code_block(labels[: most * 6])
    yield from _bullets(sentences.moves(data), most, "measure")
    if scores := score_lines(document):
        yield code_block(one_line(line, 300) for line in scores)
    if failures := first_failures(data, most):
        yield "### First failures"
        yield from map(_failure, failures)
    if news := [warning for warning in document.warnings if not warning.quiet]:
        yield "### Warnings"
        warnings = [for_suite(f"{each.code}: {each.message}", data.suite_argument) for each in news]
        yield from _bullets(mask_customer(warnings), most, "warning")


def _bullets(texts: Sequence[str], most: int, noun: str) -> Iterator[str]:
    lines = [f"- {prose(text)}" for text in texts[:most]]
    if hidden := len(texts[most:]):
        lines.append(f"- {_left_out(hidden, noun)}")
    if lines:
        yield "\n".join(lines)


def _left_out(count: int, noun: str) -> str:
    return f"_{counted(count, f'more {noun}')} in the HTML report._"


def _rates(document: Document, most: int) -> Iterator[str]:
    rows, hidden = rate_rows(document, most)
    if not rows:
        return
    columns = len(headings(document)) - (document.comparison is None)
    head = [[*headings(document)[:columns], ""], ["---", *["---:"] * (columns - 1), "---"]]
    yield "\n".join(map(table_row, [*head, *(_cells(row, columns) for row in rows)]))
    if hidden:
        yield _left_out(hidden, "row")
    yield from map(prose, sentences.calibrations(document, most // 4))
    yield from map(prose, [*sentences.how_sampled(document), *sentences.sensitivity(document)])


def _cells(row: RateRow, columns: int) -> list[str]:
    name = f"**{code(row.check, 60)}**" if row.tag is None else f"&emsp;{code(row.tag, 60)}"
    return [name, *row.cells()[1:columns], "; ".join(row.remarks()).replace("REGRESSION", "**REGRESSION**")]


def _failure(failure: Failure) -> str:
    texts = {"reason": failure.reason} | texts_of(failure)
    lines = sentences.labelled(mask_customer(texts), 400)
    return f"**{code(failure.case.id, 100)}** on {code(failure.check, 60)}\n\n{code_block(lines)}"


def prose(text: str, most: int = 700) -> str:
    """A sentence on one line. What it has in backticks stays code.

    Backslashes are not enough: GitHub and GitLab find mentions, references, addresses and emoji after they have read
    the Markdown, everywhere but in code. So whatever is not a plain word or number is set as code.
    """

    def inert(match: re.Match[str]) -> str:
        opening, quoted, word, closing = match.groups()
        plain = word and _PLAIN.fullmatch(word) and not _LINKED.fullmatch(word)
        return f"{opening}{word if plain else code(quoted or word, most)}{closing}"

    return re.sub(r"^(\d+)([.)])", r"\1\\\2", _WORD.sub(inert, one_line(text, most)))  # "1." would start a list


def code(text: str, most: int = 200) -> str:
    return _in_backticks(one_line(text, most) or " ")


def _in_backticks(line: str) -> str:
    ticks = _more_backticks_than(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"


def code_block(lines: Iterable[str]) -> str:
    """The lines must be printable."""
    text = "\n".join(lines)
    fence = _more_backticks_than(text, 3)
    return f"{fence}text\n{text}\n{fence}"


def table_row(cells: Iterable[str]) -> str:
    # A bar ends a cell even inside code, and parsers disagree about one that already follows a backslash.
    return "| " + " | ".join(cell.replace("\\|", "\\ |").replace("|", "\\|") for cell in cells) + " |"


def _more_backticks_than(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
