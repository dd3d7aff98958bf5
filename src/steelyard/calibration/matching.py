"""Finding the outputs of runs that labels belong to. A label belongs to an output by its case and its text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from steelyard.analysis.calibration.people import SAME, RunLabels, SpotCheck, system_models
from steelyard.analysis.references import Reference
from steelyard.calibration.labels import Label, consensus
from steelyard.config.judges import JudgeCheck
from steelyard.core.case import Case
from steelyard.core.hashes import short_digest
from steelyard.core.output import Output
from steelyard.core.run import CaseRecord, Run, Sample
from steelyard.stats.correction import Item, with_strays_apart
from steelyard.store.runs import Runs

ENOUGH = 20
"""The labels that a spot check takes at the least."""
_RUNS_SEARCHED, _RUNS_FOUND, _PROBES = 30, 3, 3


@dataclass(frozen=True, slots=True)
class Said:
    """Enough of an output to tell it from the other outputs of its case."""

    text: str
    """A hash."""
    judged_hash: str | None
    beside: dict[str, str] | None
    """Hashes of the other parts that the judge sees, such as the passages. None in a baseline, which lacks them."""
    recorded_more: bool = False
    """Some of those parts came with the output, and not from the case."""

    @classmethod
    def of(cls, check: JudgeCheck, case: Case, output: Output, judged_hash: str | None) -> "Said":
        shows = ("context", "expected", "actions") if check.prompt else check.shows
        context = case.context if output.context is None else output.context
        parts: dict[str, Any] = {"context": context, "expected": case.expected, "actions": output.actions}
        parts = {name: parts[name] for name in shows} | {"steps": list(map(str, output.steps)) or None}
        beside = {name: short_digest(part) for name, part in parts.items() if part is not None}
        more = bool(beside.keys() & {"steps", "actions"}) or ("context" in beside and output.context is not None)
        return cls(short_digest(output.text.strip()), judged_hash, beside, more)

    def is_same(self, other: "Said") -> bool:
        """A part that only one of them records, as in labels that were typed by hand, makes no difference."""
        if self.judged_hash and self.judged_hash == other.judged_hash:
            return True
        if self.text != other.text:
            return False
        if self.beside is None or other.beside is None:
            has_more = (self.beside or other.beside or {}).keys() - {"expected"}
            return not (has_more and self.judged_hash and other.judged_hash)
        return all(self.beside[name] == other.beside[name] for name in self.beside.keys() & other.beside.keys())


@dataclass(frozen=True, slots=True)
class Answer:
    """One sample of a case, as far as labels need it."""

    place: int
    """Among the case's samples."""
    said: Said | None
    """None where its text cannot be had, as in the holdout."""
    passed: bool | None
    """None where the judge gave no verdict."""
    crashed: bool = False
    """The system gave no output, and the gate counts that as a fail."""

    def is_same(self, other: "Answer") -> bool:
        return bool(self.said and other.said and self.said.is_same(other.said)) or (self.crashed and other.crashed)


@dataclass(frozen=True)
class RunAnswers:
    """The samples that count in one judge's rate on a run, by case."""

    reference: Reference
    answers: dict[str, list[Answer]]
    inputs: dict[str, str]
    """The hash of each case's input, where the store has the run."""

    @classmethod
    def read(cls, reference: Reference, check: JudgeCheck, runs: Runs) -> "RunAnswers":
        """Take the texts from the store, or else from the baseline."""
        run = reference.run.even
        cases = {case.id: case for case in run.measured}
        said: dict[tuple[str, int], Said] = {}
        inputs = {}
        if runs.has(run.id):
            for transcript in runs.transcripts(run.id, cases):
                case = transcript.case
                inputs[case.id] = _input_hash(case)
                for place, (attempt, sample) in enumerate(
                    zip(transcript.attempts, cases[case.id].samples, strict=False)
                ):
                    if has_text(attempt.output):
                        said[case.id, place] = Said.of(check, case, attempt.output, sample.judged_hash)
        else:
            for case_id in cases.keys() & reference.outputs.keys():
                for place, (text, sample) in enumerate(
                    zip(reference.outputs[case_id], cases[case_id].samples, strict=False)
                ):
                    if not sample.system_error:
                        said[case_id, place] = Said(short_digest(text.strip()), sample.judged_hash, None)
        answers = {
            case.id: [
                Answer(place, said.get((case.id, place)), _passed(sample, check.name), sample.system_error)
                for place, sample in enumerate(case.samples)
                if _counts(run, sample, check.name)
            ]
            for case in cases.values()
        }
        return cls(reference, {case_id: found for case_id, found in answers.items() if found}, inputs)

    @property
    def run(self) -> Run:
        return self.reference.run

    def holds(self, case_id: str, said: Said | None) -> bool:
        return bool(said) and any(
            said and each.said and each.said.is_same(said) for each in self.answers.get(case_id, ())
        )

    def pairs_with(self, earlier: "RunAnswers") -> Iterator[tuple[CaseRecord, list[tuple[Answer, Answer]]]]:
        """For each case that both runs met, its samples before and now. Those that are the same are put together."""
        contents = {case.id: case.content_hash for case in earlier.run.measured}
        for case in self.run.measured:
            before, now = earlier.answers.get(case.id, []), self.answers.get(case.id, [])
            if (depth := min(len(before), len(now))) and contents[case.id] == case.content_hash and not case.holdout:
                left, same, new = before[:depth], [], []
                for answer in now[:depth]:
                    if twin := next((each for each in left if each.is_same(answer)), None):
                        left.remove(twin)
                        same.append((twin, answer))
                    else:
                        new.append(answer)
                yield case, [*zip(left, new, strict=True), *same]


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
            case, ids = label.case, by_input.get(_input_hash(label.case), [])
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
        if not (labels := self.labels_of(case_id, answer)):
            return None
        return 1 - consensus(labels) if self.check.negate else consensus(labels)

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
        return RunLabels(
            outputs=self._allowing_for_strays(outputs),
            labelled=len(self.labels_used()),
            spot_checks={each.run.id: self.spot_check(each) for each in self.earlier},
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


def has_text(output: Output) -> bool:
    return output.error is None and (output.output is not None or output.json is not None)


def _input_hash(case: Case) -> str:
    return short_digest(case.labelled().input)


def _passed(sample: Sample, check: str) -> bool | None:
    return {"pass": True, "fail": False}.get(sample.verdicts.get(check, ""))


def _counts(run: Run, sample: Sample, check: str) -> bool:
    """Whether the sample is in the rate. A run from before the judge was added has outputs to label all the same."""
    if sample.system_error:
        return run.setup.gate.errors_fail
    return check not in run.setup.checks or sample.verdicts.get(check, "skipped") != "skipped"
