"""Getting the system's output for a case: from the cache, from the system, or from a recording."""

import asyncio
from importlib.util import find_spec
from typing import Any, Protocol

from steelyard.checks.scoring import has_error
from steelyard.config.fingerprints import system_fingerprints
from steelyard.config.plan import Plan
from steelyard.config.system import DEFAULT_TIMEOUT
from steelyard.core.calls import Call, keeping_ledger
from steelyard.core.case import Case
from steelyard.core.errors import SampleError, SteelyardError, describe
from steelyard.core.hashing import digest
from steelyard.core.output import Output
from steelyard.core.protocols import Cache
from steelyard.core.secrets import secret_values
from steelyard.core.transcript import Attempt, with_calls
from steelyard.lab.recording import Recording
from steelyard.providers.limits import Limiter
from steelyard.providers.model import Models
from steelyard.systems.base import System


class Answers(Protocol):
    def repeats(self, case: Case) -> int: ...

    async def attempt(self, case: Case, repeat: int) -> Attempt:
        """The output, not yet graded. A failure of the system is an output with an `error`."""


class LiveAnswers:
    def __init__(
        self, plan: Plan, models: Models, cache: Cache, slots: asyncio.Semaphore, repeats: int, *, on_ray: bool = False
    ) -> None:
        options = plan.suite.system
        limiter = Limiter(options.concurrency, options.requests_per_minute)
        if on_ray and (options.python or options.command):  # other forms only wait on a network
            self.system, limiter = _open_on_ray(plan), Limiter(options.concurrency)
        else:
            self.system = open_system(plan, models, limiter)
        self._limiter = Limiter() if options.http else limiter  # an HTTP system takes a slot for each of its retries
        self._cache = cache
        self._slots = slots
        self._repeats = repeats
        self._identity, self._identified = _identity(plan, models)

    def repeats(self, case: Case) -> int:
        return self._repeats

    async def attempt(self, case: Case, repeat: int) -> Attempt:
        shown = case.for_system()
        with keeping_ledger(case.id, repeat) as ledger:
            try:
                key = digest(["output", self._identity, case.id, self.system.question(shown), repeat])
                if kept := self._cache.get(key):
                    return _replayed(kept, repeat)
                async with self._limiter.slot(), self._slots:
                    output = await self.system.answer(shown)
            except SteelyardError:
                raise
            except Exception as error:
                raw = error.raw if isinstance(error, SampleError) else None
                return Attempt(repeat, Output(error=describe(error), output=raw), system_calls=ledger.calls)
        attempt = with_calls(repeat, output, ledger.calls)
        if not has_error(case, attempt.output):
            kept = {"output": attempt.output.to_json(), "calls": [call.to_json() for call in attempt.system_calls]}
            self._cache.put(key, kept, this_run_only=not self._identified)
        return attempt


class RecordedAnswers:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def repeats(self, case: Case) -> int:
        return self._recording.repeats(case)

    async def attempt(self, case: Case, repeat: int) -> Attempt:
        return self._recording.attempt(case, repeat)


def open_system(plan: Plan, models: Models, limiter: Limiter) -> System:
    """Each form is imported only when used, with the libraries behind it."""
    options, folder = plan.suite.system, plan.suite.folder
    env, timeout = {**plan.environment.values, **options.env}, options.timeout or DEFAULT_TIMEOUT
    if options.prompt:
        from steelyard.systems.prompt import PromptSystem

        system = PromptSystem(options.prompt, models.get(options.prompt.model), options.timeout)
        system.refuse_unfillable(case for case in plan.cases if not case.skip)
        return system
    if options.http:
        from steelyard.systems.http import HttpSystem

        return HttpSystem(options.http, limiter, timeout, plan.masker)
    if options.command:
        from steelyard.systems.command import CommandSystem

        return CommandSystem(options.command, folder, env, timeout)
    if options.python:
        from steelyard.systems.functions import FunctionSystem

        return FunctionSystem(options.python, folder, env, timeout)
    raise SteelyardError(
        "the suite has no system to run. Add `system:` with python, prompt, http or command, "
        "or pass recorded outputs with --outputs FILE."
    )


def _open_on_ray(plan: Plan) -> System:
    if not find_spec("ray"):
        raise SteelyardError(
            "--executor ray needs the `ray` extra. Install it from where you got Steelyard: "
            'pip install "PATH/TO/steelyard[ray]", or pip install "steelyard[ray] @ git+URL".'
        )
    from steelyard.systems.on_ray import RaySystem

    return RaySystem(plan)


def _identity(plan: Plan, models: Models) -> tuple[str, bool]:
    """A hash of all that could change the system's answers, and whether it can be trusted in another run."""
    options, environment = plan.suite.system, plan.environment
    parts: dict[str, Any] = {"system": system_fingerprints(plan).get("system"), "expected": options.expect_model}
    if options.prompt:
        model = models.get(options.prompt.model)
        return digest(parts | {"model": model.cache_identity()}), not model.this_run_only
    # A black box may read its model or prompt from a variable.
    names = (*environment.from_file, *plan.suite.requires.env)
    variables = {name: environment.values.get(name) for name in names}
    parts["variables"] = {name: value for name, value in variables.items() if not secret_values({name: value})}
    return digest(parts), bool(options.depends_on or options.version)


def _replayed(kept: dict[str, Any], repeat: int) -> Attempt:
    calls = [Call.from_json(call, replayed=True) for call in kept["calls"]]
    return Attempt(repeat, Output(**kept["output"]), system_calls=calls, replayed=True)
