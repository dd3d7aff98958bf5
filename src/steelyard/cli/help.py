"""How `--help` lists commands: in sections, and with each description whole."""

from inspect import cleandoc
from typing import Any

from typer.core import TyperGroup

EVERY_DAY = "Every day"
RESULTS = "Read and compare runs"
SUITE = "Build and test the suite"
JUDGES = "Judges and labels"
CI = "CI and production"
UPKEEP = "Upkeep"
_ORDER = (EVERY_DAY, RESULTS, SUITE, JUDGES, CI, UPKEEP)


class Sections(TyperGroup):
    """Lists each command under its `rich_help_panel`, which Typer itself does only when it draws with Rich."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {title: [] for title in _ORDER}
        width = max(map(len, self.commands), default=0)
        for name, command in self.commands.items():
            title = getattr(command, "rich_help_panel", None)
            purpose = " ".join(cleandoc(command.help or "").partition("\n\n")[0].split())
            sections.setdefault(title if isinstance(title, str) else "Commands", []).append(
                (name.ljust(width), purpose)
            )
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)
