"""How a run's judges stand to their calibrations, and to people's labels on its outputs."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import astuple, dataclass, field, replace
from typing import Any

from steelyard.analysis.calibration.note import CalibrationNote, Confusion
from steelyard.analysis.calibration.people import RunLabels, system_models
from steelyard.analysis.document import CheckResult, Obstacle
from steelyard.core.run import Run, RunWarning, Usage
from steelyard.core.words import some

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
    labels: list[str] = field(default_factory=list)
    """The files that it was measured on, from the suite's folder."""


class CalibratedJudges:
    """The judges that gave a verdict in a run, each beside its calibration if it has one."""

    def __init__(self, run: Run, calibrations: Mapping[str, Calibration], labels: Mapping[str, RunLabels]) -> None:
        self._run, self._labels = run, labels
        self._hashes = _judges_heard(run)
        self._calibrations = {name: calibrations[name] for name in self._hashes if name in calibrations}
        self._stale = {name: why for name in self._calibrations if (why := self._why_stale(name))}

    def warnings(self) -> list[RunWarning]:
        unread = dict.fromkeys(fault for labels in self._labels.values() for fault in labels.faults)
        advice = "Labels that cannot be read count neither in the corrected rate nor in a spot check."
        return [
            *self._concerns(list(self._hashes)),
            *self._other_systems(),
            *(RunWarning("labels_unread", f"{fault} {advice}") for fault in list(unread)[:1]),
        ]

    def obstacles(self) -> list[Obstacle]:
        setup = self._run.setup
        required = [name for name in self._hashes if setup.gate.require_calibration and not setup.checks[name].advisory]
        return [
            Obstacle(decision="invalid", code=each.code, message=f"`gate.require_calibration` is set. {each.message}")
            for each in self._concerns(required)
        ]

    def noted(self, checks: dict[str, CheckResult]) -> dict[str, CheckResult]:
        """The checks, each calibrated judge with its note."""
        notes = {name: self._note(name) for name in self._calibrations}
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

    def _other_systems(self) -> Iterator[RunWarning]:
        """Offer a spot check where a gating judge was measured on another model's outputs."""
        gating = [name for name in self._calibrations if not self._run.setup.checks[name].advisory]
        if moved := [name for name in gating if name in self._labels and self._labels[name].other_models]:
            labels = self._labels[moved[0]]
            against = f" --against {labels.to_compare_with}" if labels.to_compare_with else ""
            yield RunWarning(
                "judge_unchecked",
                f"The system's model is now {some(system_models(self._run))}, but {some(moved)} "
                f"{'was' if len(moved) == 1 else 'were'} measured on {some(labels.other_models)}, and may miss new "
                f"mistakes. Spot check it: `steelyard label --check {shlex.quote(moved[0])}{against}`.",
            )

    def _why_stale(self, name: str) -> str | None:
        calibration = self._calibrations[name]
        if self._hashes[name] != {calibration.judge}:
            return _EDITED
        others = sorted(self._run.judge_usage.get(name, Usage()).models.keys() - set(calibration.models))
        if others and calibration.models:
            return f"it measured {some(calibration.models)}, and {some(others)} answered now"
        return None

    def _note(self, name: str) -> CalibrationNote:
        from steelyard.analysis.calibration.agreement import figures_of, model_labelled, provenance  # slow to import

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
        found = self._labels[name].rate if name in self._labels and not note.stale else None
        if found is None:
            return replace(note, not_corrected=self._stale.get(name, "none of this run's outputs is labelled"))
        return replace(note, corrected_rate=found.mean, corrected_interval=found.interval)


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
