"""The cases behind a decision, grouped where they are alike, and the answers that show what went wrong."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from statistics import fmean
from typing import Any

from steelyard.analysis.case_figures import Levels
from steelyard.analysis.document import OWN_CHECKS, SYSTEM_ERRORS, Document, seen_by_people
from steelyard.checks.scores import usable_score
from steelyard.core.case import Case, as_text
from steelyard.core.errors import without_place
from steelyard.core.messages import Step, is_transcript, read_steps
from steelyard.core.run import CaseRecord, Run
from steelyard.core.transcript import Attempt, Transcript
from steelyard.core.words import counted, listing, number, one_line, together
from steelyard.reports.data import ReportData, answer_of, search_note

_ERRORS_READ = 500
_OTHER_GROUPS = 2
_BY_PEOPLE = "people failed this answer, though the judge passed it"


@dataclass(frozen=True)
class Failure:
    case: Case
    attempt: Attempt
    check: str
    reason: str
    before: str | None
    """The earlier run's answer, where it had one that passed."""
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


@dataclass(frozen=True)
class Example:
    """One case that stands for the largest group of like failures."""

    case: str
    record: str
    """Such as "passed 4 of 4 times before, 2 of 16 now"."""
    texts: dict[str, str]
    """Whole texts by their labels, such as `input`, `before` and `now`."""
    others: list[str]
    """A line for the rest of its group, and one for each other group."""


def check_behind(measure: str | None, run: Run) -> str | None:
    """The check that a gated measure reads, or `system` or `score`. None where that differs from case to case."""
    if measure is None or measure in run.checks:
        return measure
    name = measure.rstrip("_")
    if name.startswith(OWN_CHECKS) or (name.startswith("system.") and name != SYSTEM_ERRORS):
        return None
    return name.rpartition(".")[0] or name


def suspects(data: ReportData) -> dict[str, list[str]]:
    """The cases behind the decision, the most telling first, each with its checks. The holdout is left out."""
    document = data.document
    found = list(_behind(document))
    if not found and (document.decision in ("invalid", "failed") or not document.comparison or document.scope.cases):
        found = list(_failing(data.run, "error")) if document.exit_code else []
        found = found or [*_failing(data.run, "error"), *_failing(data.run, "fail")] * (document.decision != "invalid")
    elif not found and document.comparison and document.decision != "needs_approval":
        new = set(document.comparison.new_cases.ids)
        found = [each for status in ("error", "fail") for each in _failing(data.run, status) if each[0] in new]
    cases: dict[str, dict[str, None]] = {}
    for id, measure in found:
        checks = cases.setdefault(id, {})
        if check := check_behind(measure, data.run):
            checks[check] = None
    return {id: list(checks) for id, checks in cases.items()}


def _behind(document: Document) -> Iterator[tuple[str, str | None]]:
    """The cases that the decision's own causes name."""
    for obstacle in document.obstacles:
        if obstacle.decision == document.decision and (obstacle.is_harm or obstacle.decision != "needs_approval"):
            yield from ((id, obstacle.check) for id in obstacle.cases)
    if document.decision in ("invalid", "failed"):
        return
    # Where a tag fell, its cases are more typical than those of the whole check.
    drops = sorted(document.regressions or document.inconclusive, key=lambda d: (d.tag is None, -len(d.broke)))
    if document.decision != "needs_approval":
        yield from ((id, drop.check) for drop in drops for id in drop.broke)
    if not any(drop.broke for drop in drops) and not any(each.cases and each.is_harm for each in document.obstacles):
        yield from _fallen(document)


def _fallen(document: Document) -> Iterator[tuple[str, str]]:
    """Under `repeats: auto`: breaks that the tolerance allows, and the shaky cases behind a drop that is spread out."""
    dropped = {found.check for found in (*document.regressions, *document.inconclusive)}
    for each in document.sampling.cases if document.sampling else ():
        if each.drop > 0 and not each.advisory and (each.verdict == "broke" or each.check in dropped):
            yield each.id, each.check


def _failing(run: Run, status: str) -> Iterator[tuple[str, str | None]]:
    """The cases with a verdict of that status, each with the check. A lost answer or score counts as an error."""
    for case in run.measured:
        for sample in () if case.holdout else case.samples:
            if sample.system_error:
                yield from [(case.id, SYSTEM_ERRORS)] * (status == "error")
                continue
            if status == "error" and case.expected_score is not None and sample.score is None:
                yield case.id, "score"
            yield from ((case.id, name) for name, verdict in sample.verdicts.items() if verdict == status)


