"""A baseline and its file, which is laid out for diffs. There is no way to read one without verifying it."""

import codecs
import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from steelyard.analysis.references import Approval, Reference
from steelyard.baselines.integrity import find_edit, signature_block
from steelyard.baselines.records import Json, decode_run
from steelyard.core.errors import Fault, InputError, SteelyardError, describe
from steelyard.core.hashes import no_constant, no_key_twice, read_number
from steelyard.core.messages import Step
from steelyard.core.options import adapter
from steelyard.core.run import Run
from steelyard.files.text import fault, reading, write_text
from steelyard.store.locks import in_turn

RESTORE = "Restore it from version control, or delete it and accept a run with `steelyard baseline accept`."

_ONE_CASE_A_LINE = ("cases", "outputs", "steps", "timings", "earlier_approvals")
_SEAL = ("id", "signature", "predecessor", "ancestors")
CONFLICT = re.compile(r"^(?:<{7}|>{7})", re.MULTILINE)
_line = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def render(document: Json) -> str:
    # Half a surrogate pair is the one thing that UTF-8 cannot hold; its backslash form is also its JSON escape.
    return _block(document).encode("utf-8", "backslashreplace").decode() + "\n"


def _block(document: Json) -> str:
    return _members(document, together=_SEAL)


def _members(members: Json, together: Collection[str]) -> str:
    """What changes with every new baseline stands `together` on one line, so that a diff shows the rest."""
    lines: dict[str | None, list[str]] = {}
    for key, value in members.items():
        lines.setdefault(None if key in together else key, []).append(f"{_line(key)}: {_section(key, value)}")
    return _enclose("{}", [", ".join(line) for line in lines.values()])


def _section(key: str, value: Any) -> str:
    if value and key in ("last_approved", "first_results"):
        return _block(value)
    if key == "run":
        return _members(value, together=value.keys() - {"setup"})
    if key == "setup":
        return json.dumps(value, ensure_ascii=False, indent=2)
    if not value or key not in _ONE_CASE_A_LINE:
        return _line(value)
    if isinstance(value, list):
        return _enclose("[]", [_line(case) for case in value])
    return _enclose("{}", [f"{_line(case_id)}: {_line(entry)}" for case_id, entry in value.items()])


def _enclose(brackets: str, entries: list[str]) -> str:
    body = ",\n".join(entries).replace("\n", "\n  ")
    return f"{brackets[0]}\n  {body}\n{brackets[1]}"


def parse(text: str, origin: str) -> Any:
    """The JSON value, in the form that is hashed: its layout and the spelling of its numbers are gone."""
    text = text.removeprefix("\ufeff")
    try:
        return json.loads(text, object_pairs_hook=no_key_twice, parse_float=read_number, parse_constant=no_constant)
    except json.JSONDecodeError as error:
        raise InputError(Fault(origin, *_cause(text, error))) from error
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise InputError(Fault(origin, None, f"was edited after it was written: {cause}. {RESTORE}")) from error


def _cause(text: str, error: json.JSONDecodeError) -> tuple[int | None, str]:
    content = text.rstrip()
    if not content:
        return None, f"is empty. {RESTORE}"
    if content.startswith("version https://git-lfs"):
        return None, (
            "is a Git LFS pointer, not the baseline itself. Run `git lfs pull`; for --baseline-ref, "
            "commit the baseline as an ordinary file."
        )
    if marker := CONFLICT.search(content):
        return content.count("\n", 0, marker.start()) + 1, (
            "has merge-conflict markers: two branches moved the baseline. Settle any other conflicts, then run "
            "`steelyard baseline update --by NAME --reason TEXT`."
        )
    if content.startswith("{") and "\n" not in content[error.pos :] and error.msg != "Extra data":
        return error.lineno, f"is cut short: it ends before its JSON does. {RESTORE}"
    return error.lineno, f"is not valid JSON ({error.msg}). {RESTORE}"


FORMAT = 1


