"""From a suite file to a Suite."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from steelyard.config.checks import parse_checks
from steelyard.config.environment import Environment, expand, read_environment
from steelyard.config.home import Home, find_suite_file
from steelyard.config.suite import Suite, choose_model
from steelyard.core.errors import Fault, InputError
from steelyard.core.switch import refuse_if_disabled
from steelyard.files.text import fault, read_text
from steelyard.files.validation import explain
from steelyard.files.yaml import Place, YamlFile, read_yaml

SuiteLike = Suite | str | os.PathLike[str]
"""A suite built in code, its file, or the folder that holds the file."""

HOME_KEYS = ("name", "enabled", "baseline", "baseline_outputs", "gate", "calibrations")
_JUDGING_KEYS = (*HOME_KEYS, "models", "checks", "concurrency", "holdout")


@dataclass(frozen=True)
class LoadedSuite:
    suite: Suite
    environment: Environment
    file: YamlFile | None = None

    @property
    def home(self) -> Home:
        return Home.of(self.suite, self.file.path if self.file else None)

    def fault(self, place: Place, message: str) -> Fault:
        if self.file is None:
            return Fault(f"suite '{self.suite.name}'", None, message)
        return fault(self.file.path, self.file.line_of(place), message)

    def read(self, name: str) -> str:
        return read_text(self.suite.folder / name)

    def choose_model(self, name: str, usual: str) -> str:
        return choose_model(name, usual, self.suite)


def load_whole(source: SuiteLike | YamlFile, suite_type: type[Suite]) -> LoadedSuite:
    """The suite with its variables filled in. `suite_type` knows the forms of system: see `systems/forms.py`."""
    return _load(source, only=None, suite_type=suite_type)


def load_home(source: SuiteLike) -> Home:
    return _load(source, only=HOME_KEYS).home


def refuse_if_disabled_now(home: Home) -> None:
    """For calls that are given a result, whose suite may have been switched off since."""
    refuse_if_disabled()
    if home.file and home.file.exists():
        load_home(home.file)


def load_for_judging(source: SuiteLike, *, cases: bool) -> LoadedSuite:
    """The suite without its system, which need not be runnable where only a judge is asked."""
    return _load(source, only=(*_JUDGING_KEYS, "cases", "conversation") if cases else _JUDGING_KEYS)


def read_suite_file(location: Path) -> YamlFile:
    """The file as it was written."""
    refuse_if_disabled()
    file = read_yaml(find_suite_file(location))
    if not isinstance(file.data, dict):
        message = "is not a suite. It needs keys such as `cases:` and `checks:`; `steelyard init` writes an example."
        raise InputError(fault(file.path, None, message))
    return file


def validate_suite(
    file: YamlFile, data: dict[str, Any], earlier: Iterable[tuple[Place, str]] = (), suite_type: type[Suite] = Suite
) -> Suite:
    """The suite that `data`, taken from `file`, describes. Faults found `earlier` are reported with the rest."""
    problems = dict.fromkeys(earlier)
    if "folder" in data:
        problems[("folder",), "unknown key 'folder'. Paths start from the suite file's own folder."] = None
    # A key with nothing after it, such as one whose entries are commented out, is as good as absent.
    keys = {"name": file.path.stem} | {key: value for key, value in data.items() if value is not None}
    if "conversation" in data:  # but this one switches conversations on, and needs no entries
        keys.setdefault("conversation", {})
    try:
        suite = suite_type.model_validate(keys | {"folder": file.path.parent})
        suite.refuse_if_disabled()
        if not problems:
            return suite
    except ValidationError as error:
        explained = {place for place, _ in problems}
        problems |= dict.fromkeys(found for found in explain(error, suite_type) if found[0] not in explained)
    if isinstance(keys.get("checks"), list):
        problems |= dict.fromkeys((("checks", *place), text) for place, text in parse_checks(keys["checks"])[1])
    faults = [fault(file.path, file.line_of(place), message) for place, message in problems]
    raise InputError(*sorted(faults, key=lambda found: found.line or 0))


def _load(source: SuiteLike | YamlFile, only: tuple[str, ...] | None, suite_type: type[Suite] = Suite) -> LoadedSuite:
    if isinstance(source, Suite):
        environment = read_environment(source.folder)
        refuse_if_disabled(environment.values)
        source.refuse_if_disabled()
        return LoadedSuite(source, environment)
    file = source if isinstance(source, YamlFile) else read_suite_file(Path(source))
    environment = read_environment(file.path.parent)
    refuse_if_disabled(environment.values)
    data: dict[str, Any] = file.data
    if only is not None:
        data = {"cases": []} | {key: data[key] for key in only if key in data}
    # Cases reach the system byte for byte, also when they are written in the suite.
    literal = {"cases": data["cases"]} if isinstance(data.get("cases"), list) else {}
    literal |= {key: data[key] for key in ("variants",) if key in data}  # filled in when an experiment runs them
    unset: list[tuple[Place, str]] = []
    filled = expand({key: value for key, value in data.items() if key not in literal}, environment.values, unset)
    return LoadedSuite(validate_suite(file, filled | literal, unset, suite_type), environment, file)
