"""Adding a check to the text of a suite file. Comments and layout stay as they are."""

import json
from pathlib import Path
from typing import Any

import yaml

from steelyard.core.errors import InputError
from steelyard.files.text import fault
from steelyard.files.yaml import parse_yaml


def with_check(text: str, path: Path, check: dict[str, dict[str, str]]) -> str:
    """The suite's text with this check after its others. `path` is for messages."""
    mark, text = "\ufeff" * text.startswith("\ufeff"), text.removeprefix("\ufeff")
    newline, text = "\r\n" if "\r\n" in text else "\n", text.replace("\r\n", "\n")
    data = parse_yaml(text, path).data
    try:
        edited = _inserted(text, check)
        if parse_yaml(edited, path).data == data | {"checks": [*(data.get("checks") or ()), check]}:
            return mark + edited.replace("\n", newline)
    except (InputError, yaml.YAMLError):
        pass
    message = f"is laid out so that a check cannot be added to it safely. Add this to `checks`: {_json(check)}"
    raise InputError(fault(path, None, message))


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
    return json.dumps(value, ensure_ascii=False)
