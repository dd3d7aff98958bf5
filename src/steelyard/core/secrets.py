"""Finding secrets in text, and keeping them out of everything that is stored or shown."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import re2

MASK = "[secret]"

_SHAPES = {
    "an OpenAI or Anthropic key": r"\bsk-[A-Za-z0-9_-]{20,}",
    "an AWS access key": r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
}
_ANY_SHAPE = re2.compile("|".join(f"({pattern})" for pattern in _SHAPES.values()))

_SECRET_NAME = re.compile(
    r"(?:^|[-_])(?:api_?key|key|token|secret|password|passwd|credentials?|auth|authorization|cookie|sig|signature)$"
    r"|api[-_]key",
    re.IGNORECASE,
)
_SHORTEST_SECRET = 8  # placeholder keys for local servers, such as "none", are ordinary words too


@dataclass(frozen=True)
class Secret:
    kind: str
    value: str


def find_secrets(text: str) -> Iterator[Secret]:
    """Everything in the text that has the shape of a credential."""
    for match in _ANY_SHAPE.finditer(text):
        yield Secret(list(_SHAPES)[match.lastindex - 1], match.group())


def secret_values(named: Mapping[str, str | None]) -> list[str]:
    """The values of those variables, headers or URL parameters whose names say that they are secret."""
    return [value for name, value in named.items() if value and _SECRET_NAME.search(name)]


class Masker:
    """Replaces credentials, known by their shape or by their value, with a mark."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        # The longest first, so that no key is left half masked by another that it contains.
        self._known = sorted({value for value in known if len(value) >= _SHORTEST_SECRET}, key=len, reverse=True)

    def text(self, text: str) -> str:
        for value in self._known:
            text = text.replace(value, MASK)
        for secret in list(find_secrets(text)):
            text = text.replace(secret.value, MASK)
        return text

    def json(self, value: Any) -> Any:
        """A copy of a JSON value with every string masked, keys too."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self.json(key): self.json(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.json(item) for item in value]
        return value


def excerpt(text: str, length: int = 60) -> str:
    """The start of a text, quoted for a reason."""
    masked = Masker().text(text)
    return repr(masked[:length] + "…" * (len(masked) > length))
