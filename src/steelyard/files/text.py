"""Text files: UTF-8 whatever the locale, and never left half written."""

import gzip
import os
import stat
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TextIO, cast

from steelyard.core.errors import Fault, InputError
from steelyard.files import limits

NOT_UTF8 = "is not UTF-8 text. Save it again as UTF-8 (in Excel, as 'CSV UTF-8')."
FENCE = "Remove the ``` lines that were copied with it."


def fault(path: Path, line: int | None, message: str) -> Fault:
    """A fault in a file, with the path as the user would type it from here."""
    here = Path.cwd()
    return Fault(str(path.relative_to(here) if path.is_relative_to(here) else path), line, message)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns a failure to open or decode the file into a message that names it."""
    try:
        yield
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(fault(path, line, NOT_UTF8)) from error
    except FileNotFoundError as error:
        message = "no such file. A path in a suite starts from the suite's folder; any other, from the current one."
        raise InputError(fault(path, None, message)) from error
    except OSError as error:
        raise InputError(fault(path, None, f"cannot be read: {error.strerror}.")) from error


def require_file(path: Path, limit: int | None = None) -> None:
    """Refuses, without opening it, what is too large or could block or never end."""
    if "\0" in str(path):
        raise InputError(Fault(repr(str(path)), None, "is not a file name: it holds a null character."))
    with reading(path):
        status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        problem = "is a folder. Name a file."
    elif not stat.S_ISREG(status.st_mode):
        problem = "is a pipe or a device, not a file. Save its content to a file and name that."
    elif limit is not None and status.st_size > limit:
        problem = f"is larger than {limits.megabytes(limit)}, which is the limit. Split it; cases can be JSONL."
    else:
        return
    raise InputError(fault(path, None, problem))


@contextmanager
def open_bytes(path: Path, *, unpack: bool = False) -> Iterator[IO[bytes]]:
    """Open a file to read it in pieces. With `unpack`, one whose name ends in `.gz` is unpacked on the way."""
    require_file(path)
    with reading(path), gzip.open(path) if unpack and path.suffix.lower() == ".gz" else path.open("rb") as file:
        try:
            yield cast(IO[bytes], file)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(fault(path, None, "is not a whole gzip file. Was it cut off, or only renamed?")) from error


def read_text(path: Path, limit: int = limits.FILE_BYTES) -> str:
    """The file's text, with no byte-order mark and with every line ending as a line feed."""
    require_file(path, limit)
    with reading(path):
        return path.read_text(encoding="utf-8-sig")


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """A file to write that takes the path's place only once it is whole."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8", newline="") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(fault(path, None, f"cannot be written: {error.strerror}. It is unchanged.")) from error


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text)
