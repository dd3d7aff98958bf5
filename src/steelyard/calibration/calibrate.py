"""Measuring one judge against a file of labels."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from steelyard.analysis.calibration import agreement
from steelyard.analysis.calibration.agreement import Judged
from steelyard.analysis.calibration.calibrated import Calibration
from steelyard.analysis.calibration.result import (
    Agreement,
    CalibrationResult,
    Disagreement,
    Figure,
    GivenLabel,
    SinceLast,
    Threshold,
)
from steelyard.calibration.asking import Asker, Budget, with_verdicts
from steelyard.calibration.file import calibration_path, read_calibrations, write_calibration
from steelyard.calibration.judge import Judge, JudgeOptions
from steelyard.calibration.labelled import SHOWN_AS_EXAMPLES, Labelled, LabelSet, read_labelled, with_holdout
from steelyard.calibration.labels import Recorded, is_disputed, labeller
from steelyard.config.neighbours import neighbours
from steelyard.core.case import as_text
from steelyard.core.errors import SteelyardError
from steelyard.core.messages import is_transcript, read_steps
from steelyard.core.options import Share
from steelyard.core.words import counted, percent
from steelyard.runner.options import Count
from steelyard.runner.session import Progress
from steelyard.store.database import Database
from steelyard.store.events import add_event, read_events

_FEW = 20  # labels of one kind; below this, TPR or TNR is known to no better than about 20 points


class CalibrateOptions(JudgeOptions):
    """The flags of `steelyard calibrate`, and the keywords of `steelyard.calibrate`."""

    labels: Path | Annotated[list[Path], Field(min_length=1)] | None = None
    repeats: Count = 1
    min_agreement: Share | None = None
    min_kappa: Annotated[float, Field(ge=-1, le=1)] | None = None
    min_tpr: Share | None = None
    min_tnr: Share | None = None
    improve: bool = False
    write: bool = False
    writer: str | None = None
    vary: list[str] | dict[str, Any] = []
    max_cost: Annotated[float, Field(ge=0)] | None = None

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.improve and self.vary:
            raise ValueError("give --improve or --vary, not both: choose a model first, and then improve its judge")
        if (self.write or self.writer) and not self.improve:
            raise ValueError("--write and --writer go with --improve")
        return self

    def floors(self) -> dict[Figure, float]:
        floors = {figure: getattr(self, f"min_{figure}") for figure in agreement.FIGURE_NAMES}
        return {figure: floor for figure, floor in floors.items() if floor is not None}


async def measure_judge(judge: Judge, options: CalibrateOptions, progress: Progress | None) -> CalibrationResult:
    """Measure the judge, and save its calibration if the figures are sound and known to be this judge's."""
    refuse_to_replace(judge)
    labels, budget = read_labelled(judge, options.labels), Budget(options.max_cost)
    given = {output.key: output.for_judge(judge).recorded for output in labels.outputs}
    recorded = {key: each for key, each in given.items() if each and _is_reusable(each, judge, options)}
    asked = {}
    if to_ask := [output for output in labels.outputs if output.key not in recorded]:
        async with judge.session(options) as session:
            answers = await Asker(session, budget, options.repeats, progress).judge(judge, to_ask)
        asked = {output.key: each for output, each in zip(to_ask, answers, strict=True)}
    judged = [asked.get(each.key) or with_verdicts(each, [recorded[each.key].verdict]) for each in labels.outputs]
    result = result_of(judge, labels, judged, options, budget)
    notes = [*result.notes, *_flattery(judge, labels, judged)]
    if outdated := sum(bool(each and each.judge not in (None, judge.hash)) for each in given.values()):
        found = counted(outdated, "recorded verdict")
        notes.append(f"The judge was asked again, because {found} came from another version of it.")
        if not judge.check.criterion_text():
            notes.append("If its prompt now asks another question, these labels do not answer it: label again.")
    if unknown := sum(each.judge is None for each in recorded.values()):
        notes.append(
            f"No calibration was saved: the labels do not say which judge gave {counted(unknown, 'verdict')}. "
            "Remove `verdict` from them to ask today's judge. "
            f"If today's judge did give them, add `judge_hash`: {judge.hash}"
        )
    result = replace(result, recorded=len(recorded), notes=notes)
    if unknown or result.decision == "invalid":
        return result
    result = save(judge, labels, result, [model for each in recorded.values() for model in each.models])
    return replace(result, since_last=_since_last(judge, labels.outputs, judged))


def save(judge: Judge, labels: LabelSet, result: CalibrationResult, models: Sequence[str] = ()) -> CalibrationResult:
    """Write the calibration file. `models` are those that gave recorded verdicts."""
    home, check = judge.loaded.home, judge.check
    calibration = Calibration(
        check=check.name,
        judge=judge.hash,
        models=sorted({*judge.answered, *models}),
        negated=check.negate,
        confusion=result.confusion,
        labelled_by=result.labelled_by,
        labels=[Path(os.path.relpath(path, home.folder)).as_posix() for path in labels.paths],
    )
    write_calibration(path := calibration_path(home, check.name), calibration)
    return replace(result, file=os.path.relpath(path))


def refuse_to_replace(judge: Judge) -> None:
    """Raise SteelyardError if the calibration file is one that we cannot read, or is another suite's."""
    home, name = judge.loaded.home, judge.check.name
    path = calibration_path(home, name)
    if (kept := read_calibrations(home, [name]).get(name)) is None:
        return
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


