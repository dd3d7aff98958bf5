"""Which of a suite's checks can read a log, and the names under which their verdicts are kept."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from steelyard.checks.base import Check
from steelyard.checks.text import ExactMatch
from steelyard.config.check_list import CheckList
from steelyard.config.fingerprints import check_hash
from steelyard.config.plan import Plan, masker_for
from steelyard.config.suite_file import LoadedSuite
from steelyard.core.case import Case
from steelyard.core.errors import InputError, SteelyardError, suggest
from steelyard.core.hashes import digest
from steelyard.core.setup import CheckRecord
from steelyard.core.verdict import Verdict, check_of, with_parts_listed

_NEED_AN_ANSWER = ("contains_expected", "fields", "classification", "similarity", "correct", "goal_met")
_SHOWS_EXPECTED = re.compile(r"\{\{[^}]*\bexpected\b")


class TrafficChecks:
    def __init__(self, loaded: LoadedSuite, only: Sequence[str] = ()) -> None:
        """`only` names the checks to run, where that is not all that can be."""
        self._loaded, listed = loaded, CheckList(loaded)
        if listed.faults:
            raise InputError(*listed.faults)
        for name in only:
            if name not in listed.by_name:
                raise SteelyardError(f"the suite has no check '{name}'. {suggest(name, listed.by_name)}")
        self.left_out: dict[str, str] = {}
        """Why, by name."""
        self.by_name: dict[str, Check] = {}
        for check in listed.shared:
            if why := "--check does not name it" if only and check.name not in only else _why_not(check):
                self.left_out[check.name] = why
            else:
                self.by_name[check.name] = check
        self._hashes = {
            name: digest([check_hash(check, loaded.suite), check.tags])[:8] for name, check in self.by_name.items()
        }

    @property
    def called(self) -> list[Check]:
        """Those that call a model or the user's function. The others are free, and read every row."""
        return [check for check in self.by_name.values() if check.function is not None or check.model_names()]

    def leave_out(self, name: str, why: str) -> None:
        del self.by_name[name], self._hashes[name]
        self.left_out[name] = why

    def kept_name(self, name: str) -> str:
        """A verdict's name with its check's hash, so that an edited check is never compared with its former self."""
        return f"{self._hashes[check_of(name, self._hashes)]}:{name}"

    def name_of(self, kept_name: str) -> str | None:
        """The reverse of `kept_name`. None for the verdict of a check that has since been edited or left out."""
        hash, _, name = kept_name.partition(":")
        return name if self._hashes.get(check_of(name, self._hashes)) == hash else None

    def to_keep(self, verdicts: Mapping[str, Verdict]) -> dict[str, Any]:
        return {self.kept_name(name): [said.status, said.value] for name, said in with_parts_listed(verdicts).items()}

    def records(self) -> dict[str, CheckRecord]:
        return {
            name: CheckRecord(
                check.kind, tags=tuple(check.tags), advisory=check.advisory, mean_rules=check.mean_rules()
            )
            for name, check in self.by_name.items()
        }

    def plan(self, cases: list[Case]) -> Plan:
        """A plan of the checks that take a call, with rows of the log for its cases."""
        suite = self._loaded.suite
        suite = suite.model_copy(update={"cases": [], "checks": self.called, "system": type(suite.system)()})
        checks = CheckList(replace(self._loaded, suite=suite.model_copy(update={"checks": []})))
        checks.shared, checks.by_name = self.called, {check.name: check for check in self.called}
        return Plan(suite, self._loaded.home, self._loaded.environment, masker_for(self._loaded), cases, checks, [], {})


def _why_not(check: Check) -> str | None:
    if check.reads_workspace:
        return "it reads a file, not an answer"
    needs_answer = (
        check.kind in _NEED_AN_ANSWER
        or check.answer_fields
        or (isinstance(check, ExactMatch) and check.text is None)
        or any(_SHOWS_EXPECTED.search(text) and "if expected" not in text for text in check.templates())
    )
    return "it needs an expected answer" if needs_answer else None
