"""A spot check: labelling both runs' answers to a case, without knowing which is which."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from steelyard.calibration.answers import Answer
from steelyard.calibration.judge import Judge
from steelyard.calibration.label_file import LabelFile
from steelyard.calibration.label_queue import Labeller, LabelQueue
from steelyard.calibration.labels import Label
from steelyard.calibration.matching import Matcher
from steelyard.calibration.offers import Offer, Shown, from_run, shuffled
from steelyard.core.errors import SteelyardError
from steelyard.core.hashes import short_digest
from steelyard.core.output import Output
from steelyard.core.run import CaseRecord
from steelyard.core.transcript import Attempt, Transcript
from steelyard.store.database import Database
from steelyard.store.runs import Runs


class SpotCheckQueue(LabelQueue):
    """The pairs of different outputs that lack a label on either side. Each goes to whoever reaches it first."""

    def __init__(
        self, judge: Judge, matcher: Matcher, elsewhere: Sequence[Label], file: LabelFile, by: Labeller
    ) -> None:
        """`matcher` has the run and the earlier one. `elsewhere` are the labels that other files hold."""
        self._matcher, self._earlier, self._elsewhere = matcher, matcher.earlier[0], elsewhere
        self._folder = judge.loaded.home.folder
        self._matched: object = None
        self._progress: dict[str, Any] | None = None
        self._pairs = self._different_pairs()
        offers: dict[str, Offer] = {key: partial(self._read, *pair) for key, pair in self._pairs.items()}
        super().__init__(judge, offers, file, replace(by, overlap=0))

    def view(self, drawn: str | None = None) -> dict[str, Any]:
        view = super().view(drawn)
        self._match(self._file.labels())
        self._progress = self._progress or self._how_far()
        return view | {"spot_check": self._progress}

    def _how_far(self) -> dict[str, Any]:
        """The range of the change so far, and whether it is time to stop."""
        spot = self._matcher.spot_check(self._earlier)
        stop, advice = spot.advice(self._matcher.now.run, is_done=not self._waiting())
        progress: dict[str, Any] = {"pairs": spot.labelled, "advice": advice} | ({"stop": stop} if stop else {})
        return progress | ({"change": spot.change.mean, "range": spot.change.interval} if spot.change else {})

    def _different_pairs(self) -> dict[str, tuple[CaseRecord, Answer, Answer]]:
        found, is_alike = [], True
        for case, answers in self._matcher.now.pairs_with(self._earlier):
            different = {}
            for old, new in answers:
                is_alike = is_alike and old.is_same(new)
                if old.said and new.said and not old.is_same(new):
                    self._refuse_lopsided(old, new)
                    different[short_digest([case.id, *(repr(each.said) for each in (old, new))])] = case, old, new
            found += [
                (shuffled(self._matcher.check, case.id, turn), *pair) for turn, pair in enumerate(different.items())
            ]
        if not found:
            label = self._earlier.reference.label
            raise SteelyardError(
                f"there is nothing to compare: the cases that this run shares with {label} have the same outputs."
                if is_alike
                else f"the outputs of {label} were not kept. Run that version again, and give its run to --against."
            )
        return {key: pair for _, key, pair in sorted(found, key=lambda each: each[0])}

    def _refuse_lopsided(self, old: Answer, new: Answer) -> None:
        """An answer that came without its passages or its steps could be neither labelled fairly nor shown blind."""
        assert old.said and new.said
        if old.said.beside is None and new.said.recorded_more:
            raise SteelyardError(
                f"'{self._matcher.check.name}' also sees passages or steps, and a baseline keeps only the answers. "
                "Run the baseline's version on this machine, and give its run to --against."
            )

    def _read(self, case: CaseRecord, old: Answer, new: Answer) -> list[Shown]:
        """The two outputs, in the order of their hashes."""
        check, run, earlier = self._matcher.check, self._matcher.now.run, self._earlier.run
        with Database(self._folder) as database:
            runs = Runs(database)
            [now] = runs.transcripts(run.id, [case.id])
            if runs.has(earlier.id):
                attempts = runs.attempts(runs.number(earlier.id), case.id)
            else:
                texts = self._earlier.reference.outputs[case.id]
                attempts = [Attempt(repeat, Output(output=text)) for repeat, text in enumerate(texts)]
        asked, record = now.case.in_folder(self._folder), next(each for each in earlier.measured if each.id == case.id)
        both = [
            from_run(check, earlier, record, Transcript(asked, attempts), old.place),
            from_run(check, run, case, Transcript(asked, now.attempts), new.place),
        ]
        return sorted(both, key=lambda each: each.kept.key)

    def _match(self, labels: Mapping[str, list[Label]]) -> None:
        if labels is not self._matched:
            self._matcher.take([*self._elsewhere, *(label for given in labels.values() for label in given)])
            self._matched, self._progress = labels, None

    def _is_due(self, key: str, all_labels: Mapping[str, list[Label]]) -> bool:
        self._match(all_labels)
        case, *answers = self._pairs[key]
        return key in self._dealt and any(self._matcher.value(case.id, each) is None for each in answers)
