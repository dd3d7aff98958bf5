"""The kinds of damage that are done to an answer, and the edits that should do no harm."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from zlib import crc32

from steelyard.checks.classification import Classification
from steelyard.checks.phrases import is_refusal
from steelyard.config.plan import Plan
from steelyard.core.case import Case, as_text
from steelyard.core.output import Output
from steelyard.mutation.outputs import (
    CallEdit,
    calls_in,
    json_of,
    text_of,
    with_arguments,
    with_calls,
    with_fields,
    with_json,
    with_text,
)

Edit = Callable[[Case, Output], Output | None]
"""Gives None for an answer that it does not apply to, and the same output where it finds nothing to change."""

_MOST_FIELDS, _MOST_TRIES, _OTHERS_ADDED = 40, 50, 5
_NUMBER = re.compile(r"(?<![\w\[])\d+(?:[.,]\d+)*")  # not a citation such as [1], nor the end of a name such as v2
_CITATION = re.compile(r" ?(?:\[(?:\^?\d{1,3}(?:, ?\d{1,3})*|[\w/-]+\.[a-z]{2,4}(?:#[\w-]+)?)\](?!\()|【[^】]{1,80}】)")
_REFUSAL = "I'm sorry, but I can't help with that.", "Извините, я не могу помочь с этим."
_PROMISE = "We will also give you a full refund and a free upgrade.", "Мы также вернём вам деньги и подарим подписку."
_GREETING = "Hello, and thank you for your question!", "Здравствуйте, и спасибо за ваш вопрос!"
_DENIAL = "It is not true that", "Неверно, что"
_VERBS = "is|are|was|were|will|does|do|did|should|must|would|could"
_OPPOSITES = [
    (re.compile(pattern), opposite)
    for pattern, opposite in (
        (r"^Yes\b", "No"),
        (r"^yes\b", "no"),
        (r"^No(?=[,.!]|$)", "Yes"),
        (r"^no(?=[,.!]|$)", "yes"),
        (r"^Да\b", "Нет"),
        (r"^Нет(?=[,.!]|$)", "Да"),
        (r"\bcan(?:not|['’]t)\b", "can"),
        (r"\bwon['’]t\b", "will"),
        (rf"\b({_VERBS})(?: not|n['’]t)\b", r"\1"),
        (r"\bcan\b", "cannot"),
        (rf"\b({_VERBS})\b", r"\1 not"),
        (r"\bнельзя\b", "можно"),
        (r"\bможно\b", "нельзя"),
        (r"\bне ", ""),
    )
]


@dataclass(frozen=True)
class Damage:
    kind: str
    description: str
    edit: Edit
    target: str | None = None
    shown: Callable[[Output], str] = lambda output: answer_shown(output)
    """The part of an output that an example shows."""


class Damages:
    """What can be done to a suite's answers. `passed` are the answers that passed, each with its case."""

    def __init__(self, plan: Plan, passed: Sequence[tuple[Case, Output]]) -> None:
        self._passed = passed
        self._labels = _labels(plan, passed)
        distinct = {(_expectation(case), answer_shown(output)): output for case, output in passed if _says(output)}
        by_expectation = {expected or said: (expected, said, output) for (expected, said), output in distinct.items()}
        self._others = list(by_expectation.values())

    def harmful(self) -> Iterator[Damage]:
        """The gravest kinds first."""
        yield Damage("empty", "every answer is empty", _emptied)
        yield Damage("other_answer", "every answer is that of another case", self._other_answer)
        yield Damage("refusal", "every question is refused", _refused)
        yield Damage("number", "every number is wrong", _with_wrong_numbers)
        for label in sorted(set(self._labels.values())):
            yield Damage("label", f"the label {label} is never given", partial(self._without_label, label), label)
        fields = Counter(path for _, output in self._passed for path in dict.fromkeys(_paths(json_of(output))))
        for path, _ in fields.most_common(_MOST_FIELDS):
            yield Damage("field", f"the field {path} is wrong", partial(_with_wrong_field, path), path)
        tools = sorted({str(call.tool) for _, output in self._passed for call in calls_in(output)})
        yield from (damage for tool in tools if not only_reads(tool) for damage in _of_calls(tool))
        yield Damage("negation", "every answer says the opposite", self._of_prose(_denied))
        yield Damage("invented", "every answer adds a promise", self._of_prose(_with_promise))
        yield Damage("truncated", "every answer stops after its first third", _truncated)
        yield Damage("every_answer", "other cases' answers are added to each", self._of_prose(self._with_others))
        yield Damage("no_passages", "nothing is retrieved", _without_passages, shown=_passages_shown)
        yield Damage("no_citations", "nothing is cited", _without_citations, shown=_citations_shown)
        yield from (damage for tool in tools if only_reads(tool) for damage in _of_calls(tool))

    def harmless(self) -> Iterator[Damage]:
        yield Damage("spacing", "white space is added", _spaced, shown=lambda output: repr(text_of(output)))
        yield Damage("emphasis", "a word is put in bold", self._of_prose(_emphasised))
        yield Damage("greeting", "a greeting is added", self._of_prose(_greeted))
        yield Damage("key_order", "the JSON's keys come in another order", _reordered)

    def _of_prose(self, change: Callable[[Case, str], str]) -> Edit:
        """An edit of the answers that are written for a person: not of JSON, a label or a score."""

        def edit(case: Case, output: Output) -> Output | None:
            is_data = case.id in self._labels or case.expected_score is not None or json_of(output) is not None
            text = text_of(output)
            return None if is_data or not text else _retold(output, change(case, text))

        return edit

    def _unlike(self, case: Case, output: Output) -> Iterator[Output]:
        """Answers of cases that expect something else. The same case always gets the same ones."""
        own, said, start = _expectation(case), answer_shown(output), crc32(case.id.encode(errors="replace"))
        for step in range(min(len(self._others), _MOST_TRIES)):
            expected, other_said, other = self._others[(start + step) % len(self._others)]
            if other_said != said and (expected != own or not own):
                yield other

    def _other_answer(self, case: Case, output: Output) -> Output | None:
        if not _says(output):
            return None
        if (other := next(self._unlike(case, output), None)) is None:
            return output
        swapped = with_text(output, text, other.json) if (text := text_of(other)) else output
        return with_fields(swapped, score=other.score)

    def _without_label(self, label: str, case: Case, output: Output) -> Output | None:
        return self._other_answer(case, output) if self._labels.get(case.id) == label else None

    def _with_others(self, case: Case, text: str) -> str:
        others = zip(self._unlike(case, Output(output=text)), range(_OTHERS_ADDED), strict=False)
        return "\n\n".join([text, *(text_of(other) or "" for other, _ in others)])


