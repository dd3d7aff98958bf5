"""Keeping copies out of a suite, and finding the near-copies that are in one."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from steelyard.case_tools.target import Target
from steelyard.core.case import Case, as_text
from steelyard.core.hashes import short_digest
from steelyard.core.personal import mask_personal
from steelyard.core.secrets import Masker, secret_values
from steelyard.core.words import counted, listing
from steelyard.logs.exchange import question_in
from steelyard.logs.likeness import near_copies, plain_words

_COMPARED_AT_ONCE = 2000


class UniqueCases:
    """Gathers new cases, masked, and drops each whose input the suite or an earlier one already has."""

    def __init__(self, target: Target) -> None:
        self._masker = Masker(secret_values(target.loaded.environment.values))
        self._seen = {_likeness(self.mask(case.input)) for case in target.cases}
        self._ids = {case.id for case in target.cases}
        self.kept: list[Case] = []
        self.duplicates = 0
        self.masked = 0
        """How many of those kept had something masked."""

    def mask(self, value: Any) -> Any:
        return mask_personal(self._masker.json(value))

    def offer(self, fields: dict[str, Any]) -> None:
        """Raises pydantic's ValidationError if the fields make no case."""
        masked = self.mask(fields)
        if (likeness := _likeness(masked["input"])) in self._seen:
            self.duplicates += 1
            return
        case = Case.model_validate(masked)
        # A log's id may be a conversation's, or a person's address.
        if case.id in self._ids or masked.get("id") != fields.get("id"):
            case = case.model_copy(update={"id": Case(input=case.input).id})
        self._seen.add(likeness)
        self._ids.add(case.id)
        self.kept.append(case)
        self.masked += masked != fields


def _likeness(value: Any) -> str:
    """The same for inputs that differ only in capitals, white space or the way that a letter is encoded."""
    if isinstance(value, dict):
        return short_digest({key: _likeness(item) for key, item in value.items()})
    if isinstance(value, list):
        return short_digest([_likeness(item) for item in value])
    return short_digest(unicodedata.normalize("NFC", " ".join(str(value).casefold().split())))


def near_copy_notes(cases: Sequence[Case]) -> list[str]:
    """Name the cases that ask the same thing in nearly the same words, and expect the same."""
    alike = defaultdict[str, list[Case]](list)
    for case in cases:
        if not case.skip and not case.attachments and question_in(case.input).strip():
            numbers = re.findall(r"\d+", as_text(case.input))
            script = [case.metadata.get(name) for name in ("turns", "goal", "relevant", "expected_actions")]
            rest = [case.expected, case.expected_score, case.context, numbers, script, _beside_question(case.input)]
            alike[short_digest(rest)].append(case)
    groups = []
    for same in (same for same in alike.values() if len(same) > 1):
        same.sort(key=lambda case: plain_words(question_in(case.input)))
        for start in range(0, len(same), _COMPARED_AT_ONCE):
            part = same[start : start + _COMPARED_AT_ONCE]
            found = near_copies([question_in(case.input) for case in part])
            groups += [sorted(part[at].id for at in group) for group in found if len(group) > 1]
    if not groups:
        return []
    named = "; ".join(listing(ids, 4) for ids in sorted(groups, key=len, reverse=True)[:5])
    return [
        f"{counted(sum(map(len, groups)))} are near-copies, and hold only {counted(len(groups), 'question')}: {named}. "
        "The gate counts each case as new evidence, so copies make it too sure. Keep one of each."
    ]


def _beside_question(value: Any) -> str:
    """The rest of a structured input, such as a chat's earlier turns."""
    return "" if isinstance(value, str) else as_text(value).replace(as_text([question_in(value)])[2:-2], "")
