"""The changes between two versions of a system, and sampling any mixture of them."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from steelyard.analysis.blame.suspects import Suspect
from steelyard.analysis.samples import sample_of
from steelyard.baselines.git import ignored
from steelyard.baselines.past import file_change
from steelyard.config.keys import by_key, with_keys
from steelyard.config.named_files import files_named_in
from steelyard.config.plan import Plan, make_plan, read_cases
from steelyard.core.change import Change
from steelyard.core.errors import SteelyardError, without_place
from steelyard.core.secrets import Masker
from steelyard.core.transcript import Attempt
from steelyard.core.verdict import Verdict, check_of
from steelyard.files.states import is_report
from steelyard.rebuilding.checkout import Checkout, File
from steelyard.rebuilding.rebuild import SYSTEM_LIMITS, Version
from steelyard.runner.attempts import LiveAttempts
from steelyard.runner.cost_cap import CostCap
from steelyard.runner.grade import Checks
from steelyard.runner.session import Session
from steelyard.runner.tasks import wait_for
from steelyard.stats.causes import OutOfBudgetError

_NO_CAUSES = (*SYSTEM_LIMITS, "system.expect_model")
_MODEL_LIMITS = (
    ".price.input",
    ".price.output",
    ".concurrency",
    ".requests_per_minute",
    ".api_key_env",
    ".api_key_command",
)


class Versions:
    """Every mixture has the run's cases and checks. Only the system's files and settings go back and forth."""

    def __init__(self, checkout: Checkout, before: Version, now: Version, system_files: Collection[str]) -> None:
        """`system_files` are those that either run is known to have used."""
        self.checkout, self._before, self._now, self._system_files = checkout, before, now, system_files
        checkout.lay(now.files)
        loaded = checkout.load(now.keys)
        self._dataset = read_cases(loaded)
        self.plan = make_plan(loaded, self._dataset)
        """Of the run's own version."""
        self._files = self._changed_files()
        old_models = before.keys.get("models") or {}
        models = old_models | (now.keys.get("models") or {})
        self.keys = with_keys(now.keys, {"requires": None, "system.depends_on": None}) | {"models": models}
        old, new = dict(by_key(before.keys | {"models": models | old_models})), dict(by_key(self.keys))
        self._settings = {key: (old.get(key), new.get(key)) for key in sorted(old | new) if _may_be_a_cause(key)}
        self._settings = {key: both for key, both in self._settings.items() if both[0] != both[1]}

    @cached_property
    def changes(self) -> list[str]:
        """The likeliest causes first, since the search tries the first half first."""
        return [*self._settings, *sorted(self._files, key=lambda name: name not in self._system_files)]

    def shown(self, name: str) -> Change:
        masker = self.plan.masker
        if name in self._files:
            old, new = (file and file.content for file in self._files[name])
            return file_change(name, old, new, masker)
        leaf = name.rpartition(".")[2]  # a value may be a secret by its name alone
        return Change.of_setting(name, *(masker.json({leaf: value})[leaf] for value in self._settings[name]))

    def lay(self, applied: Collection[str]) -> Plan:
        """The baseline's version with these changes applied."""
        files = {name: old for name, (old, _) in self._files.items() if name not in applied}
        self.checkout.lay({**self._now.files, **files})
        undone = {key: old for key, (old, _) in self._settings.items() if key not in applied}
        return make_plan(self.checkout.load(with_keys(self.keys, undone)), self._dataset)

    def _changed_files(self) -> dict[str, tuple[File | None, File | None]]:
        checkout, plan = self.checkout, self.plan
        checks = [self._now.keys.get("checks"), [check.function for check in plan.checks]]
        kept = {os.path.relpath(path, checkout.folder) for path in files_named_in(checks, checkout.folder)}
        kept = kept - set(self._system_files) | {os.path.relpath(path, checkout.folder) for path in plan.case_files}
        files = {}
        for name in sorted({*self._before.files, *self._now.files} - kept):
            old, new = (
                v.files[name] if name in v.files else checkout.in_working_tree(name) for v in (self._before, self._now)
            )
            if old != new and not is_report(checkout.folder / name):
                files[name] = old, new
        return files


