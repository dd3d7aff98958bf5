"""The batches that have been sent to providers, kept so that none is lost or paid for twice."""

import time
from dataclasses import dataclass

from steelyard.store import rows
from steelyard.store.database import Database

_TABLE = "CREATE TABLE IF NOT EXISTS batches (token TEXT PRIMARY KEY, model TEXT NOT NULL, record TEXT NOT NULL)"
_SHARED_FOR = 2 * 24 * 3600  # seconds; older answers may no longer be what the model would say


@dataclass
class Batch:
    """It is stored before anything is sent, and again whenever the provider gives it an id. It holds no texts."""

    token: str
    """Our own name for it, which begins the id of each of its requests."""
    run: str
    sent: float
    keys: list[str]
    """A hash of each request."""
    conceded: list[str]
    """What the requests leave out or change, because the model refused it."""
    file: str | None = None
    id: str | None = None


class StoredBatches:
    """The batches of one model, as one run sees them."""

    def __init__(self, database: Database, run: str, model: str, *, shared: bool) -> None:
        """With `shared`, the run also sees the recent batches that other runs left."""
        self._database, self.run, self._model, self._shared = database, run, model, shared
        database.change(_TABLE)

    def left(self) -> list[Batch]:
        found = self._database.rows("SELECT record FROM batches WHERE model = ?", self._model)
        batches, since = [rows.decode(Batch, record) for [record] in found], time.time() - _SHARED_FOR
        return [batch for batch in batches if batch.run == self.run or (self._shared and batch.sent > since)]

    def keep(self, batch: Batch) -> None:
        insert = "INSERT OR REPLACE INTO batches VALUES (?, ?, ?)"
        self._database.change(insert, batch.token, self._model, rows.encode(batch))

    def forget(self, batch: Batch) -> None:
        self._database.change("DELETE FROM batches WHERE token = ?", batch.token)
