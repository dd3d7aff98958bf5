"""Checking a suite without running it."""

from steelyard.api.evaluate import refuse_damaged_calibrations
from steelyard.api.gate import Gating
from steelyard.case_tools.unique import near_copy_notes
from steelyard.config.plan import Plan, make_plan
from steelyard.config.records import describe_plan
from steelyard.config.suite_file import SuiteLike
from steelyard.providers.limits import Limiter
from steelyard.runner.grade import Checks
from steelyard.runner.options import RunOptions
from steelyard.runner.session import Session
from steelyard.runner.tasks import wait_for
from steelyard.systems.forms import load_suite, open_system


def validate(suite: SuiteLike) -> Plan:
    """Raises what would stop a run at its first call. The suite's Python functions are imported, not called."""
    plan = make_plan(load_suite(suite))
    refuse_damaged_calibrations(plan)
    describe_plan(plan)
    Gating.open(plan.home, RunOptions())
    wait_for(_open_everything(plan))
    return plan


def near_copies(plan: Plan) -> list[str]:
    """Warn of cases that are near-copies of each other."""
    return [plan.masker.text(note) for note in near_copy_notes(plan.cases)]


async def _open_everything(plan: Plan) -> None:
    async with Session.of(plan) as session:
        models = session.models
        await Checks(session, plan).start()
        for name in sorted(plan.model_names()):
            if models.options(name).provider != "local":
                models.get(name).check_ready()
        if plan.suite.system.forms:
            await session.own(open_system(plan, models, Limiter())).check_ready()
