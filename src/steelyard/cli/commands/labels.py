"""Commands that collect people's labels, and say what they show."""

import os
import shlex
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from steelyard.cli import options as o
from steelyard.cli.console import given_or_asked, open_in_browser, progress_bar, say
from steelyard.cli.destinations import Destinations
from steelyard.core.errors import SteelyardError
from steelyard.core.words import counted, one_line, percent

if TYPE_CHECKING:
    from steelyard.api.kinds import Kinds

FilesOption = Annotated[
    list[Path] | None,
    Option("--labels", metavar="FILE", help="The labels; by default, those in labels/. Give it again for more files."),
]
RunOption = Annotated[str, Option("--run", metavar="RUN", help="The run whose outputs are meant.")]


def label(
    suite: o.SuiteArgument = o.HERE,
    *,
    check: Annotated[
        str | None, Option("--check", metavar="NAME", help="The judge. With none, say what is wrong in your own words.")
    ] = None,
    run: RunOption = "latest",
    against: Annotated[
        str | None, Option(metavar="RUN", help="Spot check: label its answers beside those of this run, or `baseline`.")
    ] = None,
    log: Annotated[Path | None, Option(metavar="FILE", help="Label a production log's answers, not a run's.")] = None,
    columns: Annotated[
        list[str] | None, Option("--column", metavar="FIELD=COLUMN", help="For a log, such as output=response.text.")
    ] = None,
    where: Annotated[
        list[str] | None, Option(metavar="CONDITION", help="Only a log's rows that meet it, such as feedback=down.")
    ] = None,
    labels: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Where to save; by default, labels/NAME.jsonl. Further files are only read."),
    ] = None,
    by: Annotated[str | None, Option(metavar="NAME", help="Who is labelling; model:NAME for a model.")] = None,
    overlap: Annotated[float, Option(metavar="X", help="The share of the outputs that every labeller gets.")] = 0.2,
    team: Annotated[
        str, Option(metavar="NAMES", help="All the labellers, such as ann,bob, if each has a file of their own.")
    ] = "",
    settle: Annotated[bool, Option("--settle", help="Decide the outputs on which labellers differ.")] = False,
    port: o.PortOption = 0,
    no_browser: o.NoBrowserOption = False,
) -> None:
    """Label outputs in a local page: to learn what goes wrong, to measure a judge, or to spot check a change."""
    from steelyard.api import label as api

    if (columns or where) and not log:
        raise SteelyardError("--column and --where say how to read a log. Give --log too.")
    if bad := [text for text in columns or () if "=" not in text]:
        raise SteelyardError(f"--column takes a name, an equals sign and a value, not '{bad[0]}'.")
    mapping = {field.strip(): column or None for field, _, column in (text.partition("=") for text in columns or ())}
    if against:  # other runs may be made while the page is open
        run, against = api.pinned(suite, run), api.pinned(suite, against)
    labelling = api.start_labelling(
        suite,
        check=check,
        run=run,
        against=against,
        log=api.LogToLabel(log, mapping, where or ()) if log else None,
        labels=labels,
        by=given_or_asked(by, "--by", "Your name"),
        overlap=overlap,
        team=tuple(name for name in team.split(",") if name.strip()),
        settles=settle,
    )
    file = os.path.relpath(labelling.path)

    def ready(address: str) -> None:
        say(f"Label at {address}", "bold")
        say(f"Each answer is saved at once in {file}. Press Ctrl-C when you are done.")
        if not no_browser:
            open_in_browser(address)

    with suppress(KeyboardInterrupt):
        api.serve_labelling_page(labelling, port, ready)
    if check and against:
        say()
        _show_spot_check(suite, check, run, against, labels)
    elif saved := labelling.saved.total():
        files = [word for path in labels or () for word in ("--labels", os.path.relpath(path))]
        aim, command = ("measure the judge", "calibrate") if check else ("count the kinds of failure", "kinds")
        words = [command, *([] if suite == o.HERE else [str(suite)]), *(["--check", check] if check else []), *files]
        say(f"\n{file} has {counted(saved, 'label')} of yours. To {aim}:")
        say(f"  steelyard {shlex.join(words)}", "bold")


def _show_spot_check(suite: Path, check: str, run: str, against: str, labels: list[Path] | None) -> None:
    from steelyard.api.label import conclude_spot_check

    result, unread = conclude_spot_check(suite, check, run, against, labels)
    for difference in result.comparison.differences if result.comparison else ():
        if difference.check.rstrip("_") == f"{check}.people":
            say(difference.explanation)
    say(result.summary, "bold red" if result.exit_code else "bold")
    if unread:
        say(f"The gate has not seen {os.path.relpath(unread)}. Move it into labels/, beside the suite.", "yellow")


