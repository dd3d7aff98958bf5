"""Labels files: cases in any format that also have an `output` and a `label`."""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from steelyard.calibration.file import file_stem
from steelyard.config.home import Home
from steelyard.config.judges import JudgeCheck
from steelyard.core.attachment import are_attachments
from steelyard.core.case import Case, as_text, read_flag
from steelyard.core.errors import Fault, InputError
from steelyard.core.hashes import short_digest
from steelyard.core.messages import has_reply, is_transcript, read_steps
from steelyard.core.output import Output, read_output
from steelyard.core.secrets import excerpt
from steelyard.core.verdict import Verdict
from steelyard.datasets.attachments import Attacher, BadAttachments
from steelyard.datasets.columns import Columns
from steelyard.datasets.rows import Row, read_rows
from steelyard.datasets.table import plain_name
from steelyard.files import limits
from steelyard.files.json import BadJson, parse_json
from steelyard.files.validation import explain

_RECORDED = ("verdict", "judge_hash", "judge_models", "judge_reason", "overturned")
# With a prefix, since a case may have a `note` or a `criterion` of its own.
_ABOUT = ("label_criterion", "label_note", "label_kind", "label_settles")
_SOURCE = ("label_output_hash", "label_output_model", "label_output_version")
_ATTACHED = "label_attachments"
_FIELDS = frozenset(
    {"output", "actions", "label", "labelled_by", "labeled_by", _ATTACHED, *_ABOUT, *_SOURCE, *_RECORDED}
)
_UNSAID = ("", "-", "n/a", "none", "null", "nan")  # a flag reads these as no, but a label that is absent is no fail
_WORDS = {"pass": True, "fail": False, "x": None}  # a cross may mean "ticked" or "wrong"


@dataclass(frozen=True)
class Recorded:
    """A verdict that was given earlier."""

    verdict: Verdict
    judge: str | None = None
    """The hash of the judge that gave it, if that is known."""
    models: tuple[str, ...] = ()


@dataclass(frozen=True)
class OutputToLabel:
    case: Case
    output: Output
    recorded: Recorded | None = None
    judged_hash: str | None = None
    """That of the sample that it was taken from. It finds the output in a baseline, which keeps only part of it."""
    model: str | None = None
    """The system's model that gave it."""
    version: str | None = None
    """The `system_version` of the run that it was taken from."""

    @property
    def key(self) -> str:
        """One case may have several outputs, and each of them one label from each labeller."""
        said = [self.output.text, self.output.actions, *map(str, self.output.steps)]
        return short_digest([self.case.id, self.case.content_hash(), *said])


@dataclass(frozen=True, kw_only=True)
class Label(OutputToLabel):
    passes: bool
    """The output meets the criterion, whatever `negate` says."""
    by: str | None = None
    criterion: str | None = None
    """The question that it answers, if that is known."""
    note: str | None = None
    kind: str | None = None
    """The kind of failure, in the labeller's words."""
    settles: bool = False
    """It is the last word on an output on which labellers differ."""
    place: Fault | None = None
    """Where it was read."""

    @property
    def voice(self) -> tuple[str, bool]:
        """An output takes one label from each labeller, and one that settles it."""
        return "" if self.settles else labeller(self.by), self.settles

    def to_json(self) -> dict[str, Any]:
        said = {"output": self.output.text, "actions": self.output.actions, "messages": self.output.messages}
        fields = self.case.to_json() | {name: value for name, value in said.items() if value is not None}
        if self.case.attachments:
            fields[_ATTACHED] = fields.pop("attachments")
        fields |= {"label": self.passes, "labelled_by": self.by}
        about = (self.criterion, self.note, self.kind, self.settles, self.judged_hash, self.model, self.version)
        fields |= {name: value for name, value in zip((*_ABOUT, *_SOURCE), about, strict=True) if value}
        if recorded := self.recorded:
            verdict = recorded.verdict
            values = (verdict.status == "pass", recorded.judge, recorded.models, verdict.reason, verdict.overturned)
            fields |= dict(zip(_RECORDED, values, strict=True))
        return fields


