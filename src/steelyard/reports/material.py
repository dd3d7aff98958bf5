"""What a report may show: the document, and the texts behind it."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from steelyard.analysis.document import Document
from steelyard.core.run import Run
from steelyard.core.transcript import Transcript
from steelyard.store.runs import RunSummary


@dataclass(frozen=True)
class Earlier:
    """The run that was compared with: a baseline, or the first of two runs."""

    run: Run
    outputs: Callable[[str], list[str]]
    """A case's answers, one a repeat; none where they were not kept."""


@dataclass(frozen=True)
class Material:
    """Texts are read on demand and one case at a time. Their secrets are masked, and the holdout is left out."""

    document: Document
    run: Run
    transcripts: Callable[[Collection[str] | None], Iterator[Transcript]]
    """Of the cases with these ids, or with None of all."""
    earlier: Earlier | None
    history: Callable[[], list[RunSummary]]
    """The suite's stored runs, newest first."""
    suite_argument: str
    """What a suggested command needs for it to mean this suite."""
