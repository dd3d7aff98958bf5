from pathlib import Path

import pytest

from steelyard import SteelyardError
from steelyard.cli.commands.cases import add
from support.results import recorded

AWKWARD = 'no: "1.10"; a,b\n{{ x }} ${HOME} #ё\u2028end'


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("c.jsonl", '\ufeff{"input":   "old"}\r\n\r\n{"input": "older"}', ""),
        ("c.json", '[\n    {"input": "old"},\n    {"input": "older"}', "\n]\n"),
        ("c.json", '{"cases": [{"input": "old"}, {"input": "older"}', '], "note": "[x]"}'),
        ("c.yaml", "# why\n- input: old   # stays\n- {input: older}", ""),
        ("c.yml", "cases:\r\n  - input: old\r\n  - input: |\r\n      older\r\n", ""),
        ("c.csv", "\ufeffOur cases\r\nTags;Input;Expected;note\r\n;old;;\r\n;older;;x", ""),
        ("c.csv", "sep=;\ninput;expected;tags\nold;;\nolder;;\n", ""),
        ("c.tsv", "id\tinput\texpected\ttags\n1\told\t\t\n2\tolder\t\t\n", ""),
    ],
)
def test_a_case_is_added_in_the_files_format_and_no_byte_is_changed(project, name, before, after):
    project.suite(cases=name, checks=["not_empty"])
    Path(name).write_bytes((before + after).encode())
    Path(name).chmod(0o640)
    old = project.cases()
    add(text=AWKWARD, expected="007", tags=["incident", "a, b"])
    *kept, new = project.cases()
    assert (kept, new.input, new.expected, new.tags) == (old, AWKWARD, "007", ["incident", "a, b"])
    text = Path(name).read_bytes().decode()
    assert text.startswith(before)
    assert text.endswith(after or ("\r\n" if "\r" in before else "\n"))
    assert Path(name).stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("name", ["new.jsonl", "new.json", "new.yaml", "new.csv"])
@pytest.mark.parametrize("exists", [True, False])
def test_the_first_case_starts_the_file(project, name, exists):
    project.suite(cases=name, checks=["not_empty"])
    if exists:
        Path(name).touch()
    add(text="first")
    add(text="second")
    assert [case.input for case in project.cases()] == ["first", "second"]


def test_the_suites_column_names_are_used_and_a_link_stays_a_link(project):
    project.suite(cases={"path": "link.csv", "columns": {"input": "question"}}, checks=["not_empty"])
    project.write("real.csv", "question,critical\nold,\n")
    Path("link.csv").symlink_to("real.csv")
    add(text="new", more=["critical=yes"])
    assert Path("real.csv").read_text() == "question,critical\nold,\nnew,true\n"


def test_a_folder_gets_a_file_whatever_the_id(project):
    project.suite(cases={"path": "cases", "columns": {"expected": "answer"}}, checks=["not_empty"])
    project.write("cases/x.json", '{"input": "old", "answer": "a"}')
    add(json='{"task": 1}', case_id="../X")
    assert sorted(path.name for path in Path("cases").iterdir()) == ["X-2.json", "x.json"]
    assert {case.id: case.input for case in project.cases()} == {"x": "old", "../X": {"task": 1}}


@pytest.mark.parametrize(
    ("keys", "text", "options", "words"),
    [
        ({"cases": [{"input": "old"}]}, None, {}, "inside the suite.*--to"),
        ({"cases": "*.jsonl"}, None, {}, "--to FILE"),
        ({"cases": "c.xlsx"}, None, {}, "is not a .jsonl.*--to"),
        ({"cases": "c.json"}, '{"input": "old"}', {}, "one case, not a list"),
        ({"cases": "c.yaml"}, "[{input: old}]\n", {}, "would no longer load"),
        ({"cases": "c.yaml"}, "cases:\n- input: old\nnotes:\n- a\n", {}, "would read differently"),
        ({"cases": "c.csv"}, "input\nold\n", {"tags": ["x"]}, "no column for tags"),
        ({"cases": "c.csv"}, "input\nold\n", {"text": "=1+1"}, "formula"),
        ({"cases": "c.csv"}, "input\nold\n", {"text": None, "json": '{"a": 1}'}, "cannot hold the `input`"),
        ({"requires": {"fields": ["expected"]}}, None, {}, "has no expected"),
        ({}, None, {"to": Path("baseline.json")}, "the suite's baseline"),
        ({}, None, {"case_id": "old"}, "a case 'old' already"),
        ({}, None, {"text": "How much is it?", "expected": "$20"}, "already the case 'old'"),
        ({}, None, {"more": ["checks=not_emty"]}, "unknown check"),
        ({}, None, {"more": ["critical=perhaps"]}, "true or false"),
        ({}, None, {"text": None}, "give one of"),
    ],
)
def test_what_cannot_be_added_safely_is_refused_and_nothing_is_written(project, keys, text, options, words):
    project.suite(checks=["not_empty"], **keys)
    if text:
        project.write(keys["cases"], text)
    files = {path: path.read_bytes() for path in Path().iterdir() if path.name != ".steelyard"}
    with pytest.raises(SteelyardError, match=words):
        add(**{"text": "new"} | options)
    assert {path: path.read_bytes() for path in Path().iterdir() if path.name != ".steelyard"} == files


def test_to_names_another_file_and_says_whether_the_suite_reads_it(project, capsys):
    project.suite(cases={"path": "data/**/*.jsonl", "columns": {"input": "q"}}, checks=["not_empty"])
    project.jsonl("data/a.jsonl", [{"q": "old"}])
    add(text="inside", to=Path("data/b.jsonl"))
    assert "does not read" not in capsys.readouterr().out
    add(text="outside", to=Path("b.jsonl"))
    assert "does not read" in capsys.readouterr().out
    assert [case.input for case in project.cases()] == ["old", "inside"]


def test_a_stored_output_becomes_what_is_expected_unless_it_failed(project):
    recorded(project, {"old": "It is $20."})
    done = project.cli("cases", "add", "--from-case", "old", "--tag", "pinned")
    assert done.out.startswith("Added 1 case to cases.jsonl.")
    new = project.cases()[1]
    assert (new.id, new.input, new.expected, new.tags) == (
        "old-2",
        "How much is it?",
        "It is $20.",
        ["price", "pinned"],
    )

    recorded(project, {"old": "It is $25.", "old-2": ""})
    with pytest.raises(SteelyardError, match="did not pass contains_expected"):
        add(stored="old")
    with pytest.raises(SteelyardError, match="no output for a case 'olde'"):
        add(stored="olde")
    add(stored="old", expected="$20 a month")
    assert project.cases()[2].id == "old-3"
