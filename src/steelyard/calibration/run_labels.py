"""The labels that a suite keeps for each of a run's judges, as the gate and `estimate` read them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from steelyard.analysis.calibration.calibrated import Calibration
from steelyard.analysis.calibration.people import RunLabels
from steelyard.analysis.references import Reference
from steelyard.calibration.answers import RunAnswers
from steelyard.calibration.labels import Label, criterion_of, default_labels, file_labels
from steelyard.calibration.matching import Matcher
from steelyard.config.home import Home
from steelyard.config.judges import JUDGES, JudgeCheck
from steelyard.config.plan import Plan
from steelyard.core.errors import Fault, SteelyardError
from steelyard.core.run import Run
from steelyard.datasets.attachments import Attacher
from steelyard.datasets.source import CaseSource
from steelyard.store.database import Database
from steelyard.store.runs import Runs

_ASKING = ("criterion", "tone", "format", "prompt", "negate")
"""The options of a judge that say which question its labels answer."""


def labels_of_run(
    run: Run, references: Sequence[Reference], suite: Plan | Home, calibrations: Mapping[str, Calibration]
) -> dict[str, RunLabels]:
    """What people said of the run's outputs, for each judge that has labels or a calibration."""
    home, found = suite.home if isinstance(suite, Plan) else suite, {}
    if not Database.exists(home.folder):
        return {}
    for name, record in run.setup.checks.items():
        if record.judge and (judge := _judge(run, name, suite)):
            faults: list[Fault] = []
            labels = kept_labels(home, *judge, calibrations.get(name), faults)
            if labels or faults or name in calibrations:
                matcher = match(home, judge[0], labels, Reference(run), references)
                found[name] = replace(matcher.result(), faults=list(map(str, faults)))
    return found


def match(
    home: Home, check: JudgeCheck, labels: Sequence[Label], run: Reference, earlier: Sequence[Reference]
) -> Matcher:
    with Database(home.folder) as database:
        runs = Runs(database)
        distinct = {each.run.id: each for each in reversed(earlier)}
        now, *before = (RunAnswers.read(each, check, runs) for each in (run, *reversed(distinct.values())))
        matcher = Matcher(check, now, before)
        matcher.take(labels)
        matcher.find_labelled_runs(runs)
    return matcher


def label_files(home: Home, check: str, calibration: Calibration | None) -> dict[Path, bool]:
    """The files that may hold a judge's labels, each with whether it is that judge's own.

    Its own are its usual file, and those that it was calibrated on. The others are the rest of `labels/`.
    """
    own = [default_labels(home, check), *(home.folder / name for name in (calibration.labels if calibration else ()))]
    others = {path.resolve(): False for path in sorted(home.labels.glob("*.jsonl"))}
    return others | {path.resolve(): True for path in own if path.exists()}


def kept_labels(
    home: Home,
    check: JudgeCheck,
    attacher: Attacher,
    calibration: Calibration | None,
    faults: list[Fault],
    but: Sequence[Path] = (),
) -> list[Label]:
    """The labels that quote the judge's criterion, and those in its own files that quote none.

    What cannot be read in its own files is added to `faults`. The files `but` are left out.
    """
    asked, labels = criterion_of(check).split(), {}
    for path, is_own in label_files(home, check.name, calibration).items():
        for label in () if path in map(Path.resolve, but) else file_labels(path, attacher, faults if is_own else []):
            if label.criterion.split() == asked if label.criterion else is_own:
                labels[label.key, label.voice, label.passes] = label  # joined files hold copies
    return list(labels.values())


def _judge(run: Run, name: str, suite: Plan | Home) -> tuple[JudgeCheck, Attacher] | None:
    """The judge as the run had it, and what reads the attachments that its labels name."""
    if isinstance(suite, Plan):
        check, cases = suite.checks.by_name.get(name), suite.suite.cases
        attacher = Attacher(cases.attachments if isinstance(cases, CaseSource) else (), suite.home.folder)
    else:
        from steelyard.calibration.judge import Judge  # slow to import

        check, attacher = None, Attacher((), suite.folder)
        with suppress(SteelyardError):  # it may have left the suite since
            if today := suite.file and Judge.open(suite.file, name):
                check, attacher = today.check, today.attacher
        if not (record := run.setup.checks[name]).own:  # a run keeps no definition of its cases' own checks
            asked = {key: value for key, value in record.definition.items() if key in _ASKING}
            check = next(kind for kind in JUDGES if kind.kind == record.kind).model_validate(asked | {"name": name})
    return (check, attacher) if isinstance(check, JudgeCheck) else None
