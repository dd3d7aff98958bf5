"""What a table's cell means, given the field that its column fills. Text stays text unless the field needs more."""

import re
from typing import Any

from steelyard.files.json import BadJson, parse_json

_JSON_LIST = re.compile(r"""\[\s*(?:["'“{]|\]$)""")  # not a passage that opens with a citation, such as [1]


def read_cell(field: str, cell: str) -> Any:
    """The field's value; None if the cell leaves it out. Raises BadJson."""
    text = cell.strip()
    if field == "input":
        return _chat(text) or cell
    if not text:
        return None
    if field == "metadata" or (field in ("tags", "context", "checks") and _JSON_LIST.match(text)):
        return parse_json(text)
    if field in ("tags", "checks"):
        return _split(text.removeprefix("[").removesuffix("]") if text[0] + text[-1] == "[]" else text, r"[,;|\n]")
    if field == "context":
        # A bar with a space beside it is part of the passage, as in a Markdown table.
        return [text] if text.startswith("|") else _split(text, r"(?<=[^\s|])\|(?=[^\s|])")
    return text.lower() if field == "split" else text


def _split(text: str, separator: str) -> list[str]:
    return [part.strip() for part in re.split(separator, text) if part.strip()]


def _chat(text: str) -> list[Any] | None:
    try:
        messages = parse_json(text) if text.startswith("[") else []
    except BadJson:
        return None
    return messages if all(isinstance(one, dict) and {"role", "content"} <= one.keys() for one in messages) else None
