"""A local site over the store. It only reads, and it reads afresh for each page."""

import asyncio
import io
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import chain

from aiohttp import web

from steelyard import loopback
from steelyard.api.history import accepted_runs, comparison_of, stored_result
from steelyard.api.result import Result, report_data
from steelyard.baselines.file import read_baseline
from steelyard.config.home import Home
from steelyard.config.suite_file import SuiteLike, load_home, refuse_if_disabled_now
from steelyard.core.errors import SteelyardError, suggest
from steelyard.core.run import Run
from steelyard.core.transcript import Transcript
from steelyard.core.words import for_suite
from steelyard.reports.html.page import sources
from steelyard.reports.html.run import write_html
from steelyard.reports.html.view import case_page, fault_page, runs_page
from steelyard.reports.run_table import RunTable
from steelyard.runner.tasks import wait_for
from steelyard.store.database import Database
from steelyard.store.events import read_events
from steelyard.store.runs import Runs

_MOST_CHECKS = 4

Query = Mapping[str, str]


class _AbsentError(SteelyardError):
    """The address names something that the store does not hold."""


def serve_view(suite: SuiteLike, port: int, ready: Callable[[str], None]) -> None:
    """Until it is interrupted. `ready` is told the first page's address."""
    home = load_home(suite)
    Database(home.folder).close()  # a store that cannot be opened is the command's error, not a page's
    pages = {"/": _runs, "/run": _run, "/compare": _compare, "/case": _case}
    routes = [_route(path, page, home) for path, page in pages.items()]
    wait_for(loopback.serve(routes, port, ready, command="steelyard view", sources=sources()))


def _route(path: str, page: Callable[[Home, Query], str], home: Home) -> web.RouteDef:
    def respond(query: Query) -> web.Response:
        try:
            refuse_if_disabled_now(home)
            status, text = 200, page(home, query)
        except SteelyardError as error:
            status = 404 if isinstance(error, _AbsentError) else 500
            text = fault_page(home.name, for_suite(str(error), home.argument()))
        return web.Response(status=status, text=text, content_type="text/html")

    async def handle(request: web.Request) -> web.Response:
        return await asyncio.to_thread(respond, request.query)  # a large report must not hold up the other tabs

    return web.get(path, handle)


def _runs(home: Home, _: Query) -> str:
    with Database(home.folder) as database:
        runs = Runs(database)
        history, others = runs.history(home.name), Counter(runs.count_by_suite())
        decided = any(run.hash and not run.experiment for run in history)
        latest = runs.document(runs.find("latest", home.name)) if decided else None
        table = RunTable.of(history, accepted_runs(database), _MOST_CHECKS)
    del others[home.name]
    baseline = None
    with suppress(SteelyardError):  # there may be none yet, and a merge conflict in it is no reason to hide the runs
        baseline = read_baseline(home.baseline).run.id
    return runs_page(home.name, table, latest, baseline, others)


def _run(home: Home, query: Query) -> str:
    run = _stored(home, query.get("id", ""))
    with Database(home.folder) as database:
        if run.id not in _concluded(Runs(database), home):
            raise _AbsentError(
                f"Run {run.id} has not finished, so it has no report. "
                "If it was stopped, carry on with `steelyard run --resume`."
            )
    return _report(stored_result(home, run.id))


def _concluded(runs: Runs, home: Home) -> set[str]:
    return {run.id for run in runs.history(home.name) if run.hash}


def _compare(home: Home, query: Query) -> str:
    before, after = (_stored(home, query.get(side, "")) for side in "ab")
    return _report(comparison_of(home, before.id, after.id), (before, after))


def _report(result: Result, compared: tuple[Run, Run] | None = None) -> str:
    page = io.StringIO()
    write_html(report_data(result), page, served=True, compared=compared)
    return page.getvalue()


def _stored(home: Home, run_id: str) -> Run:
    """Without its cases. An address names a run of this suite by its whole id, and never a file."""
    with Database(home.folder) as database:
        runs = Runs(database)
        if runs.has(run_id) and (run := runs.header(run_id)[1]).setup.suite == home.name:
            return run
    raise _AbsentError(f"Suite '{home.name}' has no stored run '{run_id}'. It may have been pruned.")


def _case(home: Home, query: Query) -> str:
    case_id = query.get("id", "")
    with Database(home.folder) as database:
        runs = Runs(database)
        stored = runs.case_history(home.name, case_id)
        history = ((run, Transcript(each.case.in_folder(home.folder), each.attempts)) for run, each in stored)
        pruned = sum(event["runs"] for event in read_events(database, "pruning") if event["suite"] == home.name)
        concluded = _concluded(runs, home)
        if first := next(history, None):
            return case_page(home.name, chain([first], history), concluded, pruned)
        newest = next((run.id for run in runs.history(home.name, 1)), None)
        ids = [case.id for case in runs.load(newest).measured if not case.holdout] if newest else []
    hint = suggest(case_id, ids) if ids and case_id not in ids else ""
    hint += " Its runs may have been pruned." * bool(pruned)
    raise _AbsentError(
        f"No stored run has answers to a case '{case_id}', leaving aside the holdout and experiments' variants. {hint}"
    )
