"""Suites as pytest tests.

A suite costs money, so none is collected unless it is asked for. Until then, nothing else of Steelyard is imported.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from steelyard.api.result import Result
    from steelyard.config.suite_file import SuiteLike

_Outcomes = dict[str, list[str]]
"""The status and the text of each test, by its name."""

_WAIT_SECONDS = 7 * 24 * 3600  # for the worker that runs the suite; if it dies, its lock is released


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("steelyard")
    group.addoption("--steelyard", action="store_true", help="Also run the Steelyard suites that pytest comes across.")
    group.addoption(
        "--steelyard-option",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="A keyword of steelyard.run, such as sample=50 or baseline_ref=origin/main.",
    )
    parser.addini("steelyard_suites", "Steelyard suite files to run with the other tests.", type="paths")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "steelyard: a check of a Steelyard suite")
    for path in config.getini("steelyard_suites"):
        if not path.is_file():
            raise pytest.UsageError(f"steelyard_suites names {path}, which is not a file.")
        if config.args_source == pytest.Config.ArgsSource.TESTPATHS:  # it may lie outside them
            config.args.append(str(path))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "SuiteFile | None":
    if file_path.suffix not in (".yaml", ".yml"):
        return None
    config = parent.config
    signs = (
        file_path.stem.split(".")[-1] == "steelyard",
        config.option.steelyard,
        parent.session.isinitpath(file_path),
    )
    # Any two will do. The name alone does not ask for a run, and another plugin's YAML file may be named too.
    if sum(signs) >= 2 or file_path.resolve() in [path.resolve() for path in config.getini("steelyard_suites")]:
        return SuiteFile.from_parent(parent, path=file_path)
    return None


@pytest.fixture
def steelyard_gate(pytestconfig: pytest.Config) -> Callable[..., "Result"]:
    """Runs a suite with the keywords of `steelyard.run`, and fails the test unless the exit code would be 0."""

    def gate(suite: "SuiteLike", **options: Any) -> "Result":
        from steelyard.api.run import run

        __tracebackhide__ = True
        result = run(suite, **_options(pytestconfig) | options)
        if result.exit_code:
            pytest.fail(str(result), pytrace=False)
        return result

    return gate


class SuiteFile(pytest.File):
    def collect(self) -> Iterator["CheckTest"]:
        from steelyard.api.run import read_options
        from steelyard.config.plan import make_plan
        from steelyard.core.errors import SteelyardError
        from steelyard.core.words import printable
        from steelyard.reports.junit import decision_name
        from steelyard.systems.forms import load_suite

        try:
            read_options(_options(self.config))
            checks = make_plan(load_suite(self.path)).checks.by_name
        except SteelyardError as error:
            raise self.CollectError(printable(str(error))) from None
        self.add_marker("steelyard")
        self.checks = [*checks, decision_name(checks)]
        for check in self.checks:
            yield CheckTest.from_parent(self, name=printable(check), suite=self, check=check)

    @cached_property
    def outcomes(self) -> _Outcomes:
        if not hasattr(self.config, "workerinput"):
            return self._run()
        import sqlite3

        from steelyard.core.hashes import short_digest

        # Under xdist the first worker runs the suite while the others wait. Their temporary folders share a parent.
        shared = Path(self.config.option.basetemp).with_name(f"steelyard-{short_digest(str(self.path))}.sqlite")
        with closing(sqlite3.connect(shared, timeout=_WAIT_SECONDS)) as database, database:
            database.execute("BEGIN EXCLUSIVE")
            database.execute("CREATE TABLE IF NOT EXISTS result (outcomes TEXT)")
            if stored := database.execute("SELECT outcomes FROM result").fetchone():
                return dict(json.loads(stored[0]))
            outcomes = self._run()
            database.execute("INSERT INTO result VALUES (?)", [json.dumps(outcomes)])
            return outcomes

    def _run(self) -> _Outcomes:
        from steelyard.api.result import report_data
        from steelyard.api.run import run
        from steelyard.core.errors import describe
        from steelyard.core.verdict import check_of
        from steelyard.core.words import printable
        from steelyard.reports.junit import is_red_as_a_whole, outcomes

        try:
            data = report_data(run(self.path, **_options(self.config)))
            found = outcomes(data)
        except Exception as error:  # kept like any outcome, or each test would pay for another attempt
            return {check: ["error", printable(describe(error))] for check in self.checks}
        *checks, decision = self.checks
        tests = {name: found[name] for name in self.checks}
        for name, outcome in found.items():  # a part has no test of its own, since only a run shows that it exists
            if name not in tests and outcome.is_red and not tests[check := check_of(name, checks)].is_red:
                tests[check] = outcome
        selected = {item.check for item in self.session.items if isinstance(item, CheckTest) and item.parent is self}
        if decision not in selected and is_red_as_a_whole(data):
            tests = {name: outcome if outcome.is_red else found[decision] for name, outcome in tests.items()}
        return {
            name: [one.status, one.message if one.status in ("skipped", "xfailed") else one.details]
            for name, one in tests.items()
        }


class CheckTest(pytest.Item):
    def __init__(self, *, suite: SuiteFile, check: str, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._suite = suite
        self.check = check

    def runtest(self) -> None:
        status, text = self._suite.outcomes[self.check]
        if status == "skipped":
            pytest.skip(text)
        if status == "xfailed":
            pytest.xfail(text)
        if status != "passed":
            pytest.fail(text, pytrace=False)
        self.add_report_section("call", "steelyard", text)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.path.name}: {self.name}"


def _options(config: pytest.Config) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, _, value in (text.partition("=") for text in config.option.steelyard_option):
        options[name] = [*options.get(name, ()), value] if name == "tags" else value
    return options
