"""Holding today's run against runs that an older release made."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from steelyard.analysis.references import Reference
from steelyard.analysis.samples import output_hash
from steelyard.baselines.accept import kept_text
from steelyard.baselines.upgrade import Answers, Restated, restate
from steelyard.config.home import Home
from steelyard.config.plan import Plan, make_plan
from steelyard.config.records import describe_plan
from steelyard.config.suite_file import SuiteLike
from steelyard.core.errors import SteelyardError
from steelyard.core.run import Planned, Run, RunWarning
from steelyard.providers.replies import read_text
from steelyard.store.database import Database
from steelyard.store.runs import Runs
from steelyard.systems.forms import load_suite


@dataclass(frozen=True)
class Upgrade:
    references: list[Reference]
    """Each by today's rules."""
    warnings: list[RunWarning] = field(default_factory=list)

    @classmethod
    def of(cls, home: Home, run: Run | Planned, references: Sequence[Reference], plan: Plan | None = None) -> "Upgrade":
        """`plan` is the one that `run` was made from, where the caller has it."""
        if all(reference.run.setup.revision >= run.setup.revision for reference in references):
            return cls(list(references))
        if plan is None and isinstance(run, Run):
            plan = _plan_of(home, run)
        with Database(home.folder) as database:
            restated = [_restated(reference, run, plan, Runs(database)) for reference in references]
        pairs = list(zip(references, restated, strict=True))
        notes = [
            f"An older Steelyard measured {reference.label}. {' '.join(sentences)}"
            for reference, each in pairs
            if (sentences := list(each.sentences()))
        ][:1]
        if notes:
            notes.append("Accept a new run to end this note.")
        warnings = [RunWarning("upgraded", " ".join(notes))] if notes else []
        restated_references = [replace(old, run=each.run, stored_hash=old.run.hash) for old, each in pairs]
        return cls(restated_references, warnings)


def _restated(reference: Reference, run: Run | Planned, plan: Plan | None, runs: Runs) -> Restated:
    before = _answers(reference.run, runs)
    form = plan.suite.system.form if plan else None
    answers = Answers(
        before=lambda case_id: before(case_id) or reference.outputs.get(case_id, []),
        today=_answers(run, runs) if isinstance(run, Run) else lambda _: [],
        reread=read_text if form and form.model is not None and not run.setup.recorded else None,
    )
    return restate(reference.run, run, plan, answers)


def _answers(run: Run, runs: Runs) -> Callable[[str], list[str]]:
    """The store has what a baseline leaves out or cuts. Nobody approved it, so it must match the run's hashes."""
    number = runs.number(run.id) if runs.has(run.id) else None
    hashes = {case.id: [sample.output_hash for sample in case.samples] for case in run.cases}

    def texts(case_id: str) -> list[str]:
        outputs = [attempt.output for attempt in runs.attempts(number, case_id)] if number else []
        intact = [output_hash(output, recorded=run.setup.recorded) for output in outputs] == hashes[case_id]
        return list(map(kept_text, outputs)) if intact else []

    return texts


def plan_like(run: Run, suite: SuiteLike) -> Plan:
    """The suite, read as it was for that run: by the lab's rules if it was a lab run."""
    if not run.setup.lab:
        return make_plan(load_suite(suite))
    from steelyard.lab.suite import load_lab_suite

    return load_lab_suite(suite).plan()


def _plan_of(home: Home, run: Run) -> Plan | None:
    """The suite as it is on disk, if it still has the run's checks and cases."""
    with suppress(SteelyardError):  # commands on stored runs work without the suite's keys and cases
        if home.file:
            plan = plan_like(run, home.file)
            on_disk = describe_plan(plan)[0].fingerprints
            if all(on_disk.get(part) == run.setup.fingerprints.get(part) for part in ("checks", "dataset")):
                return plan
    return None
