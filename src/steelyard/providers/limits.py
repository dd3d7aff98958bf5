"""How many calls may be in flight, how often one may start, and how all of them slow down when asked to."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from steelyard.core.errors import SampleError

_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 20.0


class TransientError(SampleError):
    """A fault that another attempt may not meet."""

    def __init__(self, message: str, raw: str | None = None, *, retry_after: float = 0) -> None:
        super().__init__(message, raw)
        self.retry_after = retry_after
        """The seconds that the endpoint asked us to wait."""


class RateLimitError(TransientError):
    """The endpoint asks for fewer calls. Raised inside a slot, it slows every caller."""


class Limiter:
    """Lets calls start in the order in which they came. None is no limit."""

    def __init__(
        self, concurrency: int | None = None, requests_per_minute: float | None = None, *, patience: float = 180
    ) -> None:
        self._ceiling = self._allowed = concurrency or math.inf
        self._spacing = 60 / requests_per_minute if requests_per_minute else 0
        self._patience = patience
        self._in_flight = 0
        self._next_start = 0.0
        self._pause = _FIRST_PAUSE
        self._slowed_at = -math.inf
        self._refused_since: float | None = None
        self._turn = asyncio.Lock()
        self._freed = asyncio.Event()

    @property
    def out_of_patience(self) -> bool:
        """Whether the endpoint has let no call through for so long that waiting is of no more use."""
        return self._refused_since is not None and time.monotonic() - self._refused_since > self._patience

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        """Wait until a call may start, and hold its place until it ends."""
        started = await self._admit()
        try:
            yield
        except RateLimitError as error:
            self._slow_down(started, error.retry_after)
            raise
        else:
            self._recover()
        finally:
            self._in_flight -= 1
            self._freed.set()

    async def _admit(self) -> float:
        async with self._turn:
            while True:
                now = time.monotonic()
                if self._in_flight + 1 > self._allowed:
                    self._freed.clear()
                    await self._freed.wait()
                elif now < self._next_start:
                    await asyncio.sleep(self._next_start - now)
                else:
                    self._in_flight += 1
                    self._next_start = now + self._spacing
                    return now

    def _slow_down(self, started: float, retry_after: float) -> None:
        if self.out_of_patience:
            return
        now = time.monotonic()
        self._refused_since = self._refused_since or now
        self._next_start = max(self._next_start, now + retry_after)
        if started > self._slowed_at:  # calls that were in flight together are one signal, not many
            self._slowed_at = now
            self._allowed = max(1, min(self._allowed, self._in_flight) * 2 / 3)
            self._next_start = max(self._next_start, now + self._pause)
            self._pause = min(self._pause * 2, _LONGEST_PAUSE)

    def _recover(self) -> None:
        self._allowed = min(self._ceiling, self._allowed + 0.5)
        self._pause = _FIRST_PAUSE
        self._refused_since = None
