"""Bringing the baseline up to the suite, without letting a worse system in on the way."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from steelyard.analysis.document import Document
from steelyard.analysis.gate.cases import CaseMoves
from steelyard.analysis.references import Reference, References
from steelyard.api.baselines import accept_hash, signed, verified_baseline
from steelyard.api.evaluate import decide, evaluate, refuse_damaged_calibrations
from steelyard.api.gate import Gating, accept_command, rejection_of
from steelyard.api.result import Result, report_data
from steelyard.api.run import run_plan
from steelyard.baselines.accept import accept, mixed_judges, refuse_blank, too_few_samples
from steelyard.baselines.conflict import merged_in_side, own_side
from steelyard.baselines.file import Baseline, refuse_if_replaced, replace_baseline, write_baseline
from steelyard.baselines.ownership import doubt_about_replacing
from steelyard.baselines.update import Update
from steelyard.config.plan import Plan, make_plan
from steelyard.config.records import describe_plan
from steelyard.config.suite_file import SuiteLike
from steelyard.core.errors import SteelyardError
from steelyard.core.run import FULL_DEPTH, Planned, Run, Scope
from steelyard.core.words import counted, some
from steelyard.runner.depth import fixed_repeats
from steelyard.runner.options import RunOptions
from steelyard.runner.resume import prepare_run
from steelyard.runner.run import Sampling
from steelyard.runner.selection import failed_cases, select_cases
from steelyard.runner.session import Progress
from steelyard.runner.tasks import wait_for
from steelyard.store.database import Database
from steelyard.store.events import add_event
from steelyard.store.recorder import new_run_id
from steelyard.store.runs import Runs
from steelyard.systems.forms import load_suite
from steelyard.systems.watching.check_sources import sources_today
from steelyard.systems.watching.dependencies import in_this_checkout
from steelyard.upgrade.references import restated, restated_one

_LABEL = "baseline update"


@dataclass(frozen=True)
class Updated:
    summary: str
    written: bool = False
    exit_code: int = 0
    cases: list[str] = field(default_factory=list)
    """Those that were run or graded."""


@dataclass(frozen=True)
class Request:
    by: str
    reason: str
    key: Path | None = None
    outputs: Path | None = None
    force: bool = False
    warn: Callable[[str], None] = lambda _: None
    progress: Progress | None = None


def update_baseline(suite: SuiteLike, request: Request) -> Updated:
    plan = make_plan(load_suite(suite))
    home = plan.home
    refuse_blank(request.by, request.reason)
    request = replace(request, by=plan.masker.text(request.by), reason=plan.masker.text(request.reason))
    refuse_damaged_calibrations(plan)
    if home.signers and request.key is None:
        raise SteelyardError("this suite names `gate.signers`, so its baseline must be signed: add --sign KEYFILE.")
    if home.baseline.is_file() and (side := merged_in_side(home.baseline)):
        write_baseline(home.baseline, side)
        request.warn(f"{home.baseline.name} had merge conflicts. It was reset to the side that was merged in.")
    baseline = verified_baseline(suite)[0]  # with its signature: the results that are kept get signed anew
    if baseline.run.setup.lab:
        raise SteelyardError("this baseline is the lab's. Use `steelyard lab run`, and accept that run.")
    if baseline.run.setup.recorded and not (request.outputs or plan.suite.system.forms):
        raise SteelyardError("this baseline was made from recorded outputs. Give today's with --outputs FILE.")
    if baseline.approval is None:
        return _run_everything(plan, baseline, request, "The baseline was advanced, so nobody approved it")

    update = _compare(plan, baseline, recorded=request.outputs is not None)
    here = in_this_checkout(update.before.setup.dependencies, home.folder)
    setup_here = replace(update.today.setup, dependencies=update.today.setup.dependencies | here)
    changed, fresh = update.other_system(Planned(setup_here, update.today.cases)), None
    with Database(home.folder) as database:
        if update.due and not changed:
            fresh, document = _run_due(update, database, request)
            changed = update.other_system(fresh)
            if not changed and (refusal := _refusal(update, fresh, document, request)):
                return refusal
        if not changed:
            return _write(update, baseline, fresh, database, request)
    return _run_everything(plan, baseline, request, f"Since the baseline, this changed: {some(changed)}")


def _compare(plan: Plan, baseline: Baseline, *, recorded: bool) -> Update:
    setup, records = describe_plan(plan)
    sources = sources_today(baseline.run.setup.check_sources, plan)
    today = Planned(replace(setup, recorded=recorded, check_sources=sources), records)
    before = restated_one(Reference(baseline.run), today, plan).run
    asked = {case.id: case.content_hash for case in baseline.run.cases}
    # A row that is read in another way now is another question.
    held = tuple(case if case.content_hash == asked[case.id] else replace(case, samples=()) for case in before.cases)
    cases = select_cases(plan.cases, Scope(baseline.run.scope.split))
    return Update(plan, cases, replace(before, cases=held), baseline.outputs, today)


def _run_due(update: Update, database: Database, request: Request) -> tuple[Run, Document]:
    """An ordinary run of those cases, so that `steelyard show` has its texts."""
    plan, ids = update.plan, [case.id for case in update.due]
    options = RunOptions(outputs=request.outputs, cases=ids, split=update.before.scope.split, label=_LABEL)
    if update.before.setup.max_repeats:  # its rates are from as many samples as every case has
        options = options.model_copy(update={"repeats": max(FULL_DEPTH, fixed_repeats(plan, None))})
    sampling = Sampling(options, progress=request.progress, known=update.known_attempt)
    run = wait_for(evaluate(plan, _carried_on(sampling, plan, database, request), database))
    return run, Gating.open(plan.home, options).conclude(database, run, plan)


def _run_all(plan: Plan, baseline: Baseline, request: Request) -> Result:
    """An ordinary run of the suite, with the samples that a baseline needs."""
    options = RunOptions(outputs=request.outputs, split=baseline.run.scope.split, label=_LABEL)
    gating = Gating.open(plan.home, options)
    sampling = Sampling(options, gating.for_sampling(plan), request.progress)
    with Database(plan.home.folder) as database:
        run = wait_for(evaluate(plan, _carried_on(sampling, plan, database, request), database))
        result = gating.conclude(database, run, plan)
        if too_few_samples(run) and result.decision != "invalid":
            return wait_for(run_plan(plan, RunOptions(settle=True), database, request.progress))
    return result


def _carried_on(sampling: Sampling, plan: Plan, database: Database, request: Request) -> Sampling:
    """The sampling, made to resume the last update if that was interrupted today and nothing has changed since."""
    runs = Runs(database)
    if not (last := runs.interrupted(plan.suite.name, _LABEL, since=datetime.now(UTC) - timedelta(days=1))):
        return sampling
    if runs.header(last)[1].scope != sampling.options.scope():
        return sampling
    options = sampling.options.model_copy(update={"resume": True})
    try:
        resumed = prepare_run(plan, options, database, sampling.references, earlier_id=last)
    except SteelyardError:
        return sampling
    if resumed.options.outputs != options.outputs:
        return sampling
    request.warn(f"Carrying on the update that was interrupted, as run {last}.")
    return replace(sampling, options=options, earlier_id=last)


def _refusal(update: Update, fresh: Run, document: Document, request: Request) -> Updated | None:
    ids, look = [case.id for case in update.due], f"`steelyard show {fresh.id}` has the details."
    # That no check applies to a new case is no fault of the system's.
    faults = [each for each in document.obstacles if each.code != "nothing_scored" or document.system_errors]
    if document.regressions or any(fault.decision == "invalid" for fault in faults):
        return Updated(f"The baseline was not updated. {document.summary} {look}", False, document.exit_code, ids)
    own = own_side(update.plan.home.baseline)
    if (broken := update.broken(fresh, own.run if own else None)) and not request.force:
        doubt = (
            f"The baseline was not updated: {counted(len(broken))} did well before the {'merge' if own else 'edit'}, "
            f"or took the place of one that did, and did badly now with another answer{_named(broken, fresh)}. {look} "
            "If the system is not to blame, add --force."
        )
        return Updated(doubt, False, 3, ids)
    return None


def _write(update: Update, previous: Baseline, fresh: Run | None, database: Database, request: Request) -> Updated:
    plan, home, runs = update.plan, update.plan.home, Runs(database)
    run, ids = update.joined(fresh, new_run_id()), [case.id for case in update.due]
    # The hash does not cover a file that a check only looks for.
    if run.hash == update.before.hash and not run.setup.check_sources.edits(update.before.setup.check_sources):
        return Updated("The baseline is up to date with the suite.")
    document = decide(run, References(previous.references()), plan)
    if document.decision == "invalid":
        return Updated(f"The baseline was not updated. {document.summary}", False, document.exit_code, ids)
    if fresh and (mixed := mixed_judges(fresh, runs.judge_calls(fresh.id))):
        raise SteelyardError(f"the baseline cannot be updated: {mixed}")
    rejection = rejection_of(database, run) or (fresh and rejection_of(database, fresh))
    objection = doubt_about_replacing(home, previous.run, run) or (rejection and f"These results were {rejection}")
    if objection and not request.force:
        raise SteelyardError(f"{objection} To update the baseline anyway, add --force.")

    texts = update.transcripts(runs.transcripts(fresh.id) if fresh else ()) if home.baseline_outputs else None
    baseline = accept(run, texts, by=request.by, reason=request.reason, previous=previous, is_update=True)
    baseline = signed(home, baseline, request.key)
    replace_baseline(home.baseline, baseline, home.folder)
    approval = {"by": request.by, "reason": request.reason}
    add_event(database, "baseline", home.name, id=baseline.id, run_id=run.id, hash=run.hash, **approval)
    for obstacle in document.obstacles:
        request.warn(obstacle.message)
    if fresh and (failing := sorted(failed_cases(fresh) - {case.id for case in fresh.cases if case.holdout})):
        request.warn(f"Recorded as failing, so later runs may fail there too: {some(failing)}.")
    summary = f"Measured {counted(len(ids))}, and kept the results of {counted(len(run.measured) - len(ids))}."
    return Updated(summary, True, 0, ids)


def _run_everything(plan: Plan, baseline: Baseline, request: Request, why: str) -> Updated:
    """No result can be kept. The new ones replace them only if nothing fell: that takes `baseline accept`."""
    request.warn(f"{why}. No result can be kept, so every case is run.")
    result = _run_all(plan, baseline, request)
    run = report_data(result).run
    ids = [case.id for case in run.measured]
    earlier = baseline.references()
    if own := own_side(plan.home.baseline):
        known = {case.id for case in baseline.run.measured}
        earlier.append(Reference(replace(own.run, cases=tuple(case for case in own.run.cases if case.id not in known))))
    # The gate may take a few such cases for noise. Written into the baseline, they would never be seen again.
    fallen = {id for each in restated(References(earlier), run, plan).runs for id in CaseMoves(each.run, run).fallen}
    if result.decision != "pass" or fallen:
        worse = f"{counted(len(fallen))} got much worse{_named(fallen, run)}."
        found = worse if result.decision == "pass" else result.summary
        advice = f"\nIf that is meant, accept the run: {accept_command(plan.home, run.hash)}"
        summary = f"The baseline was not updated. {found}{advice * (result.decision != 'invalid')}"
        return Updated(summary, False, result.exit_code or 3, ids)
    refuse_if_replaced(plan.home.baseline, baseline.id)
    by, reason = request.by, request.reason
    accept_hash(
        plan.home,
        run.hash,
        by=by,
        reason=reason,
        key=request.key,
        force=request.force,
        listed_key_only=True,
        warn=request.warn,
    )
    return Updated(f"Measured {counted(len(ids))}, and nothing got worse.", True, 0, ids)


def _named(ids: set[str], run: Run) -> str:
    """The end of a sentence that lists these cases, without the holdout."""
    shown = sorted(case.id for case in run.cases if case.id in ids and not case.holdout)
    return f": {some(shown)}" if shown else ""
