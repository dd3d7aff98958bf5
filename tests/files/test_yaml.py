import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from steelyard.core.errors import InputError
from steelyard.files.yaml import read_yaml


def refusal(project, text):
    with pytest.raises(InputError) as raised:
        read_yaml(project.write("a.yaml", text))
    return raised.value.faults


@pytest.mark.parametrize("text", ["no", "on", "Yes", "2024-01-02", "007", "12:30", "0x1F", "1_000", ".nan", "1e999"])
def test_what_only_looks_like_another_type_stays_text(project, text):
    assert read_yaml(project.write("a.yaml", f"{text}: {text}")).data == {text: text}


@pytest.mark.parametrize(
    ("text", "value"),
    [("1e-3", 0.001), (".5", 0.5), ("-7", -7), ("True", True), ("~", None), ("'1'", "1"), ("!!str 1", "1")],
)
def test_numbers_booleans_and_null_are_read(project, text, value):
    assert repr(read_yaml(project.write("a.yaml", f"a: {text}")).data) == repr({"a": value})


def test_a_number_can_be_had_as_it_was_typed(project):
    file = read_yaml(project.write("a.yaml", "a: [1.10, 1.5, +7900, true]"))
    assert file.data == {"a": [1.1, 1.5, 7900, True]}
    assert file.as_typed(("a",)) == ["1.10", 1.5, "+7900", True]


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later(project):
    file = read_yaml(project.write("a.yaml", "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}"))
    assert file.data["c"] == {"x": 3, "y": 1, "z": 2}


def test_a_place_has_its_line_or_that_of_the_nearest_value_around_it(project):
    file = read_yaml(project.write("a.yaml", "name: x\nchecks:\n  - one\n  - two:\n      text: hi\n"))
    places = [("checks",), ("checks", 0), ("checks", 1, "two", "text"), ("checks", 1, "absent", 3)]
    assert [file.line_of(place) for place in places] == [2, 3, 5, 4]


def test_every_repeated_key_is_refused_with_both_lines(project):
    faults = refusal(project, "a: 1\nb: 1\na: 2\nb: 2\n")
    assert [(fault.line, fault.message[:28]) for fault in faults] == [
        (3, "`a` is already set on line 1"),
        (4, "`b` is already set on line 2"),
    ]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a:\n\tb: 1", 2, "spaces, not tabs"),
        ("a: 1\nb: Note: this", 2, "put quotes"),
        ('a: "\\d+"', 1, "single quotes"),
        ("a:\u00a0x\nb: y", 2, "no-break space"),
        ("```yaml\na: 1\n```", 1, "Remove the ```"),
        ("a: {{ input }}", 1, "template"),
        ("a: !!python/name:len", 1, "tags"),
        ("a: !!binary aGk=", 1, "tags"),
        ("a: 1\n---\nb: 2", 3, "second YAML document"),
        ("a: 1\nb: \x07", 2, "control character"),
        ("a: &a [*a]", 1, "alias *a"),
        ("a: {<<: 3}", 1, "`<<` takes a mapping"),
        pytest.param("[" * 200_000, 1, "100 deep", id="nesting"),
    ],
)
def test_a_fault_has_its_line_and_cause(project, text, line, cause):
    [fault] = refusal(project, text)
    assert fault.line == line
    assert cause in fault.message


@pytest.mark.parametrize(
    ("first", "level", "levels", "cause"),
    [
        ("ha", "[@, @, @, @, @, @, @, @, @]", 12, "aliases expand"),
        ("{k: v}", "{<<: [@, @, @, @, @, @]}", 12, "aliases expand"),
        pytest.param("x" * 500_000, "[@, @, @, @, @, @]", 4, "aliases expand", id="long text"),
        ("ha", "[@]", 150, "100 deep"),
    ],
)
def test_aliases_cannot_get_past_the_limits(project, first, level, levels, cause):
    lines = [f"a0: &a0 {first}", *(f"a{n + 1}: &a{n + 1} " + level.replace("@", f"*a{n}") for n in range(levels))]
    assert cause in refusal(project, "\n".join(lines))[0].message


def test_a_byte_order_mark_crlf_and_a_closing_marker_change_nothing(tmp_path):
    (path := tmp_path / "a.yaml").write_bytes(b"\xef\xbb\xbfa: |\r\n  x\r\n  y\r\n---\r\n")
    assert read_yaml(path).data == {"a": "x\ny\n"}


TEXTS = st.text(st.characters(codec="utf-8"))
LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS


@given(st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=8))
def test_json_values_survive_being_written_as_yaml(tmp_path, value):
    (path := tmp_path / "a.yaml").write_text(yaml.safe_dump(value, default_style='"', sort_keys=False))
    assert json.dumps(read_yaml(path).data) == json.dumps(value)
