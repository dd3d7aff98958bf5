"""What cases from outside go through: masking, and then the dropping of duplicates."""

import unicodedata
from typing import Any

from steelyard.core.case import Case
from steelyard.core.hashing import short_digest
from steelyard.core.secrets import Masker, secret_values
from steelyard.growth.personal import mask_personal
from steelyard.growth.target import Target


class Sieve:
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
