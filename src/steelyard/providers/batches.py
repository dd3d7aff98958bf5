"""One model's requests, sent together at half the price.

A call whose reply has not come yet joins the queue and raises `Queued`. Once every sample has got as far as it can, the
runner has the queue sent and awaited, and makes the same calls again. They now return as any other call does.
"""

import asyncio
import json
import logging
import math
import re
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from steelyard.config.models import ModelOptions
from steelyard.core.calls import BATCH_PRICE
from steelyard.core.errors import Queued, SampleError, SteelyardError
from steelyard.core.protocols import Request
from steelyard.core.words import counted
from steelyard.formats.parts import Tokens
from steelyard.providers.batch_apis import BATCH_APIS, NotFoundError, Status
from steelyard.providers.limits import Limiter, Retrier, TransientError
from steelyard.providers.protocols import LOWEST_MAX_TOKENS
from steelyard.providers.replies import ModelReply
from steelyard.providers.served import TOKEN_LIMITS, Conceded, ServedModel
from steelyard.providers.transport import Response
from steelyard.store.batches import Batch, StoredBatches

T = TypeVar("T")

_log = logging.getLogger("steelyard")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 30.0  # seconds between two looks at a batch
_TIMEOUT = 900  # seconds for one upload or download
_RETRIES_WHILE_WAITING = 40  # about four minutes: a wait of hours must outlast a short outage
_KEY_LENGTH = 32  # Anthropic allows 64 characters in the id of a request
_WRAPPING = 1000  # bytes around a batch's requests
_ENCODED_FILE = re.compile(rb"[A-Za-z0-9+/=]{5000,}")


@dataclass(frozen=True)
class _Line:
    """A request as it stands in a batch."""

    key: str
    conceded: Conceded
    path: str
    body: dict[str, object]
    size: int
    """In bytes, with each image or file counted as a page of text."""


