"""Editing the checks in the text of a suite file. Comments and layout stay as they are."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from steelyard.config.environment import escape
from steelyard.core.errors import InputError
from steelyard.files.text import fault
from steelyard.files.yaml import parse_yaml

_NOT_IN_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")  # JSON leaves these as they are


def with_check(text: str, path: Path, check: dict[str, dict[str, str]]) -> str:
    """The suite's text with this check after its others. `path` is for messages."""
    if edited := _edited(text, path, partial(_inserted, check=check), lambda checks: [*checks, check]):
        return edited
    message = f"is laid out so that a check cannot be added to it safely. Add this to `checks`: {_json(check)}"
    raise InputError(fault(path, None, message))


def with_options(text: str, path: Path, index: int, shorthand: str | None, options: dict[str, Any]) -> str:
    """The suite's text with these options set on one of its checks. A list is added to the list that is there.

    `shorthand` is the option that the check's bare value stands for.
    """
    options = escape(options)

    def expected(checks: list[Any]) -> list[Any]:
        [(kind, old)] = checks[index].items() if isinstance(checks[index], dict) else [(checks[index], None)]
        old = old if isinstance(old, dict) else {} if old is None else {shorthand: old}
        new = {key: old[key] + value if isinstance(old.get(key), list) else value for key, value in options.items()}
        return [*checks[:index], {kind: old | new}, *checks[index + 1 :]]

    def edit(text: str, literal: bool) -> str:
        text = _spelled_out(text, index, shorthand)
        for key, value in options.items():
            text = _with_option(text, index, key, value, literal=literal)
        return text

    for literal in (True, False):  # a `|-` block reads best, but would swallow an indented comment below it
        if edited := _edited(text, path, partial(edit, literal=literal), expected):
            return edited
    message = (
        "is laid out so that this check cannot be edited safely, as when it shares an anchor with another. "
        "Write the check out in full, or leave --write out and copy the change."
    )
    raise InputError(fault(path, None, message))


def _edited(
    text: str, path: Path, edit: Callable[[str], str], expected: Callable[[list[Any]], list[Any]]
) -> str | None:
    """The edited text, if it reads as the same suite with the `expected` checks."""
    mark, text = "\ufeff" * text.startswith("\ufeff"), text.removeprefix("\ufeff")
    newline, text = "\r\n" if "\r\n" in text else "\n", text.replace("\r\n", "\n")
    data = parse_yaml(text, path).data
    with suppress(InputError, yaml.YAMLError, LookupError):
        if parse_yaml(edited := edit(text), path).data == data | {"checks": expected(data.get("checks") or [])}:
            return mark + edited.replace("\n", newline)
    return None


def _entry(text: str, index: int) -> tuple[yaml.Node, bool]:
    """One entry of `checks`, and whether it stands inside brackets or braces."""
    root = yaml.compose(text, yaml.SafeLoader)
    assert isinstance(root, yaml.MappingNode)
    checks = {key.value: value for key, value in root.value}["checks"]
    return checks.value[index], bool(checks.flow_style or getattr(checks.value[index], "flow_style", False))


def _spelled_out(text: str, index: int, shorthand: str | None) -> str:
    """With room for options in a check that is only a name, or a name and a bare value."""
    entry, is_flow = _entry(text, index)
    if isinstance(entry, yaml.ScalarNode):
        return _replaced(text, entry, f"{{{_json(entry.value)}: {{}}}}" if is_flow else f"{entry.value}:")
    [(kind, value)] = entry.value
    if isinstance(value, yaml.MappingNode):
        return text
    if value.tag.endswith(":null"):
        return _replaced(text, value, " {}" if is_flow else "")
    written = text[value.start_mark.index : _end(value)].rstrip()
    if is_flow:
        return _replaced(text, value, f"{{{_json(shorthand)}: {written}}}")
    indented = f":\n{' ' * kind.start_mark.column}{shorthand}: {written}"
    start, end = _end(kind), value.start_mark.index + len(written)
    return text[:start] + re.sub(r"\n(?=.)", "\n  ", indented) + text[end:]


