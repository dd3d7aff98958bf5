import json
import random
from pathlib import Path

import pytest

from steelyard import SteelyardError
from steelyard.api.cases import import_cases
from steelyard.api.coverage import coverage
from steelyard.cli.commands import cases as commands
from steelyard.cli.commands.start import validate
from support.llm import LlmServer, Status

SUBJECTS = {
    "english": (
        ["reset my password", "export the notebook", "invite a teammate", "invoice with VAT"],
        ["how do I", "please help:", "is there a way", "I need", "tell me about", "what about"],
        ["today", "on mobile", "for work", "quickly", "again", "right now", "at home"],
    ),
    "russian": (
        ["сбросить мой пароль", "экспорт блокнота", "пригласить коллегу", "получить счёт с НДС"],
        ["как можно", "помогите мне", "есть ли способ", "мне нужно", "расскажите про", "что насчёт"],
        ["сегодня", "с телефона", "для работы", "побыстрее", "ещё раз", "прямо сейчас", "из дома"],
    ),
    "chinese": (
        ["重置登录密码", "导出全部笔记", "邀请新的同事", "开增值税发票"],
        ["怎么才能", "请帮我", "有没有办法", "我需要", "告诉一下", "想了解"],
        ["今天", "用手机", "工作用", "尽快", "再一次", "现在就", "在家里"],
    ),
}


def asked(script, subject, count, seed=0):
    subjects, openings, endings = SUBJECTS[script]
    texts = [f"{start} {subjects[subject]} {end}" for start in openings for end in endings]
    return random.Random(seed + subject).sample(texts, count)


def suite_and_log(project, script="english"):
    """The suite has three of the four subjects that the log has."""
    project.jsonl("cases.jsonl", [{"input": text} for subject in range(3) for text in asked(script, subject, 4, 9)])
    rows = [
        {"id": f"{subject}-{at}", "input": text}
        for subject in range(4)
        for at, text in enumerate(asked(script, subject, 20))
    ]
    return project.jsonl("log.jsonl", rows)


@pytest.mark.parametrize("script", SUBJECTS)
def test_the_subject_that_the_suite_lacks_is_the_first_gap_until_it_is_filled(project, script):
    log = suite_and_log(project, script)
    gap = coverage(log=log).gaps[0]
    assert {example.id[0] for example in gap.examples} == {"3"}
    assert gap.share == pytest.approx(0.25, abs=0.04)
    assert gap.words[0] in SUBJECTS[script][0][3].casefold()
    added = import_cases(project.folder, log, sample=10).added.cases
    assert added[0].id[0] == "3"
    assert all(gap.examples[0].id[0] != "3" for gap in coverage(log=log).gaps)


def test_one_question_that_is_asked_all_the_time_is_a_gap(project):
    log = suite_and_log(project)
    with log.open("a") as file:
        file.write('{"input": "Why was me@example.com blocked?"}\n' * 80)
    gap = coverage(log=log).gaps[0]
    assert gap.examples[0].input == "Why was [email] blocked?"
    assert gap.share == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("inputs", [["a"], ["?", "👍"], ["one thing", "another"], [7, {"a": 1}]])
@pytest.mark.parametrize("cases", ["", '{"input": "x"}'])
def test_a_tiny_log_and_an_empty_suite_work(project, inputs, cases):
    project.write("cases.jsonl", cases)
    log = project.jsonl("log.jsonl", [{"input": each} for each in inputs])
    assert coverage(log=log).rows == len(inputs)
    assert len(import_cases(project.folder, log, sample=5).added.cases) == len(inputs)


def test_a_sample_takes_a_common_question_once_and_bad_feedback_first(project):
    common = "Where is my parcel, I ordered it last week"
    spellings = [common, common.upper(), f"hi {common}??", *(common[:at] + common[at + 1 :] for at in range(40))]
    rows = [{"input": text, "feedback": "up"} for text in spellings * 5]
    rows += [{"input": text} for subject in range(4) for text in asked("english", subject, 20)]
    rows += [{"input": "Your robot insulted me", "feedback": "down"}]
    inputs = [
        case.input for case in import_cases(project.folder, project.jsonl("log.jsonl", rows), sample=6).added.cases
    ]
    assert inputs.count(common) == inputs.count("Your robot insulted me") == 1
    assert all(any(subject in text for text in inputs) for subject in SUBJECTS["english"][0])


