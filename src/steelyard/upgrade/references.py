"""Putting the runs that a run is held to in today's terms, with the plan and the answers that this takes."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from steelyard.analysis.references import Reference, References
from steelyard.analysis.samples import output_hash
from steelyard.baselines.accept import kept_text
from steelyard.config.home import Home
from steelyard.config.plan import Plan, make_plan
from steelyard.config.records import describe_plan
from steelyard.config.suite_file import SuiteLike
from steelyard.core.errors import SteelyardError
from steelyard.core.revisions import REVISION
from steelyard.core.run import Planned, Run, RunWarning
from steelyard.formats.replies import read_text
from steelyard.store.database import Database
from steelyard.store.runs import Runs
from steelyard.systems.forms import load_suite
from steelyard.upgrade.holdout import with_todays_names
from steelyard.upgrade.runs import Answers, Restated, restate


def restated(references: References, today: Run | Planned, suite: Plan | Home) -> References:
    """Restate the references by today's rules, and add a warning that says what this changed in them.

    `suite` is the plan that `today` was made from or, for a stored run, the suite's home.
    """
    home, plan = (suite.home, suite) if isinstance(suite, Plan) else (suite, None)
    every = [*references.runs, *filter(None, [references.moved_from])]
    older = any(each.run.setup.revision < today.setup.revision for each in every)
    if not (older or any(_has_holdout(run) for each in every for run in (each.run, today))):
        return references
    results = [Restated(each.run) for each in every]
    if older:
        if plan is None and isinstance(today, Run):
            plan = _plan_of(home, today)
        with Database(home.folder) as database:
            results = [restate(each.run, today, plan, _answers_of(each, today, plan, Runs(database))) for each in every]
    anew = [
        replace(old, run=with_todays_names(new.run, today, plan), stored_hash=old.hash)
        for old, new in zip(every, results, strict=True)
    ]
    warnings = [
        RunWarning("upgraded", f"An older Steelyard measured {old.label}. {said} Accept a new run to end this note.")
        for old, new in zip(references.runs, results, strict=False)
        if (said := " ".join(new.sentences()))
    ]
    return replace(
        references,
        runs=anew[: len(references.runs)],
        moved_from=references.moved_from and anew[-1],
        warnings=[*references.warnings, *warnings[:1]],
    )


def restated_one(reference: Reference, today: Run | Planned, suite: Plan | Home) -> Reference:
    """One reference as the gate sees it, for a command that shows it or builds on it."""
    return restated(References([reference]), today, suite).runs[0]


def is_current(run: Run, plan: Plan) -> bool:
    """Whether `restated` is sure to leave the run as it is. It is quicker to ask than to describe a large plan."""
    held_out = _has_holdout(run) or any(case.split == "holdout" for case in plan.cases)
    return run.setup.revision >= REVISION and not held_out


def _has_holdout(run: Run | Planned) -> bool:
    return any(case.holdout for case in run.cases)


def _answers_of(reference: Reference, today: Run | Planned, plan: Plan | None, runs: Runs) -> Answers:
    before = _stored_texts(reference.run, runs)
    form = plan.suite.system.form if plan else None
    return Answers(
        before=lambda case_id: before(case_id) or reference.outputs.get(case_id, []),
        today=_stored_texts(today, runs) if isinstance(today, Run) else lambda _: [],
        reread=read_text if form and form.model is not None and not today.setup.recorded else None,
    )


def _stored_texts(run: Run, runs: Runs) -> Callable[[str], list[str]]:
    """Read a case's answers from the store, which has what a baseline leaves out, masks or cuts.

    Nobody approved the store, so answers that do not match the run's hashes are left out.
    """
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
