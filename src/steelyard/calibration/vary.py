"""`calibrate --vary`: several forms of one judge on the same labels, and the cheapest that does as well as the best."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from steelyard.analysis.calibration import agreement
from steelyard.analysis.calibration.agreement import Judged
from steelyard.analysis.calibration.contrast import contrast, is_worse, mean_cost
from steelyard.analysis.calibration.result import CalibrationResult, JudgeChoice, JudgeVariant
from steelyard.calibration.asking import Asker, Budget
from steelyard.calibration.calibrate import CalibrateOptions, errors_in, result_of
from steelyard.calibration.judge import Judge
from steelyard.calibration.labelled import Labelled, read_labelled, units
from steelyard.config.environment import expand
from steelyard.config.keys import with_keys
from steelyard.config.models import ModelOptions
from steelyard.config.variants import combinations
from steelyard.core.errors import SteelyardError
from steelyard.core.words import counted, dollars, percent, points
from steelyard.files.validation import explain
from steelyard.files.yaml import Place
from steelyard.judges.judge import bind_judge
from steelyard.runner.session import Progress, Session

CURRENT = "current"
"""Names the suite's own judge, where it is not among the variants."""

_NOT_VARIED = ("name", "tags", "negate", "min_rate", "advisory")


async def vary_judge(judge: Judge, options: CalibrateOptions, progress: Progress | None) -> CalibrationResult:
    """The result's own figures are those of the suite's judge. Nothing is saved."""
    judges = {name: _variant(judge, name, values) for name, values in combinations(options.vary)}
    own = next((name for name, each in judges.items() if _identity(each) == _identity(judge)), CURRENT)
    judges = {own: judge} | {name: each for name, each in judges.items() if name != own}
    if len(judges) < 2 or len({repr(_identity(each)) for each in judges.values()}) < 2:
        raise SteelyardError(f"--vary changes nothing about '{judge.check.name}'. Try `--vary model=A,B`.")
    labels = read_labelled(judge, options.labels, rivals=[each.check for each in judges.values()], use_recorded=False)
    budget, judged = Budget(options.max_cost), dict[str, list[Judged]]()
    for each in judges.values():  # a fault in the last variant is found before the first is paid for
        async with Session.of(each.loaded) as session:
            bind_judge(each.check, session.models)
            budget.refuse_unknown_prices(session.models, each.check.model_names())
    for name, each in judges.items():
        async with each.session(options) as session:
            judged[name] = await Asker(session, budget, options.repeats, progress).judge(each, labels.outputs)
    current = result_of(judge, labels, judged[own], options, budget)
    usable = [name for name in judges if not errors_in(judge, judged[name])]
    if budget.ran_out or not usable:
        return current
    notes = [
        f"{name} is ruled out: {errors_in(judge, judged[name])} The first: {_first_error(judge, judged[name])}"
        for name in judges
        if name not in usable
    ]
    if _share_a_price(list(judges.values())):
        notes.append("Different models have one `price` here. Give each its own entry in `models`, and vary `model`.")
    choice = _choose(labels.outputs, judged, usable, own, bad=float(judge.check.negate))
    return replace(current, choice=choice, notes=[*notes, *current.notes])


