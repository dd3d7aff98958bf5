import re

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from steelyard.reports.markdown import code, prose, table_row, write_markdown
from support.results import recorded, written

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
LIVE = re.compile(r"[@#<>\[\]*~$!|\\]|://|www\.|:\w+:|GH-\d|&\w+;")
HOSTILE = [
    "@octocat",
    "#12 GH-12",
    "<img src=x onerror=alert(1)>",
    "[click](https://example.com) www.example.com",
    "a|b \\| c",
    "``` **bold** `",
    "</details>\n# Heading\n- [x] done",
    ":tada: $x$ ~~gone~~ &amp;",
]


def inline_tokens(markdown):
    return [child for token in PARSER.parse(markdown) for child in token.children or ()]


def test_it_opens_with_the_decision_and_shows_both_answers(project):
    project.suite(checks=["contains_expected"], gate={"rule": "tolerance"})
    project.jsonl("cases.jsonl", [{"id": "price", "input": "How much?", "expected": "$20", "tags": ["billing"]}])
    recorded(project, {"price": "It is $20."}, accept=True)
    text = written(write_markdown, recorded(project, {"price": "It is $25."}))
    assert text.startswith("## ❌ `test`: REGRESSION, blocked\n\n**1 of 1 case got worse, on `contains_expected`.**")
    assert "input  How much?\n  before It is $20.\n  now    It is $25." in text.partition("<details>")[0]
    assert re.search(r"^\| &emsp;`billing` \| 0.0% .* \| 100.0% \| \*\*REGRESSION\*\* \|$", text, re.MULTILINE)


def test_users_text_is_inert_wherever_it_is_quoted(project):
    checks = [{"contains": {"name": name, "text": "good"}} for name in HOSTILE[:5]]
    project.suite(name=HOSTILE[2], checks=checks, gate={"rule": "tolerance"})
    project.jsonl("cases.jsonl", [{"id": text, "input": text, "tags": [text], "critical": True} for text in HOSTILE])
    recorded(project, dict.fromkeys(HOSTILE, "good"), accept=True)
    text = written(write_markdown, recorded(project, {each: each for each in HOSTILE}))

    tokens = inline_tokens(text)
    assert [token.content for token in tokens if token.type == "text" and LIVE.search(token.content)] == []
    assert {token.content for token in tokens if token.type == "html_inline"} <= {"<sub>", "</sub>", "<br>"}
    assert not {"link_open", "image", "s_open"} & {token.type for token in tokens}
    assert {"@octocat", HOSTILE[2]} <= {token.content for token in tokens if token.type == "code_inline"}
    html = PARSER.render(text)
    assert (html.count("<details>"), html.count("</details>"), html.count("<h1>")) == (1, 1, 0)
    assert html.count("<strong>REGRESSION</strong></td>") == html.count("<tr>") - 1  # no row lost its last cell


SIGNS = st.lists(st.sampled_from([*"`\\|*_@#<>[]()!:.-+=~& \n1a", "www.", "```", "1. "]), max_size=14).map("".join)


@settings(max_examples=400)
@given(SIGNS)
def test_any_mixture_of_signs_is_one_paragraph_of_words_and_code(text):
    markdown = prose(text)
    assert {token.type for token in PARSER.parse(markdown)} <= {"paragraph_open", "inline", "paragraph_close"}
    for token in inline_tokens(markdown):
        assert token.type == "code_inline" or (token.type == "text" and not LIVE.search(token.content))
    table = "\n".join(map(table_row, [["a", "b"], ["---", "---"], [code(text), "end"]]))
    assert [token.type for token in inline_tokens(table)] == ["text", "text", "code_inline", "text"]


def test_it_fits_in_a_comment_whatever_the_run(project):
    long = "` 😀 " * 400
    checks = [{"contains": {"name": f"{n} {long}", "text": "good", "min_rate": 1}} for n in range(15)]
    project.suite(name=long, checks=checks, gate={"rule": "tolerance"})
    ids = [f"{n} {long}" for n in range(30)]
    project.jsonl("cases.jsonl", [{"id": id, "input": long, "tags": [id]} for id in ids])
    recorded(project, dict.fromkeys(ids, f"good {long}"), accept=True)
    text = written(write_markdown, recorded(project, dict.fromkeys(ids, long)))
    assert len(text.encode()) < 65_536
    assert "more drops in the HTML report" in text
    assert text.endswith("</sub>\n")
