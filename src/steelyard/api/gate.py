"""Holding a finished run against its baseline. Live runs, the lab and merged shards all end here."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from steelyard.analysis.assess import assess
from steelyard.analysis.document import Document
from steelyard.analysis.references import Reference, References
from steelyard.analysis.warnings.lax_check import lax_check
from steelyard.api.result import Result, earlier_baseline, result_of
from steelyard.api.upgrade import Upgrade
from steelyard.baselines.accept import advance, mixed_judges, too_few_samples
from steelyard.baselines.choice import Chosen, choose_baseline
from steelyard.baselines.file import write_baseline
from steelyard.baselines.ownership import doubt_about_replacing, refuse_other_suites_baseline
from steelyard.calibration.file import read_calibrations
from steelyard.config.home import Home
from steelyard.config.plan import Plan
from steelyard.core.calls import UNREAD
from steelyard.core.errors import SteelyardError
from steelyard.core.run import Run, RunWarning
from steelyard.core.words import counted
from steelyard.runner.options import RunOptions
from steelyard.store.database import Database
from steelyard.store.events import add_event, read_events
from steelyard.store.runs import Runs


class BaselineAbsentError(SteelyardError):
    """A required baseline is absent. The run was stored all the same."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message)
        self.result = result


@dataclass(frozen=True)
class Gating:
    home: Home
    options: RunOptions
    path: Path
    chosen: Chosen

    @classmethod
    def open(cls, home: Home, options: RunOptions) -> "Gating":
        """Reads and verifies the baseline, so that a damaged one is found before any call is paid for."""
        path = options.baseline or home.baseline
        chosen = choose_baseline(
            path, folder=home.folder, ref=options.baseline_ref, signers=home.signers, suite_file=home.file
        )
        if chosen.baseline and (options.baseline is None or options.advance_baseline):  # --baseline may read any
            refuse_other_suites_baseline(home, path, chosen.baseline.run)
        return cls(home, options, path, chosen)

    @property
    def references(self) -> list[Reference]:
        return self.chosen.baseline.references() if self.chosen.baseline else []

    def conclude(
        self, database: Database, run: Run, warnings: Sequence[RunWarning] = (), plan: Plan | None = None
    ) -> Result:
        """Decide, and store the decision. `plan` is the run's, where the caller has it."""
        baseline, moved_from = self.chosen.baseline, self.chosen.moved_from
        warnings = [*warnings, *self._warnings(database, run)]
        if stays := self.options.advance_baseline and self._why_not_advanced(database, run):
            warnings.append(RunWarning("baseline_not_advanced", f"The baseline was not advanced, because {stays}"))
        document = assess_with_judges(
            self.home,
            run,
            self.references,
            moved_from=moved_from.references()[0] if moved_from else None,
            warnings=warnings,
            plan=plan,
            baseline_required=self._required(run),
            behind=self.chosen.behind,
            settle_with=self._settle_command(),
        )
        if baseline and plan and not (run.setup.recorded or run.setup.lab) and document.changed:
            from steelyard.api.changes import with_diffs

            document = with_diffs(document, plan, baseline.run)
        Runs(database).conclude(run, document)
        if baseline is None:
            self._refuse_absence(run, document)
        record_comparison(database, document)
        if baseline and self.options.advance_baseline and document.decision == "pass" and not stays:
            transcripts = Runs(database).transcripts(run.id) if self.home.baseline_outputs else None
            advanced = advance(run, transcripts, baseline)
            write_baseline(self.path, advanced)
            add_event(database, "baseline", run.setup.suite, id=advanced.id, run_id=run.id, hash=run.hash, by=None)
        return result_of(self.home, run, document, earlier_baseline(baseline) if baseline else None, plan)

    def _settle_command(self) -> str:
        named = {"--baseline": self.options.baseline, "--baseline-ref": self.options.baseline_ref}
        flags = "".join(f" {flag} {shlex.quote(str(value))}" for flag, value in named.items() if value)
        return f"steelyard run --settle{flags}"

    def _why_not_advanced(self, database: Database, run: Run) -> str | None:
        if narrowed := run.scope.narrowed_by():
            return f"a run with {', '.join(narrowed)} covers only part of the suite. Advance it from a full run."
        if rejection := rejection_of(database, run):
            return f"this run was {rejection}"
        held = None if self.options.baseline else self.chosen.baseline
        doubt = doubt_about_replacing(self.home, held.run, run) if held else None
        return doubt or too_few_samples(run) or mixed_judges(run, Runs(database).judge_calls(run.id))

    def _warnings(self, database: Database, run: Run) -> Iterator[RunWarning]:
        yield from (RunWarning("baseline_ignored", note) for note in self.chosen.notes)
        for note in dict.fromkeys(n for usage in (run.system_usage, *run.judge_usage.values()) for n in usage.notes):
            yield RunWarning("call_unread" if note.startswith(UNREAD) else "parameter_dropped", note)
        yield from lax_check(run, lambda ids: Runs(database).transcripts(run.id, ids))
        if any(case.holdout for case in run.measured):
            looks = Runs(database).holdout_looks(run.setup.suite, but=run.id) + 1
            advice = (
                "If you edit the system to suit its results, they will look too good. Run it only before a release."
            )
            yield RunWarning("holdout_looks", f"The holdout has now been run {counted(looks, 'time')}. {advice}")

    def _required(self, run: Run) -> bool:
        options = self.options
        return any((run.setup.gate.require_baseline, options.require_baseline, options.baseline, options.baseline_ref))

    def _refuse_absence(self, run: Run, document: Document) -> None:
        options = self.options
        if not self._required(run):
            return
        where = (
            f"{options.baseline_ref} has no {self.path.name}" if options.baseline_ref else f"there is no {self.path}"
        )
        if run.scope.shard:
            advice = "To make the first baseline, join the shards with `steelyard merge` and accept that run."
        elif document.decision == "invalid" or run.scope.narrowed_by():
            advice = "Only a valid run of the whole suite can become the first baseline, and this is not one."
        else:
            advice = f"To make it the first baseline: {accept_command(self.home, run.hash)}"
        stored = (
            f"Run {run.id} was stored with the hash {run.hash}. {document.summary * (document.decision == 'invalid')}"
        )
        lines = [f"a baseline is required, but {where}.", *self.chosen.notes, stored.strip(), advice]
        raise BaselineAbsentError("\n".join(lines), result_of(self.home, run, document, None))


