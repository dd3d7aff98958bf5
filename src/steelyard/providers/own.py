"""A model behind a Provider object: the user's own, or Echo."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

from steelyard.core.case import as_text
from steelyard.core.errors import SampleError, SteelyardError, describe
from steelyard.core.messages import read_steps
from steelyard.core.protocols import Provider, Reply, Request
from steelyard.core.secrets import shortened
from steelyard.formats.media import is_media
from steelyard.formats.parts import Tokens
from steelyard.formats.replies import read_text
from steelyard.providers.replies import ModelReply


class OwnModel:
    def __init__(self, name: str, make: Callable[[], object], *, borrowed: bool = False) -> None:
        """A borrowed provider outlives the run, so it is not ours to close."""
        self._name = name
        self._make = make
        self._borrowed = borrowed

    @property
    def lasting(self) -> bool:
        """Its code can change unseen, so only a `version` makes its replies good for another run."""
        return getattr(self._provider, "version", None) is not None

    def identity(self) -> dict[str, Any]:
        return {"name": self._name, "version": str(getattr(self._provider, "version", None))}

    def check_ready(self) -> None:
        self.open()

    def prices(self, model: str) -> None:
        return None

    def open(self) -> Provider:
        return self._provider

    async def aclose(self) -> None:
        if not self._borrowed and (close := getattr(vars(self).get("_provider"), "aclose", None)):
            await close()

    async def answer(self, request: Request) -> ModelReply:
        try:
            reply = await self._provider.complete(request)
        except (SampleError, SteelyardError):
            raise
        except Exception as error:
            raise SampleError(f"the provider of model '{self._name}' failed: {describe(error)}") from error
        if not isinstance(reply, Reply):
            raise SampleError(f"the provider of model '{self._name}' returned {type(reply).__name__}, not a Reply")
        if field := _bad_field(reply):
            raise SampleError(
                f"the Reply of model '{self._name}' cannot have "
                f"{shortened(repr(getattr(reply, field)), 60)} as `{field}`"
            )
        tokens = Tokens(reply.input_tokens, reply.output_tokens, reply.cached_tokens)
        return ModelReply(read_text(reply.text), reply.model, tokens, reply.cost, actions=reply.actions)

    @cached_property
    def _provider(self) -> Provider:
        try:
            made = self._make()
        except Exception as error:
            raise SteelyardError(
                f"the provider of model '{self._name}' could not be created: {describe(error)}"
            ) from error
        if not isinstance(made, Provider):
            raise SteelyardError(
                f"the provider of model '{self._name}' is {type(made).__name__}; "
                "it must be an object with `async def complete(self, request)`"
            )
        return made


def _bad_field(reply: Reply) -> str | None:
    for field, value in vars(reply).items():
        is_text = field in ("text", "model")
        fits = isinstance(value, str) if is_text else isinstance(value, int | float) and 0 <= value < math.inf
        fits = isinstance(value, list) if field == "actions" else fits
        if not fits and (value is not None or field == "text"):
            return field
    return None


class Echo:
    async def complete(self, request: Request) -> Reply:
        text = "\n".join(_echoed(message.get("content", "")) for message in request.messages)
        return Reply(text=text, model="echo", cost=0)


def _echoed(content: Any) -> str:
    """Without an image's bytes, which would go on into the baseline."""
    if isinstance(content, list) and any(map(is_media, content)):
        return read_steps([{"role": "user", "content": content}])[0].text
    return as_text(content)
