"""A run's outputs, reduced to what it takes to tell which are the same and which a label belongs to."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from steelyard.analysis.references import Reference
from steelyard.config.judges import JudgeCheck
from steelyard.core.case import Case
from steelyard.core.hashes import short_digest
from steelyard.core.output import Output
from steelyard.core.run import CaseRecord, Run, Sample
from steelyard.store.runs import Runs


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
                inputs[case.id] = input_hash(case)
                samples = zip(transcript.attempts, cases[case.id].samples, strict=False)
                for place, (attempt, sample) in enumerate(samples):
                    if has_text(attempt.output):
                        said[case.id, place] = Said.of(check, case, attempt.output, sample.judged_hash)
        else:
            for case_id in cases.keys() & reference.outputs.keys():
                texts = zip(reference.outputs[case_id], cases[case_id].samples, strict=False)
                for place, (text, sample) in enumerate(texts):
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
        return said is not None and any(each.said and each.said.is_same(said) for each in self.answers.get(case_id, ()))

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


def has_text(output: Output) -> bool:
    return output.error is None and (output.output is not None or output.json is not None)


def input_hash(case: Case) -> str:
    return short_digest(case.labelled().input)


def _passed(sample: Sample, check: str) -> bool | None:
    return {"pass": True, "fail": False}.get(sample.verdicts.get(check, ""))


def _counts(run: Run, sample: Sample, check: str) -> bool:
    """Whether the sample is in the rate. A run from before the judge was added has outputs to label all the same."""
    if sample.system_error:
        return run.setup.gate.errors_fail
    return check not in run.setup.checks or sample.verdicts.get(check, "skipped") != "skipped"
