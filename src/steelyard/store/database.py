"""The SQLite file: its tables, and its failures in plain words."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from steelyard.core.errors import SteelyardError

FORMAT = 1
FOLDER = ".steelyard"
_FILE = "store.sqlite"

_TABLES = """
CREATE TABLE IF NOT EXISTS runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, suite TEXT NOT NULL, started TEXT NOT NULL,
    header TEXT NOT NULL, request TEXT NOT NULL, finished INTEGER NOT NULL DEFAULT 0,
    hash TEXT, decision TEXT, rates TEXT, document TEXT);
CREATE TABLE IF NOT EXISTS cases (
    run INTEGER NOT NULL, position INTEGER NOT NULL, id TEXT NOT NULL, record TEXT NOT NULL, content TEXT NOT NULL,
    PRIMARY KEY (run, position));
CREATE TABLE IF NOT EXISTS samples (
    run INTEGER NOT NULL, case_id TEXT NOT NULL, repeat INTEGER NOT NULL, figures TEXT NOT NULL, texts TEXT NOT NULL,
    PRIMARY KEY (run, case_id, repeat));
CREATE TABLE IF NOT EXISTS cache (key TEXT PRIMARY KEY, run INTEGER, used TEXT NOT NULL, value TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS cache_by_run ON cache (run) WHERE run IS NOT NULL;
CREATE TABLE IF NOT EXISTS events (
    number INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, suite TEXT NOT NULL, at TEXT NOT NULL,
    fields TEXT NOT NULL);
"""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def store_folder(suite_folder: Path) -> Path:
    """Make the folder that holds the store, if need be, and have git ignore it."""
    (folder := suite_folder / FOLDER).mkdir(exist_ok=True)
    if not (ignore := folder / ".gitignore").exists():
        ignore.write_text("*\n", encoding="utf-8")
    return folder


class Database:
    """One connection to a suite folder's store. Several processes may have one at a time."""

    def __init__(self, suite_folder: Path | None) -> None:
        self.is_scratch = suite_folder is None
        self.path = suite_folder / FOLDER / _FILE if suite_folder else Path("a temporary store")
        with self._explaining():
            if suite_folder:
                store_folder(suite_folder)
            # Given an empty name, SQLite makes a temporary file, which goes when the connection does.
            name = self.path if suite_folder else ""
            # In a notebook, `wait_for` does the work in another thread while the one that opened the store waits.
            self._connection = sqlite3.connect(name, timeout=120, isolation_level=None, check_same_thread=False)
        try:
            self._prepare()
        except SteelyardError:
            self.close()
            raise

    @classmethod
    def scratch(cls) -> Self:
        """A store of its own, for runs that must leave no trace. It is deleted when it is closed."""
        return cls(None)

    @classmethod
    def exists(cls, suite_folder: Path) -> bool:
        return (suite_folder / FOLDER / _FILE).is_file()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def rows(self, query: str, *values: object) -> Iterator[Any]:
        """Rows one at a time, so that none of a large run's texts need be held."""
        with self._explaining():
            # Not `yield from`, which would close the cursor, perhaps after the connection, when a reader stops early.
            for row in self._connection.execute(query, values):  # noqa: UP028
                yield row

    def first(self, query: str, *values: object) -> Any:
        with self._explaining():
            return self._connection.execute(query, values).fetchone()

    def change(self, statement: str, *values: object) -> sqlite3.Cursor:
        try:  # not `_explaining`, which would cost as much as the statement
            return self._connection.execute(statement, values)
        except sqlite3.ProgrammingError:
            raise
        except sqlite3.Error as error:
            raise self.failure(error) from error

    def change_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        with self._explaining():
            self._connection.executemany(statement, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the changes or none. Other runs wait meanwhile, so keep it short."""
        with self._explaining(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    def size(self) -> int:
        """In bytes, with the write-ahead log."""
        return sum(path.stat().st_size for path in (self.path, Path(f"{self.path}-wal")) if path.exists())

    def shrink(self) -> None:
        """Give back the space of what was deleted."""
        self.change("VACUUM")
        # VACUUM writes to the log, which is otherwise emptied only when the last connection closes.
        self.first("PRAGMA wal_checkpoint(TRUNCATE)")

    def _prepare(self) -> None:
        [found] = self.first("PRAGMA user_version")
        if found > FORMAT:
            raise SteelyardError(
                f"{self.path} has store format {found}, and this Steelyard reads up to {FORMAT}. Upgrade Steelyard."
            )
        # With a write-ahead log, a commit survives a killed process without waiting for the disk.
        self.change("PRAGMA synchronous = NORMAL")
        if found == 0:
            self._use_write_ahead_log()
            with self.transaction():
                for statement in (*_TABLES.split(";"), f"PRAGMA user_version = {FORMAT}"):
                    self.change(statement)

    def _use_write_ahead_log(self) -> None:
        # SQLite does not wait for this lock. Another process holds it only while making the same, lasting, change.
        with self._explaining():
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError:
            raise
        except (sqlite3.Error, OSError) as error:
            raise self.failure(error) from error

    def failure(self, error: Exception) -> SteelyardError:
        name = getattr(error, "sqlite_errorname", "")
        if isinstance(error, OSError) or name.startswith(_UNWRITABLE):
            advice = "Check that the disk has room and the folder is writable; earlier runs and the baseline are whole."
            return SteelyardError(f"cannot write to {self.path}: {error}. {advice}")
        if name.startswith("SQLITE_BUSY"):
            return SteelyardError(f"another process keeps {self.path} locked. Try again when it has finished.")
        advice = "Move it aside to start a new one; the baseline is a separate file and is whole."
        return SteelyardError(f"{self.path} is damaged ({str(error).splitlines()[0]}). {advice}")


_UNWRITABLE = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM")
