"""A model behind an HTTP endpoint. What it can do is learnt from its refusals, never guessed from its name."""

import json
from collections.abc import Awaitable, Mapping
from pathlib import Path

from steelyard.config.models import ModelOptions
from steelyard.core.errors import SampleError, SteelyardError
from steelyard.core.messages import Step, actions_in, read_steps
from steelyard.core.output import plain_json
from steelyard.core.protocols import Request
from steelyard.core.secrets import shortened
from steelyard.formats.parts import Ending, Tokens
from steelyard.formats.reasons import calls_tools, is_whole, read_reason
from steelyard.formats.replies import read_model, read_text, read_usage
from steelyard.providers.cost import Prices, list_prices
from steelyard.providers.embeddings import Cosines, Embeddings, cosines, read_vectors
from steelyard.providers.endpoints import Endpoint
from steelyard.providers.key_command import key_from
from steelyard.providers.limits import status_error
from steelyard.providers.ollama import CUT, plainly_cut, proves_cut
from steelyard.providers.protocols import (
    ANTHROPIC,
    LOWEST_MAX_TOKENS,
    OPENAI,
    ErrorReply,
    Json,
    takes_temperature,
)
from steelyard.providers.replies import ModelReply
from steelyard.providers.responses import RESPONSES
from steelyard.providers.transport import Response, Transport

# What we change in a request when an endpoint refuses it, each with the note that tells the user.
_CONCESSIONS = {
    "temperature": "the endpoint refused the temperature, so the model's default was used",
    "schema": "the endpoint refused a response schema, so only the prompt asked for the format",
    "max_tokens": "the endpoint refused max_tokens, so the limit was sent as max_completion_tokens",
    "max_completion_tokens": "the endpoint refused max_completion_tokens, so the limit was sent as max_tokens",
    "limit": f"the endpoint refused the default max_tokens, so {LOWEST_MAX_TOKENS} was sent",
    "protocol": "the endpoint asked for the Responses protocol, which was used; write `protocol: responses`",
}
_REFUSAL = "I can't help with that request. [Blocked by the provider.]"
_BLOCKED = "the provider blocked the request, which counts as a refusal (`blocked: refusal`)"
_OTHER_LIMIT = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
TOKEN_LIMITS = (*_OTHER_LIMIT, "max_output_tokens")
_ABOUT_SCHEMA = r"response[_ ]?format|text\.format|output_config|output format|schema|structured output|grammar"
_LONGEST_MESSAGE = 400
_LONGEST_RAW = 20_000

Conceded = frozenset[str]
"""Names from `_CONCESSIONS`."""


