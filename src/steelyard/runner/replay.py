"""The replay test: before cached answers count, a few cases are asked afresh, and so is each judge's model.

The test's answers are never samples. They are asked for again when they look wrong, so they would skew the figures.
"""

import asyncio
import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from steelyard.analysis.samples import output_hash, sample_of
from steelyard.checks.scores import has_error
from steelyard.config.plan import Plan
from steelyard.core.calls import batching
from steelyard.core.case import Case
from steelyard.core.errors import SteelyardError
from steelyard.core.hashes import digest
from steelyard.core.output import plain_json
from steelyard.core.run import FULL_DEPTH, ReplayTest, Sample
from steelyard.core.transcript import Attempt
from steelyard.core.words import listing
from steelyard.runner.attempts import LiveAttempts
from steelyard.runner.cost_cap import CostCap
from steelyard.runner.grade import Checks
from steelyard.runner.session import Session
from steelyard.store.cache import without_replays

_CASES, _CASES_OF_A_LARGE_SUITE, _LARGE_SUITE = 3, 5, 50
_MOST_ANSWERS = 4
"""Of one case. Only a case whose first fresh answer is unlike the cached ones gets more."""
_FAR = 0.25
"""A number is unlike the cached ones when it is outside their range by this share of their size."""


@dataclass
class _Trial:
    """One case's cached answers, and the fresh ones that it has had so far."""

    case: Case
    cached: list[Attempt]
    fresh: list[Attempt] = field(default_factory=list)


class Replays:
    """Tests what a run is about to replay, and keeps the account of what that took."""

    def __init__(self, plan: Plan, session: Session, checks: Checks, cap: CostCap, *, skip: bool) -> None:
        """With `skip`, judges' cached verdicts count untested."""
        self._plan, self._session, self._checks, self._cap = plan, session, checks, cap
        self.record = ReplayTest(skipped=skip)
        self._judge_was_replaced: dict[object, bool] = {}
        self._testing_a_judge = asyncio.Lock()
        self._words_vary = False

    async def test_system(
        self,
        system: LiveAttempts,
        cases: Sequence[Case],
        *,
        passed: Collection[str],
        stored: Callable[[Case], int],
        withheld: Callable[[Case], Collection[str]],
        whole: bool,
    ) -> bool:
        """Let the system's cached answers count, or drop them. Returns whether the system has changed.

        `passed` has the ids of the cases that did well in the baseline, and `whole` says that every case is run. For a
        case, `stored` gives how many samples need no answer, and `withheld` the judges that are not to see it.
        """
        in_order = _spread(cases, system.tests_so_far(), lambda case: (case.id not in passed, bool(withheld(case))))
        found = (_Trial(case, _cached(system, case, stored(case))) for case in in_order)
        wanted = _CASES if len(cases) < _LARGE_SUITE else _CASES_OF_A_LARGE_SUITE
        if not (trials := list(islice((trial for trial in found if trial.cached), wanted))):
            return False
        system.count_test()
        await self._session.each(trials, lambda trial: self._ask(system, trial))
        if len(trials) > 1 and all(trial.fresh[0].output.error for trial in trials):
            # An outage need not cost the cache. A run of some cases cannot tell one from a fault in those cases.
            self.record = replace(self.record, failed="the system gave only errors")
            system.drop_cache(once_it_answers=whole)
            return False
        reason = self._other_model(system, trials, cases) or await self._contradiction(system, trials, withheld)
        if reason:
            self.record = replace(self.record, failed=self._plan.masker.text(reason))
            system.drop_cache()
        elif not self._cap.reached:
            system.trust_cache()
        return reason is not None

    async def grade(self, case: Case, attempt: Attempt, but: Collection[str]) -> Attempt:
        """`Checks.grade`, without the cached verdicts of a model that no longer answers for its judge."""
        graded = await self._checks.grade(case, attempt, but)
        if self.record.skipped or not graded.judge_calls:
            return graded
        judges = {check.name: check for check in self._plan.checks_for(case)}
        outdated = set()
        for name in sorted(judges.keys() & graded.judge_calls.keys() - attempt.verdicts.keys()):
            models = {call.model for call in graded.judge_calls[name] if call.replayed and call.model}
            if models and self._asks_a_served_model(asked := judges[name].model_names()):
                async with self._testing_a_judge:
                    if (key := (*asked, *sorted(models))) not in self._judge_was_replaced:
                        others = judges.keys() - {name}
                        self._judge_was_replaced[key] = await self._other_judge(case, attempt, others, models)
                if self._judge_was_replaced[key]:
                    outdated.add(name)
        if not outdated:
            return graded
        verdicts = {name: verdict for name, verdict in graded.verdicts.items() if name not in outdated}
        return await self._checks.grade(case, replace(graded, verdicts=verdicts), but)

    def _asks_a_served_model(self, names: Sequence[str]) -> bool:
        return bool(names) and all(self._session.models.options(name).provider != "local" for name in names)

    async def _other_judge(self, case: Case, attempt: Attempt, others: Collection[str], models: set[str]) -> bool:
        """Ask one judge afresh. A model notes who answered, and then replays no reply of another.

        A judge that cannot be reached keeps its verdicts: they are about the very answers that are being graded.
        """
        try:
            with without_replays(), batching(False):
                graded = await self._checks.grade(case, Attempt(attempt.repeat, attempt.output), others)
        except SteelyardError:
            return False
        self._pay(graded, already_paid=None)
        return any(call.model not in models for calls in graded.judge_calls.values() for call in calls if call.model)

    async def _ask(self, system: LiveAttempts, trial: _Trial) -> None:
        trial.fresh.append(answer := await system.ask(trial.case, len(trial.fresh)))
        self._pay(answer, already_paid=None)
        self.record = replace(self.record, answers=self.record.answers + 1)

    def _pay(self, attempt: Attempt, already_paid: Attempt | None) -> None:
        before = self._cap.spent
        self._cap.charge(attempt, already_paid)
        self.record = replace(self.record, spent=self.record.spent + self._cap.spent - before)

    def _other_model(self, system: LiveAttempts, trials: Sequence[_Trial], cases: Sequence[Case]) -> str | None:
        """A router has several models, so one is new only if it gave no cached answer to any case."""
        new = _models(answer for trial in trials for answer in trial.fresh if not answer.output.error)
        new -= _models(answer for trial in trials for answer in trial.cached)
        for case in cases:
            if not new:
                break
            new -= _models(_cached(system, case, 0))
        return f"another model answers now ({listing(sorted(new), 3)})" if new else None

    async def _contradiction(
        self, system: LiveAttempts, trials: Sequence[_Trial], withheld: Callable[[Case], Collection[str]]
    ) -> str | None:
        """What the fresh answers show that noise does not explain, if anything."""
        self._words_vary = any(len(set(map(_words, trial.cached))) > 1 for trial in trials)
        unlike = 0
        for trial in trials:
            name = "a holdout case" if trial.case.split == "holdout" else f"case '{trial.case.id}'"
            worse, other = await self._follow_up(system, trial, withheld(trial.case))
            if worse:
                return f"{name} now does worse than its cached answers"
            unlike += other
            # A lone cached answer may have been a rare one, so it takes a second case.
            if other and (len(trial.cached) > 1 or unlike == min(2, len(trials)) or self._is_deterministic):
                return f"{name} now gets another answer"
        return None

    async def _follow_up(self, system: LiveAttempts, trial: _Trial, withheld: Collection[str]) -> tuple[bool, bool]:
        """Ask a case until it is clear whether it does worse than it did, and whether it always answers otherwise."""
        if _whole(trial.fresh[0]) in map(_whole, trial.cached):
            return False, False
        before = [await self._sample(trial.case, answer, withheld) for answer in trial.cached]
        most = 1 if self._is_deterministic else _MOST_ANSWERS
        # The more cached answers did well, the fewer bad ones it takes to contradict them.
        enough = min(most, max(2, _MOST_ANSWERS + 1 - len(before)))
        worse, other_results, other_words = 0, True, True
        while True:
            answer = trial.fresh[-1]
            now = await self._sample(trial.case, answer, withheld)
            worse += has_error(trial.case, answer.output) or _is_worse(now, before)
            other_results &= _is_unlike(now, before)
            self._words_vary |= len({_words(each) for each in trial.fresh if not each.output.error}) > 1
            other_words &= not self._words_vary and _words(answer) not in map(_words, trial.cached)
            left, other = most - len(trial.fresh), other_results or other_words
            if worse >= enough or not left:
                return worse >= enough, other
            if self._cap.reached or not (other or (worse and worse + left >= enough)):
                return False, False
            await self._ask(system, trial)

    @property
    def _is_deterministic(self) -> bool:
        return self._plan.suite.system.deterministic

    async def _sample(self, case: Case, answer: Attempt, withheld: Collection[str]) -> Sample:
        graded = await self._checks.grade(case, answer, withheld)
        self._pay(graded, already_paid=answer)
        return sample_of(case, graded, recorded=False)