def example_of(data: ReportData, cases: Mapping[str, list[str]]) -> Example | None:
    """`cases` are those of `suspects`. There is no example where their answers are not stored."""
    groups = _like_failures(data, cases)
    if not groups:
        return None
    (_, ids), *others = groups
    failure = next(iter(_failures(data, {id: next(iter(cases[id]), None) for id in ids[:3]})), None)
    if failure is None:
        return None
    lines = [f"and {len(ids) - 1:,} more like it"] * (len(ids) > 1)
    lines += [f"{counted(len(ids), 'other case')} {how}: {listing(ids, 3)}" for how, ids in others[:_OTHER_GROUPS]]
    if rest := len(cases) - sum(len(ids) for _, ids in groups[: 1 + _OTHER_GROUPS]):
        lines.append(f"and {counted(rest, 'other case')}")
    reason, place = without_place(failure.reason)
    said = (
        {"error": reason.removeprefix("error: ")}
        if failure.check == "system"
        else {"why": f"{failure.check}: {reason}"}
    )
    return Example(
        failure.case.id, _record(data, failure), texts_of(failure) | said | ({"at": place} if place else {}), lines
    )


def _like_failures(data: ReportData, cases: Mapping[str, list[str]]) -> list[tuple[str, list[str]]]:
    """Cases are alike if they ended in the same error, or else fell on the same checks. The largest group is first."""
    erring = {id for id, _ in _failing(data.run, "error") if id in cases}
    read = list(islice((id for id in cases if id in erring), _ERRORS_READ))
    errors = {}
    for transcript in data.transcripts(read) if read else ():
        fault = _chosen_fault(data, transcript, next(iter(cases[transcript.case.id]), None))
        if fault and fault[2].startswith("error: "):
            errors[transcript.case.id] = fault[2].removeprefix("error: ")
    groups: dict[object, tuple[str, list[str]]] = {}
    for id, checks in cases.items():
        if id in errors:
            message, place = without_place(errors[id])
            kind = (message.partition(":")[0], place) if place else re.sub(r"\d{4,}|'[^']*'", "", message)[:60]
            groups.setdefault(kind, (f"with {message}" + f" (at {place})" * bool(place), []))[1].append(id)
        elif id not in erring or id in read:
            how = f"on {together([one_line(name, 40) for name in checks])}" if checks else "on their own checks"
            groups.setdefault(frozenset(checks), (how, []))[1].append(id)
    return sorted(groups.values(), key=lambda group: -len(group[1]))


def _record(data: ReportData, failure: Failure) -> str:
    """How the case did on the example's check, before and now."""
    check, now = failure.check, _record_in(data.run, failure.case.id)
    before = _earlier_record(data, failure.case.id)
    assert now
    if failure.reason == _BY_PEOPLE:
        return "people passed it before"
    if check == "system" or failure.reason.startswith("error: "):
        erred = sum(sample.system_error or sample.verdicts.get(check, "error") == "error" for sample in now.samples)
        times = f" {erred} of {len(now.samples)} times" * (check != "score" and len(now.samples) > 1)
        return f"ended in an error{times}"
    if before and (old := before.numbers(check)) and (new := now.numbers(check)):
        return f"had a mean of {number(fmean(old))} before, {number(fmean(new))} now"

    def passes(case: CaseRecord) -> str:
        if check == "score":
            return f"{sum(each.score == case.expected_score for each in case.samples)} of {len(case.samples)}"
        said = [each.verdicts.get(check) for each in case.samples]
        return f"{said.count('pass')} of {said.count('pass') + said.count('fail')}"

    once_before = before and {"1 of 1": "passed", "0 of 1": "failed"}.get(passes(before))
    once_now = {"1 of 1": "passes", "0 of 1": "fails"}.get(passes(now))
    alone = once_now or f"passed {passes(now)} times"
    if not before:
        return alone
    if once_before:
        return f"{once_before} before, {alone} now"
    return f"passed {passes(before)} times before, {once_now or passes(now)} now"


def _record_in(run: Run, id: str) -> CaseRecord | None:
    return next((case for case in run.measured if case.id == id), None)


