import json

import pytest
from pydantic import ValidationError

from steelyard.core.case import Case
from steelyard.core.errors import Fault, InputError
from steelyard.datasets.cases import Dataset
from steelyard.datasets.source import CaseSource
from steelyard.files.yaml import read_yaml
from support.shared import DATA, needs_data


def in_code(index, message):
    return Fault(f"cases[{index}]", None, message)


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("c.jsonl", '{"id": 1, "input": "a"}\n\n{"ID": "b", "Input": "b", "topic": "t"}', 3),
        ("c.json", '[{"id": 1.0, "input": "a"},\n{"id": "b", "input": "b", "topic": "t"}]', 2),
        ("c.json", '{"cases": [\n{"id": 1, "input": "a"},\n{"id": "b", "input": "b", "topic": "t"}]}', 3),
        ("c.yaml", "- id: 1\n  input: a\n- {id: b, input: b, topic: t, skip: no}", 3),
        ("c.yml", "cases:\n- {id: 1, input: a}\n- {id: b, input: b, metadata: {topic: t}}", 3),
        ("c.tsv", "id\tinput\ttopic\n1\ta\t\nb\tb\tt", 3),
    ],
)
def test_every_format_gives_the_same_cases_and_knows_their_lines(load, name, text, line):
    dataset = load(name, text)
    assert dataset.cases == [Case(id="1", input="a"), Case(id="b", input="b", metadata={"topic": "t"})]
    assert dataset.fault("b", "here") == Fault(name, line, "here")


def test_a_folder_has_a_case_a_file_named_after_it(load, project):
    project.write("cases/b.json", '{"input": "b"}')
    project.write("cases/a.json", '{"id": "own", "input": "a"}')
    project.write("cases/._a.json", "left by an archiver")
    project.write("cases/README.md", "About")
    assert [case.id for case in load("cases").cases] == ["own", "b"]


def test_a_glob_joins_files_and_finds_an_id_used_in_two(load, refusal, project):
    project.write("cases/a.csv", "id,input\n1,a")
    project.write("cases/more/b.jsonl", '{"id": 2, "input": "b"}')
    assert [case.id for case in load("cases/**/*").cases] == ["1", "2"]
    assert "cases/c.yaml:1: the id '1' is already used at cases/a.csv:2" in refusal(
        project.write("cases/c.yaml", "- {id: 1, input: c}").parent.name + "/*"
    )
    assert "matches no file" in refusal("cases/*.xlsx")


def test_yaml_numbers_stay_as_typed_where_they_are_text(load, project):
    text = "- {id: 1.10, input: {price: 1.10}, expected: 1.10, tags: [2.50], expected_score: 2.50, weight: 0.50}"
    inline = Dataset.from_yaml(read_yaml(project.write("s.yaml", f"cases:\n{text}")), ("cases",))
    wanted = Case(id="1.10", input={"price": 1.1}, expected="1.10", tags=["2.50"], expected_score=2.5, weight=0.5)
    assert load("c.yaml", text).cases == inline.cases == [wanted]
    assert inline.fault("1.10", "").line == 2


def test_all_faults_of_a_file_are_reported_together_in_order(refusal):
    lines = ['{"input": "a"}', "{oops", '{"input": "a"}', '{"id": "x"}', "[]", '{"input": 1, "max_score": true}']
    found = refusal("c.jsonl", "\n".join(lines)).splitlines()
    causes = ["not valid JSON", "same input as c.jsonl:1", "no `input`", "one object", "must be a number"]
    for line, (message, cause) in enumerate(zip(found, causes, strict=True), 2):
        assert message.startswith(f"c.jsonl:{line}:")
        assert cause in message


@pytest.mark.parametrize(("name", "text"), [("c.jsonl", "\n"), ("c.json", "[]"), ("c.yaml", "# none\ncases:")])
def test_an_empty_dataset_is_an_error(refusal, name, text):
    assert "has no cases" in refusal(name, text)


def test_a_dotted_path_leaves_no_copy_of_the_answer_for_the_system(load):
    text = '{"vars": {"q": "Hi", "gold": "SECRET", "lang": "en"}, "ideal": ["SECRET", "x"]}'
    [case] = load("c.jsonl", text, columns={"input": "vars.q", "expected": "vars.gold", "reference": "ideal.0"}).cases
    assert (case.input, case.expected, case.reference) == ("Hi", "SECRET", "SECRET")
    assert case.for_system().metadata == {"vars": {"lang": "en"}, "ideal": [None, "x"]}


