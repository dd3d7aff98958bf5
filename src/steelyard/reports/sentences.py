"""What the terminal, Markdown and JUnit all say about a run. It quotes users' text, which each must keep as text."""

from collections.abc import Iterator, Mapping, Sequence

from steelyard.analysis.document import Document, Tally
from steelyard.analysis.gate.explain import named
from steelyard.analysis.spreads import quartiles, spreads
from steelyard.core.change import Change
from steelyard.core.run import Usage
from steelyard.core.words import (
    amount,
    counted,
    dollars,
    fixed_percent,
    listing,
    number,
    one_line,
    seconds,
    span,
    together,
)
from steelyard.reports.data import ReportData
from steelyard.reports.labels import without_labels

_EDITED_LINES = 6
_VERDICTS = {"broke": "Broke", "fixed": "Fixed", "unconfirmed": "Changed, but not confirmed", "flaky": "Only flaky"}


def drops(document: Document) -> list[str]:
    """Each regression and inconclusive drop. Why one counts is not said again for the next, where it is the same."""
    explained, earlier = [], ""
    for difference in (*document.regressions, *document.inconclusive):
        fall, _, why = difference.explanation.rpartition(". ")
        explained.append(f"{fall}." if fall and why == earlier else difference.explanation)
        earlier = why
    return explained


def moved_cases(document: Document, most: int = 10) -> Iterator[str]:
    """The cases' own verdicts under `repeats: auto`."""
    if not (sampling := document.sampling):
        return
    for verdict, label in _VERDICTS.items():
        count, cases = named(sampling.cases, verdict, most if verdict == "broke" else min(most, 3))
        if count:
            yield f"{label}: {cases}"


def with_verdict(document: Document, verdict: str) -> set[str]:
    """The cases that `repeats: auto` found broken, fixed, unconfirmed or flaky, on a check that gates."""
    cases = document.sampling.cases if document.sampling else ()
    return {each.id for each in cases if each.verdict == verdict and not each.advisory}


def fixes(document: Document) -> Iterator[str]:
    """The cases that were really fixed. A check's part is named only where the check as a whole is not."""
    fixed = document.comparison.fixed if document.comparison else {}
    if ids := sorted({id for cases in fixed.values() for id in cases}):
        checks = [one_line(name, 40) for name in fixed if not any(name.startswith(f"{each}.") for each in fixed)]
        were = "was" if len(ids) == 1 else "were"
        yield f"{counted(len(ids))} {were} fixed, on {together(checks)}: {listing(ids, 5)}."


def lower_rates(document: Document) -> Iterator[str]:
    """Why a pass has rates that are below the baseline's."""
    differences = document.comparison.differences if document.comparison and document.decision == "pass" else []
    shown = without_labels(document)
    why: dict[str, list[str]] = {}
    for each in differences:
        if each.worse and each.tag is None and each.is_rate and each.check in shown and not each.advisory:
            if document.sampling and not (each.broke or each.broke_in_holdout):
                reason = "no case was shown to be broken. Flaky cases, which pass only at times, explain that"
            elif each.outcome == "within_tolerance":
                reason = "by no more than the tolerance"
            else:
                reason = "by no more than flaky cases, which pass only at times, can explain"
            why.setdefault(reason, []).append(one_line(each.check, 40))
    for reason, checks in why.items():
        yield f"{together(checks)} {'is' if len(checks) == 1 else 'are'} below the baseline, but {reason}."


def in_the_holdout(held_out: int, cases: int) -> str:
    which = f"{held_out:,} of them" if held_out < cases else "It" if cases == 1 else "They"
    return f"{which} {'is' if held_out == 1 else 'are'} in the holdout, whose cases are never shown."


def moves(data: ReportData) -> list[str]:
    """For each measure that fell: how it is spread, and where it fell most."""
    document = data.document
    fell = {each.check for each in (*document.regressions, *document.inconclusive) if each.of_mean}
    told = []
    for spread in spreads(document, data.run, data.earlier.run) if fell and data.earlier else ():
        if spread.check in fell and spread.difference:
            before, now = (", ".join(map(number, quartiles(s.values())[1:4])) for s in (spread.before, spread.now))
            worst = spread.moves(spread.difference.broke[:3])
            cases = ", ".join(f"{one_line(id, 40)} ({number(old)} to {number(new)})" for id, old, new in worst)
            most = f" Worst moves: {cases}." if cases else ""
            told.append(f"The quartiles of {spread.check} were {before} and are {now}.{most}")
    return told


