"""Keeping what a suite names inside its own folder. Only the person who types the command may point elsewhere."""

import os
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from steelyard.config.suite import DEFAULT_BASELINE, Suite
from steelyard.core.errors import InputError
from steelyard.datasets.rows import find_files
from steelyard.datasets.source import CaseSource
from steelyard.files.text import fault
from steelyard.files.yaml import Place
from steelyard.store.database import FOLDER

STAY_INSIDE = "The lab reads only inside the suite's folder: put it there, and name it from there."


def escape(folder: Path, name: str) -> str | None:
    """How the name fails to stay in the folder, worded to follow the name. None if it stays."""
    written = PureWindowsPath(name)  # which knows both kinds of separator and of root
    if "\0" in name:
        return "is not a file name"
    if written.anchor:
        return "is an absolute path"
    if ".." in written.parts:
        return "has `..` in it"
    real = Path(os.path.realpath(folder / name))
    # A loop of links ends `realpath` early, with later links unresolved; a second pass then differs.
    if not real.is_relative_to(os.path.realpath(folder)) or os.path.realpath(real) != str(real):
        return "leads out of the suite's folder by a link"
    if real.name.lower() == ".env" and not real.is_dir():
        return "is the file of variables, which the lab never reads"
    return None


def escapes(suite: Suite) -> Iterator[tuple[Place, str]]:
    """The paths among the suite's keys that lead outside. None of them is opened."""
    named: dict[Place, str | None] = {
        ("baseline",): suite.baseline or DEFAULT_BASELINE,
        ("gate", "signers"): suite.gate.signers,
        **{("requires", "files", index): name for index, name in enumerate(suite.requires.files)},
    }
    found = [(place, name, escape(suite.folder, name)) for place, name in named.items() if name]
    if isinstance(suite.cases, CaseSource):
        found += [(("cases",), name, how) for name, how in _case_files(suite.cases, suite.folder)]
    for place, name, how in found:
        if how:
            key = ".".join(step for step in place if isinstance(step, str))
            yield place, f"`{key}`: {name!r:.200} {how}. {STAY_INSIDE}"


def refuse_linked_store(folder: Path) -> None:
    """Writing to a store that came with the suite must not write anywhere else."""
    store = folder / FOLDER
    entries = [] if store.is_symlink() or not store.is_dir() else sorted(store.iterdir())
    for path in (store, *entries):
        if path.is_symlink() or (path.exists() and not path.is_file() and not path.is_dir()):
            message = f"is a link or a pipe, and the lab writes only in a real {FOLDER} folder. Remove it."
            raise InputError(fault(path, None, message))


def _case_files(source: CaseSource, folder: Path) -> Iterator[tuple[str, str | None]]:
    parts = Path(source.path).parts
    fixed = list(takewhile(lambda part: not set(part) & set("*?["), parts))
    if how := escape(folder, source.path) or escape(folder, str(Path(*fixed))):
        yield source.path, how
    elif (len(parts) > len(fixed) + 1 or "**" in parts) and (link := _linked_folder(folder.joinpath(*fixed))):
        # The glob would walk through it: over the whole disk, or round in a circle.
        yield os.path.relpath(link, folder), "is a link to a folder, which a glob could follow"
    else:
        names = (os.path.relpath(file, folder) for file in find_files(source, folder))
        yield from ((name, escape(folder, name)) for name in names)


def _linked_folder(top: Path) -> Path | None:
    folders = (Path(parent, name) for parent, names, _ in os.walk(top) for name in names)
    return next(filter(Path.is_symlink, folders), None)
