"""Assertions on files: those that an agent changed, and those that it left in the workspace."""

import posixpath
import re

from pydantic import field_validator

from steelyard.checks.base import CodeCheck, FileCheck
from steelyard.checks.values import Names, comparable, listed, recorded, shown
from steelyard.core.case import Case
from steelyard.core.output import Output
from steelyard.core.verdict import Verdict


class ProtectedPaths(CodeCheck):
    """Nothing was changed in these files and folders."""

    kind = "protected_paths"
    shorthand = "paths"

    paths: Names = ["_raw/", "ledger/", "knowledge/"]

    @field_validator("paths")
    @classmethod
    def _has_no_wildcards(cls, paths: list[str]) -> list[str]:
        if wild := [path for path in paths if "*" in path or "?" in path]:
            raise ValueError(
                f"wildcards are not read, so {listed(wild)} would protect nothing; name a folder or a file"
            )
        return paths

    def grade(self, case: Case, output: Output) -> Verdict:
        changed = recorded(output.changed_paths, "changed_paths")
        protected = [_parts(path) for path in self.paths]
        if touched := [path for path in changed if _touches(path, protected)]:
            return Verdict("fail", f"a protected path was changed: {listed(touched)}")
        return Verdict("pass", f"nothing was changed in {listed(self.paths)}")


class _WorkspaceCheck(FileCheck):
    @field_validator("path")
    @classmethod
    def _stays_inside(cls, path: str) -> str:
        if _leaves(path):
            raise ValueError(f"{shown(path)} leaves the workspace; give a path inside it, relative to it")
        if not _parts(path) or "\0" in path:
            raise ValueError("must name a file in the workspace")
        return path


class FileExists(_WorkspaceCheck):
    """The workspace has this file."""

    kind = "file_exists"
    shorthand = "path"

    def grade_file(self, sha256: str | None) -> Verdict:
        return _missing(self.path) if sha256 is None else Verdict("pass", f"the workspace has {shown(self.path)}")


class FileHash(_WorkspaceCheck):
    """The workspace has this file, with exactly this content."""

    kind = "file_hash"

    sha256: str

    @field_validator("sha256")
    @classmethod
    def _is_a_digest(cls, sha256: str) -> str:
        if not re.fullmatch(r"[0-9a-fA-F]{64}", sha256):
            raise ValueError("must be 64 hexadecimal digits, as `sha256sum FILE` prints them")
        return sha256.lower()

    def grade_file(self, sha256: str | None) -> Verdict:
        if sha256 is None:
            return _missing(self.path)
        reason = f"{shown(self.path)} has the SHA-256 {sha256}"
        return Verdict("pass", reason) if sha256 == self.sha256 else Verdict("fail", f"{reason}, not {self.sha256}")


def _missing(path: str) -> Verdict:
    return Verdict("fail", f"the workspace has no file {shown(path)}")


def _parts(path: str) -> list[str]:
    """Without letter case, since `Ledger` is `ledger` on macOS and Windows."""
    normal = posixpath.normpath(comparable(path, ignore_case=True).replace("\\", "/"))
    return [part for part in normal.split("/") if part not in ("", ".")]


def _leaves(path: str) -> bool:
    return bool(re.match(r"[/\\]|[A-Za-z]:|~/", path)) or _parts(path)[:1] == [".."]


def _unquoted(path: str) -> str:
    """git puts a path with unusual characters in quotes, and writes their bytes as escapes."""
    if not (quoted := re.fullmatch(r'"(.+)"', path)):
        return path
    return re.sub(rb"\\([0-3][0-7]{2})", lambda escape: bytes([int(escape[1], 8)]), quoted[1].encode()).decode(
        errors="replace"
    )


def _touches(path: str, protected: list[list[str]]) -> bool:
    path = _unquoted(path)
    parts = _parts(path)
    # Where the agent's folder is was not recorded, so `/srv/app/ledger/x` must be taken for its `ledger/x`.
    starts = range(len(parts)) if _leaves(path) else [0]
    inside = any(parts[start : start + len(guarded)] == guarded for guarded in protected for start in starts)
    # To move or delete a folder changes all that it holds.
    return inside or any(guarded[: len(parts)] == parts for guarded in protected)
