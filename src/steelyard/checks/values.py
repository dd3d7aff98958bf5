"""JSON values and names, as checks read, compare and quote them."""

import json
import re
import unicodedata
from collections.abc import Collection, Hashable
from itertools import islice
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from steelyard.checks.typography import folded
from steelyard.core.errors import SampleError
from steelyard.core.hashes import no_constant
from steelyard.core.options import Text, Texts
from steelyard.core.secrets import Masker, excerpt, shortened

T = TypeVar("T")
_LISTED = 5
_TYPED_LIST = re.compile(r"(?!\d+,\d)[\w.*/-]+(?:\s*[,;|]\s*[\w.*/-]+)+")


def _not_empty(text: str) -> str:
    if not text:
        raise ValueError("must not be empty: the check would give the same verdict for every output")
    return text


def _none_empty(texts: list[str]) -> list[str]:
    return [_not_empty(text) for text in texts or [""]]


def _not_a_typed_list(value: object) -> object:
    """Without brackets, YAML reads `refund, cancel` as one name, which nothing would ever match."""
    if isinstance(value, str) and _TYPED_LIST.fullmatch(value):
        items = ", ".join(re.split(r"\s*[,;|]\s*", value))
        raise ValueError(f'is one text, not a list. Write [{items}], or ["{value}"] if it is meant as one')
    return value


Phrase = Annotated[Text, AfterValidator(_not_empty)]
Phrases = Annotated[Texts, AfterValidator(_none_empty)]
Names = Annotated[Phrases, BeforeValidator(_not_a_typed_list)]
"""The tools, words or paths that a check looks out for."""
Count = Annotated[int, Field(ge=0, strict=True)]


def recorded(evidence: T | None, field: str) -> T:
    if evidence is None:
        raise SampleError(f"no `{field}` was recorded, so there is nothing to check; add it to the output")
    return evidence


def comparable(text: str, ignore_case: bool) -> str:
    """A letter is the same whether it is stored whole or as a base and an accent."""
    return unicodedata.normalize("NFC", folded(text) if ignore_case else text)


def parse_json(text: str) -> Any:
    """Strict JSON, or a ValueError that says why not."""
    try:
        return json.loads(text, parse_constant=no_constant)
    except RecursionError:
        raise SampleError("the JSON is nested too deeply to read") from None


def identity(value: Any) -> Hashable:
    """Equal for values that are equal as JSON: 1 is 1.0, but it is not true. An accent may be stored apart."""
    if isinstance(value, str):
        return False, unicodedata.normalize("NFC", value)
    if isinstance(value, dict):
        return frozenset((key, identity(item)) for key, item in value.items())
    if isinstance(value, list):
        return "list", *map(identity, value)
    return isinstance(value, bool), value


def shown(value: Any) -> str:
    """Any JSON value, short enough for a reason."""
    if isinstance(value, str):
        return excerpt(value)
    return shortened(json.dumps(Masker().json(value), ensure_ascii=False), 80)


def listed(values: Collection[Any]) -> str:
    more = f" and {len(values) - _LISTED} more" if len(values) > _LISTED else ""
    return ", ".join(map(shown, islice(values, _LISTED))) + more or "none"


def plain_number(name: str) -> str:
    """An id or a label, with 7.0 as 7. Data frames write a column of whole numbers so if it has gaps."""
    return name[:-2] if name.endswith(".0") and name[:-2].removeprefix("-").isdecimal() else name
