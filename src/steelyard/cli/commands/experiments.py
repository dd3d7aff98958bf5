"""Commands that try other versions of the system."""

from dataclasses import asdict
from typing import Annotated

from typer import Exit, Option

from steelyard.cli import options as o
from steelyard.cli.console import complain, progress_bar
from steelyard.cli.destinations import Destinations

_MaxCostOption = Annotated[float | None, Option(metavar="USD", min=0, help="Stop once this much is spent in all.")]


def blame(
    suite: o.SuiteArgument = o.HERE,
    run: Annotated[str, Option("--run", metavar="RUN", help="The red run, as `show` takes it.")] = "latest",
    max_cost: _MaxCostOption = None,
    concurrency: o.ConcurrencyOption = None,
    json: o.JsonOption = None,
) -> None:
    """Find which change broke a run, by undoing changes in a temporary copy."""
    from steelyard.api.blame import blame as find_blame
    from steelyard.reports.terminal.blame import blame_lines

    to = Destinations(json=json)
    to.check(suite)
    found = find_blame(suite, run, max_cost=max_cost, concurrency=concurrency, announce=complain)
    to.present_other(asdict(found), lambda _: blame_lines(found))
    raise Exit(found.exit_code)


@o.with_reports("html")
def experiment(
    suite: o.SuiteArgument = o.HERE,
    vary: Annotated[
        list[str] | None, Option(metavar="KEY=A,B", help="Values to try for a dotted suite key; may be repeated.")
    ] = None,
    repeats: Annotated[int | None, Option(metavar="N", min=1, help="How often to run each case.")] = None,
    tags: Annotated[
        list[str] | None, Option("--tag", metavar="TAG", help="Only cases with this tag; may be repeated.")
    ] = None,
    max_cost: _MaxCostOption = None,
    concurrency: o.ConcurrencyOption = None,
    no_cache: o.NoCacheOption = False,
    resume: Annotated[bool, Option("--resume", help="Carry on the last experiment, with the same variants.")] = False,
    *,
    to: Destinations,
) -> None:
    """Run variants of the system on the same cases, and say which to choose."""
    from steelyard.api.experiment import run_variants
    from steelyard.reports.html.experiment import experiment_page
    from steelyard.reports.terminal.experiment import experiment_lines

    to.check(suite)
    options = {"repeats": repeats, "tags": tags or [], "max_cost": max_cost, "concurrency": concurrency}
    try:
        with progress_bar() as progress:
            found, runs = run_variants(
                suite, vary or [], progress=progress, cache=not no_cache, resume=resume, **options
            )
    except KeyboardInterrupt:
        complain("Interrupted. What had finished is stored; to carry on, give the same command with --resume.")
        raise Exit(130) from None
    to.present_other(found.to_json(), lambda _: experiment_lines(found), lambda: experiment_page(found, runs))
    raise Exit(found.exit_code)
