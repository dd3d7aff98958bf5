"""A model endpoint on loopback that speaks OpenAI's and Anthropic's protocols, and misbehaves on request.

    with LlmServer(lambda body: "Paris" if "France" in body.text else Status(500)) as server:
        project.suite(models={"main": server.options()}, ...)
        ...
        assert server.requests[0]["model"] == "stub"

`respond` is a reply, or a function from the request's body to one. A reply is text, a dict (written out as JSON text,
as a judge would), or one of Answer, Status, Drop and Stall. Each request has a thread, so the function may sleep.
"""

import contextlib
import json
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from steelyard.core.protocols import Request


class Body(dict):
    """A request's JSON, with its `path`, its `headers` (names in lower case) and all its messages as one `text`."""

    path: str
    headers: dict

    @property
    def text(self):
        parts = [self.get("system"), *(message.get("content") for message in self.get("messages", []))]
        blocks = [block for part in parts if part for block in (part if isinstance(part, list) else [{"text": part}])]
        return "\n".join(str(block.get("text", "")) for block in blocks)

    @property
    def is_anthropic(self):
        return self.path.partition("?")[0].endswith("/messages")


@dataclass
class Answer:
    """A 200 in the protocol of the request. `finish` is OpenAI's word, and is translated for Anthropic."""

    text: str | None = ""
    model: str | None = None
    finish: str | None = "stop"
    input_tokens: int = 20
    """Those in `cached_tokens` included."""
    output_tokens: int = 10
    cached_tokens: int = 0
    message: dict = field(default_factory=dict)
    """More fields for OpenAI's message, such as `refusal`."""

    def openai(self, model):
        message = {"role": "assistant", "content": self.text, **self.message}
        return {
            "id": "1",
            "object": "chat.completion",
            "created": 1,
            "model": self.model or model,
            "choices": [{"index": 0, "message": message, "finish_reason": self.finish}],
            "usage": {
                "prompt_tokens": self.input_tokens,
                "completion_tokens": self.output_tokens,
                "total_tokens": self.input_tokens + self.output_tokens,
                "prompt_tokens_details": {"cached_tokens": self.cached_tokens},
            },
        }

    def anthropic(self, model):
        reasons = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal", "tool_calls": "tool_use"}
        return {
            "id": "1",
            "type": "message",
            "role": "assistant",
            "model": self.model or model,
            "content": [{"type": "text", "text": self.text}] if self.text else [],
            "stop_reason": reasons.get(self.finish, self.finish),
            "usage": {
                "input_tokens": self.input_tokens - self.cached_tokens,
                "cache_read_input_tokens": self.cached_tokens,
                "output_tokens": self.output_tokens,
            },
        }


@dataclass
class Status:
    """Exactly this response. A body of text or bytes is sent as it is, anything else as JSON."""

    code: int
    body: object = field(default_factory=lambda: {"error": {"message": "scripted fault"}})
    headers: dict = field(default_factory=dict)


@dataclass
class Drop:
    """Close the connection without a word."""


@dataclass
class Stall:
    """Say nothing for this long, or until the server stops; then close the connection."""

    seconds: float = 600


def error(status, message, **fields):
    """An error as both protocols write it: `error(429, "Spent.", code="insufficient_quota")`."""
    return Status(status, {"error": {"message": message, **fields}})


def question(text="Hello?", **wishes):
    return Request(messages=[{"role": "user", "content": text}], **wishes)


def verdict(passed, reason="because"):
    """A judge's reply."""
    return json.dumps({"reason": reason, "pass": passed})


def in_turn(*replies):
    """Respond with each reply once, and with the last one from then on."""
    waiting = iter(replies)
    return lambda body: next(waiting, replies[-1])


class LlmServer:
    def __init__(self, respond="ok", tls=None):
        self.respond = respond
        self.requests = []
        self.most_at_once = 0
        self._at_once = 0
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.anthropic_url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.anthropic_url}/v1"

    def options(self, provider="openai", **more):
        """An entry of a suite's `models:` that points here."""
        url = self.anthropic_url if provider == "anthropic" else self.url
        return {"provider": provider, "model": "stub", "base_url": url, **more}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._server.shutdown()
        self._server.server_close()

    def _response(self, body):
        """The Status to send, or None to hang up."""
        with self._lock:
            self.requests.append(body)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            reply = self.respond(body) if callable(self.respond) else self.respond
        finally:
            with self._lock:
                self._at_once -= 1
        if isinstance(reply, Stall):
            self._stopped.wait(reply.seconds)
        if isinstance(reply, Stall | Drop):
            return None
        if isinstance(reply, str | dict):
            reply = Answer(reply if isinstance(reply, str) else json.dumps(reply))
        if isinstance(reply, Answer):
            return Status(200, (reply.anthropic if body.is_anthropic else reply.openai)(body.get("model")))
        return reply


class _Server(ThreadingHTTPServer):
    request_queue_size = socket.SOMAXCONN


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):  # clients time out and get killed on purpose
            super().handle()

    def do_POST(self):
        length = int(self.headers["content-length"])
        if len(data := self.rfile.read(length)) < length:
            raise ConnectionError
        body = Body(json.loads(data))
        body.path, body.headers = self.path, {name.lower(): value for name, value in self.headers.items()}
        self.reply(self.server.owner._response(body))

    def reply(self, response):
        if response is None:
            self.close_connection = True
            return
        is_json = not isinstance(response.body, str | bytes)
        content = json.dumps(response.body) if is_json else response.body
        content = content.encode() if isinstance(content, str) else content
        headers = {"content-type": "application/json" if is_json else "text/html", "content-length": len(content)}
        self.send_response(response.code)
        for name, value in (headers | response.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
