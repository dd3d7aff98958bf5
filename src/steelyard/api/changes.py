"""What git can add to a comparison: the diffs of the system's files, and the settings that an older baseline lacks."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from steelyard.analysis.changes import OF_THE_SYSTEM, setting_changes
from steelyard.analysis.document import Document
from steelyard.baselines import git
from steelyard.baselines.past import Past, file_change
from steelyard.config.environment import expand
from steelyard.config.fingerprints import model_and_prompt_hashes
from steelyard.config.keys import system_settings
from steelyard.config.plan import Plan, masker_for, with_system_loaded
from steelyard.config.suite_file import LoadedSuite, validate_suite
from steelyard.core.change import LARGEST_FILE, Change
from steelyard.core.errors import SteelyardError
from steelyard.core.run import Run
from steelyard.files.yaml import parse_yaml
from steelyard.systems.forms import Suite

_MOST_FILES = 10


def with_diffs(document: Document, plan: Plan, before: Run) -> Document:
    """Only what matches the baseline's hashes is shown. Without git, the document stays as it is."""
    comparison = document.comparison
    if not comparison or comparison.changes.keys().isdisjoint(OF_THE_SYSTEM):
        return document
    past, details = Past(plan.home, before), list(comparison.details)
    if not before.setup.settings and not comparison.changes.keys().isdisjoint(("model", "prompts")):
        details += setting_changes(
            _model_and_prompts(past, plan), plan.settings, comparison.changes.keys() - {"system"}
        )
    details += _file_changes(past, plan, comparison.changes.get("system", []))
    return replace(document, comparison=replace(comparison, details=details))


def _file_changes(past: Past, plan: Plan, names: list[str]) -> Iterator[Change]:
    paths = {name: plan.home.folder / name for name in names if name in past.hashes}
    shown = [name for name, path in paths.items() if path.is_file() and path.resolve() not in plan.case_files]
    for name in shown[:_MOST_FILES]:
        if paths[name].stat().st_size <= LARGEST_FILE and (before := past.file(name)) is not None:
            yield file_change(name, before, paths[name].read_bytes(), plan.masker)


@dataclass(frozen=True)
class _Committed(LoadedSuite):
    commit: str = ""

    def read(self, name: str) -> str:
        return _text(self.suite.folder, self.commit, name)


def _model_and_prompts(past: Past, plan: Plan) -> dict[str, Any]:
    """The settings of the first commit whose suite has the baseline's model and prompts."""
    folder, path, fingerprints = plan.home.folder, plan.home.file, past.run.setup.fingerprints
    for commit in past.commits[:5]:
        with suppress(SteelyardError):
            if path and isinstance((file := parse_yaml(_text(folder, commit, path), path)).data, dict):
                keys = expand({key: file.data.get(key) for key in ("system", "models")}, plan.environment.values, [])
                suite = validate_suite(file, keys | {"cases": []}, suite_type=Suite)
                loaded = _Committed(suite, plan.environment, file, commit)
                suite = with_system_loaded(loaded, [])
                if all(fingerprints.get(part, {}) == found for part, found in model_and_prompt_hashes(suite).items()):
                    return system_settings(suite, file, masker_for(loaded))
    return {}


def _text(folder: Path, commit: str, name: str | Path) -> str:
    content = git.content(folder, commit, os.path.relpath(folder / name, folder)) or b""
    return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")
