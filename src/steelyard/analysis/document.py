"""The result document: every figure of a run, and the decision. Reports show it and compute nothing."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from steelyard.analysis.calibration.note import CalibrationNote
from steelyard.analysis.labels import LabelFigures
from steelyard.analysis.scores.summary import ScoreSummary
from steelyard.analysis.spending import Latency, PerSample
from steelyard.core.change import Change
from steelyard.core.errors import SteelyardError
from steelyard.core.options import adapter
from steelyard.core.run import ReplayTest, RunWarning, Scope, Usage
from steelyard.core.setup import Part

FORMAT = 1
SYSTEM_ERRORS = "system.errors"
OWN_CHECKS = "cases.checks"
MEAN_ERROR = "score.mae"
AMOUNTS = (MEAN_ERROR, "system.cost", "system.latency")
"""The built-in measures whose figures are in units of their own. The other built-in ones are rates."""
NOT_CALLED = "The system was not called: every answer was replayed from the cache."

Decision = Literal["pass", "no_baseline", "inconclusive", "regression", "failed", "invalid", "needs_approval"]
Outcome = Literal["regression", "inconclusive", "within_noise", "within_tolerance", "better", "same"]
Interval = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Tally:
    """Counts are of samples. The rate and its 95% interval take the case as the unit."""

    passed: int
    failed: int
    errors: int
    skipped: int
    rate: float | None
    interval: Interval | None
    """Of the mean where there is one, and otherwise of the rate."""
    cases: int
    """Cases with at least one sample that passed, failed or gave a number."""
    mean: float | None = None
    """Of a check that gives numbers: the mean over cases of each case's mean."""
    measured: int = 0
    """The samples that gave a number, whether or not they also passed or failed."""
    rate_interval: Interval | None = None
    """Where there is a mean as well as a rate."""


@dataclass(frozen=True, kw_only=True)
class CheckResult(LabelFigures, Tally):
    tags: dict[str, Tally]
    advisory: bool = False
    judge: bool = False
    errors_counted_as_failed: int = 0
    flaky: list[str] = field(default_factory=list)
    """Cases that both passed and failed."""
    flaky_share: float | None = None
    """Among the cases that were scored more than once; None if there are none."""
    all_pass_rate: float | None = None
    """The share of cases that passed on every repeat."""
    pass_k: list[float] | None = None
    """For k from 1: the chance that k samples of a case all pass, averaged over cases. None without repeats."""
    calibration: CalibrationNote | None = None
    """Of a judge that has been measured against labels."""
    faults: dict[str, int] = field(default_factory=dict)
    """Of a field: its failed samples by kind, such as `missing`, the commonest first."""


@dataclass(frozen=True, kw_only=True)
class Difference:
    """One rate or mean beside the baseline's, on the cases that both runs share."""

    check: str
    """A check's name, or `score.exact`, `score.mae`, `NAME.errors`, `cases.checks`, `system.cost`, ..."""
    tag: str | None
    baseline: float
    current: float
    p: float | None
    """None where no test was needed."""
    outcome: Outcome
    """`within_noise` is a gain, or a tag's drop, that chance could explain."""
    cases: int = 0
    interval: Interval | None = None
    """Of `current - baseline`."""
    broke: list[str] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    """Like `broke`, the largest moves first, and without holdout cases."""
    explanation: str = ""
    worse: bool = False
    """Whether it moved the harmful way, which for errors, cost, latency, over- and underscoring is up."""
    advisory: bool = False
    """Weighed like the others, but never among the document's `regressions`."""
    of_mean: bool = False
    """It compares the mean of a check's numbers. That check's pass rate, if it has one, is `NAME.rate`."""
    flaky: list[str] = field(default_factory=list)
    """Under `repeats: auto`, the cases whose move the samples do not bear out, and so not in `broke` or `fixed`."""
    broke_in_holdout: int = 0
    """How many holdout cases `broke` leaves out."""

    @property
    def is_rate(self) -> bool:
        return not self.of_mean and self.check not in AMOUNTS


