import gzip
import json
import socket
import sys
import threading
from http.client import HTTPConnection

import pytest

import steelyard
from support.llm import LlmServer, Status
from support.spans import batch, chat, span, tool

SERVER, CLIENT = 2, 3


class Service:
    """An endpoint that exports OTLP JSON. `work` is given the request's input and its span, and calls `export`."""

    def __init__(self, project):
        self.project, self.timers = project, []
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def export(self, *spans, after=0, body=None):
        if after:
            self.timers.append(threading.Timer(after, self.export, spans))
            return self.timers[-1].start()
        connection = HTTPConnection("127.0.0.1", self.port)
        headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
        connection.request("POST", "/v1/traces", gzip.compress(body or json.dumps(batch(*spans)).encode()), headers)
        connection.getresponse()
        return connection.close()

    def run(self, work, *, count=1, wait=3, concurrency=8, retries=0):
        def respond(body):
            _, trace, parent, _ = body.headers["traceparent"].split("-")
            root = span("POST /", 0, 9, parent=parent, trace=trace, kind=SERVER)
            return work(body["input"], root) or Status(200, {"output": "ok"})

        self.respond = respond
        system = {"http": {"url": self.server.url, "retries": retries}, "version": "1"}
        system["trace"] = {"port": self.port, "wait": wait}
        cases = [{"id": str(n), "input": str(n)} for n in range(1, count + 1)]
        self.project.suite(cases=cases, system=system, checks=["not_empty"], repeats=1, concurrency=concurrency)
        try:
            return [each.attempts[0].output for each in steelyard.run(self.project.folder).transcripts()]
        finally:
            for timer in self.timers:
                timer.cancel()


@pytest.fixture
def service(project):
    service = Service(project)
    with LlmServer(lambda body: service.respond(body)) as service.server:
        yield service


@pytest.mark.slow
def test_each_sample_waits_for_the_last_batch_of_its_own_trace(service):
    def work(number, root):
        service.export(span("chat", 1, 2, chat(int(number) * 10), parent=root))
        service.export(span("t", 3, 4, tool("refund", order=number), parent=root), root, after=0.4)

    assert [(output.actions, output.model, output.tokens) for output in service.run(work, count=8)] == [
        ([{"name": "refund", "arguments": {"order": str(n)}}], "gpt-4o", n * 10) for n in range(1, 9)
    ]


def test_with_no_span_around_the_request_all_of_the_wait_is_waited(service):
    def work(_, root):
        where = {"parent": root["parentSpanId"], "trace": root["traceId"]}
        service.export(span("t", 1, 2, tool("find"), **where))
        service.export(span("t", 3, 4, tool("refund"), **where), after=0.4)

    assert service.run(work, wait=1.5)[0].actions == [{"name": "find"}, {"name": "refund"}]


@pytest.mark.slow
def test_a_second_service_that_was_called_is_waited_for(service):
    def work(_, root):
        call = span("POST", 3, 6, parent=root, kind=CLIENT)
        service.export(span("chat", 1, 2, chat(), parent=root), call, root)
        service.export(span("t", 4, 5, tool("refund"), parent=call), after=0.6)

    assert service.run(work)[0].actions == [{"name": "refund"}]


@pytest.mark.slow
def test_the_spans_of_a_failed_try_do_not_end_the_wait(service):
    tries = iter([(0, Status(503, headers={"Retry-After": "0"})), (0.6, None)])

    def work(_, root):
        after, reply = next(tries)
        service.export(span("t", 3, 4, tool("refund"), parent=root), root, after=after)
        return reply

    assert service.run(work, retries=1)[0].actions == [{"name": "refund"}] * 2


@pytest.mark.parametrize(
    ("export", "message"),
    [
        (lambda service, root: None, "must export over OTLP/HTTP to http://127.0.0.1:"),
        (lambda service, root: service.export(span("chat", 1, 2, chat())), "continues the `traceparent`"),
        (lambda service, root: service.export(span("chat", 1, 2, chat(), parent=root)), "not whole"),
        (lambda service, root: service.export(root), "none in a convention"),
        (lambda service, root: service.export(body=b"[1]"), "could not be read as OTLP"),
    ],
)
def test_a_missing_or_partial_trace_is_an_error(service, export, message):
    assert message in service.run(lambda _, root: export(service, root), wait=0.1)[0].error


def test_a_call_that_arrives_after_its_sample_was_graded_stops_the_run(service):
    roots = []

    def work(_, root):
        late = [span("refund", 10, 11, tool("refund"), parent=earlier) for earlier in roots]
        service.export(*late, span("chat", 1, 2, chat(), parent=root), root)
        roots.append(root)

    with pytest.raises(steelyard.SteelyardError, match="'refund' arrived after its sample was graded"):
        service.run(work, count=2, concurrency=1)
    with pytest.raises(steelyard.SteelyardError, match="arrived after"):  # the short lists were not cached
        service.run(work, count=2, concurrency=1)


def test_a_late_call_of_the_last_sample_is_noticed_too(service):
    def work(_, root):
        service.export(span("chat", 1, 2, chat(), parent=root), root)
        service.export(span("refund", 10, 11, tool("refund"), parent=root), after=1.2)

    with pytest.raises(steelyard.SteelyardError, match="'refund' arrived after its sample was graded"):
        service.run(work, wait=20)


def test_a_port_that_is_taken_is_named(service):
    with socket.create_server(("127.0.0.1", service.port)), pytest.raises(steelyard.SteelyardError) as caught:
        service.run(lambda *_: None)
    assert f"cannot listen for spans on port {service.port}" in str(caught.value)


def test_a_command_that_ignores_traceparent_still_gets_its_own_spans(project):
    project.write(
        "bot.py",
        """
        import http.client, json, os, sys, urllib.parse
        from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

        request = ExportTraceServiceRequest()
        span = request.resource_spans.add().scope_spans.add().spans.add(trace_id=b"t" * 16, span_id=b"s" * 8)
        span.attributes.add(key="gen_ai.tool.name").value.string_value = name = json.load(sys.stdin)["input"]
        if name != "silent":
            url = urllib.parse.urlsplit(os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"])
            connection = http.client.HTTPConnection(url.netloc)
            headers = {"Content-Type": "application/x-protobuf"}
            connection.request("POST", url.path, request.SerializeToString(), headers)
            connection.getresponse()
        print("ok")
        """,
    )
    cases = [{"id": name, "input": name} for name in ("find", "refund", "silent")]
    system = {"command": [sys.executable, "bot.py"], "trace": "otel"}
    project.suite(cases=cases, system=system, checks=["not_empty"], repeats=1)
    find, refund, silent = (each.attempts[0].output for each in steelyard.run(project.folder).transcripts())
    assert (find.actions, refund.actions) == ([{"name": "find"}], [{"name": "refund"}])
    assert "no spans arrived before the command exited" in silent.error
