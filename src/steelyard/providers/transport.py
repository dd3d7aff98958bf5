"""The one way out over HTTP: proxies, certificates, the size of a reply, and what a failed connection means."""

import base64
import ipaddress
import os
import ssl
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

from steelyard.core.errors import SampleError, SteelyardError, describe
from steelyard.providers.limits import TransientError, UnreachableError
from steelyard.providers.replies import read_limited

if TYPE_CHECKING:
    import aiohttp

THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_KEEP_ALIVE = 4  # seconds; many servers close an idle connection after five


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    """Their names ignore case."""
    content_type: str
    charset: str | None
    body: bytes

    @property
    def text(self) -> str:
        try:
            return self.body.decode(self.charset or "utf-8", "replace")
        except LookupError:  # a charset that does not exist
            return self.body.decode(errors="replace")


class _Route(NamedTuple):
    """How requests reach one host."""

    options: dict[str, Any]
    """For aiohttp's `request`."""
    headers: dict[str, str]
    proxy: str | None = None
    """As messages name it."""


class Transport:
    """Sends only what it is given, only where it is told: it follows no redirect, keeps no cookie, reads no .netrc."""

    def __init__(self, name: str, env: Mapping[str, str], folder: Path, mask: Callable[[str], str]) -> None:
        """`name` is the other end, as messages call it. `env` includes the .env of the suite's `folder`."""
        self._name = name
        self._env = env
        self._folder = folder
        self._mask = mask
        self._routes: dict[tuple[str, str], _Route] = {}
        self._session: aiohttp.ClientSession | None = None

    def open(self, url: str) -> None:
        """Import aiohttp and load certificates now, so that neither counts towards the first call's time."""
        self._open_session()
        self._route(url)

    async def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None,
        *,
        on_stream: Callable[[str, str], object] | None = None,
        on_chunk: Callable[[bytes], object] | None = None,
        any_size: bool = False,
    ) -> Response:
        """The response, whatever its status.

        `on_stream` gets an event stream's start and type, and may raise. `on_chunk` returns true to read no further.
        `any_size` lifts the limit on a reply's size, for the file that holds all the replies of a batch.
        """
        import aiohttp

        route = self._route(url)
        try:
            async with self._open_session().request(
                method, url, data=body, headers={**route.headers, **headers}, allow_redirects=False, **route.options
            ) as response:
                content = await (response.read() if any_size else read_limited(_chunks(response, on_stream, on_chunk)))
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, UnicodeError) as error:
            raise self._failure(error, route) from None
        if response.status == 407 and route.proxy:
            raise self._proxy_refusal(response.status, route)
        return Response(response.status, response.headers, response.content_type, response.charset, content)

    async def aclose(self) -> None:
        if session := self._session:
            self._session = None
            await session.close()

    def _open_session(self) -> "aiohttp.ClientSession":
        if self._session is None:
            import aiohttp

            # It has no headers of its own, because aiohttp would show those to a proxy too.
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE),
                timeout=aiohttp.ClientTimeout(total=None),  # the Retrier keeps the time
                cookie_jar=aiohttp.DummyCookieJar(),  # cases are independent
            )
        return self._session

    def _route(self, url: str) -> _Route:
        try:
            address = urlsplit(url)
            if (origin := address[:2]) not in self._routes:
                self._routes[origin] = self._find_route(address)
        except ValueError as error:
            raise SampleError(f"the address of {self._name} is not valid: {self._mask(str(error))}") from None
        return self._routes[origin]

    def _find_route(self, address: SplitResult) -> _Route:
        secure = address.scheme == "https"
        options: dict[str, Any] = {"ssl": self._certificates} if secure else {}
        if not (found := find_proxy(address, self._env)):
            return _Route(options, {})
        source, proxy = found
        options["proxy"] = f"{proxy.scheme}://{host_and_port(proxy)}"  # without its password, which errors would quote
        if proxy.scheme == "https":
            options["ssl"] = self._certificates
        login = {"Proxy-Authorization": f"Basic {token}"} if (token := basic_token(proxy)) else {}
        if secure:  # the request's own headers pass through the tunnel to the other end
            options["proxy_headers"], login = login, {}
        return _Route(options, login, f"the proxy {options['proxy']} ({source})")

    @cached_property
    def _certificates(self) -> ssl.SSLContext:
        file, folder = self._path("SSL_CERT_FILE"), self._path("SSL_CERT_DIR")
        if file or folder:
            try:
                return ssl.create_default_context(cafile=file, capath=folder)
            except OSError as error:
                raise SteelyardError(
                    f"cannot read certificates from {file}, which SSL_CERT_FILE names. "
                    f"It must be a file in PEM format ({describe(error)})"
                ) from None
        if sys.platform == "linux" and ssl.get_default_verify_paths().cafile:
            return ssl.create_default_context()  # truststore would read this file again for every connection
        import truststore

        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def _path(self, variable: str) -> str | None:
        """A path in .env is relative to that file."""
        if not (value := self._env.get(variable)):
            return None
        return value if value == os.environ.get(variable) else str(self._folder / Path(value).expanduser())

    def _failure(self, error: Exception, route: _Route) -> SampleError:
        import aiohttp

        if isinstance(error, aiohttp.ClientHttpProxyError):
            return self._proxy_refusal(error.status, route)
        target = f"{self._name} through {route.proxy}" if route.proxy else self._name
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            return UnreachableError(
                f"cannot connect to {target}: the certificate of {self._mask(error.host)} is not trusted. "
                "If your company issued it, set SSL_CERT_FILE to a file with the company's root certificate "
                f"({self._mask(str(error.certificate_error))})"
            )
        if isinstance(error, aiohttp.ClientConnectorError):
            cause = self._mask(describe(error.os_error))
            return UnreachableError(f"cannot connect to {target}; is it running? ({cause})")
        return TransientError(f"the connection to {target} broke: {self._mask(describe(error))}")

    def _proxy_refusal(self, status: int, route: _Route) -> SampleError:
        advice = "; check the user name and password in its address" if status == 407 else ""
        return UnreachableError(f"cannot connect to {self._name}: {route.proxy} answered HTTP {status}{advice}")


