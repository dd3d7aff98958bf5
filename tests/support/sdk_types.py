"""Holding JSON to the types of the official SDKs."""

from collections.abc import Iterable, Sequence
from functools import cache
from types import UnionType
from typing import Literal, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict


@cache
def _fields(kind):
    marked = get_type_hints(kind, include_extras=True)
    return get_type_hints(kind), {name for name, hint in marked.items() if get_origin(hint) is Required}


def fits(value, kind):
    """Whether JSON is of an SDK's type, with no key that the type lacks."""
    origin, arguments = get_origin(kind), get_args(kind)
    if is_typeddict(kind):
        fields, required = _fields(kind)
        return (
            isinstance(value, dict)
            and required <= value.keys() <= fields.keys()
            and all(fits(item, fields[name]) for name, item in value.items())
        )
    if origin in (Union, UnionType):
        return any(fits(value, choice) for choice in arguments)
    if origin is Literal:
        return value in arguments
    if origin in (Iterable, Sequence, list):
        return isinstance(value, list) and all(fits(item, arguments[0]) for item in value)
    return isinstance(value, (int, float) if kind is float else origin or kind)
