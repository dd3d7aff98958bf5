"""Measuring one judge against a file of labels."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field

from steelyard.analysis.calibration import agreement
from steelyard.analysis.calibration.agreement import Judged
from steelyard.analysis.calibration.calibrated import Calibration
from steelyard.analysis.calibration.result import (
    Agreement,
    CalibrationResult,
    Disagreement,
    Figure,
    GivenLabel,
    Threshold,
)
from steelyard.calibration.file import calibration_path, read_calibrations, write_calibration
from steelyard.calibration.judge import Judge, JudgeOptions
from steelyard.calibration.labels import Label, Recorded, consensus, default_labels, is_disputed, labeller, read_labels
from steelyard.config.neighbours import neighbours
from steelyard.core.case import as_text
from steelyard.core.errors import InputError, SteelyardError, describe
from steelyard.core.options import Share
from steelyard.core.verdict import Verdict
from steelyard.core.words import counted
from steelyard.files.text import fault
from steelyard.judges.judge import bind_judge
from steelyard.runner.options import Count
from steelyard.runner.session import Progress

_FEW = 20  # labels of one kind; below this, TPR or TNR is known to no better than about 20 points


class CalibrateOptions(JudgeOptions):
    """The flags of `steelyard calibrate`, and the keywords of `steelyard.calibrate`."""

    labels: Path | Annotated[list[Path], Field(min_length=1)] | None = None
    repeats: Count = 1
    min_agreement: Share | None = None
    min_kappa: Annotated[float, Field(ge=-1, le=1)] | None = None
    min_tpr: Share | None = None
    min_tnr: Share | None = None

    def floors(self) -> dict[Figure, float]:
        floors = {figure: getattr(self, f"min_{figure}") for figure in agreement.FIGURE_NAMES}
        return {figure: floor for figure, floor in floors.items() if floor is not None}


@dataclass(frozen=True)
class Labelled:
    """One output with all its labels."""

    labels: Sequence[Label]

    @property
    def votes(self) -> list[bool]:
        return [label.passes for label in self.labels if not label.settles]

    @property
    def passes(self) -> float:
        """The label that settles it, or the majority's. A tie is a half: leaving it out would flatter the judge."""
        return consensus(self.labels)

    def for_judge(self, judge: Judge) -> Label:
        """The label whose recorded verdict is of most use."""
        return max(
            self.labels,
            key=lambda label: bool(label.recorded) + bool(label.recorded and label.recorded.judge == judge.hash),
        )


async def measure_judge(judge: Judge, options: CalibrateOptions, progress: Progress | None) -> CalibrationResult:
    """Writes the calibration file too, if the figures are sound and known to be this judge's."""
    home, check = judge.loaded.home, judge.check
    # What is there is replaced only if it is a calibration that we can read, and no other suite's.
    if kept := read_calibrations(home, [check.name]).get(check.name):
        _refuse_other_suites_calibration(judge, kept)
    outputs, left_out = _labels(judge, options)
    labels = [output.for_judge(judge) for output in outputs]
    reused = [_reusable(label.recorded, judge, options) for label in labels]
    verdicts = await _verdicts(judge, labels, reused, options, progress)
    judged = [
        Judged(output.passes, given, output.labels[0].case.tags, output.votes)
        for output, given in zip(outputs, verdicts, strict=True)
    ]
    result = _result(judge, outputs, judged, options)
    recorded = [each for each in reused if each]
    notes = [*_doubts(judge, result), *(f"Left out: {counted(n, 'label')} {why}." for why, n in left_out.items())]
    if outdated := sum(bool(label.recorded and label.recorded.judge not in (None, judge.hash)) for label in labels):
        found = counted(outdated, "recorded verdict")
        notes.append(f"The judge was asked again, because {found} came from another version of it.")
        if not check.criterion_text():
            notes.append("If its prompt now asks another question, these labels do not answer it: label again.")
    file = None
    if unknown := sum(each.judge is None for each in recorded):
        notes.append(
            f"No calibration was saved: the labels do not say which judge gave {counted(unknown, 'verdict')}. "
            "Remove `verdict` from them to ask today's judge. "
            f"If today's judge did give them, add `judge_hash`: {judge.hash}"
        )
    elif result.decision != "invalid":
        calibration = Calibration(
            check=check.name,
            judge=judge.hash,
            models=sorted({*judge.answered, *(model for each in recorded for model in each.models)}),
            negated=check.negate,
            confusion=result.confusion,
            labelled_by=result.labelled_by,
            labels=[Path(os.path.relpath(path, home.folder)).as_posix() for path in _paths(judge, options)],
        )
        write_calibration(path := calibration_path(home, check.name), calibration)
        file = os.path.relpath(path)
    return replace(result, left_out=left_out.total(), recorded=len(recorded), file=file, notes=notes)


