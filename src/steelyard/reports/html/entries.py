"""What the case browser shows of one case. The pages build these; `assets/entry.js` draws them."""

import json
import re
from collections.abc import Sequence
from itertools import count
from typing import Any, TypedDict

from steelyard.core.case import Case, as_text
from steelyard.core.hashes import short_digest
from steelyard.core.messages import Step, is_transcript, read_call, read_steps
from steelyard.core.verdict import Status
from steelyard.core.words import one_line, printable
from steelyard.reports.html.pictures import Picture

LONGEST_TEXT = 20_000
LEFT_OUT = "characters are left out of this report"
# Right-to-left text needs these. The two overrides stay escapes, since they can make a text read as another.
_DIRECTION_MARKS = re.compile(r"([\u202a-\u202c\u2066-\u2069])")


class Block(TypedDict):
    """A titled list of texts, each with a caption, such as a message's role, that may be empty."""

    title: str
    texts: list[tuple[str, str]]


class ShownVerdict(TypedDict, total=False):
    check: str
    status: Status
    value: str
    reason: str
    raw: str
    calls: list[int]
    """Of a failure: the numbers of the calls that caused it."""
    missing: list[str]
    """Of a failure: the calls that it wanted."""


class ShownStep(TypedDict):
    kind: str
    caption: str
    text: str
    call: int | None
    """A call's number among the calls."""
    act: str
    """The same for two steps that did the same, whatever their `words`."""
    words: str


class ShownOutput(TypedDict, total=False):
    text: str
    steps: list[ShownStep]
    """A transcript, which is drawn in place of the text."""
    clipped: bool
    error: str
    score: str
    facts: str
    findings: list[ShownVerdict]
    marks: dict[str, list[str]]
    among: list[str]
    """Like `marks`, as for an entry, but of this repeat alone."""
    levels: dict[str, float]
    """How well it did on each measure on which its case moved. Higher is better."""
    blocks: list[Block]


class Side(TypedDict):
    title: str
    answers: list[ShownOutput]
    """One a repeat."""


class Entry(TypedDict, total=False):
    id: str
    preview: str
    note: str
    tags: list[str]
    checks: list[str]
    """Those that judged it, or tried to."""
    marks: dict[str, list[str]]
    """The filters that the case falls under, each with the checks that put it there."""
    among: list[str]
    """The named lists that hold it, such as a warning's cases."""
    moves: dict[str, tuple[float, float]]
    """How far it moved on each measure on which it broke or was fixed: without errors, and with them."""
    blocks: list[Block]
    pictures: list[Picture]
    sides: list[Side]
    """One, or two to set beside each other."""
    variants: bool
    """The sides are an experiment's variants, of which none came before another."""


def shown(value: Any) -> str:
    """Any value as text."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
    pieces = _DIRECTION_MARKS.split(without_middle(text, LONGEST_TEXT))
    return "".join(piece if place % 2 else printable(piece) for place, piece in enumerate(pieces))


def without_middle(text: str, longest: int) -> str:
    """A very long text keeps both ends, since an answer often ends with what matters. Mask secrets first."""
    extra, half = len(text) - longest, longest // 2
    return f"{text[:half]}\n[… {extra:,} {LEFT_OUT} …]\n{text[-half:]}" if extra > 0 else text


def answer(text: str) -> ShownOutput:
    return {"text": shown(text), "clipped": True} if len(text) > LONGEST_TEXT else {"text": shown(text)}


def shown_steps(steps: Sequence[Step]) -> ShownOutput:
    """To add to an answer. It is empty where there are no steps."""
    calls = count(1)
    drawn: list[ShownStep] = [
        {
            "kind": step.kind if step.kind in ("user", "assistant", "call", "result") else "system",
            "caption": shown(step.caption),
            "text": _body(step),
            "call": next(calls) if step.kind == "call" else None,
            "act": brief.act[:8],
            "words": short_digest(brief.text)[:8],
        }
        for step, brief in zip(steps, map(Step.brief, steps), strict=True)  # a baseline's steps are brief ones
    ]
    return {"steps": drawn} if drawn else {}


def _body(step: Step) -> str:
    if isinstance(step.arguments, dict):
        return shown("\n".join(f"{name}: {as_text(value)}" for name, value in step.arguments.items()))
    return shown(step.body)


def block(title: str, value: Any) -> Block:
    """A chat becomes its messages, and an object its fields."""
    if is_transcript(value):
        return {"title": title, "texts": [(shown(step.caption), _body(step)) for step in read_steps(value)]}
    if isinstance(value, dict) and value:
        return {"title": title, "texts": [(shown(name), shown(part)) for name, part in value.items()]}
    return {"title": title, "texts": [("", shown(value))]}


def passages(title: str, texts: list[str]) -> Block:
    return {"title": title, "texts": [(str(number), shown(text)) for number, text in enumerate(texts, 1)]}


def case_blocks(case: Case) -> list[Block]:
    metadata = dict(case.metadata)
    blocks = [block("Input", case.input)]
    if isinstance(calls := metadata.get("expected_actions"), list) and all(isinstance(c, str | dict) for c in calls):
        expected = map(read_call, metadata.pop("expected_actions"))
        blocks.append({"title": "Expected calls", "texts": [(shown(call.tool), _body(call)) for call in expected]})
    named = {"Expected": case.expected, "Reference": case.reference, "Metadata": metadata or None}
    if case.context is not None:
        blocks.append(passages("Context", case.context))
    return blocks + [block(title, value) for title, value in named.items() if value is not None]


def preview(value: Any) -> str:
    """An input in a line: of a chat, the last message, and of a conversation's script, the first."""
    if _is_chat(value):
        text = _said(value[0 if all(message["role"] == "user" for message in value) else -1])
    else:
        text = " · ".join(map(shown, value.values())) if isinstance(value, dict) else shown(value)
    return one_line(_DIRECTION_MARKS.sub("", text), 160)


def _is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(part, dict) and "role" in part for part in value)


def _said(message: dict[str, Any]) -> str:
    rest = {name: part for name, part in message.items() if name != "role"}
    return shown(rest["content"] if rest.keys() == {"content"} else rest)
