"""Accepting a baseline, and asking whether it is intact and up to date."""

import getpass
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from steelyard.analysis.assess import BASELINE_ABSENT
from steelyard.analysis.changes import Changes
from steelyard.analysis.document import Document
from steelyard.analysis.references import Reference
from steelyard.api.gate import accept_command, rejection_of
from steelyard.api.result import Result, home_of, plan_of, report_data
from steelyard.baselines import git
from steelyard.baselines.accept import accept as successor
from steelyard.baselines.accept import mixed_judges, refuse_blank, too_few_samples
from steelyard.baselines.choice import choose_baseline
from steelyard.baselines.file import Baseline, read_baseline, replace_baseline
from steelyard.baselines.ownership import doubt_about_replacing, refuse_other_suites_baseline
from steelyard.baselines.signatures import NotTrusted, sign, verify_signature
from steelyard.config.environment import read_environment
from steelyard.config.home import Home
from steelyard.config.plan import Plan, masker_for
from steelyard.config.records import describe_plan
from steelyard.config.suite_file import SuiteLike, load_home, refuse_if_disabled_now
from steelyard.core.errors import SteelyardError
from steelyard.core.run import Planned, Run
from steelyard.core.secrets import Masker, secret_values
from steelyard.core.words import counted, one_line
from steelyard.files.text import read_text
from steelyard.runner.options import RunOptions
from steelyard.runner.tasks import wait_for
from steelyard.store.database import Database
from steelyard.store.events import add_event
from steelyard.store.runs import Runs
from steelyard.systems.forms import load_suite
from steelyard.systems.watching.check_sources import sources_today
from steelyard.systems.watching.dependencies import in_this_checkout
from steelyard.upgrade.references import plan_like, restated_one

_MOST_REASONS = 8
_log = logging.getLogger("steelyard")


def accept(result: Result, *, by: str, reason: str, sign_with: Path | str | None = None, force: bool = False) -> Path:
    """Make this run its suite's baseline, on the word of `by`. Gives the file, which is for committing.

    What is wrong with the run is logged as a warning. One that was rejected takes `force`. A green run under
    `repeats: auto` is first given the samples that a baseline needs, which calls the system.
    """
    home = home_of(result)
    refuse_if_disabled_now(home)
    key = Path(sign_with) if sign_with else None
    accept_hash(home, result.hash, by=by, reason=reason, key=key, force=force, plan=plan_of(result))
    return home.baseline


def accept_hash(
    home: Home,
    run_hash: str,
    *,
    by: str,
    reason: str,
    key: Path | None,
    force: bool = False,
    listed_key_only: bool = False,
    warn: Callable[[str], None] = _log.warning,
    plan: Plan | None = None,
) -> Baseline:
    """Make the run with that hash the baseline. `plan` is the run's, where the caller has it."""
    refuse_blank(by, reason)
    by, reason = without_secrets(home, by, reason)
    if home.signers and key is None:
        raise SteelyardError("this suite names `gate.signers`, so its baseline must be signed: add --sign KEYFILE.")
    with Database(home.folder) as database:
        runs = Runs(database)
        run_id = runs.with_hash(run_hash, home.name)
        run, document = runs.load(run_id), runs.document(run_id)
        if run.hash != run_hash:
            raise SteelyardError(f"run {run_id} no longer has its hash: {database.path} was edited. Run it again.")
        if run.experiment:
            raise SteelyardError(
                f"run {run_id} is an experiment's variant, whose settings need not be the suite's. "
                "Write its settings into the suite, run that, and accept that run."
            )
        if document.decision == "invalid":
            raise SteelyardError(f"run {run_id} is invalid, and cannot be the baseline. {document.summary}")
        previous = read_baseline(home.baseline) if home.baseline.exists() else None
        objections = list(_objections(home, database, run, previous))
        if objections and not force:
            raise SteelyardError(" ".join([*objections, "To accept it anyway, add --force (in Python, force=True)."]))
        if too_few_samples(run) and not run.scope.narrowed_by():
            settled = report_data(_settle(home, database, run, plan, warn))
            run, run_id, document = settled.run, settled.run.id, settled.document
        transcripts = runs.transcripts(run_id) if home.baseline_outputs else None
        baseline = successor(run, transcripts, by=by, reason=reason, previous=previous)
        if mixed := mixed_judges(run, runs.judge_calls(run_id)):
            raise SteelyardError(f"run {run_id} cannot become the baseline: {mixed}")
        for concern in (*objections, *_faults(document)):
            warn(concern)
        baseline = signed(home, baseline, key, None if listed_key_only else warn)
        replace_baseline(home.baseline, baseline, home.folder)
        add_event(database, "baseline", home.name, id=baseline.id, run_id=run_id, hash=run.hash, by=by, reason=reason)
    return baseline


def default_approval(home: Home, run_hash: str) -> tuple[str, str]:
    """Who accepts a run and why, where they do not say: their name in git or on this machine, and its result."""
    with Database(home.folder) as database:
        document = Runs(database).document(Runs(database).with_hash(run_hash, home.name))
    reason = f"Accepted as it was. {one_line(document.summary, 300)}" if document.comparison else "The first baseline."
    return git.user_name(home.folder) or getpass.getuser(), reason


