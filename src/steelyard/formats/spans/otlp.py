"""A span, a trace, and OTLP's JSON form of a batch of spans."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from steelyard.formats.parts import dig, first, listed

# Each has an older name too.
_SCOPED, _SCOPE = ("scopeSpans", "instrumentationLibrarySpans"), ("scope", "instrumentationLibrary")
_KINDS = {2: "server", "SPAN_KIND_SERVER": "server", 3: "client", "SPAN_KIND_CLIENT": "client"}
_PARENT_IS_REMOTE = 0x200


@dataclass(frozen=True)
class Span:
    trace_id: str
    id: str
    parent_id: str | None
    name: str
    start: int
    """In nanoseconds, as is `end`."""
    end: int
    attributes: Mapping[str, Any] = field(default_factory=dict)
    scope: str = ""
    """The instrumentation that wrote it."""
    kind: str | None = None
    has_remote_parent: bool = False
    error: str | None = None
    events: Sequence[tuple[str, Mapping[str, Any]]] = ()
    """The name and the attributes of each."""

    def first(self, *names: str) -> Any:
        """The first of these attributes that it has."""
        return next((self.attributes[name] for name in names if self.attributes.get(name) not in (None, "")), None)


class Trace:
    """One sample's spans in the order of their start. An exporter that retries may have sent one twice."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self._by_id = {span.id: span for span in spans}
        self.spans = sorted(self._by_id.values(), key=lambda span: (span.start, -span.end))

    def ancestors(self, span: Span) -> Iterator[Span]:
        seen = {span.id}
        while (parent := self._by_id.get(span.parent_id or "")) and parent.id not in seen:
            seen.add(parent.id)
            yield (span := parent)

    def orphans(self) -> list[Span]:
        """The spans whose parent is not here. A parent ends last, so it is the first to be missed."""
        return [span for span in self.spans if span.parent_id and span.parent_id not in self._by_id]


def resources_in(batch: Any) -> Any:
    """The `resourceSpans` of a batch, or None if it is no batch of spans.

    Grafana Tempo calls them `batches`, or puts them under `trace`; Jaeger puts them under `result`.
    """
    match batch:
        case {"resourceSpans": resources}:
            return resources
        case {"batches": [{"scopeSpans": _} | {"instrumentationLibrarySpans": _}, *_] as resources}:
            return resources
        case {"trace": dict(inner)} | {"result": dict(inner)}:
            return resources_in(inner)
    return None


def read_otlp(batch: Any) -> list[Span]:
    """The spans of one export request, or of a list of them. Raises ValueError."""
    try:
        return [
            _span(span, dig(first(scoped, *_SCOPE), "name") or "")
            for each in listed(batch)
            for resource in resources_in(each)
            or _only(each, "resourceLogs", "resourceMetrics").get("resourceSpans")
            or ()
            for scoped in first(_only(resource, "resource", *_SCOPED), *_SCOPED) or ()
            for span in _only(scoped, "spans", *_SCOPE).get("spans", ())
        ]
    except KeyError as error:
        raise ValueError(f"is not OTLP JSON: a span or an attribute has no {error}") from None
    except (AttributeError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"is not OTLP JSON: {error}") from None


def _span(span: Any, scope: str) -> Span:
    _only(span, "attributes", "events", "links", "status", "resource", "instrumentationScope")
    status = span.get("status") or {}
    failed = status.get("code") in (2, "STATUS_CODE_ERROR")
    parent = _id(span.get("parentSpanId") or "")
    return Span(
        trace_id=_id(span["traceId"]),
        id=_id(span["spanId"]),
        parent_id=parent if parent.strip("0") else None,
        name=str(span.get("name", "")),
        start=int(span.get("startTimeUnixNano", 0)),
        end=int(span.get("endTimeUnixNano", 0)),
        attributes=_mapping(span.get("attributes")),
        scope=str(scope),
        kind=_KINDS.get(span.get("kind")),
        has_remote_parent=bool(int(span.get("flags", 0)) & _PARENT_IS_REMOTE),
        error=str(status.get("message") or "no message") if failed else None,
        events=[(str(e["name"]), _mapping(_only(e, "attributes").get("attributes"))) for e in span.get("events") or ()],
    )


def _only(fields: Any, *known: str) -> Any:
    """The object, unless it has a list or an object under another key. That could hold spans or attributes."""
    if odd := [key for key, value in fields.items() if value and isinstance(value, list | dict) and key not in known]:
        raise ValueError(f"`{odd[0][:60]}` is not one of its keys")
    return fields


def _id(text: str) -> str:
    """OTLP writes ids in hexadecimal; protobuf's own JSON writes them in base64, which has other lengths."""
    return base64.b64decode(text).hex() if len(text) in (12, 24) else text.lower()


def _mapping(pairs: Any) -> dict[str, Any]:
    return {str(pair["key"]): _value(_only(pair, "value").get("value") or {}) for pair in pairs or ()}


def _value(typed: Any) -> Any:
    for kind, value in typed.items():
        match kind:
            case "intValue":
                return int(value)
            case "arrayValue":
                return [_value(item) for item in value.get("values", ())]
            case "kvlistValue":
                return _mapping(value.get("values"))
        if isinstance(value, list | dict):
            raise ValueError(f"`{kind[:60]}` is no type of attribute")
        return value
    return None
