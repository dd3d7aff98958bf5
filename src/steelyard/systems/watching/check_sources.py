"""Which helpers and data files decide each Python check's verdicts, and whether a cached verdict still holds.

A file that changes while the run is going is the work of the system or of a check, such as evidence, a log or a cache.
It is no part of a check, and stays so in later runs for as long as it is as the run left it.
"""

import json
import os
import re
import secrets
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from steelyard.baselines.git import ignored
from steelyard.config.checks import PythonCheck
from steelyard.config.helpers import Helpers, Modules
from steelyard.config.plan import Plan
from steelyard.config.python_source import meaning
from steelyard.core.dependencies import LISTED, MISSING, OWN, PRESENT, CheckSources, Dependencies, combine, merged
from steelyard.core.errors import SteelyardError
from steelyard.core.output import Output
from steelyard.core.protocols import NOTE, Cache
from steelyard.files.states import file_state, holds_variables, repository_top
from steelyard.files.text import write_text
from steelyard.systems.watching.check_watcher import CheckSight, Origin
from steelyard.systems.watching.dependencies import states_today

Function = str | Callable[..., Any]

_PATH = re.compile(r"[^\n\0]{1,250}\.\w{1,8}")
_WRITTEN = ".steelyard/written.json"
"""The files that checks read and runs wrote, each with the state that it was left in."""


class CheckWatch:
    def __init__(self, plan: Plan, cache: Cache, sights: Callable[[], list[CheckSight]]) -> None:
        self._files = _Files(plan)
        self._functions = _functions(plan)
        self._cache, self._sights = cache, sights
        self._key = f"{NOTE}check sources:{secrets.token_hex(16)}"
        self._modules = Modules(self._files.folder, {})
        self._started = time.time_ns()
        self._read: dict[Origin, Dependencies] = defaultdict(dict)
        self._written: set[str] = set()
        self._helpers: dict[tuple[int, frozenset[Path]], Helpers] = {}
        self._replays: dict[tuple[str, str, str], CheckSources | None] = {}
        """The records of cached verdicts; None where one no longer holds."""
        self._sights_taken = 0
        self._stored: int | None = None
        """How many sights the record in the cache was made from."""

    def catch_up(self) -> None:
        """Take in the new sights. Modules are read now, so that a later edit is not taken for what ran."""
        for action, name, state, origin in self._sights():
            self._sights_taken += 1
            if action == "module":
                self._modules.files[name] = Path(state)
                self._helpers.clear()
            elif action in ("write", "replace"):
                self._written.add(self._files.name(name))
            elif action in ("read", "look", "list", "member"):
                name = self._files.name(name)
                state = PRESENT if action == "look" and state != MISSING else state
                combine(self._read[origin], name, self._files.portable_state(name, state, self._modules))
        for function in self._functions_used():
            self._helpers_of(function, frozenset())

    def note_output(self, output: Output) -> None:
        """A file whose path an output gives is evidence, also if it was made before the run, as recorded ones are."""
        self._files.given.update(map(self._files.name, _paths_in(output.to_json())))

    def mark(self, check: PythonCheck) -> list[str]:
        """Names the record for the verdict that has just come. It is stored as it grows, in case the run is killed."""
        self.catch_up()
        if self._stored != self._sights_taken:
            self._store(self._seen())
        return [self._key, check.name]

    def _store(self, record: CheckSources) -> None:
        # Not as plain JSON: the cache refuses whatever masking would alter.
        self._cache.put(self._key, zlib.compress(json.dumps(asdict(record)).encode()).hex())
        self._stored = self._sights_taken

    def holds(self, mark: list[str] | None, check: PythonCheck) -> bool:
        """Whether all that was used for a verdict with this mark is as it was. If so, this run has used it too."""
        if mark is None:  # cached by a release that did not watch checks
            return False
        key, name_then = mark
        if (replay := (key, name_then, check.name)) not in self._replays:
            self._replays[replay] = None
            if packed := self._cache.get(key):
                stored = CheckSources(**json.loads(zlib.decompress(bytes.fromhex(packed))))
                record = CheckSources({check.name: stored.used[name_then]}, stored.modules)
                if not record.edits(_today(record, self._files, self._functions, self._modules.files)):
                    self._replays[replay] = record
        return self._replays[replay] is not None

    def finish(self) -> CheckSources:
        """What the run keeps, replayed verdicts included. The system and the checks have been closed."""
        self.catch_up()
        seen = self._seen()
        if self._stored is not None:
            self._store(seen)
        self._files.remember({name for used in seen.used.values() for name, state in used.items() if state == OWN})
        return self._files.shared_by_checkouts(CheckSources.merged([*filter(None, self._replays.values()), seen]))

    def _functions_used(self) -> list[Function]:
        return [function for functions in self._functions.values() for function in functions]

    def _helpers_of(self, function: Function, scripts: frozenset[Path]) -> Helpers:
        key = hash(function) if isinstance(function, str) else id(function), scripts
        if key not in self._helpers:
            self._helpers[key] = Helpers(function, self._modules, scripts)
        return self._helpers[key]

    def _seen(self) -> CheckSources:
        read = {origin: self._without_work(files, origin) for origin, files in self._read.items()}
        everyone = [self._helpers_of(function, frozenset()) for function in self._functions_used()]
        # Where no check can be seen to have made a call, any may have.
        unclaimed = {
            origin for origin in read if not origin.at_import and not any(_claims(one, origin) for one in set(everyone))
        }
        found = []
        for check, functions in self._functions.items():
            for function in functions:
                scripts: frozenset[Path] = frozenset()
                while True:  # a script that the check loads may load more
                    helpers = self._helpers_of(function, scripts)
                    files = merged(read[origin] for origin in read if origin in unclaimed or _claims(helpers, origin))
                    if scripts == (scripts := scripts | self._files.scripts(files)):
                        break
                found.append(self._files.record(check, helpers, files))
        return CheckSources.merged(found)

    def _without_work(self, files: Dependencies, origin: Origin) -> Dependencies:
        """With OWN as the state of what is the work of this run or an earlier one."""
        found = {}
        for name, state in files.items():
            try:
                changed = self._files.path(name).stat().st_ctime_ns > self._started
            except OSError:
                if state in (MISSING, LISTED):  # any other has gone since, as a temporary file does
                    found[name] = state
                continue
            changed &= name in self._written or not origin.at_import  # at import, the system had not answered yet
            found[name] = OWN if changed or self._files.is_as_left(name) else state
        return found


