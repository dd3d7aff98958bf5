"""How a run's judges stand to their calibrations, and what their rates come to once corrected."""

from collections.abc import Iterator, Mapping
from dataclasses import astuple, dataclass, field, replace
from typing import Any

from steelyard.analysis.calibration.agreement import figures_of, model_labelled, provenance
from steelyard.analysis.calibration.result import CalibrationNote, Confusion
from steelyard.analysis.document import CheckResult, Obstacle
from steelyard.core.run import Run, RunWarning, Usage
from steelyard.core.words import some
from steelyard.stats.correction import Share, beats_chance, corrected_rate

_EDITED = "its model, prompt, criterion or examples changed"


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """What is kept of one measurement of one judge."""

    check: str
    judge: str
    """The judge's hash."""
    models: list[str]
    """Those named in its replies."""
    negated: bool = False
    """The check passes what the judge fails."""
    confusion: Confusion
    labelled_by: dict[str, int] = field(default_factory=dict)


class CalibratedJudges:
    """The judges that gave a verdict in a run, each beside its calibration if it has one."""

    def __init__(self, run: Run, calibrations: Mapping[str, Calibration]) -> None:
        self._run = run
        self._hashes = _judges_heard(run)
        self._calibrations = {name: calibrations[name] for name in self._hashes if name in calibrations}
        self._stale = {name: why for name in self._calibrations if (why := self._why_stale(name))}

    def warnings(self) -> list[RunWarning]:
        return list(self._concerns(list(self._hashes)))

    def obstacles(self) -> list[Obstacle]:
        setup = self._run.setup
        required = [name for name in self._hashes if setup.gate.require_calibration and not setup.checks[name].advisory]
        return [
            Obstacle(decision="invalid", code=each.code, message=f"`gate.require_calibration` is set. {each.message}")
            for each in self._concerns(required)
        ]

    def noted(self, checks: dict[str, CheckResult]) -> dict[str, CheckResult]:
        """The checks, each calibrated judge with its note."""
        notes = {name: self._note(name, checks[name]) for name in self._calibrations}
        return checks | {name: replace(checks[name], calibration=note) for name, note in notes.items()}

    def _concerns(self, names: list[str]) -> Iterator[RunWarning]:
        """One of each kind, however many judges there are."""
        if stale := [f"{name} ({self._stale[name]})" for name in names if name in self._stale]:
            again = any(self._stale.get(name, _EDITED) != _EDITED for name in names)
            command = f"`steelyard calibrate{' --no-cache' * again}`"
            yield RunWarning("calibration_stale", f"The calibration no longer fits {some(stale)}. Run {command} again.")
        missing = [name for name in names if name not in self._calibrations]
        varying = [name for name in missing if len(self._hashes[name]) > 1]
        advice = ["Collect labels with `steelyard label`, then run `steelyard calibrate`."] * (missing != varying)
        if varying:
            advice.append(f"A judge that differs from case to case ({some(varying)}) cannot be measured as one.")
        if missing:
            message = f"Nobody has measured how often {some(missing)} agree{'s' * (len(missing) == 1)} with people."
            yield RunWarning("judge_uncalibrated", " ".join([message, *advice]))

    def _why_stale(self, name: str) -> str | None:
        calibration = self._calibrations[name]
        if self._hashes[name] != {calibration.judge}:
            return _EDITED
        others = sorted(self._run.judge_usage.get(name, Usage()).models.keys() - set(calibration.models))
        if others and calibration.models:
            return f"it measured {some(calibration.models)}, and {some(others)} answered now"
        return None

    def _note(self, name: str, check: CheckResult) -> CalibrationNote:
        calibration = self._calibrations[name]
        n = round(sum(astuple(calibration.confusion)))
        figures: dict[str, Any] = figures_of(calibration.confusion)
        note = CalibrationNote(
            n=n,
            **figures,
            labelled_by=calibration.labelled_by,
            model_labelled=model_labelled(calibration.labelled_by),
            provenance=provenance(calibration.labelled_by, n),
            stale=name in self._stale,
        )
        found = self._stale.get(name) or _corrected(check, calibration)
        if isinstance(found, str):
            return replace(note, not_corrected=found)
        return replace(note, corrected_rate=found[0], corrected_interval=found[1])


def _judges_heard(run: Run) -> dict[str, set[str]]:
    """By name, the hashes of the judges that passed or failed something. Cases' own judges may share a name."""
    judges = {name: check for name, check in run.setup.checks.items() if check.judge}
    heard: dict[str, set[str]] = {}
    for case in run.measured if judges else ():
        for sample in case.samples:
            for name, status in sample.verdicts.items():
                if name in judges and status in ("pass", "fail"):
                    heard.setdefault(name, set()).add(case.own_checks.get(name, judges[name].hash))
    return {name: heard[name] for name in judges if name in heard}


def _corrected(check: CheckResult, calibration: Calibration) -> tuple[float, tuple[float, float]] | str:
    """The corrected rate and its interval, or why there is none."""
    true_pass, false_fail, false_pass, true_fail = astuple(calibration.confusion)
    good, bad = true_pass + false_fail, true_fail + false_pass
    if not good or not bad:
        return "the labels need both passes and fails"
    tpr, tnr = Share(true_pass / good, good), Share(true_fail / bad, bad)
    if not beats_chance(tpr, tnr):
        return "the labels show the judge no better than chance"
    if check.errors_counted_as_failed or check.rate is None:
        return "the rate counts errors as fails"
    found = corrected_rate(Share(check.rate, check.cases), *((tnr, tpr) if calibration.negated else (tpr, tnr)))
    return found or "the judge treats these outputs unlike the labelled ones; label some from this run"