def _earlier_record(data: ReportData, id: str) -> CaseRecord | None:
    """None unless the earlier run answered the case as it is now."""
    before, now = _record_in(data.earlier.run, id) if data.earlier else None, _record_in(data.run, id)
    return before if before and now and before.content_hash == now.content_hash else None


def first_failures(data: ReportData, most: int) -> list[Failure]:
    """One a case: those behind the decision first, taking turns among its checks, then any others."""
    by_check: dict[str | None, list[tuple[str, str | None]]] = {}
    for id, checks in suspects(data).items():
        for check in checks or (None,):
            by_check.setdefault(check, []).append((id, check))
    in_turn = [each for turn in zip_longest(*by_check.values()) for each in turn if each]
    named = [(id, each.check) for each in data.document.obstacles if each.decision == "failed" for id in each.cases]
    wanted: dict[str, str | None] = {}
    for id, measure in (*in_turn, *named, *_failing(data.run, "error"), *_failing(data.run, "fail")):
        if len(wanted) < most:
            wanted.setdefault(id, check_behind(measure, data.run))
    return _failures(data, wanted)


def _failures(data: ReportData, wanted: Mapping[str, str | None]) -> list[Failure]:
    """For each of these cases, an answer that failed: on the check that is named, if one did."""
    found = {}
    for transcript in islice(data.transcripts(wanted), len(wanted)):
        case = transcript.case
        if fault := _chosen_fault(data, transcript, wanted[case.id]):
            failure = Failure(case, *fault, before=None, search=search_note(data.run, case, fault[0]))
            found[case.id] = _with_before(data, failure)
    return [found[id] for id in wanted if id in found]


def _chosen_fault(data: ReportData, transcript: Transcript, check: str | None) -> tuple[Attempt, str, str] | None:
    faults = [*_worst_number(data, transcript, check), *_faults(transcript), *_failed_by_people(data, transcript)]
    return min(faults, key=lambda fault: fault[1] != check, default=None)


def _with_before(data: ReportData, failure: Failure) -> Failure:
    """Add the earlier run's best answer on the same check, unless even that one failed it."""
    check, before = failure.check, _earlier_record(data, failure.case.id)
    if not (data.earlier and before):
        return failure
    measure = {"system": SYSTEM_ERRORS, "score": "score.mae"}.get(check, check)
    levels = Levels(data.earlier.run)
    sound = {
        repeat: (levels.of(before, sample, [measure]).get(measure, 0), -list(sample.verdicts.values()).count("fail"))
        for repeat, sample in enumerate(before.samples)
        if not sample.system_error and (check in sample.values or sample.verdicts.get(check, "pass") == "pass")
    }
    if not sound:
        return failure
    best = max(sound, key=sound.__getitem__)
    texts, steps = data.earlier.outputs(before.id)[best:], data.earlier.steps(before.id)[best:]
    failure = replace(failure, before=next(iter(texts), None), steps_before=next(iter(steps), ()))
    if check == "score" and (scores := [f"{each.score:g}" for each in before.samples if each.score is not None]):
        return replace(failure, reason=f"{failure.reason}; before, it got {', '.join(scores)}")
    return failure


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


def _failed_by_people(data: ReportData, transcript: Transcript) -> Iterator[tuple[Attempt, str, str]]:
    """The document does not say which repeat was labelled, so a case is shown only if they all gave one answer."""
    for judge, fall in seen_by_people(data.document).items():
        if transcript.case.id in fall.broke and len({answer_of(each.output) for each in transcript.attempts}) == 1:
            yield transcript.attempts[0], judge, _BY_PEOPLE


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


def texts_of(failure: Failure) -> dict[str, str]:
    """The input and the answers of a failure, by their labels."""
    texts = {"input": _legible(failure.case.input)}
    if failure.case.attachments:
        texts["files"] = ", ".join(attachment.file for attachment in failure.case.attachments)
    if calls := [step for step in failure.attempt.output.steps if step.kind == "call"]:
        texts["calls"] = ", ".join(str(call.tool) for call in calls)
    if parting := failure.parting():
        return texts | dict(zip(("before", "now"), parting, strict=True))
    if failure.before is not None:
        texts["before"] = failure.before
    if failure.attempt.output.error is None:
        texts["output" if failure.before is None else "now"] = answer_of(failure.attempt.output)
    if failure.search:
        texts["search"] = failure.search
    return texts


def _legible(asked: Any) -> str:
    return " | ".join(map(str, read_steps(asked))) if is_transcript(asked) else as_text(asked)
