"""The user's Python functions, as the system and as checks.

One that a suite names runs in a worker process. One that is given in code runs here, where it can use closures,
mocks and a debugger; if it hangs it is abandoned, as it cannot be ended.
"""

import asyncio
import json
import sys
import tempfile
import threading
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, TypeVar

from steelyard.config.checks import PythonCheck
from steelyard.config.python_source import function_source, local_modules
from steelyard.config.system import Function, TraceOptions
from steelyard.core.case import Case
from steelyard.core.hashes import short_digest
from steelyard.core.output import Output
from steelyard.core.verdict import Verdict
from steelyard.systems.base import System, timeout_error
from steelyard.systems.calls import call_check, call_system
from steelyard.systems.check_watcher import CHECKS_JOURNAL, CheckSight, CheckWatcher, Origin
from steelyard.systems.form import LocalForm
from steelyard.systems.watcher import JOURNAL, Sight, Watcher, is_installed, watching
from steelyard.systems.workers import Workers

T = TypeVar("T")

_answering: ContextVar[object] = ContextVar("answering", default=None)
_read_earlier: dict[tuple[Path, object], dict[str, Sight]] = {}
"""What each function read in this process's earlier runs, and may have kept in memory since."""


class PythonForm(LocalForm[str | Callable[..., Any]]):
    key = "python"
    options_type = Function
    hashed_as_written = False

    def start(self, folder: Path, env: Mapping[str, str], timeout: float) -> System:
        if isinstance(self.options, str):
            return _InWorker(self.options, folder, env, timeout)
        return _InThisProcess(self.options, folder, env, timeout)

    @property
    def function(self) -> str | Callable[..., Any]:
        return self.options

    def source(self) -> object:
        return self.options if isinstance(self.options, str) else getattr(self.options, "__qualname__", None)

    def settings(self, folder: Path) -> dict[str, Any]:
        return {self.key: self.options if isinstance(self.options, str) else function_source(self.options, folder)}

    def files(self, folder: Path) -> Iterable[Path]:
        return local_modules(folder, self.options) if isinstance(self.options, str) else ()


class FunctionSystem(System):
    def __init__(
        self, function: str | Callable[..., Any], folder: Path, env: Mapping[str, str], timeout: float
    ) -> None:
        self._function = function
        self._timeout = timeout
        self._workers = Workers([function] if isinstance(function, str) else [], folder, env)
        self._trace_wait: float | None = None

    def traced(self, options: TraceOptions) -> System:
        self._trace_wait = options.wait
        return self

    async def answer(self, case: Case) -> Output:
        if not isinstance(self._function, str):
            return await _within(self._timeout, call_system(self._function, case, self._trace_wait))
        message = {"function": self._function, "trace_wait": self._trace_wait, "case": case.to_json()}
        return Output(**await self._workers.call(message, self._timeout, under_test=True))

    async def check_ready(self) -> None:
        if isinstance(self._function, str):
            await self._workers.start()

    async def aclose(self) -> None:
        await self._workers.aclose()


class _Journal:
    """The file that a worker writes its sights to."""

    def __init__(self) -> None:
        self._file = tempfile.NamedTemporaryFile(prefix="steelyard-", buffering=0)  # noqa: SIM115
        self.name = self._file.name
        self._unread = b""

    def new_entries(self) -> list[Any]:
        self._unread += b"" if self._file.closed else self._file.read()
        *lines, self._unread = self._unread.split(b"\n")
        return [json.loads(line) for line in lines]

    def close(self) -> None:
        if not self._file.closed:
            self._unread += self._file.read()
            self._file.close()


class _InWorker(FunctionSystem):
    def __init__(self, function: str, folder: Path, env: Mapping[str, str], timeout: float) -> None:
        self._journal = _Journal()
        super().__init__(function, folder, {**env, JOURNAL: self._journal.name}, timeout)

    def sights(self) -> list[Sight]:
        return list(map(tuple, self._journal.new_entries()))

    async def aclose(self) -> None:
        await super().aclose()
        self._journal.close()


class _InThisProcess(FunctionSystem):
    """Its modules were imported before anyone watched, so what they hold in memory stands for what they read."""

    def __init__(self, function: Callable[..., Any], folder: Path, env: Mapping[str, str], timeout: float) -> None:
        super().__init__(function, folder, env, timeout)
        self._sights: list[Sight] = []
        self._others = set(threading.enumerate())
        self._watcher = Watcher(folder, self._sights.append, self._is_the_system)
        self._watch: ExitStack | None = None
        self._earlier = _read_earlier.setdefault((folder, getattr(function, "__code__", type(function))), {})

    def _is_the_system(self) -> bool:
        """A thread that the function starts does not inherit its context."""
        return _answering.get() is self or threading.current_thread() not in self._others

    async def answer(self, case: Case) -> Output:
        if self._watch is None:
            self._watch = ExitStack()
            self._watch.enter_context(watching(self._watcher))
            for file in Memory(self._function).files:
                self._watcher.note("read", file)
        token = _answering.set(self)
        try:
            return await super().answer(case)
        finally:
            _answering.reset(token)

    def sights(self) -> list[Sight]:
        new = [self._sights.pop(0) for _ in range(len(self._sights))]
        self._earlier.update({sight[1]: sight for sight in new if sight[0] == "read"})
        return new

    def remembered(self) -> list[Sight]:
        return list(self._earlier.values())

    async def aclose(self) -> None:
        if self._watch:
            self._watch.close()
        await super().aclose()


