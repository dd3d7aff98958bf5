"""What every dialect is read into, and the few helpers that their readers share."""

import json
import re
from functools import lru_cache
from typing import Any, Literal, NamedTuple, NoReturn, Self

Json = dict[str, Any]


class Part(NamedTuple):
    """One part of a message."""

    kind: Literal["text", "media", "call", "result", "unknown", "cut"]
    """An `unknown` part could be words or a call. `cut` says that the words before it are not the whole answer."""
    value: Any = None
    """The text, a call's arguments, a result's content, or else the part as it was written."""
    tool: str | None = None
    """None for a call that could not be read."""
    id: str | None = None
    """Ties a result to its call."""
    failed: bool = False
    met: str = ""
    """Names what was not understood, for an error message."""


class Tokens(NamedTuple):
    """What a call is charged for. None is unknown. `input` includes the tokens read from or written to the cache."""

    input: int | None = None
    output: int | None = None
    cached: int | None = None
    cache_written: int | None = None
    long_lived: int | None = None
    """Those of `cache_written` that are kept for an hour, which costs more."""
    web_searches: int | None = None
    file_searches: int | None = None

    @property
    def total(self) -> int | None:
        return None if self.input is None or self.output is None else self.input + self.output

    @classmethod
    def counted(
        cls, given: int | None, output: int | None, cached: int | None, written: int | None, total: int | None
    ) -> Self:
        """From counts that may have the cached tokens inside the input or beside it; the total tells which."""
        if given is None:
            return cls(None, output, cached, written)
        in_cache = (cached or 0) + (written or 0)
        if in_cache > given or total == given + (output or 0) + in_cache:
            given += in_cache
        if total and total > given + (output or 0):
            output = total - given  # Gemini and xAI charge for thinking as output, and count it only in the total
        return cls(given, output, cached, written)


class Ending(NamedTuple):
    """The messages of a model's reply, and why the model stopped there."""

    messages: list[Any]
    reason: object
    refusal: object = None


def text(value: object, block: object) -> Part:
    """The words of a block, which is unknown if they are not text."""
    return Part("text", value) if isinstance(value, str) else unknown(block)


def call(name: object, arguments: object, id: object = None, *, failed: bool = False) -> Part:
    if not (name and isinstance(name, str)):
        return Part("call", met="a tool call without a name")
    return Part("call", decoded_arguments(arguments), name, _id(id), failed)


def result(content: object, id: object, name: object = None, *, failed: object = False) -> Part:
    return Part("result", content, name if name and isinstance(name, str) else None, _id(id), bool(failed))


def unknown(block: object, what: str = "a part") -> Part:
    return Part("unknown", block, met=f"{what} {shape_of(block)}")


def shape_of(value: object) -> str:
    """Describes a value by its type or its keys. Its content could be a customer's."""
    if not isinstance(value, dict):
        return f"that is of the type {type(value).__name__}"
    if isinstance(kind := value.get("type"), str):
        return f"of the type `{kind[:60]}`"
    keys = [f"`{str(key)[:40]}`" for key, item in value.items() if item is not None]
    return f"with the keys {', '.join(keys[:5])}" if keys else "that is empty"


def _id(value: object) -> str | None:
    return None if value in (None, "") else str(value)


def decoded_arguments(arguments: Any) -> Any:
    """Arguments are often JSON inside a string. Text that is not valid JSON stays text."""
    return decoded(arguments.strip() or "{}", arguments) if isinstance(arguments, str) else arguments


def decoded(written: str, otherwise: Any = None) -> Any:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(constant)

    try:
        return json.loads(written, parse_constant=refuse)
    except (ValueError, RecursionError):
        return otherwise


def dig(value: object, *path: str) -> Any:
    """A nested field of parsed JSON or of an SDK's object; None where there is none."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else getattr(value, name, None)
    return value


def first(fields: object, *names: str) -> Any:
    """The first of these fields that has a value."""
    for name in names:
        if (found := dig(fields, name)) is not None:
            return found
    return None


def count(value: object, *path: str) -> int | None:
    """A nested field, if it is a believable number of tokens."""
    number = dig(value, *path)
    return int(number) if type(number) in (int, float) and 0 <= number < 1e12 else None


def listed(value: object) -> list[Any]:
    """A list as it is, nothing as an empty one, and anything else as a list of one."""
    return list(value) if isinstance(value, list | tuple) else [] if value in (None, "") else [value]


@lru_cache(maxsize=1024)  # every message has the same few keys
def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
