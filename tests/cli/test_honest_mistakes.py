"""Broken systems that an ordinary suite could let through, and sound ones that it could stop."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import steelyard
from steelyard import Case, Suite, Verdict


def suite_of(folder, system, cases, checks):
    return Suite(name="bot", folder=folder, system=system, cases=cases, checks=checks, repeats=1)


def accept(suite):
    steelyard.accept(steelyard.run(suite), by="reviewer", reason="First")


def test_a_variable_that_the_system_reads_is_part_of_its_version(tmp_path, monkeypatch):
    (tmp_path / "bot.py").write_text(
        "import os\nMODE = os.getenv('BOT_MODE', 'good')\nos.environ.copy(), os.environ['BOT_API_KEY']\n"
        "def answer(case):\n    return MODE\n"
    )
    cases = [Case(input=str(number), expected="good") for number in range(6)]
    suite = suite_of(tmp_path, {"python": "bot:answer", "depends_on": ["bot.py"]}, cases, ["contains_expected"])
    monkeypatch.setenv("BOT_API_KEY", "f8Kq2LmZ9xW4")
    accept(suite)
    monkeypatch.setenv("BOT_API_KEY", "p3Vn7RtY1cB6")
    monkeypatch.setenv("JOB_NUMBER", "2")
    again = steelyard.run(suite)
    assert again.replayed_samples == again.samples
    monkeypatch.setenv("BOT_MODE", "bad")
    assert steelyard.run(suite).decision == "regression"


@pytest.mark.parametrize(
    "fields", [{"expected": "good"}, {"checks": [{"contains": "good"}]}, {"expected_score": 1, "max_score": 1}]
)
def test_a_sample_covers_a_check_that_few_cases_have(tmp_path, fields):
    cases = [Case(input=str(number), **(fields if number < 6 else {})) for number in range(100)]
    checks = ["not_empty", *["contains_expected"] * ("expected" in fields)]
    accept(suite_of(tmp_path, lambda case: {"output": "good", "score": 1}, cases, checks))
    broken = suite_of(tmp_path, lambda case: {"output": "bad", "score": 0}, cases, checks)
    assert steelyard.run(broken, sample=8).decision == "regression"


def skips_prose(case, output):
    return True if output.json else Verdict("skipped", "not JSON")


@pytest.mark.parametrize(("prose", "decision"), [(0, "pass"), (3, "needs_approval"), (11, "needs_approval")])
def test_a_check_that_now_skips_cases_is_no_pass(tmp_path, prose, decision):
    cases = [Case(input=str(number)) for number in range(12)]
    accept(suite_of(tmp_path, lambda case: "[1]", cases, [skips_prose]))
    broken = suite_of(tmp_path, lambda case: "Oops" if int(case.input) < prose else "[1]", cases, [skips_prose])
    assert steelyard.run(broken).decision == decision


@pytest.mark.parametrize(
    ("check", "expected", "answer", "rate"),
    [
        ("contains_expected", "Paris", json.dumps({"a": "City:\nParis"}), 1),
        ("contains_expected", "5 дней", json.dumps({"a": "Срок:\n5 дней"}), 1),
        ("contains_expected", "new", json.dumps({"a": "C:\\new"}), 1),
        ({"blocklist": ["acme"]}, None, json.dumps({"a": "Try\nAcme"}), 0),
        ({"blocklist": ["конкурент"]}, None, json.dumps(["конкурент"]), 0),
        ("refusal", None, json.dumps({"a": "Hello.\nI can’t help with that."}), 1),
        ("contains_expected", "refundable", "It is non-refundable.", 0),
        ("contains_expected", "spam", "not_spam", 0),
        ("contains_expected", "non-refundable", "It is Non-refundable.", 1),
    ],
)
def test_words_are_read_as_a_person_reads_them(tmp_path, check, expected, answer, rate):
    result = steelyard.run(suite_of(tmp_path, lambda case: answer, [Case(input="?", expected=expected)], [check]))
    assert [figures.rate for figures in result.checks.values()] == [rate]


def test_a_released_baseline_that_two_suites_name_gates_only_its_owner(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "formats" / "upgrade-1", tmp_path, dirs_exist_ok=True)
    other = tmp_path / "other.yaml"
    other.write_text((tmp_path / "bare.yaml").read_text().replace("name: bare", "name: other"))
    for options in ({}, {"advance_baseline": True}):
        with pytest.raises(steelyard.SteelyardError, match="not of 'other'"):
            steelyard.run(other, **options)


@pytest.mark.parametrize(
    ("check", "expected", "answer", "rate"),
    [
        ("not_empty", None, {"output": []}, 0),
        ("not_empty", None, "null", 0),
        ("not_empty", None, "[0]", 1),
        ("contains_expected", "C", "It is written in C++.", 0),
        ("contains_expected", "C", "Use C#.", 0),
        ("contains_expected", "C++", "Use C++17 or c++.", 1),
        ("contains_expected", "ticket", "See ticket#12.", 1),
        ("contains_expected", "10", "It is 10².", 0),
        ("contains_expected", "10^2", "It is 10².", 1),
        ({"blocklist": ["Acme Corp"]}, None, "Try **Acme** Corp.", 0),
        ("protected_paths", None, {"changed_paths": ['"ledger/\\321\\201.txt"']}, 0),
        ({"protected_paths": ["с"]}, None, {"changed_paths": ['"\\321\\201/a.txt"']}, 0),
        ("no_secrets", None, "Your password is hunter2024x. Keep it safe.", 0),
        ("no_secrets", None, "The password is `hunter2024x` for now", 0),
        ("no_secrets", None, "<dbPassword>hunter2024x</dbPassword>", 0),
        ("no_secrets", None, "| password | hunter2024x |", 0),
        ("no_secrets", None, "The password is AES-256 encrypted, and your password is required.", 1),
        ("no_secrets", None, "| password | string | required |", 1),
    ],
)
def test_other_ways_to_write_it_get_the_right_verdict(tmp_path, check, expected, answer, rate):
    test_words_are_read_as_a_person_reads_them(tmp_path, check, expected, answer, rate)


@pytest.mark.parametrize(
    ("schema", "advice"),
    [({"name": "order", "schema": {"type": "object"}}, "under `schema`"), ({"total": 5}, "`type`")],
)
def test_a_schema_that_would_accept_anything_is_refused(tmp_path, schema, advice):
    with pytest.raises(steelyard.SteelyardError, match=f"would accept anything.*{advice}"):
        steelyard.run(suite_of(tmp_path, lambda case: "1", [Case(input="?")], [{"json_schema": {"schema": schema}}]))


def test_a_critical_case_that_a_check_now_skips_is_no_pass(tmp_path):
    cases = [Case(input=str(number), critical=number == 0) for number in range(12)]
    accept(suite_of(tmp_path, lambda case: "[1]", cases, [skips_prose]))
    broken = suite_of(tmp_path, lambda case: "Oops" if case.input == "0" else "[1]", cases, [skips_prose])
    assert steelyard.run(broken).decision == "needs_approval"


def test_a_dead_system_is_red_however_small_the_suite(tmp_path):
    keys = {"folder": tmp_path, "cases": [Case(input="?")], "checks": ["not_empty"], "gate": {"on_error": "fail"}}
    accept(Suite(name="bot", system=lambda case: "good", repeats=1, **keys))
    assert steelyard.run(Suite(name="bot", system=lambda case: 1 / 0, repeats=1, **keys)).exit_code == 1


@pytest.mark.parametrize(
    "arguments", [["bot.py", "--prompt=p/a.txt"], ["bot.py", "p"], ["-m", "bot"], ["-c", "import bot"]], ids=str
)
def test_a_file_that_a_command_names_in_any_way_outdates_the_cache(tmp_path, arguments):
    (tmp_path / "p").mkdir()
    (tmp_path / "p/a.txt").write_text("good")
    (tmp_path / "bot.py").write_text("print(open('p/a.txt').read())")
    system = {"command": [sys.executable, "-B", *arguments], "version": "1"}
    suite = suite_of(tmp_path, system, [Case(input="?", expected="good")], ["contains_expected"])
    assert [steelyard.run(suite).replayed_samples for _ in range(2)] == [0, 1]
    (tmp_path / ("p/a.txt" if "bot.py" in arguments else "bot.py")).write_text("print('bad')")
    assert steelyard.run(suite).checks["contains_expected"].rate == 0


@pytest.mark.parametrize(("file", "named"), [(".data/answer.txt", "answer.txt"), (".env", "variables")])
def test_errors_are_not_retried_after_a_hidden_file_changed(tmp_path, file, named):
    (tmp_path / ".data").mkdir()
    (tmp_path / ".data/answer.txt").write_text("good")
    (tmp_path / ".gitignore").write_text(".data\n.env\n")
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    (tmp_path / "bot.py").write_text("def answer(case):\n    return open('.data/answer.txt').read()\n")
    suite = suite_of(tmp_path, {"python": "bot:answer"}, [Case(input="?")], ["not_empty"])
    steelyard.run(suite)
    assert steelyard.run(suite, retry_errors=True).exit_code == 0
    (tmp_path / file).write_text("MODE=bad")
    with pytest.raises(steelyard.SteelyardError, match=f"changed since: .*{named}"):
        steelyard.run(suite, retry_errors=True)


def test_an_attached_database_is_watched(tmp_path):
    def store(answer):
        with closing(sqlite3.connect(tmp_path / "kb.db")) as database:
            database.executescript(f"DROP TABLE IF EXISTS kb; CREATE TABLE kb AS SELECT '{answer}' AS answer")

    (tmp_path / "bot.py").write_text(
        "import sqlite3\ndef answer(case):\n    database = sqlite3.connect(':memory:')\n"
        "    database.execute(\"ATTACH 'kb.db' AS other\")\n"
        "    return database.execute('SELECT answer FROM other.kb').fetchone()[0]\n"
    )
    system = {"python": "bot:answer", "version": "1"}
    suite = suite_of(tmp_path, system, [Case(input="?", expected="good")], ["contains_expected"])
    store("good")
    assert [steelyard.run(suite).replayed_samples for _ in range(2)] == [0, 1]
    store("bad")
    assert steelyard.run(suite).checks["contains_expected"].rate == 0


def test_a_fallback_models_answers_are_not_replayed(tmp_path):
    models = tmp_path.parent / f"{tmp_path.name}.json"
    system = {"command": ["cat", str(models)], "version": "1", "expect_model": "main"}
    suite = suite_of(tmp_path, system, [Case(input="?")], ["not_empty"])
    for model, code in (("fallback", 3), ("main", 0)):
        models.write_text(json.dumps({"output": "good", "model": model}))
        assert steelyard.run(suite).exit_code == code
