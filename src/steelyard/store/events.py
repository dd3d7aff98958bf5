"""What happened beside the runs: notices, findings, comparisons, accepted baselines, prunings and calibrations."""

import json
from typing import Any, Literal

from steelyard.store.database import Database, now

Kind = Literal["notice", "finding", "comparison", "baseline", "pruning", "calibration"]


def add_event(database: Database, kind: Kind, suite: str, **fields: object) -> None:
    insert = "INSERT INTO events (kind, suite, at, fields) VALUES (?, ?, ?, ?)"
    database.change(insert, kind, suite, now(), json.dumps(fields))


def read_events(database: Database, kind: Kind) -> list[dict[str, Any]]:
    """Newest first."""
    found = database.rows("SELECT number, suite, at, fields FROM events WHERE kind = ? ORDER BY number DESC", kind)
    return [{"number": number, "suite": suite, "at": at, **json.loads(fields)} for number, suite, at, fields in found]
