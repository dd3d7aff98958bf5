"""The outputs that wait for one labeller: which are theirs, which is next, and what they did with each."""

import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from steelyard.calibration.judge import Judge
from steelyard.calibration.kinds import ANY_FAULT, kinds_of, spelled_as_known
from steelyard.calibration.label_file import LabelFile
from steelyard.calibration.label_view import shown_to_labeller
from steelyard.calibration.labels import Label, criterion_of, is_disputed, labeller
from steelyard.calibration.offers import Offer
from steelyard.core.errors import SteelyardError

_OFFERS = 2  # of an output that is skipped


@dataclass(frozen=True)
class Labeller:
    name: str
    overlap: float = 0.2
    """The share of the outputs that everyone labels."""
    team: tuple[str, ...] = ()
    """Those among whom the other outputs are dealt out. With no team, each goes to whoever reaches it first."""
    settles: bool = False

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise SteelyardError("labels say who made them: give --by NAME, or --by model:NAME for a model.")
        if not 0 <= self.overlap <= 1:
            raise SteelyardError("--overlap is a share from 0 to 1, such as 0.2 for one output in five.")
        if self.team and labeller(self.name) not in map(labeller, self.team):
            raise SteelyardError(f"--team must name everyone, with commas between, and '{self.name}' is not in it.")

    def share_out(self, keys: list[str]) -> tuple[set[str], set[str]]:
        """The outputs for everyone, spread out so that those who stop early overlap too; and this one's others."""
        due = [math.ceil(round(place * self.overlap, 9)) for place in range(len(keys) + 1)]
        shared = {key for place, key in enumerate(keys) if due[place + 1] > due[place]}
        team = sorted(set(map(labeller, self.team or [self.name])))
        return shared, set([key for key in keys if key not in shared][team.index(labeller(self.name)) :: len(team)])


@dataclass(frozen=True)
class _Step:
    """An answer that can be undone."""

    key: str
    labels: Sequence[Label] = ()
    """None were saved for a skip."""
    replaced: Sequence[Label] = ()
    """The labeller's earlier labels for the same outputs."""
    typed: dict[str, str] = field(default_factory=dict)
    """The `note` and the `kind`, which an undo gives back."""


