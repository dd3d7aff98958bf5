"""What people would say of a run, from their labels on some of its outputs."""

import os
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from steelyard.analysis.calibration.agreement import provenance
from steelyard.analysis.calibration.people import Estimate
from steelyard.analysis.references import Reference
from steelyard.api.history import RunLike, comparison_of, stored_result
from steelyard.api.result import Result, report_data
from steelyard.calibration.file import read_calibrations
from steelyard.calibration.judge import Judge
from steelyard.calibration.labels import Label, labeller, read_labels
from steelyard.calibration.matching import Matcher
from steelyard.calibration.run_labels import kept_labels, match
from steelyard.config.suite_file import SuiteLike
from steelyard.core.errors import Fault, InputError, SteelyardError

Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def estimate(
    suite: SuiteLike = ".",
    *,
    check: str,
    run: RunLike = "latest",
    against: RunLike | None = None,
    labels: Files | None = None,
) -> Estimate:
    """Estimate the share of a run's outputs that people would pass on a judge's criterion. No model is called.

    Only labels on that run's own outputs count. With `against`, an earlier run or `baseline`, the change since then is
    estimated too. `labels` is a file or a list of files; by default, those that reports use.
    """
    judge = Judge.open(suite, check)
    files = [labels] if isinstance(labels, str | os.PathLike) else labels
    if files:
        by_output = read_labels([Path(file).absolute() for file in files], judge.check, judge.attacher)
        given = [label for each in by_output.values() for label in each]
    else:
        given = usual_labels(judge)
    result, matcher = matched(judge, run, against, given)
    found, used = matcher.result(), [label for each in matcher.labels_used() for label in each]
    if found.rate is None:
        raise SteelyardError(
            f"none of the outputs of run {result.run_id} has a label for '{check}', and labels on other outputs say "
            f"little of these. Label some: `steelyard label --check {shlex.quote(check)} --run {result.run_id}`."
        )
    names = {labeller(label.by): judge.masker.text(label.by) for label in reversed(used) if label.by}
    estimated = Estimate(
        check=check,
        run_id=result.run_id,
        rate=found.rate.mean,
        interval=found.rate.interval,
        labels=found.labelled,
        judge_rate=result.checks[check].rate,
        provenance=provenance(Counter(names[labeller(label.by)] for label in used if label.by), len(used)),
    )
    if against is None:
        return estimated
    earlier = matcher.earlier[0].run.id
    if not (spot := found.spot_checks[earlier]).pairs:
        raise SteelyardError(f"the runs {earlier} and {result.run_id} have no case in common that '{check}' judged.")
    estimated = replace(estimated, against=earlier, judge_change=spot.judge_change, pairs=spot.labelled)
    if change := spot.change:
        outcome = spot.outcome(matcher.now.run)
        return replace(estimated, change=change.mean, change_interval=change.interval, outcome=outcome)
    return estimated


def usual_labels(judge: Judge, but: Sequence[Path] = ()) -> list[Label]:
    """The labels that the gate reads for this judge, without those in the files `but`."""
    home, name, faults = judge.loaded.home, judge.check.name, list[Fault]()
    labels = kept_labels(home, judge.check, judge.attacher, read_calibrations(home, [name]).get(name), faults, but)
    if faults:
        raise InputError(*faults)
    return labels


def matched(judge: Judge, run: RunLike, against: RunLike | None, labels: Sequence[Label]) -> tuple[Result, Matcher]:
    """Find the run, and match the labels to it and to `against`, or else to the baseline that it was held to."""
    home, name = judge.loaded.home, judge.check.name
    if against is not None or run == "baseline":
        result = comparison_of(home, run if against is None else against, run)
    else:
        result = run if isinstance(run, Result) else stored_result(home, os.fspath(run))
    if name not in result.checks:
        raise SteelyardError(f"run {result.run_id} was made without the check '{name}'. Run the suite again.")
    data = report_data(result)
    earlier = [data.earlier.reference] if data.earlier else []
    return result, match(home, judge.check, labels, Reference(data.run), earlier)
