"""JSON Schema for schemas that may have come from a stranger: nothing is fetched, and the work is bounded."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from difflib import get_close_matches
from fractions import Fraction
from functools import cache, lru_cache
from itertools import islice
from typing import Any

from jsonschema import validators
from jsonschema.exceptions import ValidationError, best_match
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import lookup_recursive_ref, specification_with

from steelyard.checks.patterns import compile_pattern, search
from steelyard.checks.values import identity, listed, shown
from steelyard.core.errors import SampleError
from steelyard.core.secrets import shortened

Errors = Iterator[ValidationError]

_WITHOUT_EFFECT = re.compile(
    r"[$]|x-|content|m(?:in|ax)Contains|(?:title|description|default|examples|definitions|then|else)$"
)


def _matches(pattern: str, text: str) -> bool:
    return search(pattern, text, ascii_words=True) is not None


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Errors:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError(f"{value!r} does not match /{pattern}/")


def _pattern_properties(validator: Any, patterns: dict[str, Any], value: Any, schema: Any) -> Errors:
    if isinstance(value, dict):
        for pattern, subschema in patterns.items():
            for key in value:
                if _matches(pattern, key):
                    yield from validator.descend(value[key], subschema, path=key, schema_path=pattern)


def _additional_properties(validator: Any, subschema: Any, value: Any, schema: Any) -> Errors:
    if isinstance(value, dict):
        yield from _check_the_rest(validator, subschema, value, _declared(value, schema))


def _unevaluated_properties(validator: Any, subschema: Any, value: Any, schema: Any) -> Errors:
    if isinstance(value, dict):
        others = {keyword: item for keyword, item in schema.items() if keyword != "unevaluatedProperties"}
        yield from _check_the_rest(validator, subschema, value, _evaluated(validator, value, others))


def _check_the_rest(validator: Any, subschema: Any, value: dict[str, Any], covered: set[str]) -> Errors:
    rest = [key for key in value if key not in covered]
    if rest and subschema is False:
        yield ValidationError(f"the schema does not allow the property {listed(rest)}")
        return
    for key in rest:
        yield from validator.descend(value[key], subschema, path=key)


def _declared(value: dict[str, Any], schema: dict[str, Any]) -> set[str]:
    names, patterns = schema.get("properties", ()), schema.get("patternProperties", ())
    return {key for key in value if key in names or any(_matches(pattern, key) for pattern in patterns)}


def _evaluated(validator: Any, value: dict[str, Any], schema: Any) -> set[str]:
    """The keys that a schema has looked at, itself or through the subschemas that the value satisfies."""
    if isinstance(schema, bool):
        return set()
    if "additionalProperties" in schema or "unevaluatedProperties" in schema:
        return set(value)
    keys = _declared(value, schema)
    for inner in _applied(validator, value, schema):
        keys |= _evaluated(inner, value, inner.schema)
    return keys


def _applied(validator: Any, value: dict[str, Any], schema: dict[str, Any]) -> Iterator[Any]:
    """A validator for each subschema that applies to this same value. Those that must hold are not tried again."""
    resolver = validator._resolver
    specification = specification_with(validator.ID_OF(validator.META_SCHEMA))

    def inside(subschemas: Iterable[Any]) -> Iterator[Any]:
        for subschema in subschemas:
            scope = resolver.in_subresource(specification.create_resource(subschema))
            yield validator.evolve(schema=subschema, _resolver=scope)

    for keyword in ("$ref", "$dynamicRef", "$recursiveRef"):
        if keyword in schema and keyword in validator.VALIDATORS:
            target = lookup_recursive_ref(resolver) if keyword == "$recursiveRef" else resolver.lookup(schema[keyword])
            yield validator.evolve(schema=target.contents, _resolver=target.resolver)
    yield from inside(schema.get("allOf", ()))
    yield from inside(subschema for key, subschema in schema.get("dependentSchemas", {}).items() if key in value)
    yield from (
        inner for inner in inside([*schema.get("anyOf", ()), *schema.get("oneOf", ())]) if inner.is_valid(value)
    )
    if "if" in schema:
        branches = ("if", "then") if next(inside([schema["if"]])).is_valid(value) else ("else",)
        yield from inside(schema[branch] for branch in branches if branch in schema)


def _unique_items(validator: Any, unique: bool, value: Any, schema: Any) -> Errors:
    if unique and isinstance(value, list) and len(set(map(identity, value))) < len(value):
        yield ValidationError(f"{value!r} has an item more than once")


def _multiple_of(validator: Any, step: float, value: Any, schema: Any) -> Errors:
    # In decimal, as the numbers were written: in binary, 19.99 is no multiple of 0.01.
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


# In place of those that jsonschema would run with backtracking patterns, in quadratic time or inexactly.
_KEYWORDS = {
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
    "unevaluatedProperties": _unevaluated_properties,
    "uniqueItems": _unique_items,
    "multipleOf": _multiple_of,
}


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
        _check_has_rules(schema, draft)
        validator = _bounded(draft)(schema, registry=Registry())  # an empty registry has no way to retrieve
        _check_reachable(schema, draft, validator._resolver)
    except SampleError:
        raise ValueError("the schema is nested too deeply") from None
    return validator


def _check_has_rules(schema: Any, draft: Any) -> None:
    """Unknown keywords are ignored, so a wrapper around a schema, or a sample of the JSON, would pass anything."""
    if isinstance(schema, dict) and schema.keys().isdisjoint(draft.VALIDATORS):
        unknown = [key for key in schema if not _WITHOUT_EFFECT.match(key)]
        if unknown:
            inner = next(
                (key for key in ("schema", "json_schema", "parameters", "input_schema") if key in schema), None
            )
            advice = f"Give only what is under `{inner}`" if inner else "Describe the JSON with `type` and `properties`"
            raise ValueError(f"the schema would accept anything, as `{unknown[0]}` is no JSON Schema keyword. {advice}")


def _check_spelling(schema: dict[str, Any], draft: Any) -> None:
    """The standard ignores an unknown keyword, so with `require` for `required` nothing would be required."""
    keywords = {keyword.casefold(): keyword for keyword in draft.VALIDATORS}
    for key in schema:
        if not (_WITHOUT_EFFECT.match(key) or any(key in other.VALIDATORS for other in _DRAFTS.values())):
            written = key.casefold()
            started = sorted(keyword for keyword in keywords if len(written) > 2 and keyword.startswith(written))
            if meant := get_close_matches(written, keywords, n=1, cutoff=0.8) or started:
                raise ValueError(
                    f"`{key}` is no JSON Schema keyword, so it would check nothing. "
                    f"Did you mean `{keywords[meant[0]]}`? Start a key of your own with `x-`"
                )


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
        _check_spelling(schema, draft)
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
    ours = {keyword: apply for keyword, apply in _KEYWORDS.items() if keyword in draft.VALIDATORS}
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
