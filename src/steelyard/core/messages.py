"""A transcript's messages, in any provider's form, read as steps: who said what, each tool call and each result."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeGuard

from steelyard.core.case import as_text
from steelyard.core.errors import SampleError
from steelyard.core.hashes import normalized, short_digest
from steelyard.core.media import media_label
from steelyard.core.personal import mask_customer
from steelyard.formats.media import is_media
from steelyard.formats.messages import is_message, read_message, read_part
from steelyard.formats.openai import read_listed_call
from steelyard.formats.parts import Part

Message = dict[str, Any]
UNREAD_CALL: Message = {"name": None, "arguments": None}
"""Stands in `actions` for what could be any call. Its `unread`, if it has one, names what was met."""

_BRIEF_RESULT, _BRIEF_WORDS = 300, 2000


@dataclass(frozen=True, slots=True)
class Step:
    kind: str
    """`user`, `assistant` or `system` for words; `call` or `result` for a tool.

    `unknown` is a part that was not understood, which could be words or a call. `cut` follows words that broke off.
    """
    text: str = ""
    tool: str | None = None
    arguments: Any = None
    """Of a call. They are decoded, unless they are not valid JSON."""
    failed: bool = False
    """Of a call: it ended in an error, or was denied. In `actions`, such a call has an `error` that is not empty.

    It was still attempted, so it counts against a check that forbids it, and not for one that wants it.
    """
    met: str = field(default="", compare=False)
    """Names what was not understood."""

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
    return isinstance(value, list) and all(isinstance(one, dict) for one in value) and any(map(is_message, value))


def read_steps(messages: Sequence[Message]) -> list[Step]:
    """Reads every dialect in `formats/`. A call that could not be read has no `tool`."""
    transcript, was_piece = _Transcript(), False
    for said in map(read_message, messages):
        transcript.is_open = was_piece and said.is_piece
        for part in said.parts or [Part("text", "")] * bool(said.role):
            transcript.add(said.role or "assistant", part)
        was_piece = said.is_piece
    return transcript.steps


def actions_in(steps: Sequence[Step]) -> list[str | dict[str, Any]]:
    """The calls. A result shows that a call was made, even where the transcript has lost the call."""
    actions: list[str | dict[str, Any]] = []
    called, unanswered = set(), 0
    for step in steps:
        if step.kind in ("call", "unknown"):
            called.add(step.tool)
            unanswered += 1
            actions.append(_action(step))
        elif step.kind == "result":
            is_lost = not unanswered if step.tool is None else step.tool not in called
            if is_lost:
                actions.append(_action(replace(step, met="a tool's result without its call")))
            unanswered = max(unanswered - (not is_lost), 0)
    return actions


def _action(step: Step) -> Message:
    if step.tool is None:
        return unread_call(step.met)
    return {"name": step.tool, "arguments": step.arguments} | ({"error": True} if step.failed else {})


def unread_call(met: str) -> Message:
    return UNREAD_CALL | {"unread": met}


def refuse_unread(*actions: str | Message) -> None:
    """Raise SampleError if one of these entries of `actions` stands for something that was not understood."""
    for action in actions:
        if isinstance(action, dict) and action.items() >= UNREAD_CALL.items():
            met = action.get("unread") or "a turn's `messages`"
            raise SampleError(
                f"the tool calls are not known, because this could not be read: {met}. "
                "Record them in a form that the manual lists, or give `actions` yourself"
            )


def last_answer(steps: Sequence[Step]) -> str:
    """The assistant's last words. An agent that stopped at a tool's result has none, whatever it said before."""
    return next((step.text for step in reversed(_last_reply(steps)) if step.kind == "assistant"), "")


def known_answer(steps: Sequence[Step]) -> str | None:
    """The last answer, or None if it is in doubt."""
    return None if doubt_about_answer(steps) else last_answer(steps)


def doubt_about_answer(steps: Sequence[Step]) -> str | None:
    """What was met that leaves the last answer unknown."""
    reply = _last_reply(steps)
    doubts = (step for step in reply if step.kind == "unknown" or (step.kind == "cut" and step is reply[-1]))
    return next((step.met for step in doubts), None)


def unknown_answer(met: str) -> SampleError:
    return SampleError(f"the answer is not known, because of {met}. Mend the cause, or give `output` yourself")


def _last_reply(steps: Sequence[Step]) -> list[Step]:
    """All that the assistant did after it last heard from the user or a tool."""
    reply: list[Step] = []
    for step in reversed(steps):
        if step.kind == "result" or (step.kind == "user" and reply):
            break
        if step.kind not in ("user", "system"):
            reply.append(step)
    return reply[::-1]


def has_reply(steps: Sequence[Step]) -> bool:
    return any(step.kind in ("assistant", "call", "unknown", "cut") for step in steps)


def read_call(entry: str | Message) -> Step:
    """A tool's name, `{name, arguments}`, or a call as a provider gives it. `tool` is None if it names none."""
    if isinstance(entry, str):
        return Step("call", tool=entry)
    call = read_listed_call(entry)
    return Step("call", tool=call.tool, arguments=call.value, failed=call.failed)