def default_labels(home: Home, check: str) -> Path:
    return home.labels / f"{file_stem(check)}.jsonl"


def labeller(name: str | None) -> str:
    """The same for every way of typing one name."""
    return " ".join(unicodedata.normalize("NFKC", name or "").casefold().split())


def criterion_of(check: JudgeCheck) -> str:
    """The question that labels answer.

    A judge that has only a prompt goes by its name, since a prompt is tuned on the same labels again and again.
    """
    return check.criterion_text() or f"the prompt of '{check.name}'"


def consensus(labels: Sequence[Label]) -> float:
    """What one output's labels come to: the one that settles it, or the majority's. A tie is a half."""
    deciding = [label.passes for label in labels if label.settles] or [label.passes for label in labels]
    lead = 2 * sum(deciding) - len(deciding)
    return float(lead > 0) if lead else 0.5


def is_disputed(labels: Sequence[Label]) -> bool:
    """Whether one output's labels differ, and none of them settles it."""
    return len({label.passes for label in labels}) > 1 and not any(label.settles for label in labels)


def read_labels(
    paths: Sequence[Path], check: JudgeCheck, attacher: Attacher, seen: dict[str, Label] | None = None
) -> dict[str, list[Label]]:
    """The files' labels, merged, by the output's key. Raises InputError with every fault found."""
    outputs: dict[str, list[Label]] = {}
    faults: list[Fault] = []
    for path in paths:
        labels = list(file_labels(path, attacher, faults, seen))
        faults += _other_questions(labels, check)
        for label in labels:
            given = outputs.setdefault(label.key, [])
            first = next((each for each in given if each.voice == label.voice), None)
            if first is None:
                given.append(label)
            elif not label.by or label.passes != first.passes:  # a mere copy comes of merging files with one past
                faults.append(_twice(first, label))
    if faults:
        raise InputError(*sorted(faults, key=lambda found: (found.file, found.line or 0))[: limits.FAULTS])
    return outputs


def file_labels(
    path: Path, attacher: Attacher, faults: list[Fault], seen: dict[str, Label] | None = None
) -> Iterator[Label]:
    """The labels that can be read. What is wrong with the others is added to `faults`.

    `seen` remembers the rows of earlier calls, for a file that is read again after every answer.
    """
    columns, seen = Columns({}), {} if seen is None else seen
    try:
        for row in read_rows(path, column="label"):
            try:
                if (label := seen.get(text := repr((path, row.fields, row.as_typed)))) is None:
                    label = seen[text] = _label(row, columns, attacher)
                yield label if label.place and label.place.line == row.line else replace(label, place=row.fault(""))
            except BadAttachments as error:
                faults += map(row.fault, error.args)
            except ValidationError as error:
                faults += [row.fault(message) for _, message in explain(error, Case)]
            except ValueError as error:
                faults.append(row.fault(str(error)))
            if len(faults) >= limits.FAULTS:
                break
    except InputError as error:
        faults += error.faults


def _twice(first: Label, second: Label) -> Fault:
    assert first.place and second.place
    fix = "Keep one of them" if second.by else "Keep one of them, or say in `labelled_by` who made each"
    message = f"labels the same output of the same case as {str(first.place).rstrip(': ')}. {fix}."
    return replace(second.place, message=message)


def _other_questions(labels: Sequence[Label], check: JudgeCheck) -> Iterator[Fault]:
    """One fault for each, at its first label."""
    asked = criterion_of(check)
    seen = {tuple(asked.split())}
    for label in labels:
        if (
            label.criterion
            and label.place
            and not label.case.skip
            and (words := tuple(label.criterion.split())) not in seen
        ):
            seen.add(words)
            message = (
                f"was labelled for another question, {excerpt(label.criterion, 300)}; '{check.name}' asks "
                f"{excerpt(asked, 300)}. Give --labels a file for this question. "
                "If only the wording has changed, put the new wording in each `label_criterion`."
            )
            yield replace(label.place, message=message)


