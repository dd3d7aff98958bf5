"""Getting the system's output for a case: from the cache, from the system, or from a recording."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from steelyard.checks.scores import has_error
from steelyard.config.fingerprints import file_hashes, masked_settings, named_variables, system_fingerprints
from steelyard.config.plan import Plan
from steelyard.core.calls import Call, keeping_ledger
from steelyard.core.case import Case
from steelyard.core.conversation import USER, without_history
from steelyard.core.dependencies import Dependencies
from steelyard.core.errors import AnswersInDoubt, SampleError, SteelyardError, describe
from steelyard.core.hashes import digest
from steelyard.core.output import Output
from steelyard.core.protocols import NOTE
from steelyard.core.revisions import READING
from steelyard.core.transcript import Attempt, with_calls, with_costs
from steelyard.datasets.outputs import Recording
from steelyard.files.attachments import read_attachment
from steelyard.providers.cost import Prices, at_price, is_mispriced
from steelyard.providers.limits import Limiter
from steelyard.providers.model import Models, model_source
from steelyard.runner.conversation import Conversations
from steelyard.runner.depth import fixed_repeats
from steelyard.runner.session import Session
from steelyard.systems.form import Form, LocalForm
from steelyard.systems.forms import open_on_ray, open_system
from steelyard.systems.watching.dependencies import Watch, portable

_TESTS = f"{NOTE}replay tests"


class Attempts(Protocol):
    def repeats(self, case: Case) -> int: ...

    async def attempt(self, case: Case, repeat: int) -> Attempt:
        """The output, not yet graded. A failure of the system is an output with an `error`."""


class LiveAttempts:
    """The system itself, behind the session's cache. It is closed with the session."""

    def __init__(self, session: Session, plan: Plan, repeats: int | str | None = None, *, on_ray: bool = False) -> None:
        options, models = plan.suite.system, session.models
        form = options.form
        cache = session.cache.of(_source(plan, models))
        limiter = Limiter(options.concurrency, options.requests_per_minute)
        if on_ray and isinstance(form, LocalForm):
            self.system, limiter = open_on_ray(plan), Limiter(options.concurrency)
        else:
            self.system = open_system(plan, models, limiter)
        self._limiter = Limiter() if isinstance(form, Form) and form.takes_own_slots else limiter
        self._cache, self._folder = cache, plan.suite.folder
        self._slots = session.slots
        self._models, self._model, self._user = models, form.model if form else None, plan.user
        self._scripted = plan.scripts.keys()
        self._conversations = Conversations(session, plan) if plan.scripts else None
        self._answer_fields = plan.answer_fields
        self._repeats = fixed_repeats(plan, repeats)
        self._identity, self._identified = _identity(plan, models)
        self._has_version = bool(options.version)
        self._expected = options.expect_model
        self._trusted = self._drop_at_next_answer = False
        self.run_id: str | None = None
        """Of the run that it answers for, once that has begun."""
        self.watch = None
        if form and form.function is not None:
            attached = {attachment.file for case in plan.cases for attachment in case.attachments}
            self.watch = Watch(
                self.system, form.function, self._folder, cache, attached, this_run_only=not self._identified
            )
        self.dependencies: Dependencies = {}
        """What a Python system was seen to use, once it is closed."""
        self.files: Dependencies = {}
        """The files among that, with those that git ignores and those outside the repository."""
        self.reports_cost = False
        """Whether the system gave a cost of its own, which no `price` changes."""
        session.own(self)

    async def aclose(self) -> None:
        try:
            await self.system.aclose()
        except AnswersInDoubt:
            self._cache.discard()
            raise
        if self.watch:
            self.files = self.watch.finish()
            self.dependencies = portable(self.files, self._folder)

    def repeats(self, case: Case) -> int:
        return self._repeats

    async def attempt(self, case: Case, repeat: int) -> Attempt:
        try:
            key = self._keys(case)(repeat)
        except SampleError as error:
            return _failed(repeat, error, [])
        kept = self._cache.get(key)  # under --no-cache, looking is what ends the system's era
        if kept and self._trusted and (replayed := self._from_cache(kept, repeat)):
            return replayed
        attempt = await self._ask(case, repeat)
        if not has_error(case, attempt.output):
            self._keep(key, case, attempt)
        return self._priced(attempt)

    async def ask(self, case: Case, repeat: int) -> Attempt:
        """Call the system. The cache is neither read nor written."""
        return self._priced(await self._ask(case, repeat))

    def cached(self, case: Case, repeats: Iterable[int]) -> list[Attempt]:
        """The answers to those repeats that earlier runs left in the cache, whether or not it has been tested."""
        if not self._identified:
            return []
        try:
            key = self._keys(case)
        except SampleError:
            return []
        entries = ((self._cache.get(key(repeat)), repeat) for repeat in repeats)
        found = (self._from_cache(kept, repeat) for kept, repeat in entries if kept and not self._is_own(kept))
        return [attempt for attempt in found if attempt]

    def paid_for(self, case: Case, repeat: int) -> Attempt | None:
        """The answer that this very run got, before it was interrupted."""
        try:
            kept = self._cache.get(self._keys(case)(repeat))
        except SampleError:
            return None
        return self._from_cache(kept, repeat) if kept and self._is_own(kept) else None

    def trust_cache(self) -> None:
        """Replay earlier runs' answers from now on. See `runner/replay.py`."""
        self._trusted = True

    def drop_cache(self, *, once_it_answers: bool = False) -> None:
        """Let no run replay the answers that are cached now."""
        self._drop_at_next_answer = once_it_answers
        if not once_it_answers:
            self._cache.discard()

    def tests_so_far(self) -> int:
        return int(self._cache.get(_TESTS) or 0)

    def count_test(self) -> None:
        self._cache.put(_TESTS, self.tests_so_far() + 1)

    def _keys(self, case: Case) -> Callable[[int], str]:
        """The case's key in the cache, by repeat. Raises SampleError if it cannot be put to the system."""
        shown, conversations = case.for_system(self._answer_fields), self._conversations_for(case)
        question = conversations.identity(shown) if conversations else self.system.question(shown)
        return lambda repeat: digest(["output", self._identity, case.id, question, repeat])

    def _conversations_for(self, case: Case) -> Conversations | None:
        return self._conversations if case.id in self._scripted else None

    def _is_own(self, kept: dict[str, Any]) -> bool:
        return bool(kept.get("run") == self.run_id and self.run_id)

    def _from_cache(self, kept: dict[str, Any], repeat: int) -> Attempt | None:
        """The cached answer, unless what it depended on has changed."""
        if self.watch and not self.watch.holds(kept.get("mark")):
            return None
        replayed = not self._is_own(kept)
        calls = [Call.from_json(call, replayed=replayed) for call in kept["calls"]]
        if any(is_mispriced(call, self._price_for(call)) for call in calls):
            return None
        user = {USER: [Call.from_json(call, replayed=replayed) for call in kept["user"]]} if kept.get("user") else {}
        return self._priced(Attempt(repeat, Output(**kept["output"]), {}, calls, user, replayed=replayed))

    async def _ask(self, case: Case, repeat: int) -> Attempt:
        shown, conversations = case.for_system(self._answer_fields), self._conversations_for(case)
        answer = partial(self._answer, repeat=repeat)
        return await (conversations.hold(shown, repeat, answer) if conversations else answer(shown))

    def _keep(self, key: str, case: Case, attempt: Attempt) -> None:
        if self._drop_at_next_answer:
            self.drop_cache()
        calls = [call.to_json() for call in attempt.system_calls]
        kept: dict[str, Any] = {"output": attempt.output.to_json(), "calls": calls, "run": self.run_id}
        if conversations := self._conversations_for(case):
            kept["user"] = [call.to_json() for call in attempt.judge_calls.get(USER, ())]
        if self.watch:
            kept["mark"] = self.watch.mark()
        # For what a child process reads, only the user's `version` can vouch.
        vouched = self._identified and (not self.watch or self.watch.complete or self._has_version)
        # A fallback model's answer, once replayed, would keep runs invalid after the right model is back.
        vouched &= not self._expected or all(call.model == self._expected for call in attempt.system_calls)
        vouched &= not (conversations and conversations.this_run_only(case))
        self._cache.put(key, kept, this_run_only=not vouched)

    def _priced(self, attempt: Attempt) -> Attempt:
        """The attempt at the prices that the suite gives today."""
        self.reports_cost |= any(call.cost is not None and call.bill is None for call in attempt.system_calls)
        attempt = with_costs(attempt, [at_price(call, self._price_for(call)) for call in attempt.system_calls])
        if self._user and USER in attempt.judge_calls:
            price = self._models.get(self._user.user).price
            return replace(attempt, judge_calls={USER: [at_price(call, price) for call in attempt.judge_calls[USER]]})
        return attempt

    def _price_for(self, call: Call) -> Prices | None:
        return self._models.price_for(call) if self._model is None else self._models.get(self._model).price

    async def _answer(self, shown: Case, repeat: int) -> Attempt:
        """One call of the system."""
        with keeping_ledger(shown.id, repeat) as ledger:
            try:
                async with self._limiter.slot(), self._slots:
                    output = await self.system.answer(shown)
                for attachment in shown.attachments:  # an answer to other bytes must not be cached as one to these
                    read_attachment(attachment)
            except SteelyardError:
                raise
            except Exception as error:
                return _failed(repeat, error, ledger.calls)
        return with_calls(
            repeat, output if shown.id in self._scripted else without_history(output, shown.input), ledger.calls
        )


