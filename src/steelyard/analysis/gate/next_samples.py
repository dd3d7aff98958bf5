"""Under `repeats: auto`: where more samples could change the decision."""

import math
from collections.abc import Sequence

from steelyard.analysis.assess import assess
from steelyard.analysis.document import CheckResult, Document
from steelyard.analysis.gate import explain
from steelyard.analysis.gate.cases import CaseMoves
from steelyard.analysis.gate.flaky_judges import with_steady_judges
from steelyard.analysis.gate.harm import UNSETTLED
from steelyard.analysis.gate.pairs import Pairing
from steelyard.analysis.references import Reference, References
from steelyard.core.run import MeanRules, Run
from steelyard.stats.breaks import lone_failures_p

_SHAKY = 0.03
"""At most how often noise alone may make sound cases look shaky, which costs more samples of every case."""


def cases_in_doubt(run: Run, references: Sequence[Reference], most: int) -> dict[str, int]:
    """The cases that contradict the baseline and are not yet plainly flaky, with the samples that each should have."""
    run, references, _ = with_steady_judges(run, references)
    taken = {case.id: len(case.samples) for case in run.measured}
    wanted: dict[str, int] = {}
    for reference in references:
        cases = CaseMoves(reference.run, run)
        for moves in (*cases.gating, *cases.skipping.values()):
            for id, more, limit in () if moves.is_exact else moves.wanted(most):
                if taken[id] < limit:
                    wanted[id] = max(wanted.get(id, 0), min(taken[id] + more, limit))
    return wanted


def clearly_passes(run: Run, references: Sequence[Reference]) -> bool:
    """A run is never red on one sample of most cases: anything but a clear pass is worth more of them all."""
    document = assess(run, References(references))
    if document.decision != "pass" or limit_at_risk(run, document):
        return False
    run, references, _ = with_steady_judges(run, references)
    return not any(_sound_cases_fail(Pairing(each.run.even, run.even)) for each in references)


def worth_settling(run: Run, references: Sequence[Reference]) -> bool:
    """Whether the decision hangs on a drop that twice the samples could prove or clear. A shard's does not."""
    document = assess(run, References(references))
    decided = document.regressions or any(obstacle.code != UNSETTLED for obstacle in document.obstacles)
    return not (decided or run.scope.shard) and explain.samples_could_settle(document.inconclusive, run)


def _sound_cases_fail(pairing: Pairing) -> bool:
    """The sharpest sign that cases became shaky, which the flaky ones' luck can hide in a rate."""
    rates = [rate for rate in pairing.rates if not rate.advisory and rate.name not in pairing.rare_checks]
    varying = [rate.pairs.values() for rate in rates if any(pair.varies for pair in rate.pairs.values())]
    return any(lone_failures_p(pairs) < _SHAKY / len(varying) for pairs in varying)


def limit_at_risk(run: Run, document: Document) -> bool:
    gating = {name: result for name, result in document.checks.items() if not result.advisory}
    errors = [(document.system_errors, document.samples)]
    errors += [(result.errors, document.samples - result.skipped) for result in gating.values()]
    if document.score:
        errors.append((document.score.errors, document.score.errors + document.score.n))
    if any(count > total * run.setup.gate.max_error_rate / 2 for count, total in errors):
        return True
    if any(_may_cross(result, run.checks[name].mean_rules) for name, result in gating.items()):
        return True
    # With no failure at all there is no sign of risk; else a floor of 100% would always ask for more samples.
    return any(
        result.failed and interval[0] < (run.checks[name].min_rate or 0)
        for name, result in gating.items()
        if (interval := result.rate_interval or result.interval)
    )


def _may_cross(result: CheckResult, rules: MeanRules) -> bool:
    low, high = result.interval or (-math.inf, math.inf)
    return (rules.min_mean is not None and low < rules.min_mean) or (
        rules.max_mean is not None and high > rules.max_mean
    )
