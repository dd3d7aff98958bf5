"""Comparing two sets of values that cannot be paired, such as two weeks of traffic.

Values are compared only within their stratum, so a change in the mix of strata moves nothing. One user's values in a
stratum are averaged, and count as one.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steelyard.stats.intervals import Z

_FEWEST_EXPECTED = 5
"""The chi-squared test pools the strata in which it expects fewer users than this."""


class Cell(NamedTuple):
    """All that the tests need to know of some values."""

    size: int
    total: float
    squares: float
    cubes: float
    least: float
    most: float

    @classmethod
    def joined(cls, cells: Iterable["Cell"]) -> "Cell":
        sizes, totals, squares, cubes, least, most = zip(*cells, strict=True)
        return cls(sum(sizes), math.fsum(totals), math.fsum(squares), math.fsum(cubes), min(least), max(most))

    @property
    def mean(self) -> float:
        return self.total / self.size

    @property
    def variance(self) -> float:
        return max(self.squares / self.size - self.mean**2, 0.0) if self.most > self.least else 0.0

    @property
    def third_moment(self) -> float:
        return self.cubes / self.size - 3 * self.mean * self.variance - self.mean**3 if self.variance else 0.0


class Overlap(NamedTuple):
    """How much a user's values in different strata say the same thing: squared residuals, added up in two ways."""

    by_user: float = 0
    by_value: float = 0

    @classmethod
    def joined(cls, overlaps: Collection["Overlap"]) -> "Overlap":
        return cls(math.fsum(each.by_user for each in overlaps), math.fsum(each.by_value for each in overlaps))

    @property
    def factor(self) -> float:
        """How many values it takes to make one piece of evidence."""
        return max(self.by_user / self.by_value, 1.0) if self.by_value else 1.0


def gather(values: Sequence[float], strata: Sequence[int], users: Sequence[int]) -> tuple[dict[int, Cell], Overlap]:
    """Average each user's values in each stratum, and sum those up by stratum. Strata and users are numbered from 0."""
    span = int(np.max(users)) + 1
    units, unit_of = np.unique(np.asarray(strata, np.int64) * span + np.asarray(users), return_inverse=True)
    means = np.bincount(unit_of, np.clip(values, -1e50, 1e50)) / np.bincount(unit_of)  # cubes must not overflow
    names, starts, sizes = np.unique(units // span, return_index=True, return_counts=True)
    sums = [np.add.reduceat(means**power, starts) for power in (1, 2, 3)]
    columns = (sizes, *sums, np.minimum.reduceat(means, starts), np.maximum.reduceat(means, starts))
    cells = map(Cell._make, zip(*(column.tolist() for column in columns), strict=True))
    residuals = means - np.repeat(sums[0] / sizes, sizes)
    overlap = Overlap(float(np.sum(np.bincount(units % span, residuals) ** 2)), float(np.sum(residuals**2)))
    return dict(zip(names.tolist(), cells, strict=True)), overlap


def tamed(amounts: Sequence[float]) -> Sequence[float]:
    """With none above ten times their 95th percentile. One request that hung would otherwise drown any change."""
    most = 10 * np.quantile(amounts, 0.95, method="lower")
    return np.minimum(amounts, most).tolist() if most > 0 else amounts


@dataclass(frozen=True)
class Change:
    before: float
    """The earlier mean, had the earlier values come in today's mix of strata."""
    now: float
    interval: tuple[float, float]
    """The 95% interval of `now - before`."""
    p_fall: float
    p_rise: float


def compare(strata: Collection[tuple[Cell, Cell]], overlap: float = 1.0) -> Change:
    """Test each stratum's later cell against its earlier one.

    The test asks how often shuffling the values between the two cells of each stratum would move the later total this
    far. That is worked out from the shuffle's first three moments, which holds up where failures are rare.
    """
    size = sum(now.size for _, now in strata)
    excess = variance = third = spread = step = 0.0
    for before, now in strata:
        both = Cell.joined((before, now))
        weight = before.size * now.size / (both.size - 1)
        excess += now.total - now.size * both.mean
        variance += weight * both.variance
        third += weight * both.third_moment * (before.size - now.size) / max(both.size - 2, 1)
        spread += (now.size / size) ** 2 * both.variance * (1 / before.size + 1 / now.size)
        step = max(step, both.most - both.least)
    was = math.fsum(before.mean * now.size for before, now in strata) / size
    mean = math.fsum(now.total for _, now in strata) / size
    margin = Z * math.sqrt(spread * overlap)
    # Half of the largest step that one value can make is taken off, as a correction for continuity.
    fall, rise = (
        _tail(sign * excess / overlap - step / 2, variance / overlap, sign * third / overlap) for sign in (-1, 1)
    )
    return Change(was, mean, (max(mean - was - margin, -step), min(mean - was + margin, step)), fall, rise)


def _tail(excess: float, variance: float, third: float) -> float:
    """The chance of so large an excess, under a gamma distribution with these moments (Barndorff-Nielsen's r*)."""
    if excess <= 0 or variance <= 0:
        return 1.0
    z, skew = excess / math.sqrt(variance), third / variance / math.sqrt(variance)
    if (lean := z * skew / 2) > 1e-3:  # a tail that is shorter than the normal one is taken to be normal
        root = 2 / skew * math.sqrt(2 * (lean - math.log1p(lean)))
        z = min(z, root + math.log(z / root) / root)
    return _normal_tail(z)


def mix_p(sizes: Collection[tuple[int, int]]) -> float:
    """The chance that two draws from one mix of strata differ this much. `sizes` has each stratum's two counts."""
    before, now = map(sum, zip(*sizes, strict=True))
    share = now / (before + now)
    large, rest = [], (0, 0)
    for earlier, later in sizes:
        if (earlier + later) * min(share, 1 - share) >= _FEWEST_EXPECTED:
            large.append((earlier, later))
        else:
            rest = rest[0] + earlier, rest[1] + later
    large += [rest] * (sum(rest) * min(share, 1 - share) >= _FEWEST_EXPECTED)
    if (freedom := len(large) - 1) < 1:
        return 1.0
    chi = sum((later - (earlier + later) * share) ** 2 / (earlier + later) for earlier, later in large)
    spread = 2 / (9 * freedom)  # Wilson and Hilferty's cube root
    return _normal_tail(((chi / share / (1 - share) / freedom) ** (1 / 3) - 1 + spread) / math.sqrt(spread))


def _normal_tail(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2
