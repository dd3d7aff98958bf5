import pytest
from pydantic import ValidationError

from steelyard.config.judges import Answers, Grounded, Judge
from steelyard.core.case import Case
from steelyard.core.errors import InputError


def examples_in(name, text):
    return Answers(examples=name).load({name: text}.get).examples


def test_a_definition_holds_the_content_of_files_and_no_path_or_model_name():
    def defined(folder, model, prompt="{{ output }}", example='{"output": "Hi", "label": true}'):
        files = {f"{folder}/p.md": prompt, f"{folder}/e.jsonl": example}
        check = Grounded(model=model, verify={"model": model}, prompt=f"{folder}/p.md", examples=f"{folder}/e.jsonl")
        return check.load(files.get).definition()

    assert defined("a", "one") == defined("b", "two")
    assert defined("a", "one") != defined("a", "one", prompt="Be strict. {{ output }}")
    assert defined("a", "one") != defined("a", "one", example='{"output": "Hi", "label": false}')


def test_the_prompt_text_is_the_effective_one():
    assert "supported by the context" in Grounded().prompt_text()
    assert "Mine: {{ output }}" in Grounded(prompt="p.md").load(lambda _: "Mine: {{ output }}").prompt_text()
    assert len({Grounded(verify=verify).prompt_text() for verify in (None, True, {"question": "Really?"})}) == 3


def test_verify_may_be_a_switch_and_uses_the_judges_model_unless_it_names_one():
    assert Grounded(verify=True).definition() == Grounded(verify={}).definition() == {"verify": {}}
    assert Grounded(model="a", verify=False).model_names() == ["a"]
    assert Grounded(model="a", verify=True).model_names() == ["a", "a"]
    assert Grounded(model="a", verify={"model": "b"}).model_names() == ["a", "b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a `criterion`"),
        ({"criterion": "  "}, "at least 1 character"),
        ({"criterion": "Rude.", "negate": True, "verify": True}, "leave `negate` out"),
        ({"criterion": "Kind.", "examples": [{"output": "Hi", "label": "pass"}]}, "valid boolean"),
    ],
)
def test_a_judge_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(ValidationError, match=message):
        Judge(**options)


def test_a_labels_file_serves_as_examples():
    text = '{"id": 1, "input": "Q", "output": "a\u2028b", "label": true, "reason": null, "by": "tester"}\n\n'
    assert (
        examples_in("labels.jsonl", text)
        == Answers(examples=[{"input": "Q", "output": "a\u2028b", "label": True}]).examples
    )


def test_yaml_examples_keep_their_text():
    text = "- {output: no, expected: 007, label: true}\n- {output: 1.10, input: 2024-01-02, label: False, reason: }"
    first, second = examples_in("examples.yaml", text)
    assert (first.output, first.expected, first.label) == ("no", "007", True)
    assert (second.output, second.input, second.label) == ("1.10", "2024-01-02", False)


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("e.jsonl", '{"output": "a"}\n{"output": "b", "label": true}\n{oops\n[1]', [1, 3, 4]),
        ("e.yaml", "- output: a\n  label: maybe\n- just text", [1, 3]),
        ("e.yaml", "- output: a\n  label: [", [2]),
        ("e.yaml", "", [None]),
        ("e.csv", "output,label", [None]),
    ],
)
def test_all_faults_in_an_examples_file_are_reported_by_line(name, text, lines):
    with pytest.raises(InputError) as caught:
        examples_in(name, text)
    assert [(fault.file, fault.line) for fault in caught.value.faults] == [(name, line) for line in lines]


def test_a_judge_knows_which_answers_it_has_been_shown():
    check = Answers(examples=[{"input": "Q", "output": "A", "label": True}, {"output": "B", "label": False}])
    asked = [("Q", "A"), ("other", "A"), ("other", "B"), ("Q", "C")]
    assert [check.has_example(Case(input=text), output) for text, output in asked] == [True, False, True, False]
