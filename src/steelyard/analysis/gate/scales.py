"""The gate: which drops, of a whole check or within a tag, are regressions."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

from steelyard.analysis.counts import EPSILON
from steelyard.analysis.document import Difference, Outcome
from steelyard.analysis.gate import explain
from steelyard.analysis.gate.pairing import SYSTEM_ERRORS, Measure, Pairing
from steelyard.stats.intervals import change_interval, mean
from steelyard.stats.pairs import Pair
from steelyard.stats.significance import Significance, cases_to_settle, fewest_visible_breaks


class Scales:
    """Weighs each rate of a run against the same rate of an earlier one, under the newer run's settings."""

    def __init__(self, pairing: Pairing, label: str) -> None:
        self._pairing, self._label = pairing, label
        self._gate, self._lab = pairing.now.setup.gate, pairing.now.setup.lab
        # Advisory checks are a family of their own: adding one must not make the gate less sensitive.
        self.families = {
            advisory: {m.name: m.pairs for m in pairing.measures if m.advisory == advisory and self._tested(m)}
            for advisory in (False, True)
        }
        self.significance = {advisory: Significance(family, pairing.tags) for advisory, family in self.families.items()}

    @cached_property
    def differences(self) -> list[Difference]:
        return [difference for measure in self._pairing.measures for difference in self._weigh(measure)]

    @cached_property
    def smallest_visible_drop(self) -> dict[str, float | None]:
        return {m.name: self._smallest_visible(m) for m in self._pairing.measures if m.name != SYSTEM_ERRORS}

    def _tested(self, measure: Measure) -> bool:
        return not (self._lab or measure.deterministic or self._gate.rule == "tolerance")

    def _rivals(self, measure: Measure) -> int:
        """The checks that share the measure's level. One that never varies takes none of it."""
        family = self.families[measure.advisory]
        return 1 + sum(any(p.varies for p in pairs.values()) for name, pairs in family.items() if name != measure.name)

    def _weigh(self, measure: Measure) -> Iterator[Difference]:
        whole = self._difference(measure, None, measure.pairs, None)
        yield whole
        if measure.name == SYSTEM_ERRORS and not (whole.baseline or whole.current):
            return
        by_tag: defaultdict[str, dict[str, Pair]] = defaultdict(dict)
        for case_id, pair in measure.pairs.items():
            for tag in self._pairing.tags[case_id]:
                by_tag[tag][case_id] = pair
        for tag in sorted(by_tag):
            yield self._difference(measure, tag, by_tag[tag], whole)

    def _difference(
        self, measure: Measure, tag: str | None, pairs: Mapping[str, Pair], whole: Difference | None
    ) -> Difference:
        kinds = Counter(pairs.values())
        before: Counter[float] = Counter()
        now: Counter[float] = Counter()
        gains: Counter[float] = Counter()
        for pair, cases in kinds.items():
            before[pair.passed_before / pair.before] += cases
            now[pair.passed_now / pair.now] += cases
            gains[-pair.drop] += cases
        drop, (low, high) = -mean(gains), change_interval(gains)
        drops = {pair: pair.drop for pair in kinds}
        moved = [(drops[pair], id) for id, pair in pairs.items() if drops[pair] and id not in self._pairing.holdout]

        p = None
        outcome: Outcome
        if self._lab and min(gains) < 0:
            outcome, why = "regression", explain.IN_THE_LAB
        elif abs(drop) <= EPSILON:
            outcome, why = "same", ""
        elif drop < 0:
            clear = low > 0 or not self._tested(measure)
            outcome, why = ("better", "") if clear else ("within_noise", explain.UNCLEAR_GAIN)
        elif drop <= self._gate.tolerance + EPSILON:
            outcome, why = "within_tolerance", explain.within_tolerance(self._gate)
        elif not self._tested(measure):
            outcome, why = "regression", explain.untested(self._gate)
        else:
            outcome, p, why = self._test(measure, tag, whole)

        rates = (1 - mean(before), 1 - mean(now)) if measure.inverted else (mean(before), mean(now))
        return Difference(
            check=measure.name,
            tag=tag,
            baseline=rates[0],
            current=rates[1],
            p=p,
            outcome=outcome,
            cases=len(pairs),
            interval=(-high, -low) if measure.inverted else (low, high),
            broke=[id for _, id in sorted((-drop, id) for drop, id in moved if drop > 0)],
            fixed=[id for _, id in sorted((drop, id) for drop, id in moved if drop < 0)],
            worse=drop > EPSILON,
            advisory=measure.advisory,
            explanation=f"{explain.movement(measure.name, tag, rates, gains, self._label)} {why}".strip(),
        )

    def _test(self, measure: Measure, tag: str | None, whole: Difference | None) -> tuple[Outcome, float, str]:
        significance = self.significance[measure.advisory]
        if tag is not None and whole is not None:
            # Once the whole check has regressed the build is red anyway, and each tag that really fell is named.
            finding = significance.of_tag(measure.name, tag, must_stand_out=whole.outcome != "regression")
            return "regression" if finding.real else "within_noise", finding.p, explain.tested(finding, in_tag=True)
        finding = significance.of_check(measure.name)
        why = explain.tested(finding, in_tag=False)
        if finding.real:
            return "regression", finding.p, why
        pairs = measure.pairs.values()
        advice = explain.how_to_settle(finding, pairs, cases_to_settle(pairs, self._rivals(measure)))
        return "inconclusive", finding.p, f"{why} {advice}"

    def _smallest_visible(self, measure: Measure) -> float | None:
        pairs = measure.pairs.values()
        breaks = 1 if self._lab else math.floor(self._gate.tolerance * len(pairs) + EPSILON) + 1
        if self._tested(measure):
            breaks = max(breaks, fewest_visible_breaks(pairs, self._rivals(measure)))
        can_break = sum(pair.passed_before > 0 for pair in pairs)
        return breaks / len(pairs) if breaks <= can_break else None
