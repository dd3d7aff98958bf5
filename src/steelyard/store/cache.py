"""Finished calls, kept so that none is paid for twice."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from steelyard.core.hashes import digest
from steelyard.core.protocols import NOTE
from steelyard.core.secrets import Masker
from steelyard.store.database import Database, now
from steelyard.store.rows import storable_json

_INSERT = "INSERT OR REPLACE INTO cache VALUES (?, ?, ?, ?)"
_bypassed = ContextVar("steelyard_cache_bypassed", default=False)


@contextmanager
def without_replays() -> Iterator[None]:
    """The calls of this task are made afresh, and leave the cached ones as they are. Notes are still kept."""
    token = _bypassed.set(True)
    try:
        yield
    finally:
        _bypassed.reset(token)


class StoredCache:
    """The cache as one run sees it.

    What may not be shared with other runs is still kept under this run's number until it finishes, so that resuming
    repeats only the calls that were in flight.

    A source can change unseen, so once a run has asked it afresh, none of its older answers may be replayed, not even
    those that this run did not get to. Such a run gives the source a new era, which is part of its shared keys.
    """

    def __init__(self, database: Database, masker: Masker, *, shared: bool = True) -> None:
        self._database = database
        self._masker = masker
        self._run: int | None = None
        self._own_keys: set[str] = set()
        self._shared = shared
        self._today = now()[:10]
        self._eras: dict[str | None, str] = {}

    def begin(self, run: int) -> None:
        """From now on there is a stored run with this number, under which calls are kept."""
        self._run = run
        self._own_keys = {key for [key] in self._database.rows("SELECT key FROM cache WHERE key GLOB ?", f"{run}:*")}

    def of(self, source: object) -> "_OfSource":
        return _OfSource(self, digest(source))

    def get(self, key: str, source: str | None = None) -> Any | None:
        if _bypassed.get() and not key.startswith(NOTE):
            return None
        own_key, key = f"{self._run}:{key}", self._era(source) + key
        if own_key in self._own_keys:
            key = own_key
        elif not self._shared:
            return None
        if not (found := self._database.first("SELECT used, value FROM cache WHERE key = ?", key)):
            return None
        if found[0] != self._today:
            self._database.change("UPDATE cache SET used = ? WHERE key = ?", self._today, key)
        try:
            return json.loads(found[1])
        except ValueError as error:
            raise self._database.failure(error) from error

    def put(self, key: str, value: Any, *, source: str | None = None, this_run_only: bool = False) -> None:
        # A secret may not be stored, and a masked copy would pass `no_secrets` when replayed.
        if self._masker.json(value) != value or (_bypassed.get() and not key.startswith(NOTE)):
            return
        text = storable_json(value)
        if self._shared and not this_run_only:
            self._database.change(_INSERT, self._era(source) + key, None, self._today, text)
        elif self._run is not None:
            self._own_keys.add(own_key := f"{self._run}:{key}")
            self._database.change(_INSERT, own_key, self._run, self._today, text)

    def discard(self, source: str | None = None) -> None:
        self._eras[source] = era = secrets.token_hex(8)
        self._database.change(_INSERT, f"{NOTE}era:{source}", None, self._today, json.dumps(era))

    def _era(self, source: str | None) -> str:
        """Empty until the source is first asked afresh. Pruning takes the answers that it hides no later than it."""
        if source is None:
            return ""
        if source not in self._eras:
            if not self._shared:
                self.discard(source)
            self._eras[source] = self.get(f"{NOTE}era:{source}") or ""
        return self._eras[source]


@dataclass(frozen=True)
class _OfSource:
    cache: StoredCache
    source: str

    def of(self, source: object) -> "_OfSource":
        return self.cache.of(source)

    def get(self, key: str) -> Any | None:
        return self.cache.get(key, self.source)

    def put(self, key: str, value: Any, *, this_run_only: bool = False) -> None:
        self.cache.put(key, value, source=self.source, this_run_only=this_run_only)

    def discard(self) -> None:
        self.cache.discard(self.source)


def prune_cache(database: Database, unused_for_days: int | None) -> int:
    """Remove the entries that no run has used for so long, or with None all of them, and count them."""
    since = datetime.max if unused_for_days is None else datetime.now(UTC) - timedelta(days=unused_for_days)
    stale, day = "DELETE FROM cache WHERE used <= ?", since.date().isoformat()
    removed = database.change(f"{stale} AND NOT instr(key, ?)", day, NOTE).rowcount
    database.change(stale, day)
    database.shrink()
    return removed
