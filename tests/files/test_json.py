import os

import pytest

from steelyard.core.errors import InputError
from steelyard.files import limits
from steelyard.files.json import read_json, read_json_list, read_jsonl
from steelyard.files.yaml import read_yaml

READERS = [read_json, read_yaml, lambda path: list(read_jsonl(path))]


def test_lines_keep_their_numbers_and_offsets_through_a_mark_crlf_and_blanks(tmp_path):
    (path := tmp_path / "a.jsonl").write_bytes('\ufeff"a\u2028b"\r\n\r\n  \n2'.encode())
    assert list(read_jsonl(path)) == [(1, "a\u2028b", 0), (4, 2, 17)]


def test_bad_lines_are_raised_together_after_the_good_ones(project):
    lines = read_jsonl(project.write("a.jsonl", '{\'a\': 1}\n7\n{"a": "cut'))
    assert next(lines).value == 7
    with pytest.raises(InputError, match=r"(?s)a.jsonl:1: .*double quotes.*a.jsonl:3: .*cut off"):
        next(lines)


def test_nan_and_half_a_surrogate_pair_come_out_storable(project):
    path = project.write("a.json", r'[NaN, -Infinity, 1e999, {"\ud83d": "\ud83d\ude00 \udc00"}]')
    assert read_json(path) == [None, None, None, {"?": "😀 ?"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ('{"a": 1}\n{"a": 2}', r":2: .*\.jsonl"),
        ("```json\n1\n```", "Remove the ```"),
        ("[1,\n2,]", ":2: .*comma"),
        ('{"a": 1, "a": 2}', "'a' twice"),
        pytest.param("9" * 5000, "too many digits", id="digits"),
        pytest.param("[" * 101 + "]" * 101, "100 deep", id="just too deep"),
        pytest.param('{"a":' * 200_000, "100 deep", id="far too deep"),
    ],
)
def test_a_fault_names_its_cause(project, text, message):
    with pytest.raises(InputError, match=message):
        read_json(project.write("a.json", text))


@pytest.mark.parametrize("read", READERS)
def test_nesting_up_to_the_limit_is_read(project, read):
    assert "[" * 100 in repr(read(project.write("a", "[" * 100 + "]" * 100)))


def test_the_items_of_a_list_have_their_lines(project):
    path = project.write("a.json", '{"note": "cases",\n"cases": [\n{"a": "],"},\n\n{"b":\n[1]}, 3]}')
    assert read_json_list(path, "cases") == ([{"a": "],"}, {"b": [1]}, 3], [3, 5, 6])


@pytest.mark.parametrize("read", READERS)
def test_what_is_not_a_text_file_of_a_sane_size_is_refused_by_name(tmp_path, read):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "latin").write_bytes(b"\n'caf\xe9'")
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    causes = {"pipe": "is a pipe", ".": "is a folder", "gone": "no such file", "latin": ":2: is not UTF-8"}
    for name, cause in (causes | {"huge": "MB, which is the limit", "a\0b": "null character"}).items():
        with pytest.raises(InputError, match=cause):
            read(tmp_path / name)
