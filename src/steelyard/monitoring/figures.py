"""From the rows that are kept to each group's tally, and to its failing rows."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice

from steelyard.analysis.gate.unpaired import TrafficMeasure
from steelyard.analysis.traffic.result import FailingRow
from steelyard.analysis.traffic.tally import SYSTEM, TOPIC, GradedRow, Key, Tags, Tally, Values, tally, values_of
from steelyard.core.settings import Gate
from steelyard.core.verdict import check_of
from steelyard.logs.topics import Topics
from steelyard.monitoring.checks import TrafficChecks
from steelyard.monitoring.reading import SYSTEM_FAILED
from steelyard.store.traffic import MOST_FAILING, KeptRow, KeptTraffic

_AT_ONCE = 2000
_ROWS_FOR_A_TOPIC, _MOST_TOPICS = 25, 100
"""Narrow topics leave less room for harder questions to hide in one. Each must still be found in every group."""


class Figures:
    def __init__(
        self, kept: KeptTraffic, names: Sequence[str], checks: TrafficChecks, gate: Gate, sample: int | None
    ) -> None:
        """`names` are the groups to add up, in order. Checks that take a call count on `sample` rows of each."""
        self._kept, self._checks, self._gate, self._sample = kept, checks, gate, sample
        self._called = {check.name for check in checks.called}
        self._values, self._tags = lru_cache(4096)(self._read_values), lru_cache(4096)(_read_tags)
        self._last_sampled: dict[str, int] = {}
        self._topics = topics_for(lambda: kept.questions(names[0], names[-1]))
        self.shared_users = kept.shared_users()
        """Each of their rows counts as a user of its own."""
        self.only_complaints_since = kept.only_complaints_since()
        self.edited: set[str] = set()
        """The checks of which a former version judged some of the rows that were added up."""

    @property
    def has_topics(self) -> bool:
        return self._topics is not None

    def tally(self, group: str) -> Tally:
        return tally(group, self._graded(group))

    def failing(self, group: str, measures: Mapping[Key, TrafficMeasure]) -> dict[str, list[FailingRow]]:
        """By measure, the rows with texts among those that its figure counts as failed."""
        found = defaultdict(list)
        failures = list(self._kept.failures(group))
        for (kept_name, row, texts), tags in zip(failures, self._tags_of([row for _, row, _ in failures]), strict=True):
            name = SYSTEM.source if kept_name == SYSTEM_FAILED else self._checks.name_of(kept_name)
            for key, value in self._values(row.verdicts, row.key <= self._last_sampled[group]):
                if key.source == name and key in measures and (key.kind, value) in (("passes", 0), ("errors", 1)):
                    found[measures[key].name].append(FailingRow(**texts, tags=list(tags)))
        return {name: rows[:MOST_FAILING] for name, rows in found.items()}

    def _graded(self, group: str) -> Iterator[GradedRow]:
        rows, place = self._kept.rows(group), 0
        while chunk := list(islice(rows, _AT_ONCE)):
            for row, tags in zip(chunk, self._tags_of(chunk), strict=True):
                place += 1
                if sampled := self._sample is None or place <= self._sample:
                    self._last_sampled[group] = row.key
                values = [*self._values(row.verdicts, sampled), *self._logged(row)]
                yield GradedRow(None if row.user in self.shared_users else row.user, tags, row.version, values)

    def _logged(self, row: KeptRow) -> Values:
        """Where users can only complain, a row with no complaint is a good one. Else feedback could never fall."""
        numbers = {} if row.logged == "{}" else json.loads(row.logged)
        if self.only_complaints_since is not None and (row.time or 0) >= self.only_complaints_since:
            numbers.setdefault("feedback", 1.0)
        return [(Key(name, "logged"), each) for name, each in numbers.items()]

    def _tags_of(self, rows: Sequence[KeptRow]) -> list[Tags]:
        """A row with no tags has its topic for one."""
        if self._topics is None:
            return [self._tags(row.tags) for row in rows]
        questions = list({row.question: None for row in rows if row.question is not None})
        topics = dict(zip(questions, self._topics.of(questions), strict=True))
        return [self._tags(row.tags) if row.question is None else (TOPIC + topics[row.question],) for row in rows]

    def _read_values(self, kept: str, sampled: bool) -> Values:
        if (verdicts := json.loads(kept)) is None:
            return [(SYSTEM, 1.0)]
        values = [(SYSTEM, 0.0)]
        for kept_name, (status, number) in verdicts.items():
            name = self._checks.name_of(kept_name)
            if name is None:
                self.edited.add(kept_name.partition(":")[2])
            elif sampled or check_of(name, self._checks.by_name) not in self._called:
                values += values_of(name, status, number, self._gate)
        return values


def topics_for(questions: Callable[[], Iterator[str]]) -> Topics | None:
    """Learn the topics of the rows with no tags, if there are enough. `questions` reads theirs anew at each call."""
    rows, distinct = sum(1 for _ in questions()), len(set(islice(questions(), 10_000)))
    count = min(rows // _ROWS_FOR_A_TOPIC, distinct, _MOST_TOPICS)
    return Topics(questions(), count) if count > 1 else None


def _read_tags(kept: str) -> Tags:
    return tuple(json.loads(kept))
