"""Holding each period to the ones before it, or each arm to the reference, and deciding."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from steelyard.analysis.document import Decision, errors_of, exit_code_of, rate_of, unused_name
from steelyard.analysis.gate.pairing import LARGE_DROP
from steelyard.analysis.gate.unpaired import LEVELS, TrafficMeasure, Unpaired, UnpairedNoise
from steelyard.analysis.measures import COST, EPSILON, LATENCY
from steelyard.analysis.traffic.result import Drop, Figure, Flaw, Group, Monitoring, Per, TagShare
from steelyard.analysis.traffic.tally import SYSTEM, Key, Sums, Tally
from steelyard.core.settings import Gate
from steelyard.core.setup import CheckRecord
from steelyard.core.verdict import check_of
from steelyard.core.words import counted, one_line, percent
from steelyard.stats.unpaired import mix_p

_WINDOW = {"week": 8, "day": 28}
"""How many earlier periods a period is held to."""
_USUAL_INCREASE = 0.25
"""How far cost and latency may grow, where the gate does not say."""
_FEWEST_USERS = 10
_SMALL = 1 / 3
"""A period with less than this share of the usual rows is small."""
_MOST_NEW = 0.1
"""A group is inconclusive if more of it than this has tags that were not seen before."""
_SHIFT_LEVEL, _LEAST_SHIFT = 0.003, 0.05


@dataclass(frozen=True, kw_only=True)
class Rules:
    suite: str
    gate: Gate
    checks: Mapping[str, CheckRecord]
    per: Per | None
    reference: str | None = None
    lower_columns: Sequence[str] = ()
    """The log's columns of which less is better."""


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
            lower = name in rules.lower_columns
            found[key] = TrafficMeasure(unused_name(name, names), False, gate.tolerance, True, lower)
    return found


@dataclass(eq=False)
class _Look:
    """One group, beside those that it is held to."""

    tally: Tally
    flaw: Flaw | None
    shift: list[TagShare]
    compared: dict[Key, Unpaired] = field(default_factory=dict)
    drops: dict[str, list[Drop]] = field(default_factory=lambda: defaultdict(list))
    """Under `regression`, `inconclusive`, `large` (inconclusive, but too large to let through) and `advisory`."""

    @property
    def share_of_new_tags(self) -> float:
        """The share of its users that no gating check could compare."""
        checks = (each for key, each in self.compared.items() if key.kind != "errors" and not each.measure.advisory)
        return 1 - max((each.share_compared for each in checks), default=1)


def watch(groups: Sequence[Tally], rules: Rules, left_out: Mapping[str, str], obstacles: Sequence[str]) -> Monitoring:
    """Decide on the groups, which are in order of time if they are periods. `obstacles` are those known already."""
    measures = measures_of(groups, rules)
    looks = list(_looks(groups, measures, rules))
    if rules.per:  # a job that runs early on Monday must still be told of the week that has just ended
        ended = max((at for at, look in enumerate(looks) if not look.tally.unfinished), default=0)
        deciding = looks[ended:]
    else:
        deciding = [look for look in looks if look.tally.name != rules.reference]
    obstacles = [*obstacles, *(text for look in deciding for text in _obstacles(look, looks, measures, rules))]
    obstacles += [_flaw(look, rules) for look in looks if look.flaw and not rules.per and look not in deciding]

    def drops(outcome: str, among: Sequence[_Look]) -> list[Drop]:
        return [drop for look in among for drop in look.drops[outcome]]

    unheld = [text for look in deciding for text in _not_compared(look, measures, rules)]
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


