"""Running variants of a suite on the same cases."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from steelyard.analysis.experiment import Experiment, Variant, brief_settings
from steelyard.api.evaluate import decide, evaluate
from steelyard.api.gate import Gating
from steelyard.api.result import report_data, result_of
from steelyard.api.run import read_options
from steelyard.config.fingerprints import user_hash
from steelyard.config.keys import with_keys
from steelyard.config.plan import Plan, make_plan
from steelyard.config.suite_file import read_suite_file
from steelyard.config.variants import combinations
from steelyard.core.errors import SteelyardError, suggest
from steelyard.core.run import Run
from steelyard.core.words import dollars, listing, one_line
from steelyard.files.yaml import YamlFile
from steelyard.reports.data import ReportData
from steelyard.runner.options import RunOptions
from steelyard.runner.resume import PreparedRun, prepare_run
from steelyard.runner.run import Sampling
from steelyard.runner.session import Progress
from steelyard.runner.tasks import wait_for
from steelyard.store.database import Database
from steelyard.store.recorder import new_run_id
from steelyard.store.runs import Runs
from steelyard.systems.forms import load_suite

_MAY_VARY = ("system", "models", "repeats", "concurrency")


def experiment(
    suite: str | os.PathLike[str] = ".",
    vary: Mapping[str, Sequence[Any]] | None = None,
    *,
    repeats: int | None = None,
    tags: Sequence[str] = (),
    max_cost: float | None = None,
    concurrency: int | None = None,
    cache: bool = True,
    resume: bool = False,
    progress: Progress | None = None,
) -> Experiment:
    """Run variants of the system on the same cases, and say which to choose.

    `vary` has the values to try for each dotted suite key. Without it, the suite's own `variants` are run.
    """
    options = {name: value for name, value in locals().items() if name in RunOptions.model_fields}
    return run_variants(Path(suite), vary or {}, progress=progress, **options)[0]


def run_variants(
    suite: Path,
    varied: Sequence[str] | Mapping[str, Sequence[Any]],
    *,
    progress: Progress | None = None,
    **options: Any,
) -> tuple[Experiment, list[ReportData]]:
    """Run each variant as `run` would, and rank those that pass the gate. Gives the result, and each run's texts.

    The options are those of `run`; `max_cost` covers all the variants together, and `resume` carries on the
    suite's last experiment.
    """
    asked, file, id = read_options(options), read_suite_file(suite), new_run_id()
    wanted = combinations(varied) if varied else list(load_suite(file).suite.variants.items())
    if len(wanted) < 2:
        raise SteelyardError(
            "an experiment needs two variants or more. Give --vary KEY=A,B, or `variants:` in the suite."
        )
    plans = [_plan(file, name, settings or {}) for name, settings in wanted]
    home, masker = plans[0].home, plans[0].masker
    gating = Gating.open(home, asked)
    if gating.lost:
        raise SteelyardError(f"{gating.path} was accepted here and is now missing. Restore it, or accept a new run.")
    names = _shown_names(wanted, plans)
    variants, texts, spent, unfinished = [], [], 0.0, None
    with Database(home.folder) as database:
        begun = _begun(Runs(database), home.name, names) if asked.resume else {}
        if begun:
            id = str(next(iter(begun.values())).experiment)
        prepared: list[PreparedRun] = []
        for name, plan in zip(names, plans, strict=True):
            # The variants that were not begun take the options that the first was started with.
            own = (prepared[0].options if prepared else asked).model_copy(update={"resume": name in begun})
            prepared.append(prepare_run(plan, own, database, [], earlier_id=begun[name].id if own.resume else None))
        _refuse_other_checks(dict(zip(names, prepared, strict=True)))
        for name, (_, settings), each in zip(names, wanted, prepared, strict=True):
            left = None if asked.max_cost is None else asked.max_cost - spent
            if left is not None and spent and left <= 0:
                unfinished = f"it spent {dollars(spent)}, which reached --max-cost, before {name}"
                break
            run = earlier = Runs(database).load(begun[name].id) if name in begun else None
            if run is None or run.unfinished:
                own = each.options.model_copy(update={"label": name, "max_cost": left})
                sampling = Sampling(own, gating.for_sampling(each.plan), progress, experiment=id)
                run = wait_for(
                    evaluate(each.plan, replace(sampling, earlier_id=earlier.id if earlier else None), database)
                )
            document = decide(run, replace(gating.references(run), settle_with=None), each.plan)
            Runs(database).conclude(run, document)
            variants.append(Variant(name, _masked(settings or {}, each.plan), run, document))
            texts.append(report_data(result_of(home, run, document, None)))
            spent += _spent(run) - (_spent(earlier) if earlier else 0)
            if run.unfinished:
                unfinished = masker.text(f"{name} was stopped, because {run.unfinished}")
                break
    return Experiment.of(id, variants, list(_notes(variants, len(names))), unfinished, names[len(variants) :]), texts


def _begun(runs: Runs, suite: str, names: Sequence[str]) -> dict[str, Run]:
    """By name, the variants that the experiment to be resumed has begun."""
    begun = {run.label or "": run for run in runs.last_experiment(suite)}
    if not begun or list(begun) != list(names[: len(begun)]):
        found = f"the last one began with {listing(list(begun), 3)}" if begun else "the suite has none"
        raise SteelyardError(f"there is no experiment with these variants to resume: {found}. Leave --resume out.")
    return begun


def _spent(run: Run) -> float:
    return run.replay_test.spent + sum(usage.spent or 0 for usage in (run.system_usage, *run.judge_usage.values()))


def _plan(file: YamlFile, name: str, settings: Mapping[str, Any]) -> Plan:
    for key in settings:
        if key.partition(".")[0] not in _MAY_VARY:
            raise SteelyardError(
                f"an experiment cannot vary `{key}`: its variants must share their cases and checks. "
                "Give a key under `system` or `models`, such as models.main.params.temperature."
            )
    try:
        plan = make_plan(load_suite(replace(file, data=with_keys(file.data, settings))))
    except SteelyardError as error:
        raise SteelyardError(f"with {listing(list(settings), 5) or name} as a variant sets it:\n{error}") from error
    known, form = file.data.get("models") or {}, plan.suite.system.form
    for model in sorted(plan.suite.models.keys() - known.keys() - {form and form.model}):
        raise SteelyardError(f"a variant sets `models.{model}`, which the system does not use. {suggest(model, known)}")
    return plan


def _masked(settings: Mapping[str, Any], plan: Plan) -> dict[str, Any]:
    """A value may be a secret by the last part of its key alone."""
    return {
        key: next(iter(plan.masker.json({key.rpartition(".")[2]: value}).values())) for key, value in settings.items()
    }


def _shown_names(wanted: Sequence[tuple[str, Any]], plans: Sequence[Plan]) -> list[str]:
    """Masked and shortened. Where that makes two alike, they are named by what differs, or at last by a number."""
    names = [one_line(plan.masker.text(name), 120) for (name, _), plan in zip(wanted, plans, strict=True)]
    if len(set(names)) < len(names):
        briefs = brief_settings([_masked(keys or {}, plan) for (_, keys), plan in zip(wanted, plans, strict=True)])
        told = (", ".join(f"{key.rpartition('.')[2]}={text}" for key, text in each.items()) for each in briefs)
        names = [by_settings or name for by_settings, name in zip(told, names, strict=True)]
    return [f"{name} ({place})" if names.count(name) > 1 else name for place, name in enumerate(names, 1)]


def _refuse_other_checks(prepared: Mapping[str, PreparedRun]) -> None:
    first, *others = prepared.values()
    for other in others:
        differing = [
            name
            for name, check in first.planned.setup.checks.items()
            if other.planned.setup.checks[name].hash != check.hash
        ]
        if differing or other.planned.setup.fingerprints["dataset"] != first.planned.setup.fingerprints["dataset"]:
            which = listing(differing, 3) or "the cases' own judges"
            raise SteelyardError(
                f"the variants also change the model behind {which}, so each would be graded by another judge. "
                "Give the judge a model of its own under `models:`."
            )
        if user_hash(other.plan) != user_hash(first.plan):
            raise SteelyardError(
                "the variants also change the model behind the simulated user, so each would talk to another one. "
                "Give it a model of its own under `models:`, and name that in `conversation: {user: NAME}`."
            )


def _notes(variants: Sequence[Variant], planned: int) -> Iterator[str]:
    for variant in (variant for variant in variants if not variant.run.unfinished):
        if variant.fault:
            yield f"{variant.name} is ruled out. {variant.fault}"
        elif variant.document.inconclusive:
            yield f"{variant.name} may be worse than the baseline. {variant.document.summary}"
        elif errors := variant.document.system_errors:
            yield f"{variant.name} gave an error on {errors:,} of {variant.document.samples:,} samples."
    alike = defaultdict(list)
    for variant in filter(lambda variant: variant.is_valid, variants):
        alike[tuple(s.output_hash for case in variant.run.measured for s in case.samples)].append(variant.name)
    for names in (names for names in alike.values() if len(names) > 1):
        who = "Every variant" if len(names) == planned else " and ".join(f"[{name}]" for name in names)
        yield f"{who} gave the very same answers. Check that the system reads the keys that were varied."
