"""The file or folder that new cases go to. Nothing is written until a copy has been read back and found right."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path
from typing import Any

from steelyard.case_tools.formats import CannotHold, Record, extended, is_table
from steelyard.config.plan import make_plan, read_cases
from steelyard.config.suite_file import LoadedSuite
from steelyard.core.case import FIELDS, Case, as_text
from steelyard.core.errors import InputError, SteelyardError
from steelyard.datasets.attachments import Attacher
from steelyard.datasets.cases import load_cases
from steelyard.datasets.other_tools import with_tool_columns
from steelyard.datasets.rows import find_files, read_rows
from steelyard.datasets.source import CaseSource
from steelyard.datasets.table import plain_name
from steelyard.files.text import fault, reading, replacing, write_text
from steelyard.store.locks import in_turn

_ELSEWHERE = "Nothing was written. `--to FILE.jsonl` puts the new cases in another file."


class Target:
    def __init__(self, loaded: LoadedSuite, to: Path | None) -> None:
        self.loaded = loaded
        folder, own = loaded.suite.folder, loaded.suite.cases
        self.path = Path(os.path.normpath(to.absolute() if to else _own_place(own, folder)))
        if self.path.resolve() == loaded.home.baseline.resolve():
            raise SteelyardError(f"{self.path.name} is the suite's baseline file. Name another file.")
        self.in_suite = isinstance(own, CaseSource) and _reads(own, folder, self.path)
        """Whether the suite will run what is added here."""
        options = own if self.in_suite and isinstance(own, CaseSource) else CaseSource(path=".")
        self._source = with_tool_columns(options.model_copy(update={"path": str(self.path)}), folder)
        self.cases = self._cases_now()
        """Those that the suite and the file have so far."""

    def check(self, cases: Sequence[Case]) -> list[Case]:
        """Return or raise what `add` would, and write nothing."""
        return self._prepare(cases)[1] if cases else []

    def add(self, cases: Sequence[Case]) -> list[Case]:
        """Write the cases that no other command has added meanwhile, and return them as they will be read."""
        # A file outside the suite's folder may be shared with other suites, so its lock is kept beside it.
        folder, place = self.loaded.suite.folder.resolve(), self.path.resolve()
        with in_turn(folder if place.is_relative_to(folder) or not place.exists() else place.parent, "cases"):
            self.cases = self._cases_now()
            present = {case.id: case.content_hash() for case in self.cases}
            cases = [case for case in cases if present.get(case.id) != case.content_hash()]
            texts, added = self._prepare(cases) if cases else ({}, [])
            for path, text in texts.items():
                with replacing(path.resolve()) as file:
                    file.write(text)
                    if path.exists():
                        shutil.copymode(path, file.name)
        return added

    def _cases_now(self) -> list[Case]:
        return suite_cases(self.loaded) + ([] if self.in_suite else _cases_in(self._source, self.loaded.suite.folder))

    def _prepare(self, cases: Sequence[Case]) -> tuple[dict[Path, str], list[Case]]:
        records = [self._record(case) for case in cases]
        try:
            texts = dict(self._new_files(cases, records)) if self.path.is_dir() else {self.path: self._longer(records)}
            added = self._read_back(texts, cases)
        except CannotHold as error:
            raise SteelyardError(f"{fault(self.path, None, str(error))} {_ELSEWHERE}") from None
        if self.in_suite:  # the suite may ask more of a case than its file does
            suite = self.loaded.suite.model_copy(update={"cases": [*self.cases, *added]})
            make_plan(replace(self.loaded, suite=suite, file=None))
        return texts, added

    def _record(self, case: Case) -> Record:
        return {self._source.columns.get(name) or name: value for name, value in fields_of(case).items()}

    def _longer(self, records: Sequence[Record]) -> str:
        with reading(self.path):
            text = self.path.read_bytes().decode() if self.path.exists() and not _is_workbook(self.path) else ""
        return extended(text, self.path.suffix.lower(), records, self._source)

    def _new_files(self, cases: Sequence[Case], records: Sequence[Record]) -> Iterator[tuple[Path, str]]:
        taken = {path.name.casefold() for path in self.path.iterdir()}
        for case, record in zip(cases, records, strict=True):
            stem = re.sub(r"[^A-Za-z0-9_-]+", "-", case.id).strip("-")[:60] or "case"
            names = (f"{stem}-{number}.json" if number > 1 else f"{stem}.json" for number in count(1))
            name = next(name for name in names if name.casefold() not in taken)
            taken.add(name.casefold())
            yield self.path / name, json.dumps(record, ensure_ascii=False, indent=2) + "\n"

    def _source_for(self, path: Path) -> CaseSource:
        """One file on its own. A column that the suite maps need not be in every one of its files."""
        source, names = self._source.model_copy(update={"path": str(path)}), set[str]()
        with suppress(InputError):
            for row in read_rows(source, column=source.columns.get("input", "input")):
                names.update(map(plain_name, row.fields))
        absent = {
            field: None
            for field, name in source.columns.items()
            if name and field != "input" and names.isdisjoint(map(plain_name, (name, name.split(".")[0])))
        }
        return source.model_copy(update={"columns": source.columns | absent})

    def _read_back(self, texts: dict[Path, str], wanted: Sequence[Case]) -> list[Case]:
        before = [] if self.path.is_dir() else _cases_in(self._source_for(self.path), self.path.parent)
        with tempfile.TemporaryDirectory() as scratch:
            found: list[Case] = []
            for path, text in texts.items():
                write_text(copy := Path(scratch, path.name), text)
                try:
                    attacher = Attacher(self._source.attachments, path.parent, beside=path.parent)
                    found += load_cases(self._source_for(copy), copy.parent, attacher).cases
                except InputError as error:
                    raise CannotHold(
                        f"would no longer load with the new cases added: {error.faults[0].message}"
                    ) from None
        if found[: len(before)] != before or len(found) != len(before) + len(wanted):
            raise CannotHold("would read differently with more cases at its end. Does it end in a list of cases?")
        loose = is_table(self.path.suffix.lower(), self._source)
        for case, read in zip(wanted, found[len(before) :], strict=True):
            meant, got = (_as_cells(fields_of(one)) if loose else fields_of(one) for one in (case, read))
            if lost := [name for name in meant if meant[name] != got.get(name) and not (loose and name == "id")]:
                raise CannotHold(f"cannot hold the `{lost[0]}` of case '{case.id}' without changing it.")
        return found[len(before) :]


def fields_of(case: Case) -> dict[str, Any]:
    written = {name: value for name, value in case.to_json().items() if name in FIELDS}
    return written | ({"checks": case.checks} if case.checks else {})


def _as_cells(value: Any) -> Any:
    """Without what no table keeps: the types of single values, and the exact white space."""
    if isinstance(value, dict):
        return {key: _as_cells(item) for key, item in value.items()}
    return [_as_cells(item) for item in value] if isinstance(value, list) else " ".join(as_text(value).split())


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def _is_glob(source: CaseSource, folder: Path) -> bool:
    return not (folder / source.path).exists() and any(sign in source.path for sign in "*?[")


def _own_place(source: CaseSource | list[Any], folder: Path) -> Path:
    if not isinstance(source, CaseSource):
        raise SteelyardError(f"the cases are written inside the suite, which Steelyard does not edit. {_ELSEWHERE}")
    if _is_glob(source, folder):
        raise SteelyardError(f"the suite's cases are {source.path}. Name a file that this matches, with --to FILE.")
    return folder / source.path


def _reads(source: CaseSource, folder: Path, path: Path) -> bool:
    own = os.path.normpath(folder / source.path)
    if not _is_glob(source, folder):
        return path.resolve() == Path(own).resolve() or (path.parent == Path(own) and path.suffix == ".json")
    if "**" in own:
        return any(fnmatchcase(str(path), pattern) for pattern in (own, own.replace(f"**{os.sep}", "")))
    return path.match(own)


def suite_cases(loaded: LoadedSuite) -> list[Case]:
    """Read the suite's cases, of which there may be none yet."""
    if isinstance(source := loaded.suite.cases, CaseSource):
        return _cases_in(source, loaded.suite.folder)
    return read_cases(loaded).cases if source else []


def _cases_in(source: CaseSource, folder: Path) -> list[Case]:
    """Unlike a run, this takes a file or folder that has no cases yet."""
    files = []
    with suppress(InputError):
        files = [file for file in find_files(source, folder) if file.exists() and file.stat().st_size]
    has_rows = files and any(read_rows(source, folder, column=source.columns.get("input", "input")))
    return load_cases(source, folder).cases if has_rows else []
