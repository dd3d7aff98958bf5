"""Filling an output, and the ledger, from the sample's spans."""

from collections.abc import Sequence
from dataclasses import replace

from steelyard.core.calls import Call, current_ledger
from steelyard.core.output import Output, read_output
from steelyard.datasets.traces.conventions import ModelCall
from steelyard.datasets.traces.evidence import read_evidence
from steelyard.datasets.traces.spans import Span, Trace
from steelyard.formats.parts import Tokens
from steelyard.providers.cost import estimated_call, list_prices


def with_spans(output: Output, spans: Sequence[Span], earlier_calls: int) -> Output:
    """What the system reported itself is kept. The spans' calls replace those noted after `earlier_calls`."""
    evidence = read_evidence(Trace(spans))
    if calls := [_priced(call) for call in evidence.calls]:
        noted = current_ledger().calls
        calls[0] = replace(calls[0], retries=sum(call.retries for call in noted[earlier_calls:]))
        noted[earlier_calls:] = calls
    missing = {name: value for name, value in evidence.fields.items() if getattr(output, name) is None}
    if output.context is not None:  # the ids would be those of other passages
        missing.pop("retrieved", None)
    return read_output(output.to_json() | missing)


def _priced(call: ModelCall) -> Call:
    if call.cost is not None:
        return Call(call.model, call.tokens, call.cost)
    model, tokens = call.model or call.asked_model, Tokens(call.input, call.output, call.cached, call.cache_written)
    return replace(estimated_call(call.model, tokens, list_prices(model) if model else None), tokens=call.tokens)
