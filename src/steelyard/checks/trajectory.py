"""An agent's tool calls, compared with those that the case expects."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import cache, partial
from itertools import islice
from typing import Any, Literal, Self

from steelyard.checks.actions import (
    ToolCheck,
    calls_of,
    includes,
    numbers_in_transcript,
    recorded_arguments,
    written_call,
)
from steelyard.checks.mismatches import Comparer, Rule, defaults_in, field_named, fields_in
from steelyard.checks.pairing import paired
from steelyard.checks.values import Names, identity, parse_json, shown
from steelyard.core.case import Case
from steelyard.core.errors import SampleError, suggest
from steelyard.core.messages import Step, read_call
from steelyard.core.options import Texts
from steelyard.core.output import Output
from steelyard.core.verdict import Verdict
from steelyard.core.words import counted

_NAMED = 3
_CALL_KEYS = {"name", "id", "type", "call_id"}

Calls = dict[int, Step]
"""By their number among all the calls, which is the one that reports show."""


class Trajectory(ToolCheck):
    """The calls are those in the case's `expected_actions`; skipped where it has none."""

    kind = "trajectory"
    shorthand = "match"
    answer_fields = ("expected_actions",)

    match: Literal["exact", "any_order", "in_order", "includes"] = "includes"
    """Unless it is written in the suite, a further call of an expected tool fails too."""
    arguments: Literal["exact", "subset", "ignore"] = "exact"
    only: Names | None = None
    """Calls of other tools are left out, on both sides."""
    rules: dict[str, Rule] = {}
    """What may differ, by argument: `amount` for every tool, `refund.amount` for one, or `*` for all."""
    unordered: Texts = []
    """The arguments that are lists whose items may come in any order."""
    allow_errors: bool = False
    """Whether a call that ended in an error can be an expected one."""

    @property
    def _allows_any_other_call(self) -> bool:
        return "match" in self.model_fields_set and self.match in ("includes", "in_order")

    def written_defaults(self) -> list[str]:
        return ["match"] * (self._allows_any_other_call and self.match == "includes") + defaults_in(self.rules)

    def tools(self) -> list[str]:
        return self.only or []

    @property
    def is_guard(self) -> bool:
        return True

    def for_cases(self, cases: Sequence[Case]) -> Self:
        """Refuses what would leave nothing to compare, and a rule for an argument that no case has."""
        lists = []
        for case in cases:
            with suppress(SampleError):  # `grade` reports it
                lists.append(_expected(case.metadata.get("expected_actions")))
        calls = [call for each in lists for call in each]
        expected = {str(call.tool) for call in calls}
        if lists and not calls and self._allows_any_other_call:
            raise ValueError(f"no case expects a call, so `match: {self.match}` would pass any. Remove `match`.")
        if self.only and expected and expected.isdisjoint(self.only):
            doubted = [tool for tool in self.only if tool not in self.real_names]
            if self._allows_any_other_call or any(get_close_matches(tool, expected, cutoff=0.85) for tool in doubted):
                raise ValueError(f"no case expects a tool that `only` names. {suggest(self.only[0], expected)}")
        if (self.rules or self.unordered) and self.arguments == "ignore":
            raise ValueError("`rules` and `unordered` are for arguments, which `arguments: ignore` does not compare")
        if named := [*(name for name, rule in self.rules.items() if not rule.ignore), *self.unordered]:
            known = fields_in(each for call in calls for each in (call.arguments, {str(call.tool): call.arguments}))
            for name in named:
                if known and field_named(name) not in known:
                    raise ValueError(f"no expected call has the argument `{name}`. {suggest(name, known - {''})}")
        return self

    def grade(self, case: Case, output: Output) -> Verdict:
        if (written := case.metadata.get("expected_actions")) is None:
            return Verdict("skipped", "the case has no `expected_actions`")
        expected, first = _expected(written), self._first_number(output)
        wanted, made = list(self._kept(expected).values()), self._kept(calls_of(output), first)
        done = {number: call for number, call in made.items() if not call.failed or self.allow_errors or self.negate}
        arguments = _Arguments(self)
        served = arguments.pairs(wanted, done)
        missing = [call for place, call in enumerate(wanted) if place not in served]
        spare = {number: made[number] for number in sorted(made.keys() - served.values())}

        faults, wrong, absent = [], [], []
        for place, call in enumerate(missing):
            near = {number: other for number, other in spare.items() if other.tool == call.tool}
            if place < _NAMED:
                nearest, fault = arguments.shortfall(call, near)
                faults.append(fault)
            else:  # these are only counted, so any call of the tool stands for the nearest
                nearest = next(iter(near), None)
            if nearest is None:
                absent.append(written_call(call))
            else:
                wrong.append(nearest)
                del spare[nearest]
        extra = self._extra(spare, expected, arguments)
        faults += [f"extra call {number}, {written_call(call)}" for number, call in islice(extra.items(), _NAMED)]
        if not faults and self.match in ("exact", "in_order") and (late := arguments.first_out_of_order(wanted, done)):
            order = ", ".join(str(call.tool) for call in made.values())
            faults = [f"{written_call(late)} is out of order; the calls were {order}"]
            wrong = [served[wanted.index(late)]]

        def marked(numbers: Iterable[int]) -> tuple[int, ...]:
            return numbers_in_transcript(output, (number - first for number in numbers))

        if not faults:
            reason = f"{counted(len(wanted), 'expected call')} found among the {len(made)} made"
            return Verdict("pass", reason, calls=marked(served.values()) if self.negate else ())
        unnamed = len(missing) + len(extra) - _NAMED
        reason = "; ".join(faults[:_NAMED] + [f"and {unnamed} more"] * (unnamed > 0))
        return Verdict("fail", reason, calls=marked([*wrong, *extra]), missing_calls=tuple(absent))

    def _first_number(self, output: Output) -> int:
        """A transcript may begin with the calls in the case's own chat."""
        in_transcript = sum(step.kind == "call" for step in output.steps) if self.turn is None else 0
        return 1 + max(in_transcript - len(output.actions or ()), 0)

    def _kept(self, calls: list[Step], first: int = 1) -> Calls:
        return {place: call for place, call in enumerate(calls, first) if self.only is None or call.tool in self.only}

    def _extra(self, spare: Calls, expected: list[Step], arguments: "_Arguments") -> Calls:
        """Of the calls that were not expected, those that fail the check."""
        if self._allows_any_other_call:
            return {}
        if self.match != "includes" or not expected:
            return spare
        tools = self.only or {call.tool for call in expected}

        def was_tried_again(call: Step) -> bool:
            return call.failed and any(arguments.serves(call, each) for each in expected)

        return {number: call for number, call in spare.items() if call.tool in tools and not was_tried_again(call)}


