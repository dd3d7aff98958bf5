"""Commands that add cases, and that find which are missing."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from steelyard.cli import options as o
from steelyard.cli.console import open_in_browser, say, write_json
from steelyard.cli.destinations import Destinations
from steelyard.core.errors import SteelyardError
from steelyard.core.words import counted, dollars, fixed_percent, listing, one_line, percent

if TYPE_CHECKING:
    from steelyard.api.cases import Added, Log
    from steelyard.api.coverage import Coverage
    from steelyard.core.calls import Call

_CASES_SHOWN = 10
_GAPS_SHOWN = 10

LogArgument = Annotated[list[Path], Argument(metavar="LOG...", help="Files, folders or globs; they may be gzipped.")]
ColumnsOption = Annotated[
    list[str] | None, Option("--column", metavar="FIELD=COLUMN", help="Such as input=request.question.")
]
WhereOption = Annotated[
    list[str] | None, Option("--where", metavar="CONDITION", help="Only rows that meet it, such as feedback=down.")
]
DelimiterOption = Annotated[str | None, Option("--delimiter", metavar="CHARACTER", help="For a table.")]
SheetOption = Annotated[str | None, Option("--sheet", metavar="NAME", help="For a workbook.")]
NoModelOption = Annotated[bool, Option("--no-model", help="Compare questions by letters, not by the embedding model.")]
ToOption = Annotated[Path | None, Option("--to", metavar="FILE", help="Add to this file, not to the suite's own.")]
TagsOption = Annotated[list[str] | None, Option("--tag", metavar="TAG", help="A tag for each new case.")]


def add(
    suite: o.SuiteArgument = o.HERE,
    text: Annotated[str | None, Option("--input", metavar="TEXT", help="What the system is given.")] = None,
    json: Annotated[str | None, Option("--input-json", metavar="JSON", help="An input that is not text.")] = None,
    expected: Annotated[str | None, Option(metavar="TEXT", help="The right answer.")] = None,
    tags: TagsOption = None,
    case_id: Annotated[str | None, Option("--id", metavar="ID", help="The new case's name.")] = None,
    more: Annotated[
        list[str] | None, Option("--field", metavar="NAME=VALUE", help="Any other field, such as critical=true.")
    ] = None,
    stored: Annotated[
        str | None, Option("--from-case", metavar="ID", help="Copy this case of a stored run, and expect its output.")
    ] = None,
    run: Annotated[str, Option("--run", metavar="RUN", help="The run for --from-case.")] = "latest",
    repeat: Annotated[int, Option(metavar="N", min=1, help="The repeat for --from-case.")] = 1,
    to: ToOption = None,
) -> None:
    """Add one case: from an incident, or from a stored output."""
    from steelyard.api.cases import StoredOutput, add_case, read_fields

    if [text, json, stored].count(None) != 2:
        raise SteelyardError("give one of --input, --input-json and --from-case.")
    fields = {"input": text, "expected": expected, "id": case_id} | read_fields(_pairs("--field", more), json)
    copy_of = None if stored is None else StoredOutput(run, stored, repeat)
    _report(add_case(suite, fields, copy_of=copy_of, tags=tags or (), to=to))


def import_cases(
    log: LogArgument,
    suite: o.SuiteOption = o.HERE,
    sample: Annotated[
        int | None, Option(metavar="N", min=1, help="Add N varied questions: gaps and bad feedback first.")
    ] = None,
    columns: ColumnsOption = None,
    keep: Annotated[list[str] | None, Option(metavar="COLUMN", help="Keep this column as metadata.")] = None,
    delimiter: DelimiterOption = None,
    sheet: SheetOption = None,
    tags: TagsOption = None,
    to: ToOption = None,
    where: WhereOption = None,
    no_model: NoModelOption = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the columns and the cases, and write nothing.")] = False,
) -> None:
    """Add a production log's inputs. Drops duplicates, and masks secrets and personal details."""
    from steelyard.api import cases

    reading = log_options(columns, where, delimiter, sheet)
    done = cases.import_cases(
        suite,
        log,
        tags=tags or (),
        keep=keep or (),
        to=to,
        sample=sample,
        use_model=not no_model,
        dry_run=dry_run,
        **reading,
    )
    imported, empty = done.imported, counted(done.log.without_input, "row")
    _report(done.added, "Would add" if dry_run else "Added")
    if sample:
        say(f"Chose from {counted(imported.questions or 0, 'distinct question')} in {counted(done.log.rows, 'row')}.")
    else:
        say(f"Dropped {counted(imported.duplicates, 'duplicate')} and {empty} with no input.")
    if imported.left_out:
        say(f"Columns left out: {listing(imported.left_out, 20)}. Take one with --column or --keep.")
    _report_log(done.log, done.calls, say_empty=bool(sample))
    if imported.cases:
        say(f"Masked text in {counted(imported.masked)}. Names and postal addresses are not masked: check for them.")
    if done.near_copies:
        say("Some of them are near-copies, which make the gate too sure. --sample N adds one of each.", "yellow")


def coverage(
    log: LogArgument,
    suite: o.SuiteOption = o.HERE,
    review: Annotated[bool, Option("--review", help="Keep, edit or drop proposed cases in a local page.")] = False,
    columns: ColumnsOption = None,
    delimiter: DelimiterOption = None,
    sheet: SheetOption = None,
    where: WhereOption = None,
    no_model: NoModelOption = False,
    json: o.JsonOption = None,
    to: ToOption = None,
    port: o.PortOption = 0,
    no_browser: o.NoBrowserOption = False,
) -> None:
    """List what users ask in a log that no case resembles."""
    from steelyard.api.coverage import log_files_of, review_gaps, survey

    Destinations(json=json).check(suite, *log_files_of(log))
    found = survey(suite, log, use_model=not no_model, **log_options(columns, where, delimiter, sheet))
    if not write_json(json, found.coverage.to_json()):
        _report_gaps(found.coverage)
        _report_log(found.log, found.calls, say_empty=True)
        if found.coverage.gaps and not review:
            say("To fill them, add --review to this command, or use `steelyard cases import` with --sample N.")

    def ready(address: str) -> None:
        say(f"Review the proposed cases at {address}", "bold")
        say("Press Ctrl-C when you are done.")
        if not no_browser:
            open_in_browser(address)

    if review and found.coverage.gaps:
        _report(review_gaps(found, to, port, ready))


