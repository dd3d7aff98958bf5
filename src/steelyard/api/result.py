"""A run's result, as Python code gets it."""

import io
import json
import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from html import escape
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, TextIO

from steelyard.analysis.document import Document, to_json
from steelyard.analysis.references import Reference
from steelyard.api.reports import why_unwritable
from steelyard.baselines.file import Baseline
from steelyard.config.home import Home
from steelyard.config.plan import Plan
from steelyard.core.errors import SteelyardError, suggest
from steelyard.core.output import Output
from steelyard.core.run import Run
from steelyard.core.transcript import Transcript
from steelyard.files.text import replacing
from steelyard.reports.data import TREND_RUNS, Earlier, ReportData, answer_of
from steelyard.reports.terminal.summary import summary_lines
from steelyard.reports.writers import WRITERS
from steelyard.store.database import Database
from steelyard.store.runs import Runs, RunSummary
from steelyard.upgrade.references import restated_one

ReportKind = Literal["html", "markdown", "junit", "csv", "json"]
_ENDINGS: dict[str, ReportKind] = {".html": "html", ".md": "markdown", ".xml": "junit", ".csv": "csv", ".json": "json"}


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(Document):
    """The result document's fields as attributes. `str()` gives the first screen, as a notebook does."""

    _data: ReportData = field(compare=False)
    _home: Home = field(compare=False)
    _plan: Plan | None = field(compare=False)

    @property
    def ok(self) -> bool:
        """Whether the command would exit 0. It is false for a run that is invalid or needs approval too."""
        return self.exit_code == 0

    def report(self, kind: ReportKind) -> str:
        """The text of a report."""
        file = io.StringIO(newline="")
        _writer(kind)(self, file)
        return file.getvalue()

    def write(self, path: str | os.PathLike[str], kind: ReportKind | None = None) -> Path:
        """Write a report, of the kind that the file's ending stands for unless `kind` says. Returns its path."""
        path = Path(path)
        if not (kind := kind or _ENDINGS.get(path.suffix.lower())):
            raise SteelyardError(f"{path} does not end in {', '.join(_ENDINGS)}. Give `kind` to say which report.")
        write = _writer(kind)
        if problem := why_unwritable(path, self._home.file, [self._home.baseline]):
            raise SteelyardError(f"{path} {problem}")
        with replacing(path.absolute()) as file:
            write(self, file)
        return path

    def rows(self) -> list[dict[str, str | float | None]]:
        """A row for each sample, with the columns of the CSV report. The holdout is left out."""
        from steelyard.reports.csv import sample_table

        headings, *rows = sample_table(self._data)
        return [dict(zip(map(str, headings), row, strict=True)) for row in rows]

    def to_json(self) -> dict[str, Any]:
        """The result document."""
        return to_json(self._data.document)

    def transcripts(self) -> Iterator[Transcript]:
        """Each case that was run, with its outputs and verdicts. Secrets are masked and the holdout is left out."""
        return self._data.transcripts(None)

    def __str__(self) -> str:
        return "\n".join(line.text for line in summary_lines(self._data))

    def __repr__(self) -> str:
        return f"<Result {self.decision}: {self.summary}>"

    def _repr_html_(self) -> str:
        """For a notebook: the first screen, and all that `show` prints in a fold."""
        everything = "\n".join(line.text for line in summary_lines(self._data, everything=True))
        fold = f"<details><summary>Everything</summary><pre>{escape(everything)}</pre></details>"
        return f"<pre>{escape(str(self))}</pre>{fold}"


def _writer(kind: str) -> Callable[[Result, TextIO], object]:
    if kind == "json":
        return lambda result, file: file.write(json.dumps(result.to_json(), indent=2, ensure_ascii=False) + "\n")
    if kind not in WRITERS:
        raise SteelyardError(f"there is no report '{kind}'. {suggest(kind, [*WRITERS, 'json'])}")
    return lambda result, file: write_report(kind, result, file)


def write_report(kind: str, result: Result, file: TextIO) -> None:
    resolve_name(WRITERS[kind].function)(result._data, file)


def result_of(
    home: Home, run: Run, document: Document, earlier: Earlier | None, plan: Plan | None = None, *, stored: bool = True
) -> Result:
    """`plan` is the run's, where the caller has it. `stored` says whether the store holds this decision."""
    if earlier:  # reports show an older release's run as the gate saw it, restated by today's rules
        earlier = replace(earlier, reference=restated_one(earlier.reference, run, plan or home))

    def transcripts(ids: Collection[str] | None) -> Iterator[Transcript]:
        with Database(home.folder) as database:
            if Runs(database).has(run.id):  # a baseline's run may have been made on another machine
                for each in Runs(database).transcripts(run.id, ids):
                    yield Transcript(each.case.in_folder(home.folder), each.attempts)

    def history() -> list[RunSummary]:
        with Database(home.folder) as database:
            return Runs(database).leading_to(run, TREND_RUNS)

    data = ReportData(document, run, transcripts, earlier, history, home.argument(), stored, stored and bool(home.file))
    return Result(**vars(document), _data=data, _home=home, _plan=plan)


def report_data(result: Result) -> ReportData:
    return result._data


def home_of(result: Result) -> Home:
    return result._home


def plan_of(result: Result) -> Plan | None:
    """The plan that made the run. A result that was loaded from the store has none."""
    return result._plan


def earlier_baseline(baseline: Baseline) -> Earlier:
    return Earlier(baseline.references()[0], lambda case_id: baseline.outputs.get(case_id, []), baseline.steps)


def earlier_run(home: Home, run: Run) -> Earlier:
    held_out = {case.id for case in run.cases if case.holdout}

    def outputs(case_id: str) -> list[Output]:
        with Database(home.folder) as database:
            attempts = [] if case_id in held_out else Runs(database).attempts(Runs(database).number(run.id), case_id)
        return [attempt.output for attempt in attempts]

    return Earlier(
        Reference(run, "the earlier run"),
        lambda case_id: list(map(answer_of, outputs(case_id))),
        lambda case_id: [output.steps for output in outputs(case_id)],
    )
