"""A run's verdicts counted by check and case, once, for all that reads them."""

from functools import lru_cache
from typing import NamedTuple

from steelyard.core.run import Run
from steelyard.core.verdict import Status

EPSILON = 1e-9
"""Rates are sums of fractions. One that lies on a limit must not cross it by rounding."""


class Counts(NamedTuple):
    """One case's samples under one check."""

    passed: int
    failed: int
    errors: int
    skipped: int
    errors_counted_as_failed: int

    @property
    def scored(self) -> int:
        return self.passed + self.failed


Verdicts = dict[str, dict[str, Counts]]
"""By check, then by the id of each case that it gave a verdict on."""


def count_verdicts(run: Run, *, errors_fail: bool) -> Verdicts:
    verdicts: Verdicts = {name: {} for name in run.setup.checks}
    for case in run.measured:
        statuses: dict[str, list[Status]] = {}
        for sample in case.samples:
            for name, status in sample.verdicts.items():
                statuses.setdefault(name, []).append(status)
        for name, given in statuses.items():
            verdicts[name][case.id] = _count(tuple(given), errors_fail)
    return verdicts


@lru_cache(maxsize=4096)
def _count(statuses: tuple[Status, ...], errors_fail: bool) -> Counts:
    errors = statuses.count("error")
    moved = errors if errors_fail else 0
    return Counts(
        statuses.count("pass"), statuses.count("fail") + moved, errors - moved, statuses.count("skipped"), moved
    )
