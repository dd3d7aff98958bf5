"""How runs are written in the store's columns. Figures and texts are apart, so that a summary reads no text."""

import json
from dataclasses import dataclass, field, replace
from typing import TypeVar

from steelyard.core.calls import Call
from steelyard.core.case import Case
from steelyard.core.options import adapter
from steelyard.core.output import Output
from steelyard.core.run import Sample
from steelyard.core.secrets import Masker
from steelyard.core.transcript import Attempt
from steelyard.core.verdict import Verdict

T = TypeVar("T")


@dataclass(frozen=True)
class Figures:
    sample: Sample
    system_calls: list[Call] = field(default_factory=list)
    judge_calls: dict[str, list[Call]] = field(default_factory=dict)
    replayed: bool = False


def encode(record: object) -> str:
    return adapter(type(record)).dump_json(record, exclude_defaults=True).decode()


def decode(kind: type[T], text: str) -> T:
    record: T = adapter(kind).validate_json(text)
    return record


def figures_of(sample: Sample, attempt: Attempt, masker: Masker) -> Figures:
    def masked(calls: list[Call]) -> list[Call]:
        names = [call.model and masker.text(call.model) for call in calls]
        return [
            call if name == call.model else replace(call, model=name) for call, name in zip(calls, names, strict=True)
        ]

    judge_calls = {name: masked(calls) for name, calls in attempt.judge_calls.items() if calls}
    return Figures(sample, masked(attempt.system_calls), judge_calls, attempt.replayed)


def encode_texts(attempt: Attempt, masker: Masker) -> str:
    fields = attempt.output.to_json()
    said = list(map(_texts_of, attempt.verdicts.values()))
    # Masked in one go: a password that is labelled in one text may stand bare in another.
    values, said = masker.json([list(fields.values()), said])
    output, verdicts = dict(zip(fields, values, strict=True)), dict(zip(attempt.verdicts, said, strict=True))
    return storable_json({"output": output, "verdicts": verdicts})


def _texts_of(verdict: Verdict) -> list[object]:
    """Few verdicts point at tool calls, so the others are stored without a place for those."""
    calls = [list(verdict.calls), list(verdict.missing_calls)]
    return [verdict.reason, verdict.raw, verdict.overturned, *(calls if any(calls) else ())]


def decode_attempt(repeat: int, figures_text: str, texts_text: str) -> Attempt:
    figures, texts = decode(Figures, figures_text), json.loads(texts_text)
    verdicts = {}
    for name, status in figures.sample.verdicts.items():
        reason, raw, overturned, *pointed_at = texts["verdicts"][name]
        calls, missing = map(tuple, pointed_at or ((), ()))
        value, fault = figures.sample.values.get(name), figures.sample.faults.get(name)
        verdicts[name] = Verdict(
            status, reason, raw, overturned, value, fault=fault, calls=calls, missing_calls=missing
        )
    output = Output(**texts["output"])
    return Attempt(repeat, output, verdicts, figures.system_calls, figures.judge_calls, figures.replayed)


def encode_case(case: Case, masker: Masker) -> str:
    content = case.to_json()
    texts = {name: masker.json(content[name]) for name in _CASE_TEXTS if name in content}
    return storable_json(content | texts)


_CASE_TEXTS = ("input", "expected", "context", "reference", "metadata", "skip")


_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def storable_json(value: object) -> str:
    """SQLite takes only valid UTF-8, and an exception's message may hold half of a surrogate pair."""
    return _COMPACT.encode(value).encode("utf-8", "replace").decode()
