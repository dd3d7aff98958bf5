"""Running the system without pieces of itself, to find the pieces that some case depends on.

All are removed at once, and only the cases that react are followed. One of those leads by halving to a single piece,
which is then removed alone and shown to the gate. The search goes on with the pieces that are left.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from steelyard.analysis.mutations import Mutation
from steelyard.config.plan import make_plan, read_cases
from steelyard.core.errors import SteelyardError
from steelyard.core.hashes import digest
from steelyard.core.output import Output
from steelyard.core.run import Sample
from steelyard.core.transcript import Attempt
from steelyard.core.words import counted, one_line
from steelyard.mutation.damage import answer_shown
from steelyard.mutation.findings import Changed, example_of, is_seen, with_figures
from steelyard.mutation.mends import comment
from steelyard.mutation.outputs import calls_in
from steelyard.mutation.pieces import Piece, Pieces
from steelyard.mutation.rehearsal import Answer, CostReachedError, Rehearsal
from steelyard.rebuilding.checkout import Checkout
from steelyard.runner.attempts import LiveAttempts
from steelyard.runner.cost_cap import CostCap
from steelyard.runner.schedule import Job
from steelyard.runner.session import Session
from steelyard.runner.tasks import wait_for
from steelyard.store.cache import StoredCache

Removed = tuple[Piece, ...]

_TO_SUSPECT, _TO_CONFIRM = 3, 5
"""Of a noisy system: the samples in a row by which a case points to a piece, and the most that the gate is shown."""
_FEW = 3
"""Where more cases than this got worse, no decision hangs on one of them, and each gets fewer samples."""
_STEADY = 0.9
"""If this share of the cases repeat their stored answer word for word, a change of words is the removal's doing."""


class Versions:
    """Asks the system, in a temporary copy. Its answers are cached, so a search that was stopped goes on for free."""

    def __init__(self, rehearsal: Rehearsal, pieces: Pieces, checkout: Checkout, cache: StoredCache) -> None:
        self._rehearsal, self._pieces, self._checkout, self._cache = rehearsal, pieces, checkout, cache
        self._dataset = read_cases(checkout.load(pieces.without(())[1]))
        self.answers: dict[Removed, dict[str, list[Answer]]] = {}
        self.calls = 0

    def ask(self, removed: Removed, wanted: Mapping[str, int]) -> dict[str, list[Answer]]:
        """By case, its answers without these pieces: at least as many as are wanted."""
        known = self.answers.setdefault(removed, {})
        jobs = [(id, repeat) for id, count in wanted.items() for repeat in range(len(known.get(id, ())), count)]
        outputs = {job: Output(**kept) for job in jobs if (kept := self._cache.get(self._key(removed, *job)))}
        if due := [job for job in jobs if job not in outputs]:
            wait_for(self._call(removed, due, outputs))
        given: dict[str, list[Attempt]] = {}
        for job in jobs:
            given.setdefault(job[0], []).append(Attempt(0, outputs[job]))
        for id, samples in self._rehearsal.grading.samples(given).items():
            known.setdefault(id, []).extend(map(Answer, (each.output for each in given[id]), samples))
        return {id: known[id] for id in wanted}

    def _key(self, removed: Removed, case_id: str, repeat: int) -> str:
        return digest(["mutate", self._rehearsal.run.id, [piece.target for piece in removed], case_id, repeat])

    async def _call(
        self, removed: Removed, jobs: Sequence[tuple[str, int]], outputs: dict[tuple[str, int], Output]
    ) -> None:
        grading = self._rehearsal.grading
        cap = CostCap(grading.left(), system_is_live=True)
        files, keys = self._pieces.without(set(removed))
        self._checkout.lay(files)
        try:
            plan = make_plan(self._checkout.load(keys), self._dataset)
            async with Session.of(plan, concurrency=grading.options.concurrency) as session:
                system = LiveAttempts(session, plan)
                cap.refuse_unknown_prices(plan, session.models)

                async def call(job: tuple[str, int]) -> None:
                    if cap.reached:
                        return
                    attempt = await system.ask(self._rehearsal.cases[job[0]], job[1])
                    cap.charge(attempt, already_paid=None)
                    self.calls, outputs[job] = self.calls + 1, attempt.output
                    if attempt.output.error is None:
                        self._cache.put(self._key(removed, *job), attempt.output.to_json())

                await session.each(jobs, call)
        except SteelyardError as error:
            if not removed:
                raise SteelyardError(f"the system does not run in a temporary copy: {error}") from error
            outputs |= {job: Output(error=str(error)) for job in jobs if job not in outputs}
        finally:
            grading.spent += cap.spent
        if not outputs.keys() >= set(jobs):
            grading.left()
            raise CostReachedError(str(cap.reached))


