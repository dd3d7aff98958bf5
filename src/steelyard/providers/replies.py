"""What came back from a model, whether or not it can be used, and how large any reply may be."""

from collections.abc import AsyncIterable
from typing import Any, NamedTuple

from steelyard.core.errors import SampleError
from steelyard.files.limits import MEGABYTE, megabytes
from steelyard.formats.parts import Tokens


class ModelReply(NamedTuple):
    text: str
    model: str | None
    tokens: Tokens
    cost: float | None = None
    fault: str | None = None
    """Why the text is no answer, as with a refusal. The call is paid for all the same."""
    raw: str | None = None
    notes: tuple[str, ...] = ()
    actions: list[Any] | None = None


REPLY_BYTES = 32 * MEGABYTE


def too_large(what: str) -> SampleError:
    return SampleError(f"{what} is larger than {megabytes(REPLY_BYTES)}, which is the limit")


async def read_limited(chunks: AsyncIterable[bytes]) -> bytes:
    """A reply's body, given up as soon as it passes the limit. Pass chunks that are already decompressed."""
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > REPLY_BYTES:
            raise too_large("the reply")
    return bytes(body)
