"""Putting an output through its case's checks."""

from collections.abc import Collection
from dataclasses import asdict, replace
from functools import partial

from steelyard.checks.base import Check, Grade
from steelyard.checks.similarity import Similarity
from steelyard.config.check_list import grade_by_code
from steelyard.config.checks import PythonCheck
from steelyard.config.fingerprints import check_hash
from steelyard.config.judges import JudgeCheck
from steelyard.config.plan import Plan
from steelyard.core.calls import Call, current_ledger
from steelyard.core.case import Case
from steelyard.core.dependencies import CheckSources, Dependencies
from steelyard.core.errors import Queued
from steelyard.core.hashes import digest
from steelyard.core.output import Output, plain_json, untimed
from steelyard.core.transcript import Attempt
from steelyard.core.verdict import Verdict, with_parts_listed
from steelyard.files.workspace import Workspace
from steelyard.providers.cost import at_price
from steelyard.runner.session import Session
from steelyard.runner.tasks import together
from steelyard.systems.python import CheckFunctions
from steelyard.systems.watching.check_sources import CheckWatch
from steelyard.systems.watching.dependencies import states_today


class Checks:
    """A plan's checks, with the judges and the worker processes that they need. These close with the session."""

    def __init__(self, session: Session, plan: Plan) -> None:
        self._plan = plan
        self._session = session
        self._workspace = Workspace(plan.suite.folder / plan.suite.workspace)
        self.files_read: dict[str, str | None] = {}
        functions = [check.function for check in plan.checks if check.function is not None]
        self._functions = CheckFunctions(functions, plan.suite.folder, plan.environment.values)
        self._watch = CheckWatch(plan, session.cache, self._functions.sights)
        self.sources = CheckSources()
        """The helpers and data files that Python checks were seen to use, once the session is closed."""
        self.source_files: Dependencies = {}
        """The states of the files that hold those. A run is carried on or merged only while they stay so."""
        self._made_so_far: dict[tuple[str, int, str], list[Call]] = {}
        """By case, repeat and judge, the calls that came before one which waits in a batch."""
        session.own(self)
        self._graders = {id(check): grader for check in plan.checks if (grader := check.grader(self))}

    def function(self, check: PythonCheck) -> Grade:
        grade = partial(self._functions.grade, check)
        if check.version is None:
            return grade
        # The threshold is applied afterwards, so tuning it costs no calls.
        identity = check_hash(check.model_copy(update={"threshold": None, "negate": False}), self._plan.suite)
        return partial(self._through_cache, check, identity)

    def embedding(self, check: Similarity) -> Grade:
        from steelyard.judges.embedding import bind_embedding

        return bind_embedding(check, self._session.models)

    def judge(self, check: JudgeCheck) -> Grade:
        from steelyard.judges.judge import bind_judge

        return bind_judge(check, self._session.models)

    async def start(self) -> None:
        """Find a check that cannot be imported before any call is paid for."""
        await self._functions.start()
        self._watch.catch_up()

    async def aclose(self) -> None:
        await self._functions.aclose()
        self.sources = self._watch.finish()
        self.source_files = states_today(dict.fromkeys(self.sources.files(), ""), self._plan.suite.folder)

    async def grade(self, case: Case, attempt: Attempt, but: Collection[str] = ()) -> Attempt:
        """Add a verdict from every check that applies, `but` the ones named. Those that it already has are kept.

        A judge whose call has joined a batch gives none yet. Grade the attempt again when the batch has ended.
        """
        checks = [check for check in self._plan.checks_for(case) if check.name not in but]
        calls = dict(attempt.judge_calls)
        due = [check for check in checks if check.name not in attempt.verdicts]
        if any(check.function is not None for check in due):
            self._watch.note_output(attempt.output)
        self._workspace.read.clear()  # a live system may have written files since the last sample
        verdicts = grade_by_code(due, case, attempt.output, self._workspace)
        self.files_read |= self._workspace.read

        async def ask(check: Check) -> None:
            question = partial(self._graders[id(check)], case, attempt.output)
            result, calls[check.name] = await self._session.ask(question, case.id, attempt.repeat)
            if check.function is not None:
                calls[check.name] = [at_price(call, self._session.models.price_for(call)) for call in calls[check.name]]
            if earlier := self._made_so_far.pop(key := (case.id, attempt.repeat, check.name), None):
                calls[check.name][: len(earlier)] = earlier  # as they were paid for, and not as just replayed
            if isinstance(result, Queued):
                self._made_so_far[key] = calls[check.name]
            else:
                verdicts[check.name] = check.settle(result)

        waiting = [ask(check) for check in due if check.name not in verdicts]
        await (waiting[0] if len(waiting) == 1 else together(waiting))
        graded = replace(attempt, judge_calls=calls).with_verdicts(verdicts, [check.name for check in checks])
        return self._plan.holdout_names.hidden_in(graded, checks)

    async def _through_cache(self, check: PythonCheck, identity: str, case: Case, output: Output) -> Verdict:
        """Grade with a check that has a `version`. A verdict is kept only if asking again could differ or cost."""
        ledger, cache = current_ledger(), self._session.cache
        answer = untimed(output) | {"latency": None}  # never the same twice
        key = digest(["verdict", identity, plain_json([case.to_json(), answer]), ledger.repeat])
        if (kept := cache.get(key)) and self._watch.holds(kept.get("mark"), check):
            ledger.calls += [Call.from_json(call, replayed=True) for call in kept["calls"]]
            return Verdict.from_json(kept["verdict"])
        verdict = await self._functions.grade(check, case, output)
        if (ledger.calls or not check.deterministic) and with_parts_listed({"": verdict})[""].status != "error":
            calls = [call.to_json() for call in ledger.calls]
            cache.put(key, {"verdict": plain_json(asdict(verdict)), "calls": calls, "mark": self._watch.mark(check)})
        return verdict
