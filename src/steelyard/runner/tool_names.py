"""A check that forbids or limits a tool can never fail if it misspells the tool's name."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain
from typing import Any

from steelyard.checks.actions import ActionCalled, ForbiddenActionAbsent
from steelyard.checks.base import Check
from steelyard.checks.trajectory import Trajectory
from steelyard.config.plan import Plan
from steelyard.core.messages import read_call
from steelyard.core.run import RunWarning
from steelyard.core.words import some


@dataclass(frozen=True)
class ToolNames:
    """The tools that a suite's checks name, and those that are known to exist. Secrets in them are masked."""

    named: list[tuple[str, bool]]
    """Each with whether its check ignores the case of letters."""
    known: list[str]
    """Those that the system called or was offered, and those that a case expects."""
    offered: bool
    """The prompt lists its tools, so no other can be called."""

    @classmethod
    def of(cls, plan: Plan, actions: Iterable[Any]) -> "ToolNames | None":
        """`actions` holds each attempt's calls. It is read only if a check names a tool; otherwise this is None."""
        checks, mask = [*plan.checks.shared, *chain(*plan.checks.own.values())], plan.masker.text
        named = [(mask(tool), isinstance(each, ForbiddenActionAbsent)) for each in checks for tool in _tools_of(each)]
        if not named:
            return None
        form = plan.suite.system.form
        offered = _tools_in(form.prompts().get("tools")) if form else set()
        lists = chain(actions, (case.metadata.get("expected_actions") for case in plan.cases))
        known = offered.union(tool for calls in lists for tool in _tools_in(calls))
        return cls(list(dict.fromkeys(named)), sorted(map(mask, known)), bool(offered))

    @classmethod
    def joined(cls, shards: Sequence["ToolNames"]) -> "ToolNames":
        return cls(shards[0].named, sorted({tool for each in shards for tool in each.known}), shards[0].offered)

    def warnings(self) -> Iterator[RunWarning]:
        """A forbidden tool is rightly never called, so a name is doubted only if it is like another, or not offered."""
        folded = {tool.strip().casefold() for tool in self.known}
        doubts = {}
        for tool, any_case in self.named:
            if tool in self.known or (any_case and tool.strip().casefold() in folded):
                continue
            if like := _like(tool, self.known):
                doubts[tool] = f"'{tool}' (did you mean '{like}'?)"
            elif self.offered:
                doubts[tool] = f"'{tool}' (not among the prompt's tools)"
        if doubts:
            message = f"A check names a tool that was never called: {some(list(doubts.values()))}."
            yield RunWarning("unknown_tool", f"{message} If the name is wrong, the check guards nothing.")


def _tools_in(calls: Any) -> set[str]:
    listed = calls if isinstance(calls, list) else []
    return {tool for call in listed if isinstance(call, str | dict) and (tool := read_call(call).tool)}


def _tools_of(check: Check) -> list[str]:
    if isinstance(check, ActionCalled):
        return [check.action]
    if isinstance(check, ForbiddenActionAbsent):
        return check.actions
    return check.only or [] if isinstance(check, Trajectory) else []


def _like(tool: str, known: Collection[str]) -> str | None:
    """A server may put its name before a tool's. Slips spare the first letter, unlike `get_order` and `set_order`."""
    bare = {re.split(r"__|[.:/]", name)[-1].casefold(): name for name in sorted(known)}
    rivals = [name for name in bare if name[:1] == tool[:1].casefold()]
    return next((bare[name] for name in get_close_matches(tool.casefold(), rivals, cutoff=0.8)), None)
