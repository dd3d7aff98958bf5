"""Where a JSON value differs from the expected one, field by field."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal, InvalidOperation
from functools import cached_property
from itertools import zip_longest
from typing import Annotated, Any, Literal

from pydantic import Field

from steelyard.checks.dates import Order, days_in, iso
from steelyard.checks.numbers import number_in
from steelyard.checks.pairing import paired
from steelyard.checks.values import comparable, identity, shown
from steelyard.core.errors import SampleError
from steelyard.core.options import Options
from steelyard.core.secrets import Masker

Place = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""
Path = tuple[str | None, ...]
"""A field: a place in which None stands for every item of a list."""

_LISTED = 3
_SHOWN_IN_FULL = 40


class Rule(Options):
    """What may differ in a field, and in the fields inside it."""

    abs: Annotated[float, Field(ge=0)] | None = None
    rel: Annotated[float, Field(ge=0)] | None = None
    """A share of the expected number."""
    ignore_case: bool = False
    trim: bool = False
    date: bool | Order = False
    ignore: bool = False

    def over(self, outer: "Rule") -> "Rule":
        """The outer rule with all that this one sets, be it only to `false`. A tolerance replaces the outer one."""
        own = self.model_dump(exclude_unset=True)
        return outer.model_copy(update=({"abs": None, "rel": None} if own.keys() & {"abs", "rel"} else {}) | own)


def defaults_in(rules: Mapping[str, Rule]) -> list[str]:
    """Each option that a rule sets to its default, which overrides a wider rule."""
    return sorted(
        f"{field}: {option}"
        for field, rule in rules.items()
        for option in rule.model_fields_set - rule.model_dump(exclude_defaults=True).keys()
    )


@dataclass(frozen=True)
class Mismatch:
    place: Place
    kind: Literal["missing", "wrong", "invented"]
    expected: Any
    found: Any
    note: str = ""

    def __str__(self) -> str:
        # Under its key, a password is known for one.
        key = next((step for step in reversed(self.place) if isinstance(step, str)), "")
        expected, found = (
            "nothing" if value is None else shown(*Masker().json({key: value}).values())
            for value in (self.expected, self.found)
        )
        note = f" ({self.note})" if self.note else ""
        return f"{name_of(self.place) or 'the output'} is {self.kind}: expected {expected}, found {found}{note}"


def described(mismatches: Collection[Mismatch]) -> str:
    listed = list(mismatches)
    more = f"; and {len(listed) - _LISTED} more" if len(listed) > _LISTED else ""
    return "; ".join(map(str, listed[:_LISTED])) + more


def name_of(place: Place | Path) -> str:
    """Such as `items[2].name`, or `items[*].name`."""
    steps = ("[*]" if s is None else f"[{s}]" if isinstance(s, int) else f".{s}" if s else '.""' for s in place)
    return "".join(steps).removeprefix(".")


def field_named(name: str) -> str:
    """A field that a suite names, as `name_of` spells it."""
    return "" if name == "*" else name.removeprefix("$").removeprefix(".").removesuffix("[*]").removesuffix(".*")


def fields_in(values: Iterable[Any]) -> set[str]:
    """The names of all the fields of these values, and of the objects around them."""
    paths = {path_of(place) for value in values for place in leaves(value)}
    return {name_of(path[:depth]) for path in paths for depth in range(len(path) + 1)}


def path_of(place: Place) -> Path:
    """A list of plain values is one field, so a path does not end in an item."""
    path = [None if isinstance(step, int) else step for step in place]
    while len(path) > 1 and path[-1] is None:
        path.pop()
    return tuple(path)


def leaves(value: Any, place: Place = ()) -> Iterator[Place]:
    """The places that hold a plain value, or an empty list or object."""
    if value and isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*place, step))
    elif place:
        yield place


@dataclass
class Comparer:
    rules: Mapping[str, Rule] = field(default_factory=dict)
    """By a field's name; the empty name is the whole value's."""
    unordered: Collection[str] = ()
    ignore_extra: bool = False
    exact: bool = False
    """Null is not the same as no key, and text is compared as it is stored. No rule is suggested."""
    explains: bool = True
    """Whether a mismatch gets a note, which costs more than finding it."""
    note_on_extra: str = ""
    """For a key that was not expected: how the check can be told to allow it."""
    _rules_by_path: dict[Path, Rule] = field(default_factory=dict)

    def rule(self, path: Path) -> Rule:
        """The field's own settings, over those of the fields around it."""
        if path not in self._rules_by_path:
            rule = Rule()
            for name in (name_of(path[:depth]) for depth in range(len(path) + 1)):
                rule = self.rules[name].over(rule) if name in self.rules else rule
            self._rules_by_path[path] = rule
        return self._rules_by_path[path]

    @cached_property
    def _quick(self) -> "Comparer":
        return replace(self, explains=False)

    def fits(self, expected: Any, found: Any, place: Place = ()) -> bool:
        return next(self._quick.mismatches(expected, found, place), None) is None

    def key_for(self, expected: Sequence[Any], place: Place = ()) -> Callable[[Any], Hashable]:
        """A key that is equal for two values whenever one fits the other, so that few pairs need comparing.

        It is made of the plain fields that all the expected values have, and that no rule lets differ by much.
        """
        shared = set.intersection(*(set(_plain_fields(value)) for value in expected)) if expected else set()
        rules = {inner: self.rule(path_of((*place, *inner))) for inner in shared}
        fields = [inner for inner, rule in rules.items() if not (rule.ignore or rule.date or _has_tolerance(rule))]

        def key(value: Any) -> Hashable:
            found = map(_plain_fields(value).get, fields)
            return tuple(comparable(each.strip(), True) if isinstance(each, str) else each for each in found)

        return key

    def mismatches(self, expected: Any, found: Any, place: Place = ()) -> Iterator[Mismatch]:
        rule = self.rule(path_of(place))
        if self._is_ignored(path_of(place)) or (expected is None and found is None):
            return
        if isinstance(expected, dict) and (isinstance(found, dict) or (found is None and expected and place)):
            yield from self._in_object(expected, found or {}, place)
        elif isinstance(expected, list) and isinstance(found, list):
            yield from self._in_list(expected, found, place)
        elif expected is None or found is None:
            yield Mismatch(place, "invented" if expected is None else "missing", expected, found)
        elif self.exact:
            if identity(expected) != identity(found):
                yield Mismatch(place, "wrong", expected, found, _where_texts_part(expected, found))
        elif not _same(expected, found, rule, place):
            yield Mismatch(place, "wrong", expected, found, _note(expected, found, rule) if self.explains else "")

    def _is_ignored(self, path: Path) -> bool:
        """With all that it holds: a field inside an ignored one may have a rule that says `ignore: false`."""
        if not self.rule(path).ignore:
            return False
        name = name_of(path)
        inside = (rule for inner, rule in self.rules.items() if not name or inner.startswith((f"{name}.", f"{name}[")))
        return not any("ignore" in rule.model_fields_set and not rule.ignore for rule in inside)

    def _in_object(self, expected: dict[str, Any], found: dict[str, Any], place: Place) -> Iterator[Mismatch]:
        for key in expected | found:
            inner, wanted, given = (*place, key), expected.get(key), found.get(key)
            if self.exact and wanted is given is None and (key in expected) != (key in found):
                yield Mismatch(inner, "missing" if key in expected else "invented", None, None, "a key that holds null")
            elif key in expected:
                yield from self.mismatches(wanted, given, inner)
            elif given is not None and not (self.ignore_extra or self.rule(path_of(inner)).ignore):
                yield Mismatch(inner, "invented", None, given, self.note_on_extra)

    def _in_list(self, expected: list[Any], found: list[Any], place: Place) -> Iterator[Mismatch]:
        pairs: list[tuple[int | None, int | None]] = list(zip_longest(range(len(expected)), range(len(found))))
        if name_of(path_of(place)) in self.unordered and not (place and isinstance(place[-1], int)):
            pairs = self._pairs(expected, found, (*place, 0))
        for wanted, given in pairs:
            if wanted is not None and given is not None:
                yield from self.mismatches(expected[wanted], found[given], (*place, wanted))
            elif wanted is not None:
                yield Mismatch((*place, wanted), "missing", expected[wanted], None)
            elif given is not None:
                yield Mismatch((*place, given), "invented", None, found[given])

    def _pairs(self, expected: list[Any], found: list[Any], place: Place) -> list[tuple[int | None, int | None]]:
        """Expected items with found ones: as many faultless pairs as there can be, and then the nearest first."""
        seats = paired(list(map(identity, expected)), list(map(identity, found)), lambda a, b: True)
        if (self.rules or self.ignore_extra) and len(seats) < len(expected):  # an equal item may be another's only fit
            seats = {}
        left, spare = _unseated(seats, expected, found)
        key = self.key_for([expected[wanted] for wanted in left], place)
        fitting = paired(
            [key(expected[wanted]) for wanted in left],
            [key(found[given]) for given in spare],
            lambda a, b: self.fits(expected[left[a]], found[spare[b]], place),
        )
        seats |= {left[a]: spare[b] for a, b in fitting.items()}
        left, spare = _unseated(seats, expected, found)
        faults = ((len(list(self._quick.mismatches(expected[a], found[b], place))), a, b) for a in left for b in spare)
        free = dict.fromkeys(spare)
        for _, wanted, given in sorted(faults):
            if wanted not in seats and given in free:
                seats[wanted] = given
                del free[given]
        return [*((wanted, seats.get(wanted)) for wanted in range(len(expected))), *((None, given) for given in free)]


