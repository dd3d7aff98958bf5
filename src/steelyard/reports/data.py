"""What a report may show: the document, and the texts behind it."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from steelyard.analysis.document import Document
from steelyard.analysis.references import Reference
from steelyard.checks.rankings import RANKINGS, where_retrieved
from steelyard.core.case import Case, as_text
from steelyard.core.messages import Step
from steelyard.core.output import Output
from steelyard.core.run import Run
from steelyard.core.transcript import Attempt, Transcript
from steelyard.store.runs import RunSummary

TREND_RUNS = 50
_ABOUT_THE_CALL = ("model", "tokens", "cost", "latency")


@dataclass(frozen=True)
class Earlier:
    """The run that was compared with: a baseline, or the first of two runs."""

    reference: Reference
    outputs: Callable[[str], list[str]]
    """A case's answers, one a repeat; none where they were not kept."""
    steps: Callable[[str], list[list[Step]]] = lambda _: []
    """Its transcripts, likewise."""

    @property
    def run(self) -> Run:
        return self.reference.run


@dataclass(frozen=True)
class ReportData:
    """Texts are read on demand and one case at a time. Their secrets are masked, and the holdout is left out."""

    document: Document
    run: Run
    transcripts: Callable[[Collection[str] | None], Iterator[Transcript]]
    """Of the cases with these ids, or with None of all."""
    earlier: Earlier | None
    history: Callable[[], list[RunSummary]]
    """The suite's last stored runs up to this one, newest first and without experiments' variants."""
    suite_argument: str
    """What a suggested command needs for it to mean this suite."""
    stored: bool = True
    """Whether the store holds this decision. It does not hold that of a comparison of two runs."""
    has_commands: bool = True
    """Whether a command can find this result. None can find a suite that was made in code."""


def answer_of(output: Output) -> str:
    """What to show for an output, whatever it holds."""
    if output.error is not None:
        return f"(error: {output.error})"
    if output.output is not None or output.json is not None:
        return output.text
    return as_text({name: value for name, value in output.to_json().items() if name not in _ABOUT_THE_CALL})


def search_note(run: Run, case: Case, attempt: Attempt) -> str | None:
    """Only for an answer that failed. A ranking below its threshold says nothing of the answer."""
    failed = (name for name, verdict in attempt.verdicts.items() if verdict.status == "fail")
    if any(name in run.checks and run.checks[name].kind not in RANKINGS for name in failed):
        return where_retrieved(case, attempt.output)
    return None
