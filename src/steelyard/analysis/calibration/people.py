"""What people's labels say of a run: its true rate on a judge's criterion, and the change since another run."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from steelyard.analysis.changes import OF_THE_SYSTEM
from steelyard.analysis.document import Difference, Interval, Outcome, people_of
from steelyard.analysis.measures import EPSILON
from steelyard.core.hashes import short_digest
from steelyard.core.output import plain_json
from steelyard.core.run import Run
from steelyard.core.words import counted, points, signed
from steelyard.stats.correction import Estimated, Item, peoples_change, peoples_rate, unpaired_change

SAME = "same"
"""The group of the pairs whose two outputs are the same. Their change is 0 without a label."""
ENOUGH = 20
"""The labels that a spot check takes at the least."""
_FROM_ANOTHER_RUN = "Those labels are from another run of this same version. If it has changed, spot check this one."
_SMALL_FALL = 0.05  # ruling out a smaller one takes hundreds of labels
_STOPPING_LEVEL = 0.01  # stricter than the gate's, because the labeller looks again after every pair
_LEVEL = 0.05  # the most often that the system's own noise may give a fall that is called clear


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """The result of `estimate`. Rates are of good outputs: under `negate`, those that miss the criterion."""

    check: str
    run_id: str
    rate: float
    interval: Interval
    labels: int
    """The run's different outputs that have a label."""
    judge_rate: float | None
    provenance: str
    """Who labelled, in words."""
    against: str | None = None
    """The id of the earlier run."""
    change: float | None = None
    change_interval: Interval | None = None
    judge_change: float | None = None
    pairs: int | None = None
    """The pairs of different outputs that have a label on both sides."""
    outcome: Outcome | None = None
    """What the gate makes of the change."""

    def to_json(self) -> dict[str, Any]:
        return dict(plain_json(self))


@dataclass(frozen=True)
class SpotCheck:
    """The outputs of the cases that two runs share, side by side."""

    pairs: Sequence[Item]
    before: Sequence[Item]
    now: Sequence[Item]
    """Like `before`, that run's side of each pair."""
    labelled: int
    """The different pairs that have a label on both sides."""
    label: str = "the earlier run"

    @cached_property
    def change(self) -> Estimated | None:
        """None if the labels say nothing of it."""
        differing = [pair for pair in self.pairs if pair.group != SAME]
        paired = sum(pair.value is not None for pair in differing)
        changed = {pair.case for pair in differing}
        sides = [[item for item in side if item.case in changed] for side in (self.before, self.now)]
        if 2 * paired >= min(sum(item.value is not None for item in side) for side in sides):
            return peoples_change(self.pairs) if paired or (self.pairs and not differing) else None
        # The two runs were mostly labelled on different cases.
        mean, (low, high), p = unpaired_change(*sides)
        share = len(changed) / len({pair.case for pair in self.pairs})
        return Estimated(mean * share, (low * share, high * share), p)

    @property
    def judge_change(self) -> float:
        return sum(pair.weight * pair.guess for pair in self.pairs) / sum(pair.weight for pair in self.pairs)

    def outcome(self, run: Run) -> Outcome:
        """A fall is clear if its whole range is below 0, it exceeds the tolerance, and noise would seldom give it."""
        gate, change = run.setup.gate, self.change
        if change is None or change.interval[0] < 0 < change.interval[1]:
            return "within_noise"
        if change.interval[1] >= -EPSILON:
            return "better" if change.interval[0] > EPSILON else "within_noise" if any(change.interval) else "same"
        if -change.mean <= gate.tolerance + EPSILON:
            return "within_tolerance"
        is_real = run.setup.deterministic or gate.rule == "tolerance" or change.noise_p < _LEVEL
        return "regression" if is_real else "inconclusive"

    def advice(self, run: Run, *, is_done: bool) -> tuple[Literal["fall", "fine"] | None, str]:
        """Why the labeller can stop, if they can, and what to tell them. `is_done`: no pair is left to label."""
        if (change := self.change) is None or (self.labelled < ENOUGH and not is_done):
            return None, "Keep going: it is too early to tell."
        if self.outcome(run) == "regression" and (is_done or change.noise_p < _STOPPING_LEVEL):
            return "fall", "A clear fall: this run is a regression. You can stop."
        if (fall := -change.interval[0]) <= max(_SMALL_FALL, run.setup.gate.tolerance):
            return "fine", f"No fall{f' of more than {points(fall)}' if fall > 0 else ''}. You can stop."
        return None, "No clear fall." if is_done else f"Keep going: it may have fallen by {points(fall)}."


