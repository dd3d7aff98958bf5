"""Finding and reading stored runs."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from steelyard.analysis.document import Document, from_json, to_json
from steelyard.core.calls import Call
from steelyard.core.case import Case
from steelyard.core.errors import SteelyardError
from steelyard.core.run import CaseRecord, HeldTo, Run, RunWarning, Sample, Scope, Usage
from steelyard.core.transcript import Attempt, Transcript
from steelyard.store import rows
from steelyard.store.database import Database
from steelyard.store.events import read_events

_OF_THE_SUITE = "suite = ? AND json_extract(header, '$.experiment') IS NULL"
"""An experiment's variants measure something other than the suite as it is written."""
_NOTICED = ("unknown_outputs", "dataset_note", "unknown_tool", "lax_check", "call_unread", "parameter_dropped")


@dataclass(frozen=True)
class RunSummary:
    """A line of a suite's history. A run that never reached a decision has no hash and no rates."""

    id: str
    suite: str
    started: str
    commit: str | None
    narrowed_by: list[str]
    hash: str | None
    decision: str | None
    rates: dict[str, float | None]
    label: str | None = None
    experiment: str | None = None
    means: dict[str, float | None] = field(default_factory=dict)
    checks: list[str] = field(default_factory=list)
    """The names in `rates` that sum it up: no parts of a check, and cases' own checks only where there is no other."""
    models: list[str] = field(default_factory=list)
    """Those that answered for the system, the commonest first; or else the one that was asked."""
    cost: float | None = None
    """Of the system's and the judges' calls, replayed ones included, as far as their prices are known."""
    unpriced: int = 0
    compared_with: str | None = None
    """The id of the baseline's run."""


class _Listed(NamedTuple):
    """Enough of a run to tell whether it is the one that a user means."""

    id: str
    scope: Scope
    decision: str | None
    fingerprints: str | None

    @property
    def is_settled(self) -> bool:
        return self.decision in ("pass", "no_baseline")


