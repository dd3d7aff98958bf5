"""A lab run: every recorded output through its case's assertions, and into the store."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

from steelyard.config.check_list import grade_by_code
from steelyard.config.plan import Plan
from steelyard.config.records import describe_plan
from steelyard.core.errors import SteelyardError
from steelyard.core.run import HeldTo, Run
from steelyard.core.verdict import Status
from steelyard.datasets.outputs import RecordedOutputs, Recording
from steelyard.files.workspace import Workspace
from steelyard.store.database import Database, now
from steelyard.store.recorder import Recorder, new_run_id


@dataclass(frozen=True)
class Evidence:
    """The lab's source for `evaluate`. It grades by code alone, and never waits for anything."""

    file: Path
    workspace: Workspace
    held_to: HeldTo

    async def take(self, plan: Plan, database: Database) -> Run:
        started = time.perf_counter()
        cases = [case for case in plan.cases if not case.skip and case.split != "holdout"]
        if not cases:
            raise SteelyardError("every case has `skip` or is in the holdout, so there is nothing to judge.")
        setup, records = describe_plan(plan)
        # No commit is noted: asking git would let a foreign repository's configuration run programs.
        header = Run(new_run_id(), replace(setup, lab=True, recorded=True), (), started=now(), held_to=self.held_to)
        judged: dict[str, list[dict[str, Status]]] = {}
        with RecordedOutputs(self.file, {case.id: case.input for case in plan.cases}, plan.suite.outputs) as outputs:
            recording = Recording(outputs, cases)
            recorder = Recorder.begin(database, header, zip(records, plan.cases, strict=True), plan.masker)
            for case in cases:
                checks = plan.checks_for(case)
                for repeat in range(recording.repeats(case)):
                    attempt = recording.attempt(case, repeat)
                    verdicts = grade_by_code(checks, case, attempt.output, self.workspace)
                    assert len(verdicts) == len(checks)  # a lab suite has no others
                    attempt = plan.holdout_names.hidden_in(replace(attempt, verdicts=verdicts), checks)
                    recorder.add(case, attempt, costly=False)
                    judged.setdefault(case.id, []).append(
                        {name: said.status for name, said in attempt.verdicts.items()}
                    )
        setup = replace(header.setup, workspace=dict(self.workspace.read))
        run = recorder.finish(replace(header, setup=setup, seconds=round(time.perf_counter() - started, 3)))

        # A store that came with the suite can hold triggers that rewrite whatever is put into it.
        stored = {case.id: [sample.verdicts for sample in case.samples] for case in run.measured}
        if (run.setup, stored, [replace(case, samples=()) for case in run.cases]) != (setup, judged, records):
            raise database.failure(ValueError("it gave back other results than it was given"))
        return replace(run, warnings=tuple(recording.warnings()))