@dataclass(frozen=True, kw_only=True)
class CaseVerdict:
    """What became of a case that differs from the baseline on one check."""

    id: str
    check: str
    verdict: Literal["broke", "fixed", "flaky", "unconfirmed"]
    """`unconfirmed` mostly differs, but the samples of the two runs are too few to rule out flakiness."""
    counts: str
    """Such as "4 of 4, now 0 of 16"."""
    drop: float
    """Of its share of passes, or of its mean. It is negative for a gain."""
    of_mean: bool = False
    advisory: bool = False


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """How `repeats: auto` chose its samples, and what they showed of single cases. Holdout cases are left out."""

    every_case: int
    """The samples that every case got. Rates and intervals come from these alone."""
    most: int
    cases: list[CaseVerdict]
    """Those that broke come first, the largest fall first."""
    further: dict[str, str]
    """For each case that got more samples, why."""
    smallest_visible_cases: dict[str, int | None]
    """By check, the fewest cases that must break to turn the run red; None where no number would."""
    note: str | None = None
    """What a baseline with more samples would add."""


@dataclass(frozen=True, kw_only=True)
class Obstacle:
    """A hard rule that the run broke, or a reason why it cannot be believed or needs approval."""

    decision: Literal["failed", "invalid", "needs_approval"]
    code: str
    message: str
    check: str | None = None
    cases: list[str] = field(default_factory=list)
    is_harm: bool = False
    """Whether it says that cases did worse than in the baseline, and not that a rule was broken or changed."""


@dataclass(frozen=True, kw_only=True)
class Edits:
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class NewCases:
    """The cases that were run, and that the baseline has no result for."""

    cases: int = 0
    failing: int = 0
    """Those with a repeat that failed a gating check, got the wrong score or ended in an error."""
    ids: list[str] = field(default_factory=list)
    """Of the failing ones, without holdout cases."""
    clearly_worse: bool = False
    """They are over a fifth of the run and do clearly worse than the rest, which makes it inconclusive."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """How the run stands to its baseline."""

    run_id: str
    hash: str
    baseline_id: str | None = None
    approved_by: str | None = None
    approved_at: str | None = None
    reason: str | None = None
    shared_cases: int
    cases: Edits
    checks: Edits
    changes: dict[Part, list[str]]
    """For each part in `changed`, the pieces that differ."""
    differences: list[Difference]
    smallest_visible_drop: dict[str, float | None]
    """By check; None where this suite could show no drop at all."""
    smallest_visible_shift: dict[str, float | None] = field(default_factory=dict)
    """The same for each measure's mean, in its own units."""
    disagreements: list[str] = field(default_factory=list)
    """The cases on which the runs have no score, or for some check no verdict, in common."""
    fixed: dict[str, list[str]] = field(default_factory=dict)
    """By rate, the cases that failed and now pass, where flakiness cannot explain it. The holdout is left out."""
    new_cases: NewCases = field(default_factory=NewCases)
    moved: str | None = None
    """Who moved the baseline on this branch, why, and what dropped. Reports open with it."""
    details: list[Change] = field(default_factory=list)
    """How the system's settings, prompts and files differ, as far as both versions are known."""
    latency: Latency | None = None
    per_sample: PerSample | None = None
    """Like `latency`, the baseline's own, on the cases that were run now."""


@dataclass(frozen=True, kw_only=True)
class Document:
    format: int = FORMAT
    run_id: str
    hash: str
    suite: str
    decision: Decision
    exit_code: int
    summary: str
    """The decision in a sentence."""
    cases: int
    """Those that were run."""
    samples: int
    system_errors: int
    skipped_cases: dict[str, str]
    checks: dict[str, CheckResult]
    score: ScoreSummary | None = None
    regressions: list[Difference]
    inconclusive: list[Difference]
    obstacles: list[Obstacle]
    comparison: Comparison | None
    models: dict[str, dict[str, int]]
    usage: dict[str, Usage]
    """`system` and `judge`, as in `models`."""
    replayed_samples: int
    changed: list[Part]
    warnings: list[RunWarning]
    """The most important first."""
    scope: Scope
    started: str
    seconds: float | None
    commit: str | None
    label: str | None = None
    latency: Latency | None = None
    per_sample: PerSample | None = None
    sampling: Sampling | None = None
    """None for fixed repeats."""
    caveats: list[str] = field(default_factory=list)
    """Sentences of the summary that limit the decision, such as that the run is only a shard."""
    settle_with: str | None = None
    """The command that takes more samples, where those could settle a doubt."""
    replay_test: ReplayTest = field(default_factory=ReplayTest)

    @property
    def system_was_not_called(self) -> bool:
        return self.replayed_samples == self.samples > 0 and not self.replay_test.answers


