"""Commands on what is stored: runs, findings and the cache."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from steelyard.cli import options as o
from steelyard.cli.console import confirmed, given_or_asked, open_in_browser, say, say_table, write_json
from steelyard.cli.destinations import Destinations
from steelyard.core.errors import SteelyardError
from steelyard.core.words import counted, one_line

if TYPE_CHECKING:
    from steelyard.api.prune import Pruning

_RUNS_LISTED = 30
_CHECKS_LISTED = 4


@o.with_reports()
def compare(
    before: Annotated[str, Argument(metavar="A", help="A run, `baseline`, or a baseline or result file.")],
    after: Annotated[str, Argument(metavar="B", help="The same. The gate uses B's settings.")],
    suite: o.SuiteOption = o.HERE,
    *,
    to: Destinations,
) -> None:
    """Gate B against A, each a run or a baseline."""
    from steelyard.api import history

    to.check(suite, Path(before), Path(after))
    result = history.compare(before, after, suite=suite)
    to.present(result)
    raise Exit(result.exit_code)


def list_runs(suite: o.SuiteOption = o.HERE, json: o.JsonOption = None) -> None:
    """List stored runs. With --json, also baselines, comparisons and findings."""
    from steelyard.api.history import read_history, run_tables

    if json and write_json(json, {"format": 1, **read_history(suite)}):
        return
    if not (tables := run_tables(suite, _RUNS_LISTED, _CHECKS_LISTED)):
        say(o.suggesting("No runs yet. Make one with `steelyard run`.", suite))
    for place, (table, older) in enumerate(tables):
        say("\n" * bool(place) + one_line(table.runs[0].suite), "bold")
        say_table(table.cells())
        left_out = [counted(older, "older run")] * bool(older)
        left_out += [counted(table.hidden_checks, "more check")] * bool(table.hidden_checks)
        if left_out:
            say(f"({' and '.join(left_out)}: --json has them all)", "dim")


def view(suite: o.SuiteArgument = o.HERE, port: o.PortOption = 0, no_browser: o.NoBrowserOption = False) -> None:
    """Browse and compare stored runs in a local page."""
    from steelyard.api.view import serve_view

    def ready(address: str) -> None:
        say(f"View the runs at {address}", "bold")
        say("Press Ctrl-C when you are done.")
        if not no_browser:
            open_in_browser(address)

    with suppress(KeyboardInterrupt):
        serve_view(suite, port, ready)


def prune_runs(
    suite: o.SuiteOption = o.HERE,
    days: Annotated[
        int | None, Option(metavar="N", min=0, max=36_500, help="Keep the last N days' runs; without --keep, 30.")
    ] = None,
    keep: Annotated[int | None, Option(metavar="N", min=1, help="Keep the newest N runs.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Remove a suite's old runs, except those that are still needed."""
    from steelyard.api import prune

    def agrees(pruning: "Pruning") -> bool:
        _describe(pruning)
        return bool(pruning.going) and not dry_run and (yes or confirmed("Remove them for good?", "--yes"))

    if not (done := prune.prune_runs(suite, keep=keep, days=days, agrees=agrees)):
        say("Nothing was removed.")
        return
    before, now = (f"{size / 1e6:,.2f} MB" for size in (done.bytes_before, done.bytes_now))
    say(f"Removed {counted(done.runs, 'run')}. The store went from {before} to {now}.", "bold")


def _describe(pruning: "Pruning") -> None:
    from steelyard.reports.run_table import RunTable

    if pruning.going:
        say(f"{counted(len(pruning.going), 'run')} to remove, leaving {pruning.staying:,}:", "bold")
        say_table(RunTable.of(pruning.going, (), most_checks=0).cells())
    elif not pruning.needed:
        say(f"None of the suite's {counted(pruning.staying, 'run')} is old enough. --days or --keep sets the limit.")
    for run_id, reason in pruning.needed.items():
        say(f"Keeping {run_id}: {reason}.")
    for run_id in pruning.orphaned:
        loss = "Its report loses the earlier answers, and `blame` must find that baseline in git."
        say(f"{run_id} stays, but the run that it was compared with goes. {loss}", "yellow")


