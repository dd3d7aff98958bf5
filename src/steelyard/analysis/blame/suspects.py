"""The cases that a run does worse on than its baseline, and what it takes for a new sample of one to be good."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from steelyard.analysis.gate.pairs import Pairing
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
    """By id, the cases that fell furthest. The holdout is left alone.

    `red` names the measures that turned the run red; with none, all that gate count. `named` cases count on any.
    """
    pairing = Pairing(before, now)
    fallen = defaultdict(list)
    for measure, ids in _measures(pairing, red):
        means = {id: (fmean(old), fmean(new)) for id, (old, new) in pairing.values(measure, ids).items()}
        sign = -1 if measure.lower_is_better else 1
        drops = {id: sign * (old - new) for id, (old, new) in means.items() if id not in pairing.holdout}
        least = max(drops.values(), default=0) / 2 - EPSILON
        for id, drop in drops.items():
            if drop > EPSILON and (id in named or (drop >= least and (measure.name in red or not red))):
                fallen[id].append((measure, fmean(means[id])))
    return {new.id: Suspect(old, new, fallen[new.id]) for old, new in pairing.shared if new.id in fallen}


def _measures(pairing: Pairing, red: Collection[str]) -> Iterator[tuple[Measure, Sequence[str] | None]]:
    for paired in filter(None, [*pairing.rates, *pairing.error_rates, pairing.own_checks_together]):
        if not paired.advisory:
            yield paired.measure, list(paired.pairs)
    yield from ((mean.measure, list(mean.pairs)) for mean in pairing.means if not mean.advisory)
    yield from ((measure, None) for measure in (COST, LATENCY) if measure.name in red)
