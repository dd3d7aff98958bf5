"""Finished calls, kept so that none is paid for twice."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

from steelyard.core.secrets import Masker
from steelyard.store.database import Database, now
from steelyard.store.rows import storable_json


class StoredCache:
    """The cache as one run sees it.

    What may not be shared with other runs is still kept under this run's number until it finishes, so that resuming
    repeats only the calls that were in flight.
    """

    def __init__(self, database: Database, masker: Masker, *, shared: bool = True) -> None:
        self._database = database
        self._masker = masker
        self.run: int | None = None
        """The number of the stored run, once there is one."""
        self._shared = shared
        self._today = now()[:10]

    def get(self, key: str) -> Any | None:
        own_key = f"{self.run}:{key}"
        query = "SELECT key, used, value FROM cache WHERE key IN (?, ?) ORDER BY run IS NULL"
        if not (found := self._database.first(query, own_key, key if self._shared else own_key)):
            return None
        if found[1] != self._today:
            self._database.change("UPDATE cache SET used = ? WHERE key = ?", self._today, found[0])
        try:
            return json.loads(found[2])
        except ValueError as error:
            raise self._database.failure(error) from error

    def put(self, key: str, value: Any, *, this_run_only: bool = False) -> None:
        # A secret may not be stored, and a masked copy would pass `no_secrets` when replayed.
        if self._masker.json(value) != value:
            return
        text = storable_json(value)
        insert = "INSERT OR REPLACE INTO cache VALUES (?, ?, ?, ?)"
        if self._shared and not this_run_only:
            self._database.change(insert, key, None, self._today, text)
        elif self.run is not None:
            self._database.change(insert, f"{self.run}:{key}", self.run, self._today, text)


def prune_cache(database: Database, unused_for_days: int | None) -> int:
    """Remove the entries that no run has used for so long, or with None all of them, and count them."""
    if unused_for_days is None:
        removed = database.change("DELETE FROM cache").rowcount
    else:
        since = (datetime.now(UTC) - timedelta(days=unused_for_days)).date().isoformat()
        removed = database.change("DELETE FROM cache WHERE used <= ?", since).rowcount
    database.change("VACUUM")
    return removed
