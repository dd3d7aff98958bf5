"""What became of each case: the one place that says whether it broke, was fixed, is only flaky or is still in doubt."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from steelyard.analysis.document import CaseVerdict
from steelyard.analysis.gate.paired import RateOrMean
from steelyard.analysis.gate.pairing import Pairing
from steelyard.core.run import Run
from steelyard.core.words import counted, number
from steelyard.stats.breaks import (
    Breaks,
    Evidence,
    as_passes,
    can_break,
    levels_of,
    mirrored,
    samples_to_clear,
    usual_range,
)
from steelyard.stats.pairs import Amounts, Pair
from steelyard.stats.significance import LOPSIDED

SURE = 0.9
"""A case is called broken, or fixed, from this chance on."""
RED_ODDS, DOUBTFUL_ODDS = 40, 3
"""The odds that some cases broke, against noise, from which a run is red or inconclusive."""
_MOST_IF_BETTER = 8  # samples: a fix never turns a build red, so it is worth fewer
MANY, _BEYOND_DOUBT = 10, 0.99


@dataclass(frozen=True)
class _Way:
    """The evidence that one measure's cases moved in one direction."""

    levels: list[dict[str, Pair]]
    """The cases' passes, turned so that such a move is a fall. A rate has one set of them, and a number several."""
    members: Mapping[str | None, Collection[str]]
    """The cases of each tag, and under None all of them."""
    prior_odds: float
    lead: int
    """By how many its passes must outnumber its failures for a case to be only flaky."""

    @cached_property
    def open(self) -> dict[str, int]:
        """The cases that are not yet plainly flaky, with the fewest further samples that could make them so."""
        needs = ((samples_to_clear(pair, self.lead), id) for pairs in self.levels for id, pair in pairs.items())
        return {id: more for more, id in sorted(need for need in needs if need[0])}

    def log_odds(self, tag: str | None) -> float:
        """That some of the tag's cases moved."""
        return max((found[tag].log_odds for found in self._evidence if tag in found), default=-math.inf)

    @cached_property
    def chances(self) -> dict[str, float]:
        """That a case moved. Those that no sample speaks against are left out."""
        chances: dict[str, float] = {}
        for pairs, suspects, found in zip(self.levels, self._suspects, self._evidence, strict=True):
            for tag, evidence in found.items():
                for id in suspects.intersection(self.members[tag]):
                    chances[id] = max(evidence.chances[pairs[id]], chances.get(id, 0))
        return chances

    @cached_property
    def sure(self) -> set[str]:
        return {id for id, chance in self.chances.items() if chance >= SURE}

    @cached_property
    def suspects(self) -> set[str]:
        """The cases that mostly passed, and have failed since."""
        return set().union(*self._suspects)

    @cached_property
    def _suspects(self) -> list[set[str]]:
        return [{id for id, pair in pairs.items() if can_break(pair) and pair.drop > 0} for pairs in self.levels]

    @cached_property
    def _evidence(self) -> list[dict[str | None, Evidence]]:
        return [
            self._weigh(pairs, suspects) if suspects else {}
            for pairs, suspects in zip(self.levels, self._suspects, strict=True)
        ]

    def _weigh(self, pairs: dict[str, Pair], suspects: set[str]) -> dict[str | None, Evidence]:
        breaks, tags = Breaks(pairs.values()), len(self.members) - 1
        return {
            tag: breaks.among(map(pairs.__getitem__, ids), self.prior_odds / (1 if tag is None else tags))
            for tag, ids in self.members.items()
            if not suspects.isdisjoint(ids)
        }


