"""A suite: the cases, the system, the checks and the gate."""

import glob
import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, InstanceOf, SkipValidation, field_validator
from pydantic.json_schema import SkipJsonSchema

from steelyard.analysis.warnings.codes import CODES
from steelyard.config.conversation import ConversationOptions
from steelyard.config.models import ModelOptions
from steelyard.config.system import SystemOptions
from steelyard.core.errors import SteelyardError, suggest
from steelyard.core.options import Options, Repeats, Text, Texts
from steelyard.core.protocols import Provider
from steelyard.core.settings import Gate, WarningRules
from steelyard.datasets.output_columns import OutputLayout
from steelyard.datasets.source import CaseSource

DEFAULT_BASELINE = "baseline.json"
DEFAULT_CALIBRATIONS = "calibrations"
_GENERATED = ("__pycache__", "node_modules")


class Requirements(Options):
    """What must be there before any call is made."""

    files: Texts = []
    env: Texts = []
    fields: Texts = []
    """Fields, or keys of the metadata or the input, that every case must have."""


class Suite(Options):
    """What steelyard.yaml holds, but for the forms of system. The public Suite, in `systems/forms.py`, adds those."""

    name: Text = "steelyard"
    description: str | None = None
    enabled: bool = True
    cases: CaseSource | SkipValidation[list[Any]] = []
    """A suite that is only for `monitor` needs none."""
    outputs: OutputLayout | None = None
    system: SystemOptions = Field(default_factory=SystemOptions)
    models: dict[str, ModelOptions | SkipJsonSchema[InstanceOf[Provider]]] = {}
    checks: list[Any] = []
    conversation: ConversationOptions | None = None
    repeats: Repeats = "auto"
    max_repeats: Annotated[int, Field(ge=4, le=1000)] = 16
    """Under `repeats: auto`, the most samples of one case."""
    concurrency: Annotated[int, Field(ge=1, le=10_000)] = 8
    holdout: Annotated[float, Field(ge=0, lt=1)] = 0
    """The share of cases that is held out, chosen by a hash of the id."""
    requires: Requirements = Field(default_factory=Requirements)
    variants: dict[Text, dict[str, Any] | None] = {}
    """For `experiment`: by name, the dotted keys that each variant sets."""
    workspace: str = "."
    gate: Gate = Field(default_factory=Gate)
    warnings: WarningRules = Field(default_factory=WarningRules)
    baseline: str | None = None
    baseline_outputs: bool = True
    calibrations: Annotated[str, Field(min_length=1)] = DEFAULT_CALIBRATIONS
    """The folder of the judges' calibration files."""
    folder: SkipJsonSchema[Path] = Field(default_factory=Path.cwd)
    """Where paths start and `.steelyard/` is kept. A suite file's own folder; only code can set it."""

    @field_validator("cases", mode="wrap")
    @classmethod
    def _source_or_rows(cls, value: object, _: object) -> object:
        # Chosen here, not by the union, so that a fault is reported for the form that was meant.
        if isinstance(value, list | tuple):
            return list(value)
        return CaseSource.model_validate(str(value) if isinstance(value, Path) else value)

    @field_validator("folder")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.absolute()

    @field_validator("warnings")
    @classmethod
    def _known_codes(cls, rules: WarningRules) -> WarningRules:
        for code in (*rules.silence, *rules.fatal):
            if code not in CODES:
                raise ValueError(f"there is no warning '{code}'. {suggest(code, CODES)}")
        if both := sorted(set(rules.silence) & set(rules.fatal)):
            raise ValueError(f"'{both[0]}' is both silenced and fatal; choose one")
        return rules

    def refuse_if_disabled(self) -> None:
        if not self.enabled:
            raise SteelyardError(f"suite '{self.name}' is disabled by `enabled: false`. Remove that line to use it.")

    def files_matching(self, name: str) -> list[Path]:
        """The files that a file name, a folder or a glob stands for, without caches, dot-folders and the baseline."""
        baseline = self.folder / (self.baseline or DEFAULT_BASELINE)
        path = self.folder / name
        roots = [path] if path.exists() else [self.folder / found for found in self._glob(name)]
        files = [root for root in roots if root.is_file()]
        for root in roots:
            for parent, folders, names in os.walk(root, followlinks=True):
                folders[:] = [child for child in folders if child[0] != "." and child not in _GENERATED]
                files += [Path(parent, child) for child in names if child[0] != "."]
        return sorted(file for file in set(files) if file != baseline and file.is_file())

    def _glob(self, pattern: str) -> list[str]:
        return glob.glob(pattern, root_dir=self.folder, recursive=True)  # noqa: PTH207 (Path.glob refuses absolute patterns)


def choose_model(name: str, usual: str, suite: Suite) -> str:
    """The key of `models` that is meant: the one named, or else the usual one, or else the only one."""
    if not suite.models:
        raise ValueError(f"needs a model. Add `models: {{{name or usual}: {{provider: openai, model: ...}}}}`.")
    if name and name not in suite.models:
        raise ValueError(f"there is no '{name}' under `models`. {suggest(name, suite.models)}")
    if not name and usual not in suite.models and len(suite.models) > 1:
        raise ValueError(f"say which model to use, with `model:`. Choose from: {', '.join(suite.models)}.")
    return name or (usual if usual in suite.models else next(iter(suite.models)))
