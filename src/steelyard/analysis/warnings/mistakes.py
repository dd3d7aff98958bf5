"""What do the system's wrong answers have in common?"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean

from steelyard.analysis.scores.cases import listed
from steelyard.analysis.scores.metrics import METRICS, ScoreMetrics, deltas_of, scores_of
from steelyard.analysis.warnings.dataset import against_expected
from steelyard.analysis.warnings.figures import LEVEL, RunFigures
from steelyard.core.run import CaseRecord, RunWarning
from steelyard.core.words import counted
from steelyard.stats.imbalance import excess_p


def suspicious_zero(figures: RunFigures) -> Iterator[RunWarning]:
    score = figures.score
    if score and (zeros := score.suspicious_zeros):
        show = METRICS["exact"].show
        yield RunWarning(
            "suspicious_zero",
            f"{counted(zeros.samples, 'score')} of 0 came with little or no explanation, or with one stock message, "
            f"and {zeros.counted_exact:,} of them counted as exact. "
            f"Without them, exact is {show(zeros.without.exact)}, not {show(score.exact)}. "
            "If they are parse failures or refusals, return an `error` or a null score for those, not 0.",
            zeros.ids,
        )


def one_sided_errors(figures: RunFigures) -> Iterator[RunWarning]:
    if score := figures.score:
        overall = list(_lean(score, figures.scored, LEVEL))
        yield from overall
        for group, cases in figures.groups.items():
            for warning in _lean(score.groups[group], cases, LEVEL / len(figures.groups), group):
                if not (overall and heavy_side(score) == heavy_side(score.groups[group])):
                    yield warning
    for name, answers in against_expected(figures):
        if not figures.checks[name].labels:  # each of those is gated already
            yield from _one_sided_answers(name, answers)


def heavy_side(metrics: ScoreMetrics) -> str:
    return "over" if (metrics.over or 0) > (metrics.under or 0) else "under"


def _lean(
    metrics: ScoreMetrics, cases: list[CaseRecord], level: float, group: str | None = None
) -> Iterator[RunWarning]:
    counts = {side: (getattr(metrics, side) or 0) * metrics.cases for side in ("over", "under")}
    more = heavy_side(metrics)
    [less] = counts.keys() - {more}
    if excess_p(counts[more], counts[less]) < level / 2:
        where = "" if group is None else f" in the group {group}"
        yield RunWarning(
            "one_sided_errors",
            f"The errors lean one way{where}: {counted(counts[more])} scored {METRICS[more].label} against "
            f"{counted(counts[less])} {METRICS[less].label}. The system is too "
            f"{'lenient' if more == 'over' else 'strict'}; read those cases for what they share.",
            listed(case for case in cases if METRICS[more].of_case(case)),
            group,
        )


def _one_sided_answers(check: str, answers: list[tuple[str, float]]) -> Iterator[RunWarning]:
    """Errors have a direction only where there are two answers, such as yes and no."""
    sizes = Counter(answer for answer, _ in answers)
    if len(sizes) != 2:
        return
    failures: dict[str, float] = defaultdict(float)
    for answer, share in answers:
        failures[answer] += 1 - share
    better, worse = sorted(sizes, key=lambda answer: failures[answer] / sizes[answer])
    if excess_p(failures[worse], failures[better], sizes[worse] / len(answers)) < LEVEL / 2:
        yield RunWarning(
            "one_sided_errors",
            f"The errors lean one way: {check} fails {failures[worse] / sizes[worse]:.1%} of the cases that expect "
            f"'{worse}' and {failures[better] / sizes[better]:.1%} of those that expect '{better}'. "
            "Tag the cases by their expected answer, so that each side is gated.",
        )


def _more_stable_than_chance(figures: RunFigures) -> bool:
    """A grader that errs at random also misses a few cases on every repeat."""
    score = figures.score
    assert score
    repeats = [count for case in figures.scored if not case.holdout and (count := len(scores_of(case))) > 1]
    chance = sum((score.over or 0) ** count + (score.under or 0) ** count for count in repeats) / len(repeats)
    stable = len(score.stable_errors)
    if not score.flaky or chance >= 1:
        return True
    # Hard cases err more than the rest. At one time in three, missing all but one of r repeats is 2r times as likely.
    nearly = sum(_missed_all_but_once(case) for case in figures.scored if not case.holdout)
    of_hard_cases = excess_p(stable, nearly, 1 / (2 * fmean(repeats) + 1))
    return max(of_hard_cases, excess_p(stable, len(repeats) - stable, chance)) < LEVEL


def _missed_all_but_once(case: CaseRecord) -> bool:
    deltas = deltas_of(case)
    return 0 < max(sum(delta > 0 for delta in deltas), sum(delta < 0 for delta in deltas)) == len(deltas) - 1


def stable_error(figures: RunFigures) -> Iterator[RunWarning]:
    if figures.run.setup.deterministic:  # nobody takes its repeats for second opinions
        return
    advice = "More repeats will not help. Check that their expected answers are right, then fix the system."
    score = figures.score
    if score and len(score.stable_errors) > 1 and _more_stable_than_chance(figures):
        yield RunWarning(
            "stable_error",
            f"Wrong the same way on every repeat: {counted(len(score.stable_errors))} (flaky: "
            f"{len(score.flaky):,}). {advice}",
            score.stable_errors,
        )
    # Where nothing is flaky, every failure is stable and the rate has said so already.
    checks = figures.checks
    mixed = {name for name in figures.gating_checks if name in checks and checks[name].flaky}
    stable = listed(
        case
        for case in figures.run.measured
        if len(case.samples) > 1
        and any(
            all(s.verdicts.get(name) == "fail" for s in case.samples)
            and case.id not in checks[name].flaky  # it may have passed a further sample of `repeats: auto`
            for name in mixed.intersection(case.samples[0].verdicts)
        )
    )
    if stable:
        flaky = {case for name in mixed for case in checks[name].flaky}
        yield RunWarning(
            "stable_error",
            f"Failed the same check on every repeat: {counted(len(stable))} (flaky: {len(flaky):,}). {advice}",
            stable,
        )
