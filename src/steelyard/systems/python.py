"""The user's Python functions, as the system and as checks.

One that a suite names runs in a worker process. One that is given in code runs here, where it can use closures,
mocks and a debugger; if it hangs it is abandoned, as it cannot be ended.
"""

import asyncio
import json
import tempfile
import threading
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from contextlib import ExitStack
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from steelyard.config.checks import PythonCheck
from steelyard.config.python_source import function_source, local_modules
from steelyard.config.system import Function, TraceOptions
from steelyard.core.case import Case
from steelyard.core.output import Output
from steelyard.core.verdict import Verdict
from steelyard.systems.base import System, timeout_error
from steelyard.systems.calls import call_check, call_system
from steelyard.systems.form import LocalForm
from steelyard.systems.watching.check_watcher import CHECKS_JOURNAL, CheckSight, CheckWatcher, Origin
from steelyard.systems.watching.memory import Memory
from steelyard.systems.watching.watcher import JOURNAL, Sight, Watcher, watching
from steelyard.systems.workers import Workers

T = TypeVar("T")

_answering: ContextVar[object] = ContextVar("answering", default=None)
_read_earlier: dict[tuple[Path, object], dict[str, Sight]] = {}
"""What each function read in this process's earlier runs, and may have kept in memory since."""


class PythonForm(LocalForm[str | Callable[..., Any]]):
    key = "python"
    options_type = Function
    hashed_as_written = False

    def start(self, folder: Path, env: Mapping[str, str], timeout: float, wanted: Collection[str]) -> System:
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
