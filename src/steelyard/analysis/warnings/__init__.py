"""The audit: ways in which a run's figures mean less than they seem to. Each rule is named for its warning."""

from steelyard.analysis.warnings import dataset, holdout, mistakes, models, progress
from steelyard.analysis.warnings.blind_spots import blind_spots
from steelyard.analysis.warnings.figures import RunFigures
from steelyard.core.run import RunWarning

__all__ = ["audit", "blind_spots"]

_RULES = (
    models.model_unpinned,
    models.model_unreported,
    dataset.no_better_than_constant,
    dataset.check_never_applied,
    dataset.nothing_found,
    dataset.small_slice,
    mistakes.suspicious_zero,
    mistakes.one_sided_errors,
    mistakes.stable_error,
    progress.tradeoff,
    progress.within_noise,
    holdout.holdout_gap,
    holdout.no_holdout,
)


def audit(figures: RunFigures) -> list[RunWarning]:
    """Every warning that the run earns; `codes.arrange` orders and silences them."""
    return [warning for rule in _RULES for warning in rule(figures)]
