"""Watching a Python system run: the modules, files, folders, databases and variables that it uses.

An audit hook sees what is opened, listed and started. Python audits neither a test for a file's existence nor what
is done with a database or a variable, so `os.stat`, its kin, `sqlite3.connect` and `os.environ` are wrapped while a
watcher is at work.
"""

import json
import os
import posixpath
import re
import site
import sqlite3
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, wraps
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any, Literal, TypeVar
from urllib.parse import unquote, urlsplit

from steelyard.core.dependencies import LISTED, PRESENT, SUBFOLDERS
from steelyard.files.states import GENERATED, file_state, is_report, members, repository_top

JOURNAL = "STEELYARD_JOURNAL"
"""The variable that asks a worker to watch, and names the file to write its sights to."""

Action = Literal["read", "look", "import", "write", "replace", "list", "member", "memory", "variable", "unseen"]
"""To `look` is to ask whether a file exists; to `import`, to try a place for a module. `unseen` is a child process."""
Sight = tuple[Action, str, str]
"""An action, the name of what it was done to, and the state that this had."""

STARTS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.exec")
_STARTERS = ("multiprocessing.popen_spawn_posix", "multiprocessing.popen_spawn_win32", "multiprocessing.forkserver")
_GLOBS = ("glob.glob", "pathlib.Path.glob", "pathlib.Path.rglob")
_EVENTS = {
    "open",
    "import",
    "os.listdir",
    "os.scandir",
    "os.rename",
    "os.remove",
    "os.mkdir",
    "sqlite3.connect",
    *STARTS,
    *_GLOBS,
}
_OF_THE_MACHINE = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/lib/", "/usr/share/", "/var/run/", "/run/")
_ABOUT_THE_MACHINE = re.compile(r"\b(?:uname|file|ldconfig|ld|gcc|cc|git|lsb_release|lscpu|sysctl|nvidia-smi|ver)\b")
_SQL_WRITES = (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE)

_at_work: list["Watcher"] = []
_busy = threading.local()


