"""Finding which change broke a stored run."""

import logging
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from steelyard.analysis.blame.result import Blame, Cause
from steelyard.analysis.blame.suspects import Suspect, find_suspects
from steelyard.api.history import load_result
from steelyard.api.result import Result, home_of, report_data
from steelyard.api.run import read_options
from steelyard.baselines import git
from steelyard.baselines.file import parse_baseline
from steelyard.baselines.past import Past
from steelyard.config.records import describe_plan
from steelyard.config.suite_file import read_suite_file
from steelyard.core.errors import SteelyardError
from steelyard.core.run import Run
from steelyard.core.verdict import check_of
from steelyard.core.words import counted, dollars, listing
from steelyard.rebuilding.checkout import Checkout
from steelyard.rebuilding.not_undone import not_recorded, not_undone
from steelyard.rebuilding.rebuild import Rebuild
from steelyard.rebuilding.versions import Trials, Versions, error_kind
from steelyard.runner.cost_cap import CostCap
from steelyard.stats.causes import BASELINE, expected_samples, find_causes
from steelyard.upgrade.references import restated_one

_log = logging.getLogger("steelyard")


def blame(
    suite: str | os.PathLike[str] = ".",
    run: str = "latest",
    *,
    max_cost: float | None = None,
    concurrency: int | None = None,
    announce: Callable[[str], None] = _log.info,
) -> Blame:
    """Find which change broke a stored run, by undoing changes in a temporary copy and calling the system there.

    `announce` is told what the search is expected to cost, before any call is made.
    """
    read_options({"max_cost": max_cost, "concurrency": concurrency})
    result = load_result(run, suite=suite)
    home, data, file = home_of(result), report_data(result), read_suite_file(Path(suite))
    before, now = _baseline_of(result), data.run
    suspects = _suspects(result, before, now)
    if not suspects:
        return Blame(run_id=now.id, baseline_run_id=before.id)
    pasts = Past(home, before), Past(home, now)
    with TemporaryDirectory(prefix="steelyard-blame-", ignore_cleanup_errors=True) as temporary:
        checkout = Checkout(file, Path(temporary))
        old = Rebuild(checkout, file, pasts[0]).version("the baseline", working_tree_first=False)
        new = Rebuild(checkout, file, pasts[1]).version(f"run {now.id}", working_tree_first=True)
        versions = Versions(checkout, old, new, pasts[0].hashes | pasts[1].hashes)
        _refuse_other_questions(versions, now, suspects)
        announce(f"Rebuilt the baseline's version from {old.origin}; it matches the baseline's fingerprints.")
        announce(_estimate(now, suspects, len(versions.changes)))
        masker, cap = versions.plan.masker, CostCap(max_cost, system_is_live=True)
        errors = {each.case.id: {error_kind(a, masker) for a in each.attempts} for each in data.transcripts(suspects)}
        trials = Trials(versions, suspects, errors, cap, concurrency)
        recorded = {id: suspect.recorded for id, suspect in suspects.items()}
        found = find_causes(versions.changes, recorded, len(now.measured), trials.sample)
        causes = [
            Cause(sorted(changes), cases, [versions.shown(name) for name in sorted(changes)])
            for changes, cases in sorted(found.causes.items(), key=lambda cause: (bool(cause[0]), -len(cause[1])))
        ]
        untested = list(not_undone(before, now, versions, trials))
        if any(not cause.changes for cause in causes):
            untested += not_recorded(before, versions, trials)
        notes = []
        if found.unexplained and BASELINE in trials.faults:
            notes.append(f"The baseline's version gave an error: {trials.faults[BASELINE]}")
        if (was := sorted(before.system_usage.models)) and trials.models and sorted(trials.models) != was:
            models = listing(sorted(trials.models), 3)
            notes.append(f"The baseline's version is answered by {models} today, and was by {listing(was, 3)}.")
        return Blame(
            run_id=now.id,
            baseline_run_id=before.id,
            causes=causes,
            changes=versions.changes,
            not_undone=untested,
            noise=found.noise,
            unexplained=found.unexplained,
            notes=notes,
            samples=trials.samples,
            spent=cap.spent,
            unfinished=cap.reached if found.cut_short else None,
        )


