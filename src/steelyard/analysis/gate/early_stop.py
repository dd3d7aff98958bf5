"""Whether a run's first repeat is so quiet that the others can be skipped."""

from collections.abc import Sequence
from dataclasses import replace

from steelyard.analysis.assess import assess
from steelyard.analysis.document import MEAN_ERROR, Difference
from steelyard.analysis.gate.cases import CaseMoves
from steelyard.analysis.gate.drops import Drops
from steelyard.analysis.gate.next_samples import limit_at_risk
from steelyard.analysis.references import Reference, References
from steelyard.core.run import Run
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


def _hints_at_a_drop(reference: Reference, run: Run) -> bool:
    drops = Drops(CaseMoves(reference.run, run), reference.label)
    pairing = drops.pairing
    tested = {rate.name: rate.pairs for rate in pairing.common_rates if pairing.is_noisy(rate) and not rate.advisory}
    everywhere = Significance(tested, pairing.tags)
    # One repeat says little about one case, but failures that crowd into a tag where the baseline had none do.
    sound = {
        check: {id: pair for id, pair in pairs.items() if pair.passed_before == pair.before}
        for check, pairs in tested.items()
    }
    where_sound = Significance(sound, pairing.tags)

    def hints(difference: Difference) -> bool:
        check, tag = difference.check, difference.tag
        if check in pairing.rare_rates or (check == MEAN_ERROR and "score.exact" in tested):
            return difference.p is not None and difference.p < SUSPICIOUS
        if check not in tested or everywhere.tests.within_cases(check, tag) < SUSPICIOUS:
            return True
        p = everywhere.tests.across_cases(check) if tag is None else where_sound.tests.among_tags(check, tag)
        return p < SUSPICIOUS

    return any(hints(each) for each in drops.differences if each.worse and not each.advisory)