class Batcher:
    def __init__(
        self,
        name: str,
        options: ModelOptions,
        model: ServedModel,
        stored: StoredBatches,
        cost_of: Callable[[Tokens], float | None],
    ) -> None:
        self._name, self._options, self._model, self._stored, self._cost_of = name, options, model, stored, cost_of
        self._api = BATCH_APIS[options.provider](model)
        self._sending = Retrier(Limiter(), retries=options.retries, timeout=_TIMEOUT)
        self._waiting = Retrier(Limiter(), retries=_RETRIES_WHILE_WAITING, timeout=_TIMEOUT)
        self._left = stored.left()
        """The batches of earlier commands that have not been collected."""
        self._sent_before = {key for batch in self._left for key in batch.keys}
        self._running: list[Batch] = []
        self._collected: list[Batch] = []
        self._queue: dict[str, _Line] = {}
        self._replies: dict[str, tuple[Response | None, Conceded]] = {}
        self._unread: set[str] = set()
        self._last_sent: set[str] = set()
        self._faults = Counter[str]()
        self._sizes: dict[str, int] = {}
        self._dearest, self._largest = 0.0, 0
        self.sends = True
        """False makes new calls live. Those that are in a batch already are still collected."""

    async def answer(self, key: str, request: Request) -> tuple[ModelReply, int] | None:
        """The reply and how often it was retried, or None if the call is to be made live. Raises Queued."""
        key, conceded = key[:_KEY_LENGTH], self._model.conceded
        if key in self._replies:
            self._unread.discard(key)
            response, conceded = self._replies[key]
            try:
                if response is None:
                    raise TransientError("the batch expired, or ended without a reply to this request")
                read = await self._model.read(request, conceded, response)
            except TransientError as error:
                if (faults := self._faults[key]) >= self._options.retries:
                    raise SampleError(f"{error}{f' ({faults + 1} attempts)' * bool(faults)}", error.raw) from None
                self._faults[key] += 1
            else:
                if isinstance(read, ModelReply):
                    self._dearest = max(self._dearest, self._cost_of(read.tokens) or 0)
                    self._largest = max(self._largest, self._sizes.get(key, 0))
                    return read, self._faults[key]
                conceded = read
            del self._replies[key]
        if not self.sends and key not in self._sent_before:
            return None
        path, body = self._model.write(request, conceded)
        size = self._sizes[key] = len(_ENCODED_FILE.sub(b"-" * 5000, json.dumps(body).encode()))
        self._queue[key] = _Line(key, conceded, path, body, size)
        raise Queued

    def choose(self, budget: float) -> float:
        """Cut the queue to the requests that are expected to fit the budget, and return what is left of it."""
        if budget < math.inf:
            for line in sorted(self._queue.values(), key=lambda line: line.key not in self._sent_before):
                if (cost := self._expected_cost(line)) <= budget or line.key in self._sent_before:
                    budget -= cost
                else:
                    del self._queue[line.key]
        return budget

    @property
    def has_queue(self) -> bool:
        return bool(self._queue)

    async def exchange(self) -> None:
        """Send the queue, and wait for the replies. What an earlier command sent is collected, not sent again."""
        queue, self._queue = self._queue, {}
        last, self._last_sent = self._last_sent, set(queue)
        if not queue:
            return
        if last and last <= self._unread and last.isdisjoint(queue):
            self.sends = False  # no call came back for its reply, so the prompts must differ each time
            return
        earlier = [batch for batch in self._left if not queue.keys().isdisjoint(batch.keys)]
        self._left = [batch for batch in self._left if batch not in earlier]
        new = [line for key, line in queue.items() if key not in self._sent_before]
        self._sent_before = {key for batch in self._left for key in batch.keys}
        self._running = list(earlier)
        try:
            self._model.open()
            for batch, path, lines in self._split(new):
                await self._start(batch, path, lines)
            for batch in list(self._running):
                await self._collect(batch, is_new=batch not in earlier)
        except SampleError as error:
            raise SteelyardError(f"a batch of model '{self._name}' could not be handled: {error}") from None

    def say_what_is_running(self) -> None:
        for batch in self._running:
            which = f"Batch {batch.id}" if batch.id else "A batch that was just being sent"
            cancel = f", or POST to {self._model.shown_url}{self._api.path_of(batch.id)}/cancel" if batch.id else ""
            _log.warning(
                f"{which} ({counted(len(batch.keys), 'request')} to model '{self._name}') goes on at the provider, and "
                f"is paid for. `steelyard run --resume` collects it. To cancel it, use the provider's console{cancel}."
            )

    async def clean_up(self, *, finished: bool) -> None:
        """Delete at the provider every batch that has nothing more to give."""
        for batch in (*self._collected, *self._left):
            is_used_up = batch in self._collected and self._unread.isdisjoint(batch.keys)
            if is_used_up or finished:
                try:
                    self._model.open()
                    await self._remove(batch)
                except (SampleError, SteelyardError) as error:  # the run's results are whole all the same
                    _log.warning(f"The files of batch {batch.id} could not be deleted at the provider: {error}")

    def _expected_cost(self, line: _Line) -> float:
        """Cautious until there are replies to go by; then as the dearest of those, or more for a larger request."""
        if self._largest:
            return BATCH_PRICE * self._dearest * max(1, line.size / self._largest)
        limits = (self._options.params.get(name) for name in TOKEN_LIMITS)
        most = next((limit for limit in limits if isinstance(limit, int)), LOWEST_MAX_TOKENS)
        return BATCH_PRICE * (self._cost_of(Tokens(line.size // 2, most)) or 0)

    def _split(self, queue: list[_Line]) -> Iterator[tuple[Batch, str, list[bytes]]]:
        """Batches within the provider's limits, each with the path and the text of its requests."""
        alike = defaultdict(list)
        for line in queue:
            alike[line.conceded, line.path].append(line)
        for (conceded, path), waiting in alike.items():
            waiting.reverse()
            while waiting:
                batch = Batch(secrets.token_hex(6), self._stored.run, time.time(), [], sorted(conceded))
                texts, room = list[bytes](), self._api.most_bytes - _WRAPPING
                while waiting and len(texts) < self._api.most_requests:
                    line = waiting[-1]
                    text = json.dumps(self._api.line(f"{batch.token}-{line.key}", path, line.body)).encode()
                    if (room := room - len(text) - 1) < 0 and texts:
                        break
                    batch.keys.append(waiting.pop().key)
                    texts.append(text)
                yield batch, path, texts

    async def _start(self, batch: Batch, path: str, lines: list[bytes]) -> None:
        tried = False

        async def create() -> str | None:
            nonlocal tried
            if tried and await self._api.find(batch):  # the last attempt arrived, though its answer did not
                return None
            tried = True
            return await self._api.create(batch, path, lines)

        self._stored.keep(batch)
        self._running.append(batch)
        try:
            batch.file = (await self._sending.call(partial(self._api.upload, batch, lines))).value
            self._stored.keep(batch)
            batch.id = (await self._sending.call(create)).value
            self._stored.keep(batch)
        except (SampleError, SteelyardError) as error:
            self._running.remove(batch)
            if isinstance(error, NotFoundError):
                self._stored.forget(batch)
                model = f"model '{self._name}' at {self._model.shown_url}"
                raise SteelyardError(f"{model} takes no batches ({error}). Give it `batch: false`.") from None
            with suppress(SampleError, SteelyardError):
                if not (tried and await self._api.find(batch)):
                    await self._remove(batch)
            raise

    async def _collect(self, batch: Batch, *, is_new: bool) -> None:
        """Wait for the batch and keep its replies. Of an earlier command's, only the successes count."""
        status, replies = Status(True, 0, ()), dict[str, Response]()
        for id in [batch.id] if batch.id else await self._patiently(partial(self._api.find, batch)):
            with suppress(NotFoundError):  # the provider no longer has it, so its requests are sent again
                status = await self._wait(id, len(batch.keys))
                replies = await self._patiently(partial(self._api.replies, status))
            if batch.file or any(name.startswith(batch.token) for name in replies):
                batch.id = id
                self._stored.keep(batch)
                break
        self._running.remove(batch)
        self._collected.append(batch)
        for key in batch.keys:
            reply = replies.get(f"{batch.token}-{key}")
            if is_new or (reply and reply.status < 300):
                self._replies[key] = reply, frozenset(batch.conceded)
                self._unread.add(key)
        if is_new and batch.id and status.refusal:
            await self._remove(batch)
            raise SteelyardError(
                f"batch {batch.id} of model '{self._name}' failed: {self._model.quote(status.refusal)}"
            )
        if is_new and batch.id and status.cancelled:
            raise SteelyardError(
                f"batch {batch.id} of model '{self._name}' was cancelled. "
                "`steelyard run --resume` collects what it had finished, and sends the rest again."
            )

    async def _wait(self, id: str, requests: int) -> Status:
        pause, told = _FIRST_PAUSE, None
        while not (status := await self._patiently(partial(self._api.status, id))).ended:
            if status.done != told:
                told = status.done
                _log.warning(f"Waiting for batch {id} of model '{self._name}': {told:,} of {requests:,} are done.")
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_PAUSE)
        return status

    async def _patiently(self, ask: Callable[[], Awaitable[T]]) -> T:
        return (await self._waiting.call(ask)).value

    async def _remove(self, batch: Batch) -> None:
        await self._sending.call(partial(self._api.remove, batch))
        self._stored.forget(batch)
