"""Finding secrets in text, and keeping them out of everything that is stored or shown."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from steelyard.core.credentials import Secret, encoded, locate, looks_generated, named_secret, names_an_id

__all__ = ["MASK", "Masker", "Secret", "excerpt", "find_secrets", "secret_values", "secrets_in", "shortened"]

MASK = "[secret]"

_SECRET_NAME = re.compile(
    r"(?:^|[-_])(?:api_?key|key|token|secret|password|passwd|credentials?|auth|authorization|cookie|sig|signature)$"
    r"|api[-_]key",
    re.IGNORECASE,
)
_SECRET_WORD = (
    r"(?:(?:^|[-_.]|(?-i:(?<=[a-z])(?=[A-Z])))(?:keys?|token|pass|passphrase|creds|credentials?|auth|pat)"
    r"|[-_]pwd?|(?:access|secret|private)key|(?:api|auth|access)token|secret|passw(?:or)?d)"
)
_LIKELY_SECRET_NAME = re.compile(
    rf"{_SECRET_WORD}(?:[-_]?v?\d+|[-_](?:prod|production|staging|dev|test|old|new|backup))*$", re.IGNORECASE
)
_POSSIBLY_SECRET_NAME = re.compile(rf"{_SECRET_WORD}\d*[-_]", re.IGNORECASE)
_SHORTEST_SECRET = 8  # placeholder keys for local servers, such as "none", are ordinary words too
_SHORT, _MOST_REMEMBERED = 200, 1000  # names, reasons and brief answers are masked again and again
_MOST_FOLLOWED = 100  # each secret that is looked for elsewhere costs a pass over the text
_KEY_CHARACTERS = "".join(chr(code) for code in range(33, 127) if chr(code) not in "\"'[]{},")


def find_secrets(text: str) -> Iterator[Secret]:
    """Everything in the text that has the shape of a credential."""
    seen = set()
    for secret, start, _ in locate(text):
        if start not in seen:
            seen.add(start)
            yield secret


def secrets_in(value: Any) -> Iterator[Secret]:
    """The credentials in a JSON value: in its raw strings, keys too, and under names such as `password`."""
    if isinstance(value, str):
        yield from find_secrets(value)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from secrets_in([key] if _is_id(key, item) else [key, item])
            if secret := named_secret(key, item):
                yield secret
    elif isinstance(value, list | tuple):
        for item in value:
            yield from secrets_in(item)


def secret_values(named: Mapping[str, str | None]) -> list[str]:
    """The values of those variables, headers or URL parameters whose names say that they are secret."""
    return [value for name, value in named.items() if value and _is_secret(name, value)]


def newly_secret_values(named: Iterable[tuple[str, str]]) -> set[str]:
    """Those that revision 0 did not mask, and so took into a system's hash."""
    pairs = list(named)
    secret = {value for name, value in pairs if _is_secret(name, value)}
    return secret - {value for name, value in pairs if _SECRET_NAME.search(name)}


def _is_secret(name: str, value: str) -> bool:
    """The less the name says, the more the value must: `DB_PASS` and `KEY_FOR_SEARCH` may be, `PASS_RATE` is not."""
    if _SECRET_NAME.search(name):
        return True
    if _LIKELY_SECRET_NAME.search(name):
        return len(value) >= _SHORTEST_SECRET
    return bool(_POSSIBLY_SECRET_NAME.search(name) and re.search(r"(?=\d*[A-Za-z])[A-Za-z\d]{16}", value)) and (
        looks_generated(value) and " " not in value
    )


def _is_id(name: object, value: object) -> bool:
    """An entry such as `{"order_id": "4000..."}`, whose value alone could be taken for a card number."""
    return isinstance(value, str) and value.isdecimal() and isinstance(name, str) and names_an_id(name)


