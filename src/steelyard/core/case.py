"""A case: one input for the system, and what is known about a good answer to it."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, model_validator

from steelyard.core.hashing import digest, short_digest
from steelyard.core.options import Options, Text, Texts


class Case(Options):
    """One input for the system under test. Unknown fields go to `metadata`."""

    id: Text = ""
    input: JsonValue
    expected: JsonValue = None
    context: Texts | None = None
    tags: Texts = []
    checks: list[Any] = []
    critical: bool = False
    split: Literal["dev", "holdout"] | None = None
    skip: str | None = None
    metadata: dict[str, Any] = {}

    expected_score: float | None = None
    max_score: Annotated[float, Field(gt=0)] | None = None
    tolerance: Annotated[float, Field(ge=0)] | None = None
    group: Text | None = None
    reference: JsonValue = None

    @model_validator(mode="before")
    @classmethod
    def _gather_unknown_fields(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        names = cls.model_fields
        # A null field is an absent one: exports from other tools are full of them.
        known = {key: value for key, value in fields.items() if key in names and value is not None}
        unknown = {str(key): value for key, value in fields.items() if key not in names}
        if unknown and isinstance(metadata := known.get("metadata", {}), dict):
            known["metadata"] = unknown | metadata
        if known.get("id", "") == "" and "input" in known:
            known["id"] = digest(json.loads(json.dumps(known["input"], default=str)))[:12]
        return known

    @model_validator(mode="after")
    def _score_is_attainable(self) -> Self:
        score, top = self.expected_score, self.max_score
        if score is not None and (score < 0 or (top is not None and score > top)):
            limit = "0 or more" if top is None else f"between 0 and max_score ({top:g})"
            raise ValueError(f"expected_score is {score:g} but must be {limit}")
        return self

    def content_hash(self) -> str:
        """What must stay the same, beside the id, for two runs to have met the same case."""
        return short_digest([self.input, self.context, self.expected, self.expected_score])

    def for_system(self) -> "Case":
        """The case without anything that gives the answer away; its own checks do that too."""
        return self.model_copy(update={"expected": None, "expected_score": None, "reference": None, "checks": []})

    def to_json(self) -> dict[str, Any]:
        """The fields that are set, as JSON. Its own checks may be functions, and are left out."""
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"checks"}, fallback=str)


def as_text(value: JsonValue) -> str:
    """Text as it is, and any other JSON value written out."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
