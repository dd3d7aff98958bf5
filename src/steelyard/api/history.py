"""What is stored: reading, comparing and auditing runs, what people decided about them, and the cache."""

import os
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from steelyard.analysis.document import from_json
from steelyard.analysis.references import References
from steelyard.analysis.warnings import blind_spots
from steelyard.api.evaluate import decide
from steelyard.api.gate import Gating, record_comparison
from steelyard.api.result import Result, earlier_baseline, earlier_run, home_of, report_data, result_of
from steelyard.baselines.choice import choose_baseline
from steelyard.baselines.file import Baseline, read_baseline
from steelyard.config.home import Home
from steelyard.config.suite_file import SuiteLike, load_home, refuse_if_disabled_now
from steelyard.core.errors import SteelyardError
from steelyard.core.run import Run
from steelyard.files.json import read_json
from steelyard.reports.data import Earlier
from steelyard.reports.run_table import RunTable
from steelyard.runner.options import RunOptions
from steelyard.store import cache
from steelyard.store.database import Database
from steelyard.store.events import add_event, read_events
from steelyard.store.runs import Runs

RunLike = Result | str | os.PathLike[str]
"""A result; a name such as `latest` or `baseline`; the start of a run's id or hash; or a baseline or result file."""


def compare(before: RunLike, after: RunLike, *, suite: SuiteLike | None = None) -> Result:
    """Gate `after` against `before`, by the settings that `after` was run with. No model is called."""
    known = [home_of(side) for side in (after, before) if isinstance(side, Result)]
    for home in known:
        refuse_if_disabled_now(home)
    home = known[0] if known and suite is None else load_home(suite or ".")
    result = comparison_of(home, before, after)
    with Database(home.folder) as database:
        record_comparison(database, result)
    return result


def comparison_of(home: Home, before: RunLike, after: RunLike) -> Result:
    """`compare`, with no trace in the history or the inbox."""
    new_home, new = _locate(after, home)
    run = new.run if isinstance(new, Baseline) else new
    if before == "baseline":
        gating = _gating_of(home, run)
        references, earlier = gating.references(run), earlier_baseline(_baseline_of(gating))
    else:
        old_home, old = _locate(before, home)
        earlier = earlier_baseline(old) if isinstance(old, Baseline) else earlier_run(old_home, old)
        required = bool(run.setup.gate.require_baseline or (run.held_to and run.held_to.requires_one()))
        references = References(
            old.references() if isinstance(old, Baseline) else [earlier.reference], required=required
        )
    return result_of(new_home, run, decide(run, replace(references, settle_with=None), new_home), earlier, stored=False)


def _gating_of(home: Home, run: Run) -> Gating:
    """The baseline that the run was held to, as it is today."""
    return Gating.open(home, RunOptions().following(run.held_to, home.folder))


def _baseline_of(gating: Gating) -> Baseline:
    if not gating.chosen.baseline and (ref := gating.options.baseline_ref):
        raise SteelyardError(f"the run was held to {ref}, which has no {gating.path.name}. Name a baseline file.")
    return gating.chosen.baseline or read_baseline(gating.path)  # which says that there is no such file


def load_result(name: str = "latest", *, suite: SuiteLike = ".") -> Result:
    """A stored run, with the decision that it got at the time."""
    return stored_result(load_home(suite), name)


def stored_result(home: Home, name: str) -> Result:
    with Database(home.folder) as database:
        runs = Runs(database)
        run_id = runs.find(_run_named_by(name), home.name)
        document, run = runs.document(run_id), runs.load(run_id)
        earlier = _find_earlier(home, runs, run, document.comparison.run_id) if document.comparison else None
    return result_of(home, run, document, earlier)


@dataclass(frozen=True)
class Audit:
    blind_spots: list[str]
    """What the run's figures do not show."""
    exit_code: int
    """1 if the run has a warning that its suite makes fatal."""


def audit(result: Result) -> Audit:
    run = report_data(result).run
    fatal = any(obstacle.code in run.setup.warnings.fatal for obstacle in result.obstacles)
    return Audit(blind_spots(run, result), int(fatal))


