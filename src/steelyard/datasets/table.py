"""CSV, TSV and any other grid of cells, as people lay it out, turned into rows with named fields."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from steelyard.core.errors import Fault, InputError
from steelyard.files import limits
from steelyard.files.text import FENCE, NOT_UTF8, fault, open_bytes, require_file

Cells = tuple[int, list[str]]
"""A line's number and its cells."""

HEADER_WITHIN = 30


@dataclass(slots=True)
class Row:
    """One record of a file of any format."""

    path: Path
    line: int | None
    fields: dict[str, Any]
    from_table: bool = False
    """Every value is a cell's text, and an empty cell is an empty text."""
    short: bool = False
    """Its line had fewer cells than the header."""
    as_typed: dict[str, Any] | None = None
    """From YAML: the same fields, with a number such as `1.10` as text."""
    default_id: str | None = None

    def fault(self, message: str) -> Fault:
        return fault(self.path, self.line, message)


def plain_name(column: str) -> str:
    """`Expected Score` as `expected_score`."""
    return re.sub(r"[\s-]+", "_", column.strip().casefold())


def id_text(value: Any) -> Any:
    """An id that was written as a number, as text. Data frames write 7 as 7.0."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if type(value) in (int, float) else value


def filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def has_column(cells: list[str], column: str | None) -> bool:
    """Whether a heading is the column, or the start of its dotted path."""
    names = {plain_name(column), plain_name(column.partition(".")[0])} if column else set()
    return not names.isdisjoint(map(plain_name, cells))


def find_header(top: list[Cells], column: str | None) -> Cells:
    """The first line that names the column. Failing that, the first with several cells: a title has one."""
    named = (line for line in top if has_column(line[1], column))
    wide = (line for line in top if filled(line[1]) > 1)
    return next(chain(named, wide, (line for line in top if filled(line[1]))), (0, []))


def table_rows(
    path: Path, grid: Iterable[Cells], column: str | None, *, delimited: bool, is_log: bool = False
) -> Iterator[Row]:
    """The rows under the header. Those that do not fit it are raised together at the end."""
    lines = (line for line in grid if any(map(str.strip, line[1])))
    top = list(islice(lines, HEADER_WITHIN))
    header_line, header = find_header(top, column)
    # In delimited text, a cell past the last heading means that a delimiter has shifted its row.
    width = max((at + 1 for at, cell in enumerate(header) if cell.strip()), default=0) if delimited else len(header)
    names = _names(path, header_line, header[:width])
    unnamed = [name for name, cell in zip(names, header, strict=False) if not cell.strip()]
    faults: list[Fault] = []
    for count, (line, cells) in enumerate(chain(top, lines)):
        if count * width > limits.TABLE_CELLS and not is_log:
            message = f"has more than {limits.TABLE_CELLS:,} cells, which is the limit. Split it, or use JSONL."
            raise InputError(*faults, fault(path, None, message))
        if line <= header_line or cells == header:  # files that were joined repeat their header
            continue
        if not filled(cells[width:]):
            fields = dict(zip(names, cells + [""] * (width - len(cells)), strict=False))
            for name in unnamed:
                if not fields[name]:
                    del fields[name]
            yield Row(path, line, fields, from_table=True, short=len(cells) < width)
        elif len(faults) < limits.FAULTS:
            cause = f"has {len(cells)} cells but the header, on line {header_line}, has {width}."
            faults.append(fault(path, line, f'{cause} Put "quotes" around a cell that holds the delimiter.'))
    if faults:
        raise InputError(*faults)


def _names(path: Path, line: int, header: list[str]) -> list[str]:
    names: dict[str, str] = {}
    for number, cell in enumerate(header, 1):
        name = cell.strip() or f"column {number}"
        if plain_name(name) in names:
            raise InputError(fault(path, line, f"has two columns named `{name:.60}`. Rename or remove one."))
        names[plain_name(name)] = name
    return list(names.values())


_DECLARED = re.compile(r'"?sep=([^"\n])"?[,;\t]*$', re.IGNORECASE | re.MULTILINE)
_TOP = 50_000  # characters in which to look for the header
_BLOCK = 4 * limits.MEGABYTE


def read_delimited(path: Path, delimiter: str | None, column: str | None, *, is_log: bool = False) -> Iterator[Row]:
    """Read a CSV or TSV file. A log's rows are not kept, so it may have any size, and may be packed with gzip."""
    require_file(path, None if is_log else limits.FILE_BYTES)
    blocks = _blocks(path, unpack=is_log)
    text = next(blocks, "").removeprefix("\ufeff")
    if text.startswith("```"):
        raise InputError(fault(path, 1, f"starts as Markdown, not as a table. {FENCE}"))
    if declared := _DECLARED.match(text):
        delimiter, text = delimiter or declared[1], text[declared.end() :]
    candidates = delimiter or ("\t,;|" if path.name.lower().endswith((".tsv", ".tsv.gz")) else ",;\t|")
    headers = {candidate: _header(text, candidate, column) for candidate in candidates}
    delimiter = max(headers, key=lambda found: (has_column(headers[found], column), filled(headers[found])))
    # Spaces after a delimiter are layout only if the header is typed that way too.
    spaced = any(cell.startswith(" ") for cell in headers[delimiter])
    lines = _lines(path, chain([text], blocks), delimiter, spaced)
    return table_rows(path, lines, column, delimited=True, is_log=is_log)


