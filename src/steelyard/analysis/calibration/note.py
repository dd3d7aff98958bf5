"""The part of a calibration that is kept, and the note on it that a run carries beside the judge's rate."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Confusion:
    """Labelled outputs by label and verdict. One whose repeats differ, or whose labellers are tied, counts in parts."""

    true_pass: float = 0
    false_fail: float = 0
    """Labelled a pass, and failed by the judge: a false alarm."""
    false_pass: float = 0
    """Labelled a fail, and passed by the judge: a miss."""
    true_fail: float = 0


@dataclass(frozen=True, kw_only=True)
class CalibrationNote:
    """A judge's calibration, as a run shows it."""

    n: int
    agreement: float | None
    kappa: float | None
    tpr: float | None
    tnr: float | None
    labelled_by: dict[str, int]
    model_labelled: int
    provenance: str
    stale: bool
    """It measured another judge than this run's; its figures say nothing of this one."""
    corrected_rate: float | None = None
    """The rate that people would give this run, from labels on its own outputs."""
    corrected_interval: tuple[float, float] | None = None
    not_corrected: str | None = None
    """Why there is no corrected rate; for a stale calibration, what has changed."""
