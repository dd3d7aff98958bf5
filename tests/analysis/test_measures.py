"""Checks that give numbers and parts, from the check to the exit code."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import steelyard
from steelyard import Verdict
from steelyard.analysis.assess import assess
from steelyard.analysis.document import from_json, to_json
from steelyard.analysis.references import Reference, References
from steelyard.baselines.records import decode_run, encode_run
from steelyard.checks.base import MeasureCheck
from steelyard.core.output import Output
from steelyard.core.run import Sample
from steelyard.core.setup import MeanRules
from steelyard.core.transcript import Attempt
from steelyard.reports.sentences import sensitivity
from support.runs import case, cases, check, run

WORD_COUNT = """
from steelyard.checks.base import MeasureCheck
from steelyard.core.verdict import Verdict


class WordCount(MeasureCheck):
    kind = "word_count"

    def measure(self, case, output):
        words = output.text.split()
        parts = {"longest": Verdict("measured", value=max(map(len, words))), "calm": Verdict.of("!" not in output.text)}
        return Verdict("measured", value=len(words), parts=parts)
"""


@pytest.mark.slow
def test_one_new_file_and_its_listing_give_a_check_that_is_stored_reported_and_gated(project):
    copy = shutil.copytree(Path(steelyard.__file__).parent, project.folder / "site" / "steelyard")
    (copy / "checks" / "word_count.py").write_text(WORD_COUNT, "utf-8")
    with (copy / "checks" / "catalog.py").open("a", encoding="utf-8") as catalog:
        catalog.write("from steelyard.checks.word_count import WordCount\nCODE_CHECKS += (WordCount,)\n")

    def cli(*arguments):
        return project.cli(*arguments, env={"PYTHONPATH": str(copy.parent)}, fresh=True)

    project.jsonl("cases.jsonl", [{"id": f"c{n}", "input": n, "tags": ["odd"] * (n % 2)} for n in range(20)])
    project.write("bot.py", "def reply(case):\n    return 'word ' * (10 + case.input % 2)")
    project.suite(system={"python": "bot:reply"}, repeats=2, checks=[{"word_count": {"lower_is_better": True}}])
    first = cli("run", "--json", "-").document
    words = first["checks"]["word_count"]
    assert (words["mean"], words["rate"], words["measured"], words["tags"]["odd"]["mean"]) == (10.5, None, 40, 11)
    assert words["interval"][0] < 10.5 < words["interval"][1]
    assert (first["checks"]["word_count.longest"]["mean"], first["checks"]["word_count.calm"]["rate"]) == (4, 1)
    assert cli("baseline", "accept", "--hash", first["hash"], "--by", "me", "--reason", "first").code == 0

    project.write("bot.py", "def reply(case):\n    return 'word ' * (14 + case.input % 2) + '!'")
    for shard in (1, 2):
        cli("run", "--shard", f"{shard}/2", "--json", f"{shard}.json")
    files = ("--json", "r.json", "--html", "r.html", "--junit", "r.xml", "--csv", "r.csv", "--markdown", "r.md")
    merged = cli("merge", "1.json", "2.json", *files)
    assert merged.code == 1, merged.text
    assert "word_count rose from 10.5 to 15.5" in merged.text
    assert "word_count 15.5 15.3 to 15.7 20 0 10.5 REGRESSION" in cli("show").text
    regressions = json.loads((project.folder / "r.json").read_text("utf-8"))["regressions"]
    assert [each["check"] for each in regressions if each["tag"] is None] == ["word_count.calm", "word_count"]
    for report in ("r.html", "r.xml", "r.md"):
        assert "15.5" in (project.folder / report).read_text("utf-8")
    assert ",15," in (project.folder / "r.csv").read_text("utf-8")


class Echoed(MeasureCheck):
    kind = "echoed"

    def measure(self, case, output):
        return json.loads(output.text)


def said(text, **options):
    return Echoed(**options).verdict(steelyard.Case(id="a", input=""), Output(output=text))


@pytest.mark.parametrize("text", ["NaN", "Infinity", "-Infinity", "1e300", "null", '"3"'])
def test_what_is_no_finite_number_is_an_error(text):
    assert said(text).status == said(text, threshold=0).status == "error"


def test_a_threshold_turns_the_number_into_a_pass_or_a_fail_as_well():
    assert [said(text, threshold=2).status for text in "123"] == ["fail", "pass", "pass"]
    assert [said(text, threshold=2, lower_is_better=True).status for text in "123"] == ["pass", "pass", "fail"]
    assert said("1", threshold=2).value == 1
    with pytest.raises(ValueError, match="need a `threshold`"):
        Echoed(min_rate=0.9)


def test_only_options_that_change_a_verdict_are_in_the_definition():
    assert Echoed(tolerance=1, min_mean=0, max_mean=9, lower_is_better=True).definition() == {}
    assert Echoed(threshold=1, lower_is_better=True).definition() == {"threshold": 1, "lower_is_better": True}


def test_parts_are_kept_with_their_check_and_replaced_with_it():
    whole = Verdict("pass", parts={"x": Verdict("fail")})
    attempt = Attempt(0, Output(output=""), {"a": whole, "b": whole})
    assert list(attempt.with_verdicts({"b": Verdict("pass")}, ["a", "b"]).verdicts) == ["a", "a.x", "b"]


def test_a_part_that_errs_or_takes_a_checks_name_makes_its_check_an_error():
    erring = Attempt(0, Output(output=""), {"a": Verdict("pass", parts={"x": Verdict("error", "no data")})})
    assert erring.verdicts["a"] == Verdict("error", "a.x: no data")
    both = {"a": Verdict("pass", parts={"x": Verdict("pass")}), "a.x": Verdict("fail")}
    assert [each.status for each in Attempt(0, Output(output=""), both).verdicts.values()] == ["error", "fail"]


def measured(rows, name="m", gate=None, **rules):
    """A row is a case's samples: numbers, statuses, or both as a pair."""

    def sample(given):
        status, value = (
            given if isinstance(given, tuple) else (given, None) if isinstance(given, str) else ("measured", given)
        )
        return Sample({"m": "pass"} | {name: status}, values={} if value is None else {name: float(value)})

    records = [case(f"c{n}", samples=tuple(map(sample, row)), tags=[f"t{n % 4}"]) for n, row in enumerate(rows)]
    made = run(records, gate=gate)
    return replace(made, setup=replace(made.setup, checks={"m": check(mean_rules=MeanRules(**rules))}))


