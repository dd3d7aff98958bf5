"""The command line. A command imports what it needs when it is called, so that starting is quick."""

import gc
import io
import os
import signal
import sys

from steelyard.core.errors import SteelyardError


def main() -> None:
    # Imports and results are long-lived, and at Python's default the collector spends a fifth of a run rereading them.
    gc.set_threshold(100_000)

    from steelyard.cli.app import app

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a console that lacks a character must not end a run
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # CI's cancel is handled like Ctrl-C
    try:
        app(_with_json_path(sys.argv[1:]), prog_name="steelyard")
    except SteelyardError as error:
        _fail(str(error))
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


def _fail(message: str) -> None:
    from steelyard.cli.console import complain

    complain(f"error: {message}")
    sys.exit(2)