def reject(name: str, *, by: str, reason: str, suite: SuiteLike = ".") -> dict[str, Any]:
    """Record that a person looked at a run and found it worse."""
    if not by.strip() or not reason.strip():
        raise SteelyardError("a finding needs a name and a reason: give --by and --reason.")
    from steelyard.api.baselines import without_secrets

    result = load_result(name, suite=suite)
    by, reason = without_secrets(home_of(result), by, reason)
    finding = {
        "type": "eval_regression",
        "priority": "high",
        "run_id": result.run_id,
        "hash": result.hash,
        "by": by,
        "reason": reason,
        "message": result.summary,
    }
    with Database(home_of(result).folder) as database:
        add_event(database, "finding", result.suite, **finding)
    return finding


def read_history(suite: SuiteLike = ".") -> dict[str, list[dict[str, Any]]]:
    """All that the suite's folder has stored, newest first."""
    with Database(load_home(suite).folder) as database:
        return {
            "runs": [{"run_id": run.id} | asdict(run) for run in Runs(database).history()],
            "baselines": read_events(database, "baseline"),
            "comparisons": read_events(database, "comparison"),
            "findings": read_events(database, "finding"),
            "notices": read_events(database, "notice"),
        }


def run_tables(suite: SuiteLike, most_runs: int, most_checks: int) -> list[tuple[RunTable, int]]:
    """For each suite in the folder's store, a table of its newest runs, and how many older ones there are."""
    with Database(load_home(suite).folder) as database:
        runs, accepted = Runs(database), accepted_runs(database)
        return [
            (RunTable.of(runs.history(name, most_runs), accepted, most_checks), max(count - most_runs, 0))
            for name, count in runs.count_by_suite().items()
        ]


def accepted_runs(database: Database) -> set[str]:
    return {event["run_id"] for event in read_events(database, "baseline")}


def prune_cache(suite: SuiteLike, unused_for_days: int | None) -> int:
    """Gives the number of cached calls removed; with None, all are. Runs and the baseline are never touched."""
    with Database(load_home(suite).folder) as database:
        return cache.prune_cache(database, unused_for_days)


def find_home(suite: SuiteLike) -> Home:
    """Where the suite keeps its store and its baseline. Raises if there is no such suite, or it is disabled."""
    return load_home(suite)


def _locate(side: RunLike, home: Home) -> tuple[Home, Run | Baseline]:
    if isinstance(side, Result):
        return home_of(side), report_data(side).run
    if side == "baseline":
        return home, _baseline_of(Gating.open(home, RunOptions()))
    if (path := Path(side).absolute()).is_file() and not _result_file_run(path):
        chosen = choose_baseline(path, folder=home.folder, ref=None, signers=home.signers, suite_file=home.file)
        return home, chosen.baseline or read_baseline(path)
    with Database(home.folder) as database:
        return home, Runs(database).load(Runs(database).find(_run_named_by(os.fspath(side)), home.name))


def _run_named_by(name: str) -> str:
    path = Path(name)
    return (path.is_file() and _result_file_run(path.absolute())) or name


def _result_file_run(path: Path) -> str | None:
    if path.suffix == ".jsonl":
        raise SteelyardError(f"{path.name} is not a run. Make one of it with `steelyard run --outputs {path.name}`.")
    fields = read_json(path)
    is_result = isinstance(fields, dict) and "decision" in fields and "run_id" in fields
    return from_json(fields).run_id if is_result else None


def _find_earlier(home: Home, runs: Runs, run: Run, earlier_id: str) -> Earlier | None:
    """The run that was the baseline: from the store or, in a fresh checkout, from where the run found it."""
    if runs.has(earlier_id):
        return earlier_run(home, runs.load(earlier_id))
    baseline = None
    if run.held_to and (run.held_to.file or run.held_to.ref):
        with suppress(SteelyardError):  # the branch may be gone, and the run can be shown without its answers
            baseline = _gating_of(home, run).chosen.baseline
    elif home.baseline.exists():
        baseline = read_baseline(home.baseline)
    return earlier_baseline(baseline) if baseline and baseline.run.id == earlier_id else None
