"""`calibrate --improve`: search on some labels, test once on the others, and write the change if asked."""

import difflib
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import yaml

from steelyard.analysis.calibration import agreement
from steelyard.analysis.calibration.agreement import Judged
from steelyard.analysis.calibration.contrast import contrast, mean_cost
from steelyard.analysis.calibration.result import CalibrationResult, Improvement
from steelyard.calibration.asking import Asker, Budget
from steelyard.calibration.calibrate import CalibrateOptions, refuse_to_replace, result_of, save
from steelyard.calibration.judge import Judge
from steelyard.calibration.labelled import Labelled, LabelSet, read_labelled, units, with_holdout
from steelyard.calibration.search import Search
from steelyard.config.editing import with_options
from steelyard.config.judges import Example, JudgeCheck
from steelyard.config.suite_file import read_suite_file
from steelyard.core.errors import SteelyardError
from steelyard.core.words import counted, percent
from steelyard.files.text import write_text
from steelyard.judges.question import chat_model
from steelyard.runner.session import Progress

_FEWEST = 6  # labels on each side; with fewer held out, no lead is beyond chance
_MOST_SEARCHED = 200  # labels; every change that looks promising is asked about all of them


async def improve_judge(judge: Judge, options: CalibrateOptions, progress: Progress | None) -> CalibrationResult:
    """The result's own figures are those of the judge that the suite has afterwards."""
    if options.write:  # what would stop the writing is found before anything is paid for
        refuse_to_replace(judge)
        examples = [*judge.check.examples, Example(output="a", label=True)]
        _edited_suite(judge, judge.changed(guidance="a", examples=examples).check)
    labels = read_labelled(judge, options.labels, use_recorded=False)
    labels = replace(labels, outputs=with_holdout(labels.outputs))
    held, searched = _two_sides(labels.outputs)
    budget, writer = Budget(options.max_cost), _writer(judge, options)
    async with judge.session(options) as session:
        chat_model(session.models, judge.check.model, "be given guidance or examples")
        model = chat_model(session.models, writer, "write guidance")
        budget.refuse_unknown_prices(session.models, [writer])
        model.check_ready()
        asker = Asker(session, budget, options.repeats, progress)
        judged = await asker.judge(judge, labels.outputs)
        current = result_of(judge, labels, judged, options, budget)
        if current.decision == "invalid":
            return current
        verdicts = {output.key: each for output, each in zip(labels.outputs, judged, strict=True)}
        search = Search(asker, model, judge, [(each, verdicts[each.key]) for each in searched], test_size=len(held))
        await search.run()
        notes = [f"The search ended early: {budget.too_little}."] * budget.ran_out
        budget.reserved, budget.ran_out = 0, False
        best, before = search.best, [verdicts[each.key] for each in held]
        after = before if best is judge else await asker.judge(best, held)
    if faults := search.writer_faults:
        notes.append(
            judge.masker.text(f"Model '{writer}' failed {counted(len(faults), 'time')} to write guidance: {faults[0]}")
        )
    tested = result_of(best, LabelSet(labels.paths, held, labels.left_out), after, options, budget)
    if tested.decision == "invalid":
        return replace(tested, notes=[*notes, *tested.notes])
    improvement = _improvement(judge, search, held, before, after, len(searched))
    if not (options.write and improvement.better):
        notes += ["Nothing was written, since no judge was shown to be better."] * options.write
        return replace(current, improvement=improvement, spent=budget.spent, notes=[*notes, *current.notes])
    if best.check.examples != judge.check.examples and isinstance(file := judge.as_written()[1].examples, str):
        notes.append(f"The examples of {file} now stand in the suite with the new ones, and that file is not read.")
    improvement = replace(improvement, written=_write(judge, best))
    return save(best, labels, replace(tested, improvement=improvement, notes=[*notes, *tested.notes]))


def _writer(judge: Judge, options: CalibrateOptions) -> str:
    named = options.writer or ("writer" if "writer" in judge.loaded.suite.models else judge.check.model)
    try:
        return judge.loaded.choose_model(named, named)
    except ValueError as error:
        raise SteelyardError(f"--writer: {error}") from None


def _two_sides(outputs: Sequence[Labelled]) -> tuple[list[Labelled], list[Labelled]]:
    """The outputs to test on, and those to learn from: no tie, and no copy of a held-out one under another id."""

    def said(output: Labelled) -> str:
        return repr((output.first.case.labelled().input, output.first.output.text))

    held = [output for output in outputs if output.held_out]
    hidden = set(map(said, held))
    searched = [output for output in outputs if output.passes != 0.5 and said(output) not in hidden]
    if min(len(held), len(searched)) < _FEWEST:
        raise SteelyardError(
            f"--improve has {counted(len(searched), 'label')} to learn from and {len(held):,} held out to test on, and "
            f"needs at least {_FEWEST} of each. Add some with `steelyard label`: about 200 in all show a clear gain."
        )
    return held, sorted(searched, key=lambda output: output.key)[:_MOST_SEARCHED]


