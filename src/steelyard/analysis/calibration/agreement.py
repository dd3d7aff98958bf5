"""A judge's verdicts held against labels."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any

from steelyard.analysis.calibration.note import Confusion
from steelyard.analysis.calibration.result import Agreement, Figure, Labellers, MoreLabels, Verification
from steelyard.analysis.measures import EPSILON
from steelyard.core.verdict import Verdict
from steelyard.core.words import counted, percent, some
from steelyard.stats.agreement import alpha, kappa, kappa_interval
from steelyard.stats.intervals import mean, rate_interval

FIGURE_NAMES: dict[Figure, str] = {"agreement": "agreement", "kappa": "kappa", "tpr": "TPR", "tnr": "TNR"}
_MARGINS = (0.1, 0.05)  # worth labelling for; below these, a point costs hundreds of labels

Shares = dict[float, Any]
"""How many outputs have each share; an output may count in part."""


@dataclass(frozen=True)
class Judged:
    """One labelled output, with the judge's verdict on each repeat."""

    label: float
    """1 for a pass, 0 for a fail, and a half where the labellers are tied."""
    verdicts: Sequence[Verdict]
    tags: Sequence[str] = ()
    votes: Sequence[bool] = ()
    """Each labeller's own label."""
    cost: float | None = None
    """Of one verdict on it, as a live call."""

    @property
    def pass_share(self) -> float | None:
        scored = [verdict.status == "pass" for verdict in self.verdicts if verdict.status in ("pass", "fail")]
        return sum(scored) / len(scored) if scored else None

    @property
    def right(self) -> float | None:
        """The share of its verdicts that match the label."""
        return None if (share := self.pass_share) is None else _same(share, self.label)


def measure(judged: Sequence[Judged]) -> Agreement:
    """The output is the unit: its repeats share one vote."""
    good: Shares = defaultdict(int)
    bad: Shares = defaultdict(int)
    agreed: Shares = defaultdict(int)
    for each in judged:
        if (share := each.pass_share) is not None:
            good[share] += each.label
            bad[share] += 1 - each.label
            agreed[_same(share, each.label)] += 1
    confusion = Confusion(_total(good), _total(_rest(good)), _total(bad), _total(_rest(bad)))
    passes, fails = sum(good.values()), sum(bad.values())
    n = round(passes + fails)
    return Agreement(
        n=n,
        errors=len(judged) - n,
        **figures_of(confusion),
        best_constant=_ratio(max(passes, fails), n),
        intervals={
            "agreement": rate_interval(agreed) if n else None,
            "kappa": kappa_interval(astuple(confusion)),
            "tpr": rate_interval(good) if passes else None,
            "tnr": rate_interval(_rest(bad)) if fails else None,
        },
        confusion=confusion,
    )


def figures_of(confusion: Confusion) -> dict[str, float | None]:
    true_pass, false_fail, false_pass, true_fail = table = astuple(confusion)
    return {
        "agreement": _ratio(true_pass + true_fail, sum(table)),
        "kappa": kappa(table),
        "tpr": _ratio(true_pass, true_pass + false_fail),
        "tnr": _ratio(true_fail, true_fail + false_pass),
    }


def measure_tags(judged: Sequence[Judged]) -> dict[str, Agreement]:
    by_tag = defaultdict(list)
    for each in judged:
        for tag in set(each.tags):
            by_tag[tag].append(each)
    return {tag: measure(by_tag[tag]) for tag in sorted(by_tag)}


def among_labellers(judged: Sequence[Judged]) -> Labellers | None:
    """Each output counts once, however many labelled it."""
    shared = [each for each in judged if len(each.votes) > 1]
    if not shared:
        return None
    alike: Counter[float] = Counter()
    with_judge = []
    for each in shared:
        votes, passes = len(each.votes), sum(each.votes)
        alike[(math.comb(passes, 2) + math.comb(votes - passes, 2)) / math.comb(votes, 2)] += 1
        if each.pass_share is not None:
            with_judge.append(_same(each.pass_share, passes / votes))
    return Labellers(
        n=len(shared),
        agreement=mean(alike),
        interval=rate_interval(alike),
        alpha=alpha(each.votes for each in shared),
        judge_agreement=_ratio(sum(with_judge), len(with_judge)),
    )


