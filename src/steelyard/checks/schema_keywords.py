"""The JSON Schema keywords that jsonschema would run with backtracking patterns, in quadratic time or inexactly."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any

from jsonschema.exceptions import ValidationError
from referencing.jsonschema import lookup_recursive_ref, specification_with

from steelyard.checks.patterns import search
from steelyard.checks.values import identity, listed

Errors = Iterator[ValidationError]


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


KEYWORDS = {
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
    "unevaluatedProperties": _unevaluated_properties,
    "uniqueItems": _unique_items,
    "multipleOf": _multiple_of,
}
