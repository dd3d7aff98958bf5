"""What is known of a judge from labels: the document of `calibrate`.

A positive is a pass of the judge's criterion, before any `negate`. A figure that the labels leave undefined is None.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from steelyard.analysis.calibration.note import Confusion
from steelyard.core.attachment import Attachment
from steelyard.core.messages import Step
from steelyard.core.output import plain_json

FORMAT = 1
LONGEST_SHOWN = 8_000
"""In the results of `calibrate` and `pairwise`, a longer text loses its middle."""

Figure = Literal["agreement", "kappa", "tpr", "tnr"]


@dataclass(frozen=True, kw_only=True)
class Agreement:
    n: int
    """Labelled outputs that got a verdict."""
    errors: int
    """Labelled outputs that got none. They are in no figure."""
    agreement: float | None
    kappa: float | None
    tpr: float | None
    """Of the outputs labelled a pass, the share that the judge passes."""
    tnr: float | None
    """Of the outputs labelled a fail, the share that the judge fails."""
    best_constant: float | None
    """The agreement of a judge that always gives the commoner label."""
    intervals: dict[Figure, tuple[float, float] | None]
    confusion: Confusion


@dataclass(frozen=True, kw_only=True)
class GivenLabel:
    by: str | None
    label: bool
    note: str | None = None
    settles: bool = False
    """It is the last word on an output on which labellers differ."""


@dataclass(frozen=True, kw_only=True)
class Disagreement:
    """An output worth a look, such as one on which judge and label differ. Secrets are masked."""

    id: str
    input: str
    output: str
    context: list[str] | None = None
    expected: str | None = None
    tags: list[str] = field(default_factory=list)
    label: bool
    verdict: bool | None
    """None for an error."""
    reason: str
    """The judge's, or the error."""
    labelled_by: str | None = None
    actions: list[str] | None = None
    transcript: list[str] = field(default_factory=list)
    labels: list[GivenLabel] = field(default_factory=list)
    """What each labeller said."""
    chat: list[Step] = field(default_factory=list)
    """The input, where it is a chat."""
    steps: list[Step] = field(default_factory=list)
    """The transcript, as a page draws it."""
    attachments: list[Attachment] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Labellers:
    """How far labellers agree with each other, on the outputs that two or more of them labelled."""

    n: int
    agreement: float
    """How often two labels of one output are the same."""
    interval: tuple[float, float]
    alpha: float | None
    """Krippendorff's, which reads like kappa."""
    judge_agreement: float | None
    """How often the judge's verdict is the same as one labeller's label, on those outputs."""


@dataclass(frozen=True, kw_only=True)
class MoreLabels:
    """What it would take to narrow the range of the less certain of TPR and TNR."""

    figure: Figure
    margin: float
    """Half the width of its range now."""
    target: float
    labels: int
    """More labels, if passes and fails keep coming in the same mix."""


@dataclass(frozen=True, kw_only=True)
class Threshold:
    """The local judge's threshold that fits the labels best. Accuracy is the mean of TPR and TNR."""

    best: float
    accuracy: float
    """Cross-validated: of thresholds chosen in the same way, on labels that had no part in the choice."""
    current_accuracy: float


@dataclass(frozen=True, kw_only=True)
class Verification:
    """What the verifier changed."""

    false_alarms_removed: float
    misses_added: float
    without: Agreement
    """The judge's figures had no fail been overturned."""


@dataclass(frozen=True, kw_only=True)
class SinceLast:
    """How the verdicts differ from those of the last calibration on this machine, by today's labels."""

    n: int
    """The outputs that both judged. The holdout is not among them."""
    fixed: list[str]
    """The id of the case of each output that the judge now gets right."""
    broke: list[str]
    same_judge: bool


@dataclass(frozen=True, kw_only=True)
class Improvement:
    """The best judge that a search found, beside the suite's, on labels that had no part in the search."""

    before: float
    after: float
    """Agreement with those labels."""
    interval: tuple[float, float]
    """Of `after - before`."""
    better: bool
    summary: str
    fixed: int
    broke: int
    held_out: int
    searched: int
    """The labels that the search learned from."""
    tried: int
    """The changes that it tried."""
    figures_before: Agreement
    figures_after: Agreement
    cost_per_1000_before: float | None
    cost_per_1000: float | None
    """In dollars, for 1,000 verdicts. None if a price is unknown."""
    diff: str
    """Of the judge's `guidance` and `examples`. Empty if no change helped."""
    written: str | None = None
    """The suite's file, if the change was written to it."""


@dataclass(frozen=True, kw_only=True)
class JudgeVariant(Agreement):
    name: str
    current: bool
    """It is the suite's judge."""
    cost_per_1000: float | None
    worse: bool
    """It is behind the best by more than chance, or gave too many errors."""


@dataclass(frozen=True, kw_only=True)
class JudgeChoice:
    recommended: str
    """The cheapest variant that cannot be told from the best."""
    best: str
    summary: str
    variants: list[JudgeVariant]
    holdout: Agreement | None
    """The recommended variant's figures on the held-out labels, which had no say in the choice."""


@dataclass(frozen=True, kw_only=True)
class CalibrationResult(Agreement):
    format: int = FORMAT
    suite: str
    check: str
    decision: Literal["pass", "failed", "invalid"]
    """`failed`: a floor was missed. `invalid`: too many errors."""
    exit_code: int
    summary: str
    """The decision in a sentence."""
    labelled_by: dict[str, int]
    """Labels by who made them; those that do not say are missing from it."""
    model_labelled: int
    """How many of the labels a model made."""
    provenance: str
    """Who labelled, in words, such as `model-labelled by some-model`."""
    tags: dict[str, Agreement]
    disagreements: list[Disagreement]
    unjudged: list[Disagreement]
    """The errors."""
    labellers: Labellers | None = None
    to_settle: list[Disagreement] = field(default_factory=list)
    """The outputs on which labellers differ."""
    noted: list[Disagreement] = field(default_factory=list)
    """The outputs on which judge and label agree, and a labeller wrote a note."""
    holdout: Agreement | None = None
    """The figures on the held-out labels alone. Those count in all other figures too, and are in no list."""
    since_last: SinceLast | None = None
    improvement: Improvement | None = None
    choice: JudgeChoice | None = None
    spent: float = 0
    """In dollars, as far as prices are known."""
    more_labels: MoreLabels | None = None
    threshold: Threshold | None = None
    negated: bool = False
    """The check has `negate`, so an output that meets the criterion is a bad one."""
    left_out: int = 0
    """Labels that were skipped, or that the judge is shown as examples."""
    recorded: int = 0
    """Verdicts that came from the labels file, with no call."""
    repeats: int = 1
    self_contradiction: float | None = None
    """Of the outputs judged more than once, the share that both passed and failed."""
    verification: Verification | None = None
    floors: dict[Figure, float] = field(default_factory=dict)
    models: dict[str, int] = field(default_factory=dict)
    """Calls by the model named in the reply."""
    file: str | None = None
    """The calibration file that was written."""
    notes: list[str] = field(default_factory=list)
    """What the reader should know, such as why no file was written."""

    def to_json(self) -> dict[str, Any]:
        return dict(plain_json(self))