def _blocks(path: Path, *, unpack: bool) -> Iterator[str]:
    """Yield the text a few megabytes at a time. A block ends with a line, and outside quotes if it can."""
    line = 1
    with open_bytes(path, unpack=unpack) as file:
        while raw := file.read(_BLOCK) + file.readline(limits.LINE_BYTES):
            block, quotes = bytearray(raw), raw.count(b'"')
            while quotes % 2 and len(block) < 2 * _BLOCK and (raw := file.readline(limits.LINE_BYTES)):
                block += raw
                quotes += raw.count(b'"')
            try:
                text = block.decode().replace("\r\n", "\n").replace("\r", "\n")
            except UnicodeDecodeError as error:
                raise InputError(fault(path, line + block.count(b"\n", 0, error.start), NOT_UTF8)) from error
            if "\0" in text:
                message = "holds a null character. Remove it, or save the file again as 'CSV UTF-8'."
                raise InputError(fault(path, line + text.count("\n", 0, text.index("\0")), message))
            yield text
            line += text.count("\n")


def _header(text: str, delimiter: str, column: str | None) -> list[str]:
    lines = filter(filled, csv.reader(io.StringIO(text[:_TOP]), delimiter=delimiter))
    return find_header(list(enumerate(islice(lines, HEADER_WITHIN))), column)[1]


def _lines(path: Path, blocks: Iterable[str], delimiter: str, spaced: bool) -> Iterator[Cells]:
    texts = (io.StringIO(_trimmed_after_quotes(block, delimiter, spaced)) for block in blocks)
    reader = csv.reader(chain.from_iterable(texts), delimiter=delimiter, skipinitialspace=spaced, strict=True)
    while True:
        start = reader.line_num + 1
        usual_limit = csv.field_size_limit(limits.LINE_BYTES)  # it is the whole process's, so it is put back
        try:
            cells = next(reader, None)
        except csv.Error as error:
            cause = 'has a cell that opens with a quote (") and does not end with one.'
            fix = 'Put the whole cell in quotes, and double each quote inside it ("").'
            raise InputError(fault(path, start, f"{cause} {fix}")) from error
        finally:
            csv.field_size_limit(usual_limit)
        if cells is None:
            return
        yield start, cells


def _trimmed_after_quotes(text: str, delimiter: str, spaced: bool) -> str:
    """Without spaces between a closing quote and the cell's end, which only a reader that is not strict would take."""
    blank, end = "[{}]".format(" \t\xa0".replace(delimiter, "")), rf"{re.escape(delimiter)}\n"
    if not re.search(rf'"{blank}+(?![^{end}])', text):
        return text
    quoted = rf'(?<![^{end}]){" *" if spaced else ""}"(?:[^"]++|"")*+"'
    return re.sub(rf"({quoted})(?:{blank}+(?![^{end}]))?", r"\1", text)
