"""What the result document says of a run under `repeats: auto`: the cases' own verdicts, and why samples were taken."""

from collections.abc import Sequence

from steelyard.analysis.document import CaseVerdict, Sampling
from steelyard.analysis.gate.comparison import Compared
from steelyard.core.run import FULL_DEPTH, CaseRecord, Run
from steelyard.core.words import counted

_ORDER = ("broke", "fixed", "unconfirmed", "flaky")
_FOUND = {
    "broke": "it broke",
    "fixed": "it was fixed",
    "flaky": "it is only flaky",
    "unconfirmed": "the samples do not tell a change from flakiness",
}


def describe_sampling(run: Run, baseline: Run | None, against: Sequence[Compared]) -> Sampling | None:
    if not run.setup.max_repeats:
        return None
    found: dict[tuple[str, str], CaseVerdict] = {}
    for each in sorted((v for compared in against for v in compared.cases), key=_most_telling):
        found.setdefault((each.id, each.check), each)
    first = {each.id: each for each in reversed(found.values())}
    broken = {each.id for each in found.values() if each.verdict == "broke" and not each.advisory}
    known = {case.id: case.content_hash for case in baseline.measured} if baseline else {}
    return Sampling(
        every_case=run.depth,
        most=run.setup.max_repeats,
        # A case that broke is not also listed as in doubt, for what it did on another check.
        cases=[each for each in found.values() if each.id not in broken or each.verdict in ("broke", "fixed")],
        further={
            case.id: _why_further(case, first.get(case.id), new=known.get(case.id) != case.content_hash)
            for case in run.measured
            if len(case.samples) > run.depth and not case.holdout
        },
        smallest_visible_cases=against[0].smallest_visible_cases if against else {},
        note=_shallow(baseline.depth) if baseline and baseline.depth < FULL_DEPTH else None,
    )


def _most_telling(each: CaseVerdict) -> tuple[bool, int, bool, float]:
    """A mean's move is in other units than the rates', so it follows them."""
    return each.advisory, _ORDER.index(each.verdict), each.of_mean, -abs(each.drop)


def _why_further(case: CaseRecord, found: CaseVerdict | None, *, new: bool) -> str:
    got = f"so it got {counted(len(case.samples), 'sample')}"
    if new:
        return f"The baseline has no result for it, {got}."
    if found:
        way = "worse" if found.drop > 0 else "better"
        return f"It did {way} on {found.check} than in the baseline, {got}: {_FOUND[found.verdict]} ({found.counts})."
    if case.critical:
        return f"It is critical, {got}."
    return f"An early sample differed from the baseline, {got}. They show no change."


def _shallow(depth: int) -> str:
    return (
        f"The baseline has {counted(depth, 'sample')} of each case. With {FULL_DEPTH}, a broken case is easier to tell "
        "from one that was always flaky. To get them, run `steelyard run --settle` after a run that passes, and accept "
        "the result."
    )
