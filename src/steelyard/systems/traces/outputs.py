"""Filling an output, and the ledger, from the sample's spans."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from steelyard.core.calls import Call, current_ledger
from steelyard.core.messages import actions_in, read_call
from steelyard.core.output import Output, read_output
from steelyard.datasets.traces.evidence import read_evidence
from steelyard.formats.parts import Tokens
from steelyard.formats.spans.calls import ModelCall
from steelyard.formats.spans.otlp import Span, Trace
from steelyard.providers.cost import estimated_call, list_prices


def with_spans(output: Output, spans: Sequence[Span], earlier_calls: int) -> Output:
    """What the system reported itself is kept. The spans' calls replace those noted after `earlier_calls`."""
    evidence = read_evidence(Trace(spans))
    if calls := [_priced(call) for call in evidence.calls]:
        noted = current_ledger().calls
        calls[0] = replace(calls[0], retries=sum(call.retries for call in noted[earlier_calls:]))
        noted[earlier_calls:] = calls
    missing = {name: value for name, value in evidence.fields.items() if getattr(output, name) is None}
    if "actions" in (output.supplied or {}):
        missing |= _beside_transcript(output, evidence.fields["actions"])
    if output.context is not None:  # the ids would be those of other passages
        missing.pop("retrieved", None)
    return read_output(output.to_json() | missing)


def _beside_transcript(output: Output, traced: list[dict[str, Any]]) -> dict[str, Any]:
    """The actions, if the spans show more than the transcript does. A system may return only its last message."""
    steps = output.steps
    asked = max((place for place, step in enumerate(steps) if step.kind == "user"), default=0)
    told = actions_in(steps[asked:])
    if told:  # the transcript names the calls that a span only hints at
        traced = [action for action in traced if action["name"] is not None]
    only_told, is_news = list(told), False
    for seen in map(read_call, traced):
        twin = next((action for action in only_told if read_call(action).tool == seen.tool), None)
        is_news |= twin is None or (seen.failed and not read_call(twin).failed)
        if twin is not None:
            only_told.remove(twin)
    return {"actions": [*traced, *only_told]} if is_news else {}


def _priced(call: ModelCall) -> Call:
    if call.cost is not None:
        return Call(call.model, call.tokens, call.cost)
    model, tokens = call.model or call.asked_model, Tokens(call.input, call.output, call.cached, call.cache_written)
    return replace(estimated_call(call.model, tokens, list_prices(model) if model else None), tokens=call.tokens)
