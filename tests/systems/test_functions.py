import asyncio
import threading

import pytest

import steelyard
from steelyard import Output, SteelyardError, Verdict
from support.processes import eventually, is_running
from support.suites import counts, numbered, outputs_of, suite_in

pytestmark = pytest.mark.fresh_workers


def run_module(project, source, cases, **system):
    project.write("bot.py", source)
    return steelyard.run(suite_in(project.folder, cases=cases, system={"python": "bot:answer", **system}))


def named(*names):
    return [{"id": name, "input": name} for name in names]


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_the_function_gets_the_case_without_its_answers(project, kind):
    secret = {"expected": "e", "expected_score": 1, "reference": "r", "checks": [{"contains": "q0"}]}
    source = f"{kind} answer(case): return str(case.model_dump(exclude_defaults=True))"
    result = run_module(project, source, numbered(1, context=["c"], topic="t", **secret))
    seen = "{'id': 'c0', 'input': 'q0', 'context': ['c'], 'metadata': {'topic': 't'}}"
    assert outputs_of(result)["c0"].output == seen


def test_whatever_goes_wrong_is_an_error_for_that_case_alone(project):
    source = """
        import sys
        def answer(case):
            if case.id == "raises": raise KeyError("index")
            if case.id == "exits": sys.exit(0)
            if case.id == "stops": next(iter([]))
            odd = {"none": None, "number": 7, "object": object(), "shape": {"answer": "a"}, "field": {"tests": 1}}
            return odd.get(case.id, "half a pair: \\ud83d")
    """
    bad = ("raises", "exits", "stops", "none", "number", "object", "shape", "field")
    result = run_module(project, source, named("fine", *bad))
    outputs = outputs_of(result)
    assert counts(result, "not_empty") == (1, 0, len(bad))
    assert outputs["raises"].error == "KeyError: 'index' (at bot.py:3)"
    assert "put the answer in `output`" in outputs["shape"].error
    assert (result.decision, result.exit_code) == ("invalid", 3)


@pytest.mark.slow
def test_a_hung_function_is_ended_with_its_children_and_the_rest_go_on(project):
    source = """
        import os, subprocess, time
        def answer(case):
            if case.id == "hangs":
                child = subprocess.Popen(["sleep", "600"])
                open("pids", "w").write(f"{os.getpid()} {child.pid}")
                time.sleep(600)
            return "fine"
    """
    result = run_module(project, source, named("hangs", "a", "b"), timeout=2, concurrency=1)
    assert counts(result, "not_empty") == (2, 0, 1)
    assert "within 2 s" in outputs_of(result)["hangs"].error
    for pid in (project.folder / "pids").read_text().split():
        eventually(lambda pid=pid: not is_running(pid))


def test_a_function_that_kills_its_process_costs_only_its_own_case(project):
    source = """
        import os, time
        def answer(case):
            if case.id == "dies":
                open("died", "w").close()
                os._exit(9)
            time.sleep(0 if os.path.exists("died") else 600)
            return "fine"
    """
    result = run_module(project, source, named("a", "b", "dies"))
    assert counts(result, "not_empty") == (2, 0, 1)
    assert "died with status 9" in outputs_of(result)["dies"].error


# `stick` stops the whole process, once the other two calls are in it. They wait until then.
STANDSTILL = """
    import asyncio, ctypes, os, time
    arrived = []
    def stick():
        open("stuck", "w").close()
        ctypes.PyDLL(None).sleep(600)
    def holds_the_gil(case, output=None):
        arrived.append(case.id)
        while not os.path.exists("stuck") and (case.id != "stuck" or len(arrived) < 3): time.sleep(0.01)
        if case.id == "stuck" and not (os.environ.get("ONCE") and os.path.exists("stuck")): stick()
        time.sleep(0.1)
        return True if output else "fine"
    async def blocks_the_loop(case):
        await asyncio.sleep(0.05 if case.id == "stuck" else 0.2)
        time.sleep(600 if case.id == "stuck" else 0)
        return "fine"
    async def blocks_a_while(case):
        time.sleep(0.4)
        return "fine"
"""


def errors_of(result):
    return {name: output.error for name, output in outputs_of(result).items() if output.error}


@pytest.mark.slow
@pytest.mark.parametrize("function", ["holds_the_gil", "blocks_the_loop"])
def test_a_function_that_stops_its_whole_process_costs_only_its_own_case(project, function):
    result = run_module(project, STANDSTILL, named("a", "stuck", "b"), python=f"bot:{function}", timeout=1)
    assert errors_of(result) == {"stuck": "timed out: no answer within 1 s (`timeout`)"}


@pytest.mark.slow
def test_a_stuck_check_costs_only_its_own_case(project):
    project.write("checks.py", STANDSTILL)
    checks = [{"python": {"name": "mine", "call": "checks:holds_the_gil", "timeout": 1}}]
    suite = suite_in(project.folder, cases=named("a", "stuck", "b"), system=lambda case: "a", checks=checks)
    assert counts(steelyard.run(suite), "mine") == (2, 0, 1)


@pytest.mark.slow
def test_time_spent_behind_calls_that_block_the_loop_is_no_timeout(project):
    assert errors_of(run_module(project, STANDSTILL, named(*"abcd"), python="bot:blocks_a_while", timeout=1)) == {}


def test_a_standstill_that_no_case_repeats_alone_is_still_one_error(project):
    system = {"python": "bot:holds_the_gil", "timeout": 1, "env": {"ONCE": "1"}}
    [error] = errors_of(run_module(project, STANDSTILL, named("a", "stuck", "b"), **system)).values()
    assert "stood still for 1 s" in error


