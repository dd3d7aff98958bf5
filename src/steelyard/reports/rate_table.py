"""The table of rates and means, as rows of cells: each check, and under it its tags."""

from dataclasses import dataclass

from steelyard.analysis.document import OWN_CHECKS, CheckResult, Difference, Document, Tally, rate_of
from steelyard.analysis.gate.explain import TOO_RARE
from steelyard.core.words import (
    aligned,
    counted,
    fixed_percent,
    number,
    number_span,
    one_line,
    span,
    two_places,
)
from steelyard.reports.labels import without_labels

_BRIEF_ROWS = 8
_MARKS = {
    "regression": "REGRESSION",
    "inconclusive": "inconclusive",
    "within_noise": "within noise",
    "better": "better",
}


@dataclass(frozen=True)
class RateRow:
    check: str
    tag: str | None
    tally: Tally | None
    """None for what has a row only when it fell: cases' own checks together, and the pass rate beside a mean."""
    difference: Difference | None

    def cells(self) -> tuple[str, ...]:
        tally = self.tally
        name = one_line(self.check, 32) if self.tag is None else f"  {one_line(self.tag, 30)}"
        if tally is None:
            return name, fixed_percent(self._rate()), "-", "-", "-", self._before()
        cases = f"{tally.cases:,}"
        if tally.mean is not None:
            return name, number(tally.mean), number_span(tally.interval), cases, f"{tally.errors:,}", self._before()
        return name, fixed_percent(tally.rate), span(tally.interval), cases, f"{tally.errors:,}", self._before()

    def _before(self) -> str:
        """The baseline's figure. Where it is over other cases than the row's, it comes with this run's on those."""
        if not (difference := self.difference):
            return ""
        show = fixed_percent if difference.is_rate else number
        if self.tally is None or self.tally.cases == difference.cases:
            return show(difference.baseline)
        return f"{show(difference.baseline)} to {show(difference.current)} on {difference.cases:,} shared"

    def remarks(self) -> list[str]:
        remarks = [_MARKS.get(self.difference.outcome, "") if self.difference else ""]
        if self.tally is None:
            remarks.append("the cases' own checks together" * (self.check.rstrip("_") == OWN_CHECKS))
        elif isinstance(check := self.tally, CheckResult):
            if self.difference and self.difference.explanation.endswith(TOO_RARE):
                remarks = ["too few cases to judge alone"]
            remarks.append("" if check.mean is None else "a mean")
            remarks.append(", ".join(f"{count:,} {kind}" for kind, count in check.faults.items()))
            remarks.append("advisory" if check.advisory else "")
            if note := check.calibration:
                measured = f"kappa {two_places(note.kappa)}" + " (model-labelled)" * bool(note.model_labelled)
                remarks.append("stale calibration" if note.stale else measured)
            if check.flaky_share:
                remarks.append(
                    f"{fixed_percent(check.flaky_share)} flaky, {fixed_percent(check.all_pass_rate)} always pass"
                )
            if check.errors_counted_as_failed:
                remarks.append(f"{check.errors_counted_as_failed:,} of the fails were errors")
        return [remark for remark in remarks if remark]

    def is_flawless(self) -> bool:
        as_before = self.difference is None or self.difference.outcome == "same"
        return as_before and not self.has_failures()

    def has_failures(self) -> bool:
        """A mean has none to count, so any may hide some."""
        return self.tally is None or bool(self.tally.failed or self.tally.errors or self.tally.measured)

    def importance(self) -> tuple[bool, bool, bool, float]:
        outcome = self.difference.outcome if self.difference else None
        rate = 1 if (known := self._rate()) is None else known
        return outcome == "regression", self.tag is None, bool(self.tally and self.tally.errors), -rate

    def _rate(self) -> float | None:
        return self.tally.rate if self.tally else self.difference.current if self.difference else None


def headings(document: Document) -> tuple[str, ...]:
    has_mean = {check.mean is not None for check in document.checks.values()}
    figure = "rate" if True not in has_mean else "rate/mean" if False in has_mean else "mean"
    return "check", figure, "95% range", "cases", "errors", "baseline"


def rate_rows(document: Document, most: int | None = None) -> tuple[list[RateRow], int]:
    """The rows, and how many there was no room for: past `most`, those with the best results are left out."""
    differences = {(d.check, d.tag): d for d in (document.comparison.differences if document.comparison else ())}
    rows = [
        RateRow(name, tag, tally, differences.get((name, tag)))
        for name, check in without_labels(document).items()
        for tag, tally in ((None, check), *check.tags.items())
        if tag is None or tally.cases or tally.errors
    ]
    dropped = {d.check for d in (*document.regressions, *document.inconclusive) if d.check not in document.checks}
    beside_means = {rate_of(name, document.checks) for name in document.checks}
    rows += [
        RateRow(name, tag, None, difference)
        for (name, tag), difference in differences.items()
        if name in dropped
        and (name.rstrip("_") == OWN_CHECKS or name in beside_means)
        and (tag is None or difference.worse)
    ]
    if most is None:
        return rows, 0
    if len(rows := _without_echoes(rows)) <= most:
        return rows, 0
    # Once there is no room for all, a tag that passed everything says no more than its check's row.
    telling = [row for row in rows if row.tag is None or row.has_failures()]
    kept: set[tuple[str, str | None]] = set()
    for row in sorted(telling, key=RateRow.importance, reverse=True):
        if len(with_row := kept | {(row.check, None), (row.check, row.tag)}) <= most:
            kept = with_row
    return [row for row in rows if (row.check, row.tag) in kept], len(rows) - len(kept)


def brief_rate_lines(document: Document) -> list[str]:
    """For the first screen: a line for each check. Beside a baseline, only for those that have failures."""
    rows = [row for row in rate_rows(document)[0] if row.tag is None and row.tally]
    if document.comparison:
        rows = [row for row in rows if row.has_failures() and document.decision == "pass"]
    shown = sorted(rows, key=RateRow.importance, reverse=True)[:_BRIEF_ROWS]
    if not shown:
        return []
    columns = (0, 1, 3, 4, 5) if document.comparison else (0, 1, 3, 4)
    table = [headings(document), *(row.cells() for row in rows if row in shown)]
    more = [f"({counted(len(rows) - len(shown), 'more check')})"] * (len(rows) > len(shown))
    return [*aligned([[cells[column] for column in columns] for cells in table]), *more]


def _without_echoes(rows: list[RateRow]) -> list[RateRow]:
    """Under a check that was and is at 100%, tags show only how many cases each has, and once is enough for that."""
    tags: dict[str, set[str]] = {row.check: set() for row in rows}
    for row in rows:
        tags[row.check].update([row.tag] if row.tag is not None else [])
    flawless = [row.check for row in rows if row.tag is None and row.is_flawless()]
    shown = {tag for check in tags.keys() - flawless for tag in tags[check]}
    echoes = set()
    for check in reversed(flawless):  # suites tend to end with their most telling check
        if tags[check] <= shown:
            echoes.add(check)
        shown |= tags[check]
    return [row for row in rows if row.tag is None or row.check not in echoes]
