"""One pass over a log: each row is put in its group, graded by the checks that are free, and kept as figures."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from steelyard.analysis.measures import COST, LATENCY
from steelyard.analysis.traffic.result import Per
from steelyard.config.check_list import grade_by_code
from steelyard.core.case import as_text
from steelyard.core.errors import InputError, SampleError, suggest
from steelyard.core.output import Output
from steelyard.core.verdict import Verdict, check_of, with_parts_listed
from steelyard.core.words import printable
from steelyard.datasets.table import id_text
from steelyard.files.workspace import Workspace
from steelyard.logs.columns import ABSENT, value_at
from steelyard.logs.periods import period_of
from steelyard.logs.reader import Log
from steelyard.logs.row import LogRow, is_remark, read_feedback, read_time
from steelyard.monitoring.checks import TrafficChecks
from steelyard.store.traffic import MOST_FAILING, KeptRow, KeptTraffic

SYSTEM_FAILED = "system"
"""Stands for a verdict's name, where a row is kept because the system failed on it."""
_AT_ONCE = 2000
_MOST_ARMS = 20
_QUESTION, _ANSWER = 300, 4000  # characters that are kept
_VERSIONS = ("version", "release", "app_version", "prompt_version")


class Reading:
    def __init__(
        self, log: Log, checks: TrafficChecks, workspace: Workspace, by: str, per: Per | None, columns: Sequence[str]
    ) -> None:
        """`columns` are the log's own numbers that are to be compared, beside feedback, cost and latency."""
        self.log, self._checks, self._workspace = log, checks, workspace
        self._by, self._per, self._columns = by, per, columns
        called = {check.name for check in checks.called}
        self._free = [check for name, check in checks.by_name.items() if name not in called]
        self._failing: dict[tuple[str, str], dict[int, LogRow]] = defaultdict(dict)
        self._unmet = set(columns)
        self.groups = Counter[str]()
        """How many rows this log has in each."""
        self.unplaced = 0
        """How many rows have no time, or no arm."""
        self.with_remarks = 0
        """How many rows have feedback in words that are no rating."""

    def placed(self) -> Iterator[tuple[str, int, LogRow]]:
        """Read the log, and give each row with its group and its key."""
        self.unplaced = 0
        for row in self.log:
            if self._per:
                group = period_of(row.time, self._per) if row.time else ""
            else:
                group = "" if (arm := row.column(self._by)) is None else printable(as_text(id_text(arm)).strip())
            if group:
                yield group, _key(row), row
            else:
                self.unplaced += 1

    def keep_in(self, kept: KeptTraffic) -> None:
        """Grade the whole log, and keep its figures. Nothing is kept of a log that has a fault."""
        rows = (self._graded(*each) for each in self.placed())
        while chunk := list(islice(rows, _AT_ONCE)):
            kept.stage(chunk)
        names = self.log.names
        if not self.log.rows:
            raise InputError(self.log.fault("has no row that meets --where."))
        if not self.groups:
            hint = suggest(self._by, names) or f"{self.log.list_columns()}."
            raise InputError(self.log.fault(f"has no row with anything under `{self._by}`, which --by names. {hint}"))
        for column in sorted(self._unmet):
            hint = "" if column in names else suggest(column, names)
            raise InputError(self.log.fault(f"has no number under `{column}`, which --measure names. {hint}".strip()))
        # Last month's experiment may have had arms of the same names, so arms are never added to.
        kept.keep_staged(alone=not self._per)
        kept.add_failures(
            (group, name, key, texts_of(rows[key], self._reason(rows[key], name)))
            for (group, name), rows in self._failing.items()
            for key in sorted(rows)[:MOST_FAILING]
        )

    def _graded(self, group: str, key: int, row: LogRow) -> KeptRow:
        self.groups[group] += 1
        if not self._per and len(self.groups) > _MOST_ARMS:
            problem = f"has more than {_MOST_ARMS} values under `{self._by}`. If they are times, add --per week."
            raise InputError(self.log.fault(problem))
        # A check for leaked secrets or addresses must see them. Nothing of this copy is stored, shown or sent.
        plain = row.unmasked()
        try:
            output, tags = plain.output, sorted(set(row.tags))
        except (ValueError, SampleError) as error:
            raise InputError(row.record.fault(self.log.mask(str(error)))) from None
        except InputError:
            output, tags = row.output, []  # raises the same fault, with what it quotes masked
        said = None if output.error is not None else self._verdicts(plain)
        verdicts = None if said is None or self._is_unnoticed_blank(output, said) else self._checks.to_keep(said)
        for name, (status, _) in ({SYSTEM_FAILED: ("error", None)} if verdicts is None else verdicts).items():
            if status in ("fail", "error"):
                self._note_failure(group, name, key, row)
        versions = [output.model, *(row.record.fields.get(name) for name in _VERSIONS)]
        version = " ".join(as_text(each) for each in versions if each)
        return KeptRow(
            group=group,
            key=key,
            time=row.time.timestamp() if self._per and row.time else None,
            user=row.user,
            tags=json.dumps(tags),
            question=None if tags else printable(row.question[:_QUESTION]),
            version=printable(self.log.mask(version)[:100]) if version else None,
            logged=json.dumps(self._logged(row, output)),
            verdicts=json.dumps(verdicts),
        )

    def _verdicts(self, row: LogRow) -> Mapping[str, Verdict]:
        checks = [check for check in self._free if check.applies_to(row.case)]
        return grade_by_code(checks, row.case, row.output, self._workspace) if checks else {}

    def _is_unnoticed_blank(self, output: Output, said: Mapping[str, Verdict]) -> bool:
        """Saying nothing breaks no rule about what not to say, so it is an error unless a gating check fails it."""
        if output.output is None or output.output.strip() or output.actions:
            return False
        return not any(said[name].status == "fail" and not self._checks.by_name[name].advisory for name in said)

    def _logged(self, row: LogRow, output: Output) -> dict[str, float]:
        numbers = {"feedback": row.feedback} if "feedback" in row.layout.columns else {}
        self.with_remarks += row.feedback is None and is_remark(row.raw("feedback"))
        if output.error is None:
            numbers |= {COST.name: output.cost, LATENCY.name: output.latency}
        for column in self._columns:
            value = value_at(row.record.fields, column)
            numbers[column] = None if value is ABSENT or value == "" else read_feedback(value)
            if numbers[column] is not None:
                self._unmet.discard(column)
        if (own := row.layout.columns.get("feedback")) in self._columns and own != "feedback":
            del numbers["feedback"]
        return {name: number for name, number in numbers.items() if number is not None}

    def _note_failure(self, group: str, name: str, key: int, row: LogRow) -> None:
        rows = self._failing[group, name]
        rows[key] = row
        if len(rows) > 2 * MOST_FAILING:
            self._failing[group, name] = {key: rows[key] for key in sorted(rows)[:MOST_FAILING]}

    def _reason(self, row: LogRow, kept_name: str) -> str:
        """Grade the masked row for the reason, since one that quotes half of an address could not be masked."""
        if (name := self._checks.name_of(kept_name)) is None:
            return row.output.error or "the answer is blank"
        check = self._checks.by_name[check_of(name, self._checks.by_name)]
        said = with_parts_listed(grade_by_code([check], row.case, row.output, self._workspace)).get(name)
        return said.reason if said and said.status in ("fail", "error") else "it failed on text that is masked here"


def texts_of(row: LogRow, reason: str) -> dict[str, Any]:
    """What is kept of a failing row, all of it masked."""
    try:
        answer = "" if row.output.error else row.output.text
    except SampleError:
        answer = ""
    return {"id": row.id, "input": row.input, "output": answer[:_ANSWER], "reason": reason}


def _key(row: LogRow) -> int:
    """Hash what makes the row this request. Feedback may be added to it later, so that is left out."""
    id, time = id_text(row.raw("id")), read_time(row.raw("time"))
    parts = [id, time and time.timestamp(), row.user, *map(row.raw, ("input", "output", "error"))]
    if id is None and not (time and (row.user or time.timestamp() % 3600)):  # equal rows may be different requests
        parts += [row.record.path.name, row.record.line]
    return int.from_bytes(hashlib.blake2b(ascii(parts).encode(), digest_size=8).digest(), signed=True)
