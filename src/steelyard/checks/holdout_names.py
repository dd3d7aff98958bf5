"""Labels and field names that only holdout cases expect. A run knows each by a stand-in, so nothing can show it.

They would otherwise be the names of a check's parts, and so of rows in every report and of keys in the baseline. A part
under its stand-in is gated like any other.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from steelyard.checks.base import Check
from steelyard.checks.mismatches import leaves, name_of, path_of
from steelyard.checks.values import comparable, parse_json, plain_number
from steelyard.core.case import Case, as_text
from steelyard.core.errors import SampleError
from steelyard.core.hashes import short_digest
from steelyard.core.transcript import Attempt
from steelyard.core.verdict import check_of


class HoldoutNames:
    def __init__(self, cases: Sequence[Case]) -> None:
        self._held = _names_in(case for case in cases if case.split == "holdout")
        self._open = _names_in(case for case in cases if case.split != "holdout") if self._held else set()

    def hides(self, name: str) -> bool:
        return _form(name) in self._held and _form(name) not in self._open

    def hidden_in(self, attempt: Attempt, checks: Sequence[Check]) -> Attempt:
        """Rename the parts among an attempt's verdicts, where their names would give a holdout case away."""
        if not self._held:
            return attempt
        names = [check.name for check in checks]
        return replace(attempt, verdicts={self.name_for(name, names): said for name, said in attempt.verdicts.items()})

    def name_for(self, name: str, checks: Sequence[str]) -> str:
        """The name that a check or part goes by: `topic.(holdout 1f3a9c07).recall` for `topic.chargeback.recall`."""
        for check, start, rest in starts_of(name, checks):
            if _form(start) in self._open:
                break
            if _form(start) in self._held:
                return f"{check}.{stand_in(start)}{rest}"
        return name


def stand_in(name: str) -> str:
    """What a label or field is called instead. It is the same in every run."""
    return f"(holdout {short_digest(name)[:8]})"


def starts_of(name: str, checks: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Split a part's name in every way, the longest start first. A label or a field may itself have dots.

    `topic.billing.recall` gives ("topic", "billing.recall", "") and then ("topic", "billing", ".recall").
    """
    check = check_of(name, checks)
    start = part = name[len(check) + 1 :]
    while start:
        yield check, start, part[len(start) :]
        start = start.rpartition(".")[0]


def names_expected(case: Case) -> Iterator[str]:
    """Yield what a check may name its parts after: the case's label or labels, or its fields at every depth."""
    value = case.expected
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):  # a table's cell holds JSON as text
        yield value.strip()
        with suppress(ValueError, SampleError):
            value = parse_json(value)
    for path in {path_of(place) for place in leaves(value)}:
        yield from (name_of(path[:depth]) for depth in range(1, len(path) + 1))
    for label in value if isinstance(value, list) else [value]:
        if isinstance(label, str | int | float):
            yield plain_number(as_text(label).strip())


def _names_in(cases: Iterable[Case]) -> set[str]:
    return {_form(name) for case in cases for name in names_expected(case)}


def _form(name: str) -> str:
    """A check may spell a label otherwise than the case does."""
    return comparable(plain_number(name), ignore_case=True)
