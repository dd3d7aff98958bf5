"""A session: the models, the cache, the masking and the limit on concurrency that one command's calls share."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from types import TracebackType
from typing import Any, Protocol, Self, TypeVar

from steelyard.config.models import ModelOptions
from steelyard.config.plan import Plan, masker_for
from steelyard.config.suite_file import LoadedSuite
from steelyard.core.calls import Call, keeping_ledger
from steelyard.core.errors import Queued, SteelyardError
from steelyard.core.protocols import Cache, Provider
from steelyard.core.secrets import Masker
from steelyard.providers.model import Models
from steelyard.runner.tasks import share_out

Progress = Callable[[int, int], None]
"""Told how many samples are done, and of how many."""


class _Closable(Protocol):
    async def aclose(self) -> None: ...


T = TypeVar("T")
C = TypeVar("C", bound=_Closable)


class Session:
    """Use it with `async with`. On leaving, it closes what it owns and masks the secrets in a SteelyardError."""

    def __init__(
        self,
        models: Mapping[str, ModelOptions | Provider],
        env: Mapping[str, str],
        folder: Path,
        masker: Masker,
        *,
        concurrency: int = 1,
        cache: Cache | None = None,
    ) -> None:
        self.masker = masker
        self.cache: Cache = cache or _NoCache()
        self.slots = asyncio.Semaphore(concurrency)
        """One is held for each call in flight, be it to the system or to a check."""
        self._concurrency = concurrency
        self._owned = AsyncExitStack()
        self.models = self.own(Models(models, env=env, folder=folder, cache=cache))

    @classmethod
    def of(cls, loaded: Plan | LoadedSuite, *, concurrency: int | None = None, cache: Cache | None = None) -> Self:
        """A suite's session. With no cache, every call is made afresh and none is kept."""
        suite = loaded.suite
        masker = loaded.masker if isinstance(loaded, Plan) else masker_for(loaded)
        concurrency = concurrency or suite.concurrency
        return cls(suite.models, loaded.environment.values, suite.folder, masker, concurrency=concurrency, cache=cache)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        await self._owned.aclose()
        if isinstance(error, SteelyardError) and (masked := self.masker.text(str(error))) != str(error):
            raise SteelyardError(masked) from None

    def own(self, resource: C) -> C:
        """Have it closed with the session."""
        self._owned.push_async_callback(resource.aclose)
        return resource

    async def each(
        self, jobs: Sequence[T], do: Callable[[T], Awaitable[None]], progress: Progress | None = None
    ) -> None:
        """Do all the jobs, as many at a time as the concurrency allows. The first to raise cancels the rest."""
        done = 0

        async def work(waiting: Iterator[T]) -> None:
            nonlocal done
            for job in waiting:
                await do(job)
                done += 1
                if progress:
                    progress(done, len(jobs))
                await asyncio.sleep(0)  # cached replies never wait, and Ctrl-C must still be heard

        await share_out(jobs, work, min(self._concurrency, len(jobs)))

    async def ask(
        self, question: Callable[[], Awaitable[T]], case_id: str, repeat: int = 0
    ) -> tuple[T | Exception, list[Call]]:
        """The result or what went wrong with it, and the calls made. A fault that would spoil every call is raised."""
        with keeping_ledger(case_id, repeat) as ledger:
            try:
                async with self.slots:
                    return await question(), ledger.calls
            except Exception as error:
                if isinstance(error, SteelyardError) and not isinstance(error, Queued):
                    raise
                return error, ledger.calls


class _NoCache:
    def of(self, source: object) -> Self:
        return self

    def discard(self) -> None:
        pass

    def get(self, key: str) -> None:
        return None

    def put(self, key: str, value: Any, *, this_run_only: bool = False) -> None:
        pass
