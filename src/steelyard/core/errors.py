"""The two ways in which things go wrong: the whole command stops, or one sample cannot be scored."""

import difflib
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_FAULTS_SHOWN = 25
_PLACE = re.compile(r" \(at ([^()\n]+:\d+)\)$")


class SteelyardError(Exception):
    """The call, a file or a baseline is at fault. The message names the cause and the fix; the command exits 2."""


class AnswersInDoubt(SteelyardError):
    """Outputs that the system gave earlier in this run turn out to be wrong, so none may be replayed."""


class Queued(SteelyardError):
    """The call has joined a batch. The runner makes it again once the batch has ended; see `providers/batches.py`."""


class SampleError(Exception):
    """One sample cannot be scored. It becomes an error verdict with this message, and the run goes on."""

    def __init__(self, message: str, raw: str | None = None) -> None:
        super().__init__(message)
        self.raw = raw
        """The reply that could not be read, where there was one."""


@dataclass(frozen=True)
class Fault:
    """One thing wrong in a user's file."""

    file: str
    line: int | None
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}" if self.line else f"{self.file}: {self.message}"


class InputError(SteelyardError):
    """Everything found wrong in a user's files, reported together."""

    def __init__(self, *faults: Fault) -> None:
        super().__init__(*faults)
        self.faults: Sequence[Fault] = faults

    def __str__(self) -> str:
        lines = [str(fault) for fault in self.faults[:_FAULTS_SHOWN]]
        if hidden := len(self.faults) - len(lines):
            lines.append(f"... and {hidden} more")
        return "\n".join(lines)


def suggest(word: str, valid: Iterable[str]) -> str:
    """The end of a message about a mistyped name: the nearest valid one, or else a list of them."""
    names = sorted(valid)
    if nearest := difflib.get_close_matches(word, names, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(names[:40])}." if names else "There are none."


def describe(error: BaseException) -> str:
    """An exception in one line: ours speak for themselves, others need their type."""
    if isinstance(error, SampleError | SteelyardError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def describe_with_place(error: BaseException) -> str:
    """`describe`, followed by the last line of the user's own code that the exception passed through.

    The file is named by its module's path, which is the same on every machine.
    """
    place, step = "", None if isinstance(error, SampleError) else error.__traceback__
    while step:
        path = re.split(r"[/\\]", step.tb_frame.f_code.co_filename)
        module = str(step.tb_frame.f_globals.get("__name__")).split(".")
        installed = module[0] in ("steelyard", *sys.stdlib_module_names) or "site-packages" in path
        if path[-1].endswith(".py") and not installed:
            depth = len(module) + (path[-1] == "__init__.py")
            place = f" (at {'/'.join(path[-depth:])}:{step.tb_lineno})"
        step = step.tb_next
    return describe(error) + place


def without_place(message: str) -> tuple[str, str | None]:
    """Split what `describe_with_place` joined."""
    found = _PLACE.search(message)
    return (message[: found.start()], found[1]) if found else (message, None)
