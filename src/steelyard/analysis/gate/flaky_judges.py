"""A judge that gives one output two verdicts has changed its mind. That says nothing of the system."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from steelyard.analysis.gate.pairing import Pairing
from steelyard.analysis.references import Reference
from steelyard.core.run import STEADY_AFTER, CaseRecord, Run, RunWarning
from steelyard.core.words import counted, some

_Passes = dict[str, set[tuple[str, str | None]]]
"""By case, each judge and hash of an output that is to count as a pass."""


def with_steady_judges(run: Run, references: Sequence[Reference]) -> tuple[Run, list[Reference], list[RunWarning]]:
    """The runs as the gate is to compare them, and what was set aside.

    An output that a judge passed in the baseline is a pass in both runs. So is one that it failed there and always
    passes now, since such gains would hide as many real losses. Where a judge is undecided now, the copies of
    its verdict in the baseline are left out: they would make the case look steadier than it was.
    """
    judges = [name for name, check in run.setup.checks.items() if check.judge]
    if not (judges and references):
        return run, list(references), []
    pairing = Pairing(references[0].run, run)
    shared = {now.id: (before, now) for before, now in pairing.shared}
    passes: _Passes = defaultdict(set)
    flipped: dict[str, list[str]] = defaultdict(list)
    undecided: dict[str, list[str]] = defaultdict(list)
    for judge in judges:
        for case_id in pairing.comparable_cases(judge):
            words = _words_by_output(shared[case_id])
            before, now = (_verdicts_by_words(case, judge, words) for case in shared[case_id])
            for output, said in words.items():
                old, new = before.get(said), now.get(said)
                if old and new and "fail" in old | new and ("pass" in old or new == {"pass"}):
                    passes[case_id].add((judge, output))
            if any("fail" in said and "pass" in before.get(output, ()) for output, said in now.items()):
                flipped[judge].append(case_id)
            wavers = any(len(said) > 1 for said in now.values()) and before.keys().isdisjoint(now)
            if wavers and _passes_often(shared[case_id][1], judge):
                undecided[case_id].append(judge)
    if not (passes or undecided):
        return run, list(references), []
    baseline, *others = references
    cases = (_without_copies(case, undecided[case.id]) if case.id in undecided else case for case in baseline.run.cases)
    before_run = _passing(replace(baseline.run, cases=tuple(cases)), passes)
    steady = [replace(baseline, run=before_run, stored_hash=baseline.hash), *others]
    return _passing(run, passes) if passes else run, steady, [_warning(flipped, pairing.holdout)] if flipped else []


def _passes_often(case: CaseRecord, judge: str) -> bool:
    """A rare pass is no indecision. It is a slip of the judge, and must not hide that the case broke."""
    return 4 * sum(sample.verdicts.get(judge) == "pass" for sample in case.samples) > len(case.samples)


def _without_copies(case: CaseRecord, judges: Sequence[str]) -> CaseRecord:
    """Leave out the verdicts that `runner/steady.py` may have copied, where that leaves the case's rate as it is."""
    unanimous = {judge for judge in judges if len({sample.verdicts.get(judge) for sample in case.samples}) == 1}
    seen, samples = Counter[str | None](), []
    for sample in case.samples:
        seen[sample.judged_hash] += 1
        copied = unanimous if sample.judged_hash and seen[sample.judged_hash] > STEADY_AFTER else ()
        samples.append(replace(sample, verdicts={k: said for k, said in sample.verdicts.items() if k not in copied}))
    return replace(case, samples=tuple(samples))


def _words_by_output(cases: Sequence[CaseRecord]) -> dict[str, str]:
    """Outputs that differ only in what no judge sees, such as the tokens of an edited prompt, have the same words."""
    samples = [sample for case in cases for sample in case.samples]
    known = {sample.output_hash: sample.judged_hash for sample in samples if sample.judged_hash}
    return {output: known.get(output, output) for sample in samples if (output := sample.output_hash)}


def _verdicts_by_words(case: CaseRecord, judge: str, words: Mapping[str, str]) -> dict[str, set[str]]:
    said: dict[str, set[str]] = defaultdict(set)
    for sample in case.samples:
        if sample.output_hash and (status := sample.verdicts.get(judge)) in ("pass", "fail"):
            said[words[sample.output_hash]].add(status)
    return dict(said)


def _passing(run: Run, passes: _Passes) -> Run:
    def passing(case: CaseRecord) -> CaseRecord:
        samples = []
        for sample in case.samples:
            verdicts = dict(sample.verdicts)
            for judge, output in passes[case.id]:
                if output == sample.output_hash and verdicts.get(judge) == "fail":
                    verdicts[judge] = "pass"
            samples.append(replace(sample, verdicts=verdicts))
        return replace(case, samples=tuple(samples))

    return replace(run, cases=tuple(passing(case) if case.id in passes else case for case in run.cases))


def _warning(flipped: dict[str, list[str]], holdout: set[str]) -> RunWarning:
    judges = some([f"{judge} (in {counted(len(ids))})" for judge, ids in flipped.items()])
    return RunWarning(
        "flaky_judge",
        f"A judge failed outputs that it passed in the baseline, word for word: {judges}. The gate counts those as "
        "passes. Make its criterion narrower, or add `verify`.",
        list(dict.fromkeys(id for ids in flipped.values() for id in ids if id not in holdout)),
    )
