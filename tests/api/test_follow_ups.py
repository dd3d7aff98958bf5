"""A command that follows a run up acts on the run, the baseline and the warnings that the user means."""

from dataclasses import dataclass, field

import pytest

import steelyard
from steelyard import SteelyardError
from steelyard.api.merge import merge
from steelyard.store.database import Database

IDS = [f"c{number}" for number in range(12)]


@dataclass
class Bot:
    bad: set = field(default_factory=set)
    down: set = field(default_factory=set)
    tools: dict = field(default_factory=dict)

    def suite(self, folder, **keys):
        def answer(case):
            if case.id in self.down:
                raise TimeoutError
            return {"output": "bad" if case.id in self.bad else "good", "actions": self.tools.get(case.id, [])}

        cases = [{"id": id, "input": id, "expected": "good", "tags": ["ab"[n % 2]]} for n, id in enumerate(IDS)]
        keys = {"checks": ["contains_expected"], "repeats": 3} | keys
        return steelyard.Suite(cases=cases, system=answer, folder=folder, **{k: v for k, v in keys.items() if v})


@pytest.fixture
def bot():
    return Bot()


@pytest.fixture
def suite(bot, tmp_path):
    suite = bot.suite(tmp_path)
    steelyard.accept(steelyard.run(suite), by="Ada", reason="Good.")
    return suite


@pytest.fixture
def strict(suite, bot, tmp_path):
    """A baseline file in which all cases pass. The system, and the suite's own baseline, now fail them all."""
    file = tmp_path / "strict.json"
    file.write_bytes((tmp_path / "baseline.json").read_bytes())
    bot.bad = set(IDS)
    steelyard.accept(steelyard.run(suite), by="Ada", reason="Worse, on purpose.")
    return file


@pytest.mark.parametrize("option", ["retry_errors", "settle", "only_failed"])
def test_a_follow_up_keeps_the_baseline_unless_it_names_another(suite, strict, tmp_path, option):
    assert steelyard.run(suite, baseline=strict).decision == "regression"
    assert steelyard.run(suite, **{option: True}).decision == "regression"
    assert steelyard.compare("baseline", "latest", suite=suite).decision == "regression"
    assert steelyard.run(suite, baseline=tmp_path / "baseline.json", **{option: True}).decision == "pass"


def test_resuming_keeps_the_baseline(suite, strict):
    def interrupt(done, total):
        if done == 5:
            raise SteelyardError("stopped")

    with pytest.raises(SteelyardError, match="stopped"):
        steelyard.run(suite, baseline=strict, progress=interrupt)
    assert steelyard.run(suite, resume=True).decision == "regression"


def test_merge_keeps_the_shards_baseline_and_refuses_two(suite, strict, tmp_path):
    for shard in ("1/2", "2/2"):
        steelyard.run(suite, shard=shard, baseline=strict)
    assert merge(suite=suite).decision == "regression"
    steelyard.run(suite, shard="1/2", baseline=strict)
    steelyard.run(suite, shard="2/2", baseline=tmp_path / "baseline.json")
    with pytest.raises(SteelyardError, match="different baselines"):
        merge(suite=suite)
    assert merge(suite=suite, baseline=strict).decision == "regression"


def test_a_required_baseline_stays_required(bot, tmp_path):
    suite = bot.suite(tmp_path)
    for options in ({"require_baseline": True}, {"retry_errors": True}):
        with pytest.raises(SteelyardError, match="a baseline is required"):
            steelyard.run(suite, **options)


def test_a_look_is_last_but_not_latest(suite, bot):
    bot.bad = {"c1", "c3", "c5", "c7"}
    whole, look = steelyard.run(suite), steelyard.run(suite, cases=["c0"])
    named = [steelyard.load_result(name, suite=suite).run_id for name in ("latest", "last")]
    assert named == [whole.run_id, look.run_id]
    assert steelyard.run(suite, settle=True, cases=["c0"]).cases == 1
    assert steelyard.run(suite, only_failed=True).cases == 4


def test_a_look_is_latest_where_there_is_nothing_else(bot, tmp_path):
    suite = bot.suite(tmp_path)
    assert steelyard.run(suite, cases=["c0"]).run_id == steelyard.load_result(suite=suite).run_id


@pytest.mark.parametrize("part", [{"cases": ["c0"]}, {"tags": ["a"]}])
def test_a_part_that_passes_does_not_hide_a_whole_run_that_did_not(suite, bot, part):
    bot.bad = {"c1", "c3", "c5", "c7"}
    assert [steelyard.run(suite).decision, steelyard.run(suite, **part).decision] == ["regression", "pass"]
    assert steelyard.run(suite, settle=True).decision == "regression"


