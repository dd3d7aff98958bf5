"""The parts of a message that are not words. Requests hold them in OpenAI's form, and protocols translate that."""

from collections.abc import Iterator
from typing import Any

from steelyard.core.hashes import short_digest
from steelyard.formats.media import is_image, is_media, url_of

Part = dict[str, Any]

_HOLDERS = ("content", "parts", "output", "toolResult")


def media_part(url: str) -> Part:
    """For an image's address, or the data URL of an image or a PDF."""
    if url.startswith("data:application/pdf"):
        return {"type": "file", "file": {"filename": "attachment.pdf", "file_data": url}}
    return {"type": "image_url", "image_url": {"url": url}}


def media_label(part: Part) -> str:
    """Stands for it in a text."""
    return f"[{'image' if is_image(part) else 'file'} {short_digest(url_of(part) or part)[:12]}]"


def media_in(content: object) -> Iterator[Part]:
    """Those of a chat, of a message's parts, and of the results of tools among them."""
    if isinstance(content, list):
        for item in content:
            yield from media_in(item)
    elif isinstance(content, dict):
        yield from [content] if is_media(content) else media_in([content.get(key) for key in _HOLDERS])
