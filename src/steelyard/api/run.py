"""Running a suite."""

from typing import Any, TypeVar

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


async def arun(suite: SuiteLike = ".", *, progress: Progress | None = None, **options: Any) -> Result:
    """Run a suite and hold it against its baseline.

    The options are the flags of `steelyard run`, such as `outputs="answers.jsonl"`, `repeats=1`, `tags=["pricing"]`
    or `cache=False`. A red result is returned like any other; what would exit 2 raises SteelyardError.
    """
    asked = read_options(options)
    plan = make_plan(load_suite(suite))
    with Database(plan.home.folder) as database:
        return await run_plan(plan, asked, database, progress)


async def run_plan(plan: Plan, options: RunOptions, database: Database, progress: Progress | None = None) -> Result:
    """`arun` for a suite that has been read."""
    gating = Gating.open(plan.home, with_earlier_baseline(options, plan.home, database))
    sampling = Sampling(gating.options, gating.for_sampling(plan), progress)
    return gating.conclude(database, await evaluate(plan, sampling, database), plan)


def run(suite: SuiteLike = ".", *, progress: Progress | None = None, **options: Any) -> Result:
    """`arun` for code that is not async. It also works where an event loop is running, as in a notebook."""
    return wait_for(arun(suite, progress=progress, **options))


def read_options(options: dict[str, Any]) -> RunOptions:
    return read_options_as(RunOptions, options)


def read_options_as(kind: type[T], options: dict[str, Any]) -> T:
    try:
        return kind.model_validate(options)
    except ValidationError as error:
        raise SteelyardError("\n".join(message for _, message in explain(error, kind))) from None
