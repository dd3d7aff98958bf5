"""What a run is to measure: a new run, one that is resumed, or one that has its errors redone."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

from steelyard.analysis.changes import Changes
from steelyard.analysis.references import Reference
from steelyard.baselines.git import current_commit
from steelyard.baselines.tree import Tree
from steelyard.config.fingerprints import named_variables
from steelyard.config.home import Home
from steelyard.config.plan import Plan
from steelyard.config.records import describe_plan
from steelyard.core.dependencies import Dependencies, differences
from steelyard.core.errors import SteelyardError
from steelyard.core.hashes import digest
from steelyard.core.options import adapter
from steelyard.core.run import Planned, Run
from steelyard.core.setup import Part, Setup
from steelyard.core.words import some
from steelyard.files.states import holds_variables
from steelyard.files.text import reading
from steelyard.runner.depth import Depth, choose_depth, nothing_to_choose
from steelyard.runner.options import MEASURING, RunOptions
from steelyard.runner.selection import Selection, choose_judged, choose_sampled, divide, failed_cases, select_cases
from steelyard.runner.tool_names import ToolNames
from steelyard.store.database import Database, now
from steelyard.store.locks import alone
from steelyard.store.recorder import Recorder, new_run_id
from steelyard.store.runs import Runs
from steelyard.systems.watching.dependencies import in_this_checkout, states_today

_FORMER_REPEATS = 3
"""The default of older releases. A run that began with it goes on with it."""


@dataclass(frozen=True)
class Request:
    """What a run keeps so that a later command can carry it on, and can see that nothing has changed since.

    Older releases stored fewer fields, so each has a default.
    """

    options: dict[str, Any] = field(default_factory=dict)
    """Those of `MEASURING`."""
    state: dict[str, str] = field(default_factory=dict)
    """See `_state`."""
    failed: list[str] = field(default_factory=list)
    """The ids that --only-failed chose. `sampled` has those of --sample, and `judged` those of --judge-sample."""
    sampled: list[str] | None = None
    judged: list[str] | None = None
    depth: Depth | None = None
    copy_of: str | None = None
    """The id of the finished run that this one settles, or whose errors it redoes."""
    tree: Tree | None = None
    read: Dependencies = field(default_factory=dict)
    """The files that the system and the checks read, including those that git does not see."""
    sources: dict[str, str] = field(default_factory=dict)
    """Only for a shard, like the rest: a hash of each of the suite's files."""
    order: str | None = None
    """A hash of the order of the cases."""
    tools: ToolNames | None = None

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Request":
        request: Request = adapter(cls).validate_python(stored)
        return request

    def to_json(self) -> dict[str, Any]:
        stored: dict[str, Any] = adapter(Request).dump_python(self, mode="json")
        return stored


@dataclass(frozen=True)
class PreparedRun:
    """What a run is to measure, settled before anything is stored or called."""

    plan: Plan
    options: RunOptions
    selection: Selection
    planned: Planned
    request: Request
    earlier: Run | None
    """The header of the run that this one carries on."""

    @contextmanager
    def recording(self, database: Database, experiment: str | None) -> Iterator[Recorder]:
        """Begin to store the run, or go on storing the one that is resumed. No other command can take it meanwhile."""
        run_id = self.earlier.id if self.earlier and self.options.resume else new_run_id()
        busy = f"run {run_id} is still going in another process. Wait for it, or stop it and then resume."
        with nullcontext() if database.is_scratch else alone(self.plan.home.folder, run_id, busy):
            yield self._open(database, run_id, experiment)

    def _open(self, database: Database, run_id: str, experiment: str | None) -> Recorder:
        plan, options = self.plan, self.options
        label, held_to = options.label and plan.masker.text(options.label), options.held_to(plan.home.folder)
        if self.earlier and options.resume:
            recorder = Recorder(database, run_id, plan.masker)
            recorder.header = replace(recorder.header, label=label, held_to=held_to, warnings=())
            Runs(database).keep_header(recorder.header)
            recorder.keep_request(self.request.to_json())
            return recorder
        commit = current_commit(plan.suite.folder)
        header = Run(run_id, self.planned.setup, (), options.scope(), started=now(), commit=commit)
        header = replace(header, label=label, experiment=experiment, held_to=held_to)
        cases = zip(self.planned.cases, plan.cases, strict=True)
        resumable = self.request.tree is not None
        recorder = Recorder.begin(database, header, cases, plan.masker, self.request.to_json() if resumable else None)
        if self.earlier:  # a finished run never changes, so it is carried on in a copy
            recorder.copy_samples(self.earlier.id)
        return recorder

    def close(self, recorder: Recorder, read: Dependencies) -> None:
        """Note which files the run read and wrote, however it ended."""
        if tree := self.request.tree:
            read = self.request.read | {name: state for name, state in read.items() if not holds_variables(Path(name))}
            recorder.keep_request(
                replace(self.request, tree=tree.after_run(self.plan.suite.folder), read=read).to_json()
            )


