"""A verdict: what one check said about one output."""

from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

Status = Literal["pass", "fail", "error", "skipped"]
STATUSES: tuple[Status, ...] = get_args(Status)


@dataclass(frozen=True, slots=True)
class Verdict:
    """Pass, fail, error or skipped, with a reason. Only the first two count toward a rate."""

    status: Status
    reason: str = ""
    raw: str | None = None
    """A judge's reply that could not be read."""
    overturned: bool = False
    """The judge found a fault that its verifier did not confirm."""

    def __post_init__(self) -> None:
        if self.status not in STATUSES:
            raise ValueError(f"a verdict's status is one of {', '.join(STATUSES)}; for a boolean, use Verdict.of")

    @classmethod
    def of(cls, passed: bool, reason: str = "") -> Self:
        return cls("pass" if passed else "fail", reason)

    def negated(self) -> Self:
        """Pass and fail swapped. An error stays an error: negation must not turn it into a pass."""
        if self.status not in ("pass", "fail"):
            return self
        return replace(self, status="fail" if self.status == "pass" else "pass", reason=f"{self.reason} (negated)")
