"""Recorded outputs: a file that is indexed once and then read a case at a time, as the attempts of a run."""

import os
import re
import threading
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from steelyard.core.case import Case
from steelyard.core.conversation import without_history
from steelyard.core.errors import Fault, InputError, suggest
from steelyard.core.output import Output, looks_like_output, read_output
from steelyard.core.run import RunWarning
from steelyard.core.transcript import Attempt, with_calls
from steelyard.core.words import listing
from steelyard.datasets.output_columns import OutputLayout, arrange
from steelyard.datasets.rows import Row, read_rows
from steelyard.datasets.source import CaseSource
from steelyard.datasets.table import id_text
from steelyard.files import limits
from steelyard.files.json import line_text, parse_json, read_jsonl
from steelyard.files.text import fault, reading, require_file

_SHAPE = 'Each line is one object, such as {"id": "case-1", "output": "Hello"}.'
_TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".parquet")

Entry = int | dict[str, Any]
"""The offset of an output's line, or its fields."""


_OTLP = re.compile(
    rb'(\xef\xbb\xbf)?[\s\[]*\{\s*("(trace|result)"\s*:\s*\{\s*)?"(resourceSpans"|batches"\s*:\s*\[\s*\{\s*"(resource|scope|instrumentation))'
)


def holds_traces(path: Path) -> bool:
    """Whether it is a file of OpenTelemetry spans in OTLP JSON."""
    with reading(path):
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return bool(_OTLP.match(file.read(200)))


class RecordedOutputs:
    """The outputs in a file, by case. Of JSONL only the offsets are held, so that file may be larger than memory."""

    def __init__(self, path: Path, case_ids: Collection[str], layout: OutputLayout | None = None) -> None:
        """`case_ids` may map to the cases' inputs, by which exported traces are then matched. Those are held whole."""
        self.path = path
        self._layout = layout or OutputLayout()
        require_file(path)
        self._traced: dict[str, list[Output]] = {}
        if holds_traces(path):
            from steelyard.datasets.traces.export import exported_outputs

            self._traced = exported_outputs(path, case_ids if isinstance(case_ids, Mapping) else {})
        with reading(path):
            self._version = _version(path.stat())
            self._entries = {} if self._traced else _index(path, self._layout)
            self._file = path.open("rb")
        self._lock = threading.Lock()
        known = set(case_ids)
        self.unknown_ids = [found for found in self._traced or self._entries if found not in known]
        """The ids in the file that no case has, in the file's order."""

    def count(self, case_id: str) -> int:
        return len((self._traced or self._entries).get(case_id, ()))

    def outputs_for(self, case_id: str) -> list[Output]:
        """The case's repeats in the file's order; none if it has no line."""
        return self._traced.get(case_id) or [self._read(entry) for entry in self._entries.get(case_id, ())]

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self, entry: Entry) -> Output:
        fields = entry if isinstance(entry, dict) else self._line_at(entry)
        return read_output({name: value for name, value in fields.items() if name != "id"})

    def _line_at(self, offset: int) -> dict[str, Any]:
        with self._lock, reading(self.path):
            self._file.seek(offset)
            raw = self._file.readline(limits.LINE_BYTES)
            if _version(os.fstat(self._file.fileno())) != self._version:
                raise InputError(fault(self.path, None, "changed during the run. Run again once it is complete."))
        return _arranged(Row(self.path, None, parse_json(line_text(raw))), self._layout, as_line=True)[1]


