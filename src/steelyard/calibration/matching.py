"""Finding the outputs of runs that labels belong to. A label belongs to an output by its case and its text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from steelyard.analysis.calibration.agreement import is_model
from steelyard.analysis.calibration.people import ENOUGH, SAME, RunLabels, SpotCheck, system_models, system_version
from steelyard.analysis.references import Reference
from steelyard.calibration.answers import Answer, RunAnswers, Said, has_text, input_hash
from steelyard.calibration.labels import Label, consensus
from steelyard.config.judges import JudgeCheck
from steelyard.stats.correction import Item, with_strays_apart
from steelyard.store.runs import Runs

_RUNS_SEARCHED, _RUNS_FOUND, _PROBES = 30, 3, 3


@dataclass
class Matcher:
    """Matches labels to one run, and to the runs that it is compared with."""

    check: JudgeCheck
    now: RunAnswers
    earlier: Sequence[RunAnswers] = ()
    labelled_runs: list[RunAnswers] = field(default_factory=list)
    """Further runs that some of the labels were given to."""
    _labels: dict[str, list[tuple[Said, Label]]] = field(default_factory=dict)

    def take(self, labels: Iterable[Label]) -> None:
        """Replace the labels. One whose `id` is no case's goes to the cases that have its input."""
        by_input = defaultdict(list)
        for case_id, asked in self.now.inputs.items():
            by_input[asked].append(case_id)
        self._labels = defaultdict(list)
        for label in labels:
            case, ids = label.case, by_input.get(input_hash(label.case), [])
            if case.id in self.now.inputs:
                ids = [case.id] if case.id in ids or case.input == "" else []
            if not case.skip and has_text(label.output):
                said = Said.of(self.check, case, label.output, label.judged_hash)
                for case_id in ids:
                    self._labels[case_id].append((said, label))

    def find_labelled_runs(self, runs: Runs) -> None:
        """Look among the newest stored runs for the outputs of the labels that fit none of the known runs."""
        strays = self._strays()
        for summary in runs.history(self.now.run.setup.suite, _RUNS_SEARCHED) if strays else ():
            if summary.hash is None or summary.id in (each.run.id for each in self._known()):
                continue
            number = runs.number(summary.id)
            if any(
                has_text(attempt.output) and attempt.output.text.strip() == label.output.text.strip()
                for case_id, label in strays[:: -(-len(strays) // _PROBES)]
                for attempt in runs.attempts(number, case_id)
            ):
                self.labelled_runs.append(RunAnswers.read(Reference(runs.load(summary.id)), self.check, runs))
                if not (strays := self._strays()) or len(self.labelled_runs) == _RUNS_FOUND:
                    return

    def labels_of(self, case_id: str, answer: Answer) -> list[Label]:
        given = self._labels.get(case_id, ())
        return [label for said, label in given if answer.said and answer.said.is_same(said)]

    def value(self, case_id: str, answer: Answer) -> float | None:
        """1 if people call the output good and 0 if bad; None if it has no label."""
        if answer.crashed:
            return 0.0
        return self._good(labels) if (labels := self.labels_of(case_id, answer)) else None

    def labels_used(self) -> list[list[Label]]:
        """The labels of each of the run's different outputs that has any."""
        found = (
            self.labels_of(case_id, each) for case_id in self._labels for each in self.now.answers.get(case_id, ())
        )
        return list({tuple(map(id, labels)): labels for labels in found if labels}.values())

    def result(self) -> RunLabels:
        outputs = [
            self._item(case_id, answer, 1 / len(answers), self.now)
            for case_id, answers in self.now.answers.items()
            for answer in answers
        ]
        # A deterministic system that gives other outputs has changed, even if nothing else shows it.
        version = None if self.now.run.setup.deterministic else system_version(self.now.run)
        has_kin = version and any(
            label.version == version and not self.now.holds(case_id, said)
            for case_id, given in self._labels.items()
            for said, label in given
        )
        return RunLabels(
            outputs=self._allowing_for_strays(outputs),
            labelled=len(self.labels_used()),
            spot_checks={each.run.id: self.spot_check(each) for each in self.earlier},
            of_this_version={each.run.id: self._spot_check_of_version(each) for each in self.earlier if has_kin},
            has_model_labels=any(is_model(label.by or "") for given in self._labels.values() for _, label in given),
            **self._other_models(),
        )

    def spot_check(self, earlier: RunAnswers) -> SpotCheck:
        pairs, before, now, labelled = [], [], [], set()
        for case, answers in self.now.pairs_with(earlier):
            for old, new in answers:
                before.append(first := self._item(case.id, old, 1 / len(answers), earlier))
                now.append(second := self._item(case.id, new, 1 / len(answers), self.now))
                pair = Item(case.id, second.weight, (first.verdict, second.verdict), second.guess - first.guess)
                if old.is_same(new):
                    pairs.append(replace(pair, value=0.0, group=SAME))
                    continue
                value = None if first.value is None or second.value is None else second.value - first.value
                has_crash = old.crashed or new.crashed
                pairs.append(
                    replace(pair, value=value, group=(has_crash, self._same_as(case.id, new, [self.now, earlier])))
                )
                if value is not None:
                    labelled.add((case.id, old.said and old.said.text, new.said and new.said.text))
        pairs, before, now = map(self._allowing_for_strays, (pairs, before, now))
        return SpotCheck(pairs, before, now, len(labelled), earlier.reference.label)

    def _spot_check_of_version(self, earlier: RunAnswers) -> SpotCheck:
        """For each case that changed, hold the labels on this version's other outputs against the earlier run's."""
        version, pairs, before, labelled = system_version(self.now.run), [], [], 0
        for case, answers in self.now.pairs_with(earlier):
            given = [label for _, label in self._labels.get(case.id, ()) if version and label.version == version]
            was = [value for old in earlier.answers[case.id] if (value := self.value(case.id, old)) is not None]
            outputs = [[label for label in given if label.key == key] for key in {label.key for label in given}]
            change = fmean(map(self._good, outputs)) - fmean(was) if given and was else None
            for old, new in answers:
                before.append(first := self._item(case.id, old, 1 / len(answers), earlier))
                pair = Item(case.id, first.weight, None, self._item(case.id, new, 1, self.now).guess - first.guess)
                if old.is_same(new):
                    pairs.append(replace(pair, value=0.0, group=SAME))
                else:
                    pairs.append(replace(pair, value=change))
                    labelled, change = labelled + (change is not None), None  # one label stands for one pair
        return SpotCheck(pairs, before, (), labelled, earlier.reference.label)

    def _good(self, labels: Sequence[Label]) -> float:
        return 1 - consensus(labels) if self.check.negate else consensus(labels)

    def _item(self, case_id: str, answer: Answer, weight: float, run: RunAnswers) -> Item:
        # Labels on the outputs that two runs share say nothing of those that changed, nor the other way round.
        group = SAME if answer.crashed else self._same_as(case_id, answer, [run])
        guess = 0.5 if answer.passed is None and not answer.crashed else float(bool(answer.passed))
        return Item(case_id, weight, answer.passed, guess, self.value(case_id, answer), group)

    def _same_as(self, case_id: str, answer: Answer, but: Sequence[RunAnswers]) -> tuple[bool, ...]:
        others = (each for each in self._known() if not any(each is one for one in but))
        return tuple(each.holds(case_id, answer.said) for each in others)

    def _allowing_for_strays(self, items: Sequence[Item]) -> list[Item]:
        """The items of the group SAME need no label, so they are no sign of where labels were given."""
        rest = with_strays_apart([item for item in items if item.group != SAME], {id for id, _ in self._strays()})
        return [*rest, *(item for item in items if item.group == SAME)]

    def _known(self) -> list[RunAnswers]:
        return [*self.earlier, *self.labelled_runs, self.now]

    def _strays(self) -> list[tuple[str, Label]]:
        """The labels of this run's cases that fit no known run, each with its case's id."""
        known = self._known()
        return [
            (case_id, label)
            for case_id, given in self._labels.items()
            for said, label in given
            if not any(run.holds(case_id, said) for run in known)
        ]

    def _other_models(self) -> dict[str, Any]:
        """The fields of `RunLabels` that say on which other models' outputs the labels were given."""
        own, counts = system_models(self.now.run), Counter[str]()
        for case_id, given in self._labels.items():
            for said, label in given:
                source = next((system_models(run.run) for run in self._known() if run.holds(case_id, said)), [])
                counts.update([label.model] if label.model else source)
        # Labels that say nothing of their model are taken to be as old as the baseline.
        measured_on = set(counts) or {model for each in self.earlier[:1] for model in system_models(each.run)}
        is_labelled = all(self.value(id, each) is not None for id, all_ in self.now.answers.items() for each in all_)
        if is_labelled or all(counts[model] >= ENOUGH for model in own) or not (others := measured_on - set(own)):
            return {}
        runs = (each for each in self._known() if system_models(each.run) != own)
        names = ("baseline" if each.reference.id and each is self.earlier[0] else each.run.id for each in runs)
        return {"other_models": sorted(others), "to_compare_with": next(names, None)}
