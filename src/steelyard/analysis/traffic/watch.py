"""The decision on a log, and the figures of each of its groups."""

from collections.abc import Mapping, Sequence

from steelyard.analysis.document import Decision, exit_code_of
from steelyard.analysis.gate.unpaired import TrafficMeasure
from steelyard.analysis.traffic.looks import Look, looks_at
from steelyard.analysis.traffic.obstacles import flaw_in, not_compared, obstacles_to
from steelyard.analysis.traffic.result import Drop, Figure, Group, Monitoring
from steelyard.analysis.traffic.rules import Rules, measures_of
from steelyard.analysis.traffic.tally import Key, Tally


def watch(groups: Sequence[Tally], rules: Rules, left_out: Mapping[str, str], obstacles: Sequence[str]) -> Monitoring:
    """Decide on the groups, which are in order of time if they are periods. `obstacles` are those known already."""
    measures = measures_of(groups, rules)
    looks = list(looks_at(groups, measures, rules))
    if rules.per:  # a job that runs early on Monday must still be told of the week that has just ended
        ended = max((at for at, look in enumerate(looks) if not look.tally.unfinished), default=0)
        deciding = looks[ended:]
    else:
        deciding = [look for look in looks if look.tally.name != rules.reference]
    obstacles = [*obstacles, *(text for look in deciding for text in obstacles_to(look, looks, measures, rules))]
    obstacles += [flaw_in(look, rules) for look in looks if look.flaw and not rules.per and look not in deciding]

    def drops(outcome: str, among: Sequence[Look]) -> list[Drop]:
        return [drop for look in among for drop in look.drops[outcome]]

    unheld = [text for look in deciding for text in not_compared(look, measures, rules)]
    doubts = drops("large", deciding) + drops("inconclusive", deciding)
    in_order: list[tuple[Decision, object]] = [
        ("regression", drops("regression", deciding)),
        ("invalid", obstacles),
        ("needs_approval", drops("large", deciding)),
        ("inconclusive", doubts or unheld),
        ("pass", any(look.compared for look in deciding)),
        ("no_baseline", True),
    ]
    decision = next(decision for decision, applies in in_order if applies)
    return Monitoring(
        suite=rules.suite,
        decision=decision,
        exit_code=exit_code_of(decision, unsure_fails=rules.gate.on_inconclusive == "fail"),
        per=rules.per,
        reference=rules.reference,
        deciding=[look.tally.name for look in deciding],
        groups=[_group(look, measures) for look in looks],
        regressions=drops("regression", looks),
        inconclusive=doubts,
        advisory=drops("advisory", looks),
        traffic_changed=any(look.shift for look in deciding),
        obstacles=obstacles,
        left_out=dict(left_out),
        notes=unheld,
    )


def _group(look: Look, measures: Mapping[Key, TrafficMeasure]) -> Group:
    group, figures = look.tally, {}
    for key, measure in measures.items():
        if sums := group.sums.get(key):
            change = look.compared[key].whole if key in look.compared else None
            failed = sums.total if measure.lower_is_better else sums.rows - sums.total
            figures[measure.name] = Figure(
                value=sums.whole.mean,
                interval=sums.interval(is_rate=measure.is_rate),
                is_rate=measure.is_rate,
                rows=sums.rows,
                failed=round(failed) if measure.is_rate else None,
                expected=change.before if change else None,
            )
    versions = sorted(name for name, rows in group.versions.items() if rows >= group.rows / 10)
    return Group(
        name=group.name,
        rows=group.rows,
        users=group.users,
        checks=figures,
        flaw=look.flaw,
        versions=versions,
        shift=look.shift,
    )