def _version(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


def _index(path: Path, layout: OutputLayout) -> dict[str, list[Entry]]:
    entries: dict[str, list[Entry]] = {}
    faults: list[Fault] = []
    names: dict[str, Any] = {}
    filled: set[str] = set()
    by_line = _has_an_object_a_line(path, layout)
    no_id = f"has no `id`, as text or a number, to name its case. {_SHAPE if by_line else ''}".strip()
    try:
        for offset, row in _lines(path, faults) if by_line else _rows(path, layout):
            try:
                case_id, fields = _arranged(row, layout, as_line=by_line)
            except ValueError as error:
                faults.append(row.fault(str(error)))
            else:
                names |= dict.fromkeys(row.fields)
                filled |= fields.keys()
                if case_id:
                    entries.setdefault(case_id, []).append(fields if offset is None else offset)
                else:
                    faults.append(row.fault(no_id))
            if len(faults) >= limits.FAULTS:
                break
    except InputError as error:
        faults += error.faults
    if names and (not by_line or layout.columns) and (unfound := _unfound(list(names), filled, layout)):
        raise InputError(*(fault(path, None, message) for message in unfound))
    if faults:
        raise InputError(*sorted(faults, key=lambda found: found.line or 0))
    if not entries:
        raise InputError(fault(path, None, f"has no outputs. {_SHAPE if by_line else ''}".strip()))
    return entries


def _has_an_object_a_line(path: Path, layout: OutputLayout) -> bool:
    """JSONL may have any name but a table's, and is often named `.json`."""
    if path.suffix.lower() != ".json":
        return path.suffix.lower() not in _TABLES and not (layout.delimiter and path.suffix.lower() != ".jsonl")
    try:
        first = next(read_jsonl(path), None)
    except InputError:
        return False
    with path.open("rb") as file:  # a list's last item may be a line of JSON too
        opens_the_file = first is not None and not line_text(file.read(first.offset)).strip()
    return bool(first and opens_the_file and isinstance(first.value, dict) and not _wraps_a_list(first.value))


def _wraps_a_list(value: dict[str, Any]) -> bool:
    return "id" not in value and isinstance(value.get("outputs"), list)


def _lines(path: Path, faults: list[Fault]) -> Iterator[tuple[int | None, Row]]:
    for line in read_jsonl(path):
        if isinstance(line.value, dict):
            yield line.offset, Row(path, line.number, line.value)
        elif len(faults) < limits.FAULTS:
            faults.append(fault(path, line.number, f"is not an object. {_SHAPE}"))


def _rows(path: Path, layout: OutputLayout) -> Iterator[tuple[int | None, Row]]:
    source = CaseSource(path=str(path), delimiter=layout.delimiter, sheet=layout.sheet)
    heading = layout.columns.get("output") or layout.columns.get("id") or "id"
    return ((None, row) for row in read_rows(source, column=heading, under="outputs"))


def _arranged(row: Row, layout: OutputLayout, *, as_line: bool) -> tuple[str | None, dict[str, Any]]:
    """With no mapping, a line of JSONL is taken as it is written: its hash must stay what baselines hold."""
    if as_line and not layout.columns:
        return case_id if isinstance(case_id := id_text(row.fields.get("id")), str) else None, row.fields
    return arrange(row, layout.columns)


def _unfound(names: list[str], filled: set[str], layout: OutputLayout) -> list[str]:
    """A message for each mapped column that no row had, or else for what no file of outputs can do without."""
    missing = [
        f"has no column or key `{column}`, which `outputs.columns` names for `{field}`. {suggest(column, names)}"
        for field, column in layout.columns.items()
        if column is not None and field not in filled
    ]
    lacks = {
        "id": filled.isdisjoint(("id", "input")),
        "output": not looks_like_output(dict.fromkeys(filled)) and "messages" not in filled,
    }
    if missing or not (needed := [field for field, lacking in lacks.items() if lacking]):
        return missing
    mapping = ", ".join(f"{field}: YOUR_COLUMN" for field in needed)
    fix = f"In the suite, write `outputs: {{columns: {{{mapping}}}}}`"
    return [f"has no `{'` and no `'.join(needed)}`; it has {listing(names, 30)}. {fix}"]


class Recording:
    def __init__(self, outputs: RecordedOutputs, cases: Sequence[Case], most_repeats: int | None = None) -> None:
        self._outputs = outputs
        self._outputs_for = lru_cache(maxsize=16)(outputs.outputs_for)
        self._most = most_repeats
        counts = Counter(count for case in cases if (count := outputs.count(case.id)))
        # A case with no line weighs as much in the error rate as one that was recorded.
        self._usual = counts.most_common(1)[0][0] if counts else 1

    def repeats(self, case: Case) -> int:
        count = self._outputs.count(case.id) or self._usual
        return min(count, self._most or count)

    def attempt(self, case: Case, repeat: int) -> Attempt:
        recorded = self._outputs_for(case.id)
        output = recorded[repeat] if recorded else Output(error="no output was recorded for it")
        return with_calls(repeat, without_history(output, case.input))

    def warnings(self) -> list[RunWarning]:
        if not (unknown := sorted(self._outputs.unknown_ids)):
            return []
        message = f"{len(unknown)} recorded id(s), such as '{unknown[0]}', belong to no case and were left out."
        return [RunWarning("unknown_outputs", f"{message} Check that the outputs are those of this suite.", unknown)]
