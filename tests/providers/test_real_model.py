"""A real model answers and judges through both protocols. It may be tiny, so nothing here rests on its opinions.

STEELYARD_TEST_ENDPOINT is the root of a server that speaks both, such as llama.cpp; STEELYARD_TEST_MODEL its model.
"""

import os

import pytest

ENDPOINT = os.environ.get("STEELYARD_TEST_ENDPOINT", "").rstrip("/")
MODEL = os.environ.get("STEELYARD_TEST_MODEL")

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(not (ENDPOINT and MODEL), reason="STEELYARD_TEST_ENDPOINT or STEELYARD_TEST_MODEL is not set"),
]


def options(provider, **params):
    url = f"{ENDPOINT}/v1" if provider == "openai" else ENDPOINT
    return {"provider": provider, "model": MODEL, "base_url": url, "params": params, "price": {"input": 1, "output": 1}}


def test_a_real_model_answers_and_judges_and_is_then_replayed(project, provider):
    project.jsonl("cases.jsonl", [{"id": country, "input": country} for country in ("France", "Japan")])
    project.suite(
        models={
            "main": options(provider, temperature=0, max_tokens=200),
            "judge": options(provider, max_tokens=120),
        },
        system={
            "prompt": {"model": "main", "system": "Be brief.", "template": "What is the capital of {{ input }}?"},
            "expect_model": MODEL,
        },
        checks=["not_empty", {"judge": {"name": "city", "model": "judge", "criterion": "The reply names a city."}}],
        repeats=1,
        gate={"max_error_rate": 1},
    )
    first = project.run().document
    assert first["checks"]["not_empty"]["passed"] == 2
    assert first["models"] == {"system": {MODEL: 2}, "judge": {MODEL: 2}}
    assert all(first["usage"][role]["tokens"] and first["usage"][role]["cost"] for role in ("system", "judge"))
    verdicts = first["checks"]["city"]["passed"] + first["checks"]["city"]["failed"]
    # llama.cpp enforces the schema only on its OpenAI route, and a tiny model writes no JSON without it.
    assert verdicts or provider == "anthropic"

    again = project.run("--regrade").document  # so small a judge could contradict itself in the replay test
    assert (again["usage"]["system"]["replayed"], again["usage"]["judge"]["replayed"]) == (2, verdicts)


def test_a_real_reply_that_is_cut_off_is_an_error_that_names_the_limit(project, provider):
    project.jsonl("cases.jsonl", [{"input": "Write a long story about the sea."}])
    project.suite(
        models={"main": options(provider, temperature=0, max_tokens=3)},
        system={"prompt": {"model": "main"}},
        checks=["not_empty"],
        repeats=1,
    )
    done = project.cli("run")
    assert done.code == 3
    assert "max_tokens: 3" in done.text
