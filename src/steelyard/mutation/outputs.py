"""Editing an output so that its fields and its transcript still agree, whatever the transcript's dialect."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from steelyard.checks.values import parse_json
from steelyard.core.errors import SampleError
from steelyard.core.messages import Step, read_call
from steelyard.core.output import Output
from steelyard.formats.messages import read_part

CallEdit = Callable[[Any], list[Any]]
"""Gives the calls that take the place of one, each in the form in which it was recorded."""

_FENCED = re.compile(r"(\s*```\w*\s*)?(.*?)(\s*```\s*)?", re.DOTALL)
_TRANSCRIPT = {"messages", "conversation"}
"""The keys of an output's metadata that repeat its answer and its calls."""
_ARGUMENTS = ("arguments", "args", "input", "kwargs")
_CALL_IDS = ("tool_call_id", "tool_use_id", "call_id", "toolCallId")


def text_of(output: Output) -> str | None:
    with suppress(SampleError):
        return output.text
    return None


def json_of(output: Output) -> dict[str, Any] | list[Any] | None:
    """The object or list that the whole answer is, perhaps in a code fence."""
    value = output.json
    if value is None and (output.output or "").lstrip().startswith(("{", "[", "```")):
        with suppress(ValueError, SampleError):
            value = parse_json(_fence_and_body(output.text)[1])
    return value if isinstance(value, dict | list) else None


def calls_in(output: Output) -> list[Step]:
    return [call for call in map(read_call, output.actions or ()) if call.tool]


def with_fields(output: Output, **fields: Any) -> Output:
    """A copy with these fields, which in a conversation are also those of each turn that had them."""
    metadata = dict(output.metadata or {})
    if record := output.conversation:
        turns = [turn | {name: fields[name] for name in fields.keys() & turn} for turn in record["turns"]]
        metadata["conversation"] = record | {"turns": turns}
    return _copy(output, metadata=metadata or None, **fields)


def with_text(output: Output, text: str, value: Any = None) -> Output:
    """With another answer, also at the end of the transcript. `value` is its `json`."""
    metadata = dict(output.metadata or {})
    if old := text_of(output):
        metadata |= {key: _last_replaced(metadata[key], old, text) for key in metadata.keys() & _TRANSCRIPT}
    return _copy(output, output=text, json=value, metadata=metadata or None)


def with_json(output: Output, value: Any, indent: int | None = None) -> Output:
    """With other JSON, in the place where the output has its own."""
    written = json.dumps(value, ensure_ascii=False, indent=indent)
    if output.json is None:
        opening, _, closing = _fence_and_body(output.text)
        return with_text(output, opening + written + closing)
    if output.output is None or json_of(Output(output=output.output)) != output.json:
        return _copy(output, json=value)
    return with_text(output, written, value)


def with_calls(output: Output, tool: str, edit: CallEdit) -> Output:
    """With each call of the tool edited, in `actions` and in the transcript."""
    dropped: list[Any] = []

    def edited(node: Any, key: str = "") -> Any:
        if isinstance(node, dict):
            return {name: edited(inner, name) for name, inner in node.items()}
        if not isinstance(node, list):
            return node
        items = []
        for item in node:
            if _is_call(item, tool, is_listed=key == "actions"):
                items += (calls := edit(item))
                if not calls and isinstance(item, dict) and not output.conversation:  # which counts its messages
                    dropped.append(item.get("call_id") or item.get("toolCallId") or item.get("id"))
            elif not (isinstance(item, dict) and any(item.get(id) and item[id] in dropped for id in _CALL_IDS)):
                items.append(edited(item))
        return items

    metadata = dict(output.metadata or {})
    metadata |= {key: edited(metadata[key]) for key in metadata.keys() & _TRANSCRIPT}
    return _copy(output, output=output.output, actions=edited(output.actions, "actions"), metadata=metadata or None)


def with_arguments(call: Any, change: Callable[[Any], Any]) -> Any:
    """A recorded call with its arguments changed. They may be JSON text, and may lie under a key such as `function`."""
    if not isinstance(call, dict):
        return call
    if (key := next((key for key in _ARGUMENTS if key in call), None)) is None:
        return {name: with_arguments(inner, change) for name, inner in call.items()}
    with suppress(ValueError):
        given = call[key]
        return call | {key: json.dumps(change(json.loads(given))) if isinstance(given, str) else change(given)}
    return call


def _copy(original: Output, /, **fields: Any) -> Output:
    return Output(**original.to_json() | fields)


def _fence_and_body(text: str) -> tuple[str, str, str]:
    parts = _FENCED.fullmatch(text) if "```" in text else None
    return (parts[1] or "", parts[2], parts[3] or "") if parts else ("", text, "")


def _is_call(item: Any, tool: str, *, is_listed: bool) -> bool:
    """In a transcript, a tool's result has its name too, but no arguments."""
    if not isinstance(item, dict):
        return is_listed and item == tool
    if "role" in item:
        return False
    if (call := read_call(item)).tool == tool and (is_listed or call.arguments is not None):
        return True
    return any(part.kind == "call" and part.tool == tool for part in read_part(item))


def _last_replaced(node: Any, old: str, new: str) -> Any:
    """The JSON value with the last text that equals `old` replaced. It is the same object if there is none."""
    if isinstance(node, dict | list):
        keys: list[Any] = list(node) if isinstance(node, dict) else list(range(len(node)))
        for key in reversed(keys):
            if (inner := _last_replaced(node[key], old, new)) is not node[key]:
                copy = node.copy()
                copy[key] = inner
                return copy
    return new if node == old else node