def gated(before, now):
    return assess(now, References([Reference(before)]))


@pytest.mark.parametrize("unit", [1e-12, 1, 1e9])
@pytest.mark.parametrize(
    ("now", "rules", "outcome"),
    [
        (9, {}, "regression"),
        (9.9, {}, "within_tolerance"),
        (9, {"tolerance": 1}, "within_tolerance"),
        (9.9, {"tolerance": 0.05}, "regression"),
        (11, {}, "better"),
        (11, {"lower_is_better": True}, "regression"),
        (9, {"lower_is_better": True}, "better"),
        (10, {}, "same"),
    ],
)
def test_a_mean_is_gated_in_its_own_units_and_direction(unit, now, rules, outcome):
    rules = rules | ({"tolerance": rules["tolerance"] * unit} if "tolerance" in rules else {})
    document = gated(measured([[10 * unit]] * 20, **rules), measured([[now * unit]] * 20, **rules))
    [found] = [each for each in document.comparison.differences if (each.check, each.tag) == ("m", None)]
    assert (found.outcome, document.exit_code) == (outcome, int(outcome == "regression"))
    assert from_json(to_json(document)) == document


def test_a_fall_in_one_tag_is_found():
    now = measured([[5, 5, 5] if n % 4 == 1 else [11.7] * 3 for n in range(40)])
    assert [each.tag for each in gated(measured([[10] * 3] * 40), now).regressions] == ["t1"]


def test_the_rate_is_gated_beside_the_mean():
    document = gated(measured([[("pass", 5)]] * 20), measured([[("fail", 4.99)]] * 20))
    assert {each.check for each in document.regressions} == {"m.rate"}
    assert (document.checks["m"].rate, document.checks["m"].mean) == (0, 4.99)


@pytest.mark.parametrize("on_error", ["error", "fail"])
@pytest.mark.parametrize("lost", [10, 20])
@pytest.mark.parametrize("status", ["error", "fail"])
def test_giving_no_number_is_no_way_to_keep_the_mean(status, lost, on_error):
    gate = {"on_error": on_error}
    now = measured([[status]] * lost + [[1]] * (20 - lost), gate=gate)
    assert gated(measured([[1]] * 20, gate=gate), now).exit_code


def test_a_part_that_is_gone_needs_approval():
    document = gated(measured([[1]] * 20, name="m.part"), measured([["pass"]] * 20))
    assert [(each.code, each.check) for each in document.obstacles] == [("check_skipped", "m.part")]


@pytest.mark.parametrize(
    ("rules", "codes"), [({"min_mean": 2.1}, ["min_mean"]), ({"max_mean": 1.9}, ["max_mean"]), ({"min_mean": 2}, [])]
)
def test_limits_on_the_mean_need_no_baseline(rules, codes):
    assert [each.code for each in assess(measured([[1, 1, 1], [3]], **rules)).obstacles] == codes


@pytest.mark.parametrize("change", [{"tolerance": 2}, {"lower_is_better": True}, {"min_mean": None}, {"max_mean": 9}])
def test_loosening_a_means_rules_needs_approval(change):
    rules = {"tolerance": 1, "min_mean": 0, "max_mean": 5}
    assert gated(measured([[1]] * 5, **rules), measured([[1]] * 5, **rules | change)).decision == "needs_approval"


