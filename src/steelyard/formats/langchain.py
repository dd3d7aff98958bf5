"""LangChain's messages: live, saved by `messages_to_dict`, or saved by `dumpd`."""

from typing import Any

from steelyard.formats.parts import Json, Part, Tokens, call, count, dig, first, result

_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool", "function": "tool"}


def unwrapped(message: Any) -> Any:
    """A saved message as a live one. Anything else stays as it is."""
    match message:
        case {"lc": 1, "type": "constructor", "id": [*_, str(name)], "kwargs": dict(fields)}:
            return {"type": name} | fields
        case {"type": str(kind), "data": dict(fields), **others} if not others and (_role(kind) or kind == "chat"):
            return {"type": kind} | fields
    return message


def role_of(message: Json) -> str | None:
    """OpenAI's listed calls have the type `function` too, and no content."""
    kind = str(message.get("type"))
    return None if kind == "function" and "content" not in message else _role(kind)


def _role(kind: str) -> str | None:
    return _ROLES.get(kind.removesuffix("Chunk").removesuffix("Message").lower())


def read_part(block: Json) -> list[Part] | None:
    """The standard content blocks. The GenAI conventions have calls of the same types, with `arguments`."""
    match block.get("type"):
        case "tool_call" | "server_tool_call" | "tool_call_chunk" | "server_tool_call_chunk" | "invalid_tool_call":
            failed = block["type"] == "invalid_tool_call"
            return [call(block.get("name"), first(block, "args", "arguments"), block.get("id"), failed=failed)]
        case "server_tool_result":
            return [result(block.get("output"), block.get("tool_call_id"), failed=block.get("status") == "error")]
        case "reasoning_content":  # as langchain-aws gives Bedrock's thinking
            return []
    return None


def read_model(message: object) -> Any:
    return first(dig(message, "response_metadata"), "model_name", "model")


def read_usage(message: object) -> Tokens | None:
    if not isinstance(about := dig(message, "response_metadata"), dict):
        return None
    usage = dig(message, "usage_metadata")
    details = dig(usage, "input_token_details")
    # Where it has the writes by how long they last, it leaves `cache_creation` at 0.
    short, long = (count(details, f"ephemeral_{lasting}_input_tokens") or 0 for lasting in ("5m", "1h"))
    tokens = Tokens.counted(
        count(usage, "input_tokens"),
        count(usage, "output_tokens"),
        count(details, "cache_read"),
        short + long or count(details, "cache_creation"),
        count(usage, "total_tokens"),
    )
    searches = count(about, "usage", "server_tool_use", "web_search_requests")
    return tokens._replace(long_lived=long or None, web_searches=searches or None)
