"""A message in any dialect, read as its role and its parts."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from steelyard.formats import ai_sdk, anthropic, bedrock, gemini, langchain, openai
from steelyard.formats.media import is_media
from steelyard.formats.parts import Json, Part, dig, first, listed, result, snake_case, unknown
from steelyard.formats.reasons import calls_tools, is_whole, reasons_in

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_TYPED = (openai, anthropic, langchain, ai_sdk)
_UNTYPED = (gemini, bedrock)

_CONTENT = ("content", "parts", "blocks")
_LISTS_OF_CALLS = ("tool_calls", "toolCalls", "invalid_tool_calls", "function_call")
# The other keys of an assistant's message that may hold a list or an object, in snake case.
_ASIDES = (
    *("usage", "usage_metadata", "annotations", "citations", "sources", "context", "retrieval_context", "logprobs"),
    *("reasoning", "reasoning_details", "thinking_blocks", "audio", "images", "cache_control", "container"),
    *("stop_details", "diagnostics", "context_management", "attachments", "experimental_attachments"),
)
# These may too, and a call can be anywhere inside them.
_HOLDALLS = (
    *("metadata", "additional_kwargs", "response_metadata", "additional_metadata", "extra_content"),
    *("provider_options", "provider_metadata", "provider_specific_fields", "provider_data"),
)
# Where a message that lists its calls may have them a second time.
_COPIES = ("tool_calls", "function_call", "tool_call_chunks", "tool_invocations")
_OF_A_CALL = re.compile(
    r"(tool|function)s?_?(call|use|invocation|request|output|name)(s|d|ed)?$|^(tool|function|action)$"
)
_DEEPEST = 8


class Said(NamedTuple):
    role: str | None
    """`user`, `assistant`, `system` or `tool`; None if it is not known, and for an item that stands alone."""
    parts: list[Part]
    """Without thoughts, markers and cited sources."""
    is_piece: bool = False
    """Whether its SDK joins its text to that of the message before it."""


def is_message(value: object) -> bool:
    """Whether it is a message, even in a role that is not known, or a call or a result that stands alone."""
    message = langchain.unwrapped(value)
    if not isinstance(message, dict):
        return False
    return isinstance(message.get("role"), str) or bool(langchain.role_of(message) or _read_item(message))


def read_message(value: object) -> Said:
    match value:  # most messages are only words, and need none of the care below
        case {"role": "user" | "assistant" | "system" as role, "content": str(words), **others} if words and not others:
            return Said(role, [Part("text", words)])
    message = langchain.unwrapped(value)
    if not isinstance(message, dict):
        return Said(None, [unknown(message, "a message")])
    if (parts := _read_item(message)) is not None:
        return Said(None, parts)
    written = message.get("role")
    role = _ROLES.get(written.lower()) if isinstance(written, str) else langchain.role_of(message)
    if role is None:
        met = (
            f"a message in the role `{written[:60]}`" if isinstance(written, str) else unknown(message, "a message").met
        )
        return Said(None, [Part("unknown", message, met=met)])
    parts = _content(message)
    if role == "tool":
        return Said(role, [part for part in parts if part.kind == "result"] or [_tool_message(message)])
    parts += _listed_calls(message, parts)
    if role != "assistant":
        return Said(role, parts)
    parts += _doubts(message, parts)
    if openai.is_commentary(message):
        parts = [part for part in parts if part.kind != "text"]
    return Said(role, parts, is_piece=written == "model" or message.get("type") in ("message", "AIMessageChunk"))


def read_part(block: object) -> list[Part]:
    """One block of a message's content. It is empty for a thought, a marker or a source."""
    if isinstance(block, str | int | float):  # YAML makes a number of an answer such as 42
        return [Part("text", block if isinstance(block, str) else json.dumps(block))]
    if not isinstance(block, dict):
        return [unknown(block)]
    if "block_type" in block:  # LlamaIndex's name for it
        block = {"type": block["block_type"]} | block
    if block.get("type") == "non_standard":  # LangChain's wrapper around a provider's own block
        return read_part(block.get("value"))
    if is_media(block):
        rest = {} if "type" in block else {key: value for key, value in block.items() if not is_media({key: value})}
        return [Part("media", block)] * (not gemini.is_thought(block)) + read_part(rest)
    for dialect in _TYPED if "type" in block else _UNTYPED:
        if (parts := dialect.read_part(block)) is not None:
            is_commentary = openai.is_commentary(block)  # LangChain moves the phase to the block
            return [part for part in parts if not (is_commentary and part.kind == "text")]
    if block.get("type") in ("tool_call_response", "server_tool_call_response"):  # of the GenAI conventions
        return [result(first(block, "response", "result"), block.get("id"), block.get("name"))]
    return [unknown(block)]