def assess_with_judges(
    home: Home,
    run: Run,
    references: Sequence[Reference],
    *,
    moved_from: Reference | None = None,
    warnings: Sequence[RunWarning] = (),
    plan: Plan | None = None,
    baseline_required: bool = False,
    behind: str | None = None,
    settle_with: str | None = None,
) -> Document:
    """`assess`, with each judge held against its calibration, and older releases' runs restated by today's rules."""
    names = [name for name, check in run.setup.checks.items() if check.judge]
    calibrations = read_calibrations(home, names)
    upgrade = Upgrade.of(home, run, references, plan)
    held_to = References(
        upgrade.references,
        moved_from=Upgrade.of(home, run, [moved_from], plan).references[0] if moved_from else None,
        required=baseline_required,
        behind=behind,
        settle_with=settle_with,
        warnings=[*warnings, *upgrade.warnings],
    )
    return assess(run, held_to, calibrations)


def refuse_damaged_calibrations(plan: Plan) -> None:
    """Before any call is paid for."""
    read_calibrations(plan.home, [name for name, check in plan.checks.by_name.items() if check.is_judge])


def rejection_of(database: Database, run: Run) -> str | None:
    """Who last rejected these results, and why. Running again with the same results does not undo that."""
    found = next((finding for finding in read_events(database, "finding") if finding["hash"] == run.hash), None)
    return f"rejected by {found['by']}: {found['reason'].rstrip('.')}." if found else None


def accept_command(home: Home, run_hash: str) -> str:
    return f"steelyard baseline accept{home.argument()} --hash {run_hash}"


def record_comparison(database: Database, document: Document) -> None:
    """Keep the comparison in the history, and put a regression in the inbox. A shard's verdict is not the suite's."""
    if document.comparison is None or document.scope.shard:
        return
    about = {"run_id": document.run_id, "hash": document.hash, "baseline_hash": document.comparison.hash}
    add_event(database, "comparison", document.suite, **about, decision=document.decision)
    noticed = (notice["run_id"] for notice in read_events(database, "notice"))
    if document.decision == "regression" and document.run_id not in noticed:
        add_event(database, "notice", document.suite, **about, type="eval_regression", message=document.summary)
