"""A suite's checks and its cases' own, each with a name, a model and its files; and the verdicts that take no call."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import count

from steelyard.checks.base import Check
from steelyard.config.checks import parse_checks
from steelyard.config.suite import choose_model
from steelyard.config.suite_file import LoadedSuite
from steelyard.core.case import Case
from steelyard.core.conversation import user_error
from steelyard.core.errors import Fault, InputError, SteelyardError
from steelyard.core.output import Output
from steelyard.core.verdict import Verdict
from steelyard.datasets.cases import Dataset
from steelyard.files.workspace import Workspace
from steelyard.files.yaml import Place

_RESERVED = ("score.", "system.")  # the gate's own rates


class CheckList:
    def __init__(self, loaded: LoadedSuite) -> None:
        self._suite = loaded.suite
        self._locate: list[Callable[[str], Fault]] = []
        self._read = cache(loaded.read)
        self.shared: list[Check] = []
        """Those listed in the suite."""
        self.own: dict[str, list[Check]] = {}
        """Those that cases bring, by case id."""
        self.by_name: dict[str, Check] = {}
        """Cases' own checks of one name are reported as one rate; the first stands for them here."""
        self.faults: list[Fault] = []

        for index, check in self._prepare(self._suite.checks, lambda at, text: loaded.fault(("checks", *at), text)):
            name = check.name or check.kind
            if name in self.by_name:
                message = f"two checks are named '{name}'. Give each its own `name`."
                self.faults.append(loaded.fault(("checks", index), message))
            self.by_name[name] = check.model_copy(update={"name": name})
            self.shared.append(self.by_name[name])
            self._locate.append(partial(loaded.fault, ("checks", index)))

    def __iter__(self) -> Iterator[Check]:
        yield from self.shared
        for checks in self.own.values():
            yield from checks

    def model_names(self) -> set[str]:
        """The keys of the models that its judges and their verifiers call."""
        return {name for check in self for name in check.model_names()}

    def add_own(self, dataset: Dataset) -> None:
        """Takes in the cases' own checks, and shows the cases to the suite's."""
        for place, check in enumerate(self.shared):
            try:
                cases = [case for case in dataset.cases if check.applies_to(case)] if check.tags else dataset.cases
                self.shared[place] = self.by_name[check.name] = check.for_cases(cases)
            except ValueError as error:
                self.faults.append(self._locate[place](f"{check.kind}: {error}"))
        for case in dataset.cases:
            if case.checks:
                self.own[case.id] = list(self._own_checks(case, partial(dataset.fault, case.id)))

    def _own_checks(self, case: Case, locate: Callable[[str], Fault]) -> Iterator[Check]:
        taken = {check.name for check in self.shared}
        prepared = self._prepare(case.checks, lambda _, text: locate(f"case '{case.id}': {text}"))
        for _, check in sorted(prepared, key=lambda entry: not entry[1].name):  # chosen names first
            numbered = (check.kind if number == 1 else f"{check.kind}_{number}" for number in count(1))
            name = check.name or next(name for name in numbered if name not in taken and self._fits(name, check))
            if name in taken:
                self.faults.append(locate(f"case '{case.id}' has two checks named '{name}'. Rename one."))
            elif not self._fits(name, check):
                message = (
                    f"case '{case.id}': another case has a check named '{name}', and the two differ in `advisory`, "
                    "in `min_rate`, in the rules for a mean or in being a judge. Make them alike, or use two names."
                )
                self.faults.append(locate(message))
            taken.add(name)
            named = check.model_copy(update={"name": name})
            self.by_name.setdefault(name, named)
            if named.applies_to(case):
                yield named

    def _fits(self, name: str, check: Check) -> bool:
        """Whether the check can share a rate with those that already have the name."""
        pair = (check, self.by_name.get(name, check))
        return len({(one.advisory, one.min_rate, one.mean_rules(), one.is_judge) for one in pair}) == 1

    def _prepare(self, entries: Sequence[object], locate: Callable[[Place, str], Fault]) -> Iterator[tuple[int, Check]]:
        checks, problems = parse_checks(entries)
        self.faults += [locate(place, message) for place, message in problems]
        for index, check in checks.items():
            try:
                if check.name.startswith(_RESERVED):
                    raise ValueError(f"names that start with {' or '.join(_RESERVED)} are reserved. Choose another.")
                yield index, check.with_models(lambda name: choose_model(name, "judge", self._suite)).load(self._read)
            except InputError as error:
                self.faults += error.faults
            except (SteelyardError, ValueError) as error:
                self.faults.append(locate((index, check.kind), f"{check.kind}: {error}"))


_SYSTEM_FAILED = Verdict("error", "the system failed, so there was nothing to check")


def grade_by_code(checks: Iterable[Check], case: Case, output: Output, workspace: Workspace) -> dict[str, Verdict]:
    """By the check's name. A check that must ask a model or a function is left out, unless the system failed."""
    if output.error is not None:
        return {check.name: _SYSTEM_FAILED for check in checks}
    if reason := user_error(output):
        return {check.name: Verdict("error", reason) for check in checks}
    verdicts = {check.name: check.verdict_in(case, output, workspace.sha256) for check in checks}
    return {name: verdict for name, verdict in verdicts.items() if verdict is not None}