class Runs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, name: str, suite: str) -> str:
        """The id of the run that `name` stands for: `latest`, `previous`, `last`, or the start of an id or a hash."""
        if name in ("latest", "previous", "last"):
            listed = (self._listed if name == "last" else self._without_looks)(suite, "hash IS NOT NULL")
            if not (found := next(islice(listed, int(name == "previous"), None), None)):
                raise SteelyardError(f"suite '{suite}' has no {name} run. Make one with `steelyard run`.")
            return found.id
        query = """SELECT id, coalesce(hash, id) FROM runs
                   WHERE substr(id, 1, ?1) = ?2 OR substr(hash, 1, ?1) = ?2 ORDER BY number DESC"""
        matches = list(self._database.rows(query, len(name), name)) if name else []
        if not matches:
            raise SteelyardError(f"there is no run '{name}' in {self._database.path}. `steelyard list` shows them.")
        if len({content for _, content in matches}) > 1:
            raise SteelyardError(f"'{name}' fits {len(matches)} runs. Give more of the id or the hash.")
        return str(matches[0][0])

    def with_hash(self, run_hash: str, suite: str) -> str:
        """An approval is bound to a whole hash, so no part of one will do. A variant may have the same one."""
        query = """SELECT id FROM runs WHERE hash = ? AND suite = ?
                   ORDER BY json_extract(header, '$.experiment') IS NOT NULL, number DESC"""
        if not (found := self._database.first(query, run_hash, suite)):
            raise SteelyardError(
                f"suite '{suite}' has no stored run with the hash '{run_hash}'. "
                "Give all 64 characters, as `steelyard run` or `steelyard show latest` prints them."
            )
        return str(found[0])

    def to_carry_on(self, suite: str, *, finished: bool, asked: Scope | None = None) -> str | None:
        """The id of the run that --settle and --retry-errors mean or, if it is not `finished`, --resume.

        That is the latest one, unless `asked` names the cases, tags or shard of another. Two exceptions keep a run that
        is green from standing in for one that is not: see `_hidden_by_part`, and a look that has just ended in errors.
        """
        condition = f"finished = {int(finished)} AND request != '{{}}'"
        if asked and (named := [name for name in ("cases", "tags", "shard") if getattr(asked, name)]):
            for run in self._listed(suite, condition):
                if all(getattr(run.scope, name) == getattr(asked, name) for name in named):
                    return run.id
        if not (latest := next(self._without_looks(suite, condition), None)):
            return None
        meant = _hidden_by_part(self._without_looks(suite, condition), latest) or latest
        last = next(self._listed(suite, condition))
        return last.id if meant.is_settled and last.decision == "invalid" else meant.id

    def interrupted(self, suite: str, label: str, since: datetime) -> str | None:
        """The id of the suite's last run with this label, if it is unfinished and began after that time."""
        query = f"""SELECT id, finished OR request = '{{}}' OR started < ? FROM runs
                    WHERE {_OF_THE_SUITE} AND json_extract(header, '$.label') = ? ORDER BY number DESC"""
        found = self._database.first(query, since.isoformat(timespec="seconds"), suite, label)
        return str(found[0]) if found and not found[1] else None

    def last_experiment(self, suite: str) -> list[Run]:
        """The headers of the variants that the suite's latest experiment has begun."""
        experiment = "json_extract(header, '$.experiment')"
        query = f"""SELECT id FROM runs WHERE request != '{{}}' AND {experiment} = (
                        SELECT {experiment} FROM runs WHERE suite = ? AND {experiment} IS NOT NULL ORDER BY number DESC)
                    ORDER BY number"""
        return [self.header(run_id)[1] for [run_id] in list(self._database.rows(query, suite))]

    def _without_looks(self, suite: str, condition: str) -> Iterator[_Listed]:
        """Leaves out runs of named cases, unless there are no others, and shards that a later run has superseded."""
        found = superseded = False
        for run in self._listed(suite, condition):
            if not run.scope.cases and not (run.scope.shard and superseded):
                found, superseded = True, not run.scope.shard
                yield run
        if not found:
            yield from self._listed(suite, condition)

    def _listed(self, suite: str, condition: str) -> Iterator[_Listed]:
        """The suite's own runs, newest first."""
        query = f"""SELECT id, json_extract(header, '$.scope'), decision, json_extract(header, '$.setup.fingerprints')
                    FROM runs WHERE {_OF_THE_SUITE} AND {condition} ORDER BY number DESC"""
        with self._decoding():
            for run_id, scope, decision, fingerprints in self._database.rows(query, suite):
                yield _Listed(run_id, rows.decode(Scope, scope or "{}"), decision, fingerprints)

    def request(self, run_id: str) -> dict[str, Any]:
        """What the run kept so that it can be carried on or merged."""
        with self._decoding():
            return rows.decode(dict, self._database.first("SELECT request FROM runs WHERE id = ?", run_id)[0])

    def add_to_request(self, run_id: str, **fields: object) -> None:
        text = json.dumps(self.request(run_id) | to_jsonable_python(fields))
        self._database.change("UPDATE runs SET request = ? WHERE id = ?", text, run_id)

    def history(self, suite: str | None = None, limit: int = -1) -> list[RunSummary]:
        """Newest first."""
        return self._summaries("?1 IS NULL OR suite = ?1", suite, limit)

    def leading_to(self, run: Run, limit: int) -> list[RunSummary]:
        """The suite's own runs up to this one, newest first. One that is stored elsewhere is placed by its time."""
        until = "coalesce(number <= (SELECT number FROM runs WHERE id = ?), started <= ?)"
        return self._summaries(f"{_OF_THE_SUITE} AND {until}", run.setup.suite, run.id, run.started, limit)

    def _summaries(self, condition: str, *values: object) -> list[RunSummary]:
        query = f"""SELECT header, hash, decision, rates, json_extract(document, '$.usage', '$.comparison.run_id'), (
                        SELECT json_group_object(key, json_extract(value, '$.mean'))
                        FROM json_each(CASE WHEN instr(document, '"measured"') THEN document END, '$.checks'))
                    FROM runs WHERE {condition} ORDER BY number DESC LIMIT ?"""
        with self._decoding():
            return [_summary(*row) for row in self._database.rows(query, *values)]

    def count_by_suite(self) -> dict[str, int]:
        return dict(self._database.rows("SELECT suite, count(*) FROM runs GROUP BY suite"))

    def case_history(self, suite: str, case_id: str) -> Iterator[tuple[Run, Transcript]]:
        """The suite's own runs of a case, oldest first, each with that case alone. The holdout is never given out."""
        query = f"""SELECT number, header, record, content FROM runs CROSS JOIN cases ON run = number
                    WHERE {_OF_THE_SUITE} AND cases.id = ? ORDER BY number"""
        with self._decoding():
            for number, header, record, content in self._database.rows(query, suite, case_id):
                case = Case.model_validate(json.loads(content))
                if case.split != "holdout" and (attempts := self.attempts(number, case_id)):
                    of_case = "SELECT figures FROM samples WHERE run = ? AND case_id = ? ORDER BY repeat"
                    stored = self._database.rows(of_case, number, case_id)
                    samples = tuple(rows.decode(rows.Figures, text).sample for [text] in stored)
                    cases = (replace(rows.decode(CaseRecord, record), samples=samples),)
                    yield replace(rows.decode(Run, header), cases=cases), Transcript(case, attempts)

    def holdout_looks(self, suite: str, but: str) -> int:
        query = """SELECT count(*) FROM runs WHERE suite = ? AND id != ? AND hash IS NOT NULL
                   AND json_extract(header, '$.scope.split') != 'dev'"""
        pruned = (event["holdout_looks"] for event in read_events(self._database, "pruning") if event["suite"] == suite)
        return int(self._database.first(query, suite, but)[0] + sum(pruned))

    def has(self, run_id: str) -> bool:
        return self._database.first("SELECT 1 FROM runs WHERE id = ?", run_id) is not None

    def number(self, run_id: str) -> int:
        """What stands for the run in the other tables."""
        return int(self._database.first("SELECT number FROM runs WHERE id = ?", run_id)[0])

    def header(self, run_id: str) -> tuple[int, Run]:
        """The run's number, and the run without its cases."""
        number, header = self._database.first("SELECT number, header FROM runs WHERE id = ?", run_id)
        with self._decoding():
            run = rows.decode(Run, header)
            return number, run if run.held_to else self._completed_from_document(run)

    def _completed_from_document(self, run: Run) -> Run:
        """An older release's run, with the warnings that it had. If it met a baseline, it must meet one again."""
        query = """SELECT json_extract(document, '$.warnings'), json_extract(document, '$.comparison.run_id')
                   FROM runs WHERE id = ?"""
        warnings, compared_with = self._database.first(query, run.id)
        held_to = HeldTo(required=compared_with is not None)
        return replace(run, warnings=own_warnings(warnings or "[]"), held_to=held_to)

    def keep_header(self, run: Run) -> None:
        """Store what has changed about the run as a whole. Its cases and its usage are read from other rows."""
        header = replace(run, cases=(), system_usage=Usage(), judge_usage={}, replayed_samples=0)
        self._database.change("UPDATE runs SET header = ? WHERE id = ?", rows.encode(header), run.id)

    def load(self, run_id: str) -> Run:
        number, header = self.header(run_id)
        samples: dict[str, list[Sample]] = defaultdict(list)
        system, judges, replayed = Usage(), defaultdict[str, Usage](Usage), 0
        with self._decoding():
            query = "SELECT case_id, figures FROM samples WHERE run = ? ORDER BY case_id, repeat"
            for case_id, text in self._database.rows(query, number):
                figures = rows.decode(rows.Figures, text)
                samples[case_id].append(figures.sample)
                replayed += figures.replayed
                _add_calls(system, figures.system_calls)
                for name, calls in figures.judge_calls.items():
                    _add_calls(judges[name], calls)
            stored = self._database.rows("SELECT record FROM cases WHERE run = ? ORDER BY position", number)
            records = (rows.decode(CaseRecord, text) for [text] in stored)
            cases = tuple(replace(record, samples=tuple(samples[record.id])) for record in records)
        return replace(header, cases=cases, system_usage=system, judge_usage=dict(judges), replayed_samples=replayed)

    def transcripts(self, run_id: str, ids: Collection[str] | None = None) -> Iterator[Transcript]:
        """Those of the cases that were run, in the suite's order, one at a time. Holdout texts are never given out."""
        number = self.number(run_id)
        query = "SELECT id, content FROM cases WHERE run = ? ORDER BY position"
        for case_id, content in self._database.rows(query, number):
            if ids is None or case_id in ids:
                with self._decoding():
                    case = Case.model_validate(json.loads(content))
                if case.split != "holdout" and (attempts := self.attempts(number, case_id)):
                    yield Transcript(case, attempts)

    def attempts(self, number: int, case_id: str) -> list[Attempt]:
        query = "SELECT repeat, figures, texts FROM samples WHERE run = ? AND case_id = ? ORDER BY repeat"
        with self._decoding():
            return [rows.decode_attempt(*row) for row in self._database.rows(query, number, case_id)]

    def sample_rows(self, run_id: str) -> Iterator[tuple[str, int, str, str]]:
        """The attempts as they are stored, for `Recorder.add_row`."""
        query = "SELECT case_id, repeat, figures, texts FROM samples WHERE run = ? ORDER BY case_id, repeat"
        return self._database.rows(query, self.number(run_id))

    def actions(self, run_id: str) -> Iterator[Any]:
        """The tool calls of each attempt, the holdout's too."""
        with self._decoding():
            for _, repeat, figures, texts in self.sample_rows(run_id):
                yield rows.decode_attempt(repeat, figures, texts).output.actions

    def samples(self, run_id: str) -> Iterator[tuple[str, int, Sample]]:
        query = "SELECT case_id, repeat, figures FROM samples WHERE run = ?"
        with self._decoding():
            for case_id, repeat, text in self._database.rows(query, self.number(run_id)):
                yield case_id, repeat, rows.decode(rows.Figures, text).sample

    def judge_calls(self, run_id: str) -> Iterator[tuple[str, dict[str, list[Call]]]]:
        """For each sample, its case's id and the calls of each check."""
        with self._decoding():
            query = "SELECT case_id, figures FROM samples WHERE run = ?"
            for case_id, text in self._database.rows(query, self.number(run_id)):
                yield case_id, rows.decode(rows.Figures, text).judge_calls

    def document(self, run_id: str) -> Document:
        [text] = self._database.first("SELECT document FROM runs WHERE id = ?", run_id)
        if text is None:
            raise SteelyardError(f"run {run_id} is unfinished. Carry on with `steelyard run --resume`.")
        with self._decoding():
            return from_json(json.loads(text))

    def conclude(self, run: Run, document: Document) -> None:
        """Keep the decision. Only now does the run count as finished, and lose what it kept for resuming."""
        rates = {name: check.rate for name, check in document.checks.items()}
        if document.score:
            rates["score.exact"] = document.score.exact
        finished = run.unfinished is None
        values = (finished, document.hash, document.decision, json.dumps(rates), json.dumps(to_json(document)), run.id)
        with self._database.transaction():
            update = "UPDATE runs SET finished = ?, hash = ?, decision = ?, rates = ?, document = ? WHERE id = ?"
            self._database.change(update, *values)
            if finished:
                self._database.change("DELETE FROM cache WHERE run = (SELECT number FROM runs WHERE id = ?)", run.id)

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, KeyError, TypeError) as error:
            raise self._database.failure(error) from error


