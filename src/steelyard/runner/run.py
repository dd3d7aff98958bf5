"""Taking a run's samples: many at a time, each stored as it finishes."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain

from steelyard.analysis.references import Reference
from steelyard.checks.scores import has_error
from steelyard.core.case import Case
from steelyard.core.conversation import USER
from steelyard.core.dependencies import merged
from steelyard.core.run import Run, RunWarning, Sample
from steelyard.core.secrets import MASK
from steelyard.core.transcript import Attempt
from steelyard.datasets.outputs import RecordedOutputs, Recording
from steelyard.runner.attempts import Attempts, LiveAttempts, RecordedAttempts
from steelyard.runner.cost_cap import CostCap
from steelyard.runner.grade import Checks
from steelyard.runner.resume import PreparedRun
from steelyard.runner.schedule import Job, Schedule, choose_policy
from steelyard.runner.session import Progress, Session
from steelyard.runner.shards import shard_sources
from steelyard.runner.tool_names import tools_in, unknown_tools
from steelyard.store.cache import StoredCache
from steelyard.store.database import Database
from steelyard.store.recorder import Recorder
from steelyard.store.runs import Runs


async def take_samples(
    prepared: PreparedRun, database: Database, references: Sequence[Reference], progress: Progress | None = None
) -> tuple[Run, list[RunWarning]]:
    """The run as it is stored, and what was noticed on the way."""
    plan, options, selection = prepared.plan, prepared.options, prepared.selection
    started = time.perf_counter()
    cache = StoredCache(database, plan.masker, shared=options.cache)
    warnings: list[RunWarning] = []
    with ExitStack() as last:  # after the system has closed its files
        async with Session.of(plan, concurrency=options.concurrency, cache=cache) as session:
            attempts: Attempts
            if options.outputs:
                outputs = last.enter_context(
                    RecordedOutputs(options.outputs, {case.id: case.input for case in plan.cases}, plan.suite.outputs)
                )
                # All shards must agree on how many samples a case with no line counts for.
                recording = Recording(
                    outputs, selection.unsharded, None if options.repeats == "auto" else options.repeats
                )
                attempts, warnings = RecordedAttempts(recording), recording.warnings()
            else:
                attempts = live = LiveAttempts(session, plan, options.repeats, on_ray=options.executor == "ray")
            checks = Checks(session, plan, prepared.stored.get("judged"))
            cap = CostCap(options.max_cost, system_is_live=not options.outputs)
            cap.refuse_unknown_prices(plan, session.models)
            await checks.start()

            if options.shard:
                prepared = replace(prepared, stored=prepared.stored | shard_sources(plan))
            recorder = prepared.open(database)
            last.callback(lambda: prepared.close(recorder, {} if options.outputs else live.files))
            cache.begin(recorder.number)
            schedule = Schedule(list(selection.cases), attempts.repeats, references, recorder.so_far)
            sampler = _Sampler(prepared, Runs(database), recorder, attempts, checks, cap, progress)
            header = await sampler.follow(schedule, session)
    warnings += unknown_tools(plan, chain(sampler.tools_called, _tools_stored(Runs(database), prepared.earlier)))
    earlier = Runs(database).header(prepared.earlier)[1].setup.dependencies if prepared.earlier else {}
    seen = merged([earlier, header.setup.dependencies, {} if options.outputs else live.dependencies])
    setup = replace(header.setup, workspace=header.setup.workspace | checks.files_read, dependencies=seen)
    return recorder.finish(replace(header, setup=setup, seconds=round(time.perf_counter() - started, 3))), warnings


@dataclass
class _Sampler:
    """Takes the samples that a schedule asks for and the store lacks, until the cost cap is reached."""

    prepared: PreparedRun
    runs: Runs
    recorder: Recorder
    attempts: Attempts
    checks: Checks
    cap: CostCap
    progress: Progress | None

    def __post_init__(self) -> None:
        cases = {case.id: case for case in self.prepared.plan.cases}
        retrying = self.prepared.options.retry_errors
        self._stored: dict[tuple[str, int], bool] = {
            (case_id, repeat): not (retrying and _has_error(cases[case_id], sample))
            for case_id, repeat, sample in self.runs.samples(self.recorder.header.id)
        }
        """For each sample that an earlier command stored, whether it stands."""
        self._done = sum(self._stored.values())
        self._total = 0
        self.tools_called: set[str] = set()
        self._unfinished: str | None = None

    async def follow(self, schedule: Schedule, session: Session) -> Run:
        """The run's header as it is afterwards."""
        options = self.prepared.options
        begun = {case_id for case_id, repeat in self._stored if repeat == 0}
        for jobs in schedule.jobs(choose_policy(options, self.prepared.depth, self.prepared.selection.reserve, begun)):
            if describe := getattr(self.progress, "describe", None):  # the terminal's bar; a plain function has none
                describe(schedule.purpose)
            self._total = schedule.total()
            await session.each([job for job in jobs if not self._stored.get((job[0].id, job[1]))], self._take)
            if self._unfinished:
                break
        scope = replace(options.scope(), stopped_early=schedule.stopped_early)
        return replace(self.recorder.header, scope=scope, unfinished=self._unfinished)

    async def _take(self, job: Job) -> None:
        if reason := self.cap.reached:
            self._unfinished = reason
            return
        case, repeat = job
        kept = self._reusable(case, repeat) or self.prepared.known(case, repeat)
        attempt = await self.checks.grade(case, kept or await self.attempts.attempt(case, repeat))
        self.cap.charge(attempt, already_paid=kept)
        self.recorder.add(case, attempt, costly=not self.prepared.options.outputs or bool(attempt.judge_calls))
        if attempt.output.actions:
            self.tools_called |= tools_in(attempt.output.actions)
        self._done += 1
        if self.progress:
            self.progress(self._done, self._total)

    def _reusable(self, case: Case, repeat: int) -> Attempt | None:
        """A stored attempt in which only checks ended in an error, without those verdicts."""
        if (case.id, repeat) not in self._stored:
            return None
        attempt = next(one for one in self.runs.attempts(self.recorder.number, case.id) if one.repeat == repeat)
        # A masked output is no longer what the system said.
        if has_error(case, attempt.output) or MASK in json.dumps(attempt.output.to_json()):
            return None
        verdicts = {name: verdict for name, verdict in attempt.verdicts.items() if verdict.status != "error"}
        calls = {name: calls for name, calls in attempt.judge_calls.items() if name in verdicts or name == USER}
        return replace(attempt, verdicts=verdicts, judge_calls=calls)


def _tools_stored(runs: Runs, run_id: str | None) -> Iterator[str]:
    """Those called in the run that is carried on."""
    for transcript in runs.transcripts(run_id) if run_id else ():
        for attempt in transcript.attempts:
            yield from tools_in(attempt.output.actions)


def _has_error(case: Case, sample: Sample) -> bool:
    unscored = case.expected_score is not None and sample.score is None
    return sample.system_error or unscored or "error" in sample.verdicts.values()
