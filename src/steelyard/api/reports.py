"""Making sure beforehand that a report can be written, and overwrites none of the user's own files."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from steelyard.config.named_files import files_named_in
from steelyard.config.suite_file import load_home, read_suite_file
from steelyard.core.errors import SteelyardError
from steelyard.datasets.rows import find_files
from steelyard.datasets.source import CaseSource


def why_unwritable(path: Path, suite: Path | None, inputs: Iterable[Path | None]) -> str | None:
    """Worded to follow the path. `inputs` are files that the command reads, besides those of the suite."""
    if path.is_dir():
        return "is a folder. Name a file."
    folder = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
    if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
        return f"cannot be written: {folder} is not a folder that you may write to."
    # /dev/stdout passes for a file while the output is redirected to one.
    if (path.exists() and not path.is_file()) or folder in (Path("/dev"), Path("/dev/fd")):
        return "is a pipe or a device. Name a file, or - for standard output."
    own = [*filter(None, inputs), *(_files_of(suite) if suite else ())]
    if os.path.realpath(path) in map(os.path.realpath, own):
        return "would overwrite the suite, its baseline or a file that the run reads. Name another file."
    return None


def _files_of(suite: Path) -> Iterator[Path]:
    with suppress(SteelyardError, ValidationError):  # the command itself says what is wrong with the suite
        file = read_suite_file(suite)
        yield from (file.path, load_home(suite).baseline)
        yield from files_named_in(file.data | {"cases": None}, file.path.parent)
        yield from find_files(CaseSource.model_validate(file.data.get("cases")), file.path.parent)
