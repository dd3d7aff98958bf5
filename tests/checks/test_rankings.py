import json
from types import SimpleNamespace

import numpy
import pytest

import steelyard
from steelyard import Case, Output
from steelyard.checks.rankings import Mrr, Ndcg, Precision, Recall, where_retrieved
from steelyard.core.output import read_output
from support.results import recorded
from support.shared import DATA, needs_data
from support.suites import numbered, suite_in


@pytest.fixture
def rank(make):
    return lambda kind, relevant, output, **options: make(kind, **options).verdict(
        Case(input="q", relevant=relevant), read_output(output)
    )


GRADED = {"a": 3, "b": 1, "c": 0, "d": 2, "e": -1}


@pytest.mark.parametrize(
    ("kind", "k", "value"),  # as trec_eval gives them
    [
        ("recall", 3, 1 / 3),
        ("recall", None, 2 / 3),
        ("precision", 4, 0.5),
        ("precision", 10, 0.2),
        ("precision", None, 0.4),
        ("mrr", None, 0.5),
        ("mrr", 1, 0),
        ("ndcg", 2, 0.148041),
        ("ndcg", None, 0.403825),
    ],
)
def test_graded_relevance(rank, kind, k, value):
    assert rank(kind, GRADED, {"retrieved": ["c", "b", "e", "a", "x"]}, k=k).value == pytest.approx(value, abs=1e-6)


@needs_data
def test_trec_evals_own_test():
    files = (DATA / "retrieval" / f"{name}.jsonl" for name in ("cases", "outputs"))
    cases, outputs = ([*map(json.loads, file.read_text().splitlines())] for file in files)
    for check, expected in ((Mrr(), 0.4064), (Precision(k=10), 0.3), (Recall(k=100), 0.498), (Ndcg(k=10), 0.3016)):
        values = [check.verdict(Case(**c), read_output(o)).value for c, o in zip(cases, outputs, strict=True)]
        assert round(sum(values) / len(values), 4) == expected


def test_repeating_a_passage_earns_nothing(rank):
    output = {"retrieved": ["a", "a", "a"]}
    assert rank("precision", ["a"], output, k=3).value == pytest.approx(1 / 3)
    assert rank("ndcg", ["a", "b"], output).value < 1


@pytest.mark.parametrize(
    "relevant", [[7, "b"], [7.0, "b"], "7, b", "7|b", '["7", "b"]', "['7', 'b']", "[7, b]", {7: 1, "b": 2}]
)
def test_relevant_as_files_and_tables_hold_it(rank, relevant):
    assert rank("recall", relevant, {"retrieved": [7]}).value == 0.5


def test_nothing_retrieved_is_zero_and_nothing_recorded_is_an_error(rank):
    assert rank("precision", ["a"], {"output": "x", "context": []}).value == 0
    assert rank("recall", ["a"], {"output": "x", "context": ["a text with no id"]}).status == "error"
    assert rank("recall", ["a"], {"output": "x", "retrieved": [["a"]]}).status == "error"
    assert rank("recall", {"a": "high"}, {"retrieved": ["a"]}).status == "error"
    assert rank("recall", ["a"], {"context": ['{"id": "a", "text": "as an HTTP system keeps it"}']}).value == 1
    assert rank("recall", [], {"retrieved": ["a"]}).status == "skipped"
    assert rank("recall", ["a"], '{"answer": "x", "retrieved": ["a"]}').value == 1


@pytest.mark.parametrize(
    "passage",
    [
        {"id": 7, "text": "Hi."},
        {"page_content": "Hi.", "metadata": {"source": "7"}, "id": None},
        SimpleNamespace(id="7", page_content="Hi.", metadata={"odd": object()}),
        SimpleNamespace(node=SimpleNamespace(id_="7", text="Hi."), score=0.5),
        {"node": {"id_": "7", "text_resource": {"text": "Hi."}}, "score": 0.5},
    ],
)
def test_context_takes_documents(passage):
    for output in (Output(output="x", context=[passage]), read_output({"output": "x", "context": [passage]})):
        assert (output.context, output.retrieved) == (["Hi."], ["7"])
        assert read_output(json.loads(json.dumps(output.to_json()))) == output
    assert Case(input="q", context=[passage]).context == ["Hi."]


def test_retrieved_stays_in_metadata_and_comes_before_the_contexts_ids():
    output = read_output({"output": "x", "retrieved": ["b"], "context": [{"id": "a", "text": "Hi."}]})
    assert output.to_json() == {"output": "x", "context": ["Hi."], "metadata": {"retrieved": ["b"]}}
    assert read_output({"output": "x", "retrieved": 3}).error is None


