"""An experiment's result: each variant's figures, and which of them cannot be told from the best."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import takewhile
from operator import eq
from statistics import fmean
from typing import Any

from steelyard.analysis import measures
from steelyard.analysis.document import OWN_CHECKS, Document, Interval, to_json
from steelyard.analysis.labels import label_parts
from steelyard.analysis.measures import Measure
from steelyard.analysis.spending import latency_of, per_sample
from steelyard.checks.classification import PRECISION
from steelyard.core.case import as_text
from steelyard.core.run import Run
from steelyard.core.verdict import check_of
from steelyard.core.words import one_line
from steelyard.stats.ranking import LEVEL, among_best

_FAR_BEHIND = 0.1 - measures.EPSILON
_EXACT = measures.SCORE_RATES[0]
_EXCERPT = 60  # characters of a long setting


@dataclass(frozen=True)
class Figure:
    value: float | None
    interval: Interval | None
    is_rate: bool = True


@dataclass(frozen=True)
class Variant:
    name: str
    settings: dict[str, Any]
    """The suite keys that it sets, with secrets masked."""
    run: Run
    document: Document

    @property
    def fault(self) -> str | None:
        """Why it cannot be among the best: `run` would not be green on it."""
        return self.document.summary if self.document.exit_code else None

    @property
    def is_valid(self) -> bool:
        return self.document.decision != "invalid"

    @property
    def sample_cost(self) -> float | None:
        """The system's, on average, whether paid now or replayed. None unless every call had a price."""
        taken = per_sample(self.run)
        return taken.cost if taken and not self.run.system_usage.unpriced else None

    @property
    def latency(self) -> dict[str, float | None]:
        times = latency_of(self.run)
        return asdict(times) if times else {"p50": None, "p95": None}

    def figure(self, check: str) -> Figure:
        if found := self.document.checks.get(check):
            return (
                Figure(found.rate, found.interval) if found.mean is None else Figure(found.mean, found.interval, False)
            )
        if check == _EXACT.name:
            return Figure(self.document.score.exact if self.document.score else None, None)
        measure = dict(_measures(self.run)).get(check)
        rates = _by_case(self.run, measure).values() if measure else ()
        return Figure(fmean(rates) if rates else None, None)

    def to_json(self) -> dict[str, Any]:
        document = to_json(self.document)
        return {
            "name": self.name,
            "settings": self.settings,
            **{key: document[key] for key in _FROM_THE_RUN if key in document},
            "cost": None if self.sample_cost is None else self.run.system_usage.cost,
            "cost_per_sample": self.sample_cost,
            "latency": self.latency,
        }


_FROM_THE_RUN = ("run_id", "decision", "summary", "samples", "system_errors", "checks", "score", "usage")