def sources_today(record: CheckSources, plan: Plan) -> CheckSources:
    """A run's helpers and data files as they are here, to be compared with its record. Nothing is imported."""
    files = _Files(plan)
    return files.shared_by_checkouts(_today(record, files, _functions(plan), {}))


def _today(
    record: CheckSources, files: "_Files", functions: Mapping[str, list[Function]], imported: Mapping[str, Path]
) -> CheckSources:
    modules = Modules(files.folder, {name: files.path(file) for name, file in record.modules.items()} | dict(imported))
    found = []
    for check in record.used.keys() & functions.keys():
        before = record.data_files(check)
        states = {
            name: OWN
            if before.get(name) == OWN or files.is_as_left(name)
            else files.portable_state(name, state, modules)
            for name, state in states_today(before, files.folder).items()
            if state != MISSING or files.is_in_repository(name)  # elsewhere, this machine may keep it in another place
        }
        scripts = files.scripts(states)
        found += [files.record(check, Helpers(function, modules, scripts), states) for function in functions[check]]
    return CheckSources.merged(found)


def _functions(plan: Plan) -> dict[str, list[Function]]:
    """By the check's name. Cases' own checks may share a name and differ in their function."""
    functions: dict[str, list[Function]] = defaultdict(list)
    for check in plan.checks:
        if check.function is not None and check.function not in functions[check.name]:
            functions[check.name].append(check.function)
    return dict(functions)


def _paths_in(value: object) -> Iterator[str]:
    """The texts that may be a file's path and nothing else."""
    if isinstance(value, str) and _PATH.fullmatch(value):
        yield value
    elif isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError, RecursionError):
            yield from _paths_in(json.loads(value))
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _paths_in(item)