def _findings(document: Document) -> set[object]:
    """What a person who accepts this run has agreed to: each drop and obstacle, and each case that broke."""
    found: set[object] = {(each.check, each.tag) for each in document.regressions}
    found |= {id for each in document.regressions for id in each.broke}
    for each in document.obstacles:
        found |= {(each.code, each.check), *each.cases}
    return found


def without_secrets(home: Home, *texts: str) -> list[str]:
    """What a person typed, masked so that it can be stored. Of a suite that does not load, only `.env` is known."""
    masker = Masker(secret_values(read_environment(home.folder).values))
    with suppress(SteelyardError):
        masker = masker_for(load_suite(home.file)) if home.file else masker
    return [masker.text(text) for text in texts]


def _settle(home: Home, database: Database, run: Run, plan: Plan | None, warn: Callable[[str], None]) -> Result:
    """Take the samples that a run lacks for a baseline. The approval covers them only if they show nothing new."""
    from steelyard.api.run import run_plan

    refusal = f"run {run.id} cannot become the baseline: it has only {counted(run.depth, 'sample')} of most cases"
    if Runs(database).to_carry_on(home.name, finished=True) != run.id:
        raise SteelyardError(f"{refusal}, and only the latest run can get more. Run the suite again, and accept that.")
    if not (plan := plan or (plan_like(run, home.file) if home.file else None)):
        raise SteelyardError(f"{refusal}. Run the suite with settle=True, and accept that run.")
    warn(f"A baseline needs several samples of every case. Taking those that run {run.id} lacks.")
    try:
        settled = wait_for(run_plan(plan, RunOptions(settle=True), database))
    except SteelyardError as error:
        raise SteelyardError(f"{refusal}, and the others could not be taken: {error}") from error
    seen = Runs(database).document(run.id)
    if settled.exit_code and not (seen.exit_code and _findings(settled) <= _findings(seen)):
        advice = f"\nIf that is meant: {accept_command(home, settled.hash)}" * (settled.decision != "invalid")
        raise SteelyardError(f"run {run.id} was not accepted: with more samples it is red. {settled.summary}{advice}")
    return settled


def signed(home: Home, baseline: Baseline, key: Path | None, warn: Callable[[str], None] | None = None) -> Baseline:
    """A key that the suite does not list would make every run exit 2. It is refused, or else warned of."""
    baseline = sign(baseline, key) if key else baseline
    if home.signers and (signers := home.folder / home.signers).is_file():
        try:
            verify_signature(baseline, read_text(signers), origin="the new baseline", signers_origin=home.signers)
        except NotTrusted as error:
            if warn is None:
                raise SteelyardError(f"{home.signers} does not allow the key {key}. Nothing was written.") from error
            warn(f"{home.signers} does not allow the key {key}. Runs will refuse this baseline until it does.")
    return baseline


def _objections(home: Home, database: Database, run: Run, previous: Baseline | None) -> Iterator[str]:
    """What only --force gets past."""
    if previous:
        refuse_other_suites_baseline(home, home.baseline, previous.run)
        if doubt := doubt_about_replacing(home, previous.run, run):
            yield doubt
    if rejection := rejection_of(database, run):
        yield f"Run {run.id} was {rejection}"


def _faults(document: Document) -> Iterator[str]:
    """What later runs will be held to, for a run that did not simply pass."""
    if document.decision in ("pass", "no_baseline") or document.obstacles == [BASELINE_ABSENT]:
        return
    yield f"Accepting a run that did not pass. {document.summary}"
    reasons = [
        *(difference.explanation for difference in (*document.regressions, *document.inconclusive)),
        *(obstacle.message for obstacle in document.obstacles if obstacle.message not in document.summary),
    ]
    yield from (f"- {reason}" for reason in reasons[:_MOST_REASONS])
    if len(reasons) > _MOST_REASONS:
        yield f"`steelyard show {document.run_id}` has the other {len(reasons) - _MOST_REASONS:,}."


def verified_baseline(suite: SuiteLike) -> tuple[Baseline, str | None]:
    """The suite's baseline and, where signatures are required, its signer."""
    home = load_home(suite)
    chosen = choose_baseline(home.baseline, folder=home.folder, ref=None, signers=home.signers, suite_file=home.file)
    if chosen.baseline is None:
        raise SteelyardError(f"there is no {home.baseline}. Run the suite, then use `steelyard baseline accept`.")
    refuse_other_suites_baseline(home, home.baseline, chosen.baseline.run)
    return chosen.baseline, chosen.signer


def changes_since_baseline(suite: SuiteLike) -> dict[str, list[str]]:
    """The pieces of today's configuration that the baseline did not measure, by part. Nothing is called."""
    run = verified_baseline(suite)[0].run
    plan = plan_like(run, suite)
    today, cases = planned = describe_plan(plan)
    run = restated_one(Reference(run), planned, plan).run
    here = in_this_checkout(run.setup.dependencies, plan.suite.folder)
    sources = sources_today(run.setup.check_sources, plan)
    changes = Changes(
        run, Planned(replace(today, dependencies=today.dependencies | here, check_sources=sources), cases)
    )
    return {part: pieces for part, pieces in (("gate", changes.rules), *changes.parts.items()) if pieces}
