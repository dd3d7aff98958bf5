"""Under `repeats: auto`: where more samples could change the decision."""

import math
from collections.abc import Sequence

from steelyard.analysis.assess import assess
from steelyard.analysis.document import CheckResult, Document
from steelyard.analysis.gate import explain
from steelyard.analysis.gate.cases import CaseMoves
from steelyard.analysis.gate.flaky_judges import with_steady_judges
from steelyard.analysis.gate.harm import UNSETTLED
from steelyard.analysis.references import Reference, References
from steelyard.core.run import FULL_DEPTH, TESTABLE_DEPTH, Run
from steelyard.core.setup import MeanRules

SHAKY_ODDS = 2
"""The odds that cases became shaky, from which one sample of each is doubled. Each later doubling takes four times
the odds: a real change soon gives them, and a baseline that was merely lucky seldom does."""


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


def samples_of_every_case(run: Run, references: Sequence[Reference]) -> int:
    """How many samples every case should have, once no single case is in doubt. `run.depth` means that it is done."""
    document = assess(run, References(references))
    if run.depth < FULL_DEPTH and (document.decision != "pass" or limit_at_risk(run, document)):
        return FULL_DEPTH  # a run is never red on one sample of most cases
    if run.depth > FULL_DEPTH or document.regressions or any(each.code != UNSETTLED for each in document.obstacles):
        return run.depth
    unsettled = explain.samples_could_settle(document.inconclusive, run) and not run.scope.shard
    if unsettled or _look_shaky(run, references):
        return 2 * run.depth if run.depth != TESTABLE_DEPTH else FULL_DEPTH
    return run.depth


def _look_shaky(run: Run, references: Sequence[Reference]) -> bool:
    """Whether cases that used to pass now seem to do so only at times. Flaky cases' luck can hide that in a rate."""
    run, references, _ = with_steady_judges(run, references)
    for reference in references:
        cases = CaseMoves(reference.run, run)
        rare = cases.pairing.rare_checks
        varying = [m for m in cases.gating if m.paired.varies and not (m.is_exact or m.paired.name in rare)]
        if any(moves.shaky() > math.log(SHAKY_ODDS * run.depth**2 * len(varying)) for moves in varying):
            return True
    return False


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
