"""The list of commands."""

from copy import copy
from typing import Annotated

import typer

from steelyard.cli.commands import baseline, cases, experiments, history, judges, labels, run, start

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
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


def _group(name: str, purpose: str) -> typer.Typer:
    group = typer.Typer(help=purpose, no_args_is_help=True)
    app.add_typer(group, name=name)
    return group


app.command()(start.init)
app.command()(start.validate)
app.command()(run.run)
app.command()(run.merge)
app.command()(experiments.blame)
app.command()(experiments.experiment)
app.command()(history.compare)
app.command("list")(history.list_runs)
app.command()(history.view)
app.command("prune")(history.prune_runs)
app.command()(history.show)
app.command()(history.report)
app.command()(history.reject)
app.command()(history.inbox)
app.command()(history.audit)
app.command()(labels.label)
app.command()(labels.kinds)
app.command()(labels.estimate)
app.command()(judges.calibrate)
app.command()(judges.pairwise)
app.command()(start.schema)
app.command("self-test")(start.self_test)

baselines = _group("baseline", "Accept, update and check the run that later runs are compared with.")
baselines.command()(baseline.accept)
baselines.command()(baseline.update)
baselines.command()(baseline.verify)
baselines.command()(baseline.status)

_group("probe", "Try a grader on answers whose score is known.").command()(judges.references)

_group("lab", "Judge an agent's evidence, with no code run and no network.").command("run")(run.lab_run)

_group("import", "Bring a suite over from another tool.").command()(start.promptfoo)

adding = _group("cases", "Grow the dataset from incidents, logs and models.")
adding.command()(cases.add)
adding.command("import")(cases.import_cases)
adding.command()(cases.generate)

caches = _group("cache", "Free the space that cached calls take.")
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
