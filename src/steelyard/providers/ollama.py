"""Ollama cuts a prompt that exceeds its context window, and answers as if it had read it all."""

from collections.abc import Awaitable, Callable

from steelyard.formats.parts import dig
from steelyard.formats.replies import read_text, read_usage
from steelyard.providers.protocols import Json

CUT = "Ollama read only part of the prompt; start it with a higher OLLAMA_CONTEXT_LENGTH"
_ALWAYS_FITS = 500  # tokens: under half of any context window in use


def _tokens_read(reply: object) -> int:
    """0 for a reply from another server."""
    is_ollama = dig(reply, "system_fingerprint") == "fp_ollama"
    return (read_usage(reply).input or 0) if is_ollama else 0


def plainly_cut(messages: list[Json], reply: object) -> bool:
    """A word takes at least one token."""
    read = _tokens_read(reply)
    return read > 0 and read < sum(len(read_text(message.get("content")).split()) for message in messages)


async def proves_cut(body: Json, reply: object, send: Callable[[Json], Awaitable[object]]) -> bool:
    """Ask again with a few more words. A prompt that fitted now has more tokens; one that was cut has as many."""
    if (read := _tokens_read(reply)) < _ALWAYS_FITS or "messages" not in body:
        return False
    *earlier, last = body["messages"]
    more, content = "\n1 2 3 4", last["content"]
    longer = [*content, {"type": "text", "text": more}] if isinstance(content, list) else content + more
    again = await send(body | {"messages": [*earlier, last | {"content": longer}], "max_tokens": 1})
    return _tokens_read(again) == read
