"""What a Python system or check was seen to depend on, and how two such records differ.

A name is a file's path from the suite's folder, a listed folder such as `docs/*.md`, a `package NAME` or a
`$VARIABLE`. Its state is a hash, a package's version, or one of the words below.
"""

import posixpath
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Self

Dependencies = dict[str, str]

PACKAGE = "package "
VARIABLE = "$"
SUBFOLDERS = "**"

MISSING = "missing"
PRESENT = "present"
"""It is there, and its content was not read."""
LISTED = "listed"
"""The state of a listing. Each of its members has an entry of its own."""
OWN = "own"
"""The system writes it, so it does not count as a new member of its folder."""
EDITED = "edited during the run"


@dataclass(frozen=True)
class CheckSources:
    """The helpers and data files that a run's Python checks used."""

    CODE: ClassVar[str] = "code "
    """Begins the name of a helper, such as `code rules:is_polite`. Its folder may differ between machines."""

    used: dict[str, Dependencies] = field(default_factory=dict)
    """By check name."""
    modules: dict[str, str] = field(default_factory=dict)
    """The file of each module that holds a helper."""

    def edits(self, other: Self) -> dict[str, list[str]]:
        """By check, the helpers and files that are known to differ. A run that used fewer has not edited any."""
        edits = {check: differences(used, other.used.get(check, {})) for check, used in self.used.items()}
        return {check: [name.removeprefix(self.CODE) for name in names] for check, names in edits.items() if names}

    def data_files(self, check: str) -> Dependencies:
        return {name: state for name, state in self.used[check].items() if not name.startswith(self.CODE)}

    def files(self) -> set[str]:
        """The modules and data files, without what runs write."""
        data = (item for check in self.used for item in self.data_files(check).items())
        return {*self.modules.values(), *(name for name, state in data if state not in (OWN, LISTED))}

    def contents(self) -> dict[str, list[str]]:
        """By check, the hashes of what it used. They are the same on every machine, which the paths need not be."""
        unread = (MISSING, PRESENT, LISTED, OWN)
        found = {
            check: sorted(state for state in used.values() if state not in unread) for check, used in self.used.items()
        }
        return {check: states for check, states in found.items() if states}

    def only(self, checks: Collection[str]) -> Self:
        used = {check: files for check, files in self.used.items() if check in checks}
        return type(self)(used, self.modules if used else {})

    @classmethod
    def merged(cls, records: Iterable[Self]) -> Self:
        """The record of a run that was made in parts."""
        used: dict[str, list[Dependencies]] = {}
        modules: dict[str, str] = {}
        for record in records:
            modules |= record.modules
            for check, files in record.used.items():
                used.setdefault(check, []).append(files)
        return cls({check: merged(used[check]) for check in sorted(used)}, dict(sorted(modules.items())))


def differences(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """The names that are known to differ. What only one record has is unknown, unless the other listed its folder."""
    return sorted(name for name in {*before, *now} if not agree(_state(name, before), _state(name, now)))


def agree(one: str | None, other: str | None) -> bool:
    states = {one, other}
    if None in states or OWN in states:
        return True
    return EDITED not in states and (one == other or (PRESENT in states and MISSING not in states))


def combine(record: Dependencies, name: str, state: str) -> None:
    """Add one more sight of a name. Sights that disagree mean that no single version gave all the answers."""
    known = record.get(name)
    if not agree(known, state):
        record[name] = EDITED
    elif known in (None, PRESENT) or state == OWN:
        record[name] = state


def merged(records: Iterable[Mapping[str, str]]) -> Dependencies:
    found: Dependencies = {}
    for record in records:
        for name, state in record.items():
            combine(found, name, state)
    return dict(sorted(found.items()))


def listings_with(name: str) -> tuple[str, str]:
    """The listings that would show this file, or this folder if the name ends in a slash."""
    folder = posixpath.dirname(name.removesuffix("/"))
    narrow = SUBFOLDERS if name.endswith("/") else "*" + posixpath.splitext(name)[1]
    return posixpath.join(folder, "*"), posixpath.join(folder, narrow)


def _state(name: str, record: Mapping[str, str]) -> str | None:
    if name in record:
        return record[name]
    is_file = "*" not in name and not name.startswith((PACKAGE, VARIABLE, CheckSources.CODE))
    return MISSING if is_file and any(listing in record for listing in listings_with(name)) else None
