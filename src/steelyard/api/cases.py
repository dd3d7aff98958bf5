"""Adding cases: one that is typed in or taken from a stored run, those of a log, or a model's drafts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from steelyard.case_tools import generate
from steelyard.case_tools.documents import read_documents
from steelyard.case_tools.embedding import Embedder
from steelyard.case_tools.from_documents import generate_from_documents
from steelyard.case_tools.importing import Imported, import_log
from steelyard.case_tools.target import Target
from steelyard.case_tools.unique import near_copy_notes
from steelyard.config.home import Home
from steelyard.config.suite_file import SuiteLike
from steelyard.core.calls import Call
from steelyard.core.case import Case
from steelyard.core.errors import SteelyardError
from steelyard.core.output import plain_json
from steelyard.datasets.cells import read_cell
from steelyard.files.json import BadJson, parse_json
from steelyard.files.validation import explain
from steelyard.logs.questions import MOST_QUESTIONS
from steelyard.logs.reader import Log, LogPaths
from steelyard.store.database import Database
from steelyard.store.runs import Runs
from steelyard.systems.forms import load_suite

__all__ = ["Added", "Log", "StoredOutput", "add_case", "generate_cases", "import_cases", "read_fields"]


@dataclass(frozen=True)
class Added:
    cases: list[Case]
    path: Path
    in_suite: bool
    """Whether the suite reads that file."""


@dataclass(frozen=True)
class StoredOutput:
    run: str
    case_id: str
    repeat: int


def read_fields(typed: Mapping[str, str], input_json: str | None) -> dict[str, Any]:
    """A case's fields from the texts of --field and --input-json."""
    for name in typed.keys() - Case.model_fields.keys():
        # Any other name goes under `metadata`, where a mistyped `critical` would guard nothing.
        if meant := get_close_matches(name.lower(), Case.model_fields, n=1, cutoff=0.8):
            raise SteelyardError(f"a case has no field '{name}'. Did you mean '{meant[0]}'?")
    try:
        given = {} if input_json is None else {"input": parse_json(input_json)}
        return given | {name: read_cell(name, value) for name, value in typed.items()}
    except BadJson as error:
        raise SteelyardError(f"the value of --input-json or --field {error}") from None


def add_case(
    suite: SuiteLike, fields: dict[str, Any], *, copy_of: StoredOutput | None, tags: Sequence[str], to: Path | None
) -> Added:
    """A field that is None counts as not given. Those that are given take the place of the copied case's."""
    target = Target(load_suite(suite), to)
    fields = {name: value for name, value in fields.items() if value is not None}
    if copy_of:
        pin_output = fields.keys().isdisjoint(("expected", "expected_score"))
        fields = _stored_fields(target.loaded.home, copy_of, pin_output=pin_output) | fields
    fields["tags"] = list(dict.fromkeys([*fields.get("tags", ()), *tags]))
    case = _new_case(target, fields, copy_of.case_id if copy_of else None)
    return Added(target.add([case]), target.path, target.in_suite)


@dataclass(frozen=True)
class FromLog:
    added: Added
    imported: Imported
    log: Log
    calls: list[Call]
    near_copies: bool
    """Whether some of the new cases are near-copies of each other."""


def import_cases(
    suite: SuiteLike,
    paths: LogPaths,
    *,
    tags: Sequence[str] = (),
    keep: Sequence[str] = (),
    to: Path | None = None,
    sample: int | None = None,
    use_model: bool = True,
    dry_run: bool = False,
    **reading: Any,
) -> FromLog:
    """Add a log's inputs, or a `sample` of its questions. `reading` holds the options of `Log`."""
    if sample and sample > MOST_QUESTIONS:
        raise SteelyardError(f"--sample takes at most {MOST_QUESTIONS:,}. Without it, every distinct input is added.")
    loaded = load_suite(suite)
    log, target = Log(paths, environment=loaded.environment.values, **reading), Target(loaded, to)
    embedder = Embedder.of(loaded) if sample and use_model else None
    imported = import_log(target, log, tags=tags, keep=keep, sample=sample, embed=embedder, dry_run=dry_run)
    added, copies = Added(imported.cases, target.path, target.in_suite), near_copy_notes(imported.cases[:2000])
    return FromLog(added, imported, log, embedder.calls if embedder else [], bool(copies))


def generate_cases(
    suite: SuiteLike, *, folder: Path | None, sections: bool, to: Path | None, **wishes: Any
) -> tuple[Added, generate.Drafted]:
    """Add questions from the documents in `folder`, or edge cases. `wishes`: `count`, `model`, `focus` and `tags`."""
    target = Target(load_suite(suite), to)
    if folder:
        drafted = generate_from_documents(target, read_documents(folder), sections=sections, **wishes)
    else:
        drafted = generate.generate_cases(target, **wishes)
    return Added(drafted.cases, target.path, target.in_suite), drafted


def _new_case(target: Target, fields: dict[str, Any], named_after: str | None) -> Case:
    try:
        case = Case.model_validate(plain_json(fields))
    except ValidationError as error:
        raise SteelyardError("\n".join(message for _, message in explain(error, Case))) from None
    ids = {other.id for other in target.cases}
    if "id" not in fields:
        content = case.content_hash()
        if twin := next((other for other in target.cases if other.content_hash() == content), None):
            raise SteelyardError(f"this is already the case '{twin.id}'. To have it twice, give the new one an --id.")
        case = case.model_copy(update={"id": _free_id(named_after or case.id, ids)})
    elif case.id in ids:
        raise SteelyardError(f"there is a case '{case.id}' already. Choose another --id.")
    return case


def _stored_fields(home: Home, stored: StoredOutput, *, pin_output: bool) -> dict[str, Any]:
    """The case as it was in that run. With `pin_output`, what the system gave becomes what is expected."""
    case_id, repeat = stored.case_id, stored.repeat
    with Database(home.folder) as database:
        run_id = Runs(database).find(stored.run, home.name)
        transcript = next(Runs(database).transcripts(run_id, [case_id]), None)
    if transcript is None:
        raise SteelyardError(f"run {run_id} has no output for a case '{case_id}', or that case is in the holdout.")
    fields = {name: value for name, value in transcript.case.to_json().items() if name != "id"}
    if not pin_output:
        return fields
    if repeat > len(transcript.attempts):
        raise SteelyardError(f"--repeat is {repeat}, and run {run_id} has {len(transcript.attempts)} for this case.")
    attempt = transcript.attempts[repeat - 1]
    output, graded = attempt.output, "expected_score" in fields
    faults = [name for name, verdict in attempt.verdicts.items() if verdict.status in ("fail", "error")]
    if output.error is not None or faults or (graded and output.score != fields["expected_score"]):
        problem = f"did not pass {', '.join(faults)}" if faults and output.error is None else "is an error, or wrong"
        advice = "`--field expected_score=N`" if graded else "--expected"
        raise SteelyardError(
            f"that output {problem}, so it cannot be what is expected. Give the right one with {advice}."
        )
    if output.output is None and output.json is None:
        raise SteelyardError("that output has no text that could be expected. Give one with --expected.")
    return fields | {"expected": output.text}


def _free_id(wanted: str, taken: Collection[str]) -> str:
    names = (f"{wanted}-{number}" if number > 1 else wanted for number in count(1))
    return next(name for name in names if name not in taken)