class Watcher:
    def __init__(self, folder: Path, report: Callable[[Sight], None], applies: Callable[[], bool] = lambda: True):
        self._folder = folder.resolve()
        self._top = repository_top(self._folder)
        self._report = report
        self.applies = applies
        self._seen: dict[tuple[str, str], object] = {}
        self._patterns: set[str] = set()
        """What the globs so far could match. They are lazy, so a listing cannot be put down to just one."""

    def note(self, action: Action, target: Any) -> None:
        """Report each action on a file once, and again when the file has changed."""
        if isinstance(target, int) or (path := self._watched(target)) is None:
            return
        writes = action in ("write", "replace")
        version = None if writes else file_version(path)
        if self._seen.get((action, str(path)), False) == version:
            return
        if writes:
            self._report((action, self._name(path), ""))
        elif action == "list":
            for member in members(path):
                self._report(("member", posixpath.join(posixpath.dirname(self._name(path)), member), PRESENT))
            self._report((action, self._name(path), LISTED))
        elif not is_report(path):
            self._report((action, self._name(path), file_state(path, self._top)))
        self._seen[action, str(path)] = version

    def note_attached(self, database: str | None) -> None:
        if database is None:
            self._report(("unseen", "", ""))
        elif file := _database_file(database):
            self.note("read", file)

    def note_variable(self, name: str, frame: FrameType | None) -> None:
        """Only what the user's own code asks for: libraries read many that differ in every CI job."""
        while frame and frame.f_globals.get("__name__") in ("os", "collections.abc", "posixpath", "ntpath"):
            if frame.f_code.co_name in ("copy", "__iter__"):  # all of them, as when they are handed on
                return
            frame = frame.f_back
        if frame and not is_installed(frame.f_code.co_filename) and ("variable", name) not in self._seen:
            self._seen["variable", name] = None
            self._report(("variable", name, ""))

    def hear(self, event: str, arguments: tuple[Any, ...], caller: FrameType) -> None:
        module = caller.f_globals.get("__name__", "")
        if event == "open":
            self._opened(arguments[0], arguments[2])
        elif event == "import":
            if arguments[1]:  # an extension module
                self.note("read", arguments[1])
        elif event == "find":
            self._looked_for_module(*arguments)
        elif event in _GLOBS:
            pattern = Path(os.fsdecode(arguments[event != "glob.glob"]))
            self._patterns.add("*" + pattern.suffix * pattern.suffix[1:].isalnum())
            if event.endswith("rglob") or re.search(r"[*?\[]", str(pattern.parent)):
                self._patterns.add(SUBFOLDERS)
        elif event in ("os.listdir", "os.scandir"):
            if not module.startswith(("importlib", "_frozen_importlib", "pkg_resources")):
                globbing = module.startswith(("glob", "pathlib")) and caller.f_code.co_name != "iterdir"
                for listing in (globbing and tuple(self._patterns)) or ("*",):
                    self.note("list", Path(os.fsdecode(arguments[0] or "."), listing))
        elif event in STARTS:
            if not _only_asks_about_the_machine(arguments, caller):
                self._report(("unseen", "", ""))
        elif event == "os.rename":
            self.note("write", arguments[0])
            self.note("replace", arguments[1])
        elif event == "sqlite3.connect":
            if file := _database_file(arguments[0]):
                self.note("look", file)
                if not file.exists():
                    self.note("write", file)
        elif arguments[-1] in (-1, None):  # otherwise the path starts from an open folder, as in `shutil.rmtree`
            if event == "os.remove":
                self.note("write", arguments[0])
            elif (folder := self._watched(arguments[0])) and not folder.exists():
                self.note("write", folder)
                self._report(("write", f"{self._name(folder)}/", ""))

    def _opened(self, target: Any, flags: int) -> None:
        if flags & (os.O_TRUNC | os.O_EXCL):
            self.note("replace", target)
            return
        if not flags & os.O_WRONLY:
            if isinstance(target, str) and target.endswith(".pyc"):
                with suppress(ValueError):
                    target = source_from_cache(target)
            self.note("read", target)
        if flags & (os.O_WRONLY | os.O_RDWR):
            self.note("write", target)

    def _looked_for_module(self, name: str, places: Sequence[str] | None) -> None:
        """A file that is added in one of these places could be imported in place of today's, or of none."""
        if name in _STARTERS:
            self._report(("unseen", "", ""))
        if name.partition(".")[0] not in sys.stdlib_module_names:
            last = name.rpartition(".")[2]
            for place in sys.path if places is None else places:
                self.note("import", Path(place, f"{last}.py"))
                self.note("import", Path(place, last, "__init__.py"))

    def _watched(self, target: Any) -> Path | None:
        """Links are not followed, so that pointing one elsewhere is a change."""
        text = os.path.abspath(os.fsdecode(target))  # noqa: PTH100
        if is_installed(text) or Path(text).name.startswith("<"):
            return None
        if self._folder.is_relative_to(path := Path(text)):
            return None
        if not path.is_relative_to(self._top):
            return None if text.startswith(_OF_THE_MACHINE) or "__pycache__" in path.parts else path
        return path if set(GENERATED).isdisjoint(path.relative_to(self._top).parts) else None

    def _name(self, path: Path) -> str:
        return Path(os.path.relpath(path, self._folder) if path.is_relative_to(self._top) else path).as_posix()


def is_installed(file: str) -> bool:
    """Whether it belongs to Python, Steelyard or an installed package, for which a version stands."""
    return f"{file}{os.sep}".startswith(_installation()) or any(
        f"{os.sep}{n}-packages" in file for n in ("site", "dist")
    )


@cache
def _installation() -> tuple[str, ...]:
    folders = [*map(sysconfig.get_path, ("stdlib", "platstdlib")), *site.getsitepackages(), Path(__file__).parents[2]]
    return tuple(f"{folder}{os.sep}" for folder in folders)


def file_version(path: Path) -> object:
    with suppress(OSError, ValueError):
        status = (path.parent if path.name.startswith("*") else path).stat()
        return status.st_mtime_ns, status.st_size, status.st_ino
    return None


def _only_asks_about_the_machine(arguments: tuple[Any, ...], frame: FrameType | None) -> bool:
    """Libraries run a few programs to describe where they are. That is no part of an answer."""
    while frame and frame.f_globals.get("__name__") in ("subprocess", "os"):
        frame = frame.f_back
    return bool(frame and is_installed(frame.f_code.co_filename) and _ABOUT_THE_MACHINE.search(str(arguments[0])))


