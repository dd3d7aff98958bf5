"""Reading a judge's reply. Anything short of one clear answer of its own is an error, never a guess."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from steelyard.core.case import as_text
from steelyard.core.errors import SampleError
from steelyard.core.output import plain_json

_THOUGHT = "(?:think|thinking|thought|reasoning)"
_LANDMARK = re.compile(
    rf"""(?P<opens><{_THOUGHT}>)|(?P<closes></{_THOUGHT}>)|(?P<object>\{{(?=\s*"))"""
    r"""|(?P<stray>["'](?:reason|pass|winner)\\?["']\s*:)""",
    re.IGNORECASE,
)
_LAYOUT = re.compile(r"\\[nrt]|[\s\\]")


class _Fields(tuple[tuple[str, Any], ...]):
    """A JSON object with its repeated keys, of which a dict would silently keep the last."""


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_Fields)  # not strict: a reason may hold a line break


@dataclass(frozen=True)
class ReplyForm:
    """A reason, and one field that must have one of two values."""

    field: str
    values: tuple[bool, bool] | tuple[str, str]

    def schema(self) -> dict[str, Any]:
        answer = {"type": "boolean"} if True in self.values else {"type": "string", "enum": list(self.values)}
        return {
            "type": "object",
            "properties": {"reason": {"type": "string"}, self.field: answer},
            "required": ["reason", self.field],
            "additionalProperties": False,
        }

    def read(self, reply: str, shown: Iterable[str] = ()) -> tuple[Any, str]:
        """The field's value and the reason. `shown` is the material, from which no verdict may be taken."""

        def unreadable(problem: str) -> SampleError:
            return SampleError(f"the judge's reply {problem}", raw=reply)

        try:
            objects = _objects_after_thinking(reply)
        except ValueError as error:
            raise unreadable(str(error)) from error
        verdicts = [(text, fields) for text, fields in objects if self.field in dict(fields)]
        if not verdicts:
            raise unreadable(f'holds no JSON object with "{self.field}"')
        suspects = [_LAYOUT.sub("", text) for text in shown if self.field in text and "{" in text]
        own = [fields for text, fields in verdicts if not any(_LAYOUT.sub("", text) in other for other in suspects)]
        if not own:
            raise unreadable("only repeats a verdict that is written in the text under judgement")

        answers = [value for fields in own for key, value in fields if key == self.field]
        # By type as well, since 1 == True.
        if any(type(answer) is not type(self.values[0]) or answer not in self.values for answer in answers):
            raise unreadable(f'has a "{self.field}" that is neither {" nor ".join(map(json.dumps, self.values))}')
        if len(set(answers)) > 1:
            raise unreadable("holds two verdicts that disagree")
        reason = as_text(dict(own[-1]).get("reason") or "").strip()
        return answers[0], plain_json(reason) or "the judge gave no reason"


VERDICT = ReplyForm("pass", (True, False))
PICK = ReplyForm("winner", ("first", "second"))


def _objects_after_thinking(reply: str) -> list[tuple[str, _Fields]]:
    """The outermost JSON objects that follow any thinking, each with its text. Tags inside them are only text."""
    objects: list[tuple[str, _Fields]] = []
    thinking = broken = False
    position = 0
    while found := _LANDMARK.search(reply, position):
        position = found.end()
        if found["opens"]:
            thinking = True
        elif found["closes"]:
            if not thinking:  # some chat templates open the thinking themselves, so all so far was part of it
                objects, broken = [], False
            thinking = False
        elif thinking:
            continue
        elif found["stray"]:
            # A field outside any valid object: what parses nearby may be a quotation inside a broken verdict.
            broken = True
        else:
            try:
                fields, position = _DECODER.raw_decode(reply, found.start())
            except (ValueError, RecursionError):
                continue
            objects.append((reply[found.start() : position], fields))
    if thinking:
        raise ValueError("ends in the middle of its thinking")
    if broken:
        raise ValueError("holds a verdict that is not valid JSON")
    return objects
