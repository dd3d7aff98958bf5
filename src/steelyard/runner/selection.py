"""Which of a suite's cases a run takes."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from steelyard.config.plan import Plan
from steelyard.core.case import Case
from steelyard.core.errors import SteelyardError, suggest
from steelyard.core.run import CaseRecord, Run, Sample, Scope
from steelyard.datasets.sample import choose_sample, in_sample_order, new_or_edited


def select_cases(cases: Sequence[Case], scope: Scope, failed: Collection[str] = ()) -> list[Case]:
    """Those that the filters leave. None is an error: a run of no cases must not look like a pass."""
    chosen = [case for case in cases if not case.skip]
    if not chosen:
        raise SteelyardError("every case has `skip`, so there is nothing to run.")
    if scope.split != "all":
        chosen = [case for case in chosen if (case.split or "dev") == scope.split]
        if not chosen:
            raise SteelyardError(f"no case is in the {scope.split} split. Set `split` on cases, or choose another.")
    if scope.tags:
        known = {tag for case in chosen for tag in case.slices}
        for tag in scope.tags:
            if tag not in known:
                raise SteelyardError(f"no case to run has the tag '{tag}'. {suggest(tag, known)}")
        chosen = [case for case in chosen if not set(scope.tags).isdisjoint(case.slices)]
    if scope.cases:
        chosen = _named(scope.cases, chosen, cases)
    if scope.only_failed:
        chosen = [case for case in chosen if case.id in failed]
        if not chosen:
            raise SteelyardError("none of these cases failed in the latest run. Run without --only-failed.")
    return chosen


def _named(ids: Collection[str], chosen: Sequence[Case], cases: Sequence[Case]) -> list[Case]:
    """A case that was asked for by name is run, or the user hears why not."""
    by_id = {case.id: case for case in cases}
    for name in sorted(set(ids) - {case.id for case in chosen}):
        if name not in by_id:
            raise SteelyardError(f"the suite has no case with the id '{name}'. {suggest(name, by_id)}")
        if skip := by_id[name].skip:
            raise SteelyardError(f"case '{name}' has `skip` ({skip}). Remove that to run it.")
        split = by_id[name].split or "dev"
        raise SteelyardError(f"--split or --tag leaves out case '{name}', which is in the {split} split.")
    return [case for case in chosen if case.id in ids]


@dataclass(frozen=True)
class Selection:
    cases: list[Case]
    """Those that this process starts with."""
    unsharded: list[Case]
    """Those that all shards together start with."""
    unjudged: dict[str, frozenset[str]]
    """By case, the names of the judges that `--judge-sample` keeps from it."""
    reserve: list[Case]
    """Those that `--sample` or `--judge-sample` left out, in the order in which they join if the sample is widened."""
    others: list[Case]
    """The rest of the suite, which other shards take."""


def divide(
    plan: Plan,
    cases: list[Case],
    sampled: Collection[str] | None,
    judged: Collection[str] | None,
    shard: tuple[int, int] | None,
) -> Selection:
    """Split the cases by the ids that `--sample` and `--judge-sample` chose, and by `--shard`."""
    ids = {case.id for case in cases} if sampled is None else set(sampled)
    chosen = [case for case in cases if case.id in ids]
    unjudged = {} if judged is None else _paid_judges(plan, cases, but=set(judged))
    reserve = in_sample_order(case for case in cases if case.id not in ids or case.id in unjudged)
    if not shard:
        return Selection(chosen, chosen, unjudged, reserve, [])
    index, shards = shard
    if shards > len(chosen):
        raise SteelyardError(f"there are more shards ({shards}) than cases ({len(chosen)}). Use fewer shards.")
    dealt = set(sorted(case.id for case in chosen)[index - 1 :: shards])
    others = [case for case in chosen if case.id not in dealt and case.id not in unjudged]
    return Selection([case for case in chosen if case.id in dealt], chosen, unjudged, reserve, others)


def _paid_judges(plan: Plan, cases: Sequence[Case], but: Collection[str]) -> dict[str, frozenset[str]]:
    checks = {case.id: filter(plan.is_paid_judge, plan.checks_for(case)) for case in cases if case.id not in but}
    return {id: names for id, judges in checks.items() if (names := frozenset(judge.name for judge in judges))}


def choose_sampled(cases: Sequence[Case], records: Sequence[CaseRecord], size: int, baseline: Run | None) -> list[str]:
    """Choose the ids of the cases that `--sample` starts with: about `size`, and all that are new or edited."""
    untried = new_or_edited(records, baseline).intersection(case.id for case in cases)
    return sorted(choose_sample([case for case in cases if case.id not in untried], size, baseline) | untried)


def choose_judged(
    plan: Plan, cases: Sequence[Case], records: Sequence[CaseRecord], size: int, baseline: Run | None
) -> list[str]:
    """Choose the ids of the cases that `--judge-sample` starts with: a sample for each paid judge."""
    by_judge: dict[str | None, dict[str, Case]] = defaultdict(dict)
    for case in cases:
        own = plan.checks.own.get(case.id, ())
        for check in filter(plan.is_paid_judge, plan.checks_for(case)):
            by_judge[None if check in own else check.name][case.id] = case
    samples = (choose_sampled(list(theirs.values()), records, size, baseline) for theirs in by_judge.values())
    return sorted(set().union(*samples))


def failed_cases(run: Run) -> set[str]:
    """The ids of the cases with any fail, error or wrong score."""
    return {case.id for case in run.measured if not all(_is_right(case, sample) for sample in case.samples)}


def _is_right(case: CaseRecord, sample: Sample) -> bool:
    scored_right = case.expected_score is None or sample.score == case.expected_score
    return scored_right and not sample.system_error and not {"fail", "error"} & set(sample.verdicts.values())
