import json
import socket

import pytest

from steelyard.core.case import Case
from steelyard.core.errors import SteelyardError
from steelyard.core.output import Output
from support.shared import DATA, needs_data

SLOW, BAIT = "^(a+)+$", "a" * 100_000 + "!"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"
DRAFT_2020 = "https://json-schema.org/draft/2020-12/schema"


@pytest.mark.parametrize("text", ["{}", " [1]\n", "null", '"a"'])
def test_json_passes(text, grade):
    assert grade("is_json", text).status == "pass"


@pytest.mark.parametrize("text", ["", "NaN", '{"a": -Infinity}', "{'a': 1}", "[1,]", "{} ok", "```json\n{}\n```"])
def test_what_is_not_strict_json_fails_both_checks(text, grade):
    assert grade("is_json", text).status == "fail"
    assert grade("json_schema", text, schema=True).status == "fail"


def test_json_evidence_comes_before_the_text(grade):
    assert grade("json_schema", {"output": "Done.", "json": False}, schema={"type": "boolean"}).status == "pass"
    assert grade("json_schema", {"output": "true", "json": 0}, schema={"type": "boolean"}).status == "fail"


def test_a_reason_names_the_place_and_the_rule(grade):
    schema = {"properties": {"rows": {"items": {"type": "integer"}}}}
    verdict = grade("json_schema", {"json": {"rows": [1, "word " * 1000]}}, schema=schema)
    assert verdict.reason.startswith("at $.rows[1]: 'word word")
    assert verdict.reason.endswith("is not of type 'integer'")


@needs_data
def test_it_agrees_with_the_standards_own_tests_apart_from_remote_references(make):
    agreed = 0
    for path in (DATA / "json-schema").glob("*.json"):
        for group in json.loads(path.read_bytes()):
            try:
                check = make("json_schema", schema=group["schema"])
            except ValueError as error:
                assert "remote reference" in str(error), group["description"]
                assert "localhost:1234" in json.dumps(group["schema"]), group["description"]
                continue
            for test in group["tests"]:
                verdict = check.grade(Case(input=""), Output(output=json.dumps(test["data"])))
                assert verdict.status == ("pass" if test["valid"] else "fail"), (group["description"], test)
                agreed += 1
    assert agreed > 1200


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": SLOW}, BAIT),
        ({"propertyNames": {"pattern": SLOW}}, {BAIT: 1}),
        ({"patternProperties": {SLOW: True}, "additionalProperties": False}, {BAIT: 1}),
        ({"allOf": [{"patternProperties": {SLOW: True}}], "unevaluatedProperties": False}, {BAIT: 1}),
        ({"$schema": DRAFT_2019, "patternProperties": {SLOW: True}, "unevaluatedProperties": False}, {BAIT: 1}),
        ({"$schema": DRAFT_7, "items": {"$ref": "#"}, "pattern": SLOW}, [BAIT]),
        ({"items": {"$schema": DRAFT_7, "pattern": SLOW}}, [BAIT]),
        ({"$ref": "#/hidden", "hidden": {"$schema": DRAFT_2020, "pattern": SLOW}}, BAIT),
        (
            {"$id": "urn:own", "$dynamicAnchor": "meta", "$ref": DRAFT_2020, "properties": {"x": {"pattern": SLOW}}},
            {"not": {"x": BAIT}},
        ),
        ({"uniqueItems": True}, [{"n": n % 30_000} for n in range(30_001)]),
    ],
    ids=range(10),
)
def test_no_keyword_takes_more_than_linear_time(schema, value, grade):
    assert grade("json_schema", json.dumps(value), schema=schema).status == "fail"


@pytest.mark.parametrize("keyword", ["$ref", "$dynamicRef", "$schema"])
def test_a_remote_reference_is_refused_and_never_fetched(keyword, make):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/schema.json"
        with pytest.raises(ValueError, match="remote reference"):
            make("json_schema", schema={"properties": {"rare": {keyword: url}}})
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_reference_cannot_read_a_file(make, project):
    with pytest.raises(ValueError, match="remote reference"):
        make("json_schema", schema={"$ref": project.write("other.json", "{}").as_uri()})


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"type": "text"}, r"not a valid JSON Schema: at \$\.type"),
        ([], "not a valid JSON Schema"),
        (None, "not a valid JSON Schema"),
        ({"$ref": "#/$defs/absent"}, "points to nothing"),
        ({"$ref": "#/title", "title": "text"}, "not a valid JSON Schema"),
        ({"$defs": {"unused": {"pattern": "(?=a)"}}}, "lookahead"),
        ({"$ref": "#/hidden", "hidden": {"patternProperties": {r"(a)\1": {}}}}, "backreference"),
        ({"$schema": DRAFT_7, "dependencies": {"a": ["b"], "c": {"pattern": "(?=a)"}}}, "lookahead"),
        ("https://example.com/schema.json", "never fetched"),
    ],
)
def test_a_faulty_schema_is_refused_before_any_output_is_graded(schema, message, make):
    with pytest.raises(ValueError, match=message):
        make("json_schema", schema=schema)


def test_data_that_looks_like_a_keyword_is_left_alone(grade):
    data = {"$ref": "https://example.com", "pattern": "(?=", "$schema": "mine"}
    schema = {"const": data, "properties": {"pattern": {"type": "string"}, "provider": {}}}
    assert grade("json_schema", {"json": data}, schema=schema).status == "pass"


def test_older_drafts_keep_their_meaning(grade):
    schema = {"$schema": DRAFT_7, "items": [{"type": "integer"}], "dependencies": {"a": {}, "b": ["c"]}}
    assert grade("json_schema", '[1, "a"]', schema=schema).status == "pass"
    assert grade("json_schema", '["a"]', schema=schema).status == "fail"


def test_a_price_is_a_multiple_of_a_cent(grade):
    assert grade("json_schema", "19.99", schema={"multipleOf": 0.01}).status == "pass"
    assert grade("json_schema", "19.995", schema={"multipleOf": 0.01}).status == "fail"


@pytest.mark.parametrize(
    "schema", [{"$ref": "#"}, {"not": {"$ref": "#"}}, {"unevaluatedProperties": False, "anyOf": [{"$ref": "#"}]}]
)
def test_endless_recursion_is_an_error(schema, grade, capfd):
    verdict = grade("json_schema", "{}", schema=schema)
    assert (verdict.status, capfd.readouterr().err) == ("error", "")
    assert "without end" in verdict.reason


def test_references_that_double_at_each_level_are_stopped(grade):
    levels = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(50)} | {"50": {}}
    verdict = grade("json_schema", "1", schema={"$defs": levels, "$ref": "#/$defs/0"})
    assert verdict.status == "error"
    assert "too many steps" in verdict.reason


def test_json_too_deep_to_read_is_an_error(grade):
    assert grade("is_json", "[" * 100_000 + "]" * 100_000).status == "error"


def test_a_schema_file_is_part_of_the_checks_definition(make):
    check = make("json_schema", schema="reply.json")
    assert check.load(lambda name: '{"type": "object"}').definition() == {"schema": {"type": "object"}}
    with pytest.raises(SteelyardError, match=r"reply\.json:2: a schema file must be JSON"):
        check.load(lambda name: "{\ntype: object}")
    with pytest.raises(SteelyardError, match=r"reply\.json: this is not a valid JSON Schema"):
        check.load(lambda name: '"other.json"')
