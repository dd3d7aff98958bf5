"""`repeats: auto`, through real runs of a system whose answers follow a script."""

import csv
import io
import json
import random
from collections import Counter

import pytest

import steelyard
from steelyard.analysis.warnings.blind_spots import blind_spots
from steelyard.api.merge import merge
from steelyard.api.result import report_data
from steelyard.api.update import Request, update_baseline
from steelyard.baselines.file import read_baseline
from steelyard.core.errors import SteelyardError
from steelyard.reports.csv import write_csv
from steelyard.reports.failures import first_failures
from steelyard.reports.html import write_html
from steelyard.reports.junit import write_junit
from steelyard.reports.markdown import write_markdown
from support.results import in_full

CASES = 24
CHECK = {"contains": {"name": "ok", "text": "yes"}}


class Bot:
    """A case answers by its script, over and over: y passes, n fails and x raises. The others always pass."""

    def __init__(self, folder, checks=(CHECK,), critical=(), **keys):
        self.scripts, self.calls = {}, Counter()
        folder.mkdir(exist_ok=True)
        cases = [
            steelyard.Case(id=f"c{n}", input=f"q{n}", tags=[f"t{n // 12}"], critical=f"c{n}" in critical)
            for n in range(CASES)
        ]

        async def answer(case):
            script = self.scripts.get(case.id, "y")
            letter = script[self.calls[case.id] % len(script)]
            self.calls[case.id] += 1
            if letter == "x":
                raise RuntimeError("down")
            return steelyard.Output(output={"y": "yes", "n": "no"}[letter], cost=1)

        system = {"python": answer, **keys.pop("system", {})}
        keys = {"repeats": "auto", "concurrency": 1, "cases": cases} | keys
        self.suite = steelyard.Suite(name="bot", folder=folder, system=system, checks=list(checks), **keys)

    def run(self, scripts=None, **options):
        if scripts is not None:
            self.scripts, self.calls = scripts, Counter()
        return steelyard.run(self.suite, **{"cache": False} | options)

    def accepted(self, scripts=None, **options):
        steelyard.accept(self.run(scripts or {}, **options), by="test", reason="first")
        return self


def verdicts(result):
    return {each.id: (each.verdict, each.counts) for each in result.sampling.cases}


def test_a_baseline_takes_four_samples_and_an_unchanged_run_one(tmp_path):
    bot = Bot(tmp_path).accepted()
    assert set(bot.calls.values()) == {4}
    result = bot.run({})
    assert (result.decision, result.samples, result.sampling.further) == ("pass", CASES, {})
    assert result.sampling.smallest_visible_cases == {"ok": 1}


def test_the_broken_case_is_named_and_the_flaky_one_listed_apart(tmp_path):
    purposes = set()

    def progress(done, total):
        assert done <= total

    progress.describe = purposes.add
    result = Bot(tmp_path).accepted({"c9": "n"}).run({"c1": "n", "c2": "nyyy", "c9": "n"}, progress=progress)
    assert result.summary == "Regression: 1 case broke: c1 on ok (4 of 4, now 0 of 16)."
    assert [(each.tag, each.broke, each.flaky) for each in result.regressions] == [
        (None, ["c1"], ["c2"]),
        ("t0", ["c1"], ["c2"]),
    ]
    assert "Only flaky: c2 on ok (4 of 4, now 3 of 4)" in in_full(result)
    assert "Not counted: 1 flaky case." in str(result)
    assert "did worse on ok" in result.to_json()["sampling"]["further"]["c1"]
    assert {"confirming c1, c2", "confirming c1"} <= purposes


def test_a_case_that_was_flaky_is_cleared_by_one_pass_and_can_still_break(tmp_path):
    result = Bot(tmp_path).accepted({"c1": "yyyn", "c2": "yyyn"}).run({"c1": "n", "c2": "ny"})
    assert result.exit_code == 1 or result.decision == "inconclusive"
    assert verdicts(result)["c1"][1] == "3 of 4, now 0 of 16"
    assert verdicts(result)["c2"][0] == "flaky"


def test_further_samples_are_counted_but_do_not_move_the_rate(tmp_path):
    result = Bot(tmp_path).accepted().run({"c1": "nyy"})
    check = result.checks["ok"]
    assert (result.decision, check.passed, check.failed) == ("pass", CASES + 1, 1)
    assert check.rate == pytest.approx(1 - 1 / CASES)


def test_a_break_within_the_tolerance_and_a_fix_are_shown(tmp_path):
    result = Bot(tmp_path, gate={"tolerance": 0.2}).accepted({"c0": "n", "c20": "n"}).run({"c0": "n", "c1": "n"})
    assert result.decision == "pass"
    assert "1 case broke: c1 on ok (4 of 4, now 0 of 16)" in result.summary
    assert verdicts(result)["c20"] == ("fixed", "0 of 4, now 8 of 8")
    [first] = first_failures(report_data(result), 1)
    assert (first.case.id, first.before) == ("c1", "yes")