def exit_code_of(decision: Decision, *, unsure_fails: bool) -> int:
    """`unsure_fails` says that an inconclusive result is to block."""
    codes = {"regression": 1, "failed": 1, "invalid": 3, "needs_approval": 3, "inconclusive": int(unsure_fails)}
    return codes.get(decision, 0)


def unused_name(name: str, checks: Collection[str]) -> str:
    """A name for one of the gate's own measures that no check has taken."""
    while name in checks:
        name += "_"
    return name


def errors_of(check: str, checks: Collection[str]) -> str:
    """The name under which a check's errors are gated."""
    return unused_name(f"{check}.errors", checks)


def rate_of(check: str, checks: Collection[str]) -> str:
    """The name under which the pass rate of a check that also gives numbers is gated."""
    return unused_name(f"{check}.rate", checks)


def people_of(check: str, checks: Collection[str]) -> str:
    """The name under which people's labels on a judge's criterion are gated."""
    return unused_name(f"{check}.people", checks)


def seen_by_people(document: Document) -> dict[str, Difference]:
    """By judge, the falls that people's labels show, if the decision rests on no other drop."""
    judges = {people_of(name, document.checks): name for name, check in document.checks.items() if check.judge}
    drops = document.regressions or document.inconclusive
    return {judges[each.check]: each for each in drops} if all(each.check in judges for each in drops) else {}


def to_json(document: Document) -> dict[str, Any]:
    fields: dict[str, Any] = to_jsonable_python(document, inf_nan_mode="null")
    if document.score is None:
        del fields["score"]
    elif document.score.markers is None:
        del fields["score"]["markers"]
    for warning in fields["warnings"]:
        for key in ("group", "quiet"):
            if not warning[key]:
                del warning[key]
    for section, key in (
        (fields, "label"),
        (fields, "sampling"),
        (fields["scope"], "cases"),
        (fields, "caveats"),
        (fields, "settle_with"),
    ):
        if not section[key]:
            del section[key]
    for section in filter(None, (fields, fields["comparison"])):
        for key in ("latency", "per_sample"):
            if section[key] is None:
                del section[key]
    if document.comparison and not document.comparison.smallest_visible_shift:
        del fields["comparison"]["smallest_visible_shift"]
    # Only checks that give numbers have the fields for them.
    for check in fields["checks"].values():
        for tally in (check, *check["tags"].values()) if check["mean"] is None else ():
            del tally["mean"], tally["measured"], tally["rate_interval"]
        for key in vars(LabelFigures()) if check["labels"] is None else ():
            del check[key]
        if not check["faults"]:
            del check["faults"]
    compared = fields["comparison"]["differences"] if document.comparison else []
    for difference in (*fields["regressions"], *fields["inconclusive"], *compared):
        if not document.sampling:
            del difference["flaky"]
        for key in ("of_mean", "broke_in_holdout"):
            if not difference[key]:
                del difference[key]
    return fields


def from_json(fields: dict[str, Any]) -> Document:
    """Keys that this release does not know are passed over: a later one may add some within the same format."""
    if isinstance(found := fields.get("format"), int) and found > FORMAT:
        raise SteelyardError(
            f"this result document has format {found}, and this release reads up to {FORMAT}. Upgrade Steelyard."
        )
    try:
        document: Document = adapter(Document).validate_python(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise SteelyardError(f"this is not a Steelyard result document: `{place}`: {first['msg']}.") from None
    return document
