"""Variables: the environment, the `.env` beside the suite, and `${NAME}` in the suite's text."""

import io
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from steelyard.files.text import read_text
from steelyard.files.yaml import Place

_VARIABLE = re.compile(r"\$(?P<escaped>\$)?\{(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}")


@dataclass(frozen=True)
class Environment:
    values: Mapping[str, str] = field(default_factory=dict)
    from_file: tuple[str, ...] = ()
    """The names that `.env` sets, whether or not the environment overrides them."""


def read_environment(folder: Path) -> Environment:
    """The process's variables, over those of the folder's `.env`. The process's own are left as they are."""
    path = folder / ".env"
    defaults = _variables_in(path) if path.is_file() else {}
    return Environment(defaults | dict(os.environ), tuple(defaults))


def _variables_in(path: Path) -> dict[str, str]:
    from dotenv.main import DotEnv

    # As in load_dotenv(), the environment wins inside ${...} too. In dotenv_values() it does not.
    written = DotEnv(None, io.StringIO(read_text(path)), override=False).dict()
    return {name: value for name, value in written.items() if value is not None}


def escape(value: Any) -> Any:
    """A copy that `expand` turns back into this value, for putting other people's text into a suite."""
    if isinstance(value, dict):
        return {key: escape(item) for key, item in value.items()}
    if isinstance(value, list):
        return [escape(item) for item in value]
    return _VARIABLE.sub(lambda match: f"${match[0]}", value) if isinstance(value, str) else value


def expand(value: Any, variables: Mapping[str, str], unset: list[tuple[Place, str]], place: Place = ()) -> Any:
    """A copy with every `${NAME}` filled in. Names with no value are added to `unset`, with their place."""
    if isinstance(value, dict):
        return {key: expand(item, variables, unset, (*place, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [expand(item, variables, unset, (*place, index)) for index, item in enumerate(value)]
    if not isinstance(value, str):
        return value

    def fill(match: re.Match[str]) -> str:
        if match["escaped"]:
            return match[0][1:]
        name = match["name"]
        if match["default"] is not None:
            return variables.get(name) or match["default"]
        if name not in variables:
            unset.append((place, f"${{{name}}} is not set. Export {name}, or put it in a .env file beside the suite."))
        return variables.get(name, match[0])

    return _VARIABLE.sub(fill, value)
