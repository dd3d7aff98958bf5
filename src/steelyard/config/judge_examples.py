"""A judge's few-shot examples, and the files that hold them."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import yaml
from pydantic import BeforeValidator, JsonValue, StrictBool, ValidationError

from steelyard.core.case import as_text
from steelyard.core.errors import Fault, InputError
from steelyard.core.options import Options, Texts
from steelyard.files.validation import explain


def _written_out(value: Any) -> Any:
    return as_text(value) if isinstance(value, dict | list | int | float) else value


class Example(Options):
    """An output with the verdict that it deserves."""

    input: JsonValue = None
    output: Annotated[str, BeforeValidator(_written_out, json_schema_input_type=JsonValue)]
    context: Texts | None = None
    expected: JsonValue = None
    label: StrictBool
    """True if the output meets the criterion."""
    reason: str = ""


def read_examples(file: str, text: str) -> list[Example]:
    """The examples in a file. A labels file will do: its other fields are passed over."""
    examples: list[Example] = []
    faults: list[Fault] = []
    rows = _yaml_rows(file, text) if file.lower().endswith((".yaml", ".yml")) else _jsonl_rows(text)
    for line, row in rows:
        if not isinstance(row, dict):
            problem = f"is not valid JSON: {row.msg}" if isinstance(row, json.JSONDecodeError) else "is not an object"
            faults.append(Fault(file, line, f'{problem}. An example looks like {{"output": "Hi", "label": true}}.'))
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
                yield number, json.loads(line)
            except json.JSONDecodeError as error:
                yield number, error


def _yaml_rows(file: str, text: str) -> Iterator[tuple[int | None, object]]:
    try:
        rows = yaml.safe_load(text) or []
    except yaml.YAMLError as error:
        raise InputError(Fault(file, None, f"is not valid YAML: {error}")) from error
    for row in rows if isinstance(rows, list) else [rows]:
        yield None, row
