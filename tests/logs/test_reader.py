import csv
import gzip
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from steelyard import SteelyardError
from steelyard.logs.reader import Log

NOON = datetime(2025, 3, 31, 12, tzinfo=UTC)


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, rows):
    with (gzip.open if name.endswith(".gz") else open)(name, "wt", encoding="utf-8", newline="") as file:
        if ".csv" in name:
            table = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
            table.writeheader()
            table.writerows(rows)
        else:
            file.write(
                "".join(json.dumps(row) + "\n" for row in rows) if ".jsonl" in name else json.dumps(rows, indent=1)
            )
    return name


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv", "a.jsonl.gz", "a.json.gz", "a.csv.gz"])
def test_every_format_gives_the_same_masked_row(name):
    record = {"Question": "I am a@example.com", "answer": "Call +1 415 555 0132", "timestamp": 1743422400000}
    record |= {"userId": "a@example.com", "tags": ["billing"], "feedback": "down", "latency_ms": 1500, "arm": "b"}
    log = Log(save(name, [record | {"context": ["One.", "Two."]}]))
    (row,) = log
    assert (row.question, row.time, row.tags, row.feedback) == ("I am [email]", NOON, ["billing"], 0)
    assert (row.output.text, row.output.latency, row.output.context) == ("Call [phone]", 1.5, ["One.", "Two."])
    assert row.column("arm") == "b"
    assert "example" not in row.user
    assert "input=Question, output=answer" in log.describe()


@pytest.mark.parametrize("name", ["a.json", "a.csv"])
def test_a_file_that_is_read_in_pieces_loses_no_row(name):
    texts = [f'{number} "quoted" ,\né' + "x" * 3000 for number in range(1600)]
    assert [row.unmasked_input for row in Log(save(name, [{"input": text} for text in texts]))] == texts


def test_globs_and_folders_read_each_file_once():
    Path("logs/old").mkdir(parents=True)
    save("logs/old/a.jsonl.gz", [{"input": "a"}])
    save("logs/b.csv", [{"input": "b"}])
    assert [row.input for row in Log(["logs/*.csv", "logs"])] == ["b", "a"]


def test_a_chat_is_split_at_the_last_thing_that_the_user_said():
    chat = [
        {"role": "user", "content": "Hello"},
        {"role": "assistant", "content": "Hi"},
        {"role": "user", "content": "Where is it?"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "track", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "Monday"}]},
        {"role": "assistant", "content": "It left on Monday."},
    ]
    (row,) = Log(save("a.jsonl", [{"messages": chat}]))
    assert (row.input, row.question) == (chat[:3], "Where is it?")
    assert (row.output.text, row.output.actions) == ("It left on Monday.", [{"name": "track", "arguments": {}}])


@pytest.mark.parametrize(
    "time", ["2025-03-31T15:00:00+03:00", "2025-03-31 12:00:00.000000", 1743422400, "1743422400000000000"]
)
def test_times_are_iso_or_since_1970(time):
    assert [row.time for row in Log(save("a.jsonl", [{"input": "a", "time": time}]))] == [NOON]


def test_what_cannot_be_read_is_never_a_pass_or_a_guess():
    (row,) = Log(save("a.jsonl", [{"input": "a", "time": "03/04/2025"}]))
    assert row.output.error == "the log has no answer for it"
    with pytest.raises(SteelyardError, match=r"a\.jsonl:1: `time` is '03/04/2025'"):
        _ = row.time


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.jsonl.gz", gzip.compress(b'{"input": "a"}\n' * 99)[:-9], "not a whole gzip file"),
        ("a.json", b'[{"input": "a"},\n{"input": "b"}', "a.json:2: is not valid JSON"),
        ("a.json", b'[{"input": "a"}][{"input": "b"}]', "two files joined"),
        ("a.json", b'[{"input": "a"},\n{"input": b}]', "a.json:2: is not valid JSON"),
    ],
    ids=["cut gzip", "cut list", "joined", "broken item"],
)
def test_a_damaged_file_is_refused(name, content, words):
    Path(name).write_bytes(content)
    with pytest.raises(SteelyardError, match=words):
        list(Log(name))


def test_a_chat_beside_a_question_is_its_history_unless_it_holds_that_question():
    chat = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    rows = [{"input": {"question": question, "messages": chat}} for question in ("And then?", "Hello")]
    assert [row.input["messages"] for row in Log(save("a.jsonl", rows))] == [chat, chat[:1]]
