"""What there is to label: the outputs of a run or a log, or those on which labellers differ."""

import heapq
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

from steelyard.analysis.calibration.people import system_models, system_version
from steelyard.calibration.answers import has_text
from steelyard.calibration.kinds import ANY_FAULT
from steelyard.calibration.labels import Label, OutputToLabel, Recorded
from steelyard.config.judges import JudgeCheck
from steelyard.core.case import Case
from steelyard.core.errors import InputError, SteelyardError
from steelyard.core.hashes import digest
from steelyard.core.output import Output
from steelyard.core.run import CaseRecord, Run
from steelyard.core.transcript import Attempt, Transcript
from steelyard.core.verdict import Verdict
from steelyard.logs.reader import Log
from steelyard.reports.data import ReportData

_MOST_OF_A_LOG = 2_000
_CASE_FIELDS = {"id", "input", "expected", "context", "tags", "metadata", "reference", "group", "max_score"}


@dataclass(frozen=True)
class Shown:
    """An output as the judge met it, and as a labels file would hold it."""

    case: Case
    output: Output
    kept: OutputToLabel

    @classmethod
    def of(cls, case: Case, output: Output) -> "Shown":
        fields = case.model_dump(include=_CASE_FIELDS) | ({} if output.context is None else {"context": output.context})
        kept = OutputToLabel(
            Case(**fields).model_copy(update={"attachments": case.attachments}),
            Output(output=output.text, actions=output.actions, messages=output.messages),
            model=output.model,
        )
        return cls(case, output, kept)


Offer = Callable[[], list[Shown]]
"""Reads one output, or the two of a pair. Texts are large, so they are read only when their turn comes."""


def shuffled(check: JudgeCheck, case_id: str, turn: int) -> tuple[int, str]:
    """The sort key of a fixed shuffle that gives every case a turn before any has a second.

    It is blind to the verdicts: a sample picked by them would bias TPR and TNR.
    """
    return turn, digest([check.name, case_id, turn])


def run_offers(check: JudgeCheck, data: ReportData) -> dict[str, Offer]:
    """The different outputs that the judge met. With no judge, all of them."""
    records = {case.id: case for case in data.run.measured}

    def outputs(transcript: Transcript) -> Iterator[Shown]:
        for place, attempt in enumerate(transcript.attempts):
            verdict = attempt.verdicts.get(check.name)
            if has_text(attempt.output) and (check is ANY_FAULT or (verdict and verdict.status != "skipped")):
                yield from_run(check, data.run, records[transcript.case.id], transcript, place)

    def read(case_id: str, key: str) -> list[Shown]:
        [transcript] = data.transcripts([case_id])
        return [next(each for each in outputs(transcript) if each.kept.key == key)]

    found = sorted(
        (shuffled(check, transcript.case.id, turn), transcript.case.id, key)
        for transcript in data.transcripts(None)
        for turn, key in enumerate(dict.fromkeys(each.kept.key for each in outputs(transcript)))
    )
    if not found:
        judged = "" if check is ANY_FAULT else f" that '{check.name}' judged"
        raise SteelyardError(f"run {data.run.id} has no output{judged}. Run the suite again.")
    return {key: partial(read, case_id, key) for _, case_id, key in found}


def listed_offers(check: JudgeCheck, outputs: Iterable[Shown], most: int | None = None) -> dict[str, Offer]:
    """With `most`, a random sample of that many, so that a log of any size fits in memory."""
    ordered = heapq.nsmallest(most or sys.maxsize, outputs, key=lambda each: shuffled(check, each.kept.key, 0))
    return {each.kept.key: partial(list, [each]) for each in ordered}


def log_offers(check: JudgeCheck, log: Log) -> dict[str, Offer]:
    answered = (Shown.of(row.case, row.output) for row in log if has_text(row.output))
    if not (offers := listed_offers(check, answered, _MOST_OF_A_LOG)):
        raise InputError(
            log.fault("has no answer to label. If it has some, name their column: `--column output=NAME`.")
        )
    return offers


def labelled_offers(check: JudgeCheck, labels: Mapping[str, list[Label]]) -> dict[str, Offer]:
    """The outputs as their labels hold them, so that settling needs no run."""
    firsts = (given[0] for given in labels.values())
    kept = (
        OutputToLabel(one.case, one.output, one.recorded, one.judged_hash, one.model, one.version) for one in firsts
    )
    return listed_offers(check, (Shown(each.case, each.output, each) for each in kept))


def from_run(check: JudgeCheck, run: Run, record: CaseRecord, transcript: Transcript, place: int) -> Shown:
    """One of a case's samples, with its verdict and its model."""
    attempt, models = transcript.attempts[place], system_models(run)
    shown = Shown.of(transcript.case, attempt.output)
    kept = replace(
        shown.kept,
        recorded=None if check is ANY_FAULT else _recorded(check.name, run, record, attempt),
        judged_hash=record.samples[place].judged_hash,
        model=models[0] if len(models) == 1 else attempt.output.model,
        version=system_version(run),
    )
    return replace(shown, kept=kept)


def _recorded(name: str, run: Run, record: CaseRecord, attempt: Attempt) -> Recorded | None:
    if (verdict := attempt.verdicts.get(name)) is None or verdict.status not in ("pass", "fail"):
        return None
    judge = run.setup.checks[name]
    if verdict.reason.endswith(" (negated)") and (judge.own or judge.definition.get("negate")):
        verdict = Verdict.of(verdict.status == "fail", verdict.reason.removesuffix(" (negated)"))
    models = tuple(sorted({call.model for call in attempt.judge_calls.get(name, ()) if call.model}))
    return Recorded(verdict, record.own_checks.get(name, judge.hash), models)
