"""What to do about a result: a sentence of advice, and commands that work as they are printed."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from steelyard.analysis.document import Document, seen_by_people
from steelyard.reports.data import ReportData

_ERRORS = {"system_errors", "check_errors", "score_errors", "critical_error", "part_errors", "lasting_error"}
_HARD_RULES = {"min_rate", "min_mean", "max_mean", "critical_failed", "assertion_failed", "system_errors"}
"""A new baseline does not satisfy these."""
ACCEPT = "steelyard baseline accept"


@dataclass(frozen=True)
class NextStep:
    question: str
    """A word or two, such as "Why?"."""
    command: str


def next_steps(data: ReportData, cases: Collection[str]) -> Iterator[NextStep]:
    """`cases` are those behind the decision."""
    document, run, suite = data.document, data.run, data.suite_argument
    if not data.has_commands:
        return
    codes, live = _codes(document), not (run.setup.recorded or run.setup.lab or run.experiment)
    if live and "unfinished" in codes:
        yield NextStep("Carry on", f"steelyard run{suite} --resume")
    elif live and document.decision == "invalid" and codes & _ERRORS:
        yield NextStep("Temporary?", f"steelyard run{suite} --retry-errors")
    if document.settle_with:
        yield NextStep("Settle it", document.settle_with.replace("steelyard run", f"steelyard run{suite}", 1))
    if (
        live
        and document.comparison
        and document.decision != "invalid"
        and _got_worse(document)
        and not seen_by_people(document)
    ):
        yield NextStep("Why?", f"steelyard blame{suite} --run {document.run_id}")
    elif live and document.decision == "failed" and cases:
        yield NextStep("Try a fix", f"steelyard run{suite} --case={shlex.quote(next(iter(cases)))}")
    if _can_be_accepted(data):
        question = "Looks right?" if document.decision == "no_baseline" else "Intended?"
        question = "Protect it" if _has_a_fix_to_protect(document) else question
        signed = " --sign KEYFILE" * bool(run.setup.gate.signers)
        yield NextStep(question, f"{ACCEPT}{suite} --hash {document.hash} --yes{signed}")
    yield NextStep("Everything", f"steelyard show {document.run_id}" + f" --suite{suite}" * bool(suite))


def advice(data: ReportData, steps: Sequence[NextStep]) -> str | None:
    document, codes = data.document, _codes(data.document)
    if not data.stored or document.scope.shard:
        return None
    offered = any(step.command.startswith(ACCEPT) for step in steps)
    accept = "accept a run of the whole suite" if document.scope.narrowed_by() else "accept this run"
    if _has_a_fix_to_protect(document) and not data.run.experiment:
        return f"Until you {accept}, what was fixed can break again unnoticed."
    if document.decision == "pass":
        return None
    if document.decision == "no_baseline":
        return "Accept this run to make it the baseline that later runs are compared with." if offered else None
    if not document.exit_code:
        return "You can merge" + (", or take more samples first to be sure." if document.settle_with else ".")
    if document.decision == "invalid":
        cause = "the errors" if codes & _ERRORS else "that"
        return None if "unfinished" in codes else f"To unblock: fix {cause} and run again. This run proves nothing."
    if not _approval_unblocks(document):
        return "To unblock: fix it and run again. A new baseline would not help."
    if _got_worse(document) or document.decision == "inconclusive":
        return f"To unblock: fix what got worse and run again, or {accept} if it is intended."
    if codes & {"nothing_compared", "baseline_absent", "cost_unknown", "latency_unknown", "price_changed"}:
        return f"To unblock: {accept}."
    return f"To unblock: undo the edit, or review it and {accept}."


def _has_a_fix_to_protect(document: Document) -> bool:
    """Not if a case got worse too, even within the tolerance: accepting the run would hide that."""
    if document.decision != "pass" or not (comparison := document.comparison):
        return False
    broke = any(each.broke or each.broke_in_holdout for each in comparison.differences if not each.advisory)
    return bool(comparison.fixed) and not broke


def _codes(document: Document) -> set[str]:
    return {each.code for each in document.obstacles}


def _got_worse(document: Document) -> bool:
    return bool(document.regressions) or any(each.is_harm for each in document.obstacles)


def _approval_unblocks(document: Document) -> bool:
    fatal = {each.code for each in document.warnings}
    lasting = (each for each in document.obstacles if each.decision == "failed" and not each.is_harm)
    return document.decision != "invalid" and not any(each.code in _HARD_RULES | fatal for each in lasting)


def _can_be_accepted(data: ReportData) -> bool:
    document = data.document
    wanted = document.decision == "no_baseline" or (bool(document.exit_code) and _approval_unblocks(document))
    other_file = data.run.held_to and data.run.held_to.file  # `accept` writes the suite's own baseline, not that one
    wanted = wanted or _has_a_fix_to_protect(document)
    return wanted and not (document.scope.narrowed_by() or data.run.experiment or other_file)
