"""A run of an older release, restated by today's rules, so that the gate compares the systems and not the releases.

Only the older run is restated, and only in memory. Today's verdicts are never softened, so whatever really broke in
the same change as the upgrade still shows as a drop.
"""

import ast
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from itertools import zip_longest

from steelyard.baselines.accept import is_whole
from steelyard.checks.base import Check, CodeCheck
from steelyard.checks.phrases import is_refusal
from steelyard.config.conversation import SCRIPT_FIELDS
from steelyard.config.plan import Plan, hashed_into_holdout
from steelyard.config.python_source import check_statements
from steelyard.config.records import suite_fingerprints
from steelyard.core.case import Case
from steelyard.core.output import Output
from steelyard.core.revisions import CORRECTED, CORRECTED_IN_CONVERSATIONS, PARSED_JSON, QUOTED_REFUSALS
from steelyard.core.run import CaseRecord, Planned, Run, Sample
from steelyard.core.setup import Setup
from steelyard.core.verdict import Verdict, check_of, with_parts_listed
from steelyard.core.words import counted, some

_GRADED = ("pass", "fail", "measured")


@dataclass(frozen=True)
class Answers:
    """By case id, the texts of the older run and of today's, one a repeat; none where they were not kept."""

    before: Callable[[str], list[str]] = lambda _: []
    today: Callable[[str], list[str]] = lambda _: []
    reread: Callable[[str], str] | None = None
    """What today's release takes as the answer, of a text that the older one took whole."""


@dataclass
class Restated:
    run: Run
    rehashed: bool = False
    corrected: Counter[str] = field(default_factory=Counter)
    """By check, how many verdicts are different now."""
    unknown: Counter[str] = field(default_factory=Counter)
    """By check, how many verdicts had to stay, for want of the answer."""
    reread: list[str] = field(default_factory=list)
    """Cases whose rows are read in another way now."""
    rescored: int = 0
    """Scores that were taken for refusals then, and count now."""

    def sentences(self) -> Iterator[str]:
        if self.rescored:
            yield f"A score now counts when its explanation only quotes a refusal: {counted(self.rescored, 'score')}."
        if self.corrected:
            amount = counted(self.corrected.total(), "verdict")
            yield f"Graded again by today's {some(list(self.corrected))}, {amount} in it changed."
        if self.unknown:
            amount = counted(self.unknown.total(), "verdict")
            yield (
                f"{amount} of {some(list(self.unknown))} could not be graded again, because the full answers were not "
                "kept. A drop there may come from the corrected check, and not from your change."
            )
        if self.reread:
            yield f"This release reads cases more exactly, so the answers to {some(self.reread)} may differ."
        if self.rehashed:
            yield "This release computes some hashes differently. That does not count as a change to the suite."


def restate(old: Run, today: Run | Planned, plan: Plan | None = None, answers: Answers | None = None) -> Restated:
    """Give an older run today's hashes, and grade its answers again where a check was corrected.

    Without the plan and the older run's answers, only an answer that was given again today gets a new verdict.
    """
    restated = Restated(old)
    if old.setup.revision >= today.setup.revision:
        return restated
    _rehash(restated, today, plan)
    current = {case.id: case for case in today.cases}
    planned = {case.id: case for case in plan.cases} if plan else {}
    given_json = _given_json(plan) if plan and old.setup.revision < PARSED_JSON else set()
    cases = []
    for written, case in zip(old.cases, restated.run.cases, strict=True):
        now, source = current.get(case.id), planned.get(case.id)
        if case.samples and now and now.content_hash == case.content_hash:
            checks = {check.name: check for check in plan.checks_for(source)} if plan and source else {}
            regrading = _Regrading(restated, today.setup, case, now, source, checks, answers or Answers(), given_json)
            if reread := written.content_hash != case.content_hash:
                restated.reread.append(case.id)
            case = regrading.regraded(reread=reread)
        cases.append(case)
    restated.run = replace(restated.run, cases=tuple(cases))
    return restated


def _given_json(plan: Plan) -> set[object]:
    """Find the Python checks that read `output.json`, which an older release left empty for some answers.

    Other Python checks keep their verdicts: a different one today may come from a real change outside the suite.
    """

    def reads_json(statement: ast.stmt) -> bool:
        called = {node.func for node in ast.walk(statement) if isinstance(node, ast.Call)}  # as in response.json()
        return any(isinstance(n, ast.Attribute) and n.attr == "json" and n not in called for n in ast.walk(statement))

    calls = {c.function for c in plan.checks if c.function is not None and isinstance(c.function, Hashable)}
    return {call for call in calls if any(map(reads_json, check_statements(call, plan.suite.folder)))}


def _rehash(restated: Restated, today: Run | Planned, plan: Plan | None) -> None:
    """Replace the older release's hashes, and take out of the holdout the critical cases that it put there."""
    old = restated.run

    def new(hash: str) -> str:
        return today.setup.former_hashes.get(hash, hash)

    share = plan.suite.holdout if plan else 0
    freed = {c.id for c in today.cases if c.critical and not c.holdout and hashed_into_holdout(c.id, share)}
    cases = []
    for case in old.cases:
        own_checks = {name: new(hash) for name, hash in case.own_checks.items()}
        case = replace(case, content_hash=new(case.content_hash), own_checks=own_checks)
        if case.holdout and case.critical and case.id in freed:
            case = replace(case, holdout=False)
        cases.append(case)
    checks = {name: replace(check, hash=new(check.hash)) for name, check in old.setup.checks.items()}
    fingerprints = {
        part: {name: new(hash) for name, hash in pieces.items()} for part, pieces in old.setup.fingerprints.items()
    }
    if (checks, tuple(cases)) != (old.setup.checks, old.cases):
        fingerprints |= suite_fingerprints(checks, cases)
    restated.run = replace(old, setup=replace(old.setup, checks=checks, fingerprints=fingerprints), cases=tuple(cases))
    restated.rehashed = restated.run.setup != old.setup


