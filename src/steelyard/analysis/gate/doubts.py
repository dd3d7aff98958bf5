"""Under `repeats: auto`: where more samples could change the decision."""

from collections.abc import Sequence

from steelyard.analysis.assess import assess
from steelyard.analysis.gate.case_verdicts import find_moves
from steelyard.analysis.gate.early_stop import limit_at_risk
from steelyard.analysis.gate.flaky_judges import with_steady_judges
from steelyard.analysis.gate.pairs import Pairing
from steelyard.analysis.references import Reference, References
from steelyard.core.run import Run
from steelyard.stats.breaks import lone_failures_p

_SHAKY = 0.03
"""At most how often noise alone may make sound cases look shaky, which costs more samples of every case."""


def cases_in_doubt(run: Run, references: Sequence[Reference], most: int) -> dict[str, int]:
    """The cases that contradict the baseline and are not yet plainly flaky, with the samples that each should have."""
    run, references, _ = with_steady_judges(run, references)
    taken = {case.id: len(case.samples) for case in run.measured}
    wanted: dict[str, int] = {}
    for reference in references:
        for moves in find_moves(Pairing(reference.run, run)).values():
            for id, more, limit in () if moves.measure.advisory else moves.wanted(most):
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


def _sound_cases_fail(pairing: Pairing) -> bool:
    """The sharpest sign that cases became shaky, which the flaky ones' luck can hide in a rate."""
    rates = [rate for rate in pairing.rates if not rate.advisory and rate.name not in pairing.rare_checks]
    varying = [rate.pairs.values() for rate in rates if any(pair.varies for pair in rate.pairs.values())]
    return any(lone_failures_p(pairs) < _SHAKY / len(varying) for pairs in varying)
