"""What people would say of a whole run, from their labels on some of its outputs.

Labelled outputs count as they are. The others are drawn, verdict by verdict, from what the labelled outputs with that
verdict allow. This holds for any way of choosing what to label that depends only on the verdicts.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np

_DRAWS = 10_000
_RATES, _CHANGES = (0.0, 1.0), (-1.0, 0.0, 1.0)
_PRIORS = {_RATES: (0.5, 0.5), _CHANGES: (0.25, 0.5, 0.25)}
"""The one imaginary label that each verdict starts with. It keeps a few labels that all agree from looking certain."""


@dataclass(frozen=True, slots=True)
class Item:
    """An output, or for a change a pair of outputs, with what the judge and people said of it."""

    case: str
    weight: float
    """Its share of the case's samples."""
    verdict: Hashable
    guess: float
    """The judge's value, which stands in the estimate where no label says anything of the item."""
    value: float | None = None
    """People's: from 0 to 1 for an output, from -1 to 1 for a pair. None if it is not labelled."""
    group: Hashable = ()
    """A label says nothing about the items of another group."""


class Estimated(NamedTuple):
    mean: float
    interval: tuple[float, float]
    """95%, for these very outputs. It has no width once all are labelled."""
    noise_p: float = 1.0
    """Of a change: the chance that an equally good system would show so large a fall."""


def peoples_rate(items: Sequence[Item]) -> Estimated:
    return _estimate(items, _RATES)[0]


def peoples_change(pairs: Sequence[Item]) -> Estimated:
    """The mean change, from labels on both outputs of some of the pairs."""
    import numpy as np

    found, totals, moved = _estimate(pairs, _CHANGES)
    return found._replace(noise_p=_noise_p(totals, moved, max(pair.weight for pair in pairs), np.random.default_rng(1)))


def unpaired_change(before: Sequence[Item], now: Sequence[Item]) -> Estimated:
    """The mean change between the outputs of the same cases, where the two sides were labelled on different cases."""
    import numpy as np

    (old, old_totals, _), (new, new_totals, _) = _estimate(before, _RATES, seed=2), _estimate(now, _RATES)
    size, change = sum(item.weight for item in now), new.mean - old.mean
    below = np.hypot(new.mean - new.interval[0], old.interval[1] - old.mean)
    above = np.hypot(new.interval[1] - new.mean, old.mean - old.interval[0])
    moved = old_totals + new_totals - 2 * old_totals * new_totals / size  # as if the two sides were unrelated
    p = _noise_p(new_totals - old_totals, moved, max(item.weight for item in now), np.random.default_rng(1))
    return Estimated(change, (max(-1.0, change - float(below)), min(1.0, change + float(above))), p)


def _estimate(
    items: Sequence[Item], values: tuple[float, ...], seed: int = 0
) -> tuple[Estimated, "np.ndarray", "np.ndarray"]:
    """The estimate, and for each draw the sum of the items' values and the sum of their sizes."""
    import numpy as np

    random, scale = np.random.default_rng(seed), np.array(values)
    known = [(item.weight, item.value) for item in items if item.value is not None]
    total = sum(weight * value for weight, value in known)
    totals, moved = np.full(_DRAWS, total), np.full(_DRAWS, sum(weight * abs(value) for weight, value in known))
    heard_of = {item.group for item in items if item.value is not None}
    unheard = 0.0
    strata: dict[tuple[Hashable, Hashable], list[Item]] = defaultdict(list)
    for item in items:
        strata[item.group, item.verdict].append(item)
    for (group, _), stratum in sorted(strata.items(), key=lambda entry: repr(entry[0])):
        if not (rest := [item for item in stratum if item.value is None]):
            continue
        weight = sum(item.weight for item in rest)
        if group not in heard_of:
            unheard += weight
            total += weight * rest[0].guess
            continue
        seen = np.array(_evidence(stratum, values))
        cases = len({item.case for item in rest})
        shares = random.multinomial(cases, random.dirichlet(seen + _PRIORS[values], _DRAWS)) / cases
        totals += weight * shares @ scale
        moved += weight * shares @ abs(scale)
        total += weight * (seen @ scale / seen.sum() if seen.any() else rest[0].guess)
    size = sum(item.weight for item in items)
    # The items of a group that has no label may be anything at all.
    low, high = np.quantile(totals, (0.025, 0.975)) + unheard * scale[[0, -1]]
    mean, low, high = (round(float(each / size), 12) for each in (total, min(low, total), max(high, total)))
    return Estimated(mean, (low, high)), totals + unheard * values[-1], moved + unheard


def _evidence(stratum: Iterable[Item], values: tuple[float, ...]) -> list[float]:
    """How many labels had each value. The outputs of one case are alike, so together they count as one at most."""
    by_case: dict[str, list[Item]] = defaultdict(list)
    for item in stratum:
        by_case[item.case].append(item)
    counts, weights = [0.0] * len(values), []
    for items in by_case.values():
        if labelled := [(item.weight, item.value) for item in items if item.value is not None]:
            weights.append(sum(item.weight for item in items))
            for weight, value in labelled:
                share = weights[-1] * weight / sum(each for each, _ in labelled)
                for place, level in enumerate(values):  # a tie between labellers counts in part for each neighbour
                    counts[place] += share * max(0.0, 1 - abs(value - level))
    worth = sum(weights) / sum(weight**2 for weight in weights) if weights else 0  # Kish's effective sample size
    return [count * worth for count in counts]


def _noise_p(totals: "np.ndarray", moved: "np.ndarray", step: float, random: "np.random.Generator") -> float:
    """How often the fall is undone if each move is a coin's toss. With every pair labelled, this is the sign test."""
    moves = (moved / step).round().astype(int)
    return float((totals + step * (2 * random.binomial(moves, 0.5) - moves) >= -1e-9).mean())


def with_strays_apart(items: Sequence[Item], strays: set[str]) -> list[Item]:
    """Allow for labels that were given to another run, whose outputs are not known.

    `strays` are the cases that have such a label. If one of their items is unlabelled, this run differs from that one,
    and the labels that do fit may fit only because those outputs stayed the same. So the strays become a group of
    their own. Of the cases that have no label at all, it also gets the share that strays have among those that do.
    """
    labelled = {item.case for item in items if item.value is not None}
    if not (strays := strays & {item.case for item in items}) - labelled:
        return list(items)
    seen: dict[Hashable, list[bool]] = defaultdict(list)
    for item in items:
        if item.case in labelled or item.case in strays:
            seen[item.group, item.verdict].append(item.case in strays)
    shares = {stratum: sum(found) / len(found) for stratum, found in seen.items()}
    parted = []
    for item in items:
        has_label = item.case in labelled or item.case in strays
        share = float(item.case in strays) if has_label else shares.get((item.group, item.verdict), 1.0)
        parts = {(item.group, "stray"): share, item.group: 1 - share}
        parted += [replace(item, group=group, weight=item.weight * part) for group, part in parts.items() if part]
    return parted
