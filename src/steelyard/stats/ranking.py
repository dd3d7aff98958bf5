"""Which of several variants cannot be told from the best? Each is held against every other, case by case."""

import math
from collections.abc import Mapping

import numpy as np

LEVEL = 0.05
_RESAMPLES = 9999
_BLOCK = 1_000_000  # numbers drawn at a time


def among_best(variants: Mapping[str, Mapping[str, float]], level: float = LEVEL) -> list[str]:
    """Those that no other beats by more than noise. Each has a value for each case, and more is better.

    The level is shared among a variant's rivals, so one that is as good as any is left out at most that often.
    """
    measured = {name: values for name, values in variants.items() if values}
    level /= max(len(measured) - 1, 1)
    return [
        name
        for name, own in measured.items()
        if all(_chance_of_lead(rival, own) > level for rival in measured.values() if rival is not own)
    ]


def _chance_of_lead(rival: Mapping[str, float], own: Mapping[str, float]) -> float:
    """Of a lead this large, if each case were as likely to have gone the other way."""
    leads = np.sort([lead for case in rival.keys() & own.keys() if abs(lead := rival[case] - own[case]) > 1e-12])
    if (total := leads.sum()) <= math.sqrt((leads**2).sum()):  # within one standard error
        return 1.0
    random, step, reached = np.random.default_rng(0), max(1, _BLOCK // len(leads)), 1
    for done in range(0, _RESAMPLES, step):
        flipped = random.integers(2, size=(min(step, _RESAMPLES - done), len(leads)), dtype=bool)
        reached += int((flipped @ leads <= 1e-9 * total).sum())
    return reached / (_RESAMPLES + 1)
