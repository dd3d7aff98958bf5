"""A pass rate with a judge's known mistakes taken out: Rogan and Gladen's estimate, Lang and Reiczigel's interval."""

import math
from typing import NamedTuple

from steelyard.stats.intervals import Z


class Share(NamedTuple):
    """A measured share, and of how many."""

    value: float
    size: float

    def padded(self, each_way: float) -> "Share":
        size = self.size + 2 * each_way
        return Share((self.value * self.size + each_way) / size, size)

    @property
    def variance(self) -> float:
        return self.value * (1 - self.value) / self.size


def beats_chance(tpr: Share, tnr: Share) -> bool:
    """Whether the judge is shown to pass good outputs more often than bad ones. The correction divides by that gap."""
    good, bad = tpr.padded(1), tnr.padded(1)
    gap = min(tpr.value + tnr.value, good.value + bad.value) - 1
    return gap > Z * math.sqrt(good.variance + bad.variance)


def corrected_rate(rate: Share, tpr: Share, tnr: Share) -> tuple[float, tuple[float, float]] | None:
    """The true rate and its 95% interval, for a judge that `beats_chance`. None if no true rate could give `rate`."""
    estimate = (rate.value + tnr.value - 1) / (tpr.value + tnr.value - 1)
    seen, good, bad = rate.padded(Z**2 / 2), tpr.padded(1), tnr.padded(1)
    gap = good.value + bad.value - 1
    true = (seen.value + bad.value - 1) / gap
    shifted = true + 2 * Z**2 * (true * good.variance - (1 - true) * bad.variance)
    margin = Z * math.sqrt(seen.variance + true**2 * good.variance + (1 - true) ** 2 * bad.variance) / gap
    # Their shift only ever widens it here: with a handful of labels of one kind, it would overshoot.
    low, high = min(true - margin, shifted - margin, estimate), max(true + margin, shifted + margin, estimate)
    if low >= 1 or high <= 0:
        return None
    return min(max(estimate, 0.0), 1.0), (max(low, 0.0), min(high, 1.0))
