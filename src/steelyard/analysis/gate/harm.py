"""Harm that stops a build although no total proves a regression."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from statistics import fmean, median, variance

from steelyard.analysis.document import SYSTEM_ERRORS, Difference, Obstacle
from steelyard.analysis.gate import explain
from steelyard.analysis.gate.cases import RED_ODDS, CaseMoves, Moves
from steelyard.analysis.gate.paired import Paired, RateOrMean
from steelyard.analysis.gate.pairing import Pairing
from steelyard.analysis.gate.rules import named
from steelyard.analysis.measures import EPSILON
from steelyard.analysis.scores.cases import listed
from steelyard.core.run import CaseRecord
from steelyard.core.words import counted
from steelyard.stats.breaks import can_break
from steelyard.stats.pairs import Amounts

TRADE, UNSETTLED = "trade", "unsettled_drop"
_BY_CHANCE = 0.01
"""Errors on every sample of a case count unless scattered errors would do that in this share of runs."""
_CLEARLY_WORSE = 4  # standard errors of one case's mean


def find_harm(cases: CaseMoves, differences: Sequence[Difference]) -> list[Obstacle]:
    """For each measure that did not regress, the gravest finding."""
    found = list(_lasting_errors(cases))
    if not cases.pairing.now.scope.shard:  # a few cases weigh more in a shard than in the suite, which `merge` decides
        found += [*_broken_cases(cases), *_large_drops(cases.pairing.even, differences)]
    regressed = {each.check for each in differences if each.outcome == "regression"}
    gravest: dict[str | None, Obstacle] = {}
    for obstacle in (*_critical_numbers(cases), *(each for each in found if each.check not in regressed)):
        gravest.setdefault(obstacle.check, obstacle)
    return [replace(obstacle, is_harm=True) for obstacle in gravest.values()]


def _broken_cases(cases: CaseMoves) -> Iterator[Obstacle]:
    """Cases that really broke and add up to more than the tolerance, whatever the total did."""
    for moves in cases.gating:
        if not (ids := _beyond_the_tolerance(moves, cases.pairing)):
            continue
        broken = _records(cases.pairing, ids)
        message = f"{named(broken)} broke on {moves.paired.name}, which is more than the tolerance allows."
        if fixed := {id for each in cases.gating for id in each.fixed} - ids:
            message += f" {counted(len(fixed), 'other case')} got better, but a fix does not undo a break."
        code = TRADE if fixed else "cases_broke"
        yield Obstacle(
            decision="needs_approval", code=code, message=message, check=moves.paired.name, cases=listed(broken)
        )


def _beyond_the_tolerance(moves: Moves, pairing: Pairing) -> set[str]:
    """The broken cases of the whole measure, or of those of its tags, in which they add up to more."""
    paired, found = moves.paired, set[str]()
    broke = set(filter(moves.is_large, moves.broke))
    if not broke or paired.name in pairing.rare_checks:  # `cases.checks` answers for the rare ones
        return found
    for tag in (None, *(pairing.by_tag(paired) if paired.measure.by_tag else ())):
        ids = pairing.ids(paired, tag)
        inside = broke.intersection(ids)
        loss = sum(paired.pairs[id].drop for id in inside) / len(ids)
        beyond = loss > pairing.tolerance(paired, tag) * (1 + EPSILON)
        if beyond and (moves.is_exact or moves.worse.log_odds(tag) >= math.log(RED_ODDS)):
            found |= inside
    return found


def _large_drops(pairing: Pairing, differences: Sequence[Difference]) -> Iterator[Obstacle]:
    """Drops that may be noise, but are too large to let through unseen."""
    measures: dict[str, RateOrMean] = {each.name: each for each in (*pairing.wholes, *pairing.rare_rates.values())}
    for each in differences:
        if each.outcome == "inconclusive" and not each.advisory and pairing.fell_far(measures[each.check], each.tag):
            message = f"{explain.brief(each)}. That may be noise, but it is too large to let through unseen."
            yield Obstacle(
                decision="needs_approval", code=UNSETTLED, message=message, check=each.check, cases=each.broke
            )


def _lasting_errors(cases: CaseMoves) -> Iterator[Obstacle]:
    """Cases that worked, and now end in an error every time. However few they are, they are no passing fault."""
    pairing = cases.pairing
    for rate in (*(rate for rate in pairing.rates if rate.name == SYSTEM_ERRORS), *pairing.error_rates):
        dead = {id: pair for id, pair in rate.pairs.items() if can_break(pair) and not pair.passed_now}
        if rate.advisory or not dead:
            continue
        others = [pair for id, pair in rate.pairs.items() if id not in dead and (pair.passed_before or pair.passed_now)]
        scattered = fmean(1 - share for pair in others for share in pair.means) if others else 0
        # One error is no sign that it will happen again, unless the system never varies.
        repeated = {id: pair.now for id, pair in dead.items() if pair.now > 1 or rate.deterministic}
        broke = cases.of(rate).broke
        ids = {id for id, times in repeated.items() if id in broke or len(rate.pairs) * scattered**times < _BY_CHANCE}
        if erring := _records(pairing, ids):
            where = "the system" if rate.name == SYSTEM_ERRORS else rate.name.removesuffix(".errors")
            message = f"On {named(erring)} that worked in the baseline, {where} now ends in an error every time."
            yield Obstacle(
                decision="failed", code="lasting_error", message=message, check=rate.name, cases=listed(erring)
            )


def _critical_numbers(cases: CaseMoves) -> Iterator[Obstacle]:
    """A number has no failure for `critical` to forbid, so a critical case must not get worse on it."""
    pairing = cases.pairing
    critical = [case.id for _, case in pairing.shared if case.critical]
    for mean in (mean for mean in pairing.means if critical and mean.measure.checks and not mean.advisory):
        share = pairing.now.setup.gate.tolerance
        fell = [
            id
            for id in critical
            if id in mean.pairs and mean.pairs[id].drop > mean.tolerance([id], share) * (1 + EPSILON)
        ]
        if fell and pairing.is_noisy(mean):
            usual = _usual_variance(mean)
            fell = [id for id in fell if id in cases.of(mean).broke or _clearly_worse(mean.pairs[id], usual)]
        if worse := _records(pairing, fell):
            message = f"{named(worse, 'critical case')} got worse on {mean.name}."
            yield Obstacle(
                decision="failed", code="critical_failed", message=message, check=mean.name, cases=listed(worse)
            )


def _usual_variance(mean: Paired[Amounts]) -> float:
    """Of one sample of a case, leaving out the noisiest tenth of the cases, so that an outlier cannot hide a fall."""
    pairs = mean.pairs.values()
    found = sorted(
        variance(side) for pair in pairs if len(side := pair.before if len(pair.before) > 1 else pair.now) > 1
    )
    if found:
        return fmean(found[: math.ceil(0.9 * len(found))])
    # With one sample a side, the cases that did not fall show the noise. A typical move is about one deviation.
    return median([pair.drop**2 for pair in pairs if pair.drop <= 0] or [0])


def _clearly_worse(pair: Amounts, usual: float) -> bool:
    own = variance(pair.before) if len(pair.before) > 1 else 0
    return pair.drop > _CLEARLY_WORSE * math.sqrt(max(own, usual) * (1 / len(pair.before) + 1 / len(pair.now)))


def _records(pairing: Pairing, ids: Collection[str]) -> list[CaseRecord]:
    return [case for case in pairing.now.measured if case.id in ids] if ids else []