class _Arguments:
    """Compares calls with expected ones, by a check's `arguments`, `rules` and `unordered`."""

    def __init__(self, check: Trajectory) -> None:
        self._check = check
        self._has_rules = bool(check.rules or check.unordered)
        self._comparer = cache(partial(_comparer_for, check))

    def serves(self, call: Step, expected: Step) -> bool:
        if call.tool != expected.tool:
            return False
        if self._check.arguments == "ignore" or expected.arguments is None:
            return True
        given = recorded_arguments(call)
        if self._has_rules:
            return self._comparer(call.tool).fits(expected.arguments, given)
        if self._check.arguments == "subset":
            return includes(given, expected.arguments)
        return identity(given) == identity(expected.arguments)

    def pairs(self, wanted: list[Step], made: Calls) -> dict[int, int]:
        """By an expected call's place, the number of the call that serves it."""
        numbers, calls = list(made), list(made.values())
        keys = {}
        for tool in {call.tool for call in wanted}:
            compared = [call.arguments for call in wanted if call.tool == tool and self._check.arguments != "ignore"]
            keys[tool] = self._comparer(tool).key_for(compared)
            if compared and None not in compared:  # a call with no recorded arguments may be an expected one
                for call in calls:
                    if call.tool == tool:
                        recorded_arguments(call)

        def key(call: Step) -> Hashable:
            return call.tool, call.tool in keys and keys[call.tool](call.arguments)

        seats = paired(list(map(key, wanted)), list(map(key, calls)), lambda a, b: self.serves(calls[b], wanted[a]))
        return {place: numbers[given] for place, given in seats.items()}

    def first_out_of_order(self, wanted: list[Step], made: Calls) -> Step | None:
        later = iter(made.values())
        return next((expected for expected in wanted if not any(self.serves(call, expected) for call in later)), None)

    def shortfall(self, expected: Step, near: Calls) -> tuple[int | None, str]:
        """The number of the call in `near` that came nearest to an expected one, and why that is still missing."""
        if not near:
            return None, f"missing call {written_call(expected)}"
        faults = {number: list(self._differences(call, expected)) for number, call in near.items()}
        number = min(faults, key=lambda number: len(faults[number]))
        if not faults[number]:
            return number, f"call {number}, {expected.tool}, ended in an error"
        return number, f"call {number}, {expected.tool}, differs: {', '.join(faults[number][:_NAMED])}"

    def _differences(self, call: Step, expected: Step) -> Iterator[str]:
        if self.serves(call, expected):
            return iter(())
        if self._has_rules:
            return map(str, self._comparer(call.tool).mismatches(expected.arguments, call.arguments))
        return _differences(call.arguments, expected.arguments, "", self._check.arguments == "subset")


