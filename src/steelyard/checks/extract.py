"""The `extract` option: the part of an output that a check reads."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, field_validator, model_validator

from steelyard.checks.numbers import amounts_in
from steelyard.checks.patterns import compile_pattern, last_capture
from steelyard.checks.values import Phrase, parse_json
from steelyard.core.case import as_text
from steelyard.core.errors import SampleError
from steelyard.core.options import Options
from steelyard.core.output import Output
from steelyard.core.secrets import excerpt

_FENCE = re.compile(r"```(\w*+)(.*?)(?:```|\Z)", re.DOTALL)
# Where JSON starts, sound or not. A citation such as [1] and a placeholder such as {name} are prose.
_OPENING = re.compile(r"""\{\s*+(?:["'}]|\w++\s*+:)|\[\s*+(?:["{]|\[\s*+[-\d"\[{])|\[[-\d\s.]++,[-\d\s.,]++\]""")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*"?|[\[\]{}]', re.DOTALL)


class NothingToExtractError(SampleError):
    """The output lacks the part. That is a fail, which `negate` does not turn into a pass."""


class Locator(Options):
    """A part that is found by a pattern or by a JSONPath."""

    regex: Phrase | None = None
    path: Phrase | None = None

    @field_validator("regex")
    @classmethod
    def _regex_compiles(cls, regex: str | None) -> str | None:
        if regex is not None:
            compile_pattern(regex, capture=True)
        return regex

    @field_validator("path")
    @classmethod
    def _path_compiles(cls, path: str | None) -> str | None:
        if path is not None:
            _compile_path(path)
        return path

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if (self.regex is None) == (self.path is None):
            raise ValueError("give one of `regex` and `path`")
        return self


def _known(how: object) -> object:
    if not isinstance(how, dict | Locator) and how not in get_args(_Named):
        raise ValueError("write last_number, last_line, json, {regex: 'Answer: (.+)'} or {path: $.answer}")
    return how


_Named = Literal["last_number", "last_line", "json"]
Extract = Annotated[_Named | Locator, BeforeValidator(_known)]


def extracted(how: Extract, output: Output) -> Output:
    """The output with only that part as its text."""
    value = part = None
    if how == "last_number":
        part, lack = next(reversed(amounts_in(output.text)), None), "there is no number"
    elif how == "last_line":
        lines = (line.strip() for line in reversed(output.text.splitlines()))
        part, lack = next((line for line in lines if line.strip("`")), None), "there is no line of text"
    elif isinstance(how, str):
        value, part = _json_of(output)
        lack = "there is no JSON"
    elif how.regex:
        part, lack = last_capture(how.regex, output.text) or None, f"/{how.regex}/ captures nothing"
    else:
        value = _at_path(how.path or "$", _json_of(output)[0])
        part, lack = None if value is None else as_text(value), f"there is no value at {how.path}"
    if part is None:
        raise NothingToExtractError(f"nothing to extract: {lack} in {excerpt(output.text)}")
    return replace(output, output=part, json=value)


def _json_of(output: Output) -> tuple[Any, str]:
    if output.json is not None:
        return output.json, replace(output, output=None).text
    text = output.text
    with suppress(ValueError):
        return parse_json(text), text.strip()
    # The last one is the answer. If that is broken, an earlier draft or a piece of it must not pass in its place.
    fences = _FENCE.findall(text)
    found = [body for language, body in fences if language.lower() == "json"]
    found = found or [body for language, body in fences if not language and body.lstrip().startswith(("{", "["))]
    found = found or sorted(_bracketed(text), key=lambda span: "{" in span)
    fault = "there is no JSON"
    if found:
        try:
            return parse_json(found[-1]), found[-1].strip()
        except ValueError as error:
            fault = f"the JSON is broken ({error})"
    raise NothingToExtractError(f"nothing to extract: {fault} in {excerpt(text)}")


def _bracketed(text: str) -> Iterator[str]:
    """Each outermost object or list. One that is never closed runs to the end."""
    end = 0
    while opening := _OPENING.search(text, end):
        depth, end = 0, len(text)
        for token in _STRING_OR_BRACKET.finditer(text, opening.start()):
            depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
            if not depth:
                end = token.end()
                break
        yield text[opening.start() : end]


def _at_path(path: str, value: Any) -> Any:
    """A path that can match several values gives a list, however many it found."""
    if not isinstance(value, dict | list):  # the library would parse a string as JSON again
        return value if path == "$" else None
    compiled = _compile_path(path)
    found = compiled.findall(value)
    return None if not found else found[0] if compiled.singular_query() else found


@lru_cache(maxsize=64)
def _compile_path(path: str) -> Any:
    import jsonpath  # slow to import

    if re.search(r"=~|\b(?:match|search)\s*\(", path):
        raise ValueError("a pattern inside a path cannot run in linear time; use the `regex` check on the value")
    try:
        compiled = jsonpath.compile(path)
    except jsonpath.JSONPathError as error:
        raise ValueError(f"cannot read '{path}': {error.args[0]}. Write a JSONPath, such as $.answer") from None
    if not isinstance(compiled, jsonpath.JSONPath):
        raise ValueError("give one path, with no `|` or `&`")
    return compiled
