"""What `monitor` found. `--json` writes the same fields."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from steelyard.analysis.document import Decision, Interval

Per = Literal["day", "week"]
Flaw = Literal["empty", "unfinished", "small"]


@dataclass(frozen=True, kw_only=True)
class Figure:
    """One measure in one group."""

    value: float
    """A rate or a mean, in which each user counts once for each tag."""
    interval: Interval
    is_rate: bool
    rows: int
    failed: int | None
    """The rows that failed the check or, for a rate of errors, that ended in one. None for a mean."""
    expected: float | None = None
    """What the groups that it is held to would have scored on this group's mix of tags."""


@dataclass(frozen=True, kw_only=True)
class Drop:
    """A measure that moved the wrong way by more than the tolerance, as a whole or in one tag."""

    group: str
    check: str
    tag: str | None
    before: float
    """On this group's mix of tags."""
    now: float
    interval: Interval
    """The 95% interval of `now - before`."""
    p: float
    is_rate: bool
    against: list[str]
    """The groups that it was held to."""
    may_be_harder_questions: bool = False
    """It is no noise, but other questions could explain it: see `needs_approval` in docs/reference/monitor.md."""


@dataclass(frozen=True)
class TagShare:
    tag: str
    before: float
    now: float


@dataclass(frozen=True, kw_only=True)
class FailingRow:
    """A row of the log, with secrets and personal details masked."""

    id: str
    input: Any
    output: str
    reason: str
    tags: list[str]


@dataclass(frozen=True, kw_only=True)
class Group:
    """A period, named by its first day, or an arm."""

    name: str
    rows: int
    users: int
    checks: dict[str, Figure]
    flaw: Flaw | None = None
    """Why it cannot pass."""
    versions: list[str] = field(default_factory=list)
    """The models and versions that each answered a tenth of its rows or more."""
    shift: list[TagShare] = field(default_factory=list)
    """If its mix of tags differs from that of the groups before it: the tags whose share moved most."""
    failing: dict[str, list[FailingRow]] = field(default_factory=dict)
    """By measure, the rows that failed, or a fair sample of them."""


@dataclass(frozen=True, kw_only=True)
class Monitoring:
    """The figures of each period or arm, and whether the latest period, or any arm, is worse."""

    suite: str
    decision: Decision
    exit_code: int
    per: Per | None
    reference: str | None
    deciding: list[str]
    """The groups that the decision is about."""
    groups: list[Group]
    regressions: list[Drop]
    """In any group, the deciding ones and the earlier ones alike."""
    inconclusive: list[Drop]
    """The drops of the deciding groups that may be noise."""
    advisory: list[Drop]
    """The real drops of advisory checks, which decide nothing."""
    traffic_changed: bool
    """Whether a deciding group has a `shift`."""
    obstacles: list[str]
    """Why the result cannot be a pass, whatever the figures say."""
    left_out: dict[str, str]
    """The suite's checks that were not run on the log, each with the reason."""
    notes: list[str] = field(default_factory=list)
    spent: float = 0
    """In US dollars, by this command."""
    failing_file: str | None = None
    """A log of the deciding groups' failing rows, for `cases import`."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)
