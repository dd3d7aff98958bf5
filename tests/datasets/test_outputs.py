import os
import tracemalloc

import pytest

from steelyard.core.errors import InputError
from steelyard.core.output import Output
from steelyard.datasets.outputs import RecordedOutputs


def test_lines_with_one_id_are_its_repeats(tmp_path):
    lines = ['{"id": 7, "output": "é"}', "", '{"id": "stray", "output": ""}', '{"id": "7", "output": "b"}']
    (path := tmp_path / "o.jsonl").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    with RecordedOutputs(path, ["7", "8"]) as recorded:
        assert recorded.outputs_for("7") == [Output(output="é"), Output(output="b")]
        assert (recorded.count("7"), recorded.count("8"), recorded.outputs_for("8")) == (2, 0, [])
        assert recorded.unknown_ids == ["stray"]


def test_an_odd_output_is_that_samples_trouble_and_not_the_files(project):
    rows = [{"score": float("nan")}, {"score": "2"}, {"score": "2,5"}, {"answer": "x"}]
    with RecordedOutputs(project.jsonl("o.jsonl", [{"id": "a"} | row for row in rows]), ["a"]) as recorded:
        nan, quoted, comma, misnamed = recorded.outputs_for("a")
    assert (nan, quoted) == (Output(), Output(score=2))
    assert "`score` is '2,5'" in comma.error
    assert "put the answer in `output`" in misnamed.error


def test_all_malformed_lines_are_reported_together(project):
    path = project.write("o.jsonl", '{"output": "a"}\n{"id": "a",\n{"id": "a", "output": ""}\n"text"\n{"id": true}')
    with pytest.raises(InputError) as raised:
        RecordedOutputs(path, ["a"])
    assert [fault.line for fault in raised.value.faults] == [1, 2, 4, 5]


def test_an_empty_file_and_a_pipe_are_errors(project):
    with pytest.raises(InputError, match="has no outputs"):
        RecordedOutputs(project.write("o.jsonl", "\n"), ["a"])
    os.mkfifo(pipe := project.folder / "pipe")
    with pytest.raises(InputError, match="Save its content to a file"):
        RecordedOutputs(pipe, ["a"])


def test_a_file_rewritten_during_the_run_gives_no_other_cases_output(project):
    with RecordedOutputs(project.jsonl("o.jsonl", [{"id": "a", "output": "x"}]), ["a"]) as recorded:
        project.jsonl("o.jsonl", [{"id": "other", "output": "y"}])
        with pytest.raises(InputError, match="changed during the run"):
            recorded.outputs_for("a")


def test_memory_does_not_hold_the_outputs(project):
    ids = [str(number) for number in range(200)]
    path = project.jsonl("o.jsonl", [{"id": one, "output": "x" * 50_000} for one in ids])
    Output(output="builds the validator")
    tracemalloc.start()
    try:
        with RecordedOutputs(path, ids) as recorded:
            assert sum(len(recorded.outputs_for(one)[0].text) for one in ids) == 10_000_000
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()
