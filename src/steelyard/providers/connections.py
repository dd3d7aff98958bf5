"""Requests through the official SDKs. Their typed methods cost more CPU than the rest of a call, so we use `post`."""

import json
from typing import Any

from steelyard.core.errors import describe
from steelyard.providers.endpoints import Endpoint
from steelyard.providers.limits import TransientError
from steelyard.providers.retries import UnreachableError


class Connection:
    """Making one imports the SDK."""

    def __init__(self, endpoint: Endpoint) -> None:
        import httpx2

        sdk: Any
        if endpoint.provider == "anthropic":
            import anthropic

            sdk, client = anthropic, anthropic.AsyncAnthropic
        else:
            import openai

            sdk, client = openai, openai.AsyncOpenAI  # type: ignore[assignment]

        self._sdk = sdk
        self._endpoint = endpoint
        self._response_type = httpx2.Response
        self._client: Any = client(
            api_key="unused",  # keeps the SDK from looking for credentials of its own; ours are in the headers
            base_url=endpoint.url,
            default_query=endpoint.query,
            max_retries=0,
            timeout=None,
            http_client=sdk.DefaultAioHttpClient(
                auth=endpoint.login,
                limits=httpx2.Limits(max_connections=0, keepalive_expiry=4),  # 0 is aiohttp's "no limit"
                follow_redirects=False,  # keys and cases go only to the address that the user named
                timeout=None,
            ),
        )
        self._options = {"headers": self._headers()}

    async def post(self, path: str, body: dict[str, Any]) -> Any:
        """The HTTP response, whatever its status."""
        url, content = self._endpoint.url + path, json.dumps(body).encode()  # a whole address spares the SDK a merge
        try:
            return await self._client.post(url, content=content, cast_to=self._response_type, options=self._options)
        except self._sdk.APIStatusError as error:
            return error.response
        except Exception as error:  # the transport leaves some of aiohttp's own errors unwrapped
            raise self._failure(error) from None

    async def aclose(self) -> None:
        await self._client.close()

    def _headers(self) -> dict[str, Any]:
        key = self._endpoint.key
        # The SDK's reports about this machine are nobody's business, and each costs CPU in every call.
        reports = [name for name in self._client.default_headers if name.lower().startswith("x-stainless")]
        headers = dict.fromkeys(["Authorization", *reports], self._sdk.omit)
        if key:
            headers |= {"api-key": key} if self._endpoint.provider == "azure" else {"Authorization": f"Bearer {key}"}
        own = {name.lower() for name in self._endpoint.headers}
        return {name: value for name, value in headers.items() if name.lower() not in own} | self._endpoint.headers

    def _failure(self, error: BaseException) -> TransientError:
        from aiohttp import ClientConnectorError

        endpoint = self._endpoint
        while error.__cause__ and not isinstance(error, ClientConnectorError):
            error = error.__cause__
        if isinstance(error, ClientConnectorError):
            cause = endpoint.mask(describe(error.os_error))
            return UnreachableError(f"cannot connect to {endpoint.shown_url}; is it running? ({cause})")
        return TransientError(f"the connection to {endpoint.shown_url} broke: {endpoint.mask(describe(error))}")
