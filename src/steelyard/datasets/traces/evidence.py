"""What a trace says that the system did. A call counts once, however many instrumentations saw it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

from steelyard.core.errors import SampleError
from steelyard.core.messages import unread_call
from steelyard.core.words import counted
from steelyard.formats.spans.calls import ModelCall, ToolCall, model_call, passages, role, tool_call, unknown_call
from steelyard.formats.spans.otlp import Span, Trace

T = TypeVar("T", ModelCall, ToolCall)


@dataclass(frozen=True)
class Evidence:
    calls: list[ModelCall]
    """In the order of their end, so the last one gave the answer."""
    fields: dict[str, Any]
    """Those of an output's `actions`, `context` and `retrieved` that the spans recorded."""


def read_evidence(trace: Trace) -> Evidence:
    """Raises SampleError if the spans say nothing, which is not the same as saying that nothing was done."""
    if not any(map(role, trace.spans)):
        raise SampleError(
            f"the trace has {counted(len(trace.spans), 'span')}, and none in a convention for models and tools. "
            "Switch on the instrumentation of your framework or of your model's SDK"
        )
    models = _model_calls(trace)
    found = {"actions": _actions(trace, models), **_passages(trace)}
    answered = [call for _, call in sorted(models, key=lambda pair: pair[0].end)]
    return Evidence(answered, {name: value for name, value in found.items() if value is not None})


def _model_calls(trace: Trace) -> list[tuple[Span, ModelCall]]:
    calls = [(span, model_call(span)) for span in trace.spans if role(span) == "model"]
    calls = [(span, call) for span, call in calls if span.error is None or call.tokens]  # a try that got no answer
    kept = {span.id: call for span, call in calls}
    inside: dict[str, list[Span]] = {}
    for span, _ in calls:
        if outer := next((above for above in trace.ancestors(span) if above.id in kept), None):
            inside.setdefault(outer.id, []).append(span)
    # A span around others is the same call, or else their sum. The innermost is the nearest to the provider.
    for span, call in calls:
        if len(inner := inside.get(span.id, [])) == 1:
            kept[inner[0].id] = _joined(kept[inner[0].id], kept[span.id])
        elif inner and call.tokens is not None and all(kept[each.id].tokens is None for each in inner):
            inside |= {each.id: [] for each in inner}  # only the sum is known
            del inside[span.id]
    return _without_twins([(span, kept[span.id]) for span, _ in calls if span.id not in inside], _same_reply)


def _same_reply(outer: ModelCall, inner: ModelCall) -> bool:
    if outer.reply_id and inner.reply_id:
        return outer.reply_id == inner.reply_id
    if outer.tokens is None or inner.tokens is None:
        return True
    # One of them may have left out the cached tokens.
    in_cache = max((call.cached or 0) + (call.cache_written or 0) for call in (outer, inner))
    return abs(outer.tokens - inner.tokens) in (0, in_cache)


def _same_tool_call(outer: ToolCall, inner: ToolCall) -> bool:
    if outer.name != inner.name or outer.name is None:
        return False
    return outer.id == inner.id if outer.id and inner.id else _same_arguments(outer.arguments, inner.arguments)


def _same_arguments(one: Any, other: Any) -> bool:
    """LangChain records the only argument of a tool as its bare value."""

    def bare(arguments: Any) -> str:
        return str(next(iter(arguments.values())) if isinstance(arguments, dict) and len(arguments) == 1 else arguments)

    return one is None or other is None or one == other or (type(one) is not type(other) and bare(one) == bare(other))


def _without_twins(calls: list[tuple[Span, T]], same: Callable[[T, T], bool]) -> list[tuple[Span, T]]:
    """A twin is written by another instrumentation while the first span is open; it need not be that one's child."""
    kept: list[tuple[Span, T]] = []
    scopes: list[set[str]] = []
    for span, call in calls:
        for place, (outer, seen) in enumerate(kept):
            if span.scope not in scopes[place] and span.start < outer.end and same(seen, call):
                kept[place] = outer, _joined(call, seen)
                scopes[place].add(span.scope)
                break
        else:
            kept.append((span, call))
            scopes.append({span.scope})
    return kept


