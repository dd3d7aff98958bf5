"""What the HTML report shows beyond the document: each case's faults, and how far it moved."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean

from steelyard.analysis import measures
from steelyard.analysis.document import SYSTEM_ERRORS
from steelyard.analysis.scores.metrics import deltas_of
from steelyard.core.run import CaseRecord, Run, Sample

SCORE_CHECKS = ("score.exact", "score.over", "score.under")


def faults_of(record: CaseRecord, run: Run) -> dict[str, list[str]]:
    """The checks that failed on this case, those that were flaky, and those that had errors."""
    statuses = defaultdict(set)
    for sample in record.samples:
        for name, status in sample.verdicts.items():
            statuses[name].add(status)
    faults = {
        "failed": [name for name, seen in statuses.items() if seen & run.failures(name)],
        "flaky": [name for name, seen in statuses.items() if {"pass", "fail"} <= seen],
        "errors": [name for name, seen in statuses.items() if "error" in seen],
    }
    if any(sample.system_error for sample in record.samples):
        faults["errors"].append(SYSTEM_ERRORS)
    if record.expected_score is not None:
        deltas = deltas_of(record)
        wrong = (any(deltas), any(delta > 0 for delta in deltas), any(delta < 0 for delta in deltas))
        faults["failed"] += [name for name, applies in zip(SCORE_CHECKS, wrong, strict=True) if applies]
        faults["flaky"] += ["score.exact"] * (len(set(deltas)) > 1)
        faults["errors"] += ["score.exact"] * (len(deltas) < len(record.samples))
    return {mark: names for mark, names in faults.items() if names}


def gaps_between(answers: Sequence[CaseRecord]) -> dict[str, float]:
    """The checks on which several runs of one case differ, each with the gap between the best and the worst of them.

    How often each result came counts, and neither the order nor the number of the repeats does.
    """

    def results(case: CaseRecord, check: str) -> list[tuple[object, float]]:
        """For each sample, what was said and how much that is worth."""
        if check == "score.exact":
            return [(sample.score, float(sample.score == case.expected_score)) for sample in case.samples]
        said = ((sample.verdicts.get(check), sample.values.get(check)) for sample in case.samples)
        return [(status, float(status == "pass") if value is None else value) for status, value in said]

    checks = sorted({check for case in answers for sample in case.samples for check in sample.verdicts})
    gaps = {}
    for check in checks + ["score.exact"] * (answers[0].expected_score is not None):
        each = [results(case, check) for case in answers]
        shares = [{result: count / len(found) for result, count in Counter(found).items()} for found in each]
        if any(other != shares[0] for other in shares):
            means = [fmean(worth for _, worth in found) for found in each]
            gaps[check] = max(means) - min(means)
    return gaps


class Levels:
    """How well single samples did on the measures that the gate compares. Higher is always better."""

    def __init__(self, run: Run) -> None:
        listed = [
            *measures.SCORE_RATES,
            *(measures.SCORE_ERROR_RATE, measures.SYSTEM_ERROR_RATE, measures.COST, measures.LATENCY),
            measures.mean_error(run),
            *(measures.pass_rate(run, check) for check in run.checks),
            *(measures.check_mean(run, check) for check in run.numeric_checks),
        ]
        self._measures = {measure.name: measure for measure in listed}

    def of(self, case: CaseRecord, sample: Sample, names: Iterable[str]) -> dict[str, float]:
        return {name: level for name in names for level in self._levels(case, [sample], name)}

    def move(self, before: CaseRecord, now: CaseRecord, name: str) -> tuple[float, float]:
        """Its size without the samples that ended in an error, which may be a passing fault, and then with them."""

        def size(old: Sequence[Sample], new: Sequence[Sample]) -> float:
            sides = self._levels(before, old, name), self._levels(now, new, name)
            return abs(fmean(sides[0]) - fmean(sides[1])) if all(sides) else 0

        def sound(case: CaseRecord) -> list[Sample]:
            return [s for s in case.samples if not s.system_error and s.verdicts.get(name) != "error"]

        whole = size(before.samples, now.samples)
        return 0 if name.endswith(".errors") else size(sound(before), sound(now)), whole

    def _levels(self, case: CaseRecord, samples: Sequence[Sample], name: str) -> list[float]:
        if measure := self._measures.get(name):
            values = measure.values(replace(case, samples=tuple(samples)))
            return [float(-value if measure.lower_is_better else value) for value in values if math.isfinite(value)]
        # What is left is a check's errors, or the cases' own checks taken together.
        check, bad = name.removesuffix(".errors"), "error" if name.endswith(".errors") else "fail"
        said = ([s.verdicts[check]] if check in s.verdicts else s.verdicts.values() for s in samples)
        return [float(bad not in statuses) for statuses in said]
