import json

import pytest

import steelyard
from steelyard import SteelyardError
from support.llm import LlmServer, Status, verdict
from support.suites import everything_stored, numbered, suite_in

PLAIN = "plain-looking-value"
SHAPED = "sk-" + "a1B2" * 10


def traces(suite, **options):
    """All that a run, and accepting it, leaves behind or shows."""
    result = steelyard.run(suite, **options)
    baseline = b"" if result.decision == "invalid" else steelyard.accept(result, by="t", reason="r").read_bytes()
    return everything_stored(suite.folder) + baseline + (str(result) + json.dumps(result.to_json())).encode()


def test_a_secret_that_an_output_leaked_is_kept_nowhere_even_if_a_judge_quotes_it(tmp_path):
    def answer(case):
        return {"output": f"use\n{SHAPED}", "actions": [{"name": "call", "arguments": {SHAPED: SHAPED}}]}

    with LlmServer(verdict(False, f"It shows {SHAPED}.")) as server:
        checks = ["no_secrets", "answers", {"contains": "absent"}]
        system = {"python": answer, "version": "1"}
        found = traces(suite_in(tmp_path, system=system, models={"judge": server.options()}, checks=checks))
    assert b"[secret]" in found
    assert SHAPED[:12].encode() not in found


def test_a_key_from_the_environment_is_masked_in_outputs_and_exceptions(project):
    project.write(".env", f"SEARCH_API_KEY={PLAIN}")

    def answer(case):
        if case.id == "c0":
            raise PermissionError(f"bad key {PLAIN}")
        return f"key is {PLAIN}"

    found = traces(suite_in(project.folder, system=answer, gate={"max_error_rate": 1}))
    assert b"bad key [secret]" in found
    assert PLAIN.encode() not in found


@pytest.mark.parametrize(
    ("url", "http"),
    [
        ("http://{host}", {"headers": {"Authorization": f"Bearer {PLAIN}"}}),
        ("http://{host}", {"headers": {"X-Api-Key": PLAIN}}),
        ("http://{host}", {"body": {"token": PLAIN}}),
        (f"http://{{host}}?key={PLAIN}", {}),
        (f"http://user:{PLAIN}@{{host}}", {}),
    ],
)
def test_a_key_that_an_endpoint_echoes_is_kept_nowhere(tmp_path, url, http):
    with LlmServer(Status(401, f"{PLAIN} is not valid")) as server:
        system = {"http": {"url": url.format(host=server.url.removeprefix("http://")), **http}}
        found = traces(suite_in(tmp_path, cases=numbered(1), system=system))
    assert b"HTTP 401: [secret] is not valid" in found
    assert PLAIN.encode() not in found


def test_a_key_is_masked_in_the_message_that_stops_a_run(project):
    project.write(".env", f"SEARCH_API_KEY={PLAIN}")
    project.write("bot.py", "import os\nraise ValueError(os.environ['SEARCH_API_KEY'])")
    with pytest.raises(SteelyardError, match=r"ValueError: \[secret\]"):
        steelyard.run(suite_in(project.folder, system={"python": "bot:answer"}))
