"""The cases that the baseline has no result for. No comparison sees them, so a pass says nothing of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean

from steelyard.analysis.document import NewCases
from steelyard.analysis.gate.pairing import Pairing
from steelyard.analysis.measures import EPSILON, score_spans
from steelyard.analysis.scores.cases import listed
from steelyard.analysis.scores.metrics import deltas_of
from steelyard.core.run import CaseRecord, Run, Sample
from steelyard.stats.intervals import level_interval, mean, rate_interval

MANY = 0.2


def new_cases(pairing: Pairing) -> NewCases:
    run, shared = pairing.now, {case.id for _, case in pairing.shared}
    new = [case for case in run.measured if case.id not in shared]
    failing = [case for case in new if not all(_sound(run, case, sample) for sample in case.samples)]
    many = len(new) > MANY * len(run.measured) + EPSILON
    return NewCases(
        cases=len(new),
        failing=len(failing),
        ids=listed(failing),
        clearly_worse=many and ((bool(failing) and _clearly_worse(pairing, shared)) or _mean_is_worse(run, shared)),
    )


def _sound(run: Run, case: CaseRecord, sample: Sample) -> bool:
    """An error is not a pass."""
    if case.expected_score is not None and (
        sample.score is None or abs(sample.score - case.expected_score) > (case.tolerance or 0) + EPSILON
    ):
        return False
    faults = (name for name, status in sample.verdicts.items() if status in ("fail", "error"))
    return not sample.system_error and all(run.checks[name].advisory for name in faults)


def _clearly_worse(pairing: Pairing, shared: set[str]) -> bool:
    """By any one yardstick, their 95% ranges are further apart than the tolerance."""
    for shares in _yardsticks(pairing):
        groups: defaultdict[bool, Counter[float]] = defaultdict(Counter)
        for id, share in shares.items():
            groups[id in shared][share] += 1
        if len(groups) == 2:
            gap = rate_interval(groups[True])[0] - rate_interval(groups[False])[1]
            if gap > pairing.now.setup.gate.tolerance:
                return True
    return False


def _mean_is_worse(run: Run, shared: set[str]) -> bool:
    """The same for each measure, in its own units. A bad number is no failure, so nothing else would notice it."""
    for name in (name for name in run.numeric_checks if not run.checks[name].advisory):
        rules = run.checks[name].mean_rules
        groups: dict[bool, Counter[float]] = {True: Counter(), False: Counter()}
        for case in run.measured:
            if numbers := case.numbers(name):
                groups[case.id in shared][fmean(numbers) * (-1 if rules.lower_is_better else 1)] += 1
        if (old := level_interval(groups[True])) and (new := level_interval(groups[False])):
            usual = run.setup.gate.tolerance * abs(mean(groups[True]))
            if old[0] - new[1] > (usual if rules.tolerance is None else rules.tolerance):
                return True
    return False


def _yardsticks(pairing: Pairing) -> Iterator[dict[str, float]]:
    """Each case's results from 0 to 1: in all, and then apart, since one hard check would level every case."""
    run, spans = pairing.now, score_spans(pairing.now)
    yield {case.id: fmean(_sound(run, case, sample) for sample in case.samples) for case in run.measured}
    for name, check in run.checks.items():
        if not check.advisory:
            yield {
                id: counts.passed / counts.scored for id, counts in pairing.now.counts[name].items() if counts.scored
            }
    errors = {case.id: fmean(map(abs, deltas)) for case in run.measured if (deltas := deltas_of(case))}
    yield {id: max(0.0, 1 - error / spans[id]) for id, error in errors.items()}
