"""Which of the user's columns or keys fills which field of a recorded output."""

import dataclasses
import re
from typing import Any

from pydantic import ValidationError, field_validator

from steelyard.core.case import Case, Points, read_flag
from steelyard.core.errors import suggest
from steelyard.core.options import Text, adapter
from steelyard.core.output import Output
from steelyard.datasets.cells import parse_cell, read_cell
from steelyard.datasets.columns import find_route, follow, leftovers, spelled_as
from steelyard.datasets.source import TableLayout
from steelyard.datasets.table import Row, id_text, plain_name
from steelyard.files.json import BadJson

_FIELDS = {"id", "input", "retrieved", *(field.name for field in dataclasses.fields(Output))} - {"supplied"}
_NUMBERS = ("score", "tokens", "cost", "latency")
_LISTS = ("citations", "source_locations", "changed_paths", "actions", "retrieved")


class OutputLayout(TableLayout):
    """How to read the file that `--outputs` names."""

    columns: dict[str, Text | None] = {}
    """For a field of an output, the column, key or dotted path that holds it; null if none does, whatever its name."""

    @field_validator("columns")
    @classmethod
    def _fields_of_an_output(cls, columns: dict[str, str | None]) -> dict[str, str | None]:
        for field, column in columns.items():
            if field not in _FIELDS:
                swap = f"Write it the other way round: `{column}: {field}`."
                raise ValueError(
                    f"an output has no field `{field}`. {swap if column in _FIELDS else suggest(field, _FIELDS)}"
                )
        return columns


def arrange(row: Row, mapping: dict[str, str | None]) -> tuple[str | None, dict[str, Any]]:
    """The id of the row's case, and the row by field name. A cell that cannot be read raises ValueError."""
    record = row.fields
    spelled = {plain_name(name): name for name in record} | {name: name for name in record}
    plan = {field: spelled[field] for field in _FIELDS & spelled.keys()} | mapping
    columns = {field: spelled_as(column, spelled) for field, column in plan.items() if column is not None}
    if row.from_table:
        entered = {column.partition(".")[0] for column in columns.values() if column not in record} & record.keys()
        record = record | {name: _cell("json", name, record[name]) for name in entered}
    routes = {field: route for field, column in columns.items() if (route := find_route(record, column))}
    fields = {name: value for name, value in leftovers(record, routes.values()).items() if name not in _FIELDS}
    for field, route in routes.items():
        value = follow(record, route)
        is_cell = row.from_table and len(route) == 1 and isinstance(value, str)
        fields[field] = _cell(field, columns[field], value) if is_cell else value
    case_id = id_text(fields.get("id"))
    if "id" not in fields and fields.get("input") is not None:  # a case with no id of its own is named by its input
        case_id = Case(input=fields["input"]).id
    return case_id if isinstance(case_id, str) else None, fields


def _cell(field: str, column: str, cell: str) -> Any:
    """An empty cell is an empty answer, and in any other column a field that was not recorded."""
    text = cell.strip()
    try:
        if field == "output":
            return cell
        if field in ("input", "context", "id", "model") or not text:
            return read_cell(field, cell)
        if field == "error":
            return None if read_flag(text) is False else text
        if field == "tokens" and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):  # thousands, in much of the world
            raise ValueError(f"the `{column}` cell is {text!r}. Write a whole number with no separator, such as 1200.")
        if field in _NUMBERS:
            return None if text.casefold() in ("n/a", "null", "none") else adapter(Points).validate_python(text)
        return read_cell("tags", text) if field in _LISTS else parse_cell(text)
    except BadJson as error:
        raise ValueError(f"the `{column}` cell {error}") from error
    except ValidationError as error:
        raise ValueError(f"the `{column}` cell is {text!r:.40}. Write a plain number, such as 1200 or 2.5.") from error
