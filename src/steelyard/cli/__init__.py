"""The command line. A command imports `api/` only when it is called, so that `--help` is quick."""

import gc
import io
import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from steelyard.core.errors import SteelyardError

if TYPE_CHECKING:
    import typer


def main() -> None:
    # Imports and results are long-lived, and at Python's default the collector spends a fifth of a run rereading them.
    gc.set_threshold(100_000)

    import typer

    from steelyard.cli.app import app_for
    from steelyard.cli.options import HERE, suggesting

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a console that lacks a character must not end a run
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a script's background job starts with it ignored
    # CI's cancel becomes Ctrl-C, which an event loop takes between two steps; raised anywhere, it could get lost.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    # So does a closed terminal, so that temporary files are removed. Under `nohup` it stays ignored.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.getsignal(signal.SIGTERM))
    given: dict[str, Path] = {}
    try:
        arguments = _with_json_path(sys.argv[1:])
        sys.exit(app_for(arguments)(arguments, prog_name="steelyard", obj=given, standalone_mode=False))
    except SteelyardError as error:
        _fail(suggesting(str(error), given.get("suite", HERE)))
    except typer.Abort:  # at a question
        print(file=sys.stderr)
        sys.exit(130)
    except typer.TyperException as error:
        _fail_usage(error.format_message(), getattr(error, "ctx", None))
    except Exception as error:
        # Python's own exit status would be 1, which reads as a regression.
        if os.environ.get("STEELYARD_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        _fail(f"unexpected {type(error).__name__}: {error}. Set STEELYARD_DEBUG=1 to see where.")
    finally:
        gc.freeze()  # and it need not read them once more on the way out


def _with_json_path(arguments: list[str]) -> list[str]:
    """A bare `--json` means `--json -`. Typer has no option whose value may be left out."""
    filled = []
    for index, argument in enumerate(arguments):
        filled.append(argument)
        if argument == "--json" and "--" not in arguments[:index]:
            following = arguments[index + 1] if index + 1 < len(arguments) else "--"
            if following.startswith("-") and following != "-":
                filled.append("-")
            elif following.lower().endswith((".yaml", ".yml")):
                raise SteelyardError(f"--json would write over {following}. Put the suite before --json.")
    return filled


def _fail_usage(message: str, context: "typer.Context | None") -> NoReturn:
    """Typer's complaint about a call, in the style of every other error."""
    if message.startswith("Usage:"):  # the help of a group that was given no command
        print(message, file=sys.stderr)
        sys.exit(2)
    advice = f"`{context.command_path if context else 'steelyard'} --help` says how to call it."
    names = {name for parameter in context.command.params for name in parameter.opts} if context else set()
    if "suite" in names and message.startswith("No such option: --suite"):
        message, advice = "this command has no --suite", "Name the suite without it."
    elif "--suite" in names and "extra argument" in message:
        advice = "This command takes the suite as --suite SUITE."
    _fail(f"{message[:1].lower()}{message[1:]}{'' if message.endswith(('.', '?')) else '.'} {advice}")


def _fail(message: str) -> NoReturn:
    from steelyard.cli.console import complain

    complain(f"error: {message}")
    sys.exit(2)
