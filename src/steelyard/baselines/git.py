"""Asking git which commit is checked out, and what a file holds on another branch."""

import os
import posixpath
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from steelyard.core.errors import SteelyardError
from steelyard.files.text import reading

_STATUS_SECONDS = 5
_READ_SECONDS = 120  # a partial clone fetches a file when it is first read
_WRITTEN_BY_A_RUN = (".steelyard", "__pycache__")
_SOURCES = (":/", *(f":(top,exclude,glob)**/{name}/**" for name in _WRITTEN_BY_A_RUN))
_SET_IN_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
"""They are meant for the hook's own folder, and would make git take the suite's folder for the repository's top."""


def current_commit(folder: Path) -> str | None:
    """The commit, ending in `-dirty` if any file differs from it or is new. None if git cannot tell at once."""
    options = ["--porcelain=v2", "--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=normal"]
    try:
        status = _git(folder, "status", *options, "--", *_SOURCES, seconds=_STATUS_SECONDS).stdout
    except SteelyardError:
        return None
    if not (commit := re.search(rb"^# branch\.oid ([0-9a-f]+)$", status, re.MULTILINE)):
        return None
    dirty = any(not line.startswith(b"#") for line in status.splitlines())
    return commit[1].decode() + ("-dirty" if dirty else "")


def user_name(folder: Path) -> str | None:
    """The name that a commit made here would carry."""
    return (_answer(folder, "config", "user.name") or b"").decode(errors="replace").strip() or None


def uncommitted_files(folder: Path) -> dict[str, bool] | None:
    """Whether git tracks each file that differs from the commit, by its path from the folder; None without git."""
    options = ["--porcelain", "-z", "--no-renames", "--untracked-files=all"]
    try:
        status = _git(folder, "status", *options, "--", *_SOURCES, seconds=_STATUS_SECONDS)
        prefix = _git(folder, "rev-parse", "--show-prefix", seconds=_STATUS_SECONDS)
    except SteelyardError:
        return None
    if status.returncode:
        return None
    here = "/" + os.fsdecode(prefix.stdout).rstrip("\n")
    entries = filter(None, os.fsdecode(status.stdout).split("\0"))
    return {posixpath.relpath("/" + entry[3:], here): not entry.startswith("??") for entry in entries}


def ignored(folder: Path, names: list[str]) -> set[str]:
    """Those of these paths that git ignores; none where it cannot tell."""
    request = b"".join(b"./" + os.fsencode(name) + b"\0" for name in names)
    try:
        found = _git(folder, "check-ignore", "--stdin", "-z", stdin=request).stdout if names else b""
    except SteelyardError:
        return set()
    return {os.fsdecode(name).removeprefix("./") for name in found.split(b"\0")}


def conflict_side(path: Path, *, own: bool) -> str | None:
    """One side of a file in conflict: the user's own work, or the branch that it is being joined with.

    Git calls the user's work "ours" only in a merge. In a rebase, a cherry-pick or a popped stash it is "theirs".
    """
    with suppress(SteelyardError), reading(path):
        places = [":3" if own else ":2"]
        if _answer(path.parent, "rev-parse", "--verify", "--quiet", "MERGE_HEAD"):
            places = [":2", "HEAD"] if own else [":3", "MERGE_HEAD"]  # `git add` drops the sides from the index
        for place in places:
            if (text := _answer(path.parent, "cat-file", "blob", f"{place}:./{path.name}")) is not None:
                return text.decode()
    return None


def tracked(folder: Path) -> set[Path]:
    """The files in a folder that git tracks, from that folder."""
    return set(map(Path, _names(_answer(folder, "ls-files", "-z"))))


