"""Which cases `--sample` runs."""

from collections.abc import Sequence

from steelyard.core.case import Case
from steelyard.core.hashing import digest


def choose_sample(cases: Sequence[Case], size: int) -> set[str]:
    """The ids of `size` cases, or of more if it takes more to hold every critical case, tag and group.

    Cases are ranked by a hash of their id, so the choice ignores their order and barely moves when some are added.
    """
    ranked = sorted((case for case in cases if case.skip is None), key=lambda case: digest(["sample", case.id]))
    chosen = {case.id for case in ranked if case.critical}
    covered = {name for case in ranked if case.critical for name in case.slices}
    for case in ranked:
        if not covered.issuperset(slices := case.slices):
            chosen.add(case.id)
            covered.update(slices)
    for case in ranked:
        if len(chosen) >= size:
            break
        chosen.add(case.id)
    return chosen
