"""What two runs have in common, and each measure on those cases, so that only like is compared with like."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean

from steelyard.analysis import measures
from steelyard.analysis.changes import Changes
from steelyard.analysis.document import OWN_CHECKS, SYSTEM_ERRORS, unused_name
from steelyard.analysis.gate.paired import Paired, RateOrMean, graded_samples, not_given_wrongly, precisions_of
from steelyard.analysis.labels import LabelPart, label_parts, part_name
from steelyard.analysis.measures import EPSILON, Measure
from steelyard.analysis.scores.metrics import scores_of
from steelyard.checks.classification import PRECISION, RECALL
from steelyard.core.run import CaseRecord, Run
from steelyard.core.setup import CheckRecord
from steelyard.core.verdict import CountsByCheck, check_of
from steelyard.stats.pairs import Amounts, Pair

RARE = 0.05
"""A check written in cases is rare if less than this share of the cases with such checks have it."""
LARGE_DROP = 0.2


@dataclass(frozen=True)
class Pairing:
    """The measures of two runs, paired case by case."""

    before: Run
    now: Run
    _by_tag: dict[RateOrMean, dict[str, list[str]]] = field(default_factory=dict, init=False, repr=False)
    _comparable: dict[str, dict[str, None]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def even(self) -> "Pairing":
        """The same on the samples that every case has, from which totals are taken."""
        unchanged = self.before.even is self.before and self.now.even is self.now
        return self if unchanged else Pairing(self.before.even, self.now.even)

    @cached_property
    def changes(self) -> Changes:
        return Changes(self.before, self.now)

    @cached_property
    def counts_before(self) -> CountsByCheck:
        """The earlier run's verdicts, counted by the later run's settings."""
        gate = self.now.setup.gate
        return self.before.counts if gate.failures == self.before.setup.gate.failures else self.before.counted_as(gate)

    @cached_property
    def shared(self) -> list[tuple[CaseRecord, CaseRecord]]:
        """The cases that both runs measured, with the same content."""
        return [
            (a, b) for a, b in self.changes.namesakes if a.samples and b.samples and a.content_hash == b.content_hash
        ]

    @cached_property
    def tags(self) -> dict[str, tuple[str, ...]]:
        return {case.id: tuple(sorted(set(case.slices))) for case in self.now.measured}

    @cached_property
    def holdout(self) -> set[str]:
        return {case.id for run in (self.before, self.now) for case in run.cases if case.holdout}

    def comparable_cases(self, name: str) -> Collection[str]:
        """The shared cases on which the check means the same in both runs. A part's are those of its check."""
        if name not in self.counts_before:
            return ()
        check = check_of(name, self.before.setup.checks)
        if check not in self._comparable:
            self._comparable[check] = dict.fromkeys(self._find_comparable(check))
        return self._comparable[check]

    def reached_cases(self, *names: str) -> list[str]:
        """The comparable cases on which either run has a verdict of these names. A label has few of a large suite."""
        comparable = self.comparable_cases(names[0])
        sides = (counts.get(name, ()) for counts in (self.counts_before, self.now.counts) for name in names)
        return sorted({id for side in sides for id in side if id in comparable}, key=self._places.__getitem__)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {now.id: place for place, (_, now) in enumerate(self.shared)}

    def _find_comparable(self, name: str) -> list[str]:
        if name not in self.now.setup.checks or name in self._edited_checks:
            return []
        check = self.now.setup.checks[name]
        if check.own:
            ids = self._owners.get(name, [])
        else:
            ids = [b.id for a, b in self.shared if a.own_checks.get(name) == b.own_checks.get(name)]
        if check.judge and self.now.scope.judge_sample:
            return [id for id in ids if not self._left_unjudged(id, name)]
        return ids

    def _left_unjudged(self, case_id: str, judge: str) -> bool:
        """By `--judge-sample`, and not because its tags changed."""
        case, tags = self.cases_now[case_id], self.now.setup.checks[judge].tags
        return judge not in case.samples[0].verdicts and (not tags or not set(tags).isdisjoint(case.tags))

    @cached_property
    def cases_now(self) -> dict[str, CaseRecord]:
        return {case.id: case for case in self.now.measured}

    @cached_property
    def _edited_checks(self) -> set[str]:
        return set(self.changes.checks.edited)

    @cached_property
    def _owners(self) -> dict[str, list[str]]:
        """By name, the shared cases that brought the same check to both runs. Each case may have a name to itself."""
        owners: dict[str, list[str]] = {}
        for before, now in self.shared:
            for name, _ in before.own_checks.items() & now.own_checks.items():
                owners.setdefault(name, []).append(now.id)
        return owners

    def values(self, measure: Measure, ids: Iterable[str] | None = None) -> dict[str, tuple[Sequence[float], ...]]:
        """By case, its values before and now, where it has both. `ids` narrows the shared cases."""
        cases = self.shared if ids is None else map(self._shared_by_id.__getitem__, ids)
        read = measure.values
        return {now.id: (old, new) for before, now in cases if (old := read(before)) and (new := read(now))}

    @cached_property
    def rates(self) -> list[Paired[Pair]]:
        """Each check's, a grader's three, and the system's errors."""
        built_in = map(self._rate, (*measures.SCORE_RATES, measures.SYSTEM_ERROR_RATE))
        return [rate for rate in (*self._check_rates.values(), *built_in) if rate.pairs]

    @cached_property
    def means(self) -> list[Paired[Amounts]]:
        """Each numeric check's, and a grader's mean error."""
        numeric = (name for name in self.now.checks if name in self.now.numeric_checks)
        means = [self._mean(measures.check_mean(self.now, name), self.comparable_cases(name)) for name in numeric]
        return [mean for mean in (*means, self._mean(measures.mean_error(self.now))) if mean.pairs]

    @cached_property
    def own_checks_together(self) -> Paired[Pair] | None:
        """Cases' own gating checks as one verdict, so that checks that fail together count once."""
        names = {name for own in self._own_checks.values() for name in own}
        if len(names) < 2 or self.now.setup.lab:
            return None
        telling = {}
        for id, own in self._own_checks.items():
            pairs = {name: pair for name in own if (pair := self._check_rates[name].pairs.get(id))}
            # One that fails throughout both runs would hide what happens to the others.
            telling[id] = [name for name, pair in pairs.items() if pair.passed_before or pair.passed_now] or list(pairs)
        name = unused_name(OWN_CHECKS, self.now.checks)
        together = self._rate(measures.all_pass_rate(self.now, name, telling, names), telling)
        return together if together.pairs else None

    @cached_property
    def error_rates(self) -> list[Paired[Pair]]:
        """Those of scores and checks, where either run has such errors."""
        rates = [self._rate(measures.SCORE_ERROR_RATE), *self._check_error_rates()]
        return [r for r in rates if any(p.passed_before + p.passed_now < p.before + p.now for p in r.pairs.values())]

    @cached_property
    def gated_before(self) -> dict[str, CheckRecord]:
        """The earlier run's gating checks and parts, but no label's precision: the system decides what that scores."""
        precisions = {name for name, part in label_parts(self.before).items() if part.figure == PRECISION}
        return {name: check for name, check in self.before.checks.items() if not (check.advisory or name in precisions)}

    @cached_property
    def judged(self) -> list[Paired[Pair]]:
        """How often each of `gated_before` gave a result, for those that now skip a case more than they did."""
        rates = []
        for name in self.gated_before:
            has = self.now.counts.get(name, {})
            is_part = name not in self.before.setup.checks
            if is_part or name in self.before.numeric_checks or any(counts.skipped for counts in has.values()):
                rates.append(self._rate(measures.judged_rate(self.before, name), self.reached_cases(name)))
        return [rate for rate in rates if any(pair.drop > 0 for pair in rate.pairs.values())]

    @cached_property
    def rare_checks(self) -> set[str]:
        rare = set()
        for advisory in (False, True):
            names = (name for name, check in self.now.checks.items() if check.own and check.advisory == advisory)
            own = {name: self.comparable_cases(name) for name in names}
            owners = len({id for ids in own.values() for id in ids})
            rare |= {name for name, ids in own.items() if len(ids) < RARE * owners}
        return rare

    @cached_property
    def rare_rates(self) -> dict[str, Paired[Pair]]:
        """Those of the rare checks that have noise. Each is tested like a tag, so that they cannot dull the others."""
        rare = self.rare_checks - self.now.numeric_checks
        return {rate.name: rate for rate in self.rates if rate.name in rare and self.is_noisy(rate)}

    @cached_property
    def pass_rates(self) -> list[Paired[Pair]]:
        """`rates`, with the cases' own checks together in place of the rare ones."""
        return [*filter(None, [self.own_checks_together]), *(r for r in self.rates if r.name not in self.rare_rates)]

    @property
    def common_rates(self) -> list[Paired[Pair]]:
        return [*self.pass_rates, *self.error_rates]

    @property
    def wholes(self) -> list[RateOrMean]:
        """Every measure that is tested as a whole, and then tag by tag: all but `rare_rates`."""
        return [*self.common_rates, *self.means]

    @cached_property
    def labels(self) -> dict[str, LabelPart]:
        return label_parts(self.now)

    def is_noisy(self, paired: RateOrMean) -> bool:
        """Whether a drop of it is tested for noise."""
        return not (self.now.setup.lab or paired.deterministic or self.now.setup.gate.rule == "tolerance")

    def by_tag(self, paired: RateOrMean) -> dict[str, list[str]]:
        """The measure's cases in each tag."""
        if paired not in self._by_tag:
            found = self._by_tag[paired] = {}
            for case_id in paired.pairs:
                for tag in self.tags[case_id]:
                    found.setdefault(tag, []).append(case_id)
        return self._by_tag[paired]

    def ids(self, paired: RateOrMean, tag: str | None) -> Collection[str]:
        """The measure's cases in a tag, or with None all of them."""
        return paired.pairs if tag is None else self.by_tag(paired)[tag]

    def tolerance(self, paired: RateOrMean, tag: str | None) -> float:
        """How far those cases may fall on average, in the units of their `pairs`."""
        return paired.tolerance(self.ids(paired, tag), self.now.setup.gate.tolerance)

    def is_slice(self, paired: RateOrMean, tag: str | None) -> bool:
        """Whether it is a tag, a label or a rare check, which are each on a few of the cases."""
        return tag is not None or paired.name in self.labels or paired.name in self.rare_rates

    def fell_far(self, paired: RateOrMean, tag: str | None) -> bool:
        """Whether a check fell by 20 points, or a slice lost half."""
        ids = self.ids(paired, tag)
        if self.is_slice(paired, tag):
            return paired.halved(ids)
        return fmean(before - now for before, now in paired.shares(ids)) >= LARGE_DROP - EPSILON

    @cached_property
    def disagreements(self) -> list[str]:
        """The shared cases on which the runs have no score, or for some check no verdict, in common."""
        apart = {
            id
            for rate in self.rates
            for id, (passed, scored, passed_now, scored_now) in rate.pairs.items()
            if {passed / scored, passed_now / scored_now} == {0, 1}
        }
        for a, b in self.shared:
            old, new = set(scores_of(a)), set(scores_of(b))
            if old and new and old.isdisjoint(new):
                apart.add(b.id)
        return [b.id for _, b in self.shared if b.id in apart and b.id not in self.holdout]

    @cached_property
    def gates_something(self) -> bool:
        """The system's error rate alone counts only where the suite asks for nothing else."""
        compared = [rate.measure for rate in self.rates] + [mean.measure for mean in self.means]
        if any(not measure.advisory and measure.name != SYSTEM_ERRORS for measure in compared):
            return True
        gating = any(not check.advisory for check in self.now.setup.checks.values())
        return bool(self.shared) and not gating and all(case.expected_score is None for case in self.now.measured)

    @cached_property
    def _shared_by_id(self) -> dict[str, tuple[CaseRecord, CaseRecord]]:
        return {now.id: (before, now) for before, now in self.shared}

    def _rate(self, measure: Measure, ids: Iterable[str] | None = None) -> Paired[Pair]:
        bad = measure.lower_is_better
        pairs = {
            id: Pair(len(old) - old.count(bad), len(old), len(new) - new.count(bad), len(new))
            for id, (old, new) in self.values(measure, ids).items()
        }
        return Paired(measure, pairs, self._deterministic(measure.checks))

    def _mean(self, measure: Measure, ids: Iterable[str] | None = None) -> Paired[Amounts]:
        sign = -1 if measure.lower_is_better else 1
        pairs = {
            id: Amounts(*(tuple(sign * value for value in side) for side in both))
            for id, both in self.values(measure, ids).items()
        }
        return Paired(measure, pairs, self._deterministic(measure.checks))

    def _deterministic(self, checks: Collection[str]) -> bool:
        setup = self.now.setup
        return (setup.deterministic or setup.lab) and all(self.now.checks[name].deterministic for name in checks)

    @cached_property
    def _check_rates(self) -> dict[str, Paired[Pair]]:
        rates = {
            name: self._rate(measures.pass_rate(self.now, name), self.reached_cases(name)) for name in self.now.checks
        }
        rates |= {name: self._label_rate(rates[name], part) for name, part in self.labels.items()}
        # In the lab, a failure that the baseline does not hold is a new one, wherever it is.
        for name, rate in rates.items() if self.now.setup.lab else ():
            for id, counts in self.now.counts[name].items():
                if counts.failed:
                    rate.pairs.setdefault(id, Pair(1, 1, counts.passed, counts.scored))
        return rates

    def _label_rate(self, rate: Paired[Pair], part: LabelPart) -> Paired[Pair]:
        if part.figure != PRECISION:
            return replace(rate, measure=replace(rate.measure, by_tag=False))
        ids = self.reached_cases(rate.name, part_name(part.check, part.label, RECALL))
        found = precisions_of(part, map(self._shared_by_id.__getitem__, ids))
        reached = self._rate(not_given_wrongly(self.now, part), ids if found else ())
        # Every other case neither expects the label nor was given it, so it passes in all its samples.
        pairs = self._all_passing[part.check] | reached.pairs if found else {}
        for id in set(ids) - reached.pairs.keys():
            pairs.pop(id, None)
        return replace(reached, pairs=pairs, precisions=found)

    @cached_property
    def _all_passing(self) -> dict[str, dict[str, Pair]]:
        """For each classifier, its cases as if every sample that it graded had passed."""
        passing = {}
        for part in {part.check: part for part in self.labels.values()}.values():
            cases = map(self._shared_by_id.__getitem__, self.comparable_cases(part.check))
            sizes = {
                now.id: (len(graded_samples(before, part)), len(graded_samples(now, part))) for before, now in cases
            }
            passing[part.check] = {id: Pair(old, old, new, new) for id, (old, new) in sizes.items() if old and new}
        return passing

    def _check_error_rates(self) -> Iterator[Paired[Pair]]:
        """Errors that count as failures are not counted again here, nor are a part's, which are its check's too."""
        both = (self.counts_before, self.now.counts)
        erring = {name for side in both for name, cases in side.items() if any(c.errors for c in cases.values())}
        for name, check in self.now.setup.checks.items():
            if name in erring and name not in self.rare_checks:
                by_case = {id: [name] for id in self.comparable_cases(name)}
                yield self._rate(measures.error_rate(self.now, name, by_case, advisory=check.advisory), by_case)
        if len(names := {name for own in self._own_checks.values() for name in own}) > 1 and names & erring:
            name = unused_name(OWN_CHECKS, self.now.checks)
            yield self._rate(measures.error_rate(self.now, name, self._own_checks), self._own_checks)

    @cached_property
    def _own_checks(self) -> dict[str, list[str]]:
        """By case, the gating checks that it brought to both runs."""
        by_case = defaultdict(list)
        for name, check in self.now.checks.items():
            for id in self.comparable_cases(name) if check.own and not check.advisory else ():
                by_case[id].append(name)
        return dict(by_case)
