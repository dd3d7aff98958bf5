"""Locks between the commands that work in one suite folder. The system frees a lock when its process ends."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from steelyard.core.errors import SteelyardError
from steelyard.store.database import FOLDER, store_folder


def in_turn(suite_folder: Path, name: str) -> AbstractContextManager[None]:
    """Wait until no other command holds the lock of this name, and hold it."""
    return _holding(suite_folder, name, busy=None)


@contextmanager
def alone(suite_folder: Path, name: str, busy: str) -> Iterator[None]:
    """Hold a lock that is seldom needed again, such as one run's. If another command has it, raise the error `busy`."""
    with _holding(suite_folder, name, busy):
        try:
            yield
        finally:
            with suppress(OSError):
                (suite_folder / FOLDER / f"{name}.lock").unlink()


@contextmanager
def _holding(suite_folder: Path, name: str, busy: str | None) -> Iterator[None]:
    try:
        lock = FileLock(store_folder(suite_folder) / f"{name}.lock", thread_local=False)
        lock.acquire(timeout=0 if busy else -1)
    except Timeout:
        raise SteelyardError(str(busy)) from None
    except OSError as error:
        raise SteelyardError(f"cannot write to {suite_folder / FOLDER}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()
