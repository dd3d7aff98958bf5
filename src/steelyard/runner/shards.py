"""Putting shards together as the run that a single process would have stored, and refusing those that are stale."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from steelyard.baselines.git import current_commit
from steelyard.config.fingerprints import file_hashes, is_local_file
from steelyard.config.home import Home
from steelyard.config.plan import Plan
from steelyard.config.python_source import local_modules
from steelyard.config.suite_file import read_suite_file
from steelyard.core.case import Case
from steelyard.core.dependencies import CheckSources, differences, merged
from steelyard.core.errors import InputError, SteelyardError
from steelyard.core.hashes import digest
from steelyard.core.run import CaseRecord, HeldTo, ReplayTest, Run, RunWarning
from steelyard.core.secrets import Masker
from steelyard.core.words import some
from steelyard.datasets.rows import find_files
from steelyard.datasets.source import CaseSource
from steelyard.runner.resume import Request
from steelyard.runner.tool_names import ToolNames
from steelyard.store import rows
from steelyard.store.database import Database
from steelyard.store.recorder import Recorder, new_run_id
from steelyard.store.shards import CaseRows, Shard, shard_run_ids, stored_shard
from steelyard.systems.watching.dependencies import in_this_checkout, states_today


def latest_shards(database: Database, suite: str) -> list[Shard]:
    """The newest set. A shard starts a new set if it measured otherwise, or repeats a part that it did not carry on."""
    latest: dict[int, Shard] = {}
    for run_id in shard_run_ids(database, suite):
        shard = stored_shard(database, run_id)
        same_part = latest.get(_place(shard)[0])
        repeated = same_part is not None and same_part.name != _request(shard).copy_of
        if latest and (repeated or _differences(shard, next(iter(latest.values())))):
            latest = {}
        latest[_place(shard)[0]] = shard
    if not latest:
        raise SteelyardError(f"suite '{suite}' has no shards in its store. Name the shards' --json files.")
    return list(latest.values())


def common_baseline(shards: Sequence[Shard], *, named: bool) -> HeldTo:
    """What the shards were held to. They may differ only if `merge` has `named` a baseline of its own."""
    held = [shard.head.run.held_to or HeldTo() for shard in shards]
    baselines = {(each.file, each.ref) for each in held if each.file or each.ref}
    if len(baselines) > 1 and not named:
        raise SteelyardError(
            "these shards were held to different baselines. Name the right one with --baseline or --baseline-ref."
        )
    return HeldTo(*next(iter(baselines), (None, None)), required=any(each.required for each in held))


def common_tools(shards: Sequence[Shard]) -> ToolNames | None:
    found = [tools for shard in shards if (tools := _request(shard).tools)]
    return ToolNames.joined(found) if found else None


def merge_shards(database: Database, home: Home, shards: Sequence[Shard], held_to: HeldTo) -> Run:
    """Nothing is stored unless the shards are all the parts of one run of this checkout's suite."""
    shards = sorted(shards, key=_place)
    if (
        faults := list(_unfinished(shards))
        or list(_mismatched(shards))
        or [*_gaps(shards), *(list(_stale(shards[0], home)) or _other_files(shards, home))]
    ):
        raise SteelyardError("\n".join(["these shards cannot be merged.", *faults]))
    runs, request = [shard.head.run for shard in shards], _request(shards[0])
    workspace = {path: content for run in runs for path, content in run.setup.workspace.items()}
    dependencies = merged(run.setup.dependencies for run in runs)
    sources = CheckSources.merged(run.setup.check_sources for run in runs)
    header = Run(
        new_run_id(),
        replace(runs[0].setup, workspace=workspace, dependencies=dependencies, check_sources=sources),
        cases=(),
        scope=replace(runs[0].scope, shard=None),
        replay_test=ReplayTest.total([run.replay_test for run in runs]),
        started=min(run.started for run in runs),
        seconds=max(run.seconds or 0 for run in runs),
        commit=max((run.commit for run in runs if run.commit), default=None),  # dirty if any was
        label=next((run.label for run in runs if run.label), None),
        warnings=_kept_warnings(shards),
        held_to=held_to,
    )
    cases = ((rows.decode(CaseRecord, c.record), Case.model_validate(json.loads(c.content))) for c in _cases(shards))
    request = replace(request, options=request.options | {"shard": None})
    recorder = Recorder.begin(database, header, cases, Masker(), request.to_json())
    for case in _cases(shards):
        for sample in case.samples:
            recorder.add_row(case.id, *sample)
    return recorder.finish(header)


def _kept_warnings(shards: Sequence[Shard]) -> tuple[RunWarning, ...]:
    """Those that cannot be worked out again from the merged run. An older release's shard does not list its tools."""
    codes = ["unknown_outputs", "dataset_note", *([] if common_tools(shards) else ["unknown_tool"])]
    warnings = {each.message: each for shard in shards for each in shard.head.run.warnings if each.code in codes}
    return tuple(warnings.values())


def _cases(shards: Sequence[Shard]) -> Iterator[CaseRows]:
    """Each case of the suite, once. Of the shards that widened a sample to it, the first with its judges counts."""

    def checks_applied(case: CaseRows) -> int:
        return len({name.partition(".")[0] for name in rows.decode(rows.Figures, case.samples[0][1]).sample.verdicts})

    for versions in zip(*(shard.cases() for shard in shards), strict=True):
        ran = [case for case in versions if case.samples] or versions[:1]
        yield max(ran, key=checks_applied) if len(ran) > 1 else ran[0]


def _request(shard: Shard) -> Request:
    return Request.from_json(shard.head.request)


def _place(shard: Shard) -> tuple[int, int]:
    assert shard.head.run.scope.shard
    return shard.head.run.scope.shard


