"""The document of `pairwise`: which of two sets of outputs a judge prefers."""

from dataclasses import dataclass, field
from typing import Any, Literal

from steelyard.core.output import plain_json

FORMAT = 1

Side = Literal["a", "b"]


@dataclass(frozen=True, kw_only=True)
class Choice:
    """What the judge said in one order."""

    winner: Side | None
    """None for an error, and in a tie of two answers that are the same."""
    reason: str
    """The judge's, in which "first" and "second" mean the order shown; or the error."""


@dataclass(frozen=True, kw_only=True)
class JudgedPair:
    """One case's two answers. Secrets are masked."""

    id: str
    tags: list[str] = field(default_factory=list)
    input: str
    a: str
    b: str
    a_first: Choice
    b_first: Choice
    outcome: Literal["a", "b", "tie", "error"]
    """A side wins only if it wins in both orders."""
    label: Side | None = None
    longer: Side | None = None


@dataclass(frozen=True, kw_only=True)
class Wins:
    a: int
    b: int
    tie: int
    errors: int
    b_share: float | None
    """B's share of the pairs that have a winner; None if none has."""
    interval: tuple[float, float] | None
    """Of `b_share`."""
    p: float | None
    """Of the two-sided sign test."""
    better: Side | None
    """The side whose lead chance does not explain."""


@dataclass(frozen=True, kw_only=True)
class PairwiseResult(Wins):
    format: int = FORMAT
    suite: str
    check: str
    names: dict[Side, str]
    """What A and B are: a file's name, or a run's id."""
    decision: Literal["a", "b", "undecided", "invalid"]
    exit_code: int
    """3 where there are too many errors, and otherwise 0."""
    summary: str
    """The decision in a sentence."""
    consistency: float | None
    """The share of pairs that got the same winner in both orders."""
    first_preferred: float | None
    """The share of picks that went to the answer shown first."""
    longer_preferred: float | None
    """Among the pairs that have a winner and differ in length, the share that the longer answer won."""
    accuracy: float | None
    """Against the cases' labels, as the mean over both orders; None without labels."""
    labelled: int
    """The judged pairs that have a label."""
    provenance: str | None = None
    """Who labelled, in words, such as `model-labelled by some-model`."""
    tags: dict[str, Wins]
    pairs: list[JudgedPair]
    """The holdout is not compared."""
    models: dict[str, int] = field(default_factory=dict)
    """Calls by the model named in the reply."""
    notes: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return dict(plain_json(self))
