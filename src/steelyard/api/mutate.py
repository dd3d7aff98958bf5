"""Finding the faults that a suite would let through."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Annotated

from pydantic import Field

from steelyard.analysis.changes import Changes
from steelyard.analysis.mutations import Mutation, Mutations
from steelyard.api.evaluate import decide, evaluate
from steelyard.api.gate import Gating
from steelyard.api.run import read_keywords
from steelyard.config.plan import Plan, make_plan
from steelyard.config.records import describe_plan
from steelyard.config.suite_file import LoadedSuite, SuiteLike
from steelyard.core.dependencies import differences
from steelyard.core.errors import SteelyardError
from steelyard.core.options import Options, Share
from steelyard.core.run import FULL_DEPTH, Run
from steelyard.core.words import counted, dollars, listing
from steelyard.mutation.damage import Damages
from steelyard.mutation.damaged import Damaged
from steelyard.mutation.findings import is_seen, with_figures
from steelyard.mutation.mends import Mends
from steelyard.mutation.pieces import Pieces, unchecked_tools
from steelyard.mutation.rehearsal import CostReachedError, Grading, Rehearsal
from steelyard.mutation.removals import Search, Versions
from steelyard.rebuilding.checkout import Checkout
from steelyard.runner.options import Count, RunOptions
from steelyard.store.cache import StoredCache
from steelyard.store.database import Database
from steelyard.store.runs import Runs
from steelyard.systems.forms import load_suite
from steelyard.systems.watching.dependencies import in_this_checkout

JUDGE_SAMPLE = 30
_log = logging.getLogger("steelyard")


class _Keywords(Options):
    min_caught: Share | None = None
    judge_sample: Count = JUDGE_SAMPLE
    max_cost: Annotated[float, Field(ge=0)] | None = None
    concurrency: Count | None = None


def mutate(
    suite: SuiteLike = ".",
    system: bool = False,
    *,
    min_caught: float | None = None,
    judge_sample: int = JUDGE_SAMPLE,
    max_cost: float | None = None,
    concurrency: int | None = None,
    announce: Callable[[str], None] = _log.info,
) -> Mutations:
    """Damage the answers of the latest whole run, and ask the gate whether it would notice.

    With `system`, also run the system without each line of its prompts and each of its documents, in a temporary
    copy. `announce` is told the expected cost before any call is made. Only the cache is written.
    """
    read_keywords(_Keywords, locals())
    loaded = load_suite(suite)
    plan = make_plan(loaded)
    with ExitStack() as stack:
        database = stack.enter_context(Database(plan.home.folder))
        run = _latest_whole_run(Runs(database), plan)
        pieces = Pieces(plan, loaded.file, run)
        if system:
            _refuse_other_system(loaded, plan, run, pieces)
        grading = Grading(plan, evaluate, RunOptions(max_cost=max_cost, concurrency=concurrency))
        rehearsal = Rehearsal(grading, decide, run, list(Runs(database).transcripts(run.id)))
        gating = Gating.open(plan.home, RunOptions().following(run.held_to, plan.home.folder))
        note = rehearsal.hold_to(gating.references(rehearsal.run), gating.for_sampling(plan))
        if not (passed := rehearsal.passed_answers()):
            raise SteelyardError(f"no answer in run {run.id} passes all its checks, so there is nothing to damage.")
        cases = list(dict.fromkeys(case.id for case, _ in passed))
        damages, mends = Damages(plan, passed), Mends(rehearsal, passed)
        harmful, harmless = (
            [damaged for damage in kinds if (damaged := Damaged(rehearsal, damage, judge_sample)).applies]
            for kinds in (damages.harmful(), damages.harmless())
        )
        announce(_cost_of_damage(run, [*harmful, *harmless], len(passed)))
        if system:
            announce(_cost_of_removals(run, pieces, len(cases)))

        mutations: list[Mutation] = []
        edits: list[Mutation] = []
        versions = unfinished = None
        try:
            Damaged.grade_together([*harmful, *harmless])
            mutations.extend(_tried(each, rehearsal, mends, is_harmless=False) for each in harmful)
            edits.extend(_tried(each, rehearsal, mends, is_harmless=True) for each in harmless)
            if system and loaded.file:
                temporary = stack.enter_context(TemporaryDirectory(prefix="steelyard-", ignore_cleanup_errors=True))
                checkout = Checkout(loaded.file, Path(temporary))
                versions = Versions(rehearsal, pieces, checkout, StoredCache(database, plan.masker))
                search = Search(rehearsal, pieces, versions, cases)
                for group in (pieces.lines, pieces.documents):  # apart, since a lost rule can hide a lost document
                    mutations.extend(search.mutations(group))
        except CostReachedError as reached:
            unfinished = str(reached)
    outputs = [answer.output for answers in rehearsal.answers.values() for answer in answers]
    return Mutations(
        suite=plan.suite.name,
        run_id=run.id,
        mutations=sorted(mutations, key=lambda each: (not each.is_gap, each.outcome == "untested")),
        harmless=edits,
        prompts=pieces.prompts(plan) if system else {},
        unretrieved_documents=pieces.unretrieved(outputs),
        unchecked_tools=unchecked_tools(plan, outputs),
        notes=list(_notes(note, [*harmful, *harmless], judge_sample)),
        system_calls=versions.calls if versions else 0,
        spent=grading.spent,
        min_caught=min_caught,
        unfinished=unfinished,
    )


def _tried(damaged: Damaged, rehearsal: Rehearsal, mends: Mends, *, is_harmless: bool) -> Mutation:
    damage, mask = damaged.damage, rehearsal.plan.masker.text
    target, description = damage.target and mask(damage.target), mask(damage.description)
    mutation = Mutation(kind=damage.kind, target=target, description=description, outcome="untested")
    if not (changes := damaged.changes()):
        return mutation
    seen = [each for each in changes if is_seen(rehearsal, each)]
    caught = damaged.moves_a_figure() and rehearsal.catches(damaged)
    mutation = with_figures(
        replace(mutation, outcome="caught" if caught else "missed"), changes, rehearsal, damage.shown
    )
    if not (is_harmless or caught):
        return replace(mutation, suggestion=mends.for_gap(mutation, changes))
    if not is_harmless and mutation.blind_tags:
        return replace(mutation, suggestion=mends.for_blind_tags(mutation, changes))
    if is_harmless and caught and seen and mutation.example:
        example = replace(mutation.example, note=rehearsal.grading.reason(seen[0].case, seen[0].after))
        return replace(mutation, example=example, suggestion=mends.for_brittle(mutation))
    return mutation


def _latest_whole_run(runs: Runs, plan: Plan) -> Run:
    for each in runs.history(plan.suite.name):
        if each.hash and not (each.narrowed_by or each.experiment) and not runs.header(each.id)[1].unfinished:
            return runs.load(each.id)
    raise SteelyardError(f"suite '{plan.suite.name}' has no run of all its cases. Make one with `steelyard run`.")


def _refuse_other_system(loaded: LoadedSuite, plan: Plan, run: Run, pieces: Pieces) -> None:
    """`--system` holds new answers against the run's, so it must be able to call the very system that gave those."""
    form = plan.suite.system.form
    if loaded.file is None:
        raise SteelyardError("`system=True` edits a copy of the suite's folder. Give it a suite file, not a Suite.")
    if run.setup.recorded or run.setup.lab or form is None:
        raise SteelyardError(f"--system calls the system, and run {run.id} checked recorded outputs. Leave it out.")
    if form.remote:
        raise SteelyardError("--system edits a copy of your files, which an endpoint would not read. Leave it out.")
    used = run.setup.dependencies
    changed = Changes(run, describe_plan(plan)).of_the_system
    if changed := changed or differences(used, in_this_checkout(used, plan.suite.folder)):
        raise SteelyardError(
            f"the system changed after run {run.id}: {listing(changed, 5)}. Make a new run with `steelyard run`."
        )
    if not (pieces.lines or pieces.documents):
        raise SteelyardError("--system found no prompt and no document. List their files under `system.depends_on`.")


