"""Reading a system's reply: as an output, by a JSONPath, or as a stream that the suite did not expect."""

import json
import re
from collections.abc import Collection
from typing import Any

from steelyard.config.plan import Plan
from steelyard.core.errors import SampleError, SteelyardError
from steelyard.core.output import Output, looks_like_output, read_output

_EVENT_LINE = re.compile(r"(data|event|id|retry)?:")
_NUMBERED_PART = re.compile(r'[0-9a-z]:["{\[]')  # the data stream of Vercel's AI SDK
_LINES_LOOKED_AT = 20
_AMOUNTS = ("tokens", "cost", "latency")
_FIGURES = ("score", "model", *_AMOUNTS)


def read_reply(text: str, wanted: Collection[str] = ()) -> Output:
    """An output written as JSON, or else the text itself, which may be JSON of the system's own shape.

    An answer may well have a key such as `score` or `model`. That is read as an output's field only if the suite has
    a use for it, which `wanted` says. A grader's reply with its score is an output, and has no other answer.
    """
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return read_output(text)
    if not looks_like_output(value):
        return read_output(text)
    others = {key: item for key, item in value.items() if key not in _FIGURES and (key != "error" or item)}
    has_evidence = looks_like_output(others) or not others.keys().isdisjoint(("messages", "retrieved"))
    if has_evidence or ("score" in wanted and "score" in value):
        return read_output(value)
    figures = {key: value[key] for key in _FIGURES if key in value and (key in wanted or key in _AMOUNTS)}
    with_figures = read_output({"output": text, **figures})
    return with_figures if with_figures.error is None else read_output(text)


def wanted_fields(plan: Plan) -> set[str]:
    """Of the fields whose names an answer may use too, those that this suite reads."""
    is_scored = any(case.expected_score is not None for case in plan.cases)
    return {name for name, is_read in (("score", is_scored), ("model", plan.suite.system.expect_model)) if is_read}


class JsonPath:
    def __init__(self, text: str, option: str) -> None:
        import jsonpath

        self.text = text
        try:
            self._path = jsonpath.compile(text)
        except jsonpath.JSONPathError as error:
            advice = "Write a JSONPath, such as $.answer."
            raise SteelyardError(f"{option}: cannot read '{text}': {error.args[0]}. {advice}") from error

    def all(self, value: Any) -> list[Any]:
        # The library would parse a string as JSON again.
        return self._path.findall(value) if isinstance(value, dict | list) else [value] * (self.text == "$")

    def first(self, value: Any) -> Any:
        return next(iter(self.all(value)), None)


def refuse_stream(text: str, media_type: str) -> None:
    """Raise SampleError if this reply, or start of one, is made of frames: no phrase survives being cut into them."""
    # The text may be long, and a stream shows at once. Only a line break ends a frame, not all that `splitlines` knows.
    lines = [
        line for line in re.split(r"[\r\n]+", text.lstrip("\ufeff\r\n"), maxsplit=_LINES_LOOKED_AT) if line.strip()
    ]
    lines = lines[:_LINES_LOOKED_AT]
    if _are_events(lines, text, media_type):
        kind, key = "an event stream", "sse"
    elif _are_json_lines(lines, media_type):
        kind, key = "a stream of JSON lines", "jsonl"
    else:
        return
    raise SampleError(
        f"the reply is {kind}, which cannot be graded piece by piece. To join the pieces, add `stream: {key}` "
        "under `http`, and an `output` path to each piece's text, such as $.delta. Or ask for a whole answer."
    )


def _are_events(lines: list[str], text: str, media_type: str) -> bool:
    if media_type == "text/event-stream":  # some servers give this name to plain text that they send in pieces
        return any(map(_EVENT_LINE.match, lines))
    data = [line.removeprefix("data:") for line in lines if line.startswith("data:")]
    if not data or not all(map(_EVENT_LINE.match, lines)):
        return False
    return len(data) > 1 or _is_object(data[0]) or text.endswith(("\n\n", "\r\n\r\n"))  # unlike "data: 5 GB"


def _are_json_lines(lines: list[str], media_type: str) -> bool:
    if len(lines) < 2:
        return False
    if re.search(r"ndjson|json-?l|json-seq|stream\+json", media_type):
        return True
    frames = [line for line in lines if line.strip() != "[DONE]"]
    return all(map(_is_object, frames)) or all(map(_NUMBERED_PART.match, lines))


def _is_object(line: str) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except (ValueError, RecursionError):
        return False
