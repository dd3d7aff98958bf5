"""Every sample as a row of a spreadsheet, written one case at a time."""

import csv
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import TextIO

from steelyard.analysis.document import OWN_CHECKS, Sampling
from steelyard.checks.scores import usable_score
from steelyard.core.case import Case, as_text
from steelyard.core.conversation import user_error
from steelyard.core.output import Output
from steelyard.core.run import CaseRecord, Sample
from steelyard.core.transcript import Attempt, Transcript
from steelyard.core.verdict import Verdict
from steelyard.core.words import printable
from steelyard.reports.data import ReportData, answer_of

Cell = str | float | None

_OF_THE_OUTPUT = ("error", "score", "model", "tokens", "cost", "latency")
_HEADINGS = ("case", "repeat", "tags", "group", "input", "expected", "expected_score", "output", *_OF_THE_OUTPUT)
_MOST_OWN_CHECKS = 500  # with a name for each case, a column for each makes the file grow as the square of the cases
_WORST_FIRST = ("fail", "error", "pass", "measured", "skipped")
_FORMULA_SIGNS = tuple("=+-@＝＋－＠")


def write_csv(data: ReportData, file: TextIO) -> None:
    file.write("\N{BYTE ORDER MARK}")  # without it, Excel reads UTF-8 as a local code page
    csv.writer(file).writerows(map(_defused, row) for row in sample_table(data))


def sample_table(data: ReportData) -> Iterator[list[Cell]]:
    """The headings, and then a row for each sample, with its texts as they are."""
    own = {name for name, check in data.run.checks.items() if check.own}
    folded = own if len(own) > _MOST_OWN_CHECKS else set()
    checks = [name for name in data.document.checks if name not in folded]
    names = [*checks, OWN_CHECKS] if folded else checks
    numeric = [name for name in checks if name in data.run.numeric_checks]
    verdicts = (f"{kind}:{name}" for name in names for kind in ("verdict", "reason"))
    headings = [*_HEADINGS, *verdicts, *(f"value:{name}" for name in numeric)]
    changes = _changes(data.document.sampling) if data.document.sampling else None
    yield [*headings] if changes is None else ["change", *headings]
    for transcript in _transcripts(data, first=changes or ()):
        for attempt in transcript.attempts:
            cells = [*_cells(transcript.case, attempt, checks), *(_together(attempt, folded) if folded else ())]
            cells += [verdict.value if (verdict := attempt.verdicts.get(name)) else None for name in numeric]
            if changes is not None:
                cells.insert(0, "\n".join(changes.get(transcript.case.id, ())))
            yield cells


def _changes(sampling: Sampling) -> dict[str, list[str]]:
    """Each case's own verdicts under `repeats: auto`, with the cases that broke first."""
    changes: dict[str, list[str]] = {}
    for each in sampling.cases:
        if not each.advisory:
            changes.setdefault(each.id, []).append(f"{each.verdict} on {each.check} ({each.counts})")
    return changes


def _cells(case: Case, attempt: Attempt, checks: Iterable[str]) -> Iterator[Cell]:
    output = attempt.output
    yield from (case.id, attempt.repeat + 1, ", ".join(case.tags), case.group, as_text(case.input))
    yield from (None if case.expected is None else as_text(case.expected), case.expected_score)
    yield "\n".join(map(str, output.steps)) or (answer_of(output) if output.error is None else output.output)
    cells = {name: getattr(output, name) for name in _OF_THE_OUTPUT}
    if case.expected_score is not None and usable_score(output) is None:  # an error in every figure, so here too
        cause = "the system gave no score" if output.score is None else "the system refused to grade it"
        cells |= {"error": output.error or user_error(output) or cause, "score": None}
    yield from cells.values()
    for name in checks:
        verdict = attempt.verdicts.get(name)
        yield from (verdict.status, verdict.reason) if verdict else (None, None)


def _together(attempt: Attempt, names: set[str]) -> tuple[Cell, Cell]:
    """The worst of the verdicts, and a line for each."""
    verdicts = {name: verdict for name, verdict in attempt.verdicts.items() if name in names}
    worst = min((each.status for each in verdicts.values()), key=_WORST_FIRST.index, default=None)
    return worst, "\n".join(f"{name}: {each.status}. {each.reason}".strip() for name, each in verdicts.items())


def _defused(cell: Cell) -> Cell:
    """A spreadsheet runs a cell that starts like a formula, and shows one that starts with an apostrophe."""
    if not isinstance(cell, str):
        return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_SIGNS) else text


def _transcripts(data: ReportData, first: Collection[str]) -> Iterator[Transcript]:
    others = (each for each in data.transcripts(None) if each.case.id not in first)
    stored = chain(*(data.transcripts([id]) for id in first), others)
    if opening := next(stored, None):
        yield opening
        yield from stored
    else:  # a baseline from another machine: its verdicts are known, and its texts are not
        yield from (_without_texts(record) for record in data.run.measured if not record.holdout)


def _without_texts(record: CaseRecord) -> Transcript:
    def attempt(repeat: int, sample: Sample) -> Attempt:
        error = "the system failed" if sample.system_error else None
        output = Output(output="", error=error, score=sample.score, cost=sample.cost, latency=sample.latency)
        verdicts = {name: Verdict(status, value=sample.values.get(name)) for name, status in sample.verdicts.items()}
        return Attempt(repeat, output, verdicts)

    case = Case(
        id=record.id, input="", tags=list(record.tags), group=record.group, expected_score=record.expected_score
    )
    return Transcript(case, [attempt(repeat, sample) for repeat, sample in enumerate(record.samples)])
