"""Collecting labels in a local page."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from steelyard.api.history import load_result
from steelyard.api.result import report_data
from steelyard.calibration.judge import Judge
from steelyard.calibration.label_queue import Labeller, LabelQueue
from steelyard.calibration.labels import default_labels
from steelyard.config.suite_file import SuiteLike
from steelyard.runner.tasks import wait_for


def start_labelling(
    suite: SuiteLike, *, check: str, run: str, labels: Path | None, by: str, **sharing: Any
) -> LabelQueue:
    """`sharing` is the other fields of a Labeller."""
    judge = Judge.open(suite, check)
    path = labels or default_labels(judge.loaded.home, check)
    return LabelQueue(judge, report_data(load_result(run, suite=suite)), path.absolute(), Labeller(by, **sharing))


def serve_labelling_page(queue: LabelQueue, port: int, ready: Callable[[str], None]) -> None:
    """Until it is interrupted. `ready` is told the page's address."""
    from steelyard.calibration.server import serve  # aiohttp is slow to import

    wait_for(serve(queue, port, ready))
