"""An audit in a terminal: the figures, every warning with its cases, and what the figures do not show."""

import textwrap
from collections.abc import Iterator, Sequence

from steelyard.analysis.document import Document
from steelyard.analysis.wording import counted
from steelyard.reports.score_lines import breakdown_lines, score_lines
from steelyard.reports.terminal.summary import Line
from steelyard.reports.wording import call_lines, listing, one_line, percent

_CASES_LISTED = 200


def audit_lines(document: Document, blind_spots: Sequence[str], width: int) -> Iterator[Line]:
    def prose(text: str, start: str = "", style: str = "") -> Iterator[Line]:
        wrapper = textwrap.TextWrapper(width, start, " " * len(start), break_long_words=False, break_on_hyphens=False)
        return (Line(part, style) for part in wrapper.wrap(text))

    yield Line(f"Audit of {document.suite}, run {document.run_id}", "bold")
    yield from prose(f"{document.decision.replace('_', ' ').upper()}: {document.summary}")
    for line in call_lines(document):
        yield from prose(line)
    yield Line()
    for name, check in document.checks.items():
        counts = f"{check.passed:,} passed, {check.failed:,} failed, {counted(check.errors, 'error')}"
        yield Line(f"{one_line(name)}: {percent(check.rate)} ({counts}, {check.skipped:,} skipped)")
    if document.score:
        yield from map(Line, [*score_lines(document), *breakdown_lines(document.score)])
    if skipped := document.skipped_cases:
        yield Line()
        yield Line(counted(len(skipped), "skipped case"), "bold")
        for case, reason in list(skipped.items())[:_CASES_LISTED]:
            yield from prose(f"{case}: {one_line(reason)}", "  ")

    yield Line()
    yield Line(counted(len(document.warnings), "warning") if document.warnings else "No warnings", "bold")
    for warning in document.warnings:
        yield Line(warning.code, "yellow")
        yield from prose(warning.message, "  ")
        if warning.cases:
            yield from prose(listing(warning.cases, _CASES_LISTED), "  Cases: ", "dim")

    yield Line()
    yield Line("What these figures do not show", "bold")
    for spot in blind_spots:
        yield from prose(spot, "- ")