def _named(shard: Shard) -> str:
    return "shard {}/{} ({})".format(*_place(shard), shard.name)


def _unfinished(shards: Sequence[Shard]) -> Iterator[str]:
    for shard in shards:
        if why := shard.head.run.unfinished:
            yield f"{_named(shard)} is unfinished: {why}. Carry it on with `steelyard run --resume`."


def _mismatched(shards: Sequence[Shard]) -> Iterator[str]:
    for shard in shards[1:]:
        if parts := _differences(shard, shards[0]):
            advice = "Run every shard on the same checkout, with the same options."
            yield f"{_named(shard)} does not match {_named(shards[0])}: they differ in {some(parts, 8)}. {advice}"


def _differences(one: Shard, other: Shard) -> list[str]:
    ours, theirs = _conditions(one), _conditions(other)
    return [name for name in ours | theirs if ours.get(name) != theirs.get(name)]


def _conditions(shard: Shard) -> dict[str, Any]:
    """All that the shards of one run have in common, by the name that a message gives it."""
    run, request = shard.head.run, _request(shard)
    return {
        "the number of shards": _place(shard)[1],
        "the suite's name": run.setup.suite,
        "the git commit": _without_dirt(run.commit),
        "--split": run.scope.split,
        "--tag": run.scope.tags,
        "--case": run.scope.cases,
        "--sample": run.scope.sample,
        "the cases that --sample chose by the baseline": request.sampled,
        "--judge-sample": request.judged,
        "--only-failed": request.failed,
        "--repeats": request.options.get("repeats"),
        **request.state,
        **request.sources,
        **run.setup.masked_settings,
        "the order of the cases": request.order,
    }


def _gaps(shards: Sequence[Shard]) -> Iterator[str]:
    total = _place(shards[0])[1]
    names: dict[int, list[str]] = {index: [] for index in range(1, total + 1)}
    for shard in shards:
        names[_place(shard)[0]].append(shard.name)
    for index, given in names.items():
        if not given:
            yield f"shard {index}/{total} is missing. Run it, and name every shard's file or run."
        elif len(given) > 1:
            yield f"shard {index}/{total} is repeated: {' and '.join(given)}. Name one of them."


def _stale(shard: Shard, home: Home) -> Iterator[str]:
    """Results of other code or other cases must not pass for this checkout's."""
    run, advice = shard.head.run, "Run the shards again, or merge in the checkout that they ran on."
    theirs, ours = _without_dirt(run.commit), _without_dirt(current_commit(home.folder))
    if run.setup.suite != home.name:
        yield f"they are of the suite '{run.setup.suite}', not '{home.name}'. Name that one with --suite."
    elif theirs and ours and theirs != ours:
        yield f"they ran on commit {theirs[:12]}, and this checkout is at {ours[:12]}. {advice}"
    elif changed := changed_sources(home, _request(shard).sources):
        yield f"these files are not as the shards had them: {some(changed, 8)}. {advice}"


def _other_files(shards: Sequence[Shard], home: Home) -> Iterator[str]:
    """By what the system and the checks read. A file that is absent here may have been built by the shard's job."""
    for shard in shards:
        setup = shard.head.run.setup
        of_checks = setup.check_sources.files()
        read = setup.dependencies | {name: state for name, state in _request(shard).read.items() if name in of_checks}
        read = {name: state for name, state in read.items() if (home.folder / name).is_file()}
        here = in_this_checkout({name: read[name] for name in read.keys() - of_checks}, home.folder)
        here |= states_today({name: read[name] for name in read.keys() & of_checks}, home.folder)
        if changed := differences(read, here):
            yield f"these files are not as {_named(shard)} had them: {some(changed, 8)}. Run it again."


def _without_dirt(commit: str | None) -> str | None:
    """A shard's own result file is enough to make a checkout dirty."""
    return commit and commit.removesuffix("-dirty")


def with_sources(request: Request, plan: Plan) -> Request:
    """A shard's request, with what `merge` needs to see that it is of the same suite."""
    suite = plan.suite
    functions = {check.function for check in plan.checks if isinstance(check.function, str)}
    files = [
        *_plainly_named(plan.home),
        *(find_files(suite.cases, suite.folder) if isinstance(suite.cases, CaseSource) else ()),
        *plan.attached_files,
        *(file for name in suite.system.depends_on for file in suite.files_matching(name)),
        *(suite.system.form.files(suite.folder) if suite.system.form else ()),
        *(file for name in functions for file in local_modules(suite.folder, name)),
    ]
    return replace(request, sources=file_hashes(files, suite.folder), order=digest([case.id for case in plan.cases]))


def changed_sources(home: Home, measured: dict[str, str]) -> list[str]:
    """The files that are new or different here. One that is absent here may have been built by the shard's job."""
    files = [*_plainly_named(home), *(home.folder / name for name in measured if (home.folder / name).is_file())]
    return [name for name, content in file_hashes(files, home.folder).items() if measured.get(name) != content]


def _plainly_named(home: Home) -> Iterator[Path]:
    """The suite file, and the cases, prompts, schemas and programs that it names without a variable."""
    if home.file is None:
        return
    written = read_suite_file(home.file).data
    yield home.file
    with suppress(InputError, ValidationError):  # the cases are inline, or built, or behind a variable
        files = find_files(CaseSource.model_validate(written.get("cases")), home.folder)
        yield from filter(Path.is_file, files)
    words = _texts([written.get("system"), written.get("checks")])
    yield from (home.folder / word for word in words if is_local_file(home.folder, word))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        # What a file check looks at is the system's work, not its source.
        yield from _texts([item for key, item in value.items() if key not in ("file_exists", "file_hash")])
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
