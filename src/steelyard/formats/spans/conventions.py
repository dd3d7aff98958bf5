"""Where each convention for spans puts things. One span may be written in several at once."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from steelyard.formats.parts import Json, decoded, dig, first, listed
from steelyard.formats.spans.otlp import Span

Role = Literal["model", "tool", "retriever", "other", "unknown"]
Side = Literal["input", "output"]


@dataclass(frozen=True)
class Convention:
    kind: str = ""
    """The attribute that says what a span is."""
    roles: Mapping[str, Role] = field(default_factory=dict)
    """By that attribute's value, in lower case."""
    names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each fact about a call, the attributes that may hold it."""
    messages: Callable[[Span, Side], list[Any]] = lambda span, side: []
    """Those that a model was sent or gave, in a dialect that `formats/messages.py` reads."""


def unpacked(value: Any) -> Any:
    """Attributes are flat, so objects and lists are written in them as JSON text."""
    return decoded(value, value) if isinstance(value, str) and value.lstrip().startswith(("{", "[")) else value


def nested(attributes: Mapping[str, Any], prefix: str) -> list[Any]:
    """The list that has been flattened into attributes named `PREFIX.0.KEY.KEY`."""
    tree: Json = {}
    for name, value in attributes.items():
        if name.startswith(f"{prefix}."):
            *path, last = name.removeprefix(f"{prefix}.").split(".", 12)
            branch = tree
            for key in path:
                if not isinstance(branch.get(key), dict):
                    branch[key] = {}
                branch = branch[key]
            branch[last] = value
    return listed(_with_lists(tree) or None)


def _with_lists(tree: Any) -> Any:
    """Keys that are not numbers come last, each as an item, so that nothing is lost."""
    if not isinstance(tree, dict):
        return tree
    items = {key: _with_lists(value) for key, value in tree.items()}
    places = sorted(filter(re.compile(r"[0-9]{1,9}").fullmatch, items), key=int)
    return [*map(items.pop, places), *({key: value} for key, value in items.items())] if places else items


def _lifted(value: Any, key: str) -> Any:
    """The object with the fields under `key` moved up beside its own."""
    if not isinstance(inner := dig(value, key), dict):
        return value
    return {name: item for name, item in value.items() if name != key} | inner


# OpenTelemetry's own. They have kept messages in attributes, and before that in events.

_INPUT_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_EVENTS_WITH_ATTRIBUTES = (
    "gen_ai.client.inference.operation.details",
    "gen_ai.content.prompt",
    "gen_ai.content.completion",
)
KNOWN_EVENTS = (
    *_INPUT_EVENTS,
    *_EVENTS_WITH_ATTRIBUTES,
    "gen_ai.choice",
    "gen_ai.evaluation.result",
    "gen_ai.content.completion.chunk",
)


def _genai_messages(span: Span, side: Side) -> list[Any]:
    holders = [span.attributes, *(fields for name, fields in span.events if name in _EVENTS_WITH_ATTRIBUTES)]
    older = "gen_ai.prompt" if side == "input" else "gen_ai.completion"
    for fields in holders:
        if found := unpacked(fields.get(f"gen_ai.{side}.messages")):
            return list(map(_with_blanks, listed(found)))
        if found := unpacked(fields.get(older)):
            return (
                [{"role": "user" if side == "input" else "assistant", "content": found}]
                if _is_words(found)
                else listed(found)
            )
    # pydantic-ai has written its events as one attribute.
    written = [(dig(event, "event.name"), event) for event in listed(unpacked(span.first("events")))]
    events = [(name, _event_body(fields)) for name, fields in (*span.events, *written) if isinstance(name, str)]
    if side == "input":
        return [
            {"role": _INPUT_EVENTS[name]} | body | {"content": _blocks(body.get("content"))}
            for name, body in events
            if name in _INPUT_EVENTS
        ]
    return [_choice(body) for name, body in events if name == "gen_ai.choice"]


def _is_words(value: object) -> bool:
    """Text that opens like JSON is JSON that was cut short."""
    return isinstance(value, str) and not value.lstrip().startswith(("{", "["))


def _with_blanks(message: Any) -> Any:
    """Where content is not recorded, a text part has only its type."""
    if not isinstance(parts := dig(message, "parts"), list):
        return message
    return message | {
        "parts": [{"type": "text", "content": ""} if part == {"type": "text"} else part for part in parts]
    }


def _blocks(content: Any) -> Any:
    """Content is text, or a list of blocks written as JSON."""
    return blocks if isinstance(blocks := unpacked(content), list) else content


def _event_body(fields: Mapping[str, Any]) -> Json:
    body = unpacked(fields.get("gen_ai.event.content"))
    return dict(body if isinstance(body, dict) else fields)


def _choice(body: Json) -> Json:
    """Its `message` is one in OpenAI's form, or only that one's content."""
    message = unpacked(body.get("message"))
    rest = {key: unpacked(value) for key, value in body.items() if key not in ("message", "index") and "." not in key}
    return rest | (message if isinstance(message, dict) else {"content": message})


GENAI = Convention(
    "gen_ai.operation.name",
    {
        **dict.fromkeys(("chat", "text_completion", "generate_content", "llm_request"), "model"),
        "execute_tool": "tool",
        "retrieval": "retriever",
        **dict.fromkeys(("embeddings", "rerank", "create_agent", "invoke_agent", "invoke_workflow"), "other"),
        # Those that OpenLLMetry, the AI SDK, pydantic-ai and Strands add.
        **dict.fromkeys(("execute_task", "goto", "vector_db_retrieve", "agent_step"), "other"),
        **dict.fromkeys(("decide", "extract", "execute_event_loop_cycle"), "other"),
    },
    {
        "model": ("gen_ai.response.model",),
        "asked_model": ("gen_ai.request.model",),
        "provider": ("gen_ai.provider.name", "gen_ai.system"),
        "input": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
        "output": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
        "cached": ("gen_ai.usage.cache_read.input_tokens",),
        "cache_written": ("gen_ai.usage.cache_creation.input_tokens",),
        "cost": ("gen_ai.usage.cost", "operation.cost"),
        "reply_id": ("gen_ai.response.id",),
        "finish": ("gen_ai.response.finish_reasons",),
        "tool": ("gen_ai.tool.name",),
        "arguments": ("gen_ai.tool.call.arguments", "tool_arguments"),
        "call_id": ("gen_ai.tool.call.id",),
    },
    _genai_messages,
)


def _openinference_messages(span: Span, side: Side) -> list[Any]:
    return [
        _openinference_message(_lifted(item, "message")) for item in nested(span.attributes, f"llm.{side}_messages")
    ]


def _openinference_message(fields: Any) -> Any:
    if not isinstance(fields, dict):
        return fields
    message = {key: "" if value == "__REDACTED__" else value for key, value in fields.items()}
    message["tool_calls"] = [_lifted(call, "tool_call") for call in listed(message.get("tool_calls"))]
    if "function_call_name" in message or "function_call_arguments_json" in message:
        name, arguments = message.pop("function_call_name", None), message.pop("function_call_arguments_json", None)
        message["function_call"] = {"name": name, "arguments": arguments}
    if parts := [_lifted(part, "message_content") for part in listed(message.pop("contents", None))]:
        message["parts"] = list(map(_openinference_part, parts))
    return message


def _openinference_part(part: Any) -> Any:
    if made := dig(part, "tool_call"):
        return _lifted(made, "function") | {"type": "tool_call"} if isinstance(made, dict) else part
    return {"type": "text", "text": ""} if dig(part, "text") == "__REDACTED__" else part


OPENINFERENCE = Convention(
    "openinference.span.kind",
    {
        "llm": "model",
        "tool": "tool",
        "retriever": "retriever",
        **dict.fromkeys(("chain", "agent", "embedding", "reranker", "guardrail", "evaluator", "prompt"), "other"),
        "decision": "other",
    },
    {
        "model": ("llm.model_name",),
        "provider": ("llm.provider", "llm.system"),
        "input": ("llm.token_count.prompt",),
        "output": ("llm.token_count.completion",),
        "total": ("llm.token_count.total",),
        "cached": ("llm.token_count.prompt_details.cache_read",),
        "cache_written": ("llm.token_count.prompt_details.cache_write",),
        "cost": ("llm.cost.total",),
        "finish": ("llm.finish_reason",),
        "tool": ("tool.name",),
        "arguments": ("input.value",),
        "call_id": ("tool.id", "tool_call.id"),
    },
    _openinference_messages,
)


def _openllmetry_messages(span: Span, side: Side) -> list[Any]:
    """Its earlier releases flatten them. Anthropic's thinking is a message of its own there."""
    found = nested(span.attributes, "gen_ai.prompt" if side == "input" else "gen_ai.completion")
    return [message for message in found if dig(message, "role") != "thinking"]


