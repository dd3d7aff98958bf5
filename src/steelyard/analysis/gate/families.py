"""Measures that are tested together, so that adding checks, tags or labels adds no false alarms.

There are two families, which the key `advisory` tells apart: an advisory check must not make the gate less sensitive.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

from steelyard.analysis.document import OWN_CHECKS
from steelyard.analysis.gate.paired import Paired, RateOrMean
from steelyard.analysis.gate.pairing import Pairing
from steelyard.core.verdict import check_of
from steelyard.stats.collapse import Noise, Shares
from steelyard.stats.pairs import Pair
from steelyard.stats.significance import ACROSS_CASES, ALLOWANCE, Significance

if TYPE_CHECKING:
    from steelyard.stats.means import MeanSignificance

Tests: TypeAlias = "Significance | MeanSignificance"

HALVED_BY_CHANCE = 0.1
"""A tag or a part that fell by half is inconclusive, unless noise halves one in more than this share of runs."""
DOUBTFUL, DOUBTFUL_FOR_A_LABEL = 0.1, ACROSS_CASES
"""A part's drop is inconclusive if its p is at most this. A label's bar is higher, since its drop also lowers the
accuracy, which is tested too. A field may fall in answers that were failing already, where nothing else shows it."""
_SMALL = 10  # cases: a larger tag or part hardly ever halves by chance
_SEVERAL = 3  # cases
_BOTH = (False, True)


class Families:
    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing
        self.rates = {a: [r for r in pairing.common_rates if r.advisory == a and pairing.is_noisy(r)] for a in _BOTH}
        self._means = {a: [m for m in pairing.means if m.advisory == a and pairing.is_noisy(m)] for a in _BOTH}
        self._rare = {a: [r for r in pairing.rare_rates.values() if r.advisory == a] for a in _BOTH}

    def tests(self, paired: RateOrMean) -> Tests:
        return (self._rate_tests if paired.is_rate else self._mean_tests)[paired.advisory]

    def share_of_means(self, advisory: bool) -> float:
        """The part of the allowance for false alarms that goes to means. Every check that varies has an equal part."""
        if not (means := self._varying_means[advisory]):
            return 0.0
        return means / (means + self._varying_rates[advisory] + any(rate.varies for rate in self._rare[advisory]))

    def rivals(self, paired: RateOrMean) -> int:
        """How many checks share the measure's level, with itself. Another that never varies takes none of it."""
        return self._varying_rates[paired.advisory] + self._varying_means[paired.advisory] + (not paired.varies)

    @cached_property
    def rare_tests(self) -> dict[bool, Significance]:
        """The rare checks, tested as the tags of one check. As checks of their own they would be far too slow."""
        tests = {}
        for advisory, rates in self._rare.items():
            results = [(rate, id) for rate in rates for id in rate.pairs]
            pairs = {str(place): rate.pairs[id] for place, (rate, id) in enumerate(results)}
            tags = {str(place): (rate.name,) for place, (rate, _) in enumerate(results) if len(rate.pairs) > 1}
            tests[advisory] = Significance(
                {OWN_CHECKS: pairs}, tags, ALLOWANCE.times(1 - self.share_of_means(advisory))
            )
        return tests

    def halved_beyond_noise(self, paired: RateOrMean, tag: str | None) -> bool:
        """Whether a tag, or with None a rare check, lost half in a suite where noise seldom does that to any."""
        ids = self._pairing.ids(paired, tag)
        if not paired.halved(ids):
            return False
        noise = self._rare_noise[paired.advisory] if tag is None else self._noise[paired.name]
        return noise.chance_of(paired.shares(ids)) * max(self._could_halve[paired.advisory], 1) <= HALVED_BY_CHANCE

    def usual_for_a_part(self, paired: RateOrMean, p: float) -> bool:
        """Whether it is a part of a check, and fell no more than some part of an unchanged system often does.

        Among a dozen labels or fields, one dips past the tolerance in nearly every run.
        """
        part = self._parts.get(paired.name)
        if part is None or p <= (DOUBTFUL_FOR_A_LABEL if part.name in self._pairing.labels else DOUBTFUL):
            return False
        if not part.halved(part.pairs):
            return True
        shares = part.shares(part.pairs)
        halvings = self._part_noise[self._kind(part)].chance_of(shares) * max(self._small_parts[part.advisory], 1)
        # That estimate is too high, as it leaves out gains. So a loss of several cases is excused less readily.
        several = sum(before - now for before, now in shares) >= _SEVERAL
        return halvings > (1 if several else HALVED_BY_CHANCE)

    @cached_property
    def _rate_tests(self) -> dict[bool, Significance]:
        return {
            advisory: Significance(
                {rate.name: rate.pairs for rate in rates},
                self._pairing.tags,
                ALLOWANCE.times(1 - self.share_of_means(advisory)),
            )
            for advisory, rates in self.rates.items()
        }

    @cached_property
    def _mean_tests(self) -> "dict[bool, MeanSignificance]":
        from steelyard.stats.means import ON_TOP, MeanSignificance  # numpy is slow to import; most runs test nothing

        tests = {}
        for advisory, means in self._means.items():
            levels = ALLOWANCE.times(share) if (share := self.share_of_means(advisory)) else ON_TOP
            tests[advisory] = MeanSignificance({mean.name: mean.pairs for mean in means}, self._pairing.tags, levels)
        return tests

    @cached_property
    def _varying_rates(self) -> Counter[bool]:
        return Counter(rate.advisory for rates in self.rates.values() for rate in rates if rate.varies)

    @cached_property
    def _varying_means(self) -> Counter[bool]:
        """Of checks only: a grader's mean error has levels of its own."""
        return Counter(m.advisory for means in self._means.values() for m in means if m.measure.checks and m.varies)

    @cached_property
    def _noise(self) -> dict[str, Noise]:
        return {paired.name: _noise_of([paired]) for paired in self._wholes}

    @cached_property
    def _rare_noise(self) -> dict[bool, Noise]:
        """A rare check has too few cases to show its own noise, so they share one estimate."""
        return {advisory: _noise_of(rates) for advisory, rates in self._rare.items()}

    @cached_property
    def _could_halve(self) -> Counter[bool]:
        """How many small tags and rare checks noise could halve."""
        count = Counter({a: len(rates) for a, rates in self._rare.items() if self._rare_noise[a]})
        for paired in self._wholes:
            if self._noise[paired.name]:
                tags = self._pairing.by_tag(paired).values()
                count[paired.advisory] += sum(_is_small(paired.shares(ids)) for ids in tags)
        return count

    @property
    def _wholes(self) -> list[RateOrMean]:
        return list(filter(self._pairing.is_noisy, self._pairing.wholes))

    @cached_property
    def _parts(self) -> dict[str, Paired[Pair]]:
        run = self._pairing.now
        return {r.name: r for r in self._pairing.rates if r.name in run.checks and r.name not in run.setup.checks}

    @cached_property
    def _small_parts(self) -> Counter[bool]:
        return Counter(
            part.advisory
            for part in self._parts.values()
            if (0 < part.precisions.before.rightly <= _SMALL if part.precisions else _is_small(part.shares(part.pairs)))
        )

    @cached_property
    def _part_noise(self) -> dict[tuple[str, bool], Noise]:
        """A part may have too few cases to show its own noise, so all the parts of one kind share an estimate."""
        alike = defaultdict(list)
        for part in self._parts.values():
            alike[self._kind(part)].append(part)
        return {kind: _noise_of(parts) for kind, parts in alike.items()}

    def _kind(self, part: Paired[Pair]) -> tuple[str, bool]:
        return check_of(part.name, self._pairing.now.setup.checks), bool(part.precisions)


def _noise_of(measures: Iterable[RateOrMean]) -> Noise:
    return Noise([shares for paired in measures for shares in paired.shares(paired.pairs)])


def _is_small(cases: Iterable[Shares]) -> bool:
    return 0 < sum(before for before, _ in cases) <= _SMALL