def with_earlier_baseline(options: RunOptions, home: Home, database: Database) -> RunOptions:
    """The options, with the baseline of the run that they follow up, if they do."""
    followed = _followed(options, home.name, Runs(database))
    return options.following(followed.held_to, home.folder) if followed else options


def _followed(options: RunOptions, suite: str, runs: Runs) -> Run | None:
    """The header of the run that is carried on, or whose failed cases are run again."""
    if not options.carries_on:
        return runs.header(runs.find("latest", suite))[1] if options.only_failed else None
    if found := runs.to_carry_on(suite, finished=not options.resume, asked=options.scope()):
        return runs.header(found)[1]
    wanted = "unfinished run to resume" if options.resume else "finished run whose errors could be retried"
    wanted = "finished run to settle" if options.settle else wanted
    raise SteelyardError(f"suite '{suite}' has no {wanted}. Start a new one with `steelyard run`.")


def prepare_run(
    plan: Plan,
    options: RunOptions,
    database: Database,
    references: Sequence[Reference],
    *,
    given: bool = False,
    earlier_id: str | None = None,
) -> PreparedRun:
    """Choose the cases and the number of samples. A run of `given` attempts counts as recorded, and cannot resume.

    `earlier_id` names the run to carry on, where that is not the one that the options would find.
    """
    runs, request = Runs(database), Request()
    followed = runs.header(earlier_id)[1] if earlier_id else _followed(options, plan.suite.name, runs)
    earlier = followed if options.carries_on else None
    if earlier:
        request = Request.from_json(runs.request(earlier.id))
        options = _with_earlier_options(options, request.options, earlier.id)
        options = options.model_copy(update={"label": options.label or earlier.label})
    elif followed:
        request = Request(failed=sorted(failed_cases(runs.load(followed.id))))
    baseline = references[0].run if references else None
    cases = select_cases(plan.cases, options.scope(), set(request.failed))
    setup, records = describe_plan(plan)
    if options.sample and not request.sampled:
        # An earlier run that stored no choice made it without the baseline.
        request = replace(
            request, sampled=choose_sampled(cases, records, options.sample, None if earlier else baseline)
        )
    if options.judge_sample and request.judged is None:
        sampled = divide(plan, cases, request.sampled, None, None).cases
        request = replace(request, judged=choose_judged(plan, sampled, records, options.judge_sample, baseline))
    selection = divide(plan, cases, request.sampled, request.judged, options.shard)

    setup = replace(setup, recorded=given or options.outputs is not None)
    if options.settle and nothing_to_choose(plan, setup):
        raise SteelyardError(
            "--settle takes more samples to tell a drop from noise, which does not apply to recorded outputs, a "
            "deterministic system or `gate.rule: tolerance`."
        )
    if not options.resume:
        depth = choose_depth(plan, options, setup, runs.load(earlier.id) if earlier else None)
        request = replace(request, depth=depth, copy_of=earlier.id if earlier else None)
    planned = Planned(replace(setup, max_repeats=request.depth.most if request.depth else None), records)
    if not given and not options.regrade:  # a run whose cache was never tested must not be carried on
        state, tree = _state(plan, options, planned.setup), Tree.read(plan.suite.folder)
        if earlier:
            before = request.tree or _presumed_tree(earlier.commit, tree)
            if changed := _changed_since(earlier, request, plan, planned, state) or _edited_files(plan, before, tree):
                raise SteelyardError(
                    f"run {earlier.id} cannot be continued, because these changed since: {some(changed, 8)}. "
                    "Undo the change, or start a new run; calls that are cached will not be made again."
                )
            tree = before.carried_on(tree)
        measuring = options.model_dump(mode="json", include=set(MEASURING))
        request = replace(request, options=measuring, state=state, tree=tree)
    return PreparedRun(plan, options, selection, planned, request, earlier)


