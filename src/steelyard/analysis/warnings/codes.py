"""Every warning's code. docs/reference/warnings.md has an entry for each."""

from collections.abc import Iterable

from steelyard.core.run import RunWarning
from steelyard.core.settings import WarningRules

# The most important first: a run's summary shows only the first few.
CODES = (
    "model_mismatch",
    "suite_changed",
    "trade",
    "upgraded",
    "baseline_ignored",
    "nothing_compared",
    "critical_unchecked",
    "fewer_scored",
    "judge_unchecked",
    "labels_unread",
    "flaky_judge",
    "suspicious_zero",
    "tradeoff",
    "lax_check",
    "no_better_than_constant",
    "check_never_applied",
    "unknown_tool",
    "nothing_found",
    "holdout_gap",
    "many_changes",
    "one_sided_errors",
    "calibration_stale",
    "judge_uncalibrated",
    "unknown_outputs",
    "baseline_not_advanced",
    "within_noise",
    "model_unpinned",
    "call_unread",
    "model_unreported",
    "stable_error",
    "holdout_looks",
    "no_holdout",
    "parameter_dropped",
    "dataset_note",
    "small_slice",
)
MAY_EXPLAIN_RED = frozenset(
    {"suite_changed", "upgraded", "baseline_ignored", "flaky_judge", "suspicious_zero", "tradeoff", "unknown_tool"}
    | {"many_changes", "unknown_outputs", "baseline_not_advanced"}
)
"""The first screen of a red run gives these in full, and only the codes of the others."""


def arrange(warnings: Iterable[RunWarning], rules: WarningRules) -> list[RunWarning]:
    """Without the silenced ones, fatal ones first and then by importance. A fatal warning cannot be silenced."""
    rank = {code: place for place, code in enumerate(CODES)}
    kept = [warning for warning in warnings if warning.code in rules.fatal or warning.code not in rules.silence]

    def place(warning: RunWarning) -> int:
        """Many groups must not crowd out what is wrong with the whole run."""
        return rank.get(warning.code, len(rank)) if warning.group is None else rank["holdout_looks"]

    return sorted(kept, key=lambda warning: (warning.code not in rules.fatal, place(warning)))
