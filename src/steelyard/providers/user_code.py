"""Finding a function that a suite names as `module:function`."""

import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from steelyard.core.errors import SteelyardError, describe


def load_function(reference: str, folder: Path) -> Callable[..., Any]:
    """Import it, looking in the suite's folder first. The folder stays on the path for the module's later imports."""
    if sys.path[:1] != [str(folder)]:
        sys.path.insert(0, str(folder))
    try:
        found: object = pkgutil.resolve_name(reference)
    except (Exception, SystemExit) as error:  # importing runs the user's code, which can raise anything
        raise SteelyardError(
            f"cannot load '{reference}' from {folder}: {describe(error)}. "
            "Write it as module:function, with module.py beside the suite or installed."
        ) from error
    if not callable(found):
        raise SteelyardError(f"'{reference}' is a {type(found).__name__}, not a function.")
    return found
