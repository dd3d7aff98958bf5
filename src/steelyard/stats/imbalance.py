"""Whether one count exceeds another by more than chance. For warnings; the gate has tests of its own."""

import math


def excess_p(count: float, rest: float, share: float = 0.5) -> float:
    """The one-sided binomial p of `count` against `rest`, where chance gives the first this share of both.

    Counts are of cases. A case that went that way on only some repeats counts in part, which errs toward a larger p.
    """
    hits, trials = round(count), round(count) + round(rest)
    if hits == 0:
        return 1.0
    log_hit, log_miss, orders = math.log(share), math.log1p(-share), math.lgamma(trials + 1)
    terms = (
        orders - math.lgamma(k + 1) - math.lgamma(trials - k + 1) + k * log_hit + (trials - k) * log_miss
        for k in range(hits, trials + 1)
    )
    return min(1.0, math.fsum(map(math.exp, terms)))


def lead_p(rate: float, cases: int, other_rate: float, other_cases: int) -> float:
    """The one-sided p that one set of cases leads another, separate set by this much (pooled z-test)."""
    pooled = (rate * cases + other_rate * other_cases) / (cases + other_cases)
    variance = pooled * (1 - pooled) * (1 / cases + 1 / other_cases)
    return math.erfc((rate - other_rate) / math.sqrt(2 * variance)) / 2 if variance > 0 else 1.0
