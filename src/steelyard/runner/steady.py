"""Reusing a judge's verdict where repeats of a case give the same answer.

The judge is asked about the first two such repeats. If it agrees with itself, the later ones get a copy of that
verdict. "First" goes by the number of the repeat and not by timing, so the same answers always lead to the same calls.

Two fails may be chance, and their copies would look like proof. So a fail is copied only where it cannot count against
the baseline, and only at the end of a round in which the judge has never contradicted itself.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from steelyard.analysis.references import Reference
from steelyard.analysis.samples import judged_hash
from steelyard.config.plan import Plan
from steelyard.core.calls import Call
from steelyard.core.case import Case
from steelyard.core.run import STEADY_AFTER
from steelyard.core.transcript import Attempt
from steelyard.core.verdict import Verdict


@dataclass
class Repeat:
    """What the later repeats of a case need to know of this one."""

    judges: Sequence[str]
    words: str | None = None
    """A hash of all that a judge can see of its answer. None for an error."""
    said: dict[str, tuple[Verdict, list[Call]]] = field(default_factory=dict)
    is_queued: bool = False
    """Whether its answer, or a verdict that it lacks, is left for a later pass over the round."""
    answered: asyncio.Event = field(default_factory=asyncio.Event)
    ended: asyncio.Event = field(default_factory=asyncio.Event)

    def note_answer(self, attempt: Attempt) -> None:
        self.words = judged_hash(attempt.output) if self.judges else None
        self.answered.set()

    def note_verdicts(self, attempt: Attempt) -> None:
        given = (name for name in self.judges if name in attempt.verdicts)
        self.said = {name: (attempt.verdicts[name], attempt.judge_calls.get(name, [])) for name in given}

    def end(self) -> None:
        self.answered.set()
        self.ended.set()


class SteadyVerdicts:
    """One run's memory of what its judges said. The repeats of a case must begin in order."""

    def __init__(
        self, plan: Plan, references: Sequence[Reference], stored: Callable[[Case], Iterable[Attempt]], *, rival: bool
    ) -> None:
        """`stored` gives the attempts that the run already has. `rival` says that it is held against other variants."""
        self._plan, self._stored, self._rival = plan, stored, rival
        self._before = [{case.id: case.samples for case in each.run.measured} for each in references]
        self._repeats: dict[str, dict[int, Repeat]] = {}
        self._wavering: set[str] | None = None
        """The judges that gave one answer two verdicts. None until the round has shown that."""

    def begin_round(self) -> None:
        self._wavering = None

    def find_wavering(self, cases: Iterable[Case]) -> None:
        """Call it when only the copies of fails are left of the round."""
        self._wavering = set()
        for case in cases:
            seen = defaultdict[tuple[str, str | None], set[str]](set)
            for repeat in self._of(case).values():
                for judge, (verdict, _) in repeat.said.items():
                    seen[judge, repeat.words].add(verdict.status)
            self._wavering |= {judge for (judge, _), statuses in seen.items() if statuses >= {"pass", "fail"}}

    @contextmanager
    def taking(self, case: Case, number: int) -> Iterator[Repeat]:
        """Have later repeats wait for this one, however it ends."""
        repeat = Repeat(self._judges(case))
        if repeat.judges:
            self._of(case)[number] = repeat
        try:
            yield repeat
        finally:
            repeat.end()

    async def with_copies(
        self, case: Case, attempt: Attempt, repeat: Repeat, but: Collection[str]
    ) -> tuple[Attempt, list[str]]:
        """The attempt with the verdicts that are steady for its answer, whose calls count as replayed.

        Also returns the judges that are not to be asked yet, since a later pass may copy their verdict.
        """
        repeat.note_answer(attempt)
        due = [name for name in repeat.judges if name not in attempt.verdicts and name not in but]
        if not due or not (first := await self._first_alike(case, attempt.repeat, repeat)):
            return attempt, []
        verdicts, calls = dict(attempt.verdicts), dict(attempt.judge_calls)
        later = [name for name in due if any(each.is_queued and name not in each.said for each in first)]
        for name in due:
            statuses = {each.said[name][0].status if name in each.said else None for each in first}
            is_harmless_fail = statuses == {"fail"} and not self._could_break(case, name)
            if is_harmless_fail and self._wavering is None:
                later.append(name)
            elif statuses == {"pass"} or (is_harmless_fail and name not in (self._wavering or ())):
                verdicts[name], made = first[0].said[name]
                calls[name] = [replace(call, replayed=True, retries=0) for call in made]
        return replace(attempt, verdicts=verdicts, judge_calls=calls), later

    async def _first_alike(self, case: Case, number: int, repeat: Repeat) -> list[Repeat]:
        """The first repeats with the same answer, once they are graded. Empty if too few came before this one.

        One whose answer still waits in a batch may turn out the same, so it counts among them.
        """
        earlier = [each for place, each in sorted(self._repeats[case.id].items()) if place < number]
        if repeat.words is None or len(earlier) < STEADY_AFTER:
            return []
        alike: list[Repeat] = []
        for each in earlier:
            await each.answered.wait()
            alike += [each] * (each.words == repeat.words or (each.is_queued and each.words is None))
            if len(alike) == STEADY_AFTER:
                for one in alike:
                    await one.ended.wait()
                return alike
        return []

    def _could_break(self, case: Case, judge: str) -> bool:
        """Whether a fail is evidence against the system. Each such fail must be the judge's own."""
        return self._rival or any(
            case.id not in cases or any(sample.verdicts.get(judge) != "fail" for sample in cases[case.id])
            for cases in self._before
        )

    def _judges(self, case: Case) -> list[str]:
        return [check.name for check in self._plan.checks_for(case) if check.is_judge]

    def _of(self, case: Case) -> dict[int, Repeat]:
        """The case's repeats by their number, beginning with those that an earlier command stored."""
        if case.id not in self._repeats:
            repeats = self._repeats[case.id] = {}
            for attempt in self._stored(case):
                repeat = repeats[attempt.repeat] = Repeat(self._judges(case))
                repeat.note_answer(attempt)
                repeat.note_verdicts(attempt)
                repeat.end()
        return self._repeats[case.id]
