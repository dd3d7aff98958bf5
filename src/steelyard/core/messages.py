"""A transcript's messages, in any provider's form, read as steps: who said what, each tool call and each result."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

from steelyard.core.case import as_text
from steelyard.core.errors import SampleError
from steelyard.core.hashes import no_constant, normalized, short_digest
from steelyard.core.media import is_media, media_label
from steelyard.core.personal import mask_customer

Message = dict[str, Any]
UNREAD_CALL: Message = {"name": None, "arguments": None}

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system", "function": "tool"}
_LANGCHAIN_TYPES = ("human", "ai", "system", "tool")
_BRIEF_RESULT, _BRIEF_WORDS = 300, 2000
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_WRAPPED = {
    **dict.fromkeys(("functionCall", "function_call", "toolUse"), "tool_use"),
    **dict.fromkeys(("functionResponse", "function_response", "toolResult"), "tool_result"),
}
"""Gemini and Bedrock give a block no type, and put it under one of these keys."""
_OF_A_CALL = re.compile(r"(tool|function)[-_]?(call|use|invocation|request)s?$|^tool-|-tool$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Step:
    kind: str
    """`user`, `assistant` or `system` for words; `call` or `result` for a tool."""
    text: str = ""
    tool: str | None = None
    arguments: Any = None
    """Of a call. They are decoded, unless they are not valid JSON."""
    failed: bool = False
    """Of a call: it ended in an error, or was denied. In `actions`, such a call has an `error` that is not empty.

    It was still attempted, so it counts against a check that forbids it, and not for one that wants it.
    """

    @property
    def caption(self) -> str:
        if self.kind == "call":
            return f"assistant calls {self.tool or 'a tool'}"
        return f"{self.tool or 'the tool'} returns" if self.kind == "result" else self.kind

    @property
    def body(self) -> str:
        return self.text if self.arguments is None else as_text(self.arguments)

    @property
    def act(self) -> str:
        """The same for two steps that did the same, in whatever words."""
        return short_digest([self.kind, self.tool, normalized(self.arguments)])

    def brief(self) -> "Step":
        """The step as a baseline keeps it: with customers' details masked, and cut, as a result can be pages long."""
        most = _BRIEF_RESULT if self.kind == "result" else _BRIEF_WORDS
        text = mask_customer(self.text[: most + _BRIEF_WORDS])  # before the cut, which could leave half an address
        text = text if len(text) <= most else text[: most - 1] + "…"
        return replace(self, text=text, arguments=mask_customer(self.arguments))

    def __str__(self) -> str:
        return f"{self.caption}: {self.body}"


def is_transcript(value: object) -> TypeGuard[list[Message]]:
    return isinstance(value, list) and bool(value) and all(isinstance(one, dict) and _role(one) for one in value)


def read_steps(messages: Sequence[Message]) -> list[Step]:
    """Reads the forms of OpenAI, Anthropic, Gemini, Bedrock, LangChain and the AI SDK. Other calls have no `tool`."""
    tools: dict[str, str | None] = {}  # by the call's id, which is all that a result may have
    return [step for message in messages for step in _steps(message, tools)]


def actions_in(steps: Sequence[Step]) -> list[str | dict[str, Any]]:
    """A result shows that a call was made, even where the transcript has lost the call."""
    actions: list[str | dict[str, Any]] = []
    called, unanswered = set(), 0
    for step in steps:
        if step.kind == "call":
            called.add(step.tool)
            unanswered += 1
            actions.append({"name": step.tool, "arguments": step.arguments})
        elif step.kind == "result":
            if not unanswered and (step.tool is None or step.tool not in called):
                actions.append({"name": step.tool, "arguments": None})
            unanswered = max(unanswered - 1, 0)
    return actions


def last_answer(steps: Sequence[Step]) -> str:
    return next((step.text for step in reversed(steps) if step.kind == "assistant"), "")


def has_reply(steps: Sequence[Step]) -> bool:
    return any(step.kind in ("assistant", "call") for step in steps)


def read_call(entry: str | Message) -> Step:
    """A tool's name, `{name, arguments}`, or a call as a provider gives it. `tool` is None if it names none."""
    if isinstance(entry, str):
        return Step("call", tool=entry)
    call = next((entry[key] for key in ("function", "custom") if isinstance(entry.get(key), dict)), entry)
    arguments = next((call[key] for key in ("arguments", "input", "args", "kwargs") if key in call), None)
    name = call.get("name")
    tool = name if isinstance(name, str) else None
    return Step("call", tool=tool, arguments=_decoded(arguments), failed=bool(entry.get("error")))


def refuse_unread(action: str | Message) -> None:
    """Raise SampleError for an entry of `actions` that stands for something that was not understood."""
    if action == UNREAD_CALL:
        raise SampleError(
            "the transcript has a tool call that could not be read, or a result without its call. "
            "Return the messages whole, in OpenAI's or Anthropic's form, or give `actions` yourself"
        )


def _decoded(arguments: Any) -> Any:
    if not isinstance(arguments, str):
        return arguments
    try:
        return json.loads(arguments.strip() or "{}", parse_constant=no_constant)
    except (ValueError, RecursionError):
        return arguments