@dataclass(frozen=True)
class Baseline:
    id: str
    run: Run = field(repr=False)
    approval: Approval | None
    """None if it was advanced after a pass, not accepted by a person."""
    ancestors: tuple[str, ...]
    """The ids of all earlier baselines, the oldest first."""
    outputs: dict[str, list[str]] = field(repr=False)
    """By case id, a text for each repeat; an empty one where the system gave none."""
    signature: str | None
    """As ssh-keygen writes it. Whose it is, and whether it is good, is for `repository.signatures` to say."""
    last_approved: "Baseline | None"
    """Set exactly when `approval` is not."""
    document: Json = field(repr=False, compare=False)
    """The file's JSON. It is written back as it was read, so that the id holds whichever release wrote it."""
    first_results: Run | None = field(default=None, repr=False)
    """If an advance added cases or checks: each case's earliest result on each check since the approval."""
    earlier_approvals: tuple[Approval, ...] = field(default=(), repr=False)
    """Those of the latest baselines before this one, the oldest first."""

    @property
    def predecessor(self) -> str | None:
        return self.ancestors[-1] if self.ancestors else None

    @property
    def approved(self) -> "Baseline":
        """The newest baseline in this line that a person approved: this one, unless it was advanced."""
        return self.last_approved or self

    @property
    def approvals(self) -> list[Approval]:
        """The earlier approvals that the file holds, and then its own."""
        return [*self.earlier_approvals, *filter(None, [self.approval])]

    def steps(self, case_id: str) -> list[list[Step]]:
        """The case's transcripts in brief, one a repeat; none if its outputs had none."""
        return [[Step(*step) for step in steps] for steps in self.document.get("steps", {}).get(case_id, [])]

    def descends_from(self, other: "Baseline") -> bool:
        return other.id in self.ancestors

    def references(self) -> list[Reference]:
        """What a run is held against. The earliest results stay among them, so that small drops cannot add up."""
        references = [self._reference("the baseline")]
        if self.last_approved:
            references.append(self.last_approved._reference("the last approved baseline"))
        if self.first_results and self.first_results.hash != self.run.hash:
            references.append(Reference(self.first_results, "the first results since the last approval", self.id))
        return references

    def with_signature(self, signature: str) -> Self:
        document = self.document | {"signature": signature_block(self.id, signature)}
        return replace(self, signature=signature, document=document)

    def _reference(self, label: str) -> Reference:
        earlier = self.earlier_approvals if self.approval else self.approved.approvals
        return Reference(self.run, label, self.id, self.approval, earlier, outputs=self.outputs)


def read_baseline(path: Path) -> Baseline:
    with reading(path):
        # Incremental, so that a file cut in the middle of a letter is reported as cut short, not as another encoding.
        text = codecs.getincrementaldecoder("utf-8")().decode(path.read_bytes())
    return parse_baseline(text, fault(path, None, "").file)


def parse_baseline(text: str, origin: str) -> Baseline:
    """`origin` is what messages call the text, such as `origin/main:baseline.json`."""
    return open_document(parse(text, origin), origin)


def write_baseline(path: Path, baseline: Baseline) -> None:
    write_text(path, render(baseline.document))


def replace_baseline(path: Path, baseline: Baseline, suite_folder: Path) -> None:
    """Write a baseline in place of its predecessor, unless another has taken that one's place meanwhile."""
    with in_turn(suite_folder, "baseline"):
        refuse_if_replaced(path, baseline.predecessor)
        write_baseline(path, baseline)


def refuse_if_replaced(path: Path, expected: str | None) -> None:
    """`expected` is the id of the baseline that the command read, if there was one."""
    if path.exists() and read_baseline(path).id != expected:
        raise SteelyardError(
            f"{path.name} was replaced while this command ran, so it was left as it is now. "
            "Give the command again, to start from the new baseline."
        )


def open_document(document: Any, origin: str) -> Baseline:
    """The baseline in a file's JSON, verified."""
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is int and version > FORMAT:
        newer = f"is a baseline of format {version}, and this release reads up to format {FORMAT}. Upgrade Steelyard."
        raise InputError(Fault(origin, None, newer))
    if not isinstance(document, dict) or not document.keys() & {"approval", "ancestors"}:
        raise InputError(Fault(origin, None, "is not a baseline. `steelyard baseline accept` writes one."))
    try:
        baseline = _decode(document, origin)
        edit = find_edit(document, baseline.run) or _find_broken_history(baseline)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        edit = _misshapen(error)
    if edit:
        raise InputError(Fault(origin, None, f"was edited after it was written: {edit}. {RESTORE}"))
    return baseline


_Descriptions = tuple[Approval | None, tuple[str, ...], dict[str, list[str]], str | None]


def _decode(document: Json, origin: str) -> Baseline:
    approval, ancestors, outputs, signature = adapter(_Descriptions).validate_python(
        (document["approval"], document["ancestors"], document["outputs"], document["signature"]["ssh"])
    )
    if approval:
        datetime.fromisoformat(approval.at).astimezone()  # signatures are checked as of this time
    inner = document["last_approved"]
    last_approved = None if inner is None else open_document(inner, f"{origin} (its last approved baseline)")
    run = decode_run(document)
    first = decode_run(document["first_results"]) if "first_results" in document else None
    earlier = adapter(tuple[Approval, ...]).validate_python(document.get("earlier_approvals", ()))
    return Baseline(
        document["id"], run, approval, ancestors, outputs, signature, last_approved, document, first, earlier
    )


def _find_broken_history(baseline: Baseline) -> str | None:
    if baseline.document["predecessor"] != baseline.predecessor:
        return "its predecessor is not the last of its ancestors"
    inner = baseline.last_approved
    if inner is None:
        return None if baseline.approval else "it has no approval"
    if baseline.approval or not inner.approval or not baseline.descends_from(inner):
        return "it was not advanced from the approved baseline that it holds"
    return None


def _misshapen(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"the key {error} is missing"
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{first['input']!r:.60} does not belong where it is ({first['msg']})"
    return f"a value has the wrong shape ({describe(error)})"
