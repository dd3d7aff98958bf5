"""Rebuilding the version of the system that a run measured, and proving it by the run's fingerprints."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from steelyard.analysis.changes import OF_THE_SYSTEM
from steelyard.baselines import git
from steelyard.baselines.past import Past
from steelyard.config.fingerprints import former_system_hashes, system_fingerprints
from steelyard.config.keys import PROMPT_FILES, by_key, with_keys
from steelyard.config.plan import Plan, make_plan
from steelyard.core.dependencies import EDITED, PACKAGE, VARIABLE, differences
from steelyard.core.errors import SteelyardError
from steelyard.core.secrets import MASK
from steelyard.core.words import some
from steelyard.datasets.cases import Dataset
from steelyard.files.states import content_hash, holds_variables
from steelyard.files.yaml import YamlFile, parse_yaml
from steelyard.rebuilding.checkout import Checkout, File, Files
from steelyard.systems.watching.dependencies import states_today


@dataclass(frozen=True)
class Version:
    files: Files
    keys: dict[str, Any]
    """The suite file's, as they are written."""
    origin: str
    """Where it was found, for messages."""


@dataclass(frozen=True)
class Rebuild:
    checkout: Checkout
    suite: YamlFile
    past: Past

    def version(self, label: str, *, working_tree_first: bool) -> Version:
        """Each source is mended with the run's own files from elsewhere in git, and with the settings that it kept."""
        commits = self.past.commits
        faults: list[list[str]] = []
        for commit in [None, *commits] if working_tree_first else [*commits, None]:
            for version in self._attempts(commit):
                if not (mismatched := self._mismatched(version)):
                    return version
                faults.append(mismatched)
        raise SteelyardError(
            f"the version that {label} measured cannot be rebuilt, because git does not have its "
            f"{some(min(faults, key=len), 8)}. In a shallow clone, run `git fetch --unshallow`. If that version was "
            "never committed, `blame` cannot go back to it. If the suite has a ${VARIABLE} there, its value may "
            "have changed, which may be the cause."
        )

    def _attempts(self, commit: str | None) -> Iterator[Version]:
        source, keys = self.checkout.source, self.suite.data
        files = self._files_at(commit) if commit else {}
        if old := files.pop(self.suite.path.name, None):
            with suppress(SteelyardError):
                written = parse_yaml(old.content.decode("utf-8-sig", "replace"), self.suite.path).data
                keys = written if isinstance(written, dict) else keys
        self.checkout.lay(files)
        for name, wanted in self.past.hashes.items():
            if not _has_hash(self.checkout.folder / name, wanted):
                if _has_hash(source / name, wanted):
                    files.pop(name, None)
                elif (content := self.past.file(name)) is not None:
                    files[name] = File(content, executable=os.access(source / name, os.X_OK))
        origin = f"commit {commit[:10]}" if commit else "the working tree"
        yield Version(files, keys, origin)
        if self.past.run.setup.settings:
            yield self._with_kept_settings(Version(files, keys, f"{origin} and the settings that the run kept"))

    def _files_at(self, commit: str) -> dict[str, File | None]:
        source, files = self.checkout.source, dict[str, File | None]()
        modes = git.changed_since(source, commit)
        for name, mode in modes.items():
            if mode is not None and (content := git.content(source, commit, name)) is not None:
                files[name] = File(content, link=mode == "120000", executable=mode == "100755")
        gone = {(Path(name).name, file) for name, file in files.items() if not os.path.lexists(source / name)}
        for name in (name for name, mode in modes.items() if mode is None):
            # Renaming a folder leaves no mark on the times of its files.
            if not self._was_there_uncommitted(source / name) or (
                gone and (Path(name).name, self.checkout.in_working_tree(name)) in gone
            ):
                files[name] = None
        return {name: file for name, file in files.items() if file != self.checkout.in_working_tree(name)}

    def _was_there_uncommitted(self, path: Path) -> bool:
        """By `ctime`, since a file that is renamed or moved in keeps its `mtime`."""
        run = self.past.run
        is_older = os.path.lexists(path) and path.lstat().st_ctime < datetime.fromisoformat(run.started).timestamp()
        return holds_variables(path) or path.is_dir() or (is_older and (run.commit or "-dirty").endswith("-dirty"))

    def _with_kept_settings(self, version: Version) -> Version:
        kept, files = dict(self.past.run.setup.settings), dict(version.files)
        models = {
            key.removesuffix(".provider") for key in kept if key.startswith("models.") and key.endswith(".provider")
        }
        recorded = ("system.", *(f"{model}.params." for model in models))
        values: dict[str, Any] = {key: None for key, _ in by_key(version.keys) if key.startswith(recorded)}
        values = {key: None for key in values if key not in kept and key not in SYSTEM_LIMITS}
        for prompt, file in PROMPT_FILES.items():
            if file in kept and prompt in kept:
                files[os.path.normpath(kept[file])] = File(kept.pop(prompt).encode())
                values[prompt] = None
        values |= {key: value for key, value in kept.items() if MASK not in str(value)}
        return Version(files, with_keys(version.keys, values), version.origin)

    def _mismatched(self, version: Version) -> list[str]:
        """The pieces in which it is not what the run measured."""
        self.checkout.lay(version.files)
        try:
            plan = self._system_alone(version)
        except SteelyardError:
            return ["suite file, or a file that it names"]
        setup, former, found = self.past.run.setup, former_system_hashes(plan), system_fingerprints(plan)
        pieces: dict[str, str] = {}
        for part in OF_THE_SYSTEM:
            then, now = setup.fingerprints.get(part, {}), found[part]
            for name in then | now:
                if now.get(name) not in (then.get(name), former.get(then.get(name, ""), "")):
                    pieces[name] = name if part == "system" else f"{part} ({name})"
        seen = {n: s for n, s in setup.dependencies.items() if s != EDITED and not n.startswith((PACKAGE, VARIABLE))}
        pieces |= {name: name for name in differences(seen, states_today(seen, self.checkout.folder))}
        # What git ignores has no history. `blame` says that it could not undo it.
        unversioned = git.ignored(
            self.checkout.source, [name for name in pieces if (self.checkout.source / name).exists()]
        )
        return sorted(piece for name, piece in pieces.items() if name not in unversioned)

    def _system_alone(self, version: Version) -> Plan:
        keys = {key: version.keys.get(key) for key in ("system", "models", "baseline")}
        loaded = self.checkout.load(keys | {"cases": [], "checks": ["not_empty"]})
        return make_plan(loaded, Dataset.from_rows([{"input": "-"}], lambda _, message: loaded.fault((), message)))


SYSTEM_LIMITS = (
    "system.depends_on",
    "system.deterministic",
    "system.concurrency",
    "system.requests_per_minute",
)
"""They say how the system is run and identified, and change none of its answers."""


def _has_hash(path: Path, wanted: str) -> bool:
    return path.is_file() and content_hash(path) == wanted