def _variant(judge: Judge, name: str, values: Mapping[str, Any]) -> Judge:
    """Keys are the judge's own options, or the suite's dotted keys to those and to `models`."""
    (index, written), loaded = judge.as_written(), judge.loaded
    unset: list[tuple[Place, str]] = []
    values = expand(dict(values), loaded.environment.values, unset)
    if unset:
        raise SteelyardError(f"--vary {name}: {unset[0][1]}")
    own = {
        key.removeprefix(f"checks.{index}.{written.kind}.").removeprefix(f"checks.{judge.check.name}."): value
        for key, value in values.items()
        if not key.startswith("models.")
    }
    for key in own:
        if (option := key.partition(".")[0]) not in type(written).model_fields or option in _NOT_VARIED:
            raise SteelyardError(
                f"--vary {key}: that does not decide the verdicts of '{judge.check.name}'. Vary one of its options, "
                "such as `model`, `prompt`, `examples` or `verify`, or a key such as `models.judge.model`."
            )
    models = dict(loaded.suite.models)
    described = {key: each.model_dump(exclude_unset=True) for key, each in models.items() if type(each) is ModelOptions}
    changed = with_keys({"models": described}, {key: values[key] for key in values if key.startswith("models.")})
    for key, fields in changed.get("models", {}).items():
        try:
            models[key] = ModelOptions.model_validate(fields)
        except ValidationError as error:
            raise SteelyardError(f"--vary {name}: model '{key}': {explain(error, ModelOptions)[0][1]}") from None
    fields = with_keys(written.model_dump(by_alias=True, exclude_unset=True), own) | {"name": judge.check.name}
    suite = loaded.suite.model_copy(update={"models": models, "checks": [{written.kind: fields}]})
    return Judge.only_one_of(replace(loaded, suite=suite, file=None), f"--vary {name}")


def _identity(judge: Judge) -> tuple[str, list[Any]]:
    """The hash leaves out a model's address and price, which matter in a choice."""
    return judge.hash, [judge.loaded.suite.models[name] for name in judge.check.model_names()]


def _share_a_price(judges: Sequence[Judge]) -> bool:
    models = [(each.check.model, each.loaded.suite.models[each.check.model]) for each in judges]
    priced = {
        (key, each.price.rates(), each.model) for key, each in models if type(each) is ModelOptions and each.price
    }
    return len({entry[:2] for entry in priced}) < len(priced)


def _first_error(judge: Judge, judged: Sequence[Judged]) -> str:
    return judge.masker.text(next(one.reason for each in judged for one in each.verdicts if one.status == "error"))


def _choose(
    outputs: Sequence[Labelled], judged: Mapping[str, list[Judged]], usable: Sequence[str], own: str, *, bad: float
) -> JudgeChoice:
    """Held-out labels have no say in the choice, unless there are no others."""
    used = [index for index, output in enumerate(outputs) if not output.held_out] or range(len(outputs))
    cases = units([outputs[index] for index in used])
    verdicts = {name: [each[index] for index in used] for name, each in judged.items()}
    figures = {name: agreement.measure(each) for name, each in verdicts.items()}
    # By kappa, since a judge that passes everything has a high agreement where fails are rare.
    best = max(usable, key=lambda name: (figures[name].kappa or 0, figures[name].agreement or 0))
    variants = {
        name: JudgeVariant(
            **vars(figures[name]),
            name=name,
            current=name == own,
            cost_per_1000=None if (cost := mean_cost(judged[name])) is None else 1000 * cost,
            worse=name not in usable or is_worse(verdicts[name], verdicts[best], cases, bad=bad),
        )
        for name in judged
    }
    tied = [each for each in variants.values() if not each.worse]
    unpriced = [each.name for each in tied if each.cost_per_1000 is None]
    chosen = variants[best] if unpriced else min(tied, key=lambda each: (each.cost_per_1000, each.name != best))
    summary = f"Choose {chosen.name}: it agrees with {percent(chosen.agreement or 0)} of {counted(chosen.n, 'label')}"
    summary += "." if chosen.cost_per_1000 is None else f", at {dollars(chosen.cost_per_1000)} for 1,000 verdicts."
    if chosen.name != best:
        behind = contrast(verdicts[chosen.name], verdicts[best], cases).interval[1]
        summary += f" It is the cheapest that cannot be told from the best, {best}, and may be {points(behind)} behind."
    elif len(tied) == 1:
        summary += " Every other is worse."
    elif unpriced:
        summary += (
            f" Others cannot be told from it, but the price of {unpriced[0]} is unknown. Give its model a `price`."
        )
    else:
        summary += " It is the best, and none that comes close is cheaper."
    held = [each for index, each in enumerate(judged[chosen.name]) if outputs[index].held_out and index not in used]
    return JudgeChoice(
        recommended=chosen.name,
        best=best,
        summary=summary,
        variants=list(variants.values()),
        holdout=agreement.measure(held) if held else None,
    )
