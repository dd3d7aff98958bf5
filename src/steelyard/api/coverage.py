"""Finding what users ask that a suite does not."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from steelyard.api.cases import Added
from steelyard.case_tools.coverage import Coverage, describe_gaps
from steelyard.case_tools.embedding import Embedder
from steelyard.case_tools.importing import map_questions
from steelyard.case_tools.target import Target, suite_cases
from steelyard.config.suite_file import LoadedSuite, SuiteLike
from steelyard.core.calls import Call
from steelyard.core.errors import InputError
from steelyard.logs.reader import Log, LogPaths
from steelyard.logs.records import log_files
from steelyard.runner.tasks import wait_for
from steelyard.systems.forms import load_suite

__all__ = ["Coverage", "coverage", "log_files_of", "review_gaps", "survey"]


def coverage(
    suite: SuiteLike = ".",
    *,
    log: LogPaths,
    columns: Mapping[str, str | None] | None = None,
    where: Sequence[str] = (),
    use_model: bool = True,
) -> Coverage:
    """Group a log's questions, and return the groups that no case of the suite resembles.

    `log` is a file, folder or glob, or a list of them. `columns` and `where` are as for `cases import`. The suite's
    embedding model compares the questions, if it has one and `use_model` is true.
    """
    return survey(suite, log, use_model=use_model, columns=columns, where=where).coverage


@dataclass(frozen=True)
class Survey:
    coverage: Coverage
    loaded: LoadedSuite
    log: Log
    calls: list[Call]


def survey(suite: SuiteLike, paths: LogPaths, *, use_model: bool, **reading: Any) -> Survey:
    """Do the work of `coverage`, and keep what the command also shows. `reading` holds the options of `Log`."""
    loaded = load_suite(suite)
    log = Log(paths, environment=loaded.environment.values, **reading)
    cases, embedder = suite_cases(loaded), Embedder.of(loaded) if use_model else None
    if (found := map_questions(cases, log, embedder)) is None:
        raise InputError(log.fault("has no row that meets --where."))
    result = Coverage(log.rows, len(cases), embedder.name if embedder else None, describe_gaps(found, log.rows))
    return Survey(result, loaded, log, embedder.calls if embedder else [])


def log_files_of(paths: Sequence[Path]) -> list[Path]:
    return [file for path in paths for file in log_files(str(path))]


def review_gaps(found: Survey, to: Path | None, port: int, ready: Callable[[str], None]) -> Added:
    """Serve the page of proposed cases until it is interrupted, and return those that were added."""
    from steelyard.case_tools.review import Review, serve  # aiohttp is slow to import

    target = Target(found.loaded, to)
    review = Review(found.coverage, target)
    with suppress(KeyboardInterrupt):
        wait_for(serve(review, port, ready))
    return Added(review.added, target.path, target.in_suite)
