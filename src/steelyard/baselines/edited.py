"""Which cases broke across an edit to the suite. The gate compares only what was not edited, so it cannot say."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import TypeVar

from steelyard.analysis.gate.cases import CaseMoves
from steelyard.baselines.kept import Kept, filled, verdict_names
from steelyard.core.run import CaseRecord, Run, Sample
from steelyard.core.verdict import check_of

T = TypeVar("T")


def broke_across_edits(before: Run, now: Run, kept: Kept) -> set[str]:
    """The cases that the gate would find fallen if nothing had been edited, and whose answers are new.

    An answer that is as it was says nothing against the system, and `kept` verdicts are not about to be replaced.
    """
    earlier, planned = {case.id: case for case in before.measured}, {case.id for case in now.cases}
    # A new case may be a removed one under another id. Where cases have no `id`, every rewording looks like that.
    removed = [case for case in before.measured if case.id not in planned]
    removed.sort(key=lambda case: _badness(before, case.samples))
    best = replace(removed[0], samples=reduce(filled, (case.samples for case in removed))) if removed else None
    known = {case.id for case in before.cases}
    cases = []
    for case in now.cases:
        if old := earlier.get(case.id) if case.id in known else best:
            samples = _under_todays_names(old, before, case, now, verdict_names(kept.get(case.id, ())))
            cases.append(replace(case, samples=samples, expected_score=old.expected_score))
    answers = {case.id: _answers(case) for case in cases}
    fallen = CaseMoves(replace(now, cases=tuple(cases)), now).fallen
    return {case.id for case in now.measured if case.id in fallen and not _answers(case) <= answers[case.id]}


def _under_todays_names(old: CaseRecord, before: Run, new: CaseRecord, now: Run, held: set[str]) -> tuple[Sample, ...]:
    """The old samples, with only today's checks. A new check may be a removed one under another name."""
    owners = {name: check_of(name, before.setup.checks) for name in verdict_names(old.samples)}
    sources = {name: name for name, check in owners.items() if check in now.setup.checks}
    if removed := sorted(set(owners.values()) - now.setup.checks.keys()):
        best = min(removed, key=lambda check: _badness(before, _renamed(old.samples, {check: check})))
        parts = [name for name, check in owners.items() if check == best]
        for added in (verdict_names(new.samples) & now.setup.checks.keys()) - before.setup.checks.keys():
            sources |= {added + name.removeprefix(best): name for name in parts}
    return _renamed(old.samples, {name: source for name, source in sources.items() if name not in held})


def _renamed(samples: Sequence[Sample], sources: Mapping[str, str]) -> tuple[Sample, ...]:
    def pick(by_name: Mapping[str, T]) -> dict[str, T]:
        return {name: by_name[source] for name, source in sources.items() if source in by_name}

    return tuple(replace(sample, verdicts=pick(sample.verdicts), values=pick(sample.values)) for sample in samples)


def _badness(run: Run, samples: Sequence[Sample]) -> tuple[float, float]:
    """A key to sort by, the best results first: by their failures, and then by their numbers."""
    failures = sum(status in ("fail", "error") for sample in samples for status in sample.verdicts.values())
    numbers = (item for sample in samples for item in sample.values.items())
    total = sum(value if run.checks[name].mean_rules.lower_is_better else -value for name, value in numbers)
    return failures / len(samples), total / len(samples)


def _answers(case: CaseRecord) -> set[str | None]:
    return {sample.output_hash for sample in case.samples}