def _refuse_other_suites_calibration(judge: Judge, kept: Calibration) -> None:
    home, name = judge.loaded.home, judge.check.name
    path = calibration_path(home, name)
    for other in neighbours(home) if kept.judge != judge.hash else ():
        if other.name == home.name or other.calibrations != path.parent.resolve():
            continue
        try:
            theirs = Judge.open(other.file, name).hash
        except SteelyardError:  # it has no such judge
            continue
        if theirs == kept.judge:
            raise SteelyardError(
                f"{os.path.relpath(path)} is the calibration of the suite '{other.name}', which has a different "
                f"judge named '{name}'. "
                f"Give this suite a folder of its own, such as `calibrations: {home.name}-calibrations`."
            )


def _paths(judge: Judge, options: CalibrateOptions) -> list[Path]:
    named = options.labels or default_labels(judge.loaded.home, judge.check.name)
    return list(dict.fromkeys(path.absolute() for path in (named if isinstance(named, list) else [named])))


def _labels(judge: Judge, options: CalibrateOptions) -> tuple[list[Labelled], Counter[str]]:
    """The outputs to measure on, and how many labels were left out for each reason."""
    paths = _paths(judge, options)
    path = paths[0]
    if not options.labels and not path.exists():
        raise InputError(fault(path, None, "no such file. Make it with `steelyard label`, or give --labels."))
    outputs, left_out = [], Counter[str]()
    for labels in read_labels(paths, judge.check, judge.attacher).values():
        kept = []
        for label in labels:
            if label.case.skip:
                left_out["with `skip`"] += 1
            elif judge.check.has_example(label.case, label.output.text):
                left_out["that the judge is shown in its `examples`"] += 1
            elif judge.check.needs == "expected" and label.case.expected is None and not label.recorded:
                left_out["with no `expected`, which this judge needs"] += 1
            else:
                kept.append(label)
        if kept:
            outputs.append(Labelled(kept))
    if not outputs:
        reasons = "".join(f" Left out: {n:,} {why}." for why, n in left_out.items())
        raise InputError(fault(path, None, f"has no labels to measure on.{reasons} Add some with `steelyard label`."))
    return outputs, left_out


def _reusable(recorded: Recorded | None, judge: Judge, options: CalibrateOptions) -> Recorded | None:
    """A bare verdict is taken as it is. One that names its judge is treated like a cached reply."""
    if recorded is None or recorded.judge is None:
        return recorded
    return recorded if recorded.judge == judge.hash and options.cache and options.repeats == 1 else None


async def _verdicts(
    judge: Judge,
    labels: Sequence[Label],
    reused: Sequence[Recorded | None],
    options: CalibrateOptions,
    progress: Progress | None,
) -> list[list[Verdict]]:
    verdicts = [{0: each.verdict} if each else {} for each in reused]
    if jobs := [(index, repeat) for index, each in enumerate(reused) if not each for repeat in range(options.repeats)]:
        async with judge.session(options) as session:
            grade = bind_judge(judge.check, session.models)

            async def ask(job: tuple[int, int]) -> None:
                index, repeat = job
                label = labels[index]
                said, calls = await session.ask(partial(grade, label.case, label.output), label.case.id, repeat)
                judge.count(calls)
                verdicts[index][repeat] = said if isinstance(said, Verdict) else Verdict("error", describe(said))

            await session.each(jobs, ask, progress)
    return [[given[repeat] for repeat in sorted(given)] for given in verdicts]