def _improvement(
    judge: Judge, search: Search, held: Sequence[Labelled], before: list[Judged], after: list[Judged], searched: int
) -> Improvement:
    old, new, best = agreement.measure(before), agreement.measure(after), search.best
    found = contrast(before, after, units(held))
    if old.agreement is None or new.agreement is None:
        raise SteelyardError("the judge gave no verdict on any held-out label. Run `steelyard calibrate` to see why.")
    on_held = f"of {counted(len(held), 'held-out label')}"
    moved = f"agreement went from {percent(old.agreement)} to {percent(new.agreement)} {on_held}"
    if best is judge:
        why = f"{counted(search.tried, 'change')} tried" if search.mistakes else "no mistakes to learn from"
        summary = f"No better judge was found ({why}). This one agrees with {percent(old.agreement)} {on_held}."
    elif found.is_better:
        summary = f"A better judge was found: {moved}, which is more than chance explains."
    elif found.is_beyond_chance:
        summary = f"Not better: {moved}, but only by giving the commoner label more often."
    else:
        advice = ", which chance could explain. More labels would tell" * (new.agreement > old.agreement)
        summary = f"Not shown to be better: {moved}{advice}."
    costs = [None if (cost := mean_cost(each)) is None else 1000 * cost for each in (before, after)]
    lines = difflib.unified_diff(_as_yaml(judge.check), _as_yaml(best.check), "now", "proposed", lineterm="", n=2)
    return Improvement(
        before=old.agreement,
        after=new.agreement,
        interval=found.interval if best is not judge else (0, 0),
        better=found.is_better,
        summary=summary,
        fixed=found.fixed,
        broke=found.broke,
        held_out=len(held),
        searched=searched,
        tried=search.tried,
        figures_before=old,
        figures_after=new,
        cost_per_1000_before=costs[0],
        cost_per_1000=costs[1],
        diff=judge.masker.text("\n".join(lines)),
    )


def _rows(examples: Sequence[Example]) -> list[dict[str, Any]]:
    return [example.model_dump(mode="json", exclude_defaults=True) for example in examples]


def _as_yaml(check: JudgeCheck) -> list[str]:
    """The two options that a search may change."""
    guidance = ["guidance: |-", *(f"  {line}" for line in check.guidance.split("\n"))] if check.guidance else []
    examples = yaml.safe_dump({"examples": _rows(check.examples)}, allow_unicode=True, sort_keys=False, width=100)
    return guidance + examples.splitlines() * bool(check.examples)


def _edited_suite(judge: Judge, best: JudgeCheck) -> tuple[str, str]:
    """The text of the suite's file as it is now, and with the best judge in it."""
    if judge.loaded.file is None:
        raise SteelyardError("--write needs a suite that has a file. Without it, the change is in `improvement.diff`.")
    index, written = judge.as_written()
    path, changes = judge.loaded.file.path, dict[str, Any]()
    if best.guidance != judge.check.guidance:
        changes["guidance"] = best.guidance
    if added := best.examples[len(judge.check.examples) :]:
        changes["examples"] = _rows(best.examples if isinstance(written.examples, str) else added)
    if index is None:
        raise SteelyardError(f"--write needs '{best.name}' in the suite's own `checks`, and only cases have it.")
    if read_suite_file(path).data.get("checks") != judge.loaded.file.data["checks"]:
        raise SteelyardError(
            "the suite's `checks` were edited during the search, so nothing was written. Run it again."
        )
    text = path.read_bytes().decode(errors="replace")
    if text.encode() != path.read_bytes():
        raise SteelyardError(f"--write needs {os.path.relpath(path)} to be saved as UTF-8.")
    return text, with_options(text, path, index, written.shorthand, changes)


def _write(judge: Judge, best: Judge) -> str:
    """Put the best judge in the suite's file, and return that file's name."""
    before, after = _edited_suite(judge, best.check)
    assert judge.loaded.file
    path = judge.loaded.file.path
    write_text(path.resolve(), after)
    try:
        if Judge.open(path, judge.check.name).hash != best.hash:
            raise SteelyardError("the edited suite does not give the judge that was tested, so it was left as it was.")
    except BaseException:
        write_text(path.resolve(), before)
        raise
    return os.path.relpath(path)
