import json

import pytest

import steelyard
from steelyard import SteelyardError
from support.processes import eventually, is_running
from support.suites import outputs_of, suite_in

AWKWARD = "{{ x }} {% y ${HOME} $(touch marker) `id` 'q' \"é\"\r\nпривет"


def answer(folder, script, **system):
    cases = [{"id": "a", "input": AWKWARD, "expected": "hidden"}]
    suite = suite_in(folder, cases=cases, system={"command": ["sh", "-c", script], **system})
    return outputs_of(steelyard.run(suite))["a"]


def test_the_case_arrives_on_standard_input_byte_for_byte(tmp_path):
    assert json.loads(answer(tmp_path, "cat").output) == {"id": "a", "input": AWKWARD}
    assert not (tmp_path / "marker").exists()


@pytest.mark.parametrize(
    ("printed", "text", "model"),
    [("plain", "plain", None), ('{"output": "a", "model": "m"}', "a", "m"), ('{"city": 1}', '{"city": 1}', None)],
)
def test_it_may_print_text_or_an_output(tmp_path, printed, text, model):
    output = answer(tmp_path, f"echo '{printed}'")
    assert (output.output, output.model) == (text, model)


def test_a_failing_status_is_an_error_whatever_was_printed(tmp_path):
    assert answer(tmp_path, "echo fine; echo out of memory >&2; exit 4").error.endswith("status 4 | out of memory")


def test_output_that_is_not_text_is_an_error(tmp_path):
    assert "not UTF-8" in answer(tmp_path, r"printf '\377'").error


def test_a_hung_command_is_ended_with_its_children(tmp_path):
    assert "timed out" in answer(tmp_path, "sleep 600 & echo $! > child; wait", timeout=1).error
    eventually(lambda: not is_running((tmp_path / "child").read_text().strip()))


def test_a_missing_program_stops_the_run(tmp_path):
    with pytest.raises(SteelyardError, match=r"cannot start \./gone"):
        steelyard.run(suite_in(tmp_path, system={"command": ["./gone"]}))