def openllmetry_arguments(recorded: Any) -> Any:
    """A tool's own arguments, out of all that LangChain's callback or the `@tool` decorator was given."""
    match recorded:
        case {"input_str": written, "kwargs": _}:
            return unpacked(first(recorded, "inputs") or written)
        case {"args": list(positional), "kwargs": dict(named), **others} if not others:
            return None if positional else named  # the names of positional arguments are not recorded
    return recorded


OPENLLMETRY = Convention(
    "traceloop.span.kind",
    {"tool": "tool", **dict.fromkeys(("workflow", "task", "agent"), "other")},
    {
        "total": ("gen_ai.usage.total_tokens", "llm.usage.total_tokens"),
        "cached": ("gen_ai.usage.cache_read_input_tokens",),
        "cache_written": ("gen_ai.usage.cache_creation_input_tokens",),
        "entity": ("traceloop.entity.name",),
        "arguments": ("traceloop.entity.input",),
    },
    _openllmetry_messages,
)


def _ai_sdk_messages(span: Span, side: Side) -> list[Any]:
    if side == "input":
        return listed(unpacked(span.first("ai.prompt.messages")))
    words, calls = span.first("ai.response.text", "ai.response.object"), unpacked(span.first("ai.response.toolCalls"))
    parts = [{"type": "tool-call"} | call if isinstance(call, dict) else [call] for call in listed(calls)]
    return [{"role": "assistant", "content": [*listed(words), *parts]}] if words or calls else []