def ignored_entries(top: Path) -> set[Path]:
    """The outermost files and folders that git ignores."""
    listed = _answer(top, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return {top / name for name in _names(listed)}


def log(folder: Path, *arguments: str) -> list[str]:
    """The commits that `git log` gives for these arguments."""
    return (_answer(folder, "log", "--no-show-signature", "--format=%H", *arguments) or b"").decode().split()


def content(folder: Path, commit: str, name: str) -> bytes | None:
    """A file as a checkout of the commit would have it. `name` is its path from the folder."""
    return _answer(folder, "cat-file", "--filters", f"{commit}:./{name}")


def changed_since(folder: Path, commit: str) -> dict[str, str | None]:
    """By path from the folder, the files that may differ from the commit's, with their mode there; None if new."""
    here = "/" + os.fsdecode(_answer(folder, "rev-parse", "--show-prefix") or b"").rstrip("\n")
    # Not `git diff`, which refreshes the index.
    raw = _names(_answer(folder, "diff-index", "-z", "--no-renames", "--ignore-submodules", commit, "--", *_SOURCES))
    new = _names(_answer(folder, "ls-files", "-z", "--full-name", "--others", "--exclude-standard", "--", *_SOURCES))
    modes = {name: None if line[1:7] == "000000" else line[1:7] for line, name in zip(raw[::2], raw[1::2], strict=True)}
    return {posixpath.relpath("/" + name, here): mode for name, mode in (dict.fromkeys(new) | modes).items()}


def _answer(folder: Path, *arguments: str) -> bytes | None:
    """None where git has none, or is not there."""
    try:
        done = _git(folder, *arguments)
    except SteelyardError:
        return None
    return None if done.returncode else done.stdout


def _names(listed: bytes | None) -> list[str]:
    return os.fsdecode(listed or b"").split("\0")[:-1]


@dataclass(frozen=True)
class Snapshot:
    """The repository as it is at a ref. The ref is resolved once, so all files come from one commit."""

    folder: Path
    ref: str
    commit: str
    prefix: str
    """The folder's path from the top of the repository."""

    def covers(self, path: Path) -> bool:
        """Whether the path is inside the repository."""
        return self._place(path).split("/")[0] != ".."

    def name(self, path: Path) -> str:
        """The file as git would name it, such as `origin/main:evals/baseline.json`."""
        return f"{self.ref}:{self._place(path)}"

    def read(self, path: Path) -> str | None:
        """The text that this path of the work tree has at the ref; None if it has no such file."""
        if not self.covers(path):
            raise SteelyardError(f"{path} is outside the git repository, so {self.ref} cannot hold it. Move it inside.")
        request = os.fsencode(f"{self.commit}:{self._place(path)}\n")
        done = _git(self.folder, "cat-file", "--batch", "--follow-symlinks", stdin=request)
        if done.returncode:
            raise SteelyardError(f"git cannot read {self.name(path)}: {_complaint(done)}")
        header, _, content = done.stdout.partition(b"\n")
        if not re.fullmatch(rb"[0-9a-f]+ blob \d+", header):
            return None
        with reading(Path(self.name(path))):
            return content.removesuffix(b"\n").decode("utf-8-sig").replace("\r\n", "\n")

    def fork(self) -> "Snapshot | None":
        """The newest commit of the ref that the checkout has too. None where a shallow clone does not reach it."""
        found = _git(self.folder, "merge-base", "HEAD", self.commit)
        commit = found.stdout.decode().strip()
        return None if found.returncode else Snapshot(self.folder, commit[:12], commit, self.prefix)

    def _place(self, path: Path) -> str:
        # By name alone: links in the work tree are the branch's, and must not choose what is read from the ref.
        return posixpath.normpath(self.prefix + Path(os.path.relpath(path, self.folder)).as_posix())


def snapshot(folder: Path, ref: str) -> Snapshot:
    """The repository that holds the folder, at a branch, tag or commit."""
    if not ref.strip():
        raise SteelyardError("--baseline-ref is empty. Name a branch, tag or commit, such as origin/main.")
    inside = _git(folder, "rev-parse", "--show-prefix")
    if inside.returncode:
        raise SteelyardError(f"--baseline-ref needs a git repository, and in {folder} git says: {_complaint(inside)}")
    found = _git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    if found.returncode or not re.fullmatch(rb"[0-9a-f]+", commit := found.stdout.strip()):
        branch = ref.removeprefix("origin/") if re.fullmatch(r"\w[\w./-]*", ref) else "main"
        raise SteelyardError(
            f"git knows no branch, tag or commit {ref!r} here. CI often clones only the commit under test; fetch the "
            f"branch with `git fetch --depth=1 origin +{branch}:refs/remotes/origin/{branch}` "
            f"and pass `--baseline-ref origin/{branch}`."
        )
    return Snapshot(folder, ref, commit.decode(), os.fsdecode(inside.stdout).rstrip("\n"))


def _git(
    folder: Path, *arguments: str, stdin: bytes = b"", seconds: float = _READ_SECONDS
) -> subprocess.CompletedProcess[bytes]:
    env = {name: value for name, value in os.environ.items() if name not in _SET_IN_HOOKS}
    env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
    command = ["git", "-C", str(folder), *arguments]
    try:
        return subprocess.run(command, input=stdin, capture_output=True, env=env, timeout=seconds)
    except subprocess.TimeoutExpired as error:
        raise SteelyardError(f"`git {arguments[0]}` gave no answer in {seconds:g} seconds.") from error
    except (OSError, ValueError) as error:
        raise SteelyardError(f"--baseline-ref needs git, which cannot be started ({error}). Install it.") from error


def _complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return " ".join(done.stderr.decode(errors="replace").split())
