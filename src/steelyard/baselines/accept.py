"""Making a run the baseline. History is never edited: each baseline is a new one that names those before it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from functools import reduce

from steelyard.analysis.references import Approval
from steelyard.baselines.file import FORMAT, Baseline, open_document
from steelyard.baselines.integrity import identity, signature_block
from steelyard.baselines.kept import adds_results, with_first_results
from steelyard.baselines.records import Json, encode_run
from steelyard.core.calls import Call
from steelyard.core.errors import SteelyardError
from steelyard.core.hashes import normalized
from steelyard.core.output import Output
from steelyard.core.personal import has_mask, mask_customer
from steelyard.core.run import TESTABLE_DEPTH, Run
from steelyard.core.secrets import MASK
from steelyard.core.transcript import Transcript
from steelyard.core.words import counted, some

_MOST_TEXT = 10_000_000  # characters: the file is committed, and read whole by every run
_PAST_THE_CUT = 2000
"""Characters that are masked beyond a cut, so that no half of an address is left before it."""
_MOST_APPROVALS = 20
CUT = " [cut to fit the baseline]"


def accept(
    run: Run,
    transcripts: Iterable[Transcript] | None,
    *,
    by: str,
    reason: str,
    previous: Baseline | None,
    is_update: bool = False,
) -> Baseline:
    """The run as an approved baseline. Without transcripts it holds no outputs."""
    refuse_blank(by, reason)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return _successor(run, transcripts, previous, Approval(by.strip(), now, reason.strip(), run.hash, is_update))


def refuse_blank(by: str, reason: str) -> None:
    if not by.strip():
        raise SteelyardError("an approval needs the name of who gives it, and --by is blank.")
    if not reason.strip():
        raise SteelyardError("an approval needs a reason, and --reason is blank. Say why this run is good enough.")


def advance(run: Run, transcripts: Iterable[Transcript] | None, previous: Baseline) -> Baseline:
    """Makes a run that passed the gate a baseline with no approval of its own.

    It carries the last approved one whole, and the first results of the cases and checks that were added since.
    """
    return _successor(run, transcripts, previous, None)


def _successor(
    run: Run, transcripts: Iterable[Transcript] | None, previous: Baseline | None, approval: Approval | None
) -> Baseline:
    _refuse_partial(run)
    records = encode_run(run)
    outputs, steps = _texts(run, transcripts, previous)
    document = normalized(
        {
            "format": FORMAT,
            "id": None,
            "approval": _encode(approval) if approval else None,
            **(_earlier_approvals(previous) if previous and approval else {}),
            "signature": None,
            "predecessor": previous.id if previous else None,
            "ancestors": [*previous.ancestors, previous.id] if previous else [],
            "run": records["run"],
            "cases": records["cases"],
            "outputs": outputs,
            **({"steps": steps} if steps else {}),
            "timings": records["timings"],
            "last_approved": previous.approved.document if previous and not approval else None,
            **(_first_results(run, previous) if previous and not approval else {}),
        }
    )
    document["id"] = identity(document)
    document["signature"] = signature_block(document["id"], None)
    # Opened like any other, so that a good baseline is never replaced by one that would not verify.
    return open_document(document, f"the baseline made from run {run.id}")


def _encode(approval: Approval) -> Json:
    return {key: value for key, value in asdict(approval).items() if value is not False}


def _earlier_approvals(previous: Baseline) -> Json:
    """The file's `earlier_approvals`: the latest few, and always the last of a whole run, which updates build on."""
    approvals = previous.approved.approvals
    latest = approvals[-_MOST_APPROVALS:]
    whole = [each for each in approvals if not each.is_update][-1:]
    return {"earlier_approvals": [_encode(each) for each in approvals if each in latest or each in whole]}


def _first_results(run: Run, previous: Baseline) -> Json:
    """The file's `first_results`, which is left out where the approved baseline has all of them."""
    approved = previous.approved.run
    if not adds_results(approved, run):
        return {}
    oldest_first = filter(None, (approved, previous.first_results, previous.run, run))
    return {"first_results": encode_run(reduce(with_first_results, oldest_first))}


def _refuse_partial(run: Run) -> None:
    refusal = f"run {run.id} cannot become the baseline"
    if run.unfinished is not None:
        raise SteelyardError(
            f"{refusal}: it is unfinished ({run.unfinished}). Finish it with `steelyard run --resume`."
        )
    if options := " and ".join(run.scope.narrowed_by()):
        raise SteelyardError(f"{refusal}: it covers only part of the suite. Run again without {options}.")
    if shallow := too_few_samples(run):
        raise SteelyardError(f"{refusal}: {shallow}")
    if not run.measured:
        raise SteelyardError(f"{refusal}: it measured no case. Run a suite with cases that are not skipped.")


