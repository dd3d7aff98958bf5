"""Where a suite lives. Commands on stored runs need only this, so they work without the suite's keys and cases."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from steelyard.config.suite import DEFAULT_BASELINE, DEFAULT_CALIBRATIONS, Suite
from steelyard.core.errors import InputError, SteelyardError
from steelyard.files.text import fault

SUITE_FILE = "steelyard.yaml"


@dataclass(frozen=True)
class Home:
    name: str
    folder: Path
    baseline: Path
    baseline_outputs: bool
    signers: str | None
    file: Path | None
    """None for a suite that was built in code."""
    calibrations: str = DEFAULT_CALIBRATIONS

    @classmethod
    def of(cls, suite: Suite, file: Path | None) -> "Home":
        baseline = suite.folder / (suite.baseline or DEFAULT_BASELINE)
        return cls(
            suite.name, suite.folder, baseline, suite.baseline_outputs, suite.gate.signers, file, suite.calibrations
        )

    @property
    def labels(self) -> Path:
        """The folder of the judges' labels."""
        return self.folder / "labels"

    def argument(self) -> str:
        """What to add to a suggested command, typed from here, for it to mean this suite."""
        if self.file is None or self.file == Path.cwd() / SUITE_FILE:
            return ""
        return f" {shlex.quote(os.path.relpath(self.file))}"


def find_suite_file(location: Path) -> Path:
    """The suite file that a file or folder stands for."""
    path = location.absolute()
    if not path.is_dir():
        if not path.exists():
            raise InputError(fault(path, None, f"no such suite. Name a suite file, or a folder with {SUITE_FILE}."))
        return path
    for name in (SUITE_FILE, "steelyard.yml"):
        if (path / name).exists():
            return path / name
    raise SteelyardError(
        f"there is no {SUITE_FILE} in {path}. Start one with `steelyard init`, or name the suite file."
    )
