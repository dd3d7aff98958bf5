"""The results of `calibrate` and `pairwise` in a terminal."""

from collections.abc import Iterator

from steelyard.analysis.calibration.pairwise import PairwiseResult, Wins
from steelyard.analysis.calibration.result import Agreement, CalibrationResult, Disagreement
from steelyard.core.words import amount, counted, fixed_percent, listing, one_line, printable, span, two_places
from steelyard.reports import calibration_sentences as sentences
from steelyard.reports.negated import acronym, as_labelled
from steelyard.reports.sentences import labelled
from steelyard.reports.terminal.summary import Line, table_lines

_SHOWN = 5
_TAGS_SHOWN = 15
_PAIRWISE_TAGS_SHOWN = 25
_ERRORS_SHOWN = 3
_COLOURS = {"pass": "", "failed": "red", "invalid": "yellow"}


def calibration_lines(result: CalibrationResult, width: int) -> Iterator[Line]:
    result = as_labelled(result)
    opening = "" if result.decision == "pass" else f"{result.decision.upper()}: "
    verdict = Line(opening + result.summary, f"bold {_COLOURS[result.decision]}")
    if compared := result.improvement or result.choice:
        yield from [verdict] * bool(opening)
        yield Line(compared.summary, "bold")
        yield from _comparison(result)
    else:
        yield verdict
        yield from _measurement(result, width)
    yield from (Line(note, "yellow") for note in result.notes)
    facts = [f"{counted(result.n, 'output')}, {result.provenance}"] * bool(result.n) + [counted(result.errors, "error")]
    facts += [f"{counted(result.recorded, 'verdict')} from the labels file"] * bool(result.recorded)
    facts += [f"judged by {listing(list(result.models), 3)}"] * bool(result.models and not result.choice)
    yield Line("; ".join(facts), "dim")
    if result.file:
        yield Line(f"Saved {result.file}. Commit it, so that every run shows this calibration.")


def _comparison(result: CalibrationResult) -> Iterator[Line]:
    yield Line()
    yield from table_lines([(one_line(name, 50), *rest) for name, *rest in sentences.judges_compared(result)])
    if result.improvement and result.improvement.diff:
        yield Line()
        for line in printable(result.improvement.diff).split("\n"):
            yield Line(line, {"+": "green", "-": "red"}.get(line[:1], "dim"), wrap=False)
    yield Line()
    yield from map(Line, sentences.about_comparison(result))


def _measurement(result: CalibrationResult, width: int) -> Iterator[Line]:
    if result.n:
        yield Line()
        yield from _figures(result)
        yield Line()
        yield from _confusion(result)
        yield from _habits(result)
        yield from _tags(result)
    yield from _examples(result.disagreements, "disagreement", width)
    yield from _examples(result.unjudged, "error", width)
    yield from _to_settle(result.to_settle, width)
    yield Line()
    yield from map(Line, sentences.advice(result))


def _figures(result: CalibrationResult) -> Iterator[Line]:
    ranges = result.intervals
    kappa = f"{ranges['kappa'][0]:.2f} to {ranges['kappa'][1]:.2f}" if ranges["kappa"] else "-"
    rows = [
        ("agreement", fixed_percent(result.agreement), span(ranges["agreement"])),
        ("kappa (0 is chance, 1 is perfect)", two_places(result.kappa), kappa),
        (sentences.figure_name(result, "tpr"), fixed_percent(result.tpr), span(ranges["tpr"])),
        (sentences.figure_name(result, "tnr"), fixed_percent(result.tnr), span(ranges["tnr"])),
    ]
    if labellers := result.labellers:
        rows.insert(1, ("agreement among labellers", fixed_percent(labellers.agreement), span(labellers.interval)))
    return table_lines([("", "measured", "95% range"), *rows])


def _confusion(result: Agreement) -> Iterator[Line]:
    table = result.confusion
    rows = [
        ("labelled pass", amount(table.true_pass), amount(table.false_fail)),
        ("labelled fail", amount(table.false_pass), amount(table.true_fail)),
    ]
    return table_lines([("", "judge passed", "judge failed"), *rows])


def _habits(result: CalibrationResult) -> Iterator[Line]:
    said = (sentences.since_last(result), sentences.holdout(result), sentences.ceiling(result))
    yield from map(Line, filter(None, said))
    if result.self_contradiction is not None:
        share = fixed_percent(result.self_contradiction)
        yield Line(f"Asked {result.repeats} times, the judge contradicted itself on {share} of the outputs.")
    if verified := result.verification:
        yield Line(
            f"The verifier passed {amount(verified.false_alarms_removed)} good and {amount(verified.misses_added)} "
            f"bad outputs that the judge had failed. Without it: agreement "
            f"{fixed_percent(verified.without.agreement)}, kappa {two_places(verified.without.kappa)}."
        )


