"""Can these cases tell a good system from a bad one?"""

from collections import Counter
from collections.abc import Iterator

from steelyard.analysis.scores.metrics import METRICS, plain_score, scores_of
from steelyard.analysis.warnings.figures import LEVEL, RunFigures, pass_shares
from steelyard.checks.rankings import RANKINGS
from steelyard.core.run import CaseRecord, RunWarning
from steelyard.core.words import counted, some
from steelyard.stats.imbalance import excess_p, lead_p

SMALL_SLICE = 10
_LOPSIDED = 0.6
_SLICED_SUITE = 20  # whoever has fewer cases than this knows that every tag is small
_COMMON_CASES, _COMMON_SHARE = 5, 0.2  # below these, no one answer is a strategy


def against_expected(figures: RunFigures) -> Iterator[tuple[str, list[tuple[str, float]]]]:
    """Each check that compares with `expected`, with its cases' expected answers and shares of passes."""
    for name, check in figures.run.setup.checks.items():
        compares = check.kind in ("contains_expected", "exact_match", "correct", "classification")
        if compares and not check.own and not check.definition.get("negate") and check.definition.get("text") is None:
            shares = pass_shares(figures.run.measured, name)
            if answers := [(case.facets["expected"][0], share) for case, share in shares if "expected" in case.facets]:
                yield name, answers


def no_better_than_constant(figures: RunFigures) -> Iterator[RunWarning]:
    score = figures.score
    if score and (constant := score.best_constant):
        if _clearly_ahead(_leads(figures.scored, constant.score)):
            yield from _constant_in_groups(figures)
        else:
            yield RunWarning(
                "no_better_than_constant",
                f"The system is exact on {score.exact:.1%} of {counted(score.cases)}, and always answering "
                f"{constant.score:g} would be on {constant.exact:.1%}. {_advice(constant.exact, 'score')}",
            )
    for name, answers in against_expected(figures):
        common, count = Counter(answer for answer, _ in answers).most_common(1)[0]
        if count < max(_COMMON_CASES, _COMMON_SHARE * len(answers)):
            continue
        if not _clearly_ahead([share - (answer == common) for answer, share in answers]):
            rate = sum(share for _, share in answers) / len(answers)
            yield RunWarning(
                "no_better_than_constant",
                f"{name} passes {rate:.1%} of {counted(len(answers))}, and always giving the most common expected "
                f"answer would pass {count / len(answers):.1%}. {_advice(count / len(answers), 'answer')}",
            )


def _leads(cases: list[CaseRecord], constant: float) -> list[float]:
    return [METRICS["exact"].of_case(case) - (plain_score(case.expected_score or 0) == constant) for case in cases]


def _constant_in_groups(figures: RunFigures) -> Iterator[RunWarning]:
    """A small group seldom shows a clear lead, so it must also be lopsided, graded worse, or given one score."""
    score = figures.score
    groups = {name: cases for name, cases in figures.groups.items() if len(cases) >= SMALL_SLICE}
    assert score and score.exact is not None
    for name, cases in groups.items():
        exact, constant, size = score.groups[name].exact, score.groups[name].best_constant, len(cases)
        assert constant and exact is not None
        if _clearly_ahead(_leads(cases, constant.score)):
            continue
        level, others = LEVEL / len(groups), score.cases - size
        lopsided = excess_p(constant.exact * size, (1 - constant.exact) * size) < level
        elsewhere = (score.exact * score.cases - exact * size) / others
        unread = len({given for case in cases for given in scores_of(case)}) == 1
        if lopsided or unread or (exact <= constant.exact + 1e-9 and lead_p(elsewhere, others, exact, size) < level):
            yield RunWarning(
                "no_better_than_constant",
                f"In the group {name}, the system is exact on {exact:.1%} of {counted(size)}, and always answering "
                f"{constant.score:g} would be on {constant.exact:.1%}. {_advice(constant.exact, 'score')}",
                group=name,
            )


def _advice(constant_share: float, noun: str) -> str:
    if constant_share > _LOPSIDED:
        return f"The system is not clearly better. Most cases expect the same {noun}: add cases that expect others."
    return "The system is not clearly better. Either it is weak, or the dataset needs more cases."


def _clearly_ahead(leads: list[float]) -> bool:
    return excess_p(sum(lead for lead in leads if lead > 0), -sum(lead for lead in leads if lead < 0)) < LEVEL


def check_never_applied(figures: RunFigures) -> Iterator[RunWarning]:
    run = figures.run
    if run.scope.narrowed_by() or run.unfinished:  # its cases may be among those that were left out
        return
    idle = [
        name
        for name, check in run.setup.checks.items()
        if not check.own
        and not any(s.verdicts.get(name, "skipped") != "skipped" for case in run.measured for s in case.samples)
    ]
    if idle:
        yield RunWarning(
            "check_never_applied",
            f"No case was judged by {some(idle, 10)}, so it protects nothing. "
            "Make sure that the check's `tags` match some cases and that they have the fields it reads, or remove it.",
        )


def nothing_found(figures: RunFigures) -> Iterator[RunWarning]:
    checks = figures.run.setup.checks
    if blind := [name for name, check in checks.items() if check.kind in RANKINGS and figures.checks[name].mean == 0]:
        yield RunWarning(
            "nothing_found",
            f"No case retrieved a relevant passage, so {some(blind)} cannot fall any further. "
            "Make sure that the cases' `relevant` spells the ids as the system does.",
        )


def small_slice(figures: RunFigures) -> Iterator[RunWarning]:
    run = figures.run
    if run.scope.narrowed_by() or (not figures.scored and len(run.measured) < _SLICED_SUITE):
        return
    sizes = Counter(name for case in run.measured for name in set(case.slices))
    small = sorted((size, name) for name, size in sizes.items() if size < SMALL_SLICE)
    if small:
        yield RunWarning(
            "small_slice",
            f"Too few cases for a rate to mean much: {some([f'{name} ({size})' for size, name in small], 5)}. "
            f"One case moves {small[0][1]} by {100 / small[0][0]:.0f} points. "
            f"Read these as counts, or bring each up to {SMALL_SLICE} cases.",
        )