def test_citations(make, grade):
    assert grade("citations_valid", {"citations": [1], "retrieved": ["1", "2"]}).status == "pass"
    assert "cites 12" in grade("citations_valid", {"citations": ["12"], "retrieved": ["1", "2"]}).reason
    assert grade("citations_valid", {"citations": []}, required=True).status == "fail"
    assert grade("citations_valid", {"retrieved": ["1"]}).status == "error"
    given = Case(input="q", context=[{"id": "a", "text": "Hi."}])
    assert make("citations_valid").verdict(given, Output(citations=["a"])).status == "pass"


def test_which_half_to_mend():
    case = Case(input="q", relevant=["a"])
    assert "mend retrieval" in where_retrieved(case, Output(retrieved=["b"]))
    assert "a at rank 2" in where_retrieved(case, Output(retrieved=["b", "a"]))
    assert where_retrieved(case, Output(output="x")) is None


def test_relevant_is_hidden_and_part_of_the_case_only_once_a_check_reads_it(project):
    project.write("bot.py", "def answer(case): return {'output': 'x', 'retrieved': case.metadata.get('relevant', [])}")
    project.write("peek.py", "def saw(case, output): return output.metadata['retrieved'] == ['a']")
    project.jsonl("cases.jsonl", [{"id": "1", "input": "q", "relevant": ["a"]}])
    suite = project.suite(system={"python": "bot:answer"}, checks=[{"python": "peek:saw"}], repeats=1)
    assert steelyard.run(suite).to_json()["checks"]["python"]["rate"] == 1
    checks = ["not_empty", {"recall": {"advisory": True}}]
    project.suite(system={"python": "bot:answer"}, checks=checks, baseline="b.json", gate={"require_baseline": False})
    first = project.run().document
    assert first["checks"]["recall"]["mean"] == 0
    project.accept(first["hash"])
    project.jsonl("cases.jsonl", [{"id": "1", "input": "q", "relevant": ["b"]}])
    assert project.run().document["comparison"]["cases"]["edited"] == ["1"]


def test_ids_may_be_an_array_from_a_vector_index(rank):
    ids = numpy.array([4, 7])
    assert [rank("mrr", ["7"], {"retrieved": given}).value for given in (ids, list(ids))] == [0.5, 0.5]


def test_a_ranking_that_finds_nothing_shows_how_each_side_spells_its_ids(rank):
    assert rank("recall", [7], {"retrieved": ["doc-7"]}).reason.endswith("missed 7; retrieved doc-7")


@pytest.mark.parametrize(
    "relevant",
    [
        "7.0, 8.0",
        "[7 8]",
        "['7' '8']",
        {"7": "1", "8": 1, "9": None},
        [{"id": 7, "grade": 1}, {"id": 8, "relevance": 1}, {"id": 9, "score": 0}],
    ],
)
def test_relevant_as_data_frames_and_other_tools_write_it(rank, relevant):
    assert rank("recall", relevant, {"retrieved": [7, "9"]}).value == 0.5


@pytest.mark.parametrize("options", [{"tolerance": 5}, {"tolerance": 1}, {"threshold": 80}, {"min_mean": 80}])
def test_a_limit_in_points_is_refused(options):
    with pytest.raises(ValueError, match=r"goes from 0 to 1, so for \d+% write `\w+: 0\."):
        Recall(**options)


@pytest.mark.parametrize(("found", "warned"), [("doc-7", True), (7, False)])
def test_ids_that_never_match_get_a_warning(project, found, warned):
    project.suite(cases=numbered(2, relevant=[7]), checks=["recall"])
    result = recorded(project, {"c0": {"retrieved": [found]}, "c1": {"retrieved": []}})
    assert ("nothing_found" in [warning.code for warning in result.warnings]) == warned


@pytest.mark.parametrize(
    ("table", "columns"), [("input,Relevant\nq,a", {}), ("input,Gold ids,relevant\nq,a,yes", {"relevant": "Gold ids"})]
)
def test_relevant_under_another_name_is_read_and_hidden(project, table, columns):
    seen = []

    def answer(case):
        seen.append(case.metadata)
        return {"output": "x", "retrieved": ["b", "a"]}

    cases = {"path": str(project.write("cases.csv", table)), "columns": columns}
    assert steelyard.run(suite_in(project.folder, cases=cases, system=answer, checks=["mrr"])).checks["mrr"].mean == 0.5
    steelyard.run(suite_in(project.folder, cases=cases, system=answer, checks=["not_empty"]))
    assert (seen[0], seen[-1]) == ({}, {"relevant" if columns else "Relevant": "a"})
