"""Commands that collect people's labels, and say what they show."""

import os
import shlex
from contextlib import suppress
from typing import Annotated

from typer import Option

from steelyard.cli import options as o
from steelyard.cli.console import given_or_asked, open_in_browser, say
from steelyard.core.words import counted


def label(
    suite: o.SuiteArgument = o.HERE,
    *,
    check: o.JudgeOption,
    run: Annotated[str, Option("--run", metavar="RUN", help="The run whose outputs to label.")] = "latest",
    labels: o.LabelsOption = None,
    by: Annotated[str | None, Option(metavar="NAME", help="Who is labelling; model:NAME for a model.")] = None,
    overlap: Annotated[float, Option(metavar="X", help="The share of the outputs that every labeller gets.")] = 0.2,
    team: Annotated[
        str, Option(metavar="NAMES", help="All the labellers, such as ann,bob, if each has a file of their own.")
    ] = "",
    settle: Annotated[bool, Option("--settle", help="Decide the outputs on which labellers differ.")] = False,
    port: o.PortOption = 0,
    no_browser: o.NoBrowserOption = False,
) -> None:
    """Label a run's outputs in a local page, to calibrate a judge on."""
    from steelyard.api.label import serve_labelling_page, start_labelling

    names = tuple(name for name in team.split(",") if name.strip())
    by = given_or_asked(by, "--by", "Your name")
    labelling = start_labelling(
        suite, check=check, run=run, labels=labels, by=by, overlap=overlap, team=names, settles=settle
    )
    file = os.path.relpath(labelling.path)

    def ready(address: str) -> None:
        say(f"Label at {address}", "bold")
        say(f"Each answer is saved at once in {file}. Press Ctrl-C when you are done.")
        if not no_browser:
            open_in_browser(address)

    with suppress(KeyboardInterrupt):
        serve_labelling_page(labelling, port, ready)
    if saved := labelling.saved.total():
        words = [*([] if suite == o.HERE else [str(suite)]), "--check", check, *(["--labels", file] if labels else [])]
        say(f"\n{file} has {counted(saved, 'label')} of yours. To measure the judge:")
        say(f"  steelyard calibrate {shlex.join(words)}", "bold")
