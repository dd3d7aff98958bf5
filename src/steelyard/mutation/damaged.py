"""A system whose answers are the stored ones, with one kind of damage done to those that passed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle

from steelyard.core.hashes import short_digest
from steelyard.core.output import Output
from steelyard.core.run import FULL_DEPTH, Sample
from steelyard.core.transcript import Attempt
from steelyard.core.verdict import Verdict
from steelyard.mutation.damage import Damage
from steelyard.mutation.findings import Changed
from steelyard.mutation.rehearsal import Rehearsal
from steelyard.runner.schedule import Job

_Key = tuple[int, int]
"""One grading of a case: which of its stored answers was damaged, and how often that was judged before."""


class Damaged:
    """A paid judge reads at most `judge_sample` cases. Each of the others borrows the verdicts of one of those."""

    def __init__(self, rehearsal: Rehearsal, damage: Damage, judge_sample: int) -> None:
        self.damage, self._rehearsal = damage, rehearsal
        self.applies = False
        self.outputs: dict[str, dict[int, Output]] = {}
        """By case, the damaged answers in the places of the stored ones. Equal answers are one object."""
        for id in rehearsal.cases:
            if outputs := self._damaged(id):
                self.outputs[id] = outputs
        self._lenders = self._choose_lenders(judge_sample)
        self.judges = {id: self._judges_asked(id) for id in self.outputs}
        """By case, the checks that read it and may vary."""
        self._graded: dict[str, dict[_Key, Sample]] = {id: {} for id in self.outputs}

    @staticmethod
    def grade_together(systems: Sequence["Damaged"]) -> None:
        """Grade in one run the damage that no judge reads, so that checks and their workers start only once."""
        unjudged = [each for each in systems if not any(each.judges.values())]
        due = [
            (each, id, key) for each in unjudged for id, keys in each._due(each._first_jobs()).items() for key in keys
        ]
        given = defaultdict(list)
        for each, id, key in due:
            given[id].append(each._attempt(id, key))
        samples = {id: iter(found) for id, found in systems[0]._rehearsal.grading.samples(given).items()} if due else {}
        for each, id, key in due:
            each._graded[id][key] = next(samples[id])

    def first_calls(self) -> list[str]:
        """The judge of each call that `changes` makes."""
        return [judge for case, _ in self._first_jobs() for judge in self.judges[case.id]]

    def changes(self) -> list[Changed]:
        """Each damaged answer that a run would be sure to ask for, with its verdicts."""
        rehearsal, jobs = self._rehearsal, self._first_jobs()
        self.take(jobs)
        found = []
        for case, place in jobs:
            before, sample = rehearsal.answers[case.id][place], self.sample(case.id, place)
            noticed = rehearsal.noticed(case, [before.sample], sample)
            found.append(Changed(case, before.output, self.outputs[case.id][place], sample, noticed))
        return found

    @property
    def borrows(self) -> bool:
        return bool(self._lenders)

    def moves_a_figure(self) -> bool:
        """Whether anything that the gate reads differs, in the answers graded so far. If not, it need not be asked."""
        return any(
            _figures(sample) != _figures(self._rehearsal.sample(id, place))
            for id, graded in self._graded.items()
            for (place, _), sample in graded.items()
        )

    def take(self, jobs: Sequence[Job]) -> None:
        due = self._due(jobs)
        keys = {id: [*self._graded[id], *new] for id, new in due.items()}
        given = {id: [self._attempt(id, key) for key in each] for id, each in keys.items()}
        for id, samples in self._rehearsal.grading.samples(given).items():
            self._graded[id] |= {key: sample for key, sample in zip(keys[id], samples, strict=True) if key in due[id]}

    def sample(self, case_id: str, repeat: int) -> Sample:
        if (key := self._key(case_id, repeat)) is None:
            return self._rehearsal.sample(case_id, repeat)
        sample = self._graded[case_id][key]
        for judge, lender in self._lenders.get(case_id, {}).items():
            theirs = list(self._graded[lender].values())
            lent = theirs[repeat % len(theirs)]
            names = [name for name in lent.verdicts if self._rehearsal.check_of(name) == judge]
            verdicts = sample.verdicts | {name: lent.verdicts[name] for name in names}
            values = sample.values | {name: lent.values[name] for name in names if name in lent.values}
            sample = replace(sample, verdicts=verdicts, values=values)
        return sample

    def _first_jobs(self) -> list[Job]:
        is_auto = self._rehearsal.run.setup.max_repeats
        return [
            (self._rehearsal.cases[id], place)
            for id, outputs in self.outputs.items()
            for place in (list(outputs)[:1] if is_auto and self.judges[id] else outputs)
        ]

    def _due(self, jobs: Sequence[Job]) -> dict[str, dict[_Key, None]]:
        """By case, the gradings that these samples still need, in order."""
        due: dict[str, dict[_Key, None]] = defaultdict(dict)
        for case, repeat in jobs:
            if (key := self._key(case.id, repeat)) and key not in self._graded[case.id]:
                due[case.id][key] = None
        return due

    def _damaged(self, id: str) -> dict[int, Output]:
        case, damaged = self._rehearsal.cases[id], {}
        made: list[tuple[Output, Output | None]] = []
        for place, answer in enumerate(self._rehearsal.answers[id]):
            if not self._rehearsal.passed(case, answer.sample):
                continue
            if (pair := next((pair for pair in made if _are_alike(pair[0], answer.output)), None)) is None:
                made.append(pair := (answer.output, self.damage.edit(case, answer.output)))
            if (edited := pair[1]) is not None:
                self.applies = True
                if edited is not pair[0]:
                    damaged[place] = edited
        return damaged

    def _key(self, id: str, repeat: int) -> _Key | None:
        """None where the repeat's answer is not damaged. Only a judge is asked about the same answer again."""
        stored, outputs = len(self._rehearsal.answers[id]), self.outputs.get(id, {})
        turn, place = divmod(repeat, stored)
        if place not in outputs:
            return None
        if self.judges[id]:
            return place, turn % -(-FULL_DEPTH // stored)
        return next(first for first, output in outputs.items() if output is outputs[place]), 0

    def _attempt(self, id: str, key: _Key) -> Attempt:
        """What was graded before is given with its verdicts, so that a judge's next look is a new repeat."""
        known = self._graded[id].get(key)
        statuses = known.verdicts if known else {}
        verdicts = {name: Verdict("skipped") for name in self._lenders.get(id, ())}
        return Attempt(0, self.outputs[id][key[0]], verdicts | {name: Verdict(said) for name, said in statuses.items()})

    def _choose_lenders(self, most: int) -> dict[str, dict[str, str]]:
        """By case and judge, the case whose verdicts it borrows: one with the same tags, where there is one."""
        cases, plan = self._rehearsal.cases, self._rehearsal.plan
        readers: dict[str, dict[tuple[str, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
        for id in sorted(self.outputs, key=short_digest) if plan.suite.models else ():
            said = self._rehearsal.answers[id][next(iter(self.outputs[id]))].sample.verdicts
            for check in plan.checks_for(cases[id]):
                if plan.is_paid_judge(check) and said.get(check.name) != "skipped":
                    readers[check.name][tuple(cases[id].tags)].append(id)
        lenders: dict[str, dict[str, str]] = defaultdict(dict)
        for judge, groups in readers.items():
            in_turn = sorted((place, id) for ids in groups.values() for place, id in enumerate(ids))
            read = [id for _, id in in_turn[:most]]
            for ids in groups.values():
                for id, lender in zip(ids, cycle([id for id in ids if id in read] or read)):
                    if id not in read:
                        lenders[id][judge] = lender
        return dict(lenders)

    def _judges_asked(self, id: str) -> list[str]:
        checks = self._rehearsal.plan.checks_for(self._rehearsal.cases[id])
        return [
            each.name for each in checks if not each.is_deterministic and each.name not in self._lenders.get(id, ())
        ]


def _are_alike(one: Output, other: Output) -> bool:
    """Whether they differ at most in their latency, which is never the same twice."""
    return vars(one) | {"latency": None} == vars(other) | {"latency": None}


def _figures(sample: Sample) -> tuple[object, ...]:
    return sample.verdicts, sample.values, sample.score
