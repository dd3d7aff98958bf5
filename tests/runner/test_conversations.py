"""Scripted turns and a simulated user, with each form of system."""

import json
import sys

import pytest

import steelyard
from steelyard import SteelyardError
from support.llm import Answer, LlmServer, Status, verdict

SCRIPT = {"id": "two", "turns": [{"user": "one", "checks": [{"exact_match": "1"}]}, "two"]}
GOAL = {"id": "goal", "goal": "Count to two."}


@pytest.fixture
def run(tmp_path):
    def run(system, cases=(SCRIPT,), checks=({"exact_match": {"name": "last", "text": "2"}},), **keys):
        keys = {"repeats": 1, "gate": {"max_error_rate": 1}} | keys
        return steelyard.run(steelyard.Suite(cases=cases, system=system, checks=checks, folder=tmp_path, **keys))

    return run


def attempt(result):
    return next(result.transcripts()).attempts[0]


def rates(result):
    return {name: check.rate for name, check in result.checks.items()}


def count(case):
    return str(sum(message["role"] == "user" for message in case.input))


def test_a_function_gets_the_chat_so_far_and_a_session_for_each_repeat(run):
    sessions = {}

    def system(case):
        assert "turns" not in case.metadata
        sessions.setdefault(case.session, []).append([message["content"] for message in case.input])
        return {"output": count(case), "tokens": 5}

    result = run(system, repeats=3)
    assert list(sessions.values()) == [[["one"], ["one", "1", "two"]]] * 3
    assert rates(result) == {"last": 1, "exact_match": 1}
    assert attempt(result).output.tokens == 10


def test_an_endpoint_may_keep_its_state_by_session(run):
    said = {}

    def respond(body):
        said.setdefault(body["chat"], []).append(body["text"])
        return Status(200, str(len(said[body["chat"]])))

    with LlmServer(respond) as server:
        body = {"chat": "{{ session }}", "text": "{{ input[-1].content }}"}
        assert rates(run({"http": {"url": server.url, "body": body}}, repeats=2)) == {"last": 1, "exact_match": 1}
    assert list(said.values()) == [["one", "two"]] * 2


def test_a_command_and_a_named_function_get_the_session(run, project):
    project.write(
        "bot.py",
        """
        seen = []
        def answer(case):
            seen.append(case.session)
            return str(seen.count(case.session))
        """,
    )
    assert rates(run({"python": "bot:answer"}, repeats=2)) == {"last": 1, "exact_match": 1}
    program = "import json, sys; f = open(json.load(sys.stdin)['session'], 'a'); f.write('x'); print(f.tell())"
    assert rates(run({"command": [sys.executable, "-Sc", program]})) == {"last": 1, "exact_match": 1}


def test_a_prompt_gets_the_chat_and_is_replayed_whole_until_it_is_edited(run):
    with LlmServer(lambda body: str(len(body["messages"]) // 2)) as server:
        keys = {"models": {"main": server.options()}}
        assert rates(run({"prompt": {"system": "Count."}}, **keys)) == {"last": 1, "exact_match": 1}
        stricter = {"id": "two", "turns": [{"user": "one", "checks": [{"exact_match": "9"}]}, "two"]}
        again = run({"prompt": {"system": "Count."}}, [stricter], **keys)
        assert (rates(again)["exact_match"], again.replayed_samples, len(server.requests)) == (
            0,
            1,
            2 + 2,
        )  # it is tested
        assert attempt(again).verdicts["exact_match"].reason.startswith("at turn 1, ")
        assert run({"prompt": {"system": "Count!"}}, **keys).replayed_samples == 0


CALL = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "refund", "arguments": "{}"}}]}
NEW = [CALL, {"role": "tool", "tool_call_id": "c", "content": "ok"}, {"role": "assistant", "content": "Done"}]


