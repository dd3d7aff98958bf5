"""Which warnings are news: a summary shows those that are new since the baseline, or that bear on the decision."""

from collections.abc import Sequence
from dataclasses import replace

from steelyard.analysis.changes import OF_THE_SYSTEM
from steelyard.analysis.scores.metrics import METRICS
from steelyard.analysis.scores.summary import summarise_scores
from steelyard.analysis.warnings import dataset, mistakes
from steelyard.analysis.warnings.figures import LEVEL, RunFigures
from steelyard.core.run import Run, RunWarning
from steelyard.stats.imbalance import excess_p

_OF_A_GRADER = {
    "no_better_than_constant": dataset.no_better_than_constant,
    "one_sided_errors": mistakes.one_sided_errors,
    "stable_error": mistakes.stable_error,
}
"""Rules that read one run alone, and so can be asked of the baseline."""


def with_quiet_marked(warnings: Sequence[RunWarning], figures: RunFigures, *, passed: bool) -> list[RunWarning]:
    def quiet(warning: RunWarning) -> bool:
        if figures.reference is None or warning.code in figures.run.setup.warnings.fatal:
            return False
        if warning.code == "small_slice":
            known = warning in dataset.small_slice(replace(figures, run=figures.reference))
            return known and not any(each.tag and each.cases < dataset.SMALL_SLICE for each in figures.regressions)
        if warning.code == "within_noise" or warning.quiet:  # a rule marks its own weak finding
            return passed and not figures.changed
        if warning.code == "model_unreported":
            return passed and not figures.changed and _names_models(figures.run) == _names_models(figures.reference)
        if warning.code == "no_better_than_constant" and set(figures.changed) & set(OF_THE_SYSTEM):
            return False  # these cases would pass a change that only guesses
        return passed and warning in lasting

    lasting = _lasting_faults({warning.code for warning in warnings}, figures)
    return [replace(warning, quiet=quiet(warning)) for warning in warnings]


def _names_models(run: Run) -> str:
    """How many of the system's calls said which model answered."""
    named = sum(run.system_usage.models.values())
    return "none" if not named else "some" if named < run.system_usage.calls else "all"


def _lasting_faults(codes: set[str], now: RunFigures) -> list[RunWarning]:
    """The warnings about a grader's scores that hold for the baseline too."""
    rules = [rule for code, rule in _OF_A_GRADER.items() if code in codes]
    if not (rules and now.score and now.reference and (score := summarise_scores(now.reference))):
        return []
    before = RunFigures(now.reference, None, {}, score, 0, None, [])
    earlier = {_fault(each, before) for rule in rules for each in rule(before)}
    of_checks = [each for rule in rules for each in rule(replace(now, score=None))]
    return [
        each
        for rule in rules
        for each in rule(now)
        if each not in of_checks
        and (_were_missed(each.cases, before) if each.code == "stable_error" else _fault(each, now) in earlier)
    ]


def _fault(warning: RunWarning, figures: RunFigures) -> tuple[str, str | None, str | None]:
    """A grader that was lenient and is now strict has a new fault."""
    assert figures.score
    metrics = figures.score if warning.group is None else figures.score.groups[warning.group]
    return warning.code, warning.group, mistakes.heavy_side(metrics) if warning.code == "one_sided_errors" else None


def _were_missed(stable: list[str], before: RunFigures) -> bool:
    """Hard cases take turns at being wrong on every repeat, so it is enough that the baseline missed them at all."""
    assert before.score
    missed = {case.id for case in before.scored if METRICS["exact"].of_case(case) < 1}
    return len(set(stable) - missed) < 2 and excess_p(len(stable), len(before.score.stable_errors)) >= LEVEL