def show(run: o.RunArgument = "latest", suite: o.SuiteOption = o.HERE, json: o.JsonOption = None) -> None:
    """Show a stored run in full."""
    from steelyard.api.history import load_result

    to = Destinations(json=json)
    to.check(suite)
    to.present(load_result(run, suite=suite), everything=True)


@o.with_reports()
def report(
    run: o.RunArgument = "latest",
    suite: o.SuiteOption = o.HERE,
    *,
    to: Destinations,
) -> None:
    """Write reports of a stored run; by default, report.html."""
    from steelyard.api.history import load_result

    to = to if to.paths else Destinations(html=Path("report.html"))
    to.check(suite)
    result = load_result(run, suite=suite)
    to.write(result)
    if not to.takes_standard_output:
        say(f"Wrote {', '.join(map(str, to.paths.values()))} for run {result.run_id}. {result.summary}")


def reject(
    run: o.RunArgument,
    by: o.ByOption = None,
    reason: o.ReasonOption = None,
    suite: o.SuiteOption = o.HERE,
    json: o.JsonOption = None,
) -> None:
    """Mark a run as worse, with a high-priority finding."""
    from steelyard.api import history

    by, reason = given_or_asked(by, "--by", "Your name"), given_or_asked(reason, "--reason", "What is wrong")
    finding = history.reject(run, by=by, reason=reason, suite=suite)
    if write_json(json, {"format": 1, **finding}):
        return
    say(f"Recorded a high-priority finding against run {finding['run_id']}.")
    say(o.suggesting("`steelyard inbox` lists it.", suite))


def inbox(suite: o.SuiteOption = o.HERE, json: o.JsonOption = None) -> None:
    """List findings, and notices of regressions."""
    from steelyard.api.history import read_history

    history = read_history(suite)
    findings, notices = history["findings"], history["notices"]
    if write_json(json, {"format": 1, "findings": findings, "notices": notices}):
        return
    for finding in findings:
        say(f"{finding['at']}  finding, {finding['priority']} priority  run {finding['run_id']}", "bold red")
        say("  " + one_line(f"{finding['by']}: {finding['reason']}", 500))
    for notice in notices:
        say(f"{notice['at']}  {notice['type']}  run {notice['run_id']}", "yellow")
        say("  " + one_line(notice["message"], 500))
    if not findings and not notices:
        say("The inbox is empty.")


def audit(
    suite: o.SuiteArgument = o.HERE,
    run: Annotated[str | None, Option("--run", metavar="RUN", help="A stored run; by default, the latest.")] = None,
    outputs: Annotated[Path | None, Option(metavar="FILE", help="Make a run of recorded outputs and audit it.")] = None,
    json: o.JsonOption = None,
) -> None:
    """Show every warning about a run, and what its figures do not show."""
    from steelyard.api import history
    from steelyard.api.result import report_data
    from steelyard.api.run import run as run_suite
    from steelyard.reports.terminal.summary import audit_lines

    if run and outputs:
        raise SteelyardError("give --run for a stored run or --outputs for recorded outputs, not both.")
    result = run_suite(suite, outputs=outputs) if outputs else history.load_result(run or "latest", suite=suite)
    found = history.audit(result)
    document = result.to_json() | {"blind_spots": found.blind_spots}
    Destinations(json=json).present_other(document, lambda _: audit_lines(report_data(result), found.blind_spots))
    raise Exit(found.exit_code)


def prune(
    suite: o.SuiteOption = o.HERE,
    days: Annotated[int, Option(metavar="N", min=0, max=36_500, help="Keep what was used in the last N days.")] = 30,
) -> None:
    """Remove cached calls that no run has used lately."""
    _remove(suite, days)


def clear(suite: o.SuiteOption = o.HERE) -> None:
    """Remove every cached call."""
    _remove(suite, None)


def _remove(suite: Path, unused_for_days: int | None) -> None:
    from steelyard.api.history import prune_cache

    say(f"Removed {counted(prune_cache(suite, unused_for_days), 'cached call')}.")
