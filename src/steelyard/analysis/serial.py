"""The result document as strict JSON, and back."""

from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from steelyard.analysis.document import FORMAT, Document
from steelyard.core.errors import SteelyardError


def to_json(document: Document) -> dict[str, Any]:
    fields: dict[str, Any] = to_jsonable_python(document, inf_nan_mode="null")
    if document.score is None:
        del fields["score"]
    return fields


def from_json(fields: dict[str, Any]) -> Document:
    """Keys that this release does not know are passed over: a later one may add some within the same format."""
    if isinstance(found := fields.get("format"), int) and found > FORMAT:
        raise SteelyardError(
            f"this result document has format {found}, and this release reads up to {FORMAT}. Upgrade Steelyard."
        )
    try:
        return TypeAdapter(Document).validate_python(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise SteelyardError(f"this is not a Steelyard result document: `{place}`: {first['msg']}.") from None
