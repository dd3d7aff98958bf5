"""Two judges on the same labels: is one better than the other by more than chance?"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from steelyard.analysis.calibration.agreement import Judged
from steelyard.analysis.measures import EPSILON
from steelyard.stats.imbalance import excess_p
from steelyard.stats.intervals import change_interval

_LEVEL = 0.025  # one side of a 95% range


@dataclass(frozen=True)
class Contrast:
    """How a second judge differs from a first, output by output."""

    fixed: int
    broke: int
    p: float
    """The chance of so large a lead for the second, if the two were equally good."""
    interval: tuple[float, float]
    """Of the change in agreement."""
    is_balanced: bool
    """The mean of TPR and TNR did not fall. Where fails are rare, passing everything would raise agreement too."""

    @property
    def is_beyond_chance(self) -> bool:
        return self.p <= _LEVEL

    @property
    def is_better(self) -> bool:
        return self.is_beyond_chance and self.is_balanced

    @property
    def is_promising(self) -> bool:
        """The lead is at least one standard error: enough to steer a search, and no proof."""
        return (
            self.fixed > self.broke and (self.fixed - self.broke) ** 2 >= self.fixed + self.broke and self.is_balanced
        )


def contrast(first: Sequence[Judged], second: Sequence[Judged], units: Sequence[str]) -> Contrast:
    """Outputs of one of the `units`, such as a case, have one vote in the test.

    Errors never help the second judge: its own count as wrong verdicts, and the first one's are left out.
    """
    changes: Counter[float] = Counter()
    by_unit: dict[str, float] = defaultdict(float)
    by_label: dict[float, list[float]] = defaultdict(list)
    for old, new, unit in zip(first, second, units, strict=True):
        if old.right is not None:
            changes[change := (new.right or 0) - old.right] += 1
            by_unit[unit] += change
            by_label[old.label].append(change)
    gains, losses = (sum(sign * change > EPSILON for change in by_unit.values()) for sign in (1, -1))
    return Contrast(
        fixed=sum(outputs for change, outputs in changes.items() if change > EPSILON),
        broke=sum(outputs for change, outputs in changes.items() if change < -EPSILON),
        p=excess_p(gains, losses),
        interval=change_interval(changes),
        is_balanced=sum(sum(each) / len(each) for label, each in by_label.items() if label != 0.5) >= -EPSILON,
    )


def is_worse(judged: Sequence[Judged], best: Sequence[Judged], units: Sequence[str], *, bad: float) -> bool:
    """Whether a judge is behind the best by more than chance: in all, or on the outputs labelled `bad`.

    Those are tested apart, since a judge that lets them through turns builds green, however rare they are.
    """
    failed = [index for index, each in enumerate(judged) if each.label == bad]
    on_failed = contrast([judged[n] for n in failed], [best[n] for n in failed], [units[n] for n in failed])
    return contrast(judged, best, units).is_beyond_chance or on_failed.is_beyond_chance


def mean_cost(judged: Sequence[Judged]) -> float | None:
    """Of one verdict, in dollars. None if a price is unknown."""
    costs = [each.cost for each in judged if each.pass_share is not None]
    return None if not costs or None in costs else sum(filter(None, costs)) / len(costs)
