"""How a shard travels between CI jobs: as its result document, with one more key.

    {..., "shard": {"format": 1, "head": "...", "checksum": "...", "cases": [...]}}

The file is plain JSON. It is laid out with one case a line, so that it can be written and read a case at a time.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any, TextIO

from steelyard.core.errors import InputError
from steelyard.files.text import fault, reading, require_file
from steelyard.store import rows
from steelyard.store.shards import CaseRows, Head, Shard

FORMAT = 1

_OPENING, _CLOSING = '"cases": [\n', "]}}"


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
        about = _read_start(file).get("shard")
        if about is None:
            advice = "Give the file that `steelyard run --shard I/N --json FILE` wrote."
            raise InputError(fault(path, None, f"is not a shard. {advice}"))
        if about["format"] > FORMAT:
            message = f"has shard format {about['format']}, and this Steelyard reads up to {FORMAT}. Upgrade Steelyard."
            raise InputError(fault(path, None, message))
        if about["checksum"] != _checksum(about["head"], _cases(path)):
            raise ValueError("the checksum differs")
        return Shard(name, rows.decode(Head, about["head"]), lambda: _cases(path))


def _cases(path: Path) -> Iterator[CaseRows]:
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
