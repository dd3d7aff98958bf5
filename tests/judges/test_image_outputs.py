"""A system whose answer is an image."""

import json

import pytest

import steelyard
from support.llm import LlmServer, verdict
from support.suites import numbered, suite_in

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
URL = f"data:image/png;base64,{PIXEL}"


@pytest.mark.parametrize("answer", [URL, PIXEL, f"Here it is: ![a boat]({URL})", {"json": {"b64_json": PIXEL}}])
def test_the_judge_is_shown_the_image_and_not_its_letters(tmp_path, answer):
    prompts = []
    with LlmServer(lambda body: prompts.append(body["messages"][-1]["content"]) or verdict(True)) as server:
        keys = {"checks": [{"judge": "It shows a boat."}], "models": {"judge": server.options()}}
        steelyard.run(suite_in(tmp_path, cases=numbered(1), system=lambda _: answer, **keys))
    [parts] = prompts
    assert [part["image_url"]["url"] for part in parts if part["type"] == "image_url"] == [URL]
    assert json.dumps(parts).count(PIXEL) == 1
