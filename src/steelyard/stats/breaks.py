"""Did a case break, or was it always flaky? Likelihood ratios, which hold however the number of samples was chosen.

Four passes in four say much in a steady suite and little in a noisy one. So the spread of the cases' chances of passing
is learnt from the earlier run, and each case's new samples are held against what that spread and its old ones predict.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from statistics import fmean, quantiles
from typing import NamedTuple

from steelyard.stats.pairs import Amounts, Pair

MOSTLY = 0.75
"""Only a case that passed at least this share of its samples can break."""

_CHANCES = [math.sin(math.pi * (step + 0.5) / 40) ** 2 for step in range(20)]  # Jeffreys' prior: denser at both ends
_IMAGINARY_CASES = 2  # of every chance, so that a small suite never rules flakiness out
_BROKEN = ((0.002, 0.65), (0.1, 0.2), (0.3, 0.15))
"""The chances of passing that a broken case may be left with, and the weight of each."""
_SHAKY, _SHAKY_SHARE = ((0.5, 1.0),), 0.1


@lru_cache(maxsize=4096)
def mirrored(pair: Pair) -> Pair:
    """Passes and failures swapped, so that a case that was fixed looks like one that broke."""
    return Pair(pair.before - pair.passed_before, pair.before, pair.now - pair.passed_now, pair.now)


def can_break(pair: Pair) -> bool:
    return pair.passed_before >= MOSTLY * pair.before


@lru_cache(maxsize=4096)
def samples_to_clear(pair: Pair, lead: int) -> int:
    """The fewest further passes that would show a case to be only flaky: its passes lead by so many, or reach four."""
    failed = pair.now - pair.passed_now
    if not failed or not can_break(pair):
        return 0
    if failed < 3 and pair.passed_before <= MOSTLY * pair.before:  # it fails now and then anyway, so one pass will do
        return 0 if pair.passed_now else lead
    return max(0, min(failed + lead, 4) - pair.passed_now)


class Evidence(NamedTuple):
    log_odds: float
    """For "some of these cases broke" against "none did". Chance gives odds of N to 1 in at most 1 run in N."""
    chances: dict[Pair, float]
    """That a case with these results is among the broken ones."""


class Breaks:
    """The evidence in one check's cases."""

    def __init__(self, pairs: Iterable[Pair]) -> None:
        self._spread = _spread(tuple(sorted(Counter(pair[:2] for pair in pairs).items())))

    def among(self, pairs: Iterable[Pair], prior_odds: float) -> Evidence:
        """Averaged over how many broke: about one, three, nine and so on, each half as likely as the last."""
        kinds = Counter(filter(can_break, pairs))
        if not (cases := kinds.total()):
            return Evidence(-math.inf, {})
        ratios = {pair: _ratio(pair, self._spread, _BROKEN) for pair in kinds}
        shares = [min(0.9, 3**step / cases) for step in range(math.ceil(math.log(cases, 3)) + 1)]
        logs = [
            math.log(prior_odds / 2 ** min(step + 1, len(shares) - 1))
            + sum(count * math.log(1 - share + share * ratios[pair]) for pair, count in kinds.items())
            for step, share in enumerate(shares)
        ]
        everything = _log_sum([0.0, *logs])
        chances = {
            pair: sum(
                math.exp(log - everything) * share * ratio / (1 - share + share * ratio)
                for share, log in zip(shares, logs, strict=True)
            )
            for pair, ratio in ratios.items()
        }
        return Evidence(_log_sum(logs), chances)

    def shaky(self, pairs: Collection[Pair]) -> float:
        """The log odds that a tenth of the cases used to pass and now do so half the time, against no change."""
        kinds = Counter(filter(can_break, pairs))
        share = min(0.9, _SHAKY_SHARE * len(pairs) / max(kinds.total(), 1))
        return sum(n * math.log(1 - share + share * _ratio(pair, self._spread, _SHAKY)) for pair, n in kinds.items())


