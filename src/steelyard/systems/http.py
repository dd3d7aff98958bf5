"""An HTTP endpoint as the system."""

import json
import re
from typing import TYPE_CHECKING, Any

from steelyard.config.system import HttpOptions
from steelyard.core.calls import Call, current_ledger
from steelyard.core.case import Case, as_text
from steelyard.core.errors import SampleError, describe
from steelyard.core.output import Output, read_output
from steelyard.core.secrets import Masker
from steelyard.providers.limits import Limiter, TransientError
from steelyard.providers.retries import Retrier, UnreachableError, status_error
from steelyard.providers.templates import Template, case_variables
from steelyard.systems.base import System, timed
from steelyard.systems.command import read_reply
from steelyard.systems.paths import JsonPath

if TYPE_CHECKING:
    import aiohttp

_ONE_VALUE = re.compile(r"\{\{\s*([\w.]+)\s*\}\}")
_PICKED = ("output", "context", "model", "score", "tokens", "cost")


class HttpSystem(System):
    def __init__(self, options: HttpOptions, limiter: Limiter, timeout: float, masker: Masker) -> None:
        self._options = options
        self._masker = masker
        self._url = Template(options.url, "system.http.url", in_url=True)
        self._body = _compile(options.body)
        written = {name: text for name in _PICKED if (text := getattr(options, name))}
        self._paths = {name: JsonPath(text, f"system.http.{name}") for name, text in written.items()}
        self._retrier = Retrier(limiter, retries=options.retries, timeout=timeout)
        self._session: aiohttp.ClientSession | None = None

    async def answer(self, case: Case) -> Output:
        variables = case_variables(case)
        url, body = self._url.render(case, variables), _fill(self._body, case, variables)
        if body is None and self._options.method != "GET":
            body = case.to_json()
        session = self._open()
        success = await self._retrier.call(lambda: self._send(session, url, body))
        output = timed(self._read(success.value), success.latency)
        if output.error is None:
            current_ledger().calls.append(
                Call(output.model, output.tokens, output.cost, output.latency, success.retries)
            )
        return output

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    def _open(self) -> "aiohttp.ClientSession":
        import aiohttp

        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=None),
            cookie_jar=aiohttp.DummyCookieJar(),  # cases are independent
            trust_env=True,
        )
        return self._session

    async def _send(self, session: "aiohttp.ClientSession", url: str, body: Any) -> str:
        import aiohttp

        method, headers = self._options.method, self._options.headers
        try:
            # No redirects: cases and keys go only to the address that the suite names.
            async with session.request(method, url, json=body, headers=headers, allow_redirects=False) as response:
                text = await response.text(errors="replace")
        except aiohttp.ClientConnectorError as error:
            raise UnreachableError(describe(error)) from None
        except aiohttp.ClientError as error:
            raise TransientError(describe(error)) from None
        if response.status >= 300:
            raise status_error(response.status, response.headers, f"HTTP {response.status}: {self._start_of(text)}")
        return text.removeprefix("\ufeff")

    def _read(self, text: str) -> Output:
        if not self._paths:
            return read_reply(text)
        try:
            reply = json.loads(text)
        except ValueError:
            raise SampleError(f"the reply is not JSON: {self._start_of(text)}") from None
        fields = read_reply(text).to_json() if "output" not in self._paths else {}
        fields |= {name: path.first(reply) for name, path in self._paths.items()}
        if (path := self._paths.get("output")) and fields["output"] is None:
            raise SampleError(f"the reply has nothing at {path.text}: {self._start_of(text)}")
        if path := self._paths.get("context"):
            fields["context"] = _texts_at(path, reply)
        return read_output(fields)

    def _start_of(self, text: str) -> str:
        return self._masker.text(text)[:300]  # masked first, since half a key would not be recognised


def _texts_at(path: JsonPath, reply: Any) -> list[str] | None:
    """None where the reply has no such list, which is not the same as an empty one."""
    found = [value for value in path.all(reply) if value is not None]
    if len(found) == 1 and isinstance(found[0], list):
        found = found[0]
    elif not found and not JsonPath(re.split(r"\[[*?]|\.\*", path.text)[0], "system.http.context").all(reply):
        return None
    return [as_text(value) for value in found]


class _Value(Template):
    """A template that is one variable and nothing else, which keeps the variable's JSON type."""


def _compile(body: Any) -> Any:
    if isinstance(body, dict):
        return {key: _compile(item) for key, item in body.items()}
    if isinstance(body, list):
        return [_compile(item) for item in body]
    if not isinstance(body, str) or "{" not in body:
        return body
    if whole := _ONE_VALUE.fullmatch(body):
        return _Value(f"{{{{ {whole[1]} if {whole[1]} is undefined else [{whole[1]}] }}}}", "system.http.body")
    return Template(body, "system.http.body")


def _fill(body: Any, case: Case, variables: dict[str, Any]) -> Any:
    if isinstance(body, dict):
        return {key: _fill(item, case, variables) for key, item in body.items()}
    if isinstance(body, list):
        return [_fill(item, case, variables) for item in body]
    if isinstance(body, _Value):
        return json.loads(body.render(case, variables))[0]
    return body.render(case, variables) if isinstance(body, Template) else body
