"""What a `Result` gives a program or a notebook."""

import inspect
import json
from xml.etree import ElementTree

import pytest

import steelyard
from steelyard import SteelyardError
from steelyard.runner.options import RunOptions
from support.results import recorded


@pytest.fixture
def suite(project):
    project.suite(checks=[{"contains": {"text": "yes", "min_rate": 0.5}}])
    project.jsonl("cases.jsonl", [{"id": "a", "input": "<b>Well?</b>"}, {"id": "b", "input": "And?"}])
    return project


@pytest.mark.parametrize(("answer", "ok"), [("yes", True), ("no", False), ({"error": "it crashed"}, False)])
def test_ok_is_true_only_where_the_command_exits_0(suite, answer, ok):
    assert recorded(suite, {"a": answer, "b": answer}).ok is ok


def test_it_writes_each_report_by_the_files_ending(suite):
    result = recorded(suite, {"a": "yes", "b": "no"})
    texts = {
        ending: result.write(suite.folder / "out" / f"r.{ending}").read_text(encoding="utf-8-sig")
        for ending in ("html", "md", "xml", "csv", "json")
    }
    assert texts["html"].startswith("<!doctype html>")
    assert texts["md"] == result.report("markdown") and texts["md"].startswith("## ")
    assert ElementTree.fromstring(texts["xml"]).tag == "testsuites"
    assert "verdict:contains" in texts["csv"].splitlines()[0]
    assert json.loads(texts["json"]) == result.to_json()
    assert result.write(suite.folder / "comment.txt", "markdown").read_text(encoding="utf-8") == texts["md"]


@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [
        ("cases.jsonl", "json", "would overwrite"),
        ("baseline.json", None, "would overwrite"),
        ("r.pdf", None, "Give `kind`"),
        ("r.md", "markdwon", "Did you mean 'markdown'"),
    ],
)
def test_a_report_that_would_lose_something_or_is_unknown_is_refused(suite, name, kind, words):
    result = recorded(suite, {"a": "yes", "b": "yes"}, accept=True)
    before = {file: file.read_bytes() for file in suite.folder.glob("*.*") if file.is_file()}
    with pytest.raises(SteelyardError, match=words):
        result.write(suite.folder / name, kind)
    assert before == {file: file.read_bytes() for file in suite.folder.glob("*.*") if file.is_file()}


def test_rows_have_the_texts_as_they_were_given(suite):
    rows = recorded(suite, {"a": "=yes", "b": "no"}).rows()
    assert [(row["case"], row["output"], row["verdict:contains"]) for row in rows] == [
        ("a", "=yes", "pass"),
        ("b", "no", "fail"),
    ]


def test_a_notebook_shows_users_text_as_text(suite):
    shown = recorded(suite, {"a": "<script>", "b": "no"})._repr_html_()
    assert shown.startswith("<pre>FAILED, blocked")
    assert "&lt;b&gt;Well?" in shown and "<script>" not in shown


@pytest.mark.parametrize("function", [steelyard.run, steelyard.arun])
def test_every_option_of_a_run_is_a_keyword_with_the_same_default(function):
    keywords = {name: each.default for name, each in inspect.signature(function).parameters.items()}
    del keywords["suite"], keywords["progress"]
    assert keywords.keys() == RunOptions.model_fields.keys()
    assert RunOptions(**keywords).model_dump() == RunOptions().model_dump()
