"""Content hashes that are the same on every machine."""

import hashlib
import json
from typing import Any

_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


def digest(value: Any) -> str:
    """The SHA-256, in hex, of a JSON value; key order and layout do not matter."""
    return hashlib.sha256(_CANONICAL.encode(value).encode("ascii")).hexdigest()


def short_digest(value: Any) -> str:
    """128 bits of `digest`, for the hashes that a baseline holds once for every case or sample."""
    return digest(value)[:32]
