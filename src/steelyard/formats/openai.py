"""OpenAI's chat completions and Responses, and the many servers that imitate them."""

from typing import Any

from steelyard.formats.parts import Ending, Json, Part, Tokens, call, count, dig, first, listed, result, text, unknown

# The tools that OpenAI defines. Their items have no `name`, so a call of one is named by its type.
_BUILT_IN = (
    *("web_search", "file_search", "tool_search", "code_interpreter", "image_generation", "computer"),
    *("local_shell", "shell", "apply_patch", "clock", "video_metadata", "video_read"),
)
_CALLS = (*(f"{name}_call" for name in _BUILT_IN), "program")
_RESULTS = (
    *(f"{name}_call_output" for name in (*_BUILT_IN, "function", "custom_tool")),
    *("tool_search_output", "program_output"),
)
_MARKERS = (
    "reasoning",
    "mcp_list_tools",
    "compaction",
    "compaction_trigger",
    "additional_tools",
    "configuration_update",
)


def read_part(block: Json) -> list[Part] | None:
    """A part of a message's content, or a Responses item other than a message."""
    kind, id = block.get("type"), first(block, "call_id", "id")
    if kind in ("output_text", "input_text", "refusal"):
        return [text(first(block, "text", "refusal"), block)]
    if kind in ("function_call", "custom_tool_call", "mcp_approval_request"):
        return [call(block.get("name"), first(block, "arguments", "input"), id)]
    if kind in _CALLS:
        name = block.get("name") or kind.removesuffix("_call")
        return [call(name, first(block, "arguments", "input"), id, failed=block.get("status") == "failed")]
    if kind in _RESULTS:
        return [result(first(block, "output", "result"), id, block.get("name"), failed=block.get("status") == "failed")]
    if kind == "mcp_call":
        return _mcp_call(block)
    if kind == "mcp_approval_response":
        return [] if block.get("approve") else [result("denied", block.get("approval_request_id"), failed=True)]
    return [] if kind in _MARKERS else None


def _mcp_call(item: Json) -> list[Part]:
    """It holds its own result. One that needed approval has been counted as the request for that."""
    id, failed = first(item, "approval_request_id", "id"), item.get("error") or item.get("status") == "failed"
    made = [] if item.get("approval_request_id") else [call(item.get("name"), item.get("arguments"), id)]
    return [*made, result(item.get("error") or item.get("output"), id, item.get("name"), failed=failed)]


def read_listed_call(entry: object) -> Part:
    """An entry of `tool_calls`. LangChain's, and those that people write by hand, have no `function` around them."""
    if not isinstance(entry, dict):
        return unknown(entry, "a tool call")._replace(kind="call", value=None)
    inner = next((entry[key] for key in ("function", "custom") if isinstance(entry.get(key), dict)), entry)
    arguments = next((inner[key] for key in ("arguments", "input", "args", "kwargs") if key in inner), None)
    return call(inner.get("name"), arguments, entry.get("id"), failed=bool(entry.get("error")))


def is_commentary(item: object) -> bool:
    """Whether a Responses message only says what the model is about to do."""
    return bool(dig(item, "phase") == "commentary")


def chat_ending(reply: object) -> Ending | None:
    """None for a body that is no chat completion, or whose choice holds a gateway's error."""
    choices = dig(reply, "choices")
    if not choices or not isinstance(choices, list) or dig(choices[0], "error"):
        return None
    message = dig(choices[0], "message")
    said = {"role": "assistant", "content": dig(message, "content")}
    said |= {key: calls for key in ("tool_calls", "function_call") if (calls := dig(message, key))}
    return Ending([said], dig(choices[0], "finish_reason"), dig(message, "refusal"))


def response_ending(reply: object) -> Ending | None:
    items, status = dig(reply, "output"), dig(reply, "status")
    if not isinstance(items, list) or status == "failed":
        return None
    if status in ("completed", None):
        reason = "tool_calls" if any(dig(item, "type") == "function_call" for item in items) else "stop"
    else:
        reason = dig(reply, "incomplete_details", "reason") or status
    parts = [part for item in items for part in listed(dig(item, "content"))]
    return Ending(
        [{"role": "assistant"} | item if dig(item, "type") == "message" else item for item in items],
        "length" if reason == "max_output_tokens" else reason,
        next((dig(part, "refusal") for part in parts if dig(part, "type") == "refusal"), None),
    )


def read_usage(reply: object) -> Tokens:
    usage = dig(reply, "usage")
    prompt, completion = ("input", "output") if count(usage, "prompt_tokens") is None else ("prompt", "completion")
    details = dig(usage, f"{prompt}_tokens_details")
    tokens = Tokens.counted(
        count(usage, f"{prompt}_tokens"),
        count(usage, f"{completion}_tokens"),
        count(details, "cached_tokens"),
        count(details, "cache_write_tokens"),
        count(usage, "total_tokens"),
    )
    items: list[Any] = [item for item in listed(dig(reply, "output")) if dig(item, "status") != "failed"]
    if not items:
        return tokens
    kinds = [dig(item, "type") for item in items if dig(item, "action", "type") in (None, "search")]
    web, files = (kinds.count(f"{place}_search_call") or None for place in ("web", "file"))
    return tokens._replace(web_searches=web, file_searches=files)
