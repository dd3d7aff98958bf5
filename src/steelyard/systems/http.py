"""An HTTP endpoint as the system."""

import json
import netrc
import re
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator, Field, JsonValue, model_validator

from steelyard.config.plan import Plan
from steelyard.config.system import DEFAULT_TIMEOUT, TraceOptions, endpoint_secrets
from steelyard.core.calls import Call, current_ledger
from steelyard.core.case import Case, as_text
from steelyard.core.errors import SampleError
from steelyard.core.options import Options, Text
from steelyard.core.output import Output, read_output
from steelyard.core.secrets import secret_values
from steelyard.formats.events import Event
from steelyard.formats.parts import dig, listed
from steelyard.formats.reasons import is_whole, reasons_in
from steelyard.formats.replies import is_reply, without_thoughts
from steelyard.providers.limits import Limiter, Retrier, status_error
from steelyard.providers.model import Models
from steelyard.providers.transport import Transport
from steelyard.systems.base import System, timed
from steelyard.systems.form import Form
from steelyard.systems.replies import JsonPath, read_reply, refuse_stream, wanted_fields
from steelyard.systems.streams import Stream, answer_pieces

if TYPE_CHECKING:
    from steelyard.systems.http_request import Request
    from steelyard.systems.traces.receiver import Inbox, Receiver

_ANSWERS = ("output", "messages")
_PICKED = ("output", "messages", "context", "model", "score", "tokens", "cost")


