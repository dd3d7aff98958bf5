"""The present state of the files and folders that a system depends on."""

import hashlib
import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from dotenv import dotenv_values

from steelyard.core.dependencies import MISSING, PRESENT, SUBFOLDERS
from steelyard.core.hashes import short_digest
from steelyard.core.secrets import is_credential

GENERATED = ("__pycache__", "node_modules", ".git", ".steelyard")

_LARGEST_TEXT = 8 * 1024 * 1024
_BESIDE_A_DATABASE = ("-wal", "-shm", "-journal")
_REPORT_SUFFIXES = (".json", ".html", ".xml", ".csv", ".md")
_REPORT = re.compile(
    r'\A\{\s*"format": ?\d+,\s*"(?:run_id|id|current|intact)"|<testsuites [^>]*name="steelyard"| · Steelyard</title>'
    r"|\A\W?case,repeat,tags,group,|\A(?:> \*\*.*\n\n)?## (?:✅|❌|⚠️) `.*`: "
)


def repository_top(folder: Path) -> Path:
    """The top of the repository that holds the folder; the folder itself where there is none."""
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), folder)


def content_hash(path: Path) -> str:
    """Line endings are git's to change, so they do not count."""
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size > _LARGEST_TEXT:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
        return text_hash(file.read())


def text_hash(content: bytes) -> str:
    """The `content_hash` of a file that holds this."""
    if len(content) <= _LARGEST_TEXT:
        content = content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()[:32]


def file_state(path: Path, top: Path) -> str:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            return PRESENT
        if status.st_size > _LARGEST_TEXT and not path.is_relative_to(top):  # such as a model's weights
            return f"{status.st_size} bytes at {status.st_mtime_ns}"
        if holds_variables(path):
            variables = dotenv_values(path, interpolate=False).items()
            return short_digest({name: value for name, value in variables if not is_credential(name, value or "")})
        log = Path(f"{path}-wal")  # SQLite keeps its newest rows here
        return content_hash(path) + (content_hash(log) if log.is_file() and log.stat().st_size else "")
    except (OSError, ValueError):
        return MISSING


def holds_variables(path: Path) -> bool:
    return path.name.startswith(".env") or path.suffix == ".env"


def members(listing: Path) -> list[str]:
    """The names that a listing such as `docs/*.md` shows. A folder's ends in a slash."""
    ending = "/" if listing.name == SUBFOLDERS else listing.name.removeprefix("*")
    with suppress(OSError, ValueError):
        paths = (path for path in listing.parent.iterdir() if path.name[0] != "." and path.name not in GENERATED)
        names = (path.name + "/" * path.is_dir() for path in paths if not path.name.endswith(_BESIDE_A_DATABASE))
        return [name for name in names if name.endswith(ending) and not is_report(listing.with_name(name.rstrip("/")))]
    return []


def is_report(path: Path) -> bool:
    """Whether Steelyard wrote it: a baseline, a result or a report, under whatever name it was given."""
    if path.suffix not in _REPORT_SUFFIXES or not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as file:
        return bool(_REPORT.search(file.read(2048).decode(errors="replace")))
    return False
