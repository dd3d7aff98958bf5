"""The settings that decide how a run is judged. Runs and baselines carry a copy."""

from typing import Annotated, Literal

from pydantic import Field

from steelyard.core.options import Options, Share, Texts
from steelyard.core.verdict import Status

Increase = Annotated[float, Field(ge=0)]


class Gate(Options):
    """When a run turns the build red."""

    rule: Literal["statistical", "tolerance"] = "statistical"
    tolerance: Share = 0.02
    max_error_rate: Share = 0.02
    on_error: Literal["error", "fail"] = "error"
    on_inconclusive: Literal["warn", "fail"] = "warn"
    on_trade: Literal["needs_approval", "warn"] = "needs_approval"
    """Where cases broke, and fixes elsewhere make up for them in the total."""
    on_changed_suite: Literal["needs_approval", "warn"] = "needs_approval"
    require_baseline: bool | None = None
    """None: only if the suite names its baseline. A run's copy always says true or false."""
    require_calibration: bool = False
    max_cost_increase: Increase | None = None
    """The most that the system's cost per sample may grow over the baseline's; 0.2 is 20%."""
    max_latency_increase: Increase | None = None
    signers: str | None = None
    """The allowed_signers file of those who may approve a baseline."""

    @property
    def errors_fail(self) -> bool:
        """Whether an error counts as a failure, and not as a missing result."""
        return self.on_error == "fail"

    @property
    def failures(self) -> frozenset[Status]:
        """The statuses that count against a pass rate."""
        return frozenset(("fail", "error") if self.errors_fail else ("fail",))


class WarningRules(Options):
    """Warnings by their codes."""

    silence: Texts = []
    fatal: Texts = []
