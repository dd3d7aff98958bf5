"""A file of exported traces, in OTLP JSON. Each trace is one recorded output, or one case to import."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from steelyard.core.errors import InputError, SampleError
from steelyard.core.output import UNREAD_ANSWER, Output, read_output
from steelyard.datasets.traces.evidence import read_evidence
from steelyard.files import limits
from steelyard.files.json import read_json, read_jsonl
from steelyard.files.text import fault, reading
from steelyard.formats.spans.calls import ModelCall, messages, role
from steelyard.formats.spans.conventions import unpacked
from steelyard.formats.spans.otlp import Span, Trace, read_otlp

CASE_ID = "steelyard.case_id"


def exported_outputs(path: Path, inputs: Mapping[str, object]) -> dict[str, list[Output]]:
    """By the id of the case that each trace names, or else by that of the one case with its input."""
    by_input: dict[str, list[str]] = {}
    for case_id, given in inputs.items():
        by_input.setdefault(str(given).strip(), []).append(case_id)
    outputs: dict[str, list[Output]] = {}
    for trace in _traces(path):
        named, alike = named_case(trace), by_input.get((question_in(trace) or "").strip(), [])
        trace_id = trace.spans[0].trace_id
        case_id = named or (alike[0] if len(alike) == 1 and trace_id not in inputs else trace_id)
        outputs.setdefault(case_id, []).append(read_output(answer_in(trace)))
    return outputs


def _traces(path: Path) -> list[Trace]:
    """In the order of their start, without those that have nothing to do with a model, such as health checks."""
    with reading(path), path.open("rb") as file:  # a collector writes a batch on each line
        is_lines = file.readline(limits.LINE_BYTES).rstrip().endswith((b"}", b"]"))
    batches = ((line.number, line.value) for line in read_jsonl(path)) if is_lines else [(None, read_json(path))]
    spans: dict[str, list[Span]] = {}
    for line, batch in batches:
        try:
            for span in read_otlp(batch):
                spans.setdefault(span.trace_id, []).append(span)
        except ValueError as error:
            raise InputError(fault(path, line, f"{error}.")) from None
    traces = [Trace(each) for each in spans.values() if any(role(span) or span.first(CASE_ID) for span in each)]
    if not traces:
        raise InputError(fault(path, None, "has no spans in a convention for models and tools."))
    return sorted(traces, key=lambda trace: trace.spans[0].start)


def named_case(trace: Trace) -> str | None:
    return next((str(named) for span in trace.spans if (named := span.first(CASE_ID)) is not None), None)


def _outermost(trace: Trace) -> list[Span]:
    return [span for span in trace.spans if role(span) and not any(map(role, trace.ancestors(span)))]


def _plain_text(span: Span, *names: str) -> str | None:
    """Frameworks also put their whole state there, as JSON."""
    value = unpacked(span.first(*names))
    return value if role(span) == "other" and isinstance(value, str) else None


def question_in(trace: Trace) -> str | None:
    """What the user last asked."""
    if given := next((_plain_text(span, "input.value") for span in _outermost(trace)), None):
        return given
    for span in trace.spans:
        turns = [said.parts for said in messages(span, "input") if said.role == "user"]
        if asked := [words for parts in turns if (words := "".join(p.value for p in parts if p.kind == "text"))]:
            return asked[-1]
    return None


def answer_in(trace: Trace) -> dict[str, Any]:
    """The fields of the output that the trace records."""
    if cut := [span for span in trace.orphans() if not span.has_remote_parent and span.kind != "server"]:
        return {"error": f"the trace is not whole: the file lacks the parent of the span '{cut[0].name}'"}
    try:
        evidence = read_evidence(trace)
    except SampleError as error:
        return {"error": str(error)}
    last, calls = max(_outermost(trace) or trace.spans, key=lambda span: span.end), evidence.calls
    if failed := next((span for span in (last, *trace.ancestors(last)) if span.error), None):
        return {"error": f"the span '{failed.name}' failed: {failed.error}"}
    given = last.first("final_result") or _plain_text(last, "output.value")
    return evidence.fields | {
        **({"output": given} if given else _last_words(trace, calls)),
        "model": calls[-1].model if calls else None,
        "tokens": _total([call.tokens for call in calls]),
        "cost": _total([call.cost for call in calls]),
        "latency": max(max(span.end for span in trace.spans) - trace.spans[0].start, 0) / 1e9,
    }


def _last_words(trace: Trace, calls: list[ModelCall]) -> dict[str, Any]:
    """The last reply's text. What a model said before a tool ran is no answer."""
    if not calls:
        return {}
    if calls[-1].doubt:
        return {UNREAD_ANSWER: calls[-1].doubt}
    last = [kind for span in trace.spans if (kind := role(span)) in ("model", "tool")][-1]
    return {"output": "" if last == "tool" and calls[-1].requests else calls[-1].text}


def expected_actions(answer: dict[str, Any]) -> list[dict[str, Any]] | None:
    """The calls that a case made from this trace is to expect: those that worked, and none if any is not known."""
    actions = answer.get("actions")
    if actions is None or any(action["name"] is None for action in actions):
        return None
    return [action for action in actions if not action.get("error")]


def _total(amounts: list[float | None]) -> float | None:
    return None if not amounts or None in amounts else sum(filter(None, amounts))
