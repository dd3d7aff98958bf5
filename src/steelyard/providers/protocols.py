"""The chat protocols: how each wants a request, which dialect its reply is in, and how errors are worded."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from steelyard.core.errors import SteelyardError
from steelyard.core.messages import read_call
from steelyard.formats import anthropic, openai
from steelyard.formats.media import url_of
from steelyard.formats.parts import Ending, dig

Json = dict[str, Any]

_ANTHROPIC_VERSION = "2026-10-21"
_ANTHROPIC_MAX_TOKENS = 16_000  # it has no default, and thinking counts toward it
LOWEST_MAX_TOKENS = 4096  # which every model allows
ANTHROPIC_TOOL_KEYS = ("input_examples", "allowed_callers", "defer_loading", "eager_input_streaming")
"""Options of a tool that only Anthropic is sent."""


@dataclass(frozen=True)
class ChatProtocol:
    path: str
    headers: dict[str, str]
    conversation: Callable[[list[Json]], Json]
    schema_fields: Callable[[Json], Json]
    tool: Callable[[Json], Json]
    ending: Callable[[object], Ending | None]
    """None for a body that is no reply in this protocol."""
    request: Callable[[Json], Json] = dict
    """The body as it is sent, once the user's `params` are in it."""


def takes_temperature(headers: Mapping[str, str]) -> bool:
    """Anthropic's API has had none since this version."""
    versions = [value for name, value in headers.items() if name.lower() == "anthropic-version"]
    return not versions or versions[0] < "2026-10-21"


def _openai_schema(schema: Json) -> Json:
    # Strict mode refuses a schema with optional or additional properties.
    optional = {*schema.get("properties", ())} - {*schema.get("required", ())}
    strict = schema.get("additionalProperties") is False and not optional
    wanted = {"name": "reply", "schema": schema, "strict": strict}
    return {"response_format": {"type": "json_schema", "json_schema": wanted}}


def _anthropic_conversation(messages: list[Json]) -> Json:
    """Anthropic takes instructions beside the messages, not among them."""
    turns, instructions = [], []
    for message in messages:
        if message.get("role") not in ("system", "developer"):
            turns.append(_turn(message))
        elif content := message.get("content"):
            instructions.append(content)
    body: Json = {"messages": turns, "max_tokens": _ANTHROPIC_MAX_TOKENS}
    if any(not isinstance(content, str) for content in instructions):
        body["system"] = [block for content in instructions for block in _blocks(content)]
    elif instructions:
        body["system"] = "\n\n".join(instructions)
    return body


def _turn(message: Json) -> Json:
    """A message in OpenAI's form becomes Anthropic's, which joins the turns that one role takes in a row."""
    content = message.get("content")
    content = list(map(_block, content)) if isinstance(content, list) else content
    if message.get("role") == "tool":
        result = {"type": "tool_result", "tool_use_id": message.get("tool_call_id"), "content": content or ""}
        return {"role": "user", "content": [result]}
    if isinstance(calls := message.get("tool_calls"), list) and calls and all(isinstance(call, dict) for call in calls):
        uses = [
            {"type": "tool_use", "id": call.get("id"), "name": step.tool, "input": step.arguments or {}}
            for call, step in zip(calls, map(read_call, calls), strict=True)
        ]
        return {"role": message.get("role"), "content": [*(_blocks(content) if content else ()), *uses]}
    return {"role": message.get("role"), "content": message.get("refusal") or "" if content is None else content}


def _block(part: Any) -> Any:
    """An image or a PDF in OpenAI's form becomes Anthropic's. All else stays as it was written."""
    if dig(part, "type") not in ("image_url", "file") or not (url := url_of(part)):
        return part
    head, _, data = url.partition(";base64,")
    inline = {"type": "base64", "media_type": head.removeprefix("data:"), "data": data}
    source = inline if url.startswith("data:") else {"type": "url", "url": url}
    return {"type": "document" if part["type"] == "file" else "image", "source": source}


def _blocks(content: object) -> list[object]:
    return content if isinstance(content, list) else [{"type": "text", "text": content}]


def _anthropic_schema(schema: Json) -> Json:
    return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}


def _anthropic_tool(tool: Json) -> Json:
    return {"input_schema" if key == "parameters" else key: value for key, value in tool.items()}


def _openai_tool(tool: Json) -> Json:
    if "type" in tool:
        raise SteelyardError(
            f"the tool '{tool['name']}' is of Anthropic's type {tool['type']}, so it needs `provider: anthropic`"
        )
    return {
        "type": "function",
        "function": {key: value for key, value in tool.items() if key not in ANTHROPIC_TOOL_KEYS},
    }


