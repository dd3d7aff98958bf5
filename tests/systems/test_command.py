import asyncio
import json
import os
import time

import pytest

import steelyard
from steelyard import Case, SteelyardError
from steelyard.systems.command import CommandSystem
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


def test_a_command_that_is_cancelled_as_it_starts_ends_with_its_children(tmp_path):
    system = CommandSystem(["sh", "-c", "sleep 20 & echo $! > child; wait"], tmp_path, os.environ, timeout=60)
    child = tmp_path / "child"

    async def cancel_while_starting():
        answering = asyncio.create_task(system.answer(Case(input="a")))
        await asyncio.sleep(0)
        while not (child.exists() and child.read_text()):
            await asyncio.sleep(0)
            time.sleep(0.5)  # the loop stands still, so the start is not yet complete
        answering.cancel()
        assert (await asyncio.wait([answering], timeout=10))[0]

    asyncio.run(cancel_while_starting())
    eventually(lambda: not is_running(int(child.read_text())), seconds=5)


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


def test_a_command_that_has_answered_and_exited_is_done_and_its_children_are_ended(tmp_path):
    assert answer(tmp_path, "sleep 600 & echo $! > child; echo good", timeout=60).output == "good"
    eventually(lambda: not is_running((tmp_path / "child").read_text().strip()))


def test_a_failed_command_is_not_waited_on_for_its_child(tmp_path):
    assert answer(tmp_path, "sleep 600 & echo broken >&2; exit 4", timeout=60).error.endswith("status 4 | broken")


def test_an_answer_left_to_a_child_is_waited_for(tmp_path):
    assert answer(tmp_path, "(sleep 0.5; echo late) &").output == "late"


def test_a_long_answer_arrives_whole_though_a_child_holds_the_pipes_and_the_case_is_unread(tmp_path):
    system = {"command": ["sh", "-c", "exec 3<&0; sleep 600 <&3 & yes | head -c 1000000"], "timeout": 60}
    result = steelyard.run(suite_in(tmp_path, cases=[{"id": "a", "input": "word " * 50_000}], system=system))
    assert len(outputs_of(result)["a"].output) == 999_999


def test_endless_output_is_cut_off_at_the_limit(tmp_path):
    assert answer(tmp_path, "yes").error == "the command's output is larger than 32 MB, which is the limit"


def test_only_the_end_of_standard_error_is_kept(tmp_path):
    noise = "yes | head -c 40000000 | tr '\\n' ' ' >&2"
    assert answer(tmp_path, f"{noise}; echo good").output == "good"
    error = answer(tmp_path, f"{noise}; echo broken >&2; exit 1").error
    assert error.endswith("y broken")
    assert len(error) < 70_000


def test_a_missing_program_stops_the_run(tmp_path):
    with pytest.raises(SteelyardError, match=r"cannot start \./gone"):
        steelyard.run(suite_in(tmp_path, system={"command": ["./gone"]}))


@pytest.mark.parametrize(
    "reply",
    [
        {"label": "fraud", "score": 0.97},
        {"score": "high"},
        {"make": "Toyota", "model": "Corolla", "error": None},
        {"item": "pen", "cost": "cheap"},
    ],
)
def test_an_answer_may_have_keys_named_as_an_output_s_figures(tmp_path, reply):
    output = answer(tmp_path, f"echo '{json.dumps(reply)}'")
    assert (json.loads(output.text), output.score, output.model) == (reply, None, None)


def test_a_score_and_a_model_are_read_where_the_suite_asks_for_them(tmp_path):
    printed = """echo '{"score": 2, "model": "m", "why": "Half right."}'"""
    assert answer(tmp_path, printed, expect_model="m").model == "m"
    cases = [{"id": "a", "input": "q", "expected_score": 2}]
    result = steelyard.run(suite_in(tmp_path, cases=cases, checks=[], system={"command": ["sh", "-c", printed]}))
    assert (result.score.exact, outputs_of(result)["a"].output) == (1, None)