class Moves:
    """One measure, case by case, on all the samples that were taken. A number is read as passes at several levels."""

    def __init__(self, paired: RateOrMean, pairing: Pairing, prior_odds: float) -> None:
        self.paired, self._pairing, self._odds = paired, pairing, prior_odds
        self.is_exact = paired.deterministic or pairing.now.setup.lab
        """There is no noise, so whatever fell broke."""

    @cached_property
    def broke(self) -> set[str]:
        """The cases that really broke: flakiness cannot explain them."""
        return self.worse.suspects if self.is_exact else self.worse.sure

    @cached_property
    def fixed(self) -> set[str]:
        return self.better.suspects if self.is_exact else self.better.sure

    @cached_property
    def fallen(self) -> set[str]:
        """Those that broke, and those that passed and now mostly fail, even on too few samples to be sure."""
        mostly = {id for pairs in self._levels for id, pair in pairs.items() if can_break(pair) and pair.drop > 0.5}
        return set(filter(self.is_large, mostly | self.broke))

    def is_large(self, id: str) -> bool:
        """Whether the case's drop is a break by its size. A number can cross a level by falling only a little."""
        return self.paired.pairs[id].drop > self._slight

    @cached_property
    def worse(self) -> _Way:
        return _Way(self._levels, self._members, self._prior_odds, lead=1)

    @cached_property
    def better(self) -> _Way:
        rises = [{id: mirrored(pair) for id, pair in pairs.items()} for pairs in self._levels]
        return _Way(rises, self._members, self._prior_odds, lead=0)

    @cached_property
    def _levels(self) -> list[dict[str, Pair]]:
        if self.paired.is_rate:
            return [cast("dict[str, Pair]", self.paired.pairs)]
        return as_passes(cast("dict[str, Amounts]", self.paired.pairs), levels_of(self._earlier))

    @cached_property
    def _slight(self) -> float:
        return (
            0
            if self.paired.is_rate
            else max(usual_range(self._earlier) / 5, self._pairing.tolerance(self.paired, None))
        )

    @cached_property
    def _earlier(self) -> list[float]:
        """The whole baseline's numbers, so that the levels are the same whichever cases were run."""
        measure = self.paired.measure
        sign = -1 if measure.lower_is_better else 1
        return [sign * value for case in self._pairing.before.measured for value in measure.values(case)]

    @cached_property
    def _members(self) -> dict[str | None, Collection[str]]:
        return {tag: self._pairing.ids(self.paired, tag) for tag in (None, *self._pairing.by_tag(self.paired))}

    @property
    def _prior_odds(self) -> float:
        return self._odds / len(self._levels) / 2  # half for the whole, and half shared by the tags

    @property
    def both_ways(self) -> bool:
        """Cases were fixed as well as broken, as happens when the model is swapped for another that is no worse."""
        return len(self.broke) < LOPSIDED * len(self.fixed)

    def loss(self, tag: str | None) -> float:
        """The mean drop that is left once the cases that more likely wavered than moved are taken as unchanged."""
        moved = (id for way in (self.worse, self.better) for id, chance in way.chances.items() if chance > 0.5)
        ids = self._members[tag]
        return sum(self.paired.pairs[id].drop for id in set(moved).intersection(ids)) / len(ids)

    def fewest_visible(self, samples: int) -> int | None:
        """How many of the soundest cases must fail that many samples for a red run. The rest pass once."""
        pairs = sorted(filter(can_break, self._levels[0].values()), key=lambda pair: -pair.means[0])
        breaks = Breaks(self._levels[0].values())
        supposed = [Pair(*pair[:2], 1, 1) for pair in pairs]
        for place, pair in enumerate(pairs[:100]):
            supposed[place] = Pair(*pair[:2], 0, samples)
            if breaks.among(supposed, self._prior_odds).log_odds >= math.log(RED_ODDS):
                return place + 1
        return None

    def shaky(self) -> float:
        """The log odds that a good share of the cases now pass only half the time. It is a hint, and no proof."""
        odds = (Breaks(pairs.values()).shaky(pairs.values()) for pairs in self._levels)
        return max(odds) - math.log(len(self._levels))

    def lost_samples(self, id: str) -> bool:
        """Whether half of the case's samples gave no result, as when they ended in errors."""
        case = self._pairing.cases_now[id]
        return 2 * len(self.paired.measure.values(case)) <= len(case.samples)

    def wanted(self, most: int) -> Iterator[tuple[str, int, int]]:
        """Each case that is still in doubt, how many more samples it should get, and the most that it may have."""
        for way, limit in ((self.worse, most), (self.better, min(most, _MOST_IF_BETTER))):
            # Where many cases moved, a few samples of each are proof enough, and sixteen would be dear.
            proved = {id for id in way.open if len(way.open) >= MANY and way.chances.get(id, 0) >= _BEYOND_DOUBT}
            yield from ((id, more, limit) for id, more in way.open.items() if len(proved) < MANY or id not in proved)

    def verdicts(self) -> Iterator[CaseVerdict]:
        for id, pair in self.paired.pairs.items():
            way = self.worse if pair.drop > 0 else self.better
            if pair.drop and id in way.chances:
                # Four passes end the chase, but a case that now mostly fails is more than flaky.
                mostly = self.paired.is_rate and abs(pair.drop) > 0.5
                yield CaseVerdict(
                    id=id,
                    check=self.paired.name,
                    verdict=("broke" if pair.drop > 0 else "fixed")
                    if id in way.sure
                    else "unconfirmed"
                    if id in way.open or mostly
                    else "flaky",
                    counts=self._counts(pair),
                    drop=pair.drop,
                    of_mean=not self.paired.is_rate,
                    advisory=self.paired.advisory,
                )

    def _counts(self, pair: Pair | Amounts) -> str:
        inverse = self.paired.measure.lower_is_better
        if isinstance(pair, Pair):
            return "{} of {}, now {} of {}".format(*(mirrored(pair) if inverse else pair))
        before, now = (number(-mean if inverse else mean) for mean in pair.means)
        return f"mean {before} in {counted(len(pair.before), 'sample')}, now {now} in {len(pair.now)}"