def _unseated(seats: dict[int, int], expected: list[Any], found: list[Any]) -> tuple[list[int], list[int]]:
    return sorted(range(len(expected)) - seats.keys()), sorted(set(range(len(found))) - set(seats.values()))


def _plain_fields(value: Any, place: Place = ()) -> dict[Place, Any]:
    """The texts, numbers and booleans that are in no list."""
    if isinstance(value, dict):
        return {inner: each for key in value for inner, each in _plain_fields(value[key], (*place, key)).items()}
    return {} if value is None or isinstance(value, list) else {place: value}


def _has_tolerance(rule: Rule) -> bool:
    return (rule.abs, rule.rel) != (None, None)


def _same(expected: Any, found: Any, rule: Rule, place: Place = ()) -> bool:
    if identity(expected) == identity(found):
        return True
    if _has_tolerance(rule) and None not in (numbers := [_number(expected), _number(found)]):
        wanted, given = (number or Decimal() for number in numbers)
        return abs(given - wanted) <= max(Decimal(str(rule.abs or 0)), Decimal(str(rule.rel or 0)) * abs(wanted))
    if not (isinstance(expected, str) and isinstance(found, str)):
        return False
    if rule.date and (days := days_in(expected, _order(rule))):
        if len(days) > 1:
            raise SampleError(f"{name_of(place)}: the expected date {_ambiguous(expected)}")
        return days == days_in(found, _order(rule))
    if rule.trim:
        expected, found = expected.strip(), found.strip()
    return comparable(expected, rule.ignore_case) == comparable(found, rule.ignore_case)


