"""A log of OpenTelemetry spans, as one record for each trace."""

from collections.abc import Iterable, Iterator
from typing import Any

from steelyard.core.errors import InputError
from steelyard.datasets.table import Row
from steelyard.datasets.traces.conventions import role
from steelyard.datasets.traces.export import _answer, _named_case, _question
from steelyard.datasets.traces.spans import Span, Trace, read_otlp

_OPEN_SPANS = 20_000
"""A trace is taken to be whole once this many later spans have been read."""


def is_otlp(record: dict[str, Any]) -> bool:
    return _resources(record) is not None


def _resources(record: Any) -> Any:
    """Grafana Tempo calls them `batches`, or puts them under `trace`; Jaeger puts them under `result`."""
    match record:
        case {"resourceSpans": resources} | {
            "batches": [{"scopeSpans": _} | {"instrumentationLibrarySpans": _}, *_] as resources
        }:
            return resources
        case {"trace": dict(inner)} | {"result": dict(inner)}:
            return _resources(inner)
    return None


def _spans(batch: Row) -> list[Span]:
    try:
        resources = [
            {"scopeSpans": each.get("instrumentationLibrarySpans", ())} | each
            for each in _resources(batch.fields) or ()
        ]
        return read_otlp({"resourceSpans": resources})
    except (AttributeError, TypeError):
        raise InputError(batch.fault("is not OTLP JSON.")) from None
    except ValueError as error:
        raise InputError(batch.fault(f"{error}.")) from None


def trace_records(batches: Iterable[Row]) -> Iterator[Row]:
    """Gather the spans of each trace, which may come in several batches, and yield what each trace did."""
    waiting: dict[str, tuple[Row, list[Span]]] = {}
    held = 0
    for batch in batches:
        for span in _spans(batch):
            place, spans = waiting.pop(span.trace_id, (Row(batch.path, batch.line, {}), []))
            spans.append(span)
            waiting[span.trace_id] = place, spans
            held += 1
        while held > _OPEN_SPANS:
            place, spans = waiting.pop(next(iter(waiting)))
            held -= len(spans)
            yield from _record(place, Trace(spans))
    for place, spans in sorted(waiting.values(), key=lambda each: min(span.start for span in each[1])):
        yield from _record(place, Trace(spans))


def _record(place: Row, trace: Trace) -> Iterator[Row]:
    """A trace that has nothing to do with a model, such as a health check, gives none."""
    if not any(map(role, trace.spans)):
        return
    first, answer = trace.spans[0], _answer(trace)
    users = (user for span in trace.spans if (user := span.first("user.id", "enduser.id")))
    fields: dict[str, Any] = {
        "id": _named_case(trace) or first.trace_id,
        "input": _question(trace),
        "time": first.start,
    }
    fields |= answer | {"user": next(users, None), "expected_actions": answer.get("actions")}
    fields["attributes"] = dict(first.attributes)
    yield Row(place.path, place.line, {name: value for name, value in fields.items() if value is not None})
