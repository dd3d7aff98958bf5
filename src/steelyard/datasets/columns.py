"""Which of the user's columns or keys fills which field of a case."""

import difflib
import functools
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from steelyard.core.case import FIELDS
from steelyard.core.errors import suggest
from steelyard.datasets.cells import read_cell
from steelyard.datasets.table import Row, id_text, plain_name
from steelyard.files.json import BadJson

_OTHER_NAMES = {
    "input": "question prompt query user_input inputs messages text vars вопрос",
    "expected": "expected_output expected_answer expected_response expected_result target answer answers ideal "
    "ground_truth gold gold_answer golden_answer correct_answer reference_answer ответ",
    "context": "contexts retrieval_context retrieved_contexts reference_contexts documents passages",
    "checks": "assert asserts assertions __expected",
    "expected_score": "gold_score human_score true_score",
    "critical": "is_critical",
}
_MEANT = {name: field for field, names in _OTHER_NAMES.items() for name in names.split()}
_TEXT_FIELDS = ("id", "input", "expected", "reference", "group", "tags", "context")
_ABSENT: Any = object()


class Columns:
    """Arranges rows as the fields of cases, and remembers what it met on the way."""

    def __init__(self, mapping: Mapping[str, str | None]) -> None:
        self._mapping = mapping
        self._plans: dict[tuple[str, ...], dict[str, str]] = {}
        self._filled: set[str] = set()

    def arrange(self, row: Row) -> tuple[dict[str, Any], list[str]]:
        """The row by field name, with all else in `metadata`; and what the user may not have meant by it.

        Raises ValueError for a cell that cannot be read.
        """
        rest, fields = dict(row.fields), {}
        for field, column in self._plan(tuple(rest)).items():
            if (value := _pick(row.fields, column)) is _ABSENT:
                continue
            self._filled.add(field)
            _remove(rest, column)  # the system sees metadata, so no copy of the answer may stay there
            if row.from_table:
                try:
                    value = read_cell(field, value)
                except BadJson as error:
                    raise ValueError(f"the `{column}` cell {error}") from error
            elif row.as_typed and field in _TEXT_FIELDS and _is_text(field, value):
                value = _pick(row.as_typed, column)
            if value is not None:
                fields[field] = id_text(value) if field in ("id", "group") else value
        if row.default_id and fields.get("id", "") == "":
            fields["id"] = row.default_id
        if row.from_table:
            rest = {name: cell for name, cell in rest.items() if cell.strip()}
        if rest and isinstance(metadata := fields.get("metadata", {}), dict):
            fields["metadata"] = rest | metadata
        return fields, list(self._doubts(row, rest, fields))

    def unfound(self) -> list[str]:
        """A message for `input`, and for each mapped column, if no row had it."""
        found = list(dict.fromkeys(name for names in self._plans for name in names))
        messages = [
            f"has no column or key `{column}`, which `columns:` names for `{field}`. {suggest(column, found)}"
            for field, column in self._mapping.items()
            if column is not None and field not in self._filled
        ]
        if "input" not in self._filled and "input" not in self._mapping:
            guesses = {meant: name for name in reversed(found) if (meant := _near_miss(name)) and meant not in found}
            mapping = _written({"input": guesses.pop("input", "YOUR_COLUMN")} | guesses)
            names = ", ".join(f"{name:.40}" for name in found[:30]) or "nothing"
            messages.append(f"has no `input`; it has {names}. Under `cases:`, beside `path:`, write {mapping}")
        return messages

    def _plan(self, names: tuple[str, ...]) -> dict[str, str]:
        """The column for each field, worked out once for all rows with these names."""
        if (plan := self._plans.get(names)) is None:
            spelled = {plain_name(name): name for name in names} | {name: name for name in names}
            mapped = {
                field: spelled.get(column) or spelled.get(plain_name(column), column)
                for field, column in self._mapping.items()
                if column is not None
            }
            # A mapped column still fills the field of its own name, unless other tools mean something else by it.
            renamed = {"reference", "split"} & set(map(plain_name, mapped.values()))
            plan = self._plans[names] = mapped | {
                field: name
                for field, name in spelled.items()
                if field in FIELDS and field not in self._mapping and field not in renamed
            }
        return plan

    def _doubts(self, row: Row, rest: dict[str, Any], fields: dict[str, Any]) -> Iterator[str]:
        """The ways in which a case can lose a field unseen, so that its checks are skipped and the build is green."""
        for name, value in rest.items():
            if (field := _near_miss(name)) and field not in fields and field not in self._mapping and value is not None:
                yield (
                    f"`{name}` went to metadata, and the case has no `{field}`. If that is what it holds, rename it "
                    f"or write {_written({field: name})}; if not, write `columns: {{{field}: null}}`."
                )
        if "reference" in fields and fields.keys().isdisjoint(("expected", "expected_score", "max_score")):
            yield (
                "`reference` is an input for probing a grader, and no check reads it. "
                "If it holds the right answer, write `columns: {expected: reference}`."
            )
        blank = row.from_table and fields.get("input") == ""
        if blank and "empty" not in f"{fields.get('id')} {fields.get('tags')}".casefold():
            yield (
                "this row's input is empty. If it is a total or a remark, remove it; "
                "if it is a case, put the word `empty` in its id or tags."
            )
        if row.short:
            yield (
                "this row has fewer cells than the header, and the rest were read as empty. If a line break split "
                "a cell, put that cell in quotes; if not, add the missing delimiters."
            )


@functools.lru_cache(maxsize=4096)
def _near_miss(name: str) -> str | None:
    """The field that a name may have been meant as."""
    plain = plain_name(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))
    if plain == "output":  # near `input` in letters only
        return None
    if plain in _MEANT:
        return _MEANT[plain]
    nearest = difflib.get_close_matches(plain, sorted(FIELDS - {"id", "metadata"}), n=1, cutoff=0.8)
    return nearest[0] if nearest else "expected" if plain.startswith("expected") else None


def _written(mapping: dict[str, str]) -> str:
    pairs = (
        f"{field}: {name if name.isidentifier() else json.dumps(name, ensure_ascii=False)}"
        for field, name in mapping.items()
    )
    return f"`columns: {{{', '.join(pairs)}}}`"


def _is_text(field: str, value: Any) -> bool:
    """Numbers inside a structured input or expected value are meant as numbers."""
    return field in ("tags", "context") or not isinstance(value, dict | list)


def _pick(fields: dict[str, Any], column: str) -> Any:
    """The value of a key, or at a dotted path such as `messages.0.content`."""
    if column in fields:
        return fields[column]
    value: Any = fields
    for step in column.split("."):
        items = _by_step(value)
        if step not in items:
            return _ABSENT
        value = items[step]
    return value


def _remove(fields: dict[str, Any], column: str) -> None:
    """Takes out what `_pick` finds, without changing the nested values, which YAML aliases may share."""
    if column in fields:
        del fields[column]
        return
    step, _, further = column.partition(".")
    if inner := dict(_by_step(fields.get(step))):
        _remove(inner, further)
        if not inner:
            del fields[step]
        elif isinstance(fields[step], list):
            fields[step] = [inner.get(str(index)) for index in range(len(fields[step]))]
        else:
            fields[step] = inner


def _by_step(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {str(index): item for index, item in enumerate(value)}
    return value if isinstance(value, dict) else {}
