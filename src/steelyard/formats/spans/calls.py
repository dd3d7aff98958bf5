"""What one span says, in whichever convention: its role, and the call to a model or a tool that it records."""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from steelyard.formats.messages import Said, read_message
from steelyard.formats.parts import Part, Tokens, dig, first, listed
from steelyard.formats.reasons import calls_tools, is_whole, read_reason
from steelyard.formats.spans.conventions import (
    CONVENTIONS,
    KNOWN_EVENTS,
    OPENINFERENCE,
    Role,
    Side,
    nested,
    openllmetry_arguments,
    unpacked,
)
from steelyard.formats.spans.otlp import Span

_TOOL_IN_A_NAME = re.compile(r"^execute_tool\b|\.tool$|^(ai\.)?tool(call)?\b|^tools/call\b", re.IGNORECASE)
_TOOL_IN_A_KEY = re.compile(r"(^|[._])tool([._]?(name|calls?)\b|\.(call|arguments|parameters))", re.IGNORECASE)
_STOPS_AT_CALLS = re.compile("gemini|vertex|google|gcp", re.IGNORECASE)
"""The providers whose finish reason is `stop` for a reply that calls tools too."""


@dataclass(frozen=True)
class ToolCall:
    name: str | None
    """None for what could be any call."""
    arguments: Any = None
    id: str | None = None
    failed: bool | None = None
    met: str = ""
    """Names what was not understood."""


@dataclass(frozen=True)
class ModelCall:
    """None, or an empty list, was not recorded. `input` includes the cached tokens."""

    model: str | None = None
    asked_model: str | None = None
    input: int | None = None
    output: int | None = None
    cached: int | None = None
    cache_written: int | None = None
    cost: float | None = None
    reply_id: str | None = None
    reply: list[Part] = field(default_factory=list)
    """Many instrumentations record no content unless they are told to."""
    reasons: list[str] = field(default_factory=list)
    stop_says_nothing: bool | None = None
    """Whether the reason `stop` would leave it open that tools were called."""

    @property
    def tokens(self) -> int | None:
        return None if self.input is None or self.output is None else self.input + self.output

    @property
    def text(self) -> str | None:
        return "".join(part.value for part in self.reply if part.kind == "text") or None

    @property
    def requests(self) -> list[ToolCall]:
        """The calls in its reply. pydantic-ai asks for a structured answer as a call of `final_result`."""
        parts = (part for part in self.reply if part.kind in ("call", "unknown"))
        return [
            ToolCall(part.tool, part.value if part.tool else None, part.id, met=part.met)
            for part in parts
            if not (part.tool or "").startswith("final_result")
        ]

    @property
    def hides_calls(self) -> bool:
        """Whether it says that it called tools, and does not name them."""
        return any(map(calls_tools, self.reasons)) and all(part.kind != "call" for part in self.reply)

    @property
    def is_silent(self) -> bool:
        """Whether nothing says if it called tools."""
        has_answered = self.reasons and all(map(is_whole, self.reasons)) and not self.stop_says_nothing
        return not (self.reply or has_answered)

    @property
    def doubt(self) -> str | None:
        """What was met that leaves its answer unknown."""
        cut = (f"a reply that stopped with the reason `{why}`" for why in self.reasons if not is_whole(why))
        return next((part.met for part in self.reply if part.kind in ("unknown", "cut")), next(cut, None))


def role(span: Span) -> Role | None:
    """None for a span that has nothing to do with models, such as that of an HTTP request."""
    kinds = [(each, kind) for each in CONVENTIONS if (kind := span.first(each.kind))]
    if known := next((found for each, kind in kinds if (found := each.roles.get(str(kind).lower()))), None):
        return known
    if _fact(span, "tool"):
        return "tool"
    if kinds:  # earlier releases of OpenInference give LangChain's output parsers the kind UNKNOWN
        return "other" if span.name.endswith("Parser") else "unknown"
    # From before the conventions named the operation.
    if _fact(span, "model") or _fact(span, "asked_model") or _written(span, "output"):
        return "other" if "embed" in span.name.lower() else "model"
    return "unknown" if _may_be_a_tool(span) else None


def _may_be_a_tool(span: Span) -> bool:
    """In a convention that is not read, such as MLflow's or Langfuse's."""
    kinds = (value for key, value in span.attributes.items() if key.lower().endswith(("kind", "type")))
    is_named_so = any(str(kind).strip('"').lower() == "tool" for kind in kinds)
    return is_named_so or bool(_TOOL_IN_A_NAME.search(span.name)) or any(map(_TOOL_IN_A_KEY.search, span.attributes))


