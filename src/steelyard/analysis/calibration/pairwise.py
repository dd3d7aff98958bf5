"""Which of two sets of outputs a judge prefers: the document of `pairwise`, and its figures."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from steelyard.core.attachment import Attachment
from steelyard.core.messages import Step
from steelyard.core.output import plain_json
from steelyard.core.words import counted
from steelyard.stats.imbalance import excess_p
from steelyard.stats.intervals import rate_interval

FORMAT = 1

Side = Literal["a", "b"]


@dataclass(frozen=True, kw_only=True)
class Choice:
    """What the judge said in one order."""

    winner: Side | None
    """None for an error, and in a tie of two answers that are the same."""
    reason: str
    """The judge's, in which "first" and "second" mean the order shown; or the error."""


@dataclass(frozen=True)
class Evidence:
    """What came with one answer. None was not recorded."""

    context: list[str] | None = None
    actions: list[str] | None = None
    transcript: list[str] | None = None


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
    expected: str | None = None
    evidence: dict[Side, Evidence] = field(default_factory=lambda: {"a": Evidence(), "b": Evidence()})
    chat: list[Step] = field(default_factory=list)
    """The input, where it is a chat."""
    steps: dict[Side, list[Step]] = field(default_factory=dict)
    """Each transcript, as a page draws it."""
    attachments: list[Attachment] = field(default_factory=list)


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


_LEVEL = 0.05


def outcome_of(a_first: Choice, b_first: Choice) -> Literal["a", "b", "tie", "error"]:
    if a_first.winner is None or b_first.winner is None:
        return "error"
    return a_first.winner if a_first.winner == b_first.winner else "tie"


def count_wins(pairs: Iterable[JudgedPair], level: float = _LEVEL) -> Wins:
    outcomes = Counter(pair.outcome for pair in pairs)
    a, b = outcomes["a"], outcomes["b"]
    p = min(1.0, 2 * excess_p(max(a, b), min(a, b))) if a + b else None
    return Wins(
        a=a,
        b=b,
        tie=outcomes["tie"],
        errors=outcomes["error"],
        b_share=b / (a + b) if a + b else None,
        interval=rate_interval({1.0: b, 0.0: a}) if a + b else None,
        p=p,
        better=None if p is None or p > level else "a" if a > b else "b",
    )


def wins_by_tag(pairs: Iterable[JudgedPair]) -> dict[str, Wins]:
    """The tags share one level, or among many of them chance would crown a side in some."""
    by_tag = defaultdict(list)
    for pair in pairs:
        for tag in set(pair.tags):
            by_tag[tag].append(pair)
    return {tag: count_wins(by_tag[tag], _LEVEL / len(by_tag)) for tag in sorted(by_tag)}


def picked_twice(pairs: Iterable[JudgedPair]) -> list[JudgedPair]:
    """The pairs that say something about the judge: no error, and not two answers that are the same."""
    return [pair for pair in pairs if pair.a_first.winner and pair.b_first.winner]


def consistency(picked: Sequence[JudgedPair]) -> float | None:
    return _share([pair.outcome != "tie" for pair in picked])


def first_preferred(picked: Sequence[JudgedPair]) -> float | None:
    return _share([first for pair in picked for first in (pair.a_first.winner == "a", pair.b_first.winner == "b")])


def longer_preferred(picked: Sequence[JudgedPair]) -> float | None:
    return _share([pair.outcome == pair.longer for pair in picked if pair.longer and pair.outcome != "tie"])


def accuracy(picked: Sequence[JudgedPair]) -> float | None:
    return _share([pick.winner == pair.label for pair in picked if pair.label for pick in (pair.a_first, pair.b_first)])


def headline(wins: Wins, names: dict[Side, str]) -> str:
    ties = counted(wins.tie, "tie")
    if wins.better is None:
        return f"Neither is shown to be better: A won {counted(wins.a, 'pair')} and B {wins.b:,}, with {ties}."
    won, lost = max(wins.a, wins.b), min(wins.a, wins.b)
    found = f"it won {counted(won, 'pair')} and lost {lost:,}, with {ties}"
    return f"{wins.better.upper()} ({names[wins.better]}) is better: {found}."


def _share(hits: Sequence[bool]) -> float | None:
    return sum(hits) / len(hits) if hits else None
