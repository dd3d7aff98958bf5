"""A temporary copy of the repository, in which any version of its files can be laid out and run."""

import os
import re
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from steelyard.baselines.git import ignored_entries
from steelyard.config.suite_file import LoadedSuite
from steelyard.files.states import holds_variables, repository_top
from steelyard.files.yaml import YamlFile
from steelyard.systems.forms import load_suite

_LEFT_OUT = (".git", ".steelyard", "__pycache__")
_SITE_PACKAGES = "lib/*/site-packages"
_LARGEST_COPY = 200 * 1024 * 1024


class File(NamedTuple):
    content: bytes
    """Of a link, where it leads."""
    link: bool = False
    executable: bool = False


Files = Mapping[str, File | None]
"""What differs from the working tree, by path from the suite's folder. None is a file that is not there."""


class Checkout:
    def __init__(self, suite: YamlFile, temporary: Path) -> None:
        self._suite = suite
        self.source = suite.path.parent.resolve()
        self._top = repository_top(self.source)
        self._copy = temporary.resolve() / (self._top.name or "repository")
        self.folder = self._copy / self.source.relative_to(self._top)
        """The suite's, in the copy."""
        self._laid: Files = {}
        self._clock = time.time()
        self._ignored = ignored_entries(self._top)
        self._environments: list[Path] = []
        self._mirror(self._top)
        if (self._top / ".git").exists():  # it marks which of the files that a system uses are the repository's
            (self._copy / ".git").mkdir()

    def in_working_tree(self, name: str) -> File | None:
        path = self.source / name
        if path.is_symlink():
            return File(os.fsencode(path.readlink()), link=True)
        return File(path.read_bytes(), executable=os.access(path, os.X_OK)) if path.is_file() else None

    def lay(self, files: Files) -> None:
        due = {name: self.in_working_tree(name) for name in self._laid if name not in files}
        due |= {name: file for name, file in files.items() if name not in self._laid or self._laid[name] != file}
        self._clock += 2  # compiled files are trusted by their source's size and second of change
        for name in sorted(due, key=lambda name: due[name] is not None):
            self._write(Path(os.path.normpath(self.folder / name)), due[name])
        self._laid = dict(files)
        for name, module in list(sys.modules.items()):  # a suite's own provider is imported in this process
            if str(vars(module).get("__file__") if hasattr(module, "__dict__") else "").startswith(str(self._copy)):
                del sys.modules[name]

    def load(self, keys: dict[str, Any]) -> LoadedSuite:
        """The suite with these keys, in the copy. Imports that led into the repository lead into the copy too."""
        loaded = load_suite(replace(self._suite, path=self.folder / self._suite.path.name, data=keys))
        values = loaded.environment.values
        search_path = os.pathsep.join(filter(None, [*self._import_paths, values.get("PYTHONPATH")]))
        return replace(loaded, environment=replace(loaded.environment, values={**values, "PYTHONPATH": search_path}))

    def leads_back(self, text: str) -> bool:
        """Whether it names the working tree by its full path, other than for an installed program or package."""
        named = (Path(path) for path in re.findall(rf"{re.escape(str(self._top))}(?![\w.-])[^\s:'\"]*", text))
        return any(not any(map(path.is_relative_to, self._environments)) for path in named)

    @cached_property
    def _import_paths(self) -> list[str]:
        """Those of this Python, and the editable installs of any in the repository, which a command may use."""
        sites = [*map(Path, sys.path), *(site for each in self._environments for site in each.glob(_SITE_PACKAGES))]
        installed = [path for site in sites if site.name == "site-packages" for path in _editable_paths(site)]
        paths = dict.fromkeys(path.resolve() for path in (*map(Path, sys.path), *installed))
        own = [path for path in paths if path.is_relative_to(self._top) and "site-packages" not in path.parts]
        return [str(self._inside(path)) for path in own if not path.is_relative_to(sys.base_prefix)]

    def _inside(self, path: Path) -> Path:
        return self._copy / path.relative_to(self._top) if path.is_relative_to(self._top) else path

    def _mirror(self, path: Path) -> None:
        """Copy a file or folder. Installed packages, `.env` and large things that git ignores are only linked."""
        copy = self._inside(path)
        if path.name in _LEFT_OUT or path == self._copy.parent:
            return
        if path.is_symlink():
            self._link(copy, path.readlink())
        elif _holds_packages(path):
            self._environments.append(path)
            copy.symlink_to(path)
        elif self._is_only_linked(path):
            copy.symlink_to(path)
        elif path.is_dir():
            copy.mkdir()
            for child in path.iterdir():
                self._mirror(child)
        elif path.is_file():
            shutil.copy2(path, copy)

    def _is_only_linked(self, path: Path) -> bool:
        if path.is_file() and holds_variables(path):  # a process that is killed leaves its copy behind
            return True
        return (path in self._ignored and _is_large(path)) or not os.access(path, os.R_OK)

    def _link(self, copy: Path, target: Path) -> None:
        original = self._top / copy.relative_to(self._copy)
        copy.symlink_to(self._inside(Path(os.path.normpath(original.parent / target))))

    def _prune(self, folder: Path) -> None:
        """A folder goes with its last file, as in git, unless it is empty in the working tree too."""
        if self.folder.is_relative_to(folder) or folder.is_symlink():
            return
        if _is_empty(folder) and not _is_empty(self._top / folder.relative_to(self._copy)):
            shutil.rmtree(folder)
            self._prune(folder.parent)

    def _write(self, path: Path, file: File | None) -> None:
        if not path.parent.resolve().is_relative_to(self._copy):  # a link out of the copy is never written through
            return
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif os.path.lexists(path):
            path.unlink()
        if file is None:
            self._prune(path.parent)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        if file.link:
            self._link(path, Path(os.fsdecode(file.content)))
        else:
            path.write_bytes(file.content)
            path.chmod(0o755 if file.executable else 0o644)
            os.utime(path, (self._clock, self._clock))


def _is_empty(path: Path) -> bool:
    return path.is_dir() and all(child.name == "__pycache__" for child in path.iterdir())


def _holds_packages(path: Path) -> bool:
    return path.name == "node_modules" or os.path.lexists(path / "pyvenv.cfg")


def _editable_paths(site: Path) -> Iterator[Path]:
    """A `.pth` file lists folders. For a project with no `src`, setuptools writes a finder with each package's path."""
    for file in site.glob("*.pth"):
        yield from (Path(line) for line in file.read_text(errors="replace").splitlines() if line[:1] == "/")
    for file in site.glob("__editable___*_finder.py"):
        if mapping := re.search(r"^MAPPING\b.*", file.read_text(errors="replace"), re.MULTILINE):
            yield from (Path(path).parent for path in re.findall(r"'\w+': '([^']+)'", mapping[0]))


def _is_large(path: Path) -> bool:
    total = path.lstat().st_size
    for parent, _, names in os.walk(path):
        total += sum(Path(parent, name).lstat().st_size for name in names)
        if total > _LARGEST_COPY:
            break
    return total > _LARGEST_COPY
