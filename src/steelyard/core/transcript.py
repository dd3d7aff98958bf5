"""The texts behind a run's figures."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from steelyard.core.calls import Call
from steelyard.core.case import Case
from steelyard.core.output import Output
from steelyard.core.verdict import Verdict, check_of, with_parts_listed


@dataclass(frozen=True)
class Attempt:
    """One repeat of one case in full: what the system gave, and what each check said of it."""

    repeat: int
    output: Output
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    """By check. A verdict's parts are taken out of it, and follow it under NAME.PART."""
    system_calls: list[Call] = field(default_factory=list)
    judge_calls: dict[str, list[Call]] = field(default_factory=dict)
    replayed: bool = False

    def __post_init__(self) -> None:
        if any(verdict.parts for verdict in self.verdicts.values()):
            object.__setattr__(self, "verdicts", with_parts_listed(self.verdicts))

    def with_verdicts(self, new: Mapping[str, Verdict], checks: Sequence[str]) -> "Attempt":
        """With a verdict for each of `checks`, in that order: the new one, or else the one it had, with its parts."""
        given: dict[str, dict[str, Verdict]] = {check: {check: new[check]} if check in new else {} for check in checks}
        for name, verdict in self.verdicts.items():
            if (check := check_of(name, given)) in given and check not in new:
                given[check][name] = verdict
        return replace(self, verdicts={name: verdict for each in given.values() for name, verdict in each.items()})


@dataclass(frozen=True)
class Transcript:
    """A case with its attempts, as the store gives them back: secrets are masked."""

    case: Case
    attempts: list[Attempt]


def with_calls(repeat: int, output: Output, calls: Sequence[Call] = ()) -> Attempt:
    """An attempt whose output and calls agree: a system may report its model, tokens and cost in either."""
    if not calls:
        answered = output.error is None or output.model is not None
        return Attempt(repeat, output, system_calls=[Call(output.model, output.tokens, output.cost)] * answered)
    noted = {
        "model": calls[-1].model,
        "tokens": _total([call.tokens for call in calls]),
        "cost": _total([call.cost for call in calls]),
        "latency": _total([call.latency for call in calls]),
    }
    missing: dict[str, Any] = {name: value for name, value in noted.items() if getattr(output, name) is None}
    if len(calls) == 1 and (output.model or output.cost is not None):
        [call] = calls
        call = call if output.cost is None else replace(call, cost=output.cost, bill=None)
        calls = [replace(call, model=call.model or output.model)]
    return Attempt(repeat, replace(output, **missing), system_calls=list(calls))


def with_costs(attempt: Attempt, calls: list[Call]) -> Attempt:
    """The attempt with its system's calls priced anew. A cost that the system reported itself stays."""
    if calls == attempt.system_calls:
        return attempt
    before, now = (_total([call.cost for call in each]) for each in (attempt.system_calls, calls))
    cost = attempt.output.cost
    is_their_sum = cost is None or (before is not None and math.isclose(cost, before, abs_tol=1e-12))
    output = replace(attempt.output, cost=now) if is_their_sum and now != before else attempt.output
    return replace(attempt, output=output, system_calls=calls)


def _total(amounts: list[float | None]) -> float | None:
    return None if None in amounts else sum(filter(None, amounts))
