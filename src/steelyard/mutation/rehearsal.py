"""Rehearsing a run: what the real schedule and the real gate would make of a system that has some fault.

The stored answers stand for the system. Where the schedule asks for more samples of a case than there are answers,
they are given again in turn.
"""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from steelyard.analysis.changes import Changes
from steelyard.analysis.document import SYSTEM_ERRORS, Document
from steelyard.analysis.measures import EPSILON
from steelyard.analysis.references import Reference, References
from steelyard.config.plan import Plan
from steelyard.config.records import describe_plan
from steelyard.core.case import Case
from steelyard.core.errors import SteelyardError
from steelyard.core.output import Output
from steelyard.core.run import Run, Sample, Scope, Usage
from steelyard.core.transcript import Attempt, Transcript
from steelyard.core.verdict import check_of
from steelyard.core.words import listing
from steelyard.runner.attempts import GivenAttempts
from steelyard.runner.depth import Depth
from steelyard.runner.options import RunOptions
from steelyard.runner.run import Sampling
from steelyard.runner.schedule import AutoRepeats, FixedRepeats, Job, Schedule
from steelyard.runner.tasks import wait_for
from steelyard.store.database import Database
from steelyard.store.runs import Runs

Evaluate = Callable[[Plan, Sampling, Database | None], Coroutine[Any, Any, Run]]
Decide = Callable[[Run, References, Plan], Document]
"""Those of `api/evaluate.py`."""

SCORE = "score"
_BAD = ("fail", "error")


class CostReachedError(SteelyardError):
    """`--max-cost` allows no more calls. The message says why."""


@dataclass(frozen=True)
class Answer:
    output: Output
    sample: Sample


class FaultySystem(Protocol):
    def take(self, jobs: Sequence[Job]) -> None:
        """Get these samples ready."""

    def sample(self, case_id: str, repeat: int) -> Sample: ...


class Grading:
    """Grades answers without storing them, and keeps all of `mutate` within one limit on cost."""

    def __init__(self, plan: Plan, evaluate: Evaluate, options: RunOptions) -> None:
        self.plan, self.options, self._evaluate = plan, options, evaluate
        self.spent = 0.0

    def left(self) -> float | None:
        """The dollars that may still be spent. Raises CostReachedError if there are none."""
        if (cap := self.options.max_cost) is None:
            return None
        if self.spent and self.spent >= cap:
            raise CostReachedError(f"it spent ${self.spent:.4g}, which reached --max-cost {cap:g}")
        return cap - self.spent

    def grade(self, given: Mapping[str, Sequence[Attempt]], database: Database | None = None) -> Run:
        options = self.options.model_copy(update={"cases": list(given), "max_cost": self.left()})
        run = wait_for(self._evaluate(self.plan, Sampling(options, given=GivenAttempts(given)), database))
        self.spent += (Usage.total(run.judge_usage.values()).spent or 0) + run.replay_test.spent
        if run.unfinished:
            self.left()
            raise CostReachedError(run.unfinished)
        return run

    def samples(self, given: Mapping[str, Sequence[Attempt]]) -> dict[str, tuple[Sample, ...]]:
        return {case.id: case.samples for case in self.grade(given).measured} if given else {}

    def reason(self, case: Case, output: Output) -> str | None:
        """Why a check fails this answer."""
        with Database.scratch() as database:
            run = self.grade({case.id: [Attempt(0, output)]}, database)
            verdicts = next(Runs(database).transcripts(run.id)).attempts[0].verdicts
        return next((f"{name}: {said.reason}" for name, said in verdicts.items() if said.status in _BAD), None)