def test_shares_hold_in_a_log_that_is_too_long_to_keep(project, monkeypatch):
    monkeypatch.setattr("steelyard.logs.questions._MOST_SPELLINGS", 300)
    chance = random.Random(1)
    rows = [{"input": "".join(chance.choices("abcdefghijklmnopqrstuvwxyz ", k=30))} for _ in range(3000)]
    rows += [{"input": "Where is my parcel?"}] * 1000
    gap = next(gap for gap in coverage(log=project.jsonl("log.jsonl", rows)).gaps if "parcel" in gap.examples[0].input)
    assert gap.share == pytest.approx(0.25, abs=0.04)


def test_the_command_lists_the_gaps_and_never_writes_over_the_log(project, capsys):
    log = suite_and_log(project)
    commands.coverage([log])
    out = capsys.readouterr().out
    assert all(words in out for words in ("25.0%  invoice", "80 rows against 12 cases", "input=input"))
    with pytest.raises(SteelyardError, match="would overwrite"):
        commands.coverage([Path("lo*.jsonl")], json=log)
    commands.coverage([log], json=Path("gaps.json"))
    assert json.loads(Path("gaps.json").read_text())["gaps"][0].keys() >= {"share", "words", "examples"}


def test_validate_names_near_copies_but_not_cases_that_differ_in_what_matters(project, capsys):
    long = "Answer from this text. " + "The plan has many features. " * 15
    cases = {
        "a": {"input": "How do I reset my password?"},
        "b": {"input": "how do i reset my pasword"},
        "sum-1": {"input": "What is the sum of the numbers 2 and 3?"},
        "sum-2": {"input": "What is the sum of the numbers 2 and 4?"},
        "in": {"input": "Is the service available in Austria?", "expected": "yes"},
        "out": {"input": "Is the service available in Australia?", "expected": "no"},
        "long-1": {"input": f"{long} Who founded this company and when? {long}"},
        "long-2": {"input": f"{long} Can a guest edit shared notes? {long}"},
    }
    project.jsonl("cases.jsonl", [{"id": name, **case} for name, case in cases.items()])
    validate()
    assert "2 cases are near-copies, and hold only 1 question: a, b. The gate" in capsys.readouterr().out


def test_the_suites_embedding_model_groups_by_meaning_and_sees_only_masked_text(project):
    kinds = {
        "pet": "cat dog hamster parrot rabbit turtle ferret pony",
        "food": "soup bread rice pasta cake stew pie tofu",
    }
    meaning = {word: kind for kind, words in kinds.items() for word in words.split()}
    project.jsonl("cases.jsonl", [{"input": "kitten"}, {"input": "puppy"}])
    log = project.jsonl("log.jsonl", [{"input": text} for text in [*meaning, "me@example.com"]])

    def vector(text):
        chance = random.Random(text)
        return [chance.gauss(0, 0.1) + 3 * (at == (meaning.get(text) == "food")) for at in range(8)]

    def embeddings(request):
        return Status(
            200, {"data": [{"index": at, "embedding": vector(text)} for at, text in enumerate(request["input"])]}
        )

    with LlmServer(embeddings) as server:
        project.suite(checks=["not_empty"], models={"embedding": server.options()})
        found = coverage(log=log)
        assert coverage(log=log, use_model=False).model is None
    (request,) = server.requests
    assert "[email]" in request["input"]
    assert (found.model, {meaning[each.input] for gap in found.gaps for each in gap.examples}) == (
        "embedding",
        {"food"},
    )


def test_the_docs_bots_log_asks_about_invoices_and_its_suite_does_not():
    folder = Path(__file__).parents[2] / "examples/docs-bot"
    assert "invoice" in coverage(folder, log=folder / "log.jsonl").gaps[0].words
