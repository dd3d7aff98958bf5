"""The records of a log's files, one at a time, in any format that cases can have and packed with gzip or not."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from steelyard.core.errors import InputError
from steelyard.datasets.rows import find_files, object_rows, read_rows
from steelyard.datasets.source import CaseSource, TableLayout
from steelyard.datasets.table import Row, read_delimited
from steelyard.files import limits
from steelyard.files.json import BadJson, parse_json, read_jsonl
from steelyard.files.text import NOT_UTF8, fault, open_bytes

_JSON = (".json", ".jsonl", ".ndjson", ".log")
_TABLES = (".csv", ".tsv")
_WHOLE = (".yaml", ".yml", ".xlsx", ".xlsm", ".parquet")
"""These are read whole, within the limits of a file of cases."""
_LISTS = ("data", "traces", "runs", "cases")
"""The keys under which an API's reply holds its records."""
_SPACE = re.compile(r"\s*")


def log_files(path: str) -> list[Path]:
    """List the files that a name or a glob stands for. A folder stands for every log in it, at any depth."""
    if not Path(path).is_dir():
        return find_files(CaseSource(path=path), Path.cwd())
    files = find_files(CaseSource(path="**/*"), Path(path).absolute())
    if not (logs := [file for file in files if _format(file) in (*_JSON, *_TABLES, *_WHOLE)]):
        raise InputError(fault(Path(path).absolute(), None, "is a folder with no log in it."))
    return logs


def read_records(path: Path, layout: TableLayout, heading: str) -> Iterator[Row]:
    """Yield a file's records. A table's header is the line that names `heading`."""
    kind = _format(path)
    if kind in _TABLES or (layout.delimiter and kind not in (*_WHOLE, ".json", ".jsonl", ".ndjson")):
        return read_delimited(path, layout.delimiter, heading, is_log=True)
    if kind in _JSON:
        return object_rows(path, ((line, each, None) for line, value in _json_values(path) for each in _listed(value)))
    if path.suffix.lower() == ".gz":
        raise InputError(fault(path, None, "must be named for what it holds: .jsonl.gz, .json.gz, .csv.gz or .tsv.gz."))
    return read_rows(CaseSource(path=str(path), sheet=layout.sheet), column=heading)


def _format(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _listed(value: Any) -> list[Any]:
    if isinstance(value, dict) and value.keys().isdisjoint(("input", "id")):
        for key in _LISTS:
            if isinstance(items := value.get(key), list) and all(isinstance(item, dict) for item in items):
                return items
    return [value]


def _json_values(path: Path) -> Iterator[tuple[int, Any]]:
    """Yield each line's value or each item of one list, with its line. Tools give either form the name `.json`."""
    with open_bytes(path, unpack=True) as file:
        top = file.read(limits.MEGABYTE).removeprefix(b"\xef\xbb\xbf").lstrip()
    if _format(path) == ".json" and not re.match(rb"\{.*\}\s*\n\s*\{", top):
        return _spread_values(path, in_list=top.startswith(b"["))
    return ((line.number, line.value) for line in read_jsonl(path, unpack=True))


def _spread_values(path: Path, *, in_list: bool) -> Iterator[tuple[int, Any]]:
    """Yield values that may each take many lines, holding only a part of the file at a time."""
    with open_bytes(path, unpack=True) as file, io.TextIOWrapper(file, encoding="utf-8-sig") as stream:
        text = _Window(path, stream)
        if in_list:
            text.takes("[")
        while text.next_sign() not in ("]", ""):
            yield text.line, text.value()
            if in_list and not text.takes(","):
                break
        if (in_list and not text.takes("]")) or text.next_sign():
            fix = "Was it cut off, or were two files joined? Also look for a missing comma."
            raise InputError(fault(path, text.line, f"is not valid JSON. {fix}"))


class _Window:
    """The part of a JSON text that is being read."""

    def __init__(self, path: Path, stream: io.TextIOBase) -> None:
        self._path, self._stream = path, stream
        self._text, self._at = "", 0
        self.line = 1

    def next_sign(self) -> str:
        """Pass over white space, and return the character after it; at the end, none."""
        while (space := _SPACE.match(self._text, self._at)) and space.end() == len(self._text) and self._widen():
            pass
        self._move(space.end() if space else len(self._text))
        return self._text[self._at : self._at + 1]

    def takes(self, sign: str) -> bool:
        found = self.next_sign() == sign
        self._at += found
        return found

    def value(self) -> Any:
        end = None
        while end is None:
            try:
                end = json.JSONDecoder().raw_decode(self._text, self._at)[1]
            except (ValueError, RecursionError):
                end = None if self._widen() else len(self._text)
        try:
            value = parse_json(self._text[self._at : end])
        except BadJson as error:
            raise InputError(fault(self._path, self.line + (error.line or 1) - 1, str(error))) from error
        self._move(end)
        return value

    def _move(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to

    def _widen(self) -> bool:
        """Read as much again as is still unread, and say whether there was any more."""
        if (unread := len(self._text) - self._at) > limits.FILE_BYTES // 2:
            most = limits.megabytes(limits.FILE_BYTES // 2)
            raise InputError(fault(self._path, self.line, f"has a value that does not end within {most}. Use JSONL."))
        try:
            more = self._stream.read(max(limits.MEGABYTE, unread))
        except UnicodeDecodeError as error:
            raise InputError(fault(self._path, None, NOT_UTF8)) from error
        if more:
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