@dataclass(frozen=True, kw_only=True)
class RunLabels:
    """People's labels on one judge's criterion, matched to a run's outputs."""

    outputs: Sequence[Item] = ()
    labelled: int = 0
    """The different outputs that have a label."""
    spot_checks: Mapping[str, SpotCheck] = field(default_factory=dict)
    """By the id of the earlier run."""
    of_this_version: Mapping[str, SpotCheck] = field(default_factory=dict)
    """The same, where another run of this version of the system was labelled, with its labels standing in."""
    other_models: Sequence[str] = ()
    """The system's models on whose outputs the judge was measured, if this run's is not yet among them."""
    to_compare_with: str | None = None
    """The name of a run of such a model."""
    has_model_labels: bool = False
    """A model, not a person, gave some of the labels."""
    faults: Sequence[str] = ()
    """What could not be read in the labels files."""

    @cached_property
    def rate(self) -> Estimated | None:
        return peoples_rate(self.outputs) if self.labelled else None


def system_models(run: Run) -> list[str]:
    """The models that answered for the system, or else the one that was asked."""
    return sorted(run.system_usage.models) or list(filter(None, [run.setup.asked_model]))


def system_version(run: Run) -> str | None:
    """A hash of all that is known of the system that answered. None for recorded outputs, which may be anything's."""
    setup = run.setup
    written = [setup.fingerprints.get(part, {}) for part in OF_THE_SYSTEM]
    return (
        None
        if setup.recorded
        else short_digest([written, setup.dependencies, setup.masked_settings, system_models(run)])
    )


def peoples_differences(run: Run, earlier: str, labels: Mapping[str, RunLabels]) -> Iterator[Difference]:
    """For each judge whose outputs were labelled in both runs, the change that people saw, as `NAME.people`."""
    for name, found in labels.items():
        if (spot := found.spot_checks.get(earlier)) and any(pair.group != SAME for pair in spot.pairs):
            named, kindred = people_of(name, run.checks), found.of_this_version.get(earlier)
            if kindred and _fall_stands(run, spot, kindred):
                difference = _difference(named, kindred, run)
                explanation = f"{difference.explanation} {_FROM_ANOTHER_RUN}"
                difference = replace(difference, broke=[], fixed=[], explanation=explanation)
            elif spot.change:
                difference = _difference(named, spot, run)
            else:
                continue
            explanation = difference.explanation + " Some or all of these are model-labelled." * found.has_model_labels
            yield replace(difference, explanation=explanation, advisory=run.setup.checks[name].advisory)


def _fall_stands(run: Run, own: SpotCheck, kindred: SpotCheck) -> bool:
    """Running again gives new words, and must not undo a clear fall. Only labels that rule that fall out do."""
    if not (kindred.labelled and kindred.change) or own.outcome(run) == "regression":
        return False
    return kindred.outcome(run) == "regression" and (not own.change or own.change.interval[0] <= kindred.change.mean)


def _difference(name: str, spot: SpotCheck, run: Run) -> Difference:
    change, outcome = spot.change, spot.outcome(run)
    assert change
    moves: dict[str, float] = defaultdict(float)
    for pair in spot.pairs:
        moves[pair.case] += pair.weight * (pair.value or 0)
    broke = sorted((case for case in moves if moves[case] < 0), key=lambda case: moves[case])
    fixed = sorted((case for case in moves if moves[case] > 0), key=lambda case: -moves[case])
    before = min(max(peoples_rate(spot.before).mean, -change.mean), 1 - change.mean)  # so that both ends are rates
    explanation = (
        f"By people's labels on {counted(spot.labelled, 'pair')} of outputs, the rate moved by {signed(change.mean)} "
        f"points ({' to '.join(map(signed, change.interval))}) since {spot.label}: {len(broke):,} got worse and "
        f"{len(fixed):,} better. The judge saw {signed(spot.judge_change)}."
    )
    return Difference(
        check=name,
        tag=None,
        baseline=before,
        current=before + change.mean,
        p=change.noise_p if change.mean < 0 else None,
        outcome=outcome,
        cases=len(moves),
        interval=change.interval,
        broke=broke,
        fixed=fixed,
        explanation=explanation + " An equally good system could differ by as much." * (outcome == "inconclusive"),
        worse=change.mean < 0,
    )
