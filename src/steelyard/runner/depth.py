"""What `repeats: auto` comes to for one run."""

from dataclasses import dataclass, field

from steelyard.config.plan import Plan
from steelyard.core.run import FULL_DEPTH, TESTABLE_DEPTH, Run
from steelyard.core.setup import Setup
from steelyard.runner.options import RunOptions


@dataclass(frozen=True)
class Depth:
    """The limits within which a run chooses its samples. They are stored with it, so resuming keeps them."""

    least: int
    most: int
    taken: dict[str, int] = field(default_factory=dict)
    """By case, the samples that it gets in any event, such as those of the finished run that this one carries on."""


def fixed_repeats(plan: Plan, asked: int | str | None) -> int:
    """The samples of each case wherever they are not chosen by their results."""
    repeats = asked or plan.suite.repeats
    if isinstance(repeats, int):
        return repeats
    return 1 if _never_varies(plan) else TESTABLE_DEPTH


def first_repeats(plan: Plan, setup: Setup) -> int:
    """The samples of each case in a run that has no baseline."""
    is_chosen = plan.suite.repeats == "auto" and not nothing_to_choose(plan, setup)
    return FULL_DEPTH if is_chosen else fixed_repeats(plan, None)


def choose_depth(plan: Plan, options: RunOptions, setup: Setup, earlier: Run | None) -> Depth | None:
    """None where the repeats are fixed. `earlier` is the run that is being settled, or having its errors redone."""
    taken = {case.id: len(case.samples) for case in earlier.measured} if earlier else {}
    most = plan.suite.max_repeats
    if earlier and options.settle:
        least = max(FULL_DEPTH, 2 * earlier.depth)
        if earlier.depth >= FULL_DEPTH:  # what is still in doubt may be a case that has reached the cap
            most = 2 * (earlier.setup.max_repeats or most)
        return Depth(least, max(most, least), taken)
    if earlier:
        return Depth(earlier.depth, earlier.setup.max_repeats, taken) if earlier.setup.max_repeats else None
    repeats = options.repeats or plan.suite.repeats
    if nothing_to_choose(plan, setup) or not (repeats == "auto" or (options.early_stop and repeats > 1)):
        return None
    if repeats != "auto":  # --early-stop, under which critical cases keep all their repeats
        taken, most = {case.id: repeats for case in plan.cases if case.critical}, max(most, repeats)
    # A shard cannot see whether the whole suite looks worse, so it takes enough for `merge` to test that.
    return Depth(FULL_DEPTH if options.advance_baseline else TESTABLE_DEPTH if options.shard else 1, most, taken)


def nothing_to_choose(plan: Plan, setup: Setup) -> bool:
    """More samples help only a test for noise."""
    return setup.recorded or setup.gate.rule == "tolerance" or _never_varies(plan)


def _never_varies(plan: Plan) -> bool:
    return plan.suite.system.deterministic and all(check.is_deterministic for check in plan.checks)
