"""From failures to judges: counting the kinds of failure in labels, proposing kinds, and making a judge of one."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from steelyard.analysis.calibration.result import CalibrationResult
from steelyard.api.calibrate import calibrate
from steelyard.api.label import labels_paths, open_judge
from steelyard.calibration.judge import Judge
from steelyard.calibration.kinds import Kinds, find_kind, judge_for, kinds_of, labels_for, without_kind
from steelyard.calibration.label_file import LabelFile
from steelyard.calibration.labels import Label, default_labels, read_labels
from steelyard.calibration.proposals import propose
from steelyard.config.check_list import CheckList
from steelyard.config.editing import with_check
from steelyard.config.suite_file import SuiteLike
from steelyard.core.errors import InputError, SteelyardError
from steelyard.files.text import fault, write_text
from steelyard.runner.session import Progress
from steelyard.runner.tasks import wait_for

__all__ = ["Kinds", "count_kinds", "judge_from_kind", "propose_kinds"]


@dataclass(frozen=True)
class NewJudge:
    name: str
    criterion: str
    labels: Path
    calibration: CalibrationResult


def count_kinds(suite: SuiteLike, labels: Sequence[Path] | None) -> Kinds:
    return kinds_of(_read(open_judge(suite, None), labels))


def propose_kinds(suite: SuiteLike, labels: Sequence[Path] | None, *, model: str, write: bool) -> tuple[Kinds, int]:
    """Have a model sort the notes that have no kind. Returns the summary as it would then be, and how many it sorted.

    The reply is cached, so `write` saves the very proposal that was shown.
    """
    judge = open_judge(suite, None)
    given = _read(judge, labels)
    if not (noted := without_kind(given)):
        raise SteelyardError("there is nothing to sort: no failed output has a note and no kind.")
    proposed = wait_for(propose(judge, model, noted, [kind.name for kind in kinds_of(given).kinds]))
    for path in labels_paths(judge, labels) if write else ():
        LabelFile([path], judge.check, judge.attacher).set_kinds(proposed)
    for label, kind in proposed:
        given[label.key] = [replace(each, kind=kind) if each is label else each for each in given[label.key]]
    return kinds_of(given), len(proposed)


def judge_from_kind(
    suite: SuiteLike,
    labels: Sequence[Path] | None,
    kind: str,
    *,
    name: str | None = None,
    criterion: str | None = None,
    model: str = "",
    progress: Progress | None = None,
) -> NewJudge:
    """Add a judge of one kind of failure to the suite, give it those labels, and measure it on them.

    If it cannot be measured, as for want of a key, the suite and the labels are left as they were.
    """
    finder = open_judge(suite, None)
    given, loaded = _read(finder, labels), finder.loaded
    kind = find_kind(kind, given)
    options = judge_for(kind, name, criterion) | ({"model": model} if model else {})
    name, path = options["name"], default_labels(loaded.home, options["name"])
    if loaded.file is None:
        raise SteelyardError("a judge can be added only to a suite that has a file.")
    if name in CheckList(loaded).by_name or path.exists():
        raise SteelyardError(f"there is already a check, or a labels file, named '{name}'. Give another --name.")
    file = loaded.file.path.resolve()
    before = file.read_bytes().decode()
    write_text(file, with_check(before, file, {"judge": options}))
    try:
        rows = labels_for(Judge.open(suite, name).check, kind, given)
        write_text(path, "".join(json.dumps(label.to_json(), ensure_ascii=False) + "\n" for label in rows))
        measured = calibrate(suite, check=name, progress=progress)
        if measured.decision == "invalid":
            first = "".join(f" The first: {each.reason}" for each in measured.unjudged[:1])
            raise SteelyardError(f"the judge was not added. {measured.summary}{first}")
    except BaseException:
        write_text(file, before)
        path.unlink(missing_ok=True)
        raise
    return NewJudge(name, options["criterion"], path, measured)


def _read(judge: Judge, labels: Sequence[Path] | None) -> dict[str, list[Label]]:
    paths = labels_paths(judge, labels)
    if not labels and not paths[0].exists():
        raise InputError(fault(paths[0], None, "no such file. Make it with `steelyard label`, with no --check."))
    return read_labels(paths, judge.check, judge.attacher)
