"""Taking a run's samples: many at a time, each stored as it finishes."""

import json
import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial

from steelyard.analysis.references import Reference
from steelyard.checks.scores import has_error
from steelyard.config.plan import Plan
from steelyard.core.case import Case
from steelyard.core.conversation import USER
from steelyard.core.dependencies import CheckSources, merged
from steelyard.core.errors import Queued, SteelyardError
from steelyard.core.run import ReplayTest, Run, RunWarning, Sample
from steelyard.core.secrets import MASK
from steelyard.core.transcript import Attempt
from steelyard.datasets.outputs import RecordedOutputs, Recording
from steelyard.runner.attempts import Attempts, LiveAttempts, RecordedAttempts
from steelyard.runner.batches import Batches
from steelyard.runner.cost_cap import CostCap
from steelyard.runner.grade import Checks
from steelyard.runner.options import RunOptions
from steelyard.runner.replay import Replays
from steelyard.runner.resume import PreparedRun, prepare_run
from steelyard.runner.schedule import Job, Schedule, choose_policy
from steelyard.runner.selection import failed_cases
from steelyard.runner.session import Progress, Session
from steelyard.runner.shards import with_sources
from steelyard.runner.steady import SteadyVerdicts
from steelyard.store.cache import StoredCache
from steelyard.store.database import Database
from steelyard.store.recorder import Recorder
from steelyard.store.runs import Runs
from steelyard.systems.watching.check_sources import sources_today

_Key = tuple[str, int]
"""A sample: the id of its case, and its repeat."""
_NOTHING_CACHED = (
    "--regrade found no cached answer of the system as it is now. Run without it. An endpoint or a command is cached "
    "only with `system.version`, and a Python function with that or `system.depends_on`."
)


@dataclass(frozen=True)
class Sampling:
    """The usual source for `evaluate`: it asks for each sample in turn, and has the plan's checks grade it."""

    options: RunOptions = field(default_factory=RunOptions)
    references: Sequence[Reference] = ()
    """What the choice of cases and of further samples goes by."""
    progress: Progress | None = None
    given: Attempts | None = None
    """Attempts to grade in place of the system's, or of those in `options.outputs`."""
    known: Callable[[Case, int], Attempt | None] = lambda case, repeat: None
    """An answer that is already paid for, by case and repeat. It gets only the verdicts that it lacks."""
    experiment: str | None = None
    """The id of the experiment that the run is a variant of."""
    earlier_id: str | None = None
    """The run that `options.resume` means, if not the suite's latest unfinished one."""

    async def take(self, plan: Plan, database: Database) -> Run:
        prepared = prepare_run(
            plan, self.options, database, self.references, given=self.given is not None, earlier_id=self.earlier_id
        )
        options, selection, started = prepared.options, prepared.selection, time.perf_counter()
        if options.shard:
            prepared = replace(prepared, request=with_sources(prepared.request, plan))
        warnings: list[RunWarning] = []
        live = None
        with ExitStack() as last:  # after the system has closed its files
            # Even a run that is not stored must not pay twice for a call.
            store = last.enter_context(Database(plan.home.folder)) if database.is_scratch else database
            cache = StoredCache(store, plan.masker, shared=options.cache)
            async with Session.of(plan, concurrency=options.concurrency, cache=cache) as session:
                attempts: Attempts
                if self.given:
                    attempts = self.given
                elif options.outputs:
                    inputs = {case.id: case.input for case in plan.cases}
                    outputs = last.enter_context(RecordedOutputs(options.outputs, inputs, plan.suite.outputs))
                    # All shards must agree on how many samples a case with no line counts for.
                    most = None if options.repeats == "auto" else options.repeats
                    recording = Recording(outputs, selection.unsharded, most)
                    attempts, warnings = RecordedAttempts(recording), recording.warnings()
                else:
                    attempts = live = LiveAttempts(session, plan, options.repeats, on_ray=options.executor == "ray")
                checks = Checks(session, plan)
                cap = CostCap(options.max_cost, system_is_live=live is not None)
                cap.refuse_unknown_prices(plan, session.models)
                await checks.start()

                recorder = last.enter_context(prepared.recording(database, self.experiment))
                last.callback(lambda: prepared.close(recorder, (live.files if live else {}) | checks.source_files))
                if not database.is_scratch:
                    cache.begin(recorder.number)
                schedule = Schedule(
                    list(selection.cases), attempts.repeats, self.references, recorder.so_far, dict(selection.unjudged)
                )
                replays = Replays(plan, session, checks, cap, skip=options.regrade)
                sampler = _Sampler(self, prepared, Runs(database), recorder, attempts, replays, cap, schedule)
                if live:
                    await sampler.test_cache(live)
                batches = Batches(plan, options, session.models, database, recorder.header.id)
                header = await sampler.follow(session, batches)
        earlier = prepared.earlier.setup.dependencies if prepared.earlier else {}
        seen = merged([earlier, header.setup.dependencies, live.dependencies if live else {}])
        setup = replace(header.setup, workspace=header.setup.workspace | checks.files_read, dependencies=seen)
        sources = [prepared.earlier.setup.check_sources] if prepared.earlier else []
        if options.resume:  # an interrupted run kept no record, so what the baseline's checks used is looked at
            sources += [sources_today(reference.run.setup.check_sources, plan) for reference in self.references]
        setup = replace(setup, check_sources=CheckSources.merged([*sources, checks.sources]))
        if not live or live.reports_cost:
            setup = replace(setup, prices={})
        seconds = round(time.perf_counter() - started, 3)
        return recorder.finish(replace(header, setup=setup, seconds=seconds, warnings=tuple(warnings)))


