"""A suite's pipeline for GitHub Actions or GitLab CI: writing it, and seeing when the suite has outgrown it."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import distribution
from itertools import takewhile
from pathlib import Path
from typing import ClassVar, Literal

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from steelyard.baselines.git import content, tracked
from steelyard.config.home import SUITE_FILE
from steelyard.core.errors import SteelyardError
from steelyard.core.hashes import short_digest
from steelyard.core.words import some
from steelyard.files.text import read_text, write_text
from steelyard.scaffold.app import OLDEST_PYTHON, App
from steelyard.scaffold.gitlab import MAIN_FILE, OWN_JOB, Host, keys_in
from steelyard.scaffold.needs import Needs, needs_of

Service = Literal["github", "gitlab"]

_OPENING = "# Written by `steelyard init"
_CLOSING = "# End of what `steelyard init` wrote. Checksum: "
_BLOCK = re.compile(rf"(?P<body>{re.escape(_OPENING)}.*?)(?:{re.escape(_CLOSING)}(?P<sum>\w+)\n?|\Z)", re.DOTALL)
_FILTER = "# The suite's own files."
_MOST_WATCHED = 100
_ALL = "every file"
_DEFAULT_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")


@dataclass(frozen=True)
class Recipe:
    service: Service
    top: Path
    """The repository's folder, where the jobs run."""
    suite: Path
    """The suite file, from the top."""
    _TEMPLATE: ClassVar[str] = "{}.yml.jinja"

    @classmethod
    def of(cls, service: Service, suite_file: Path) -> "Recipe":
        """The suite need not exist yet."""
        suite_file, here = _tidy(suite_file), Path.cwd()
        repositories = (folder for folder in suite_file.parents if (folder / ".git").exists())
        top = next(repositories, here if suite_file.is_relative_to(here) else suite_file.parent)
        return cls(service, top, suite_file.relative_to(top))

    @property
    def name(self) -> str:
        """Differs for each suite of a repository."""
        parts = self.suite.parent if self.suite.stem == Path(SUITE_FILE).stem else self.suite.with_suffix("")
        return "-".join(["steelyard", *re.findall(r"\w+", str(parts))])

    @cached_property
    def path(self) -> Path:
        if self.service == "github":
            return self.top / ".github" / "workflows" / f"{self.name}.yml"
        main = self.top / MAIN_FILE
        is_own = not os.path.lexists(main) or (main.is_file() and f"\n{self.name}-nightly:" in read_text(main))
        return main if is_own else self.top / ".gitlab" / f"{self.name}.yml"

    @property
    def renewal(self) -> str:
        """The command that writes it anew."""
        return f"steelyard init {shlex.quote(os.path.relpath(self.top / self.suite))} --ci {self.service} --renew"

    def refuse_if_unwritable(self, *, renew: bool) -> None:
        if "$" in str(self.suite) or not str(self.suite).isprintable():
            raise SteelyardError(f"CI would read part of the path {str(self.suite)!r} as a command. Rename it.")
        if not os.path.lexists(self.path):
            return
        taken, block = os.path.relpath(self.path), _BLOCK.search(self._written)
        if not block:
            raise SteelyardError(f"{taken} is there already, and `init` did not write it. Move it aside for a new one.")
        if not renew:
            raise SteelyardError(f"{taken} is there already, so nothing was written. To renew it: {self.renewal}")
        if self.service == "gitlab" and not block["sum"] and not all(map(OWN_JOB.fullmatch, keys_in(self.path))):
            raise SteelyardError(
                f"{taken} holds your own jobs too, and nothing marks where Steelyard's end. Delete `.{self.name}` and "
                "the two jobs that extend it, and run this command again."
            )

    def write(self, *, comment: bool, batch: bool) -> list[str]:
        """Gives what the user still has to do. What stands before and after an earlier recipe is kept."""
        earlier, block = self._written, _BLOCK.search(self._written)
        steps = list(self._steps_left(is_new=not block))
        # A variable may have come from a colleague's .env, or have been added by hand.
        passed = dict.fromkeys(re.findall(r"^ {10}(\w+): \$\{\{ secrets\.\1\b", earlier, re.MULTILINE), False)
        passed.pop("STEELYARD_SOURCE", None)
        source = installed_from() or "".join(re.findall(r"STEELYARD_SOURCE:[=-](git\+[^}]+)", earlier)[:1])
        comment, batch = comment or "pull-requests: write" in earlier, batch or "waiting-for-batch" in earlier
        body = self._text(passed | self._needs.variables, source, comment=comment, batch=batch)
        if block and block["sum"] != short_digest(block["body"]):
            backups = (self.path.with_name(f"{self.path.name}.old{number or ''}") for number in range(10**6))
            write_text(backup := next(path for path in backups if not os.path.lexists(path)), earlier)
            steps.append(f"Copy your own edits, if any, from {os.path.relpath(backup)}, and delete that file.")
        before, after = (earlier[: block.start()], earlier[block.end() :]) if block else ("", "")
        write_text(self.path, f"{before}{body}{_CLOSING}{short_digest(body)}\n{after}")
        return steps

    def lacks(self) -> list[str]:
        """What the suite needs and the written pipeline does not do. Edits that make up for it count."""
        if _OPENING not in (text := self._written):
            return []
        variables = [name for name, needed in self._needs.variables.items() if needed or self.service == "github"]
        found = []
        if missing := [name for name in variables if not re.search(rf"\b{name}\b", text)]:
            found.append(f"{'pass on' if self.service == 'github' else 'ask for'} {some(missing)}")
        if unwatched := self._unwatched():
            found.append(f"watch {some(unwatched)}")
        if extras := [name for name in self._needs.extras if not re.search(rf"\[[\w,]*\b{name}\b", text)]:
            found.append(f"install Steelyard with {some(extras)}")
        if self._needs.names_repeats and "--repeats auto" in text:
            found.append("follow the suite's `repeats`")
        plain = text.replace("./", "")
        found += [f"run `{command}`" for command in self._app.commands if command.replace("./", "") not in plain]
        if self._app.python and not re.search(rf"python\S*: ?\W?{re.escape(self._app.python_version)}\b", text):
            found.append(f"use Python {self._app.python_version}")
        if self.service == "gitlab":
            if self._host.stage != "test" and not re.search(rf"stage: \W?{re.escape(self._host.stage)}", text):
                found.append(f"run in the stage {self._host.stage}")
            if self._host.merge_requests != ("merge_request_event" in _BLOCK.findall(text)[0][0]):
                found.append(
                    f"join the project's {'merge request' if self._host.merge_requests else 'branch'} pipelines"
                )
        return found

    def blind_spots(self) -> list[str]:
        """Committed files that a pull request could break without starting a run. A job's own leavings are none."""
        if not (unwatched := self._unwatched()):
            return []
        committed = {str(path) for file in tracked(self.top) for path in (file, *file.parents)}
        return [path for path in unwatched if path in committed or path == _ALL]

    def _unwatched(self) -> list[str]:
        if _FILTER not in self._written:
            return []
        # One path a line, as the shell or a service's own filter has it.
        listed = {re.sub(r"^- |/\*\*(/\*)?|['\"]| \\$", "", line.strip()) for line in self._written.splitlines()}

        def is_listed(path: Path) -> bool:
            return not listed.isdisjoint(map(str, (path, *path.parents)))

        return [path for path in self._watched or [_ALL] if not is_listed(Path(re.sub("['\"]", "", path)))]

    def _text(self, variables: dict[str, bool], source: str, *, comment: bool, batch: bool) -> str:
        # GitHub's own expressions use Jinja's usual braces.
        jinja = Environment("<%", "%>", "<<", ">>", "<#", "#>", trim_blocks=True, lstrip_blocks=True)
        jinja.undefined, jinja.keep_trailing_newline = StrictUndefined, True
        jinja.loader = FileSystemLoader(Path(__file__).parent)
        jinja.filters |= {"shell": shlex.quote, "yaml": lambda text: json.dumps(text, ensure_ascii=False)}
        jobs = jinja.get_template(self._TEMPLATE.format(self.service)).render(
            name=self.name,
            suite=f"./{self.suite.as_posix()}",
            store=(self.suite.parent / ".steelyard").as_posix(),
            watched=self._watched,
            variables=dict(sorted(variables.items())),
            app=self._app,
            host=self._host,
            source=source,
            extras=f"[{','.join(self._needs.extras)}]" if self._needs.extras else "",
            service=self.service,
            comment=comment,
            batch=batch,
        )
        return f"{_OPENING} --ci {self.service}`. With `--renew`, that command brings it up to date.\n{jobs}"

    def _steps_to_install(self) -> Iterator[str]:
        needs, source = self._needs, installed_from()
        settings = "the repository's secrets" if self.service == "github" else "the project's CI/CD variables"
        with_token = (
            f"add STEELYARD_SOURCE to {settings}, with a token that can read it: git+https://USER:TOKEN@HOST/..."
        )
        if source.startswith("git+ssh:"):
            yield f"Steelyard was installed over SSH, and the job has no SSH key. So {with_token}"
        elif source:
            yield f"The job installs Steelyard from {source}. If that repository is private, {with_token}"
        else:
            yield f"Add STEELYARD_SOURCE to {settings}: Steelyard's git URL (with a token, if private), or its path."
        for required, opening in ((True, "Add"), (False, "If CI needs them, add")):
            if names := [name for name in needs.variables if needs.variables[name] == required]:
                yield f"{opening} {', '.join(names)} to {settings}."

    def _steps_left(self, *, is_new: bool) -> Iterator[str]:
        needs, app = self._needs, self._app
        yield from self._steps_to_install()
        if self.service == "github":
            yield (
                "A pull request that lacks a secret is red. Forks get none, and Dependabot has secrets of its own: "
                "add yours there too."
            )
        if app.python and app.python < OLDEST_PYTHON:
            yield f"The repository pins Python 3.{app.python}, too old for Steelyard. The job uses a newer one."
        if not app.commands:
            yield "No pyproject.toml or requirements.txt was found. If your system needs packages, list them in one."
        if not needs.has_system:
            yield "The suite has no system: add a step that records outputs, and `--outputs FILE` to each run."
        elif needs.files is None:
            yield "It runs on every pull request, as the suite has no `system.depends_on` to say which files matter."
        if is_new:
            yield from self._gitlab_steps() if self.service == "gitlab" else [f"Make `{self.name}` a required check."]
            yield from self._baseline_steps()

    def _baseline_steps(self) -> Iterator[str]:
        name = Path(os.path.relpath(self._needs.baseline, self.top)).as_posix()
        if not self._needs.baseline.exists():
            yield "Accept a baseline and merge it: both jobs are red without one."
        elif not any(content(self.top, branch, name) for branch in _DEFAULT_BRANCHES):
            yield f"Commit {name} and merge it into the default branch: both jobs are red until it is there."

    def _gitlab_steps(self) -> Iterator[str]:
        if self.path.name != MAIN_FILE:
            yield f"Add `- local: {self.path.relative_to(self.top).as_posix()}` under `include:` in {MAIN_FILE}."
        if not self._host.merge_requests:
            yield "The project has no merge request pipelines, so each branch is compared with the default branch."
        if self._host.left_out:
            yield (
                f"Merge checks overlook {some(self._host.left_out)}, as jobs without rules run only in branch "
                "pipelines. Add `workflow: rules` for merge requests, so that all jobs run in one pipeline."
            )
        if self._host.unread:
            yield f"{MAIN_FILE} includes files from elsewhere. Check that the job's `stage` and `rules` suit them."
        yield "Add a nightly pipeline schedule on the default branch."

    @cached_property
    def _written(self) -> str:
        return read_text(self.path).replace("\r\n", "\n") if self.path.is_file() else ""

    @cached_property
    def _needs(self) -> Needs:
        needs = needs_of(self.top / self.suite)
        return replace(needs, files=needs.files and list(map(_tidy, needs.files)))

    @cached_property
    def _app(self) -> App:
        return App.find(self.top, self.top / self.suite.parent, self._needs.files or ())

    @cached_property
    def _host(self) -> Host:
        return Host.of(self.top) if self.service == "gitlab" else Host()

    @cached_property
    def _watched(self) -> list[str]:
        """Files and folders. They may hold more than the suite reads, and never less. None means every change."""
        if self._needs.files is None:
            return []
        named = [_tidy(path) for path in (*self._needs.files, *self._app.files, self.path)]
        linked = [path.resolve() for path in named]
        tops = ((self.top, named), (self.top.resolve(), linked))
        paths = {_literal(path, top) for top, each in tops for path in each if path.is_relative_to(top)}
        outermost = sorted(path.as_posix() for path in paths if paths.isdisjoint(path.parents))
        return outermost if len(outermost) <= _MOST_WATCHED and outermost != ["."] else []


def _literal(path: Path, top: Path) -> Path:
    """From the top, as far as it holds no glob and nothing that CI would read as a command."""
    special = r"\$" if path.exists() else r"[$*?\[]"
    return Path(
        *takewhile(lambda part: part.isprintable() and not re.search(special, part), path.relative_to(top).parts)
    )


def installed_from() -> str:
    """The git commit that this Steelyard was installed from, as pip takes it; empty if a CI job could not reach it.

    Its bare name will not do: it is on no package registry, where anyone could take the name.
    """
    origin = json.loads(distribution("steelyard").read_text("direct_url.json") or "{}")
    about = origin.get("vcs_info", {})
    url = re.sub(r"(?<=^https://)[^/]*@", "", origin.get("url", ""))  # a token must not be committed
    source = f"git+{url}@{about.get('commit_id')}"
    reachable = about.get("vcs") == "git" and "subdirectory" not in origin
    return source if reachable and re.fullmatch(r"git\+(?:https|ssh)://[\w.@:/~%+-]+", source) else ""


def _tidy(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))