class LabelQueue:
    """Here `passes` means that the output is good. Under `negate`, the file holds the opposite."""

    def __init__(self, judge: Judge, offers: Mapping[str, Offer], file: LabelFile, by: Labeller) -> None:
        """`offers` are in the order in which to show them, by key."""
        self.path, self._check, self._masker = file.path, judge.check, judge.masker
        self._offers, self._file, self._by = offers, file, by
        self._shared, self._dealt = by.share_out(list(offers))
        earlier = [label for label in self._own() if label.key in offers and file.holds(label)]
        self._steps = [
            _Step(label.key, [label], typed={"note": label.note or "", "kind": label.kind or ""})
            for label in sorted(earlier, key=lambda label: (label.place and label.place.line) or 0)
        ]
        self._last: Sequence[Label] = ()
        self._drafts: dict[str, dict[str, str]] = {}
        self.current: str | None = None
        """The key of the output in view; None if there are no more."""
        self._advance()

    @property
    def saved(self) -> Counter[bool]:
        """This labeller's passes and fails in the file."""
        return Counter(label.passes != self._check.negate for label in self._own())

    def answer(self, passes: bool | Sequence[bool] | None, note: str = "", kind: str = "") -> None:
        """Label what is in view, or with None skip it. A pair takes one answer for both outputs, or one for each."""
        assert self.current
        shown = self._offers[self.current]()
        answers = [passes] * len(shown) if isinstance(passes, bool) else passes or []
        known = spelled_as_known(self._masker.text(kind), self._kinds())
        labels = [
            Label(
                **vars(each.kept),
                passes=good != self._check.negate,
                by=self._by.name.strip(),
                criterion=criterion_of(self._check),
                note=self._masker.text(note.strip()) or None if all(answers) or not good else None,
                kind=None if good else known or None,
                settles=self._by.settles,
            )
            for each, good in zip(shown, answers, strict=False)
        ]
        replaced = [earlier for label in labels if (earlier := self._file.add(label))]
        self._steps.append(_Step(self.current, labels, replaced, {"note": note, "kind": kind}))
        self._drafts[self.current] = {} if labels else self._steps[-1].typed
        self._last = labels
        self._advance()

    def undo(self) -> None:
        if self._steps:
            step = self._steps[-1]
            for label in step.labels:
                if earlier := next((each for each in step.replaced if each.key == label.key), None):
                    self._file.add(earlier)
                else:
                    self._file.remove(label)
            del self._steps[-1]
            self._last, self._drafts[step.key] = (), step.typed
            self._reserve(step.key)
            self.current = step.key

    def view(self, drawn: str | None = None) -> dict[str, Any]:
        """All that the page gets. It holds a verdict only for an output that has been labelled.

        Images and files are large, and are left out for the output whose key is `drawn` already.
        """
        if self.current is None:  # another labeller may have let one go
            self._advance()
        check, saved, skips, waiting = self._check, self.saved, self._skips(), self._waiting()
        labels = self._file.labels()
        view: dict[str, Any] = {
            "check": check.name,
            "criterion": check.criterion_text(),
            "negate": check.negate,
            "by": self._by.name.strip(),
            "file": os.path.relpath(self.path),
            "passes": saved[True],
            "fails": saved[False],
            "others": sum(map(len, labels.values())) - saved.total(),
            "skipped": sum(key in skips for key in waiting),
            "left": len({self.current, *(key for key in waiting if skips[key] < _OFFERS)}) if self.current else 0,
            "can_undo": bool(self._steps),
            "key": self.current,
        }
        if check is ANY_FAULT:
            view["kinds"] = self._kinds()
        if self.current:
            media = self.current != drawn
            first, *second = (
                shown_to_labeller(check, each.case, each.output, with_media=media)
                for each in self._offers[self.current]()
            )
            view |= first | {"again": self.current in skips, "typed": self._drafts.get(self.current, {})}
            view |= {"second": second[0]} if second else {}
            if self._by.settles:
                view["labels"] = [
                    {"by": label.by, "passes": label.passes != check.negate, "note": label.note}
                    for label in labels.get(self.current, ())
                ]
        return view | ({"last": self._told(*self._last)} if self._last else {})

    def _told(self, last: Label, second: Label | None = None) -> dict[str, Any]:
        """What was just saved. For a pair the judge's verdicts stay hidden, as they could tell the runs apart."""
        negate = self._check.negate
        told: dict[str, Any] = {"id": last.case.id, "label": last.passes != negate}
        if second:
            return told | {"second": second.passes != negate}
        if last.recorded:
            verdict = last.recorded.verdict
            told |= {"verdict": (verdict.status == "pass") != negate, "reason": verdict.reason}
        return told | ({"kind": last.kind} if last.kind else {})

    def _kinds(self) -> list[str]:
        return [kind.name for kind in kinds_of(self._file.labels()).kinds]

    def _is_own(self, label: Label) -> bool:
        return labeller(label.by) == labeller(self._by.name) and label.settles == self._by.settles

    def _own(self) -> list[Label]:
        labels = self._file.labels().values()
        return [label for given in labels for label in given if self._is_own(label) and not label.case.skip]

    def _skips(self) -> Counter[str]:
        return Counter(step.key for step in self._steps if not step.labels)

    def _waiting(self) -> list[str]:
        labels = self._file.labels()
        return [key for key in self._offers if self._is_due(key, labels)]

    def _is_due(self, key: str, all_labels: Mapping[str, list[Label]]) -> bool:
        labels = all_labels.get(key, [])
        if any(label.case.skip for label in labels):
            return False
        if self._by.settles:
            return is_disputed(labels)
        return not any(map(self._is_own, labels)) if key in self._shared else key in self._dealt and not labels

    def _advance(self) -> None:
        """Skipped outputs come round again after the others."""
        self.current, skips = None, self._skips()
        for key in sorted(self._waiting(), key=lambda key: skips[key]):
            # Asked again once it is reserved, since another labeller may just have finished with it.
            if skips[key] < _OFFERS and self._reserve(key) and self._is_due(key, self._file.labels()):
                self.current = key
                return
        self._file.release()

    def _reserve(self, key: str) -> bool:
        for_everyone = key in self._shared and not self._by.settles
        return self._file.reserve(key, labeller(self._by.name) if for_everyone else "")