def _spread(cases: Sequence[Case], turn: int, later: Callable[[Case], tuple[bool, bool]]) -> list[Case]:
    """The cases in the order to test them in: one of each tag before a second of any, and others at every turn."""
    shuffled = sorted(cases, key=lambda case: (later(case), digest([turn, case.id])))
    seen, places = Counter[tuple[str, ...]](), {}
    for case in shuffled:
        places[case.id] = seen[tags := tuple(case.tags)]
        seen[tags] += 1
    return sorted(shuffled, key=lambda case: (later(case), places[case.id]))


def _cached(system: LiveAttempts, case: Case, stored: int) -> list[Attempt]:
    """The case's first few cached answers; none unless the run has yet to take one of them."""
    found = system.cached(case, sorted({*range(FULL_DEPTH), stored}))
    return found if any(answer.repeat >= stored for answer in found) else []


def _models(answers: Iterable[Attempt]) -> set[str]:
    return {call.model or "an unnamed one" for answer in answers for call in answer.system_calls}


def _whole(answer: Attempt) -> str | None:
    return output_hash(answer.output, recorded=False)


def _words(answer: Attempt) -> str:
    """What the system said, without what may differ each time, such as tokens and ids."""
    output = answer.output
    return json.dumps(plain_json([output.output, output.json, output.score]), sort_keys=True)


def _is_worse(now: Sample, before: Sequence[Sample]) -> bool:
    """Whether it fails, or cannot be judged on, a check that every cached answer passed."""
    failed = (name for name, status in now.verdicts.items() if status != "pass")
    return any(all(each.verdicts.get(name) == "pass" for each in before) for name in failed)


def _is_unlike(now: Sample, before: Sequence[Sample]) -> bool:
    """Whether it has a verdict that no cached answer had, or a number that is far from theirs."""
    return (
        any(all(each.verdicts.get(name) != status for each in before) for name, status in now.verdicts.items())
        or any(_is_far(value, [each.values.get(name) for each in before]) for name, value in now.values.items())
        or _is_far(now.score, [each.score for each in before])
    )


def _is_far(value: float | None, others: Sequence[float | None]) -> bool:
    if value is None or not (known := [other for other in others if other is not None]):
        return False
    margin = _FAR * max(map(abs, known))
    return not min(known) - margin <= value <= max(known) + margin
