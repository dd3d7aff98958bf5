"""Commands that measure a judge or a grader."""

from collections import Counter
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from steelyard.cli import options as o
from steelyard.cli.console import progress_bar, say, say_table, write_json
from steelyard.cli.destinations import Destinations
from steelyard.core.errors import SteelyardError
from steelyard.core.words import one_line

if TYPE_CHECKING:
    from steelyard.api.probe import ProbeReport

_MISSES_SHOWN = 15


def _floor(figure: str) -> Any:
    return Option(metavar="X", help=f"Exit 1 if {figure} is below this, such as 0.8.")


@o.with_reports("html")
def calibrate(
    suite: o.SuiteArgument = o.HERE,
    *,
    check: o.JudgeOption,
    labels: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="The labels; by default, labels/NAME.jsonl. Give it again to merge several files."),
    ] = None,
    repeats: Annotated[int, Option(metavar="N", min=1, help="Ask N times, to see if the judge is consistent.")] = 1,
    min_kappa: Annotated[float | None, _floor("kappa (agreement beyond chance)")] = None,
    min_agreement: Annotated[float | None, _floor("the share of labels that it matches")] = None,
    min_tpr: Annotated[float | None, _floor("the share of good outputs that it passes")] = None,
    min_tnr: Annotated[float | None, _floor("the share of bad outputs that it fails")] = None,
    improve: Annotated[
        bool, Option("--improve", help="Search for guidance and examples that make the judge agree more.")
    ] = False,
    write: Annotated[bool, Option("--write", help="With --improve: put a better judge in the suite.")] = False,
    writer: Annotated[
        str | None, Option(metavar="MODEL", help="With --improve: the entry of `models` that writes guidance.")
    ] = None,
    vary: Annotated[
        list[str] | None,
        Option(metavar="KEY=A,B", help="Compare judges, as in model=small,large or prompt=a.md,b.md; may be repeated."),
    ] = None,
    max_cost: Annotated[float | None, Option(metavar="USD", min=0, help="Spend no more than this.")] = None,
    no_cache: o.NoCacheOption = False,
    concurrency: o.ConcurrencyOption = None,
    to: Destinations,
) -> None:
    """Measure how often a judge agrees with people's labels, and find a better one."""
    from steelyard.api.calibrate import calibrate as measure
    from steelyard.api.calibrate import files_of_judge
    from steelyard.reports.html import calibration_page
    from steelyard.reports.terminal.judges import calibration_lines

    to.check(suite, *labels or (), *files_of_judge(suite, check))
    with progress_bar() as progress:
        result = measure(
            suite,
            check=check,
            labels=labels or None,
            repeats=repeats,
            min_agreement=min_agreement,
            min_kappa=min_kappa,
            min_tpr=min_tpr,
            min_tnr=min_tnr,
            improve=improve,
            write=write,
            writer=writer,
            vary=vary or (),
            max_cost=max_cost,
            cache=not no_cache,
            concurrency=concurrency,
            progress=progress,
        )
    to.present_other(result.to_json(), partial(calibration_lines, result), partial(calibration_page, result))
    raise Exit(result.exit_code)


@o.with_reports("html")
def pairwise(
    words: Annotated[
        list[str], Argument(metavar="[SUITE] A B", help="A and B are runs, or .jsonl files of recorded outputs.")
    ],
    check: o.JudgeOption,
    no_cache: o.NoCacheOption = False,
    concurrency: o.ConcurrencyOption = None,
    *,
    to: Destinations,
) -> None:
    """Ask a judge which of two sets of outputs is better."""
    from steelyard.api.pairwise import pairwise as compare
    from steelyard.reports.html import pairwise_page
    from steelyard.reports.terminal.judges import pairwise_lines

    if len(words) not in (2, 3):
        raise SteelyardError("name two things to compare, as in `steelyard pairwise previous latest --check NAME`.")
    suite, a, b = [".", *words][-3:]
    to.check(Path(suite), Path(a), Path(b))
    with progress_bar() as progress:
        result = compare(a, b, check=check, suite=suite, progress=progress, cache=not no_cache, concurrency=concurrency)
    to.present_other(result.to_json(), partial(pairwise_lines, result), partial(pairwise_page, result))
    raise Exit(result.exit_code)


def references(
    suite: o.SuiteArgument = o.HERE,
    synonyms: Annotated[
        Path | None, Option(metavar="FILE", help="Also swap synonyms. FILE has one set a line, separated by commas.")
    ] = None,
    list_markers: Annotated[
        bool, Option("--list-markers", help="Also try each reference formatted as a list.")
    ] = False,
    paraphrase: Annotated[
        str | None, Option(metavar="MODEL", help="Also have this entry of the suite's `models` reword it.")
    ] = None,
    refusal: Annotated[str | None, Option(metavar="TEXT", help="Your own wording of a refusal to answer.")] = None,
    off_topic: Annotated[str | None, Option(metavar="TEXT", help="Your own answer on another subject.")] = None,
    repeats: Annotated[int | None, Option(metavar="N", min=1, help="How often to try each probe.")] = None,
    json: o.JsonOption = None,
) -> None:
    """Check that references earn full marks. Empty, refusing and off-topic answers must earn none; else exit 1."""

    from steelyard.api.probe import ProbeOptions, probe

    options = ProbeOptions(
        synonyms=synonyms and synonyms.absolute(),
        list_markers=list_markers,
        paraphrase=paraphrase,
        repeats=repeats,
        refusal=refusal,
        off_topic=off_topic,
    )
    report = probe(suite, options)
    if not write_json(json, asdict(report)):
        _show_probes(report)
    raise Exit(report.exit_code)


def _show_probes(report: "ProbeReport") -> None:

    from steelyard.core.case import as_text

    say(f"{report.decision.upper()}: {report.summary}", "bold red" if report.exit_code else "bold green")
    say()
    counts = Counter((probe.kind, probe.status) for probe in report.probes)
    due = {probe.kind: "full marks" if probe.expected_score else "0" for probe in report.probes}
    rows = [(kind, due[kind], *(counts[kind, status] for status in ("pass", "fail", "error"))) for kind in due]
    say_table([("probe", "must earn", "passed", "failed", "errors"), *rows])
    misses = [probe for probe in report.probes if probe.status != "pass"]
    for probe in misses[:_MISSES_SHOWN]:
        scores = ", ".join("an error" if score is None else f"{score:g}" for score in probe.scores)
        name = f"{probe.kind} ({probe.variant})" if probe.variant else probe.kind
        say()
        say(one_line(f"{probe.case} - {name}: got {scores}, not {probe.expected_score:g}"), "bold")
        say(f"  answer  {one_line(as_text(probe.answer)) or '(empty)'}")
        say(f"  reason  {one_line(probe.reason) or '(none)'}")
    if hidden := len(misses[_MISSES_SHOWN:]):
        say(f"({hidden:,} more: --json has them all)", "dim")
