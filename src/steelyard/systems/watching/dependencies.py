"""What a Python system's answers depend on, and whether a cached answer still holds.

A module or a file that one case loaded can serve the next from memory, so an answer depends on all that its run has
used. A run keeps one record of that in the cache, and each of its answers names the record.
"""

import ast
import json
import os
import posixpath
import secrets
import sys
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any

from steelyard.baselines.git import ignored
from steelyard.core.dependencies import (
    EDITED,
    LISTED,
    MISSING,
    OWN,
    PACKAGE,
    PRESENT,
    VARIABLE,
    Dependencies,
    agree,
    combine,
    differences,
    listings_with,
    merged,
)
from steelyard.core.hashes import short_digest
from steelyard.core.protocols import NOTE, Cache
from steelyard.core.secrets import is_credential
from steelyard.files.states import file_state, holds_variables, members, repository_top
from steelyard.systems.base import System
from steelyard.systems.watching.memory import Memory
from steelyard.systems.watching.watcher import Sight, file_version

_STORED_AT_ONCE = 200
"""A record of more files is stored less often, so that a file for each case does not take quadratic time."""


@dataclass
class _Record:
    packages: str
    memory: list[str]
    """For a function given as an object: a hash of what it could reach, before the run and after."""
    files: Dependencies = field(default_factory=dict)
    modules: Dependencies = field(default_factory=dict)
    """Every place where a module was looked for."""
    rewritten: dict[str, list[str]] = field(default_factory=dict)
    """Files that it both read and wrote, as it found them and as it left them. Any other state is someone's edit."""
    sights: int = 0
    """How many it was made from. It cannot vouch for an answer that came after more."""
    variables: list[str] = field(default_factory=list)
    """The names of those that it read."""
    values: str = ""
    """One hash of what they held."""


class Watch:
    def __init__(
        self, system: System, function: object, folder: Path, cache: Cache, attached: set[str], *, this_run_only: bool
    ) -> None:
        """The `attached` files are part of their cases, and not of the system that reads them."""
        self._attached = attached
        self._this_run_only = this_run_only
        self._system = system
        self._function = function
        self._folder = folder
        self._cache = cache
        self._key = f"{NOTE}dependencies:{secrets.token_hex(16)}"
        self._packages, self._memory = installed_packages(), self._memory_now()
        self._variables = dict(os.environ)  # those of `.env` and `system.env` are in each answer's key already
        self._first: Dependencies = {}
        self._record = _Record(self._packages, [self._memory])
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._made: set[str] = set()
        """Written from scratch before they were read, so that what they held before cannot matter."""
        self._earlier: dict[str, _Record | None] = {}
        self._stored: int | None = None
        self._next_store = 0.0
        self.complete = True
        """False once the system has started a process, whose use of files cannot be seen."""

    @property
    def variables(self) -> list[str]:
        """The names of those that the system's own code has read."""
        return self._record.variables

    def holds(self, mark: list[Any] | None) -> bool:
        """Whether all that an answer with this mark depended on is as it was."""
        if mark is None:  # cached by a release that did not watch
            return False
        key, sights = mark
        if key not in self._earlier:
            record = self._load(key)
            self._earlier[key] = record if record and self._is_current(record) else None
        return (earlier := self._earlier[key]) is not None and earlier.sights >= sights

    def mark(self) -> list[Any]:
        """For the answer that has just come. The record is stored as it grows, in case the run is killed."""
        self._take(self._system.sights())
        if self._stored != self._record.sights and (started := time.monotonic()) >= self._next_store:
            self._store(self._key, self._settled())
            self._stored, spent = self._record.sights, time.monotonic() - started
            self._next_store = started + 20 * spent * (len(self._record.files) > _STORED_AT_ONCE)
        return [self._key, self._record.sights]

    def finish(self) -> Dependencies:
        """What the run depended on, replayed answers included. The system has been closed."""
        self._take(self._system.sights())
        self._take([sight for sight in self._system.remembered() if sight[1] not in self._first])
        record = self._settled()
        for name in differences(record.files, states_today(record.files, self._folder)):
            record.files[name] = EDITED
        records = {key: earlier for key, earlier in self._earlier.items() if earlier} | {self._key: record}
        for key, each in records.items():  # even a run that cached nothing made calls, to test the cache
            if key != self._key or self._stored is not None:
                self._store(key, self._as_left(each))
        files = merged(each.files for each in records.values())
        if not self.complete:  # a child process may have been what wrote them
            files = {name: state for name, state in files.items() if state != EDITED}
        return files

    def _take(self, sights: list[Sight]) -> None:
        self._record.sights += len(sights)
        for action, name, state in sights:
            if action == "unseen":
                self.complete = False
            elif action == "variable":
                self._record.variables = sorted({*self._record.variables, name})
            elif action == "import":
                combine(self._record.modules, name, state)
            elif action in ("write", "replace"):
                self._written.add(name)
                if action == "replace":  # after a look, it is a default or a cache that the next run will read
                    (self._read if name in self._first else self._made).add(name)
            elif action == "member" or name not in self._attached:
                if action != "member":
                    self._first.setdefault(name, state)
                if action == "read":
                    self._read.add(name)
                combine(self._record.files, name, state)

    def _settled(self) -> _Record:
        """The record without the files that the system writes."""
        seen, written = self._record, self._written
        files = {name: state for name, state in seen.files.items() if name not in written}
        files |= {name: OWN for name in written if any(listing in files for listing in listings_with(name))}
        modules = {name: state for name, state in seen.modules.items() if name not in written}
        rewritten = {name: [self._first[name]] for name in (written & self._read) - self._made}
        values = self._values(seen.variables)
        return _Record(seen.packages, list(seen.memory), files, modules, rewritten, seen.sights, seen.variables, values)

    def _values(self, names: list[str]) -> str:
        values = ((name, self._variables.get(name)) for name in names)
        return short_digest({name: text for name, text in values if text is not None and not is_credential(name, text)})

    def _as_left(self, record: _Record) -> _Record:
        """What the system did to its own files and memory in this run does not outdate its answers."""
        record.memory[1:] = [self._memory_now()]
        names = record.rewritten.keys() & self._written
        for name, state in states_today(dict.fromkeys(names, ""), self._folder).items():
            record.rewritten[name][1:] = [state]
        if any(listing in record.files for name in self._written for listing in listings_with(name)):
            record.files |= dict.fromkeys(self._written - record.files.keys(), OWN)
        return record

    def _is_current(self, record: _Record) -> bool:
        rewritten = states_today(dict.fromkeys(record.rewritten, ""), self._folder)
        return (
            record.packages == self._packages
            and record.values == self._values(record.variables)
            and self._memory in record.memory
            and all(any(agree(state, rewritten[name]) for state in states) for name, states in record.rewritten.items())
            and not any(differences(part, states_today(part, self._folder)) for part in (record.files, record.modules))
        )

    def _memory_now(self) -> str:
        return Memory(self._function).hash() if callable(self._function) else ""

    def _store(self, key: str, record: _Record) -> None:
        # Not as plain JSON: the cache refuses whatever masking would alter, such as a file named after a variable.
        packed = zlib.compress(json.dumps(vars(record)).encode()).hex()
        self._cache.put(key, packed, this_run_only=self._this_run_only)

    def _load(self, key: str) -> _Record | None:
        packed = self._cache.get(key)
        return _Record(**json.loads(zlib.decompress(bytes.fromhex(packed)))) if packed else None


