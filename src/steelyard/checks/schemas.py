"""JSON Schema for schemas that may have come from a stranger: nothing is fetched, and the work is bounded."""

import json
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache, lru_cache
from itertools import islice
from typing import Any

from jsonschema import validators
from jsonschema.exceptions import ValidationError, best_match
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from steelyard.checks.patterns import compile_pattern
from steelyard.checks.schema_keywords import KEYWORDS
from steelyard.checks.values import shown
from steelyard.core.errors import SampleError
from steelyard.core.secrets import shortened

_DRAFTS = {
    "json-schema.org/schema": validators.Draft202012Validator,
    "json-schema.org/draft/2020-12/schema": validators.Draft202012Validator,
    "json-schema.org/draft/2019-09/schema": validators.Draft201909Validator,
    "json-schema.org/draft-07/schema": validators.Draft7Validator,
    "json-schema.org/draft-06/schema": validators.Draft6Validator,
    "json-schema.org/draft-04/schema": validators.Draft4Validator,
}

# References that each apply the next one twice take for ever, with no pattern in sight. A step applies one subschema.
_BASE_STEPS = 50_000
_STEPS_PER_CHARACTER = 20
_steps: ContextVar[Iterator[int]] = ContextVar("steelyard_schema_steps")


def compile_schema(schema: Any) -> Any:
    """A validator, or a ValueError that says what is wrong with the schema."""
    return _compile(json.dumps(schema))


def first_fault(schema: Any, value: Any) -> str | None:
    """Where and how the value most plainly breaks the schema, if it does."""
    return _fault(compile_schema(schema), value)


def _fault(validator: Any, value: Any) -> str | None:
    token = _steps.set(iter(range(_BASE_STEPS + _STEPS_PER_CHARACTER * len(json.dumps(value)))))
    try:
        error = best_match(islice(validator.iter_errors(value), 10))
    except RecursionError:
        raise SampleError("the schema refers to itself without end, or the JSON is nested too deeply") from None
    finally:
        _steps.reset(token)
    return None if error is None else _describe(error)


def _describe(error: ValidationError) -> str:
    path = list(error.absolute_path)
    # Under its name, a password is known for what it is.
    value = shown({path[-1]: error.instance}) if path and isinstance(path[-1], str) else ""
    value = "'[secret]'" if value.endswith(': "[secret]"}') else shown(error.instance)
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return f"at ${shortened(place, 100)}: {shortened(error.message.replace(repr(error.instance), value, 1), 200)}"


@lru_cache(maxsize=256)
def _compile(text: str) -> Any:
    schema = json.loads(text)
    draft = _draft(schema, validators.Draft202012Validator)
    try:
        _check_against_draft(schema, draft)
        validator = _bounded(draft)(schema, registry=Registry())  # an empty registry has no way to retrieve
        _check_reachable(schema, draft, validator._resolver)
    except SampleError:
        raise ValueError("the schema is nested too deeply") from None
    return validator


def _draft(schema: Any, default: Any) -> Any:
    if not isinstance(schema, dict) or "$schema" not in schema:
        return default
    if draft := _DRAFTS.get(str(schema["$schema"]).partition("://")[2].rstrip("#")):
        return draft
    raise ValueError(
        f"`$schema` is {shown(schema['$schema'])}, a remote reference, which is never fetched; "
        "remove it, or name draft 4, 6, 7, 2019-09 or 2020-12"
    )


def _check_against_draft(schema: Any, draft: Any) -> None:
    if fault := _fault(_bounded(draft)(draft.META_SCHEMA, registry=Registry()), schema):
        raise ValueError(f"this is not a valid JSON Schema: {fault}")


def _check_reachable(root: Any, root_draft: Any, root_resolver: Any) -> None:
    """Tries every pattern and reference now, so that a fault is not left for the one output that reaches it."""
    seen = set()
    inside = [(root, root_draft, root_resolver)]
    referred: list[tuple[Any, Any, Any]] = []
    while inside or referred:
        by_reference = not inside
        schema, outer, resolver = (inside or referred).pop()
        if isinstance(schema, bool) or id(schema) in seen:
            continue
        seen.add(id(schema))
        draft = _draft(schema, outer)
        if by_reference or draft is not outer:  # a reference can point into a part that no draft describes
            _check_against_draft(schema, draft)
        for pattern in [schema.get("pattern", ""), *schema.get("patternProperties", ())]:
            compile_pattern(pattern, ascii_words=True)
        for keyword in {"$ref", "$dynamicRef"} & schema.keys() & draft.VALIDATORS.keys():
            target = _look_up(schema[keyword], resolver)
            referred.append((target.contents, draft, target.resolver))
        specification = specification_with(draft.ID_OF(draft.META_SCHEMA))
        # The library misses those `dependencies` that come after a list of names.
        children = [*specification.subresources_of(schema), *schema.get("dependencies", {}).values()]
        parts = [specification.create_resource(child) for child in children if isinstance(child, dict)]
        inside += [(part.contents, draft, resolver.in_subresource(part)) for part in parts]


def _look_up(reference: Any, resolver: Any) -> Any:
    try:
        return resolver.lookup(reference)
    except (Unresolvable, ValueError, TypeError, AttributeError):
        if str(reference).startswith("#"):
            raise ValueError(f"the reference {shown(reference)} points to nothing in the schema") from None
        raise ValueError(
            f"{shown(reference)} is a remote reference, which is never fetched; copy that schema into `$defs`"
        ) from None


@cache
def _bounded(draft: Any) -> Any:
    """The draft's validator with our keywords, which it keeps even where a nested `$schema` names a draft."""
    ours = {keyword: apply for keyword, apply in KEYWORDS.items() if keyword in draft.VALIDATORS}
    bounded = validators.extend(draft, ours)  # type: ignore[no-untyped-call]
    stock_evolve = bounded.evolve

    def evolve(self: Any, **changes: Any) -> Any:
        _take_step()
        other = stock_evolve(self, **changes)
        chosen: Any = type(other)
        return other if chosen is bounded else _bounded(chosen)(other.schema, _resolver=other._resolver)

    bounded.evolve = evolve
    return bounded


def _take_step() -> None:
    if next(_steps.get(), None) is None:
        raise SampleError("the schema takes too many steps to apply; simplify its references")
    try:
        sys._getframe(sys.getrecursionlimit() - 100)
    except ValueError:
        return
    # Stop short of Python's own limit: met inside the library's Rust code, it is a panic and not an exception.
    raise RecursionError
