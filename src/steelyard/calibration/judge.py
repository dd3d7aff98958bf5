"""One judge taken out of its suite, to be asked without the system."""

from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import ValidationError

from steelyard.analysis.calibration.result import LONGEST_SHOWN
from steelyard.config.check_list import CheckList
from steelyard.config.checks import parse_checks
from steelyard.config.fingerprints import check_hash
from steelyard.config.judges import JudgeCheck
from steelyard.config.plan import make_plan, masker_for
from steelyard.config.suite_file import LoadedSuite, SuiteLike, load_for_judging
from steelyard.core.calls import Call
from steelyard.core.errors import InputError, SteelyardError, suggest
from steelyard.core.messages import Step
from steelyard.core.options import Options
from steelyard.core.secrets import Masker
from steelyard.datasets.attachments import Attacher
from steelyard.datasets.source import CaseSource
from steelyard.files.json import BadJson, parse_json
from steelyard.reports.html.entries import without_middle
from steelyard.runner.options import Count
from steelyard.runner.session import Session
from steelyard.store.cache import StoredCache
from steelyard.store.database import Database


class JudgeOptions(Options):
    cache: bool = True
    concurrency: Count | None = None


@dataclass(frozen=True)
class Judge:
    loaded: LoadedSuite
    check: JudgeCheck
    hash: str
    masker: Masker
    answered: Counter[str] = field(default_factory=Counter)
    """The calls made so far, by the model named in the reply."""

    @classmethod
    def open(cls, suite: SuiteLike, name: str) -> "Judge":
        """The suite's cases are read only if the judge is not among the suite's own checks."""
        loaded = load_for_judging(suite, cases=False)
        checks = CheckList(loaded)
        if checks.faults:
            raise InputError(*checks.faults)
        if name not in checks.by_name:
            checks = _with_own_checks(suite, checks)
        judges = [check for check in checks if isinstance(check, JudgeCheck)]
        if not (named := [judge for judge in judges if judge.name == name]):
            found = f"'{name}' is not a judge" if name in checks.by_name else f"the suite has no judge '{name}'"
            raise SteelyardError(f"{found}. {suggest(name, {judge.name for judge in judges})}")
        if len(hashes := {check_hash(judge, loaded.suite) for judge in named}) > 1:
            raise SteelyardError(
                f"'{name}' differs from case to case, so it is not one judge. "
                "Give each wording its own `name`, or move one of them to the suite's `checks`."
            )
        return cls(loaded, named[0], hashes.pop(), masker_for(loaded))

    @classmethod
    def only_one_of(cls, loaded: LoadedSuite, origin: str) -> "Judge":
        """The judge of a suite that was made to hold it. `origin` opens each message about a fault."""
        checks = CheckList(loaded)
        if checks.faults:
            raise SteelyardError("\n".join(f"{origin}: {fault.message}" for fault in checks.faults))
        [check] = checks.shared
        assert isinstance(check, JudgeCheck)
        return cls(loaded, check, check_hash(check, loaded.suite), masker_for(loaded))

    def changed(self, **options: Any) -> "Judge":
        check = self.check.model_copy(update=options)
        return Judge(self.loaded, check, check_hash(check, self.loaded.suite), self.masker)

    def as_written(self) -> tuple[int | None, JudgeCheck]:
        """Its place in the suite's `checks`, and its options before their files were read. A case's has no place."""
        for index, check in parse_checks(self.loaded.suite.checks)[0].items():
            if isinstance(check, JudgeCheck) and (check.name or check.kind) == self.check.name:
                return index, check
        return None, self.check

    @property
    def attacher(self) -> Attacher:
        """For labels that name files as the suite's cases do. The rest of `cases:` may need variables."""
        cases = self.loaded.file.data.get("cases") if self.loaded.file else self.loaded.suite.cases
        if isinstance(cases, dict):
            try:
                cases = CaseSource(path=".", attachments=cases.get("attachments") or [])
            except ValidationError:
                raise InputError(self.loaded.fault(("cases",), "`attachments` must be a list of fields.")) from None
        return Attacher(cases.attachments if isinstance(cases, CaseSource) else (), self.loaded.suite.folder)

    @asynccontextmanager
    async def session(self, options: JudgeOptions) -> AsyncIterator[Session]:
        with Database(self.loaded.suite.folder) as database:
            cache = StoredCache(database, self.masker, shared=options.cache)
            async with Session.of(self.loaded, concurrency=options.concurrency, cache=cache) as session:
                yield session

    def count(self, calls: Sequence[Call]) -> None:
        self.answered.update(self.masker.text(call.model) for call in calls if call.model)

    def shown(self, *lists: Sequence[str]) -> list[list[str]]:
        """Texts fit for a report. Masked together: a password that is labelled in one may stand bare in another."""
        return [[without_middle(text, LONGEST_SHOWN) for text in texts] for texts in self.masker.json(lists)]

    def shown_steps(self, steps: Sequence[Step], lines: Sequence[str]) -> list[Step]:
        """Steps fit for a report, given what `shown` made of each one's line."""
        found = []
        for step, line in zip(steps, lines, strict=True):
            text, arguments = line.removeprefix(f"{step.caption}: "), None
            if step.arguments is not None:
                arguments = text
                with suppress(BadJson):  # it lost its middle, or never was JSON
                    arguments = parse_json(text)
            tool = step.tool and self.masker.text(step.tool)
            found.append(replace(step, text=text if arguments is None else "", tool=tool, arguments=arguments, met=""))
        return found

    def too_many_errors(self, errors: int, total: int, noun: str) -> str | None:
        allowed = self.loaded.suite.gate.max_error_rate
        if errors < total and errors <= allowed * total + 1e-9:
            return None
        return f"{errors:,} of {total:,} {noun} ended in an error; `gate.max_error_rate` allows {allowed * 100:g}%."


def _with_own_checks(suite: SuiteLike, shared: CheckList) -> CheckList:
    try:
        return make_plan(load_for_judging(suite, cases=True)).checks
    except InputError:  # then the name is more likely mistyped than a case's
        return shared
