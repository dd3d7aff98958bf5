"""The cases that a run does worse on than its baseline, and what it takes for a new sample of one to be good."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from statistics import fmean

from steelyard.analysis.gate.cases import CaseMoves
from steelyard.analysis.measures import COST, EPSILON, LATENCY, Measure
from steelyard.core.run import CaseRecord, Run, Sample
from steelyard.stats.causes import Count

_MOST_RECORDED = 20


@dataclass(frozen=True)
class Suspect:
    before: CaseRecord
    now: CaseRecord
    fallen: list[tuple[Measure, float]]
    """Each measure that got worse, with the value halfway between the two runs'."""

    @property
    def checks(self) -> set[str]:
        return {check for measure, _ in self.fallen for check in measure.checks}

    @property
    def recorded(self) -> tuple[Count, Count]:
        before, now = (list(map(self.is_good, case.samples[:_MOST_RECORDED])) for case in (self.before, self.now))
        return Count(before.count(True), before.count(False)), Count(now.count(True), now.count(False))

    def is_good(self, sample: Sample) -> bool | None:
        """Whether it is nearer to the baseline's results than to the run's. None if it has none of those measures."""
        case = replace(self.now, samples=(sample,))
        sides = [(value < half) == m.lower_is_better for m, half in self.fallen for value in m.values(case)]
        return all(sides) if sides else None


def find_suspects(before: Run, now: Run, red: Collection[str] = (), named: Collection[str] = ()) -> dict[str, Suspect]:
    """By id, the cases to ask again: those that the gate finds fallen. The holdout is left alone.

    `red` names the measures that turned the run red; with none, all that gate count. `named` cases count on any.
    """
    cases = CaseMoves(before, now)
    pairing, worse = cases.pairing, defaultdict(list)
    measures: list[tuple[Measure, Collection[str] | None, set[str]]]
    measures = [(moves.paired.measure, moves.paired.pairs, moves.fallen) for moves in cases.gating]
    measures += [(measure, None, set()) for measure in (COST, LATENCY) if measure.name in red]
    for measure, ids, fallen in measures:
        means = {id: (fmean(old), fmean(new)) for id, (old, new) in pairing.values(measure, ids).items()}
        sign = -1 if measure.lower_is_better else 1
        drops = {id: sign * (old - new) for id, (old, new) in means.items() if id not in pairing.holdout}
        chosen = (fallen & drops.keys() or _furthest(drops)) if measure.name in red or not red else set()
        for id, drop in drops.items():
            if drop > EPSILON and (id in named or id in chosen):
                worse[id].append((measure, fmean(means[id])))
    return {new.id: Suspect(old, new, worse[new.id]) for old, new in pairing.shared if new.id in worse}


def _furthest(drops: Mapping[str, float]) -> set[str]:
    """For a drop that is spread so thinly that no case fell: the cases that carry the most of it."""
    least = max(drops.values(), default=0) / 2 - EPSILON
    return {id for id, drop in drops.items() if drop >= least}