def test_a_column_that_another_field_borrows_still_fills_its_own(load):
    [case] = load("c.csv", "input,expected,split\nq,a,test", columns={"reference": "expected", "tags": "split"}).cases
    assert case == Case(input="q", expected="a", reference="a", tags=["test"])


def test_a_mapped_column_that_no_row_has_is_an_error(refusal):
    assert "Did you mean 'answer'?" in refusal("c.csv", "input,answer\nq,a", columns={"expected": "anwser"})


def test_a_mapping_written_backwards_is_turned_round_in_the_message():
    with pytest.raises(ValidationError, match="`input: question`"):
        CaseSource(path="c.csv", columns={"question": "input"})


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("expeced", "expected"),
        ("expected_output", "expected"),
        ("expectedScore", "expected_score"),
        ("retrieval_context", "context"),
        ("tag", "tags"),
        ("critcal", "critical"),
        ("assert", "checks"),
    ],
)
def test_a_near_miss_that_would_skip_checks_is_pointed_out_until_settled(load, name, field):
    [note] = load(
        "c.jsonl", '{"input": "a"}\n' + json.dumps({"input": "b", name: ["a"] if field == "checks" else "1"})
    ).notes
    assert note.startswith("c.jsonl:2:")
    assert f"`columns: {{{field}: {name}}}`" in note
    assert load("c.jsonl", columns={field: name}).notes == load("c.jsonl", columns={field: None}).notes == []


def test_a_reference_with_nothing_to_score_is_pointed_out(load):
    assert "`columns: {expected: reference}`" in load("c.csv", "input,reference\nq,a").notes[0]


def test_ordinary_metadata_raises_no_doubt(load):
    assert load("c.csv", "input,output,label,topic,source,name,notes,score\n1,2,3,4,5,6,7,8").notes == []


def test_nan_and_broken_characters_can_be_stored_however_the_case_was_made(load):
    row = {"input": {"text": "a\ud83d", "n": float("nan")}, "expected_score": float("nan"), "x": [float("inf")]}
    wanted = [Case(input={"text": "a?", "n": None}, x=[None])]
    assert load("c.jsonl", json.dumps(row)).cases == Dataset.from_rows([row], in_code).cases == wanted


def test_cases_built_in_code_keep_their_functions():
    case = Case(input="a", checks=[len], metadata={"topic": "t"})
    dataset = Dataset.from_rows(iter([case, {"id": "b", "input": "b"}]), in_code)
    assert dataset.cases[0] == case
    assert str(dataset.fault("b", "here")) == "cases[1]: here"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "has no cases"),
        (["text"], r"cases\[0\]: a case has named fields"),
        ([Case(id="a", input=1), {"id": "a", "input": 2}], r"cases\[1\]: the id 'a' is already used at cases\[0\]"),
        ([Case(input=1), Case(input=1)], "has the same input"),
        ([{"input": {"a": [object()]}}], "`input` must be text or other JSON"),
    ],
)
def test_cases_built_in_code_are_held_to_the_same_rules(rows, message):
    with pytest.raises(InputError, match=message):
        Dataset.from_rows(rows, in_code)


GOLDENS = {"id": "name", "expected": "expected_output"}


@needs_data
@pytest.mark.parametrize(
    ("name", "columns", "count", "first"),
    [
        ("goldens.json", GOLDENS, 15, "Mount Everest"),
        ("goldens.csv", GOLDENS, 15, "Mount Everest"),
        ("samples-md.csv", {"expected": "target"}, 1, "Hello, World"),
        ("biology_qa.jsonl", {"input": "question", "expected": "answer"}, 20, "Leprosy"),
        ("theory_of_mind.jsonl", {"expected": "target"}, 100, "bathtub"),
    ],
)
def test_other_tools_datasets_load_with_a_mapping(load, name, columns, count, first):
    dataset = load(str(DATA / "peer-cases" / name), columns=columns)
    assert (len(dataset.cases), dataset.cases[0].expected, dataset.notes) == (count, first, [])
    if columns is GOLDENS:
        assert dataset.cases[0].context == ["Geography", "Mountains"]
