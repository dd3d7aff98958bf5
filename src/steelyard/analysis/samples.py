"""From an attempt to its sample: the figures that the gate reads, without the texts."""

from steelyard.analysis.scores.zeros import zero_reason
from steelyard.checks.scores import explanation_of, usable_score
from steelyard.core.case import Case
from steelyard.core.hashes import short_digest
from steelyard.core.output import Output, untimed
from steelyard.core.run import Sample
from steelyard.core.transcript import Attempt


def sample_of(case: Case, attempt: Attempt, *, recorded: bool) -> Sample:
    output = attempt.output
    explanation = explanation_of(output) if case.expected_score is not None else None
    score = usable_score(output)
    return Sample(
        verdicts={name: verdict.status for name, verdict in attempt.verdicts.items()},
        values={name: verdict.value for name, verdict in attempt.verdicts.items() if verdict.value is not None},
        faults={name: verdict.fault for name, verdict in attempt.verdicts.items() if verdict.fault},
        system_error=output.error is not None,
        score=score,
        zero_reason=zero_reason(case, explanation or "") if score == 0 and case.expected_score is not None else None,
        explanation_length=None if explanation is None else len(explanation),
        output_hash=output_hash(output, recorded=recorded),
        judged_hash=judged_hash(output) if any(attempt.judge_calls.values()) else None,
        cost=output.cost,
        latency=output.latency,
    )


def judged_hash(output: Output) -> str | None:
    """A hash of all that a judge can be shown of the output."""
    shown = [output.output, output.json, output.context, output.actions, list(map(str, output.steps))]
    if output.conversation and output.context is not None:  # a judge of one turn sees only that turn's passages
        shown.append([turn.get("context") for turn in output.conversation["turns"]])
    return None if output.error else short_digest(shown)


def output_hash(output: Output, *, recorded: bool) -> str | None:
    content = output.to_json() if recorded else untimed(output)
    if not recorded:
        content.pop("latency", None)  # measured, so never the same twice
    return None if output.error else short_digest(content)