class Rehearsal:
    """A stored run's answers under today's checks, and the gate that a run with worse answers would meet."""

    def __init__(self, grading: Grading, decide: Decide, stored: Run, transcripts: Sequence[Transcript]) -> None:
        self.grading, self.plan, self._decide = grading, grading.plan, decide
        self.cases = {case.id: case for case in self.plan.cases if case.split != "holdout" and case.skip is None}
        given = self._to_regrade(stored, transcripts)
        graded = grading.grade(given)
        self.answers = {
            case.id: [
                Answer(attempt.output, sample) for attempt, sample in zip(given[case.id], case.samples, strict=True)
            ]
            for case in graded.measured
        }
        how_taken = {name: getattr(stored.setup, name) for name in ("recorded", "lab", "max_repeats", "prices")}
        self.run = replace(stored, setup=replace(graded.setup, **how_taken), cases=graded.cases, scope=Scope())
        self._references = References()
        self._for_sampling: Sequence[Reference] = ()
        self._standing: set[tuple[str, str | None]] = set()
        """What keeps even the unchanged answers from a green build."""

    def hold_to(self, references: References, for_sampling: Sequence[Reference]) -> str | None:
        """Gate on the baseline if the real answers pass it, and else on those answers. Says why, in that event."""
        note = "There is no baseline yet"
        if references.runs:
            self._references, self._for_sampling = references, for_sampling
            if not (document := self._decision(self)).exit_code:
                return None
            note = f"The real answers are not green against the baseline ({document.decision})"
        self._for_sampling = ()
        self._for_sampling = [Reference(self._run_of(self))]
        self._references = References(self._for_sampling)
        document = self._decision(self)
        if document.decision == "invalid":
            raise SteelyardError(f"run {self.run.id} cannot be believed, so mend that first. {document.summary}")
        self._standing = _objections(document)
        return f"{note}, so this is what the gate would do once this run is accepted."

    def catches(self, system: FaultySystem) -> bool:
        document = self._decision(system)
        return bool(document.exit_code and (not self._standing or _objections(document) - self._standing))

    def not_in_baseline(self, check: str) -> bool:
        """Whether the baseline lacks the check, or a part of it."""
        return check in map(self.check_of, self.run.checks.keys() - self._for_sampling[0].run.checks.keys())

    def take(self, jobs: Sequence[Job]) -> None:
        """As a system with no fault, it has all its samples at hand."""

    def sample(self, case_id: str, repeat: int) -> Sample:
        return self.answers[case_id][repeat % len(self.answers[case_id])].sample

    def passed(self, case: Case, sample: Sample) -> bool:
        failed = (name for name, status in sample.verdicts.items() if status in _BAD)
        return not (sample.system_error or _is_off(case, sample) or any(map(self.gates, failed)))

    def passed_answers(self) -> list[tuple[Case, Output]]:
        pairs = ((case, answer) for id, case in self.cases.items() for answer in self.answers[id])
        return [(case, answer.output) for case, answer in pairs if self.passed(case, answer.sample)]

    def gates(self, name: str) -> bool:
        check = self.run.setup.checks.get(self.check_of(name))
        return not (check and check.advisory)

    def check_of(self, name: str) -> str:
        return check_of(name, self.run.setup.checks)

    def noticed(self, case: Case, before: Sequence[Sample], after: Sample) -> set[str]:
        """The checks, advisory ones too, by which a sample is worse than each of the earlier ones."""
        if after.system_error:
            return {SYSTEM_ERRORS}
        found = {SCORE} if _is_off(case, after) else set()
        for name, status in after.verdicts.items():
            check = self.check_of(name)
            if status in _BAD and not any(sample.verdicts.get(name) in _BAD for sample in before):
                found.add(check)
            elif name in after.values and (values := [each.values[name] for each in before if name in each.values]):
                sign = -1 if self.run.setup.checks[check].mean_rules.lower_is_better else 1
                if all(sign * (value - after.values[name]) > EPSILON for value in values):
                    found.add(check)
        return found

    def _decision(self, system: FaultySystem) -> Document:
        return self._decide(self._run_of(system), self._references, self.plan)

    def _run_of(self, system: FaultySystem) -> Run:
        def so_far() -> Run:
            taken = ((case, range(schedule.asked[case.id])) for case in self.run.cases)
            cases = (replace(case, samples=tuple(system.sample(case.id, n) for n in each)) for case, each in taken)
            return replace(self.run, cases=tuple(cases))

        cases, most = list(self.cases.values()), self.run.setup.max_repeats
        schedule = Schedule(cases, lambda case: len(self.answers[case.id]), self._for_sampling, so_far)
        for jobs in schedule.jobs(AutoRepeats(Depth(1, most)) if most else FixedRepeats()):
            system.take(jobs)
        return so_far()

    def _to_regrade(self, stored: Run, transcripts: Sequence[Transcript]) -> dict[str, list[Attempt]]:
        """The stored attempts with only the verdicts of judges, and of other checks that may vary."""
        changes = Changes(stored, describe_plan(self.plan))
        same = {new.id: (old, new) for old, new in changes.namesakes if old.content_hash == new.content_hash}
        attempts = {each.case.id: each.attempts for each in transcripts if each.case.id in same}
        outdated, given = [id for id in self.cases if id not in attempts], {}
        edited = {*changes.checks.added, *changes.checks.edited}
        for id in (id for id in self.cases if id in attempts):
            varying = {check.name for check in self.plan.checks_for(self.cases[id]) if not check.is_deterministic}
            old, new = (case.own_checks for case in same[id])
            known = attempts[id][0].verdicts.keys() - edited
            outdated += [name for name in varying if name not in known or old.get(name) != new.get(name)]
            given[id] = [self._with_only(varying, attempt) for attempt in attempts[id]]
        if outdated:
            raise SteelyardError(
                f"these cases or judges were added or edited after run {stored.id}: "
                f"{listing(list(dict.fromkeys(outdated)), 5)}. Make a new run with `steelyard run`."
            )
        return given

    def _with_only(self, checks: set[str], attempt: Attempt) -> Attempt:
        names = self.plan.checks.by_name
        verdicts = {name: said for name, said in attempt.verdicts.items() if check_of(name, names) in checks}
        paid = {name: attempt.judge_calls.get(name, []) for name in checks}
        calls = {name: [replace(call, replayed=True) for call in made] for name, made in paid.items()}
        return Attempt(attempt.repeat, attempt.output, verdicts, judge_calls=calls)


def _is_off(case: Case, sample: Sample) -> bool:
    if case.expected_score is None:
        return False
    return sample.score is None or abs(sample.score - case.expected_score) > (case.tolerance or 0) + EPSILON


def _objections(document: Document) -> set[tuple[str, str | None]]:
    obstacles = {(each.code, each.check) for each in document.obstacles}
    return obstacles | {("regression", each.check) for each in document.regressions}