class _Transcript:
    """Steps as they are gathered. Pieces of text are joined, and each result is tied to its call."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.is_open = False
        """Whether more words belong to the last step."""
        self._after_media = False
        self._waiting: list[tuple[int, Part]] = []
        """The calls that have no result yet, each with its place in `steps`."""
        self._tools: dict[str | None, str | None] = {}
        """By the id of every call so far."""

    def add(self, role: str, part: Part) -> None:
        if part.kind == "call":
            self._waiting.append((len(self.steps), part))
            self._tools[part.id] = part.tool
            self.steps.append(Step("call", part.met, part.tool, part.value, part.failed, part.met))
        elif part.kind == "result":
            self._add_result(part)
        elif part.kind == "cut" or (part.kind == "unknown" and role == "assistant"):
            self.steps.append(Step(part.kind, part.met if part.value is None else as_text(part.value), met=part.met))
        else:
            self._add_words(role, part)

    def _add_words(self, role: str, part: Part) -> None:
        words, stands_apart = _words(part), part.kind != "text"
        if self.is_open and self.steps[-1].kind == role:
            earlier = self.steps.pop().text
            # A model's text is split anywhere, as at a citation. A person's parts are paragraphs.
            is_seamless = not (earlier and words) or (role == "assistant" and not (stands_apart or self._after_media))
            words = earlier + ("" if is_seamless else "\n") + words
        elif not words and self.is_open:
            return
        self.steps.append(Step(role, words))
        self.is_open, self._after_media = True, stands_apart

    def _add_result(self, result: Part) -> None:
        by_id = [pair for pair in self._waiting if result.id and pair[1].id == result.id]
        by_name = [
            pair for pair in self._waiting if not (result.id and pair[1].id) and result.tool in (None, pair[1].tool)
        ]
        tool = (self._tools.get(result.id) if result.id else None) or result.tool
        if answered := next(iter(by_id or by_name), None):
            self._waiting.remove(answered)
            if result.failed:
                self.steps[answered[0]] = replace(self.steps[answered[0]], failed=True)
        text = _result_text(result.value)
        self.steps.append(Step("result", f"(error) {text}" if result.failed else text, tool, failed=result.failed))


def _result_text(content: Any) -> str:
    content = [content] if is_media(content) else content
    if not isinstance(content, list) or not all(is_media(b) or (isinstance(b, dict) and "type" in b) for b in content):
        return "" if content is None else as_text(content)
    # A source is no part of an answer, but it is what a tool returned.
    return "\n".join(
        "".join(_words(p) for p in read_part(b) if p.kind in ("text", "media")) or as_text(b) for b in content
    )


def _words(part: Part) -> str:
    return media_label(part.value) if part.kind == "media" else as_text(part.value)
