"""The baseline that a command holds a run to, and what is stored once the run has its decision."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from steelyard.analysis.document import Document
from steelyard.analysis.references import Reference, References
from steelyard.api.evaluate import decide
from steelyard.api.result import Result, earlier_baseline, result_of
from steelyard.baselines.accept import advance, mixed_judges, too_few_samples
from steelyard.baselines.choice import Chosen, choose_baseline
from steelyard.baselines.file import replace_baseline
from steelyard.baselines.ownership import doubt_about_replacing, refuse_other_suites_baseline
from steelyard.config.home import Home
from steelyard.config.plan import Plan
from steelyard.config.records import describe_plan
from steelyard.core.errors import SteelyardError
from steelyard.core.run import HeldTo, Run, RunWarning
from steelyard.runner.options import RunOptions
from steelyard.store.database import FOLDER, Database
from steelyard.store.events import add_event, read_events
from steelyard.store.runs import Runs
from steelyard.upgrade.references import is_current, restated


class BaselineAbsentError(SteelyardError):
    """A required baseline is absent. The run was stored all the same."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message)
        self.result = result


@dataclass(frozen=True)
class Gating:
    """The baseline that a command's options choose."""

    home: Home
    options: RunOptions
    path: Path
    chosen: Chosen
    lost: dict[str, Any] | None = None
    """The record of the last baseline that was accepted in this folder, if its file is gone."""

    @classmethod
    def open(cls, home: Home, options: RunOptions) -> "Gating":
        """Read and verify the baseline, so that a damaged one is found before any call is paid for."""
        path = options.baseline or home.baseline
        chosen = choose_baseline(
            path, folder=home.folder, ref=options.baseline_ref, signers=home.signers, suite_file=home.file
        )
        if chosen.baseline and (options.baseline is None or options.advance_baseline):  # --baseline may read any
            refuse_other_suites_baseline(home, path, chosen.baseline.run)
        missing = not (chosen.baseline or options.baseline or options.baseline_ref)
        return cls(home, options, path, chosen, _last_accepted(home) if missing else None)

    @property
    def held_to(self) -> HeldTo:
        return self.options.held_to(self.home.folder)

    def references(self, run: Run) -> References:
        """What `decide` holds this run against."""
        chosen = self.chosen
        notes = [*chosen.notes, *([self._loss(self.lost)] if self.lost else [])]
        return References(
            chosen.baseline.references() if chosen.baseline else [],
            moved_from=chosen.moved_from.references()[0] if chosen.moved_from else None,
            required=bool(run.setup.gate.require_baseline or self.held_to.requires_one() or self.lost),
            behind=chosen.behind,
            settle_with="steelyard run --settle" + "".join(f" --case {shlex.quote(id)}" for id in run.scope.cases),
            warnings=[RunWarning("baseline_ignored", note) for note in notes],
        )

    def for_sampling(self, plan: Plan) -> Sequence[Reference]:
        """The baseline as `decide` will see it, for a run that consults it while taking its samples."""
        runs = self.chosen.baseline.references() if self.chosen.baseline else []
        if all(is_current(each.run, plan) for each in runs):
            return runs
        planned = describe_plan(plan)
        planned = planned._replace(setup=replace(planned.setup, recorded=self.options.outputs is not None))
        return restated(References(runs), planned, plan).runs

    def conclude(self, database: Database, run: Run, plan: Plan | None = None) -> Result:
        """Decide on a stored run, and store the decision. `plan` is the run's, where the caller has it."""
        baseline, references = self.chosen.baseline, self.references(run)
        if stays := self.options.advance_baseline and self._why_not_advanced(database, run):
            warning = RunWarning("baseline_not_advanced", f"The baseline was not advanced, because {stays}")
            references = replace(references, warnings=[*references.warnings, warning])
        document = decide(run, references, plan or self.home)
        if baseline and plan and not (run.setup.recorded or run.setup.lab) and document.changed:
            from steelyard.api.changes import with_diffs

            document = with_diffs(document, plan, baseline.run)
        Runs(database).conclude(run, document)
        if baseline is None and references.required:
            raise BaselineAbsentError(self._absence(database, run, document), result_of(self.home, run, document, None))
        record_comparison(database, document)
        if baseline and self.options.advance_baseline and document.decision == "pass" and not stays:
            transcripts = Runs(database).transcripts(run.id) if self.home.baseline_outputs else None
            advanced = advance(run, transcripts, baseline)
            replace_baseline(self.path, advanced, self.home.folder)
            add_event(database, "baseline", run.setup.suite, id=advanced.id, run_id=run.id, hash=run.hash, by=None)
        return result_of(self.home, run, document, earlier_baseline(baseline) if baseline else None, plan)

    def _why_not_advanced(self, database: Database, run: Run) -> str | None:
        if narrowed := run.scope.narrowed_by():
            return f"a run with {', '.join(narrowed)} covers only part of the suite. Advance it from a full run."
        if rejection := rejection_of(database, run):
            return f"this run was {rejection}"
        held = None if self.options.baseline else self.chosen.baseline
        doubt = doubt_about_replacing(self.home, held.run, run) if held else None
        return doubt or too_few_samples(run) or mixed_judges(run, Runs(database).judge_calls(run.id))

    def _loss(self, accepted: dict[str, Any]) -> str:
        when = f"{accepted['by']} accepted a baseline in this folder on {accepted['at'][:10]}"
        return f"{os.path.relpath(self.path)} is missing, though {when}."

    def _absence(self, database: Database, run: Run, document: Document) -> str:
        """Which baseline is missing, and what to do about it."""
        ref, first = self.options.baseline_ref, "a new" if self.lost else "the first"
        if self.lost:
            problem = f"{self._loss(self.lost)} Restore the file from git."
            if Runs(database).has(self.lost["run_id"]):
                problem += (
                    f"\nIf it was never committed, write it again: {accept_command(self.home, self.lost['hash'])}"
                )
            problem += f"\nTo start afresh on purpose, accept a new run, or delete {FOLDER}/ with all its runs."
        else:
            where = f"{ref} has no {self.path.name}" if ref else f"there is no {self.path}"
            problem = f"a baseline is required, but {where}."
        if run.scope.shard:
            advice = f"To make {first} baseline, join the shards with `steelyard merge` and accept that run."
        elif document.decision == "invalid" or run.scope.narrowed_by():
            advice = f"Only a valid run of the whole suite can become {first} baseline, and this is not one."
        else:
            advice = f"To make it {first} baseline: {accept_command(self.home, run.hash)}"
        stored = f"Run {run.id} was stored with the hash {run.hash}."
        if document.decision == "invalid":
            stored += f" {document.summary}"
        return "\n".join([problem, *self.chosen.notes, stored, advice])


