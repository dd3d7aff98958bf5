"""One request in a log. Each part is read when it is first asked for, and every text comes out masked."""

import math
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from statistics import fmean
from typing import Any

from steelyard.core.case import Case, as_text, read_flag
from steelyard.core.errors import InputError
from steelyard.core.hashes import short_digest
from steelyard.core.output import Output, read_output
from steelyard.datasets.cells import read_cell
from steelyard.datasets.table import Row, id_text
from steelyard.files.json import BadJson
from steelyard.logs.columns import ABSENT, EVIDENCE, Layout, decoded, value_at
from steelyard.logs.exchange import Chat, answer_fields, as_chat, question_in, split_chat, unwrapped

_LIKED = re.compile(r"(thumbs?[ _-]?)?up|good|positive|liked?|helpful|pass|right|correct|👍.?")
_DISLIKED = re.compile(r"(thumbs?[ _-]?)?down|bad|negative|disliked?|(un|not[ _-]?)helpful|fail|wrong|incorrect|👎.?")
_NOTHING = ("", "n/a", "null", "none", "nan", "-")
_NOBODY = (*_NOTHING, "anonymous", "anon", "guest", "unknown", "undefined", "default")
_NUMBERS = ("tokens", "cost", "latency", "latency_ms")


class LogRow:
    """A question, the answer that production gave, and what else was logged about them.

    A part that cannot be read raises an `InputError` that names the line.
    """

    def __init__(self, record: Row, layout: Layout, mask: Callable[[Any], Any], *, unwrap: bool) -> None:
        self.record = record
        """As it stands in the file, with its path and line. Nothing in it is masked."""
        self.layout = layout
        self._mask, self._unwrap = mask, unwrap
        self.unmasked_input, self._reply = self.read_input(self.raw("input"), unwrap=unwrap)

    def read_input(self, value: Any, *, unwrap: bool) -> tuple[Any, Chat]:
        """Split a logged input into what was asked and any messages that answer it."""
        opened = decoded(value)
        # A user may type JSON or quotes. So a plain log's text is opened only if it holds a chat or was encoded twice.
        twice = isinstance(opened, str) and opened is not value and str(self.raw("output")).startswith('"')
        chat = opened is not value and (
            as_chat(opened) or (isinstance(opened, dict) and as_chat(opened.get("messages")))
        )
        self._encoded = bool(self.layout.export.tool or twice)
        asked, reply = split_chat(opened if self._encoded or chat or unwrap else value)
        return unwrapped(asked) if unwrap else asked, reply

    def unmasked(self) -> "LogRow":
        """The same row with nothing masked, for checks that look for leaks. Never store, show or send its texts."""
        return LogRow(self.record, self.layout, lambda value: value, unwrap=self._unwrap)

    def raw(self, field: str) -> Any:
        """Return what the column for a field holds, unmasked; None if there is no such column or it is blank."""
        value = value_at(self.record.fields, column) if (column := self.layout.columns.get(field)) else None
        return None if value is ABSENT or (isinstance(value, str) and not value.strip()) else value

    def column(self, name: str) -> Any:
        """Return what any column or dotted path holds, masked; None if the row lacks it."""
        value = value_at(self.record.fields, name)
        return None if value is ABSENT else self._mask(value)

    @cached_property
    def id(self) -> str:
        """The log's own id, which several rows may share. If it is missing or personal, a hash of the row."""
        own = id_text(self.raw("id"))
        return own if isinstance(own, str) and self._mask(own) == own else short_digest(self.record.fields)

    @cached_property
    def input(self) -> Any:
        """What the system was given. A chat ends with the user's last message."""
        return self._mask(self.unmasked_input)

    @cached_property
    def question(self) -> str:
        """The input as one text, by which rows are grouped."""
        return question_in(self.input)

    @cached_property
    def case(self) -> Case:
        return Case(id=self.id, input=self.input, tags=self.tags)

    @cached_property
    def output(self) -> Output:
        """The answer and its evidence. A row with no answer gives an output with an `error`."""
        logged = self.raw("output")
        if self._encoded or (isinstance(logged, str) and as_chat(decoded(logged))):
            logged = decoded(logged)
        fields = ({"messages": self._reply} if self._reply else {}) | answer_fields(logged) | self._evidence()
        fields = {name: value for name, value in fields.items() if value is not None}
        if fields.keys().isdisjoint(("output", "messages", "error")):
            blank = isinstance(value_at(self.record.fields, self.layout.columns.get("output", "")), str)
            fields |= {"output": ""} if blank else {"error": "the log has no answer for it"}
        return read_output(self._mask(fields))

    def _evidence(self) -> dict[str, Any]:
        found = {field: value for field in EVIDENCE if (value := self.raw(field)) is not None}
        for field, value in found.items():
            if field in _NUMBERS:
                found[field] = self._number(field, value)
            elif field == "error":
                found[field] = None if read_flag(value) is False else value
            elif field != "model" and isinstance(value, str):
                found[field] = self._items(field, value)
        if (milliseconds := found.pop("latency_ms", None)) is not None:
            found["latency"] = milliseconds / 1000
        elif self.raw("end_time") and self.time:  # its unit, unlike that of a column named `latency`, is certain
            found["latency"] = max((self._time("end_time") - self.time).total_seconds(), 0)
        if failure := self.layout.export.failure:
            states = [str(value_at(self.record.fields, column)) for column in failure[0].split()]
            if any(state.endswith("ERROR") for state in states):
                found["error"] = self.column(failure[1]) or "the request failed"
        return {field: value for field, value in found.items() if value is not None}

    @cached_property
    def time(self) -> datetime | None:
        """When it was asked, with its zone. A time that names no zone is in UTC."""
        return None if self.raw("time") is None else self._time("time")

    @cached_property
    def user(self) -> str | None:
        """A hash that is the same for all of one user's rows. None for a placeholder, such as `anonymous`."""
        user = self.raw("user")
        user = user.get("id", user) if isinstance(user, dict) else user
        name = as_text(id_text(user))
        return None if name.strip().casefold() in _NOBODY else short_digest(name)

    @property
    def has_input(self) -> bool:
        return self.unmasked_input not in (None, [], {}) and bool(str(self.unmasked_input).strip())

    @property
    def has_failed(self) -> bool:
        """Whether the log itself says so."""
        return "error" in self._evidence()

    @cached_property
    def tags(self) -> list[str]:
        """An object under `tags` holds settings, such as the user's id, and gives none."""
        tags = self.raw("tags")
        if tags is None or isinstance(decoded(tags), dict):
            return []
        tags = self._items("tags", tags) if isinstance(tags, str) else tags
        return [self._mask(as_text(tag)) for tag in (tags if isinstance(tags, list) else [tags]) if tag is not None]

    @cached_property
    def feedback(self) -> float | None:
        """What the user thought: a rating as it was logged, 1 for a thumb up and 0 for one down."""
        return read_feedback(self.raw("feedback"))

    def _items(self, field: str, cell: str) -> Any:
        if field == "context" and not self.record.from_table:
            return cell
        try:
            return read_cell("context" if field == "context" else "tags", cell)
        except BadJson as error:
            raise self._fault(field, str(error)) from error

    def _number(self, field: str, value: Any) -> float | None:
        if str(value).strip().casefold() in _NOTHING:
            return None
        if (number := _as_number(value)) is None:
            raise self._fault(field, f"is {self._mask(value)!r:.40}. Write a plain number, such as 1200 or 2.5.")
        return number

    def _time(self, field: str) -> datetime:
        if (time := read_time(self.raw(field))) is None:
            forms = "Write it as 2025-03-31T14:00:00Z, or as seconds since 1970."
            raise self._fault(field, f"is {self._mask(self.raw(field))!r:.40}, which is not read as a time. {forms}")
        return time

    def _fault(self, field: str, problem: str) -> InputError:
        return InputError(self.record.fault(f"`{self.layout.columns[field]}` {problem}"))


