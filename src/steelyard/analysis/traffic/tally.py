"""Adding up the graded rows of one period or arm, so that no row need be held afterwards."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from steelyard.analysis.measures import COST, LATENCY
from steelyard.core.settings import Gate
from steelyard.core.verdict import Status
from steelyard.stats.intervals import Z, rate_interval
from steelyard.stats.unpaired import Cell, Overlap, gather, tamed

Tags = tuple[str, ...]
"""A row's tags, sorted. Rows are compared only with rows that have the same."""
TOPIC = "topic: "
"""Starts the tag that is given to a row with none of its own."""


class Key(NamedTuple):
    """What is measured: a check's passes, numbers or errors, or a number that the log itself holds."""

    source: str
    kind: Literal["passes", "number", "errors", "logged"]


SYSTEM = Key("system", "errors")
_AMOUNTS = (Key(COST.name, "logged"), Key(LATENCY.name, "logged"))
Values = Sequence[tuple[Key, float]]


def values_of(name: str, status: Status, number: float | None, gate: Gate) -> Values:
    """What one verdict adds to the measures."""
    values = [(Key(name, "errors"), float(status == "error"))]
    if status == "pass" or status in gate.failures:
        values.append((Key(name, "passes"), float(status == "pass")))
    return values if number is None else [*values, (Key(name, "number"), number)]


@dataclass(frozen=True)
class Sums:
    """One measure in one group, or in several together."""

    cells: Mapping[Tags, Cell]
    overlap: Overlap
    rows: int
    total: float
    """Of the rows' values. The cells, unlike this, count each user once."""

    @classmethod
    def joined(cls, several: Sequence["Sums"]) -> "Sums":
        cells = regrouped(cell for each in several for cell in each.cells.items())
        overlap = Overlap.joined([each.overlap for each in several])
        return cls(cells, overlap, sum(each.rows for each in several), math.fsum(each.total for each in several))

    @property
    def whole(self) -> Cell:
        return Cell.joined(self.cells.values())

    def interval(self, *, is_rate: bool) -> tuple[float, float]:
        whole = self.whole
        size = max(round(whole.size / self.overlap.factor), 1)
        if is_rate:
            ones = round(whole.mean * size)
            low, high = rate_interval({1.0: ones, 0.0: size - ones})
            return min(low, whole.mean), max(high, whole.mean)
        margin = Z * math.sqrt(whole.variance / max(size - 1, 1))
        return whole.mean - margin, whole.mean + margin


def regrouped(cells: Iterable[tuple[Tags, Cell]]) -> dict[Tags, Cell]:
    """Join the cells that have the same tags."""
    alike = defaultdict(list)
    for tags, cell in cells:
        alike[tags].append(cell)
    return {tags: Cell.joined(each) for tags, each in alike.items()}


@dataclass
class Tally:
    """A period or an arm."""

    name: str
    rows: int = 0
    users: int = 0
    sums: dict[Key, Sums] = field(default_factory=dict)
    versions: Counter[str] = field(default_factory=Counter)
    """Rows by the model and version that answered, where the log says."""
    unfinished: bool = False

    def rows_of(self, key: Key) -> int:
        return self.sums[key].rows if key in self.sums else 0


class GradedRow(NamedTuple):
    user: str | None
    tags: Tags
    version: str | None
    values: Values


def tally(name: str, rows: Iterable[GradedRow]) -> Tally:
    """Add up a group. A row that names no user counts as a user of its own."""
    found = Tally(name)
    users: dict[str, int] = {}
    strata: dict[Tags, int] = {}
    columns: dict[Key, tuple[array[float], array[int], array[int]]]
    columns = defaultdict(lambda: (array("d"), array("i"), array("i")))
    for row in rows:
        user = found.users if row.user is None else users.setdefault(row.user, found.users)
        found.users += user == found.users
        found.rows += 1
        if row.version:
            found.versions[row.version] += 1
        stratum = strata.setdefault(row.tags, len(strata))
        for key, value in row.values:
            values, its_strata, its_users = columns[key]
            values.append(value)
            its_strata.append(stratum)
            its_users.append(user)
    tags = list(strata)
    for key, column in columns.items():
        cells, overlap = gather(tamed(column[0]) if key in _AMOUNTS else column[0], *column[1:])
        found.sums[key] = Sums({tags[at]: cell for at, cell in cells.items()}, overlap, len(column[0]), sum(column[0]))
    return found
