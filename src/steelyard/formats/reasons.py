"""Why a model stopped. Only the reasons listed here mean that its reply is whole."""

import re
from collections.abc import Iterator

from steelyard.formats.gemini import field
from steelyard.formats.parts import dig, listed

_ANSWERED = "stop|end_turn|stop_sequence|eos|eos_token|completed?"
_CALLED = "tool_calls?|tool_use|function_call"
_WHOLE, _CALLS = re.compile(f"(?:{_ANSWERED}|{_CALLED})+"), re.compile(f"(?:{_CALLED})+")
_NOT_SAID = ("", "null", "none", "finish_reason_unspecified")


def read_reason(reason: object) -> str | None:
    """In lower case with underscores. None where no reason is given."""
    written = str(getattr(reason, "value", reason)).lower().replace("-", "_").removeprefix("finishreason.")
    return None if written in _NOT_SAID else written[:80]


def is_whole(reason: str) -> bool:
    """LangChain repeats a reason when it adds up chunks that each have one."""
    return bool(_WHOLE.fullmatch(reason))


def calls_tools(reason: str) -> bool:
    return bool(_CALLS.fullmatch(reason))


def reasons_in(value: object) -> Iterator[str]:
    """Those that a reply, a message or an event of a stream gives, in any dialect."""
    holders = [value, *(dig(value, key) for key in ("delta", "messageStop", "response_metadata"))]
    holders += listed(dig(value, "choices") or dig(value, "candidates"))
    # The first name wins, since vLLM puts the matched stop word in `stop_reason`, beside a `finish_reason`.
    found = [field(one, "finish_reason") or field(one, "stop_reason") or dig(one, "done_reason") for one in holders]
    for response in (value, dig(value, "response"), dig(value, "response_metadata")):
        is_incomplete = dig(response, "status") == "incomplete"
        found.append(dig(response, "incomplete_details", "reason") or ("incomplete" if is_incomplete else None))
    found += ["refusal" for one in holders if dig(one, "delta", "refusal")]
    if blocked := field(field(value, "prompt_feedback"), "block_reason"):
        found.append(f"blocked: {blocked}")
    return filter(None, map(read_reason, found))