_AI_FUNCTIONS = {
    "generatetext": "dogenerate",
    "generateobject": "dogenerate",
    "streamtext": "dostream",
    "streamobject": "dostream",
}
AI_SDK = Convention(
    "ai.operationId",
    {
        "ai.toolcall": "tool",
        **{f"ai.{name}.{step}": "model" for name, step in _AI_FUNCTIONS.items()},
        **{f"ai.{name}": "other" for name in (*_AI_FUNCTIONS, "embed", "embedmany", "rerank")},
        **dict.fromkeys(("ai.embed.doembed", "ai.embedmany.doembed", "ai.rerank.dorerank"), "other"),
    },
    {
        "model": ("ai.response.model",),
        "cached": ("ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"),
        "cache_written": ("ai.usage.inputTokenDetails.cacheWriteTokens",),
        "finish": ("ai.response.finishReason",),
        "tool": ("ai.toolCall.name",),
        "arguments": ("ai.toolCall.args",),
        "call_id": ("ai.toolCall.id",),
    },
    _ai_sdk_messages,
)


def _adk_messages(span: Span, side: Side) -> list[Any]:
    """They are Gemini's. Where content is not recorded, the attribute is an empty object."""
    if side == "input":
        return listed(dig(unpacked(span.first("gcp.vertex.agent.llm_request")), "contents"))
    response = unpacked(span.first("gcp.vertex.agent.llm_response"))
    return listed(dig(response, "content") or response or None)


ADK = Convention(
    names={"arguments": ("gcp.vertex.agent.tool_call_args",), "result": ("gcp.vertex.agent.tool_response",)},
    messages=_adk_messages,
)

CONVENTIONS = (OPENINFERENCE, GENAI, AI_SDK, ADK, OPENLLMETRY)
