"""JSON values and names, as checks read, compare and quote them."""

import json
import unicodedata
from collections.abc import Collection
from itertools import islice
from typing import Annotated, Any, NoReturn, TypeVar

from pydantic import AfterValidator, BeforeValidator

from steelyard.core.errors import SampleError
from steelyard.core.options import Text
from steelyard.core.secrets import Masker, excerpt

T = TypeVar("T")
_LISTED = 5


def _not_empty(value: str | list[str]) -> str | list[str]:
    if not value:
        raise ValueError("must not be empty: the check would give the same verdict for every output")
    return value


def _one_or_many(value: object) -> object:
    return [value] if isinstance(value, str | int) else value


Phrase = Annotated[Text, AfterValidator(_not_empty)]
Phrases = Annotated[list[Phrase], BeforeValidator(_one_or_many), AfterValidator(_not_empty)]


def recorded(evidence: T | None, field: str) -> T:
    if evidence is None:
        raise SampleError(f"no `{field}` was recorded, so there is nothing to check; add it to the output")
    return evidence


def comparable(text: str, ignore_case: bool) -> str:
    """A letter is the same whether it is stored whole or as a base and an accent."""
    return unicodedata.normalize("NFC", text.casefold() if ignore_case else text)


def parse_json(text: str) -> Any:
    """Strict JSON, or a ValueError that says why not."""

    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not allowed in JSON")

    try:
        return json.loads(text, parse_constant=refuse)
    except RecursionError:
        raise SampleError("the output is nested too deeply to read as JSON") from None


def same_json(left: Any, right: Any) -> bool:
    """Equality as JSON has it: 1 is 1.0, but it is not true."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same_json(item, right[key]) for key, item in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same_json, left, right))
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def shown(value: Any) -> str:
    """Any JSON value, short enough for a reason."""
    if isinstance(value, str):
        return excerpt(value)
    text = json.dumps(Masker().json(value), ensure_ascii=False)
    return text if len(text) <= 80 else excerpt(text, 80)


def listed(values: Collection[Any]) -> str:
    more = f" and {len(values) - _LISTED} more" if len(values) > _LISTED else ""
    return ", ".join(map(shown, islice(values, _LISTED))) + more or "none"