@dataclass
class _Sampler:
    """Takes the samples that a schedule asks for and the store lacks, until the cost cap is reached."""

    sampling: Sampling
    prepared: PreparedRun
    runs: Runs
    recorder: Recorder
    attempts: Attempts
    replays: Replays
    cap: CostCap
    schedule: Schedule

    def __post_init__(self) -> None:
        cases = {case.id: case for case in self.prepared.plan.cases}
        self._stored: set[_Key] = set()
        self._to_redo: set[_Key] = set()
        """The stored samples whose errors are retried."""
        self._unjudged: set[_Key] = set()
        """The stored samples that `--judge-sample` kept from their judges."""
        for case_id, repeat, sample in self.runs.samples(self.recorder.header.id):
            self._stored.add((case_id, repeat))
            if self.prepared.options.retry_errors and _has_error(cases[case_id], sample):
                self._to_redo.add((case_id, repeat))
            if not sample.verdicts.keys() >= self.schedule.unjudged.get(case_id, set()):
                self._unjudged.add((case_id, repeat))
        self._queued: dict[_Key, Attempt | None] = {}
        """The samples that are left for a later pass, each with what it has so far."""
        self._total = 0
        self._unfinished: str | None = None
        sampling, begun = self.sampling, {case_id for case_id, _ in self._stored}
        self._steady = SteadyVerdicts(
            self.prepared.plan,
            sampling.references,
            lambda case: self.runs.attempts(self.recorder.number, case.id) if case.id in begun else (),
            rival=sampling.experiment is not None,
        )

    async def test_cache(self, system: LiveAttempts) -> None:
        """Settle whether the system's cached answers may be replayed."""
        options, schedule, references = self.prepared.options, self.schedule, self.sampling.references
        system.run_id = self.recorder.header.id
        if not options.cache:
            return
        if options.regrade:
            if not any(system.cached(case, [0]) for case in schedule.cases):
                raise SteelyardError(_NOTHING_CACHED)
            return
        stored = Counter(case_id for case_id, _ in self._stored)
        cases = [case for case in schedule.cases if not self.sampling.known(case, 0)]
        baseline = references[0].run if references else None
        changed = await self.replays.test_system(
            system,
            cases,
            passed={case.id for case in baseline.measured} - failed_cases(baseline) if baseline else set(),
            stored=lambda case: stored[case.id],
            withheld=lambda case: schedule.unjudged.get(case.id, ()),
            whole=not options.scope().narrowed_by(),
        )
        if changed:  # the samples that the run carries on from are of the system as it was
            self.recorder.forget_samples()
            self._stored, self._to_redo, self._unjudged = set(), set(), set()

    async def follow(self, session: Session, batches: Batches) -> Run:
        """Take the schedule's rounds, and return the run's header as it is afterwards."""
        prepared, schedule = self.prepared, self.schedule
        whole = {case_id for case_id, _ in self._stored - self._unjudged}
        policy = choose_policy(prepared.options, prepared.request.depth, prepared.selection, whole)
        for number, jobs in enumerate(schedule.jobs(policy)):
            if describe := getattr(self.sampling.progress, "describe", None):  # the terminal's bar has one
                describe(schedule.purpose)
            self._total = schedule.total()
            due = list(filter(self._is_due, jobs))
            batches.begin_round(len(due), is_first=number == 0 and not prepared.request.copy_of)
            await self._take_round(session, batches, due)
            if self._unfinished:
                break
        await batches.clean_up(finished=not self._unfinished)
        scope = replace(prepared.options.scope(), stopped_early=not self._unfinished and self._stopped_early())
        test = ReplayTest.total([self.recorder.header.replay_test, self.replays.record])
        return replace(self.recorder.header, scope=scope, unfinished=self._unfinished, replay_test=test)

    async def _take_round(self, session: Session, batches: Batches, due: list[Job]) -> None:
        """Pass over the samples until none is left waiting, for a batch or for the copy of a judge's fail."""
        self._steady.begin_round()
        while due and not self._unfinished:
            await session.each(due, partial(self._take, batches))
            due = [job for job in due if (job[0].id, job[1]) in self._queued]
            if self._unfinished or not due:
                return
            if batches.has_queue:
                self._unfinished = await batches.exchange(self.cap)
            else:
                self._steady.find_wavering(self.schedule.cases)

    def _stopped_early(self) -> bool:
        """Whether `--early-stop` left some case with fewer samples than the number that was asked for."""
        options, schedule = self.prepared.options, self.schedule
        if not options.early_stop or (options.repeats or self.prepared.plan.suite.repeats) == "auto":
            return False
        return any(schedule.asked[case.id] < self.attempts.repeats(case) for case in schedule.cases)

    def _is_due(self, job: Job) -> bool:
        key = job[0].id, job[1]
        to_judge = key in self._unjudged and job[0].id not in self.schedule.unjudged
        return key not in self._stored or key in self._to_redo or to_judge

    async def _take(self, batches: Batches, job: Job) -> None:
        if reason := self.cap.reached:
            self._unfinished = reason
            return
        case, repeat = job
        key, withheld = (case.id, repeat), self.schedule.unjudged.get(case.id, ())
        kept = self._reusable(case, repeat) or self.sampling.known(case, repeat)
        if self.prepared.options.resume and isinstance(self.attempts, LiveAttempts):
            kept = kept or self.attempts.paid_for(case, repeat)
        if self.prepared.options.regrade and isinstance(self.attempts, LiveAttempts):
            if not (cached := self.attempts.cached(case, [repeat])):
                self._unfinished = "some answers that it needs are not in the cache"
                return
            kept = cached[0]
        if not (attempt := await self._graded(batches, job, self._queued.pop(key, None) or kept, withheld)):
            return
        self.recorder.add(case, attempt, costly=not self.recorder.header.setup.recorded or bool(attempt.judge_calls))
        self._stored.add(key)
        self._to_redo.discard(key)
        if withheld:
            self._unjudged.add(key)
        else:
            self._unjudged.discard(key)
        if progress := self.sampling.progress:
            progress(len(self._stored) - len(self._to_redo), self._total)

    async def _graded(
        self, batches: Batches, job: Job, kept: Attempt | None, withheld: Collection[str]
    ) -> Attempt | None:
        """The sample's answer with all its verdicts. None if it is left for a later pass."""
        case, repeat = job
        with self._steady.taking(case, repeat) as this:
            try:
                with batches.for_system(case):
                    attempt = kept or await self.attempts.attempt(case, repeat)
            except Queued:
                this.is_queued, self._queued[case.id, repeat] = True, None
                return None
            attempt, later = await self._steady.with_copies(case, attempt, this, withheld)
            with batches.for_judges():
                attempt = await self.replays.grade(case, attempt, [*withheld, *later])
            this.note_verdicts(attempt)
            this.is_queued = any(name not in attempt.verdicts and name not in withheld for name in this.judges)
        self.cap.charge(attempt, already_paid=kept)
        if this.is_queued:
            self._queued[case.id, repeat] = attempt
            return None
        return attempt

    def _reusable(self, case: Case, repeat: int) -> Attempt | None:
        """The stored attempt, without the verdicts that are to be retried. None if the system must be asked."""
        if (case.id, repeat) not in self._stored:
            return None
        attempt = next(one for one in self.runs.attempts(self.recorder.number, case.id) if one.repeat == repeat)
        if (case.id, repeat) not in self._to_redo:  # it waits for its judges, and a new answer could hide a failure
            return attempt
        # A masked output is no longer what the system said.
        if has_error(case, attempt.output) or MASK in json.dumps(attempt.output.to_json()):
            return None
        verdicts = {name: verdict for name, verdict in attempt.verdicts.items() if verdict.status != "error"}
        calls = {name: calls for name, calls in attempt.judge_calls.items() if name in verdicts or name == USER}
        return replace(attempt, verdicts=verdicts, judge_calls=calls)


def _has_error(case: Case, sample: Sample) -> bool:
    unscored = case.expected_score is not None and sample.score is None
    return sample.system_error or unscored or "error" in sample.verdicts.values()
