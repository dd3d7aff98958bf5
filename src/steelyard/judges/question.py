"""One question to a model, with the texts under judgement set apart so that they cannot pose as the prompt."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import jinja2
import jinja2.meta
from pydantic import JsonValue

from steelyard.core.case import Case, as_text
from steelyard.core.errors import SampleError, SteelyardError
from steelyard.core.hashes import digest
from steelyard.core.media import media_label
from steelyard.core.messages import Step, is_transcript
from steelyard.core.output import Output
from steelyard.core.protocols import Request
from steelyard.formats.media import is_media
from steelyard.judges.media import Shown, with_labels, with_media
from steelyard.judges.replies import ReplyForm
from steelyard.providers.model import Model, Models
from steelyard.providers.templates import Template, case_variables

Material = dict[str, list[str]]
"""The texts of each named part, such as the output or the passages of the context. An absent part has no entry."""


class Sections(tuple[str, ...]):
    """One part of the material as a template sees it: it prints whole, or loops passage by passage."""

    def __str__(self) -> str:
        return "\n".join(self)


def material_for(case: Case, output: Output, *, every_turn: bool = False, files: bool = False) -> Material:
    """All that a judge could be shown. What was really retrieved counts before the case's context.

    With `every_turn`, a transcript is the output. Without, the output is its last answer, and the rest led up to it.
    With `files`, the judge is shown the attachments, and those are the context where there is no other.
    """
    steps = output.steps
    context = case.context if output.context is None else output.context
    if context is None and not every_turn:
        context = [step.text for step in steps if step.kind == "result"] or None
    if context is None and files and not every_turn:
        context = [attachment.label for attachment in case.attachments] or None
    material = gather(case.labelled().input, output.text, context, case.expected)
    if output.actions is not None:
        material["actions"] = [as_text(list(output.actions))]
    # A section for each step, so that the words of one cannot pose as another's.
    if steps and every_turn:
        material["output"] = list(map(str, steps))
    elif steps and (output.conversation or sum(step.kind == "user" for step in steps) > 1):
        asked = () if is_transcript(case.input) else material.get("input", ())  # a chat is among the steps
        material["input"] = [*asked, *map(str, _before_last_answer(steps))]
    material["output"] = list(map(with_labels, material["output"]))
    return material


def _before_last_answer(steps: list[Step]) -> list[Step]:
    return steps[: max((place for place, step in enumerate(steps) if step.kind == "assistant"), default=None)]


def gather(asked: JsonValue, output: str, context: list[str] | None, expected: JsonValue) -> Material:
    """The parts that there are, in the order in which a judge reads them."""
    parts = {
        "input": None if asked is None else [_legible(asked)],
        "context": None if context is None else context or [""],
        "expected": None if expected is None else [as_text(expected)],
        "output": [output],
    }
    return {name: texts for name, texts in parts.items() if texts is not None}


def only(material: Material, names: Iterable[str]) -> Material:
    wanted = set(names)
    return {name: texts for name, texts in material.items() if name in wanted}


def require(material: Material, part: str | None) -> None:
    if part == "context" and part not in material:
        raise SampleError("neither the output nor the case has a `context`; if nothing was retrieved, record []")
    if part and part not in material:
        raise SampleError(f"the case has no `{part}`")


def enclose(material: Material) -> dict[str, Sections]:
    """Each text, unaltered, between tags that no text can close.

    The tags' mark is a hash of the texts: none of them can hold it, and the same material always gives the same
    prompt, which can therefore be cached.
    """
    mark = digest(material)[:16]
    return {
        name: Sections(f"<{name}-{mark}>\n{text}\n</{name}-{mark}>" for text in texts)
        for name, texts in material.items()
    }


def _legible(value: JsonValue) -> str:
    """A chat as its turns and an object as its fields, so that their texts are read without JSON's escapes."""
    if isinstance(value, list) and value:
        turns = [turn for turn in value if isinstance(turn, dict) and "role" in turn]
        if len(turns) == len(value):
            return "\n\n".join(map(_turn, turns))
        if any(map(is_media, value)):  # one message's parts
            return "\n".join(map(_part, value))
    if isinstance(value, dict) and value:
        return "\n".join(f"{name}: {as_text(field)}" for name, field in value.items())
    return as_text(value)


def _turn(message: Mapping[str, JsonValue]) -> str:
    content = message.get("content") or []
    said = [_part(part) for part in (content if isinstance(content, list) else [content])]
    if rest := {key: value for key, value in message.items() if key not in ("role", "content") and value is not None}:
        said.append(as_text(dict(rest)))  # such as the tools that it called
    return f"{message['role']}: " + "\n".join(said)


def _part(part: JsonValue) -> str:
    if isinstance(part, dict) and is_media(part):
        return media_label(part)
    if isinstance(part, dict) and isinstance(inner := part.get("content"), list) and any(map(is_media, inner)):
        return as_text(part | {"content": "\n".join(map(_part, inner))})  # a tool's result
    return as_text(part["text"] if isinstance(part, dict) and "text" in part else part)


_PARTS = (
    "input",
    "context",
    "expected",
    "actions",
    "first_context",
    "first_actions",
    "second_context",
    "second_actions",
)
_ABSENT = dict.fromkeys(_PARTS)  # so that a template can ask `{% if context %}`


@lru_cache(maxsize=64)  # every case may bring a judge of its own
def _compile(source: str, name: str) -> tuple[Template, frozenset[str]]:
    template = Template(source, name)
    return template, frozenset(jinja2.meta.find_undeclared_variables(jinja2.Environment().parse(source)))


class Question:
    def __init__(self, source: str, name: str, *, system: str, form: ReplyForm, words: Mapping[str, Any]) -> None:
        """`source` is the template, `name` what messages call it, and `words` its variables that never change."""
        self._template, self.variables = _compile(source, name)
        self._name = name
        self._system = system
        self._form = form
        self._schema = form.schema()
        self._words = dict(words)

    def fill(self, case: Case, sections: Mapping[str, Sections]) -> str:
        return self._template.render(case, case_variables(case.labelled()) | _ABSENT | self._words | dict(sections))

    async def put(self, model: Model, case: Case, material: Material, media: Sequence[Shown] = ()) -> tuple[Any, str]:
        """The model's answer and its reason."""
        material = only(material, self.variables)
        sections = enclose(material)
        prompt = self.fill(case, sections)
        if "output" in sections and str(sections["output"]) not in prompt:
            raise SampleError(f"{self._name} leaves out or alters the output of case '{case.id}'; use {{{{ output }}}}")
        messages: list[dict[str, Any]] = [
            {"role": "system", "content": self._system},
            {"role": "user", "content": with_media(prompt, media)},
        ]
        shown = [text for texts in material.values() for text in texts]
        request = Request(messages=messages, temperature=0, schema=self._schema)
        opening = min((prompt.partition(each[0])[0] for each in sections.values() if each), key=len, default="")
        return await model.ask(request, lambda reply: self._form.read(reply, shown), opening=opening)


def chat_model(models: Models, name: str, job: str) -> Model:
    """A model that can be asked a question, which a local one cannot."""
    if models.options(name).provider == "local":
        raise SteelyardError(f"the local model '{name}' cannot {job}. Name a language model as the `model` for that.")
    return models.get(name)