class CaseMoves:
    """The `Moves` of every measure between two runs, on all the samples that were taken."""

    def __init__(self, before: Run, now: Run) -> None:
        self.pairing = Pairing(before, now)

    def of(self, paired: RateOrMean) -> Moves:
        return self.by_measure[paired.name]

    @cached_property
    def by_measure(self) -> dict[str, Moves]:
        """The measures that vary share even odds that something broke, so adding checks adds no false alarms.

        The rare checks share one part between them, and advisory checks take nothing from those that gate.
        """
        pairing, rare, moves = self.pairing, self.pairing.rare_checks, {}
        every: list[RateOrMean] = [*filter(None, [pairing.own_checks_together]), *pairing.rates, *pairing.error_rates]
        for advisory in (False, True):
            family = [each for each in (*every, *pairing.means) if each.advisory == advisory]
            varying = {paired.name for paired in family if paired.varies and not paired.deterministic}
            rivals = len(varying - rare) + bool(varying & rare)
            for paired in family:
                parts = (rivals + (paired.name not in varying)) * (len(rare) if paired.name in rare else 1)
                moves[paired.name] = Moves(paired, pairing, 1 / parts)
        return moves

    @property
    def gating(self) -> list[Moves]:
        return [moves for moves in self.by_measure.values() if not moves.paired.advisory]

    @cached_property
    def skipping(self) -> dict[str, Moves]:
        """For each gating check that now skips more: a case "breaks" here when the check stops judging it."""
        found = self.pairing.judged
        return {paired.name: Moves(paired, self.pairing, 1 / len(found)) for paired in found}

    @cached_property
    def fallen(self) -> set[str]:
        """The cases that broke, or may well have, on anything that gates. The holdout is among them."""
        return {id for moves in self.gating for id in moves.fallen}

    @cached_property
    def verdicts(self) -> dict[str, list[CaseVerdict]]:
        """By measure, the cases that differ from the baseline, the largest move first. The holdout is left out."""
        return {
            name: sorted(
                (each for each in moves.verdicts() if each.id not in self.pairing.holdout),
                key=lambda each: (-abs(each.drop), each.id),
            )
            for name, moves in self.by_measure.items()
            if not moves.is_exact
        }