def _comparer_for(check: Trajectory, tool: str | None) -> Comparer:
    def own(name: str) -> str:
        return field_named(name.removeprefix(f"{tool}."))

    rules: dict[str, Rule] = {}
    for name in sorted(check.rules, key=lambda name: name.startswith(f"{tool}.")):  # a tool's own rule wins
        rules[own(name)] = check.rules[name].over(rules.get(own(name), Rule()))
    return Comparer(rules, set(map(own, check.unordered)), ignore_extra=check.arguments == "subset")


def _expected(written: Any) -> list[Step]:
    if isinstance(written, str):  # a table's cell
        with suppress(ValueError):
            written = parse_json(written)
    if not isinstance(written, list) or not all(isinstance(entry, str | dict) for entry in written):
        raise SampleError(f"`expected_actions` is {shown(written)}; write a list of names or of {{name, arguments}}")
    calls = list(map(read_call, written))
    for place, (entry, call) in enumerate(zip(written, calls, strict=True), 1):
        # Arguments under a misspelt key would be compared with nothing.
        is_misspelt = (
            isinstance(entry, dict) and call.arguments is None and any(map(entry.get, entry.keys() - _CALL_KEYS))
        )
        if call.tool is None or is_misspelt:
            raise SampleError(f"entry {place} of `expected_actions` is {shown(entry)}; write {{name, arguments}}")
    return calls


def _differences(given: Any, wanted: Any, path: str, subset: bool) -> Iterator[str]:
    if isinstance(given, dict) and isinstance(wanted, dict):
        for key in wanted | ({} if subset else given):
            name = f"{path}.{key}" if path else key
            if key not in given:
                yield f"`{name}` is absent, expected {shown(wanted[key])}"
            elif key not in wanted:
                yield f"`{name}` was not expected"
            else:
                yield from _differences(given[key], wanted[key], name, subset)
    elif isinstance(given, list) and isinstance(wanted, list) and len(given) == len(wanted):
        for index, (one, other) in enumerate(zip(given, wanted, strict=True)):
            yield from _differences(one, other, f"{path}[{index}]", False)
    elif isinstance(given, list) and isinstance(wanted, list):
        yield f"`{path}` has {counted(len(given), 'item')}, expected {len(wanted)}"
    elif identity(given) != identity(wanted):
        yield f"`{path or 'arguments'}` is {shown(given)}, expected {shown(wanted)}"
