"""Vercel's AI SDK: its model messages and its UI messages."""

from steelyard.formats.parts import Json, Part, call, dig, first, result

_NO_WORDS = (
    "step-start",
    "reasoning-file",
    "steering-message",
    "source",
    "source-url",
    "source-document",
    "tool-approval-request",
    "tool-approval-response",
)
_FAILED_OUTPUTS = ("error-text", "error-json", "execution-denied")
_WAITING = ("input-streaming", "input-available", "approval-requested", "approval-responded", "call", "partial-call")
_SUCCEEDED = ("output-available", "result")


def read_part(block: Json) -> list[Part] | None:
    kind, id = str(block.get("type")), block.get("toolCallId")
    if kind == "tool-invocation" and isinstance(inner := block.get("toolInvocation"), dict):  # version 4's
        return _shown_call(inner.get("toolName"), inner)
    if kind == "dynamic-tool":
        return _shown_call(block.get("toolName"), block)
    if kind.startswith("tool-") and "state" in block:
        return _shown_call(kind.removeprefix("tool-"), block)
    if kind == "tool-call":
        return [call(block.get("toolName"), first(block, "input", "args"), id)]
    if kind in ("tool-result", "tool-error"):
        output = first(block, "output", "result", "error")
        failed = kind == "tool-error" or block.get("isError") or dig(output, "type") in _FAILED_OUTPUTS
        return [result(output, id, block.get("toolName"), failed=failed)]
    return [] if kind in _NO_WORDS or kind.startswith("data-") else None


def _shown_call(name: object, part: Json) -> list[Part] | None:
    """A UI message has a call and its result in one part."""
    state, id = part.get("state"), part.get("toolCallId")
    made = call(name, first(part, "input", "args", "rawInput"), id)
    if state in _WAITING:
        return [made]
    if state not in (*_SUCCEEDED, "output-error", "output-denied"):
        return None
    return [made, result(first(part, "output", "result", "errorText"), id, name, failed=state not in _SUCCEEDED)]
