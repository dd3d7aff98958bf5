"""Watching Python checks run: where their modules are, and which line of the user's code used which file.

A check often shares a module with the system, and importing that module reads the prompt too. The line tells whose
file it is.
"""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from opcode import opmap
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from steelyard.systems.watching.watcher import STARTS, Action, Watcher, is_installed

CHECKS_JOURNAL = "STEELYARD_CHECKS_JOURNAL"
"""The variable that asks a worker to watch its checks, and names the file to write their sights to."""

_IMPORTING = (opmap["IMPORT_NAME"], opmap["IMPORT_FROM"])
_CALLERS = ("steelyard.providers.user_code", "steelyard.systems.calls")
"""The modules that import and call a check. What called them is no part of it."""


class Origin(NamedTuple):
    """A line of the user's code. It is empty where only a library was at work."""

    file: str = ""
    line: int = 0
    at_import: bool = False


class CheckSight(NamedTuple):
    action: str
    """An `Action`, or `module`: then `name` is the module's, and `state` is its file."""
    name: str
    state: str
    origin: Origin = Origin()


class CheckWatcher(Watcher):
    def __init__(self, folder: Path, report: Callable[[CheckSight], None], applies: Callable[[], bool] = lambda: True):
        super().__init__(folder, lambda sight: report(CheckSight(*sight)), applies)
        self._tell = report
        self._by_origin: dict[Origin, Watcher] = {}
        self._modules: set[str] = set()

    def note(self, action: Action, target: Any) -> None:
        if action == "import" or isinstance(target, int) or (path := self._watched(target)) is None:
            return
        if (origin := _origin(action, path)) is None:
            return
        if origin not in self._by_origin:
            self._by_origin[origin] = Watcher(self._folder, lambda sight: self._tell(CheckSight(*sight, origin)))
        self._by_origin[origin].note(action, target)

    def hear(self, event: str, arguments: tuple[Any, ...], caller: FrameType) -> None:
        if event not in STARTS:
            super().hear(event, arguments, caller)
        elif event == "subprocess.Popen":  # what a program reads cannot be seen, but the files that it is given can
            for word in arguments[1]:
                if os.path.isfile(file := os.path.join(arguments[2] or "", word)):  # noqa: PTH113, PTH118 (never raises)
                    self.note("read", file)

    def note_modules(self) -> None:
        """Report the user's modules that were imported since the last call."""
        for name in sys.modules.keys() - self._modules:
            self._modules.add(name)
            with suppress(AttributeError, KeyError):  # a lazy module would load if it were asked in the usual way
                file = object.__getattribute__(sys.modules[name], "__dict__")["__file__"]
                if isinstance(file, str) and file.endswith(".py") and not is_installed(file):
                    self._tell(CheckSight("module", name, os.path.abspath(file)))  # noqa: PTH100


def _origin(action: Action, path: Path) -> Origin | None:
    """The line that the use of a file is put down to. None if Python only used it to find a path, import or trace back.

    While a module is imported, that is its top-level statement: one `load(name)` may serve both system and check.
    """
    frame: FrameType | None = sys._getframe()
    nearest = None
    while frame and (module := str(frame.f_globals.get("__name__"))) not in _CALLERS:
        code = frame.f_code
        if is_installed(code.co_filename) or code.co_filename.startswith("<"):
            only_looks = action != "read" and ("importlib" in module or code.co_name == "realpath")
            if not nearest and (only_looks or module == "linecache"):
                return None
        elif not nearest and code.co_code[frame.f_lasti] in _IMPORTING:
            return None
        else:
            origin = Origin(os.path.abspath(code.co_filename), frame.f_lineno, code.co_name == "<module>")  # noqa: PTH100
            if origin.at_import:
                return origin
            nearest = nearest or origin
        frame = frame.f_back
    return nearest or (None if path.suffix == ".py" else Origin())
