"""Where a log's questions lie beside a suite's cases: the groups that no case resembles, and which questions to add."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from steelyard.logs.likeness import LetterRuns, Vectors, near_copies, unit
from steelyard.logs.questions import Question

Embed = Callable[[Sequence[str]], Vectors]
Places = NDArray[np.intp]
"""Indexes into the questions."""

_MOST_CASES = 2000
_MOST_NEIGHBOURS = 24
_GAP = 0.36
"""A question with less cover than this lies in a gap. About 1 is as well covered as the log is on average."""
_CORE, _FRINGE = 0.77, 0.6
"""How far two questions' walks must overlap for them to start a group together, and for one to join it."""
_SAME_SUBJECT = 0.5
"""The cosine between the centres of two crowds above which they are one group."""
_RESEMBLES = 0.85
"""A group is no gap if some case is this close to it, against how close its questions are to each other."""
_ALIKE = 0.5
"""For the choice of cases, a question with this cosine to a case is already tested."""


class QuestionMap:
    """A log's questions and a suite's cases, each linked to its nearest neighbours.

    A question's cover is the product of two figures. One is how often a short random walk from it ends on a case,
    against the average. The other is how close the nearest case is to its neighbours, against how close they are to
    each other. Both are ratios, so they mean the same for runs of letters and for any model's embeddings.
    """

    def __init__(self, questions: Sequence[Question], cases: Sequence[str], embed: Embed | None = None) -> None:
        self.questions = questions
        self.texts = texts = [question.row.question for question in questions]
        self.rows = np.array([question.rows for question in questions])
        self.disliked = np.array([question.disliked for question in questions])
        cases = _nearest_cases(texts, list(dict.fromkeys(filter(str.strip, cases))))
        everything, count = [*texts, *cases], len(texts)
        self.is_case = np.zeros(count, bool)
        """Whether the suite has a near-copy of each question."""
        for group in near_copies(everything):
            self.is_case[[at for at in group if at < count]] = group[-1] >= count
        vectors = embed(everything) if embed else LetterRuns(everything).vectors(everything)
        vectors -= 0.9 * vectors.mean(axis=0)  # what all texts share would make any two look alike
        vectors = unit(vectors)
        cosines = vectors @ vectors.T
        del vectors
        self._cosines, self._to_cases = cosines[:count, :count], cosines[:count, count:]
        self._neighbours = min(max(3, round(0.6 * count**0.5)), _MOST_NEIGHBOURS, len(everything) - 1)
        self._walks, self._links = _walks(cosines, self._neighbours)

    @cached_property
    def _nearest_case(self) -> Vectors:
        return np.asarray(self._to_cases.max(axis=1, initial=0))

    @cached_property
    def _cover(self) -> Vectors:
        count = len(self.texts)
        if not self._to_cases.size:
            return np.zeros(count, np.float32)
        reached = self._walks[:count, count:].sum(axis=1) / (self._links[count:].sum() / self._links.sum())
        size = min(self._neighbours + 1, count)
        crowds = _nearest(self._cosines, size).astype(np.float32)
        among = (np.einsum("ij,ij->i", crowds @ self._cosines, crowds) - size) / max(size * (size - 1), 1)
        cover = reached * np.maximum((crowds @ self._to_cases).max(axis=1) / size, 0) / np.maximum(among, 0.01)
        # A question that is asked again and again is a crowd by itself, whatever its neighbours are.
        cover = np.where(self._is_common, self._nearest_case * _GAP / _ALIKE, cover)
        return np.where(self.is_case, np.inf, cover)

    @cached_property
    def _is_common(self) -> NDArray[np.bool_]:
        return np.asarray(self.rows >= max(self._neighbours, 8, self.rows.sum() / 100))

    @cached_property
    def gaps(self) -> list[Places]:
        """The groups that no case resembles, the most worth filling first. Each starts with its most typical."""
        cover, typical = self._cover, self._links[: len(self.texts)] * np.sqrt(self.rows)
        groups: list[tuple[float, int, Places]] = []
        for members in self._merged(self._crowds(typical)):
            among = self._cosines[np.ix_(members, members)].mean(axis=1)
            if self._to_cases[members].mean(axis=0).max(initial=0) >= _RESEMBLES * np.median(among):
                continue
            central = among * typical[members] * (cover[members] < _GAP)
            worth = (self.rows + 3 * self.disliked)[members].sum() * (2 * _GAP - cover[members].min())
            groups.append((-worth, len(groups), members[np.argsort(-central, kind="stable")]))
        return [members for _, _, members in sorted(groups)]

    def _crowds(self, typical: NDArray[np.floating]) -> list[Places]:
        """Starting from the least covered question, gather those whose walks end where its own do."""
        cover, count = self._cover, len(self.texts)
        paths = unit(np.sqrt(self._walks[:count]))
        overlaps = paths @ paths.T
        # The walks from a question that is like no other end at whatever is nearest.
        overlaps[(self._is_common[:, None] | self._is_common) & (self._cosines < _ALIKE / 2)] = 0
        group_of, seeds = np.full(count, -1), list[int]()
        for seed in np.lexsort((-typical, cover)):
            if cover[seed] >= _GAP or group_of[seed] >= 0:
                continue
            core = (overlaps[seed] > _CORE) & (cover < 2 * _GAP)
            if (group_of[core] >= 0).mean() > 0.3 and not self._is_common[seed]:
                continue  # the edge of a group that has been found
            if self.rows[core := core & (group_of < 0)].sum() >= max(self._neighbours / 3, 2):
                group_of[core] = len(seeds)
                seeds.append(int(seed))
        if seeds:
            fringe = (group_of < 0) & (cover < 2 * _GAP) & (overlaps[seeds].max(axis=0) > _FRINGE)
            group_of[fringe] = overlaps[seeds].argmax(axis=0)[fringe]
        return [np.flatnonzero(group_of == number) for number in range(len(seeds))]

    def _merged(self, crowds: list[Places]) -> list[Places]:
        """Join the crowds that are one subject in different words."""

        def between(one: Places, other: Places) -> float:
            return float(self._cosines[np.ix_(one, other)].mean())

        groups: list[Places] = []
        for crowd in crowds:
            for at, group in enumerate(groups):
                if between(crowd, group) > _SAME_SUBJECT * (between(crowd, crowd) * between(group, group)) ** 0.5:
                    groups[at] = np.concatenate([group, crowd])
                    break
            else:
                groups.append(crowd)
        return groups

    def choose(self, count: int, among: Places | None = None, *, chosen: Sequence[int] = ()) -> list[int]:
        """Pick questions to add, one at a time: each is the one that brings the most questions close to a case.

        Common questions count for more, as do those in gaps and those with bad feedback. None is a near-copy of a case.
        """
        places = np.arange(len(self.texts)) if among is None else among
        worth = np.sqrt(self.rows) * (1 + 20 * np.sqrt(self.disliked / self.rows))
        for gap in self.gaps:
            worth[gap] *= 2
        # A question is close only to itself in full, so a disliked one is chosen before its neighbours.
        closeness = np.clip(self._cosines[np.ix_(places, places)] / _ALIKE, 0, 1) ** 2 * 0.9
        np.fill_diagonal(closeness, 1)
        reached = np.clip(self._nearest_case[places] / _ALIKE, 0, 1) ** 2 * 0.9
        picked = [int(np.flatnonzero(places == at)[0]) for at in chosen]
        reached = np.max([reached, *closeness[picked]], axis=0)
        weights = worth[places]
        gains = np.where(self.is_case[places], -1, np.inf)
        gains[picked] = -1
        while len(picked) < count and gains[best := int(gains.argmax())] >= 0:
            # A gain can only shrink, so the best one needs working out again, and not the others.
            gains[best] = np.maximum(closeness[best] - reached, 0) @ weights
            if gains.argmax() == best:
                picked.append(best)
                reached, gains[best] = np.maximum(reached, closeness[best]), -1
        return [int(places[at]) for at in picked]


