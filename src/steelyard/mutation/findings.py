"""From the answers that a mutation changed to its figures and its example."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from steelyard.analysis.mutations import Example, Mutation
from steelyard.core.case import Case, as_text
from steelyard.core.output import Output
from steelyard.core.run import Sample
from steelyard.mutation.rehearsal import SCORE, Rehearsal

_LONGEST, _LEAD = 400, 40


@dataclass(frozen=True)
class Changed:
    """One answer that a mutation changed."""

    case: Case
    before: Output
    after: Output
    sample: Sample
    noticed: set[str]
    """The checks by which it is worse than before."""


def is_seen(rehearsal: Rehearsal, change: Changed) -> bool:
    return any(map(rehearsal.gates, change.noticed))


def with_figures(
    mutation: Mutation, changes: Sequence[Changed], rehearsal: Rehearsal, shown: Callable[[Output], str]
) -> Mutation:
    """Add the shares that were noticed, and an example that bears the outcome out."""
    by_check, by_tag = defaultdict(list), defaultdict(list)
    seen = [is_seen(rehearsal, each) for each in changes]
    for change, was_seen in zip(changes, seen, strict=True):
        read = {rehearsal.check_of(name) for name, said in change.sample.verdicts.items() if said != "skipped"}
        for check in sorted(read | change.noticed | ({SCORE} if change.case.expected_score is not None else set())):
            by_check[check].append(check in change.noticed)
        for tag in change.case.slices:
            by_tag[tag].append(was_seen)
    telling = changes[seen.index(wanted) if (wanted := mutation.outcome == "caught") in seen else 0]
    return replace(
        mutation,
        share=fmean(seen),
        cases=len({each.case.id for each in changes}),
        checks={check: fmean(found) for check, found in by_check.items()},
        tags={tag: fmean(by_tag[tag]) for tag in sorted(by_tag)},
        example=example_of(telling, rehearsal, shown),
    )


def example_of(change: Changed, rehearsal: Rehearsal, shown: Callable[[Output], str]) -> Example:
    """Long texts are cut to the place where they begin to differ."""
    mask = rehearsal.plan.masker.text
    before, after = mask(shown(change.before)), mask(shown(change.after))
    start = next((n for n, (old, new) in enumerate(zip(before, after, strict=False)) if old != new), None)
    start = min(len(before), len(after)) if start is None else start
    start = start - _LEAD if start > 2 * _LEAD else 0
    asked = mask(as_text(change.case.labelled().input))
    return Example(change.case.id, _cut(asked, 0), _cut(before, start), _cut(after, start))


def _cut(text: str, start: int) -> str:
    return "…" * bool(start) + text[start : start + _LONGEST] + "…" * (len(text) > start + _LONGEST)
