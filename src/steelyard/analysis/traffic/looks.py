"""Holding each period to the ones before it, or each arm to the reference."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from steelyard.analysis.gate.pairing import LARGE_DROP
from steelyard.analysis.gate.unpaired import LEVELS, TrafficMeasure, Unpaired, UnpairedNoise
from steelyard.analysis.measures import EPSILON
from steelyard.analysis.traffic.result import Drop, Flaw, Per, TagShare
from steelyard.analysis.traffic.rules import Rules
from steelyard.analysis.traffic.tally import SYSTEM, Key, Sums, Tally
from steelyard.stats.unpaired import mix_p

_WINDOW = {"week": 8, "day": 28}
"""How many earlier periods a period is held to."""
FEWEST_USERS = 10
SMALL = 1 / 3
"""A period with less than this share of the usual rows is small."""
_SHIFT_LEVEL, _LEAST_SHIFT = 0.003, 0.05


@dataclass(eq=False)
class Look:
    """One group, beside those that it is held to."""

    tally: Tally
    flaw: Flaw | None
    shift: list[TagShare]
    earlier: Sequence[Tally]
    """The groups that show what is usual. There are none for a group that is held to nothing."""
    compared: dict[Key, Unpaired] = field(default_factory=dict)
    drops: dict[str, list[Drop]] = field(default_factory=lambda: defaultdict(list))
    """Under `regression`, `inconclusive`, `large` (inconclusive, but too large to let through) and `advisory`."""

    @property
    def share_of_new_tags(self) -> float:
        """The share of its users that no gating check could compare."""
        checks = (each for key, each in self.compared.items() if key.kind != "errors" and not each.measure.advisory)
        return 1 - max((each.share_compared for each in checks), default=1)


def looks_at(groups: Sequence[Tally], measures: Mapping[Key, TrafficMeasure], rules: Rules) -> Iterator[Look]:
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
        earlier = (fixed or earlier) if is_held else []
        look = Look(group, _flaw_of(group, groups[:at], rules.per), _shift(earlier, group), earlier)
        against = {key: [each for each in fixed or standards[key][-window:] if key in each.sums] for key in measures}
        for key, measure in measures.items():
            if is_held and against[key] and key in group.sums:
                before = Sums.joined([each.sums[key] for each in against[key]])
                look.compared[key] = Unpaired(measure, before, group.sums[key])
        if look.shift:
            shifted.add(group.name)
        fell = _weigh(look, against, level)
        for key in measures.keys() & group.sums.keys() - fell:
            if not look.flaw and key in look.compared and look.compared[key].clearly_better:
                standards[key].clear()
            standards[key].append(group)
        yield look


def _weigh(look: Look, against: Mapping[Key, Sequence[Tally]], level: float) -> set[Key]:
    """Note the look's drops, and return the measures that really fell."""
    fell = set()
    for advisory in (False, True):  # an advisory check must not make the others less sensitive
        family = {key: each for key, each in look.compared.items() if each.measure.advisory == advisory}
        noise = UnpairedNoise(list(family.values()), level)
        for key, each in family.items():
            measure = each.measure
            for tag, change, found, in_doubt in noise.findings(each):
                outcome: str = found.outcome
                if outcome == "regression":
                    fell.add(key)
                    outcome = "advisory" if advisory else "large" if in_doubt else outcome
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
                        may_be_harder_questions=in_doubt and found.outcome == "regression",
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
    return "small" if group.rows < SMALL * usual or group.users < FEWEST_USERS else None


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
    shares = [share for share in shares if abs(share.now - share.before) >= 0.01]
    return sorted(shares, key=lambda share: -abs(share.now - share.before))[:5]