def _role(message: Message) -> str | None:
    kind = message.get("type")
    role = message.get("role") or (kind if kind in _LANGCHAIN_TYPES else None)
    if isinstance(role, str):
        return _ROLES.get(role.lower(), role.lower())
    return "assistant" if _is_call(message) or kind in _THOUGHTS else "tool" if _is_result(message) else None


def _is_call(block: Message) -> bool:
    return str(block.get("type")).endswith(("tool_use", "_call"))


def _is_result(block: Message) -> bool:
    return str(block.get("type")).endswith(("tool_result", "_call_output"))


def _steps(message: Message, tools: dict[str, str | None]) -> Iterator[Step]:
    role = _role(message) or ""
    content = message.get("content") or message.get("parts") or message.get("blocks") or message.get("refusal") or []
    blocks = [_typed(block) for block in (content if isinstance(content, list) else [content])]
    if role == "tool":
        results = [block for block in blocks if isinstance(block, dict) and _is_result(block)]
        yield from (_result(block, tools) for block in results or [message])
        return
    if message.get("type") in _THOUGHTS:
        return
    steps: list[Step] = []
    ids = []
    for block in [message] if _is_call(message) else blocks:
        if isinstance(block, dict) and _is_call(block):
            ids.append(block.get("id"))
            steps.append(_call(block, tools))
        elif isinstance(block, dict) and _is_result(block):
            steps.append(_result(block, tools))
        elif role == "assistant" and _hides_call(block):
            steps.append(Step("call", as_text(block)))
        elif words := _words(block):
            earlier = steps.pop().text + "\n" if steps and steps[-1].kind == role else ""
            steps.append(Step(role, earlier + words))
    for call in _listed_calls(message):
        if call.get("id") is None or call["id"] not in ids:  # LangChain lists Anthropic's blocks a second time
            steps.append(_call(call, tools))
    if role == "assistant" and all(step.kind != "call" for step in steps):
        parts = message.get("parts") if message.get("content") else None  # some forms have both
        places = message, message.get("additional_kwargs"), *(parts if isinstance(parts, list) else ())
        steps += [Step("call", as_text(place)) for place in places if _hides_call(place)]
    yield from steps or [Step(role)]


def _typed(block: Any) -> Any:
    """A call or a result of Gemini, Bedrock or the AI SDK, in Anthropic's form."""
    if not isinstance(block, dict):
        return block
    if (kind := block.get("type")) in ("tool-call", "tool-result"):
        inner, kind = block, "tool_use" if kind == "tool-call" else "tool_result"
    elif kind is None and (key := next((key for key in _WRAPPED if isinstance(block.get(key), dict)), None)):
        inner, kind = block[key], _WRAPPED[key]
    else:
        return block
    id = inner.get("toolUseId") or inner.get("toolCallId") or inner.get("id")
    result = next((inner[key] for key in ("response", "result", "output", "content") if key in inner), None)
    name = inner.get("toolName") or inner.get("name")
    return inner | {"type": kind, "name": name, "id": id, "tool_use_id": id, "content": result}


def _hides_call(value: Any) -> bool:
    """Whether it seems to hold a call in a form that is not read. To pass over it would say that none was made."""
    if not isinstance(value, dict):
        return False
    names = value.get("type"), value.get("block_type"), *(key for key, item in value.items() if item)
    return any(isinstance(name, str) and _OF_A_CALL.search(name) for name in names)


def _listed_calls(message: Message) -> Iterator[Message]:
    for key in ("tool_calls", "toolCalls", "invalid_tool_calls", "function_call"):
        calls = message.get(key) or []
        yield from (call if isinstance(call, dict) else {} for call in (calls if isinstance(calls, list) else [calls]))


def _call(block: Message, tools: dict[str, str | None]) -> Step:
    # A provider's own tools, such as `web_search_call`, are named by their type.
    is_built_in = _is_call(block) and block["type"] not in ("function_call", "tool_call", "tool_use")
    step = read_call({"name": block["type"].removesuffix("_call")} | block if is_built_in else block)
    tools[str(block.get("call_id") or block.get("id"))] = step.tool
    return step


def _result(block: Message, tools: dict[str, str | None]) -> Step:
    called = block.get("tool_call_id") or block.get("tool_use_id") or block.get("call_id")
    name = block.get("name")
    content: Any = block.get("content", block.get("output"))
    content = [content] if is_media(content) else content
    is_blocks = isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content)
    text = "\n".join(map(_words, content)) if is_blocks else "" if content is None else as_text(content)
    tool = name if isinstance(name, str) else tools.get(str(called))
    return Step("result", f"(error) {text}" if block.get("is_error") else text, tool)


def _words(block: Any) -> str:
    if not isinstance(block, dict):
        return as_text(block)
    if block.get("type") in _THOUGHTS or block.get("thought") is True or "reasoningContent" in block:
        return ""
    if is_media(block):
        return media_label(block)
    return as_text(block.get("text", block.get("refusal", block)))