def unknown_call(span: Span) -> ToolCall:
    """Stands for a span whose role is `unknown`."""
    kind = span.first(*(each.kind for each in CONVENTIONS))
    why = f"of the kind `{str(kind)[:60]}`" if kind else "which may be a tool's, in a convention that is not read"
    return ToolCall(None, met=f"the span '{span.name[:80]}', {why}")


def model_call(span: Span) -> ModelCall:
    def count(fact: str) -> int | None:
        return None if (number := _amount(_fact(span, fact))) is None else int(number)

    tokens = Tokens.counted(*map(count, ("input", "output", "cached", "cache_written", "total")))
    finish = [
        *listed(unpacked(_fact(span, "finish"))),
        *(dig(one, "finish_reason") for one in _written(span, "output")),
    ]
    reply = [part for said in messages(span, "output") for part in said.parts]
    odd_events = [name for name, _ in span.events if name.startswith("gen_ai.") and name not in KNOWN_EVENTS]
    reply += [Part("unknown", met=f"the span's event `{name[:60]}`") for name in odd_events]
    # A span that has the question records content, so its reply must be somewhere that is not read.
    is_misplaced = not reply and _written(span, "input")
    is_of_adk = span.first("gcp.vertex.agent.invocation_id")  # which gives every call a span
    is_open = is_misplaced or (_STOPS_AT_CALLS.search(str(_fact(span, "provider"))) and not is_of_adk)
    return ModelCall(
        model=_text(_fact(span, "model")),
        asked_model=_text(_fact(span, "asked_model")),
        input=tokens.input,
        output=tokens.output,
        cached=tokens.cached,
        cache_written=tokens.cache_written,
        cost=_amount(_fact(span, "cost")),
        reply_id=_text(_fact(span, "reply_id")),
        reply=reply,
        reasons=list(filter(None, map(read_reason, finish))),
        stop_says_nothing=True if is_open else None,
    )


def tool_call(span: Span) -> ToolCall | None:
    """None for a span that only stands for calls which other spans record."""
    name = _fact(span, "tool") or _fact(span, "entity")
    # The Agents SDK's handoff is named by the model's call. The ADK adds a span for the calls of one reply together.
    if (name is None and span.name.startswith("handoff")) or name == "(merged tools)":
        return None
    if name is None and (span.name.startswith("execute_tool ") or span.first(OPENINFERENCE.kind)):
        name = span.name.removeprefix("execute_tool ")
    if not (name and isinstance(name, str)):
        return ToolCall(None, met=f"the span '{span.name[:80]}', which does not name its tool")
    recorded, result = unpacked(_fact(span, "arguments")), unpacked(_fact(span, "result"))
    arguments = None if recorded == result == {} else openllmetry_arguments(recorded)  # the ADK's, without content
    failed = span.error is not None or span.first("error.type") or dig(result, "error")
    id = _fact(span, "call_id") or dig(recorded, "kwargs", "tool_call_id")
    return ToolCall(name, arguments, _text(id), True if failed else None)


def passages(span: Span) -> list[tuple[str | None, str | None]] | None:
    """The id and the text of each document that a retriever found. None if they were not recorded."""
    if isinstance(found := unpacked(span.first("gen_ai.retrieval.documents")), list):
        documents = [item if isinstance(item, dict) else {"content": item} for item in found]
    elif span.first(OPENINFERENCE.kind):
        documents = [dig(item, "document") for item in nested(span.attributes, "retrieval.documents")]
    else:
        return None
    return [(_text(dig(item, "id")), _text(first(item, "content", "text"))) for item in documents]


def messages(span: Span, side: Side) -> list[Said]:
    """Those that a model was sent, or gave. The finish reason is left to `ModelCall.reasons`."""
    default = {"role": "assistant"} if side == "output" else {}
    return [
        read_message(default | message | {"finish_reason": None} if isinstance(message, dict) else message)
        for message in _written(span, side)
    ]


def _written(span: Span, side: Side) -> list[Any]:
    return next(filter(None, (each.messages(span, side) for each in CONVENTIONS)), [])


def _fact(span: Span, fact: str) -> Any:
    return span.first(*(name for each in CONVENTIONS for name in each.names.get(fact, ())))


def _text(value: Any) -> str | None:
    return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)


def _amount(value: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(number := float(value)) and number >= 0:
            return number
    return None