def read_time(value: Any) -> datetime | None:
    """Read an ISO time, or the seconds, milliseconds, microseconds or nanoseconds since 1970; else return None."""
    with suppress(ValueError, OverflowError, OSError):
        if (count := _as_number(value)) is not None and count >= 1e8:  # 20250331 is a date
            while count >= 1e11:
                count /= 1000
            return datetime.fromtimestamp(count, UTC)
        time = datetime.fromisoformat(str(value).strip().removesuffix(" UTC"))
        return time if time.tzinfo else time.replace(tzinfo=UTC)
    return None


def read_feedback(value: Any) -> float | None:
    """Read feedback as a number, of which more is better. Several scores give their mean, and a remark gives None."""
    match value := decoded(value):
        case None:
            return None
        case {"source": {"source_type": source}} if source != "HUMAN":  # a judge's assessment in MLflow
            return None
        case {"avg": score} | {"feedback": score} | {"value": score} | {"score": score} | {"rating": score}:
            return read_feedback(score)
        case {"expectation": _}:
            return None
        case dict() | list():
            parts = value.values() if isinstance(value, dict) else value
            scores = [score for part in parts if isinstance(part, dict) and (score := read_feedback(part)) is not None]
            return fmean(scores) if scores else None
    if (word := str(value).strip().casefold()) in _NOTHING:
        return None
    if (number := _as_number(value)) is not None:
        return number
    word = unicodedata.normalize("NFKC", word).rstrip(".!") or word
    liked = True if _LIKED.fullmatch(word) else False if _DISLIKED.fullmatch(word) else read_flag(word)
    return None if liked is None else float(liked)


def is_remark(value: Any) -> bool:
    return isinstance(value := decoded(value), str) and value.strip().casefold() not in _NOTHING


def _as_number(value: Any) -> float | None:
    """Many spreadsheets save 2.5 as 2,5. But 1,200 could be either of two numbers, and is not read."""
    text = str(value).strip()
    with suppress(ValueError):
        number = float(text if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text) else text.replace(",", "."))
        return number if math.isfinite(number) else None
    return None
