"""A model's reply in any dialect, as parsed JSON or as an SDK's object: its model, tokens and words."""

import json
import re
from contextlib import suppress
from typing import Any

from steelyard.formats import anthropic, bedrock, gemini, langchain, openai
from steelyard.formats.parts import Tokens, count, dig, listed

_LEADING_THOUGHTS = re.compile(r"(?:\s*<think>.*?(?:</think>\s*|\Z))+", re.DOTALL)
_THOUGHT = "(?:think|thinking|thought|reasoning)"
_LANDMARK = re.compile(
    rf"""([`"'])</{_THOUGHT}>\1|(?P<opens><{_THOUGHT}>)|(?P<closes></{_THOUGHT}>\s*)|(?P<json>[{{\[](?=\s*"))""",
    re.IGNORECASE,
)
_DECODER = json.JSONDecoder(strict=False)


def read_usage(reply: object) -> Tokens:
    """What a whole reply, or a LangChain message, is charged for."""
    if count(reply, "usage", "prompt_tokens") is not None:  # a chat completion, whatever a gateway has added to it
        return openai.read_usage(reply)
    found = (dialect.read_usage(reply) for dialect in (langchain, gemini, bedrock, anthropic))
    return next(filter(None, found), None) or openai.read_usage(reply)


def read_model(reply: object) -> str | None:
    return _name(dig(reply, "model")) or _name(langchain.read_model(reply)) or _name(gemini.read_model(reply))


def _name(value: object) -> str | None:
    return value if value and isinstance(value, str) else None


def is_reply(value: object) -> bool:
    """Whether it is a provider's reply as it came, and not JSON of an application's own shape."""
    if dig(value, "object") in ("chat.completion", "response") or dig(value, "type") == "message":
        return True
    choices = listed(dig(value, "choices") or dig(value, "candidates"))
    has_choice = any(dig(one, "message") or gemini.field(one, "finish_reason") for one in choices)
    return bool(has_choice or gemini.field(value, "prompt_feedback") or dig(value, "output", "message"))


def without_thoughts(value: Any) -> Any:
    """A copy in which Gemini's thoughts, and Responses' reasoning and commentary, are empty objects.

    A user's JSONPath then finds only the answer, and everything else keeps its place.
    """
    if isinstance(value, dict):
        return {key: without_thoughts(item) for key, item in value.items()}
    if isinstance(value, list):
        return [{} if _is_thought(item) else without_thoughts(item) for item in value]
    return value


def _is_thought(item: object) -> bool:
    return gemini.is_thought(item) or openai.is_commentary(item) or dig(item, "type") == "reasoning"


def read_text(content: object) -> str:
    """The words of a message, given as text or as blocks, without the reasoning that came before them."""
    if isinstance(content, list):
        content = "".join(str(dig(block, "text") or "") for block in content if dig(block, "type") == "text")
    if not isinstance(content, str):
        return ""
    thoughts = _LEADING_THOUGHTS.match(content)
    return _after_unopened_thoughts(content[thoughts.end() :] if thoughts else content)


def _after_unopened_thoughts(text: str) -> str:
    """Some chat templates open the thinking in the prompt, so the reply has only its closing tag.

    A tag in quotes or inside JSON is only text: a judge's reason may quote one.
    """
    if "</" not in text:
        return text
    start = position = opened = 0
    while found := _LANDMARK.search(text, position):
        position = found.end()
        if found["json"]:
            with suppress(ValueError, RecursionError):
                _, position = _DECODER.raw_decode(text, found.start())
        elif found["opens"]:
            opened += 1
        elif found["closes"] and opened:
            opened -= 1
        elif found["closes"]:
            start = position
    return text[start:]
