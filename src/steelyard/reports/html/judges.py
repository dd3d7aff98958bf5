"""The pages of `calibrate` and `pairwise`."""

from collections.abc import Iterator, Sequence
from functools import partial

from steelyard.analysis.calibration.pairwise import Choice, JudgedPair, PairwiseResult
from steelyard.analysis.calibration.result import LONGEST_SHOWN, CalibrationResult, Disagreement, GivenLabel
from steelyard.core.messages import Step
from steelyard.reports import calibration_sentences as sentences
from steelyard.reports.html.entries import (
    LEFT_OUT,
    Block,
    Entry,
    ShownOutput,
    block,
    passages,
    preview,
    shown,
    shown_steps,
)
from steelyard.reports.html.page import render
from steelyard.reports.html.pictures import Pictures
from steelyard.reports.negated import as_labelled

_SAID = {True: "pass", False: "fail", None: "error"}


def calibration_page(result: CalibrationResult) -> str:
    result = as_labelled(result)
    return "".join(
        render(
            "calibration.html",
            result=result,
            entries=_outputs(result),
            advice=[
                *filter(None, [sentences.since_last(result), sentences.holdout(result)]),
                *sentences.advice(result),
            ],
            ceiling=sentences.ceiling(result),
            compared=sentences.judges_compared(result),
            about_comparison=list(sentences.about_comparison(result)),
            longest_text=LONGEST_SHOWN,
        )
    )


def pairwise_page(result: PairwiseResult) -> str:
    entries = map(partial(_pair, Pictures(confined=False)), result.pairs)
    return "".join(
        render(
            "pairwise.html", result=result, entries=entries, chance=sentences.chance(result), longest_text=LONGEST_SHOWN
        )
    )


def _outputs(result: CalibrationResult) -> Iterator[Entry]:
    """Each listed output once, with the filters that it falls under."""
    pictures, wrong = Pictures(confined=False), [*result.disagreements, *result.unjudged]
    listed = [*wrong, *(found for found in result.to_settle if found not in wrong)]
    listed += [found for found in result.noted if found not in result.to_settle]
    for place, found in enumerate(listed):
        kind = "errors" if found.verdict is None else "alarms" if found.label else "misses"
        marks = {kind: place < len(wrong), "settle": found in result.to_settle}
        marks["noted"] = found.label == found.verdict and found in result.noted
        entry = _output(found)
        entry["marks"] = {mark: [] for mark in marks if marks[mark]}
        entry["pictures"] = [pictures.of(each, at_fault=marks[kind]) for each in found.attachments]
        yield entry


def _output(found: Disagreement) -> Entry:
    blocks = [_input(found.input, found.chat)]
    if found.context is not None:
        blocks.append(passages("Context", found.context))
    if found.expected is not None:
        blocks.append(block("Expected", found.expected))
    if found.actions is not None:
        blocks.append(passages("Actions", found.actions))
    labels = list(map(_label, found.labels or [GivenLabel(by=found.labelled_by, label=found.label)]))
    opinions: list[Block] = [
        *_beside_steps("Answer", found.output, found.steps),
        {"title": "Label" if len(labels) == 1 else "Labels", "texts": labels},
        {"title": "Judge", "texts": [(_SAID[found.verdict], shown(found.reason))]},
    ]
    answer = _answer(found.output) | shown_steps(found.steps) | {"blocks": opinions}
    return {
        "id": found.id,
        "preview": preview(found.output),
        "tags": found.tags,
        "blocks": blocks,
        "sides": [{"title": "Output", "answers": [answer]}],
    }


def _label(given: GivenLabel) -> tuple[str, str]:
    who = f"{'settled ' * given.settles}by {given.by or 'someone unnamed'}"
    return _SAID[given.label], shown(f"{who}: {given.note}" if given.note else who)


def _input(text: str, chat: Sequence[Step]) -> Block:
    if not chat:
        return block("Input", text)
    return {"title": "Input", "texts": [(shown(step.caption), shown(step.body)) for step in chat]}


def _beside_steps(title: str, answer: str, steps: Sequence[Step]) -> list[Block]:
    """A transcript is drawn in place of the answer, so an answer that it does not hold gets a block."""
    return [block(title, answer)] if steps and answer and answer not in (step.text for step in steps) else []


def _pair(pictures: Pictures, pair: JudgedPair) -> Entry:
    opinions = [_choice("A shown first", pair.a_first), _choice("B shown first", pair.b_first)]
    if pair.outcome == "tie" and pair.a_first.winner is None:
        opinions = [block("Judge", pair.a_first.reason)]
    marks: dict[str, list[str]] = {pair.outcome: []}
    if pair.label:
        opinions.append(block("Label", f"{pair.label.upper()} is better"))
        if {pair.a_first.winner, pair.b_first.winner} - {pair.label, None}:
            marks["against"] = []
    blocks = [_input(pair.input, pair.chat)]
    if pair.expected is not None:
        blocks.append(block("Expected", pair.expected))
    a, b = [pair.a], [pair.b]
    a_steps, b_steps = pair.steps.get("a", []), pair.steps.get("b", [])
    for name in ("context", "actions"):
        title, of_a, of_b = name.capitalize(), getattr(pair.evidence["a"], name), getattr(pair.evidence["b"], name)
        if of_a == of_b:
            blocks += [] if of_a is None else [passages(title, of_a)]
        elif pair.steps:
            blocks += [passages(f"{title} of {side}", of) for side, of in (("A", of_a), ("B", of_b)) if of is not None]
        else:  # as part of each answer, its differences are marked
            a.append(_listed(title, of_a))
            b.append(_listed(title, of_b))
    opinions[:0] = _beside_steps("Answer of A", pair.a, a_steps) + _beside_steps("Answer of B", pair.b, b_steps)
    return {
        "id": pair.id,
        "preview": preview(pair.chat[-1].body if pair.chat else pair.input),
        "tags": pair.tags,
        "marks": marks,
        "blocks": blocks,
        "pictures": [pictures.of(each, at_fault=pair.outcome != "tie") for each in pair.attachments],
        "sides": [
            {"title": "A", "answers": [_answer(*a) | shown_steps(a_steps)]},
            {"title": "B", "answers": [_answer(*b) | shown_steps(b_steps) | {"blocks": opinions}]},
        ],
    }


def _answer(*parts: str) -> ShownOutput:
    """Its texts were cut when the result was made, and say so."""
    text = "\n\n".join(map(shown, parts))
    return {"text": text, "clipped": LEFT_OUT in text}


def _listed(title: str, texts: list[str] | None) -> str:
    lines = [f"{number}. {text}" for number, text in enumerate(texts or (), 1)]
    return "\n".join([f"{title}:", *(lines or ["(not recorded)" if texts is None else "(none)"])])


def _choice(order: str, choice: Choice) -> Block:
    picked = f"picks {choice.winner.upper()}" if choice.winner else "error"
    return {"title": order, "texts": [(picked, shown(choice.reason))]}
