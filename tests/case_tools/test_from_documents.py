import json
import os
from pathlib import Path

import pytest

from steelyard import SteelyardError
from steelyard.case_tools.documents import read_documents
from steelyard.cli.commands.cases import generate
from support.llm import LlmServer

PRICE = "The Team plan costs $120 per year."
GOOD = {"question": "How much is the Team plan?", "quote": PRICE, "expected": "$120"}


@pytest.fixture
def project(project):
    Path("cases.jsonl").unlink()
    project.write("docs/pricing.md", "# Pricing\n\n## Team plan\nThe **Team** plan costs\n$120 per year.\n")
    return project


def generated(project, reply, **options):
    with LlmServer(reply) as server:
        project.suite(checks=["contains_expected"], models={"writer": server.options(price={"input": 1, "output": 1})})
        generate(folder=Path("docs"), **options)
    return server


def test_an_empty_suite_gets_questions_from_each_document_and_some_with_no_answer(project, capsys):
    for name in ("alpha", "beta", "gamma"):
        project.write(f"docs/{name}.md", "".join(f"## Part {at}\nThe code of {name} is Z{at}.\n" for at in range(9)))
    project.write("docs/scan.pdf", "%PDF")

    def reply(request):
        passage = json.loads(request["messages"][-1]["content"])["passage"]
        if "do not answer" in request.text:
            return json.dumps({"question": "Do you ship to Iceland?"})
        words = passage.rstrip(".").split()
        return json.dumps(
            GOOD if "Team" in passage else {"question": f"Code of {words[3]}?", "quote": passage, "expected": words[-1]}
        )

    generated(project, reply, count=5)
    *answered, unanswerable = project.cases()
    by_file = {case.metadata["relevant"][0]: case for case in answered}
    assert sorted(by_file) == ["alpha.md", "beta.md", "gamma.md", "pricing.md"]
    price = by_file["pricing.md"]
    assert (price.expected, price.metadata["quote"], price.tags) == ("$120", PRICE, ["model-generated"])
    assert (unanswerable.tags, unanswerable.expected) == (["model-generated", "unanswerable"], None)
    out = capsys.readouterr().out
    assert all(words in out for words in ("5 calls", "Cost: $", "scan.pdf"))


@pytest.mark.parametrize(
    ("flaw", "reason"),
    [
        ({"quote": "The Team plan costs $120 per month."}, "quote is not in the document"),
        ({"quote": "The Team plan costs $12", "expected": "$12"}, "quote is not in the document"),
        ({"expected": "$12"}, "expected text is not in the quote"),
        ({"expected": "."}, "expected text is not in the quote"),
        ({"question": "Is the Team plan $120?"}, "gives the answer away"),
        ({"quote": ""}, "was not a draft"),
    ],
)
def test_a_draft_that_the_document_does_not_bear_out_is_dropped(project, capsys, flaw, reason):
    with pytest.raises(SteelyardError, match="no draft was right"):
        generated(project, json.dumps(GOOD | flaw), count=1)
    assert reason in capsys.readouterr().out
    assert not Path("cases.jsonl").exists()


def test_relevant_names_sections_if_the_suite_does_and_no_personal_detail_is_sent(project):
    project.jsonl("cases.jsonl", [{"input": "Hello?", "relevant": ["hello.md#greeting"]}])
    project.write("docs/pricing.md", f"## Team plan\n{PRICE} Ask ann@example.com.")
    server = generated(project, json.dumps(GOOD), count=1)
    assert project.cases()[-1].metadata["relevant"] == ["pricing.md#team-plan"]
    assert "ann@" not in server.requests[0].text


def test_documents_are_cut_at_headings_and_not_at_comments_in_code(project):
    project.write(
        "docs/pricing.md", "---\ntitle: x\n---\n# Setup\nRun this command first:\n```sh\n# install\nmake\n```\n"
    )
    project.write(
        "docs/a/b.html", "<script>x()</script><h2 id=a>Tea &amp; cake</h2><p>Both are <b>free</b> on every Friday."
    )
    project.write("docs/long.txt", "One sentence of many. " * 200)
    passages = read_documents(Path("docs")).passages
    assert {each.section for each in passages[:3]} == {"pricing.md#setup", "a/b.html#tea--cake", "long.txt"}
    assert "Both are free on every Friday." in [each.text for each in passages]
    assert sum(each.text.count("One sentence of many.") for each in passages) == 200


ENDPOINT, MODEL = os.environ.get("STEELYARD_TEST_ENDPOINT", "").rstrip("/"), os.environ.get("STEELYARD_TEST_MODEL")


@pytest.mark.heavy
@pytest.mark.skipif(not (ENDPOINT and MODEL), reason="STEELYARD_TEST_ENDPOINT or STEELYARD_TEST_MODEL is not set")
def test_a_real_model_drafts_and_only_what_the_documents_bear_out_is_kept(project):
    """The model may be tiny, so any number of its drafts may be dropped."""
    docs = Path(__file__).parents[2] / "examples/docs-bot/docs"
    writer = {"provider": "openai", "model": MODEL, "base_url": f"{ENDPOINT}/v1", "price": {"input": 1, "output": 1}}
    project.suite(
        checks=["contains_expected"], models={"writer": writer | {"params": {"temperature": 0, "max_tokens": 150}}}
    )
    done = project.cli("cases", "generate", "--from", str(docs / "pricing.md"), "--count", "3")
    assert "Cost: $" in done.out
    cases = project.cases() if done.code == 0 else []
    assert cases or ("no draft was right" in done.text and "its " in done.out)
    for case in cases:
        assert case.metadata["quote"] in (docs / "pricing.md").read_text(encoding="utf-8")
        assert case.expected.casefold() in case.metadata["quote"].casefold()
