"""Google's Gemini. Its API writes names in camel case, and its Python SDK in either that or snake case."""

from functools import cache
from typing import Any

from steelyard.formats.parts import Json, Part, Tokens, call, count, dig, first, result, snake_case, text

_ABOUT_A_PART = ("thought", "thought_signature", "media_resolution", "media_processing", "audio_transcription")
_CODE = "code_execution"


def read_part(block: Json) -> list[Part] | None:
    """A part has no type. It has one key for its content, and any number that describe it."""
    fields = {snake_case(key): value for key, value in block.items() if value is not None}
    match [(key, value) for key, value in fields.items() if key not in _ABOUT_A_PART and not key.endswith("_metadata")]:
        case []:
            return []
        case [("text", words)]:
            return [] if is_thought(block) else [text(words, block)]
        case [("function_call", dict(made))]:
            return [call(made.get("name"), made.get("args") or {}, made.get("id"))]
        case [("function_response", dict(given))]:
            response = given.get("response")
            return [result(response, given.get("id"), given.get("name"), failed=dig(response, "error"))]
        case [("tool_call", dict(made))]:  # one of Google's own tools
            return [call(field(made, "tool_name") or field(made, "tool_type"), made.get("args"), made.get("id"))]
        case [("tool_response", dict(given))]:
            return [result(given.get("response"), given.get("id"))]
        case [("executable_code", dict(code))]:
            return [call(_CODE, {key: code.get(key) for key in ("language", "code")})]
        case [("code_execution_result", dict(ran))]:
            return [result(ran.get("output"), None, _CODE, failed=ran.get("outcome") not in ("OUTCOME_OK", None))]
    return None


def is_thought(part: object) -> bool:
    return dig(part, "thought") is True


def field(value: object, name: str) -> Any:
    """The field with this name in snake case, in either spelling."""
    return None if value is None else first(value, name, _camel_case(name))


@cache
def _camel_case(name: str) -> str:
    head, *rest = name.split("_")
    return head + "".join(map(str.title, rest))


def read_model(reply: object) -> Any:
    return field(reply, "model_version")


def read_usage(reply: object) -> Tokens | None:
    if (usage := field(reply, "usage_metadata")) is None:
        return None
    given, of_tools, written, thought, cached = (
        count(field(usage, f"{name}_token_count"))
        for name in ("prompt", "tool_use_prompt", "candidates", "thoughts", "cached_content")
    )
    return None if given is None else Tokens(given + (of_tools or 0), (written or 0) + (thought or 0), cached)
