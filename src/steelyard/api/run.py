"""Running a suite."""

import os
from collections.abc import Callable, Coroutine, Mapping, Sequence
from functools import wraps
from inspect import signature
from typing import Any, Literal, ParamSpec, TypeVar

from pydantic import ValidationError

from steelyard.api.evaluate import evaluate
from steelyard.api.gate import Gating
from steelyard.api.result import Result
from steelyard.config.plan import Plan, make_plan
from steelyard.config.suite_file import SuiteLike
from steelyard.core.errors import SteelyardError
from steelyard.core.options import Options
from steelyard.files.validation import explain
from steelyard.runner.options import RunOptions
from steelyard.runner.resume import with_earlier_baseline
from steelyard.runner.run import Sampling
from steelyard.runner.session import Progress
from steelyard.runner.tasks import wait_for
from steelyard.store.database import Database
from steelyard.systems.forms import load_suite

T = TypeVar("T", bound=Options)
P = ParamSpec("P")
PathLike = str | os.PathLike[str]


async def arun(
    suite: SuiteLike = ".",
    *,
    outputs: PathLike | None = None,
    repeats: int | Literal["auto"] | None = None,
    sample: int | None = None,
    judge_sample: int | None = None,
    tags: Sequence[str] = (),
    cases: Sequence[str] = (),
    split: Literal["dev", "holdout", "all"] = "dev",
    only_failed: bool = False,
    shard: str | tuple[int, int] | None = None,
    early_stop: bool = False,
    cache: bool = True,
    batch: bool = False,
    regrade: bool = False,
    label: str | None = None,
    concurrency: int | None = None,
    executor: Literal["local", "ray"] = "local",
    max_cost: float | None = None,
    resume: bool = False,
    retry_errors: bool = False,
    settle: bool = False,
    baseline: PathLike | None = None,
    baseline_ref: str | None = None,
    require_baseline: bool = False,
    advance_baseline: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Run a suite and hold it against its baseline. `run` waits for the result, and `arun` is its async form.

    The keywords are the options of `steelyard run`. A red result is returned like any other, so check `Result.ok`.
    What would exit 2 raises SteelyardError.
    """
    asked = read_keywords(RunOptions, locals())
    plan = make_plan(load_suite(suite))
    with Database(plan.home.folder) as database:
        return await run_plan(plan, asked, database, progress)


def _waiting(function: Callable[P, Coroutine[Any, Any, Result]]) -> Callable[P, Result]:
    """Make `run` from `arun`, with the same keywords. It also works where an event loop runs, as in a notebook."""

    @wraps(function, assigned=("__module__", "__doc__"))
    def run(*arguments: P.args, **keywords: P.kwargs) -> Result:
        if unknown := keywords.keys() - signature(function).parameters.keys():
            read_options({name: keywords[name] for name in unknown})  # refuses them, and suggests the right names
        return wait_for(function(*arguments, **keywords))

    run.__qualname__ = "run"
    return run


run = _waiting(arun)


async def run_plan(plan: Plan, options: RunOptions, database: Database, progress: Progress | None = None) -> Result:
    """`arun` for a suite that has been read."""
    gating = Gating.open(plan.home, with_earlier_baseline(options, plan.home, database))
    sampling = Sampling(gating.options, gating.for_sampling(plan), progress)
    return gating.conclude(database, await evaluate(plan, sampling, database), plan)


def read_keywords(kind: type[T], given: Mapping[str, Any]) -> T:
    """Check those of a function's `locals()` that are fields of `kind`, so that its keywords are listed only once."""
    return read_options_as(kind, {name: value for name, value in given.items() if name in kind.model_fields})


def read_options(options: dict[str, Any]) -> RunOptions:
    return read_options_as(RunOptions, options)


def read_options_as(kind: type[T], options: dict[str, Any]) -> T:
    try:
        return kind.model_validate(options)
    except ValidationError as error:
        raise SteelyardError("\n".join(message for _, message in explain(error, kind))) from None
