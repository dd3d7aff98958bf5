"""Removing old runs: which can go, which are still needed, and giving their space back."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from steelyard.core.errors import SteelyardError
from steelyard.store.database import Database
from steelyard.store.events import add_event, read_events
from steelyard.store.runs import Runs, RunSummary


@dataclass(frozen=True)
class Pruning:
    going: list[RunSummary]
    """Newest first."""
    needed: dict[str, str]
    """By id, why each run that is old enough to go stays."""
    staying: int
    orphaned: list[str]
    """Runs that stay, and were compared with one that goes."""


def choose(database: Database, suite: str, baseline: Collection[str], keep: int | None, days: int | None) -> Pruning:
    """Old are the runs that neither `keep` nor `days` covers. `baseline` is the ids of the baseline file's runs."""
    runs = Runs(database).history(suite)
    old = runs if days is None else [run for run in runs if run.started <= _ago(days)]
    if keep is not None:  # an experiment's variants must not crowd out the suite's own runs
        own = [place for place, run in enumerate(runs) if not run.experiment]
        beyond = {run.id for run in runs[own[keep - 1] + 1 :]} if len(own) >= keep else set()
        old = [run for run in old if run.id in beyond]
    old_ids = {run.id for run in old}
    reasons: dict[str, str] = {}
    for run_id, reason in _needs(database, suite, runs, baseline):
        reasons.setdefault(run_id, reason)
    # One step only: under --advance-baseline, each run was compared with the one before, back to the first.
    for run in [run for run in runs if run.id in reasons or run.id not in old_ids]:
        if run.compared_with:
            reasons.setdefault(run.compared_with, f"the report and `blame` of {run.id} need it")
    going = old_ids - reasons.keys()
    return Pruning(
        [run for run in old if run.id in going],
        {run.id: reasons[run.id] for run in old if run.id in reasons},
        len(runs) - len(going),
        [run.id for run in runs if run.id not in going and run.compared_with in going],
    )


def _needs(
    database: Database, suite: str, runs: Sequence[RunSummary], baseline: Collection[str]
) -> Iterator[tuple[str, str]]:
    yield from ((run_id, "it is the baseline") for run_id in baseline)
    for event in read_events(database, "baseline"):
        if event["by"]:
            yield event["run_id"], "it was accepted, and may be the baseline of another branch"
    for name in ("latest", "previous", "last"):
        with suppress(SteelyardError):  # there is none
            yield Runs(database).find(name, suite), f"it is `{name}`"
    for finished, option in ((False, "--resume"), (True, "--retry-errors")):
        if found := Runs(database).to_carry_on(suite, finished=finished):
            yield found, f"`run {option}` would carry it on"
    yield from ((run.id, "it may still be running") for run in runs if not run.hash and run.started > _ago(1))
    yield from ((event["run_id"], "it was rejected, and is in the inbox") for event in read_events(database, "finding"))


def _ago(days: int) -> str:
    return (datetime.now(UTC) - timedelta(days=days)).isoformat(timespec="seconds")


def remove(database: Database, suite: str, ids: Collection[str]) -> None:
    runs = Runs(database)
    with database.transaction():
        looks = runs.holdout_looks(suite, but="")
        for run_id in ids:
            number = runs.number(run_id)
            for table in ("samples", "cases", "cache"):
                database.change(f"DELETE FROM {table} WHERE run = ?", number)
            database.change("DELETE FROM runs WHERE number = ?", number)
        # Forgetting a run does not make the holdout unseen again.
        add_event(database, "pruning", suite, runs=len(ids), holdout_looks=looks - runs.holdout_looks(suite, but=""))
    database.shrink()