def changed(document: Document) -> str | None:
    """What differs from the baseline's configuration. That nothing does is news only where something fell."""
    if not (comparison := document.comparison):
        return None
    parts = [f"{part} ({listing(pieces, 8)})" if pieces else part for part, pieces in comparison.changes.items()]
    if not parts and (document.regressions or document.inconclusive or any(o.is_harm for o in document.obstacles)):
        parts = ["nothing that Steelyard records"]
    return f"Changed since the baseline: {'; '.join(parts)}" if parts else None


def brief_edits(changes: Sequence[Change], width: int, *, named: bool = True) -> Iterator[tuple[str, str]]:
    """A few lines, shared out among the changes so that none hides another. Each comes with its diff's sign, if any.

    Unless they are to be `named`, a file's lines do not start with its name.
    """
    room = min(_EDITED_LINES, 3 * len(changes))
    shown = sorted(changes[:room], key=lambda change: bool(change.diff))
    labels = [one_line(change.name, 40) * named for change in shown]
    margin = max((len(label) for label, change in zip(labels, shown, strict=True) if change.diff), default=0)
    diffs = [change.edited_lines(max(width - margin, 60)) for change in shown]
    turns = sorted(
        (turn, which, place) for which, diff in enumerate(diffs) for turn, place in enumerate(_telling(diff))
    )
    room -= diffs.count([])
    kept = {turn[1:] for turn in (turns if len(turns) == room + 1 else turns[:room])}
    for which, (change, diff) in enumerate(zip(shown, diffs, strict=True)):
        if not diff and named:
            yield "", one_line(str(change))
        lines = (line for place, line in enumerate(diff) if (which, place) in kept)
        yield from ((line[0], f"{labels[which]:<{margin}}  {line}") for line in lines)
    if hidden := len(turns) - len(kept):
        yield "", f"({counted(hidden, 'more line')})"
    if others := [change.name for change in changes[len(shown) :]]:
        yield "", f"Also changed: {listing(others, 20)}"


def _telling(diff: Sequence[str]) -> list[int]:
    """The places of a diff's lines, with removed and added ones taking turns, so that the first few show both."""
    by_sign = ([place for place, line in enumerate(diff) if line[0] == sign] for sign in "-+")
    return [place for _, place in sorted(each for places in by_sign for each in enumerate(places))]


def not_compared(document: Document) -> Iterator[str]:
    if not (comparison := document.comparison):
        return
    edits = [
        f"{counted(len(names), noun)} {how} ({listing(names, 3)})"
        for noun, found in (("case", comparison.cases), ("check", comparison.checks))
        for how, names in vars(found).items()
        if names
    ]
    if edits:
        yield f"Not compared: {'; '.join(edits)}"
    if comparison.baseline_id is None and (apart := comparison.disagreements):
        shared = counted(comparison.shared_cases, "case")
        yield f"The two runs disagree on {len(apart):,} of {shared}: {listing(apart, 10)}"


def sensitivity(document: Document) -> Iterator[str]:
    """How much a green result is worth."""
    visible = document.comparison.smallest_visible_drop if document.comparison else {}
    if sampling := document.sampling:
        sizes = [f"{name} {cases or 'never'}" for name, cases in sampling.smallest_visible_cases.items()]
        if sizes and document.exit_code == 0:
            among = " of the sample" * bool(document.scope.sample or document.scope.judge_sample)
            yield f"A check turns the run red if about this many cases{among} break: {listing(sizes, 6)}"
    elif visible and document.exit_code == 0:
        sizes = [f"{name} {'never' if drop is None else fixed_percent(drop)}" for name, drop in visible.items()]
        yield f"A check turns the run red if about this share of its cases break: {listing(sizes, 6)}"
    if document.comparison and (shifts := document.comparison.smallest_visible_shift) and document.exit_code == 0:
        sizes = [f"{name} {'none' if shift is None else roughly(shift)}" for name, shift in shifts.items()]
        yield f"Smallest change for the worse in a mean that it could have seen (roughly): {listing(sizes, 6)}"


def how_sampled(document: Document) -> Iterator[str]:
    if sampling := document.sampling:
        if sampling.further:
            first = "sample" if sampling.every_case == 1 else f"{sampling.every_case} samples"
            yield f"Rates are from the first {first} of each case. Errors are counted in all samples."
        yield from filter(None, [sampling.note])


def roughly(value: float) -> str:
    return number(float(f"{value:.2g}"))


