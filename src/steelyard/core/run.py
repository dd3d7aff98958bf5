"""A run: everything that was measured, without the texts.

The gate and every figure are computed from this alone, so memory does not grow with the outputs. Texts stay in the
store as transcripts.

Stored runs and baselines must open in later releases, with the same hash. Hashes leave out fields that are at their
default, so add a field with a default and never change one.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from steelyard.core.case import slices_of
from steelyard.core.hashes import digest, normalized
from steelyard.core.settings import Gate
from steelyard.core.setup import CheckRecord, Setup, set_fields
from steelyard.core.verdict import Counts, CountsByCheck, Status, check_of

_ONLY_FAILS = Gate().failures

FULL_DEPTH, TESTABLE_DEPTH = 4, 3
"""Samples of every case: what `repeats: auto` takes for a baseline, and the fewest on which it tests a whole rate."""
STEADY_AFTER = 2
"""A judge is asked this often about one answer of a case. If it agrees with itself, later repeats get a copy."""


@dataclass(frozen=True, slots=True)
class Sample:
    """One repeat of one case."""

    verdicts: dict[str, Status] = field(default_factory=dict)
    """By check name. A check that does not apply to the case has no entry; after a system error the rest are errors."""
    system_error: bool = False
    score: float | None = None
    """None where the system failed, refused or gave no number."""
    explanation_length: int | None = None
    """Characters of text given with a score; None where no text was recorded."""
    output_hash: str | None = None
    cost: float | None = None
    """The system's, as is `latency`; judges are left out."""
    latency: float | None = None
    values: dict[str, float] = field(default_factory=dict)
    """The number of each verdict that has one."""
    zero_reason: str | None = field(default=None, compare=False)
    """Of a score of 0; see `analysis/scores/zeros.py`. It only feeds a warning, and is in no hash."""
    faults: dict[str, str] = field(default_factory=dict, compare=False)
    """The kind of each failure that has one. They are only counted, and are in no hash and no baseline."""
    judged_hash: str | None = field(default=None, compare=False)
    """Of what a judge is shown of the output, where one was asked. `output_hash` also covers tokens, cost and ids."""


@dataclass(frozen=True, slots=True)
class CaseRecord:
    """A case of the suite, and its samples. One that was skipped or not selected has none."""

    id: str
    content_hash: str
    samples: tuple[Sample, ...] = ()
    tags: tuple[str, ...] = ()
    own_checks: dict[str, str] = field(default_factory=dict)
    """The hash of the definition of each check that the case brings itself, by name."""
    critical: bool = False
    holdout: bool = False
    skip: str | None = None
    group: str | None = None
    expected_score: float | None = None
    max_score: float | None = None
    tolerance: float | None = None
    facets: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The short metadata values of a scored case, to slice by. They are in no hash and no baseline."""
    metadata: dict[str, str] = field(default_factory=dict)
    """A hash of each of its values under `Setup.metadata_read`."""
    continued: bool = False
    """Its `input` only opens a conversation. The suite's `conversation:` decides that, so no hash of the case does."""

    @property
    def slices(self) -> tuple[str, ...]:
        return slices_of(self.tags, self.group)

    def numbers(self, check: str) -> tuple[float, ...]:
        return tuple(sample.values[check] for sample in self.samples if check in sample.values)

    def hash(self) -> str:
        """Covers the case and its results. Cost and latency differ between runs that are otherwise the same."""
        unhashed = ("cost", "latency", "zero_reason", "faults", "judged_hash")
        samples = [set_fields(sample, but=unhashed) for sample in self.samples]
        return digest(set_fields(self, but=("samples", "facets")) | {"samples": samples})


@dataclass(frozen=True)
class Scope:
    """Which part of the suite was asked for."""

    split: Literal["dev", "holdout", "all"] = "dev"
    tags: tuple[str, ...] = ()
    sample: int | None = None
    only_failed: bool = False
    shard: tuple[int, int] | None = None
    stopped_early: bool = False
    cases: tuple[str, ...] = ()
    """The ids given to `--case`."""
    judge_sample: int | None = None

    def narrowed_by(self) -> list[str]:
        """The options that made this less than the whole suite; the holdout may be left aside."""
        used = {
            "--split holdout": self.split == "holdout",
            "--tag": self.tags,
            "--case": self.cases,
            "--sample": self.sample,
            "--judge-sample": self.judge_sample,
            "--only-failed": self.only_failed,
            "--shard": self.shard,
            "--early-stop": self.stopped_early,
        }
        return [option for option, value in used.items() if value]


