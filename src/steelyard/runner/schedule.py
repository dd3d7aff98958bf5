"""Which samples a run takes next. A policy yields rounds, and may look at the results between them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from steelyard.analysis.gate.early_stop import nothing_suspicious
from steelyard.analysis.references import Reference
from steelyard.core.case import Case
from steelyard.core.run import FULL_DEPTH, TESTABLE_DEPTH, Run
from steelyard.core.words import counted, listing
from steelyard.datasets.sample import broken_slices
from steelyard.runner.depth import Depth
from steelyard.runner.options import RunOptions

Round = Callable[[Case], int]
"""How many samples each of the schedule's cases is to have once the round is over."""

Job = tuple[Case, int]
"""One sample to take: a case and the number of its repeat."""


class Policy(Protocol):
    def rounds(self, schedule: "Schedule") -> Iterator[Round]:
        """Each round is taken in full before the next is asked for."""


@dataclass
class Schedule:
    """What a policy works with.

    A resumed run goes through the same rounds from the first, and skips the samples that are stored. It reaches the
    decision of an unbroken run as long as its policy goes by `results` alone.
    """

    cases: list[Case]
    """A policy may add to them."""
    repeats: Callable[[Case], int]
    """The samples of a case that the suite asks for, or that were recorded."""
    references: Sequence[Reference]
    stored: Callable[[], Run]
    stopped_early: bool = False
    purpose: str = ""
    """What the present round is for, in a few words."""
    _asked: Counter[str] = field(default_factory=Counter)

    def jobs(self, policy: Policy) -> Iterator[list[Job]]:
        """For each round, the samples that no earlier round asked for."""
        for wanted in policy.rounds(self):
            jobs = [(case, repeat) for case in self.cases for repeat in range(self._asked[case.id], wanted(case))]
            self._asked.update(case.id for case, _ in jobs)
            yield jobs

    def total(self) -> int:
        """The samples that the run is expected to take, as far as is known now."""
        return sum(max(self.repeats(case), self._asked[case.id]) for case in self.cases)

    def results(self, cases: Sequence[Case]) -> Run:
        """The samples of these cases from the rounds so far, and none that an interrupted run took later."""
        run, asked = self.stored(), Counter({case.id: self._asked[case.id] for case in cases})
        records = (replace(case, samples=case.samples[: asked[case.id]]) for case in run.cases)
        return replace(run, cases=tuple(records), unfinished=None)


class FixedRepeats:
    def rounds(self, schedule: Schedule) -> Iterator[Round]:
        yield schedule.repeats


class EarlyStop:
    """`--early-stop`: one sample of each case. If nothing is suspicious, only critical cases get their others."""

    def rounds(self, schedule: Schedule) -> Iterator[Round]:
        yield lambda _: 1
        cases, repeats = schedule.cases, schedule.repeats
        if any(repeats(case) > 1 and not case.critical for case in cases):
            schedule.stopped_early = nothing_suspicious(schedule.results(cases), schedule.references)
        yield lambda case: 1 if schedule.stopped_early and not case.critical else repeats(case)


@dataclass(frozen=True)
class AutoRepeats:
    """`repeats: auto`: one sample of each case, then more of those in doubt, and of all unless it clearly passes."""

    depth: Depth

    def rounds(self, schedule: Schedule) -> Iterator[Round]:
        from steelyard.analysis.gate.cases import MANY
        from steelyard.analysis.gate.next_samples import cases_in_doubt, samples_of_every_case

        cases, references, depth = schedule.cases, schedule.references, self.depth
        known = {case.id: case.content_hash for each in references for case in each.run.measured}

        def at_first(case: Case) -> int:
            new = case.id not in known or known[case.id] != case.content_hash()
            return max(
                FULL_DEPTH if new else TESTABLE_DEPTH if case.critical else 1, depth.least, depth.taken.get(case.id, 0)
            )

        wanted = {case.id: at_first(case) for case in cases}
        schedule.repeats = lambda case: wanted.get(case.id, 1)
        schedule.purpose = ""
        yield schedule.repeats
        while references:
            run = schedule.results(cases)
            while doubts := cases_in_doubt(run, references, depth.most):
                wanted |= doubts
                shown = [case.id for case in run.measured if case.id in doubts and not case.holdout]
                schedule.purpose = f"confirming {listing(shown, 2) or counted(len(doubts))}"
                yield schedule.repeats
                # The other cases matter only where so many are in doubt that fewer samples of each will do.
                run = schedule.results([case for case in cases if case.id in doubts or len(doubts) >= MANY])
            run = schedule.results(cases)
            if (every := samples_of_every_case(run, references)) == run.depth:
                return
            wanted |= {id: max(samples, every) for id, samples in wanted.items()}
            schedule.purpose = "confirming every case"
            yield schedule.repeats


@dataclass(frozen=True)
class WidenSample:
    """`--sample`: after each round of another policy, the rest of every tag in which a sampled case broke joins it."""

    policy: Policy
    reserve: Sequence[Case]
    """The cases that the sample left out."""
    joined_before: Collection[str]
    """The ids of cases that join in any event, because they did in the run whose errors are being redone."""

    def rounds(self, schedule: Schedule) -> Iterator[Round]:
        sampled = list(schedule.cases)  # the cases that join bring in no others
        if isinstance(self.policy, AutoRepeats):  # one flaky answer must not bring in a whole tag
            yield from self.policy.rounds(schedule)
            if self._widen(schedule, sampled):
                yield from self.policy.rounds(schedule)
            return
        for wanted in self.policy.rounds(schedule):
            yield wanted
            if schedule.stopped_early:
                return
            self._widen(schedule, sampled)
            yield wanted

    def _widen(self, schedule: Schedule, sampled: Sequence[Case]) -> list[Case]:
        broken = broken_slices(schedule.results(sampled), schedule.references)
        taken = {case.id for case in schedule.cases}
        joining = [
            case
            for case in self.reserve
            if case.id not in taken and (case.id in self.joined_before or not broken.isdisjoint(case.slices))
        ]
        schedule.cases += joining
        return joining


def choose_policy(options: RunOptions, depth: Depth | None, reserve: Sequence[Case], stored: Collection[str]) -> Policy:
    """`stored` holds the ids of the cases that an earlier command began."""
    policy: Policy = AutoRepeats(depth) if depth else EarlyStop() if options.early_stop else FixedRepeats()
    return (
        WidenSample(policy, reserve, stored if options.retry_errors else depth.taken if depth else ())
        if reserve
        else policy
    )
