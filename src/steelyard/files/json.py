"""JSON and JSONL. What comes out can be stored and hashed: NaN is null, and half a surrogate pair is `?`."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from steelyard.core.errors import Fault, InputError
from steelyard.core.hashes import KeyTwiceError, no_key_twice
from steelyard.core.output import plain_json
from steelyard.files import limits
from steelyard.files.text import FENCE, NOT_UTF8, fault, open_bytes, read_text

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_BETWEEN_VALUES = re.compile(r"[\s,:]*")


class BadJson(ValueError):
    """Why a text cannot be read as JSON, worded to follow the name of what holds it."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class Line(NamedTuple):
    number: int
    value: Any
    offset: int
    """Where the line starts in the file, in bytes."""


def parse_json(text: str) -> Any:
    """The value that the text holds. Raises BadJson."""
    try:
        value = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        raise BadJson(f"is not valid JSON: {cause}. {_fix(error)}", error.lineno) from error
    except RecursionError:
        raise BadJson(limits.TOO_DEEP) from None
    except KeyTwiceError as error:
        raise BadJson(f"has the key {error.key!r:.60} twice in one object. Keep one of the two.") from error
    except ValueError as error:
        raise BadJson("holds a number with too many digits. Put it in quotes.") from error
    if _too_deep(value):
        raise BadJson(limits.TOO_DEEP)
    return plain_json(value) if _SURROGATE.search(text) else value


def read_json(path: Path) -> Any:
    return _parse_file(path, read_text(path))


def read_json_list(path: Path, key: str) -> tuple[Any, list[int]]:
    """The file's value, or its `key` if it is an object with one; and, of a list, the line of each item."""
    text = read_text(path)
    value = _parse_file(path, text)
    start = len(text) - len(text.lstrip())
    if isinstance(value, dict) and key in value:
        start = list(_starts(text, start))[2 * list(value).index(key) + 1]
        value = value[key]
    lines, line, counted = [], 1, 0
    for position in _starts(text, start) if isinstance(value, list) else ():
        line += text.count("\n", counted, position)
        counted = position
        lines.append(line)
    return value, lines


def read_jsonl(path: Path, *, unpack: bool = False) -> Iterator[Line]:
    """Each line's value as it is read. Lines that are not JSON are raised together, after the last good one."""
    faults: list[Fault] = []
    number = end = 0
    with open_bytes(path, unpack=unpack) as file:
        while len(faults) < limits.FAULTS and (raw := file.readline(limits.LINE_BYTES + 1)):
            number, offset, end = number + 1, end, end + len(raw)
            if len(raw) > limits.LINE_BYTES:
                message = f"is longer than {limits.megabytes(limits.LINE_BYTES)}, which is the limit for a line."
                raise InputError(*faults, fault(path, number, message))
            try:
                if text := line_text(raw):
                    yield Line(number, parse_json(text), offset)
            except UnicodeDecodeError as error:
                raise InputError(*faults, fault(path, number, NOT_UTF8)) from error
            except BadJson as error:
                if text in ("[", "{", "[{"):
                    message = "starts a value that goes on over several lines. JSONL has one whole object a line."
                    raise InputError(*faults, fault(path, number, message)) from error
                faults.append(fault(path, number, str(error)))
    if faults:
        raise InputError(*faults)


def line_text(raw: bytes) -> str:
    return raw.decode("utf-8-sig").rstrip()


def _parse_file(path: Path, text: str) -> Any:
    if not text.strip():
        raise InputError(fault(path, None, "is empty, and should hold JSON."))
    try:
        return parse_json(text)
    except BadJson as error:
        raise InputError(fault(path, error.line, str(error))) from error


def _starts(text: str, bracket: int) -> Iterator[int]:
    """Where each item of a valid list starts, or each key and each value of an object."""
    position = bracket + 1
    while (gap := _BETWEEN_VALUES.match(text, position)) and text[gap.end()] not in "]}":
        yield gap.end()
        _, position = _DECODER.raw_decode(text, gap.end())


def _fix(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos : error.pos + 20].strip()
    if rest.startswith("```"):
        return FENCE
    if error.msg == "Extra data":
        return "Something follows the value. One object a line, with no comma after it, belongs in a .jsonl file."
    if not rest or error.msg.startswith("Unterminated"):
        return "It ends too soon: was it cut off?"
    if rest[0] in "]}":
        return "Look for a comma before the closing bracket."
    if rest.startswith(("/", "#")):
        return "JSON has no comments."
    if error.msg.startswith("Invalid"):
        return r"Inside text, write a line break as \n, a tab as \t and a backslash as \\."
    return 'Check commas and quotes: JSON has "straight double quotes", and true, false and null in lower case.'


def _too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, (dict, list)) else []
    for _ in range(limits.DEPTH):
        level = [
            item
            for held in level
            for item in (held.values() if isinstance(held, dict) else held)
            if isinstance(item, (dict, list))
        ]
        if not level:
            return False
    return True


def _finite(text: str) -> float | None:
    return number if math.isfinite(number := float(text)) else None


_DECODER = json.JSONDecoder(object_pairs_hook=no_key_twice, parse_float=_finite, parse_constant=_finite)
