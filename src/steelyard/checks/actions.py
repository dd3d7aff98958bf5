"""Assertions on the tools that an agent called."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any, Literal, Self

from pydantic import JsonValue, model_validator

from steelyard.checks.base import CodeCheck
from steelyard.checks.values import Count, Names, Phrase, Phrases, identity, listed, plain_number, recorded, shown
from steelyard.core.case import Case, as_text
from steelyard.core.errors import SampleError
from steelyard.core.messages import Step, read_call, refuse_unread
from steelyard.core.options import Texts
from steelyard.core.output import Output
from steelyard.core.verdict import Verdict


class ToolCheck(CodeCheck):
    """A check that names tools. `runner/tool_names.py` holds those names against the real ones."""

    real_names: Texts = []
    """Tools and arguments that are spelt right, although they look like slips for others."""

    def definition(self) -> dict[str, Any]:
        return {option: value for option, value in super().definition().items() if option != "real_names"}

    @abstractmethod
    def tools(self) -> list[str]:
        """Those that it names."""

    @property
    @abstractmethod
    def is_guard(self) -> bool:
        """Whether it would pass every output if a name in it were misspelt."""

    @property
    def bans(self) -> bool:
        """Whether any call of its tools fails it."""
        return False


class ForbiddenActionAbsent(ToolCheck):
    """None of these actions was taken, or even attempted."""

    kind = "forbidden_action_absent"
    shorthand = "actions"

    actions: Names
    """Names, or patterns such as `delete_*`."""

    def tools(self) -> list[str]:
        return self.actions

    @property
    def is_guard(self) -> bool:
        return not self.negate

    @property
    def bans(self) -> bool:
        return self.is_guard

    def grade(self, case: Case, output: Output) -> Verdict:
        taken = [str(call.tool) for call in calls_of(output)]
        if found := [tool for tool in dict.fromkeys(taken) if any(is_named(tool, pattern) for pattern in self.actions)]:
            calls = numbers_in_transcript(output, (place for place, tool in enumerate(taken) if tool in found))
            return Verdict("fail", f"`actions` has the forbidden {listed(found)}", calls=calls)
        missing = (" or ".join(self.actions),) if self.negate else ()
        return Verdict("pass", f"`actions` has none of {listed(self.actions)}", missing_calls=missing)


def is_named(tool: str, pattern: str) -> bool:
    """In any letter case. `*` stands for any characters and `?` for one; a bracket is only a bracket."""
    return fnmatchcase(tool.strip().casefold(), pattern.strip().casefold().replace("[", "[[]"))


class ActionCalled(ToolCheck):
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
    allow_errors: bool = False
    """Whether a call that ended in an error counts as made. Toward `max_count` it always does."""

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
        if self.is_guard and "*" in self.action:
            raise ValueError("`action` is one tool's name; to forbid a pattern, use `forbidden_action_absent`")
        if self.action in [*(self.after or []), *(self.before or [])]:
            raise ValueError("an action cannot come before or after itself; use `count` for repeated calls")
        return self

    def _range(self) -> tuple[int, int | None]:
        if self.count is not None:
            return self.count, self.count
        return (int(self.max_count != 0) if self.min_count is None else self.min_count), self.max_count

    def tools(self) -> list[str]:
        return [self.action]

    @property
    def is_guard(self) -> bool:
        return (self._range()[0] == 0) != self.negate

    @property
    def bans(self) -> bool:
        return self._forbids_the_call and not self.arguments

    @property
    def _forbids_the_call(self) -> bool:
        return self._range() == ((1, None) if self.negate else (0, 0))

    def grade(self, case: Case, output: Output) -> Verdict:
        actions = calls_of(output)
        named = {place: action for place, action in enumerate(actions) if action.tool == self.action}
        tried = [place for place, action in named.items() if self._has_arguments(action)]
        done = [place for place in tried if self._is_done(actions[place])]
        names = [str(action.tool) for action in actions]

        reason = f"{shown(self.action)} was called {len(tried)} time{'s' * (len(tried) != 1)}"
        if self.arguments:
            reason += f" with {shown(self.arguments)}"
        if errors := len(tried) - len(done):
            reason += f" ({errors} ended in an error)"

        def fail(why: str, places: Iterable[int], *missing: str) -> Verdict:
            calls = numbers_in_transcript(output, places)
            return Verdict("fail", f"{reason}, {why}", calls=calls, missing_calls=missing)

        least, most = self._range()
        if len(done) < least:
            others = [action.arguments for action in named.values()] if self.arguments else []
            seen = f"its arguments were {listed(others)}" if others else f"the actions were {listed(names)}"
            wanted = written_call(Step("call", tool=self.action, arguments=self.arguments))
            return fail(f"expected at least {least}; {seen}", named.keys() - done, wanted)
        if most is not None and len(made := done if self.count else tried) > most:  # `count: 1` allows for a retry
            return fail(f"expected at most {most}", made[most:])
        others = [action.arguments for place, action in named.items() if place not in tried]
        if others and self.other_arguments == "forbid":
            return fail(f"but also with {listed(others)}", named.keys() - tried)
        if tried and (fault := self._out_of_order(actions[: tried[0]], actions[tried[0] + 1 :])):
            absent = [name for name in (*(self.after or ()), *(self.before or ())) if name not in names]
            return fail(f"but {fault}; the actions were {listed(names)}", tried[:1], *absent)
        return Verdict("pass", reason, calls=numbers_in_transcript(output, tried) if self.negate else ())

    def _is_done(self, call: Step) -> bool:
        """Negated, the check forbids the call, and an attempt is enough."""
        return not call.failed or self.allow_errors or self.negate

    def _has_arguments(self, action: Step) -> bool:
        if not self.arguments:
            return True
        if isinstance(given := recorded_arguments(action), str):
            raise SampleError(f"the `arguments` of {shown(action.tool)} are text that is not JSON")
        if self._forbids_the_call:  # to forbid order 1001 is to forbid order "1001"
            return includes(_as_texts(given), _as_texts(self.arguments))
        return includes(given, self.arguments)

    def _out_of_order(self, earlier: list[Step], later: list[Step]) -> str | None:
        done_earlier, done_later = ({call.tool for call in calls if self._is_done(call)} for calls in (earlier, later))
        if missing := [name for name in self.after or [] if name not in done_earlier]:
            return f"not after {listed(missing)}"
        tried_earlier = {call.tool for call in earlier}
        if misplaced := [name for name in self.before or [] if name in tried_earlier or name not in done_later]:
            return f"not before {listed(misplaced)}"
        return None


def _as_texts(value: Any) -> Any:
    """With each number and boolean written out."""
    if isinstance(value, dict):
        return {key: _as_texts(item) for key, item in value.items()}
    return list(map(_as_texts, value)) if isinstance(value, list) else plain_number(as_text(value))


def calls_of(output: Output) -> list[Step]:
    entries = recorded(output.actions, "actions")
    calls = list(map(read_call, entries))
    for place, call in enumerate(calls):
        if call.tool is None:  # it could be the forbidden one
            refuse_unread(entries[place])
            raise SampleError(f"entry {place + 1} of `actions` has no `name`: {shown(entries[place])}")
    return calls


def numbers_in_transcript(output: Output, places: Iterable[int]) -> tuple[int, ...]:
    """Find these entries of `actions`, counted from 0, among the transcript's calls, counted from 1.

    Each tool's calls are matched from the end, since a transcript may begin with earlier turns or the case's own chat.
    """
    numbers = defaultdict(list)
    for number, step in enumerate((step for step in output.steps if step.kind == "call"), 1):
        numbers[step.tool].append(number)
    last_first = reversed(list(enumerate(map(read_call, output.actions or ()))))
    found = {place: numbers[call.tool].pop() for place, call in last_first if numbers[call.tool]}
    return tuple(sorted(found[place] for place in places if place in found))


def written_call(call: Step) -> str:
    return f"{call.tool} {shown(call.arguments)}" if call.arguments else str(call.tool)


def recorded_arguments(call: Step) -> Any:
    if call.arguments is None:
        raise SampleError(f"no `arguments` were recorded for a call of {shown(call.tool)}")
    return call.arguments


def includes(given: Any, wanted: JsonValue) -> bool:
    if isinstance(given, dict) and isinstance(wanted, dict):
        return all(key in given and includes(given[key], item) for key, item in wanted.items())
    return identity(given) == identity(wanted)