def _baseline_of(result: Result) -> Run:
    """The run that this one fell short of. Where the baseline was advanced, that may be the last approved one."""
    home, data, comparison = home_of(result), report_data(result), result.comparison
    if comparison is None:
        raise SteelyardError(f"run {result.run_id} was compared with no baseline, so there is no change to blame.")
    since_approval = result.regressions and not any(drop in comparison.differences for drop in result.regressions)
    before = data.earlier.run if data.earlier and not since_approval else _from_file(result, bool(since_approval))
    if any(run.setup.recorded or run.setup.lab for run in (before, data.run)):
        raise SteelyardError(
            f"`blame` runs the system of suite '{home.name}', and this run or its baseline checked recorded outputs. "
            "Compare two runs that called the system."
        )
    return before


def _from_file(result: Result, approved: bool) -> Run:
    """The baseline's file may have moved on since, or have been read from another branch."""
    assert result.comparison
    home, wanted = home_of(result), result.comparison.run_id
    name = os.path.relpath(home.baseline, home.folder)
    commits = git.log(home.folder, "--all", f"-S{wanted}", "--", name)
    here = [home.baseline.read_bytes()] if home.baseline.is_file() else []
    for content in (*here, *(git.content(home.folder, commit, name) or b"" for commit in commits)):
        if wanted.encode() in content and (baseline := parse_baseline(content.decode(), name)).run.id == wanted:
            reference = baseline.references()[1 if approved else 0]
            return restated_one(reference, report_data(result).run, home).run
    raise SteelyardError(
        f"the baseline that run {result.run_id} was compared with is neither here nor in git. Make a new run."
    )


def _suspects(result: Result, before: Run, now: Run) -> dict[str, Suspect]:
    obstacles = [obstacle for obstacle in result.obstacles if obstacle.decision != "invalid"]
    red = {drop.check for drop in (*result.regressions, *result.inconclusive)}
    red |= {obstacle.check for obstacle in obstacles if obstacle.check}
    named = {case for obstacle in obstacles for case in obstacle.cases}
    return find_suspects(before, now, red, named) or find_suspects(before, now)


def _refuse_other_questions(versions: Versions, run: Run, suspects: Mapping[str, Suspect]) -> None:
    setup, records = describe_plan(versions.plan)
    cases = {case.id: (case.content_hash, case.own_checks) for case in records}
    edited = [
        id for id, suspect in suspects.items() if cases.get(id) != (suspect.now.content_hash, suspect.now.own_checks)
    ]
    for name in sorted({check_of(name, run.setup.checks) for suspect in suspects.values() for name in suspect.checks}):
        if name not in setup.checks or setup.checks[name].hash != run.setup.checks[name].hash:
            edited.append(name)
    if edited:
        raise SteelyardError(
            f"these cases or checks were edited after run {run.id}: {listing(edited, 5)}. "
            "Make a new run with `steelyard run`, and blame that."
        )


def _estimate(run: Run, suspects: Mapping[str, Suspect], changes: int) -> str:
    samples, whole = expected_samples(len(suspects), changes), sum(len(case.samples) for case in run.measured)
    costs = [each.cost for suspect in suspects.values() for each in suspect.now.samples if each.cost is not None]
    checks = {check for suspect in suspects.values() for check in suspect.checks}
    judging = sum(usage.cost or 0 for name, usage in run.judge_usage.items() if name in checks) / whole
    price = f"about {dollars(samples * (fmean(costs) + judging))}" if costs else "at a cost that the run did not record"
    return (
        f"Trying {counted(changes, 'change')} on {counted(len(suspects))}. Expect about {counted(samples, 'sample')}, "
        f"{price}; the run took {whole:,}. More causes or more noise take more, and --max-cost sets a limit."
    )
