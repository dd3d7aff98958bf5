"""Amazon Bedrock's Converse."""

from steelyard.formats.parts import Json, Part, Tokens, call, count, dig, listed, result, text

_NO_WORDS = ("reasoningContent", "cachePoint", "searchResult", "toolAddition", "toolRemoval")


def read_part(block: Json) -> list[Part] | None:
    """A block has no type, and exactly one key. One of `text` is the same as Gemini's."""
    match list(block.items()):
        case [("toolUse", dict(use))]:
            return [call(use.get("name"), use.get("input"), use.get("toolUseId"))]
        case [("toolResult", dict(given))]:
            return [result(given.get("content"), given.get("toolUseId"), failed=given.get("status") == "error")]
        case [("citationsContent", {"content": list(cited)})]:
            return [text(dig(piece, "text"), block) for piece in cited]
        case [("guardContent", {"text": guarded})]:
            return [text(dig(guarded, "text"), block)]
        case [(key, _)] if key in _NO_WORDS:
            return []
    return None


def read_usage(reply: object) -> Tokens | None:
    """Of a reply, or of a stream's `metadata` event. Cached tokens are counted beside the input."""
    usage = dig(reply, "usage") or dig(reply, "metadata", "usage")
    if (given := count(usage, "inputTokens")) is None:
        return None
    read, written = count(usage, "cacheReadInputTokens"), count(usage, "cacheWriteInputTokens")
    hourly = sum(
        count(part, "inputTokens") or 0 for part in listed(dig(usage, "cacheDetails")) if dig(part, "ttl") == "1h"
    )
    return Tokens(given + (read or 0) + (written or 0), count(usage, "outputTokens"), read, written, hourly or None)
