"""A negated judge's calibration as its labellers think of it: a pass is a good output, not a criterion that is met."""

from dataclasses import replace
from typing import TypeVar

from steelyard.analysis.calibration.note import Confusion
from steelyard.analysis.calibration.result import Agreement, CalibrationResult, Disagreement, Figure

_Measured = TypeVar("_Measured", bound=Agreement)
_OPPOSITE: dict[Figure, Figure] = {"tpr": "tnr", "tnr": "tpr", "agreement": "agreement", "kappa": "kappa"}


def as_labelled(result: CalibrationResult) -> CalibrationResult:
    if not result.negated:
        return result
    more, improvement, choice = result.more_labels, result.improvement, result.choice
    if improvement:
        before, after = _turned(improvement.figures_before), _turned(improvement.figures_after)
        improvement = replace(improvement, figures_before=before, figures_after=after)
    return replace(
        _turned(result),
        tags={tag: _turned(part) for tag, part in result.tags.items()},
        floors={_OPPOSITE[figure]: floor for figure, floor in result.floors.items()},
        more_labels=more and replace(more, figure=_OPPOSITE[more.figure]),
        disagreements=list(map(_turned_output, result.disagreements)),
        unjudged=list(map(_turned_output, result.unjudged)),
        to_settle=list(map(_turned_output, result.to_settle)),
        noted=list(map(_turned_output, result.noted)),
        holdout=result.holdout and _turned(result.holdout),
        improvement=improvement,
        choice=choice and replace(choice, variants=list(map(_turned, choice.variants))),
    )


def acronym(result: CalibrationResult, figure: Figure) -> str:
    """What `--json` and the floors call this figure of `as_labelled`."""
    return (_OPPOSITE[figure] if result.negated else figure).upper()


def _turned(measured: _Measured) -> _Measured:
    table = measured.confusion
    return replace(
        measured,
        tpr=measured.tnr,
        tnr=measured.tpr,
        intervals={_OPPOSITE[figure]: interval for figure, interval in measured.intervals.items()},
        confusion=Confusion(table.true_fail, table.false_pass, table.false_fail, table.true_pass),
    )


def _turned_output(found: Disagreement) -> Disagreement:
    return replace(
        found,
        label=not found.label,
        verdict=None if found.verdict is None else not found.verdict,
        labels=[replace(given, label=not given.label) for given in found.labels],
    )
