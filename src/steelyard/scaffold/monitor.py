"""The scheduled job that runs `monitor`. It has a file of its own, beside the suite's pipeline."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from steelyard.scaffold.gitlab import MAIN_FILE
from steelyard.scaffold.needs import Needs, needs_of
from steelyard.scaffold.recipe import Recipe


class MonitorRecipe(Recipe):
    _TEMPLATE = "monitor-{}.yml.jinja"

    @property
    def name(self) -> str:
        return f"{super().name}-monitor"

    @cached_property
    def path(self) -> Path:
        return self.top / (".github/workflows" if self.service == "github" else ".gitlab") / f"{self.name}.yml"

    @property
    def renewal(self) -> str:
        return f"{super().renewal} --monitor"

    @cached_property
    def _needs(self) -> Needs:
        """No system is called, so the job can do without any one variable. `monitor` names a judge's if it lacks it."""
        needs = needs_of(self.top / self.suite)
        return replace(needs, variables=dict.fromkeys([*needs.variables, "LOGS_TOKEN"], False))

    def _steps_left(self, *, is_new: bool) -> Iterator[str]:
        yield from self._steps_to_install()
        if not (self.top / (script := self.suite.with_name("fetch-logs.sh"))).exists():
            yield (
                f"Write {script.as_posix()}. It must put the last few weeks' logs into the folder that is its first "
                "argument, and can use LOGS_TOKEN."
            )
        if is_new and self.service == "gitlab":
            yield f"Add `- local: {self.path.relative_to(self.top).as_posix()}` under `include:` in {MAIN_FILE}."
            yield "Add a nightly pipeline schedule on the default branch, if there is none."
        yield "The job's report and its cache hold masked rows of the log. Check who can read this project's jobs."
