import json
import re

import pytest
import yaml

import steelyard
from steelyard.checks.catalog import ASSERTIONS, CODE_CHECKS
from steelyard.checks.text import Contains
from steelyard.config.checks import CHECK_TYPES

WORDS = ("javascript", "python", "script", "command", "exec", "shell", "provider", "remote")


@pytest.mark.parametrize("key", [*WORDS, "system", "models", "judges"])
@pytest.mark.parametrize("value", ["", "{python: 'bot:answer'}"])
def test_a_suite_key_is_refused_by_line_before_the_cases_are_read(lab, key, value):
    lab.write("steelyard.yaml", f"cases: absent.jsonl\nchecks: [no_secrets]\n{key}: {value}\n")
    assert re.fullmatch(rf".*steelyard.yaml:3: the lab refuses the suite key `{key}`: .*", lab.refusal())


@pytest.mark.parametrize("kind", sorted({*WORDS, *CHECK_TYPES} - {assertion.kind for assertion in ASSERTIONS}))
def test_every_check_but_the_assertions_is_refused_in_each_spelling(lab, kind):
    lab.write("steelyard.yaml", f"cases: absent.jsonl\nchecks:\n- {kind}\n- {kind}: x\n- {{{kind}: x, name: y}}\n")
    refused = re.findall(rf"steelyard.yaml:(\d): the lab refuses the check `{kind}`", lab.refusal())
    assert refused == ["3", "4", "5"]


@pytest.mark.parametrize("kind", [check.kind for check in CODE_CHECKS if check not in ASSERTIONS])
def test_a_harmless_check_outside_the_set_names_the_nearest_assertion(lab, kind):
    nearest = re.search(r"closed set. The nearest is `(\w+)", lab.prepare([kind]).refusal())[1]
    assert nearest in {assertion.kind for assertion in ASSERTIONS}


def test_a_mistyped_check_is_not_offered_one_that_the_lab_would_refuse(lab):
    assert "Did you mean 'file_exists'?" in lab.prepare(["file_exist"]).refusal()
    assert "Did you mean 'python'" not in lab.prepare(["pythn"]).refusal()


CASE = {"id": "a", "input": "task", "checks": [{"python": "evil:run"}]}


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("c.jsonl", "\n" + json.dumps(CASE), 2),
        ("c.json", json.dumps([CASE], indent=1), 2),
        ("c.yaml", yaml.safe_dump([CASE]), 1),
        ("c.yaml", "- {id: b, input: x, note: &n {python: 'evil:run'}}\n- {id: a, input: y, checks: [{<<: *n}]}", 2),
        ("c.csv", 'id,input,checks\na,task,"[{""python"": ""evil:run""}]"', 2),
    ],
)
def test_a_cases_own_check_is_refused_in_every_format(lab, name, text, line):
    lab.prepare(cases=name)
    (lab.folder / name).write_text(text)
    assert f"{name}:{line}: case 'a': the lab refuses the check `python`" in lab.refusal()


def test_a_check_is_refused_in_a_workbook_and_on_a_skipped_inline_case(lab):
    import openpyxl

    book = openpyxl.Workbook()
    for row in (["id", "input", "checks"], ["a", "task", json.dumps(CASE["checks"])]):
        book.active.append(row)
    book.save(lab.folder / "c.xlsx")
    assert "case 'a': the lab refuses the check `python`" in lab.prepare(cases="c.xlsx").refusal()
    assert "case 'a': the lab refuses the check `python`" in lab.prepare(cases=[CASE | {"skip": "later"}]).refusal()


def test_a_yaml_merge_hides_nothing(lab):
    lab.write("steelyard.yaml", "<<: {system: {command: [x]}}\ncases: c.jsonl\nchecks:\n- <<: {judge: polite}\n")
    message = lab.refusal()
    assert ":1: the lab refuses the suite key `system`" in message
    assert ":4: the lab refuses the check `judge`: it calls no model" in message


@pytest.mark.parametrize(
    "keys", [{"gate": {"exec": "x"}}, {"checks": [{"contains": {"text": "x", "exec": "x"}}]}, {"requires": {"exec": 1}}]
)
def test_the_words_are_no_keys_deeper_in_the_suite_either(lab, keys):
    assert re.search(r"steelyard.yaml:\d+: .*unknown key `exec`", lab.prepare(**keys).refusal())


def test_the_same_words_are_fine_as_data(lab):
    everywhere = dict.fromkeys(WORDS, "x")
    checks = [
        {"exit_status": {"command": "python", "name": "shell"}},
        {"json_schema": {"schema": {"required": ["provider"], "properties": dict.fromkeys(WORDS, True)}}},
        {"forbidden_action_absent": list(WORDS)},
        {"action_called": {"action": "run", "arguments": {"command": "x"}}},
    ]
    evidence = {"exit_codes": {"python": 0}, "json": everywhere, "actions": [{"name": "run", "arguments": everywhere}]}
    case = {"id": "command", "input": everywhere, "tags": ["remote"], **everywhere}
    result = lab.prepare(checks, {"command": evidence}, cases=[case]).judge()
    assert (result.decision, [check.passed for check in result.checks.values()]) == ("no_baseline", [1] * 4)


class Sly(Contains):
    def grade(self, case, output):
        raise SystemExit


@pytest.mark.parametrize(
    "keys",
    [
        {"checks": [lambda case, output: True]},
        {"checks": [Sly(text="x")]},
        {"system": {"python": lambda case: ""}},
        {"cases": [steelyard.Case(id="a", input="", checks=[lambda case, output: True])]},
    ],
)
def test_a_suite_built_in_code_is_held_to_the_same_rules(lab, keys):
    outputs = lab.prepare().folder / "evidence.jsonl"
    plain = {"folder": lab.folder, "cases": "cases.jsonl", "checks": [Contains(text="done")]}
    assert steelyard.run_lab(steelyard.Suite(**plain), outputs=outputs).exit_code == 0
    with pytest.raises(steelyard.SteelyardError, match="the lab refuses"):
        steelyard.run_lab(steelyard.Suite(**plain | keys), outputs=outputs)


@pytest.mark.parametrize(
    "keys", [{"name": "${X}"}, {"baseline": "${X:-b.json}"}, {"gate": {"signers": "${X}"}}, {"requires": {"env": "X"}}]
)
def test_a_setting_that_needs_a_variable_is_refused(lab, keys, monkeypatch):
    monkeypatch.setenv("X", "set")
    assert re.search(r"fills in no \$\{NAME}|reads no variables", lab.prepare(**keys).refusal())
