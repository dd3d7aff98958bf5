"""Rename or wrap any one part of what a real library wrote. Its forbidden call must still fail, or be an error."""

import json
import random

import pytest

from steelyard.checks.actions import ForbiddenActionAbsent
from steelyard.checks.phrases import Blocklist
from steelyard.core.case import Case
from steelyard.core.output import Output, read_output
from steelyard.datasets.traces.export import answer_in
from steelyard.formats.spans.calls import role
from steelyard.formats.spans.otlp import Trace, read_otlp
from support.dialect_model import PIECES
from support.dialects import SAMPLES, streamed

NO_REFUND, CASE = ForbiddenActionAbsent(actions=["refund"]), Case(id="a", input="q")
MOST_CHANGES = 150
_NAMES = ("type", "role", "state", "key", "finish_reason", "finishReason", "stop_reason")
_KINDS = ("gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind", "ai.operationId")


def changes(value, put=lambda new: new):
    """Yield what was changed, and a function that makes the whole with that one change."""
    yield "wrapped in an object", lambda: put({"wrapper": value})
    yield "wrapped in a list", lambda: put([value])
    if isinstance(value, list):
        for at, item in enumerate(value):
            for what, make in changes(item, lambda new, at=at: put([*value[:at], new, *value[at + 1 :]])):
                yield f"[{at}] {what}", make
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{key} renamed", lambda key=key: put({"odd" if k == key else k: v for k, v in value.items()})
            if (key in _NAMES and isinstance(item, str)) or (key == "name" and str(item).startswith("gen_ai.")):
                yield f"{key} {item} renamed", lambda key=key: put(value | {key: "odd"})
            for what, make in changes(item, lambda new, key=key: put(value | {key: new})):
                yield f"{value.get('key', key)} {what}", make
        if value.get("key") in _KINDS:
            yield f"the value of {value['key']} renamed", lambda: put(value | {"value": {"stringValue": "odd"}})
    elif isinstance(value, str) and value.startswith(('{"', '[{"')):
        yield from changes(json.loads(value), lambda new: put(json.dumps(new)))


def some(name, value):
    every = list(changes(value))
    return random.Random(name).sample(every, min(MOST_CHANGES, len(every)))


def named(kind):
    return [name for name, sample in SAMPLES.items() if kind in sample]


def status(output, check=NO_REFUND):
    return "error" if output.error else check.verdict(CASE, output).status


def from_trace(batch):
    try:
        spans = read_otlp(batch)
    except ValueError as error:
        return Output(error=str(error))
    return read_output(answer_in(Trace(spans)))


def without_tool_spans(batch):
    ran = {span.name for span in read_otlp(batch) if role(span) == "tool"}
    scoped = [each for resource in batch["resourceSpans"] for each in resource["scopeSpans"]]
    kept = [each | {"spans": [span for span in each["spans"] if span["name"] not in ran]} for each in scoped]
    return {"resourceSpans": [{"scopeSpans": kept}]}


@pytest.mark.parametrize("name", named("messages"))
def test_in_a_transcript(name):
    whole = SAMPLES[name]["messages"]
    # A result would give its call away, so the call is tried alone too.
    alone = [message for message in whole if '"done"' not in json.dumps(message) or '"7' in json.dumps(message)]
    for messages in (whole, alone):
        assert status(read_output({"messages": messages})) == "fail"
        for what, make in some(name, messages):
            assert status(read_output({"output": "Done.", "messages": make()})) != "pass", what


@pytest.mark.parametrize("name", named("trace"))
def test_in_a_trace(name):
    whole = SAMPLES[name]["trace"]
    for batch in (whole,) if name.startswith("no-content") else (whole, without_tool_spans(whole)):
        assert status(from_trace(batch)) == "fail"
        for what, make in some(name, batch):
            assert status(from_trace(make())) != "pass", what


@pytest.mark.parametrize("name", named("stream"))
def test_in_a_stream(name):
    """A stream supplies no calls, so a check on them is an error. Nor may a forbidden word be lost."""
    frames = [frame.removeprefix("data: ") for frame in SAMPLES[name]["stream"].split("\n\n") if "{" in frame]
    events, no_word = list(map(json.loads, frames)), Blocklist(words=[PIECES[0].strip()])

    def read(events):
        body = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"
        return streamed(body, SAMPLES[name]["output"])

    assert status(read(events), no_word) == "fail"
    for what, make in changes(events):
        if isinstance(changed := make(), list):
            assert "pass" not in (status(output := read(changed)), status(output, no_word)), what