@dataclass(frozen=True)
class Experiment:
    id: str
    variants: list[Variant]
    best: dict[str, list[str]]
    """By check, the variants that cannot be told from the best. One that is ruled out is no rival, and never listed."""
    gating: list[str]
    """The checks and parts that a variant must be among the best on to be recommended."""
    notes: list[str]
    unfinished: str | None
    not_started: list[str]
    """The names of the variants that an unfinished experiment did not reach."""

    @classmethod
    def of(
        cls, id: str, variants: list[Variant], notes: Sequence[str], unfinished: str | None, not_started: list[str]
    ) -> "Experiment":
        found = {name: measure for variant in variants for name, measure in _measures(variant.run)}
        rivals = [variant for variant in variants if not variant.fault]
        listed = variants[0].run.setup.checks
        checks = {name: check_of(name, listed) for name in found}
        parts = Counter(check for name, check in checks.items() if name != check)
        best = {}
        for name, measure in found.items():
            # A check's parts share one allowance for false alarms, or many fields would leave no variant standing.
            level = LEVEL if name == checks[name] else LEVEL / parts[checks[name]]
            best[name] = among_best({variant.name: _by_case(variant.run, measure) for variant in rivals}, level)
        # A label's precision is of other cases in each variant. Every wrong label shows in another one's recall.
        precisions = {name for v in variants for name, part in label_parts(v.run).items() if part.figure == PRECISION}
        gating = [name for name, measure in found.items() if best[name] and not measure.advisory]
        gating = [name for name in gating if name not in precisions]
        result = cls(id, variants, best, gating, list(notes), unfinished, not_started)
        return replace(result, notes=[*result._doubts(), *notes])

    def _doubts(self) -> Iterator[str]:
        """With few cases, a variant far behind is still among the best."""
        chosen = next((variant for variant in self.variants if variant.name == self.recommended), None)
        for check in self.gating:
            rates = {v.name: f.value for v in self.contenders if (f := v.figure(check)).is_rate and f.value is not None}
            if chosen and chosen.name in rates and (gap := max(rates.values()) - rates[chosen.name]) >= _FAR_BEHIND:
                yield (
                    f"{chosen.name} is {100 * gap:.0f} points behind on {check}. These cases are too few to tell "
                    "that from chance, so add more before you choose it."
                )
                return

    @property
    def contenders(self) -> list[Variant]:
        """Those that are among the best on every gating check, and pass the gate."""
        return [v for v in self.variants if not v.fault and all(v.name in self.best[check] for check in self.gating)]

    @property
    def recommended(self) -> str | None:
        return None if self.unfinished or not self.gating else _cheapest(self.contenders)

    @property
    def exit_code(self) -> int:
        return 3 if self.unfinished or not any(variant.is_valid for variant in self.variants) else 0

    def to_json(self) -> dict[str, Any]:
        cheapest = {
            check: _cheapest([v for v in self.variants if v.name in names]) for check, names in self.best.items()
        }
        return {
            "format": 1,
            "id": self.id,
            "variants": [variant.to_json() for variant in self.variants],
            "best": self.best,
            "cheapest": cheapest,
            "recommended": self.recommended,
            "notes": self.notes,
            "unfinished": self.unfinished,
            "not_started": self.not_started,
        }


def brief_settings(variants: Sequence[Mapping[str, Any]]) -> list[dict[str, str]]:
    """Each variant's settings as short texts. A long one is quoted from where it parts from the one most like it."""
    texts = [{key: " ".join(as_text(value).split()) for key, value in each.items()} for each in variants]

    def excerpt(key: str, text: str) -> str:
        others = {each.get(key, "") for each in texts} - {text}
        shared = max((sum(takewhile(bool, map(eq, text, other))) for other in others), default=0)
        if len(text) <= _EXCERPT or shared < _EXCERPT // 2:
            return one_line(text, _EXCERPT)
        start = shared - _EXCERPT // 3
        start += text[start:shared].find(" ") + 1  # at a word, in a script that has spaces
        return one_line(f"...{text[start:]}", _EXCERPT)

    return [{key: excerpt(key, text) for key, text in each.items()} for each in texts]


def _cheapest(variants: Sequence[Variant]) -> str | None:
    """An unknown cost is not a low one, so with any unknown there is no telling."""
    costs = {variant.name: cost for variant in variants if (cost := variant.sample_cost) is not None}
    if len(variants) == 1:
        return variants[0].name
    return min(costs, key=costs.__getitem__, default=None) if len(costs) == len(variants) else None


def _measures(run: Run) -> Iterator[tuple[str, Measure]]:
    for name in run.checks:
        if name in run.numeric_checks:
            yield name, measures.check_mean(run, name)
        if name not in run.checks_without_rate:
            yield (rate := measures.pass_rate(run, name)).name, rate
    if len((together := _own_checks(run)).checks) > 1 and OWN_CHECKS not in run.checks:
        yield OWN_CHECKS, together
    if any(case.expected_score is not None for case in run.measured):
        yield _EXACT.name, _EXACT


def _own_checks(run: Run) -> Measure:
    """As one verdict: each has so few cases that alone it could tell no variant from another."""
    gating = {name for name, check in run.setup.checks.items() if check.own and not check.advisory}
    by_case = {case.id: [name for name in case.own_checks if name in gating] for case in run.cases}
    return measures.all_pass_rate(run, OWN_CHECKS, by_case, gating)


def _by_case(run: Run, measure: Measure) -> dict[str, float]:
    sign = -1 if measure.lower_is_better else 1
    return {case.id: sign * fmean(values) for case in run.even.measured if (values := measure.values(case))}