def _tags(result: CalibrationResult) -> Iterator[Line]:
    worst_first = sorted(result.tags.items(), key=lambda entry: entry[1].agreement or 0)
    rows = [
        (
            one_line(tag, 32),
            f"{of.n:,}",
            fixed_percent(of.agreement),
            two_places(of.kappa),
            fixed_percent(of.tpr),
            fixed_percent(of.tnr),
        )
        for tag, of in worst_first[:_TAGS_SHOWN]
    ]
    if rows:
        yield Line()
        heading = ("tag", "labels", "agreement", "kappa", acronym(result, "tpr"), acronym(result, "tnr"))
        yield from table_lines([heading, *rows])
    if hidden := len(worst_first) - len(rows):
        yield _more(hidden, "tag")


def _examples(found: list[Disagreement], noun: str, width: int) -> Iterator[Line]:
    if found:
        yield Line()
    for each in found[:_SHOWN]:
        said = {True: "the judge passed it", False: "the judge failed it", None: "no verdict"}[each.verdict]
        yield Line(f"{one_line(each.id, 60)}: labelled {'pass' if each.label else 'fail'}, {said}", "bold")
        texts = {"input": each.input, "output": each.output, "reason": each.reason}
        if notes := [given.note for given in each.labels if given.note]:
            texts["note"] = "; ".join(notes)
        yield from (Line(f"  {line}") for line in labelled(texts, width - 9))
    if hidden := len(found[_SHOWN:]):
        yield _more(hidden, noun)


def _to_settle(found: list[Disagreement], width: int) -> Iterator[Line]:
    if found:
        yield Line()
    for each in found[:_SHOWN]:
        said = ", ".join(f"{'pass' if given.label else 'fail'} by {given.by or 'someone'}" for given in each.labels)
        yield Line(one_line(f"to settle: {one_line(each.id, 60)}: {said}", width))
    if hidden := len(found[_SHOWN:]):
        yield _more(hidden, "output")


def pairwise_lines(result: PairwiseResult, width: int) -> Iterator[Line]:
    yield Line(f"INVALID: {result.summary}", "bold yellow") if result.exit_code else Line(result.summary, "bold")
    yield Line(
        f"A is {result.names['a']} and B is {result.names['b']}. To win a case, a side must be picked in both orders.",
        "dim",
    )
    yield Line()
    tags = sorted(result.tags.items(), key=lambda entry: entry[1].p or 1)[:_PAIRWISE_TAGS_SHOWN]
    rows = [_row(one_line(result.check, 32), result), *(_row(f"  {one_line(tag, 30)}", wins) for tag, wins in tags)]
    yield from table_lines([("", "A wins", "B wins", "ties", "errors", "B's share", "95% range", "p", "better"), *rows])
    if hidden := len(result.tags) - len(tags):
        yield _more(hidden, "tag")
    yield Line()
    yield from map(Line, _preferences(result))
    for pair in [pair for pair in result.pairs if pair.outcome == "error"][:_ERRORS_SHOWN]:
        failed = pair.b_first if pair.a_first.winner else pair.a_first
        yield Line(one_line(f"error in {pair.id}: {failed.reason}", width * 2 - 20))
    yield from (Line(note, "yellow") for note in result.notes)
    if result.models:
        yield Line(f"judged by {listing(list(result.models), 3)}", "dim")


def _row(name: str, wins: Wins) -> tuple[str, ...]:
    counts = (f"{number:,}" for number in (wins.a, wins.b, wins.tie, wins.errors))
    p = "-" if wins.p is None else "<0.001" if wins.p < 0.001 else f"{wins.p:.3f}"
    return name, *counts, fixed_percent(wins.b_share), span(wins.interval), p, (wins.better or "-").upper()


def _preferences(result: PairwiseResult) -> Iterator[str]:
    if result.consistency is not None:
        yield (
            f"The judge kept its pick in both orders on {fixed_percent(result.consistency)} of the pairs, "
            f"and gave {fixed_percent(result.first_preferred)} of its picks to the answer shown first."
        )
    if result.longer_preferred is not None:
        yield f"The longer answer won {fixed_percent(result.longer_preferred)} of the pairs that had a winner."
    if result.accuracy is not None:
        pairs = counted(result.labelled, "pair")
        yield f"Its picks match the label {fixed_percent(result.accuracy)} of the time ({pairs}, {result.provenance})."


def _more(hidden: int, noun: str) -> Line:
    return Line(f"({counted(hidden, f'more {noun}')}: --html or --json has them all)", "dim")
