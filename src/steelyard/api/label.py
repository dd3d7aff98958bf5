"""Collecting labels in a local page."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from steelyard.api.estimate import matched, usual_labels
from steelyard.api.gate import record_comparison
from steelyard.api.history import comparison_of, load_result
from steelyard.api.result import Result, home_of, report_data
from steelyard.calibration.file import read_calibrations
from steelyard.calibration.judge import Judge
from steelyard.calibration.kinds import ANY_FAULT
from steelyard.calibration.label_file import LabelFile
from steelyard.calibration.label_queue import Labeller, LabelQueue
from steelyard.calibration.labels import default_labels
from steelyard.calibration.offers import labelled_offers, log_offers, run_offers
from steelyard.calibration.run_labels import label_files
from steelyard.calibration.spot_check import SpotCheckQueue
from steelyard.config.plan import masker_for
from steelyard.config.suite_file import SuiteLike, load_for_judging
from steelyard.core.errors import InputError, SteelyardError
from steelyard.files.text import fault
from steelyard.logs.reader import Log
from steelyard.runner.tasks import wait_for
from steelyard.store.database import Database
from steelyard.store.runs import Runs


@dataclass(frozen=True)
class LogToLabel:
    """A production log, and how to read it."""

    path: Path
    columns: Mapping[str, str | None] = field(default_factory=dict)
    where: Sequence[str] = ()


def start_labelling(
    suite: SuiteLike,
    *,
    check: str | None,
    run: str = "latest",
    against: str | None = None,
    log: LogToLabel | None = None,
    labels: Path | Sequence[Path] | None = None,
    by: str,
    **sharing: Any,
) -> LabelQueue:
    """Find what there is to label. The first file of `labels` takes the answers.

    With no `check`, the labeller says what is wrong in their own words. `sharing` is the other fields of a Labeller.
    """
    judge, labeller = open_judge(suite, check), Labeller(by, **sharing)
    paths = labels_paths(judge, labels)
    file = LabelFile(paths, judge.check, judge.attacher)
    if (against is not None) + (log is not None) + labeller.settles > 1:
        raise SteelyardError("--against, --log and --settle each say what to label. Give one of them.")
    if log:
        rows = Log(log.path, columns=log.columns, where=log.where, environment=judge.loaded.environment.values)
        return LabelQueue(judge, log_offers(judge.check, rows), file, labeller)
    if against is not None:
        if check is None:
            raise SteelyardError("--against compares two runs on one judge's criterion. Name the judge with --check.")
        elsewhere = usual_labels(judge, but=paths)
        _, matcher = matched(
            judge, run, against, [*elsewhere, *(one for each in file.labels().values() for one in each)]
        )
        return SpotCheckQueue(judge, matcher, elsewhere, file, labeller)
    if not labeller.settles:
        return LabelQueue(judge, run_offers(judge.check, report_data(load_result(run, suite=suite))), file, labeller)
    if not file.labels():
        raise InputError(fault(file.path, None, "has no labels to settle. Give --labels for each labeller's file."))
    return LabelQueue(judge, labelled_offers(judge.check, file.labels()), file, labeller)


def pinned(suite: SuiteLike, run: str) -> str:
    """A name for the run that does not move when another run is made, as `latest` does."""
    return load_result(run, suite=suite).run_id if run in ("latest", "previous", "last") else run


def open_judge(suite: SuiteLike, check: str | None) -> Judge:
    """The suite's judge of that name, or with None the one that stands in for none."""
    if check is not None:
        return Judge.open(suite, check)
    loaded = load_for_judging(suite, cases=False)
    return Judge(loaded, ANY_FAULT, "", masker_for(loaded))


def labels_paths(judge: Judge, labels: Path | Sequence[Path] | None) -> list[Path]:
    named = [labels] if isinstance(labels, Path) else labels or [default_labels(judge.loaded.home, judge.check.name)]
    return list(dict.fromkeys(path.absolute() for path in named))


def serve_labelling_page(queue: LabelQueue, port: int, ready: Callable[[str], None]) -> None:
    """Serve the page until it is interrupted. `ready` is told its address."""
    from steelyard.calibration.server import serve  # aiohttp is slow to import

    wait_for(serve(queue, port, ready))


def conclude_spot_check(
    suite: SuiteLike, check: str, run: str, against: str, labels: Sequence[Path] | None
) -> tuple[Result, Path | None]:
    """Decide on the run again, now that people have compared it with `against`.

    If that is the baseline which the run was held to, the new decision replaces the stored one.
    Also returns the file that took the labels, if it is not one that the gate reads.
    """
    stored = load_result(run, suite=suite)
    home, earlier = home_of(stored), stored.comparison
    result = comparison_of(home, against, stored)
    with Database(home.folder) as database:
        if earlier and result.comparison and result.comparison.run_id == earlier.run_id:
            with suppress(SteelyardError):  # the baseline may be gone, or have moved on
                again = result if against == "baseline" else comparison_of(home, "baseline", stored)
                if again.comparison and again.comparison.baseline_id == earlier.baseline_id:
                    result, data = again, report_data(again)
                    # What changed in the files was worked out while the run's own version was there.
                    comparison = replace(again.comparison, details=earlier.details)
                    Runs(database).conclude(data.run, replace(data.document, comparison=comparison))
        record_comparison(database, result)
    read = label_files(home, check, read_calibrations(home, [check]).get(check))
    return result, next((path for path in (labels or ())[:1] if path.exists() and path.resolve() not in read), None)
