"""The `models:` block of a suite."""

from typing import Any

from steelyard.core.options import Options


class ModelOptions(Options):
    """A model, and how to reach it."""

    provider: str = "openai"
    model: str
    base_url: str | None = None
    api_key_env: str | None = None
    headers: dict[str, str] = {}
    params: dict[str, Any] = {}

    def identity(self) -> dict[str, Any]:
        """What makes this the same model on any machine: no address, key or limit."""
        return {"provider": self.provider, "model": self.model, "params": self.params}