def _nearest_cases(texts: Sequence[str], cases: list[str]) -> list[str]:
    """Of a large suite, keep the cases that are nearest to the log's questions."""
    if len(cases) <= _MOST_CASES:
        return cases
    letters = LetterRuns(texts)
    asked, best, places = letters.vectors(texts), np.full(len(texts), -1.0), np.zeros(len(texts), int)
    for start in range(0, len(cases), _MOST_CASES):
        cosines = asked @ letters.vectors(cases[start : start + _MOST_CASES]).T
        places = np.where(cosines.max(axis=1) > best, start + cosines.argmax(axis=1), places)
        best = np.maximum(best, cosines.max(axis=1))
    return [cases[at] for at in dict.fromkeys([*places, *range(_MOST_CASES)])][:_MOST_CASES]


def _nearest(cosines: Vectors, count: int) -> NDArray[np.bool_]:
    """Mark the `count` highest in each row."""
    marks = np.zeros(cosines.shape, bool)
    for row, marked in zip(cosines, marks, strict=True):
        marked[np.argpartition(-row, count - 1)[:count]] = True
    return marks


def _walks(cosines: Vectors, neighbours: int) -> tuple[Vectors, Vectors]:
    """Return where four random steps along the links end from each text, and the weight of each text's links."""
    links = np.maximum(cosines, 1e-3)
    links *= links
    links *= _nearest(cosines, neighbours + 1)
    np.fill_diagonal(links, 1e-9)
    links += links.T
    weights = links.sum(axis=1)
    links *= 0.75 / weights[:, None]
    np.fill_diagonal(links, 0.25)  # a step may stay where it is
    links = links @ links
    return links @ links, weights