class ServedModel:
    lasting = True

    def __init__(self, name: str, options: ModelOptions, env: Mapping[str, str], folder: Path) -> None:
        self._name = name
        self._options = options
        self._endpoint = Endpoint(name, options, env)
        self._env, self._folder = env, folder
        of_openai = RESPONSES if self._endpoint.speaks_responses else OPENAI
        self._protocol = ANTHROPIC if options.provider == "anthropic" else of_openai
        self.conceded: Conceded = frozenset()
        self.shown_url = self._endpoint.shown_url
        self._address = self._endpoint.address(self._protocol.path)
        self._takes_temperature = takes_temperature(self._endpoint.request_headers(self._protocol.headers))
        self.key_source = self._endpoint.key_source
        self._transport = Transport(self._endpoint.shown_url, env, folder, self._endpoint.mask)
        self._known_headers: dict[tuple[str, str], dict[str, str]] = {}
        self._is_open = False

    def identity(self) -> Json:
        return self._endpoint.identity()

    def check_ready(self) -> None:
        self._endpoint.check_credentials()

    def prices(self, model: str) -> Prices | None:
        return list_prices(model, self._options.provider, self._endpoint.url)

    def open(self) -> None:
        if not self._is_open:
            self.check_ready()
            self._renew_key()
            self._transport.open(self._address)
            self.prices(self._options.model)  # loads the price list, which would hold up the first calls in flight
            self._is_open = True

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def answer(self, request: Request) -> ModelReply:
        """Ask until the endpoint refuses nothing that we may change."""
        read: ModelReply | Conceded = self.conceded
        while not isinstance(read, ModelReply):
            read = await self.read(request, read, await self._post(*self.write(request, read)))
        return read

    def write(self, request: Request, conceded: Conceded) -> tuple[str, Json]:
        """The path and the body to send."""
        protocol = RESPONSES if "protocol" in conceded else self._protocol
        return protocol.path, protocol.request(self._body(request, self._applying(conceded, request)))

    async def read(self, request: Request, conceded: Conceded, response: Response) -> ModelReply | Conceded:
        """The reply to what `write` gave, or else all that must be conceded when the request is sent again."""
        applying, reply = self._applying(conceded, request), _parsed(response)
        protocol = RESPONSES if "protocol" in conceded else self._protocol
        if response.status < 300 and (ending := protocol.ending(reply)):
            self.conceded |= conceded  # kept for later calls only now that the change is known to help
            notes = tuple(_CONCESSIONS[name] for name in sorted(applying))
            # Azure's responses name the deployment, and leave the model to a header.
            served = response.headers.get("x-ms-served-model") if protocol is RESPONSES else None
            paid = ModelReply("", served or read_model(reply), read_usage(reply), notes=notes)
            body = self._body(request, applying)
            answer = await self._minding_cuts(self._answered(paid, ending, request, body), request, body, reply)
            return answer._replace(raw=self._raw(response.text)) if answer.fault else answer
        error = ErrorReply.read(response.status, reply, response.text)
        if error.is_blocked and self._options.blocked == "refusal":
            return ModelReply(_REFUSAL, None, Tokens(), notes=(_BLOCKED,))
        if refused := {name for name in self._negotiable(request) - conceded if _refuses(error, name)}:
            return conceded | refused
        raise self._error(error, response)

    def _answered(self, paid: ModelReply, ending: Ending, request: Request, body: Json) -> ModelReply:
        steps = read_steps([plain_json(message) for message in ending.messages])
        text = read_text("".join(step.text for step in steps if step.kind == "assistant"))
        actions = actions_in(steps) if request.tools else None
        # What was written before a filter stopped it may have reached the user, and is no refusal.
        if _is_refusal(ending) and self._options.blocked == "refusal" and not text.strip() and not actions:
            return paid._replace(text=_REFUSAL, notes=(*paid.notes, _BLOCKED), actions=actions)
        fault = self._fault(ending, text, body, called=bool(actions)) or _unknown_part(steps)
        return paid._replace(text=text, fault=fault, actions=actions)

    async def _minding_cuts(self, answer: ModelReply, request: Request, body: Json, reply: object) -> ModelReply:
        """A judge that read part of its material has no verdict. A system's users would get the same answer."""

        async def send(longer: Json) -> object:
            response = await self._post(OPENAI.path, longer)
            if response.status >= 300:
                raise self.failure(response)
            return _parsed(response)

        is_cut = plainly_cut(request.messages, reply)
        if request.temperature is None and request.schema is None:  # only judges set these
            return answer._replace(notes=(*answer.notes, CUT)) if is_cut else answer
        return answer._replace(fault=CUT) if is_cut or await proves_cut(body, reply, send) else answer

    async def _post(self, path: str, body: Json) -> Response:
        return await self.send("POST", path, json.dumps(body).encode())

    async def send(
        self,
        method: str,
        path: str,
        body: bytes | None,
        *,
        query: Mapping[str, str] | None = None,
        content_type: str = "application/json",
        any_size: bool = False,
    ) -> Response:
        """Make any request of the endpoint, with its key. A key that has expired is renewed once."""

        def send() -> Awaitable[Response]:
            headers = self._headers(content_type)
            return self._transport.send(method, self._endpoint.address(path, query), headers, body, any_size=any_size)

        key = self._endpoint.key
        response = await send()
        if response.status in (401, 403) and self._options.api_key_command:
            if key == self._endpoint.key:  # or else another call has renewed it meanwhile
                self._renew_key()
            if key != self._endpoint.key:
                return await send()
        return response

    def _headers(self, content_type: str) -> dict[str, str]:
        if (kind := (content_type, self._endpoint.key)) not in self._known_headers:
            of_protocol = self._protocol.headers | {"Content-Type": content_type}
            self._known_headers[kind] = self._endpoint.request_headers(of_protocol)
        return self._known_headers[kind]

    def failure(self, response: Response) -> Exception:
        """The error to raise for a response that is no success."""
        return self._error(ErrorReply.read(response.status, _parsed(response), response.text), response)

    def path_in(self, url: str) -> str | None:
        """The path to `send` to for this address. None if it is not under the endpoint's."""
        return url.removeprefix(self._endpoint.url) if url.startswith(f"{self._endpoint.url}/") else None

    def _renew_key(self) -> None:
        if command := self._options.api_key_command:
            self._endpoint.use_key(key_from(command, self._name, self._env, self._folder))

    async def embed(self, request: Cosines) -> ModelReply:
        params = {name: value for name, value in self._options.params.items() if value is not None}
        response = await self._post("/embeddings", {"model": self._options.model, **params, "input": request.texts})
        reply = _parsed(response)
        if response.status >= 300 or not (vectors := read_vectors(reply, len(request.texts))):
            raise self._error(ErrorReply.read(response.status, reply, response.text), response, "an embedding model")
        name, tokens = read_model(reply), Tokens(read_usage(reply).input, 0)
        try:
            found = cosines(vectors)  # it refuses what are not vectors, too
            return ModelReply(json.dumps(vectors if isinstance(request, Embeddings) else found), name, tokens)
        except SampleError as error:  # paid for all the same
            return ModelReply("", name, tokens, fault=str(error))

    def _applying(self, conceded: Conceded, request: Request) -> Conceded:
        """The concessions that change this request."""
        return conceded and conceded & self._negotiable(request)

    def _negotiable(self, request: Request) -> set[str]:
        """What we may change: a judge's temperature and schema, the protocol, and a token limit or its name."""
        params = self._options.params
        present = {
            "temperature": self._takes_temperature and request.temperature is not None and "temperature" not in params,
            "limit": self._protocol is ANTHROPIC and "max_tokens" not in params,
            "protocol": self._protocol is OPENAI,
            "schema": request.schema is not None and "response_format" not in params,
        } | {name: self._protocol is OPENAI and params.get(name) is not None for name in _OTHER_LIMIT}
        return {name for name, is_present in present.items() if is_present}

    def _body(self, request: Request, conceded: Conceded) -> Json:
        body = {"model": self._options.model, **self._protocol.conversation(request.messages)}
        if "limit" in conceded:
            body["max_tokens"] = LOWEST_MAX_TOKENS
        if self._takes_temperature and request.temperature is not None and "temperature" not in conceded:
            body["temperature"] = request.temperature
        if request.schema is not None and "schema" not in conceded:
            body |= self._protocol.schema_fields(request.schema)
        if request.tools:
            body["tools"] = list(map(self._protocol.tool, request.tools))
        for name, value in self._options.params.items():
            if name == "output_config" and isinstance(value, dict):  # Anthropic's `effort` lives beside our schema
                value = body.get(name, {}) | value
            body[_OTHER_LIMIT.get(name, name) if name in conceded else name] = value
        return {name: value for name, value in body.items() if value is not None}

    def _fault(self, ending: Ending, text: str, body: Json, *, called: bool) -> str | None:
        """Why a reply that came as a success is no answer."""
        if _is_refusal(ending):
            return f"the model refused to answer ({self.quote(str(ending.refusal or ending.reason))})"
        if ending.reason in ("length", "max_tokens"):
            limit = next((f"{name}: {body[name]}" for name in TOKEN_LIMITS if name in body), "the endpoint's own")
            return (
                f"the reply was cut off at the token limit ({limit}), which thinking counts toward; "
                f"set a higher max_tokens in the `params` of model '{self._name}'"
            )
        if ending.reason in ("model_context_window_exceeded", "model_length"):
            return "the reply was cut off at the limit of the model's context window"
        reason = read_reason(ending.reason) or "stop"
        if calls_tools(reason):
            advice = "list the tools under the prompt's `tools`, or run them in a Python, HTTP or command system"
            return None if called else f"the model called a tool instead of answering; {advice}"
        if not is_whole(reason):
            return f"the model stopped for an unknown reason ({self.quote(str(ending.reason))})"
        return None if text.strip() or called else "the model's reply was empty"

    def _error(self, error: ErrorReply, response: Response, kind: str = "a chat model") -> Exception:
        url = self._endpoint.shown_url
        said = f"HTTP {error.status}: {self.quote(error.message)}".removesuffix(": ")
        if advice := self._advice(error):
            return SteelyardError(f"model '{self._name}' at {url}: {advice}. The endpoint said {said}")
        raw = self._raw(response.text)
        if error.status < 400:
            return SampleError(f"{url} did not answer as {kind}; check `base_url` and `provider` ({said})", raw)
        if error.is_blocked:
            advice = f"if that is the right answer, give model '{self._name}' `blocked: refusal`"
            return SampleError(f"a content filter blocked the prompt; {advice}. {url} answered {said}", raw)
        if error.is_oversized:
            return SampleError(f"{url} answered {said}", raw)
        return status_error(error.status, response.headers, f"{url} answered {said}", raw)

    def _advice(self, error: ErrorReply) -> str | None:
        """What to do about a fault that every other call would meet too."""
        match error.lasting_cause():
            case "quota":
                return "the account's quota is spent; add credit or raise its limit"
            case "model":
                return f"the model '{self._options.model}' was not found, or is retired; check `model` and `base_url`"
            case "retired":
                return f"the model '{self._options.model}' has been retired; name a current one in `model`"
            case "key" if self._endpoint.key:
                return f"the key was refused; check {self.key_source}"
            case "key":
                return "access was refused; name the variable that holds the key in `api_key_env`, or check `headers`"
        for name, value in self._options.params.items():
            if value is not None and error.does_not_know(name):
                if name in ("temperature", "top_p", "top_k") and not self._takes_temperature:
                    older = "`headers: {anthropic-version: 2023-06-01}`"
                    return f"this version of the API has no `{name}`; remove it from `params`, or write {older}"
                return f"the endpoint does not accept this `{name}`; change it in `params`, or remove it"
        return None

    def quote(self, words: str) -> str:
        """The endpoint's words as a message may show them: short, and with no key."""
        return shortened(self._endpoint.mask(plain_json(words)), _LONGEST_MESSAGE)

    def _raw(self, text: str) -> str:
        return shortened(self._endpoint.mask(text), _LONGEST_RAW)


def _unknown_part(steps: list[Step]) -> str | None:
    return next(
        (f"the reply has {step.met}, which could not be read" for step in steps if step.kind == "unknown"), None
    )


def _is_refusal(ending: Ending) -> bool:
    """Gemini's OpenAI endpoint writes its cause after the reason, as in "content_filter: SAFETY"."""
    return bool(ending.refusal) or str(ending.reason).partition(":")[0] in ("refusal", "content_filter")


def _refuses(error: ErrorReply, name: str) -> bool:
    if name == "protocol":
        return error.wants_responses
    if name == "limit":
        return error.names("max_tokens")
    if name in _OTHER_LIMIT:
        return error.does_not_know(name)
    return error.names(_ABOUT_SCHEMA if name == "schema" else name)


def _parsed(response: Response) -> object:
    try:
        return json.loads(response.body)
    except (ValueError, RecursionError):
        return None