def _web_address(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise ValueError("must start with http:// or https://")
    return url


class HttpOptions(Options):
    """An HTTP endpoint. `output` and the options after it are JSONPaths into its reply."""

    url: Annotated[str, AfterValidator(_web_address)]
    method: Literal["GET", "POST", "PUT"] = "POST"
    headers: dict[str, Text] = {}
    body: JsonValue = None
    retries: Annotated[int, Field(ge=0)] = 0
    stream: Literal["sse", "jsonl"] | None = None
    done: str | None = None
    output: str | None = None
    messages: str | None = None
    context: str | None = None
    model: str | None = None
    score: str | None = None
    tokens: str | None = None
    cost: str | None = None

    @model_validator(mode="after")
    def _can_join_the_stream(self) -> Self:
        if (self.stream == "jsonl" and not self.output) or (self.stream and self.messages):
            raise ValueError(
                "`stream` needs `output`, the path to each piece's text, such as $.delta, and no `messages`"
            )
        if self.done and not self.stream:
            raise ValueError("`done` names the last event of a stream, so it needs `stream`")
        return self


class HttpForm(Form[HttpOptions]):
    key = "http"
    options_type = HttpOptions
    takes_own_slots = True
    remote = True

    def open(self, plan: Plan, models: Models, limiter: Limiter) -> System:
        if plan.attached_files and (self.options.body is not None or self.options.method == "GET"):
            from steelyard.systems.http_request import refuse_unsent

            refuse_unsent(self.templates(), plan.cases)
        return HttpSystem(self.options, plan, limiter)

    def source(self) -> object:
        return self.options.url

    def settings(self, folder: Path) -> dict[str, Any]:
        return {self.key: self.options.model_dump(mode="json", exclude={"retries"}, exclude_defaults=True)}

    def templates(self) -> list[str]:
        return [self.options.url, *self.options.headers.values(), *_texts_in(self.options.body)]

    def parameters(self) -> dict[str, str]:
        return dict(parse_qsl(self.options.url.partition("?")[2]))

    def secrets(self) -> Iterator[str]:
        if isinstance(body := self.options.body, dict):
            yield from secret_values({key: value for key, value in body.items() if isinstance(value, str)})
        yield from endpoint_secrets(self.options.url, self.options.headers)


class HttpSystem(System):
    def __init__(self, options: HttpOptions, plan: Plan, limiter: Limiter) -> None:
        from steelyard.systems.http_request import RequestTemplate  # Jinja is slow to import

        self._options = options
        self._masker = plan.masker
        self._wanted = wanted_fields(plan)
        self._request = RequestTemplate(options)
        written = {name: text for name in _PICKED if (text := getattr(options, name))}
        self._paths = {name: JsonPath(text, f"system.http.{name}") for name, text in written.items()}
        self._retrier = Retrier(limiter, retries=options.retries, timeout=plan.suite.system.timeout or DEFAULT_TIMEOUT)
        self._transport = Transport("the system", plan.environment.values, plan.suite.folder, plan.masker.text)
        self._logins = _netrc_logins(plan.environment.values.get("NETRC"))
        self._receiver: Receiver | None = None

    def traced(self, options: TraceOptions) -> System:
        from steelyard.systems.traces.receiver import OTLP_PORT, Receiver

        self._receiver = Receiver(options.port or OTLP_PORT, options.wait)
        return self

    async def answer(self, case: Case) -> Output:
        if self._receiver:
            return await self._receiver.answer_traced(lambda inbox: self._ask(case, inbox))
        return await self._ask(case)

    async def _ask(self, case: Case, inbox: "Inbox | None" = None) -> Output:
        request = self._request.fill(case)
        self._transport.open(request.url)
        success = await self._retrier.call(lambda: self._send(request, inbox))
        reply = success.value
        output = timed(self._read(reply) if isinstance(reply, str) else self._join(reply), success.latency)
        if output.error is None:
            current_ledger().calls.append(
                Call(output.model, output.tokens, output.cost, output.latency, success.retries)
            )
        return output

    def question(self, case: Case) -> object:
        # A store may hold answers to such requests from a release that did not fill them in. They are not replayed.
        return [case.to_json()] if self._request.has_text_templates else case.to_json()

    async def aclose(self) -> None:
        await self._transport.aclose()
        if self._receiver:
            await self._receiver.aclose()

    async def _send(self, request: "Request", inbox: "Inbox | None") -> str | list[Event]:
        headers = self._login(request) | request.headers | ({"traceparent": inbox.traceparent()} if inbox else {})
        kind, done, path = self._options.stream, self._options.done, self._options.output
        stream = Stream(kind, done, self._start_of, plain=not path) if kind else None
        response = await self._transport.send(
            self._options.method,
            request.url,
            headers,
            request.body,
            on_stream=None if stream else refuse_stream,
            on_chunk=stream.arrived if stream else None,
        )
        text = response.text
        if response.status >= 300:
            raise status_error(response.status, response.headers, f"HTTP {response.status}: {self._start_of(text)}")
        if stream:
            return stream.events(response.body)
        refuse_stream(text, response.content_type)
        return text.removeprefix("\ufeff")

    def _login(self, request: "Request") -> dict[str, str]:
        """The login that .netrc has for this very host, unless the suite gives one."""
        if not self._logins or any(name.lower() == "authorization" for name in request.headers):
            return {}
        address = urlsplit(request.url)
        login = self._logins.get(address.hostname or "") if address.username is None else None
        return {"Authorization": f"Basic {login}"} if login else {}

    def _read(self, text: str) -> Output:
        if not self._paths:
            return read_reply(text, self._wanted)
        try:
            reply = json.loads(text)
        except ValueError:
            raise SampleError(f"the reply is not JSON: {self._start_of(text)}") from None
        self._refuse_failed(reply)
        fields = read_reply(text, self._wanted).to_json() if self._paths.keys().isdisjoint(_ANSWERS) else {}
        fields |= {name: _picked(name, path, reply) for name, path in self._paths.items()}
        for name in _ANSWERS:
            if (path := self._paths.get(name)) and fields[name] is None:
                raise SampleError(f"the reply has nothing at {path.text}: {self._start_of(text)}")
        if path := self._paths.get("context"):
            fields["context"] = _texts_at(path, reply)
        return read_output(fields)

    def _refuse_failed(self, reply: Any) -> None:
        """A path picks the answer, and must not leave behind what says that it is none."""
        is_the_answer = any(re.match(r"\$\W+error\b", path.text) for path in self._paths.values())
        if (error := dig(reply, "error")) and not is_the_answer:
            raise SampleError(self._start_of(as_text(error)))
        if is_reply(reply) and (reason := next((why for why in reasons_in(reply) if not is_whole(why)), None)):
            raise SampleError(f"the reply was cut short: the model stopped with the reason `{self._start_of(reason)}`")

    def _join(self, events: list[Event]) -> Output:
        pieces = answer_pieces(events, self._paths, self._options.done, self._start_of)
        fields: dict[str, Any] = {"output": "".join(piece for piece, _ in pieces)}
        if first := next((event for piece, event in pieces if piece), None):
            fields["stream"] = {"first_token": round(first.seconds, 6)}
        for name, path in self._paths.items():
            for event in events if name != "output" else ():
                if name == "context":
                    if (texts := _texts_at(path, event.value)) is not None:
                        fields.setdefault(name, []).extend(texts)
                elif (value := path.first(event.value)) is not None:
                    fields[name] = value
        return read_output(fields)

    def _start_of(self, text: str) -> str:
        return self._masker.text(text)[:300]  # masked first, since half a key would not be recognised


def _picked(name: str, path: JsonPath, reply: Any) -> Any:
    """What the path finds. Several matches are pieces of one text, amounts to add up, or items of one list."""
    found = [value for value in path.all(without_thoughts(reply) if name == "output" else reply) if value is not None]
    if name == "messages" and found:
        return [message for value in found for message in listed(value)]
    if len(found) < 2:
        return next(iter(found), None)
    if name == "output" and all(isinstance(value, str) for value in found):
        return "".join(found)
    if name in ("tokens", "cost") and all(type(value) in (int, float) for value in found):
        return sum(found)
    return found[0] if name == "model" else found


def _texts_in(body: object) -> Iterator[str]:
    if isinstance(body, dict | list):
        for part in [*body, *body.values()] if isinstance(body, dict) else body:
            yield from _texts_in(part)
    elif isinstance(body, str):
        yield body


def _netrc_logins(path: str | None) -> dict[str, str]:
    """By host, as the Basic scheme sends them. The `default` entry would go to any host, so it is never looked up."""
    try:
        hosts = netrc.netrc(path).hosts
    except (OSError, ValueError, netrc.NetrcParseError):
        return {}
    return {host: b64encode(f"{user}:{password}".encode()).decode() for host, (user, _, password) in hosts.items()}


def _texts_at(path: JsonPath, reply: Any) -> list[str] | None:
    """None where the reply has no such list, which is not the same as an empty one."""
    found = [value for value in path.all(reply) if value is not None]
    if len(found) == 1 and isinstance(found[0], list):
        found = found[0]
    elif not found and not JsonPath(re.split(r"\[[*?]|\.\*", path.text)[0], "system.http.context").all(reply):
        return None
    return [as_text(value) for value in found]
