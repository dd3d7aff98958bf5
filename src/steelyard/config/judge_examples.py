"""A judge's few-shot examples, and the files that hold them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, JsonValue, StrictBool, ValidationError

from steelyard.core.case import as_text, read_flag
from steelyard.core.errors import Fault, InputError
from steelyard.core.options import Options, Texts
from steelyard.files.json import BadJson, parse_json
from steelyard.files.validation import explain
from steelyard.files.yaml import parse_yaml


def _written_out(value: Any) -> Any:
    return as_text(value) if isinstance(value, dict | list | int | float) else value


class Example(Options):
    """An output with the verdict that it deserves."""

    input: JsonValue = None
    output: Annotated[str, BeforeValidator(_written_out, json_schema_input_type=JsonValue)]
    context: Texts | None = None
    expected: JsonValue = None
    label: Annotated[StrictBool, BeforeValidator(read_flag)]
    """True if the output meets the criterion."""
    reason: str = ""


def read_examples(file: str, text: str) -> list[Example]:
    """The examples in a file. A labels file will do: its other fields are passed over."""
    if not file.lower().endswith((".jsonl", ".yaml", ".yml")):
        raise InputError(Fault(file, None, "cannot be read as examples. Give a .jsonl or .yaml file, or a list."))
    examples: list[Example] = []
    faults: list[Fault] = []
    for line, row in _jsonl_rows(text) if file.lower().endswith(".jsonl") else _yaml_rows(file, text):
        if not isinstance(row, dict):
            problem = row if isinstance(row, BadJson) else "is not an object."
            faults.append(Fault(file, line, f'{problem} An example looks like {{"output": "Hi", "label": true}}.'))
            continue
        known = {key: value for key, value in row.items() if key in Example.model_fields and value is not None}
        try:
            examples.append(Example.model_validate(known))
        except ValidationError as error:
            faults += [Fault(file, line, message) for _, message in explain(error, Example)]
    if faults or not examples:
        raise InputError(*faults or [Fault(file, None, "holds no examples. Add some, or leave `examples` out.")])
    return examples


def _jsonl_rows(text: str) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            try:
                yield number, parse_json(line)
            except BadJson as error:
                yield number, error


def _yaml_rows(file: str, text: str) -> list[tuple[int | None, object]]:
    parsed = parse_yaml(text, Path(file))
    rows = parsed.as_typed(())  # a judge reads everything as text, so `1.10` must stay as it was typed
    listed = rows if isinstance(rows, list) else [] if rows is None else [rows]
    return [(parsed.line_of((index,)), row) for index, row in enumerate(listed)]
