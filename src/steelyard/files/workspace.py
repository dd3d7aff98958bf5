"""The folder in which an agent left its files. Nothing outside it is ever read."""

import hashlib
import os
from pathlib import Path, PureWindowsPath

from steelyard.core.errors import SampleError


class Workspace:
    def __init__(self, root: Path) -> None:
        self._root = Path(os.path.realpath(root))
        self.read: dict[str, str | None] = {}
        """Every path that was asked for, with its answer. A run's hash covers it."""

    def sha256(self, path: str) -> str | None:
        """None where there is no regular file. A file is read once, so all the checks of a run see the same content."""
        if path not in self.read:
            try:
                self.read[path] = _hash(self._inside(path))
            except (OSError, ValueError) as error:
                cause = error.strerror if isinstance(error, OSError) else error
                raise SampleError(f"{path!r} cannot be read: {cause}") from None
        return self.read[path]

    def _inside(self, path: str) -> Path:
        relative = path.replace("\\", "/")
        climbs = os.path.normpath(relative).split(os.sep)[0] == ".."  # noqa: PTH206
        if not climbs and not PureWindowsPath(path).anchor:
            real = Path(os.path.realpath(self._root / relative))
            # A loop of links ends `realpath` early, with later links unresolved; a second pass then differs.
            if real.is_relative_to(self._root) and real == Path(os.path.realpath(real)):
                return real
        raise SampleError(f"{path!r} leads outside the workspace, so it was not read")


def _hash(file: Path) -> str | None:
    if not file.is_file():  # opening a named pipe would wait for ever
        return None
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
