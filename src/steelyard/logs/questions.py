"""The distinct questions of a log, each with how often it was asked. A long log is sampled, so memory stays flat."""

import heapq
import random
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from steelyard.logs.exchange import question_in
from steelyard.logs.likeness import near_copies, plain_words
from steelyard.logs.row import LogRow

MOST_QUESTIONS = 3000
_MOST_SPELLINGS = 6000
_LOWEST_RATED = 500
_NUMBER = re.compile(r"\d{3,}")


@dataclass
class Question:
    """One question in all its spellings."""

    row: LogRow
    """A row with its most common spelling."""
    rows: float
    """How many rows ask it. In a sample, how many rows it stands for."""
    disliked: float
    """How many of those had bad feedback."""


class _Spellings:
    """Counts every spelling, and holds a row for a random sample of them, in which common ones are more likely."""

    def __init__(self) -> None:
        self.counts = Counter[int]()
        self.held: dict[int, tuple[float, LogRow]] = {}
        self.cutoff = 1.0
        """Each row draws a number, and a spelling is held if one of its rows drew less than this."""

    def add(self, key: int, row: LogRow, draw: float) -> None:
        self.counts[key] += 1
        if draw < self.cutoff:
            least, first = self.held.get(key, (draw, row))
            self.held[key] = min(least, draw), first
        if len(self.held) > _MOST_SPELLINGS:
            self.cutoff = sorted(least for least, _ in self.held.values())[_MOST_SPELLINGS * 9 // 10]
            self.held = {key: held for key, held in self.held.items() if held[0] < self.cutoff}

    def stands_for(self, key: int) -> float:
        """Estimate rows as the count divided by the chance that the spelling is held."""
        return self.counts[key] / (1 - (1 - self.cutoff) ** self.counts[key])


def distinct_questions(rows: Iterable[LogRow]) -> list[Question]:
    """Collapse the rows' near-copies, and return at most `MOST_QUESTIONS` questions, the most common first."""
    chance, spellings = random.Random(0), _Spellings()
    ratings, lowest = Counter[tuple[int, float]](), list[tuple[float, int, int, LogRow]]()
    for number, row in enumerate(rows):
        key = hash(_without_numbers(plain_words(question_in(row.unmasked_input))))
        spellings.add(key, row, chance.random())
        if row.feedback is not None:
            ratings[key, row.feedback] += 1
            if ratings[key, row.feedback] == 1:
                keep = heapq.heappush if len(lowest) < _LOWEST_RATED else heapq.heappushpop
                keep(lowest, (-row.feedback, number, key, row))

    bad = _bad_rating({rating for _, rating in ratings})
    disliked = Counter[int]()
    for (key, rating), count in ratings.items():
        disliked[key] += count * (rating <= bad)
    found = {}
    for key, (_, row) in spellings.held.items():
        asked = spellings.stands_for(key)
        found[key] = Question(row, asked, asked * disliked[key] / spellings.counts[key])
    for _, _, key, row in sorted(lowest):  # bad feedback is rare, and a sample could miss it all
        if disliked[key]:
            found.setdefault(key, Question(row, spellings.counts[key], disliked[key]))
    return _thinned(_collapsed(list(found.values())), chance)


def _without_numbers(text: str) -> str:
    """Questions that differ in an order's number are one question."""
    return _NUMBER.sub("0", text)


def _bad_rating(ratings: set[float]) -> float:
    """Return the highest rating that is bad: 0 or less of thumbs, 2 of five stars, and 4 of ten."""
    top = max(ratings, default=1)
    return 0.4 * (1 if top <= 1 else max(top, 5))


def _collapsed(spellings: list[Question]) -> list[Question]:
    spellings.sort(key=lambda each: (-each.rows, len(each.row.question)))
    texts = [_without_numbers(each.row.question) for each in spellings]
    questions = []
    for places in near_copies(texts):
        group = [spellings[at] for at in places]
        questions.append(Question(group[0].row, sum(each.rows for each in group), sum(each.disliked for each in group)))
    return questions


def _thinned(questions: list[Question], chance: random.Random) -> list[Question]:
    """Keep the most common and the disliked questions, and a random part of the others that stands for them all."""
    chance.shuffle(questions)
    if len(questions) > MOST_QUESTIONS:
        common = heapq.nlargest(MOST_QUESTIONS // 6, questions, key=lambda each: each.rows)
        sure = {id(each): each for each in [*common, *[each for each in questions if each.disliked][:_LOWEST_RATED]]}
        others = [each for each in questions if id(each) not in sure]
        drawn = others[: MOST_QUESTIONS - len(sure)]
        scale = sum(each.rows for each in others) / sum(each.rows for each in drawn)
        questions = [*sure.values(), *(Question(each.row, each.rows * scale, each.disliked * scale) for each in drawn)]
    return sorted(questions, key=lambda each: -each.rows)