@dataclass
class Usage:
    """The calls made in one role, added up."""

    calls: int = 0
    models: dict[str, int] = field(default_factory=dict)
    """Calls by the model named in the reply. What is missing from `calls` named none."""
    replayed: int = 0
    retries: int = 0
    tokens: int | None = None
    cost: float | None = None
    """Of the calls whose price is known, replayed ones included."""
    spent: float | None = None
    """The part of `cost` that this run paid."""
    unpriced: int = 0
    notes: list[str] = field(default_factory=list)

    @classmethod
    def total(cls, usages: Iterable["Usage"]) -> "Usage":
        total = cls()
        for usage in usages:
            for name in ("calls", "replayed", "retries", "unpriced", "tokens", "cost", "spent"):
                if (amount := getattr(usage, name)) is not None:
                    setattr(total, name, (getattr(total, name) or 0) + amount)
            for model, calls in usage.models.items():
                total.models[model] = total.models.get(model, 0) + calls
            total.notes += [note for note in usage.notes if note not in total.notes]
        return total


@dataclass(frozen=True)
class ReplayTest:
    """The calls that tested the cache before it was replayed. They are no samples, and are in no `Usage`."""

    answers: int = 0
    """How many the system gave."""
    spent: float = 0
    """In US dollars, for the system and the judges."""
    failed: str | None = None
    """Why the system's cached answers were not used."""
    skipped: bool = False
    """By `--regrade`."""

    @classmethod
    def total(cls, tests: Sequence["ReplayTest"]) -> "ReplayTest":
        failed = next((test.failed for test in tests if test.failed), None)
        answers, spent = sum(test.answers for test in tests), sum(test.spent for test in tests)
        return cls(answers, spent, failed, any(test.skipped for test in tests))


@dataclass(frozen=True)
class RunWarning:
    """A warning: something that makes a figure mean less than it seems to. The message says what to do."""

    code: str
    message: str
    cases: list[str] = field(default_factory=list)
    group: str | None = None
    """The group of scored cases that it is about, if not the whole run."""
    quiet: bool = False
    """It is not new and does not bear on the decision, so summaries leave it to `audit`."""


@dataclass(frozen=True)
class HeldTo:
    """The baseline that a run was asked to meet. A command that follows the run up holds it to the same one."""

    file: str | None = None
    """Given to `--baseline`, as a path from the suite's folder."""
    ref: str | None = None
    required: bool = False

    def requires_one(self) -> bool:
        return bool(self.file or self.ref or self.required)


class Planned(NamedTuple):
    """A suite as a run would record it, before any sample is taken."""

    setup: Setup
    cases: Sequence[CaseRecord]


