"""A check's parts, such as labels and fields. They are many and may be on few cases, which asks for two more rules."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from steelyard.analysis.document import Obstacle
from steelyard.analysis.gate.pairs import Paired, Pairing
from steelyard.analysis.labels import label_parts
from steelyard.analysis.measures import EPSILON
from steelyard.checks.classification import PRECISION
from steelyard.core.run import CaseRecord
from steelyard.core.verdict import check_of
from steelyard.core.words import counted, some
from steelyard.stats.breaks import standard_errors
from steelyard.stats.collapse import Noise, Shares, halved
from steelyard.stats.pairs import Pair
from steelyard.stats.significance import ACROSS_CASES

DOUBTFUL, DOUBTFUL_FOR_A_LABEL = 0.1, ACROSS_CASES
"""A part's drop is inconclusive if chance gives some check one as clear in at most this share of runs. A label's also
lowers the accuracy, which has its own say; a field's may be in answers that were failing already."""
HALVED_BY_CHANCE = 0.1
"""So is a part that fell by half, unless noise does that to some part in more than this share of runs."""
_SMALL = 10  # cases; larger parts hardly ever halve by chance
_SEVERAL = 3  # cases
_CLEARLY_GONE = 2.5  # standard errors
_RESULTS = ("pass", "fail", "measured")


class PartNoise:
    """Among a dozen labels, one dips past the tolerance in nearly every run of an unchanged system."""

    def __init__(self, pairing: Pairing) -> None:
        run = pairing.now
        self._checks, self._labels = run.setup.checks, label_parts(run)
        self._parts = {m.name: m for m in pairing.rates if m.name in run.checks and m.name not in self._checks}

    def explains(self, name: str, p: float) -> bool:
        """Whether that is a part, and its drop no more than an unchanged system's parts often show."""
        part = self._parts.get(name)
        if part is None or p <= (DOUBTFUL_FOR_A_LABEL if name in self._labels else DOUBTFUL):
            return False
        shares = _shares(part)
        given = part.precisions
        if not (given.now.precision <= given.before.precision / 2 + EPSILON if given else halved(shares)):
            return True
        small = sum(_is_small(other) for other in self._parts.values() if other.advisory == part.advisory)
        halvings = self._noise[self._kind(part)].chance_of(shares) * max(small, 1)
        # That counts too many, as it leaves out gains. A loss of several cases gets the benefit of the doubt.
        several = sum(before - now for before, now in shares) >= _SEVERAL
        return halvings > (1 if several else HALVED_BY_CHANCE)

    @cached_property
    def _noise(self) -> dict[tuple[str, bool], Noise]:
        """A few cases cannot show their own noise, so it is read from all the parts of their kind."""
        alike: defaultdict[tuple[str, bool], list[Shares]] = defaultdict(list)
        for part in self._parts.values():
            alike[self._kind(part)] += _shares(part)
        return {kind: Noise(shares) for kind, shares in alike.items()}

    def _kind(self, part: Paired[Pair]) -> tuple[str, bool]:
        return check_of(part.name, self._checks), bool(part.precisions)


def _shares(part: Paired[Pair]) -> list[Shares]:
    return [pair.means for pair in part.pairs.values()]


def _is_small(part: Paired[Pair]) -> bool:
    passes = part.precisions.before.rightly if part.precisions else sum(before for before, _ in _shares(part))
    return 0 < passes <= _SMALL


def lost_parts(pairing: Pairing) -> Iterator[Obstacle]:
    """A part has no verdict where it was left out or its check has an error, so its own figure cannot fall there."""
    before, now = pairing.before, pairing.now
    precisions = {name for name, part in label_parts(before).items() if part.figure == PRECISION}
    cases = {new.id: (old, new) for old, new in pairing.shared}
    spoiled: dict[str, list[str]] = {}
    for name, record in before.checks.items():
        if name in before.setup.checks or name in precisions or record.advisory:
            continue
        check = check_of(name, before.setup.checks)
        had, has = pairing.counts_before[name], pairing.now.counts.get(name, {})
        ids = [id for id in pairing.comparable_cases(name) if id in had or id in has]
        if erring := _lost_to_errors(check, {id: cases[id] for id in ids if id in had}):
            spoiled[f"{name} ({len(erring):,} of {counted(len(ids))})"] = erring
        given = {id: pair for id in ids if (pair := _times_given(name, check, *cases[id]))}
        if sum(pair.drop for pair in given.values()) <= now.setup.gate.tolerance * len(given) + EPSILON:
            continue
        steady = now.setup.lab or (now.setup.deterministic and record.deterministic)
        if steady or standard_errors(list(given.values())) > _CLEARLY_GONE:
            gone = [id for id, pair in given.items() if pair.drop > 0]
            yield Obstacle(
                decision="needs_approval",
                code="check_skipped",
                message=f"The check {check} now leaves out its part {name} on {len(gone):,} of {counted(len(given))}, "
                "so a drop there would not show.",
                check=name,
                cases=[id for id in gone if id not in pairing.holdout],
            )
    if spoiled:
        yield Obstacle(
            decision="failed" if now.setup.gate.errors_fail else "invalid",
            code="part_errors",
            message=f"Most samples of {some(list(spoiled))} ended in an error, so a drop there would not show.",
            cases=sorted({id for ids in spoiled.values() for id in ids} - pairing.holdout),
        )


def _lost_to_errors(check: str, cases: dict[str, tuple[CaseRecord, CaseRecord]]) -> list[str]:
    """The cases with errors, if those took most of them. A rare label's are too few for `max_error_rate` to notice."""
    errors = {
        id: [[sample.verdicts.get(check) == "error" for sample in case.samples] for case in both]
        for id, both in cases.items()
    }
    rise = sum(sum(new) / len(new) - sum(old) / len(old) for old, new in errors.values())
    several = sum(sum(new) for _, new in errors.values()) > 1  # one timeout can be all that a part has
    return [id for id, (_, new) in errors.items() if any(new)] if several and rise > len(cases) / 2 else []


def _times_given(part: str, check: str, *both: CaseRecord) -> Pair | None:
    """Among the samples for which the check has a result."""
    old, new = ([part in s.verdicts for s in case.samples if s.verdicts.get(check) in _RESULTS] for case in both)
    return Pair(sum(old), len(old), sum(new), len(new)) if old and new else None
