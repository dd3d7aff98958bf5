"""The `fields` check: a JSON answer against the object in `expected`, with a verdict for each field."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

from pydantic import field_validator

from steelyard.checks.base import TextCheck
from steelyard.checks.mismatches import (
    Comparer,
    Mismatch,
    Path,
    Rule,
    defaults_in,
    described,
    field_named,
    fields_in,
    leaves,
    name_of,
    path_of,
)
from steelyard.checks.structure import not_json
from steelyard.checks.values import parse_json, shown
from steelyard.core.case import Case
from steelyard.core.errors import SampleError, suggest
from steelyard.core.options import Texts
from steelyard.core.output import Output
from steelyard.core.verdict import Verdict
from steelyard.core.words import counted

EXTRA = "(extra)"
"""The one part for all keys that `expected` lacks. Parts follow from the case alone, so every run has the same ones."""


class Fields(TextCheck):
    """Every field of the output's JSON is as the case's `expected` has it."""

    kind = "fields"

    rules: dict[str, Rule] = {}
    """By field, such as `total` or `items[*].name`; `*` is for all."""
    unordered: Texts = []
    """The lists whose items may come in any order."""
    ignore_extra: bool = False

    @field_validator("negate")
    @classmethod
    def _not_negated(cls, negate: bool) -> bool:
        if negate:
            raise ValueError("cannot be used here, as each field has a verdict of its own")
        return negate

    def written_defaults(self) -> list[str]:
        return defaults_in(self.rules)

    def for_cases(self, cases: Sequence[Case]) -> Self:
        """Refuses a rule for a field that no case has. One that ignores a field may well be for such a field."""
        named = [*(name for name, rule in self.rules.items() if not rule.ignore), *self.unordered]
        known = fields_in(map(_expected, cases)) if named else set()
        for name in named:
            if known and field_named(name) not in known:
                raise ValueError(f"no case's `expected` has the field `{name}`. {suggest(name, known - {''})}")
        return self

    def verdict(self, case: Case, output: Output) -> Verdict:
        if case.expected is None:
            return Verdict("skipped", "the case has no `expected`")
        verdict = super().verdict(case, output)
        if verdict.status != "fail" or verdict.parts:
            return verdict
        # An answer that cannot be read has every field wrong. With no verdicts, their rates would not fall.
        parts = self._parts(self._comparer(), _expected(case), [])
        unreadable = Verdict("fail", "the output has no JSON to read it from", fault="unreadable")
        return replace(verdict, parts=dict.fromkeys(parts, unreadable))

    def grade(self, case: Case, output: Output) -> Verdict:
        if (expected := _expected(case)) is None:
            raise SampleError(f"`expected` must be a JSON object or list, not {shown(case.expected)}")
        try:
            found = parse_json(output.text) if output.json is None else output.json
        except ValueError as error:
            return not_json(output.text, error)
        comparer = self._comparer()
        mismatches = list(comparer.mismatches(expected, found))
        parts = self._parts(comparer, expected, mismatches)
        if not parts.keys() - {EXTRA} and expected:
            raise SampleError("`rules` ignores every field of this case, so nothing was compared")
        reason = described(mismatches) or f"{counted(len(parts.keys() - {EXTRA}), 'field')} as expected"
        return Verdict("fail" if mismatches else "pass", reason, parts=parts)

    def _comparer(self) -> Comparer:
        rules = {field_named(name): rule for name, rule in self.rules.items()}
        return Comparer(
            rules, set(map(field_named, self.unordered)), self.ignore_extra, note_on_extra="`ignore_extra` allows it"
        )

    def _parts(self, comparer: Comparer, expected: Any, mismatches: list[Mismatch]) -> dict[str, Verdict]:
        paths = [path for path in dict.fromkeys(map(path_of, leaves(expected))) if not comparer.rule(path).ignore]
        faults: dict[str, list[Mismatch]] = {name_of(path): [] for path in paths}
        faults |= {} if self.ignore_extra else {EXTRA: []}
        for mismatch in mismatches:
            for name in _inside(path_of(mismatch.place), paths) or faults.keys() & {EXTRA}:
                faults[name].append(mismatch)
        return {
            name: Verdict("fail", described(found), fault=found[0].kind) if found else Verdict("pass", "as expected")
            for name, found in faults.items()
        }


def _inside(outer: Path, paths: list[Path]) -> set[str]:
    """A fault in a whole item or object is a fault of each of its fields."""
    return {name_of(path) for path in paths if path[: len(outer)] == outer}


def _expected(case: Case) -> dict[str, Any] | list[Any] | None:
    """A table's cell holds it as text."""
    value = case.expected
    if isinstance(value, str):
        with suppress(ValueError, SampleError):
            value = parse_json(value)
    return value if isinstance(value, dict | list) else None
