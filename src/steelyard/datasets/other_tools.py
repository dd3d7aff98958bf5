"""The names that Ragas and DeepEval give to the fields of a case."""

from contextlib import suppress
from pathlib import Path

from steelyard.core.errors import InputError
from steelyard.datasets.rows import read_rows
from steelyard.datasets.source import CaseSource
from steelyard.datasets.table import plain_name

# For each field, the tool's names for it, the best first.
_NAMES: dict[str, dict[str, tuple[str, ...]]] = {
    "ragas": {
        "input": ("user_input", "question"),
        "expected": ("expected", "reference", "ground_truth"),
        "context": ("context", "reference_contexts", "retrieved_contexts", "contexts"),
    },
    "deepeval": {"expected": ("expected", "expected_output"), "context": ("context", "retrieval_context")},
}


def with_tool_columns(source: CaseSource, folder: Path) -> CaseSource:
    """The source with the `columns` that its tool's names stand for.

    Ragas's are recognised unasked, in a file that has no `input` and so could not be read otherwise.
    """
    if not source.tool and "input" in source.columns:
        return source
    filled: set[str] = set()
    with suppress(InputError):  # reading the cases reports it
        for row in read_rows(source, folder, column=source.columns.get("input", "input")):
            if not source.tool and "input" in map(plain_name, row.fields):
                return source
            filled.update(plain_name(name) for name, value in row.fields.items() if value not in (None, "", []))
    return source.model_copy(update={"columns": tool_columns(filled, source.tool) | source.columns})


def tool_columns(filled: set[str], tool: str | None = None) -> dict[str, str]:
    """Return the column for each field that the tool names otherwise, given the plain names of the filled columns."""
    is_ragas = "user_input" in filled or {"question", "ground_truth"} <= filled
    names = _NAMES.get(tool or ("ragas" if is_ragas else ""), {})
    found = {field: next((name for name in known if name in filled), field) for field, known in names.items()}
    if "expected_score" in filled:  # a grader's `reference` is not a right answer
        found.pop("expected", None)
    return {field: name for field, name in found.items() if name != field}