def _changed_since(earlier: Run, request: Request, plan: Plan, planned: Planned, state: dict[str, str]) -> list[str]:
    """What keeps a run from being carried on. More does than the gate sees: any edit to a case, for one."""
    folder, setup = plan.suite.folder, planned.setup
    here = replace(setup, dependencies=setup.dependencies | in_this_checkout(earlier.setup.dependencies, folder))
    changes = Changes(earlier, Planned(here, planned.cases))
    differs = {part: state[part] != request.state.get(part, state[part]) for part in state}
    # By value, because the hash of the gate's settings changes whenever a release adds one.
    was = earlier.setup
    differs["gate"] = bool(changes.rules) or (was.warnings, was.deterministic) != (setup.warnings, setup.deterministic)
    if "repeats" not in plan.suite.model_fields_set and request.state.get("repeats") == digest(_FORMER_REPEATS):
        differs["repeats"] = False
    return (
        [part for part in differs if differs[part]]
        or changes.of_the_system
        or differences(request.read, states_today(request.read, folder))
        or _other_commit(plan, earlier.commit)
    )


def _other_commit(plan: Plan, commit: str | None) -> list[str]:
    before, now = ((each or "").removesuffix("-dirty") for each in (commit, current_commit(plan.suite.folder)))
    return [f"the git commit (it was {before[:12]})"] if before and now and before != now else []


def _edited_files(plan: Plan, before: Tree, now: Tree) -> list[str]:
    """The suite file is left to `_state`, which lets its limits be changed."""
    home = plan.home
    return before.changes(now, home.folder, but=[os.path.relpath(home.file, home.folder)] if home.file else [])


def _presumed_tree(commit: str | None, now: Tree) -> Tree:
    """For a run that was stored without its tree: only a clean commit says what that held."""
    return replace(now, tracked={}) if commit and not commit.endswith("-dirty") else now


def _with_earlier_options(options: RunOptions, stored: dict[str, Any], run_id: str) -> RunOptions:
    earlier = RunOptions.model_validate(stored)
    for name in sorted(MEASURING & options.model_dump(exclude_defaults=True).keys()):
        if getattr(options, name) != getattr(earlier, name):
            raise SteelyardError(
                f"run {run_id} was started with another `{name}` and must keep it. Leave that option out."
            )
    return options.model_copy(update={name: getattr(earlier, name) for name in MEASURING})


def _state(plan: Plan, options: RunOptions, setup: Setup) -> dict[str, str]:
    """A hash of each thing that must stay the same from the start of a run to its end."""
    rules = {name: check.rules() for name, check in setup.checks.items()}
    state: dict[str, Any] = {part: setup.fingerprints.get(part) for part in get_args(Part)}
    state["dataset"] = [state["dataset"], sorted(digest(case.to_json()) for case in plan.cases), *sorted(plan.scripts)]
    state["gate"] = [setup.gate.model_dump(), setup.warnings.model_dump(), setup.deterministic, rules]
    state["prices"] = setup.prices
    # A suite that names none is noted as 3, which stored runs have for it. `Request.depth` says how they were taken.
    state["repeats"] = options.repeats or (plan.suite.repeats if "repeats" in plan.suite.model_fields_set else 3)
    if options.outputs:
        with reading(options.outputs), options.outputs.open("rb") as file:
            state["recorded outputs"] = hashlib.file_digest(file, "sha256").hexdigest()
        layout = plan.suite.outputs
        state["the suite's `outputs`"] = layout.model_dump(exclude_defaults=True) if layout else {}
    elif (form := plan.suite.system.form) and form.model is None:
        state["variables of .env or requires.env"] = named_variables(plan)
    return {part: digest(value) for part, value in state.items()}
