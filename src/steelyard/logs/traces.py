"""A log of OpenTelemetry spans, as one record for each trace."""

from collections.abc import Iterable, Iterator
from typing import Any

from steelyard.core.errors import InputError
from steelyard.datasets.table import Row
from steelyard.datasets.traces.export import answer_in, expected_actions, named_case, question_in
from steelyard.formats.spans.calls import role
from steelyard.formats.spans.otlp import Span, Trace, read_otlp, resources_in

_OPEN_SPANS = 20_000
"""A trace is taken to be whole once this many later spans have been read."""


def is_otlp(record: dict[str, Any]) -> bool:
    """A collector's file may start with a batch of logs or metrics."""
    return resources_in(record) is not None or "resourceLogs" in record or "resourceMetrics" in record


def _spans(batch: Row) -> list[Span]:
    try:
        return read_otlp(batch.fields)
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
    first, answer = trace.spans[0], answer_in(trace)
    users = (user for span in trace.spans if (user := span.first("user.id", "enduser.id")))
    fields: dict[str, Any] = {
        "id": named_case(trace) or first.trace_id,
        "input": question_in(trace),
        "time": first.start,
    }
    fields |= answer | {"user": next(users, None), "expected_actions": expected_actions(answer)}
    fields["attributes"] = dict(first.attributes)
    yield Row(place.path, place.line, {name: value for name, value in fields.items() if value is not None})
