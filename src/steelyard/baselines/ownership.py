"""Whose baseline a file is. Two suites in one folder default to the same file, and must not share it by accident.

A baseline holds its suite's name. Suites of one name are variants, and share it on purpose. A name that no suite nearby
has any longer is this suite's former one.
"""

import os
from pathlib import Path

from steelyard.config.home import Home
from steelyard.config.neighbours import neighbours, read_neighbour
from steelyard.config.suite import DEFAULT_BASELINE
from steelyard.core.errors import SteelyardError
from steelyard.core.run import Run


def refuse_other_suites_baseline(home: Home, path: Path, held: Run) -> None:
    """Raise if the baseline at `path`, whose run is `held`, belongs to another suite in the folder."""
    if held.setup.suite == home.name:
        return
    for other in neighbours(home):
        if other.name != held.setup.suite:
            continue
        whose = f"{os.path.relpath(path)} is the baseline of the suite '{other.name}' ({os.path.relpath(other.file)})"
        if other.baseline == path.resolve():
            raise SteelyardError(
                f"{whose}, not of '{home.name}'. {_own_file(home)} "
                f"If it is a variant that should share that baseline, give it `name: {other.name}`."
            )
        if path.name == DEFAULT_BASELINE and path.parent.resolve() == other.file.parent:
            raise SteelyardError(f"{whose}, which now keeps its own elsewhere. Move this file there, or delete it.")


def doubt_about_replacing(home: Home, held: Run, run: Run) -> str | None:
    """Why the baseline may be another suite's, where its name cannot settle that."""
    file, owner = os.path.relpath(home.baseline), held.setup.suite
    known = {(case.id, case.content_hash) for case in held.cases}
    unrelated = not any((case.id, case.content_hash) in known for case in run.cases)
    if owner != home.name:
        # A suite that is built in code cannot be looked up, so only one that is otherwise the same was surely renamed.
        if unrelated or (home.file is None and held.setup.fingerprints != run.setup.fingerprints):
            return f"{file} is the baseline of the suite '{owner}', not of '{home.name}'. {_own_file(home)}"
    elif unrelated and home.file and (own := read_neighbour(home.file)):
        for other in neighbours(home):
            if (other.name, other.baseline) == (own.name, own.baseline) and other.cases != own.cases:
                return (
                    f"{file} has no case in common with this run, and {os.path.relpath(other.file)} uses it too. "
                    "Give each suite its own `name` and `baseline`."
                )
    return None


def _own_file(home: Home) -> str:
    stem = home.file.stem if home.file else home.name
    return f"Give this suite a file of its own, such as `baseline: {stem}-baseline.json`."