@lru_cache(maxsize=256)
def _spread(results: Sequence[tuple[tuple[int, int], int]]) -> tuple[float, ...]:
    """The share of cases at each of `_CHANCES`, by expectation-maximisation. `results` counts (passes, samples)."""
    spread = [1 / len(_CHANCES)] * len(_CHANCES)
    rows = [([_likelihood(chance, *result) for chance in _CHANCES], cases) for result, cases in results]
    for _ in range(25):
        totals = [_IMAGINARY_CASES / len(_CHANCES)] * len(_CHANCES)
        for likelihoods, cases in rows:
            joint = [share * likelihood for share, likelihood in zip(spread, likelihoods, strict=True)]
            weight = cases / sum(joint)
            totals = [total + weight * each for total, each in zip(totals, joint, strict=True)]
        size = sum(totals)
        spread = [total / size for total in totals]
    return tuple(spread)


@lru_cache(maxsize=4096)
def _ratio(pair: Pair, spread: Sequence[float], left_with: Sequence[tuple[float, float]]) -> float:
    """How much likelier the new samples are if the case is left with those chances than if it is as it was."""
    believed = [share * _likelihood(chance, *pair[:2]) for share, chance in zip(spread, _CHANCES, strict=True)]
    as_before = fmean([_likelihood(chance, *pair[2:]) for chance in _CHANCES], believed)
    broken = sum(weight * _likelihood(chance, *pair[2:]) for chance, weight in left_with)
    return broken / max(as_before, 1e-200)


def _likelihood(chance: float, passes: int, samples: int) -> float:
    """As a share of its greatest possible value, so that a thousand samples do not round it to nothing."""
    counts = ((passes, chance), (samples - passes, 1 - chance))
    return math.exp(sum(count * math.log(likely * samples / count) for count, likely in counts if count))


def _log_sum(logs: Collection[float]) -> float:
    top = max(logs)
    return top + math.log(sum(math.exp(log - top) for log in logs))


def levels_of(values: Collection[float]) -> list[float]:
    """Five levels from the least value to the greatest. If some lie far from the rest, five more among the rest."""
    return sorted({low + (high - low) * step / 4 for low, high in _ranges(values) for step in range(5)})


def usual_range(values: Collection[float]) -> float:
    """How far apart the values are, without outliers."""
    return min(high - low for low, high in _ranges(values))


def _ranges(values: Collection[float]) -> set[tuple[float, float]]:
    """Of all the values, and of those within Tukey's outer fences."""
    first, _, third = quantiles(values, method="inclusive") if len(values) > 1 else [*values] * 3
    usual = [value for value in values if first - 3 * (third - first) <= value <= third + 3 * (third - first)]
    return {(min(each), max(each)) for each in (values, usual)}


def as_passes(amounts: Mapping[str, Amounts], levels: Collection[float]) -> list[dict[str, Pair]]:
    """Numbers as passes: for each level, whether they reach it."""

    def passes(values: Sequence[float], level: float) -> tuple[int, int]:
        return sum(value >= level or math.isclose(value, level, abs_tol=1e-12) for value in values), len(values)

    return [
        {id: Pair(*passes(pair.before, level), *passes(pair.now, level)) for id, pair in amounts.items()}
        for level in levels
    ]


def standard_errors(pairs: Collection[Pair] | Collection[Amounts]) -> float:
    """The cases' total drop, in standard errors of what the earlier run's repeats varied by. It is only a hint."""
    drops = [pair.drop for pair in pairs]
    # Half a case more, or a suite that was steady by luck would take fright at one flaky answer.
    variance = sum(map(_variance_of_drop, pairs)) + max(drop * drop for drop in drops) / 2
    return sum(drops) / math.sqrt(variance) if variance else 0.0


def _variance_of_drop(pair: Pair | Amounts) -> float:
    if isinstance(pair, Pair):
        before, now = pair.before, pair.now
        squares = pair.passed_before * (before - pair.passed_before) / before
    else:
        before, now, mean = len(pair.before), len(pair.now), fmean(pair.before)
        squares = sum((value - mean) ** 2 for value in pair.before)
    return squares / (before - 1) * (1 / before + 1 / now) if before > 1 else pair.drop**2