@dataclass(frozen=True)
class Run:
    id: str
    setup: Setup
    cases: tuple[CaseRecord, ...]
    """Every case of the suite, run or not, so that a removed case can be told from one left out of a sample."""
    scope: Scope = field(default_factory=Scope)
    system_usage: Usage = field(default_factory=Usage)
    judge_usage: dict[str, Usage] = field(default_factory=dict)
    """By check name."""
    replayed_samples: int = 0
    unfinished: str | None = None
    """Why the run ended before all its samples were taken."""
    started: str = ""
    """ISO 8601, in UTC."""
    seconds: float | None = None
    commit: str | None = None
    """The git commit, ending in `-dirty` if files differed from it."""
    label: str | None = None
    """What its maker called it. It is in no hash."""
    experiment: str | None = None
    """The id of the experiment that it is a variant of. A variant is never `latest`, and is in no trend."""
    warnings: tuple[RunWarning, ...] = ()
    """What was noticed while it was taken, and its figures do not show. They are in no hash."""
    held_to: HeldTo | None = None
    """It is in no hash. None in a baseline, and where an older release stored the run."""
    replay_test: ReplayTest = field(default_factory=ReplayTest)
    """It is in no hash and no baseline."""

    @cached_property
    def measured(self) -> tuple[CaseRecord, ...]:
        return tuple(case for case in self.cases if case.samples)

    @cached_property
    def depth(self) -> int:
        """How many samples every case that was run has."""
        return min((len(case.samples) for case in self.measured), default=0)

    @cached_property
    def even(self) -> "Run":
        """The samples to take rates from. A case's further ones were taken for its results, and would skew them."""
        if not self.setup.max_repeats or all(len(case.samples) == self.depth for case in self.measured):
            return self
        kept = {declared.name: getattr(self, declared.name) for declared in dataclasses.fields(Run)}
        kept["cases"] = tuple(replace(case, samples=case.samples[: self.depth]) for case in self.cases)
        return _FirstSamples(**kept, whole=self)

    def _samples_taken(self) -> Iterator[Sample]:
        return (sample for case in self.measured for sample in case.samples)

    @cached_property
    def checks(self) -> dict[str, CheckRecord]:
        """The setup's checks, each followed by the parts that its verdicts had, as checks named NAME.PART."""
        listed = self.setup.checks
        names = {name for sample in self._samples_taken() for name in sample.verdicts}
        families = {name: {name: check} for name, check in listed.items()}
        for part in sorted(names - listed.keys()):
            check = check_of(part, listed)
            families[check][part] = listed[check].for_parts()
        return {name: check for family in families.values() for name, check in family.items()}

    @cached_property
    def numeric_checks(self) -> set[str]:
        """Those of `checks` that gave a number."""
        return {name for sample in self._samples_taken() for name in sample.values}

    @cached_property
    def checks_without_rate(self) -> set[str]:
        """The numeric checks that never passed or failed. They have no failures to count an error among."""
        return {
            name
            for name in self.numeric_checks
            if not any(sample.verdicts.get(name) in ("pass", "fail") for sample in self._samples_taken())
        }

    def failures(self, check: str) -> frozenset[Status]:
        """The statuses that count as a failure of this check."""
        return _ONLY_FAILS if check in self.checks_without_rate else self.setup.gate.failures

    @cached_property
    def counts(self) -> CountsByCheck:
        """Each check's verdicts, added up by case."""
        return self.counted_as(self.setup.gate)

    def counted_as(self, gate: Gate) -> CountsByCheck:
        """`counts` under another run's settings, which decide whether an error is a failure."""
        counts: CountsByCheck = {name: {} for name in self.checks}
        rated = self.checks.keys() - self.checks_without_rate if gate.errors_fail else set()
        for case in self.measured:
            statuses: dict[str, list[Status]] = {}
            for sample in case.samples:
                for name, status in sample.verdicts.items():
                    statuses.setdefault(name, []).append(status)
            for name, given in statuses.items():
                found = Counts.of(tuple(given), name in rated)
                if name in self.numeric_checks:
                    only_measured = sum(name in s.values and s.verdicts[name] == "measured" for s in case.samples)
                    found = found._replace(only_measured=only_measured, values=case.numbers(name))
                counts[name][case.id] = found
        return counts

    @cached_property
    def hash(self) -> str:
        """What an approval is bound to: the configuration, the models that answered and every result."""
        # An upgrade that changes no result leaves the hash as it was.
        unhashed = ("metadata_read", "revision", "former_hashes", "dependencies", "settings", "check_sources", "prices")
        setup = set_fields(self.setup, but=unhashed) | {
            "gate": self.setup.gate.model_dump(exclude_defaults=True),
            "warnings": self.setup.warnings.model_dump(exclude_defaults=True),
            "checks": {name: normalized(set_fields(check)) for name, check in self.setup.checks.items()},
        }
        if sources := self.setup.check_sources.contents():
            setup["check_sources"] = sources
        return digest(
            {
                "setup": setup,
                "scope": set_fields(self.scope),
                "finished": self.unfinished is None,
                "system": sorted(self.system_usage.models),
                "judges": {name: sorted(usage.models) for name, usage in self.judge_usage.items()},
                "results": sorted(case.hash() for case in self.cases),
            }
        )


@dataclass(frozen=True, kw_only=True)
class _FirstSamples(Run):
    """See `Run.even`. It has the whole run's checks, even a part or a number that only a further sample gave."""

    whole: Run

    def _samples_taken(self) -> Iterator[Sample]:
        return self.whole._samples_taken()
