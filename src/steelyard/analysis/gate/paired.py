"""One measure on the cases that both runs have. A label's precision is one too, though its answers cannot be paired."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Generic, NamedTuple, TypeVar

from steelyard.analysis.labels import LabelPart, part_name
from steelyard.analysis.measures import EPSILON, Measure
from steelyard.checks.classification import PRECISION, RECALL
from steelyard.core.run import CaseRecord, Run, Sample
from steelyard.stats.collapse import Shares, halved
from steelyard.stats.pairs import Amounts, Pair

P = TypeVar("P", Pair, Amounts)


class Given(NamedTuple):
    """How many cases were given a label. With repeats, a case can count in part."""

    rightly: float
    wrongly: float

    @property
    def precision(self) -> float:
        return self.rightly / (self.rightly + self.wrongly)


class Precisions(NamedTuple):
    """A label's precision in both runs.

    The answers that give a label differ from run to run, so they cannot be paired. The cases that expect another label
    can: precision falls when more of those are given this one. So the gate tests those.
    """

    before: Given
    now: Given

    def room(self, tolerance: float) -> float:
        """How many more cases may be given the label wrongly before precision has fallen by the tolerance."""
        lowest = self.before.precision - tolerance
        return max(0.0, self.now.rightly * (1 / lowest - 1) - self.before.wrongly) if lowest > 0 else float("inf")


@dataclass(frozen=True, eq=False)
class Paired(Generic[P]):
    """A measure on the cases where both runs have it. In `pairs` more is always better, so a drop is the harm."""

    measure: Measure
    pairs: dict[str, P]
    deterministic: bool
    precisions: Precisions | None = None
    """Of a label, where `pairs` holds the cases that must not be given it."""

    @property
    def name(self) -> str:
        return self.measure.name

    @property
    def advisory(self) -> bool:
        return self.measure.advisory

    @cached_property
    def is_rate(self) -> bool:
        return all(isinstance(pair, Pair) for pair in self.pairs.values())

    @cached_property
    def varies(self) -> bool:
        return any(pair.varies for pair in self.pairs.values())

    def shares(self, ids: Iterable[str]) -> list[Shares]:
        """How well each of these cases did before and now, from 0 to 1."""
        return [self.pairs[id].means if self.is_rate else self._placed(id) for id in ids]

    def halved(self, ids: Iterable[str]) -> bool:
        """Whether these cases together lost half of what they had."""
        if given := self.precisions:
            return given.now.precision <= given.before.precision / 2 + EPSILON
        return halved(self.shares(ids))

    def tolerance(self, ids: Collection[str], share: float) -> float:
        """What `gate.tolerance`, given as `share`, comes to for the mean drop of these cases."""
        if self.precisions:
            return self.precisions.room(share) / len(ids)
        if self.is_rate:
            return share
        if self.measure.tolerance is not None:
            return self.measure.tolerance
        spans = self.measure.spans
        return share * abs(fmean(spans[id] if spans else self.pairs[id].means[0] for id in ids))

    def _placed(self, case_id: str) -> Shares:
        """A mean is placed on its scale, or else among the other cases' means."""
        before, now = self.pairs[case_id].means
        worst, best = (-spans[case_id], 0.0) if (spans := self.measure.spans) else self._range
        return max(0.0, (before - worst) / (best - worst or 1)), max(0.0, (now - worst) / (best - worst or 1))

    @cached_property
    def _range(self) -> tuple[float, float]:
        means = [0.0, *(mean for pair in self.pairs.values() for mean in pair.means)]
        return min(means), max(means)


RateOrMean = Paired[Pair] | Paired[Amounts]


def not_given_wrongly(run: Run, part: LabelPart) -> Measure:
    given, expected = (part_name(part.check, part.label, figure) for figure in (PRECISION, RECALL))

    def passes(case: CaseRecord) -> list[bool]:
        return [
            given not in sample.verdicts for sample in graded_samples(case, part) if expected not in sample.verdicts
        ]

    return Measure(given, passes, checks=[given], advisory=run.checks[given].advisory, by_tag=False)


def precisions_of(part: LabelPart, cases: Iterable[tuple[CaseRecord, CaseRecord]]) -> Precisions | None:
    """None if either run never gave the label. If it is the later one, the label's recall shows that."""
    name = part_name(*part)
    graded = [both for pair in cases if all(both := [graded_samples(case, part) for case in pair])]

    def share(side: int, status: str) -> float:
        return sum(sum(s.verdicts.get(name) == status for s in both[side]) / len(both[side]) for both in graded)

    before, now = (Given(share(side, "pass"), share(side, "fail")) for side in (0, 1))
    return Precisions(before, now) if any(before) and any(now) else None


def graded_samples(case: CaseRecord, part: LabelPart) -> list[Sample]:
    return [sample for sample in case.samples if sample.verdicts.get(part.check) in ("pass", "fail")]
