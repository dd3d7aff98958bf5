"""Whether a run's first repeat is so quiet that the others can be skipped."""

import math
from collections.abc import Sequence
from dataclasses import replace

from steelyard.analysis.assess import assess
from steelyard.analysis.document import MEAN_ERROR, CheckResult, Difference, Document
from steelyard.analysis.gate.drops import Drops
from steelyard.analysis.gate.pairs import Pairing
from steelyard.analysis.references import Reference, References
from steelyard.core.run import MeanRules, Run
from steelyard.stats.significance import Significance

SUSPICIOUS = 0.2
"""A test with a p-value below this is a reason to go on; so is any drop where there is no test to ask."""


def nothing_suspicious(run_so_far: Run, references: Sequence[Reference]) -> bool:
    """True only if the run would pass as it stands, so stopping can never raise an alarm.

    Critical cases must still be given all their repeats.
    """
    if not references or run_so_far.setup.lab:
        return False
    run = replace(run_so_far, unfinished=None)
    document = assess(run, References(references))
    if document.decision != "pass" or limit_at_risk(run, document):
        return False
    return not any(_hints_at_a_drop(reference, run) for reference in references)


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
    # With no failure at all there is no sign of risk; else a floor of 100% would forbid every early stop.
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


def _hints_at_a_drop(reference: Reference, run: Run) -> bool:
    pairing = Pairing(reference.run, run)
    drops = Drops(pairing, reference.label)
    tested, everywhere = drops.families[False], drops.significance[False]
    # One repeat says little about one case, but failures that crowd into a tag where the baseline had none do.
    sound = {
        check: {id: pair for id, pair in pairs.items() if pair.passed_before == pair.before}
        for check, pairs in tested.items()
    }
    where_sound = Significance(sound, pairing.tags)

    def hints(difference: Difference) -> bool:
        check, tag = difference.check, difference.tag
        if check in drops.rare or (check == MEAN_ERROR and "score.exact" in tested):
            return difference.p is not None and difference.p < SUSPICIOUS
        if check not in tested or everywhere.tests.within_cases(check, tag) < SUSPICIOUS:
            return True
        p = everywhere.tests.across_cases(check) if tag is None else where_sound.tests.among_tags(check, tag)
        return p < SUSPICIOUS

    return any(hints(each) for each in drops.differences if each.worse and not each.advisory)
