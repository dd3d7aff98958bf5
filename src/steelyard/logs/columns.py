"""Which column of a log holds what: the usual names, and those in the exports of tracing tools."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from steelyard.datasets.cells import structure_in

ABSENT: Any = object()
"""What `value_at` gives for a column that a record lacks, as opposed to one that is null."""

EVIDENCE = ("error", "model", "context", "retrieved", "actions", "citations", "tokens", "cost", "latency", "latency_ms")

# For each field, the names that it goes by, the best first.
_USUAL = {
    "input": "input user_input question query prompt user_message inputs request messages conversation conversations "
    "message text вопрос",
    "output": "output answer response reply completion assistant_message outputs ответ",
    "id": "id trace_id request_id",
    "time": "time timestamp start_time created_at datetime date ts @timestamp",
    "user": "user_id user customer_id",
    "tags": "tags",
    "feedback": "feedback user_feedback thumbs thumb rating",
    "context": "context retrieved_contexts contexts retrieval_context",
    "tokens": "tokens total_tokens usage.total_tokens",
    "cost": "cost total_cost",
    "latency_ms": "latency_ms duration_ms",
    "end_time": "end_time",
    "parent": "",
} | {field: field for field in ("error", "model", "retrieved", "actions", "citations", "latency")}

LOG_FIELDS = frozenset(_USUAL)


@dataclass(frozen=True)
class Export:
    """A tracing tool's export."""

    tool: str
    signs: tuple[str, ...]
    """Groups of columns. A record that has all of one group is from this tool."""
    names: dict[str, str]
    """Where its columns differ from the usual ones."""
    failure: tuple[str, str] | None = None
    """The columns that hold the word ERROR if the request failed, and the column that says why."""


_EXPORTS = (
    Export(
        "Langfuse",
        ("parent_observation_id", "project_id timestamp input", "session_id bookmarked"),
        {"parent": "parent_observation_id", "model": "model provided_model_name", "tokens": "usage_details.total"},
        ("level", "status_message"),
    ),
    Export(
        "LangSmith",
        ("run_type inputs",),
        {"input": "inputs", "output": "outputs", "parent": "parent_run_id", "feedback": "feedback_stats"}
        | {"user": "extra.metadata.user_id", "model": "extra.metadata.ls_model_name"},
    ),
    Export(
        "Phoenix",
        ("span_kind context.span_id",),
        {"input": "attributes.input.value", "output": "attributes.output.value", "id": "context.trace_id"}
        | {"user": "attributes.user.id", "tags": "attributes.tag.tags", "model": "attributes.llm.model_name"}
        | {"tokens": "attributes.llm.token_count.total", "context": "", "parent": "parent_id"},
        ("status_code", "status_message"),
    ),
    Export(
        "MLflow",
        ("request trace_metadata", "request request_metadata"),
        {"input": "request", "output": "response", "time": "request_time timestamp_ms", "feedback": "assessments"}
        | {"user": "trace_metadata.mlflow.trace.user request_metadata.mlflow.trace.user", "tags": ""}
        | {"latency_ms": "execution_duration execution_time_ms"}
        | {"tokens": "trace_metadata.mlflow.trace.tokenUsage.total_tokens"}
        | {"cost": "trace_metadata.mlflow.trace.cost.total_cost"},
        ("state status", ""),
    ),
)
_PLAIN = Export("", (), {})


@dataclass(frozen=True)
class Layout:
    """Where records with the same keys hold each field."""

    export: Export
    columns: dict[str, str]


def find_layout(record: dict[str, Any], mapping: Mapping[str, str | None]) -> Layout:
    """Choose a column for each field: the one in `mapping`, or else the first known name that the record has."""
    spelled = {_plain(name): name for name in record}

    def has_all(names: str) -> bool:
        return all(value_at(record, name) is not ABSENT for name in names.split())

    export = next((export for export in _EXPORTS if any(map(has_all, export.signs))), _PLAIN)
    columns = {field: column for field, column in mapping.items() if column}
    for field, names in (_USUAL | export.names).items():
        if field in mapping:
            continue
        for name in names.split():
            # A tool's path may lead into a column that only some records fill.
            column = spelled.get(_plain(name)) or next((name for key in record if name.startswith(f"{key}.")), None)
            if column and column not in columns.values():
                columns[field] = column
                break
    return Layout(export, columns)


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    """`User ID` and `userId` as `userid`."""
    return re.sub(r"[\s_-]+", "", name.casefold())


def value_at(value: Any, path: str) -> Any:
    """Follow a column's name or a dotted path, through keys that have dots and through JSON that is held as text."""
    if isinstance(value, dict) and path in value:
        return value[path]
    value = decoded(value)
    if isinstance(value, list):
        step, dot, rest = path.partition(".")
        if not re.fullmatch(r"-?[0-9]{1,9}", step) or not -len(value) <= int(step) < len(value):
            return ABSENT
        return value_at(value[int(step)], rest) if dot else value[int(step)]
    if not isinstance(value, dict):
        return ABSENT
    spelled = {_plain(name): name for name in value} | {name: name for name in value}
    steps = path.split(".")
    for taken in range(len(steps), 0, -1):
        name = ".".join(steps[:taken])
        if key := spelled.get(name) or spelled.get(_plain(name)):
            found = value_at(value[key], ".".join(steps[taken:])) if steps[taken:] else value[key]
            if found is not ABSENT:
                return found
    return ABSENT


def decoded(value: Any) -> Any:
    """Open a text that holds JSON, or a list or an object as Python prints it. Any other value stays as it is."""
    while isinstance(value, str) and value.startswith(("{", "[", '"')) and (inner := structure_in(value)) is not None:
        value = inner
    return value