def _tell(act: Callable[[Watcher], None]) -> None:
    """A watcher's own use of files is not watched, and nothing that goes wrong in it reaches the system."""
    if getattr(_busy, "now", False):
        return
    _busy.now = True
    try:
        for watcher in tuple(_at_work):
            with suppress(OSError, TypeError, ValueError):  # the call itself is about to fail on its argument
                if watcher.applies():
                    act(watcher)
    finally:
        _busy.now = False


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if _at_work and event in _EVENTS and (caller := sys._getframe().f_back):
        _tell(lambda watcher: watcher.hear(event, arguments, caller))


class _Finder:
    """Finds nothing. Unlike the audit event, it also hears of what `importlib.import_module` looks for."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: object = None) -> None:
        frame = sys._getframe()
        _tell(lambda watcher: watcher.hear("find", (name, path), frame))


def _watching_look(look: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(look)
    def watched(path: Any, *arguments: Any, **options: Any) -> Any:
        if options.get("dir_fd") is None:
            _tell(lambda watcher: watcher.note("look", path))
        return look(path, *arguments, **options)

    for supporting in (os.supports_dir_fd, os.supports_fd, os.supports_effective_ids, os.supports_follow_symlinks):
        if look in supporting:
            supporting.add(watched)
    return watched


def _watching_variables(get: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    @wraps(get)
    def watched(variables: Any, name: Any) -> Any:
        caller = sys._getframe().f_back
        _tell(lambda watcher: watcher.note_variable(os.fsdecode(name), caller))
        return get(variables, name)

    return watched


def _database_file(database: Any) -> Path | None:
    name = os.fsdecode(database)
    name = unquote(urlsplit(name).path) if name.startswith("file:") else name
    return None if name in ("", ":memory:") else Path(name).absolute()


def _watching_connect(connect: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(connect)
    def watched(database: Any, *arguments: Any, **options: Any) -> Any:
        file = _database_file(database)

        def authorize(action: int, table: str | None, *_: object) -> int:
            if file and action == sqlite3.SQLITE_READ and not str(table).startswith("sqlite_"):
                _tell(lambda watcher: watcher.note("read", file))
            elif file and action in _SQL_WRITES and not str(table).startswith("sqlite_"):
                _tell(lambda watcher: watcher.note("write", file))
            elif action == sqlite3.SQLITE_ATTACH:  # `table` is the file, or None if that is a bound parameter
                _tell(lambda watcher: watcher.note_attached(table))
            return sqlite3.SQLITE_OK

        connection = connect(database, *arguments, **options)
        connection.set_authorizer(authorize)
        return connection

    return watched


@cache
def _add_hook() -> None:
    """Once, since a hook cannot be removed."""
    sys.addaudithook(_hear)


_wrappers = ExitStack()
_changing = threading.Lock()


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    with _changing:
        _add_hook()
        _installation()
        if not _at_work:
            sys.meta_path.insert(0, _Finder)
            _wrappers.callback(sys.meta_path.remove, _Finder)
            wrappers: list[tuple[object, str, object]] = [
                *((os, name, _watching_look(getattr(os, name))) for name in ("stat", "lstat", "access")),
                *((module, "connect", _watching_connect(module.connect)) for module in (sqlite3, sqlite3.dbapi2)),
                (type(os.environ), "__getitem__", _watching_variables(type(os.environ).__getitem__)),
            ]
            for module, name, wrapper in wrappers:
                _wrappers.callback(setattr, module, name, getattr(module, name))
                setattr(module, name, wrapper)
        _at_work.append(watcher)
    try:
        yield
    finally:
        with _changing:
            _at_work.remove(watcher)
            if not _at_work:
                _wrappers.close()


_for_life = ExitStack()
W = TypeVar("W", bound=Watcher)


def watch_if_asked(variable: str, kind: Callable[[Path, Callable[[Any], None]], W]) -> W | None:
    """Watch this worker until it ends. Sights go straight to a file, so neither a crash nor a fork loses any."""
    if not (journal := os.environ.pop(variable, None)):
        return None
    file = os.open(journal, os.O_WRONLY | os.O_APPEND)

    def write(sight: object) -> None:
        os.write(file, json.dumps(sight).encode() + b"\n")

    _for_life.enter_context(watching(watcher := kind(Path.cwd(), write)))
    return watcher