@dataclass(frozen=True)
class _Regrading:
    """One case that both runs hold with the same content."""

    restated: Restated
    setup: Setup
    """Today's, as are `now`, `case` and `checks`."""
    before: CaseRecord
    now: CaseRecord
    case: Case | None
    checks: dict[str, Check]
    answers: Answers
    given_json: set[object]

    def regraded(self, *, reread: bool) -> CaseRecord:
        """`reread` says that the case's row is read in another way now, so that any check may see something else."""
        samples, read = self.before.samples, self.answers.reread
        given = dict.fromkeys(name for sample in samples for name in sample.verdicts)
        names = [name for name in given if name in self.restated.run.setup.checks and self._is_same(name)]
        corrected = [name for name in names if reread or self._is_corrected(name)]
        kept = self.answers.before(self.before.id) if corrected or read else []
        graded = []
        for sample, text in zip_longest(samples, kept if len(kept) == len(samples) else []):
            answer = read(text) if read and text else text
            anew = replace(sample, score=self._score(sample))
            for name in corrected if answer == text else names:
                if sample.verdicts.get(name) in _GRADED:
                    anew = self._with_results(anew, name, self._graded(name, sample, answer, shortened=answer != text))
            graded.append(anew)
        for name in names:
            if changed := sum(_result(a, name) != _result(b, name) for a, b in zip(samples, graded, strict=True)):
                self.restated.corrected[name] += changed
        return replace(self.before, samples=tuple(graded))

    def _score(self, sample: Sample) -> float | None:
        """Restore a score that an older release dropped because its explanation quoted a refusal.

        The number was not kept, so today's stands in: that of the same output, or else of one that quotes a refusal.
        """
        voided = sample.score is None and not sample.system_error and sample.explanation_length
        if not voided or self.restated.run.setup.revision >= QUOTED_REFUSALS:
            return sample.score
        twins = [twin for twin in self.now.samples if twin.output_hash == sample.output_hash]
        if not twins and any(map(is_refusal, self.answers.before(self.before.id))):
            today = zip(self.now.samples, self.answers.today(self.now.id), strict=False)
            twins = [twin for twin, text in today if is_refusal(text)]
        score = next((twin.score for twin in twins if twin.score is not None), None)
        self.restated.rescored += score is not None
        return score

    def _is_same(self, name: str) -> bool:
        """Whether the user left the check as it was."""
        old, new = self.restated.run.setup.checks[name], self.setup.checks.get(name)
        return bool(new and self.before.own_checks.get(name, old.hash) == self.now.own_checks.get(name, new.hash))

    def _is_corrected(self, name: str) -> bool:
        check = self.checks.get(name)
        if check and check.function is not None:
            return isinstance(check.function, Hashable) and check.function in self.given_json
        may_converse = self.case is None or any(map(self.case.metadata.get, SCRIPT_FIELDS))
        corrected = CORRECTED | CORRECTED_IN_CONVERSATIONS if may_converse else CORRECTED
        return corrected.get((check or self.setup.checks[name]).kind, 0) > self.restated.run.setup.revision

    def _graded(self, name: str, sample: Sample, text: str | None, *, shortened: bool) -> Sample:
        """A sample that holds what today's check says of this one's answer; the sample itself if that is unknown."""
        was, check = sample.verdicts[name], self.checks.get(name)
        texts = self.answers.today(self.now.id) if shortened else []
        for twin, said in zip_longest(self.now.samples, texts):
            same = twin.output_hash == sample.output_hash or (shortened and said == text)
            if same and twin.verdicts.get(name) in _GRADED:
                return twin
        if check and check.kind == "no_secrets" and was == ("pass" if check.negate else "fail"):
            return sample  # what it found was masked, or lay in a field that is not kept
        # Only the text is kept. A check that reads any other evidence ends in an error without it.
        is_due = check is not None and not check.model_names() and (shortened or check.kind in CORRECTED)
        if is_due and isinstance(check, CodeCheck) and self.case and text is not None and _is_enough(text, check):
            verdicts = with_parts_listed({name: check.verdict(self.case, Output(output=text))})
            if verdicts[name].status in _GRADED:
                return _sample_with(verdicts)
        if self.now.samples:
            self.restated.unknown[name] += 1
        return sample

    def _with_results(self, sample: Sample, name: str, source: Sample) -> Sample:
        """The sample with the source's verdicts and numbers, for the check and for the parts that both have."""
        checks = self.restated.run.setup.checks
        own = [each for each in sample.verdicts if each in source.verdicts and check_of(each, checks) == name]
        verdicts = sample.verdicts | {each: source.verdicts[each] for each in own}
        values = sample.values | {each: source.values[each] for each in own if each in source.values}
        return replace(sample, verdicts=verdicts, values=values)


def _is_enough(text: str, check: Check) -> bool:
    """Whether the text that was kept is all that the check read. The JSON may have been a field beside the text."""
    return is_whole(text) and check.turn is None and (check.kind != "fields" or "{" in text)


def _sample_with(verdicts: dict[str, Verdict]) -> Sample:
    values = {name: verdict.value for name, verdict in verdicts.items() if verdict.value is not None}
    return Sample({name: verdict.status for name, verdict in verdicts.items()}, values=values)


def _result(sample: Sample, name: str) -> tuple[object, object]:
    return sample.verdicts.get(name), sample.values.get(name)
