"""What a report may show: the document, the texts behind it, and the failures that explain it best."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from statistics import fmean

from steelyard.analysis.document import Document
from steelyard.analysis.references import Reference
from steelyard.checks.rankings import RANKINGS, where_retrieved
from steelyard.checks.scores import usable_score
from steelyard.core.case import Case, as_text
from steelyard.core.messages import Step
from steelyard.core.output import Output
from steelyard.core.run import Run
from steelyard.core.transcript import Attempt, Transcript
from steelyard.core.words import number
from steelyard.store.runs import RunSummary

TREND_RUNS = 50
_ABOUT_THE_CALL = ("model", "tokens", "cost", "latency")


@dataclass(frozen=True)
class Earlier:
    """The run that was compared with: a baseline, or the first of two runs."""

    reference: Reference
    outputs: Callable[[str], list[str]]
    """A case's answers, one a repeat; none where they were not kept."""
    steps: Callable[[str], list[list[Step]]] = lambda _: []
    """Its transcripts, likewise."""

    @property
    def run(self) -> Run:
        return self.reference.run


@dataclass(frozen=True)
class ReportData:
    """Texts are read on demand and one case at a time. Their secrets are masked, and the holdout is left out."""

    document: Document
    run: Run
    transcripts: Callable[[Collection[str] | None], Iterator[Transcript]]
    """Of the cases with these ids, or with None of all."""
    earlier: Earlier | None
    history: Callable[[], list[RunSummary]]
    """The suite's last stored runs up to this one, newest first and without experiments' variants."""
    suite_argument: str
    """What a suggested command needs for it to mean this suite."""


def answer_of(output: Output) -> str:
    """What to show for an output, whatever it holds."""
    if output.error is not None:
        return f"(error: {output.error})"
    if output.output is not None or output.json is not None:
        return output.text
    return as_text({name: value for name, value in output.to_json().items() if name not in _ABOUT_THE_CALL})


@dataclass(frozen=True)
class Failure:
    case: Case
    attempt: Attempt
    check: str
    reason: str
    before: str | None
    """The earlier run's answer, where this case broke."""
    steps_before: Sequence[Step] = ()
    search: str | None = None
    """Whether the relevant passages were retrieved."""

    def parting(self) -> tuple[str, str] | None:
        """The first step at which the earlier transcript and this one do different things, as each has it."""
        pairs = zip_longest(self.steps_before, now) if self.steps_before and (now := self.attempt.output.steps) else ()
        for place, (old, new) in enumerate(pairs, 1):
            if not (old and new and old.brief().act == new.brief().act):  # a baseline's steps are brief ones
                return f"step {place}, {old or 'it had ended'}", f"step {place}, {new or 'it had ended'}"
        return None


def first_failures(data: ReportData, most: int) -> list[Failure]:
    """One a case: those behind the decision first, taking turns among its causes, then any others."""
    wanted: dict[str, str | None] = {}
    for case_id, check in _candidates(data):
        if len(wanted) == most:
            break
        wanted.setdefault(case_id, check)
    document = data.document
    broke = {case_id for found in (*document.regressions, *document.inconclusive) for case_id in found.broke}
    broke |= {case_id for case_id, _ in _fallen(document)}
    earlier_scores = {
        case.id: [f"{sample.score:g}" for sample in case.samples if sample.score is not None]
        for case in (data.earlier.run.cases if data.earlier else ())
        if case.id in wanted
    }
    failures = {}
    for transcript in islice(data.transcripts(wanted), len(wanted)):
        case = transcript.case
        before = data.earlier.outputs(case.id) if data.earlier and case.id in broke else []
        found = [*_worst_number(data, transcript, wanted[case.id]), *_faults(transcript)]
        faults = sorted(found, key=lambda fault: fault[1] != wanted[case.id])
        if faults:
            attempt, check, reason = faults[0]
            if check == "score" and (scores := earlier_scores.get(case.id)):
                reason += f"; before, it got {', '.join(scores)}"
            steps = next(iter(data.earlier.steps(case.id)), ()) if data.earlier and case.id in broke else ()
            search = search_note(data.run, case, attempt)
            failures[case.id] = Failure(case, attempt, check, reason, next(iter(before), None), steps, search)
    return [failures[case_id] for case_id in wanted if case_id in failures]


def search_note(run: Run, case: Case, attempt: Attempt) -> str | None:
    """Only for an answer that failed. A ranking below its threshold says nothing of the answer."""
    failed = (name for name, verdict in attempt.verdicts.items() if verdict.status == "fail")
    if any(name in run.checks and run.checks[name].kind not in RANKINGS for name in failed):
        return where_retrieved(case, attempt.output)
    return None


def _candidates(data: ReportData) -> Iterator[tuple[str, str | None]]:
    document = data.document
    causes = [
        [(case_id, found.check) for case_id in found.cases]
        for found in document.obstacles
        if found.decision != "needs_approval"
    ]
    # Where a tag regressed, its cases are more typical than those of the whole check.
    drops = sorted((*document.regressions, *document.inconclusive), key=lambda d: (d.tag is None, -len(d.broke)))
    causes += [[(case_id, found.check) for case_id in found.broke] for found in drops]
    yield from (candidate for turn in zip_longest(*causes) for candidate in turn if candidate)
    yield from _fallen(document)
    for status in ("error", "fail"):
        for case in data.run.measured:
            for sample in () if case.holdout else case.samples:
                unscored = case.expected_score is not None and sample.score is None
                if status == "error" and (sample.system_error or unscored):
                    yield case.id, None
                yield from ((case.id, name) for name, verdict in sample.verdicts.items() if verdict == status)


def _fallen(document: Document) -> Iterator[tuple[str, str]]:
    """Under `repeats: auto`: breaks that the tolerance allows, and the shaky cases behind a drop that is spread out."""
    dropped = {found.check for found in (*document.regressions, *document.inconclusive)}
    for each in document.sampling.cases if document.sampling else ():
        if each.drop > 0 and not each.advisory and (each.verdict != "flaky" or each.check in dropped):
            yield each.id, each.check


def _worst_number(data: ReportData, transcript: Transcript, check: str | None) -> Iterator[tuple[Attempt, str, str]]:
    """Where the case is shown for a measure that fell, its worst repeat. That need not have failed."""
    if not (data.earlier and check and check in data.run.numeric_checks):
        return
    earlier = (case for case in data.earlier.run.measured if case.id == transcript.case.id)
    before = [value for case in earlier for value in case.numbers(check)]
    measured = [
        each for each in transcript.attempts if check in each.verdicts and each.verdicts[check].value is not None
    ]
    if before and measured:
        worst = max if data.run.checks[check].mean_rules.lower_is_better else min
        attempt = worst(measured, key=lambda each: each.verdicts[check].value or 0)
        yield attempt, check, f"{attempt.verdicts[check].reason}; before, it was {number(fmean(before))}"


def _faults(transcript: Transcript) -> Iterator[tuple[Attempt, str, str]]:
    expected = transcript.case.expected_score
    for attempt in transcript.attempts:
        output = attempt.output
        if output.error is not None:
            yield attempt, "system", f"error: {output.error}"
            continue
        for name, verdict in attempt.verdicts.items():
            if verdict.status in ("fail", "error"):
                yield attempt, name, f"error: {verdict.reason}" if verdict.status == "error" else verdict.reason
        if expected is not None and (score := usable_score(output)) != expected:
            given = "error: a refusal, or no score" if score is None else f"{score:g}"
            yield attempt, "score", f"{given}, where {expected:g} was expected"