def _number(value: Any) -> Decimal | None:
    """As a decimal, in which 10.01 is within 0.01 of 10."""
    written = number_in(value) if isinstance(value, str) else str(value) if type(value) in (int, float) else None
    try:
        return number if (number := Decimal(written or "")).is_finite() else None
    except InvalidOperation:
        return None


def _order(rule: Rule) -> Order | None:
    return None if isinstance(rule.date, bool) else rule.date


def _ambiguous(date: str) -> str:
    readings = " or ".join(map(iso, sorted(days_in(date))))
    return f"{date.strip()} could be {readings}; say which with `date: day_first` or `date: month_first`"


def _note(expected: Any, found: Any, rule: Rule) -> str:
    """Why two values that look alike are not, and the rule that would accept them."""
    if isinstance(expected, str) and isinstance(found, str):
        wanted, given = days_in(expected, _order(rule)), days_in(found, _order(rule))
        if wanted & given:
            unclear = expected if len(wanted) > 1 else found if len(given) > 1 else None
            return _ambiguous(unclear) if unclear else "`date: true` would accept it"
        for option in ("ignore_case", "trim"):
            if not wanted and _same(expected, found, rule.model_copy(update={option: True})):
                return f"`{option}: true` would accept it"
    elif _number(expected) is not None and _number(expected) == _number(found):
        return "one is text; `abs: 0` would read it as a number"
    return _where_texts_part(expected, found)


def _where_texts_part(expected: Any, found: Any) -> str:
    """Long texts are cut when shown, and may then look the same."""
    if isinstance(expected, str) and isinstance(found, str):
        shared = next((at for at, (a, b) in enumerate(zip_longest(expected, found)) if a != b), 0)
        return f"they differ from character {shared + 1}" * (shared > _SHOWN_IN_FULL)
    return ""
