"""Could noise explain a drop? There are three ways to tell, and `Drops` asks the one that suits each measure.

- `NoNoise`: the lab, a deterministic system and `gate.rule: tolerance`. Every drop is real.
- `FixedNoise`: every case has the same number of samples, which permutation tests shuffle.
- `AutoNoise`: `repeats: auto`. The cases that are shown to be broken count first, and then drops that are spread out.

Production traffic has no cases to pair. `UnpairedNoise`, in `unpaired.py`, gives the same findings for it.
"""

import math
from collections import Counter
from collections.abc import Collection
from functools import cached_property
from statistics import NormalDist, fmean
from typing import NamedTuple, Protocol, cast

from steelyard.analysis.document import OWN_CHECKS, Outcome
from steelyard.analysis.gate import explain
from steelyard.analysis.gate.cases import DOUBTFUL_ODDS, RED_ODDS, CaseMoves
from steelyard.analysis.gate.families import Families, Tests
from steelyard.analysis.gate.paired import Paired, RateOrMean
from steelyard.analysis.gate.pairing import Pairing
from steelyard.analysis.measures import EPSILON
from steelyard.core.run import TESTABLE_DEPTH
from steelyard.core.words import points
from steelyard.stats.breaks import standard_errors
from steelyard.stats.pairs import Amounts, Pair
from steelyard.stats.significance import (
    Cause,
    Levels,
    Significance,
    cases_to_settle,
    fewest_visible_breaks,
    fewest_visible_falls,
)

SPREAD_OUT, SPREAD_IN_A_TAG = 0.007, 0.002
"""Under `auto`, the levels of the shuffle within cases. They cover all checks and tags together."""
ANOTHER_MODEL = Levels(across_cases=0.033, within_cases=0.005, in_a_tag=0.005)
"""Under `auto`, the levels for a rate on which some cases were fixed and others broke."""
HINT, HINT_IN_A_TAG = 0.03, 0.005
"""About how often noise alone may give a drop that is worth more samples of every case."""
_HINT_IF_HALVED = 2.5  # standard errors: a small tag of flaky cases often halves by chance


class Finding(NamedTuple):
    outcome: Outcome
    p: float | None = None
    why: str = ""


class Noise(Protocol):
    """`of_whole` and `of_part` are asked only about drops beyond the tolerance."""

    def of_whole(self, paired: RateOrMean) -> Finding: ...

    def of_part(self, paired: RateOrMean, tag: str | None, *, red: bool) -> Finding:
        """Weigh a tag, or with None a rare check. `red` says that the whole has regressed anyway."""

    def of_cases(self, paired: RateOrMean, tag: str | None) -> Finding | None:
        """What the samples of single cases show, whatever the total did. None leaves it to the total."""

    def fewest_breaks(self, rate: Paired[Pair]) -> int | None:
        """About how many cases must break before noise cannot explain it. None if no number would do."""

    def smallest_shift(self, mean: Paired[Amounts], fall: float) -> float | None:
        """The same for a mean, in its own units, where each case that breaks falls by that much."""


class NoNoise:
    def __init__(self, pairing: Pairing) -> None:
        self._pairing, self._gate = pairing, pairing.now.setup.gate

    def of_whole(self, paired: RateOrMean) -> Finding:
        return self.of_part(paired, None, red=False)

    def of_part(self, paired: RateOrMean, tag: str | None, *, red: bool) -> Finding:
        allowed = points(self._gate.tolerance) if paired.is_rate else f"{self._pairing.tolerance(paired, tag):.3g}"
        return Finding("regression", why=explain.untested(self._gate, allowed))

    def of_cases(self, paired: RateOrMean, tag: str | None) -> None:
        return None

    def fewest_breaks(self, rate: Paired[Pair]) -> int:
        return 1

    def smallest_shift(self, mean: Paired[Amounts], fall: float) -> float:
        return 0.0