def estimate(
    suite: o.SuiteArgument = o.HERE,
    *,
    check: o.JudgeOption,
    run: RunOption = "latest",
    against: Annotated[
        str | None, Option(metavar="RUN", help="Also estimate the change since this run, or `baseline`.")
    ] = None,
    labels: FilesOption = None,
    json: o.JsonOption = None,
) -> None:
    """Estimate what people would say of a run, from labels on some of its outputs."""
    from steelyard.api.estimate import estimate as find
    from steelyard.reports.terminal.people import estimate_lines

    (to := Destinations(json=json)).check(suite, *labels or ())
    found = find(suite, check=check, run=run, against=against, labels=labels)
    to.present_other(found.to_json(), partial(estimate_lines, found, o.as_argument(suite)))


def kinds(
    suite: o.SuiteArgument = o.HERE,
    *,
    labels: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="By default, labels/failures.jsonl. Give it again to merge several files."),
    ] = None,
    propose: Annotated[bool, Option("--propose", help="Have a model sort the notes that have no kind.")] = False,
    write: Annotated[bool, Option("--write", help="With --propose, save its kinds in the labels.")] = False,
    judge: Annotated[
        str | None,
        Option(metavar="KIND", help="Add a judge of this kind to the suite, and measure it on these labels."),
    ] = None,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="The new judge's name.")] = None,
    criterion: Annotated[str | None, Option(metavar="TEXT", help="What it asks: what a good output does.")] = None,
    model: Annotated[
        str, Option(metavar="NAME", help="The entry of the suite's `models` that proposes or judges.")
    ] = "",
    json: o.JsonOption = None,
) -> None:
    """Count the kinds of failure that `label` collected, or turn one into a judge."""
    from steelyard.api import kinds as api
    from steelyard.reports.terminal.judges import calibration_lines

    if (write and not propose) or (judge is None and (name or criterion)) or (propose and judge is not None):
        raise SteelyardError("--write goes with --propose, and --name and --criterion with --judge. Give one of those.")
    (to := Destinations(json=json)).check(suite, *labels or ())
    if judge is not None:
        with progress_bar() as progress:
            made = api.judge_from_kind(
                suite, labels, judge, name=name, criterion=criterion, model=model, progress=progress
            )
        if not to.takes_standard_output:
            say(f"Added the judge {made.name} to the suite: {one_line(made.criterion, 300)}", "bold green")
            say(f"Its labels are in {os.path.relpath(made.labels)}. Fails of other kinds count as passes.\n")
        to.present_other(made.calibration.to_json(), partial(calibration_lines, made.calibration))
        return
    found, proposed = (
        api.propose_kinds(suite, labels, model=model, write=write) if propose else (api.count_kinds(suite, labels), 0)
    )
    to.present_other(found.to_json(), lambda _: ())
    if to.takes_standard_output:
        return
    _show_kinds(found)
    files = "".join(f" --labels {shlex.quote(str(path))}" for path in labels or ())
    command = f"steelyard kinds{o.as_argument(suite)}{files}"
    if propose:
        saved = "They are saved." if write else "Nothing is saved yet: if they are right, add --write."
        say(f"\nA model proposed the kinds of {counted(proposed, 'output')}. {saved}", "bold")
    elif found.without_kind:
        say(f"\nTo have a model sort the notes that have no kind: {command} --propose")
    if found.kinds and (write or not propose):
        say(f"\nTo make a judge of a kind: {command} --judge {shlex.quote(found.kinds[0].name)}")


def _show_kinds(found: "Kinds") -> None:
    say(f"{found.failed:,} of {counted(found.outputs, 'labelled output')} failed.", "bold")
    for kind in found.kinds:
        say(f"\n{one_line(kind.name, 80)}: {kind.outputs:,} ({percent(kind.share)})", "bold")
        for example in kind.examples:
            say(f"  {one_line(example.id, 40)}  {one_line(example.note or '', 100)}".rstrip())
            say(f"    input   {one_line(example.input, 100)}", "dim")
            say(f"    output  {one_line(example.output, 100)}", "dim")
    if found.without_kind:
        say(f"\nWith no kind: {found.without_kind:,}", "bold")
