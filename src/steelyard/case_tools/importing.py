"""Cases from a production log: every distinct input, or a sample of its questions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from steelyard.case_tools.target import Target
from steelyard.case_tools.unique import UniqueCases
from steelyard.core.case import FIELDS, Case
from steelyard.core.errors import Fault, InputError, suggest
from steelyard.datasets.columns import Columns
from steelyard.datasets.other_tools import tool_columns
from steelyard.datasets.source import ANSWERS_IN_METADATA
from steelyard.datasets.table import id_text, plain_name
from steelyard.files import limits
from steelyard.files.validation import explain
from steelyard.logs.columns import ABSENT, decoded, value_at
from steelyard.logs.exchange import question_in, split_chat
from steelyard.logs.gaps import Embed, QuestionMap
from steelyard.logs.questions import distinct_questions
from steelyard.logs.reader import Log
from steelyard.logs.row import LogRow


@dataclass(frozen=True)
class Imported:
    cases: list[Case]
    duplicates: int
    masked: int
    left_out: list[str]
    """The log's columns that are in no case."""
    questions: int | None
    """Of a sample: how many distinct questions it was chosen from."""


def map_questions(cases: Sequence[Case], log: Log, embed: Embed | None) -> QuestionMap | None:
    """Read the log, and lay its questions beside the cases. None if `where` left no row."""
    questions = distinct_questions(log)
    tested = [question_in(log.mask(case.input)) for case in cases if not case.skip]
    return QuestionMap(questions, tested, embed) if questions else None


def import_log(
    target: Target,
    log: Log,
    *,
    tags: Sequence[str],
    keep: Sequence[str],
    sample: int | None,
    embed: Embed | None,
    dry_run: bool,
) -> Imported:
    """Add the log's inputs as cases. Other columns are left out unless kept, since they often say who the user was."""
    rows: Iterable[LogRow] = log
    found = None
    if sample:
        found = map_questions(target.cases, log, embed)
        rows = [found.questions[at].row for at in found.choose(sample)] if found else []
    unique, maker, faults = UniqueCases(target), _CaseMaker(log, keep), list[Fault]()
    try:
        for row in rows:
            try:
                unique.offer(maker.fields(row))
            except ValidationError as error:
                faults += [row.record.fault(message) for _, message in explain(error, Case)]
            except ValueError as error:
                faults.append(row.record.fault(str(error)))
            if len(faults) >= limits.FAULTS:
                break
    except InputError as error:
        faults += error.faults
    if not faults and (unique.kept or unique.duplicates):
        absent = [name for name in keep if name not in maker.kept and name not in log.names]
        faults = [log.fault(f"has no column `{name}` to keep. {suggest(name, log.names)}") for name in absent]
    if faults:
        raise InputError(*sorted(faults, key=lambda fault: (fault.file, fault.line or 0)))
    tagged = [case.model_copy(update={"tags": list(dict.fromkeys([*case.tags, *tags]))}) for case in unique.kept]
    left_out = sorted(log.names.keys() - maker.used - set(keep))
    added = target.check(tagged) if dry_run else target.add(tagged)
    return Imported(added, unique.duplicates, unique.masked, left_out, len(found.texts) if found else None)


class _CaseMaker:
    """Makes the fields of a case from a row, unmasked."""

    def __init__(self, log: Log, keep: Sequence[str]) -> None:
        self._keep = keep
        self._mapped = {name: column for name, column in log.mapping.items() if name in FIELDS | ANSWERS_IN_METADATA}
        self._columns: dict[tuple[str, ...], Columns] = {}
        self.used: set[str] = set()
        """The columns that filled a field."""
        self.kept: set[str] = set()

    def fields(self, row: LogRow) -> dict[str, Any]:
        record = row.record
        fields, _ = self._columns_for(row).arrange(record)
        rest = decoded(fields.pop("metadata", {}))
        rest = rest if isinstance(rest, dict) else {}
        for name, column in self._mapped.items():  # a path that leads into JSON text, which a case file's cannot
            if column and name not in fields and (value := value_at(record.fields, column)) is not ABSENT:
                fields[name] = value
        if row.layout.export.tool and "expected" in fields:
            fields["expected"] = _unquoted(fields["expected"])
        asked = row.unmasked_input
        if (self._mapped.get("expected") or "").startswith(f"{self._mapped.get('input')}."):
            asked = split_chat(fields["input"])[0] or asked  # the right answer has been taken out of this one
        own = [row.layout.columns.get(name, "") for name in ("input", "id", "tags")]
        self.used |= {*own, *(column.partition(".")[0] for column in own)}
        self.used |= {name for name, value in record.fields.items() if value != "" and name not in rest} - {"metadata"}
        kept = {name: rest[name] if name in rest else value_at(record.fields, name) for name in self._keep}
        kept = {name: value for name, value in kept.items() if value is not ABSENT and value != ""}
        self.kept |= kept.keys()
        own_id = id_text(row.raw("id"))
        return fields | {
            "id": own_id if isinstance(own_id, str) else "",
            "input": asked,
            "tags": row.tags,
            "metadata": kept,
        }

    def _columns_for(self, row: LogRow) -> Columns:
        names = tuple(name for name, value in row.record.fields.items() if value not in (None, "", []))
        if names not in self._columns:
            plain = set(map(plain_name, names))
            ragas = {} if "input" in plain or "input" in self._mapped else tool_columns(plain)
            # A check can run code, so a log brings none unasked. A tracing tool's `context` is a span's.
            unasked = dict.fromkeys(("checks", "context") if row.layout.export.tool else ("checks",))
            self._columns[names] = Columns(unasked | ragas | self._mapped | {"tags": None})
        return self._columns[names]


def _unquoted(value: Any) -> Any:
    return inner if isinstance(inner := decoded(value), str) else value