def calibrations(document: Document, most: int | None = None) -> Iterator[str]:
    """What each calibrated judge's rate is worth. A stale calibration says nothing of it, and gets a warning."""
    notes = [(name, note) for name, check in document.checks.items() if (note := check.calibration) and not note.stale]
    for name, note in notes[:most]:
        low, high = note.corrected_interval or (0, 0)
        extent = f" ({span((low, high))})" * (low < high)
        corrected = (
            f"By the labels on this run's outputs, people would pass {fixed_percent(note.corrected_rate)}{extent}"
        )
        yield (
            f"{name} agrees with {fixed_percent(note.agreement)} of {counted(note.n, 'label')} ({note.provenance}). "
            f"{f'Its rate is not corrected: {note.not_corrected}' if note.not_corrected else corrected}."
        )


def extent(document: Document) -> str:
    """Which run this is, and how much it covered."""
    facts = [counted(document.cases, "case"), counted(document.samples, "sample")]
    if (sampling := document.sampling) and sampling.further:
        facts[-1] += f" ({sampling.every_case} of each, and more of {counted(len(sampling.further))})"
    if document.system_errors:
        facts.append(counted(document.system_errors, "system error"))
    if document.replayed_samples:
        facts.append(f"{document.replayed_samples:,} replayed from the cache")
    if skipped := list(document.skipped_cases):
        facts.append(f"{counted(len(skipped), 'case')} skipped ({listing(skipped, 3)})")
    if options := document.scope.narrowed_by():
        facts.append(f"with {', '.join(options)}")
    label = f" ({one_line(document.label, 60)})" if document.label else ""
    return f"{document.suite}, run {document.run_id}{label}: {', '.join(facts)}"


def labelled(texts: Mapping[str, str], most: int) -> list[str]:
    """A line for each text, cut to `most` characters, with its label in front."""
    return [f"{label:<7}{one_line(text, most) or '(empty)'}" for label, text in texts.items()]


def figure(tally: Tally) -> str:
    """A check's rate or mean, and its samples. Under `auto`, those are more than the rate is taken from."""
    value = f"rate {fixed_percent(tally.rate)}" if tally.mean is None else f"mean {number(tally.mean)}"
    return f"{value} over {counted(tally.cases)}; all samples: {_counts(tally)}"


def _counts(tally: Tally) -> str:
    results = [f"{tally.measured:,} measured"] if tally.measured else []
    if tally.rate is not None or not tally.measured:
        results += [f"{tally.passed:,} passed", f"{tally.failed:,} failed"]
    return ", ".join([*results, counted(tally.errors, "error"), f"{tally.skipped:,} skipped"])


def call_lines(document: Document) -> Iterator[str]:
    """For the system and the judges: who answered, and what it took."""
    for role, usage in document.usage.items():
        replays_told = role == "system" and bool(document.replayed_samples)  # beside the count of samples
        if usage.calls and (facts := list(_facts(usage, replays_told=replays_told))):
            yield f"{role}: {', '.join(facts)}"
    if (test := document.replay_test).answers or test.spent:
        took = [counted(test.answers, "fresh answer")] * bool(test.answers) + [dollars(test.spent)] * bool(test.spent)
        yield f"replay test: {', '.join(took)}"
    if figures := [f"{form.format(now)}{f' (was {was})' if was else ''}" for _, form, now, was in spending(document)]:
        yield f"a sample: {', '.join(figures)}"


def spending(document: Document) -> Iterator[tuple[str, str, str, str | None]]:
    """What a sample of the system takes. Each figure has a title, a phrase, its value and the baseline's."""
    for section, field, title, phrase, show in (
        ("per_sample", "cost", "Cost of a sample", "{}", dollars),
        ("latency", "p50", "Median latency", "median latency {}", seconds),
        ("latency", "p95", "95% answer within", "95% within {}", seconds),
        ("per_sample", "tokens", "Tokens of a sample", "{} tokens", amount),
    ):
        now, was = (getattr(getattr(side, section, None), field, None) for side in (document, document.comparison))
        if now is not None:
            yield title, phrase, show(now), None if was is None else show(was)


def _facts(usage: Usage, *, replays_told: bool) -> Iterator[str]:
    models = sorted(usage.models.items(), key=lambda entry: -entry[1])
    for model, calls in models[:3]:
        yield f"{model} in {calls:,} of {counted(usage.calls, 'call')}"
    if len(models) > 3:
        yield counted(len(models) - 3, "other model")
    if usage.replayed and not replays_told:
        yield f"{usage.replayed:,} replayed from the cache"
    if usage.retries:
        yield f"{usage.retries:,} retried"
    if usage.tokens:
        yield counted(usage.tokens, "token")
        if usage.cost is None:
            yield "cost unknown"
    if usage.cost is not None:
        unknown = f" and {counted(usage.unpriced, 'call')} of unknown cost" if usage.unpriced else ""
        paid = f" ({dollars(usage.spent or 0)} paid now)" if usage.replayed else ""
        yield f"{dollars(usage.cost)}{unknown}{paid}"
