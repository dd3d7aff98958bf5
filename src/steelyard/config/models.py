"""The `models:` block of a suite."""

import re
import shlex
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from steelyard.core.errors import suggest
from steelyard.core.options import Options, Text

_PROVIDERS = ("openai", "azure", "anthropic", "local", "echo")
_OPENAI_COMPATIBLE = {
    *("ollama", "vllm", "llamacpp", "lmstudio", "litellm", "sglang", "tgi", "openaicompatible"),
    *("deepseek", "fireworks", "gemini", "google", "groq", "mistral", "openrouter", "together", "xai"),
    *("yandex", "yandexgpt", "bedrock", "vertex", "vertexai", "gigachat"),
}
TAKE_BATCHES = ("openai", "anthropic")

Dollars = Annotated[float, Field(ge=0)]


class Price(Options):
    """US dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cached: Dollars | None = None
    """For input read from the provider's cache; by default, as other input."""

    def rates(self) -> tuple[float, float, float]:
        return self.input, self.output, self.input if self.cached is None else self.cached


class ModelOptions(Options):
    """A model, and how to reach it."""

    provider: str = "openai"
    """`openai` (and all that is compatible with it), `azure`, `anthropic`, `local`, `echo`, or `module:factory`."""
    model: Annotated[Text, Field(min_length=1)]
    base_url: str | None = None
    api_key_env: str | None = None
    """The name of the environment variable that holds the key."""
    headers: dict[str, Text] = {}
    params: dict[str, JsonValue] = {}
    """Sent with every request, as written. Null keeps a parameter out."""
    timeout: Annotated[float, Field(gt=0)] = 120
    """Seconds for one attempt."""
    retries: Annotated[int, Field(ge=0)] = 3
    concurrency: Annotated[int, Field(ge=1)] | None = None
    requests_per_minute: Annotated[float, Field(gt=0)] | None = None
    price: Price | None = None
    protocol: Literal["chat", "responses"] = "chat"
    """Which of OpenAI's protocols to speak."""
    api_key_command: str | None = None
    """A command that prints the key. It runs again when the key has expired."""
    blocked: Literal["error", "refusal"] = "error"
    """What a sample is when the provider's content filter stops it."""
    batch: bool | None = None
    """Whether a run sends its calls in batches, at half the price. By default, only with `run --batch`."""

    def identity(self) -> dict[str, Any]:
        """What makes this the same model on any machine: no address, key or limit."""
        if_set = self.model_dump(include={"protocol", "blocked"}, exclude_defaults=True)
        return {"provider": self.provider, "model": self.model, "params": self.params, **if_set}

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.api_key_env and self.api_key_command:
            raise ValueError("give `api_key_env` or `api_key_command`, not both")
        if self.protocol == "responses" and self.provider not in ("openai", "azure"):
            raise ValueError("`protocol: responses` is for `provider: openai` and `provider: azure`")
        if self.batch and self.provider not in TAKE_BATCHES:
            raise ValueError("`batch: true` is for `provider: openai` and `provider: anthropic`")
        return self

    @field_validator("api_key_command")
    @classmethod
    def _is_a_command(cls, command: str | None) -> str | None:
        if command is not None and not shlex.split(command):
            raise ValueError("give a command that prints the key")
        return command

    @field_validator("provider")
    @classmethod
    def _is_known(cls, name: str) -> str:
        vendor, colon, factory = name.rpartition(":")
        if vendor in _PROVIDERS:
            raise ValueError(f"write `provider: {vendor}` and `model: {factory}` apart")
        if name in _PROVIDERS or (colon and vendor and factory):
            return name
        if re.sub(r"[^a-z]", "", name.lower()) in _OPENAI_COMPATIBLE:
            raise ValueError(f"'{name}' speaks OpenAI's protocol: write `provider: openai`, and give its `base_url`")
        raise ValueError(f"there is no provider '{name}'. {suggest(name.lower(), [*_PROVIDERS, 'module:factory'])}")

    @field_validator("api_key_env")
    @classmethod
    def _is_a_name(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise ValueError("give the name of the variable, such as OPENAI_API_KEY: not the key, and without ${}")
        return name

    @field_validator("params")
    @classmethod
    def _leave_the_request_alone(cls, params: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for name in ("model", "messages", "stream"):
            if params.get(name):
                raise ValueError(f"Steelyard sets `{name}` itself; remove it from `params`")
        return params
