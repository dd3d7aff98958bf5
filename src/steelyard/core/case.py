"""A case: one input for the system, and what is known about a good answer to it."""

import json
import re
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from steelyard.core.attachment import Attachment, are_attachments
from steelyard.core.hashes import digest, short_digest
from steelyard.core.options import Options, Text, Texts
from steelyard.core.passages import read_context

# With the words that spreadsheets write in other languages: read as a reason, "FALSCH" would skip its case.
_YES = re.compile(r"true|yes|y|on|1|1\.0|x|да|истина|wahr|vrai|verdadero|vero|verdadeiro")
_NO = re.compile(r"|false|no|n|off|0|0\.0|-|n/a|none|null|nan|нет|ложь|nein|falsch|non|faux|falso")


def read_flag(value: object) -> bool | None:
    """Yes or no, however it was typed; None if it is neither."""
    word = str(value).strip().casefold()
    return True if _YES.fullmatch(word) else False if _NO.fullmatch(word) else None


def _flag(value: object) -> bool:
    if (flag := read_flag(value)) is None:
        raise ValueError("must be true or false")
    return flag


def _reason_to_skip(value: object) -> object:
    flag = read_flag(value)
    return value if flag is None else "no reason given" if flag else None


def _typed_number(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number, not true or false")
    if not isinstance(value, str):
        return value
    text = value.strip()
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError(f"is {text}, which could be {text.replace(',', '.')} or {text.replace(',', '')}. Write which")
    return text.replace(",", ".") if re.fullmatch(r"[-+]?\d*,\d+", text) else text


Points = Annotated[float, BeforeValidator(_typed_number)]


if TYPE_CHECKING:  # users know the shape of their cases, and must be able to write `case.input.lower()`
    UsersJson = Any
else:
    UsersJson = JsonValue


class Case(Options):
    """One input for the system under test. Unknown fields go to `metadata`."""

    id: Text = ""
    input: UsersJson
    expected: UsersJson = None
    context: Texts | None = None
    tags: Texts = []
    checks: list[Any] = []
    critical: Annotated[bool, BeforeValidator(_flag)] = False
    split: Literal["dev", "holdout"] | None = None
    skip: Annotated[str | None, BeforeValidator(_reason_to_skip)] = None
    metadata: dict[str, Any] = {}

    expected_score: Points | None = None
    max_score: Annotated[Points, Field(gt=0)] | None = None
    tolerance: Annotated[Points, Field(ge=0)] | None = None
    group: Text | None = None
    reference: UsersJson = None
    attachments: tuple[Attachment, ...] = ()
    """The files that the fields under `cases.attachments` name. A user's own field of this name is metadata."""

    @model_validator(mode="before")
    @classmethod
    def _gather_unknown_fields(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        # A null field is an absent one: exports from other tools are full of them.
        known = {key: value for key, value in fields.items() if key in FIELDS and value is not None}
        unknown = {str(key): value for key, value in fields.items() if key not in FIELDS}
        if "attachments" in unknown and are_attachments(unknown["attachments"]):
            known["attachments"] = unknown.pop("attachments")
        if "context" in known:
            known["context"], ids = read_context(known["context"])
            unknown |= {"context_ids": ids} if ids else {}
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

    @property
    def session(self) -> Any:
        """In a conversation, a text that is the same for all its turns and for no other conversation's."""
        return self.metadata.get("session")

    @property
    def slices(self) -> tuple[str, ...]:
        return slices_of(self.tags, self.group)

    def content_hash(self) -> str:
        """What must stay the same, beside the id, for two runs to have met the same case."""
        files = [[each.field, each.sha256] for each in self.attachments]
        return short_digest([self.labelled().input, self.context, self.expected, self.expected_score, *files])

    def named_fields(self) -> dict[str, Any]:
        """Those that can name attachments: the keys of the metadata, the input, and above all the input's keys."""
        return self.metadata | {"input": self.input} | (self.input if isinstance(self.input, dict) else {})

    def with_field(self, name: str, value: Any) -> Self:
        """With another value for one of `named_fields`."""
        if isinstance(self.input, dict) and name in self.input:
            return self.model_copy(update={"input": self.input | {name: value}})
        update = {"input": value} if name == "input" else {"metadata": self.metadata | {name: value}}
        return self.model_copy(update=update)

    def labelled(self, label: Callable[[Attachment], Any] = lambda attachment: attachment.label) -> Self:
        """With each attachment's label in the place of its path."""
        case = self
        for name in {each.field for each in self.attachments}:
            labels = [label(each) for each in self.attachments if each.field == name]
            case = case.with_field(name, labels if isinstance(self.named_fields().get(name), list) else labels[0])
        return case

    def in_folder(self, folder: object) -> Self:
        """A case that was stored or sent, with its attachments looked for from that folder of its suite."""
        found = tuple(each.model_copy(update={"folder": str(folder)}) for each in self.attachments)
        return self.model_copy(update={"attachments": found}) if found else self

    def for_system(self, answer_fields: Collection[str] = ()) -> "Case":
        """The case without anything that gives the answer away; its own checks do that too."""
        hidden: dict[str, Any] = {"expected": None, "expected_score": None, "reference": None, "checks": []}
        if answer_fields:
            hidden["metadata"] = {key: value for key, value in self.metadata.items() if key not in answer_fields}
        return self.model_copy(update=hidden)

    def to_json(self) -> dict[str, Any]:
        """The fields that are set, as JSON. Its own checks may be functions, and are left out."""
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"checks"}, fallback=str)


FIELDS = frozenset(Case.model_fields) - {"attachments"}
"""Those that users write."""


def slices_of(tags: Iterable[str], group: str | None) -> tuple[str, ...]:
    """The tags under which a case is selected, reported and gated, its group among them."""
    return tuple(tags) if group is None else (*tags, f"group:{group}")


def as_text(value: JsonValue) -> str:
    """Text as it is, and any other JSON value written out."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
