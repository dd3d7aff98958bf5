"""A folder of documents, cut into passages that a question can be written about."""

import html
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

from steelyard.core.errors import InputError
from steelyard.files.text import fault, read_text

_MARKDOWN = (".md", ".markdown", ".mdx")
_HTML = (".html", ".htm")
_READ = (*_MARKDOWN, *_HTML, ".txt", ".rst")
_LONGEST, _SHORTEST = 1500, 20
_HEADING = re.compile(r"^(?:```.*?^```|#{1,6}[ \t]+(?P<title>[^\n]+))", re.MULTILINE | re.DOTALL)
"""It matches a block of code too, so that a comment in one is not taken for a heading."""


@dataclass(frozen=True)
class Passage:
    file: str
    """From the folder, with forward slashes."""
    heading: str
    text: str

    @property
    def section(self) -> str:
        """Such as `pricing.md#team-plan`."""
        anchor = re.sub(r"[^\w -]", "", self.heading.lower()).strip().replace(" ", "-")
        return f"{self.file}#{anchor}" if anchor else self.file


@dataclass(frozen=True)
class Documents:
    passages: list[Passage]
    """In an order that spreads over the documents: one passage of each, then another of each."""
    unread: list[str]
    """The files of other kinds."""


def read_documents(place: Path) -> Documents:
    """Read one document, or those in a folder at any depth. Hidden files are passed over."""
    place = place.absolute()
    if not place.exists():
        raise InputError(fault(place, None, "no such folder."))
    folder, paths = (place, sorted(place.rglob("*"))) if place.is_dir() else (place.parent, [place])
    names = [path.relative_to(folder).as_posix() for path in paths if path.is_file()]
    names = [name for name in names if not re.search(r"(^|/)(\.|~\$)", name)]
    unread = [name for name in names if not name.lower().endswith(_READ)]
    documents = [list(_passages(folder, name)) for name in names if name.lower().endswith(_READ)]
    chance = random.Random(0)
    chance.shuffle(documents)
    for document in documents:
        chance.shuffle(document)
    if not (passages := list(filter(None, chain.from_iterable(zip_longest(*documents))))):
        raise InputError(
            fault(place, None, f"has no text in a {', '.join(_READ)} file. Save PDF and Word files as text.")
        )
    return Documents(passages, unread)


def _passages(folder: Path, name: str) -> Iterator[Passage]:
    text = read_text(folder / name)
    if name.lower().endswith(_HTML):
        text = _as_markdown(text)
    text = re.sub(r"\A---\n.*?\n---\n", "", text, flags=re.DOTALL)  # front matter
    marks = [mark for mark in _HEADING.finditer(text) if mark["title"] and name.lower().endswith(_MARKDOWN + _HTML)]
    starts = [("", 0), *((mark["title"].strip("# \t"), mark.end()) for mark in marks)]
    for (heading, start), end in zip(starts, [*(mark.start() for mark in marks), len(text)], strict=True):
        yield from (Passage(name, heading, piece) for piece in _pieces(text[start:end]) if len(piece) >= _SHORTEST)


def _pieces(text: str) -> Iterator[str]:
    """Cut a long section at the end of a paragraph, or else of a line, a sentence or a word."""
    start = 0
    while len(text) - start > _LONGEST:
        cuts = (text.rfind(sign, start + _LONGEST // 2, start + _LONGEST) for sign in ("\n\n", "\n", ". ", "。", " "))
        end = next((cut + 1 for cut in cuts if cut > 0), start + _LONGEST)
        yield text[start:end].strip()
        start = end
    yield text[start:].strip()


def _as_markdown(page: str) -> str:
    """Keep a page's words, headings and paragraphs."""
    page = " ".join(re.sub(r"(?is)<(script|style|head|nav|footer)\b.*?</\1>|<!--.*?-->", "", page).split())
    page = re.sub(r"(?i)<h[1-6]\b[^>]*>", "\n\n# ", page)
    page = re.sub(r"(?i)</(?:h[1-6]|p|div|li|tr)>|<br\b[^>]*>", "\n\n", page)
    return html.unescape(re.sub(r"<[^<>]*>", "", re.sub(r"(?i)</t[dh]>", " ", page)))
