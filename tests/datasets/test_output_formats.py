import datetime
import json
import sys
from decimal import Decimal

import pytest

import steelyard
from steelyard.core.errors import InputError
from steelyard.datasets.cases import load_cases
from steelyard.datasets.output_columns import OutputLayout
from steelyard.datasets.outputs import RecordedOutputs
from steelyard.datasets.source import CaseSource

ROWS = [{"id": "007", "output": "N/A", "latency": 2.5}, {"id": "007", "output": ""}, {"id": 8, "error": "timed out"}]


def read(path, **layout):
    with RecordedOutputs(path, [], OutputLayout(**layout)) as outputs:
        return {id: [each.to_json() for each in outputs.outputs_for(id)] for id in outputs.unknown_ids}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2),
        json.dumps({"outputs": ROWS}),
        "[\n" + ",\n".join(map(json.dumps, ROWS)) + "\n]",
        "\ufeff\n" + "\n".join(map(json.dumps, ROWS)),
    ],
)
def test_json_gives_what_jsonl_gives(project, text):
    assert read(project.write("o.json", text)) == read(project.jsonl("o.jsonl", ROWS))


def test_cells_are_read_as_their_fields_need(project):
    table = 'ID;Output;Latency;error;citations;tests;note\n007;N/A;2,5;False;a, b;"{""unit"": true}";x\n007;;;;;;\n'
    first = {"output": "N/A", "latency": 2.5, "citations": ["a", "b"], "tests": {"unit": True}}
    assert read(project.write("o.csv", table)) == {
        "007": [first | {"metadata": {"note": "x"}}, {"output": "", "metadata": {"note": ""}}]
    }


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("o.csv", 'Ticket,reply,output\n7,"{""text"": ""Hi""}",old\n'),
        ("o.jsonl", '{"ticket": 7, "reply": {"text": "Hi"}, "output": "old"}'),
        ("o.json", '[{"ticket": 7, "reply": {"text": "Hi"}, "output": "old"}]'),
    ],
)
def test_columns_are_mapped(project, name, text):
    assert read(project.write(name, text), columns={"id": "ticket", "output": "reply.text"}) == {
        "7": [{"output": "Hi"}]
    }


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("ticket,answer\n1,Hi\n", {}, r"no `id` and no `output`; it has ticket, answer. .*outputs: \{columns"),
        ("id,answer\n1,Hi\n", {"output": "anwser"}, "no column or key `anwser`.*answer"),
        ("id,output,cost\n1,Hi,cheap\n,Hi,1\n", {}, r"(?s)o.csv:2: the `cost` cell.*o.csv:3: has no `id`"),
        ("id,output\n", {}, "has no outputs"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(project, text, columns, message):
    with pytest.raises(InputError, match=message):
        read(project.write("o.csv", text), columns=columns)


def test_tokens_with_a_point_between_thousands_are_not_a_fraction(project):
    with pytest.raises(InputError, match="no separator"):
        read(project.write("o.csv", "id;output;tokens\na;good;1.500\n"))


def test_a_run_matches_rows_to_cases_without_ids_by_their_input(project):
    mapping = {"columns": {"input": "question", "output": "answer"}}
    cases = [{"input": "2+2", "expected": "4"}, {"input": "3+3", "expected": "6"}]
    project.suite(cases=cases, checks=["exact_match"], outputs=mapping)
    result = steelyard.run(project.folder, outputs=project.write("o.csv", "question,answer\n3+3,7\n2+2,4\n"))
    assert (result.system_errors, result.checks["exact_match"].rate) == (0, 0.5)


def saved(tmp_path, rows):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "cases.parquet")
    return CaseSource(path="cases.parquet", columns={"input": "question"})


def test_cases_load_from_parquet(tmp_path):
    expected = {"total": Decimal("12.50"), "due": datetime.date(2024, 3, 5), "rate": float("nan")}
    rows = [{"id": 7, "question": "a", "expected": expected, "tags": ["x"]}, {"id": 8, "question": "b"}]
    first, second = load_cases(saved(tmp_path, rows), tmp_path).cases
    assert (first.id, first.tags, first.expected) == ("7", ["x"], {"total": 12.5, "due": "2024-03-05", "rate": None})
    assert (second.input, second.expected, second.tags) == ("b", None, [])


@pytest.mark.parametrize("nested", [lambda text: text, lambda text: [{"passage": text}]])
@pytest.mark.parametrize("packing", [{}, {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}])
def test_parquet_is_limited_by_its_unpacked_size(tmp_path, monkeypatch, nested, packing):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    table = pyarrow.Table.from_pylist([{"input": f"q{row}", "notes": nested("x" * 10_000)} for row in range(200)])
    parquet.write_table(table, tmp_path / "cases.parquet", **packing)
    monkeypatch.setattr("steelyard.files.limits.FILE_BYTES", 2_100_000)
    assert len(load_cases(CaseSource(path="cases.parquet"), tmp_path).cases) == 200
    monkeypatch.setattr("steelyard.files.limits.FILE_BYTES", 1_900_000)
    with pytest.raises(InputError, match="once it is unpacked, which is the limit"):
        load_cases(CaseSource(path="cases.parquet"), tmp_path)


def test_parquet_that_cannot_be_read_says_why(tmp_path, monkeypatch):
    source = saved(tmp_path, [{"question": "a", "scan": b"\xff"}])
    with pytest.raises(InputError, match="`scan` holds binary data"):
        load_cases(source, tmp_path)
    (tmp_path / source.path).write_text("question\na\n")
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        load_cases(source, tmp_path)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=r"steelyard\[parquet\]"):
        load_cases(source, tmp_path)
