"""The report of a run."""

from typing import TextIO

from steelyard.analysis.scores.metrics import METRICS
from steelyard.reports.failures import first_failures
from steelyard.reports.html import figures
from steelyard.reports.html.cases import Cases, cell_name, list_name, seconds
from steelyard.reports.html.page import render
from steelyard.reports.material import Material


def write_html(material: Material, file: TextIO) -> None:
    """The page declares UTF-8, so `file` must write that. Cases go to it one at a time."""
    document, earlier, cases = material.document, material.earlier, Cases(material)
    pieces = render(
        "run.html",
        document=document,
        run=material.run,
        example=_example(material),
        heat=figures.heat_map(document),
        changes=figures.changes(document),
        trends=figures.trends(document, material.history()),
        matrix=figures.matrix(document.score.confusion) if document.score else None,
        calls=figures.call_figures(material.run),
        calls_before=figures.call_figures(earlier.run) if earlier else {},
        browsable=cases.records,
        entries=cases.entries(),
        metrics=METRICS,
        cell_name=cell_name,
        list_name=list_name,
        seconds=seconds,
    )
    file.writelines(pieces)


def _example(material: Material) -> str | None:
    """The case to show under the decision."""
    if material.document.decision in ("regression", "inconclusive", "failed", "invalid"):
        return next((failure.case.id for failure in first_failures(material, 1)), None)
    return None
