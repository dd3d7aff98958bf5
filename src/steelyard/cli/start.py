"""Starting a suite, and checking one without running it."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from steelyard.cli import options as o
from steelyard.core.errors import SteelyardError

_STARTER = Path(__file__).with_name("starter")


def init(folder: Annotated[Path, Argument(help="Where to put it.", show_default=False)] = o.HERE) -> None:
    """Write a starter suite that runs at once."""
    from steelyard.cli.console import say, write_json
    from steelyard.config.schema import suite_schema
    from steelyard.files.text import read_text, write_text
    from steelyard.store.database import FOLDER, Database

    names = ("steelyard.yaml", "cases.jsonl", "bot.py")
    if taken := [name for name in names if (folder / name).exists()]:
        advice = "Name a new folder: `steelyard init evals`."
        raise SteelyardError(f"{', '.join(taken)} would be overwritten, so nothing was written. {advice}")
    for name in names:
        write_text(folder / name, read_text(_STARTER / name))
    Database(folder).close()
    write_json(folder / FOLDER / "suite.schema.json", suite_schema())
    say(f"Wrote {', '.join(str(folder / name) for name in names)}. Next:")
    say(f"  steelyard run {'' if folder == o.HERE else folder}".rstrip(), "bold")


def validate(suite: o.SuiteArgument = o.HERE) -> None:
    """Check a suite, its cases and its baseline, with no call."""
    from steelyard.api import validating
    from steelyard.cli.console import say
    from steelyard.reports.wording import plural

    plan = validating.validate(suite)
    counts = f"{plural(len(plan.cases), 'case')}, {plural(len(plan.checks.by_name), 'check')}"
    say(f"Suite '{plan.suite.name}' is valid: {counts}.", "green")
    for note in plan.notes:
        say(f"warning dataset_note: {plan.masker.text(note)}", "yellow")


def schema() -> None:
    """Print the JSON Schema of a suite file, for editors."""
    from steelyard.cli.console import STANDARD_OUTPUT, write_json
    from steelyard.config.schema import suite_schema

    write_json(STANDARD_OUTPUT, suite_schema())
