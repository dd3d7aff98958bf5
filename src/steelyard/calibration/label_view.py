"""What a labeller is shown of one output: all that the judge saw, without the marks that fence it in for a model."""

from contextlib import suppress
from typing import Any

from steelyard.config.judges import JudgeCheck
from steelyard.core.case import Case, as_text
from steelyard.core.errors import SampleError
from steelyard.core.messages import Step, is_transcript, read_steps
from steelyard.core.output import Output
from steelyard.judges.judge import question_of, sees_every_turn
from steelyard.judges.media import media_for
from steelyard.judges.question import Material, Sections, gather, material_for, only

_LONGEST_IN_PROMPT = 300


def shown_to_labeller(check: JudgeCheck, case: Case, output: Output, *, with_media: bool = True) -> dict[str, Any]:
    read = output
    with suppress(SampleError):  # with nothing to extract, the whole output shows why
        read = check.part_of(output)
    question = question_of(check, check.name)
    every_turn = sees_every_turn(check)
    material = material_for(case, read, every_turn=every_turn, files=check.attachments)
    parts = only(material, {"input", *question.variables})
    shown: dict[str, Any] = {"id": case.id, "parts": parts}
    try:
        if with_media and check.attachments and (media := media_for(case, [output], parts)):
            shown["media"] = list(map(vars, media))
    except SampleError as error:
        shown["media_fault"] = f"Skip this one: {error}."
    if check.prompt:
        try:
            shown["prompt"] = question.fill(case, {name: _in_prompt(name, texts) for name, texts in parts.items()})
        except SampleError as error:
            shown["prompt"] = f"The judge was not asked: {error}"
    if "actions" in parts:
        parts["actions"] = [*map(as_text, read.actions or ["(none)"])]
    if every_turn and read.steps:
        shown["steps"] = [{"caption": step.caption, "body": step.body, "kind": step.kind} for step in read.steps]
    elif chat := _chat_before(case, read, material):
        shown["chat"] = [{"caption": step.caption, "body": step.body, "kind": step.kind} for step in chat]
    if "chat" in shown or ("steps" in shown and is_transcript(case.input)):
        parts.pop("input", None)  # it is among the steps
    if read.text != output.text:
        parts["whole_output"] = [output.text]
    shown["examples"] = [
        {
            "parts": gather(example.input, example.output, example.context, example.expected),
            "passes": example.label != check.negate,
            "reason": example.reason,
        }
        for example in check.examples
    ]
    return shown


def _chat_before(case: Case, output: Output, material: Material) -> list[Step]:
    """The turns that led up to the answer, where the judge's `input` is a chat."""
    steps = output.steps
    if len(material.get("input", ())) > 1 or (steps and output.conversation):
        last = max((place for place, step in enumerate(steps) if step.kind == "assistant"), default=None)
        asked = [] if is_transcript(case.input) else gather(case.labelled().input, "", None, None).get("input", [])
        opening = [Step("user", text) for text in asked if text not in (step.body for step in steps)]
        return [*opening, *steps[:last]]
    return read_steps(asked_in_chat) if is_transcript(asked_in_chat := case.labelled().input) else []


def _in_prompt(name: str, texts: list[str]) -> Sections:
    """A long part would bury the question, so the prompt points to where it is shown."""
    if sum(map(len, texts)) <= _LONGEST_IN_PROMPT:
        return Sections(texts)
    return Sections([f"[the {name}, shown below]"])
