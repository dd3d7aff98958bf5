"""Commands that make a run and gate it."""

from pathlib import Path
from typing import Annotated, Literal, cast

from typer import Argument, BadParameter, Exit, Option

from steelyard.cli import options as o
from steelyard.cli.console import complain, progress_bar
from steelyard.cli.destinations import Destinations

_SHARDS = "Each shard's --json file, or its run's id. Default: the latest set in the store."


def _repeats(text: str) -> int | str:
    if text != "auto" and not (text.isdecimal() and int(text) > 0):
        raise BadParameter(f"write a whole number from 1, or auto, not {text!r}.")
    return text if text == "auto" else int(text)


@o.with_reports()
@o.with_baseline_options
def run(
    suite: o.SuiteArgument = o.HERE,
    outputs: Annotated[Path | None, Option(metavar="FILE", help="Check recorded outputs; call no system.")] = None,
    repeats: Annotated[
        str | None, Option(metavar="N|auto", parser=_repeats, help="How often to run each case.")
    ] = None,
    sample: Annotated[int | None, Option(metavar="N", min=1, help="About N cases, covering every tag.")] = None,
    judge_sample: Annotated[
        int | None, Option(metavar="N", min=1, help="Paid judges see about N cases; code checks see all.")
    ] = None,
    tags: Annotated[
        list[str] | None, Option("--tag", metavar="TAG", help="Only cases with this tag; may be repeated.")
    ] = None,
    cases: Annotated[
        list[str] | None, Option("--case", metavar="ID", help="Only the case with this id; may be repeated.")
    ] = None,
    label: Annotated[str | None, Option(metavar="TEXT", help="A name to know this run by.")] = None,
    split: Annotated[Literal["dev", "holdout", "all"], Option(help="Which cases to run.")] = "dev",
    only_failed: Annotated[bool, Option("--only-failed", help="Only cases that failed in the latest run.")] = False,
    early_stop: Annotated[bool, Option("--early-stop", help="Take further repeats only where they matter.")] = False,
    max_cost: Annotated[float | None, Option(metavar="USD", min=0, help="Stop once this much is spent.")] = None,
    batch: Annotated[bool, Option("--batch", help="Call models in batches: half the price, up to a day each.")] = False,
    concurrency: o.ConcurrencyOption = None,
    no_cache: o.NoCacheOption = False,
    regrade: Annotated[bool, Option("--regrade", help="Grade the cached answers again; call no system.")] = False,
    resume: Annotated[bool, Option("--resume", help="Carry on the latest unfinished run.")] = False,
    retry_errors: Annotated[bool, Option("--retry-errors", help="Redo only the latest run's errors.")] = False,
    settle: Annotated[bool, Option("--settle", help="Take more samples for the latest run.")] = False,
    shard: Annotated[str | None, Option(metavar="I/N", help="Run one of N parts, for `merge`.")] = None,
    executor: Annotated[Literal["local", "ray"], Option(help="Where the system runs.")] = "local",
    *,
    gate: o.BaselineOptions,
    to: Destinations,
) -> None:
    """Run the cases, check the answers, and gate on the baseline."""
    from steelyard.api.gate import BaselineAbsentError
    from steelyard.api.run import run as run_suite

    to.check(suite, outputs, gate["baseline"])
    try:
        with progress_bar() as progress:
            result = run_suite(
                suite,
                progress=progress,
                outputs=outputs,
                repeats=cast("int | Literal['auto'] | None", repeats),  # as `_repeats` read it
                sample=sample,
                judge_sample=judge_sample,
                tags=tags or [],
                cases=cases or [],
                label=label or None,
                split=split,
                only_failed=only_failed,
                early_stop=early_stop,
                max_cost=max_cost,
                batch=batch,
                concurrency=concurrency,
                cache=not no_cache,
                regrade=regrade,
                resume=resume,
                retry_errors=retry_errors,
                settle=settle,
                shard=shard,
                executor=executor,
                **gate,
            )
    except KeyboardInterrupt:
        complain(
            o.suggesting("Interrupted. What had finished is stored; carry on with `steelyard run --resume`.", suite)
        )
        raise Exit(130) from None
    except BaselineAbsentError as absent:
        if absent.result.scope.shard:  # the first baseline is made from these files
            to.write_shard(absent.result)
        raise
    to.present(result, as_shard=bool(result.scope.shard))
    raise Exit(result.exit_code)


@o.with_reports()
@o.with_baseline_options
def merge(
    shards: Annotated[list[str] | None, Argument(metavar="FILE_OR_RUN", help=_SHARDS, show_default=False)] = None,
    suite: o.SuiteOption = o.HERE,
    *,
    gate: o.BaselineOptions,
    to: Destinations,
) -> None:
    """Join the parts of `run --shard` into one run, and gate it."""
    from steelyard.api.merge import merge as merge_shards

    to.check(suite, gate["baseline"], *map(Path, shards or ()))
    result = merge_shards(shards or (), suite=suite, **gate)
    to.present(result)
    raise Exit(result.exit_code)


@o.with_reports()
@o.with_baseline_options
def lab_run(
    outputs: Annotated[Path, Option(metavar="FILE", help="The evidence: JSONL, an output a line.")],
    suite: o.SuiteArgument = o.HERE,
    workspace: Annotated[
        Path | None, Option(metavar="DIR", help="Where file checks look, in place of the suite's `workspace`.")
    ] = None,
    *,
    gate: o.BaselineOptions,
    to: Destinations,
) -> None:
    """Judge recorded evidence by assertions alone, and gate it."""
    from steelyard.cli.audit_hook import drop_from_import_path, install_audit_hook

    folder = suite if suite.is_dir() else suite.parent
    drop_from_import_path(folder)

    from steelyard.api.lab import Lab

    lab = Lab.open(suite, workspace, outputs=outputs, **gate)
    install_audit_hook(folder)
    to.check(None, *lab.files_read())  # given the suite, it would read its `.env`
    result = lab.judge()
    to.present(result)
    raise Exit(result.exit_code)
