"""A verdict: what one check said about one output."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from numbers import Real
from typing import Any, Literal, NamedTuple, Self, get_args

Status = Literal["pass", "fail", "error", "skipped", "measured"]
"""`measured` is a number that neither passes nor fails."""
STATUSES: tuple[Status, ...] = get_args(Status)

_LARGEST = 1e100  # the gate adds up squares, which must not overflow


@dataclass(frozen=True, slots=True)
class Verdict:
    """A status with a reason. Passes and fails count toward the check's rate, and values toward its mean."""

    status: Status
    reason: str = ""
    raw: str | None = None
    """A judge's reply that could not be read."""
    overturned: bool = False
    """The judge found a fault that its verifier did not confirm."""
    value: float | None = None
    parts: Mapping[str, "Verdict"] = field(default_factory=dict, hash=False)
    """Each is reported and gated as a check of its own, named NAME.PART."""
    fault: str | None = None
    """The kind of a failure, where the check tells kinds apart. Reports count each."""
    calls: tuple[int, ...] = ()
    """The tool calls that made it fail, by their number among the transcript's calls, from 1. Reports mark them."""
    missing_calls: tuple[str, ...] = ()
    """The tool calls that it failed for the lack of, each as its name and arguments."""

    def __post_init__(self) -> None:
        if self.status not in STATUSES:
            raise ValueError(f"a verdict's status is one of {', '.join(STATUSES)}; for a boolean, use Verdict.of")
        if self.value is not None:
            if not isinstance(self.value, Real) or not abs(self.value) <= _LARGEST:
                raise ValueError(f"a check's value must be a finite number within ±{_LARGEST:g}, not {self.value!r}")
            if self.status in ("error", "skipped"):
                raise ValueError(f"a verdict with the status '{self.status}' cannot have a value")
            object.__setattr__(self, "value", float(self.value) + 0.0)  # a plain float, and no negative zero
        for name, part in self.parts.items():
            if not (name and isinstance(name, str) and isinstance(part, Verdict)):
                raise ValueError("a verdict's `parts` must map names to verdicts")

    @classmethod
    def of(cls, passed: bool, reason: str = "") -> Self:
        return cls("pass" if passed else "fail", reason)

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        """The reverse of `dataclasses.asdict`."""
        parts = {name: cls.from_json(part) for name, part in fields.get("parts", {}).items()}
        calls = {name: tuple(fields.get(name, ())) for name in ("calls", "missing_calls")}
        return cls(**{**fields, **calls, "parts": parts})

    def negated(self) -> Self:
        """Pass and fail swapped. An error stays an error: negation must not turn it into a pass."""
        if self.status not in ("pass", "fail"):
            return self
        return replace(self, status="fail" if self.status == "pass" else "pass", reason=f"{self.reason} (negated)")


class Counts(NamedTuple):
    """One case's samples under one check."""

    passed: int
    failed: int
    errors: int
    skipped: int
    errors_counted_as_failed: int
    only_measured: int = 0
    """Those that gave a number, and neither passed nor failed."""
    values: tuple[float, ...] = ()

    @property
    def scored(self) -> int:
        return self.passed + self.failed

    @property
    def results(self) -> int:
        return self.passed + self.failed + self.only_measured

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(statuses: tuple[Status, ...], errors_fail: bool) -> "Counts":
        errors = statuses.count("error")
        moved = errors if errors_fail else 0
        return Counts(
            statuses.count("pass"), statuses.count("fail") + moved, errors - moved, statuses.count("skipped"), moved
        )


CountsByCheck = dict[str, dict[str, Counts]]
"""By check, then by the id of each case that it gave a verdict on."""


def with_parts_listed(verdicts: Mapping[str, Verdict]) -> dict[str, Verdict]:
    """Each check's verdict, followed by its parts' under NAME.PART. An error in a part is an error of the check."""
    listed = {}
    for name, verdict in verdicts.items():
        parts = with_parts_listed({f"{name}.{part}": said for part, said in verdict.parts.items()})
        if taken := next((part for part in parts if part in verdicts), None):
            listed[name] = Verdict("error", f"its part {taken} has the name of another check; rename one of them")
        elif wrong := next((part for part, said in parts.items() if said.status == "error"), None):
            listed |= {name: Verdict("error", f"{wrong}: {parts[wrong].reason}"), **parts}
        else:
            listed |= {name: replace(verdict, parts={}), **parts}
    return listed


def check_of(name: str, checks: Container[str]) -> str:
    """The check that gave the verdict of this name: the check of that name, or else the one that it is a part of."""
    while name not in checks and "." in name:
        name = name.rpartition(".")[0]
    return name
