"""How a command ends when it has a result: the files that were asked for, the summary and the exit code."""

import shutil

from steelyard.api.gating import accept_command
from steelyard.api.result import Result, home_of, material_of
from steelyard.cli.console import say
from steelyard.cli.destinations import Destinations
from steelyard.reports.terminal import summary_lines

__all__ = ["Destinations", "present", "write_files"]

_WIDEST = 120


def write_files(result: Result, to: Destinations) -> None:
    to.check(home_of(result).file)
    to.write(result.to_json(), material_of(result))


def present(result: Result, to: Destinations, *, everything: bool = False) -> None:
    write_files(result, to)
    if to.takes_standard_output:
        return
    width = min(max(shutil.get_terminal_size((_WIDEST, 0)).columns, 60), _WIDEST)
    for line in summary_lines(material_of(result), width, everything=everything):
        say(line.text, line.style)
    if result.decision in ("no_baseline", "needs_approval") and not result.scope.narrowed_by():
        say("If this is what later runs should be held to:")
        say(f"  {accept_command(home_of(result), result.hash)}", "bold")