def test_the_cap_holds_and_a_total_failure_is_not_chased_to_it(tmp_path):
    bot = Bot(tmp_path, max_repeats=12).accepted()
    assert verdicts(bot.run({"c1": "n"})) == {"c1": ("broke", "4 of 4, now 0 of 12")}
    result = bot.run({f"c{n}": "n" for n in range(CASES)})
    assert (len(result.regressions[0].broke), result.samples) == (CASES, 4 * CASES)


def test_a_case_whose_further_samples_are_errors_is_not_cleared(tmp_path):
    result = Bot(tmp_path, gate={"max_error_rate": 0.5}).accepted().run({"c1": "n" + "x" * 20})
    assert result.decision in ("inconclusive", "regression")


def test_hard_rules_see_every_sample(tmp_path):
    critical = Bot(tmp_path / "a", critical=["c3"]).accepted().run({"c3": "yyn"})
    assert [each.code for each in critical.obstacles] == ["critical_failed"]
    checks = [{"python": {"name": "ok", "call": lambda case, output: output.text == "yes", "min_rate": 0.97}}]
    assert Bot(tmp_path / "b", checks).accepted().run({"c3": "nyyyyy"}).decision == "pass"  # one sample would give 96%


def test_a_number_that_falls_on_one_case_names_it(tmp_path):
    chance = random.Random(1)

    def quality(case, output):
        return chance.gauss(0.8 if output.text == "yes" else 0.1, 0.05)

    bot = Bot(tmp_path, [{"python": {"name": "quality", "call": quality, "deterministic": False}}]).accepted()
    assert bot.run({}).exit_code == 0
    result = bot.run({"c5": "n"})
    assert (result.decision, result.regressions[0].broke) == ("regression", ["c5"])


def test_a_green_run_is_settled_before_it_is_accepted(tmp_path):
    bot = Bot(tmp_path).accepted()
    path = steelyard.accept(bot.run({}), by="test", reason="second")
    assert set(bot.calls.values()) == {4}
    assert (read_baseline(path).run.depth, read_baseline(path).approval.reason) == (4, "second")
    assert bot.run({}, advance_baseline=True).samples == 4 * CASES


def test_a_green_run_is_not_accepted_if_its_further_samples_are_red(tmp_path):
    bot = Bot(tmp_path, critical=["c1"]).accepted()
    with pytest.raises(SteelyardError, match=r"(?s)with more samples it is red.*baseline accept --hash"):
        steelyard.accept(bot.run({"c1": "yyyn"}), by="test", reason="second")
    assert read_baseline(tmp_path / "baseline.json").approval.reason == "first"


def test_accepting_an_earlier_green_run_does_not_settle_a_later_one(tmp_path):
    bot = Bot(tmp_path).accepted()
    earlier = bot.run({})
    bot.run({"c1": "nyyy"})
    with pytest.raises(SteelyardError, match="only the latest run"):
        steelyard.accept(earlier, by="test", reason="second")


def test_a_suite_that_names_no_repeats_is_run_and_accepted_twice_and_catches_one_break(project):
    project.jsonl("cases.jsonl", [{"id": f"c{n}", "input": n} for n in range(10)])
    project.write("bot.py", "import os\ndef answer(case): return 'yes' * (case.id != os.environ.get('BAD'))")
    project.write("steelyard.yaml", "cases: cases.jsonl\nsystem: {python: 'bot:answer'}\nchecks: [not_empty]")
    for samples in (40, 10):
        document = project.run("--no-cache").document
        assert document["samples"] == samples
        project.accept(document["hash"])
    assert project.run("--no-cache", env={"BAD": "c1"}).document["decision"] == "regression"


def test_an_inconclusive_run_of_fixed_repeats_ends_with_the_command_that_settles_it(tmp_path):
    bot = Bot(tmp_path, repeats=1).accepted()
    unsure = bot.run({"c1": "n", "c2": "n", "c20": "n"})
    assert unsure.decision == "inconclusive"
    assert unsure.summary.endswith("run `steelyard run --settle`.")
    settled = bot.run(settle=True)
    assert (settled.decision, settled.regressions[0].broke) == ("regression", ["c1", "c2", "c20"])
    assert bot.calls.total() == settled.samples
    assert "The baseline has 1 sample of each case" in in_full(settled)


def test_cases_that_trade_places_need_approval_and_not_more_samples(tmp_path):
    result = Bot(tmp_path).accepted({"c0": "n", "c13": "n"}).run({"c1": "n", "c14": "n", "c15": "n"})
    assert (result.decision, result.obstacles[0].cases) == ("needs_approval", ["c1", "c14", "c15"])
    assert result.sampling.every_case == 4