OPENAI = ChatProtocol(
    "/chat/completions",
    {},
    lambda messages: {"messages": messages},
    _openai_schema,
    _openai_tool,
    openai.chat_ending,
)
ANTHROPIC = ChatProtocol(
    "/v1/messages",
    {"anthropic-version": _ANTHROPIC_VERSION},
    _anthropic_conversation,
    _anthropic_schema,
    _anthropic_tool,
    anthropic.ending,
)


Cause = Literal["quota", "key", "model", "retired"]

_QUOTA = re.compile(
    r"insufficient_quota|billing_(?:error|hard_limit)|credit balance is too low|specified (?:workspace )?API usage"
    r"|spend_limit_(?:reached|exceeded)",
    re.I,
)
_KEY = re.compile(r"invalid_api_key|authentication_error|API key (?:not valid|expired)|incorrect API key", re.I)
_MODEL = re.compile(
    r"model_not_found|(?:invalid|unknown|not a valid)[ _]model|\bmodel(?: \S+)? (?:does not exist|not exist|not found)",
    re.I,
)
_RETIRED = re.compile(
    r"model_?(?:decommissioned|deprecated|retired)|\bmodel(?: version)?(?: \S+)? (?:has been|has|was|is) "
    r"(?:deprecated|retired|decommissioned|shut down|no longer available|reached the end of its life)",
    re.I,
)
_FILTERED = re.compile(r"\b(?:content_filter|content_policy_violation)\b")
_ONLY_RESPONSES = re.compile(r"(?:only \w+ (?:in|on|via|with)|use) (?:the )?(?:/?v1/responses|Responses API)", re.I)
_MODERATED = re.compile(r"moderation|flagged|content[ _](?:policy|filter)|guardrail", re.I)
_UNSUPPORTED = re.compile(
    r"unsupported|not supported|unrecognized|unknown|unexpected|not permitted|instead|deprecated", re.I
)


@dataclass(frozen=True)
class ErrorReply:
    status: int
    message: str
    labels: str
    """The codes and the name of the parameter at fault, where the endpoint gives them."""

    @classmethod
    def read(cls, status: int, body: object, text: str) -> Self:
        """`body` is `text` parsed, or None where that is not JSON."""
        error = _first(body)
        in_choice = dig(_first(dig(error, "choices")), "error")  # where OpenRouter puts a fault that came late
        error = _first(dig(error, "error") or in_choice or dig(error, "detail") or error)
        message = error if isinstance(error, str) else dig(error, "message") or dig(error, "msg") or text
        labels = " ".join(str(dig(error, name) or "") for name in ("code", "type", "param", "loc"))
        labels += f" {dig(error, 'details', 'error_code') or ''} {dig(error, 'metadata', 'limit_source') or ''}"
        if status == 200 and type(code := dig(error, "code")) is int:  # a gateway passing on a later fault
            status = code
        if status == 402 and "in_flight_budget" in labels:  # OpenRouter's credit is only held by calls under way
            status = 429
        return cls(status, " ".join(str(message).split()), labels)

    def lasting_cause(self) -> Cause | None:
        """What is wrong, if every other call would meet it too."""
        if self.status >= 500:
            return None
        if self.status == 402 or self._says(_QUOTA):
            return "quota"
        if self._says(_RETIRED):
            return "retired"
        if self._says(_MODEL) or self.status == 404:
            return "model"
        if self.status == 401 or self._says(_KEY) or (self.status == 403 and not self._says(_MODERATED)):
            return "key"
        return None

    def names(self, pattern: str) -> bool:
        """Whether it finds fault with a parameter that the pattern matches."""
        return self.status in (400, 422, 500, 501) and self._says(re.compile(pattern, re.I))

    def does_not_know(self, parameter: str) -> bool:
        """Whether it refuses the parameter itself, and not merely its value."""
        return self.names(rf"\b{re.escape(parameter)}\b") and self._says(_UNSUPPORTED)

    @property
    def is_blocked(self) -> bool:
        """Whether a content filter stopped this prompt. The codes decide, since a message may quote the prompt."""
        moderated = (self.status == 403 or "invalid_prompt" in self.labels) and "flagged" in self.message
        return self.status in (400, 403) and (moderated or bool(_FILTERED.search(self.labels)))

    @property
    def wants_responses(self) -> bool:
        return self.status in (400, 404) and self._says(_ONLY_RESPONSES)

    @property
    def is_oversized(self) -> bool:
        """OpenAI answers 429 to one request that is above the limit for a whole minute. Waiting cannot help it."""
        return self.status == 429 and self.message.lower().startswith("request too large")

    def _says(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(f"{self.labels} {self.message}"))


def _first(value: object) -> object:
    return value[0] if value and isinstance(value, list) else value
