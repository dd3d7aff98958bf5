"""The batches that have been sent to providers, kept so that none is lost or paid for twice."""

from dataclasses import dataclass

from steelyard.store import rows
from steelyard.store.database import Database

_TABLE = "CREATE TABLE IF NOT EXISTS batches (token TEXT PRIMARY KEY, model TEXT NOT NULL, record TEXT NOT NULL)"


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
    """One run's batches to one model. No other run may use them: by then the model may answer otherwise."""

    def __init__(self, database: Database, run: str, model: str) -> None:
        self._database, self.run, self._model = database, run, model
        database.change(_TABLE)

    def left(self) -> list[Batch]:
        query = "SELECT record FROM batches WHERE model = ? AND json_extract(record, '$.run') = ?"
        return [rows.decode(Batch, record) for [record] in self._database.rows(query, self._model, self.run)]

    def keep(self, batch: Batch) -> None:
        insert = "INSERT OR REPLACE INTO batches VALUES (?, ?, ?)"
        self._database.change(insert, batch.token, self._model, rows.encode(batch))

    def forget(self, batch: Batch) -> None:
        self._database.change("DELETE FROM batches WHERE token = ?", batch.token)


def requests_left_before(database: Database, run: str) -> int:
    """How many requests are still in batches of the run that the suite had before this one."""
    if not database.first("SELECT 1 FROM sqlite_master WHERE name = 'batches'"):
        return 0
    query = """SELECT total(json_array_length(record, '$.keys')) FROM batches WHERE json_extract(record, '$.run') = (
                   SELECT earlier.id FROM runs AS earlier JOIN runs AS this USING (suite)
                   WHERE this.id = ? AND earlier.number < this.number ORDER BY earlier.number DESC)"""
    return int(database.first(query, run)[0])
