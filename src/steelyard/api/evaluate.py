"""The two steps behind every command: `evaluate` makes a run, and `decide` holds it against its references."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import Protocol

from steelyard.analysis.assess import assess
from steelyard.analysis.document import Document
from steelyard.analysis.references import References
from steelyard.analysis.warnings.lax_check import lax_check
from steelyard.calibration.file import read_calibrations
from steelyard.config.home import Home
from steelyard.config.plan import Plan
from steelyard.core.calls import UNREAD
from steelyard.core.run import Run, RunWarning
from steelyard.core.words import counted
from steelyard.runner.tool_names import ToolNames
from steelyard.store.database import Database
from steelyard.store.runs import Runs
from steelyard.upgrade.references import restated


class Source(Protocol):
    """Where a run's attempts come from: the runner's `Sampling`, or the lab's `Evidence`."""

    async def take(self, plan: Plan, database: Database) -> Run:
        """Put the graded attempts into the database, and return them as a run."""


async def evaluate(plan: Plan, attempts: Source, database: Database | None = None) -> Run:
    """Grade the attempts with the plan's checks, and return the run with its warnings.

    The run and its texts are kept in `database`. Without one, or with `Database.scratch()`, nothing is left in the
    suite's store but the cache of calls that were paid for.
    """
    refuse_damaged_calibrations(plan)
    with nullcontext(database) if database else Database.scratch() as database:
        run = await attempts.take(plan, database)
        notes = [RunWarning("dataset_note", plan.masker.text(note)) for note in plan.notes]
        tools = ToolNames.of(plan, Runs(database).actions(run.id))
        if tools and run.scope.shard:  # `merge` has no plan, and must look at all the shards' calls together
            Runs(database).add_to_request(run.id, tools=tools)
        return with_warnings(replace(run, warnings=(*run.warnings, *notes)), tools, database)


def decide(run: Run, references: References, suite: Plan | Home) -> Document:
    """Work out the run's figures and its decision. Nothing is stored, and nothing is called.

    `suite` is the plan that the run was made from or, for a stored run, the suite's home. The calibrations and
    people's labels are kept there.
    """
    home = suite.home if isinstance(suite, Plan) else suite
    judges = [name for name, check in run.setup.checks.items() if check.judge]
    references, calibrations = restated(references, run, suite), read_calibrations(home, judges)
    if not (calibrations or (judges and home.labels.is_dir())):
        return assess(run, references, calibrations)
    from steelyard.calibration.run_labels import labels_of_run  # slow to import

    return assess(run, references, calibrations, labels_of_run(run, references.runs, suite, calibrations))


def refuse_damaged_calibrations(plan: Plan) -> None:
    """Raise now what `decide` would raise after the calls had been paid for."""
    read_calibrations(plan.home, [name for name, check in plan.checks.by_name.items() if check.is_judge])


def with_warnings(run: Run, tools: ToolNames | None, database: Database) -> Run:
    """Add the warnings that take a look at all of a stored run, and keep them with it."""
    misspelt = tools.warnings(narrowed=bool(run.scope.narrowed_by())) if tools else ()
    found = [*run.warnings, *misspelt, *_about_the_whole(run, Runs(database))]
    run = replace(run, warnings=tuple(found))
    Runs(database).keep_header(run)
    return run


def _about_the_whole(run: Run, runs: Runs) -> Iterator[RunWarning]:
    usages = (run.system_usage, *run.judge_usage.values())
    for note in dict.fromkeys(note for usage in usages for note in usage.notes):
        yield RunWarning("call_unread" if note.startswith(UNREAD) else "parameter_dropped", note)
    yield from lax_check(run, lambda ids: runs.transcripts(run.id, ids))
    if any(case.holdout for case in run.measured):
        looks = runs.holdout_looks(run.setup.suite, but=run.id) + 1
        advice = "If you edit the system to suit its results, they will look too good. Run it only before a release."
        yield RunWarning("holdout_looks", f"The holdout has now been run {counted(looks, 'time')}. {advice}")
