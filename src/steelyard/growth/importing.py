"""Cases from production logs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from steelyard.core.case import Case
from steelyard.core.errors import Fault, InputError, suggest
from steelyard.datasets.columns import Columns
from steelyard.datasets.rows import read_rows
from steelyard.datasets.source import CaseSource
from steelyard.files import limits
from steelyard.files.text import fault
from steelyard.files.validation import explain
from steelyard.growth.sieve import Sieve
from steelyard.growth.target import Target


@dataclass(frozen=True)
class Imported:
    cases: list[Case]
    duplicates: int
    masked: int
    without_input: int
    left_out: list[str]
    """The log's other columns."""


def import_log(target: Target, log: CaseSource, *, tags: Sequence[str], keep: Sequence[str]) -> Imported:
    """Columns that fill no field are left out unless they are in `keep`: they often say who the user was."""
    columns = Columns({"checks": None} | log.columns)  # a check can run code, which no log may bring unasked
    sieve, faults, names, others, without_input = Sieve(target), list[Fault](), dict[str, None](), set[str](), 0
    try:
        for row in read_rows(log, Path.cwd(), column=log.columns.get("input", "input")):
            names |= dict.fromkeys(row.fields)
            try:
                fields, _ = columns.arrange(row)
                rest = metadata if isinstance(metadata := fields.pop("metadata", {}), dict) else {}
                others.update(rest)
                if fields.get("input") in (None, [], {}) or not str(fields["input"]).strip():
                    without_input += 1
                else:
                    sieve.offer(fields | {"metadata": {name: rest[name] for name in keep if name in rest}})
            except ValidationError as error:
                faults += [row.fault(message) for _, message in explain(error, Case)]
            except ValueError as error:
                faults.append(row.fault(str(error)))
            if len(faults) >= limits.FAULTS:
                break
    except InputError as error:
        faults += error.faults
    if faults:
        raise InputError(*sorted(faults, key=lambda found: (found.file, found.line or 0)))
    found = ", ".join(f"{name:.40}" for name in list(names)[:30])
    problems = [f"has no column `{name}` to keep. {suggest(name, others)}" for name in keep if name not in others]
    if log.columns.keys() - {"input"} or sieve.kept or sieve.duplicates:
        problems += [text.replace("`columns:`", "--column") for text in columns.unfound() if "which `columns:`" in text]
    if not sieve.kept and not sieve.duplicates:
        column = log.columns.get("input", "input")
        fix = f"Its columns are {found}: name the right one with `--column input=NAME`." if names else "It has no rows."
        problems = [f"has no row with anything under `{column}`. {fix}"]
    if problems:
        raise InputError(*(fault(Path(log.path).absolute(), None, problem) for problem in problems))
    tagged = [case.model_copy(update={"tags": list(dict.fromkeys([*case.tags, *tags]))}) for case in sieve.kept]
    return Imported(target.add(tagged), sieve.duplicates, sieve.masked, without_input, sorted(others - set(keep)))
