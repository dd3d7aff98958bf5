"""How often does a spot check end in a regression, if the labeller stops when the page says so?

    python benchmarks/spot_check.py [TRIALS]

Each of 300 cases has its own chance of a good answer, 80% on average, and both runs draw from it. Every output differs.
The judge is right 90% of the time, but passes all the answers that the change spoiled.
The labeller gives up at 150 pairs.
"""

import sys
from statistics import fmean, median

import numpy as np

from steelyard.analysis.calibration.people import ENOUGH, SpotCheck
from steelyard.core.run import Run
from steelyard.core.setup import Setup
from steelyard.stats import correction
from steelyard.stats.correction import Item

CASES, MOST = 300, 150
RUN = Run("trial", Setup("trial"), ())


def trial(random: np.random.Generator, fall: float) -> tuple[bool, int]:
    """Whether the run ended as a regression, and after how many pairs."""
    before, unspoiled = random.random((2, CASES)) < random.beta(0.8, 0.2, CASES)
    now = unspoiled & (random.random(CASES) >= fall / 0.8)
    said = (np.array([before, unspoiled]) ^ (random.random((2, CASES)) < 0.1)).T.tolist()
    changes = (now.astype(float) - before).tolist()
    for labelled in range(ENOUGH, MOST + 1):
        pairs = [
            Item(str(n), 1, (old, new), new - old, changes[n] if n < labelled else None)
            for n, (old, new) in enumerate(said)
        ]
        spot = SpotCheck(pairs, (), (), labelled)
        if spot.advice(RUN, is_done=False)[0]:
            break
    return spot.outcome(RUN) == "regression", labelled


def main(trials: int = 150) -> None:
    correction._DRAWS = 1000  # a tenth of the usual, for speed
    for fall in (0, 0.12, 0.25):
        random = np.random.default_rng(0)
        red, pairs = zip(*(trial(random, fall) for _ in range(trials)), strict=True)
        print(
            f"a fall of {fall:.0%}: a regression in {fmean(red):.1%}, after {median(pairs):.0f} pairs (median)",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