def _last_accepted(home: Home) -> dict[str, Any] | None:
    if not Database.exists(home.folder):
        return None
    with Database(home.folder) as database:
        events = read_events(database, "baseline")
    return next((event for event in events if event["suite"] == home.name and event["by"]), None)


def rejection_of(database: Database, run: Run) -> str | None:
    """Who last rejected these results, and why. Running again with the same results does not undo that."""
    found = next((finding for finding in read_events(database, "finding") if finding["hash"] == run.hash), None)
    return f"rejected by {found['by']}: {found['reason'].rstrip('.')}." if found else None


def accept_command(home: Home, run_hash: str) -> str:
    return f"steelyard baseline accept{home.argument()} --hash {run_hash} --yes"


def record_comparison(database: Database, document: Document) -> None:
    """Keep the comparison in the history, and put a regression in the inbox. A shard's verdict is not the suite's."""
    if document.comparison is None or document.scope.shard:
        return
    about = {"run_id": document.run_id, "hash": document.hash, "baseline_hash": document.comparison.hash}
    add_event(database, "comparison", document.suite, **about, decision=document.decision)
    noticed = (notice["run_id"] for notice in read_events(database, "notice"))
    if document.decision == "regression" and document.run_id not in noticed:
        add_event(database, "notice", document.suite, **about, type="eval_regression", message=document.summary)
