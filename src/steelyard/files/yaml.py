"""YAML as people mean it, with the line of every value."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from steelyard.files.text import read_text

Place = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""


@dataclass(frozen=True)
class YamlFile:
    path: Path
    data: Any
    root: yaml.Node | None

    def line_of(self, place: Place) -> int | None:
        """The line of the value at that place, or of the nearest one around it."""
        return None


def read_yaml(path: Path) -> YamlFile:
    return YamlFile(path, yaml.safe_load(read_text(path)), None)