def _may_be_a_cause(key: str) -> bool:
    if key.startswith("models."):
        return not key.endswith(_MODEL_LIMITS)
    return key.startswith("system.") and key not in _NO_CAUSES


class Trials:
    """Takes new samples for the search. Nothing is read from the cache, and nothing is stored."""

    def __init__(
        self,
        versions: Versions,
        suspects: Mapping[str, Suspect],
        errors: Mapping[str, Collection[str]],
        cap: CostCap,
        concurrency: int | None,
    ) -> None:
        """`errors` has the kinds of system error that each case had in the run."""
        self._versions, self._suspects, self._errors = versions, suspects, errors
        self._cap, self._concurrency = cap, concurrency
        self._taken = Counter[str]()
        self.faults: dict[frozenset[str], str] = {}
        """The last reason why each version gave no answer."""
        self.models: set[str] = set()
        """Those that answered in the baseline's version."""
        self.files_used: set[str] = set()
        self.unversioned: set[str] = set()
        """The files that a Python system used outside the repository, or that git ignores."""
        self.variables: set[str] = set()
        """Those that a Python system read."""
        self.all_seen = True
        """Whether all that the system used could be watched."""

    @property
    def samples(self) -> int:
        return self._taken.total()

    def sample(self, applied: frozenset[str], ids: Sequence[str]) -> list[bool | None]:
        results: list[bool | None] = [None] * len(ids)
        try:
            wait_for(self._take(applied, ids, results))
        except SteelyardError as error:
            if not applied or len(applied) == len(self._versions.changes):
                whose = "run's" if applied else "baseline's"
                raise SteelyardError(f"the {whose} version does not run in a temporary copy: {error}") from error
            self.faults[applied] = str(error)  # such as one of two files that need each other
        if self._cap.reached and None in results:
            raise OutOfBudgetError
        return results

    async def _take(self, applied: frozenset[str], ids: Sequence[str], results: list[bool | None]) -> None:
        plan = self._versions.lay(applied)
        cases = {case.id: case for case in plan.cases}
        async with Session.of(plan, concurrency=self._concurrency) as session:
            system, checks = LiveAttempts(session, plan), Checks(session, plan)
            self._cap.refuse_unknown_prices(plan, session.models)

            async def take(place: int) -> None:
                if self._cap.reached:
                    return
                case, suspect = cases[ids[place]], self._suspects[ids[place]]
                self._taken[case.id] += 1
                attempt = await system.attempt(case, self._taken[case.id])
                needed = {check_of(name, plan.checks.by_name) for name in suspect.checks}
                spared: dict[str, Any] = {
                    c.name: Verdict("skipped") for c in plan.checks_for(case) if c.name not in needed
                }
                attempt = await checks.grade(case, replace(attempt, verdicts=spared))
                self._cap.charge(attempt, already_paid=None)
                if not applied:
                    self.models.update(plan.masker.text(call.model) for call in attempt.system_calls if call.model)
                if (error := attempt.output.error) is not None:
                    self.faults[applied] = plan.masker.text(error)
                # Another kind of error says that this mixture does not work, and nothing about the fault.
                if error is None or error_kind(attempt, plan.masker) in self._errors.get(case.id, ()):
                    results[place] = suspect.is_good(sample_of(case, attempt, recorded=False))

            await session.each(range(len(ids)), take)
        self.files_used |= system.dependencies.keys()
        outside = {name for name in system.files if Path(name).is_absolute()}
        inside = system.files.keys() - outside
        self.unversioned |= outside | inside.intersection(ignored(self._versions.checkout.source, sorted(inside)))
        self.variables.update(system.watch.variables if system.watch else ())
        self.all_seen &= bool(system.watch and system.watch.complete)


def error_kind(attempt: Attempt, masker: Masker) -> str:
    """Such as `KeyError`, or `timed out`."""
    return masker.text(without_place(attempt.output.error or "")[0]).partition(":")[0]
