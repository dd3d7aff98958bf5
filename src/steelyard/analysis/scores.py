"""Metrics for systems that give scores."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ScoreSummary:
    n: int
    errors: int