class FixedNoise:
    def __init__(self, pairing: Pairing) -> None:
        self._families = Families(pairing)

    def of_whole(self, paired: RateOrMean) -> Finding:
        return _test_whole(self._families, paired, self._families.tests(paired))

    def of_part(self, paired: RateOrMean, tag: str | None, *, red: bool) -> Finding:
        return _test_part(self._families, paired, tag, self._families.tests(paired), red=red)

    def of_cases(self, paired: RateOrMean, tag: str | None) -> None:
        return None

    def fewest_breaks(self, rate: Paired[Pair]) -> int:
        return fewest_visible_breaks(rate.pairs.values(), self._families.rivals(rate))

    def smallest_shift(self, mean: Paired[Amounts], fall: float) -> float | None:
        return _smallest_shift(self._families, mean, fall, least_repeats=1)


class AutoNoise:
    """`pairing` holds the samples that every case has, which give the totals. `cases` has all that were taken."""

    def __init__(self, pairing: Pairing, cases: CaseMoves) -> None:
        self._pairing, self._cases, self._families = pairing, cases, Families(pairing)

    def of_whole(self, paired: RateOrMean) -> Finding:
        if untested := self._untested(paired, None, HINT):
            found = untested
        elif self._cases.of(paired).both_ways:
            found = _test_whole(self._families, paired, self._tests(paired))
            return found._replace(why=explain.BOTH_WAYS) if found.outcome == "inconclusive" else found
        elif (p := self._tests(paired).by_shuffle(paired.name)) <= SPREAD_OUT * self._share(paired):
            return Finding("regression", p, explain.tested(Cause("broken", p), in_tag=False))
        else:
            found = Finding("inconclusive", p, explain.tested(Cause("noise", p), in_tag=False))
        return _unless_usual_for_a_part(self._families, paired, found)

    def of_part(self, paired: RateOrMean, tag: str | None, *, red: bool) -> Finding:
        parts = len(self._pairing.rare_rates) if tag is None else self._tags
        if untested := self._untested(paired, tag, HINT_IN_A_TAG / parts):
            return untested
        found = _test_part(self._families, paired, tag, self._tests(paired), red=red)
        both_ways = self._cases.of(paired).both_ways
        if red:
            return found
        if found.outcome == "within_noise" and both_ways and self._lost_cases(paired, tag):
            return Finding("inconclusive", found.p, explain.BOTH_WAYS)
        unclear = found.p and found.p > SPREAD_IN_A_TAG * self._share(paired)
        if found.outcome == "regression" and unclear and not both_ways:
            return Finding("inconclusive", found.p, explain.tested(Cause("noise", found.p or 1), in_tag=True))
        return found

    def of_cases(self, paired: RateOrMean, tag: str | None) -> Finding | None:
        moves, ids = self._cases.of(paired), self._pairing.ids(paired, tag)
        log_odds = moves.worse.log_odds(tag)
        # A case whose further samples ended in errors was never cleared, however little speaks against it.
        cut_short = [id for id in ids if id in moves.worse.open and moves.lost_samples(id)]
        if (log_odds < math.log(DOUBTFUL_ODDS) and not cut_short) or moves.both_ways:
            return None
        p, tolerance = math.exp(-max(log_odds, 0)), self._pairing.tolerance(paired, tag) * (1 + EPSILON)
        if log_odds >= math.log(RED_ODDS):
            return Finding("regression", p) if moves.loss(tag) > tolerance else None
        at_stake = moves.loss(tag) + sum(moves.paired.pairs[id].drop for id in cut_short) / len(ids)
        return Finding("inconclusive", p) if at_stake > tolerance else None

    def fewest_breaks(self, rate: Paired[Pair]) -> int | None:
        return self._cases.of(rate).fewest_visible(self._pairing.now.setup.max_repeats or 0)

    def smallest_shift(self, mean: Paired[Amounts], fall: float) -> float | None:
        return _smallest_shift(self._families, mean, fall, least_repeats=TESTABLE_DEPTH)  # a case that falls gets more

    def _untested(self, paired: RateOrMean, tag: str | None, level: float) -> Finding | None:
        """The finding where the drop is not worth a test, or has too few samples for one."""
        moves = self._cases.of(paired)
        traded = moves.both_ways and moves.broke  # a fix alone is no reason to look closer
        pairs = cast("Collection[Pair]", [paired.pairs[id] for id in self._pairing.ids(paired, tag)])
        usual = NormalDist().inv_cdf(1 - level / max(1, self._varying[paired.advisory]))
        if self._pairing.fell_far(paired, tag):
            usual = min(usual, _HINT_IF_HALVED) if self._pairing.is_slice(paired, tag) else 0
        if not traded and standard_errors(pairs) <= usual:
            return Finding("within_noise", why=explain.USUAL_SWING)
        if self._pairing.now.depth < TESTABLE_DEPTH:
            return Finding("inconclusive", why=explain.TOO_FEW_SAMPLES)
        return None

    def _tests(self, paired: RateOrMean) -> Tests:
        if paired.is_rate and self._cases.of(paired).both_ways:
            return self._tests_of_another_model[paired.advisory]
        return self._families.tests(paired)

    @cached_property
    def _tests_of_another_model(self) -> dict[bool, Significance]:
        """Only the rates that moved both ways take the tests across cases, so only they share those levels."""
        return {
            advisory: Significance(
                {rate.name: rate.pairs for rate in rates if self._cases.of(rate).both_ways},
                self._pairing.tags,
                ANOTHER_MODEL.times(1 - self._families.share_of_means(advisory)),
            )
            for advisory, rates in self._families.rates.items()
        }

    def _lost_cases(self, paired: RateOrMean, tag: str | None) -> bool:
        """Whether more cases broke than were fixed, both in the tag and in the whole."""
        moves, ids = self._cases.of(paired), self._pairing.ids(paired, tag)
        broke, fixed = moves.broke, moves.fixed
        return len(broke) > len(fixed) and len(broke.intersection(ids)) > len(fixed.intersection(ids))

    @cached_property
    def _varying(self) -> Counter[bool]:
        return Counter(paired.advisory for paired in self._pairing.wholes if paired.varies)

    @cached_property
    def _tags(self) -> int:
        return len({tag for tags in self._pairing.tags.values() for tag in tags})

    def _share(self, paired: RateOrMean) -> float:
        """Rates and means are tested apart, so each has a part of the level."""
        of_means = self._families.share_of_means(paired.advisory)
        return 1 - of_means if paired.is_rate else of_means or 0.5


