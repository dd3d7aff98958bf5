"""What a run is held to: its baseline, or the earlier of two runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from steelyard.core.run import Run, RunWarning


@dataclass(frozen=True)
class Approval:
    by: str
    at: str
    """ISO 8601, in UTC."""
    reason: str
    run_hash: str
    is_update: bool = False
    """Given for `baseline update`, so it covers only what was new or edited. The other results were approved before."""


@dataclass(frozen=True)
class Reference:
    """A run to compare with: the baseline, or the earlier of two runs."""

    run: Run
    label: str = "the baseline"
    id: str | None = None
    """The baseline's identity; None for a plain run."""
    approval: Approval | None = None
    earlier_approvals: Sequence[Approval] = ()
    """Those of the baselines before it, the oldest first."""
    outputs: dict[str, list[str]] = field(default_factory=dict, repr=False, compare=False)
    """The texts that a baseline holds, by case id."""
    stored_hash: str | None = None
    """The hash that `run` was stored with, if its verdicts have since been restated."""

    @property
    def hash(self) -> str:
        return self.stored_hash or self.run.hash


@dataclass(frozen=True)
class References:
    """The runs that a run must live up to, and what is known about how they were chosen."""

    runs: Sequence[Reference] = ()
    """The first is the baseline. If that was advanced, the earlier ones that it must not slide from follow it."""
    moved_from: Reference | None = None
    """The target branch's baseline, if this branch has replaced it with its own."""
    required: bool = False
    """Whether a run that has nothing in common with the baseline needs approval."""
    behind: str | None = None
    """The branch that holds the baseline, if this one lacks some of its commits."""
    settle_with: str | None = None
    """The command that takes more samples of the run and holds it to the same baseline."""
    warnings: Sequence[RunWarning] = ()
    """What was noticed while the runs were chosen and read."""