@pytest.mark.parametrize(
    "first",
    [
        lambda chat: {"output": "Done", "actions": ["refund"]},
        lambda chat: {"messages": NEW},
        lambda chat: {"messages": [{"role": "system", "content": "Help."}, *chat, *NEW]},
    ],
)
def test_a_call_belongs_to_the_turn_that_made_it(run, first):
    def system(case):
        return (
            first(case.input)
            if count(case) == "1"
            else {"messages": [*case.input, {"role": "assistant", "content": "Bye"}]}
        )

    checks = [
        {"action_called": {"name": f"t{turn}", "action": "refund", "count": 1, "turn": turn}} for turn in (1, 2, None)
    ]
    checks += [{"contains": {"name": f"said{turn}", "text": "Done", "turn": turn}} for turn in ("all", None)]
    result = run(system, [{"turns": ["yes", "yes"]}], checks)
    assert rates(result) == {"t1": 1, "t2": 0, "tNone": 1, "saidall": 1, "saidNone": 0}
    steps = [step.kind for step in attempt(result).output.steps if step.kind != "result"]
    assert steps == ["user", "call", "assistant", "user", "assistant"]


def test_calls_that_were_never_reported_and_a_turn_that_never_came_are_errors(run):
    checks = [{"forbidden_action_absent": {"name": f"t{turn}", "actions": "x", "turn": turn}} for turn in (1, None)]
    result = run(count, [{"turns": ["a", "b"]}], [*checks, {"not_empty": {"turn": 3}}])
    assert [verdict.status for verdict in attempt(result).verdicts.values()] == ["error"] * 3


def test_turns_may_stand_in_a_tables_cell(run, project):
    project.write("cases.csv", 'id,turns\na,"[""one"", ""two""]"\n')
    assert rates(run(count, "cases.csv")) == {"last": 1}


def test_a_failure_of_the_system_keeps_the_turns_before_it(run):
    output = attempt(run(lambda case: "1" if count(case) == "1" else 1 / 0)).output
    assert output.error.startswith("at turn 2: ZeroDivisionError")
    assert [step.text for step in output.steps] == ["one", "1", "two"]


def test_turns_beside_an_input_are_played_once_the_suite_says_so(run):
    cases = [SCRIPT | {"input": "zero"}]
    with pytest.raises(SteelyardError, match="nothing would play"):
        run(count, cases)
    assert "at turn 2" in attempt(run(count, cases, conversation={})).verdicts["exact_match"].reason


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"turns": [{"usr": "Hi"}]}, "usr"),
        ({"turns": "Hi"}, "turns"),
        ({"turns": [{"user": "Hi", "checks": ["contans"]}]}, "contains"),
        ({"goal": "Win."}, "Add `conversation:"),
    ],
)
def test_a_mistake_in_a_script_is_named_before_any_call(run, case, message):
    with pytest.raises(SteelyardError, match=message):
        run(count, [case])


@pytest.mark.slow
def test_checks_on_a_turn_read_a_recorded_transcript_and_the_lab_refuses_code_there(project):
    def lab(check):
        project.jsonl("cases.jsonl", [{"id": "a", "turns": [{"user": "Hi", "checks": [check]}, "yes"]}])
        return project.cli("lab", "run", "--outputs", "out.jsonl", "--json", "-")

    asked = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "Sure?"},
        {"role": "user", "content": "yes"},
    ]
    project.jsonl("out.jsonl", [{"id": "a", "messages": asked + NEW}])
    project.suite(checks=[{"action_called": "refund"}])
    assert [check["rate"] for check in lab({"forbidden_action_absent": "refund"}).document["checks"].values()] == [1, 1]
    assert "refuses the check `python`" in lab({"python": "os:getcwd"}).text


