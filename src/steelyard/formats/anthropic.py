"""Anthropic's Messages."""

from steelyard.formats.parts import Ending, Json, Part, Tokens, call, count, dig, first, result, text

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
_NO_WORDS = (
    *("thinking", "redacted_thinking", "compaction", "fallback", "container_upload", "search_result"),
    *("mcp_tool_listing", "tool_addition", "tool_removal"),
)


def read_part(block: Json) -> list[Part] | None:
    kind = str(block.get("type"))
    if kind == "text":  # as in most dialects; the GenAI conventions call the words `content`
        return [text(first(block, "text", "content"), block)]
    if kind in _CALLS:
        return [call(block.get("name"), block.get("input"), block.get("id"))]
    if kind.endswith("tool_result") and "tool_call_id" not in block:  # each of Anthropic's own tools has its type
        content = block.get("content")
        failed = block.get("is_error") or str(dig(content, "type")).endswith("tool_result_error")
        return [result(content, block.get("tool_use_id"), block.get("name"), failed=failed)]
    return [] if kind in _NO_WORDS else None


def ending(reply: object) -> Ending | None:
    if not isinstance(content := dig(reply, "content"), list):
        return None
    return Ending([{"role": "assistant", "content": content}], dig(reply, "stop_reason"))


def read_usage(reply: object) -> Tokens | None:
    """Cached tokens are counted beside the input. None for a usage that can be read as OpenAI's."""
    usage = dig(reply, "usage")
    read, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
    searches = count(usage, "server_tool_use", "web_search_requests")
    if (read, written, searches) == (None, None, None):
        return None
    given = count(usage, "input_tokens")
    return Tokens(
        None if given is None else given + (read or 0) + (written or 0),
        count(usage, "output_tokens"),
        read,
        written,
        count(usage, "cache_creation", "ephemeral_1h_input_tokens") or None,
        searches or None,
    )
