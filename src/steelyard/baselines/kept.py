"""Joining an earlier run's results that still hold with a later run's results for everything else."""

from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import cycle, zip_longest

from steelyard.analysis.changes import Changes
from steelyard.core.run import CaseRecord, Planned, Run, Sample
from steelyard.core.verdict import check_of

Kept = dict[str, tuple[Sample, ...]]
"""Samples by case id."""


def kept_samples(before: Run, now: Run | Planned, checks_for: Callable[[CaseRecord], Collection[str]]) -> Kept:
    """The earlier samples of each unedited case, with the verdicts of the unedited checks that still apply to it."""
    changes = Changes(before, now)
    edited, kept = set(changes.checks.edited), {}
    for old, new in changes.namesakes:
        if old.samples and old.content_hash == new.content_hash and new.id not in changes.metadata:
            applying = set(checks_for(new)) - edited
            holding = {name for name in applying if old.own_checks.get(name) == new.own_checks.get(name)}
            names = {name for name in verdict_names(old.samples) if check_of(name, before.setup.checks) in holding}
            kept[new.id] = _only(old.samples, names)
    return kept


def filled(kept: tuple[Sample, ...], fresh: tuple[Sample, ...]) -> tuple[Sample, ...]:
    """The kept samples of a case, with the fresh verdicts of the checks that they lack."""
    if not (kept and fresh):
        return kept or fresh
    additions = _only(fresh[: len(kept)], verdict_names(fresh) - verdict_names(kept))
    return tuple(
        replace(old, verdicts=old.verdicts | new.verdicts, values=old.values | new.values)
        for old, new in zip_longest(kept, additions, fillvalue=Sample())
    )


def with_first_results(before: Run, now: Run) -> Run:
    """The run `now`, with the result from `before` wherever that judged the same case by the same check."""
    if before.setup.revision != now.setup.revision:  # one run cannot hold verdicts by two sets of rules
        return now
    kept = kept_samples(before, now, lambda case: verdict_names(case.samples))
    cases = []
    for case in now.cases:
        earlier = kept.get(case.id, ())
        if not case.samples or all(sample.system_error for sample in earlier):
            earlier = ()
        if before.setup.prices != now.setup.prices:  # all of a run's costs are at its own prices
            earlier = tuple(replace(old, cost=new.cost) for old, new in zip(earlier, cycle(case.samples), strict=False))
        cases.append(replace(case, samples=filled(_only(earlier, _judged(earlier)), case.samples)))
    setup = replace(now.setup, max_repeats=now.setup.max_repeats or before.setup.max_repeats)
    return replace(now, setup=setup, cases=tuple(cases))


def adds_results(before: Run, now: Run) -> bool:
    """Whether `now` has a result for a case or a check that `before` has none for."""
    kept = kept_samples(before, now, lambda case: verdict_names(case.samples))
    return any(case.id not in kept or _judged(case.samples) - _judged(kept[case.id]) for case in now.measured)


def verdict_names(samples: tuple[Sample, ...]) -> set[str]:
    """The checks and parts that gave any verdict."""
    return {name for sample in samples for name in sample.verdicts}


def _judged(samples: tuple[Sample, ...]) -> set[str]:
    """The checks and parts that gave something other than skips and errors."""
    return {name for one in samples for name, status in one.verdicts.items() if status not in ("skipped", "error")}


def _only(samples: tuple[Sample, ...], names: set[str]) -> tuple[Sample, ...]:
    return tuple(
        replace(
            sample,
            verdicts={name: status for name, status in sample.verdicts.items() if name in names},
            values={name: value for name, value in sample.values.items() if name in names},
        )
        for sample in samples
    )
