"""A shard: one part of a run, with all that `merge` needs. It is read from the store, or from a file.

Between CI jobs it travels as its result document, with one more key:

    {..., "shard": {"format": 1, "head": "...", "checksum": "...", "cases": [...]}}

The file is plain JSON. It is laid out with one case a line, so that it can be written and read a case at a time.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from steelyard.core.case import Case
from steelyard.core.errors import InputError, SteelyardError
from steelyard.core.output import Output
from steelyard.core.run import CaseRecord, Run
from steelyard.core.secrets import MASK, Masker
from steelyard.core.transcript import Attempt
from steelyard.core.verdict import Verdict
from steelyard.files.text import fault, reading, require_file
from steelyard.store import rows
from steelyard.store.database import Database
from steelyard.store.runs import Runs, own_warnings

FORMAT = 1

_OPENING, _CLOSING = '"cases": [\n', "]}}"


class CaseRows(NamedTuple):
    """A case of the suite, in the store's encoding. One that the shard did not run has no samples and no text."""

    id: str
    record: str
    content: str
    samples: list[tuple[int, str, str]]


@dataclass(frozen=True)
class Head:
    run: Run
    """Without its cases."""
    request: dict[str, Any]


@dataclass(frozen=True)
class Shard:
    name: str
    """Its file or its run's id, for messages."""
    head: Head
    cases: Callable[[], Iterator[CaseRows]]


def stored_shard(database: Database, run_id: str) -> Shard:
    runs = Runs(database)
    number, run = runs.header(run_id)
    if run.scope.shard is None:
        raise SteelyardError(f"run {run_id} is not a shard. Shards are made by `steelyard run --shard I/N`.")
    if database.first("SELECT document IS NULL FROM runs WHERE number = ?", number)[0]:
        run = replace(run, unfinished=run.unfinished or "it was interrupted")
    return Shard(run_id, Head(run, runs.request(run_id)), lambda: _stored_cases(database, number))


def shard_run_ids(database: Database, suite: str) -> list[str]:
    """Oldest first."""
    query = "SELECT id FROM runs WHERE suite = ? AND json_extract(header, '$.scope.shard') IS NOT NULL ORDER BY number"
    return [run_id for [run_id] in database.rows(query, suite)]


def _stored_cases(database: Database, number: int) -> Iterator[CaseRows]:
    cases = "SELECT id, record, content FROM cases WHERE run = ? ORDER BY position"
    of_case = "SELECT repeat, figures, texts FROM samples WHERE run = ? AND case_id = ? ORDER BY repeat"
    for case_id, text, content in database.rows(cases, number):
        record, samples = rows.decode(CaseRecord, text), list(database.rows(of_case, number, case_id))
        if not samples:
            text = rows.encode(replace(record, facets={}))
        if record.holdout or not samples:
            blank = Case(id=case_id, input=MASK, split="holdout" if record.holdout else None)
            content = rows.storable_json(blank.to_json())
            samples = [(repeat, figures, _withheld(figures)) for repeat, figures, _ in samples]
        yield CaseRows(case_id, text, content, samples)


def _withheld(figures: str) -> str:
    """Texts that say nothing. They count as masked, so `--retry-errors` will not grade them."""
    verdicts = {name: Verdict(status) for name, status in rows.decode(rows.Figures, figures).sample.verdicts.items()}
    return rows.encode_texts(Attempt(0, Output(output=MASK), verdicts), Masker())


def write_shard(file: TextIO, document: dict[str, Any], shard: Shard) -> None:
    """In ASCII, which no locale can garble."""
    head = rows.encode(shard.head)
    about = json.dumps({"format": FORMAT, "head": head, "checksum": _checksum(head, shard.cases())})
    file.write(json.dumps(document, indent=2, allow_nan=False).removesuffix("\n}"))
    file.write(f',\n  "shard": {about.removesuffix("}")},\n{_OPENING}')
    for position, case in enumerate(shard.cases()):
        file.write(",\n" * bool(position) + json.dumps(case))
    file.write(f"\n{_CLOSING}\n")


def read_shard(path: Path, name: str) -> Shard:
    """The whole file is checked before any of it is used."""
    require_file(path)
    with _opened(path) as file:
        document = _read_start(file)
        about = document.get("shard")
        if about is None:
            advice = "Give the file that `steelyard run --shard I/N --json FILE` wrote."
            raise InputError(fault(path, None, f"is not a shard. {advice}"))
        if about["format"] > FORMAT:
            message = f"has shard format {about['format']}, and this Steelyard reads up to {FORMAT}. Upgrade Steelyard."
            raise InputError(fault(path, None, message))
        if about["checksum"] != _checksum(about["head"], _cases_in_file(path)):
            raise ValueError("the checksum differs")
        head = rows.decode(Head, about["head"])
        if head.run.held_to is None:  # an older release wrote it
            head = replace(head, run=replace(head.run, warnings=own_warnings(json.dumps(document["warnings"]))))
        return Shard(name, head, lambda: _cases_in_file(path))


def _cases_in_file(path: Path) -> Iterator[CaseRows]:
    with _opened(path) as file:
        yield from (CaseRows(*case) for case in _read_start(file)["shard"]["cases"])
        for line in takewhile(lambda line: line.strip() != _CLOSING, file):
            yield CaseRows(*json.loads(line.rstrip().removesuffix(",")))
        if file.read().strip():
            raise ValueError("something follows the document")


def _read_start(file: TextIO) -> Any:
    """The document up to its lines of cases; or all of it, if a JSON tool has laid it out in another way."""
    lines = []
    for line in file:
        lines.append(line)
        if line == _OPENING:
            lines.append(_CLOSING)
            break
    return json.loads("".join(lines))


def _checksum(head: str, cases: Iterable[CaseRows]) -> str:
    checksum = hashlib.sha256(json.dumps(head).encode())
    for case in cases:
        checksum.update(json.dumps(case).encode())
    return checksum.hexdigest()


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    try:
        with reading(path), path.open(encoding="utf-8-sig") as file:
            yield file
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        message = "is damaged, or is not a shard's --json file. Fetch it again, or run that shard again."
        raise InputError(fault(path, None, message)) from error
