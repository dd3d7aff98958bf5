"""When a call may start, how all calls slow down when an endpoint asks, and when a failed one is tried again."""

import asyncio
import math
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Generic, NamedTuple, TypeVar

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


T = TypeVar("T")

_FIRST_WAIT = 0.25
_LONGEST_WAIT = 8.0
_LONGEST_RETRY_AFTER = 120.0


class UnreachableError(TransientError):
    """No connection could be made at all."""


class Success(NamedTuple, Generic[T]):
    value: T
    retries: int
    latency: float
    """Of the attempt that succeeded, without any time spent waiting."""


class Retrier:
    """Makes the calls to one endpoint. It takes the limiter's slots itself, so do not call it from inside one."""

    def __init__(self, limiter: Limiter, *, retries: int, timeout: float) -> None:
        self._limiter = limiter
        self._retries = retries
        self._timeout = timeout
        self._jitter = random.Random()  # our own: a user's system may have seeded the shared one
        self._down = False

    async def call(self, attempt: Callable[[], Awaitable[T]], timeout: float | None = None) -> Success[T]:
        """Repeat `attempt` while it times out or raises a TransientError. Rate limits use up no retries."""
        attempts = faults = 0
        while True:
            attempts += 1
            try:
                async with self._limiter.slot():
                    started = time.perf_counter()
                    value = await _within(timeout or self._timeout, attempt)
            except RateLimitError as error:  # the limiter does the waiting, for all callers together
                if self._limiter.out_of_patience:
                    raise SampleError(f"{error} (no call has got through for minutes)", error.raw) from None
            except TransientError as error:
                unreachable = isinstance(error, UnreachableError)
                # Once a call has waited in vain for a connection, the rest try once each until one gets through.
                if faults == self._retries or (unreachable and self._down):
                    self._down = unreachable
                    raise SampleError(f"{error}{f' ({attempts} attempts)' * (attempts > 1)}", error.raw) from None
                backoff = min(_FIRST_WAIT * 2 ** min(faults, 10), _LONGEST_WAIT) * self._jitter.uniform(0.5, 1)
                faults += 1
                await asyncio.sleep(max(error.retry_after, backoff))
            else:
                self._down = False
                return Success(value, attempts - 1, time.perf_counter() - started)


async def _within(timeout: float, attempt: Callable[[], Awaitable[T]]) -> T:
    try:
        async with asyncio.timeout(timeout):
            return await attempt()
    except TimeoutError:
        raise TransientError(f"timed out: no answer within {timeout:g} s (`timeout`)") from None


def status_error(status: int, headers: Mapping[str, str], message: str, raw: str | None = None) -> SampleError:
    """The error for a failed HTTP response, of the kind that tells a Retrier what to do with it."""
    advice = headers.get("x-should-retry")  # OpenAI's and Anthropic's SDKs obey it, whatever the status
    if advice == "false":
        return SampleError(message, raw)
    if status == 429:
        return RateLimitError(message, raw, retry_after=retry_after(headers))
    if status in (408, 409) or status >= 500 or advice == "true":
        return TransientError(message, raw, retry_after=retry_after(headers))
    return SampleError(message, raw)


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that a response asks us to wait, up to two minutes. The headers must ignore case."""
    for name, seconds in (("retry-after-ms", _milliseconds), ("retry-after", float), ("retry-after", _until)):
        with suppress(KeyError, ValueError, OverflowError):
            return min(max(0.0, seconds(headers[name])), _LONGEST_RETRY_AFTER)
    return 0


def _milliseconds(text: str) -> float:
    return float(text) / 1000


def _until(date: str) -> float:
    parsed = parsedate_tz(date)
    return mktime_tz(parsed) - time.time() if parsed else 0