def test_numbers_are_in_the_baseline_and_its_hash():
    given = measured([[0.1, "error"], [2, 3]], name="m.part", tolerance=1)
    assert decode_run(json.loads(json.dumps(encode_run(given)))) == given
    assert given.hash != measured([[0.2, "error"], [2, 3]], name="m.part", tolerance=1).hash
    assert given.hash != measured([[0.1, "error"], [2, 3]], name="m.part", tolerance=2).hash


def test_a_run_without_numbers_stores_no_field_for_them():
    plain = run(cases(3, "PF", tags=["t"]))
    stored = json.dumps([encode_run(plain), to_json(gated(plain, plain))])
    assert not any(word in stored for word in ('"mean', '"values', "of_mean", '"measured', "rate_interval"))


def test_a_mean_takes_its_share_of_the_allowance_from_the_rates():
    def beside(ok, numbers):
        records = []
        for record, number in zip(ok, numbers, strict=True):
            [sample] = record.samples
            records.append(
                replace(record, samples=(Sample(sample.verdicts | {"m": "measured"}, values={"m": number}),))
            )
        return run(records)

    before, now = cases(40, "P"), cases(5, "F") + cases(35, "P", start=5)  # 1 run in 32 by chance
    noise = np.random.default_rng(0).normal(100, 1, (2, 40)).tolist()
    assert gated(beside(before, [1.0] * 40), beside(now, [1.0] * 40)).decision == "regression"
    assert gated(beside(before, noise[0]), beside(now, noise[1])).decision == "inconclusive"


@pytest.mark.slow
def test_a_python_checks_number_and_parts_leave_its_process(project):
    returned = "Verdict('measured', value=2, parts={'x': Verdict.of(False)})"
    project.write("mine.py", f'from steelyard import Verdict\nreply = lambda c: "a"\nsize = lambda c, o: {returned}')
    project.jsonl("cases.jsonl", [{"id": "a", "input": "hi"}])
    project.suite(system={"python": "mine:reply"}, checks=[{"python": {"name": "size", "call": "mine:size"}}])
    checks = project.run().document["checks"]
    assert (checks["size"]["mean"], checks["size.x"]["rate"]) == (2, 0)


@pytest.mark.parametrize(
    ("before", "now", "codes"),
    [
        ([[1] * 3] * 4, [["pass"] * 3] * 4, ["check_skipped"]),
        ([[1]] * 10, [["pass"]] * 10, ["check_skipped"]),
        ([[1]] * 10 + [["pass"]] * 7, [["pass"]] * 10 + [[1]] * 7, []),  # it comes and goes
        ([[1] * 3] * 4, [["skipped"] * 3] * 4, ["check_skipped"]),
    ],
)
def test_a_part_that_is_left_out_on_some_cases_needs_approval(before, now, codes):
    def with_part(rows):
        made = measured([*rows, *[[1] * len(rows[0])] * 30], name="m.part")
        left_out = Sample({"m": "pass"})
        samples = ([left_out if s.verdicts["m.part"] == "pass" else s for s in each.samples] for each in made.cases)
        return replace(
            made, cases=tuple(replace(c, samples=tuple(s)) for c, s in zip(made.cases, samples, strict=True))
        )

    assert [each.code for each in gated(with_part(before), with_part(now)).obstacles] == codes


@pytest.mark.parametrize(("repeats", "shift"), [(1, 5 / 40), (3, 2 / 40)])
def test_a_little_more_than_the_smallest_visible_shift_is_seen_and_half_of_it_is_not(repeats, shift):
    def with_zeros(share):
        return measured([[0 if n < share * 40 else 1] * repeats for n in range(40)])

    document = gated(with_zeros(0), with_zeros(0))
    assert document.comparison.smallest_visible_shift == {"m": shift}
    assert "could have seen (roughly): m 0." in list(sensitivity(document))[-1]
    assert [gated(with_zeros(0), with_zeros(share)).exit_code for share in (1.2 * shift, shift / 2)] == [1, 0]


@pytest.mark.parametrize(
    ("rows", "options", "shift"),
    [
        ([[10]] * 3, {}, None),
        ([[0]] * 40, {}, None),
        ([[10]] * 3, {"gate": {"rule": "tolerance"}}, 0.2),
        ([[10] * 3] * 40, {"tolerance": 3}, 3),
        ([[0] * 3] * 40, {"lower_is_better": True}, 0.05),
    ],
)
def test_the_smallest_visible_shift_is_in_the_measures_units(rows, options, shift):
    same = measured(rows, **options)
    assert to_json(gated(same, same))["comparison"]["smallest_visible_shift"] == {"m": shift}