class Masker:
    """Replaces credentials, known by their shape or by their value, with a mark."""

    def __init__(self, known: Iterable[str] = (), *, shapes: bool = True) -> None:
        self._shapes = shapes
        self._known = [value for value in set(known) if len(value) >= _SHORTEST_SECRET]
        self._clean: set[str] = set()

    def without(self, values: Iterable[str], *, shapes: bool = True) -> "Masker":
        return Masker(set(self._known).difference(values), shapes=shapes)

    def text(self, text: str) -> str:
        masked: str = self.json(text)
        return masked

    def json(self, value: Any) -> Any:
        """A copy of a JSON value with every string masked, keys too."""
        found: list[Secret] = []
        masked = self._copy(value, found)
        if not found:
            return masked
        # A password that its label gave away in one place may stand bare in another.
        followed = [text for text in dict.fromkeys(secret.value for secret in found) if looks_generated(text)]
        return Masker([*self._known, *followed[:_MOST_FOLLOWED]], shapes=self._shapes)._copy(value, [])

    def _copy(self, value: Any, found: list[Secret]) -> Any:
        if isinstance(value, str):
            return value if value in self._clean else self._mask(value, found)
        if isinstance(value, dict):
            copy: dict[Any, Any] = {}
            for key, item in value.items():
                name = key if key in self._clean else self._copy(key, found)
                if item is None or type(item) is float:
                    copy[name] = item
                elif secret := named_secret(key, item):
                    found.append(secret)
                    copy[name] = MASK
                else:
                    copy[name] = item if _is_id(key, item) and item not in self._known else self._copy(item, found)
            return copy
        if isinstance(value, list | tuple):
            return [item if item is None else self._copy(item, found) for item in value]
        return value

    def _mask(self, text: str, found: list[Secret]) -> str:
        spans = []
        for secret, start, end in locate(text) if self._shapes else ():
            found.append(secret)
            spans.append((start, end))
        for value in self._known:
            if value in text:
                spans += [match.span() for match in re.finditer(re.escape(encoded(value)), encoded(text))]
        if spans:
            return _blank(text, spans)
        if len(text) < _SHORT:
            if len(self._clean) >= _MOST_REMEMBERED:
                self._clean.clear()
            self._clean.add(text)
        return text


_BY_SHAPE = Masker()


def _blank(text: str, spans: list[tuple[int, int]]) -> str:
    """Spans that overlap get one mark, so that no key is left half masked by another."""
    data = encoded(text)
    kept, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            kept.append(data[position:start])
        position = max(position, end)
    return MASK.encode().join([*kept, data[position:]]).decode("utf-8", "surrogatepass")


def shortened(text: str, length: int) -> str:
    """The start of a text, with no part of a secret in it. Never cut a text for a message in any other way.

    Shapes are masked before the cut. The cut then drops the word that it falls in, because a key that is known only
    by its value can be masked later only if it is whole.
    """
    masked = _BY_SHAPE.text(text)
    return masked if len(masked) <= length else masked[:length].rstrip(_KEY_CHARACTERS) + "…"


def excerpt(text: str, length: int = 60) -> str:
    """`shortened`, in quotes and on one line."""
    return repr(shortened(text, length))


_NAMES_A_SETTING = re.compile(
    r"(?:prompt|template|cache|partition|index|sort|routing|experiment|flag|variant|version|config|dataset)[-_]?key"
    r"|(?:stop|start|end|eos|bos|pad|max)[-_]?token",
    re.IGNORECASE,
)
_NAMES_A_CREDENTIAL = re.compile(
    r"pass|pwd|secret|credential|auth|cookie|(?:api|access|private|subscription)[-_ ]?(?:key|token)", re.IGNORECASE
)
_SWITCH = re.compile(r"true|false|on|off|yes|no|none|\d{1,3}", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d]{0,15}\d{0,4}[a-z]?|\d{1,8}")


def is_credential(name: str, value: str) -> bool:
    """Whether the value only says who is calling. Masking errs towards yes; a hash must err towards no."""
    if "://" not in value and any(find_secrets(value)):
        return True
    if _NAMES_A_SETTING.search(name) or _SWITCH.fullmatch(value):
        return False
    if not secret_values({name: value}) and not named_secret(name, value):
        return False
    return bool(_NAMES_A_CREDENTIAL.search(name)) or not all(map(_WORD.fullmatch, re.split(r"[\W_]+", value)))