def _read_item(item: Json) -> list[Part] | None:
    """A call, a result or a marker that stands among the messages, as in Responses. None for anything else."""
    if item.get("type") in (None, "message") or any(key in item for key in ("tool_calls", "parts")):
        return None
    parts = read_part(item)
    return parts if all(part.kind in ("call", "result") for part in parts) else None


def _content(message: Json) -> list[Part]:
    """A message that has `parts` may repeat their words in `content`."""
    parts: list[Part] = []
    for key in reversed(_CONTENT):
        found = [part for block in listed(message.get(key)) for part in read_part(block)]
        has_words = any(part.kind == "text" for part in parts)
        parts = [part for part in found if not (has_words and part.kind == "text")] + parts
    spoken = message.get("refusal") or dig(message, "audio", "transcript")
    return parts or ([Part("text", spoken)] if isinstance(spoken, str) else [])


def _tool_message(message: Json) -> Part:
    failed = message.get("is_error") or message.get("error") or message.get("status") == "error"
    id = first(message, "tool_call_id", "toolCallId", "tool_use_id", "call_id")
    return result(first(message, "content", "output"), id, first(message, "name", "tool_name"), failed=failed)


def _listed_calls(message: Json, in_content: list[Part]) -> list[Part]:
    """Those that the content does not have too: LangChain lists a provider's blocks a second time."""
    twins = [part for part in in_content if part.kind == "call" and part.tool]
    calls = []
    for key in _LISTS_OF_CALLS:
        for call in map(openai.read_listed_call, listed(message.get(key) or None)):
            same = (t for t in twins if t.tool == call.tool and (t.id == call.id or None in (t.id, call.id)))
            if twin := next(same, None):
                twins.remove(twin)
                if twin.value in (None, {}):  # a streamed block may be left without its arguments
                    in_content[in_content.index(twin)] = call
            else:
                calls.append(call._replace(failed=True) if key == "invalid_tool_calls" else call)
    return calls


def _doubts(message: Json, parts: list[Part]) -> Iterator[Part]:
    """What else in an assistant's message could be a call or its answer, or says that it is not whole."""
    has_calls = any(part.kind == "call" for part in parts)
    for key, value in message.items():
        name = snake_case(key)
        if not value or key in (*_CONTENT, *_LISTS_OF_CALLS) or name in _ASIDES or (has_calls and name in _COPIES):
            continue
        is_structure = isinstance(value, list | dict) and name not in _HOLDALLS
        if not parts and (is_structure or message.keys().isdisjoint(_CONTENT)) and key not in ("role", "type"):
            yield Part("unknown", message, met=f"a message with no content and the key `{key[:60]}`")
            return
        if is_structure or _hides_call(key, value, has_calls=has_calls):
            yield Part("call", met=f"a message with the key `{key[:60]}`, which may hold a tool call")
    for reason in reasons_in(message):
        if not is_whole(reason):
            yield Part("cut", met=f"a message that stopped with the reason `{reason}`")
        elif calls_tools(reason) and not has_calls:
            yield Part("call", met=f"a message that stopped with the reason `{reason}`, and shows no call")


def _hides_call(key: str, value: Any, *, has_calls: bool, depth: int = 0) -> bool:
    name = snake_case(key)
    if not value or "usage" in name or depth > _DEEPEST or (has_calls and name in _COPIES):
        return False
    if _OF_A_CALL.search(name) and isinstance(value, list | dict | str):
        return True
    inside = [pair for item in listed(value) if isinstance(item, dict) for pair in item.items()]
    return any(_hides_call(str(key), item, has_calls=has_calls, depth=depth + 1) for key, item in inside)