def too_few_samples(run: Run) -> str | None:
    """Later runs can tell a broken case from a flaky one only if the baseline has several samples of it."""
    if not run.setup.max_repeats or not 0 < run.depth < TESTABLE_DEPTH:
        return None
    return (
        f"`repeats: auto` took only {counted(run.depth, 'sample')} of most cases. "
        "Take the missing ones with `steelyard run --settle` (in Python, settle=True), and accept that run."
    )


def _texts(run: Run, transcripts: Iterable[Transcript] | None, previous: Baseline | None) -> tuple[Json, Json]:
    """The answers, and in brief the steps of those that have a transcript, for as long as there is room."""
    if transcripts is None:
        return {}, {}
    # An update has only the last answers of the cases that it did not run again.
    hashes = {case.id: [sample.output_hash for sample in case.samples] for case in run.measured if not case.holdout}
    earlier = (
        {c.id for c in previous.run.measured if hashes.get(c.id) == [s.output_hash for s in c.samples]}
        if previous
        else ()
    )
    steps, room = {}, _MOST_TEXT

    def noting_steps(transcript: Transcript) -> Transcript:
        nonlocal room
        case_id = transcript.case.id
        taken = [attempt.output.steps for attempt in sorted(transcript.attempts, key=lambda one: one.repeat)]
        if previous and case_id in earlier and not any(taken):
            taken = previous.steps(case_id)
        if any(taken) and case_id in hashes and room >= 0:
            brief = [[step.brief() for step in each] for each in taken]
            room -= sum(len(step.body) for each in brief for step in each)
            if room >= 0:
                steps[case_id] = [[(s.kind, s.text, s.tool, s.arguments) for s in each] for each in brief]
        return transcript

    return _outputs(run, map(noting_steps, transcripts)), dict(sorted(steps.items()))


def _outputs(run: Run, transcripts: Iterable[Transcript]) -> dict[str, list[str]]:
    shown = {case.id for case in run.measured if not case.holdout}
    share = _MOST_TEXT // sum(len(case.samples) for case in run.measured)
    outputs: dict[str, list[str]] = {}
    total = 0
    for transcript in transcripts:
        if transcript.case.id in shown and transcript.case.split != "holdout":
            attempts = sorted(transcript.attempts, key=lambda one: one.repeat)
            texts = [_masked(kept_text(attempt.output), share if total > _MOST_TEXT else None) for attempt in attempts]
            if any(texts):
                total += sum(map(len, texts))
                outputs[transcript.case.id] = texts if total <= _MOST_TEXT else _cut(texts, share)
    return {name: texts if total <= _MOST_TEXT else _cut(texts, share) for name, texts in sorted(outputs.items())}


def _masked(text: str, cut_at: int | None) -> str:
    """Masking is slow, so most of what is sure to be cut off is left out first."""
    if cut_at is None or len(text) <= cut_at + _PAST_THE_CUT:
        return str(mask_customer(text))
    start: str = mask_customer(text[: cut_at + _PAST_THE_CUT])
    return start[: -_PAST_THE_CUT // 2][:cut_at] + CUT


def _cut(texts: list[str], length: int) -> list[str]:
    return [text if len(text) <= length + len(CUT) else text[:length] + CUT for text in texts]


def is_whole(text: str) -> bool:
    """Whether a text that was kept is the answer as it was given, with nothing masked or cut."""
    return not (MASK in text or has_mask(text) or text.endswith(CUT))


def kept_text(output: Output) -> str:
    return "" if output.output is None and output.json is None else output.text


def mixed_judges(run: Run, calls: Iterable[tuple[str, Mapping[str, Sequence[Call]]]]) -> str | None:
    """Says which judges more than one model answered for. `calls` has each sample's case id and judges' calls."""
    suspects = [name for name, usage in run.judge_usage.items() if len(usage.models) > 1]
    own_checks = {case.id: case.own_checks for case in run.cases}
    # Cases' own judges may share a name and not a model, and the calls after a judge's first may be its verifier's.
    answered: dict[tuple[str, str | None, bool], set[str]] = defaultdict(set)
    for case_id, by_check in calls if suspects else ():
        for name in suspects:
            models = [call.model for call in by_check.get(name, ())]
            for model in filter(None, models):
                answered[name, own_checks[case_id].get(name), model == models[0]].add(model)
    mixed = sorted({f"{name} ({some(sorted(models))})" for (name, *_), models in answered.items() if len(models) > 1})
    if not mixed:
        return None
    return (
        f"more than one model gave the verdicts of {some(mixed)}. Run the suite again, to have today's model give all "
        "of them; if it happens again, ask for one exact version of the model."
    )