def _joined(call: T, other: T) -> T:
    unknown = [field.name for field in fields(call) if getattr(call, field.name) in (None, [])]
    return replace(call, **{name: getattr(other, name) for name in unknown})


def _actions(trace: Trace, models: list[tuple[Span, ModelCall]]) -> list[dict[str, Any]]:
    """The tools that ran, and those that a model called and no span shows: an app may run them uninstrumented."""
    tools = [(span, call) for span in trace.spans if role(span) == "tool" and (call := tool_call(span))]
    ran = _without_twins(tools, _same_tool_call)
    ran += [(span, unknown_call(span)) for span in trace.spans if _is_unknown(span, tools)]
    if not models:  # an agent that runs elsewhere may have only its own span, with all that it said
        agents = [(span, model_call(span)) for span in trace.spans if role(span) == "other"]
        models = [(span, call) for span, call in agents if call.reply][:1]
    if not models and not ran:
        return [unread_call("a trace with no span of a model or a tool")]
    unread = [unread_call(met) for span, call in models if (met := _unnamed_calls(span, call, models, ran))]
    requests = [(span, request) for span, call in models for request in call.requests]
    runs: dict[int, tuple[Span, ToolCall]] = {}
    # A framework may convert the arguments or fill in defaults, so what is left over is paired by name.
    for same in (_same_tool_call, lambda one, other: one.name == other.name):
        for place, (asker, request) in enumerate(requests):
            later = (pair for pair in ran if pair[0].start >= asker.start and same(request, pair[1]))
            if place not in runs and (run := next(later, None)):
                runs[place] = run
                ran.remove(run)
    steps = [((span.start, 0), call) for span, call in ran]
    for place, (asker, request) in enumerate(requests):
        if place in runs:
            _, seen = runs[place]
            request = seen if isinstance(seen.arguments, dict) else replace(request, failed=seen.failed)
        # Calls of one reply may run at once, so they keep the order in which the model wrote them.
        began = [run.start for other, (run, _) in runs.items() if requests[other][0] is asker]
        steps.append(((min([asker.end, *began]), place), request))
    return [_action(call) for _, call in sorted(steps, key=lambda step: step[0])] + unread[:1]


def _is_unknown(span: Span, tools: list[tuple[Span, ToolCall]]) -> bool:
    """A span directly around or inside a tool's, with that tool in its name, is the same call."""
    return role(span) == "unknown" and not any(
        call.name in span.name.split() and (span.parent_id == tool.id or tool.parent_id == span.id)
        for tool, call in tools
    )


def _unnamed_calls(
    span: Span, call: ModelCall, models: list[tuple[Span, ModelCall]], ran: list[tuple[Span, ToolCall]]
) -> str | None:
    """Say why this reply may have made calls that nothing names. Tools that ran before the next reply are its calls."""
    if not (call.hides_calls or call.is_silent):
        return None
    next_start = min(
        (other.start for other, _ in models if other is not span and other.start >= span.end), default=None
    )
    if any(span.start <= tool.start < (next_start or math.inf) for tool, _ in ran):
        return None
    if call.hides_calls:
        return f"the span '{span.name[:80]}', whose model called tools that no span names"
    if ran and next_start is None:  # tools have spans here, and none followed the last reply
        return None
    return f"the span '{span.name[:80]}', which does not record its reply; have the instrumentation record content"


def _action(call: ToolCall) -> dict[str, Any]:
    if call.name is None:
        return unread_call(call.met)
    arguments = {} if call.arguments is None else {"arguments": call.arguments}
    return {"name": call.name} | arguments | ({"error": True} if call.failed else {})


def _passages(trace: Trace) -> dict[str, Any]:
    """A retriever inside another, as under a reranker, found only candidates."""
    retrievers = [span for span in trace.spans if role(span) == "retriever" and span.error is None]
    found = [passages(span) for span in retrievers if "retriever" not in map(role, trace.ancestors(span))]
    if not found or None in found:
        return {}
    documents = list(dict.fromkeys(document for each in found for document in each or ()))
    ids, texts = [name for name, _ in documents], [text for _, text in documents]
    return {"context": None if None in texts else texts, "retrieved": None if None in ids else list(dict.fromkeys(ids))}