def _cost_of_damage(run: Run, damaged: Sequence[Damaged], answers: int) -> str:
    said = f"Trying {counted(len(damaged), 'change')} on the {counted(answers, 'answer')} that passed in run {run.id}."
    if not (calls := Counter(judge for each in damaged for judge in each.first_calls())):
        return f"{said} That calls neither the system nor a judge."
    usages = {name: usage for name in calls if (usage := run.judge_usage.get(name)) and usage.cost is not None}
    cost = sum(calls[name] * (usage.cost or 0) / usage.calls for name, usage in usages.items())
    return (
        f"{said} Expect {counted(calls.total(), 'call')} of judges, {_price(cost if usages else None)}, and up to "
        f"{FULL_DEPTH} times that to confirm their fails. Cached calls are free, and --max-cost sets a limit."
    )


def _cost_of_removals(run: Run, pieces: Pieces, cases: int) -> str:
    """For each group: two passes over the cases, and for about five pieces a halving and a confirmation."""
    groups = [len(group) for group in (pieces.lines, pieces.documents) if group]
    passes = 5 if run.setup.deterministic else 9
    calls = cases + sum(passes * cases + min(size, 5) * 2 * math.ceil(math.log2(size + 1)) for size in groups)
    samples = [sample for case in run.measured for sample in case.samples]
    costs = [sample.cost for sample in samples if sample.cost is not None]
    judging = sum(usage.cost or 0 for usage in run.judge_usage.values()) / len(samples)
    return (
        f"Removing {counted(len(pieces.lines), 'line')} and {counted(len(pieces.documents), 'document')} in a "
        f"temporary copy. Expect about {counted(calls, 'call')} of the system, "
        f"{_price(calls * (fmean(costs) + judging) if costs else None)}. It takes more if over five of them matter."
    )


def _price(cost: float | None) -> str:
    return "at a cost that the run did not record" if cost is None else f"about {dollars(cost)}"


def _notes(about_baseline: str | None, damaged: Sequence[Damaged], judge_sample: int) -> Iterator[str]:
    if about_baseline:
        yield about_baseline
    if any(each.borrows for each in damaged):
        yield f"Each judge read {counted(judge_sample)} of each change, which stand for the rest (--judge-sample)."