@dataclass(frozen=True)
class _Without:
    """The system without one piece. A case that did not react to the removal is taken to answer as it did."""

    rehearsal: Rehearsal
    answers: Mapping[str, Sequence[Answer]]

    def take(self, jobs: Sequence[Job]) -> None:
        """Its samples were taken by the search."""

    def sample(self, case_id: str, repeat: int) -> Sample:
        answers = self.answers.get(case_id)
        return answers[repeat % len(answers)].sample if answers else self.rehearsal.sample(case_id, repeat)


class Search:
    def __init__(self, rehearsal: Rehearsal, pieces: Pieces, versions: Versions, cases: Sequence[str]) -> None:
        """`cases` are those with an answer that passed. Each is asked once more, with nothing removed."""
        self._rehearsal, self._pieces, self._versions = rehearsal, pieces, versions
        checks_vary = not all(check.is_deterministic for check in rehearsal.plan.checks)
        self._is_noisy = checks_vary or not rehearsal.run.setup.deterministic
        self._passed = {
            id: [each for each in rehearsal.answers[id] if rehearsal.passed(rehearsal.cases[id], each.sample)]
            for id in cases
        }
        intact = {id: answers[0] for id, answers in versions.ask((), dict.fromkeys(cases, 1)).items()}
        if all(self._is_worse(id, answer) for id, answer in intact.items()):
            said = rehearsal.plan.masker.text(answer_shown(intact[cases[0]].output))
            raise SteelyardError(f"in a temporary copy, the unchanged system passes no case. It said: {one_line(said)}")
        same = [_words(a.output) == _words(b.output) for id, a in intact.items() for b in self._passed[id]]
        self._words_are_steady = fmean(same) >= _STEADY
        self._cases = [id for id in cases if self._is_noisy or not self._reacts(id, intact[id])]

    def mutations(self, pieces: Sequence[Piece]) -> Iterator[Mutation]:
        """One for each piece, as soon as its outcome is known."""
        found = set()
        for piece, cases in self._culprits(tuple(pieces), self._cases):
            found.add(piece)
            yield self._alone(piece, cases)
        yield from (self._unguarded(piece) for piece in pieces if piece not in found)

    def _culprits(self, rest: Removed, cases: Sequence[str]) -> Iterator[tuple[Piece, list[str]]]:
        """Each piece that some case depends on, with the cases that may."""
        suspects = self._reacting(rest, cases) if rest else []
        while suspects and rest:
            if piece := self._halve(rest, suspects[0]):
                yield piece, suspects
                rest = tuple(each for each in rest if each != piece)
                explained = self._reacting((piece,), suspects)
                suspects = [id for id in suspects if id not in explained] + self._reacting(rest, explained)
            elif len(suspects) > 1 and len(rest) > 1 and self._always_reacts(rest, suspects[0]):
                # Only pieces together break this case, as when an index with no documents crashes.
                for half in _halves(rest):
                    yield from self._culprits(half, suspects)
                return
            else:
                suspects = suspects[1:]

    def _halve(self, removed: Removed, id: str) -> Piece | None:
        """One piece among these that the case depends on. A half that reacted by chance leads nowhere."""
        if not self._reacting(removed, [id]):
            return None
        if len(removed) > 1:
            return next(filter(None, (self._halve(half, id) for half in _halves(removed))), None)
        return removed[0] if self._always_reacts(removed, id) and self._works_intact(id) else None

    def _reacting(self, removed: Removed, cases: Sequence[str]) -> list[str]:
        answers = self._versions.ask(removed, dict.fromkeys(cases, 1))
        return [id for id in cases if self._reacts(id, answers[id][0])]

    def _always_reacts(self, removed: Removed, id: str) -> bool:
        answers = self._versions.ask(removed, {id: _TO_SUSPECT if self._is_noisy else 1})[id]
        return all(self._reacts(id, answer) for answer in answers)

    def _works_intact(self, id: str) -> bool:
        """Asked anew, so that an outage or a change at the provider is not put down to a piece."""
        if not self._is_noisy:
            return True
        taken = len(self._versions.answers[()][id])
        return any(not self._reacts(id, self._versions.ask((), {id: taken + more})[id][-1]) for more in (1, 2))

    def _reacts(self, id: str, answer: Answer) -> bool:
        if self._words_are_steady and all(_words(answer.output) != _words(each.output) for each in self._passed[id]):
            return True
        return self._is_worse(id, answer)

    def _is_worse(self, id: str, answer: Answer) -> bool:
        return is_seen(self._rehearsal, self._change(id, answer))

    def _change(self, id: str, answer: Answer) -> Changed:
        case, before = self._rehearsal.cases[id], self._passed[id]
        noticed = self._rehearsal.noticed(case, [each.sample for each in before], answer.sample)
        return Changed(case, before[0].output, answer.output, answer.sample, noticed)

    def _alone(self, piece: Piece, cases: Sequence[str]) -> Mutation:
        first = self._versions.ask((piece,), dict.fromkeys(self._reacting((piece,), cases), 1))
        worse = [id for id, answers in first.items() if self._is_worse(id, answers[0])]
        each = _TO_SUSPECT if len(worse) > _FEW else _TO_CONFIRM
        samples = self._versions.ask((piece,), dict.fromkeys(worse, each if self._is_noisy else 1))
        caught = bool(worse) and self._rehearsal.catches(_Without(self._rehearsal, samples))
        mutation = replace(self._blank(piece), outcome="caught" if caught else "missed")
        changes = [self._change(id, answers[0]) for id, answers in first.items()]
        mutation = with_figures(mutation, changes, self._rehearsal, _words)
        advice = (
            "Answers change without it, and no check minds. If the example is worse, give its case a check for that."
        )
        if worse:
            advice = f"Only {counted(len(worse))} got worse, too few for the gate. Add more, or mark one `critical`."
        return replace(mutation, suggestion=None if caught else comment(advice))

    def _unguarded(self, piece: Piece) -> Mutation:
        """Where words vary anyway, the example is from the smallest removal that included the piece."""
        needs = "this line decides" if piece.line else "only this document holds"
        advice = f"Add a case whose answer {needs}: steelyard cases add --input QUESTION --expected WORDS"
        mutation = replace(self._blank(piece), suggestion=comment(advice))
        tried = (removed for removed in self._versions.answers if piece in removed and not self._words_are_steady)
        for removed in sorted(tried, key=len):
            for id, (answer, *_) in self._versions.answers[removed].items():
                if not self._is_worse(id, answer) and _words(answer.output) != _words(self._passed[id][0].output):
                    others = f"It was removed with {counted(len(removed) - 1, 'other')}. " * (len(removed) > 1)
                    example = example_of(self._change(id, answer), self._rehearsal, _words)
                    example = replace(example, note=f"{others}The system's words also vary by chance.")
                    return replace(mutation, outcome="missed", share=0.0, example=example)
        return mutation

    def _blank(self, piece: Piece) -> Mutation:
        line = self._rehearsal.plan.masker.text(self._pieces.line(piece)) if piece.line else None
        description = f'the prompt loses "{one_line(line, 100)}"' if line else "the document is empty"
        return Mutation(kind=piece.kind, target=piece.target, description=description, outcome="untested")


def _halves(pieces: Removed) -> tuple[Removed, Removed]:
    return pieces[: len(pieces) // 2], pieces[len(pieces) // 2 :]


def _words(output: Output) -> str:
    """What the system said and did."""
    return " ".join([answer_shown(output), *(f"[{call.tool} {call.body}]" for call in calls_in(output))])