def _looks(groups: Sequence[Tally], measures: Mapping[Key, TrafficMeasure], rules: Rules) -> Iterator[_Look]:
    """A period that regressed is no standard for later ones, and one that is clearly better replaces those before."""
    fixed = [group for group in groups if group.name == rules.reference]
    level = LEVELS[rules.per] / (1 if rules.per else max(len(groups) - 1, 1))
    window = _WINDOW[rules.per] if rules.per else 1
    standards: dict[Key, list[Tally]] = defaultdict(list)
    shifted: set[str] = set()  # a return to the usual questions is no news
    for at, group in enumerate(groups):
        earlier = [each for each in groups[:at] if each.rows][-window:] if rules.per else []
        earlier = [each for each in earlier if each.name not in shifted] or earlier
        is_held = not fixed or (group.name > fixed[0].name if rules.per else group is not fixed[0])
        look = _Look(group, _flaw_of(group, groups[:at], rules.per), _shift(fixed or earlier, group) * is_held)
        against = {key: [each for each in fixed or standards[key][-window:] if key in each.sums] for key in measures}
        for key, measure in measures.items():
            if is_held and against[key] and key in group.sums:
                before = Sums.joined([each.sums[key] for each in against[key]])
                look.compared[key] = Unpaired(measure, before, group.sums[key])
        if look.shift:
            shifted.add(group.name)
        fell = _weigh(look, against, level)
        for key in measures.keys() & group.sums.keys() - fell:
            if key in look.compared and look.compared[key].clearly_better:
                standards[key].clear()
            standards[key].append(group)
        yield look


def _weigh(look: _Look, against: Mapping[Key, Sequence[Tally]], level: float) -> set[Key]:
    """Note the look's drops, and return the measures that really fell."""
    fell = set()
    for advisory in (False, True):  # an advisory check must not make the others less sensitive
        family = {key: each for key, each in look.compared.items() if each.measure.advisory == advisory}
        noise = UnpairedNoise(list(family.values()), level)
        for key, each in family.items():
            measure = each.measure
            wholes = [(None, each.whole)] if each.whole else []
            for tag, change in [*wholes, *each.by_tag.items()]:
                found = noise.of_whole(measure, change) if tag is None else noise.of_part(measure, change)
                outcome: str = found.outcome
                if mixed := outcome == "regression" and not advisory and each.may_be_harder_questions(change):
                    outcome = "large"
                    fell.add(key)
                elif outcome == "regression":
                    fell.add(key)
                    outcome = "advisory" if advisory else outcome
                elif advisory or outcome == "within_tolerance":
                    continue
                elif measure.is_rate and tag is None and measure.loss(change) >= LARGE_DROP - EPSILON:
                    outcome = "large"
                look.drops[outcome].append(
                    Drop(
                        group=look.tally.name,
                        check=measure.name,
                        tag=tag,
                        before=change.before,
                        now=change.now,
                        interval=change.interval,
                        p=found.p or 0.0,
                        is_rate=measure.is_rate,
                        against=[group.name for group in against[key]],
                        may_be_harder_questions=mixed,
                    )
                )
    return fell


def _flaw_of(group: Tally, earlier: Sequence[Tally], per: Per | None) -> Flaw | None:
    if not group.rows:
        return "empty"
    if group.unfinished:
        return "unfinished"
    # A day is held to the same day of earlier weeks, since a quiet Sunday is usual.
    alike = (earlier[-7::-7][:4] if per == "day" else []) or earlier[-8:] if per else []
    usual = median([each.rows for each in alike if each.rows] or [0])
    return "small" if group.rows < _SMALL * usual or group.users < _FEWEST_USERS else None


def _shift(earlier: Sequence[Tally], group: Tally) -> list[TagShare]:
    """The tags whose share moved most, if the mix as a whole moved by more than chance."""
    if not (earlier and group.rows and all(each.rows for each in earlier)):
        return []
    before, now = (Sums.joined([each.sums[SYSTEM] for each in side]).cells for side in (earlier, [group]))
    sizes = {
        tags: (before[tags].size if tags in before else 0, now[tags].size if tags in now else 0)
        for tags in before.keys() | now
    }
    totals = [sum(side) for side in zip(*sizes.values(), strict=True)]
    moved = sum(abs(was / totals[0] - size / totals[1]) for was, size in sizes.values()) / 2
    if moved < _LEAST_SHIFT or mix_p(sizes.values()) > _SHIFT_LEVEL:
        return []
    counts = Counter[str](), Counter[str]()
    for tags, pair in sizes.items():
        for count, size in zip(counts, pair, strict=True):
            count.update(dict.fromkeys(tags or ["(no tag)"], size))
    shares = [TagShare(tag, counts[0][tag] / totals[0], counts[1][tag] / totals[1]) for tag in sorted(counts[0])]
    return sorted(shares, key=lambda share: -abs(share.now - share.before))[:5]


