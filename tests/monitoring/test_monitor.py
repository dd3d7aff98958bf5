"""`monitor`, on logs that are written to files."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone

import pytest

import steelyard
from support.llm import LlmServer, verdict

MONDAY = datetime(2025, 3, 3, tzinfo=UTC)


def week(number, bad=0, rows=60, tag="easy", **more):
    """The first `bad` rows fail. The rows are spread over the week."""
    return [
        {
            "id": f"{tag}-{number}-{at}",
            "input": f"{tag} question {number}-{at}",
            "output": "bad" if at < bad else "good",
        }
        | {"time": (MONDAY + timedelta(weeks=number + (at + 0.5) / rows)).isoformat(), "tags": [tag], **more}
        for at in range(rows)
    ]


@pytest.fixture
def look(project):
    def look(*weeks, checks=({"contains": "good"},), suite=None, only=(), **options):
        log = project.jsonl("log.jsonl", [row for rows in weeks for row in rows])
        made = steelyard.Suite(folder=project.folder, checks=list(checks), **suite or {})
        return steelyard.monitor(made, log=log, checks=only, **options)

    return look


def fell(result):
    return {(each.check, each.tag) for each in result.regressions}


def test_a_fall_is_red_until_it_is_mended_or_accepted(look):
    assert look(week(0, 3), week(1, 5)).decision == "pass"
    result = look(week(2, 30), week(3, 30))
    assert (result.exit_code, [each.group for each in result.regressions]) == (1, ["2025-03-17", "2025-03-24"])
    drop = result.regressions[-1]
    assert (drop.before, drop.now) == (pytest.approx(112 / 120), 0.5) and drop.interval[0] < -0.43 < drop.interval[
        1
    ] < 0
    assert look(week(3, 30), since="2025-03-17").decision == "pass"
    assert look(week(4, 4)).exit_code == 0


def test_a_fall_back_from_a_clear_gain_is_a_regression(look):
    assert look(*(week(at, 30) for at in range(5)), week(5, 0), week(6, 25)).exit_code == 1


def test_harder_questions_are_no_regression_and_easier_ones_hide_none(look):
    usual = week(0, 0, 80), week(0, 30, 40, "hard")
    harder = look(*usual, week(1, 0, 40), week(1, 60, 80, "hard"))
    assert (harder.decision, harder.traffic_changed) == ("pass", True)
    figure = harder.groups[-1].checks["contains"]
    assert figure.value == figure.expected == 0.5
    easier = look(*usual, week(1, 25, 120), week(1, 3, 4, "hard"), series="other")
    assert easier.groups[1].checks["contains"].value > easier.groups[0].checks["contains"].value
    assert fell(easier) == {("contains", None), ("contains", "easy")}


def test_a_log_without_tags_is_compared_by_topic(look):
    def asked(number, easy, hard):
        rows = week(number, hard, easy + hard, tags=[])
        texts = ("customs duty on imported parcels", "reset my forgotten password")
        return [row | {"input": f"{texts[row['output'] == 'good']} {at % 5}"} for at, row in enumerate(rows)]

    result = look(asked(0, 80, 20), asked(1, 40, 60))
    assert (result.decision, result.traffic_changed) == ("pass", True)


def test_a_fall_beside_a_shift_of_topics_is_left_to_a_person(look):
    def asked(number, text, rows, bad):
        return [row | {"input": text, "id": f"{text} {row['id']}"} for row in week(number, bad, rows, tags=[])]

    easy, hard = "reset my forgotten password", "customs duty on imported parcels"
    usual = asked(0, easy, 160, 0), asked(0, hard, 40, 20)
    shifted = look(*usual, asked(1, easy, 80, 10), asked(1, hard, 120, 90))
    assert (shifted.decision, shifted.regressions) == ("needs_approval", [])
    assert look(*usual, asked(1, easy, 160, 20), asked(1, hard, 40, 30), series="same mix").decision == "regression"


def test_one_users_burst_is_one_piece_of_evidence(look):
    burst = [row | {"id": f"again-{at}", "who": "angry"} for at, row in enumerate(week(1, 40, 40))]
    weeks = [[row | {"who": row["id"]} for row in week(at, 2)] for at in (0, 1)]
    assert look(*weeks, burst, user="who").decision == "pass"
    assert look(*weeks, burst).decision == "regression"


def test_a_tag_that_names_the_release_hides_no_fall(look):
    assert look(week(0, tags=["easy", "v1"]), week(1, 30, tags=["easy", "v2"])).exit_code == 1


@pytest.mark.parametrize(
    ("last", "options", "flaw"),
    [
        (week(2)[:30], {}, "unfinished"),
        (week(2)[30:], {}, "unfinished"),
        (week(2, rows=12), {}, "small"),
        (week(2, user="one"), {}, "small"),
        ([], {"until": "2025-03-24"}, "empty"),
    ],
)
def test_a_period_that_cannot_be_believed_is_no_pass(look, last, options, flaw):
    result = look(week(0), week(1), last, **options)
    assert (result.decision, result.exit_code, result.groups[-1].flaw) == ("invalid", 3, flaw)
    assert flaw in result.obstacles[0]
    assert look(week(1), until="2025-03-17").decision == "pass"


def test_the_first_hours_of_a_new_week_do_not_hide_the_last(look):
    assert look(week(0), week(1), week(2, 30), week(3)[:2]).exit_code == 1


def test_times_are_read_in_any_form_and_zone(look):
    def written(at, row):
        time = datetime.fromisoformat(row["time"])
        forms = (time.timestamp(), time.timestamp() * 1000, time.astimezone(timezone(timedelta(hours=-11))).isoformat())
        return {name: value for name, value in row.items() if name != "time"} | {"at": forms[at % 3]}

    result = look([written(at, row) for at, row in enumerate(week(0) + week(1))], by="at", per="week")
    assert [(group.name, group.rows) for group in result.groups] == [("2025-03-03", 60), ("2025-03-10", 60)]


@pytest.mark.parametrize(
    ("before", "now", "name"),
    [
        ({"latency": 1}, {"latency": 2}, "system.latency"),
        ({"cost": 0.001}, {"cost": 0.002}, "system.cost"),
        ({"feedback": "up"}, {"feedback": "down"}, "feedback"),
        ({}, {"error": "timed out", "tags": ["never classified"]}, "system.errors"),
        ({"turns": 1}, {"turns": 3}, "turns"),
    ],
)
def test_what_the_log_itself_holds_is_compared(look, before, now, name):
    measures = ["turns:lower"] * (name == "turns")
    result = look(week(0, **before), week(1, **before)[::2], week(1, **now)[1::2], measures=measures)
    assert (result.exit_code, fell(result)) == (1, {(name, None)})


def test_the_tolerance_and_advisory_checks_are_the_gates(look):
    weeks = week(0), week(1, 20)
    assert look(*weeks, suite={"gate": {"tolerance": 0.4}}).decision == "pass"
    result = look(*weeks, checks=["not_empty", {"contains": {"text": "good", "advisory": True}}])
    assert (result.decision, result.advisory[0].check) == ("pass", "contains")


def test_a_python_checks_number_is_compared(look):
    def length(case, output):
        return len(output.text)

    assert fell(look(week(0), week(1, 40), checks=[length])) == {("length", None)}


def test_checks_that_cannot_read_a_log_are_named_and_earn_no_pass(look):
    checks = ["contains_expected", "exact_match", {"regex": {"pattern": "x", "tags": ["absent"]}}]
    result = look(week(0), week(1), checks=[*checks, "not_empty"])
    assert (result.decision, list(result.left_out)) == ("pass", ["contains_expected", "exact_match", "regex"])
    assert look(week(0), week(1), checks=checks).decision == "invalid"
    assert look(week(0), week(1), checks=[{"contains": "never"}]).decision == "invalid"
    assert look(week(0, output=None), week(1, output=None), series="no answers").decision == "invalid"


def test_an_edited_check_is_not_held_to_its_former_self_and_is_no_pass_without_a_history(look):
    look(week(0))
    edited = [{"contains": "goo"}]
    result = look(week(1, 30), checks=edited)
    assert (result.decision, result.groups[0].checks) == ("invalid", {}) and "was edited" in result.obstacles[0]
    assert look(week(1, 30), checks=edited, since="2025-03-10").decision == "no_baseline"
    assert look(week(0), week(1, 30), checks=edited).decision == "regression"


def test_shards_in_any_order_give_the_result_of_the_whole(look):
    rows = week(0, 5) + week(1, 5) + week(2, 58)
    whole = look(rows, series="whole")
    look(rows[1::2])
    merged = look(rows[::2], rows[:20])
    assert replace(merged, notes=[]) == replace(whole, notes=[]) and merged.exit_code == 1


def test_a_later_week_that_was_kept_does_not_decide_for_an_earlier_log(look):
    look(week(2), week(3))
    assert look(week(0), week(1, 30)).exit_code == 1


@pytest.mark.parametrize(
    ("rows", "bad", "decision"),
    [(3, 0, "pass"), (6, 6, "needs_approval"), (30, 0, "inconclusive"), (30, 30, "needs_approval"), (90, 0, "invalid")],
)
def test_rows_with_a_new_tag_are_not_passed_unseen(look, rows, bad, decision):
    assert look(week(0), week(1), week(1, bad, rows, "fallback")).decision == decision


@pytest.mark.parametrize(
    ("passing", "failing"),
    [
        (["billing"], ["billing", "fallback"]),
        (["billing", "resolved"], ["billing"]),
        (["billing", "ok"], ["billing", "fallback"]),
        (["ok"], ["fallback"]),
        ([], ["fallback"]),
    ],
)
def test_a_tag_that_says_how_a_row_turned_out_hides_no_fall(look, passing, failing):
    def tagged(number, bad):
        return [row | {"tags": failing if row["output"] == "bad" else passing} for row in week(number, bad, 100)]

    assert look(tagged(0, 5), tagged(1, 7)).decision == "pass"
    result = look(tagged(2, 40), tagged(3, 40))
    [drop] = result.inconclusive
    assert (result.decision, drop.before, drop.now) == ("needs_approval", pytest.approx(0.94), 0.6)
    assert look(tagged(4, 6)).decision == "pass"


def test_more_questions_of_a_kind_that_always_fails_are_no_fall(look):
    def asked(number, hard):
        return week(number, 2) + week(number, 2, tag="billing") + week(number, hard, hard, "legal")

    result = look(asked(0, 20), asked(1, 80))
    assert (result.decision, result.traffic_changed) == ("pass", True)


def test_a_broken_release_that_is_rolled_out_slowly_never_becomes_the_standard(look):
    old, new = {"tags": ["easy", "v1"]}, {"tags": ["easy", "v2"]}
    assert look(week(0, **old), week(1, **old), week(1, 40, 40, "new", **new)).decision == "needs_approval"
    assert look(week(2, 60, **new)).decision == "regression"


@pytest.mark.parametrize("name", ["anonymous", "NULL", "web-widget"])
def test_an_id_that_many_people_share_hides_no_fall(look, name):
    named = [[row | {"user": row["id"]} for row in week(at, rows=30, tag="named", tags=["easy"])] for at in (0, 1)]
    assert look(*named, week(0, user=name), week(1, 60, user=name)).decision == "regression"


def skips_bad_answers(case, output):
    return output.text == "good" or steelyard.Verdict("skipped", "it cannot be read")


@pytest.mark.parametrize(
    ("before", "now", "options", "decision"),
    [
        (week(0), week(1, 58), {"checks": [skips_bad_answers]}, "invalid"),
        (week(0, stars=5), week(1), {"measures": ["stars"]}, "invalid"),
        (week(0, feedback="up"), week(1), {}, "inconclusive"),
        (
            week(0) + week(0, tag="refund"),
            week(1),
            {"checks": ["not_empty", {"contains": {"text": "good", "tags": ["refund"]}}]},
            "invalid",
        ),
    ],
)
def test_a_measure_that_falls_silent_is_no_pass(look, before, now, options, decision):
    assert look(before, now, **options).decision == decision


def test_a_judge_with_a_history_is_not_left_out_when_the_log_loses_its_context(look):
    with LlmServer(verdict(True)) as server:
        options = judged(server) | {"sample": 10, "checks": ["grounded", "not_empty"]}
        look(week(0, context=["a passage"]), **options)
        result = look(week(1), **options)
    assert result.exit_code and not result.left_out


@pytest.mark.parametrize("failure", [{"output": " "}, {"input": None, "output": None, "error": "HTTP 500"}])
def test_blank_answers_and_failures_with_no_input_are_errors(look, failure):
    rows = [row | failure if at % 3 == 0 else row for at, row in enumerate(week(1))]
    checks = [{"contains": {"text": "bad", "negate": True}}, {"not_empty": {"advisory": True}}]
    result = look(week(0), rows, checks=checks)
    assert fell(result) == {("system.errors", None)} and len(result.groups[1].failing["system.errors"]) == 20


def test_a_system_that_mostly_fails_is_no_first_period(look):
    assert look(week(0)[:20], week(0, error="down")[20:]).decision == "invalid"


def test_one_request_that_hung_hides_no_slower_week(look):
    usual = [row | {"latency": 1 + at % 5 / 10} for at, row in enumerate(week(0))]
    assert fell(look([usual[0] | {"latency": 3600}], usual[1:], week(1, latency=3))) == {("system.latency", None)}


def test_a_freak_period_does_not_replace_the_history(look):
    usual = [week(at, 60, 200, cost=0.01) for at in range(3)]
    assert look(*usual, week(3, rows=60, cost=0.01), week(4, 60, 200, cost=0.01)).decision == "pass"
    assert look(week(5, 60, 200, cost=0), week(6, 60, 200, cost=0.01)).decision == "pass"


def test_a_row_is_the_same_however_its_time_is_written_and_equal_rows_of_one_day_are_not(look):
    look(week(0))
    assert look([row | {"time": row["time"].replace("+00:00", "Z")} for row in week(0)]).groups[0].rows == 60
    assert look([{"input": "Where is it?", "output": "good", "time": "2025-03-12"}] * 30).groups[1].rows == 30


def test_the_screen_says_what_could_not_show_a_fall(look):
    leaking = week(1, output="good: ada@example.org", feedback="down")
    notes = " ".join(look(week(0, feedback="down"), leaking, checks=[lambda case, output: True]).notes)
    assert "60 answers were masked" in notes and "has one value" in notes


def complained(number, times, **more):
    rows = week(number, rows=200, **more)
    return [row | {"feedback": "down"} if at < times else row for at, row in enumerate(rows)]


def test_a_log_of_only_thumbs_down_shows_more_of_them_as_a_fall(look):
    assert look(week(0, rows=200), complained(1, 20), complained(2, 22)).decision == "pass"  # the button is new
    [drop] = look(complained(3, 70)).regressions
    assert (drop.check, drop.before, drop.now) == ("feedback", pytest.approx(0.895), 0.65)
    arms = complained(0, 0, arm="a"), complained(1, 40, arm="b")
    assert fell(look(*arms, by="arm", reference="a")) == {("feedback", None)}


def test_feedback_is_read_as_it_is_typed_and_what_is_no_rating_is_counted(look):
    typed = zip(week(0), ["Up!", "down.", "ｄｏｗｎ", "wrong", "meh", "n/a"] * 10, strict=True)
    result = look([row | {"feedback": said} for row, said in typed])
    assert (result.groups[0].checks["feedback"].value, result.groups[0].checks["feedback"].rows) == (0.25, 40)
    assert any("the feedback of 10 rows" in note for note in result.notes)


def test_a_table_with_no_heading_is_refused_without_its_first_row(project):
    log = project.write("log.csv", "ada@example.org,hello there,2025-03-03\nbob@example.org,hi,2025-03-03\n")
    with pytest.raises(steelyard.SteelyardError, match=r"Its columns are \[email\]"):
        steelyard.monitor(steelyard.Suite(folder=project.folder, checks=["not_empty"]), log=log)


def test_arms_are_held_to_the_reference_and_not_mixed_with_an_earlier_experiment(look):
    arms = {"by": "arm", "reference": "a"}
    assert look(week(0, arm="a"), week(1, rows=300, arm="b"), **arms).decision == "pass"
    result = look(week(2, arm="a"), week(3, 25, arm="b"), **arms)
    assert (result.exit_code, [group.rows for group in result.groups]) == (1, [60, 60])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "arm"}, "--reference. They are a, b"),
        ({"by": "arm", "reference": "c"}, "no arm 'c'"),
        ({"by": "armm", "reference": "a"}, "under `armm`"),
        ({"by": "id", "reference": "a"}, "more than 20 values"),
        ({"per": "month"}, "day or week"),
        ({"user": "nobody"}, "no column `nobody`"),
        ({"measures": ["stars"]}, "no number under `stars`"),
        ({"until": "soon"}, "takes a date"),
        ({"only": ["contians"]}, "no check 'contians'"),
    ],
)
def test_mistakes_are_named(look, options, message):
    with pytest.raises(steelyard.SteelyardError, match=message):
        look(week(0, arm="a"), week(1, arm="b"), **options)


def test_nothing_is_kept_of_a_faulty_log(look):
    with pytest.raises(steelyard.SteelyardError, match="not read as a time"):
        look(week(0), week(1, time="yesterday"))
    assert [group.name for group in look(week(2)).groups] == ["2025-03-17"]


def judged(server, **more):
    return {"checks": ["answers"], "suite": {"models": {"judge": server.options(**more)}, "concurrency": 1}}


def test_a_sample_is_judged_and_only_new_rows_are_paid_for(look):
    with LlmServer(lambda body: verdict("question 2-" not in body.text)) as server:
        assert look(week(0), week(1), sample=12, **judged(server)).decision == "pass"
        assert len(server.requests) == 24
        result = look(week(1), week(2), sample=12, **judged(server))
        assert len(server.requests) == 36
    assert [(group.rows, group.checks["answers"].rows) for group in result.groups] == [(60, 12)] * 3
    assert result.exit_code == 1 and len(result.groups[2].failing["answers"]) == 12


def test_a_cost_cap_stops_the_judge_and_is_no_pass(look):
    with LlmServer(verdict(True)) as server:
        options = judged(server, price={"input": 1e6, "output": 1e6}) | {"sample": 10}
        result = look(week(0), week(1), max_cost=1, **options)
        assert (result.decision, len(server.requests)) == ("invalid", 1) and result.spent > 1
        assert (look(week(0), week(1), **options).decision, len(server.requests)) == ("pass", 20)


def test_a_judge_that_fails_earns_no_pass_and_is_asked_again(look):
    with LlmServer("no verdict") as server:
        options = judged(server) | {"sample": 2, "checks": ["answers", "not_empty"]}
        assert look(week(0), week(1), **options).decision == "invalid"
        server.respond = verdict(True)
        assert look(week(0), week(1), **options).decision == "pass"


def test_a_leak_is_found_but_is_not_stored_shown_or_sent(look, project):
    key, address = "sk-" + "a1B2" * 8, "ada.lovelace@example.org"
    leaking = week(1, output=f"Write to {address} with {key}", input=f"I am {address}", user=address, tags=[])
    leaking = [row | {"user": f"{at}{address}"} for at, row in enumerate(leaking)]
    with LlmServer(verdict(False)) as server:
        checks = ["answers", "no_secrets", {"regex": {"pattern": "@example", "negate": True}}]
        result = look(week(0, tags=[], input="I am [email]"), leaking, sample=2, **judged(server) | {"checks": checks})
    assert fell(result) == {("no_secrets", None), ("regex", None)}
    kept = b"".join(file.read_bytes() for file in (project.folder / ".steelyard").iterdir() if file.is_file())
    everything = kept.decode("latin-1") + json.dumps([result.to_json(), server.requests])
    assert "[email]" in everything and "lovelace" not in everything and key not in everything


def test_a_blank_answer_that_a_check_fails_is_counted_once(look):
    assert fell(look(week(0), week(1)[::2], week(1, output="")[1::2], checks=["not_empty"])) == {("not_empty", None)}
