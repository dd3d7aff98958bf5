"""GPT-4's answers of March and of June 2023, as published by Chen, Zaharia and Zou."""

import json

import pytest

from support.shared import DATA, needs_data

PAPERS_RULE = r"""
import re

def correct(case, output):
    words = set(re.findall(r"\[?\w+\]?", output.output.lower()))
    said = "[yes]" if words & {"yes", "[yes]"} else "[no]" if words & {"no", "[no]"} else None
    return said == case.expected.lower()
"""


@pytest.mark.slow
@needs_data
def test_june_is_a_regression_from_march_in_the_tag_prime(project):
    project.write("rule.py", PAPERS_RULE)
    checks = ["contains_expected", {"python": {"name": "paper", "call": "rule:correct"}}]
    project.suite(cases=str(DATA / "drift/cases.jsonl"), checks=checks)
    march = project.run("--outputs", DATA / "drift/march.jsonl")
    project.accept(march.document["hash"])
    done = project.cli("run", "--outputs", DATA / "drift/june.jsonl", "--json", "june.json")
    june = json.loads((project.folder / "june.json").read_text())

    assert (march.code, done.code, june["changed"]) == (0, 1, ["model"])
    assert "contains_expected in prime" in done.text
    assert {each["tag"] for each in june["regressions"]} == {None, "prime"}
    expected = json.loads((DATA / "expected.json").read_text())["drift"]
    for month, document, published in (("march", march.document, 0.840), ("june", june, 0.511)):
        tags = document["checks"]["contains_expected"]["tags"]
        assert {tag: tally["passed"] for tag, tally in tags.items()} == expected[month]["contains_expected_passed"]
        assert document["checks"]["paper"]["rate"] == published