def test_one_fix_does_not_hide_two_breaks_in_a_tag(tmp_path):
    result = Bot(tmp_path, gate={"tolerance": 0.1}).accepted({"c20": "n"}).run({"c1": "n", "c2": "n"})
    assert [(each.tag, each.broke) for each in result.inconclusive] == [("t0", ["c1", "c2"])]


def test_a_grader_that_now_overscores_one_case_names_it(tmp_path):
    cases = [steelyard.Case(id=f"c{n}", input="q", expected_score=1) for n in range(CASES)]
    scores = {}

    def grade(case):
        return steelyard.Output(score=scores.get(case.id, 1))

    suite = steelyard.Suite(folder=tmp_path, cases=cases, system=grade, repeats="auto")
    steelyard.accept(steelyard.run(suite), by="test", reason="first")
    scores["c4"] = 3
    found = {each.check: (each.id, each.counts) for each in steelyard.run(suite).sampling.cases}
    assert found["score.exact"] == ("c4", "4 of 4, now 0 of 16")
    assert found["score.over"] == ("c4", "0 of 4, now 16 of 16")


def test_a_run_that_is_stopped_resumed_or_replayed_is_decided_alike(tmp_path):
    scripts = {"c1": "n", "c2": "nyyy"}
    bot = Bot(tmp_path, system={"version": "1"}).accepted()
    unbroken = bot.run(scripts)
    assert bot.run(scripts, max_cost=CASES + 5).decision == "invalid"
    assert bot.run(resume=True).hash == unbroken.hash
    assert bot.calls.total() == unbroken.samples
    first, replayed = bot.run(scripts, cache=True), bot.run(scripts, cache=True)
    assert verdicts(first) == verdicts(replayed) == verdicts(unbroken)
    assert (replayed.replayed_samples, bot.calls.total()) == (replayed.samples, 3)  # those test the cache


def test_retrying_leaves_no_error_among_the_further_samples(tmp_path):
    bot = Bot(tmp_path).accepted()
    assert bot.run({"c1": "x"}).decision == "invalid"
    result = bot.run({}, retry_errors=True)
    assert (result.decision, result.system_errors, set(bot.calls)) == ("pass", 0, {"c1"})


def test_merged_shards_name_the_broken_case(tmp_path):
    bot = Bot(tmp_path).accepted()
    shards = [bot.run({"c1": "n"}, shard=f"{part}/2").run_id for part in (1, 2)]
    assert verdicts(merge(shards, suite=bot.suite)) == {"c1": ("broke", "4 of 4, now 0 of 16")}


def test_a_sample_is_widened_by_a_break_and_not_by_a_flaky_answer(tmp_path):
    bot = Bot(tmp_path).accepted()
    chosen = next(bot.run({}, sample=4).transcripts()).case.id
    assert bot.run({chosen: "nyyy"}, sample=4).cases == 4
    assert bot.run({chosen: "n"}, sample=4).cases > 12


def test_deterministic_systems_and_recorded_outputs_are_decided_as_with_fixed_repeats(tmp_path):
    bot = Bot(tmp_path, system={"deterministic": True}).accepted()
    result = bot.run({"c1": "n"})
    assert (result.decision, result.samples, result.sampling) == ("regression", CASES, None)
    outputs = tmp_path / "outputs.jsonl"
    outputs.write_text("".join(json.dumps({"id": f"c{n}", "output": "yes"}) + "\n" for n in range(CASES)) * 2)
    assert Bot(tmp_path / "recorded").run(outputs=outputs, repeats="auto").samples == 2 * CASES
    with pytest.raises(SteelyardError, match="deterministic"):
        bot.run(settle=True)


def test_a_holdout_case_that_broke_counts_but_is_not_named(tmp_path):
    cases = [steelyard.Case(id=f"c{n}", input="q", split="holdout" if n == 11 else "dev") for n in range(CASES)]
    result = Bot(tmp_path, cases=cases).accepted(split="all").run({"c11": "n"}, split="all")
    assert result.decision == "regression"
    assert "c11" not in result.summary + result.regressions[0].explanation
    assert (result.sampling.cases, result.sampling.further) == ([], {})


@pytest.mark.parametrize("wrong", ["Auto", 0, 2.5])
def test_other_words_for_repeats_are_refused_in_one_message(tmp_path, wrong):
    with pytest.raises(SteelyardError, match=r"^[^\n]*or auto[^\n]*$"):
        Bot(tmp_path).run(repeats=wrong)


