"""Each dialect, on what its real library writes against a loopback model.

`libraries/written.jsonl` is a copy, so that these tests need no library. The heavy test has them write afresh, and
with STEELYARD_TEST_RECORD=1 it renews the copy. `.ci/run` installs the libraries, and names where in three variables.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from steelyard.core.output import read_output
from steelyard.datasets.traces.export import answer_in, question_in
from steelyard.formats.spans.otlp import Trace, read_otlp
from support.dialect_model import ARGUMENTS, CACHED, FRESH, PIECES, THOUGHT, WRITTEN, DialectModel
from support.dialects import COPY, LIBRARIES, SAMPLES, streamed

TOKENS = FRESH + CACHED + WRITTEN
# Nothing is inherited that could name an account, a proxy or an exporter, and no library reports to its makers.
QUIET = {
    "LANGSMITH_TRACING": "false",
    "TRACELOOP_TELEMETRY": "false",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "GOOGLE_API_KEY": "none",
}


def assert_is_read(name, sample):
    if "stream" in sample:
        output = streamed(sample["stream"], sample["output"])
        assert (output.text, output.error) == ("".join(PIECES), None), name
        return
    if "trace" in sample:
        trace = Trace(read_otlp(sample["trace"]))
        output = read_output(answer_in(trace))
        if name.startswith("no-content"):
            assert (output.output, output.actions, output.tokens) == (None, [{"name": "refund"}], 2 * TOKENS), name
            return
        assert (question_in(trace), output.tokens) == ("Refund order 7.", 2 * TOKENS), name
    else:
        output = read_output({"messages": sample["messages"]})
        assert sample.get("calls", [[TOKENS, CACHED]] * 2) == [[TOKENS, CACHED]] * 2, name
    refund = {"name": "refund", "arguments": ARGUMENTS} | ({"error": True} if name.startswith("failed") else {})
    unmarked = THOUGHT * (name == "adk")  # its spans have a thought as ordinary text
    assert (output.text, output.actions) == (unmarked + "".join(PIECES), [refund]), name


@pytest.mark.parametrize("name", SAMPLES)
def test_the_answer_the_call_and_the_tokens_are_read(name):
    assert_is_read(name, SAMPLES[name])


@pytest.mark.heavy
def test_what_the_libraries_write_today(tmp_path):
    agents, others, node = (os.environ.get(f"STEELYARD_TEST_{name}") for name in ("AGENTS", "OTHERS", "AI_SDK"))
    if not (agents and others and node):
        pytest.skip("the libraries are not installed; .ci/run installs them")
    (tmp_path / "node_modules").symlink_to(Path(node) / "node_modules")
    commands = [
        [agents, LIBRARIES / "write_agents.py"],
        [others, LIBRARIES / "write_others.py"],
        ["node", shutil.copy(LIBRARIES / "write.mjs", tmp_path)],
    ]
    env, samples = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), **QUIET}, {}
    with DialectModel() as model:
        for command in commands:
            subprocess.run([*command, model.url, tmp_path / "out.json"], cwd=tmp_path, env=env, check=True, timeout=600)
            samples |= json.loads((tmp_path / "out.json").read_text(encoding="utf-8"))
    if os.environ.get("STEELYARD_TEST_RECORD"):
        COPY.write_text("".join(json.dumps(pair) + "\n" for pair in samples.items()), encoding="utf-8")
    assert samples.keys() == SAMPLES.keys()
    for name, sample in samples.items():
        assert_is_read(name, sample)
