"""A labels file that several labellers, each in a process of their own, add to at once."""

import errno
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from steelyard.calibration.labels import Label, file_labels, labeller, read_labels
from steelyard.config.judges import JudgeCheck
from steelyard.core.errors import InputError, SteelyardError
from steelyard.core.hashes import short_digest
from steelyard.datasets.attachments import Attacher
from steelyard.files.text import fault, reading, write_text

_PATIENCE = 10  # seconds


class LabelFile:
    """The first of `paths` takes the new labels. The others are only read."""

    def __init__(self, paths: Sequence[Path], check: JudgeCheck, attacher: Attacher) -> None:
        path = paths[0]
        if path.suffix.lower() != ".jsonl":
            raise InputError(fault(path, None, "cannot take new labels, which are saved a line each. Name a .jsonl."))
        self.path, self._others, self._check, self._attacher = path, paths[1:], check, attacher
        # Beside the file, since those who share it may not share anything else.
        self._locks = path.resolve().with_name(f".{path.resolve().name}.locks")
        self._version: object = None
        self._labels: dict[str, list[Label]] = {}
        self._seen: dict[str, Label] = {}
        self._reserved: BaseFileLock | None = None

    def labels(self) -> dict[str, list[Label]]:
        """What the files hold now, by the output's key. It is the same object until one of them changes."""
        if self._version != self._stamps():
            with self._alone():
                self._read()
        return self._labels

    def holds(self, label: Label) -> bool:
        """Whether a label was read from the file that can be changed."""
        return label.place is not None and label.place.file == fault(self.path, None, "").file

    def add(self, label: Label) -> Label | None:
        """Save a label in the place of its labeller's earlier one for that output, and return that one."""
        line = json.dumps(label.to_json(), ensure_ascii=False)
        with self._alone():
            if (earlier := self._find(label)) is None:
                self._append(line)
            elif labeller(earlier.by) != labeller(label.by):
                raise SteelyardError(f"Not saved: {earlier.by} has settled this one meanwhile. Skip it.")
            elif not self.holds(earlier):
                raise SteelyardError(f"Not saved: you labelled this one in {earlier.place}change it there, or skip it.")
            else:
                self._replace(label, line)
        return earlier

    def remove(self, label: Label) -> None:
        with self._alone():
            self._replace(label, None)

    def set_kinds(self, kinds: Sequence[tuple[Label, str]]) -> None:
        """Give each of these labels its kind of failure, and leave its other fields as they are."""
        with self._alone():
            lines = self._lines()
            for label, kind in kinds:
                if (found := self._find(label)) and self.holds(found) and found.place and found.place.line:
                    fields = json.loads(lines[found.place.line - 1].removeprefix("\ufeff"))
                    lines[found.place.line - 1] = json.dumps(fields | {"label_kind": kind}, ensure_ascii=False)
            write_text(self.path.resolve(), "\n".join(lines))

    def reserve(self, *name: str) -> bool:
        """Keeps other labellers off an output until `release`, or until this process ends. False if one has it."""
        self.release()
        with self._writing():
            lock = self._lock(short_digest(name))
            try:
                lock.acquire(timeout=0)
            except Timeout:
                return False
        self._reserved = lock
        return True

    def release(self) -> None:
        if self._reserved:
            self._reserved.release()
        self._reserved = None

    def _append(self, line: str) -> None:
        """The file is not rewritten, so that what other programs add to it meanwhile stays."""
        with self.path.open("a+b", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            data = b"\n" * (file.read(1) not in (b"", b"\n")) + line.encode() + b"\n"
            if file.write(data) != len(data):
                file.truncate(size)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            os.fsync(file.fileno())

    def _replace(self, label: Label, line: str | None) -> None:
        """Take out the labeller's lines for that output, of which joined files may hold several. Other bytes stay."""
        given = file_labels(self.path, self._attacher, [], self._seen) if self.path.exists() else ()
        own = (label.key, label.voice, labeller(label.by))
        places = [each.place for each in given if (each.key, each.voice, labeller(each.by)) == own]
        if numbers := [place.line for place in places if place and place.line]:
            lines = self._lines()
            for number in reversed(numbers):
                lines[number - 1 : number] = [line] if line and number == numbers[0] else []
            write_text(self.path.resolve(), "\n".join(lines))

    def _lines(self) -> list[str]:
        with reading(self.path):
            return self.path.read_bytes().decode().split("\n")

    def _find(self, label: Label) -> Label | None:
        self._read()
        return next((each for each in self._labels.get(label.key, ()) if each.voice == label.voice), None)

    def _read(self) -> None:
        if self._version != (version := self._stamps()):
            paths = [self.path, *self._others] if version[0] else self._others
            self._labels = read_labels(paths, self._check, self._attacher, self._seen)
            self._version = version

    def _stamps(self) -> list[tuple[int, int, int] | None]:
        stamps = []
        for path in (self.path, *self._others):
            with reading(path):
                status = path.stat() if path.exists() else None
            stamps.append(status and (status.st_ino, status.st_size, status.st_mtime_ns))
        return stamps

    def _lock(self, name: str) -> BaseFileLock:
        if not (ignore := self._locks / ".gitignore").exists():
            write_text(ignore, "*\n")
        return FileLock(self._locks / name, timeout=_PATIENCE, thread_local=False)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with self._writing(), self._lock("file"):
            yield

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            why = "another labeller's `steelyard label` is holding it" if isinstance(error, Timeout) else error.strerror
            raise InputError(fault(self.path, None, f"cannot be written: {why}. It is unchanged.")) from error
