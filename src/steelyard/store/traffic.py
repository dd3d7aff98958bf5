"""The figures that `monitor` keeps of each row of a log, so that old logs can be deleted and no row is paid for twice.

A row is kept under a hash of itself. So reading a log again, or in parts, or in another order, gives the same figures.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from steelyard.store.database import Database
from steelyard.store.rows import storable_json

MOST_FAILING = 50
"""How many failing rows are kept with their texts, for each group and measure."""
_GROUPS_WITH_TEXTS = 30

_COLUMNS = (
    "grp TEXT, key INTEGER, time REAL, user TEXT, tags TEXT, question TEXT, version TEXT, logged TEXT, verdicts TEXT"
)
_NAMES = ", ".join(column.split()[0] for column in _COLUMNS.split(","))
_TABLES = (
    f"CREATE TABLE IF NOT EXISTS traffic (series TEXT, {_COLUMNS}, PRIMARY KEY (series, grp, key)) WITHOUT ROWID",
    """CREATE TABLE IF NOT EXISTS traffic_failures (
       series TEXT, grp TEXT, verdict TEXT, key INTEGER, texts TEXT, PRIMARY KEY (series, grp, verdict, key))""",
    f"CREATE TEMP TABLE reading ({_COLUMNS})",
)


class KeptRow(NamedTuple):
    group: str
    key: int
    """A hash of the row. The rows with the lowest keys are a fair sample, which hardly changes as the log grows."""
    time: float | None
    user: str | None
    """A hash."""
    tags: str
    """As JSON, like `logged` and `verdicts`."""
    question: str | None
    """The masked start of it, and only in a row with no tags, which is given a topic by it."""
    version: str | None
    logged: str
    """The numbers that the log itself holds, by name."""
    verdicts: str
    """Each verdict's status and number, under its check's hash and its name. `null` where the system failed."""


class KeptTraffic:
    """One series of rows: those of one suite, read and grouped in one way."""

    def __init__(self, database: Database, series: str) -> None:
        self._database, self._series = database, series
        for statement in _TABLES:
            database.change(statement)

    def stage(self, rows: Iterable[KeptRow]) -> None:
        """Hold rows in a temporary table, since a log may yet prove faulty."""
        self._database.change("BEGIN")
        self._database.change_many("INSERT INTO reading VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self._database.change("COMMIT")

    def keep_staged(self, *, alone: bool) -> None:
        """Add the staged rows to the series. With `alone`, its other rows are dropped."""
        database = self._database
        with database.transaction():
            for table in ("traffic", "traffic_failures") if alone else ():
                others = "series = ? AND (grp, key) NOT IN (SELECT grp, key FROM reading)"
                database.change(f"DELETE FROM {table} WHERE {others}", self._series)
            database.change(
                """INSERT INTO traffic SELECT ?, * FROM reading WHERE true ORDER BY grp, key
                   ON CONFLICT (series, grp, key) DO UPDATE SET tags = excluded.tags, question = excluded.question,
                   version = excluded.version, logged = excluded.logged,
                   verdicts = json_patch(verdicts, excluded.verdicts)""",
                self._series,
            )

    def groups(self) -> dict[str, tuple[int, float, float]]:
        """For each group in order, its number of rows and the times of its first and its last."""
        query = "SELECT grp, count(*), min(time), max(time) FROM traffic WHERE series = ? GROUP BY grp ORDER BY grp"
        return {name: (rows, first, last) for name, rows, first, last in self._database.rows(query, self._series)}

    def shared_users(self) -> set[str]:
        """Those with over a third of the rows in several groups. Such an id stands for many people, as `guest` does."""
        query = """SELECT user FROM (
                       SELECT user, count(*) AS own, sum(count(*)) OVER (PARTITION BY grp) AS every
                       FROM traffic WHERE series = ? GROUP BY grp, user)
                   WHERE user NOT NULL AND 3 * own > every AND own >= 30 GROUP BY user HAVING count(*) > 1"""
        return {user for [user] in self._database.rows(query, self._series)}

    def only_complaints_since(self) -> float | None:
        """If all the feedback is thumbs down, the time of the first. The rows of arms have no time, and give 0."""
        query = """SELECT coalesce(min(time), 0), min(said), max(said) FROM (
                       SELECT time, json_extract(logged, '$.feedback') AS said FROM traffic WHERE series = ?)
                   WHERE said NOT NULL"""
        since, least, most = self._database.first(query, self._series)
        return float(since) if least == most == 0 else None

    def has_verdict(self, name: str) -> bool:
        query = "SELECT 1 FROM traffic WHERE series = ? AND instr(verdicts, ?)"
        return self._database.first(query, self._series, json.dumps(name)) is not None

    def rows(self, group: str, most: int | None = None) -> Iterator[KeptRow]:
        """A group's rows, from the lowest key."""
        query = f"SELECT {_NAMES} FROM traffic WHERE series = ? AND grp = ? ORDER BY key LIMIT ?"
        return map(KeptRow._make, self._database.rows(query, self._series, group, most or -1))

    def questions(self, first: str, last: str) -> Iterator[str]:
        """Those of the rows with no tags, in the groups from `first` to `last`."""
        query = "SELECT question FROM traffic WHERE series = ? AND grp BETWEEN ? AND ? AND question NOT NULL"
        return (question for [question] in self._database.rows(query, self._series, first, last))

    def add_verdicts(self, graded: Iterable[tuple[str, int, dict[str, Any]]]) -> None:
        statement = "UPDATE traffic SET verdicts = json_patch(verdicts, ?) WHERE series = ? AND grp = ? AND key = ?"
        values = [(json.dumps(verdicts), self._series, group, key) for group, key, verdicts in graded]
        with self._database.transaction():
            self._database.change_many(statement, values)

    def add_failures(self, failures: Iterable[tuple[str, str, int, dict[str, Any]]]) -> None:
        """Keep failing rows' texts, each with its group, verdict and key. Only the latest groups keep theirs."""
        values = [(self._series, group, name, key, storable_json(texts)) for group, name, key, texts in failures]
        with self._database.transaction():
            self._database.change_many("INSERT OR REPLACE INTO traffic_failures VALUES (?, ?, ?, ?, ?)", values)
            self._database.change(
                """DELETE FROM traffic_failures WHERE rowid IN (SELECT rowid FROM (
                   SELECT rowid, row_number() OVER (PARTITION BY grp, verdict ORDER BY key) AS place,
                   dense_rank() OVER (ORDER BY grp DESC) AS age FROM traffic_failures WHERE series = ?)
                   WHERE place > ? OR age > ?)""",
                self._series,
                MOST_FAILING,
                _GROUPS_WITH_TEXTS,
            )

    def failures(self, group: str) -> Iterator[tuple[str, KeptRow, dict[str, Any]]]:
        """The name of each failing verdict whose texts are kept, with its row and those texts."""
        query = f"""SELECT verdict, texts, {_NAMES} FROM traffic_failures
                    JOIN traffic USING (series, grp, key) WHERE series = ? AND grp = ? ORDER BY key, verdict"""
        for name, texts, *row in self._database.rows(query, self._series, group):
            yield name, KeptRow._make(row), json.loads(texts)
