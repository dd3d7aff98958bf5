"""A reply that is JSON may hold more than the answer: the passages that were retrieved, or the question itself."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from steelyard.checks.spelling import words_of
from steelyard.checks.values import parse_json
from steelyard.core.case import Case
from steelyard.core.errors import SampleError
from steelyard.core.output import Output

_STARTS_AS_OBJECT = re.compile(r"\s*\{")
_SOURCE = re.compile(r"(?:source|context|passage|chunk|snippet|citation|reference|hit)s?|docs|documents|retrieved")
_ANSWERS = ("answer", "response", "reply")
"""Beside a text under one of these keys, no list or object is the answer."""
_USUAL_KEYS = (*_ANSWERS, "result", "text", "message", "content")


class Parted(NamedTuple):
    answer: Output
    """The reply with its sources emptied."""
    sources: list[str]
    """Their keys."""
    path: str
    """Where the answer seems to be."""
    said: str | None
    """The text that is there."""


def without_sources(case: Case, output: Output) -> Parted | None:
    """None unless the output's text is a JSON object that has sources beside a text of its own."""
    reply = None
    if (output.output is not None or output.json is not None) and _STARTS_AS_OBJECT.match(output.text):
        with suppress(ValueError, SampleError):
            reply = parse_json(output.text)
    sources: list[str] = []
    texts: dict[str, str] = {}

    def emptied(value: dict[str, Any], path: str) -> dict[str, Any]:
        has_answer = any(isinstance(value.get(key), str) for key in _ANSWERS)
        kept = dict(value)
        for key, item in value.items():
            is_nested = isinstance(item, dict | list)
            words = words_of(key)
            is_source = any(map(_SOURCE.fullmatch, words)) and (is_nested or (has_answer and key not in _ANSWERS))
            if item and (is_source or (has_answer and (is_nested or item == case.input))):
                sources.append(key)
                kept[key] = type(item)()
            elif isinstance(item, dict):
                kept[key] = emptied(item, f"{path}.{key}")
            elif isinstance(item, str | None):
                texts[f"{path}.{key}"] = item or ""
        return kept

    rest = emptied(reply, "$") if isinstance(reply, dict) else None
    if not (sources and texts):
        return None
    path = next((path for key in _USUAL_KEYS for path in texts if path.endswith(f".{key}")), None)
    answer = replace(output, output=json.dumps(rest, ensure_ascii=False), json=None)
    return Parted(answer, sources, path or max(texts, key=lambda each: len(texts[each])), texts.get(path or ""))
