"""Could each gating check have failed? One that could not guards nothing, and makes the run invalid."""

from collections.abc import Iterator

from steelyard.analysis.document import Obstacle
from steelyard.checks.rankings import RANKINGS
from steelyard.checks.spelling import is_slip
from steelyard.core.errors import suggest
from steelyard.core.run import Run
from steelyard.core.setup import CheckRecord

CANNOT_FAIL = "cannot_fail"
"""The obstacle's code. A run keeps its misspelt tools among its warnings, under the same code."""

_OR_ADVISORY = "To keep it without gating, set `advisory: true`."


def cannot_fail(run: Run) -> Iterator[Obstacle]:
    """The checks that judged no case, and those that misspell a tag, a tool or an argument."""
    tags = {tag for case in run.cases for tag in case.tags}
    for name, check in run.setup.checks.items():
        if not check.advisory and (why := _misspelt_tag(check, tags) or _judged_nothing(run, name, check)):
            yield Obstacle(decision="invalid", code=CANNOT_FAIL, message=f"The check {name} {why}", check=name)
    for warning in run.warnings:  # tools' names are compared while the run's calls are at hand
        if warning.code == CANNOT_FAIL:
            yield Obstacle(decision="invalid", code=warning.code, message=warning.message)


def _misspelt_tag(check: CheckRecord, tags: set[str]) -> str | None:
    """`tags` are those of the whole suite, so this holds for a part of it too."""
    if check.tags and tags.isdisjoint(check.tags):
        advice = suggest(check.tags[0], tags) if tags else "Tag some cases."
        return f"cannot fail: no case has the tag '{check.tags[0]}'. {advice} {_OR_ADVISORY}"
    for tag in (tag for tag in check.tags if tag not in tags):
        if real := next((other for other in sorted(tags - set(check.tags)) if is_slip(tag, other)), None):
            return f"is for the tag '{tag}', which no case has. Did you mean '{real}'? Correct it, or remove it."
    return None


def _judged_nothing(run: Run, name: str, check: CheckRecord) -> str | None:
    if run.scope.narrowed_by():  # its cases may be among those that were left out
        return None
    by_case = run.counts[name].values()
    if any(counts.results or counts.errors for counts in by_case):
        return None
    if by_case:
        return f"cannot fail: it skipped every case. Give them what it reads, such as `expected`. {_OR_ADVISORY}"
    own_cases = (case for case in run.cases if not check.tags or not set(check.tags).isdisjoint(case.tags))
    if check.own or any(case.skip is None for case in own_cases):  # as in the holdout, they were not asked for
        return None
    return f"cannot fail: all its cases have a `skip`. Run one of them. {_OR_ADVISORY}"


def nothing_found(run: Run) -> Iterator[Obstacle]:
    """A retrieval measure at 0 cannot fall. Do not ask this of a run in which it fell to 0: that is a regression."""
    for name, check in run.setup.checks.items() if not run.scope.narrowed_by() else ():
        wants_none = check.mean_rules.lower_is_better or check.definition.get("negate")
        if check.kind in RANKINGS and not (check.advisory or check.own or wants_none):
            values = [value for counts in run.counts[name].values() for value in counts.values]
            if values and not any(values):
                message = (
                    f"The check {name} cannot fall: no case retrieved a relevant passage. "
                    "Spell the ids in the cases' `relevant` as the system does; a case's reason shows both."
                )
                yield Obstacle(decision="invalid", code=CANNOT_FAIL, message=message, check=name)
