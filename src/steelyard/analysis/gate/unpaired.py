"""Could noise explain a drop between two lots of traffic? They share no case, so each tag is compared with itself."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from steelyard.analysis.gate.noise import Finding
from steelyard.analysis.measures import COST, EPSILON, LATENCY
from steelyard.analysis.traffic.tally import TOPIC, Sums, Tags, regrouped
from steelyard.stats.unpaired import Cell, Change, Overlap, compare

LEVELS = {"week": 0.003, "day": 0.003 / 7, None: 0.01}
"""The allowance for false alarms in one look. Periods come to 4% in a quarter; with None, all the arms share it."""
_FOR_TAGS = 1 / 3
_DOUBTFUL = 0.05
"""About how often noise alone may leave a look inconclusive."""
_CLEAR_GAIN = 1e-5
_UNSEEN = 5
"""Topics that are found from words are mixed, and may miss this many times as much of a shift as they show."""
_NEAR_WORST = 0.2
"""Rows "nearly all fail" if their mean is within this share of the measure's range from its worst end."""


@dataclass(frozen=True)
class TrafficMeasure:
    name: str
    is_rate: bool
    tolerance: float
    relative: bool = False
    """Whether the tolerance is a share of the earlier mean, and not in the measure's own units."""
    lower_is_better: bool = False
    advisory: bool = False
    whole_by_tag: bool = True
    """False for the system's errors: a request that failed may never have been given its tags."""

    def loss(self, change: Change) -> float:
        return (change.now - change.before) * (1 if self.lower_is_better else -1)

    def allowed(self, change: Change) -> float:
        return self.tolerance * (abs(change.before) if self.relative else 1) + EPSILON * abs(change.before)


@dataclass(frozen=True)
class Unpaired:
    """One measure in a group, beside the same in the groups that it is held to."""

    measure: TrafficMeasure
    before: Sums
    now: Sums

    @cached_property
    def _cells(self) -> tuple[Mapping[Tags, Cell], Mapping[Tags, Cell]]:
        """If most rows find none with their tags, as when a tag names the release, only the shared tags are used."""
        before, now = self.before.cells, self.now.cells
        if 2 * sum(cell.size for tags, cell in now.items() if tags in before) >= self.now.whole.size:
            return before, now
        shared = set[str]().union(*before) & set[str]().union(*now)
        return _keeping(shared, before), _keeping(shared, now)

    @cached_property
    def _strata(self) -> dict[Tags, tuple[Cell, Cell]]:
        return _matched(*self._cells)

    @cached_property
    def _both(self) -> Cell:
        return Cell.joined((self.before.whole, self.now.whole))

    @property
    def share_compared(self) -> float:
        """The rest has tags that the earlier groups never had."""
        compared = sum(now.size for _, now in self._strata.values()) / self.now.whole.size
        return compared if self.measure.whole_by_tag else 1.0

    @property
    def varies(self) -> bool:
        return self._both.most > self._both.least

    @cached_property
    def whole(self) -> Change | None:
        strata = self._strata.values() if self.measure.whole_by_tag else [(self.before.whole, self.now.whole)]
        return compare(strata, self._overlap) if strata else None

    @cached_property
    def with_new_tags(self) -> Change | None:
        """The whole, if some rows have tags that were not seen before. Those are held to all the earlier rows."""
        before, now = self._cells
        if not (self.measure.whole_by_tag and (new := [cell for tags, cell in now.items() if tags not in before])):
            return None
        return compare([*self._strata.values(), (self.before.whole, Cell.joined(new))], self._overlap)

    @cached_property
    def without_outcome_tags(self) -> Change | None:
        """The whole, if some tags may say how a row turned out. More failures would then pass for other questions."""
        cells = [cell for side in self._cells for cell in side.items()]
        own = regrouped(((tag,), cell) for tags, cell in cells for tag in tags if not tag.startswith(TOPIC))
        kept = {tag for [tag], cell in own.items() if not self._sets_failures_apart(cell)}
        if len(kept) == len(own):
            return None
        strata = _matched(*(_keeping(kept, side) for side in self._cells))
        return compare(strata.values(), self._overlap) if strata else None

    def _sets_failures_apart(self, part: Cell) -> bool:
        """Whether nearly all of `part` fails, as under `fallback`, or nearly all the rest, as beside `resolved`."""
        whole = self._both
        if part.size == whole.size:
            return False
        worst = whole.most if self.measure.lower_is_better else whole.least
        near = _NEAR_WORST * (whole.most - whole.least)
        rest = (whole.total - part.total) / (whole.size - part.size)
        return (abs(part.mean - worst) <= near) != (abs(rest - worst) <= near)

    @cached_property
    def by_tag(self) -> dict[str, Change]:
        """A tag that every row has is left to the whole."""
        found = defaultdict(list)
        for tags, cells in self._strata.items() if self.varies else ():
            for tag in tags:
                found[tag].append(cells)
        return {
            tag: compare(strata, self._overlap if len(strata) > 1 else 1)
            for tag, strata in sorted(found.items())
            if len(strata) < len(self._strata)
        }

    def may_be_harder_questions(self, change: Change) -> bool:
        """Whether the rows have only topics for tags, and those shifted enough to have left this drop behind."""
        in_topics = sum(cell.size for tags, cell in self.now.cells.items() if tags and tags[0].startswith(TOPIC))
        if self.whole is None or 2 * in_topics < self.now.whole.size:
            return False
        worse = 1 if self.measure.lower_is_better else -1
        explained = worse * (self.whole.before - self.before.whole.mean)
        return explained > EPSILON and min(worse * end for end in change.interval) <= _UNSEEN * explained

    @property
    def clearly_better(self) -> bool:
        if (change := self.whole) is None or -self.measure.loss(change) <= self.measure.allowed(change):
            return False
        if change.now == 0 and self.measure.name in (COST.name, LATENCY.name):  # they were not logged
            return False
        return (change.p_fall if self.measure.lower_is_better else change.p_rise) <= _CLEAR_GAIN

    @property
    def _overlap(self) -> float:
        return Overlap.joined((self.before.overlap, self.now.overlap)).factor


