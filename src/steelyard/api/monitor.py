"""Telling from production logs whether a period is worse than those before it, or an arm worse than another."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import islice
from pathlib import Path

from steelyard.analysis.traffic.result import Monitoring, Per
from steelyard.analysis.traffic.rules import Rules, measures_of
from steelyard.analysis.traffic.tally import TOPIC, Key, Tally
from steelyard.analysis.traffic.watch import watch
from steelyard.api.evaluate import evaluate
from steelyard.config.suite_file import LoadedSuite, SuiteLike, load_for_judging
from steelyard.core.errors import SteelyardError, suggest
from steelyard.core.hashes import digest
from steelyard.core.personal import has_mask
from steelyard.core.transcript import Attempt
from steelyard.core.verdict import Verdict, check_of
from steelyard.core.words import counted, listing, one_line
from steelyard.files.text import write_text
from steelyard.files.workspace import Workspace
from steelyard.logs.periods import period_named, unfinished, with_gaps
from steelyard.logs.reader import Log, LogPaths
from steelyard.logs.row import LogRow
from steelyard.monitoring.checks import TrafficChecks
from steelyard.monitoring.figures import Figures
from steelyard.monitoring.reading import Reading, texts_of
from steelyard.runner.attempts import GivenAttempts
from steelyard.runner.options import RunOptions
from steelyard.runner.run import Sampling
from steelyard.runner.tasks import wait_for
from steelyard.store.database import Database, store_folder
from steelyard.store.runs import Runs
from steelyard.store.traffic import KeptRow, KeptTraffic

__all__ = ["Monitoring", "monitor"]

_AT_ONCE = 2000
_MOST_UNASKED = 10_000
"""The most rows that a judge is paid for without `--sample` or `--max-cost`."""
_LOWER = ":lower"
_FEEDBACK = Key("feedback", "logged")


def monitor(
    suite: SuiteLike = ".",
    *,
    log: LogPaths,
    by: str = "time",
    per: Per | None = None,
    reference: str | None = None,
    user: str | None = None,
    sample: int | None = None,
    max_cost: float | None = None,
    checks: Sequence[str] = (),
    measures: Sequence[str] = (),
    since: str | date | None = None,
    until: str | date | None = None,
    series: str = "",
    columns: Mapping[str, str | None] | None = None,
    where: Sequence[str] = (),
    delimiter: str | None = None,
    sheet: str | None = None,
) -> Monitoring:
    """Run the suite's checks on a log, and hold each period to the ones before it, or each arm to `reference`.

    `by` is the column of the time if `per` is given, and otherwise that of the arm. The keywords are the options of
    `steelyard monitor`. No system is called, and the suite needs no cases.
    """
    per = per or ("week" if by == "time" else None)
    _refuse_misuse(per, sample, max_cost, since or until)
    first = period_named(since, "--since", per) if per and since else ""
    end = period_named(until, "--until", per) if per and until else None
    loaded = load_for_judging(suite, cases=False)
    mapping = dict(columns or {}) | ({"user": user} if user else {}) | ({"time": by} if per and by != "time" else {})
    source = Log(
        log,
        columns=mapping,
        where=where,
        delimiter=delimiter,
        sheet=sheet,
        environment=loaded.environment.values,
        every_failure=True,
    )
    chosen, folder = TrafficChecks(loaded, _listed(checks)), loaded.suite.folder
    numbers = {name.removesuffix(_LOWER): name.endswith(_LOWER) for name in _listed(measures)}
    reading = Reading(source, chosen, Workspace(folder), by, per, list(numbers))

    with Database(folder) as database:
        kept = KeptTraffic(database, digest([loaded.suite.name, series, per or [by], mapping, sorted(where)])[:12])
        reading.keep_in(kept)
        last = max(reading.groups)  # a later period that was kept must not decide in the place of this log's
        sizes = {n: size for n, size in kept.groups().items() if first <= n and (n < end if end else n <= last)}
        if not sizes:
            raise SteelyardError(f"no whole {per} of the log lies within --since and --until.")
        reference = _reference(reference, list(sizes), by, per)
        for check in chosen.called:
            lacks_context = getattr(check, "needs", None) == "context" and "context" not in source.columns
            if lacks_context and not kept.has_verdict(chosen.kept_name(check.name)):
                chosen.leave_out(check.name, "the log has no `context` column")
        calls = _Calls(source, chosen, kept, sample, max_cost)
        calls.grade(reading, [name for name in sizes if name in reading.groups])

        figures = Figures(kept, list(sizes), chosen, loaded.suite.gate, sample)
        groups = [figures.tally(name) for name in (with_gaps(list(sizes), end, per) if per else sizes)]
        cut_short = unfinished([group.name for group in groups], sizes, per) if per else set()
        groups = [replace(group, unfinished=group.name in cut_short) for group in groups]
        _leave_out_the_silent(chosen, groups)
        rules = Rules(
            suite=loaded.suite.name,
            gate=loaded.suite.gate,
            checks=chosen.records(),
            per=per,
            reference=reference,
            columns=numbers,
            edited=figures.edited,
        )
        result = watch(groups, rules, chosen.left_out, list(_obstacles(reading, calls, loaded, by)))
        named = measures_of(groups, rules)
        shown = [replace(group, failing=figures.failing(group.name, named)) for group in result.groups]
    notes = [*result.notes, *_notes(reading, calls, figures, groups, per)]
    result = replace(result, groups=shown, notes=notes, spent=calls.spent)
    return replace(result, failing_file=_write_failing(result, folder))


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _refuse_misuse(per: str | None, sample: int | None, max_cost: float | None, bounded: object) -> None:
    if per not in (None, "day", "week"):
        raise SteelyardError(f"--per takes day or week, not '{per}'.")
    if bounded and not per:
        raise SteelyardError("--since and --until choose periods, so they need --per. For arms, use --where.")
    if sample is not None and sample < 1:
        raise SteelyardError("--sample must be 1 or more.")
    if max_cost is not None and not max_cost >= 0:
        raise SteelyardError("--max-cost must be 0 or more.")


def _reference(asked: str | None, names: list[str], by: str, per: Per | None) -> str | None:
    if not per and len(names) < 2:
        raise SteelyardError(f"every row has '{one_line(names[0], 40)}' under `{by}`, so there is nothing to compare.")
    if asked is None:
        if per:
            return None
        raise SteelyardError(f"say which arm the others are held to, with --reference. They are {listing(names, 20)}.")
    name = period_named(asked, "--reference", per) if per else str(asked)
    if name not in names:
        raise SteelyardError(f"--reference: the log has no {per or 'arm'} '{name}'. {suggest(name, names)}")
    return name


@dataclass
class _Calls:
    """Runs the checks that take a call, through `evaluate`, on the sampled rows that have no verdict yet."""

    log: Log
    checks: TrafficChecks
    kept: KeptTraffic
    sample: int | None
    max_cost: float | None
    spent: float = 0
    stopped: str | None = None
    masked: int = 0
    """How many answers with a personal detail masked were given to a Python check."""

    def grade(self, reading: Reading, groups: Sequence[str]) -> None:
        if not self.checks.called:
            return
        rows = (row for group in groups for row in self.kept.rows(group, self.sample))
        due = {row.key: names for row in rows if (names := self._lacking(row))}
        plan = self.checks.plan([])
        paid = any(map(plan.is_paid_judge, self.checks.called))
        if paid and len(due) > _MOST_UNASKED and self.sample is None and self.max_cost is None:
            raise SteelyardError(f"a judge would be paid for {len(due):,} rows. Add --sample N or --max-cost DOLLARS.")
        found = ((group, key, row, due.pop(key)) for group, key, row in reading.placed() if key in due) if due else None
        while found and not self.stopped and (chunk := list(islice(found, _AT_ONCE))):
            if self.max_cost is not None and self.spent and self.spent >= self.max_cost:
                self.stopped = "the cost reached --max-cost"
            else:  # in the order of their keys, so that a cap cuts off no day or group in particular
                self._evaluate(sorted(chunk, key=lambda each: each[1]))

    def _lacking(self, row: KeptRow) -> frozenset[str]:
        """The checks that have yet to judge the row. One that ended in an error is tried again."""
        verdicts, tags = json.loads(row.verdicts), set(json.loads(row.tags))
        applying = (check.name for check in self.checks.called if not check.tags or tags.intersection(check.tags))
        names = () if verdicts is None else applying
        lacking = frozenset(
            name for name in names if verdicts.get(self.checks.kept_name(name), ["error"])[0] == "error"
        )
        return self._alike.setdefault(lacking, lacking)

    def __post_init__(self) -> None:
        self._alike: dict[frozenset[str], frozenset[str]] = {}
        """A million rows share a few sets of names."""

    def _evaluate(self, chunk: Sequence[tuple[str, int, LogRow, frozenset[str]]]) -> None:
        by_id = {str(each[1]): each for each in chunk}
        plan = self.checks.plan([row.case.model_copy(update={"id": id}) for id, (_, _, row, _) in by_id.items()])
        if any(check.function is not None for check in self.checks.called):
            self.masked += sum(has_mask(row.output.output or "") for _, _, row, _ in chunk)
        done = Verdict("skipped", "it has been judged")
        attempts = {
            id: [Attempt(0, row.output, dict.fromkeys(plan.checks.by_name.keys() - lacking, done))]
            for id, (_, _, row, lacking) in by_id.items()
        }
        left = None if self.max_cost is None else self.max_cost - self.spent
        sampling = Sampling(RunOptions(repeats=1, max_cost=left), given=GivenAttempts(attempts))
        graded, failures = [], []
        with Database.scratch() as scratch:
            run = wait_for(evaluate(plan, sampling, scratch))
            for transcript in Runs(scratch).transcripts(run.id):
                group, key, row, lacking = by_id[transcript.case.id]
                given = transcript.attempts[0].verdicts
                verdicts = {
                    name: said for name, said in given.items() if check_of(name, plan.checks.by_name) in lacking
                }
                graded.append((group, key, self.checks.to_keep(verdicts)))
                failures += [
                    (group, self.checks.kept_name(name), key, texts_of(row, self.log.mask(said.reason)))
                    for name, said in verdicts.items()
                    if said.status in ("fail", "error")
                ]
        self.kept.add_verdicts(graded)
        self.kept.add_failures(failures)
        self.spent += run.replay_test.spent + sum(usage.spent or 0 for usage in run.judge_usage.values())
        if run.unfinished:
            self.stopped = "the cost reached --max-cost" if "reached" in run.unfinished else run.unfinished


def _leave_out_the_silent(checks: TrafficChecks, groups: Sequence[Tally]) -> None:
    """Leave out the checks that apply to no row, or skipped them all. One that ended in errors is kept in."""
    sums = [each for group in groups for each in group.sums.items() if each[0].kind != "logged"]
    asked = {key.source for key, _ in sums}
    spoke = {check_of(key.source, checks.by_name) for key, each in sums if key.kind != "errors" or each.total}
    for name, check in list(checks.by_name.items()):
        if name not in spoke and (name in asked or check.tags):
            checks.leave_out(name, "it skipped every row" if name in asked else "no row has its tags")


def _obstacles(reading: Reading, calls: _Calls, loaded: LoadedSuite, by: str) -> Iterator[str]:
    if calls.stopped:
        yield f"Some rows were not judged: {calls.stopped}. Run it again to go on, or use a smaller --sample."
    if reading.unplaced > loaded.suite.gate.max_error_rate * reading.log.rows:
        yield (
            f"{reading.unplaced:,} of {counted(reading.log.rows, 'row')} have nothing under `{by}`. "
            f"If they do not matter, add `--where '{reading.log.columns.get(by, by)}!='`."
        )


def _notes(
    reading: Reading, calls: _Calls, figures: Figures, groups: Sequence[Tally], per: Per | None
) -> Iterator[str]:
    log = reading.log
    if per and len(with_gaps([groups[-1].name], period_named("now", "", per), per)) > 1:
        yield f"A later {per} has ended since, and was not looked at. With `--until now`, a stale log is no pass."
    if earlier := sum(max(group.rows - reading.groups[group.name], 0) for group in groups):
        yield f"The figures include {counted(earlier, 'row')} of earlier logs. `--series NAME` starts another history."
    if calls.masked:
        yield (
            f"Personal details in {counted(calls.masked, 'answer')} were masked before Python checks read them. "
            "To find such leaks, use a `regex` check."
        )
    if figures.has_topics:
        yield "Rows with no tags were grouped into topics by their words."
    if "user" not in log.columns:
        yield "The log names no user, so a burst from one person counts as many. --user FIELD names the column."
    if figures.shared_users:
        yield "One user's id is on over a third of the rows again and again, so it was taken to stand for many people."
    feedback = [group.sums[_FEEDBACK].whole for group in groups if _FEEDBACK in group.sums]
    if feedback and min(cell.least for cell in feedback) == max(cell.most for cell in feedback):
        yield "All the feedback that could be read has one value, so it cannot show a fall."
    elif figures.only_complaints_since is not None:
        yield "All the feedback is thumbs down, so `feedback` is the share of rows that got none."
    if reading.with_remarks:
        yield f"Not counted: the feedback of {counted(reading.with_remarks, 'row')}, which is no number or thumb."
    if dropped := reading.unplaced + log.without_input:
        yield f"Not counted: {counted(dropped, 'row')} with no input or no {'time' if per else 'arm'}."


def _write_failing(result: Monitoring, folder: Path) -> str | None:
    """Write the deciding groups' failing rows as a log. Where some checks regressed, only theirs are written."""
    fell = {(drop.group, drop.check) for drop in result.regressions if drop.group in result.deciding}
    lines = {
        json.dumps({"id": row.id, "input": row.input, "tags": [t for t in row.tags if not t.startswith(TOPIC)]}): 0
        for group in result.groups
        for name, rows in group.failing.items()
        for row in rows
        if ((group.name, name) in fell if fell else group.name in result.deciding)
    }
    path = store_folder(folder) / f"failing-rows-{digest(result.suite)[:6]}.jsonl"
    if not lines:
        path.unlink(missing_ok=True)
        return None
    write_text(path, "".join(f"{line}\n" for line in lines))
    return str(path)