@pytest.mark.slow
def test_calls_that_are_only_slow_get_no_second_try(project):
    source = "import time\ndef answer(case):\n    print(case.id, file=open('calls', 'a'))\n    time.sleep(600)"
    assert len(errors_of(run_module(project, source, named("a", "b"), timeout=2))) == 2
    assert sorted((project.folder / "calls").read_text().split()) == ["a", "b"]


def test_a_return_value_has_a_size_limit(project):
    result = run_module(project, "def answer(case): return {'output': 'a', 'log': 'é' * 2**24}", named("a"))
    assert "larger than 32 MB" in errors_of(result)["a"]


@pytest.mark.parametrize("in_worker", [True, False])
def test_a_python_check_finds_the_answer_parsed_in_json(project, in_worker):
    project.write("checks.py", "def parsed(case, output): return output.json == case.metadata.get('wanted')")
    call = "checks:parsed" if in_worker else lambda case, output: output.json == case.metadata.get("wanted")
    answers = {"text": '{"n": 1}', "object": {"output": [1]}, "given": {"output": "1", "json": 2}, "prose": "Hello"}
    wanted = {"text": {"n": 1}, "object": [1], "given": 2, "prose": None}
    cases = [{"id": name, "input": name, "wanted": value} for name, value in wanted.items()]
    checks = [{"python": {"name": "parsed", "call": call}}]
    suite = suite_in(project.folder, cases=cases, system=lambda case: answers[case.id], checks=checks)
    assert counts(steelyard.run(suite), "parsed") == (4, 0, 0)


def test_an_edited_module_is_imported_afresh_in_the_same_process(project):
    answers = [run_module(project, f"def answer(case): return '{word}'", named("a")) for word in ("one", "two")]
    assert [outputs_of(result)["a"].output for result in answers] == ["one", "two"]


def test_the_function_sees_dotenv_which_the_caller_does_not(project, monkeypatch):
    project.write(".env", "GREETING=hello")
    source = "import os\nWORDS = os.environ['GREETING'] + os.environ['END']\ndef answer(case): return WORDS"
    assert outputs_of(run_module(project, source, named("a"), env={"END": "!"}))["a"].output == "hello!"
    with pytest.raises(KeyError):
        monkeypatch.delenv("GREETING")


@pytest.mark.parametrize(
    ("source", "cause"),
    [("def other(case): ...", "no attribute 'answer'"), ("def answer(:", "SyntaxError"), ("answer = 1", "not a func")],
)
def test_a_function_that_cannot_be_imported_stops_the_run(project, source, cause):
    with pytest.raises(SteelyardError, match=cause):
        run_module(project, source, named("a"))


def test_what_a_function_prints_stays_out_of_the_json(project):
    project.write("bot.py", "print('loading')\ndef answer(case):\n    print('thinking')\n    return 'a'")
    project.jsonl("cases.jsonl", numbered(1))
    project.suite(system={"python": "bot:answer"}, checks=["not_empty"])
    done = project.run()
    assert done.document["checks"]["not_empty"]["passed"] == 3
    assert "thinking" in done.err


def test_record_call_reports_the_model_from_a_worker(project):
    source = """
        import steelyard
        def answer(case):
            steelyard.record_call({"model": "m-1", "usage": {"prompt_tokens": 2, "completion_tokens": 3}})
            return "a"
    """
    result = run_module(project, source, named("a", "b"), expect_model="m-1")
    assert (result.decision, result.models["system"], result.usage["system"].tokens) == ("no_baseline", {"m-1": 2}, 10)


def test_functions_given_in_code_run_side_by_side_in_this_process(tmp_path):
    all_three = threading.Barrier(3, timeout=30)

    def answer(case):
        all_three.wait()
        case.tags.append("edited")
        return Output(output=case.input, context=["found"])

    def sees_the_case_unedited(case, output):
        return Verdict.of(case.tags == [] and output.context == ["found"])

    result = steelyard.run(suite_in(tmp_path, system=answer, checks=[sees_the_case_unedited]))
    assert counts(result, "sees_the_case_unedited") == (3, 0, 0)


def test_a_hung_coroutine_times_out(tmp_path):
    async def answer(case):
        await asyncio.sleep(600)

    result = steelyard.run(suite_in(tmp_path, system={"python": answer, "timeout": 0.05}))
    assert counts(result, "not_empty") == (0, 0, 3)


def test_a_python_check_passes_only_by_saying_so(project):
    project.write(
        "checks.py",
        """
        from steelyard import Verdict
        def check(case, output):
            if case.id == "raises": raise ValueError("no")
            return {"true": True, "false": False, "skips": Verdict("skipped"), "truthy": "yes", "none": None}[case.id]
        """,
    )
    checks = [{"python": "checks:check"}, {"python": {"name": "negated", "call": "checks:check", "negate": True}}]
    cases = named("true", "false", "skips", "truthy", "none", "raises")
    result = steelyard.run(suite_in(project.folder, cases=cases, system=lambda case: "a", checks=checks))
    statuses = {each.case.id: [v.status for v in each.attempts[0].verdicts.values()] for each in result.transcripts()}
    assert statuses == {
        "true": ["pass", "fail"],
        "false": ["fail", "pass"],
        "skips": ["skipped"] * 2,
        **{name: ["error"] * 2 for name in ("truthy", "none", "raises")},
    }


def test_a_check_that_cannot_be_imported_is_found_before_the_system_is_called(tmp_path):
    called = []
    with pytest.raises(SteelyardError, match="cannot load 'nowhere:check'"):
        steelyard.run(suite_in(tmp_path, system=called.append, checks=[{"python": "nowhere:check"}]))
    assert called == []