def _obstacles(
    look: _Look, looks: Sequence[_Look], measures: Mapping[Key, TrafficMeasure], rules: Rules
) -> Iterator[str]:
    group, called = look.tally, called_in(look.tally.name, rules.per)
    if look.flaw:
        yield _flaw(look, rules)
        return
    gating = [key for key, measure in measures.items() if key.kind != "errors" and not measure.advisory]
    if not any(_could_fall(key, measures[key], looks) for key in gating):
        yield "No gating check passed any row, so none could have fallen. Is the right column read as the answer?"
    for name, check in rules.checks.items():
        errors, shown = group.sums.get(Key(name, "errors")), one_line(name, 40)
        if check.advisory:
            continue
        if errors and errors.total > rules.gate.max_error_rate * errors.rows + EPSILON and not rules.gate.errors_fail:
            yield (
                f"{shown} ended in an error on {errors.total:,.0f} of {counted(errors.rows, 'row')} of {called}. "
                "If it cannot read a log, name the checks that can with --check."
            )
        elif not check.tags and not any(
            key.source == name or key.source.startswith(f"{name}.") for key in gating if key in group.sums
        ):
            yield f"{shown} judged no row of {called}."
    if look.share_of_new_tags > 0.5:
        yield _new_tags(look, rules)


def _not_compared(look: _Look, measures: Mapping[Key, TrafficMeasure], rules: Rules) -> Iterator[str]:
    """What had nothing to be held to, in a group of which the rest had."""
    for key in look.tally.sums if look.compared else ():
        is_gating_check = key.kind in ("passes", "number") and key.source in rules.checks and not measures[key].advisory
        if is_gating_check and key not in look.compared:
            yield f"{one_line(measures[key].name, 40)} has no result in the groups that this one is held to."
    if _MOST_NEW < look.share_of_new_tags <= 0.5:
        yield _new_tags(look, rules)


def _new_tags(look: _Look, rules: Rules) -> str:
    called = called_in(look.tally.name, rules.per)
    return f"{percent(look.share_of_new_tags)} of {called} has tags that were not seen before, and was not compared."


def _could_fall(key: Key, measure: TrafficMeasure, looks: Sequence[_Look]) -> bool:
    if key.source in (COST.name, LATENCY.name):  # they say nothing of the answers
        return False
    return not measure.is_rate or any(look.tally.sums[key].total for look in looks if key in look.tally.sums)


def _flaw(look: _Look, rules: Rules) -> str:
    group, called = look.tally, called_in(look.tally.name, rules.per)
    called = called[0].upper() + called[1:]
    if look.flaw == "empty":
        return f"{called} is empty: the log has no row in it."
    if look.flaw == "unfinished":
        return f"{called} is unfinished. To leave it out, add `--until {group.name}`."
    if group.users < _FEWEST_USERS:
        return (
            f"{called} is too small to tell: it has {counted(group.rows, 'row')} from {counted(group.users, 'user')}."
        )
    return f"{called} is far smaller than usual, with {counted(group.rows, 'row')}. Is a part of the log missing?"


def called_in(name: str, per: Per | None) -> str:
    """A group, as a sentence names it."""
    return {"week": f"the week of {name}", "day": f"the day {name}", None: f"arm {one_line(name, 40)}"}[per]


def _group(look: _Look, measures: Mapping[Key, TrafficMeasure]) -> Group:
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
