"""Kinds of failure: what people found wrong with outputs that they labelled with no judge in mind."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from steelyard.calibration.labels import Label, consensus, labeller
from steelyard.config.judges import Judge, JudgeCheck
from steelyard.core.errors import SteelyardError, suggest
from steelyard.core.output import plain_json
from steelyard.core.words import one_line
from steelyard.logs.exchange import question_in

ANY_FAULT = Judge(name="failures", criterion="The output is good: nothing is wrong with it.")
"""Stands in for the judge where `label` has no --check. It is never asked, and shows the labeller all there is."""
_EXAMPLES = 3


@dataclass(frozen=True)
class Example:
    id: str
    input: str
    output: str
    note: str | None


@dataclass(frozen=True)
class Kind:
    name: str
    outputs: int
    share: float
    """Of all the labelled outputs."""
    examples: list[Example]


@dataclass(frozen=True)
class Kinds:
    """The summary of a labels file. An output counts once, with the label that its labellers come to."""

    outputs: int
    failed: int
    kinds: list[Kind]
    """The commonest first."""
    without_kind: int
    """Failed outputs that nobody gave a kind."""

    def to_json(self) -> dict[str, Any]:
        return dict(plain_json(self))


def kinds_of(labels: Mapping[str, Sequence[Label]]) -> Kinds:
    outputs = _counted(labels)
    failed = [given for given in outputs if consensus(given) < 1]
    by_kind: dict[str, list[Label]] = defaultdict(list)
    for given in failed:
        for name, label in _kinds_given(given).items():
            by_kind[name].append(label)
    kinds = [
        Kind(found[0].kind or "", len(found), len(found) / len(outputs), _examples(found))
        for found in sorted(by_kind.values(), key=lambda found: -len(found))
    ]
    return Kinds(len(outputs), len(failed), kinds, sum(not _kinds_given(given) for given in failed))


def spelled_as_known(typed: str, known: Iterable[str]) -> str:
    """A kind that differs from a known one only in capitals or spaces is that one."""
    return next((name for name in known if labeller(name) == labeller(typed)), " ".join(typed.split()))


def without_kind(labels: Mapping[str, Sequence[Label]]) -> list[Label]:
    """For each failed output that has a note and no kind, a label with that note. None is held out."""
    unsorted = (given for given in _counted(labels) if consensus(given) < 1 and not _kinds_given(given))
    noted = ([label for label in given if label.note and not label.passes] for given in unsorted)
    return [found[0] for found in noted if found and all(label.case.split != "holdout" for label in found)]


def find_kind(typed: str, labels: Mapping[str, Sequence[Label]]) -> str:
    names = [kind.name for kind in kinds_of(labels).kinds]
    if (name := spelled_as_known(typed, names)) not in names:
        advice = suggest(typed, names) if names else "Give kinds in `steelyard label`, or try --propose."
        raise SteelyardError(f"no output failed with the kind '{one_line(typed, 60)}'. {advice}")
    return name


def judge_for(kind: str, name: str | None, criterion: str | None) -> dict[str, str]:
    """The options of a judge that fails outputs with this kind of failure."""
    words = "_".join(re.findall(r"\w+", kind.casefold())[:5])
    return {
        "name": name or f"no_{words or 'failure'}",
        "criterion": criterion or f"The output is free of this one fault, whatever other faults it has: {kind}",
    }


def labels_for(check: JudgeCheck, kind: str, labels: Mapping[str, Sequence[Label]]) -> list[Label]:
    """The labels as answers to that judge's question.

    A fail of another kind becomes a pass. A fail that has no kind may be of this one, so it is left out.
    """

    def restated(label: Label) -> Label:
        has_it = not label.passes and labeller(label.kind) == labeller(kind)
        note = label.note if has_it else None
        return replace(label, passes=not has_it, criterion=check.criterion_text(), note=note, kind=None)

    return [restated(label) for given in _counted(labels) for label in given if label.passes or label.kind]


def _counted(labels: Mapping[str, Sequence[Label]]) -> list[Sequence[Label]]:
    return [given for given in labels.values() if not any(label.case.skip for label in given)]


def _kinds_given(given: Sequence[Label]) -> dict[str, Label]:
    """The first label that gives each kind to one output."""
    return {labeller(label.kind): label for label in reversed(given) if label.kind and not label.passes}


def _examples(labels: Sequence[Label]) -> list[Example]:
    noted_first = sorted(labels, key=lambda label: not label.note)[:_EXAMPLES]
    return [
        Example(
            each.case.id,
            one_line(question_in(each.case.labelled().input), 300),
            one_line(each.output.text, 300),
            each.note,
        )
        for each in noted_first
    ]