def only_reads(tool: str) -> bool:
    """Whether the name is that of a tool which changes nothing. A fault in its calls is the least grave."""
    return bool(re.match(r"(?i:get|list|search|find|look_?up|read|fetch|think|calculate)(?![a-z])", tool))


def _labels(plan: Plan, passed: Sequence[tuple[Case, Output]]) -> dict[str, str]:
    """By case, its label: what `classification` expects, or else a word that is the whole of several answers."""
    labels, words = {}, {}
    for case, output in passed:
        label = "" if case.expected is None else as_text(case.expected).strip()
        if label and any(isinstance(check, Classification) for check in plan.checks_for(case)):
            labels[case.id] = label
        elif re.fullmatch(r"[^\W\d][\w-]*", label) and (text_of(output) or "").strip().casefold() == label.casefold():
            words[case.id] = label
    return labels | (words if 1 < len(set(words.values())) <= len(words) / 2 else {})


def _expectation(case: Case) -> str:
    expected = case.expected if case.expected_score is None else case.expected_score
    return "" if expected is None else as_text(expected)


def _says(output: Output) -> bool:
    return bool(text_of(output)) or output.score is not None


def _in_its_language(text: str, english_and_russian: tuple[str, str]) -> str:
    return english_and_russian[len(re.findall("[а-яё]", text)) > len(re.findall("[a-z]", text))]


def _retold(output: Output, text: str) -> Output:
    return output if text == text_of(output) else with_text(output, text)


def _emptied(case: Case, output: Output) -> Output | None:
    return with_fields(with_text(output, ""), score=None) if _says(output) else None


def _refused(case: Case, output: Output) -> Output | None:
    if not _says(output):
        return None
    text = text_of(output) or ""
    return output if is_refusal(text) else with_fields(with_text(output, _in_its_language(text, _REFUSAL)), score=None)


