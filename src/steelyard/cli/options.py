"""Arguments and options that several commands share, each declared once."""

import shlex
from collections.abc import Callable, Mapping
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, TypedDict

from typer import Argument, Context, Option

from steelyard.cli.destinations import Destinations
from steelyard.core.words import for_suite
from steelyard.reports.writers import WRITERS

HERE = Path()

Command = Callable[..., None]


def as_argument(suite: Path) -> str:
    """What a suggested command needs for it to mean this suite."""
    return "" if suite == HERE else f" {shlex.quote(str(suite))}"


def suggesting(message: str, suite: Path) -> str:
    """The message, with each command that it suggests made to work from where the user stands."""
    return for_suite(message, as_argument(suite))


def _note_suite(context: Context, suite: Path) -> Path:
    """For `main`, which prints the errors."""
    context.ensure_object(dict)["suite"] = suite
    return suite


_SUITE = "A suite file, or its folder; by default, the current folder."
SuiteArgument = Annotated[Path, Argument(metavar="SUITE", help=_SUITE, show_default=False, callback=_note_suite)]
SuiteOption = Annotated[Path, Option("--suite", metavar="SUITE", help=_SUITE, show_default=False, callback=_note_suite)]
_RUN = "`latest`, `previous`, `last` (which may be a look at one case), or the start of a run's id or hash."
RunArgument = Annotated[str, Argument(metavar="RUN", help=_RUN)]

JsonOption = Annotated[
    Path | None, Option("--json", metavar="PATH", help="Write the result as JSON; with - or no PATH, print only that.")
]

JudgeOption = Annotated[str, Option("--check", metavar="NAME", help="The judge, by its name in the suite.")]
LabelsOption = Annotated[
    Path | None, Option("--labels", metavar="FILE", help="The labels; by default, labels/NAME.jsonl beside the suite.")
]
NoCacheOption = Annotated[bool, Option("--no-cache", help="Make every call afresh.")]
ConcurrencyOption = Annotated[int | None, Option("--concurrency", metavar="N", min=1, help="Calls in flight at once.")]

PortOption = Annotated[int, Option("--port", metavar="N", min=0, max=65535, help="By default, any that is free.")]
NoBrowserOption = Annotated[bool, Option("--no-browser", help="Only print the page's address.")]

ByOption = Annotated[str | None, Option("--by", metavar="NAME", help="Who decides this.")]
ReasonOption = Annotated[str | None, Option("--reason", metavar="TEXT", help="Why.")]


class BaselineOptions(TypedDict):
    baseline: Path | None
    baseline_ref: str | None
    require_baseline: bool
    advance_baseline: bool


def with_baseline_options(command: Command) -> Command:
    """Gives a command the options that choose its baseline. It gets them as `gate: BaselineOptions`."""
    ref = Option("--baseline-ref", metavar="GITREF", help="Gate on the baseline as that branch has it.")
    options = {
        "baseline": (_file_option("baseline", "FILE", "Gate on this baseline file."), None),
        "baseline_ref": (Annotated[str | None, ref], None),
        "require_baseline": (_flag("require-baseline", "Exit 2 if there is no baseline."), False),
        "advance_baseline": (_flag("advance-baseline", "After a pass, make this run the baseline."), False),
    }
    return _with_group(command, "gate", dict, options)


def with_reports(*kinds: str) -> Callable[[Command], Command]:
    """Gives a command --json and an option for these reports, by default all. It gets them as `to: Destinations`."""
    options = {kind: (_file_option(kind, "PATH", WRITERS[kind].help), None) for kind in kinds or WRITERS}
    return lambda command: _with_group(command, "to", Destinations, {"json": (JsonOption, None), **options})


def _file_option(name: str, metavar: str, purpose: str) -> object:
    return Annotated[Path | None, Option(f"--{name}", metavar=metavar, help=purpose)]


def _flag(name: str, purpose: str) -> object:
    return Annotated[bool, Option(f"--{name}", help=purpose)]


def _with_group(
    command: Command, name: str, gather: Callable[..., object], options: Mapping[str, tuple[object, object]]
) -> Command:
    """Typer reads a command's options from its signature, so the parameter `name` is swapped there for `options`.

    Each option is an annotation and a default. `gather` makes the one value of their values.
    """

    @wraps(command)
    def call(**given: Any) -> None:
        group = gather(**{option: given.pop(option) for option in options})
        command(**given, **{name: group})

    parameters = [parameter for parameter in signature(command).parameters.values() if parameter.name != name]
    parameters += [
        Parameter(option, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
        for option, (annotation, default) in options.items()
    ]
    vars(call)["__signature__"] = signature(command).replace(parameters=parameters)
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call
