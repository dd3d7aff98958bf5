"""Cutting a reply of server-sent events or JSON lines into events. `formats/events.py` says what they mean."""

import json
import time
from codecs import BOM_UTF8
from collections.abc import Callable, Mapping

from steelyard.core.case import as_text
from steelyard.core.errors import SampleError
from steelyard.formats.events import DONE, Event, answer_events, early_stop, missing_end, unknown_events
from steelyard.formats.parts import shape_of
from steelyard.systems.replies import JsonPath


class Stream:
    """One request's reply. Make it as the request is sent, and tell it of each chunk."""

    def __init__(self, kind: str, done: str | None, quote: Callable[[str], str], *, plain: bool = False) -> None:
        """`quote` makes a part of the reply fit for a message. The events of a `plain` stream hold bare text."""
        self._plain = plain
        self._kind = kind
        self._done = done
        self._quote = quote
        self._start = time.perf_counter()
        self._seconds = 0.0
        self._unread = bytearray()
        """The line that has not ended yet."""
        self._after_return = False
        self._name = ""
        self._data: list[str] = []
        self._events: list[Event] = []
        self._fault: str | None = None
        self._is_over = False

    def arrived(self, chunk: bytes) -> bool:
        """Read a chunk, and say whether the stream has come to its `done`. A server may keep the connection open."""
        self._seconds = time.perf_counter() - self._start
        rest = chunk.removeprefix(b"\n") if self._after_return else chunk  # a CRLF that two chunks share
        self._after_return = chunk.endswith(b"\r")
        for line in rest.splitlines(keepends=True):  # as bytes, since text would also split at U+2028 and its like
            self._unread += line
            if line.endswith((b"\r", b"\n")):
                self._end_line()
        return self._is_over

    def events(self, body: bytes) -> list[Event]:
        """Those up to the stream's `done`. Raises SampleError unless it ended well."""
        if self._unread:
            self._end_line()
        if self._data == [DONE]:
            self._end_event()
        if self._fault:
            raise SampleError(self._fault)
        if (self._name or self._data) and not self._is_over:
            raise SampleError("the stream was cut short: no empty line follows its last event")
        if not (events := self._events):
            start = self._quote(body.decode(errors="replace"))
            raise SampleError(f"the reply has no events (`stream: {self._kind}`): {start}")
        if reason := early_stop(events):
            raise SampleError(f"the stream was cut short: the model stopped with the reason `{self._quote(reason)}`")
        if missing := (None if self._is_over else f"`{self._done}`") if self._done else missing_end(events):
            raise SampleError(f"the stream was cut short: it ended without {missing}")
        return events

    def _end_line(self) -> None:
        line = self._unread.removeprefix(BOM_UTF8).rstrip(b"\r\n").decode(errors="replace")
        self._unread.clear()
        field, _, value = line.partition(":")
        if self._kind == "jsonl":
            self._data += [line] * bool(line.strip())
        elif field == "event":
            self._name = value.strip()
        elif field == "data":
            self._data.append(value.removeprefix(" "))
        if (self._kind == "jsonl" or not line) and (self._name or self._data):
            self._end_event()

    def _end_event(self) -> None:
        name, data = self._name, "\n".join(self._data)
        self._name, self._data = "", []
        if self._is_over or self._fault:
            return
        value, names = None, {name}
        is_piece = self._plain and name in ("", "message") and data.strip() not in (DONE, self._done)
        try:
            value = json.loads(data)
        except (ValueError, RecursionError):
            names.add("" if is_piece else data.strip())
            is_signal = data.strip() in ("", DONE, self._done) or (name not in ("", "message") and data[0] not in '{["')
            if not (is_signal or is_piece):
                self._fault = (
                    f"the stream was cut short, or is not `{self._kind}` with JSON in each event (for events of plain "
                    f"text, write `stream: sse` and no `output`): {self._quote(data)}"
                )
        fields = value if isinstance(value, dict) else {}
        names |= {fields[key] for key in ("type", "event") if isinstance(fields.get(key), str)}
        event = Event(names, value, self._seconds, data if is_piece else None)
        if event.reports_error:
            self._fault = f"the stream reported an error: {self._quote(data)}"
        self._events.append(event)
        self._is_over = (self._done or DONE) in names


def answer_pieces(
    events: list[Event], paths: Mapping[str, JsonPath], done: str | None, quote: Callable[[str], str]
) -> list[tuple[str, Event]]:
    """The pieces of the answer, each with its event. An event that another of the `paths` reads is understood."""

    def error(message: str) -> SampleError:
        return SampleError(f"{message}: {quote(as_text([event.value for event in events]))}")

    if (path := paths.get("output")) is None:
        pieces = [(event.text, event) for event in events if event.text is not None]
        if not pieces or any(isinstance(event.value, dict) and event.value for _, event in pieces):
            raise error("the events are not unnamed pieces of plain text, so `output` must give the path to them")
        return pieces
    others = [other for name, other in paths.items() if name != "output"]
    for event in unknown_events(events):
        if done not in event.names and not any(other.all(event.value) for other in others):
            met = quote(shape_of(event.value))
            raise SampleError(f"the stream has an event {met}, which could not be read in the protocol of the others")
    found = [(piece, event) for event in answer_events(events) for piece in path.all(event.value)]
    if all(piece is None for piece, _ in found):
        raise error(f"no event of the stream has anything at {path.text}")
    if odd := [piece for piece, _ in found if not isinstance(piece, str | None)]:
        raise SampleError(f"a piece of the stream at {path.text} is not text: {quote(as_text(odd[0]))}")
    return [(piece, event) for piece, event in found if piece is not None]