def _result(
    judge: Judge, outputs: Sequence[Labelled], judged: Sequence[Judged], options: CalibrateOptions
) -> CalibrationResult:
    measured = agreement.measure(judged)
    both = list(zip(outputs, judged, strict=True))
    scored = [(output, each) for output, each in both if each.pass_share is not None]
    labels = [label for output, _ in scored for label in output.labels]
    names = {labeller(label.by): judge.masker.text(label.by) for label in reversed(labels) if label.by}
    labelled_by = dict(sorted(Counter(names[labeller(label.by)] for label in labels if label.by).items()))
    statuses = [verdict.status for each in judged for verdict in each.verdicts]
    invalid = judge.too_many_errors(statuses.count("error"), len(statuses), "verdicts")
    missed = "; ".join(agreement.missed_floors(measured, options.floors()))
    if invalid:
        summary = f"This measurement cannot be believed: {invalid}"
    else:
        summary = f"{judge.check.name} {agreement.headline(measured)}" + f" Not good enough: {missed}." * bool(missed)
    return CalibrationResult(
        **vars(measured),
        suite=judge.loaded.suite.name,
        check=judge.check.name,
        decision="invalid" if invalid else "failed" if missed else "pass",
        exit_code=3 if invalid else 1 if missed else 0,
        summary=summary,
        labelled_by=labelled_by,
        model_labelled=agreement.model_labelled(labelled_by),
        provenance=agreement.provenance(labelled_by, len(labels)),
        tags=agreement.measure_tags(judged),
        disagreements=[
            _shown(judge, output, each) for output, each in scored if each.label not in (0.5, each.pass_share)
        ],
        unjudged=[_shown(judge, output, each) for output, each in both if each.pass_share is None],
        labellers=agreement.among_labellers(judged),
        to_settle=[_shown(judge, output, each) for output, each in both if is_disputed(output.labels)],
        more_labels=agreement.more_labels(measured),
        threshold=_threshold(judge, judged),
        negated=judge.check.negate,
        repeats=options.repeats,
        self_contradiction=agreement.self_contradiction(judged),
        verification=agreement.verification(judged) if judge.check.verify else None,
        floors=options.floors(),
        models=dict(judge.answered),
    )


def _threshold(judge: Judge, judged: Sequence[Judged]) -> Threshold | None:
    """With a verifier, the threshold alone does not decide the verdict."""
    model = judge.loaded.suite.models[judge.check.model]
    if judge.check.verify or getattr(model, "provider", None) != "local":
        return None
    from steelyard.analysis.calibration.threshold import best_threshold
    from steelyard.judges.local import support_in

    known = [
        (support, each.label == 1, each.verdicts[0].status == "pass")
        for each in judged
        if each.label != 0.5 and (support := support_in(each.verdicts[0])) is not None
    ]
    return best_threshold(*zip(*known, strict=True)) if known else None


def _shown(judge: Judge, output: Labelled, judged: Judged) -> Disagreement:
    """Of tied labels, the one shown as `label` is a fail."""
    label = next(label for label in output.labels if label.passes == (judged.label == 1))
    case, contrary = label.case, "fail" if label.passes else "pass"
    verdict = next((one for one in judged.verdicts if one.status == contrary), judged.verdicts[0])
    texts = [as_text(case.input), label.output.text, verdict.reason, as_text(case.expected)]
    notes = [one.note or "" for one in output.labels]
    (asked, answer, reason, expected), context, actions, steps, notes = judge.shown(
        texts, case.context or [], [*map(as_text, label.output.actions or ())], [*map(str, label.output.steps)], notes
    )
    return Disagreement(
        id=case.id,
        input=asked,
        output=answer,
        context=None if case.context is None else context,
        expected=None if case.expected is None else expected,
        tags=case.tags,
        label=label.passes,
        verdict={"pass": True, "fail": False}.get(verdict.status),
        reason=reason,
        labelled_by=label.by and judge.masker.text(label.by),
        actions=None if label.output.actions is None else actions,
        transcript=steps,
        labels=[
            GivenLabel(by=one.by and judge.masker.text(one.by), label=one.passes, note=note or None)
            for one, note in zip(output.labels, notes, strict=True)
        ],
    )


def _doubts(judge: Judge, measured: Agreement) -> Iterator[str]:
    table = measured.confusion
    kinds = ("fail", "pass") if judge.check.negate else ("pass", "fail")
    for kind, labels in zip(
        kinds, (table.true_pass + table.false_fail, table.true_fail + table.false_pass), strict=True
    ):
        if measured.n and labels < _FEW:
            yield f"Few outputs are labelled {kind} ({round(labels)}), so the figures are rough. Aim for {_FEW}."
    if judge.check.negate:
        yield (
            "This check has `negate`. As on the labelling page, an output fails here if it meets the criterion. "
            "In the labels file and the JSON, such an output is `true`."
        )
