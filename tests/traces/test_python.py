import pytest

import steelyard

APP = """
import threading, time
from concurrent.futures import ThreadPoolExecutor
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from opentelemetry.sdk.trace.sampling import ParentBasedTraceIdRatio
import steelyard

tracer, pool, together = trace.get_tracer("app"), ThreadPoolExecutor(2), threading.Barrier(4, timeout=30)

def use(name):
    tracer.start_span("tool", attributes={"gen_ai.tool.name": name}).end()

def ask(number):
    usage = {"gen_ai.usage.input_tokens": number * 1000, "gen_ai.usage.output_tokens": 0}
    tracer.start_span("chat", attributes={"gen_ai.response.model": "gpt-4o", **usage}).end()

def own_provider():
    provider = TracerProvider(ParentBasedTraceIdRatio(0))
    file = open("exported.txt", "a")
    provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=file, formatter=lambda s: s.name + " ")))
    return provider

def reply(case):
"""


def outputs(project, body, setup="", **system):
    project.write("app.py", APP + "".join(f"    {line}\n" for line in [*body, "return 'ok'"]) + setup)
    cases = [{"id": str(n), "input": str(n)} for n in (1, 2, 3, 4)]
    system = {"python": "app:reply", "trace": "otel"} | system
    project.suite(cases=cases, system=system, checks=["not_empty"], repeats=1, concurrency=4)
    return [each.attempts[0].output for each in steelyard.run(project.folder).transcripts()]


def test_samples_that_overlap_and_share_a_pool_get_their_own_spans(project):
    body = ["together.wait()", "ask(int(case.input))", "pool.submit(use, case.input).result()", "together.wait()"]
    found = outputs(project, [*body, "steelyard.record_call({'model': 'gpt-4o'})"])
    assert [(output.actions, output.model, output.tokens, output.cost) for output in found] == [
        ([{"name": str(n)}], "gpt-4o", n * 1000, pytest.approx(n * 0.0025)) for n in (1, 2, 3, 4)
    ]


@pytest.mark.parametrize(
    ("setup", "first"),
    [
        ("trace.set_tracer_provider(own_provider())", "pass"),
        ("tracer = own_provider().get_tracer('app')", "pass"),
        ("", "together.wait() or trace.set_tracer_provider(own_provider()); together.wait()"),
    ],
    ids=["global", "private", "set up late"],
)
def test_the_apps_own_exporter_still_gets_every_span(project, setup, first):
    assert [output.actions for output in outputs(project, [first, "use('find')"], setup)] == [[{"name": "find"}]] * 4
    assert (project.folder / "exported.txt").read_text().split() == ["tool"] * 4


def test_a_span_that_ends_after_the_answer_is_waited_for(project):
    body = ["threading.Timer(0.1, tracer.start_span('t', attributes={'gen_ai.tool.name': 'refund'}).end).start()"]
    assert [output.actions for output in outputs(project, body)] == [[{"name": "refund"}]] * 4


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ([], "made no spans"),
        (["ask(1)", "tracer.start_span('stream')"], "'stream' had not ended 0.05 s after"),
        (
            [
                "together.wait()",
                "ask(1)",
                "(t := threading.Thread(target=use, args=['x'])).start(); t.join()",
                "together.wait()",
            ],
            "cannot be tied to one sample",
        ),
    ],
)
def test_spans_that_may_be_incomplete_are_an_error(project, body, message):
    assert [message in output.error for output in outputs(project, body, trace={"wait": 0.05})] == [True] * 4


def test_a_mistaken_trace_key_is_explained(project):
    with pytest.raises(steelyard.SteelyardError, match="write `trace: otel`"):
        outputs(project, [], trace=True)


def test_a_returned_transcript_does_not_hide_the_traced_calls(project):
    told = "{'role': 'assistant', 'content': 'ok', 'tool_calls': [{'name': 'find'}, {'name': 'untraced'}]}"
    for output in outputs(project, ["use('find')", "use('refund')", f"return {{'messages': [{told}]}}"]):
        assert [action["name"] for action in output.actions] == ["find", "refund", "untraced"]
