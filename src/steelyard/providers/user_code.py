"""Finding a function that a suite names as `module:function`."""

import os
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from steelyard.core.errors import SteelyardError, describe


def load_function(reference: str, folder: Path, *, of_system: bool = False) -> Callable[..., Any]:
    """Import it, looking in the suite's folder first. The folder stays on the path for the module's later imports.

    `of_system` says that it is the system's function, the only one that `system.env` applies to.
    """
    if sys.path[:1] != [str(folder)]:
        sys.path.insert(0, str(folder))
    try:
        found: object = pkgutil.resolve_name(reference)
    except (Exception, SystemExit) as error:  # importing runs the user's code, which can raise anything
        advice = _advice(error, reference, folder, of_system=of_system)
        raise SteelyardError(f"cannot load '{reference}' from {folder}: {describe(error)}.{advice}") from error
    if not callable(found):
        raise SteelyardError(f"'{reference}' is a {type(found).__name__}, not a function.")
    return found


def _advice(error: BaseException, reference: str, folder: Path, *, of_system: bool) -> str:
    """What to do about an import that failed, where the error alone does not say."""
    if ":" not in reference or "/" in reference or ".py:" in reference:
        return " Write it as module:function, with module.py beside the suite or installed."
    if not isinstance(error, ModuleNotFoundError) or not (name := error.name) or "." in name:
        return ""
    looked = f" It was looked for in that folder, on PYTHONPATH and among the packages of {sys.executable}."
    nearby = (each / inner for each in (folder, *folder.parents[:3]) for inner in ("", "src"))
    place = next((each for each in nearby if any(each.glob(f"{name}.py")) or any(each.glob(f"{name}/*.py"))), None)
    if of_system:
        fix = f"add `env: {{PYTHONPATH: {os.path.relpath(place, folder) if place else 'FOLDER'}}}` under `system`"
    else:
        fix = "put its folder on PYTHONPATH"
    return f"{looked} It is in {place}, so {fix}." if place else f"{looked} Install it, or {fix}."
