"""The labelled outputs that a judge is measured on, and which of them are held out from tuning it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from steelyard.calibration.judge import Judge
from steelyard.calibration.labels import Label, consensus, default_labels, read_labels
from steelyard.config.judges import JudgeCheck
from steelyard.core.errors import InputError
from steelyard.core.hashes import digest
from steelyard.files.text import fault

SHOWN_AS_EXAMPLES = "that the judge is shown in its `examples`"


@dataclass(frozen=True)
class Labelled:
    """One output with all its labels."""

    labels: Sequence[Label]
    key: str
    held_out: bool = False
    """It counts in the figures, but is never listed, and no judge is tuned on it."""

    @property
    def first(self) -> Label:
        """Any of the labels holds the case and the output."""
        return self.labels[0]

    @property
    def votes(self) -> list[bool]:
        return [label.passes for label in self.labels if not label.settles]

    @property
    def passes(self) -> float:
        """The label that settles it, or the majority's. A tie is a half: leaving it out would flatter the judge."""
        return consensus(self.labels)

    @property
    def note(self) -> str:
        """What the labellers who decided it wrote."""
        return " ".join(dict.fromkeys(one.note for one in self.labels if one.note and one.passes == self.passes))

    def for_judge(self, judge: Judge) -> Label:
        """The label whose recorded verdict is of most use."""
        return max(
            self.labels,
            key=lambda label: bool(label.recorded) + bool(label.recorded and label.recorded.judge == judge.hash),
        )


@dataclass(frozen=True)
class LabelSet:
    paths: Sequence[Path]
    outputs: Sequence[Labelled]
    left_out: Counter[str]
    """How many labels were left out, for each reason."""


def read_labelled(
    judge: Judge, named: Path | list[Path] | None, *, rivals: Sequence[JudgeCheck] = (), use_recorded: bool = True
) -> LabelSet:
    """The outputs in these files, or in the judge's usual one, on which it and its `rivals` can be measured."""
    given = named or default_labels(judge.loaded.home, judge.check.name)
    paths = list(dict.fromkeys(path.absolute() for path in (given if isinstance(given, list) else [given])))
    if not named and not paths[0].exists():
        raise InputError(fault(paths[0], None, "no such file. Make it with `steelyard label`, or give --labels."))
    by_output = read_labels(paths, judge.check, judge.attacher)
    # A case is held out with all its outputs, also where only one line or one labeller's file says so.
    held = {_asked(label) for labels in by_output.values() for label in labels if label.case.split == "holdout"}
    outputs, left_out = [], Counter[str]()
    for key, labels in by_output.items():
        kept = []
        for label in labels if use_recorded else (replace(label, recorded=None) for label in labels):
            if label.case.skip:
                left_out["with `skip`"] += 1
            elif any(check.has_example(label.case, label.output.text) for check in (judge.check, *rivals)):
                left_out[SHOWN_AS_EXAMPLES] += 1
            elif judge.check.needs == "expected" and label.case.expected is None and not label.recorded:
                left_out["with no `expected`, which this judge needs"] += 1
            else:
                kept.append(label)
        if kept:
            outputs.append(Labelled(kept, key, bool(held) and _asked(kept[0]) in held))
    if not outputs:
        reasons = "".join(f" Left out: {n:,} {why}." for why, n in left_out.items())
        message = f"has no labels to measure on.{reasons} Add some with `steelyard label`."
        raise InputError(fault(paths[0], None, message))
    return LabelSet(paths, outputs, left_out)


def _asked(label: Label) -> tuple[str, str]:
    """Names the case. Where it has no input, there is only the output to tell it by."""
    return label.case.id, label.case.content_hash() if label.case.input else label.output.text


def with_holdout(outputs: Sequence[Labelled]) -> list[Labelled]:
    """Hold out half of the cases, unless the labels name a holdout of their own.

    A hash chooses them, so a case stays on its side when labels are added, and a later search is tested fairly too.
    """
    if any(output.held_out for output in outputs):
        return list(outputs)
    return [
        replace(output, held_out=int(digest(["held-out labels", unit])[0], 16) < 8)
        for output, unit in zip(outputs, units(outputs), strict=True)
    ]


def units(outputs: Sequence[Labelled]) -> list[str]:
    """What makes each output an independent piece of evidence: its case, or its text if cases cannot be told apart."""
    several = len({output.first.case.id for output in outputs}) > 1
    return [each.first.case.id if several and each.first.case.input else each.first.output.text for each in outputs]
