"""Judging an agent's evidence, with no code run and no network."""

import os
from collections.abc import Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from steelyard.api.evaluate import evaluate
from steelyard.api.gate import Gating
from steelyard.api.result import Result
from steelyard.config.suite_file import SuiteLike
from steelyard.core.errors import SteelyardError
from steelyard.core.run import Run
from steelyard.datasets.rows import find_files
from steelyard.datasets.source import CaseSource
from steelyard.files.text import require_file
from steelyard.files.validation import explain
from steelyard.files.workspace import Workspace
from steelyard.lab.confinement import refuse_linked_store
from steelyard.lab.run import Evidence
from steelyard.lab.suite import LabSuite, load_lab_suite
from steelyard.runner.options import RunOptions
from steelyard.store.database import Database

PathLike = str | os.PathLike[str]


def run_lab(
    suite: SuiteLike = ".",
    *,
    outputs: PathLike,
    workspace: PathLike | None = None,
    baseline: PathLike | None = None,
    baseline_ref: str | None = None,
    require_baseline: bool = False,
    advance_baseline: bool = False,
) -> Result:
    """What `steelyard lab run` does, but for its audit hook, which could never be taken off your process again.

    A red result is returned like any other; what would exit 2 raises SteelyardError.
    """
    return Lab.open(
        suite,
        workspace,
        outputs=outputs,
        baseline=baseline,
        baseline_ref=baseline_ref,
        require_baseline=require_baseline,
        advance_baseline=advance_baseline,
    ).judge()


@dataclass(frozen=True)
class Lab:
    """A lab run in two steps, so that the command can put its audit hook between them."""

    loaded: LabSuite
    evidence: Path
    workspace: Path
    gating: Gating

    @classmethod
    def open(cls, suite: SuiteLike, workspace: PathLike | None, **options: object) -> "Lab":
        """Reads the suite file and the baseline. Only this step may start a program: git or ssh-keygen."""
        loaded = load_lab_suite(suite)
        try:
            asked = RunOptions.model_validate(options)
        except ValidationError as error:
            raise SteelyardError(" ".join(message for _, message in explain(error, RunOptions))) from None
        if asked.outputs is None:
            raise SteelyardError("the lab needs the evidence to judge: give --outputs FILE.")
        folder = loaded.workspace(None if workspace is None else Path(workspace).absolute())
        refuse_linked_store(loaded.home.folder)
        if (baseline := asked.baseline or loaded.home.baseline).exists():
            require_file(baseline)  # a pipe would never end
        return cls(loaded, asked.outputs, folder, Gating.open(loaded.home, asked))

    def files_read(self) -> list[Path | None]:
        """Those that no report may overwrite."""
        suite, home = self.loaded.suite, self.loaded.home
        cases = find_files(suite.cases, suite.folder) if isinstance(suite.cases, CaseSource) else []
        return [home.file, home.baseline, self.gating.path, self.evidence, *cases]

    def judge(self) -> Result:
        plan = self.loaded.plan()
        evidence = Evidence(self.evidence, Workspace(self.workspace), self.gating.held_to)
        with Database(plan.home.folder) as database:
            return self.gating.conclude(database, _without_event_loop(evaluate(plan, evidence, database)), plan)


def _without_event_loop(work: Coroutine[Any, Any, Run]) -> Run:
    """The result of a coroutine that never waits. An event loop would open a pair of sockets, which the lab may not."""
    try:
        work.send(None)
    except StopIteration as finished:
        run: Run = finished.value
        return run
    raise RuntimeError("the lab tried to wait for something")
