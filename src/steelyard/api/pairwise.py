"""Asking a judge which of two sets of outputs is better."""

import os
from contextlib import ExitStack
from pathlib import Path

from steelyard.analysis.calibration.pairwise import PairwiseResult, Side
from steelyard.api.baselines import verified_baseline
from steelyard.api.history import RunLike, load_result
from steelyard.api.result import Result, home_of, report_data
from steelyard.api.run import read_keywords
from steelyard.calibration.judge import Judge, JudgeOptions
from steelyard.calibration.pairwise import OutputSet, compare_outputs
from steelyard.config.plan import Plan, make_plan
from steelyard.config.suite_file import SuiteLike, load_for_judging
from steelyard.core.output import Output
from steelyard.core.run import Scope
from steelyard.core.words import some
from steelyard.datasets.outputs import RecordedOutputs
from steelyard.runner.selection import select_cases
from steelyard.runner.session import Progress
from steelyard.runner.tasks import wait_for
from steelyard.store.database import Database
from steelyard.store.runs import Runs


def pairwise(
    a: RunLike,
    b: RunLike,
    *,
    check: str,
    suite: SuiteLike = ".",
    cache: bool = True,
    concurrency: int | None = None,
    progress: Progress | None = None,
) -> PairwiseResult:
    """Have the judge `check` pick between A and B on each case, in both orders.

    Each is a result, the name of a stored run, or a file of recorded outputs.
    """
    asked = read_keywords(JudgeOptions, locals())
    plan = make_plan(load_for_judging(suite, cases=True))
    judge = Judge.open(suite, check)
    cases = [
        case
        for case in select_cases(plan.cases, Scope())
        if any(each.name == check for each in plan.checks_for(case))
        and (judge.check.needs != "expected" or case.expected is not None)
    ]

    async def compare() -> PairwiseResult:  # a database belongs to the thread that opens it
        with ExitStack() as opened:
            sides: dict[Side, OutputSet] = {"a": _open(a, suite, plan, opened), "b": _open(b, suite, plan, opened)}
            return await compare_outputs(judge, cases, sides, asked, progress)

    return wait_for(compare())


def _open(side: RunLike, suite: SuiteLike, plan: Plan, opened: ExitStack) -> OutputSet:
    if isinstance(side, Result):
        return _stored(side, plan, opened)
    name, path = os.fspath(side), Path(side)
    if name == "baseline":
        name = verified_baseline(suite)[0].run.id
    elif path.suffix.lower() in (".jsonl", ".ndjson") or (path.is_file() and path.suffix.lower() != ".json"):
        outputs = opened.enter_context(
            RecordedOutputs(path.absolute(), {case.id: case.input for case in plan.cases}, plan.suite.outputs)
        )
        unknown = outputs.unknown_ids
        notes = [f"Left out: the ids in {name} that no case has ({some(unknown)})."] if unknown else []
        return OutputSet(name, outputs.outputs_for, notes=notes)
    return _stored(load_result(name, suite=suite), plan, opened)


def _stored(result: Result, plan: Plan, opened: ExitStack) -> OutputSet:
    runs = Runs(opened.enter_context(Database(home_of(result).folder)))
    number = runs.number(runs.find(result.run_id, result.suite))
    met = {case.id: case.content_hash for case in report_data(result).run.measured}

    def outputs(case_id: str) -> list[Output]:
        return [attempt.output for attempt in runs.attempts(number, case_id)]

    return OutputSet(
        result.run_id, outputs, {case.id for case in plan.cases if met.get(case.id) != case.content_hash()}
    )
