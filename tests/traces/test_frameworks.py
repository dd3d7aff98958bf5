"""The agents of docs/recipes/traces.md, 32 at a time.

STEELYARD_TEST_AGENTS names a Python that has Steelyard and agents/requirements.txt.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from genai_prices import Usage, calc_price

import steelyard
from support.agent_model import ANSWERED, ASKED, AgentModel, calls_for, usage_for
from support.shared import ROOT

pytestmark = pytest.mark.heavy

PYTHON = os.environ.get("STEELYARD_TEST_AGENTS", sys.executable)
AT_ONCE = 32
NUMBERS = range(1, AT_ONCE + 1)
SDK_TOO = "from openinference.instrumentation.openai import OpenAIInstrumentor\nOpenAIInstrumentor().instrument()\n"
NOTHING_TO_OPENAI = "import agents\nagents.set_trace_processors([])\n"


def documented(framework):
    blocks = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/recipes/traces.md").read_text(encoding="utf-8"), re.DOTALL
    )
    code = dict(zip(("pydantic_ai", "langgraph", "openai_agents", "own_loop"), blocks, strict=True))[framework]
    return NOTHING_TO_OPENAI * (framework == "openai_agents") + code.replace("MODEL", ASKED)


@pytest.fixture
def env(project):
    """Nothing is inherited that could name an account, a proxy or an exporter."""
    shutil.copytree(Path(__file__).parent / "agents", project.folder, dirs_exist_ok=True)
    with AgentModel(together=AT_ONCE) as model:
        model_at = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "none"}
        yield {"PATH": os.environ["PATH"], "HOME": str(project.folder), "LANGSMITH_TRACING": "false", **model_at}


def assert_all_is_seen(project, env, system, model=ANSWERED, actions=calls_for):
    cases = [{"id": str(number), "input": f"Refund order-{number}"} for number in NUMBERS]
    project.suite(cases=cases, system=system, checks=[{"contains": "Refunded"}], repeats=1, concurrency=AT_ONCE)
    command = [PYTHON, "-m", "steelyard", "run"]
    done = subprocess.run(command, cwd=project.folder, env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    attempts = {
        int(each.case.id): each.attempts[0] for each in steelyard.load_result(suite=project.folder).transcripts()
    }
    assert sorted(attempts) == list(NUMBERS)
    for number, attempt in attempts.items():
        usage = [usage_for(number, step) for step in range(3)]
        read, written = map(sum, zip(*usage, strict=True))
        price = calc_price(Usage(input_tokens=read, output_tokens=written), ASKED).total_price
        assert attempt.output.actions == actions(number)
        assert [(call.model, call.tokens) for call in attempt.system_calls] == [(model, sum(pair)) for pair in usage]
        assert (attempt.output.model, attempt.output.tokens) == (model, read + written)
        assert attempt.output.cost == pytest.approx(float(price))


@pytest.mark.parametrize("twice", [False, True], ids=["alone", "with the SDK instrumented too"])
@pytest.mark.parametrize("framework", ["pydantic_ai", "langgraph", "openai_agents"])
def test_a_framework_in_a_python_system(project, env, framework, twice):
    project.write("agent.py", documented(framework) + SDK_TOO * twice)
    assert_all_is_seen(project, env, {"python": "agent:reply", "trace": "otel"})


def test_the_agents_sdk_on_chat_completions_records_only_the_model_that_was_asked_for(project, env):
    project.write("agent.py", documented("openai_agents") + "agents.set_default_openai_api('chat_completions')")
    assert_all_is_seen(project, env, {"python": "agent:reply", "trace": "otel"}, model=ASKED)


def test_a_loop_whose_tools_make_no_spans(project, env):
    project.write("agent.py", documented("own_loop"))
    assert_all_is_seen(project, env, {"python": "agent:reply", "trace": "otel"})


def test_record_call_reads_langgraphs_state(project, env):
    assert_all_is_seen(project, env, {"python": "with_record_call:reply"}, actions=lambda _: None)


def test_a_service_in_another_process(project, env):
    project.write("agent.py", documented("pydantic_ai"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    exporter = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}", "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"}
    with subprocess.Popen(
        [PYTHON, "service.py"], cwd=project.folder, env=env | exporter, stdout=subprocess.PIPE
    ) as app:
        try:
            url = f"http://127.0.0.1:{int(app.stdout.readline())}/"
            assert_all_is_seen(project, env, {"http": {"url": url}, "trace": {"port": port}})
        finally:
            app.kill()
