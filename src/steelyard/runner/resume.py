"""What a run is to measure: a new run, one that is resumed, or one that has its errors redone."""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, get_args

from steelyard.analysis.references import Reference
from steelyard.baselines.git import current_commit
from steelyard.baselines.tree import Tree
from steelyard.config.fingerprints import named_variables
from steelyard.config.plan import Plan
from steelyard.config.records import describe_plan
from steelyard.core.case import Case
from steelyard.core.dependencies import Dependencies, differences
from steelyard.core.errors import SteelyardError
from steelyard.core.hashes import digest
from steelyard.core.run import CaseRecord, Part, Run, Setup
from steelyard.core.transcript import Attempt
from steelyard.core.words import some
from steelyard.datasets.sample import choose_sample
from steelyard.files.states import holds_variables
from steelyard.files.text import reading
from steelyard.runner.dependencies import in_this_checkout, states_today
from steelyard.runner.depth import Depth, choose_depth, nothing_to_choose
from steelyard.runner.options import MEASURING, RunOptions
from steelyard.runner.selection import Selection, choose_judged, divide, failed_cases, select_cases
from steelyard.store.database import Database, now
from steelyard.store.recorder import Recorder, new_run_id
from steelyard.store.runs import Runs


@dataclass(frozen=True)
class PreparedRun:
    """What a run is to measure, settled before anything is stored or called."""

    plan: Plan
    options: RunOptions
    selection: Selection
    setup: Setup
    records: Sequence[CaseRecord]
    stored: dict[str, Any]
    """What a later command needs to carry this run on, and to see that nothing has changed since."""
    earlier: str | None
    """The id of the run that this one carries on."""
    experiment: str | None = None
    """The id of the experiment that it is a variant of."""
    known: Callable[[Case, int], Attempt | None] = lambda case, repeat: None
    """An answer that is at hand for a case and repeat, and needs only the verdicts that it lacks."""

    @property
    def depth(self) -> Depth | None:
        return Depth(**self.stored["depth"]) if self.stored.get("depth") else None

    def open(self, database: Database) -> Recorder:
        plan = self.plan
        label = self.options.label and plan.masker.text(self.options.label)
        if self.earlier and self.options.resume:
            recorder = Recorder(database, self.earlier, plan.masker)
            recorder.header = replace(recorder.header, label=label)
            recorder.keep_request(self.stored)
            return recorder
        commit = current_commit(plan.suite.folder)
        header = Run(new_run_id(), self.setup, (), self.options.scope(), started=now(), commit=commit)
        header = replace(header, label=label, experiment=self.experiment)
        cases = zip(self.records, plan.cases, strict=True)
        recorder = Recorder.begin(database, header, cases, plan.masker, self.stored)
        if self.earlier:  # a finished run never changes, so it is carried on in a copy
            recorder.copy_samples(self.earlier)
        return recorder

    def close(self, recorder: Recorder, read: Dependencies) -> None:
        """Note which files the run read and wrote, however it ended."""
        read = {name: state for name, state in read.items() if not holds_variables(Path(name))}
        tree = Tree(**self.stored["tree"]).after_run(self.plan.suite.folder)
        recorder.keep_request(self.stored | {"tree": asdict(tree), "read": self.stored["read"] | read})


def prepare_run(plan: Plan, options: RunOptions, database: Database, references: Sequence[Reference]) -> PreparedRun:
    runs, name = Runs(database), plan.suite.name
    earlier, stored = None, dict[str, Any]()
    if options.resume or options.retry_errors or options.settle:
        if not (found := runs.latest(name, finished=not options.resume)):
            wanted = "unfinished run to resume" if options.resume else "finished run whose errors could be retried"
            wanted = "finished run to settle" if options.settle else wanted
            raise SteelyardError(f"suite '{name}' has no {wanted}. Start a new one with `steelyard run`.")
        earlier, stored = found
        options = _with_earlier_options(options, stored["options"], earlier)
        options = options.model_copy(update={"label": options.label or runs.header(earlier)[1].label})
    failed, read = stored.get("failed", []), stored.get("read", {})
    if options.only_failed and not earlier:
        failed = sorted(failed_cases(runs.load(runs.find("latest", name))))
    cases = select_cases(plan.cases, options.scope(), set(failed))
    sampled = stored.get("sampled")
    if options.sample and not sampled:
        # An earlier run that stored no choice made it without the baseline.
        sampled = sorted(
            choose_sample(cases, options.sample, references[0].run if references and not earlier else None)
        )
    selection = divide(cases, set(sampled) if sampled else None, options.shard)
    judged = stored.get("judged")
    if options.judge_sample and judged is None:
        judged = choose_judged(
            plan, selection.unsharded, options.judge_sample, references[0].run if references else None
        )
    setup, records = describe_plan(plan)
    setup = replace(setup, recorded=options.outputs is not None)
    if options.settle and nothing_to_choose(plan, setup):
        raise SteelyardError(
            "--settle takes more samples to tell a drop from noise, which does not apply to recorded outputs, a "
            "deterministic system or `gate.rule: tolerance`."
        )
    depth = stored.get("depth")
    if not options.resume:
        chosen = choose_depth(plan, options, setup, runs.load(earlier) if earlier else None)
        depth = asdict(chosen) if chosen else None
    setup = replace(setup, max_repeats=depth["most"] if depth else None)
    state = _state(plan, options, setup)
    tree = Tree.read(plan.suite.folder)
    if earlier:
        changed = [part for part in state if state[part] != stored["state"].get(part, state[part])]
        header = runs.header(earlier)[1]
        commit, measured = header.commit, header.setup
        here = in_this_checkout(measured.dependencies, plan.suite.folder)
        changed = changed or measured.unwritten_changes(replace(setup, dependencies=setup.dependencies | here))
        changed = changed or differences(read, states_today(read, plan.suite.folder))
        before = Tree(**stored["tree"]) if "tree" in stored else _presumed_tree(commit, tree)
        if changed := changed or _other_commit(plan, commit) or _edited_files(plan, before, tree):
            raise SteelyardError(
                f"run {earlier} cannot be continued, because these changed since: {some(changed, 8)}. "
                "Undo the change, or start a new run; calls that are cached will not be made again."
            )
        tree = before.carried_on(tree)
    stored = {"options": options.model_dump(mode="json", include=set(MEASURING)), "failed": failed, "state": state}
    stored |= {"sampled": sampled, "judged": judged, "read": read, "depth": depth}
    return PreparedRun(plan, options, selection, setup, records, stored | {"tree": asdict(tree)}, earlier)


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
    state["repeats"] = options.repeats or plan.suite.repeats
    if options.outputs:
        with reading(options.outputs), options.outputs.open("rb") as file:
            state["recorded outputs"] = hashlib.file_digest(file, "sha256").hexdigest()
        layout = plan.suite.outputs
        state["the suite's `outputs`"] = layout.model_dump(exclude_defaults=True) if layout else {}
    elif (form := plan.suite.system.form) and form.model is None:
        state["variables of .env or requires.env"] = named_variables(plan)
    return {part: digest(value) for part, value in state.items()}
