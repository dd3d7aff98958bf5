"""Each measure beside the baseline's, as a whole and within each tag: how far it moved, and whether that counts."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from statistics import fmean

from steelyard.analysis.document import SYSTEM_ERRORS, Difference
from steelyard.analysis.gate import explain
from steelyard.analysis.gate.cases import CaseMoves
from steelyard.analysis.gate.noise import AutoNoise, Finding, FixedNoise, Noise, NoNoise
from steelyard.analysis.gate.paired import Paired, RateOrMean
from steelyard.analysis.measures import EPSILON
from steelyard.core.words import points
from steelyard.stats.intervals import change_interval, mean, mean_interval
from steelyard.stats.pairs import Amounts, Pair


class Drops:
    """Weighs a run against an earlier one, under the newer run's settings.

    `cases` has all the samples of both. Totals come from `pairing`, which has those that every case got.
    """

    def __init__(self, cases: CaseMoves, label: str) -> None:
        self._cases, self._label = cases, label
        self.pairing = pairing = cases.pairing.even
        self._setup = pairing.now.setup
        self._auto = bool(self._setup.max_repeats)
        self._exact = NoNoise(pairing)
        self._noisy = AutoNoise(pairing, cases) if self._auto else FixedNoise(pairing)

    @cached_property
    def differences(self) -> list[Difference]:
        found = [difference for paired in self.pairing.wholes for difference in self._weigh(paired)]
        # The cases' own checks together come first. They stand to each rare one as a whole check does to its tags.
        red = bool(self.pairing.own_checks_together) and found[0].outcome == "regression"
        rare = self.pairing.rare_rates.values()
        return found + [self._difference(rate, None, red=red and not rate.advisory) for rate in rare]

    @cached_property
    def smallest_visible_cases(self) -> dict[str, int | None]:
        """By check, the fewest cases that must break for it to regress."""
        rates = (rate for rate in self.pairing.pass_rates if rate.name != SYSTEM_ERRORS and not rate.precisions)
        # Under `auto`, an advisory check's failures get no further samples, so no number could be promised.
        return {rate.name: self._fewest_breaks(rate) for rate in rates if not (self._auto and rate.advisory)}

    @property
    def smallest_visible_drop(self) -> dict[str, float | None]:
        sizes = {rate.name: len(rate.pairs) for rate in self.pairing.pass_rates}
        return {name: cases and cases / sizes[name] for name, cases in self.smallest_visible_cases.items()}

    @property
    def smallest_visible_shift(self) -> dict[str, float | None]:
        return {mean.name: self._smallest_shift(mean) for mean in self.pairing.means if mean.measure.checks}

    def _noise(self, paired: RateOrMean) -> Noise:
        return self._noisy if self.pairing.is_noisy(paired) else self._exact

    def _weigh(self, paired: RateOrMean) -> Iterator[Difference]:
        whole = self._difference(paired, None, red=False)
        yield whole
        if paired.measure.by_tag and (paired.name != SYSTEM_ERRORS or whole.baseline or whole.current):
            for tag in sorted(self.pairing.by_tag(paired)):
                yield self._difference(paired, tag, red=whole.outcome == "regression")

    def _difference(self, paired: RateOrMean, tag: str | None, *, red: bool) -> Difference:
        """`red` says that the whole, of which this tag or rare check is a part, has regressed."""
        drops = {id: paired.pairs[id].drop for id in self.pairing.ids(paired, tag)}
        gains = Counter(-drop for drop in drops.values())
        # Means may be of any size, so rounding is measured against them.
        rounding = EPSILON if paired.is_rate else EPSILON * max(map(abs, gains))
        drop, (low, high) = -mean(gains), (change_interval if paired.is_rate else mean_interval)(gains)
        before, now = self._shown(paired, tag)
        tolerance, noise = self.pairing.tolerance(paired, tag), self._noise(paired)

        if self._setup.lab and paired.is_rate and min(gains) < 0:
            found = Finding("regression", why=explain.IN_THE_LAB)
        elif paired.precisions and drop <= rounding and now < before - rounding:
            found = Finding("within_tolerance", why=explain.LEFT_TO_RECALL)
        elif abs(drop) <= rounding:
            found = Finding("same")
        elif drop < 0:
            clear = low > 0 or noise is self._exact
            found = Finding("better") if clear else Finding("within_noise", why=explain.UNCLEAR_GAIN)
        elif drop <= tolerance + rounding:
            allowed = points(self._setup.gate.tolerance) if paired.is_rate else f"{tolerance:.3g}"
            found = Finding("within_tolerance", why=explain.within_tolerance(allowed))
        elif tag is None and paired.name not in self.pairing.rare_rates:
            found = noise.of_whole(paired)
        else:
            found = noise.of_part(paired, tag, red=red)

        moved = [(drop, id) for id, drop in drops.items() if drop and id not in self.pairing.holdout]
        difference = Difference(
            check=paired.name,
            tag=tag,
            baseline=before,
            current=now,
            p=found.p,
            outcome=found.outcome,
            cases=len(drops),
            interval=None if paired.precisions else (-high, -low) if paired.measure.lower_is_better else (low, high),
            broke=[id for _, id in sorted((-drop, id) for drop, id in moved if drop > 0)],
            fixed=[id for _, id in sorted((drop, id) for drop, id in moved if drop < 0)],
            broke_in_holdout=sum(drops[id] > 0 for id in drops.keys() & self.pairing.holdout),
            worse=drop > rounding,
            advisory=paired.advisory,
            of_mean=not paired.is_rate and bool(paired.measure.checks),
        )
        explanation = f"{explain.movement(difference, gains, self._label)} {found.why}".strip()
        difference = replace(difference, explanation=explanation)
        return self._with_verdicts(difference, paired) if self._auto and noise is self._noisy else difference

    def _with_verdicts(self, difference: Difference, paired: RateOrMean) -> Difference:
        """Under `auto`, name only the cases whose move was confirmed, and let them decide where they can."""
        inside = set(self.pairing.ids(paired, difference.tag))
        cases = [each for each in self._cases.verdicts[paired.name] if each.id in inside]
        broke, fixed, flaky, unconfirmed = (
            [each.id for each in cases if each.verdict == verdict]
            for verdict in ("broke", "fixed", "flaky", "unconfirmed")
        )
        held_out = len(self._cases.of(paired).broke & inside & self.pairing.holdout) if self.pairing.holdout else 0
        difference = replace(difference, broke=broke, fixed=fixed, flaky=flaky + unconfirmed, broke_in_holdout=held_out)
        found = self._noisy.of_cases(paired, difference.tag)
        if found is None or (difference.outcome == "regression" and found.outcome != "regression"):
            return difference
        difference = replace(difference, outcome=found.outcome, p=found.p)
        return replace(difference, worse=True, explanation=explain.by_cases(difference, cases, self._label))

    def _shown(self, paired: RateOrMean, tag: str | None) -> tuple[float, float]:
        """The figure before and now, in the measure's own units and direction."""
        if paired.precisions:
            return paired.precisions.before.precision, paired.precisions.now.precision
        before, now = map(fmean, zip(*(paired.pairs[id].means for id in self.pairing.ids(paired, tag)), strict=True))
        top = 1 if paired.is_rate else 0
        return (top - before, top - now) if paired.measure.lower_is_better else (before, now)

    def _fewest_breaks(self, rate: Paired[Pair]) -> int | None:
        if (beyond_noise := self._noise(rate).fewest_breaks(rate)) is None:
            return None
        tolerated = 0 if self._setup.lab else math.floor(self._setup.gate.tolerance * len(rate.pairs) + EPSILON)
        breaks = max(beyond_noise, tolerated + 1)
        return breaks if breaks <= sum(pair.passed_before > 0 for pair in rate.pairs.values()) else None

    def _smallest_shift(self, paired: Paired[Amounts]) -> float | None:
        """A mean has no pass and fail, so a case breaks by falling from the baseline's best value to its worst."""
        levels = [pair.means[0] for pair in paired.pairs.values()]
        # Where all are alike they fall to 0, and a count of faults that is 0 rises to 1.
        fall = max(levels) - min(levels) or abs(levels[0]) or float(paired.measure.lower_is_better)
        shift = self._noise(paired).smallest_shift(paired, fall) if fall else None
        return None if shift is None else max(shift, self.pairing.tolerance(paired, None))
