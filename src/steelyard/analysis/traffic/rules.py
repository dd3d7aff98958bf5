"""What is compared in a log, and how far each measure may move."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from steelyard.analysis.document import errors_of, rate_of, unused_name
from steelyard.analysis.gate.unpaired import TrafficMeasure
from steelyard.analysis.measures import COST, LATENCY
from steelyard.analysis.traffic.result import Per
from steelyard.analysis.traffic.tally import SYSTEM, Key, Tally
from steelyard.core.settings import Gate
from steelyard.core.setup import CheckRecord
from steelyard.core.verdict import check_of

_USUAL_INCREASE = 0.25
"""How far cost and latency may grow, where the gate does not say."""


@dataclass(frozen=True, kw_only=True)
class Rules:
    suite: str
    gate: Gate
    checks: Mapping[str, CheckRecord]
    per: Per | None
    reference: str | None = None
    columns: Mapping[str, bool] = field(default_factory=dict)
    """The log's columns that were asked for, each with whether less is better."""
    edited: Collection[str] = ()
    """The checks of which a former version judged some of the kept rows."""


def measures_of(groups: Sequence[Tally], rules: Rules) -> dict[Key, TrafficMeasure]:
    """Name each measure as a run does, and give it its tolerance. Errors that never happened are left out."""
    gate, keys = rules.gate, {key for group in groups for key in group.sums}
    names = {key.source for key in keys if key.kind != "logged"} - {SYSTEM.source}
    increases = {COST.name: gate.max_cost_increase, LATENCY.name: gate.max_latency_increase}
    order = {name: at for at, name in enumerate(rules.checks)}
    found = {}
    for key in sorted(keys, key=lambda key: (order.get(check_of(key.source, order), len(order)), key[::-1])):
        name, cells = key.source, [group.sums[key].whole for group in groups if key in group.sums]
        check = None if key.kind == "logged" else rules.checks.get(check_of(name, rules.checks))
        advisory = bool(check and check.advisory)
        if key.kind == "errors":
            if any(cell.total for cell in cells) and (key == SYSTEM or name in rules.checks):
                name = errors_of(name, names)
                found[key] = TrafficMeasure(name, True, gate.tolerance, False, True, advisory, key != SYSTEM)
        elif key.kind == "passes":
            name = rate_of(name, names) if Key(name, "number") in keys else name
            found[key] = TrafficMeasure(name, True, gate.tolerance, advisory=advisory)
        elif check:
            own, lower = check.mean_rules.tolerance, check.mean_rules.lower_is_better
            found[key] = TrafficMeasure(
                name, False, gate.tolerance if own is None else own, own is None, lower, advisory
            )
        elif name in increases:
            allowed = increases[name]
            found[key] = TrafficMeasure(name, False, _USUAL_INCREASE if allowed is None else allowed, True, True)
        else:
            lower = rules.columns.get(name, False)
            found[key] = TrafficMeasure(unused_name(name, names), False, gate.tolerance, True, lower)
    return found
