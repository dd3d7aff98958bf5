"""The command that watches production."""

from typing import Annotated, Any

import typer
from typer import Option

from steelyard.cli import options as o
from steelyard.cli.commands import cases as logs
from steelyard.cli.destinations import Destinations

_BY = "The column of the time, or of the arm of an experiment."
_MEASURE = "Compare this column of numbers too. Write COLUMN:lower if less is better."


@o.with_reports("html")
def monitor(
    log: logs.LogArgument,
    suite: o.SuiteOption = o.HERE,
    by: Annotated[str, Option("--by", metavar="FIELD", help=_BY)] = "time",
    per: Annotated[str | None, Option(metavar="day|week", help="Hold each period to the ones before it.")] = None,
    reference: Annotated[str | None, Option(metavar="NAME", help="The arm that the others are held to.")] = None,
    user: Annotated[str | None, Option(metavar="FIELD", help="The column of the user, who counts once.")] = None,
    sample: Annotated[int | None, Option(metavar="N", min=1, help="Judge only N rows of each group.")] = None,
    max_cost: Annotated[float | None, Option(metavar="DOLLARS", min=0, help="Stop judging at this cost.")] = None,
    checks: Annotated[list[str] | None, Option("--check", metavar="NAME", help="Run only these checks.")] = None,
    measures: Annotated[list[str] | None, Option("--measure", metavar="COLUMN", help=_MEASURE)] = None,
    since: Annotated[str | None, Option(metavar="DATE", help="Leave out the periods before this date's.")] = None,
    until: Annotated[str | None, Option(metavar="DATE|now", help="Look at the periods that had ended by then.")] = None,
    series: Annotated[str, Option(metavar="NAME", help="Keep these figures apart from other logs'.")] = "",
    columns: logs.ColumnsOption = None,
    where: logs.WhereOption = None,
    delimiter: logs.DelimiterOption = None,
    sheet: logs.SheetOption = None,
    *,
    to: Destinations,
) -> None:
    """Tell from production logs whether this week, or an arm, is worse."""
    from steelyard.api.coverage import log_files_of
    from steelyard.api.monitor import monitor
    from steelyard.reports.html.monitor import monitor_page
    from steelyard.reports.monitor import monitor_screen
    from steelyard.reports.terminal.summary import screen_lines

    to.check(suite, *log_files_of(log))
    options: dict[str, Any] = {"per": per} | logs.log_options(columns, where, delimiter, sheet)
    result = monitor(
        suite,
        log=log,
        by=by,
        reference=reference,
        user=user,
        sample=sample,
        max_cost=max_cost,
        checks=checks or (),
        measures=measures or (),
        since=since,
        until=until,
        series=series,
        **options,
    )
    argument = o.as_argument(suite)
    to.present_other(
        result.to_json(),
        lambda width: screen_lines(monitor_screen(result, argument), width),
        lambda: monitor_page(result, argument),
    )
    raise typer.Exit(result.exit_code)
