"""The list of commands, each in its section of `--help`."""

from copy import copy
from typing import Annotated

import typer

from steelyard.cli.commands import baseline, cases, experiments, history, judges, labels, monitor, mutate, run, start
from steelyard.cli.help import CI, EVERY_DAY, JUDGES, RESULTS, SUITE, UPKEEP, Sections
from steelyard.cli.options import Command

app = typer.Typer(
    no_args_is_help=True,
    cls=Sections,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"steelyard {version('steelyard')}")
        raise typer.Exit


@app.callback()
def steelyard(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Did a change make your LLM feature worse, and can that answer be believed?

    Exit codes: 0 green; 1 a regression or a broken rule; 2 a fault in the call or a file; 3 the run is invalid or
    needs approval.
    """
    from steelyard.core.switch import refuse_if_disabled

    refuse_if_disabled()


def _add(section: str, *commands: Command, name: str | None = None) -> None:
    for command in commands:
        app.command(name, rich_help_panel=section)(command)


def _group(section: str, name: str, purpose: str) -> typer.Typer:
    group = typer.Typer(cls=Sections, help=purpose, no_args_is_help=True)
    app.add_typer(group, name=name, rich_help_panel=section)
    return group


_add(EVERY_DAY, start.init, run.run, history.show, experiments.blame)
baselines = _group(EVERY_DAY, "baseline", "Accept, update and check the run that later runs are compared with.")
baselines.command()(baseline.accept)
baselines.command()(baseline.update)
baselines.command()(baseline.verify)
baselines.command()(baseline.status)

_add(RESULTS, history.list_runs, name="list")
_add(RESULTS, history.view, history.report, history.compare, experiments.experiment, history.reject, history.inbox)

_add(SUITE, start.validate, history.audit, mutate.mutate, cases.coverage)
adding = _group(SUITE, "cases", "Grow the dataset from incidents, logs and models.")
adding.command()(cases.add)
adding.command("import")(cases.import_cases)
adding.command()(cases.generate)
_group(SUITE, "import", "Bring a suite over from another tool.").command()(start.promptfoo)

_add(JUDGES, labels.label, labels.kinds, labels.estimate, judges.calibrate, judges.pairwise)
_group(JUDGES, "probe", "Try a grader on answers whose score is known.").command()(judges.references)

_add(CI, monitor.monitor, run.merge)
_group(CI, "lab", "Judge an agent's evidence, with no code run and no network.").command("run")(run.lab_run)

_add(UPKEEP, history.prune_runs, name="prune")
_add(UPKEEP, start.schema)
_add(UPKEEP, start.self_test, name="self-test")
caches = _group(UPKEEP, "cache", "Free the space that cached calls take.")
caches.command()(history.prune)
caches.command()(history.clear)


def app_for(arguments: list[str]) -> typer.Typer:
    """With only the command that is called, if one is. Typer takes as long to build them all as a small run takes."""
    narrow, name = copy(app), arguments[0] if arguments else ""
    narrow.registered_groups = [group for group in app.registered_groups if group.name == name]
    narrow.registered_commands = [
        command
        for command in app.registered_commands
        if (command.name or getattr(command.callback, "__name__", None)) == name
    ]
    return narrow if narrow.registered_groups or narrow.registered_commands else app