def own_warnings(of_document: str) -> tuple[RunWarning, ...]:
    """A run's own warnings among those of its result, in JSON. Older releases kept them nowhere else."""
    listed = rows.decode(list[RunWarning], of_document)
    return tuple(replace(warning, quiet=False) for warning in listed if warning.code in _NOTICED)


def _hidden_by_part(newest_first: Iterable[_Listed], latest: _Listed) -> _Listed | None:
    """The whole run that did not pass, if only passing runs on parts of the same configuration came after it."""
    for run in newest_first:
        if run.fingerprints != latest.fingerprints or run.scope.shard:
            break
        if not run.scope.narrowed_by():
            return None if run.is_settled else run
        if not run.is_settled:
            break
    return None


def _summary(
    header: str, run_hash: str | None, decision: str | None, rates_text: str | None, extracted: str | None, means: str
) -> RunSummary:
    run, rates = rows.decode(Run, header), json.loads(rates_text or "{}")
    usage, compared_with = json.loads(extracted or "[{}, null]")
    models = usage["system"]["models"] if usage else {}
    costs = [role["cost"] for role in usage.values() if role["cost"] is not None]
    listed = [name for name, check in run.setup.checks.items() if not check.own]
    return RunSummary(
        *(run.id, run.setup.suite, run.started, run.commit, run.scope.narrowed_by(), run_hash, decision, rates),
        label=run.label,
        experiment=run.experiment,
        means=json.loads(means),
        checks=[name for name in (*listed, "score.exact") if name in rates] or list(rates),
        models=sorted(models, key=lambda name: -models[name]) or list(filter(None, [run.setup.asked_model])),
        cost=sum(costs) if costs else None,
        unpriced=sum(role["unpriced"] for role in usage.values()),
        compared_with=compared_with,
    )


def _add_calls(usage: Usage, calls: Iterable[Call]) -> None:
    for call in calls:
        usage.calls += 1
        usage.replayed += call.replayed
        usage.retries += call.retries
        usage.notes += [note for note in call.notes if note not in usage.notes]
        if call.model:
            usage.models[call.model] = usage.models.get(call.model, 0) + 1
        if call.tokens is not None:
            usage.tokens = (usage.tokens or 0) + round(call.tokens)
        if call.cost is None:
            usage.unpriced += 1
        else:
            usage.cost = (usage.cost or 0) + call.billed
            usage.spent = (usage.spent or 0) + (0 if call.replayed else call.billed)
