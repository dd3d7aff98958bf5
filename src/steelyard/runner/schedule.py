"""Which samples a run takes next. A policy yields rounds, and may look at the results between them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from steelyard.analysis.references import Reference
from steelyard.core.case import Case
from steelyard.core.run import FULL_DEPTH, TESTABLE_DEPTH, CaseRecord, Run, Sample
from steelyard.core.verdict import check_of
from steelyard.core.words import counted, listing
from steelyard.runner.depth import Depth
from steelyard.runner.options import RunOptions
from steelyard.runner.selection import Selection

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
    """A policy may `add` to them."""
    repeats: Callable[[Case], int]
    """The samples of a case that the suite asks for, or that were recorded."""
    references: Sequence[Reference]
    stored: Callable[[], Run]
    unjudged: dict[str, frozenset[str]] = field(default_factory=dict)
    """By case, the names of the judges that `--judge-sample` keeps from it for now."""
    purpose: str = ""
    """What the present round is for, in a few words."""
    asked: Counter[str] = field(default_factory=Counter)
    """By case, the samples of the rounds so far."""
    _to_judge: list[Job] = field(default_factory=list)

    def add(self, cases: Sequence[Case]) -> None:
        """Take these cases from the next round on, with all their judges. Those also see the earlier samples."""
        taken = {case.id for case in self.cases}
        self.cases += [case for case in cases if case.id not in taken]
        for case in cases:
            if self.unjudged.pop(case.id, None):
                self._to_judge += [(case, repeat) for repeat in range(self.asked[case.id])]

    def jobs(self, policy: Policy) -> Iterator[list[Job]]:
        """For each round, the samples that no earlier round asked for, and those that are now to be judged."""
        for wanted in policy.rounds(self):
            jobs = [(case, repeat) for case in self.cases for repeat in range(self.asked[case.id], wanted(case))]
            self.asked.update(case.id for case, _ in jobs)
            to_judge, self._to_judge = self._to_judge, []
            yield to_judge + jobs

    def total(self) -> int:
        """The samples that the run is expected to take, as far as is known now."""
        return sum(max(self.repeats(case), self.asked[case.id]) for case in self.cases)

    def results(self, cases: Sequence[Case]) -> Run:
        """The samples of these cases from the rounds so far, without what an interrupted run added later."""
        run, asked = self.stored(), Counter({case.id: self.asked[case.id] for case in cases})

        def so_far(case: CaseRecord) -> CaseRecord:
            samples = case.samples[: asked[case.id]]
            if judges := self.unjudged.get(case.id):
                samples = tuple(_without(judges, sample) for sample in samples)
            return case if samples is case.samples else replace(case, samples=samples)

        return replace(run, cases=tuple(map(so_far, run.cases)), unfinished=None)


def _without(checks: Collection[str], sample: Sample) -> Sample:
    verdicts = {name: said for name, said in sample.verdicts.items() if check_of(name, checks) not in checks}
    values = {name: value for name, value in sample.values.items() if name in verdicts}
    return replace(sample, verdicts=verdicts, values=values)


class FixedRepeats:
    def rounds(self, schedule: Schedule) -> Iterator[Round]:
        yield schedule.repeats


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
    """`--sample` and `--judge-sample`: another policy, on more and more cases until they can speak for the suite."""

    policy: Policy
    selection: Selection
    joined_before: Collection[str]
    """The ids of cases that are in from the start, because they were in the finished run that this one carries on."""

    def rounds(self, schedule: Schedule) -> Iterator[Round]:
        from steelyard.runner.widening import cases_to_add, judges_only

        reserve, others = self.selection.reserve, self.selection.others
        joining = [case for case in reserve if case.id in self.joined_before]
        while True:
            schedule.add(joining)
            yield from self.policy.rounds(schedule)
            seen = {case.id for case in schedule.cases} - schedule.unjudged.keys()
            reserve, others = ([case for case in cases if case.id not in seen] for cases in (reserve, others))
            if not reserve:
                return
            run = schedule.results(schedule.cases)
            run = run if run.scope.sample else judges_only(run)
            if not (joining := cases_to_add(run, schedule.references, reserve, [*reserve, *others], step=len(seen))):
                return


def choose_policy(options: RunOptions, depth: Depth | None, selection: Selection, stored: Collection[str]) -> Policy:
    """`stored` holds the ids of the cases that an earlier command ran with all their checks."""
    policy: Policy = AutoRepeats(depth) if depth else FixedRepeats()
    if not selection.reserve:
        return policy
    joined_before = stored if options.retry_errors else depth.taken.keys() & stored if depth else ()
    return WidenSample(policy, selection, joined_before)