def _claims(helpers: Helpers, origin: Origin) -> bool:
    return bool(origin.file) and helpers.include(Path(origin.file), origin.line)


class _Files:
    """Names files in a way that holds in every checkout, and knows which can be part of a check."""

    def __init__(self, plan: Plan) -> None:
        self.folder = plan.suite.folder.resolve()
        self._top = repository_top(self.folder)
        self._plan = plan
        workspace = (self.folder / plan.suite.workspace).resolve()
        self._workspace = None if self.folder.is_relative_to(workspace) else workspace
        self.given: set[str] = set()
        """Those that outputs name."""
        self._left: dict[str, str] = {}
        with suppress(OSError, ValueError, TypeError):
            self._left = dict(json.loads((self.folder / _WRITTEN).read_bytes()))

    def path(self, name: str | Path) -> Path:
        return Path(os.path.normpath(self.folder / name))

    def name(self, file: str | Path) -> str:
        """The path from the suite's folder, unless the two have only the root in common."""
        path = self.path(file)
        is_near = path.parts[:2] == self.folder.parts[:2]
        name = Path(os.path.relpath(path, self.folder) if is_near else path).as_posix()
        return name + "/" * str(file).endswith("/")

    def is_in_repository(self, name: str) -> bool:
        return self.path(name).is_relative_to(self._top)

    def portable_state(self, name: str, state: str, modules: Modules) -> str:
        """Code counts by its meaning, and a large file without the time at which this machine got it."""
        if name.endswith(".py") and state not in (PRESENT, MISSING, LISTED):
            return meaning(modules.at(self.path(name)).tree)
        return state.partition(" at ")[0]

    def scripts(self, files: Dependencies) -> frozenset[Path]:
        """The Python files that were not loaded by an `import` statement."""
        read = (name for name, state in files.items() if state not in (PRESENT, MISSING, LISTED, OWN))
        return frozenset(self.path(name) for name in read if name.endswith(".py") and not self._is_evidence(name))

    def record(self, check: str, helpers: Helpers, files: Dependencies) -> CheckSources:
        code = {CheckSources.CODE + name: state for name, state in helpers.hashes.items()}
        return CheckSources({check: code | files}, {name: self.name(file) for name, file in helpers.files.items()})

    def _is_evidence(self, name: str) -> bool:
        """Edits of the suite and its cases are found in their own way."""
        path, plan = self.path(name), self._plan
        in_workspace = self._workspace is not None and path.is_relative_to(self._workspace)
        return in_workspace or name in self.given or path in plan.case_files or path == plan.home.file

    def is_as_left(self, name: str) -> bool:
        return name in self._left and self._left[name] == file_state(self.path(name), self._top)

    def remember(self, written: set[str]) -> None:
        states = {name: file_state(self.path(name), self._top) for name in written if not self._is_evidence(name)}
        left = {name: state for name, state in (self._left | states).items() if state != MISSING}
        if left != self._left and (self.folder / _WRITTEN).parent.is_dir():
            with suppress(SteelyardError):
                write_text(self.folder / _WRITTEN, json.dumps(left))

    def shared_by_checkouts(self, sources: CheckSources) -> CheckSources:
        """The record as runs keep it, in which the state of evidence does not count.

        It leaves out what belongs to one machine: `.env` files, what git ignores, and hidden folders elsewhere.
        """
        names = {name for check in sources.used for name in sources.data_files(check)}
        inside = set(filter(self.is_in_repository, names))
        local = ignored(self.folder, sorted(inside)) | {name for name in names if holds_variables(Path(name))}
        local |= {name for name in names - inside if any(part[0] == "." for part in Path(name).parts if part != "..")}
        evidence = dict.fromkeys(filter(self._is_evidence, names), OWN)
        used = {
            check: {name: evidence.get(name, state) for name, state in files.items() if name not in local}
            for check, files in sources.used.items()
        }
        return CheckSources(used, sources.modules)