def _is_reusable(recorded: Recorded, judge: Judge, options: CalibrateOptions) -> bool:
    """A bare verdict is taken as it is. One that names its judge is treated like a cached reply."""
    return recorded.judge is None or (recorded.judge == judge.hash and options.cache and options.repeats == 1)


def _since_last(judge: Judge, outputs: Sequence[Labelled], judged: Sequence[Judged]) -> SinceLast | None:
    """Compare the verdicts with those that the store has from the last calibration, and keep them for the next."""
    suite, name = judge.loaded.suite, judge.check.name
    shares = {output.key: each.pass_share for output, each in zip(outputs, judged, strict=True)}
    with Database(suite.folder) as database:
        earlier = read_events(database, "calibration")
        last = next((each for each in earlier if (each["suite"], each["check"]) == (suite.name, name)), None)
        if last is None or (last["judge"], last["shares"]) != (judge.hash, shares):
            add_event(database, "calibration", suite.name, check=name, judge=judge.hash, shares=shares)
    if last is None:
        return None
    moves = [
        (output.first.case.id, (each.pass_share - was) * (each.label - 0.5))
        for output, each in zip(outputs, judged, strict=True)
        if not output.held_out and each.pass_share is not None and (was := last["shares"].get(output.key)) is not None
    ]
    fixed, broke = ([case for case, move in moves if sign * move > 0] for sign in (1, -1))
    return SinceLast(n=len(moves), fixed=fixed, broke=broke, same_judge=last["judge"] == judge.hash) if moves else None


def _flattery(judge: Judge, labels: LabelSet, judged: Sequence[Judged]) -> Iterator[str]:
    """A judge that `--improve` tuned does better on the labels that it learned from than it will on new outputs."""
    outputs = labels.outputs
    if (judge.check.guidance or labels.left_out[SHOWN_AS_EXAMPLES]) and not any(output.held_out for output in outputs):
        fair = agreement.measure(
            [each for one, each in zip(with_holdout(outputs), judged, strict=True) if one.held_out]
        )
        if fair.agreement is not None and fair.agreement < (agreement.measure(judged).agreement or 0) - 0.01:
            yield (
                "If --improve tuned this judge, these figures flatter it. It agrees with "
                f"{percent(fair.agreement)} of the {counted(fair.n, 'label')} that no search is shown."
            )


def errors_in(judge: Judge, judged: Sequence[Judged]) -> str | None:
    """Why these verdicts cannot be believed, if too many are errors."""
    statuses = [verdict.status for each in judged for verdict in each.verdicts]
    return judge.too_many_errors(statuses.count("error"), len(statuses), "verdicts")


def result_of(
    judge: Judge, given: LabelSet, judged: Sequence[Judged], options: CalibrateOptions, budget: Budget
) -> CalibrationResult:
    measured = agreement.measure(judged)
    both = list(zip(given.outputs, judged, strict=True))
    scored = [(output, each) for output, each in both if each.pass_share is not None]
    held = [each for output, each in both if output.held_out]
    listed = [(output, each) for output, each in both if not output.held_out]
    labels = [label for output, _ in scored for label in output.labels]
    names = {labeller(label.by): judge.masker.text(label.by) for label in reversed(labels) if label.by}
    labelled_by = dict(sorted(Counter(names[labeller(label.by)] for label in labels if label.by).items()))
    invalid = f"{budget.too_little}." if budget.ran_out else errors_in(judge, judged)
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
            _shown(judge, output, each)
            for output, each in listed
            if each.pass_share is not None and each.label not in (0.5, each.pass_share)
        ],
        unjudged=[_shown(judge, output, each) for output, each in listed if each.pass_share is None],
        noted=[
            _shown(judge, output, each)
            for output, each in listed
            if each.label == each.pass_share and any(label.note for label in output.labels)
        ],
        holdout=agreement.measure(held) if held else None,
        labellers=agreement.among_labellers(judged),
        to_settle=[_shown(judge, output, each) for output, each in listed if is_disputed(output.labels)],
        more_labels=agreement.more_labels(measured),
        threshold=_threshold(judge, judged),
        negated=judge.check.negate,
        repeats=options.repeats,
        self_contradiction=agreement.self_contradiction(judged),
        verification=agreement.verification(judged) if judge.check.verify else None,
        floors=options.floors(),
        models=dict(judge.answered),
        spent=budget.spent,
        left_out=given.left_out.total(),
        notes=[
            *_doubts(judge, measured),
            *(f"Left out: {counted(n, 'label')} {why}." for why, n in given.left_out.items()),
        ],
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
    chat, steps = read_steps(case.input) if is_transcript(case.input) else [], label.output.steps
    (asked, answer, reason, expected), context, actions, chat_lines, lines, notes = judge.shown(
        texts,
        case.context or [],
        [*map(as_text, label.output.actions or ())],
        [*map(str, chat)],
        [*map(str, steps)],
        notes,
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
        transcript=lines,
        chat=judge.shown_steps(chat, chat_lines),
        steps=judge.shown_steps(steps, lines),
        attachments=list(case.attachments),
        labels=[
            GivenLabel(
                by=one.by and judge.masker.text(one.by), label=one.passes, note=note or None, settles=one.settles
            )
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