def host_and_port(address: SplitResult) -> str:
    return address.netloc.rpartition("@")[2]


def basic_token(address: SplitResult) -> str | None:
    """The user name and password in an address, as HTTP's Basic scheme sends them."""
    if address.username is None:
        return None
    return base64.b64encode(f"{unquote(address.username)}:{unquote(address.password or '')}".encode()).decode()


async def _chunks(
    response: "aiohttp.ClientResponse",
    on_stream: Callable[[str, str], object] | None,
    on_chunk: Callable[[bytes], object] | None,
) -> AsyncIterator[bytes]:
    if on_stream and response.status < 300 and response.content_type == "text/event-stream":  # which may never end
        first = await response.content.readany()
        on_stream(first.decode(errors="replace"), response.content_type)
        yield first
    while chunk := await response.content.readany():
        is_last = on_chunk and on_chunk(chunk)
        yield chunk
        if is_last:
            return


def find_proxy(address: SplitResult, env: Mapping[str, str]) -> tuple[str, SplitResult] | None:
    """Where the proxy for this address is set, and the proxy. aiohttp's own search cannot see .env or ALL_PROXY."""
    from urllib.request import getproxies, proxy_bypass

    def setting(name: str) -> tuple[str, str]:
        name = name if name in env else name.upper()
        return name, env.get(name, "").strip()

    source, text = setting(f"{address.scheme}_proxy")
    if not text:
        source, text = setting("all_proxy")
    if not text and sys.platform in ("darwin", "win32") and not proxy_bypass(host_and_port(address)):
        source, text = "the system's settings", getproxies().get(address.scheme, "")
    if not text or any(_covers(entry, address) for entry in setting("no_proxy")[1].lower().replace(",", " ").split()):
        return None
    with suppress(ValueError):
        proxy = urlsplit(text if "://" in text else f"http://{text}")
        if proxy.scheme in ("http", "https") and proxy.hostname and proxy.port != 0:
            return source, proxy
    if address.hostname in THIS_MACHINE:  # a SOCKS proxy that is meant for other programs must not stop local work
        return None
    raise SteelyardError(
        f"the proxy in {source} must be an HTTP proxy, such as http://proxy.example.com:3128; SOCKS is not supported. "
        f"To connect without a proxy, add {address.hostname} to NO_PROXY"
    )


def _covers(entry: str, address: SplitResult) -> bool:
    """Whether an entry of NO_PROXY names this address, its domain or its network."""
    host = address.hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    domain = entry.removeprefix(f"{address.scheme}://").lstrip("*.")
    port = address.port or (443 if address.scheme == "https" else 80)
    names = (host, f"{host}:{port}", host_and_port(address))
    return entry == "*" or any(f".{name}".endswith(f".{domain}") for name in names)
