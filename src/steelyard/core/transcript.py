"""The texts behind a run's figures."""

from dataclasses import dataclass, field

from steelyard.core.calls import Call
from steelyard.core.case import Case
from steelyard.core.output import Output
from steelyard.core.verdict import Verdict


@dataclass(frozen=True)
class Attempt:
    """One repeat of one case in full: what the system gave, and what each check said of it."""

    repeat: int
    output: Output
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    system_calls: list[Call] = field(default_factory=list)
    judge_calls: dict[str, list[Call]] = field(default_factory=dict)
    replayed: bool = False


@dataclass(frozen=True)
class Transcript:
    """A case with its attempts, as the store gives them back: secrets are masked."""

    case: Case
    attempts: list[Attempt]
