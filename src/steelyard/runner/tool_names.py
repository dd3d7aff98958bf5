"""Finding the tools and arguments that a suite misspells. A check that forbids or limits one could never fail."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import chain
from typing import Any

from steelyard.analysis.gate.guards import CANNOT_FAIL
from steelyard.checks.actions import ActionCalled, ForbiddenActionAbsent, ToolCheck, is_named
from steelyard.checks.spelling import is_slip, is_slip_for_tool, words_of
from steelyard.config.plan import Plan
from steelyard.core.messages import Step, read_call
from steelyard.core.run import RunWarning
from steelyard.core.words import some

Arguments = dict[str, dict[str, str]]
"""By tool, the paths of its arguments. Each has the path under which a check looks for its value, if any does."""


@dataclass(frozen=True)
class Named:
    """A tool that a check names, or one of its arguments."""

    tool: str
    argument: str | None
    is_pattern: bool
    """It is matched in any letter case, and may have wildcards."""
    is_guard: bool
    """Its check gates, and passes if nothing has this name."""
    never_called: bool
    """It is forbidden in every case, so the cases that a run left out would not show it to be real."""


@dataclass(frozen=True)
class ToolNames:
    """The names that a suite's checks use, and those that are known to be real. Secrets in them are masked."""

    named: list[Named]
    known: Arguments
    """What the system called or was offered, and what a case expects."""
    offered: bool
    """The prompt lists its tools, so no other can be called."""

    @classmethod
    def of(cls, plan: Plan, actions: Iterable[Any]) -> "ToolNames | None":
        """`actions` holds each attempt's calls. It is read only if a check names a tool; otherwise this is None."""
        checks = [check for check in plan.checks if isinstance(check, ToolCheck)]
        if not (named := list(dict.fromkeys(_named_by(checks, plan)))):
            return None
        sought = {
            (check.action, str(value)): path
            for check in checks
            if isinstance(check, ActionCalled)
            for path, value in _by_path(check.arguments)
            if type(value) in (str, int) and len(str(value)) > 2  # a shorter value may be there by chance
        }
        form, mask = plan.suite.system.form, plan.masker.text
        offered = list(_offered(form.prompts().get("tools") if form else None))
        lists = chain(actions, (case.metadata.get("expected_actions") for case in plan.cases))
        with_arguments = {name.tool for name in named if name.argument}
        known: Arguments = {}
        for call in chain(offered, chain.from_iterable(map(_calls_in, lists))):
            paths = known.setdefault(tool := mask(str(call.tool)), {})
            for path, value in _by_path(call.arguments) if tool in with_arguments else ():
                paths[mask(path)] = paths.get(mask(path)) or mask(sought.get((tool, str(value)), ""))
        return cls(named, known, bool(offered))

    @classmethod
    def joined(cls, shards: Sequence["ToolNames"]) -> "ToolNames":
        known: Arguments = {}
        for tool, paths in (entry for shard in shards for entry in shard.known.items()):
            known[tool] = paths | known.get(tool, {}) | {path: other for path, other in paths.items() if other}
        return replace(shards[0], known=known)

    def warnings(self, *, narrowed: bool) -> Iterator[RunWarning]:
        """A forbidden tool is rightly never called. So only a slip for a real name gives `cannot_fail`."""
        slips, doubts = {}, {}
        for name in self.named:
            if self._is_known(name):
                continue
            written = f"'{name.tool}'" if name.argument is None else f"the argument '{name.argument}' of {name.tool}"
            real = self._slip_for(name)
            if real and name.is_guard and (name.never_called or not narrowed):
                slips[written] = f"{written} (did you mean '{real}'?)"
            elif like := real or self._like(name):
                doubts[written] = f"{written} (did you mean '{like}'?)"
            elif name.argument:
                doubts[written] = written
            elif self.offered:
                doubts[written] = f"{written} (not among the prompt's tools)"
        advice = "Correct the name or, if it is right, list it under the check's `real_names`."
        if slips:
            yield RunWarning(CANNOT_FAIL, f"A check cannot fail: no call has {some(list(slips.values()))}. {advice}")
        if doubts := {written: doubt for written, doubt in doubts.items() if written not in slips}:
            yield RunWarning("unknown_tool", f"A check names what no call had: {some(list(doubts.values()))}. {advice}")

    def _is_known(self, name: Named) -> bool:
        if name.argument is not None:  # nothing is known of the arguments of a tool that was never called with any
            return name.argument in (self.known.get(name.tool) or [name.argument])
        return any(is_named(tool, name.tool) for tool in self.known) if name.is_pattern else name.tool in self.known

    def _slip_for(self, name: Named) -> str | None:
        """The real name that was most likely meant. For an argument, `order` is a slip for `order_id` too."""
        if name.argument is None:
            return next((tool for tool in sorted(self.known) if is_slip_for_tool(name.tool, tool)), None)
        words = set(words_of(name.argument))
        for path, holds_value_of in sorted(self.known[name.tool].items()):
            others = set(words_of(path))
            is_part = (words <= others or others <= words) and not name.argument.startswith(f"{path}.")
            if is_part or holds_value_of == name.argument or is_slip(name.argument, path):
                return path
        return None

    def _like(self, name: Named) -> str | None:
        """A tool whose name is similar, but may well be another's. `get_order` and `set_order` surely are."""
        rivals = {tool.casefold(): tool for tool in self.known if tool[:1].casefold() == name.tool[:1].casefold()}
        close = get_close_matches(name.tool.casefold(), rivals, cutoff=0.8) if name.argument is None else []
        return rivals[close[0]] if close else None


def _named_by(checks: list[ToolCheck], plan: Plan) -> Iterator[Named]:
    mask, shared = plan.masker.text, {check.name for check in plan.checks.shared}
    vouched_for = "unknown_tool" in plan.suite.warnings.silence
    for check in checks:
        is_pattern = isinstance(check, ForbiddenActionAbsent)
        is_guard = check.is_guard and not (check.advisory or vouched_for)
        never_called = check.bans and check.name in shared and not check.tags and check.turn is None
        for tool in check.tools():
            if tool not in check.real_names:
                yield Named(mask(tool), None, is_pattern, is_guard, never_called)
        if isinstance(check, ActionCalled) and check.is_guard:
            for path, _ in _by_path(check.arguments):
                if not any(f"{path}.".startswith(f"{real}.") for real in check.real_names):
                    yield Named(mask(check.action), mask(path), False, is_guard, False)


def _by_path(arguments: Any, outer: str = "") -> Iterator[tuple[str, Any]]:
    """Each argument at any depth, with its dotted path."""
    for key, value in arguments.items() if isinstance(arguments, dict) else ():
        yield outer + key, value
        yield from _by_path(value, f"{outer}{key}.")


def _calls_in(calls: Any) -> Iterator[Step]:
    entries = (entry for entry in (calls if isinstance(calls, list) else ()) if isinstance(entry, str | dict))
    return (call for call in map(read_call, entries) if call.tool)


def _offered(tools: Any) -> Iterator[Step]:
    """A prompt's tools, each as a call with all the arguments that its schema lists."""

    def arguments(schema: Any) -> dict[str, Any] | None:
        listed = schema.get("properties") if isinstance(schema, dict) else None
        return {name: arguments(inner) for name, inner in listed.items()} if isinstance(listed, dict) else None

    for entry in tools if isinstance(tools, list) else ():
        tool = entry.get("function", entry)
        yield Step("call", tool=tool["name"], arguments=arguments(tool.get("parameters") or tool.get("input_schema")))
