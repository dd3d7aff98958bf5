"""A check that forbids or limits a tool can never fail if it misspells the tool's name."""

import re
from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches
from typing import Any

from steelyard.checks.actions import ActionCalled, ForbiddenActionAbsent
from steelyard.checks.base import Check
from steelyard.checks.trajectory import Trajectory
from steelyard.config.plan import Plan
from steelyard.core.messages import read_call
from steelyard.core.run import RunWarning
from steelyard.core.words import some


def unknown_tools(plan: Plan, called: Iterable[str]) -> Iterator[RunWarning]:
    """A forbidden tool is rightly never called, so its name is doubted only beside a like one, or a prompt's tools."""
    checks = [*plan.checks.shared, *(check for own in plan.checks.own.values() for check in own)]
    if not (named := [(tool, check) for check in checks for tool in _tools_of(check)]):
        return
    form = plan.suite.system.form
    offered = tools_in(form.prompts().get("tools")) if form else set()
    known = offered.union(called, *(tools_in(case.metadata.get("expected_actions")) for case in plan.cases))
    folded = {tool.strip().casefold() for tool in known}
    doubts = {}
    for tool in dict.fromkeys(
        tool
        for tool, check in named
        if tool not in known and not (isinstance(check, ForbiddenActionAbsent) and tool.strip().casefold() in folded)
    ):
        if like := _like(tool, known):
            doubts[tool] = f"'{tool}' (did you mean '{like}'?)"
        elif offered:
            doubts[tool] = f"'{tool}' (not among the prompt's tools)"
    if doubts:
        message = f"A check names a tool that was never called: {some(list(doubts.values()))}."
        yield RunWarning("unknown_tool", plan.masker.text(f"{message} If the name is wrong, the check guards nothing."))


def tools_in(calls: Any) -> set[str]:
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
