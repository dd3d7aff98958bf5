"""The command that tests the suite itself."""

from typing import Annotated

from typer import Exit, Option

from steelyard.cli import options as o
from steelyard.cli.console import complain
from steelyard.cli.destinations import Destinations


@o.with_reports("html")
def mutate(
    suite: o.SuiteArgument = o.HERE,
    system: Annotated[
        bool, Option("--system", help="Also run the system without each line of its prompts and each document.")
    ] = False,
    min_caught: Annotated[
        float | None, Option(metavar="SHARE", min=0, max=1, help="Exit 1 if the gate stops a smaller share of faults.")
    ] = None,
    judge_sample: Annotated[int, Option(metavar="N", min=1, help="The cases that a paid judge reads of a kind.")] = 30,
    max_cost: Annotated[float | None, Option(metavar="USD", min=0, help="Stop once this much is spent.")] = None,
    concurrency: o.ConcurrencyOption = None,
    *,
    to: Destinations,
) -> None:
    """Damage the latest run's answers, to find the faults that would get a green build."""
    from steelyard.api.mutate import mutate as find_gaps
    from steelyard.reports.html.mutations import mutations_page
    from steelyard.reports.terminal.mutations import mutation_lines

    to.check(suite)
    try:
        found = find_gaps(
            suite,
            system,
            min_caught=min_caught,
            judge_sample=judge_sample,
            max_cost=max_cost,
            concurrency=concurrency,
            announce=complain,
        )
    except KeyboardInterrupt:
        complain("Interrupted. To carry on, give the same command again: the calls that had finished are cached.")
        raise Exit(130) from None
    to.present_other(found.to_json(), lambda width: mutation_lines(found, width), lambda: mutations_page(found))
    raise Exit(found.exit_code)
