"""Each record has the keys that the tool's own source or field reference gives it. The values are made up."""

import csv
import json
from datetime import UTC, datetime

import pytest

from steelyard import SteelyardError
from steelyard.logs.reader import Log

ASKED, ANSWER = "Is it open?", "Yes."
START, END = "2025-03-31T12:00:00+00:00", "2025-03-31T12:00:02+00:00"


def langchain(kind, text):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema"], "kwargs": {"type": kind, "content": text}}


LANGFUSE = {"id": "o1", "trace_id": "t", "parent_observation_id": "", "user_id": "u", "level": "DEFAULT"}
LANGFUSE |= {"start_time": "2025-03-31 12:00:00.000000", "end_time": "2025-03-31 12:00:02.000000", "latency": 2000}
LANGFUSE |= {"input": json.dumps({"args": [ASKED], "kwargs": {}}), "output": json.dumps(ANSWER)}
LANGSMITH = {"id": "r1", "run_type": "chain", "parent_run_id": None, "start_time": START, "end_time": END}
LANGSMITH |= {"inputs": {"messages": [langchain("human", ASKED)]}, "extra": {"metadata": {"user_id": "u"}}}
LANGSMITH |= {"outputs": {"messages": [langchain("human", ASKED), langchain("ai", ANSWER)]}}
PHOENIX = {"span_kind": "CHAIN", "parent_id": None, "start_time": START, "end_time": END, "status_code": "OK"}
PHOENIX_TABLE = PHOENIX | {"context.span_id": "s", "context.trace_id": "t", "attributes.user.id": "u"}
PHOENIX_TABLE |= {"attributes.input.value": json.dumps({"question": ASKED}), "attributes.output.value": ANSWER}
PHOENIX_API = PHOENIX | {"context": {"span_id": "s", "trace_id": "t"}}
PHOENIX_API |= {"attributes": {"input.value": ASKED, "output.value": ANSWER, "user.id": "u"}}
MLFLOW = {"trace_id": "tr-1", "state": "OK", "request_time": 1743422400000, "execution_duration": 2000}
MLFLOW |= {
    "request": {"question": ASKED},
    "response": {"choices": [{"message": {"role": "assistant", "content": ANSWER}}]},
}
MLFLOW |= {"trace_metadata": {"mlflow.trace.user": "u"}, "tags": {"mlflow.traceName": "predict"}}

EXPORTS = {
    "Langfuse": (LANGFUSE, "parent_observation_id", {"level": "ERROR"}),
    "LangSmith": (LANGSMITH, "parent_run_id", {"error": "Timeout"}),
    "Phoenix table": (PHOENIX_TABLE, "parent_id", {"status_code": "ERROR"}),
    "Phoenix API": (PHOENIX_API, "parent_id", {"status_code": "ERROR"}),
    "MLflow": (MLFLOW, None, {"state": "ERROR"}),
}


def log_of(folder, records, suffix=".json", **options):
    with (path := folder / f"log{suffix}").open("w", newline="") as file:
        if suffix == ".csv":  # with objects as Python prints them, as a data frame writes it
            table = csv.DictWriter(file, list({key: None for record in records for key in record}))
            table.writeheader()
            table.writerows(records)
        else:
            json.dump({"data": records}, file)
    return Log(path, **options)


@pytest.mark.parametrize("suffix", [".json", ".csv"])
@pytest.mark.parametrize("tool", EXPORTS)
def test_an_export_gives_its_requests_and_not_their_inner_steps(tmp_path, tool, suffix):
    record, parent, failure = EXPORTS[tool]
    log = log_of(tmp_path, [record, record | failure, *([record | {parent: "p"}] if parent else [])], suffix)
    good, failed = log
    assert (log.tool, good.input, good.output.text, good.output.error) == (tool.split()[0], ASKED, ANSWER, None)
    assert (good.time, good.output.latency, good.tags) == (datetime(2025, 3, 31, 12, tzinfo=UTC), 2, [])
    assert good.user
    assert failed.output.error


def test_an_export_of_inner_steps_alone_says_how_to_take_them(tmp_path):
    steps = [LANGSMITH | {"parent_run_id": "p"}]
    with pytest.raises(SteelyardError, match="--column parent="):
        list(log_of(tmp_path, steps))
    assert [row.input for row in log_of(tmp_path, steps, columns={"parent": None})] == [ASKED]


def test_feedback_is_what_people_gave(tmp_path):
    assessments = [
        {"source": {"source_type": "HUMAN"}, "feedback": {"value": False}},
        {"source": {"source_type": "LLM_JUDGE"}, "feedback": {"value": "yes"}},
        {"source": {"source_type": "HUMAN"}, "expectation": {"value": 7}},
    ]
    records = [MLFLOW | {"assessments": assessments}, LANGSMITH | {"feedback_stats": {"thumbs": {"n": 2, "avg": 0.5}}}]
    assert [row.feedback for row in log_of(tmp_path, records)] == [0, 0.5]


def test_quotes_that_a_user_typed_stay_and_those_of_a_second_encoding_go(tmp_path):
    records = [{"input": '"Hamlet"', "output": "A play."}, {"input": '"Hamlet"', "output": '"A play."'}]
    assert [row.input for row in log_of(tmp_path, records)] == ['"Hamlet"', "Hamlet"]
