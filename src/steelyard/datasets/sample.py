"""Which cases `--sample` runs."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from steelyard.analysis.gate.pairs import Paired, Pairing
from steelyard.analysis.measures import EPSILON
from steelyard.analysis.references import Reference
from steelyard.core.case import Case
from steelyard.core.hashes import digest
from steelyard.core.run import CaseRecord, Run

_ENOUGH = 5
"""With one repeat, it takes this many broken cases to tell a drop from noise."""


def choose_sample(cases: Sequence[Case], size: int, baseline: Run | None = None) -> set[str]:
    """The ids of `size` cases, or of more if it takes more to hold every critical case, tag, group and check.

    Cases are ranked by a hash of their id, so the choice ignores their order and barely moves when some are added.
    Those that the baseline holds come first, since only they can show a drop. How they did there plays no part:
    cases picked for having passed would do worse by chance alone.
    """
    held = {case.id: case.content_hash for case in baseline.measured} if baseline else {}

    def rank(case: Case) -> tuple[bool, str]:
        return case.id not in held or held[case.id] != case.content_hash(), digest(["sample", case.id])

    ranked = sorted((case for case in cases if case.skip is None), key=rank)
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


def _graded_by(case: CaseRecord) -> set[str]:
    """The checks that did not skip it. Its own count as one, since each case may give them other names."""
    checks = {name for sample in case.samples for name, status in sample.verdicts.items() if status != "skipped"}
    names = {"cases.checks" if name.partition(".")[0] in case.own_checks else name for name in checks}
    return names if case.expected_score is None else names | {"score"}


def broken_slices(run: Run, references: Sequence[Reference]) -> set[str]:
    """The tags and groups in which some case fell by more than half on a check that gates."""
    broken: set[str] = set()
    for reference in references:
        pairing = Pairing(reference.run, run)
        measures: list[Paired[Any]] = [*pairing.rates, *pairing.means]
        for measure in (each for each in measures if not each.advisory):
            shares = dict(zip(measure.pairs, measure.shares(measure.pairs), strict=True))
            broken.update(case_id for case_id, (before, now) in shares.items() if before - now > 0.5 + EPSILON)
    return {name for case in run.measured if case.id in broken for name in case.slices}
