"""Finding and checking the images and PDFs that cases name."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from steelyard.core.attachment import Attachment, MediaType
from steelyard.core.case import Case
from steelyard.core.hashes import digest
from steelyard.datasets.cells import structure_in
from steelyard.datasets.table import plain_name
from steelyard.files import limits

_LFS_POINTER = b"version https://git-lfs"
_NAMES_A_FILE = re.compile(r"\.(?:png|jpe?g|gif|webp|pdf)\b", re.IGNORECASE)


class BadAttachments(ValueError):
    """Its `args` are all of one case's faults."""


@dataclass(frozen=True)
class Attacher:
    fields: Sequence[str]
    folder: Path
    """The suite's."""
    refusal: Callable[[str], str | None] = lambda file: None
    """Why a file may not be opened, worded to follow its name."""
    beside: Path | None = None
    """Where paths start, if not at the file that holds the case."""
    _seen: dict[str, tuple[MediaType, str, int]] = field(default_factory=dict)

    def names_any(self, metadata: object) -> bool:
        return isinstance(metadata, dict) and any(metadata[key] for key in self._keys(metadata))

    def attach(self, case: Case, written_in: Path, *, has_id: bool) -> Case:
        """The case with its attachments. Raises BadAttachments."""
        found, faults = [], list(self._misspelt(case))
        for key, value in list(self._values(case)):
            if isinstance(value, str) and isinstance(listed := structure_in(value), list):  # a table's cell
                case, value = case.with_field(key, listed), listed
            for name in value if isinstance(value, list) else [value]:
                try:
                    found.append(self._describe(key, name, self.beside or written_in.parent))
                except ValueError as error:
                    faults.append(f"`{key}`: {name!r:.200} {error}")
        if sum(each.size for each in found) > limits.ATTACHMENT_BYTES:
            limit = limits.megabytes(limits.ATTACHMENT_BYTES)
            faults.append(f"its attachments are together larger than {limit}, which is the limit. Scale them down.")
        if faults and not case.skip:
            raise BadAttachments(*faults)
        case = case.model_copy(update={"attachments": tuple(found)})
        if has_id or not (found or faults):
            return case
        # The same question is often asked of every scan.
        return case.model_copy(update={"id": digest([case.labelled().input, *faults, *(a.sha256 for a in found)])[:12]})

    def _misspelt(self, case: Case) -> Iterator[str]:
        """With a file under `scans` and none under `scan`, the case would be answered and judged without it."""
        named = case.named_fields()
        listed = set(self._keys(named))
        unused = {plain_name(name): name for name in self.fields}
        for key, _ in self._values(case):
            unused.pop(plain_name(key), None)
        for key in (key for key in named if unused and key not in listed):
            meant = get_close_matches(plain_name(key), unused, n=1, cutoff=0.75)
            if meant and _NAMES_A_FILE.search(str(named[key])):
                yield f"`{key}` names a file, but `attachments` lists `{unused[meant[0]]}`. Spell them alike."

    def _keys(self, record: dict[str, Any]) -> Iterator[str]:
        """As the file spells them."""
        for name in self.fields:
            yield from [name] if name in record else (key for key in record if plain_name(key) == plain_name(name))

    def _values(self, case: Case) -> Iterator[tuple[str, Any]]:
        named = case.named_fields()
        for key in self._keys(named):
            if (value := named[key]) is not None and not (isinstance(value, str) and not value.strip()):
                yield key, value

    def _describe(self, key: str, name: object, beside: Path) -> Attachment:
        """Raises ValueError, worded to follow the name."""
        if not isinstance(name, str) or not name.strip() or "\0" in name:
            raise ValueError("is not a file's path. Write a path, or a list of them.")
        if name.startswith(("http://", "https://", "data:")):
            raise ValueError("is a URL. Save the file, and write its path.")
        path = Path(name.strip().replace("\\", "/"))
        file = (path if path.is_absolute() else Path(os.path.relpath(beside / path, self.folder))).as_posix()
        if why := self.refusal(file):
            raise ValueError(why)
        if file not in self._seen:  # every case may name the same rubric
            try:
                self._seen[file] = _examine(self.folder / file)
            except OSError as error:
                raise ValueError(f"cannot be read: {error.strerror}.") from None
        media_type, sha256, size = self._seen[file]
        return Attachment(
            field=key, file=file, media_type=media_type, sha256=sha256, size=size, folder=str(self.folder)
        )


def _examine(path: Path) -> tuple[MediaType, str, int]:
    import filetype

    if not path.exists():
        several = ' For several files, write a list: ["a.png", "b.png"].' * any(sign in path.name for sign in ",;|\n")
        raise ValueError(f"does not exist. Its path starts from the folder of the file that holds the case.{several}")
    if not path.is_file():
        raise ValueError("is not a file.")
    if path.stat().st_size > limits.ATTACHMENT_BYTES:
        limit = limits.megabytes(limits.ATTACHMENT_BYTES)
        raise ValueError(f"is larger than {limit}, which is the limit. Scale it down.")
    if not (content := path.read_bytes()):
        raise ValueError("is empty.")
    if content.startswith(_LFS_POINTER):
        raise ValueError("is a pointer of Git LFS, not the file itself. Run `git lfs pull`.")
    if (media_type := filetype.guess_mime(content)) not in get_args(MediaType):
        found = f"holds {media_type}" if media_type else "holds neither an image nor a PDF"
        raise ValueError(f"{found}. Save it as PNG, JPEG, GIF, WebP or PDF.")
    return media_type, hashlib.sha256(content).hexdigest(), len(content)
