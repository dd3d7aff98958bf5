"""Which cases `--sample` runs."""

from collections import Counter
from collections.abc import Iterable, Sequence

from steelyard.core.case import Case
from steelyard.core.hashes import digest
from steelyard.core.run import CaseRecord, Run

_ENOUGH = 5
"""With one repeat, it takes this many broken cases to tell a drop from noise."""


def choose_sample(cases: Sequence[Case], size: int, baseline: Run | None = None) -> set[str]:
    """Choose the ids of `size` cases, or of more if it takes more to hold every critical case, tag, group and check.

    Those that the baseline holds come first, since only they can show a drop. How they did there plays no part:
    cases picked for having passed would do worse by chance alone.
    """
    held = {case.id: case.content_hash for case in baseline.measured} if baseline else {}
    ranked = in_sample_order(case for case in cases if case.skip is None)
    ranked.sort(key=lambda case: case.id not in held or held[case.id] != case.content_hash())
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
    graded = {case.id: _graded_by(case) for case in baseline.measured} if baseline else {}
    counts = Counter(name for id in chosen for name in graded.get(id, ()))
    for case in ranked:
        names = graded.get(case.id, set())
        if case.id not in chosen and any(counts[name] < min(size, _ENOUGH) for name in names):
            chosen.add(case.id)
            counts.update(names)
    return chosen


def in_sample_order(cases: Iterable[Case]) -> list[Case]:
    """Sort by a hash of the id, so that a sample ignores the cases' order and barely moves when some are added."""
    return sorted(cases, key=lambda case: digest(["sample", case.id]))


def new_or_edited(cases: Iterable[CaseRecord], baseline: Run | None) -> set[str]:
    """Find the ids of the cases that every sample takes, because the baseline has not tried them as they are now."""
    if baseline is None:
        return set()
    # A baseline often leaves the holdout aside, which does not make that new.
    held = {case.id: _asked(case) for case in baseline.cases if case.samples or case.holdout}
    return {case.id for case in cases if held.get(case.id) != _asked(case)}


def _asked(case: CaseRecord) -> tuple[object, ...]:
    """What decides the case's results. Its tags say which checks apply."""
    return case.content_hash, case.own_checks, case.tags, case.holdout


def _graded_by(case: CaseRecord) -> set[str]:
    """The checks that did not skip it. Its own count as one, since each case may give them other names."""
    checks = {name for sample in case.samples for name, status in sample.verdicts.items() if status != "skipped"}
    names = {"cases.checks" if name.partition(".")[0] in case.own_checks else name for name in checks}
    return names if case.expected_score is None else names | {"score"}