class Memory:
    """The user's code and plain data that a function can reach, as they are in this process."""

    def __init__(self, function: object) -> None:
        self.files: set[str] = set()
        self._parts: list[str] = []
        visited: dict[int, object] = {}
        waiting = [function]
        while waiting:
            value = waiting.pop()
            if isinstance(value, str | bytes | int | float | Path):
                self._parts.append(repr(value))
            elif id(value) not in visited:
                visited[id(value)] = value
                with suppress(Exception):  # a proxy may raise anything when it is looked into
                    waiting += self._within(value)

    def hash(self) -> str:
        return short_digest(self._parts)

    def _within(self, value: object) -> Iterator[object]:
        if isinstance(value, dict):
            yield from (part for item in list(value.items()) for part in item)
        elif isinstance(value, list | tuple):
            yield from value
        elif isinstance(value, set | frozenset):
            yield from sorted(item for item in value if isinstance(item, str))
        elif isinstance(value, partial):
            yield from (value.func, value.args, value.keywords)
        elif isinstance(value, MethodType):
            yield from (value.__func__, value.__self__)
        elif isinstance(value, CodeType):
            yield from (value.co_code, value.co_names, value.co_consts)
        elif isinstance(value, FunctionType) and self._is_users(value.__globals__.get("__name__")):
            yield from (value.__code__, value.__defaults__, value.__kwdefaults__)
            # A module that the function imports for itself is not among its globals.
            yield from (value.__globals__.get(name, sys.modules.get(name)) for name in _names(value.__code__))
            for cell in value.__closure__ or ():
                with suppress(ValueError):  # not assigned yet
                    yield cell.cell_contents
        elif isinstance(value, ModuleType | type):
            if self._is_users(value.__name__ if isinstance(value, ModuleType) else value.__module__):
                yield from (item for name, item in vars(value).items() if name[:2] != "__" or callable(item))
                yield getattr(value, "__bases__", None)
        elif self._is_users(type(value).__module__):
            yield from (type(value), getattr(value, "__dict__", None))
        else:  # a library's object, such as a template: its own texts, and the function that it decorates
            own = getattr(value, "__dict__", {})
            yield from (item for name, item in own.items() if name[0] != "_" and isinstance(item, str))
            yield from (own.get("__wrapped__"), getattr(value, "__func__", None))

    def _is_users(self, module: str | None) -> bool:
        file = getattr(sys.modules.get(module or ""), "__file__", None)
        if not isinstance(file, str):
            return module == "__main__" or module not in sys.modules
        if not is_installed(file):
            self.files.add(file)
        return not is_installed(file)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


class CheckFunctions:
    """The functions of a suite's Python checks, which are watched while they run."""

    def __init__(self, functions: Collection[str | Callable[..., Any]], folder: Path, env: Mapping[str, str]) -> None:
        self._named = sorted({function for function in functions if isinstance(function, str)})
        self._journal = _Journal()
        self._workers = Workers(self._named, folder, {**env, CHECKS_JOURNAL: self._journal.name})
        self._sights: list[CheckSight] = []
        self._watcher = CheckWatcher(folder, self._sights.append, lambda: _answering.get() is self)
        self._watch = ExitStack()
        if any(map(callable, functions)):
            self._watch.enter_context(watching(self._watcher))
            self._watcher.note_modules()

    async def start(self) -> None:
        """Raises SteelyardError if a function cannot be imported."""
        if self._named:
            await self._workers.start()

    async def grade(self, check: PythonCheck, case: Case, output: Output) -> Verdict:
        output = check.part_of(output)
        if isinstance(check.call, str):
            message = {"function": check.call, "case": case.to_json(), "output": output.to_json(), "args": check.args}
            return Verdict.from_json(await self._workers.call(message, check.timeout))
        token = _answering.set(self)
        try:
            return await _within(check.timeout, call_check(check.call, case, output, check.args))
        finally:
            _answering.reset(token)
            self._watcher.note_modules()

    def sights(self) -> list[CheckSight]:
        """What they were seen to use since this was last asked."""
        here = [self._sights.pop(0) for _ in range(len(self._sights))]
        entries = self._journal.new_entries()
        return here + [CheckSight(action, name, state, Origin(*origin)) for action, name, state, origin in entries]

    async def aclose(self) -> None:
        self._watch.close()
        await self._workers.aclose()
        self._journal.close()


async def _within(seconds: float, call: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(seconds):
            return await asyncio.ensure_future(call)  # a task, so its context variables reach no other case
    except TimeoutError:
        raise timeout_error(seconds) from None