def _with_option(text: str, index: int, key: str, value: str | list[Any], *, literal: bool) -> str:
    [(kind, options)] = _entry(text, index)[0].value
    pairs = options.value if isinstance(options, yaml.MappingNode) else []
    is_flow = getattr(options, "flow_style", False)
    indent = " " * (pairs[0][0].start_mark.column if pairs and not is_flow else kind.start_mark.column + 2)
    old = next((node for name, node in pairs if name.value == key), None)
    if isinstance(old, yaml.SequenceNode):
        if old.flow_style:
            return _in_brackets(text, old, _flow_items(value, indent))
        return _below(text, _end(old), [f"{' ' * old.start_mark.column}- {_json(item)}" for item in value])
    if isinstance(value, list):
        head = f"[{_flow_items(value, indent)}]" if is_flow else ""
        lines = [] if is_flow else [f"{indent}  - {_json(item)}" for item in value]
    elif literal and not is_flow:
        head, lines = "|-", [line and f"{indent}  {line}" for line in value.split("\n")]
    else:
        head, lines = _json(value), []
    if old is not None:
        start = old.start_mark.index
        head = " " * bool(head and text[start - 1] == ":") + head
        return _below(_replaced(text, old, head), start + len(head), lines)
    if is_flow:
        is_quoted = kind.style == '"'  # as in a suite that is written as JSON
        return _in_brackets(text, options, f"\n{indent}{_json(key) if is_quoted else key}: {head}")
    return _below(text, _end(options), [f"{indent}{key}: {head}".rstrip(), *lines])


def _flow_items(items: Any, indent: str) -> str:
    return ",".join(f"\n{indent}  {_json(item)}" for item in items)


def _in_brackets(text: str, node: yaml.Node, added: str) -> str:
    last = node.value and (node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])
    at = _end(last) if last else _end(node) - 1
    return text[:at] + "," * bool(last) + added + text[at:]


def _replaced(text: str, node: yaml.Node, new: str) -> str:
    start = node.start_mark.index
    return text[:start] + new + text[start + len(text[start : _end(node)].rstrip()) :]


def _below(text: str, end: int, lines: list[str]) -> str:
    """With these lines after the one that holds the last word before `end`."""
    at = f"{text}\n".index("\n", len(text[:end].rstrip()))
    return text[:at] + "".join(f"\n{line}" for line in lines) + text[at:]


def _inserted(text: str, check: dict[str, dict[str, str]]) -> str:
    root = yaml.compose(text, yaml.SafeLoader)
    assert isinstance(root, yaml.MappingNode)
    checks = next((value for key, value in root.value if key.value == "checks"), None)
    if checks is None and root.flow_style:
        at = _end(root.value[-1][1])
        return f'{text[:at]}, "checks": [{_json(check)}]{text[at:]}'
    if isinstance(checks, yaml.SequenceNode) and checks.flow_style:
        at = _end(checks.value[-1]) if checks.value else checks.end_mark.index - 1
        return f"{text[:at]}{', ' * bool(checks.value)}{_json(check)}{text[at:]}"
    text += "\n" * (not text.endswith("\n"))
    if checks is None:
        return f"{text}checks:\n{_block(check, '  ')}"
    indent = " " * (checks.start_mark.column if isinstance(checks, yaml.SequenceNode) else 2)
    at = text.index("\n", _end(checks) - 1) + 1
    return text[:at] + _block(check, indent) + text[at:]


def _end(node: yaml.Node) -> int:
    """Where its last word ends. A block's own end mark lies beyond the comments that follow it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        last = node.value[-1]
        return _end(last[1] if isinstance(node, yaml.MappingNode) else last)
    return int(node.end_mark.index)


def _block(check: dict[str, dict[str, str]], indent: str) -> str:
    [(kind, options)] = check.items()
    return f"{indent}- {kind}:\n" + "".join(f"{indent}    {key}: {_json(value)}\n" for key, value in options.items())


def _json(value: Any) -> str:
    return _NOT_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))