def test_every_report_has_the_broken_case_with_its_counts(tmp_path):
    data = report_data(Bot(tmp_path).accepted().run({"c1": "n", "c2": "nyyy"}))
    for write in (write_markdown, write_junit, write_html):
        write(data, text := io.StringIO())
        assert "4 of 4, now 0 of 16" in text.getvalue()
        assert "Not counted: 1 flaky case." in text.getvalue()
    assert "fewest broken cases" in text.getvalue() and "could have seen, in points" not in text.getvalue()
    assert "Rates are from the 4 samples that every case has" in text.getvalue()
    write_csv(data, text := io.StringIO())
    rows = [tuple(row[:2]) for row in csv.reader(io.StringIO(text.getvalue()))][1:]
    assert len(rows) == data.document.samples
    assert list(dict.fromkeys(rows))[:3] == [
        ("broke on ok (4 of 4, now 0 of 16)", "c1"),
        ("flaky on ok (4 of 4, now 3 of 4)", "c2"),
        ("", "c0"),
    ]


def test_a_case_that_now_mostly_fails_is_never_called_only_flaky(tmp_path):
    result = Bot(tmp_path).accepted().run({"c1": "nnnnnnyyyy"})
    assert verdicts(result) == {"c1": ("unconfirmed", "4 of 4, now 4 of 10")}
    assert "stable_error" not in [each.code for each in result.warnings]


def test_a_break_that_luck_hides_in_the_rate_is_explained_and_listed_once(tmp_path):
    shaky = {f"c{n}": "yyyn" for n in range(2, 8)}
    result = Bot(tmp_path).accepted(shaky).run({"c1": "x" + "n" * 20})
    assert result.regressions[0].current > result.regressions[0].baseline
    assert "did better by chance" in result.regressions[0].explanation
    assert [(each.id, each.verdict) for each in result.sampling.cases] == [("c1", "broke")]


def test_what_could_be_seen_is_given_in_cases_and_only_for_checks_that_gate(tmp_path):
    checks = [CHECK, {"contains": {"name": "nice", "text": "y", "advisory": True}}]
    result = Bot(tmp_path, checks, gate={"tolerance": 0.1}).accepted().run({"c1": "nyy"})
    assert result.sampling.smallest_visible_cases == {"ok": 3}
    data = report_data(result)
    assert "A drop in ok from fewer than about 3 broken cases." in blind_spots(data.run, data.document)


def test_a_baseline_too_shallow_to_settle_a_run_is_named_as_the_cause(tmp_path):
    known = {"c22": "n", "c23": "n"}
    bot = Bot(tmp_path).accepted(known, repeats=1)
    assert bot.run(known | {"c1": "n"}).sampling.every_case == 8
    settled = bot.run(settle=True)
    assert "1 case probably broke: c1" in settled.summary
    assert "1 case probably broke: c1" in settled.inconclusive[0].explanation
    assert settled.summary.endswith("a baseline with more samples could, or more cases.")
    assert "after a run that passes" in settled.sampling.note


def test_an_update_keeps_an_adaptive_baseline_deep_whatever_the_suite_repeats(tmp_path):
    Bot(tmp_path, repeats=1).accepted(repeats="auto")
    cases = [steelyard.Case(id=f"c{n}", input=f"q{n}", tags=[f"t{n // 12}"]) for n in range(CASES + 1)]
    grown = Bot(tmp_path, repeats=1, cases=cases)
    assert update_baseline(grown.suite, Request(by="test", reason="one more")).written
    assert grown.calls == {f"c{CASES}": 4}


def test_a_large_fall_among_flaky_cases_is_not_passed_on_one_sample(tmp_path):
    cases = [steelyard.Case(id=f"c{n}", input="q") for n in range(5)]
    bot = Bot(tmp_path, cases=cases).accepted({case.id: "yn" for case in cases})
    assert bot.run({case.id: "n" for case in cases}).exit_code
    assert bot.run({case.id: "ny" for case in cases}).decision == "pass"


def test_cases_that_now_pass_half_the_time_are_red_though_their_first_answers_hardly_show_it(tmp_path):
    cases = [steelyard.Case(id=f"c{n}", input="q") for n in range(100)]
    flaky = {f"c{n}": "yyny" for n in range(80, 100)}
    bot = Bot(tmp_path, cases=cases).accepted(flaky)
    assert bot.run(flaky).samples == 100
    assert bot.run(flaky | {f"c{n}": "nnyy" if n < 6 else "ynny" for n in range(14)}).decision == "regression"


def test_a_run_that_began_with_three_repeats_keeps_them_in_a_suite_that_names_none(tmp_path):
    bot = Bot(tmp_path, repeats=3)
    assert bot.run(max_cost=5).decision == "invalid"
    unnamed = {key: getattr(bot.suite, key) for key in bot.suite.model_fields_set - {"repeats"}}
    result = steelyard.run(steelyard.Suite(**unnamed), resume=True)
    assert (result.samples, result.sampling) == (3 * CASES, None)