@pytest.mark.parametrize("part", [{"cases": ["c0"]}, {"tags": ["a"]}])
def test_a_whole_run_that_passed_does_not_hide_the_errors_of_a_part(suite, bot, part):
    bot.down = set(IDS)
    failing = steelyard.run(suite, **part)
    again = steelyard.run(suite, retry_errors=True)
    assert again.scope == failing.scope and again.exit_code == failing.exit_code != 0


def test_shards_are_retried_by_name_and_are_not_previous_once_merged(suite, bot):
    before = steelyard.load_result(suite=suite)
    bot.down = {"c0"}
    for shard in ("1/2", "2/2"):
        steelyard.run(suite, shard=shard)
    bot.down = set()
    retried = steelyard.run(suite, shard="1/2", retry_errors=True)
    assert (retried.scope.shard, retried.system_errors) == ((1, 2), 0)
    assert merge(suite=suite).decision == "pass"
    assert steelyard.load_result("previous", suite=suite).run_id == before.run_id


@pytest.mark.parametrize(("second", "code"), [([], 1), (["get_orders"], 0)])
def test_every_way_to_a_decision_sees_the_same_tool_names(bot, tmp_path, second, code):
    """One shard calls a tool whose name is like the check's. The other may call the check's own."""
    bot.tools = {"c0": ["get_order"], "c1": second}
    checks = [{"action_called": {"action": "get_orders", "advisory": True}}, "contains_expected"]
    suite = bot.suite(tmp_path, checks=checks, warnings={"fatal": ["unknown_tool"]})
    results = [
        steelyard.run(suite),
        steelyard.run(suite, settle=True),
        steelyard.compare("previous", "latest", suite=suite),
    ]
    for shard in ("1/2", "2/2"):
        steelyard.run(suite, shard=shard)
    results += [merge(suite=suite), steelyard.compare("previous", "latest", suite=suite)]
    assert [result.exit_code for result in results] == [code] * 5


def test_the_lab_doubts_a_misspelt_tool(project):
    project.jsonl("cases.jsonl", [{"id": "a", "input": "Refund me"}])
    project.suite(checks=[{"forbidden_action_absent": "refnd"}])
    evidence = project.jsonl("evidence.jsonl", [{"id": "a", "output": "Done.", "actions": ["refund"]}])
    assert [each.code for each in steelyard.run_lab(project.folder, outputs=evidence).obstacles] == ["cannot_fail"]


def test_a_baseline_that_went_missing_is_named_and_can_be_written_again(suite, bot, tmp_path):
    accepted = steelyard.load_result(suite=suite)
    (tmp_path / "baseline.json").unlink()
    bot.bad = set(IDS)
    with pytest.raises(SteelyardError, match="is missing, though Ada accepted") as refusal:
        steelyard.run(suite)
    assert f"write it again: steelyard baseline accept --hash {accepted.hash}" in str(refusal.value)
    stored = steelyard.load_result(suite=suite)
    assert any("is missing" in warning.message for warning in stored.warnings)
    assert (stored.ok, [each.code for each in stored.obstacles]) == (False, ["baseline_absent"])
    steelyard.accept(accepted, by="Ada", reason="Again.")
    assert steelyard.run(suite).decision == "regression"


def test_a_team_can_start_afresh_and_other_suites_are_not_concerned(suite, bot, tmp_path):
    (tmp_path / "baseline.json").unlink()
    assert steelyard.run(bot.suite(tmp_path, name="other")).decision == "no_baseline"
    with pytest.raises(SteelyardError, match="start afresh"):
        steelyard.run(suite)
    steelyard.accept(steelyard.load_result(suite=suite), by="Ada", reason="Afresh.")
    assert steelyard.run(suite).decision == "pass"


def test_an_older_release_s_run_keeps_its_warnings_and_is_carried_on(bot, tmp_path):
    """That release kept warnings only in the result, hashed other settings of the gate, and took three samples."""
    bot.tools = {"c0": ["refund"]}
    keys = {"checks": [{"action_called": "refnd"}], "warnings": {"fatal": ["unknown_tool"]}}
    steelyard.run(bot.suite(tmp_path, **keys))
    with Database(tmp_path) as database:
        database.change("""UPDATE runs SET header = json_remove(header, '$.warnings', '$.held_to'),
                           request = json_set(json_remove(request, '$.tools', '$.copy_of'), '$.state.gate', 'other')""")
    suite = bot.suite(tmp_path, **keys, repeats=None)
    assert steelyard.compare("latest", "latest", suite=suite).decision == "failed"
    again = steelyard.run(suite, retry_errors=True)
    assert (again.decision, again.replayed_samples) == ("failed", 3 * len(IDS))
    with pytest.raises(SteelyardError, match="changed since: gate"):
        steelyard.run(bot.suite(tmp_path, **keys, gate={"tolerance": 0.5}), retry_errors=True)
