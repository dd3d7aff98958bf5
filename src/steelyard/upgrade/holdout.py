"""Giving an earlier run's parts the names that they have today, so that they still pair with today's.

A label or field goes by a stand-in while only holdout cases expect it (`checks/holdout_names.py`). An older release
used none, and adding or removing a case can change which names need one.
"""

from dataclasses import replace
from functools import cache

from steelyard.checks.holdout_names import names_expected, stand_in, starts_of
from steelyard.config.plan import Plan
from steelyard.core.run import Planned, Run, Sample


def with_todays_names(old: Run, today: Run | Planned, plan: Plan | None) -> Run:
    """Without the plan, only the parts that came up in today's run are renamed."""
    if not (parts := _parts(old)):
        return old
    checks = list(old.setup.checks)
    in_use = {start for name in _parts(today) for _, start, _ in starts_of(name, list(today.setup.checks))}
    expected = {name for case in plan.cases for name in names_expected(case)} if plan else set()
    real_names = {stand_in(name): name for name in in_use | expected}

    @cache
    def renamed(name: str) -> str:
        for check, start, rest in starts_of(name, checks):
            if start in real_names or (not plan and stand_in(start) in in_use):
                name = f"{check}.{real_names.get(start) or stand_in(start)}{rest}"
                break
        return plan.holdout_names.name_for(name, checks) if plan else name

    def with_names(sample: Sample) -> Sample:
        return replace(
            sample,
            verdicts={renamed(name): status for name, status in sample.verdicts.items()},
            values={renamed(name): value for name, value in sample.values.items()},
            faults={renamed(name): fault for name, fault in sample.faults.items()},
        )

    if all(renamed(name) == name for name in parts):
        return old
    return replace(old, cases=tuple(replace(case, samples=tuple(map(with_names, case.samples))) for case in old.cases))


def _parts(run: Run | Planned) -> set[str]:
    return {name for case in run.cases for sample in case.samples for name in sample.verdicts} - run.setup.checks.keys()
