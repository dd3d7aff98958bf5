"""Measuring a judge against labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from steelyard.analysis.calibration.result import CalibrationResult
from steelyard.api.run import PathLike, read_keywords
from steelyard.calibration.calibrate import CalibrateOptions, measure_judge
from steelyard.calibration.file import calibration_path
from steelyard.calibration.improve import improve_judge
from steelyard.calibration.judge import Judge
from steelyard.calibration.labels import default_labels
from steelyard.calibration.vary import vary_judge
from steelyard.config.suite_file import SuiteLike, load_home
from steelyard.runner.session import Progress
from steelyard.runner.tasks import wait_for


def calibrate(
    suite: SuiteLike = ".",
    *,
    check: str,
    labels: PathLike | Sequence[PathLike] | None = None,
    repeats: int = 1,
    min_agreement: float | None = None,
    min_kappa: float | None = None,
    min_tpr: float | None = None,
    min_tnr: float | None = None,
    improve: bool = False,
    write: bool = False,
    writer: str | None = None,
    vary: Sequence[str] | Mapping[str, Sequence[Any]] = (),
    max_cost: float | None = None,
    cache: bool = True,
    concurrency: int | None = None,
    progress: Progress | None = None,
) -> CalibrationResult:
    """Measure a judge against labels, and save its calibration beside the suite.

    The keywords are the options of `steelyard calibrate`; `labels` may be a list of files to merge, and `vary`
    may hold each key's values. With `improve` or `vary`, nothing is saved unless `write` is set.
    A missed floor is returned like any other result; what would exit 2 raises SteelyardError.
    """
    asked = read_keywords(CalibrateOptions, locals())
    measure = improve_judge if asked.improve else vary_judge if asked.vary else measure_judge
    return wait_for(measure(Judge.open(suite, check), asked, progress))


def files_of_judge(suite: SuiteLike, check: str) -> tuple[Path, Path]:
    """Its calibration, and the usual place of its labels."""
    home = load_home(suite)
    return calibration_path(home, check), default_labels(home, check)
