"""Writing a run to the store as it goes."""

import json
import secrets
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import Any

from steelyard.analysis.samples import sample_of
from steelyard.core.case import Case
from steelyard.core.run import CaseRecord, Run
from steelyard.core.secrets import Masker
from steelyard.core.transcript import Attempt
from steelyard.store import rows
from steelyard.store.database import Database, now
from steelyard.store.runs import Runs

_BATCH_CHARACTERS = 2_000_000
_BATCH_CASES = 2_000


def new_run_id() -> str:
    return f"{now()[:19].replace('-', '').replace(':', '').replace('T', '-')}-{secrets.token_hex(3)}"


class Recorder:
    """Adds attempts to one stored run, with secrets masked."""

    def __init__(self, database: Database, run_id: str, masker: Masker) -> None:
        self._database = database
        self._masker = masker
        self.number, self.header = Runs(database).header(run_id)
        """`header` is the run without its cases."""
        self._waiting: list[tuple[object, ...]] = []
        self._waiting_characters = 0

    @classmethod
    def begin(
        cls,
        database: Database,
        header: Run,
        cases: Iterable[tuple[CaseRecord, Case]],
        masker: Masker,
        request: dict[str, Any] | None = None,
    ) -> "Recorder":
        """Store a new run with no results yet. `request` is whatever it will take to resume it."""
        header = replace(header, unfinished="it was interrupted")
        insert = "INSERT INTO runs (id, suite, started, header, request) VALUES (?, ?, ?, ?, '{}')"
        number = database.change(insert, header.id, header.setup.suite, header.started, rows.encode(header)).lastrowid
        encoded = (
            (number, position, record.id, rows.encode(record), rows.encode_case(case, masker))
            for position, (record, case) in enumerate(cases)
        )
        while batch := list(islice(encoded, _BATCH_CASES)):
            with database.transaction():
                database.change_many("INSERT INTO cases VALUES (?, ?, ?, ?, ?)", batch)
        # Written last: a run that was killed before all its cases were stored cannot be resumed.
        recorder = cls(database, header.id, masker)
        recorder.keep_request(request or {})
        return recorder

    def keep_request(self, request: dict[str, Any]) -> None:
        self._database.change("UPDATE runs SET request = ? WHERE number = ?", json.dumps(request), self.number)

    def add(self, case: Case, attempt: Attempt, *, costly: bool = True) -> None:
        """Costly results are written at once. Those that are free to work out again are written in batches."""
        sample = sample_of(case, attempt, recorded=self.header.setup.recorded)
        figures = rows.encode(rows.figures_of(sample, attempt, self._masker))
        self.add_row(case.id, attempt.repeat, figures, rows.encode_texts(attempt, self._masker))
        if costly:
            self.flush()

    def add_row(self, case_id: str, repeat: int, figures: str, texts: str) -> None:
        """An attempt as another run stored it."""
        self._waiting.append((self.number, case_id, repeat, figures, texts))
        self._waiting_characters += len(figures) + len(texts)
        if self._waiting_characters > _BATCH_CHARACTERS:
            self.flush()

    def copy_samples(self, run_id: str) -> None:
        """Start from the attempts of another run in this store. They count as replayed."""
        statement = """INSERT INTO samples
                       SELECT ?, case_id, repeat, json_set(figures, '$.replayed', json('true')), texts
                       FROM samples WHERE run = ?"""
        self._database.change(statement, self.number, Runs(self._database).number(run_id))

    def forget_samples(self) -> None:
        self._database.change("DELETE FROM samples WHERE run = ?", self.number)

    def flush(self) -> None:
        waiting, self._waiting, self._waiting_characters = self._waiting, [], 0
        insert = "INSERT OR REPLACE INTO samples VALUES (?, ?, ?, ?, ?)"
        if len(waiting) == 1:  # a lone statement is its own transaction
            self._database.change(insert, *waiting[0])
        elif waiting:
            with self._database.transaction():
                self._database.change_many(insert, waiting)

    def so_far(self) -> Run:
        self.flush()
        return Runs(self._database).load(self.header.id)

    def finish(self, header: Run) -> Run:
        """The whole run as it is stored. It stays open to resuming if `header` says that it is unfinished."""
        self.flush()
        Runs(self._database).keep_header(header)
        return Runs(self._database).load(header.id)
