"""The one reader of production logs."""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from steelyard.core.case import FIELDS, read_flag
from steelyard.core.errors import Fault, InputError, SteelyardError, suggest
from steelyard.core.personal import mask_personal
from steelyard.core.secrets import Masker, secret_values
from steelyard.core.words import listing
from steelyard.datasets.source import ANSWERS_IN_METADATA, TableLayout
from steelyard.datasets.table import Row
from steelyard.files import limits
from steelyard.files.text import fault
from steelyard.files.validation import explain
from steelyard.logs.columns import ABSENT, LOG_FIELDS, Layout, find_layout, value_at
from steelyard.logs.records import log_files, read_records
from steelyard.logs.row import LogRow
from steelyard.logs.row_filter import RowFilter
from steelyard.logs.traces import is_otlp, trace_records

LogPaths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_MAPPABLE = LOG_FIELDS | FIELDS | ANSWERS_IN_METADATA
_MOST_LAYOUTS = 1000


class Log:
    """Files, folders or globs of logged requests. Each loop over it reads them again, one row at a time.

    `columns` names the column or dotted path for a field, or None for no column; other fields are found by their usual
    names. `where` holds conditions such as `feedback=down`. The secrets in `environment` are masked, as are all that
    can be told by their shape, and people's details.

    A row with no input is dropped. With `every_failure`, one that records an error is not.

    Faults are raised together after the last good row, so store nothing until the loop has ended. The counts and
    columns below are those of the latest loop.
    """

    def __init__(
        self,
        paths: LogPaths,
        *,
        columns: Mapping[str, str | None] | None = None,
        where: Sequence[str] = (),
        delimiter: str | None = None,
        sheet: str | None = None,
        environment: Mapping[str, str] | None = None,
        every_failure: bool = False,
    ) -> None:
        self.paths = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
        if not self.paths or not all(self.paths):
            raise SteelyardError("name a log: a file, a folder or a glob.")
        self.mapping = _checked(dict(columns or {}))
        try:
            self._table = TableLayout(delimiter=delimiter, sheet=sheet)
        except ValidationError as error:
            raise SteelyardError("\n".join(message for _, message in explain(error, TableLayout))) from None
        self._where, self._every_failure = where, every_failure
        self._masker = Masker(secret_values(environment or {}))
        self._start()

    def _start(self) -> None:
        self._filters = [RowFilter(condition) for condition in self._where]
        self._layouts: dict[tuple[str, ...], Layout] = {}
        self._unmet = {field: column for field, column in self.mapping.items() if column}
        self.rows = 0
        """How many rows were yielded."""
        self.without_input = 0
        self.unwanted = 0
        """How many rows did not meet `where`."""
        self.inner_steps = 0
        """How many records of a tracing tool were steps inside a request, and not requests."""
        self.tool = ""
        """The tool whose export this is, if it is one."""
        self.columns: dict[str, str] = {}
        """The column that each field was read from."""
        self.names: dict[str, None] = {}
        """All the columns, in the log's order."""

    def mask(self, value: Any) -> Any:
        """Copy a JSON value with its secrets and people's details masked."""
        return mask_personal(self._masker.json(value))

    def __iter__(self) -> Iterator[LogRow]:
        self._start()
        faults: list[Fault] = []
        for path in dict.fromkeys(file for named in self.paths for file in log_files(named)):
            try:
                for record in self._records(path):
                    try:
                        if row := self._row(record):
                            yield row
                    except ValueError as error:
                        faults.append(record.fault(str(error)))
                    if len(faults) >= limits.FAULTS:
                        break
            except InputError as error:
                faults += error.faults
        if faults := faults or [self.fault(problem) for problem in self._problems()]:
            raise InputError(*sorted(faults, key=lambda found: (found.file, found.line or 0)))

    def fault(self, problem: str) -> Fault:
        """Make a fault of the log as a whole."""
        return fault(Path(self.paths[0]).absolute(), None, problem)

    def list_columns(self) -> str:
        """They are masked, since a table with no heading has a customer's row in its place."""
        return f"Its columns are {listing([f'{self.mask(name):.40}' for name in self.names], 30)}"

    def describe(self) -> str:
        """Say which columns were read, for the user to check."""
        pairs = ", ".join(f"{field}={column}" for field, column in self.columns.items() if field != "parent")
        return f"Read {f'as an export of {self.tool}, ' if self.tool else ''}with the columns {pairs}."

    def _records(self, path: Path) -> Iterator[Row]:
        records = iter(read_records(path, self._table, self.mapping.get("input") or "input"))
        if (first := next(records, None)) is None:
            return records
        if is_otlp(first.fields):
            self.tool = "OpenTelemetry"
            return trace_records(chain([first], records))
        return chain([first], records)

    def _row(self, record: Row) -> LogRow | None:
        layout = self._layouts.get(tuple(record.fields)) or self._new_layout(record)
        for field in [field for field, column in self._unmet.items() if value_at(record.fields, column) is not ABSENT]:
            del self._unmet[field]
        named = "input" in self.mapping or layout.columns.get("input", "").casefold() == "input"
        unwrap = "input" not in self.mapping and bool(layout.export.tool or not named)
        row = LogRow(record, layout, self.mask, unwrap=unwrap)
        if row.raw("parent") is not None and not read_flag(value_at(record.fields, "is_root_observation")):
            self.inner_steps += 1
        elif False in [condition.holds(record) for condition in self._filters]:
            self.unwanted += 1
        elif not (row.has_input or (self._every_failure and row.has_failed)):
            self.without_input += 1
        else:
            self.rows += 1
            return row
        return None

    def _new_layout(self, record: Row) -> Layout:
        layout = find_layout(record.fields, self.mapping)
        if len(self._layouts) < _MOST_LAYOUTS:
            self._layouts[tuple(record.fields)] = layout
            self.names |= dict.fromkeys(record.fields)
            self.columns |= {field: column for field, column in layout.columns.items() if field not in self.columns}
            self.tool = self.tool or layout.export.tool
        return layout

    def _problems(self) -> list[str]:
        if self.inner_steps and not (self.rows or self.unwanted):
            fix = "Export the root of each trace too, or take the steps as they are with `--column parent=`."
            return [f"holds only steps inside requests, and no request with an input. {fix}"]
        if not self.rows and (self.without_input or not self.unwanted):
            fix = f"{self.list_columns()}: name the right one with `--column input=NAME`."
            fix = fix if self.names else "It has no rows."
            if self.tool == "OpenTelemetry":
                fix = "No span holds a question in the GenAI or OpenInference conventions."
            return [f"has no row with anything under `{self.columns.get('input', 'input')}`. {fix}"]
        absent = [(column, "--column") for column in self._unmet.values()]
        absent += [(condition.column, "--where") for condition in self._filters if not condition.met_column]
        return [f"has no column `{name}`, which {option} names. {suggest(name, self.names)}" for name, option in absent]


def _checked(mapping: dict[str, str | None]) -> dict[str, str | None]:
    for field, column in mapping.items():
        if field not in _MAPPABLE:
            swap = f"Write it the other way round: `{column}={field}`."
            raise SteelyardError(
                f"a log has no field `{field}`. {swap if column in _MAPPABLE else suggest(field, _MAPPABLE)}"
            )
    if not mapping.get("input", "input"):
        raise SteelyardError("`input` needs a column.")
    return mapping
