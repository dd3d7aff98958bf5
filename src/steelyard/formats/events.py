"""The events of a streamed reply: which of them hold the answer, and whether it came whole.

A stream in a protocol that is listed here is held to that protocol. Any other is the application's own.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from steelyard.formats.openai import is_commentary
from steelyard.formats.parts import dig, first, listed
from steelyard.formats.reasons import is_whole, reasons_in
from steelyard.formats.replies import without_thoughts

DONE = "[DONE]"
_FAILURES = ("error", "abort", "response.failed", "RUN_ERROR")
# Responses, AG-UI and the AI SDK send thinking and tool calls under `delta`, as they do the answer.
_ASIDE = re.compile(
    r"response\.(?!output_text\.|refusal\.).+\.delta|(?:TOOL_CALL|REASONING|THINKING|STATE)_[A-Z_]+|reasoning-delta"
)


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
    def kind(self) -> str:
        written = first(self.value, "type", "event") if isinstance(self.value, dict) else None
        return written if isinstance(written, str) else max(self.names)

    @property
    def reports_error(self) -> bool:
        """Bedrock's errors are known by their key, such as `throttlingException`."""
        fields = self.value if isinstance(self.value, dict) else {}
        is_exception = any(key.endswith("Exception") and value for key, value in fields.items())
        return bool(fields.get("error")) or is_exception or not self.names.isdisjoint(_FAILURES)


@dataclass(frozen=True)
class _Protocol:
    opens: str
    closes: tuple[str, ...]
    kinds: str
    """A pattern for all its events."""
    texts: Mapping[str, str] = field(default_factory=dict)
    """For each event that brings a piece of the answer, the key that holds it."""
    has_common_names: bool = False
    """Whether an application's own events may well have these names, so that only its pieces of text tell it."""

    def is_spoken_in(self, names: set[str]) -> bool:
        return self.opens in names and not (self.has_common_names and names.isdisjoint(self.texts))


_ANTHROPIC = _Protocol(
    "message_start",
    ("message_stop",),
    "message_(start|delta|stop)|content_block_(start|delta|stop)|ping",
    {"content_block_delta": "delta"},
)
_ANTHROPIC_DELTAS = ("citations_delta", "compaction_delta", "input_json_delta", "signature_delta", "thinking_delta")
_PROTOCOLS = (
    _ANTHROPIC,
    _Protocol(  # OpenAI's Responses
        "response.created",
        ("response.completed", "response.incomplete"),
        r"response\.(created|queued|in_progress|completed|incomplete|(output_item|content_part)\.(added|done)"
        r"|(output_text|refusal)\.(delta|done|annotation\.added)"
        r"|(reasoning\w*|audio|compaction|steer|mcp_list_tools|\w+_call\w*)\.[\w.]+)",
        {"response.output_text.delta": "delta"},
    ),
    _Protocol(  # the AI SDK's UI message stream
        "start",
        ("finish",),
        "start|finish|(start|finish|reset)-step|(text|reasoning)-(start|delta|end)|source-(url|document)|data-.+"
        "|(reasoning-)?file|custom|steering-message|message-metadata|tool-input-(start|delta|available|error)"
        "|tool-output-(available|error|denied)|tool-approval-(request|response)",
        {"text-delta": "delta"},
        has_common_names=True,
    ),
    _Protocol(  # AG-UI
        "RUN_STARTED",
        ("RUN_FINISHED",),
        "TEXT_MESSAGE_(START|CONTENT|END|CHUNK)|RAW|CUSTOM"
        "|(RUN|STEP|SUBAGENT|TOOL_CALL|STATE|MESSAGES|ACTIVITY|REASONING|THINKING)_[A-Z_]+",
        {"TEXT_MESSAGE_CONTENT": "delta"},
    ),
)


def answer_events(events: list[Event]) -> list[Event]:
    """Those that may hold a piece of the answer, without thoughts, commentary and text that was withdrawn."""
    kept: list[Event] = []
    commentary = set()
    for event in events:
        if is_commentary(item := dig(event.value, "item")):
            commentary.add(str(dig(item, "id")))
        elif "message_replace" in event.names:  # Dify's moderation replaces all that was said so far
            kept = [event]
        elif not (any(map(_ASIDE.fullmatch, event.names)) or str(dig(event.value, "item_id")) in commentary):
            kept.append(replace(event, value=without_thoughts(event.value)))
    return kept


def unknown_events(events: list[Event]) -> Iterator[Event]:
    """Those that the stream's protocol does not have, and that carry text which could belong to the answer."""
    names = {name for event in events for name in event.names}
    for protocol in _PROTOCOLS:
        if protocol.opens in names and not names.isdisjoint(protocol.texts):
            yield from (event for event in events if not _is_known(event, protocol))


def _is_known(event: Event, protocol: _Protocol) -> bool:
    if key := protocol.texts.get(event.kind):
        piece = dig(event.value, key)
        if protocol is _ANTHROPIC:
            return dig(piece, "type") in _ANTHROPIC_DELTAS or isinstance(dig(piece, "text"), str)
        return isinstance(piece, str)
    if re.fullmatch(protocol.kinds, event.kind) or not isinstance(event.value, dict | list):
        return True
    fields = event.value if isinstance(event.value, dict) else {"": event.value}
    return not any(_has_text(value) for key, value in fields.items() if (key, value) != ("type", event.kind))


def _has_text(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_text, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and bool(value)


def early_stop(events: list[Event]) -> str | None:
    """The reason for which a model stopped before the end of its answer."""
    reasons = [reason for event in events for reason in reasons_in(event.value)]
    resumed = [
        reason for reason in reasons[:-1] if reason != "pause_turn"
    ]  # Anthropic's pause, which another call ends
    return next((reason for reason in (*resumed, *reasons[-1:]) if not is_whole(reason)), None)


def missing_end(events: list[Event]) -> str | None:
    """The end that the stream's protocol promises, if it never came."""
    names = {name for event in events for name in event.names}
    for protocol in _PROTOCOLS:
        # An agent may pass on the streams of several calls, and each must end.
        marks = [event.names for event in events if not event.names.isdisjoint((protocol.opens, *protocol.closes))]
        if protocol.is_spoken_in(names) and protocol.opens in marks[-1]:
            return f"`{protocol.closes[0]}`"
    objects = [event.value for event in events if isinstance(event.value, dict)]
    keys = {key for value in objects for key in value}
    if "messageStart" in keys and "messageStop" not in keys:  # Bedrock's
        return "`messageStop`"
    if keys >= {"event", "task_id", "answer"} and "message_end" not in names:  # Dify's
        return "`message_end`"
    flags = [value["done"] for value in objects if isinstance(value.get("done"), bool)]  # Ollama's
    if flags and not flags[-1]:
        return "`done: true`"
    if DONE not in names and _has_open_choice(objects):
        return f"a `finish_reason` or `{DONE}`"
    return None


def _has_open_choice(objects: list[dict[str, Any]]) -> bool:
    """Whether a stream of OpenAI's chat chunks, or of Gemini's, goes on after its last finish reason."""
    for value in reversed(objects):
        if any(reasons_in(value)):
            return False
        for choice in listed(first(value, "choices", "candidates")):
            if dig(choice, "content", "parts") or dig(choice, "text") or _has_text(dig(choice, "delta")):
                return True
    return False
