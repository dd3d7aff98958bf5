"""OpenAI's Responses protocol. Requests and `params` are written as for chat completions, and translated here."""

from collections.abc import Iterator
from typing import Any

from steelyard.core.case import as_text
from steelyard.core.errors import SampleError
from steelyard.formats.openai import response_ending
from steelyard.formats.parts import dig
from steelyard.providers.protocols import OPENAI, ChatProtocol, Json


def _items(message: Json) -> Iterator[Json]:
    """A tool's calls and results are items of their own, not parts of a message."""
    role, content = message.get("role"), message.get("content")
    if role == "tool":
        yield {"type": "function_call_output", "call_id": message.get("tool_call_id"), "output": as_text(content)}
        return
    if isinstance(content, list):
        content = [_part(part, "output_text" if role == "assistant" else "input_text") for part in content]
    if content or not message.get("tool_calls"):
        yield {"role": role, "content": content or ""}
    for call in message.get("tool_calls") or ():
        yield {"type": "function_call", "call_id": dig(call, "id"), **(dig(call, "function") or {})}


def _part(part: Any, text_type: str) -> Any:
    match part:
        case {"type": "text", "text": text}:
            return {"type": text_type, "text": text}
        case {"type": "image_url", "image_url": {"url": url} as image}:
            return {"type": "input_image", "image_url": url, "detail": image.get("detail", "auto")}
        case {"type": "file", "file": dict(file)}:
            return {"type": "input_file", **file}
        case {"type": "input_text" | "input_image" | "input_file" | "output_text"}:
            return part
    raise SampleError(f"the Responses protocol cannot carry a message part of the type {dig(part, 'type')!r:.40}")


def _flat(value: Any) -> Any:
    """Chat completions keep a tool's or a format's fields under the name of its type."""
    inner = dig(value, str(dig(value, "type")))
    return {"type": value["type"], **inner} if isinstance(inner, dict) else value


def _tool(tool: Any) -> Any:
    """Tools are strict here unless they say otherwise, which would make optional arguments required."""
    return {"strict": False, **_flat(tool)} if dig(tool, "type") == "function" else tool


def _request(chat: Json) -> Json:
    body: Json = {"store": False}  # as with chat completions, the provider is not asked to keep the exchange
    for name, value in chat.items():
        match name:
            case "messages":
                body["input"] = [item for message in value for item in _items(message)]
            case "max_tokens" | "max_completion_tokens":
                body["max_output_tokens"] = value
            case "tools" if isinstance(value, list):
                body[name] = list(map(_tool, value))
            case "tool_choice":
                body[name] = _flat(value)
            case "response_format":
                body.setdefault("text", {})["format"] = _flat(value)
            case "verbosity":
                body.setdefault("text", {})[name] = value
            case "reasoning_effort":
                body.setdefault("reasoning", {})["effort"] = value
            case "text" | "reasoning" if isinstance(value, dict):
                body.setdefault(name, {}).update(value)
            case _:
                body[name] = value
    return body


RESPONSES = ChatProtocol(
    "/responses", {}, OPENAI.conversation, OPENAI.schema_fields, OPENAI.tool, response_ending, _request
)
