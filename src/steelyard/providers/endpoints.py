"""Where a model is served, and the credentials that go there."""

import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlencode, urlsplit

from steelyard.config.models import ModelOptions
from steelyard.core.errors import SteelyardError
from steelyard.core.secrets import MASK, Masker, is_credential, secret_values
from steelyard.providers.transport import THIS_MACHINE, basic_token, host_and_port

# For each provider: its own address, and the variables that its SDK reads for another address and for the key.
PROVIDERS = {
    "openai": ("https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "azure": ("", "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"),
    "anthropic": ("https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
}
_ACCOUNT_HEADERS = {"openai": {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}}
_HEADER_LISTS = {"openai": "OPENAI_CUSTOM_HEADERS", "anthropic": "ANTHROPIC_CUSTOM_HEADERS"}
_COMMON_HEADERS = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "steelyard"}


class Endpoint:
    def __init__(self, name: str, options: ModelOptions, env: Mapping[str, str]) -> None:
        """`name` is the model's in the suite."""
        self._name = name
        self.provider = options.provider
        self.headers = {header: value.strip() for header, value in options.headers.items()}
        own_url, url_variable, key_variable = PROVIDERS[options.provider]
        url = self._parse(options.base_url or env.get(url_variable) or own_url, url_variable)
        self.query = dict(parse_qsl(url.query))
        self._login = basic_token(url)
        self.url = f"{url.scheme}://{host_and_port(url)}{self._path(url, options.model)}"

        hosted = options.provider == "azure" or url.hostname == urlsplit(own_url).hostname
        # The key to one's OpenAI account must not go to another company just because that speaks the same protocol.
        is_providers = hosted or url.hostname == _host(env.get(url_variable, ""))
        trusted = is_providers or url.hostname in THIS_MACHINE
        self._has_command = bool(options.api_key_command)
        self.key_variable = options.api_key_env or (key_variable if trusted and not self._has_command else None)
        self.key = env.get(self.key_variable, "").strip() if self.key_variable else ""
        same_account = is_providers or (trusted and self.key_variable == key_variable)
        self._account_headers = _account_headers(options.provider, env) if same_account else {}
        has_other_login = self._has_command or secret_values(self.headers)
        self._needs_key = bool(options.api_key_env) or (hosted and not has_other_login)
        is_pasted_whole = url.path.rstrip("/").endswith("/responses")
        self.speaks_responses = options.protocol == "responses" or is_pasted_whole

        header_secrets = [*secret_values(self.headers), *secret_values(self._account_headers)]
        tokens = [value.split()[-1] for value in header_secrets]  # what follows "Bearer" is echoed alone too
        password = [unquote(url.password or url.username or ""), self._login or ""]
        self._secrets = {self.key, *header_secrets, *tokens, *secret_values(self.query), *password} - {""}
        parameters = [value for parameter, value in self.query.items() if parameter != "api-version"]
        self._masker = Masker([*secret_values(env), *parameters])
        self.shown_url = self.mask(self.url)

    def identity(self) -> dict[str, Any]:
        """All that could lead to another model, and nothing that only says who pays."""
        query = {name: value for name, value in self.query.items() if name != "key"}  # an API key, however it looks
        payers = _ACCOUNT_HEADERS.get(self.provider, {})
        listed = {name: value for name, value in self._account_headers.items() if name not in payers}
        return {"url": self.url, "query": _public(query), "headers": _public(listed | self.headers)}

    @property
    def key_source(self) -> str | None:
        if self._has_command:
            return "`api_key_command`"
        return self.key_variable if self.key else "`headers`" if secret_values(self.headers) else None

    def use_key(self, key: str) -> None:
        self.key = key
        self._secrets.add(key)

    def address(self, path: str, query: Mapping[str, str] | None = None) -> str:
        # Azure serves responses for the whole resource, not under each deployment.
        url = self.url.partition("/deployments/")[0] if (self.provider, path) == ("azure", "/responses") else self.url
        return f"{url}{path}?{urlencode({**self.query, **(query or {})})}" if self.query or query else url + path

    def request_headers(self, protocol_headers: Mapping[str, str]) -> dict[str, str]:
        """All the headers of a request. Of two with one name, in whatever case, the later wins."""
        layers = [_COMMON_HEADERS, protocol_headers, self._account_headers]
        if self.key:
            is_azure_key = self.provider == "azure" and not self._has_command
            layers.append({"api-key": self.key} if is_azure_key else {"Authorization": f"Bearer {self.key}"})
        layers.append(self.headers)
        if self._login:
            layers.append({"Authorization": f"Basic {self._login}"})
        return dict({name.lower(): (name, value) for layer in layers for name, value in layer.items()}.values())

    def check_credentials(self) -> None:
        if self._needs_key and not self.key:
            # A key pasted in place of a variable's name can pass for one, but is seldom all in capitals.
            variable = self.key_variable if str(self.key_variable).isupper() else "the variable in `api_key_env`"
            raise SteelyardError(
                f"model '{self._name}' needs a key: set {variable} in the environment, or in a .env beside the suite"
            )
        headers = self._account_headers | self.headers
        sent = {f"header {header!r}": header + value for header, value in headers.items()}
        for what, text in (sent | {"key": self.key}).items():
            if not (text.isascii() and text.isprintable()):
                raise SteelyardError(
                    f"model '{self._name}': its {what} has a line break or a character outside ASCII, "
                    "which HTTP cannot carry; copy it again"
                )

    def mask(self, text: str) -> str:
        """Words from the endpoint or the network without our credentials, even those too short to mask elsewhere."""
        forms = {form for secret in self._secrets for form in (secret, quote(secret, ""), json.dumps(secret)[1:-1])}
        # A placeholder such as "x" is masked only where it stands alone, so that the words around it stay readable.
        patterns = [
            re.escape(form) if len(form) > 3 else rf"(?<![A-Za-z]){re.escape(form)}(?![A-Za-z])"
            for form in sorted(forms, key=len, reverse=True)
        ]
        return self._masker.text(re.sub("|".join(patterns), MASK, text) if patterns else text)

    def _parse(self, text: str, variable: str) -> SplitResult:
        if not _host(text) or urlsplit(text.strip()).scheme not in ("http", "https"):
            raise SteelyardError(
                f"model '{self._name}' needs a whole address in `base_url` or {variable}, "
                "such as https://example.com/v1"
            )
        return urlsplit(text.strip())

    def _path(self, url: SplitResult, model: str) -> str:
        """Up to where the protocol's own path begins: consoles show addresses with and without it."""
        path = url.path.rstrip("/")
        if self.provider == "anthropic":
            return path.removesuffix("/messages").removesuffix("/v1")
        if self.provider == "azure" and path in ("", "/openai"):
            return f"/openai/deployments/{quote(model, '')}" if "api-version" in self.query else "/openai/v1"
        return path.removesuffix("/chat/completions").removesuffix("/embeddings").removesuffix("/responses")


def _host(url: str) -> str | None:
    try:
        parts = urlsplit(url.strip())
        return parts.hostname if parts.port != 0 else None
    except ValueError:
        return None


def _account_headers(provider: str, env: Mapping[str, str]) -> dict[str, str]:
    """The headers that the provider's SDK takes from variables. A list of them has one `Name: value` to a line."""
    headers = {header: env.get(variable, "") for header, variable in _ACCOUNT_HEADERS.get(provider, {}).items()}
    lines = env.get(_HEADER_LISTS[provider], "").split("\n") if provider in _HEADER_LISTS else []
    headers.update(line.partition(":")[::2] for line in lines)
    return {name.strip(): value.strip() for name, value in headers.items() if name.strip() and value.strip()}


def _public(named: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in named.items() if not is_credential(name, value)}
