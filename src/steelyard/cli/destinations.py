"""How a command ends when it has a result: the files that were asked for, and the summary in the terminal."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from steelyard.cli.console import STANDARD_OUTPUT, reader_may_leave, say, write_json
from steelyard.core.errors import SteelyardError
from steelyard.files.text import replacing

if TYPE_CHECKING:
    from steelyard.api.result import Result
    from steelyard.reports.terminal.summary import Line

_WIDEST = 120


class Destinations:
    """Where to write the result document (`json`), and each kind of report in `reports/writers.py`."""

    def __init__(self, **paths: Path | None) -> None:
        self.paths = {kind: path for kind, path in paths.items() if path}

    @property
    def takes_standard_output(self) -> bool:
        return STANDARD_OUTPUT in self.paths.values()

    def check(self, suite: Path | None, *inputs: Path | None) -> None:
        """Refuses, before any call is paid for, a file that cannot be written or that holds the user's own work."""
        from steelyard.api.reports import why_unwritable

        taken: dict[str, str] = {}
        for kind, path in self.paths.items():
            if (other := taken.setdefault(os.path.realpath(path), kind)) != kind:
                raise SteelyardError(f"--{other} and --{kind} both name {path}. Give each its own path.")
            if path != STANDARD_OUTPUT and (problem := why_unwritable(path, suite, inputs)):
                raise SteelyardError(f"--{kind} {path} {problem}")

    def write(self, result: "Result", *, as_shard: bool = False) -> None:
        """The document goes first, so that scripts have it even if a report cannot be written."""
        from steelyard.api.result import write_report

        if as_shard:
            self.write_shard(result)
        else:
            write_json(self.paths.get("json"), result.to_json())
        for kind, path in self.paths.items():
            if kind != "json":
                with _opened(path) as file:
                    write_report(kind, result, file)

    def write_shard(self, result: "Result") -> None:
        """What --json writes in `run --shard`: the file that `merge` reads."""
        from steelyard.api.merge import export_shard
        from steelyard.api.result import home_of

        if path := self.paths.get("json"):
            with _opened(path) as file:
                export_shard(home_of(result), result.run_id, file)

    def present(self, result: "Result", *, as_shard: bool = False, everything: bool = False) -> None:
        """Write the files, then print the first screen and, with `everything`, the details."""
        from steelyard.api.result import report_data
        from steelyard.reports.terminal.summary import summary_lines

        self.write(result, as_shard=as_shard)
        if not self.takes_standard_output:
            for line in summary_lines(report_data(result), _width(), everything=everything):
                say(line.text, line.style)

    def present_other(
        self, document: object, lines: Callable[[int], Iterable["Line"]], page: Callable[[], str] | None = None
    ) -> None:
        """For a result that is not a run's. `lines` is given the terminal's width, and `page` makes the HTML."""
        from steelyard.reports.terminal.summary import fit

        write_json(self.paths.get("json"), document)
        if page and (path := self.paths.get("html")):
            with _opened(path) as file:
                file.write(page())
        for line in () if self.takes_standard_output else lines(_width()):
            for part in fit(line, _width()):
                say(part.text, part.style)


def _width() -> int:
    return min(max(shutil.get_terminal_size((_WIDEST, 0)).columns, 60), _WIDEST)


def _opened(path: Path) -> AbstractContextManager[TextIO]:
    return _standard_output() if path == STANDARD_OUTPUT else replacing(path.absolute())


@contextmanager
def _standard_output() -> Iterator[TextIO]:
    """In UTF-8 like the files, since it is sure to be redirected."""
    sys.stdout.flush()
    with reader_may_leave(), os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8", newline="") as file:
        yield file
