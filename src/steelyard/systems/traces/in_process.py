"""The spans of a Python system, taken from the OpenTelemetry SDK as they end.

The SDK's span class is watched, not a provider: an app may have several, or set one up late, and none is altered.
"""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cache, wraps
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk import trace as sdk
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from steelyard.core.errors import SampleError
from steelyard.core.output import Output
from steelyard.formats.spans.calls import role
from steelyard.formats.spans.otlp import Span
from steelyard.systems.threads import Work, own_work, possible_work
from steelyard.systems.traces.outputs import with_spans


@dataclass(eq=False)
class _Gathered:
    work: Work
    trace_id: int = field(default_factory=lambda: secrets.randbits(128))
    open: dict[int, str] = field(default_factory=dict)
    """The name of each span that has not ended, by its id."""
    ended: list[Span] = field(default_factory=list)
    stray: str | None = None
    """A span that may be this sample's or another's."""


_gathering: set[_Gathered] = set()


async def answer_traced(answer: Callable[[], Awaitable[Output]], work: Work, wait: float) -> Output:
    _watch_spans()
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        # Not by set_tracer_provider, which works once: the app may yet call it.
        trace._TRACER_PROVIDER = sdk.TracerProvider(ALWAYS_ON, shutdown_on_exit=False, span_limits=_no_limits())
    gathered, earlier_calls = _Gathered(work), len(work.ledger.calls)
    # A sampled parent, so that an app that keeps one trace in ten keeps this one.
    parent = trace.SpanContext(gathered.trace_id, secrets.randbits(64), True, trace.TraceFlags(1))
    _gathering.add(gathered)
    try:
        with trace.use_span(trace.NonRecordingSpan(parent)):
            output = await answer()
        if output.error is not None:
            return output
        deadline = time.monotonic() + wait
        while gathered.open and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
    finally:
        _gathering.remove(gathered)
    _require_whole(gathered, wait)
    return with_spans(output, gathered.ended, earlier_calls)


def _no_limits() -> sdk.SpanLimits:
    """By default a span keeps 128 attributes, which a long chat overflows."""
    return sdk.SpanLimits(max_span_attributes=sdk.SpanLimits.UNSET)


def _require_whole(gathered: _Gathered, wait: float) -> None:
    if gathered.stray:
        raise SampleError(
            f"the span '{gathered.stray}' came from a thread that cannot be tied to one sample. Use a "
            "ThreadPoolExecutor, start the thread with contextvars.copy_context().run, or set `system.concurrency: 1`"
        )
    if still_open := list(gathered.open.values()):
        raise SampleError(
            f"the span '{still_open[-1]}' had not ended {wait:g} s after the function returned (`trace.wait`). "
            "Read each stream to its end, and wait for work in the background"
        )
    if not gathered.ended:
        raise SampleError(
            "the function made no spans, though the suite has `trace: otel`. Switch on the instrumentation of your "
            "framework or of your model's SDK, and check that OTEL_SDK_DISABLED and the sampler let spans through"
        )


@cache
def _watch_spans() -> None:
    start, end = sdk.Span.start, sdk.Span.end

    @wraps(start)
    def start_watched(span: Any, *args: Any, **kwargs: Any) -> None:
        start(span, *args, **kwargs)
        owners = _owners(span)
        span._steelyard_owners = owners
        if len(owners) == 1:
            owners[0].open[span.context.span_id] = span.name

    @wraps(end)
    def end_watched(span: Any, *args: Any, **kwargs: Any) -> None:
        end(span, *args, **kwargs)
        if owners := vars(span).pop("_steelyard_owners", None):
            ended = _read(span)
            if len(owners) == 1:
                owners[0].ended.append(ended)
                del owners[0].open[span.context.span_id]
            elif role(ended):
                for owner in owners:
                    owner.stray = span.name

    sdk.Span.start, sdk.Span.end = start_watched, end_watched  # type: ignore[method-assign, assignment]


def _owners(span: Any) -> list[_Gathered]:
    """The samples that a span which starts now, in this thread, can belong to."""
    gathering = list(_gathering)
    if named := [each for each in gathering if each.trace_id == span.context.trace_id]:
        return named
    if own_work() is None and span.parent and span.parent.is_remote:  # of a sample that is over, or of no sample
        return []
    works = possible_work()
    return [each for each in gathering if each.work in works]


def _read(span: Any) -> Span:
    failed = span.status.status_code is trace.StatusCode.ERROR
    return Span(
        trace_id=f"{span.context.trace_id:032x}",
        id=f"{span.context.span_id:016x}",
        parent_id=f"{span.parent.span_id:016x}" if span.parent else None,
        name=span.name,
        start=span.start_time,
        end=span.end_time,
        attributes=dict(span.attributes),
        events=[(event.name, dict(event.attributes or {})) for event in span.events],
        scope=span.instrumentation_scope.name if span.instrumentation_scope else "",
        error=(span.status.description or "no message") if failed else None,
    )