class RecordedAttempts:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def repeats(self, case: Case) -> int:
        return self._recording.repeats(case)

    async def attempt(self, case: Case, repeat: int) -> Attempt:
        return self._recording.attempt(case, repeat)


class GivenAttempts:
    """Attempts that the caller has at hand, by case id. Verdicts that they already have are kept."""

    def __init__(self, attempts: Mapping[str, Sequence[Attempt]]) -> None:
        self._attempts = attempts

    def repeats(self, case: Case) -> int:
        return len(self._attempts.get(case.id, ())) or 1

    async def attempt(self, case: Case, repeat: int) -> Attempt:
        given = self._attempts.get(case.id)
        return (
            replace(given[repeat], repeat=repeat) if given else Attempt(0, Output(error="no output was given for it"))
        )


def _source(plan: Plan, models: Models) -> object:
    """Names what the system's answers come from, whichever version of it the suite describes."""
    if (form := plan.suite.system.form) is None:
        return None
    return form.source() if form.model is None else model_source(models.options(form.model))


def _identity(plan: Plan, models: Models) -> tuple[str, bool]:
    """A hash of all that could change the system's answers, and whether it can be trusted in another run."""
    options = plan.suite.system
    parts: dict[str, Any] = {"system": system_fingerprints(plan).get("system"), "expected": options.expect_model}
    if masked := masked_settings(plan):
        parts["masked"] = masked
    if (form := options.form) and form.model is not None:
        model = models.get(form.model)
        return digest(parts | {"model": model.cache_identity()}), not model.this_run_only
    if options.trace or (form and form.remote):  # the cache holds what was read from spans or a reply, and not those
        parts["read"] = READING
    parts["variables"] = named_variables(plan)
    # Only a Python function is watched. For what an endpoint or a command reads, only the user's `version` can vouch.
    identified = bool(options.version or (options.depends_on and form and form.function is not None))
    if form and identified:
        likely = file_hashes(form.likely_files(plan.suite.folder), plan.suite.folder)
        if likely.keys() - parts["system"].keys():
            parts["likely"] = likely
    return digest(parts), identified


def _failed(repeat: int, error: Exception, calls: list[Call]) -> Attempt:
    raw = error.raw if isinstance(error, SampleError) else None
    return Attempt(repeat, Output(error=describe(error), output=raw), system_calls=calls)