def states_today(record: Mapping[str, str], folder: Path) -> Dependencies:
    """The same names as they are now, with the members that the listed folders have now."""
    folder = folder.resolve()
    top, today = repository_top(folder), {}
    for name, state in record.items():
        path = Path(os.path.normpath(folder / name))
        if name.startswith(PACKAGE):
            with suppress(metadata.PackageNotFoundError):  # a job that only asks for the status need not install it
                today[name] = metadata.version(name.removeprefix(PACKAGE))
        elif state == LISTED:
            today[name] = LISTED
            for member in members(path):
                today.setdefault(posixpath.join(posixpath.dirname(name), member), PRESENT)
        elif state in (PRESENT, OWN):
            today[name] = PRESENT if os.path.lexists(path) else MISSING
        else:
            today[name] = file_state(path, top)
    return today


def in_this_checkout(record: Mapping[str, str], folder: Path) -> Dependencies:
    """A run's files and packages as they are here, to be compared with its record."""
    watched = {name: state for name, state in record.items() if not name.startswith(VARIABLE)}
    return _in_repository(states_today(watched, folder), folder)


def portable(record: Mapping[str, str], folder: Path) -> Dependencies:
    """What a run keeps: the repository's files, and the versions of the packages that those import."""
    files = _in_repository(record, folder)
    modules = [
        folder / name for name, state in files.items() if name.endswith(".py") and state not in (PRESENT, EDITED)
    ]
    return dict(sorted((files | _packages(modules)).items()))


def installed_packages() -> str:
    """A hash of where modules come from: Python's version, every package's, and the folders added to the path."""
    found = {sys.version, os.environ.get("PYTHONPATH", "")}
    for folder in map(Path, sys.path):
        with suppress(OSError):
            for path in folder.iterdir():
                if path.suffix in (".dist-info", ".egg-info", ".pth") and "steelyard" not in path.name:
                    # RECORD hashes each file, so it tells apart two builds of the user's own package with one version.
                    record = path / "RECORD" if path.is_dir() else path
                    found.add(f"{path.name} {_kept_state(record, folder, file_version(record))}")
    return short_digest(sorted(found))


@lru_cache(maxsize=4096)
def _kept_state(path: Path, top: Path, version: object) -> str:
    """These files add up to megabytes, so a process that makes many runs reads each again only once it changes."""
    return file_state(path, top)


def _in_repository(record: Mapping[str, str], folder: Path) -> Dependencies:
    """Without what is outside it, what git ignores, and `.env` files, which hold keys."""
    names = [name for name in record if not Path(name).is_absolute() and not holds_variables(Path(name))]
    left_out = ignored(folder, names)
    return {name: record[name] for name in names if name not in left_out}


def _packages(modules: Iterable[Path]) -> Dependencies:
    imported = {name for module in modules for name in _imports(module)} - {*sys.stdlib_module_names, "steelyard"}
    imported -= {part for module in modules for part in (module.stem, module.parent.name)}
    packages = (package for package in metadata.distributions() if _provides(package, imported)) if imported else ()
    return {PACKAGE + package.name: metadata.version(package.name) for package in packages}


def _provides(package: metadata.Distribution, modules: set[str]) -> bool:
    """`metadata.packages_distributions` would take half a second to tell."""
    listed = "\n".join(["", *(package.read_text(name) or "" for name in ("top_level.txt", "RECORD")), ""])
    return any(f"\n{module}{end}" in listed for module in modules for end in ("\n", "/", ".py,"))


def _imports(module: Path) -> Iterator[str]:
    with suppress(OSError, SyntaxError, ValueError):
        for node in ast.walk(ast.parse(module.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]
