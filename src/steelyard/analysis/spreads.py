"""What a mean hides: how a measure is spread over the cases, before and now, and which cases moved most."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from statistics import fmean

from steelyard.analysis.document import Difference, Document
from steelyard.core.run import Run

_BINS = 10


@dataclass(frozen=True)
class Bin:
    low: float
    high: float
    before: int
    now: int


@dataclass(frozen=True)
class Spread:
    """Each case's mean, by id. Where the runs were compared, of the cases that they were compared on."""

    check: str
    before: dict[str, float]
    now: dict[str, float]
    difference: Difference | None

    def bins(self) -> list[Bin]:
        """Of equal width, from the least number of either run to the greatest."""
        values = [*self.before.values(), *self.now.values()]
        low, high = min(values), max(values)
        count = _BINS if high > low else 1

        def place(value: float) -> int:
            return min(int((value - low) / (high - low or 1) * count + 1e-9), count - 1)

        before, now = (Counter(map(place, side.values())) for side in (self.before, self.now))
        width = (high - low) / count
        return [Bin(low + at * width, low + (at + 1) * width, before[at], now[at]) for at in range(count)]

    def moves(self, ids: Collection[str]) -> list[tuple[str, float, float]]:
        return [(id, self.before[id], self.now[id]) for id in ids if id in self.before]


def quartiles(values: Collection[float]) -> list[float]:
    """With the least and the greatest. Each is the number of some case."""
    ordered = sorted(values)
    return [ordered[round(quarter * (len(ordered) - 1) / 4)] for quarter in range(5)]


def spreads(document: Document, run: Run, earlier: Run | None) -> list[Spread]:
    """One for each measure, those that regressed first."""
    comparison = document.comparison
    differences = {d.check: d for d in comparison.differences if d.of_mean and d.tag is None} if comparison else {}
    edited = set(comparison.cases.edited) if comparison else set()
    found = []
    for name in (name for name in run.checks if name in run.numeric_checks):
        now = _case_means(run, name)
        old = _case_means(earlier, name) if earlier and name in differences else {}
        before = {id: value for id, value in old.items() if id in now and id not in edited}
        now = {id: now[id] for id in before} or now
        found.append(Spread(name, before, now, differences.get(name) if before else None))
    return sorted(found, key=lambda each: not each.difference or each.difference.outcome != "regression")


def _case_means(run: Run, check: str) -> dict[str, float]:
    return {case.id: fmean(numbers) for case in run.measured if (numbers := case.numbers(check))}
