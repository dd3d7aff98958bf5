"""Setting a judge's options in the text of a suite, however its author laid it out."""

import json
from pathlib import Path

import pytest

from steelyard.config.editing import with_options
from steelyard.config.environment import expand
from steelyard.core.errors import InputError
from steelyard.files.yaml import parse_yaml

PATH = Path("steelyard.yaml")
EXAMPLE = {"input": {"q": "1.10"}, "output": 'No: "${HOME}" # \x85\u2028 😀\n', "label": False}
OPTIONS = {"guidance": "First: be kind. # always\n\n  - ${USER} is 'text'", "examples": [EXAMPLE]}
LAYOUTS = [
    "checks:\n  - tone_ok  # kept\n  - answers\n",
    "checks:\n- tone_ok:  # kept\n- answers",
    "checks:\n  - tone_ok: ~  # kept",
    "checks:\n  - tone_ok: warm  # kept\nrepeats: 1\n",
    "checks:\n  - tone_ok: >\n      warm and\n      short\n\n  # kept\n  - answers\n",
    "checks:\n  - tone_ok: {tone: warm,}  # kept\n",
    "checks:\n  - tone_ok: {}  # kept\n",
    "checks: [tone_ok, answers]  # kept\n",
    "checks: [{tone_ok: warm}]  # kept\n",
    "checks: [tone_ok: warm]  # kept\n",
    "checks:\n  - {tone_ok: }  # kept\n",
    "checks:\n  - tone_ok:\n      tone: |\n        warm\n\n# kept\nrepeats: 1\n",
    "checks:\n  - tone_ok:\n      tone: warm\n          # kept\n",
    "checks:\n  - tone_ok:\n      guidance: old  # kept\n      examples: some.jsonl\n      tone: warm\n",
    "checks:\n  - tone_ok:\n      guidance: |\n        old\n        words\n      # kept\n      tone: warm\n",
    "checks:\n  - tone_ok:\n      guidance:\n      examples: []  # kept\n",
    "checks:\n  - tone_ok:\n      examples:\n      - output: Hi  # kept\n        label: true\n      tone: warm\n",
    "checks:\n  - tone_ok: {guidance: old, examples: [{output: Hi, label: true}]}  # kept\n",
    "\ufeff# kept\r\nchecks:\r\n  - tone_ok: warm\r\n",
]


@pytest.mark.parametrize("text", LAYOUTS)
def test_options_are_set_and_all_else_is_kept(text):
    edited = with_options(text, PATH, 0, "tone", OPTIONS)
    options = expand(parse_yaml(edited.removeprefix("\ufeff"), PATH).data, {}, [])["checks"][0]["tone_ok"]
    assert (options["guidance"], options["examples"][-1]) == (OPTIONS["guidance"], EXAMPLE)
    assert len(options["examples"]) == 1 + ("Hi" in text)
    assert ("warm" in options.get("tone", "")) == ("warm" in text)
    assert "# kept" in edited and edited[0] == text[0]
    assert edited.count("\r\n") == (edited.count("\n") if "\r" in text else 0)


def test_a_suite_written_as_json_stays_json():
    edited = with_options('{"checks": [{"tone_ok": {"tone": "warm"}}]}', PATH, 0, "tone", OPTIONS)
    assert expand(json.loads(edited), {}, []) == {"checks": [{"tone_ok": {"tone": "warm", **OPTIONS}}]}


@pytest.mark.parametrize("index", [0, 1])
def test_options_that_two_checks_share_are_left_alone(index):
    with pytest.raises(InputError, match="cannot be edited safely"):
        with_options("checks:\n  - tone_ok: &both\n      model: big\n  - answers: *both\n", PATH, index, None, OPTIONS)
