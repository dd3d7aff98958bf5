"""pydantic's findings in words for the person who typed the file."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, JsonValue, ValidationError
from pydantic_core import ErrorDetails

from steelyard.core.errors import suggest
from steelyard.core.secrets import find_secrets, secret_values
from steelyard.files.yaml import Place

_KINDS = {
    "string": "text",
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "path": "a path",
    "callable": "a function",
    "none": "empty",
    **dict.fromkeys(["list", "tuple", "set", "frozen"], "a list"),
    **dict.fromkeys(["dict", "mapping", "model", "dataclass"], "a mapping of keys to values"),
}
_BOUNDS = {"gt": "more than {}", "ge": "{} or more", "lt": "less than {}", "le": "{} or less"}
_LONGEST_SHOWN = 40
_LIKE_A_KEY = re.compile(r"[A-Za-z0-9+/=]{16}|[\w-]{24}|://|Bearer ")


@dataclass(frozen=True)
class _Finding:
    place: Place
    details: ErrorDetails
    branches: tuple[tuple[Place, str | int], ...]
    """The place of each union on the way, with the branch that was tried there."""
    keys: list[str]
    """Those that are valid beside the last step."""


def explain(error: ValidationError, model: type[BaseModel]) -> list[tuple[Place, str]]:
    """The place of each fault inside what `model` was given, and a message with its cause and fix."""
    findings = [_locate(details, model) for details in error.errors(include_url=False)]
    # A branch that got past the value's type is the one that was meant; the others only say "not my type".
    meant: dict[Place, str | int] = {}
    for found in findings:
        for union, branch in found.branches:
            if found.place != union or _wanted(found.details) is None:
                meant.setdefault(union, branch)
    by_place: dict[Place, list[_Finding]] = {}
    for found in findings:
        if all(meant.get(union, branch) == branch for union, branch in found.branches):
            by_place.setdefault(found.place, []).append(found)
    messages = {place: _message(place, found) for place, found in by_place.items()}
    # A mistyped key is one fault, though it also leaves the right key missing.
    suggested = {(place[:-1], message.rpartition(". ")[2]) for place, message in messages.items()}
    return [
        (place, message)
        for place, message in messages.items()
        if by_place[place][0].details["type"] != "missing"
        or (place[:-1], f"Did you mean '{place[-1]}'?") not in suggested
    ]


def _locate(details: ErrorDetails, model: type[BaseModel]) -> _Finding:
    """Follows pydantic's location through the annotations, to tell keys from the names of union branches."""
    place: Place = ()
    branches: list[tuple[Place, str | int]] = []
    keys: list[str] = []
    kinds: list[Any] = [model]
    for step in details["loc"]:
        if step == "[key]" or JsonValue in kinds:
            break
        if len(kinds) > 1:
            branches.append((place, step))
            kinds = [_branch(kinds, str(step))]
            continue
        place, keys = (*place, step), []
        kind = kinds[0]
        origin, arguments = get_origin(kind), [argument for argument in get_args(kind) if argument is not ...]
        if origin is None and isinstance(kind, type) and issubclass(kind, BaseModel):
            fields = {
                field.validation_alias if isinstance(field.validation_alias, str) else name: field.annotation
                for name, field in kind.model_fields.items()
            }
            keys, kinds = list(fields), _alternatives(fields.get(str(step), Any))
        elif isinstance(origin, type) and issubclass(origin, Mapping | Sequence) and arguments:
            kinds = _alternatives(arguments[-1])
        else:
            kinds = [Any]
    return _Finding(place, details, tuple(branches), keys)


def _alternatives(annotation: Any) -> list[Any]:
    if hasattr(annotation, "__value__") and annotation is not JsonValue:  # a type alias
        return _alternatives(annotation.__value__)
    if get_origin(annotation) is Annotated:
        return _alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [kind for member in get_args(annotation) if member is not NoneType for kind in _alternatives(member)]
    return [annotation]


def _branch(kinds: list[Any], label: str) -> Any:
    """The member of a union that pydantic's label, such as `list[str]` or `function-before[f(), Gate]`, stands for."""
    named = {getattr(kind, "__name__", ""): kind for kind in kinds}
    return next((named[word] for word in re.findall(r"\w+", label) if word in named), Any)


def _wanted(details: ErrorDetails) -> str | None:
    """What the value should have been, if it is of the wrong kind altogether."""
    code, context = details["type"], details.get("ctx", {})
    if code in ("literal_error", "enum"):
        return str(context["expected"])
    if code == "is_instance_of":
        return f"a {context['class']}"
    if code == "invalid-json-value":
        return "text or other JSON"
    if code.endswith(("_type", "_parsing", "_from_float", "_number", "_required")):
        return _KINDS.get(code.partition("_")[0])
    return None


def _message(place: Place, findings: list[_Finding]) -> str:
    details = findings[0].details
    code, context, value = details["type"], details.get("ctx", {}), details["input"]
    name = _name(place)
    if code == "extra_forbidden":
        key = str(place[-1])
        inside = f" in {_name(place[:-1])}" if place[:-1] else ""
        shown = "" if any(find_secrets(key)) else f" `{key:.60}`"
        return f"unknown key{shown}{inside}. {suggest(key, findings[0].keys) if findings[0].keys else 'Remove it.'}"
    if code == "missing":
        return f"{name} is missing. Add it."
    if wanted := list(dict.fromkeys(filter(None, (_wanted(found.details) for found in findings)))):
        fix = " Put it in quotes." if "text" in wanted and isinstance(value, int | float) else ""
        return f"{name} must be {' or '.join(wanted)}, not {_shown(value, place)}.{fix}"
    if bound := next((key for key in _BOUNDS if key in context), None):
        return f"{name} must be {_BOUNDS[bound].format(format(context[bound], 'g'))}, not {_shown(value, place)}."
    if code.endswith("too_short") and context["min_length"] == 1:
        return f"{name} must not be empty."
    cause = str(context["error"]) if code in ("value_error", "assertion_error") else details["msg"]
    cause += "" if cause.endswith((".", "?")) else "."
    if not place:
        return cause
    return f"{name} {cause}" if cause.startswith(("must ", "is ", "needs ")) else f"{name}: {cause}"


def _name(place: Place) -> str:
    if not place:
        return "this"
    if isinstance(place[-1], int):
        return f"item {place[-1] + 1}" + (f" of {_name(place[:-1])}" if place[:-1] else "")
    return f"`{place[-1]:.60}`"


def _shown(value: object, place: Place) -> str:
    """The value if it is short and harmless, or else its kind. It may have come from the environment."""
    if value is None:
        return "empty"
    if not isinstance(value, str | int | float):
        return "a mapping" if isinstance(value, dict) else f"a {type(value).__name__}"
    text = repr(value) if isinstance(value, str) else json.dumps(value)
    named_secret = "headers" in place or secret_values({str(step): text for step in place})
    if named_secret or len(text) > _LONGEST_SHOWN or _LIKE_A_KEY.search(text) or any(find_secrets(text)):
        return "this text" if isinstance(value, str) else "this value"
    return text
