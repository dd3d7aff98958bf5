"""Would a check notice a wrong answer? Each `expected` is tried on the right answers to other cases.

This is the one rule that needs texts, so it asks its caller for those of a few cases. Only answers that passed are
tried: a system that always says "no" passes `no` everywhere, and that is no fault of the check.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from steelyard.checks.text import ContainsExpected
from steelyard.checks.values import shown
from steelyard.core.case import Case, as_text
from steelyard.core.errors import SampleError
from steelyard.core.output import Output
from steelyard.core.run import CaseRecord, Run, RunWarning
from steelyard.core.transcript import Transcript
from steelyard.core.words import counted, some

_TRIED = 30  # the most values of `expected`, and the most answers, that are tried
_LONGEST = 20_000  # characters of an answer
_FEWEST_OTHERS = 3
_SHARE_OF_CASES = 0.1  # below this, a few loose cases do not make the check's rate mean less

ReadTranscripts = Callable[[Collection[str]], Iterable[Transcript]]


@dataclass(frozen=True)
class _Answer:
    expected: str
    """Stands for the value of `expected`."""
    case: Case
    output: Output
    weight: float
    """How many of the suite's cases it stands for."""


def lax_check(run: Run, read: ReadTranscripts) -> Iterator[RunWarning]:
    for name, record in run.setup.checks.items():
        if record.kind != ContainsExpected.kind or record.own or record.definition.get("negate"):
            continue
        groups = _by_expected(run, name)
        if len(groups) < 2:
            continue
        try:
            check = ContainsExpected.model_validate(record.definition)
        except ValueError:  # masking changed its pattern
            continue
        answers = list(_right_answers(name, groups, read))
        cases = {answer.expected: answer.case for answer in answers}
        lax = _lax_values(check, cases, answers)
        ids = [case.id for expected in lax for case in groups[expected]]
        if ids and len(ids) >= _SHARE_OF_CASES * sum(map(len, groups.values())):
            values = some([shown(cases[expected].expected) for expected in lax], 3)
            yield RunWarning(
                "lax_check",
                f"{name} would pass wrong answers to {counted(len(ids))}: it also finds {values} in most answers to "
                "cases that expect something else. Use `extract` to read only the final answer, compare it with "
                "`exact_match`, or make `expected` more specific.",
                ids,
            )


def _by_expected(run: Run, name: str) -> dict[str, list[CaseRecord]]:
    """The cases of the most common values. Hashes order them, so that the file's order favours none."""
    groups = defaultdict(list)
    for case in sorted(run.measured, key=lambda case: case.content_hash):
        judged = any(sample.verdicts.get(name) in ("pass", "fail") for sample in case.samples)
        if judged and not case.holdout and "expected" in case.facets:
            groups[case.facets["expected"][0]].append(case)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1]))[:_TRIED])


def _right_answers(name: str, groups: dict[str, list[CaseRecord]], read: ReadTranscripts) -> Iterator[_Answer]:
    """Where the system gave no right answer to a value, the value itself serves as one."""
    chosen: dict[str, tuple[str, float]] = {}
    for expected, cases in groups.items():
        passed = [case for case in cases if any(sample.verdicts.get(name) == "pass" for sample in case.samples)]
        few = passed[: _TRIED // len(groups)] or cases[:1]
        chosen |= {case.id: (expected, len(cases) / len(few)) for case in few}
    for transcript in read(chosen):
        outputs = (
            attempt.output
            for attempt in transcript.attempts
            if name in attempt.verdicts and attempt.verdicts[name].status == "pass"
        )
        output = next((each for each in outputs if len(each.text) <= _LONGEST), _itself(transcript.case))
        expected, weight = chosen[transcript.case.id]
        yield _Answer(expected, transcript.case, output, weight)


def _lax_values(check: ContainsExpected, cases: dict[str, Case], answers: list[_Answer]) -> list[str]:
    tried, passed = dict.fromkeys(cases, 0.0), dict.fromkeys(cases, 0.0)
    for answer in answers:
        try:
            part = check.part_of(answer.output)
        except SampleError:
            part = answer.output
        passes = {expected: check.finds(case, part.text) for expected, case in cases.items()}
        for expected, case in cases.items():
            pairs = ((case, answer.case), (answer.case, case))
            # "Paris" and "paris" are not something else.
            if not (passes[expected] and all(check.finds(one, _itself(two).text) for one, two in pairs)):
                tried[expected] += answer.weight * (expected != answer.expected)
                passed[expected] += answer.weight * passes[expected]
    return [each for each in cases if round(tried[each]) >= _FEWEST_OTHERS and passed[each] > tried[each] / 2]


def _itself(case: Case) -> Output:
    items = case.expected if isinstance(case.expected, list) else [case.expected]
    return Output(output="; ".join(map(as_text, items)))
