"""Commands on the baseline."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from steelyard.cli import options as o
from steelyard.cli.console import given_or_asked, progress_bar, say, write_json
from steelyard.core.errors import SteelyardError
from steelyard.core.words import counted, listing


def accept(
    suite: o.SuiteArgument = o.HERE,
    run_hash: Annotated[str | None, Option("--hash", metavar="HASH", help="The run's whole hash.")] = None,
    by: o.ByOption = None,
    reason: o.ReasonOption = None,
    sign: Annotated[Path | None, Option(metavar="KEYFILE", help="Sign with this SSH key.")] = None,
    force: Annotated[bool, Option("--force", help="Accept it even though it was rejected.")] = False,
    yes: Annotated[
        bool, Option("--yes", help="Ask nothing: --by defaults to your name in git, and --reason to the run's result.")
    ] = False,
) -> None:
    """Make the run with that hash the baseline. A terminal asks for what is left out."""
    from steelyard.api.baselines import accept_hash, default_approval
    from steelyard.api.history import find_home, load_result

    home, latest = find_home(suite), None
    if run_hash is None and sys.stdin.isatty() and not yes:
        result = load_result(suite=suite)
        latest = result.hash
        say(f"The latest run is {result.run_id}. {result.summary}")
    elif run_hash is None and not sys.stdin.isatty():
        raise SteelyardError("--hash is missing. Copy the run's hash from the last line of `steelyard show`.")
    run_hash = given_or_asked(run_hash, "--hash", "Hash of the run to accept", latest).strip()
    if yes:
        name, result_in_brief = default_approval(home, run_hash)
        by, reason = name if by is None else by, result_in_brief if reason is None else reason
    by, reason = given_or_asked(by, "--by", "Your name"), given_or_asked(reason, "--reason", "Why accept it")
    warn = partial(say, style="yellow")
    run = accept_hash(home, run_hash, by=by, reason=reason, key=sign, force=force, warn=warn).run
    file = os.path.relpath(home.baseline)
    say(f"Run {run.id}, of {counted(len(run.measured), 'case')}, is now the baseline. Commit {file}.")


def update(
    suite: o.SuiteArgument = o.HERE,
    by: o.ByOption = None,
    reason: o.ReasonOption = None,
    sign: Annotated[Path | None, Option(metavar="KEYFILE", help="Sign with this SSH key.")] = None,
    outputs: Annotated[Path | None, Option(metavar="FILE", help="Take the answers from recorded outputs.")] = None,
    force: Annotated[bool, Option("--force", help="Record edited cases and checks that now fail.")] = False,
    json: o.JsonOption = None,
) -> None:
    """Bring the baseline up to the suite: run only what is new or edited. It also settles a merge conflict."""
    from steelyard.api.history import find_home
    from steelyard.api.update import Request, update_baseline

    file = os.path.relpath(find_home(suite).baseline)
    by, reason = given_or_asked(by, "--by", "Your name"), given_or_asked(reason, "--reason", "What changed")
    warnings: list[str] = []
    warn = warnings.append if json else partial(say, style="yellow")
    with progress_bar() as progress:
        done = update_baseline(suite, Request(by, reason, sign, outputs, force, warn, progress))
    facts = {"updated": done.written, "summary": done.summary, "cases": done.cases, "warnings": warnings}
    if not write_json(json, {"format": 1, **facts}):
        for warning in warnings:
            say(warning, "yellow")
        say(done.summary + f" Commit {file}." * done.written, "red" if done.exit_code else "green")
    raise Exit(done.exit_code)


def verify(suite: o.SuiteArgument = o.HERE, json: o.JsonOption = None) -> None:
    """Check that the baseline is intact, and signed if it must be."""
    from steelyard.api.baselines import verified_baseline

    baseline, signer = verified_baseline(suite)
    approval = baseline.approved.approval
    assert approval
    facts = {"id": baseline.id, "hash": baseline.run.hash, "by": approval.by, "at": approval.at, "signer": signer}
    if write_json(json, {"format": 1, "intact": True, **facts, "reason": approval.reason}):
        return
    say(f"The baseline is intact: {baseline.id}", "green")
    advanced = " Since then, --advance-baseline has moved it to a later run." if baseline.approval is None else ""
    say(f"Approved by {approval.by} at {approval.at}: {approval.reason}{advanced}")
    if approval.is_update and (whole := [each for each in baseline.approved.approvals if not each.is_update]):
        say(f"That update kept results approved by {whole[-1].by} at {whole[-1].at}: {whole[-1].reason}")
    if signer:
        say(f"Signed by {signer}.")


def status(suite: o.SuiteArgument = o.HERE, json: o.JsonOption = None) -> None:
    """Check that the baseline measured today's configuration. Exit 1 if it did not."""
    from steelyard.api.baselines import changes_since_baseline

    changes = changes_since_baseline(suite)
    if not write_json(json, {"format": 1, "current": not changes, "changed": list(changes), "changes": changes}):
        if changes:
            say("The baseline was measured on another configuration. Run the suite to measure these changes:", "red")
        else:
            say("The baseline was measured on today's configuration.", "green")
        for part, pieces in changes.items():
            say(f"  {part}: {listing(pieces, 10)}")
    raise Exit(1 if changes else 0)
