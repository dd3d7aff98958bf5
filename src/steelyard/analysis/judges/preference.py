"""A judge's picks between two sets of outputs, added up."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from steelyard.analysis.judges.pairwise import Choice, JudgedPair, Side, Wins
from steelyard.analysis.wording import counted
from steelyard.stats.imbalance import excess_p
from steelyard.stats.intervals import rate_interval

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