def more_labels(measured: Agreement) -> MoreLabels | None:
    """None where both ranges are narrow enough, or one kind of label is missing."""
    true_pass, false_fail, false_pass, true_fail = astuple(measured.confusion)
    counts: dict[Figure, tuple[float, float]] = {"tpr": (true_pass, false_fail), "tnr": (true_fail, false_pass)}
    if not all(map(sum, counts.values())):
        return None

    def margin(figure: Figure, more: int = 0) -> float:
        growth = 1 + more / measured.n
        grown: Shares = {1.0: counts[figure][0] * growth, 0.0: counts[figure][1] * growth}
        low, high = rate_interval(grown)
        return (high - low) / 2

    figure = max(counts, key=margin)
    target = next((target for target in _MARGINS if margin(figure) > 1.25 * target), None)
    if target is None:
        return None
    more = bisect_left(range(1000 * measured.n), True, key=lambda more: margin(figure, more) <= target)
    return MoreLabels(figure=figure, margin=margin(figure), target=target, labels=10 * math.ceil(more / 10))


def self_contradiction(judged: Sequence[Judged]) -> float | None:
    repeated = [each for each in judged if sum(one.status in ("pass", "fail") for one in each.verdicts) > 1]
    return _ratio(sum(each.pass_share not in (0, 1) for each in repeated), len(repeated))


def verification(judged: Sequence[Judged]) -> Verification:
    unverified = [
        replace(each, verdicts=[Verdict("fail") if one.overturned else one for one in each.verdicts]) for each in judged
    ]
    now, without = measure(judged).confusion, measure(unverified)
    return Verification(
        false_alarms_removed=round(now.true_pass - without.confusion.true_pass, 6),
        misses_added=round(now.false_pass - without.confusion.false_pass, 6),
        without=without,
    )


def missed_floors(measured: Agreement, floors: Mapping[Figure, float]) -> Iterator[str]:
    for figure, floor in floors.items():
        name, value = FIGURE_NAMES[figure], getattr(measured, figure)
        if value is None:
            yield f"{name} is undefined until the labels hold both passes and fails, so it cannot reach {floor:g}"
        elif value < floor - EPSILON:
            yield f"{name} is {value:.4g}, below the floor of {floor:g}"


def headline(measured: Agreement) -> str:
    """The measurement in a sentence."""
    assert measured.agreement is not None and measured.best_constant is not None
    found = f"agrees with {percent(measured.agreement)} of {counted(measured.n, 'label')}"
    found += "" if measured.kappa is None else f" (kappa {measured.kappa:.2f})"
    constant = "always giving the commoner label"
    if measured.agreement <= measured.best_constant + EPSILON:
        return f"{found}, which is no better than {constant} ({percent(measured.best_constant)})."
    return f"{found}; {constant} would agree with {percent(measured.best_constant)}."


def is_model(labeller: str) -> bool:
    """`labelled_by: model:NAME` says that a model made the label."""
    return labeller.partition(":")[0].strip().casefold() == "model"


def model_labelled(labelled_by: Mapping[str, int]) -> int:
    return sum(labels for name, labels in labelled_by.items() if is_model(name))


def provenance(labelled_by: Mapping[str, int], labels: int) -> str:
    """Who made the labels, in words. What a model made comes first, so that no shortening hides it."""
    labels = max(labels, sum(labelled_by.values()))  # an output may have several
    people = [name for name in labelled_by if not is_model(name)]
    models = [name.partition(":")[2].strip() or "an unnamed model" for name in labelled_by if is_model(name)]
    parts = [
        (model_labelled(labelled_by), f"model-labelled by {some(models)}"),
        (sum(labelled_by[name] for name in people), f"labelled by {some(people)}"),
        (labels - sum(labelled_by.values()), "with no labeller named"),
    ]
    return ", ".join(words if made == labels else f"{made:,} {words}" for made, words in parts if made > 0)


def _same(first: float, second: float) -> float:
    """The chance that two who pass with these chances say the same."""
    return first * second + (1 - first) * (1 - second)


def _rest(shares: Shares) -> Shares:
    return {1 - share: outputs for share, outputs in shares.items()}


def _total(shares: Shares) -> float:
    total: float = round(sum(share * outputs for share, outputs in shares.items()), 9)
    return int(total) if total == int(total) else total


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
