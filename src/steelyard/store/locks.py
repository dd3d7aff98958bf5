"""Locks between the commands that work in one suite folder. The system frees a lock when its process ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from steelyard.core.errors import SteelyardError
from steelyard.store.database import store_folder


@contextmanager
def in_turn(suite_folder: Path, name: str) -> Iterator[None]:
    """Wait until no other command holds the lock of this name, and hold it."""
    lock = _acquired(suite_folder, name, timeout=-1)
    try:
        yield
    finally:
        lock.release()


def claim(suite_folder: Path, name: str) -> BaseFileLock | None:
    """Take the lock of this name, for the caller to release. None if another command holds it."""
    try:
        return _acquired(suite_folder, name, timeout=0)
    except Timeout:
        return None


def _acquired(suite_folder: Path, name: str, timeout: float) -> BaseFileLock:
    try:
        lock = FileLock(store_folder(suite_folder) / "locks" / name, thread_local=False)
        lock.acquire(timeout)
    except Timeout:
        raise
    except OSError as error:
        raise SteelyardError(f"cannot write in {suite_folder}: {error.strerror}. Nothing was changed.") from error
    return lock