def _matched(before: Mapping[Tags, Cell], now: Mapping[Tags, Cell]) -> dict[Tags, tuple[Cell, Cell]]:
    return {tags: (before[tags], cell) for tags, cell in now.items() if tags in before}


def _keeping(kept: set[str], cells: Mapping[Tags, Cell]) -> dict[Tags, Cell]:
    """The cells, had the rows no other tags than these."""
    return regrouped((tuple(tag for tag in tags if tag in kept), cell) for tags, cell in cells.items())


class Weighed(NamedTuple):
    tag: str | None
    change: Change
    found: Finding
    may_be_harder_questions: bool


class UnpairedNoise:
    """One look at one group. Its measures and their tags share `level`, so adding either adds no false alarms."""

    def __init__(self, family: list[Unpaired], level: float) -> None:
        self._level = level
        self._wholes = max(sum(each.varies for each in family), 1)
        self._tags = sum(len(each.by_tag) for each in family)

    def findings(self, each: Unpaired) -> Iterator[Weighed]:
        """Of the whole, and of each tag."""
        measure, share = each.measure, (1 - _FOR_TAGS * bool(self._tags)) / self._wholes
        whole = None
        if change := each.whole:
            whole = Weighed(None, change, self._weigh(measure, change, share), each.may_be_harder_questions(change))
        for change in (each.with_new_tags, each.without_outcome_tags):  # a fall that the tags may be hiding
            if change and not (whole and whole.found.outcome == "regression"):
                found = self._weigh(measure, change, share)
                whole = Weighed(None, change, found, True) if found.outcome == "regression" else whole
        if whole:
            yield whole
        for tag, change in each.by_tag.items():
            found = self._weigh(measure, change, _FOR_TAGS / self._tags)
            yield Weighed(tag, change, found, each.may_be_harder_questions(change))

    def _weigh(self, measure: TrafficMeasure, change: Change, share: float) -> Finding:
        if measure.loss(change) <= measure.allowed(change):
            return Finding("within_tolerance")
        p = change.p_rise if measure.lower_is_better else change.p_fall
        if p <= self._level * share:
            return Finding("regression", p)
        return Finding("inconclusive" if p <= _DOUBTFUL * share else "within_noise", p)
