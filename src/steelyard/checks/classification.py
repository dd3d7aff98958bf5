"""The `classification` check: the output is a label, and `expected` the right one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from pydantic import PrivateAttr, field_validator

from steelyard.checks.base import TextCheck
from steelyard.checks.holdout_names import HoldoutNames
from steelyard.checks.typography import folded, plain
from steelyard.checks.values import comparable, listed, plain_number, shown
from steelyard.core.case import Case, as_text
from steelyard.core.errors import SampleError, suggest
from steelyard.core.options import Texts
from steelyard.core.output import Output
from steelyard.core.verdict import Verdict

PRECISION, RECALL = "precision", "recall"


class Classification(TextCheck):
    """A verdict has the part LABEL.recall for the right label, and LABEL.precision for the given one if it is known.

    So the parts' names are all that a run needs to keep for its confusion matrix.
    """

    kind = "classification"

    labels: Texts = []
    """By default, those that the cases expect."""
    ignore_case: bool = False

    _known: dict[str, str] = PrivateAttr(default_factory=dict)
    """Each label by its comparable form. It is no option, so a case with a new label does not edit the check."""
    _held_out: frozenset[str] = PrivateAttr(default=frozenset())
    """The labels that only holdout cases expect. No reason lists them."""

    @field_validator("negate")
    @classmethod
    def _not_negated(cls, negate: bool) -> bool:
        if negate:
            raise ValueError("cannot be used here, as each label has verdicts of its own")
        return negate

    def for_cases(self, cases: Sequence[Case]) -> Self:
        expected = {label: case.id for case in reversed(cases) if (label := _label_of(case))}
        known = self._by_form(self.labels or sorted(expected))
        spellings: dict[str, str] = {}
        for label, case_id in expected.items():
            if self._form(label) not in known:
                raise ValueError(
                    f"case '{case_id}' expects '{label}', which is not in `labels`. {suggest(label, self.labels)}"
                )
            other = spellings.setdefault(folded(plain(label)).rstrip(".,;:。") or label, label)
            if self._form(other) != self._form(label) and not self.labels:
                or_ignore = " or set `ignore_case: true`" * (folded(other) == folded(label))
                raise ValueError(
                    f"the cases expect both '{other}' and '{label}'. Spell them alike{or_ignore}; "
                    "if they are two labels, list all under `labels`."
                )
        check = self.model_copy()
        check._known = known
        check._held_out = frozenset(filter(HoldoutNames(cases).hides, known.values()))
        return check

    def verdict(self, case: Case, output: Output) -> Verdict:
        if case.expected is None:
            return Verdict("skipped", "the case has no `expected`")
        verdict = super().verdict(case, output)
        if verdict.status == "fail" and not verdict.parts:  # there was nothing to extract
            try:
                return replace(verdict, parts={f"{self._right(case)}.{RECALL}": verdict})
            except SampleError as error:
                return self.settle(error)
        return verdict

    def grade(self, case: Case, output: Output) -> Verdict:
        right, known = self._right(case), self._labels()
        answer = output.json if isinstance(output.json, str) else output.text
        given = known.get(self._form(answer))
        if given is None:
            reason = f"expected {shown(right)}, found {shown(answer)}, which is no known label"
            alike = any(answer.strip().casefold() == label.casefold() for label in known.values())
            named = [label for label in known.values() if label not in self._held_out]
            reason += "; `ignore_case: true` would read it" if alike else f" ({listed(named)})"
            return Verdict("fail", reason, parts={f"{right}.{RECALL}": Verdict("fail", "the answer is no known label")})
        reason = f"the label is {shown(right)}" if given == right else f"expected {shown(right)}, found {shown(given)}"
        verdict = Verdict.of(given == right, reason)
        return replace(verdict, parts={f"{right}.{RECALL}": verdict, f"{given}.{PRECISION}": verdict})

    def _right(self, case: Case) -> str:
        if not (label := _label_of(case)):
            raise SampleError(f"`expected` must be one label, not {shown(case.expected)}")
        if (right := self._labels().get(self._form(label))) is None:
            raise SampleError(f"{shown(label)} is not in `labels`. Add it, or list the check in the suite's `checks`")
        return right

    def _labels(self) -> dict[str, str]:
        return self._known or self._by_form(self.labels)

    def _by_form(self, labels: Sequence[str]) -> dict[str, str]:
        return {self._form(label): label.strip() for label in labels}

    def _form(self, label: str) -> str:
        """A spreadsheet writes TRUE, Python True and JSON true."""
        label = plain_number(label.strip())
        return comparable(label, self.ignore_case or label.casefold() in ("true", "false"))


def _label_of(case: Case) -> str | None:
    value = case.expected
    if value is None or isinstance(value, dict | list):
        return None
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
