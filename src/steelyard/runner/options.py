"""What may be asked of one run, beyond what its suite says."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from steelyard.core.errors import SteelyardError
from steelyard.core.options import AskedRepeats, Options, Texts
from steelyard.core.run import HeldTo, Scope

Count = Annotated[int, Field(ge=1)]

MEASURING = frozenset(
    {"outputs", "repeats", "sample", "tags", "cases", "split", "only_failed", "shard", "early_stop", "cache"}
    | {"batch", "judge_sample"}
)
"""The options that decide what is measured, and how. A run that is resumed keeps them."""


class RunOptions(Options):
    """The flags of `steelyard run`, and the keywords of `steelyard.run`."""

    outputs: Path | None = None
    repeats: AskedRepeats | None = None
    sample: Count | None = None
    judge_sample: Count | None = None
    tags: Texts = []
    cases: Texts = []
    split: Literal["dev", "holdout", "all"] = "dev"
    only_failed: bool = False
    shard: tuple[int, int] | None = None
    early_stop: bool = False
    cache: bool = True
    batch: bool = False
    regrade: bool = False

    label: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    concurrency: Count | None = None
    executor: Literal["local", "ray"] = "local"
    max_cost: Annotated[float, Field(ge=0)] | None = None
    resume: bool = False
    retry_errors: bool = False
    settle: bool = False

    baseline: Path | None = None
    baseline_ref: Annotated[str, Field(min_length=1)] | None = None
    require_baseline: bool = False
    advance_baseline: bool = False

    @field_validator("outputs", "baseline")
    @classmethod
    def _from_here(cls, path: Path | None) -> Path | None:
        return path and path.absolute()

    @field_validator("shard", mode="before")
    @classmethod
    def _written_as_fraction(cls, value: object) -> object:
        if value is None:
            return None
        parts = [str(part) for part in value] if isinstance(value, tuple | list) else str(value).split("/")
        if len(parts) != 2 or not all(map(str.isdecimal, parts)) or not 1 <= int(parts[0]) <= int(parts[1]):
            raise ValueError("write it as I/N with I from 1 to N, such as 2/4")
        return parts

    @model_validator(mode="after")
    def _compatible(self) -> Self:
        if self.shard and self.early_stop:
            raise ValueError("--early-stop cannot be used with --shard: it needs to see every case before it can stop")
        if self.settle and self.resume:
            raise ValueError(
                "--settle starts from a finished run; to carry on one that was interrupted, use --resume alone"
            )
        if self.advance_baseline and self.baseline_ref:
            raise ValueError("--advance-baseline cannot move another branch's baseline; leave --baseline-ref out")
        others = {
            "--no-cache": not self.cache,
            "--outputs": self.outputs,
            "--shard": self.shard,
            "--advance-baseline": self.advance_baseline,
            "--resume, --retry-errors or --settle": self.carries_on,
        }
        if self.regrade and (other := next(filter(others.get, others), None)):
            raise ValueError(f"--regrade only grades the cached answers again, so it cannot be used with {other}")
        return self

    @property
    def carries_on(self) -> bool:
        """Whether the run starts from the samples of an earlier one."""
        return self.resume or self.retry_errors or self.settle

    def held_to(self, folder: Path) -> HeldTo:
        """The baseline options as a run keeps them. `folder` is the suite's."""
        file = os.path.relpath(self.baseline, folder) if self.baseline else None
        return HeldTo(file, self.baseline_ref, self.require_baseline)

    def following(self, earlier: HeldTo | None, folder: Path) -> Self:
        """These options, with the baseline that an earlier run was held to unless they name another."""
        if earlier is None:
            return self
        kept: dict[str, object] = {"require_baseline": self.require_baseline or earlier.required}
        if not (self.baseline or self.baseline_ref):
            if earlier.ref and self.advance_baseline:
                raise SteelyardError(
                    f"this run is held to the baseline of {earlier.ref}, which --advance-baseline cannot move. "
                    "Leave that option out, or name this branch's file with --baseline."
                )
            file = Path(os.path.normpath(folder / earlier.file)) if earlier.file else None
            kept |= {"baseline": file, "baseline_ref": earlier.ref}
        return self.model_copy(update=kept)

    def scope(self) -> Scope:
        tags, cases = tuple(sorted(self.tags)), tuple(sorted(set(self.cases)))
        return Scope(
            self.split, tags, self.sample, self.only_failed, self.shard, cases=cases, judge_sample=self.judge_sample
        )