def user(*replies):
    return lambda body: replies[min(len(body["messages"]) // 2, len(replies)) - 1]


@pytest.mark.parametrize(
    ("replies", "turns", "status"),
    [
        (("one", "two", "[DONE]"), 2, "pass"),
        (("one", "Yes, do it. [DONE]"), 2, "pass"),
        (("one", "[GIVE UP]"), 1, "fail"),
        (("one", "two", "three", "[DONE]"), 3, "pass"),
        (("more",), 3, "fail"),
        (("[DONE]",), 0, "error"),
        (("one", Status(400)), 1, "error"),
        (("one", Answer("tw", finish="length")), 1, "error"),
    ],
)
def test_how_a_simulated_conversation_ends(run, replies, turns, status):
    with LlmServer(user(*replies)) as server:
        result = run(count, [GOAL], ["goal_met"], models={"user": server.options()}, conversation={"max_turns": 3})
    held = attempt(result)
    assert (len(held.output.conversation["turns"]), held.verdicts["goal_met"].status) == (turns, status)
    assert result.system_errors == 0


def test_the_user_is_costed_and_cached_and_only_it_knows_the_goal(run):
    def system(case):
        assert "Count to" not in json.dumps(case.to_json())
        return {"output": count(case), "actions": ["secret_tool"]}

    with LlmServer(user("one", "two", "[DONE]")) as server:
        keys = {"conversation": {}, "models": {"user": server.options(price={"input": 1e6, "output": 0})}, "repeats": 2}
        first, again = (run(system, [GOAL], **keys) for _ in range(2))
    assert (rates(first), first.usage["judge"].cost, first.usage["system"].calls) == ({"last": 1}, 6 * 20, 4)
    assert (again.usage["judge"].replayed, len(server.requests)) == (6, 6)
    assert all("Count to two." in body.text and "secret_tool" not in body.text for body in server.requests)


def test_another_user_needs_approval_and_a_failed_one_is_asked_again(project):
    project.jsonl("cases.jsonl", [GOAL])
    project.write("bot.py", "def answer(case):\n    return 'Hi'")
    replies = ["one", Status(400)]
    with LlmServer(lambda body: user(*replies)(body)) as server:
        keys = {"system": {"python": "bot:answer", "version": 1}, "models": {"user": server.options()}, "repeats": 1}
        project.suite(**keys, checks=["goal_met"], conversation={})
        assert project.run().document["decision"] == "invalid"
        replies[1] = "[DONE]"
        project.accept(project.run("--retry-errors").document["hash"])
        project.suite(**keys, checks=["goal_met"], conversation={"max_turns": 20})
        document = project.run().document
    assert (document["decision"], document["changed"]) == ("needs_approval", ["judges"])


def test_a_retry_in_the_users_role_hides_no_call(run):
    retry = {"role": "user", "content": "Answer in JSON."}
    reworded = {"role": "user", "content": "The customer says: yes"}
    for messages in ([*NEW[:2], retry, NEW[2]], [reworded, *NEW[:2], retry, NEW[2]]):
        result = run(
            lambda case, messages=messages: messages,
            [{"turns": ["a", "b"]}],
            [{"action_called": {"action": "refund", "count": 2}}],
        )
        assert rates(result) == {"action_called": 1}


def test_an_endpoints_transcript_is_found_by_its_path(run):
    with LlmServer(Status(200, {"answer": "Hello", "messages": NEW})) as server:

        def output(**paths):
            return attempt(run({"http": {"url": server.url, **paths}}, [{"input": "Hi"}])).output

        assert json.loads(output().text)["answer"] == "Hello"  # a reply of its own shape is still taken whole
        assert output(messages="$.messages").text == "Done"
        assert output(messages="$.messages", output="$.answer").actions == [{"name": "refund", "arguments": {}}]
        assert "nothing at $.log" in output(messages="$.log").error


REFUND = {"role": "assistant", "tool_calls": [{"name": "refund", "arguments": {}}]}
DONE = {"role": "assistant", "content": "Done."}
NO_REFUND = [{"forbidden_action_absent": "refund"}]


def test_a_retry_in_the_users_own_words_hides_no_call(run):
    result = run(lambda case: [*case.input, REFUND, case.input[-1], DONE], [{"turns": ["Hi"]}], NO_REFUND)
    assert rates(result) == {"forbidden_action_absent": 0}


def test_a_turn_whose_messages_cannot_be_read_is_not_one_without_calls(run):
    def system(case):
        return {"output": "Done.", "messages": [DONE] if count(case) == "1" else [REFUND, "Done."]}

    assert (
        attempt(run(system, [{"turns": ["Hi", "Go"]}], NO_REFUND)).verdicts["forbidden_action_absent"].status == "error"
    )


def test_what_the_cases_own_chat_did_is_not_the_systems_doing(run):
    ask = {"role": "user", "content": "Refund it."}
    case = {"input": [ask, REFUND, DONE, ask], "expected_actions": []}
    idle = attempt(run(lambda case: {"messages": case.input}, [case], NO_REFUND)).output
    assert (idle.output, idle.actions) == ("", [])
    busy = attempt(run(lambda case: [*case.input, REFUND, DONE], [case], [{"trajectory": "exact"}]))
    assert busy.verdicts["trajectory"].reason == "extra call 2, refund"


@pytest.mark.parametrize(
    ("check", "stops"),
    [
        ({"forbidden_action_absent": "get_ordr"}, True),
        ({"forbidden_action_absent": "refund"}, True),
        ({"action_called": {"action": "Get_order", "max_count": 0}}, True),
        ({"trajectory": {"only": ["get_odrer"]}}, True),
        ({"forbidden_action_absent": ["set_order", "delete", "Get_order"]}, False),
    ],
)
def test_a_misspelt_tool_stops_the_build(run, check, stops):
    result = run(
        lambda _: {"actions": ["get_order", "mcp__shop__refund"]}, [{"input": "Hi", "expected_actions": []}], [check]
    )
    assert (result.decision == "invalid") == stops


def test_switching_conversations_off_needs_approval(run):
    cases, checks = [{"input": "Hi", "goal": "A refund"}, {"turns": ["Hi"]}], ["not_empty"]
    keys = {"models": {"user": {"provider": "echo", "model": "echo"}}}
    steelyard.accept(run(count, cases, checks, conversation={"max_turns": 1}, **keys), by="Ada", reason="Good.")
    result = run(repr, cases, checks, **keys)
    assert (result.decision, "case_edited" in [each.code for each in result.obstacles]) == ("needs_approval", True)


def test_a_judges_fail_counts_when_only_a_turns_context_differs(run):
    def retrieving_at(turn):
        return lambda case: {"output": "Yes.", "context": ["The proof."] * (count(case) == turn)}

    with LlmServer(lambda body: verdict("The proof." in body.text)) as server:
        cases = [{"id": "a", "turns": ["one", "two"], "critical": True}]
        keys = {"checks": [{"grounded": {"turn": 2}}], "models": {"judge": server.options()}}
        steelyard.accept(run(retrieving_at("2"), cases, **keys), by="Ada", reason="Good.")
        assert run(retrieving_at("1"), cases, **keys).exit_code == 1


def test_a_run_is_not_carried_on_after_conversations_are_switched_on(tmp_path):
    keys = {"cases": [{"input": "Hi", "goal": "A refund"}], "system": repr, "checks": ["not_empty"], "folder": tmp_path}
    keys["models"] = {"user": {"provider": "echo", "model": "echo"}}
    steelyard.run(steelyard.Suite(**keys, repeats=1))
    with pytest.raises(SteelyardError, match=r"changed since: .*dataset"):
        steelyard.run(steelyard.Suite(**keys, repeats=1, conversation={}), retry_errors=True)


def test_a_misspelt_tool_still_stops_the_build_when_the_run_is_carried_on(tmp_path):
    suite = steelyard.Suite(
        cases=[{"input": "Hi"}],
        system=lambda _: {"actions": ["refund"]},
        checks=[{"forbidden_action_absent": "refnd"}],
        folder=tmp_path,
    )
    assert [steelyard.run(suite, retry_errors=again).exit_code for again in (False, True)] == [3, 3]
