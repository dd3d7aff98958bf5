"""What the working tree held when a run was made, so that the run is carried on only in the same one.

A run changes the tree itself: its system keeps logs, and its reports come after it. Those files do not count.
"""

import hashlib
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Self

from steelyard.baselines.git import current_commit, uncommitted_files

_MOST_FILES = 2000
_MOST_BYTES = 1024 * 1024  # of each file
_LOG = re.compile(r"\.(log(\.[\d-]+)?|out|err|pid|pyc)$")
_RUN_ID = re.compile(rb"-(?<=\b\d{8}-)\d{6}-[0-9a-f]{6}\b")  # it starts at a dash, which `re` finds quickly
_CSV_HEADING = re.compile(rb"(\xef\xbb\xbf)?case,repeat,")
_ONLY_WRITTEN = (".json", ".html", ".xml", ".csv")  # a committed prompt or program may quote a run's id


@dataclass(frozen=True)
class Tree:
    tracked: dict[str, str] = field(default_factory=dict)
    """A hash of each committed file that was edited, by its path from the suite's folder."""
    untracked: dict[str, str] = field(default_factory=dict)
    """The same for the other files that git does not ignore or, without git, for those in the suite's folder."""
    sizes: dict[str, int] = field(default_factory=dict)
    written: list[str] = field(default_factory=list)
    """Logs and reports."""
    in_git: bool = True
    closed: bool = False
    """The run lived to see which files it had written."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        listed = uncommitted_files(folder)
        files = listed if listed is not None else dict.fromkeys(islice(_walk(folder), _MOST_FILES), False)
        # Hidden files are editors' and tools', or .env, where a spent key may be replaced.
        shown = ((name, tracked) for name, tracked in files.items() if tracked or not _hidden(name))
        tree = cls(in_git=listed is not None)
        for name, tracked in islice(shown, _MOST_FILES):
            size, content = _content(folder / name)
            if _is_output(folder / name, content, tracked=tracked):
                tree.written.append(name)
            else:
                (tree.tracked if tracked else tree.untracked)[name] = _hash(size, content)
                tree.sizes[name] = size
        return tree

    def after_run(self, folder: Path) -> Self:
        """With the uncommitted files that changed while the run went on taken for its own."""
        now = self.read(folder)
        written = {*self.written, *now.written, *_differing(self.untracked, now.untracked)}
        return replace(self, written=sorted(written), closed=True)

    def carried_on(self, now: "Tree") -> "Tree":
        """Today's tree, for a run that goes on in it."""
        return replace(now, written=sorted({*self.written, *now.written, *_differing(self.untracked, now.untracked)}))

    def changes(self, now: "Tree", folder: Path, but: Collection[str] = ()) -> list[str]:
        """The files that someone has changed since."""
        loose = _differing(self.untracked, now.untracked)
        if not (self.in_git and now.in_git):  # nothing tells a new source from a scratch file
            loose &= self.untracked.keys() & now.untracked.keys()
        if not self.closed:  # killed, so go by how a log behaves
            loose = {name for name in loose if name in self.untracked and not self._only_grew(name, folder)}
        edited = _differing(self.tracked, now.tracked) if self.in_git and now.in_git else set()
        return sorted((loose | edited) - {*self.written, *now.written, *but})

    def _only_grew(self, name: str, folder: Path) -> bool:
        was, (size, content) = self.sizes[name], _content(folder / name)
        return size > was and _hash(was, content[:was]) == self.untracked[name]


def _differing(before: dict[str, str], now: dict[str, str]) -> set[str]:
    return {name for name in before | now if before.get(name) != now.get(name)}


def _hidden(name: str) -> bool:
    return any(part.startswith(".") and part != ".." for part in Path(name).parts)


def _walk(folder: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        generated = {"__pycache__", "node_modules"}
        folders[:] = [] if "pyvenv.cfg" in names else sorted(f for f in folders if f[0] != "." and f not in generated)
        yield from (Path(parent, name).relative_to(folder).as_posix() for name in sorted(names))


def _content(path: Path) -> tuple[int, bytes]:
    """The size and the beginning; -1 for what is not a file that can be read."""
    try:
        if path.is_file():
            with path.open("rb") as file:
                return path.stat().st_size, file.read(_MOST_BYTES)
        return -1, (current_commit(path) or "").encode() if path.is_dir() else b"gone"  # a folder is a submodule
    except OSError:
        return -1, b"unreadable"


def _hash(size: int, content: bytes) -> str:
    return hashlib.sha256(b"%d:%b" % (size, content)).hexdigest()[:16]


def _is_output(path: Path, content: bytes, *, tracked: bool) -> bool:
    if _LOG.search(path.name) or _is_redirection(path):
        return True
    if tracked:
        return path.suffix in _ONLY_WRITTEN and _is_report(content)
    return not content or _is_report(content)  # `tee` leaves its file empty until the run speaks


def _is_report(content: bytes) -> bool:
    """Every report but the CSV holds a run's id, and so does a baseline."""
    return bool(_RUN_ID.search(content) or _CSV_HEADING.match(content))


def _is_redirection(path: Path) -> bool:
    try:
        return any(os.path.samestat(path.stat(), os.fstat(stream)) for stream in (1, 2))
    except OSError:
        return False
