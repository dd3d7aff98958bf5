"""Commands that start a suite, and that check a suite or the installation without running it."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from steelyard.cli import options as o
from steelyard.cli.console import STANDARD_OUTPUT, say, write_json
from steelyard.core.errors import SteelyardError
from steelyard.core.words import counted

if TYPE_CHECKING:
    from steelyard.config.plan import Plan


def init(
    folder: Annotated[
        Path, Argument(metavar="FOLDER", help="Where to put it; with --ci, a suite file will do.", show_default=False)
    ] = o.HERE,
    ci: Annotated[
        Literal["github", "gitlab"] | None, Option(help="Also write a CI pipeline; for an existing suite, only that.")
    ] = None,
    comment: Annotated[
        bool, Option("--comment", help="With --ci github, keep a comment on each pull request.")
    ] = False,
    batch: Annotated[bool, Option("--batch", help="With --ci, the nightly run calls models in batches.")] = False,
    monitor: Annotated[
        bool, Option("--monitor", help="With --ci, write only a scheduled job that watches production.")
    ] = False,
    renew: Annotated[bool, Option("--renew", help="With --ci, bring an existing pipeline up to date.")] = False,
    check: Annotated[
        bool, Option("--check", help="With --ci, write nothing; exit 2 if the pipeline overlooks a file of the suite.")
    ] = False,
) -> None:
    """Write a starter suite that runs at once."""
    from steelyard.api.start import check_pipeline, write_monitor_job, write_pipeline, write_starter

    if (comment or batch or renew or check) and not ci:
        raise SteelyardError(
            "--comment, --batch, --renew and --check are about a pipeline: add `--ci github` or `--ci gitlab`."
        )
    if monitor and (not ci or comment or batch or check):
        raise SteelyardError("--monitor needs `--ci github` or `--ci gitlab`, and goes with no option but --renew.")
    if check and ci:
        if comment or batch or renew:
            raise SteelyardError("--check writes nothing, so it goes with none of --comment, --batch and --renew.")
        check_pipeline(folder, ci)
        return
    pipeline = None
    if ci and monitor:
        pipeline = write_monitor_job(folder, ci, renew=renew)
    elif ci:
        pipeline = write_pipeline(folder, ci, renew=renew, comment=comment, batch=batch)
    if starter := pipeline.starter if pipeline else write_starter(folder):
        say(f"Wrote {', '.join(map(str, starter))}. Next:")
        say(f"  steelyard run{o.as_argument(folder)}", "bold")
    if pipeline:
        say(f"Wrote {os.path.relpath(pipeline.path)}. For it to work:")
        for step in pipeline.steps_left:
            say(f"- {step}")


def promptfoo(
    config: Annotated[Path, Argument(metavar="CONFIG", help="A promptfoo config, or its folder.")],
    check: Annotated[bool, Option("--check", help="Write no suite; exit 2 if anything is refused.")] = False,
    out: Annotated[Path | None, Option("--out", metavar="DIR", help="Write the suites and a report here.")] = None,
    allow_remote: Annotated[bool, Option("--allow-remote", help="Do not refuse remote services.")] = False,
    skip_refused: Annotated[bool, Option("--skip-refused", help="With --out, convert all the rest.")] = False,
    root: Annotated[Path | None, Option("--root", metavar="DIR", help="Let it read files under this folder.")] = None,
    json: o.JsonOption = None,
) -> None:
    """Check a promptfoo config, or convert it. Nothing in it is run or fetched."""
    from steelyard.api.promptfoo import import_promptfoo

    if check == bool(out) or (check and skip_refused):
        raise SteelyardError("give either --check, to look only, or --out DIR, to convert. --skip-refused needs --out.")
    done = import_promptfoo(config, out=out, root=root, allow_remote=allow_remote, skip_refused=skip_refused)
    suites, items = done.conversion.suites, done.conversion.items
    is_quiet = write_json(json, done.to_json() if json else None)
    if done.refusal:
        raise SteelyardError(done.refusal)
    if check and not is_quiet:
        left = sum(item.status == "not_converted" for item in items)
        say(f"Nothing is refused. Suites that --out would write: {len(suites)}.", "green")
        say(f"Items that it would not convert: {left} of {len(items)}.")
    if out and not is_quiet:
        for line in done.report_lines():
            say(line, "" if line.startswith(" ") else "bold")
        if suites:
            say(f"\nThis report is in {done.report_file}. Next: steelyard run {out / suites[0].folder}")
    if out and not suites:
        raise SteelyardError(f"no suite could be made. {done.report_file} says why.")


def validate(
    suite: o.SuiteArgument = o.HERE,
    connect: Annotated[
        bool, Option("--connect", help="Also make one small call to each model and the system.")
    ] = False,
) -> None:
    """Check a suite, its cases and its baseline, without running it."""
    from steelyard.api.start import outdated_pipelines
    from steelyard.api.validate import near_copies
    from steelyard.api.validate import validate as validate_suite

    plan = validate_suite(suite)
    counts = f"{counted(len(plan.cases), 'case')}, {counted(len(plan.checks.by_name), 'check')}"
    say(f"Suite '{plan.suite.name}' is valid: {counts}.", "green")
    for note in plan.notes:
        say(f"warning dataset_note: {plan.masker.text(note)}", "yellow")
    for note in near_copies(plan):
        say(f"warning: {note}", "yellow")
    for note in outdated_pipelines(suite):
        say(f"warning: {note}", "yellow")
    if connect:
        _connect(plan)


def _connect(plan: "Plan") -> None:
    from steelyard.api.connect import connect

    found = connect(plan)
    for contact in found.contacts:
        say(f"{contact.name}: {contact.fault or '; '.join(contact.facts)}", "red" if contact.fault else "")
        for note in contact.notes:
            say(f"  {note}", "yellow")
    if failed := [contact.name for contact in found.contacts if contact.fault]:
        raise SteelyardError(f"no usable answer from {', '.join(failed)}.")
    run = f"A first run of {counted(found.samples, 'sample')}"
    if found.cost is None:
        say(f"{run} has an unknown cost: a model has no price, or the system reports no cost.")
    else:
        say(f"{run} would cost roughly ${found.cost:,.{2 if found.cost >= 0.1 else 4}f}.")


def schema() -> None:
    """Print the JSON Schema of a suite file, for editors."""
    from steelyard.api.start import suite_schema

    write_json(STANDARD_OUTPUT, suite_schema())


def self_test(
    suite: Annotated[
        Path | None, Option("--suite", metavar="SUITE", help="Exit 2 if this suite is disabled. It is not run.")
    ] = None,
    json: o.JsonOption = None,
) -> None:
    """Check this installation. It tries each assertion, the store and a tampered baseline; exit 1 on a fault."""

    from steelyard.api import self_test as api
    from steelyard.api.history import find_home

    if suite or any(o.HERE.glob("steelyard.y*ml")):
        find_home(suite or o.HERE)
    trials = api.self_test()
    wrong = [trial for trial in trials if not trial.ok]
    counts = {"passed": len(trials) - len(wrong), "failed": len(wrong)}
    if not write_json(json, {"format": 1, "ok": not wrong, **counts, "trials": list(map(asdict, trials))}):
        for trial in wrong:
            say(f"{trial.name}: {trial.detail}", "red")
        if wrong:
            say(f"{len(wrong)} of {len(trials)} trials went wrong. Do not trust this installation.", "bold red")
        else:
            say(f"All {len(trials)} trials passed: assertions, the store, the gate, an edited baseline.", "green")
    raise Exit(1 if wrong else 0)