def generate(
    suite: o.SuiteArgument = o.HERE,
    folder: Annotated[
        Path | None, Option("--from", metavar="FOLDER", help="Write questions and answers from these documents.")
    ] = None,
    count: Annotated[int, Option(metavar="N", min=1, max=100, help="How many to ask for.")] = 10,
    model: Annotated[str | None, Option(metavar="NAME", help="An entry of the suite's `models`.")] = None,
    focus: Annotated[str | None, Option(metavar="TEXT", help="What the cases should be about.")] = None,
    sections: Annotated[bool, Option("--sections", help="Write `relevant` as FILE#heading, not as FILE.")] = False,
    tags: TagsOption = None,
    to: ToOption = None,
) -> None:
    """Have a model draft edge cases, or questions from documents. They are tagged model-generated."""
    from steelyard.api.cases import generate_cases

    added, drafted = generate_cases(
        suite, folder=folder, sections=sections, to=to, count=count, model=model or "", focus=focus, tags=tags or ()
    )
    _report(added)
    for reason, times in drafted.dropped.most_common(10):
        say(f"Dropped {counted(times, 'draft')}: {one_line(reason)}.")
    if drafted.unread:
        say(f"Not read, since they are not text, Markdown or HTML: {listing(drafted.unread, 5)}.", "yellow")
    _report_cost(drafted.calls)
    if added.cases:
        todo = ": a model wrote them." if folder else ", and give each its `expected`."
        say(f"They are tagged model-generated. Read them{todo}")
    if unanswerable := sum("unanswerable" in case.tags for case in added.cases):
        say(f"The documents should not answer {unanswerable}. Check those with `- refusal: {{tags: [unanswerable]}}`.")
    if drafted.stopped or (folder and not added.cases):
        raise SteelyardError(drafted.stopped or "no draft was right. Try a stronger model, with --model NAME.")


def log_options(
    columns: Sequence[str] | None, where: Sequence[str] | None, delimiter: str | None, sheet: str | None
) -> dict[str, Any]:
    """Turn the options that say how to read a log into those of `Log`."""
    mapping = {field: column or None for field, column in _pairs("--column", columns).items()}
    return {"columns": mapping, "where": where or (), "delimiter": delimiter, "sheet": sheet}


def _report_log(log: "Log", calls: "Sequence[Call]", *, say_empty: bool) -> None:
    say(f"{log.describe()} --column FIELD=COLUMN changes one.", "dim")
    if say_empty and log.without_input:
        say(f"Dropped {counted(log.without_input, 'row')} with no input.")
    if log.inner_steps:
        say(f"Passed over {counted(log.inner_steps, 'step')} inside requests.", "dim")
    if log.unwanted:
        say(f"--where left out {counted(log.unwanted, 'row')}.")
    _report_cost(calls)


def _report_cost(calls: "Sequence[Call]") -> None:
    if calls:
        costs = [call.cost for call in calls if call.cost is not None]
        cost = dollars(sum(costs)) if len(costs) == len(calls) else "unknown, since the model has no `price`"
        tokens = sum(call.tokens or 0 for call in calls)
        say(f"{counted(len(calls), 'call')}{f', {tokens:,.0f} tokens' if tokens else ''}. Cost: {cost}.")


def _report_gaps(found: "Coverage") -> None:
    sizes = f"{counted(found.rows, 'row')} against {counted(found.cases)}"
    if not found.gaps:
        say(f"No gaps: every group of questions resembles some case ({sizes}).", "green")
        return
    say(f"{counted(len(found.gaps), 'gap')}, with {percent(found.share_in_gaps)} of the log ({sizes}).", "bold")
    for gap in found.gaps[:_GAPS_SHOWN]:
        disliked = f"  ({counted(gap.disliked, 'row')} with bad feedback)" if gap.disliked else ""
        say(f"\n{fixed_percent(gap.share):>6}  {listing(gap.words, 5)}{disliked}", "yellow")
        for example in gap.examples:
            say(f"        {one_line(example.question, 100)}")
    if hidden := len(found.gaps[_GAPS_SHOWN:]):
        say(f"\n({hidden:,} more; --json and --review have them all)", "dim")
    say()


def _pairs(option: str, texts: Sequence[str] | None) -> dict[str, str]:
    if bad := [text for text in texts or () if "=" not in text]:
        raise SteelyardError(f"{option} takes a name, an equals sign and a value, not '{bad[0]}'.")
    return {name.strip(): value for name, _, value in (text.partition("=") for text in texts or ())}


def _report(added: "Added", verb: str = "Added") -> None:
    from steelyard.core.case import as_text

    cases = added.cases
    say(f"{verb} {counted(len(cases), 'case')} to {os.path.relpath(added.path)}.", "green" if cases else "")
    for case in cases[:_CASES_SHOWN]:
        say(f"  {one_line(case.id, 40)}  {one_line(as_text(case.input), 100)}")
    if hidden := len(cases[_CASES_SHOWN:]):
        say(f"  ({hidden:,} more)", "dim")
    if cases and not added.in_suite:
        say("The suite does not read this file. To read several files, give `cases:` a glob.", "yellow")
