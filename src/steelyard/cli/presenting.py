"""How a command ends when it has a result: the files that were asked for, the summary and the exit code."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from steelyard.api.gating import accept_command
from steelyard.api.result import Result, home_of, material_of
from steelyard.cli.console import say, write_json
from steelyard.reports.terminal import summary_lines

_WIDEST = 120


@dataclass(frozen=True)
class Destinations:
    json: Path | None = None
    html: Path | None = None
    markdown: Path | None = None
    junit: Path | None = None
    csv: Path | None = None


def present(result: Result, to: Destinations, *, everything: bool = False) -> None:
    if write_json(to.json, result.to_json()):
        return
    width = min(max(shutil.get_terminal_size((_WIDEST, 0)).columns, 60), _WIDEST)
    for line in summary_lines(material_of(result), width, everything=everything):
        say(line.text, line.style)
    if result.decision in ("no_baseline", "needs_approval") and not result.scope.narrowed_by():
        say("If this is what later runs should be held to:")
        say(f"  {accept_command(home_of(result), result.hash)}", "bold")
