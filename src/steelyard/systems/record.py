"""`record_call`: the model, tokens and cost of a call that the user's own code made."""

import asyncio
import inspect
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from steelyard.core.calls import UNREAD, Call, Ledger, current_ledger
from steelyard.formats import gemini
from steelyard.formats.langchain import unwrapped
from steelyard.formats.parts import Tokens, dig
from steelyard.formats.reasons import reasons_in
from steelyard.formats.replies import read_model, read_usage
from steelyard.providers.cost import estimated_call, list_prices
from steelyard.systems.threads import possible_work

Response = TypeVar("Response")

FROM_UNKNOWN_THREAD = (
    f"{UNREAD} a call from a thread that it cannot tie to one sample, so tokens and cost are too low. "
    "Use a ThreadPoolExecutor, or start the thread with contextvars.copy_context().run."
)
_NO_USAGE = (
    f"{UNREAD} a stream that gave no token counts. Read the stream that record_call returns to its end, "
    'and ask OpenAI for them with stream_options={"include_usage": True}.'
)
_ANTHROPIC_EVENTS = ("message_start", "message_delta", "message_stop", "content_block_", "ping")
_adding = threading.Lock()


def record_call(response: Response) -> Response:
    """Note the model, tokens and cost of a response, a LangChain message or a stream, and return it.

    Outside a run it does nothing, and it never raises, so it can stay in production code.
    """
    ledger, works = current_ledger(), possible_work()
    if ledger is not current_ledger():  # with no ledger in this context, each is a new one
        if len(works) != 1:
            for work in works:
                work.missed_a_call = True
            return response
        ledger = works[0].ledger
    try:
        recorded: Response = _record(response, ledger, works[0].streams if len(works) == 1 else {})
    except Exception:
        _add(ledger, _unread(response))
        return response
    return recorded


def _record(response: Any, ledger: Ledger, streams: dict[object, "_Stream"]) -> Any:
    if isinstance(dig(response, "model"), str) and not _is_chunk(
        response
    ):  # first, since a mock has every other attribute too
        _add(ledger, _call(*_read(response)))
        return response
    body = _body(response)
    if isinstance(inner := getattr(body, "_iterator", None), Iterator | AsyncIterator):
        body._iterator = _Stream(ledger).tap(inner)  # an SDK's stream, which keeps its type and its methods
    elif inspect.isgenerator(body) or inspect.isasyncgen(body):
        return _Stream(ledger).tap(body)
    else:
        for part in _parts(body):
            if _is_chunk(part):
                _stream_of(part, ledger, streams).read(part)
            else:
                model, tokens = _read(part)
                _add(ledger, _call(model, tokens) if model or tokens.total is not None else _unread(response))
    return response


def _body(response: Any) -> Any:
    """What is inside an SDK's raw response, or an HTTP library's."""
    if hasattr(response, "http_response"):
        # `parse` keeps its result, so the caller gets the same object.
        return response.http_response.json() if inspect.iscoroutinefunction(response.parse) else response.parse()
    return response.json() if hasattr(response, "status_code") else response


def _parts(body: Any) -> list[Any]:
    """The replies in a list or in LangGraph's state. Those before the user's last message are from earlier turns."""
    if isinstance(body, dict) and "usage" not in body and "model" not in body:
        body = body.get("messages") or body.get("raw") or body
    if not isinstance(body, list | tuple):
        return [unwrapped(body)]
    body = list(map(unwrapped, body))
    start = max((place for place, item in enumerate(body) if dig(item, "type") == "human"), default=-1)
    return [item for item in body[start + 1 :] if dig(item, "type") not in ("tool", "system")] or [None]


def _read(reply: Any) -> tuple[str | None, Tokens]:
    return read_model(reply), read_usage(reply)


def _call(model: str | None, tokens: Tokens) -> Call:
    """At the list price. The runner, which knows the suite, applies its `price`."""
    return estimated_call(model, tokens, list_prices(model) if model else None)


def _unread(response: object) -> Call:
    advice = "Pass it the whole response, message or stream, after any `await`."
    return Call(notes=(f"{UNREAD} a {type(response).__name__} in which it found no model and no tokens. {advice}",))


def _add(ledger: Ledger, call: Call) -> int:
    with _adding:
        ledger.calls.append(call)
        return len(ledger.calls) - 1


def _is_chunk(part: Any) -> bool:
    kind = str(dig(part, "type"))
    return bool(_stream_id(part)) or kind.startswith(("AIMessageChunk", "response.", *_ANTHROPIC_EVENTS))


def _stream_id(chunk: Any) -> object:
    """OpenAI's chat chunks name their stream, and so do Gemini's, whose whole reply looks like a last chunk."""
    if dig(chunk, "object") == "chat.completion.chunk":
        return dig(chunk, "id") or _reader()
    return id if isinstance(id := gemini.field(chunk, "response_id"), str) and dig(chunk, "candidates") else None


def _reader() -> object:
    with suppress(RuntimeError):
        return asyncio.current_task()
    return threading.get_ident()


def _stream_of(chunk: Any, ledger: Ledger, streams: dict[object, "_Stream"]) -> "_Stream":
    """A chunk that does not name its stream belongs to the one that this task or thread read last."""
    key = _stream_id(chunk) or _reader()
    if key not in streams or dig(chunk, "type") in ("message_start", "response.created"):
        streams[key] = _Stream(ledger)
    is_last = dig(chunk, "chunk_position") == "last" or (dig(chunk, "candidates") and any(reasons_in(chunk)))
    return streams.pop(key) if is_last else streams[key]


class _Stream:
    """One call, whose entry in the ledger is brought up to date as its chunks are read."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._place = _add(ledger, Call(notes=(_NO_USAGE,)))
        self._model: str | None = None
        self._tokens = Tokens()

    def tap(self, chunks: Any) -> Any:
        return self._tap_async(chunks) if isinstance(chunks, AsyncIterator) else self._tap(chunks)

    def _tap(self, chunks: Iterator[Any]) -> Iterator[Any]:
        for chunk in chunks:
            self.read(chunk)
            yield chunk

    async def _tap_async(self, chunks: AsyncIterator[Any]) -> AsyncIterator[Any]:
        async for chunk in chunks:
            self.read(chunk)
            yield chunk

    def read(self, chunk: Any) -> None:
        with suppress(Exception):  # the note then stays
            kind = dig(chunk, "type")
            model, tokens = _read(dig(chunk, "message") or dig(chunk, "response") or dig(chunk, "chunk") or chunk)
            if kind == "message_start":  # its count of the output is only a beginning
                tokens = tokens._replace(output=None)
            pairs = zip(self._tokens, tokens, strict=True)
            # LangChain's counts are to be added up; the providers' are running totals.
            join = sum if kind == "AIMessageChunk" else max
            self._tokens = Tokens(*(None if pair == (None, None) else join(n or 0 for n in pair) for pair in pairs))
            self._model = model or self._model
            notes = (_NO_USAGE,) if self._tokens.total is None else ()
            self._ledger.calls[self._place] = replace(_call(self._model, self._tokens), notes=notes)