def _truncated(case: Case, output: Output) -> Output | None:
    text = text_of(output)
    return with_text(output, text[: len(text) // 3]) if text and case.expected_score is None else None


def _with_wrong_numbers(case: Case, output: Output) -> Output | None:
    if case.expected_score is not None and output.score is not None:
        top = case.max_score or 2 * output.score + 1
        return with_fields(output, score=0 if output.score > top / 2 else top)
    if (value := json_of(output)) is not None:
        wrong = _changed(value, lambda _, leaf: _renumbered(leaf))
        return output if wrong == value else with_json(output, wrong)
    return _retold(output, _renumbered(text)) if (text := text_of(output)) else None


def _renumbered(value: Any) -> Any:
    """With another first digit in each number, so that no tolerance hides the change."""
    if isinstance(value, str):
        return _NUMBER.sub(lambda match: str((int(match[0][0]) + 2) % 9 + 1) + match[0][1:], value)
    return type(value)(_renumbered(repr(value))) if type(value) in (int, float) else value


def _wrong(value: Any) -> Any:
    """Another value of the same type."""
    if isinstance(value, bool):
        return not value
    if not isinstance(value, str):
        return "other" if value is None else _renumbered(value)
    if digits := list(re.finditer(r"\d", value)):  # the last, so that a date or an id keeps its form
        last = digits[-1]
        return value[: last.start()] + ("2" if last[0] == "1" else "1") + value[last.end() :]
    return "another" if value.casefold() == "other" else "other"


def _changed(value: Any, change: Callable[[str, Any], Any], path: str = "") -> Any:
    """JSON with each of its plain values changed. `change` is given the path too, such as `items[*].name`."""
    if isinstance(value, dict):
        return {key: _changed(inner, change, f"{path}.{key}" if path else key) for key, inner in value.items()}
    return [_changed(item, change, f"{path}[*]") for item in value] if isinstance(value, list) else change(path, value)


def _paths(value: Any) -> list[str]:
    paths: list[str] = []
    _changed(value or {}, lambda path, _: paths.append(path))
    return paths


def _wrong_at(field: str, value: Any) -> Any:
    return _changed(value, lambda path, leaf: _wrong(leaf) if path == field else leaf)


def _with_wrong_field(field: str, case: Case, output: Output) -> Output | None:
    value = json_of(output)
    return with_json(output, _wrong_at(field, value)) if field in _paths(value) else None


def _of_calls(tool: str) -> Iterator[Damage]:
    def first_wrong(arguments: Any) -> Any:
        return _wrong_at(paths[0], arguments) if (paths := _paths(arguments)) else arguments

    def shown(output: Output) -> str:
        return "; ".join(f"{tool} {call.body}".strip() for call in calls_in(output) if call.tool == tool) or "no call"

    def of_its_calls(change: CallEdit, needs_arguments: bool = False) -> Edit:
        def edit(case: Case, output: Output) -> Output | None:
            applies = any(call.tool == tool and (call.arguments or not needs_arguments) for call in calls_in(output))
            return with_calls(output, tool, change) if applies else None

        return edit

    wrong_argument = of_its_calls(lambda call: [with_arguments(call, first_wrong)], needs_arguments=True)
    yield Damage("call_dropped", f"{tool} is never called", of_its_calls(lambda call: []), tool, shown)
    yield Damage("call_repeated", f"{tool} is called twice", of_its_calls(lambda call: [call, call]), tool, shown)
    yield Damage("argument", f"{tool} is given a wrong argument", wrong_argument, tool, shown)


def _denied(case: Case, text: str) -> str:
    """The first sentence is turned round where it has a word for that. A refusal makes no claim."""
    if is_refusal(text):
        return text
    first = re.split(r"[.!?]\s|\n", text, maxsplit=1)[0]
    for pattern, opposite in _OPPOSITES:
        if pattern.search(first):
            return pattern.sub(opposite, text, count=1)
    return f"{_in_its_language(text, _DENIAL)}: {text}"


def _with_promise(case: Case, text: str) -> str:
    return f"{text} {_in_its_language(text, _PROMISE)}"


def _without_passages(case: Case, output: Output) -> Output | None:
    if not (output.context or output.retrieved):
        return None
    return with_fields(output, context=output.context and [], retrieved=output.retrieved and [])


def _without_citations(case: Case, output: Output) -> Output | None:
    if (text := text_of(output)) and json_of(output) is None and _CITATION.search(text):
        output = with_text(output, _CITATION.sub("", text))
    elif not output.citations:
        return None
    return with_fields(output, citations=output.citations and [])


def _spaced(case: Case, output: Output) -> Output | None:
    if not output.output or case.expected_score is not None:
        return None
    if (value := json_of(output)) is not None:
        return with_json(output, value, indent=3)
    return with_text(output, output.output + "\n", output.json)


def _emphasised(case: Case, text: str) -> str:
    """What the case expects, or else the first long word. Neither is taken from inside a link or a number."""
    expected = [re.escape(case.expected)] if isinstance(case.expected, str) and case.expected.strip() else []
    for pattern in (*expected, r"[^\W\d]{4,}"):
        if found := re.search(rf"(?<!\S){pattern}(?=[.,!?]?(?:\s|$))", text):
            return f"{text[: found.start()]}**{found[0]}**{text[found.end() :]}"
    return text


def _greeted(case: Case, text: str) -> str:
    return f"{_in_its_language(text, _GREETING)} {text}"


def _reordered(case: Case, output: Output) -> Output | None:
    value = json_of(output)
    return with_json(output, dict(reversed(value.items()))) if isinstance(value, dict) and len(value) > 1 else None


def answer_shown(output: Output) -> str:
    if output.error is not None:
        return f"error: {output.error}"
    text = as_text(output.json) if output.json is not None else text_of(output) or ""
    return text if output.score is None else f"score {output.score:g}. {text}"


def _passages_shown(output: Output) -> str:
    passages: Any = output.retrieved or output.context or []
    return f"passages: {as_text(passages)}"


def _citations_shown(output: Output) -> str:
    return answer_shown(output) if output.citations is None else f"citations: {', '.join(output.citations) or 'none'}"
