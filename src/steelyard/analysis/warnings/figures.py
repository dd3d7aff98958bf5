"""What the warnings' rules read: a run's figures, before the decision that a fatal warning can change."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from steelyard.analysis.document import CheckResult, Comparison, Difference
from steelyard.analysis.scores.metrics import scores_of
from steelyard.analysis.scores.summary import ScoreSummary, graded_cases
from steelyard.core.run import CaseRecord, Run
from steelyard.core.setup import Part

LEVEL = 0.05
"""A rule calls a difference clear where chance alone gives it less often than this."""


@dataclass(frozen=True)
class RunFigures:
    run: Run
    reference: Run | None
    checks: dict[str, CheckResult]
    score: ScoreSummary | None
    system_errors: int
    comparison: Comparison | None
    regressions: list[Difference]

    @property
    def changed(self) -> list[Part]:
        return list(self.comparison.changes) if self.comparison else []

    @cached_property
    def scored(self) -> list[CaseRecord]:
        """The cases that have both an expected score and a score."""
        return [case for case in graded_cases(self.run) if scores_of(case)]

    @cached_property
    def groups(self) -> dict[str, list[CaseRecord]]:
        """The scored cases by group; empty where one group is the whole run."""
        groups = defaultdict(list)
        for case in self.scored:
            if case.group is not None:
                groups[case.group].append(case)
        return {name: cases for name, cases in groups.items() if len(cases) < len(self.scored)}

    @cached_property
    def gating_checks(self) -> list[str]:
        return [name for name, check in self.run.checks.items() if not check.advisory]


def pass_shares(cases: Sequence[CaseRecord], check: str) -> list[tuple[CaseRecord, float]]:
    """Each case that the check passed or failed, with its share of passes."""
    shares = []
    for case in cases:
        verdicts = [sample.verdicts.get(check) for sample in case.samples]
        if judged := verdicts.count("pass") + verdicts.count("fail"):
            shares.append((case, verdicts.count("pass") / judged))
    return shares
