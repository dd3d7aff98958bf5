"""Grouping a log's questions into topics."""

import heapq
import math
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from steelyard.logs.likeness import LetterRuns, Vectors, ends_of, plain_words, unit, words_in

_LEARNED_FROM = 4000
_MOST_TOPICS = 40
_TRIES, _ROUNDS = 4, 8
_AT_ONCE = 2000


class Topics:
    """Topics that are learned from some questions, and can then be given to any number of others.

    The questions may be a stream of any length. Their order, and how often each was asked, change nothing.
    """

    def __init__(self, questions: Iterable[str], count: int | None = None) -> None:
        texts = _distinct_sample(questions, _LEARNED_FROM) or [""]
        self._letters = LetterRuns(texts)
        vectors = self._letters.vectors(texts)
        count = count or min(round(math.sqrt(len(texts) / 2)), _MOST_TOPICS)
        tries = (_centres(vectors, min(count, len(texts)), seed) for seed in range(_TRIES))
        self._centres = max(tries, key=lambda centres: float((vectors @ centres.T).max(axis=1).sum()))
        nearest, words = _nearest(vectors, self._centres), TellingWords(texts)
        self.names: list[str] = []
        """Each topic's telling words, such as `refund, money, back`. No two are the same."""
        for topic in range(len(self._centres)):
            name = ", ".join(words.of([texts[at] for at in np.flatnonzero(nearest == topic)], 3)) or "other"
            self.names.append(f"{name} ({topic + 1})" if name in self.names else name)

    def of(self, questions: Sequence[str]) -> list[str]:
        """Name the topic of each question. Many at a time are far quicker than one."""
        parts = (questions[start : start + _AT_ONCE] for start in range(0, len(questions), _AT_ONCE))
        return [self.names[at] for part in parts for at in _nearest(self._letters.vectors(part), self._centres)]


class TellingWords:
    """Finds the words that set some of these texts apart from the rest."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = len(texts)
        self._holders = Counter(word for text in texts for word in words_in(text))

    def of(self, group: Sequence[str], most: int) -> list[str]:
        holders = Counter(word for text in group for word in words_in(text))

        def weight(word: str) -> float:
            share = holders[word] / len(group)
            return share * math.log(share * (self._texts + 1) / max(self._holders[word], 1))

        shared = [word for word, count in holders.items() if count >= min(2, len(group)) and weight(word) > 0]
        return sorted(shared, key=lambda word: (-weight(word), word))[:most]


def _distinct_sample(texts: Iterable[str], most: int) -> list[str]:
    """Keep the texts with the highest hashes: a fair sample, which hardly changes as the log grows."""
    kept: dict[tuple[int, str], str] = {}
    heap: list[tuple[int, str]] = []
    for text in map(ends_of, texts):
        plain = plain_words(text)
        if (key := (zlib.crc32(plain.encode()), plain)) in kept:
            kept[key] = min(kept[key], text)
        elif len(heap) < most or key > heap[0]:
            kept[key] = text
            heapq.heappush(heap, key)
            if len(heap) > most:
                del kept[heapq.heappop(heap)]
    return [kept[key] for key in sorted(kept)]


def _centres(vectors: Vectors, count: int, seed: int) -> Vectors:
    """Run k-means on cosines, starting from vectors that are far apart (k-means++)."""
    chance, starts = np.random.default_rng(seed), [seed % len(vectors)]
    distances = np.ones(len(vectors))
    for _ in range(count - 1):
        distances = np.minimum(distances, np.maximum(1 - vectors @ vectors[starts[-1]], 1e-6))
        starts.append(int(chance.choice(len(vectors), p=distances**2 / np.sum(distances**2))))
    centres = vectors[starts]
    for _ in range(_ROUNDS):
        nearest = _nearest(vectors, centres)
        members = nearest == np.unique(nearest)[:, None]
        centres = unit(members.astype(np.float32) @ vectors)
    return centres


def _nearest(vectors: Vectors, centres: Vectors) -> NDArray[np.intp]:
    return np.asarray((vectors @ centres.T).argmax(axis=1))
