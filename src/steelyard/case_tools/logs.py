"""Cases from production logs and other outside sources: masked, and without duplicates."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from steelyard.case_tools.target import Target
from steelyard.core.case import Case
from steelyard.core.errors import Fault, InputError, suggest
from steelyard.core.hashes import short_digest
from steelyard.core.personal import mask_personal
from steelyard.core.secrets import Masker, secret_values
from steelyard.datasets.columns import Columns
from steelyard.datasets.other_tools import with_tool_columns
from steelyard.datasets.outputs import holds_traces
from steelyard.datasets.rows import Row, read_rows
from steelyard.datasets.source import CaseSource
from steelyard.datasets.traces.export import exported_rows
from steelyard.files import limits
from steelyard.files.text import fault
from steelyard.files.validation import explain
from steelyard.logs.row_filter import RowFilter


class UniqueCases:
    """Gathers new cases, masked, and drops each whose input the suite or an earlier one already has."""

    def __init__(self, target: Target) -> None:
        self._masker = Masker(secret_values(target.loaded.environment.values))
        self._seen = {_likeness(self.mask(case.input)) for case in target.cases}
        self._ids = {case.id for case in target.cases}
        self.kept: list[Case] = []
        self.duplicates = 0
        self.masked = 0
        """How many of those kept had something masked."""

    def mask(self, value: Any) -> Any:
        return mask_personal(self._masker.json(value))

    def offer(self, fields: dict[str, Any]) -> None:
        """Raises pydantic's ValidationError if the fields make no case."""
        masked = self.mask(fields)
        if (likeness := _likeness(masked["input"])) in self._seen:
            self.duplicates += 1
            return
        case = Case.model_validate(masked)
        # A log's id may be a conversation's, or a person's address.
        if case.id in self._ids or masked.get("id") != fields.get("id"):
            case = case.model_copy(update={"id": Case(input=case.input).id})
        self._seen.add(likeness)
        self._ids.add(case.id)
        self.kept.append(case)
        self.masked += masked != fields


def _likeness(value: Any) -> str:
    """The same for inputs that differ only in capitals, white space or the way that a letter is encoded."""
    if isinstance(value, dict):
        return short_digest({key: _likeness(item) for key, item in value.items()})
    if isinstance(value, list):
        return short_digest([_likeness(item) for item in value])
    return short_digest(unicodedata.normalize("NFC", " ".join(str(value).casefold().split())))


@dataclass(frozen=True)
class Imported:
    cases: list[Case]
    duplicates: int
    masked: int
    without_input: int
    left_out: list[str]
    """The log's other columns."""
    unwanted: int = 0
    """How many rows did not meet the conditions."""


def _rows(log: CaseSource) -> Iterator[Row]:
    if holds_traces(path := Path(log.path).absolute()):
        return exported_rows(path)
    return read_rows(log, Path.cwd(), column=log.columns.get("input", "input"))


def import_log(
    target: Target, log: CaseSource, *, tags: Sequence[str], keep: Sequence[str], where: Sequence[str] = ()
) -> Imported:
    """Columns that fill no field are left out unless they are in `keep`: they often say who the user was."""
    filters, unwanted = list(map(RowFilter, where)), 0
    if not holds_traces(Path(log.path).absolute()):
        log = with_tool_columns(log, Path.cwd())
    columns = Columns({"checks": None} | log.columns)  # a check can run code, which no log may bring unasked
    unique, without_input = UniqueCases(target), 0
    faults, names, others = list[Fault](), dict[str, None](), set[str]()
    try:
        for row in _rows(log):
            names |= dict.fromkeys(row.fields)
            try:
                fields, _ = columns.arrange(row)
                rest = metadata if isinstance(metadata := fields.pop("metadata", {}), dict) else {}
                others.update(rest)
                if False in [wanted.holds(row) for wanted in filters]:
                    unwanted += 1
                elif fields.get("input") in (None, [], {}) or not str(fields["input"]).strip():
                    without_input += 1
                else:
                    unique.offer(fields | {"metadata": {name: rest[name] for name in keep if name in rest}})
            except ValidationError as error:
                faults += [row.fault(message) for _, message in explain(error, Case)]
            except ValueError as error:
                faults.append(row.fault(str(error)))
            if len(faults) >= limits.FAULTS:
                break
    except InputError as error:
        faults += error.faults
    if faults:
        raise InputError(*sorted(faults, key=lambda found: (found.file, found.line or 0)))
    found = ", ".join(f"{name:.40}" for name in list(names)[:30])
    problems = [f"has no column `{name}` to keep. {suggest(name, others)}" for name in keep if name not in others]
    if log.columns.keys() - {"input"} or unique.kept or unique.duplicates:
        problems += [text.replace("`columns:`", "--column") for text in columns.unfound() if "which `columns:`" in text]
    absent = [wanted.column for wanted in filters if not wanted.met_column]
    problems += [f"has no column `{name}`, which --where names. {suggest(name, names)}" for name in absent]
    if not unique.kept and not unique.duplicates and (without_input or not unwanted):
        column = log.columns.get("input", "input")
        fix = f"Its columns are {found}: name the right one with `--column input=NAME`." if names else "It has no rows."
        problems = [f"has no row with anything under `{column}`. {fix}"]
    if problems:
        raise InputError(*(fault(Path(log.path).absolute(), None, problem) for problem in problems))
    tagged = [case.model_copy(update={"tags": list(dict.fromkeys([*case.tags, *tags]))}) for case in unique.kept]
    left_out = sorted(others - set(keep))
    return Imported(target.add(tagged), unique.duplicates, unique.masked, without_input, left_out, unwanted)
