"""Reading a streamed reply, as server-sent events or JSON lines, and telling whether it came whole."""

import json
import re
import time
from bisect import bisect_left
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from steelyard.core.errors import SampleError
from steelyard.formats.parts import dig

_DONE = "[DONE]"
_FAILURES = ("error", "abort", "response.failed", "RUN_ERROR")
# The event that opens a stream of Anthropic's, of OpenAI's Responses or of AG-UI, and those that may close it.
_CLOSED_BY = {
    "message_start": {"message_stop"},
    "response.created": {"response.completed", "response.incomplete"},
    "RUN_STARTED": {"RUN_FINISHED"},
}
# The Responses protocol, AG-UI and Vercel's AI SDK send thinking and tool calls under `delta`, as they do the answer.
_ASIDE = re.compile(
    r"response\.(?!output_text\.|refusal\.).+\.delta|(?:TOOL_CALL|REASONING|THINKING|STATE)_[A-Z_]+|reasoning-delta"
)
# Why a model stopped before the end of its answer, as OpenAI, Anthropic, Ollama and Gemini say it.
_STOPPED_EARLY = (
    "length",
    "max_tokens",
    "max_output_tokens",
    "model_context_window_exceeded",
    "content_filter",
    "safety",
)
_FINISH_KEYS = ("finish_reason", "finishReason")


@dataclass(frozen=True, slots=True)
class Event:
    names: set[str]
    """What it goes by: its `event:` line, and its `type` or, where its data is not JSON, that data."""
    value: Any
    seconds: float
    """From the request to this event's arrival."""
    text: str | None = None
    """In a stream of plain text, its piece of the answer."""

    @property
    def is_aside(self) -> bool:
        return any(map(_ASIDE.fullmatch, self.names))


class Stream:
    """One request's reply. Make it as the request is sent, and tell it of each chunk."""

    def __init__(self, kind: str, done: str | None, quote: Callable[[str], str], *, plain: bool = False) -> None:
        """`quote` makes a part of the reply fit for a message. The events of a `plain` stream hold bare text."""
        self._plain = plain
        self._kind = kind
        self._done = done
        self._quote = quote
        self._start = time.perf_counter()
        self._sizes = [0]
        self._seconds = [0.0]

    def arrived(self, chunk: bytes) -> None:
        self._sizes.append(self._sizes[-1] + len(chunk))
        self._seconds.append(time.perf_counter() - self._start)

    def events(self, body: bytes) -> list[Event]:
        """Raises SampleError unless the stream ended well."""
        frames = _server_sent(body) if self._kind == "sse" else _json_lines(body)
        events = [self._event(*frame) for frame in frames]
        if not events:
            start = self._quote(body.decode(errors="replace"))
            raise SampleError(f"the reply has no events (`stream: {self._kind}`): {start}")
        if missing := _missing_end(events, self._done):
            raise SampleError(f"the stream was cut short: it ended without {missing}")
        if reason := next((why for event in events for why in _reasons(event.value) if why in _STOPPED_EARLY), None):
            raise SampleError(f"the stream was cut short: the model stopped with the reason `{reason}`")
        return events

    def _event(self, name: str, data: str, end: int) -> Event:
        value, names = None, {name}
        is_piece = self._plain and name in ("", "message") and data.strip() not in (_DONE, self._done)
        try:
            value = json.loads(data)
        except (ValueError, RecursionError):
            names.add("" if is_piece else data.strip())
            is_signal = data.strip() in ("", _DONE, self._done) or (
                name not in ("", "message") and data[0] not in '{["'
            )
            if not (is_signal or is_piece):
                raise SampleError(
                    f"the stream was cut short, or is not `{self._kind}` with JSON in each event (for events of plain "
                    f"text, write `stream: sse` and no `output`): {self._quote(data)}"
                ) from None
        fields = value if isinstance(value, dict) else {}
        names |= {fields[key] for key in ("type", "event") if isinstance(fields.get(key), str)}
        if fields.get("error") or not names.isdisjoint(_FAILURES):
            raise SampleError(f"the stream reported an error: {self._quote(data)}")
        return Event(names, value, self._seconds[bisect_left(self._sizes, end)], data if is_piece else None)


def _lines(body: bytes) -> Iterator[tuple[str, int]]:
    """Each with the offset of its end. Split as bytes, since text would also split at U+2028 and its like."""
    end = 0
    for line in body.splitlines(keepends=True):
        end += len(line)
        yield line.removeprefix(BOM_UTF8).rstrip(b"\r\n").decode(errors="replace"), end


def _json_lines(body: bytes) -> Iterator[tuple[str, str, int]]:
    return (("", line, end) for line, end in _lines(body) if line.strip())


def _server_sent(body: bytes) -> Iterator[tuple[str, str, int]]:
    """Each event's name, data and end."""
    name = ""
    data: list[str] = []
    for line, end in _lines(body):
        field, _, value = line.partition(":")
        if field == "event":
            name = value.strip()
        elif field == "data":
            data.append(value.removeprefix(" "))
        elif not line and (name or data):
            yield name, "\n".join(data), end
            name, data = "", []
    if data == [_DONE]:
        yield name, _DONE, len(body)
    elif name or data:
        raise SampleError("the stream was cut short: no empty line follows its last event")


def _reasons(value: Any) -> Iterator[str]:
    """Why the model stopped, if this event says."""
    choices = dig(value, "choices") or dig(value, "candidates")
    found = [
        dig(value, "delta", "stop_reason"),
        dig(value, "done_reason"),
        dig(value, "response", "incomplete_details", "reason"),
        *(dig(one, key) for one in [value, *(choices if isinstance(choices, list) else ())] for key in _FINISH_KEYS),
    ]
    return (reason.lower() for reason in found if isinstance(reason, str))


def _missing_end(events: list[Event], done: str | None) -> str | None:
    """The end that the suite names, or that the stream's own protocol promises, if it never came."""
    names = {name for event in events for name in event.names}
    if done:
        return None if done in names else f"`{done}`"
    for opening, closing in _CLOSED_BY.items():
        if opening in names and names.isdisjoint(closing):
            return f"`{min(closing)}`"
    objects = [event.value for event in events if isinstance(event.value, dict)]
    flags = [value["done"] for value in objects if isinstance(value.get("done"), bool)]  # as Ollama sends
    if flags and not flags[-1]:
        return "`done: true`"
    choices = [dig(value, "choices") or dig(value, "candidates") for value in objects]  # OpenAI's chat, and Gemini's
    pieces = [piece for found in choices if isinstance(found, list) for piece in found if isinstance(piece, dict)]
    is_a_models = any(
        "delta" in piece or "finish_reason" in piece or dig(piece, "content", "parts") for piece in pieces
    )
    if is_a_models and _DONE not in names and not any(why for value in objects for why in _reasons(value)):
        return f"a `finish_reason` or `{_DONE}`"
    return None
