"""How each check's verdicts add up: by case, by tag and for the whole run."""

from collections import Counter, defaultdict
from dataclasses import replace
from math import comb
from statistics import fmean
from typing import Any, cast

from steelyard.analysis.document import CheckResult, Tally
from steelyard.analysis.labels import classifiers, label_figures, label_parts
from steelyard.checks.classification import PRECISION
from steelyard.core.run import Run
from steelyard.core.verdict import Counts
from steelyard.stats.intervals import level_interval, mean, rate_interval


def summarise_checks(run: Run) -> dict[str, CheckResult]:
    """Each check's figures. Rates come from the samples that every case has, and counts from all that were taken."""
    results = _summarise(run.even)
    if run.even is run:
        return results

    def counts(tally: Tally) -> dict[str, Any]:
        return {name: getattr(tally, name) for name in ("passed", "failed", "errors", "skipped", "measured")}

    return {
        name: replace(
            results[name],
            **counts(every),
            tags={tag: replace(tally, **counts(every.tags[tag])) for tag, tally in results[name].tags.items()},
            errors_counted_as_failed=every.errors_counted_as_failed,
            flaky=every.flaky,
            faults=every.faults,
        )
        for name, every in _summarise(run).items()
    }


def _summarise(run: Run) -> dict[str, CheckResult]:
    slices = {case.id: set(case.slices) for case in run.measured}
    holdout = {case.id for case in run.measured if case.holdout}
    samples = sum(len(case.samples) for case in run.measured)
    samples_in: Counter[str] = Counter()
    for case in run.measured:
        for tag in slices[case.id]:
            samples_in[tag] += len(case.samples)

    faults: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name, kind in (fault for case in run.measured for sample in case.samples for fault in sample.faults.items()):
        faults[name][kind] += 1

    results = {}
    for name, check in run.checks.items():
        by_case = run.counts[name]
        by_tag: defaultdict[str, list[Counts]] = defaultdict(list)
        for case_id, counts in by_case.items():
            for tag in slices[case_id]:
                by_tag[tag].append(counts)
        kinds = Counter(by_case.values())
        whole = _tally(kinds, samples)
        flaky = [case_id for case_id, counts in by_case.items() if counts.passed and counts.failed]
        repeated = sum(cases for counts, cases in kinds.items() if counts.scored > 1)
        scored = sum(cases for counts, cases in kinds.items() if counts.scored)
        always = sum(cases for counts, cases in kinds.items() if counts.passed and not counts.failed)
        results[name] = CheckResult(
            **vars(whole),
            tags={tag: _tally(Counter(by_tag[tag]), samples_in[tag]) for tag in sorted(by_tag)},
            advisory=check.advisory,
            judge=check.judge,
            errors_counted_as_failed=sum(counts.errors_counted_as_failed * cases for counts, cases in kinds.items()),
            flaky=[case_id for case_id in flaky if case_id not in holdout],
            flaky_share=len(flaky) / repeated if repeated else None,
            all_pass_rate=always / scored if scored else None,
            pass_k=_pass_k(kinds),
            faults=dict(faults[name].most_common()),
        )
    return results | _with_labels(run, results)


def _with_labels(run: Run, results: dict[str, CheckResult]) -> dict[str, CheckResult]:
    """The results that a classifier's figures add to: its own, and those of its labels."""
    changed = {name: replace(results[name], **vars(label_figures(run, name))) for name in classifiers(run)}
    for name, part in label_parts(run).items():
        changed[name] = replace(results[name], tags={})
        if part.figure == PRECISION:
            # A case that got the label in one repeat of three is a third of an answer, and not a whole one.
            rate = (changed[part.check].labels or {})[part.label].precision or 0
            right, answers = rate * results[name].cases, results[name].cases
            interval = rate_interval(cast("dict[float, int]", {1.0: right, 0.0: answers - right}))
            changed[name] = replace(changed[name], rate=rate, interval=interval)
    return changed


def _pass_k(kinds: Counter[Counts]) -> list[float] | None:
    """Up to the usual number of results in a case. One that has fewer than k, as after an error, is left out there."""
    sizes: Counter[int] = Counter()
    for counts, cases in kinds.items():
        sizes[counts.scored] += cases if counts.scored else 0
    usual = max(sizes, key=lambda size: (sizes[size], size), default=0)

    def chance(k: int) -> float:
        enough = {counts: cases for counts, cases in kinds.items() if counts.scored >= k}
        chances = [comb(counts.passed, k) / comb(counts.scored, k) for counts in enough]
        return fmean(chances, list(enough.values()))

    return [chance(k) for k in range(1, usual + 1)] if usual > 1 else None


def _tally(kinds: Counter[Counts], samples: int) -> Tally:
    passed = failed = errors = results = measured = 0
    shares: Counter[float] = Counter()
    means: Counter[float] = Counter()
    for counts, cases in kinds.items():
        passed += counts.passed * cases
        failed += counts.failed * cases
        errors += counts.errors * cases
        results += counts.results * cases
        measured += len(counts.values) * cases
        if counts.scored:
            shares[counts.passed / counts.scored] += cases
        if counts.values:
            means[fmean(counts.values)] += cases
    of_rate = rate_interval(shares) if shares else None
    return Tally(
        passed=passed,
        failed=failed,
        errors=errors,
        skipped=samples - results - errors,
        rate=mean(shares) if shares else None,
        interval=level_interval(means) if means else of_rate,
        cases=sum(cases for counts, cases in kinds.items() if counts.results),
        mean=mean(means) if means else None,
        measured=measured,
        rate_interval=of_rate if means else None,
    )
