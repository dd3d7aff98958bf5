"""Was the model that was measured the one that runs in production?"""

import re
from collections.abc import Iterator

from steelyard.analysis.warnings.figures import RunFigures
from steelyard.core.run import RunWarning
from steelyard.core.words import counted, some

# Names that their providers point at newer models over time. Any other name is taken to mean one model.
_FLOATING = re.compile(
    r"[-/:@]latest$|^gpt://.*/rc$"
    r"|(?:^|/)(?:gpt-(?:3\.5|4o?|4\.1|5(?:\.\d)?)(?:-(?:turbo|mini|nano|pro))?|o[134](?:-mini|-pro)?"
    r"|deepseek-(?:chat|reasoner)|openrouter/auto)$",
    re.IGNORECASE,
)


def model_unpinned(figures: RunFigures) -> Iterator[RunWarning]:
    run = figures.run
    asked, answered = run.setup.asked_model, sorted(run.system_usage.models)
    found = []
    others = [name for name in answered if asked and _bare(name) != _bare(asked)]
    if others:
        found.append(f"The system asked for {asked} and was answered by {some(others)}.")
    elif len(answered) > 1 and not run.setup.expect_model:
        found.append(f"More than one model answered for the system: {some(answered)}.")
    elif floating := [name for name in answered or [asked or ""] if _FLOATING.search(name)]:
        found.append(f"The system's model, {some(floating)}, is a name that its provider moves to newer models.")
    judges = sorted({name for usage in run.judge_usage.values() for name in usage.models if _FLOATING.search(name)})
    if judges:
        found.append(f"The judge's model, {some(judges)}, is a name that its provider moves to newer models.")
    if found:
        advice = "Results can change with no edit of yours. Ask for one exact version, here and in production."
        yield RunWarning("model_unpinned", " ".join([*found, advice]))


def _bare(name: str) -> str:
    """Gateways add or drop the provider before a model's name."""
    return name.rpartition("/")[2].casefold()


def model_unreported(figures: RunFigures) -> Iterator[RunWarning]:
    run, reference = figures.run, figures.reference
    setup, usage = run.setup, run.system_usage
    if setup.expect_model or setup.lab:  # with `expect_model`, silence makes the run invalid
        return
    if usage.models:
        silent = usage.calls - sum(usage.models.values())
        if silent <= figures.system_errors + (figures.score.errors if figures.score else 0):
            return
        what = f"{silent:,} of the system's {counted(usage.calls, 'call')} did not say which model answered"
    else:
        known_to_use_one = setup.asked_model or (reference and reference.system_usage.models)
        relied_upon = figures.scored or (reference and not setup.recorded)
        if not (known_to_use_one or (relied_upon and not setup.deterministic)):
            return
        what = "The system did not say which model answered"
    yield RunWarning(
        "model_unreported",
        f"{what}, so a default or fallback model would go unnoticed. Return `model` with each output, "
        "or pass the SDK's response to steelyard.record_call(), and set `system.expect_model`.",
    )
