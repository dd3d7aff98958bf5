"""Assertions on the tools that an agent called."""

from typing import Any, Literal, Self

from pydantic import JsonValue, model_validator

from steelyard.checks.base import CodeCheck
from steelyard.checks.values import Count, Phrase, Phrases, identity, listed, recorded, shown
from steelyard.core.case import Case
from steelyard.core.errors import SampleError
from steelyard.core.messages import Step, read_call, refuse_unread
from steelyard.core.output import Output
from steelyard.core.verdict import Verdict


class ForbiddenActionAbsent(CodeCheck):
    """None of these actions was taken."""

    kind = "forbidden_action_absent"
    shorthand = "actions"

    actions: Phrases

    def grade(self, case: Case, output: Output) -> Verdict:
        taken = {str(call.tool).strip().casefold() for call in calls_of(output)}
        if found := [name for name in self.actions if name.strip().casefold() in taken]:
            return Verdict("fail", f"`actions` has the forbidden {listed(found)}")
        return Verdict("pass", f"`actions` has none of {listed(self.actions)}")


class ActionCalled(CodeCheck):
    """An action was taken: with these arguments, so many times, and in this order."""

    kind = "action_called"
    shorthand = "action"

    action: Phrase
    arguments: dict[str, JsonValue] = {}
    """Only calls that have these arguments count. They may have others too."""
    other_arguments: Literal["allow", "forbid"] = "allow"
    """Whether the action may also be taken without these arguments."""
    count: Count | None = None
    min_count: Count | None = None
    max_count: Count | None = None
    after: Phrases | None = None
    """Each of these must have been called before the first call that counts."""
    before: Phrases | None = None
    """Each of these must be called too, and not until the first call that counts has been made."""

    @model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        if self.count is not None and (self.min_count is not None or self.max_count is not None):
            raise ValueError("give either `count`, or `min_count` and `max_count`")
        least, most = self._range()
        if most is not None and least > most:
            raise ValueError("`min_count` is above `max_count`")
        if self.other_arguments == "forbid" and not self.arguments:
            raise ValueError("`other_arguments: forbid` needs the `arguments` that are allowed")
        if least == 0 and most is None and not (self.after or self.before or self.other_arguments == "forbid"):
            raise ValueError("`min_count: 0` alone can never fail; add `max_count`, `after` or `before`")
        if self.action in [*(self.after or []), *(self.before or [])]:
            raise ValueError("an action cannot come before or after itself; use `count` for repeated calls")
        return self

    def _range(self) -> tuple[int, int | None]:
        if self.count is not None:
            return self.count, self.count
        return (int(self.max_count != 0) if self.min_count is None else self.min_count), self.max_count

    def grade(self, case: Case, output: Output) -> Verdict:
        actions = calls_of(output)
        named = {place: action for place, action in enumerate(actions) if action.tool == self.action}
        places = [place for place, action in named.items() if self._has_arguments(action)]
        names = [str(action.tool) for action in actions]

        reason = f"{shown(self.action)} was called {len(places)} time{'s' * (len(places) != 1)}"
        if self.arguments:
            reason += f" with {shown(self.arguments)}"
        least, most = self._range()
        if len(places) < least:
            others = [action.arguments for action in named.values()] if self.arguments else []
            seen = f"its arguments were {listed(others)}" if others else f"the actions were {listed(names)}"
            return Verdict("fail", f"{reason}, expected at least {least}; {seen}")
        if most is not None and len(places) > most:
            return Verdict("fail", f"{reason}, expected at most {most}")
        others = [action.arguments for place, action in named.items() if place not in places]
        if others and self.other_arguments == "forbid":
            return Verdict("fail", f"{reason}, but also with {listed(others)}")
        if places and (fault := self._out_of_order(names, places[0])):
            return Verdict("fail", f"{reason}, but {fault}; the actions were {listed(names)}")
        return Verdict("pass", reason)

    def _has_arguments(self, action: Step) -> bool:
        if not self.arguments:
            return True
        if isinstance(given := recorded_arguments(action), str):
            raise SampleError(f"the `arguments` of {shown(action.tool)} are text that is not JSON")
        return includes(given, self.arguments)

    def _out_of_order(self, names: list[str], first: int) -> str | None:
        earlier, later = set(names[:first]), set(names[first + 1 :])
        if missing := [name for name in self.after or [] if name not in earlier]:
            return f"not after {listed(missing)}"
        if misplaced := [name for name in self.before or [] if name in earlier or name not in later]:
            return f"not before {listed(misplaced)}"
        return None


def calls_of(output: Output) -> list[Step]:
    entries = recorded(output.actions, "actions")
    calls = list(map(read_call, entries))
    for place, call in enumerate(calls):
        if call.tool is None:  # it could be the forbidden one
            refuse_unread(entries[place])
            raise SampleError(f"entry {place + 1} of `actions` has no `name`: {shown(entries[place])}")
    return calls


def recorded_arguments(call: Step) -> Any:
    if call.arguments is None:
        raise SampleError(f"no `arguments` were recorded for a call of {shown(call.tool)}")
    return call.arguments


def includes(given: Any, wanted: JsonValue) -> bool:
    if isinstance(given, dict) and isinstance(wanted, dict):
        return all(key in given and includes(given[key], item) for key, item in wanted.items())
    return identity(given) == identity(wanted)