def _label(row: Row, columns: Columns, attacher: Attacher) -> Label:
    names = {plain_name(name): name for name in row.fields if plain_name(name) in _FIELDS}
    own = {field: row.fields[name] for field, name in names.items()}
    # Kept out of the case's metadata, which a judge's prompt can show.
    rest = {name: value for name, value in row.fields.items() if plain_name(name) not in _FIELDS}
    fields, _ = columns.arrange(replace(row, fields=rest))
    if "input" not in fields and attacher.names_any(fields.get("metadata")):
        fields["input"] = ""
    if "input" not in fields:
        raise ValueError("has no `input`. Add what the system was asked; it may be an empty text.")
    if attached := _list(own, _ATTACHED):  # the very files that the labeller saw
        if not are_attachments(attached):
            raise ValueError(f"`{_ATTACHED}` is not as `steelyard label` wrote it. Restore it, or remove the line.")
        case = Case.model_validate(fields | {"attachments": attached}).in_folder(attacher.folder)
    else:
        case = attacher.attach(Case.model_validate(fields), row.path, has_id=bool(fields.get("id")))
    if row.as_typed and "output" in own and not isinstance(own["output"], dict | list | None):
        own["output"] = row.as_typed[names["output"]]
    messages = _transcript(row)
    if own.get("output") is None and not messages:
        raise ValueError("has no `output`. Add the text that was labelled.")
    if (passes := _boolean(own, "label")) is None and not case.skip:
        raise ValueError("has no `label`. Write true if the output meets the criterion and false if not, or remove it.")
    said = {"output": own.get("output"), "actions": _list(own, "actions"), "messages": messages}
    output = read_output({name: value for name, value in said.items() if value is not None})
    if output.error:
        raise ValueError(output.error)
    by = _text(own, "labelled_by") or _text(own, "labeled_by")
    return Label(
        case,
        output,
        _recorded(own),
        *(_text(own, field) or None for field in _SOURCE),
        passes=bool(passes),
        by=by or None,
        criterion=_text(own, "label_criterion") or None,
        note=_text(own, "label_note") or None,
        kind=" ".join(_text(own, "label_kind").split()) or None,
        settles=bool(_boolean(own, "label_settles")),
        place=row.fault(""),
    )


def _transcript(row: Row) -> list[Any] | None:
    """Any other `messages`, such as a chat that has no reply yet, is only a field of the case."""
    with suppress(ValueError):
        if is_transcript(messages := _list(row.fields, "messages")) and has_reply(read_steps(messages)):
            return messages
    return None


def _recorded(own: dict[str, Any]) -> Recorded | None:
    if (passed := _boolean(own, "verdict")) is None:
        return None
    verdict = Verdict.of(passed, _text(own, "judge_reason") or "the labels file gives this verdict")
    overturned = passed and bool(_boolean(own, "overturned"))
    models = tuple(map(str, _list(own, "judge_models") or ()))
    return Recorded(replace(verdict, overturned=overturned), _text(own, "judge_hash") or None, models)


def _text(own: dict[str, Any], field: str) -> str:
    return "" if own.get(field) is None else as_text(own[field]).strip()


def _boolean(own: dict[str, Any], field: str) -> bool | None:
    if (word := _text(own, field).casefold()) in _UNSAID:
        return None
    if (flag := _WORDS.get(word, read_flag(word))) is None:
        raise ValueError(f"`{field}` is {excerpt(_text(own, field), 30)}, and must be true or false.")
    return flag


def _list(own: dict[str, Any], field: str) -> list[Any] | None:
    """In a table, a cell of JSON."""
    try:
        value = parse_json(text) if (text := _text(own, field)) else None
    except BadJson:
        value = text
    if not isinstance(value, list | None):
        raise ValueError(f'`{field}` must be a list, such as ["name"].')
    return value