def _test_whole(families: Families, paired: RateOrMean, tests: Tests) -> Finding:
    cause = tests.of_check(paired.name)
    why = explain.tested(cause, in_tag=False)
    if cause.real:
        return Finding("regression", cause.p, why)
    advice = explain.MORE_EVIDENCE
    if paired.is_rate:
        pairs = cast("Paired[Pair]", paired).pairs.values()
        advice = explain.how_to_settle(cause, pairs, cases_to_settle(pairs, families.rivals(paired)))
    return _unless_usual_for_a_part(families, paired, Finding("inconclusive", cause.p, f"{why} {advice}"))


def _unless_usual_for_a_part(families: Families, paired: RateOrMean, found: Finding) -> Finding:
    if found.outcome == "inconclusive" and families.usual_for_a_part(paired, found.p or 0):
        return Finding("within_noise", found.p, explain.tested(Cause("noise", found.p or 1), in_tag=False))
    return found


def _test_part(families: Families, paired: RateOrMean, tag: str | None, tests: Tests, *, red: bool) -> Finding:
    """Once the whole is `red` anyway, every part that really fell is named, whether or not it stands out."""
    if tag is not None:
        cause = tests.of_tag(paired.name, tag, must_stand_out=not red)
    elif len(paired.pairs) > 1:
        cause = families.rare_tests[paired.advisory].of_tag(OWN_CHECKS, paired.name, must_stand_out=not red)
    else:
        cause = Cause("noise", 1.0)  # a check on one case: any flaky case would look like this
    if cause.real:
        return Finding("regression", cause.p, explain.tested(cause, in_tag=True))
    if not red and families.halved_beyond_noise(paired, tag):
        return Finding("inconclusive", cause.p, f"{explain.HALVED} {explain.MORE_EVIDENCE}")
    return Finding("within_noise", cause.p, explain.TOO_RARE if tag is None else explain.tested(cause, in_tag=True))


def _smallest_shift(families: Families, mean: Paired[Amounts], fall: float, least_repeats: int) -> float | None:
    pairs = mean.pairs.values()
    repeats = max(least_repeats, round(fmean(len(pair.now) for pair in pairs)))
    cases = fewest_visible_falls(pairs, families.rivals(mean), fall, repeats)
    return cases * fall / len(pairs) if cases <= len(pairs) else None
