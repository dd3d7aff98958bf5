"""The records of a file, folder or glob in any of the formats, each with its line."""

import glob
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from steelyard.core.errors import Fault, InputError
from steelyard.datasets.source import CaseSource
from steelyard.datasets.table import Row, read_delimited
from steelyard.files import limits
from steelyard.files.json import read_json_list, read_jsonl
from steelyard.files.text import fault, reading, require_file
from steelyard.files.yaml import Place, YamlFile, read_yaml

__all__ = ["Row", "find_files", "object_rows", "read_rows", "yaml_rows"]

_FORMATS = ".jsonl, .json, .yaml, .csv, .tsv, .xlsx or .parquet"


def read_rows(
    source: CaseSource | Path, folder: Path = Path(), *, column: str | None = None, under: str = "cases"
) -> Iterator[Row]:
    """Each record as it stands in the file; `source.columns` is not applied.

    A table's header is the line that names `column`, and a JSON file may hold its list `under` a key.
    Faults are raised together, after the last good row.
    """
    if isinstance(source, Path):
        source = CaseSource(path=str(source))
    faults: list[Fault] = []
    for path in find_files(source, folder):
        try:
            yield from _file_rows(path, source, column, under)
        except InputError as error:
            faults += error.faults
    if faults:
        raise InputError(*faults)


def find_files(source: CaseSource, folder: Path) -> list[Path]:
    """The files that a source stands for, in an order that is the same everywhere."""
    path = folder / source.path
    with reading(path):
        if path.is_dir():
            found = [file for file in path.iterdir() if file.suffix.lower() == ".json"]
            nothing = f"has no .json file. For other formats or for subfolders, use a glob: {source.path}/**/*.yaml"
        elif not path.exists() and any(sign in source.path for sign in "*?["):
            # Path.glob takes no absolute pattern, and would look into hidden folders.
            found = [folder / name for name in glob.glob(source.path, root_dir=folder, recursive=True)]  # noqa: PTH207
            nothing = "matches no file. Paths in a suite are relative to the suite file."
        else:
            return [path]
        # Editors and Excel leave hidden files and locks beside the real ones.
        files = [file for file in found if not file.name.startswith((".", "~$")) and not file.is_dir()]
    if not files:
        raise InputError(fault(path, None, nothing))
    return sorted(files, key=Path.as_posix)


def yaml_rows(file: YamlFile, place: Place) -> Iterator[Row]:
    """The records in the list at that place."""
    items = file.data
    for step in place:
        items = items[step]
    lines = [file.line_of((*place, index)) for index in range(len(items))]
    return object_rows(file.path, zip(lines, items, file.as_typed(place), strict=True))


def _file_rows(path: Path, source: CaseSource, column: str | None, under: str) -> Iterable[Row]:
    match path.suffix.lower():
        case ".jsonl" | ".ndjson":
            return object_rows(path, ((line.number, line.value, None) for line in read_jsonl(path)))
        case ".json":
            value, lines = read_json_list(path, under)
            if not isinstance(value, list):
                return _single(path, value, None)
            return object_rows(path, ((line, item, None) for line, item in zip(lines, value, strict=True)))
        case ".yaml" | ".yml":
            file = read_yaml(path)
            place: Place = ("cases",) if isinstance(file.data, dict) and "cases" in file.data else ()
            value = file.data["cases"] if place else file.data
            return yaml_rows(file, place) if isinstance(value, list) else _single(path, value, file.as_typed(place))
        case ".csv" | ".tsv":
            return read_delimited(path, source.delimiter, column)
        case ".xlsx" | ".xlsm":
            from steelyard.datasets.workbook import read_workbook

            return read_workbook(path, source.sheet, column)
        case ".parquet":
            from steelyard.datasets.parquet import read_parquet

            return read_parquet(path)
        case _ if source.delimiter:
            return read_delimited(path, source.delimiter, column)
    require_file(path)
    raise InputError(fault(path, None, f"has a file extension that Steelyard does not read. Save it as {_FORMATS}."))


def _single(path: Path, value: Any, as_typed: Any) -> list[Row]:
    if value is None:
        return []
    if not isinstance(value, dict):
        raise InputError(fault(path, None, "must hold a list of objects, such a list under `cases`, or one object."))
    return [Row(path, None, value, as_typed=as_typed, default_id=path.stem)]


def object_rows(path: Path, items: Iterable[tuple[int | None, Any, Any]]) -> Iterator[Row]:
    faults: list[Fault] = []
    try:
        for line, value, as_typed in items:
            if isinstance(value, dict):
                yield Row(path, line, value, as_typed=as_typed)
            elif len(faults) < limits.FAULTS:
                faults.append(fault(path, line, 'must be one object with named fields, such as {"input": "Hello"}.'))
    except InputError as error:
        faults += error.faults
    if faults:
        raise InputError(*faults)
