"""When `--sample` or `--judge-sample` has not seen enough to speak for the suite, and which cases it takes next."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from steelyard.analysis.assess import assess
from steelyard.analysis.document import Difference, Document, Obstacle
from steelyard.analysis.gate.cases import CaseMoves, Moves
from steelyard.analysis.gate.flaky_judges import with_steady_judges
from steelyard.analysis.gate.next_samples import limit_at_risk
from steelyard.analysis.measures import EPSILON
from steelyard.analysis.references import Reference, References
from steelyard.core.case import Case
from steelyard.core.run import Run, Sample
from steelyard.stats.significance import LOPSIDED

_FLOORS = {"min_rate", "min_mean", "max_mean"}
_FINAL = {
    "critical_failed",
    "critical_error",
    "lasting_error",
    "model_mismatch",
    "cannot_fail",
    "judge_uncalibrated",
    "calibration_stale",
}
"""The obstacles that no further case could lift."""


def cases_to_add(
    run: Run, references: Sequence[Reference], reserve: Sequence[Case], unseen: Sequence[Case], step: int
) -> list[Case]:
    """Choose the cases of `reserve` that join the run next. None do once its decision can stand for the suite's.

    `unseen` is all that the run lacks of the suite: the reserve, and what other shards take. `step` is how many
    cases to add where nothing says which.
    """
    document = assess(run, References(references))
    if _cannot_be_believed(run, document, len(unseen)):
        return []
    if _misses_a_floor(run, document):
        return list(reserve)
    broken = _broken_cases(run, references)
    tags = {tag for case in run.measured if case.id in broken for tag in case.slices}
    if alike := [case for case in reserve if not tags.isdisjoint(case.slices)]:
        return alike
    if _stays_red(run, document, unseen) or not (broken or _in_doubt(run, document)):
        return []
    return list(reserve[:step])


def judges_only(run: Run) -> Run:
    """Make every check but the judges advisory: where only judging is left to do, no other result can change."""
    checks = {name: check if check.judge else replace(check, advisory=True) for name, check in run.setup.checks.items()}
    return replace(run, setup=replace(run.setup, checks=checks))


def _cannot_be_believed(run: Run, document: Document, unseen: int) -> bool:
    """Whether the run is invalid, and has too many errors even if all the other cases have none."""

    def has_error(sample: Sample) -> bool:
        verdicts = sample.verdicts.items()
        return sample.system_error or any(said == "error" and not run.checks[name].advisory for name, said in verdicts)

    errors = sum(fmean(map(has_error, case.samples)) for case in run.even.measured)
    return document.decision == "invalid" and errors > run.setup.gate.max_error_rate * (len(run.measured) + unseen)


def _misses_a_floor(run: Run, document: Document) -> bool:
    """Whether the run misses a floor or a ceiling that the whole suite might meet."""
    return any(each.code in _FLOORS and not _is_final(run, document, each) for each in document.obstacles)


def _is_final(run: Run, document: Document, obstacle: Obstacle) -> bool:
    if obstacle.code == "min_rate" and obstacle.check:
        return run.checks[obstacle.check].min_rate == 1 and document.checks[obstacle.check].failed > 0
    return obstacle.code in _FINAL


def _broken_cases(run: Run, references: Sequence[Reference]) -> set[str]:
    run, references, _ = with_steady_judges(run, references)
    return {id for each in references for moves in CaseMoves(each.run, run).gating for id in _broken(moves)}


def _broken(moves: Moves) -> set[str]:
    """The cases that broke, and those that fell on too few samples to tell, unless others rose as noise makes them."""
    pairs, is_rate = moves.paired.pairs, moves.paired.is_rate
    risen = [id for id in moves.better.suspects if not is_rate or pairs[id].drop < -0.5]
    return moves.fallen if len(moves.fallen) >= LOPSIDED * len(risen) else moves.broke


def _stays_red(run: Run, document: Document, unseen: Sequence[Case]) -> bool:
    """Whether the run would be red even if every other case did as well as in the baseline."""

    def outlasts(drop: Difference) -> bool:
        others = sum(drop.tag is None or drop.tag in case.slices for case in unseen)
        diluted = abs(drop.current - drop.baseline) * drop.cases / (drop.cases + others) if others else None
        return diluted is None or (drop.is_rate and diluted > run.setup.gate.tolerance + EPSILON)

    final = any(_is_final(run, document, obstacle) for obstacle in document.obstacles)
    return final or any(map(outlasts, document.regressions))


def _in_doubt(run: Run, document: Document) -> bool:
    """Whether more cases could change the decision. An edit to the suite needs approval however many are run."""
    rules = any(each.decision != "needs_approval" or each.code == "check_skipped" for each in document.obstacles)
    drops = document.regressions or document.inconclusive or document.decision == "inconclusive"
    return bool(rules or drops) or limit_at_risk(run, document)
