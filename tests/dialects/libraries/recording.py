"""What the Python writers share. Each is given the model's address and a file, and writes what its libraries made."""

import json
import sys
from contextlib import contextmanager
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from steelyard.core.calls import keeping_ledger
from steelyard.core.output import plain_json
from steelyard.systems.threads import working

URL, QUESTION = sys.argv[1], "Refund order 7."
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}
_written = {}
_exporter, _provider = InMemorySpanExporter(), TracerProvider(resource=Resource({}))
_provider.add_span_processor(SimpleSpanProcessor(_exporter))
trace.set_tracer_provider(_provider)


def refund(order: str) -> str:
    """Refund an order."""
    return "done"


def transcript(name, talk):
    """Keep the messages that `talk` returns, and the calls that it hands to record_call."""
    with keeping_ledger() as ledger, working():
        messages = plain_json(talk())
    _written[name] = {
        "messages": messages,
        "calls": [[call.tokens, call.bill and call.bill.cached] for call in ledger.calls],
    }


@contextmanager
def traced(name, instrumentor=None):
    _exporter.clear()
    if instrumentor:
        instrumentor.instrument()
    with trace.get_tracer("app").start_as_current_span("request", attributes={"steelyard.case_id": "a"}):
        yield
    if instrumentor:
        instrumentor.uninstrument()
    _written[name] = {"trace": MessageToDict(encode_spans(_exporter.get_finished_spans()))}


def save():
    Path(sys.argv[2]).write_text(json.dumps(_written))


def openai_chat(record=lambda reply: reply):
    from openai import OpenAI

    client, messages = OpenAI(base_url=URL, api_key="none"), [{"role": "user", "content": QUESTION}]
    while True:
        said = record(client.chat.completions.create(model="gpt-4o-mini", messages=messages)).choices[0].message
        messages.append(said)
        if not said.tool_calls:
            return messages
        messages += [{"role": "tool", "tool_call_id": call.id, "content": "done"} for call in said.tool_calls]
