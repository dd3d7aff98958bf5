"""Measuring a judge against labels."""

from pathlib import Path
from typing import Any

from steelyard.analysis.calibration.result import CalibrationResult
from steelyard.api.run import read_options_as
from steelyard.calibration.calibrate import CalibrateOptions, measure_judge
from steelyard.calibration.file import calibration_path
from steelyard.calibration.judge import Judge
from steelyard.calibration.labels import default_labels
from steelyard.config.suite_file import SuiteLike, load_home
from steelyard.runner.session import Progress
from steelyard.runner.tasks import wait_for


def calibrate(
    suite: SuiteLike = ".", *, check: str, progress: Progress | None = None, **options: Any
) -> CalibrationResult:
    """Measure a judge against labels, and save its calibration beside the suite.

    The options are the flags of `steelyard calibrate`, such as `labels="labels.jsonl"`, `min_kappa=0.6` or
    `cache=False`; `labels` may be a list of files to merge.
    A missed floor is returned like any other result; what would exit 2 raises SteelyardError.
    """
    asked = read_options_as(CalibrateOptions, options)
    return wait_for(measure_judge(Judge.open(suite, check), asked, progress))


def files_of_judge(suite: SuiteLike, check: str) -> tuple[Path, Path]:
    """Its calibration, and the usual place of its labels."""
    home = load_home(suite)
    return calibration_path(home, check), default_labels(home, check)
