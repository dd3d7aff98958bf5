"""Reading what an endpoint says when it turns a request down. No two of them say it the same way."""

import re
from dataclasses import dataclass
from typing import Literal, Self

from steelyard.providers.answers import dig

Cause = Literal["quota", "key", "model"]

_QUOTA = re.compile(
    r"insufficient_quota|billing_(?:error|hard_limit)|credit balance is too low|specified API usage", re.I
)
_KEY = re.compile(r"invalid_api_key|authentication_error|API key (?:not valid|expired)|incorrect API key", re.I)
_MODEL = re.compile(
    r"model_not_found|(?:invalid|unknown|not a valid)[ _]model|\bmodel(?: \S+)? (?:does not exist|not exist|not found)",
    re.I,
)
_MODERATED = re.compile(r"moderation|flagged|content[ _](?:policy|filter)|guardrail", re.I)
_UNSUPPORTED = re.compile(r"unsupported|not supported|unrecognized|unknown|unexpected|not permitted|instead", re.I)


@dataclass(frozen=True)
class Complaint:
    status: int
    message: str
    labels: str
    """The codes and the name of the parameter at fault, where the endpoint gives them."""

    @classmethod
    def read(cls, status: int, body: object, text: str) -> Self:
        """`body` is `text` parsed, or None where that is not JSON."""
        error = _first(body)
        error = _first(dig(error, "error") or dig(error, "detail") or error)
        message = error if isinstance(error, str) else dig(error, "message") or dig(error, "msg") or text
        labels = " ".join(str(dig(error, name) or "") for name in ("code", "type", "param", "loc"))
        if status == 200 and type(code := dig(error, "code")) is int:  # a gateway passing on a later fault
            status = code
        return cls(status, " ".join(str(message).split()), labels)

    def lasting_cause(self) -> Cause | None:
        """What is wrong, if every other call would meet it too."""
        if self.status >= 500:
            return None
        if self.status == 402 or self._says(_QUOTA):
            return "quota"
        if self._says(_MODEL) or self.status == 404:
            return "model"
        if self.status == 401 or self._says(_KEY) or (self.status == 403 and not self._says(_MODERATED)):
            return "key"
        return None

    def names(self, pattern: str) -> bool:
        """Whether it finds fault with a parameter that the pattern matches."""
        return self.status in (400, 422, 500, 501) and self._says(re.compile(pattern, re.I))

    def does_not_know(self, parameter: str) -> bool:
        """Whether it refuses the parameter itself, and not merely its value."""
        return self.names(rf"\b{re.escape(parameter)}\b") and self._says(_UNSUPPORTED)

    @property
    def is_oversized(self) -> bool:
        """OpenAI answers 429 to one request that is above the limit for a whole minute. Waiting cannot help it."""
        return self.status == 429 and self.message.lower().startswith("request too large")

    def _says(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(f"{self.labels} {self.message}"))


def _first(value: object) -> object:
    return value[0] if value and isinstance(value, list) else value
