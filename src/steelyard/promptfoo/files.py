"""A conversion as text, as JSON and as files."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from steelyard.core.errors import SteelyardError
from steelyard.core.secrets import Masker
from steelyard.files.text import write_text
from steelyard.promptfoo.conversion import Conversion
from steelyard.promptfoo.report import STATUSES, Item

REPORT = "import-report.txt"
_MASKER = Masker()
_HEADINGS = {"not_converted": "Not converted", "different": "Converted, with a difference", "converted": "Converted"}
_ALWAYS = (
    "In promptfoo any failing assertion fails the run. Steelyard fails a run that is worse than its baseline, and has "
    "none until you use `steelyard baseline accept`. For promptfoo's rule, give each check `min_rate: 1`.",
    "A model answers each case as often as the decision needs, unless `repeats` gives a number. promptfoo's default "
    "limit of 1,024 tokens is not set.",
)


def document(conversion: Conversion, *, written: bool) -> dict[str, Any]:
    suites = [
        {"folder": suite.folder, "provider": suite.provider, "cases": suite.cases, "skipped": suite.skipped}
        for suite in conversion.suites
    ]
    counts = {status: sum(item.status == status for item in conversion.items) for status in STATUSES}
    masked: dict[str, Any] = _MASKER.json({"suites": suites, "items": [asdict(item) for item in conversion.items]})
    summary = {"format": 1, "written": written, "refused": len(conversion.refused), "counts": counts}
    return summary | {"notes": [*conversion.notes, *_ALWAYS]} | masked


def item_line(item: Item) -> str:
    where = f"{item.file}:{item.line}" if item.line else item.file
    what = " ".join(filter(None, [item.place, f"({item.what})" if item.what else ""]))
    notes = " ".join([f"Refused as {item.refused}."] * bool(item.refused) + item.notes)
    return _MASKER.text(" ".join(": ".join(filter(None, [where, what, notes])).split()))


def report_lines(conversion: Conversion, most: int | None = None) -> list[str]:
    """With up to `most` items under each heading."""
    lines = [f"Suites ({len(conversion.suites)})"]
    for suite in conversion.suites:
        lines.append(f"  {suite.folder}: {suite.cases - suite.skipped} of {suite.cases} cases run")
    for status, heading in _HEADINGS.items():
        if items := [item for item in conversion.items if item.status == status]:
            lines += ["", f"{heading} ({len(items)})", *(f"  {item_line(item)}" for item in items[:most])]
            if most is not None and len(items) > most:
                lines.append(f"  ... and {len(items) - most} more, which {REPORT} or --json lists")
    return [*lines, "", "Good to know", *(f"  {note}" for note in (*conversion.notes, *_ALWAYS))]


def write(conversion: Conversion, folder: Path) -> None:
    files = {folder / suite.folder / name: text for suite in conversion.suites for name, text in suite.files.items()}
    files[folder / REPORT] = "\n".join(report_lines(conversion)) + "\n"
    if taken := [path for path in files if os.path.lexists(path)]:
        others = f" and {len(taken) - 1} more" if len(taken) > 1 else ""
        raise SteelyardError(f"{taken[0]}{others} would be overwritten, so nothing was written. Name a new folder.")
    for path, text in files.items():
        write_text(path.absolute(), text)
