"""A result as a list of tests, for JUnit XML and pytest: some are red exactly when the exit code is not 0."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, TextIO
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from steelyard.analysis.document import CheckResult, errors_of, people_of, rate_of
from steelyard.core.personal import mask_customer
from steelyard.core.setup import CheckRecord
from steelyard.core.words import listing, one_line, printable
from steelyard.reports import sentences
from steelyard.reports.data import ReportData
from steelyard.reports.failures import Failure, first_failures, texts_of
from steelyard.reports.terminal.summary import summary_lines

Status = Literal["passed", "failed", "error", "skipped", "xfailed"]
"""`xfailed` is a check that passed nothing, without making the build red."""
Cause = tuple[Status, str, list[str]]

_BY_EXIT_CODE: dict[int, Status] = {0: "passed", 1: "failed", 3: "error"}
_ELEMENTS = {"failed": "failure", "error": "error", "skipped": "skipped", "xfailed": "skipped"}
_FAILURES_READ = 100
_FAILURES_A_CHECK = 5


@dataclass(frozen=True)
class Outcome:
    """Its texts are printable."""

    status: Status
    message: str
    details: str

    @property
    def is_red(self) -> bool:
        return self.status in ("failed", "error")


def decision_name(checks: Collection[str]) -> str:
    """The name of the test that stands for the whole run, where no check has taken it."""
    name = "decision"
    while name in checks:
        name += "_"
    return name


def outcomes(data: ReportData) -> dict[str, Outcome]:
    """One for each check by its name, then the decision, which also covers scores, cost and the run's validity."""
    document = data.document
    failures = first_failures(data, _FAILURES_READ) if document.exit_code else []
    causes = _causes(data)
    found = {name: _of_check(data, name, causes[name], failures) for name in document.checks}
    summary = "\n".join(printable(line.text) for line in summary_lines(data, published=True))
    decision = Outcome(_BY_EXIT_CODE[document.exit_code], one_line(document.summary, 1000), summary)
    return found | {decision_name(document.checks): decision}


def _of_check(data: ReportData, name: str, causes: list[Cause], failures: list[Failure]) -> Outcome:
    document, check = data.document, data.document.checks[name]
    causes = [] if check.advisory else causes
    status: Status
    if causes:
        status, message, _ = causes[0]
    elif document.decision == "invalid":
        status, message = "skipped", "The run is invalid, so this rate cannot be believed."
    elif not check.cases:
        status, message = "skipped", "It neither passed nor failed on any case."
    elif _passed_nothing(check, data.run.checks[name]):
        status, message = "xfailed", f"{_figures(check)} Neither a baseline nor a floor makes that a failure."
    else:
        status, message = "passed", _figures(check)
    lines = [text + (f" Cases: {listing(cases, 20)}." if cases else "") for _, text, cases in causes]
    if not causes:
        lines += [each.explanation for each in document.inconclusive if each.check == name]
    lines = [one_line(line, 2000) for line in (*lines, _figures(check))]
    for failure in [each for each in failures if causes and each.check == name][:_FAILURES_A_CHECK]:
        lines += ["", one_line(f"{failure.case.id}: {failure.reason}", 500)]
        lines += [f"  {line}" for line in sentences.labelled(mask_customer(texts_of(failure)), 500)]
    return Outcome(status, one_line(message, 1000), "\n".join(lines))


def _passed_nothing(check: CheckResult, record: CheckRecord) -> bool:
    if check.rate is not None:
        return not check.passed
    return check.mean == 0 and not record.mean_rules.lower_is_better


def is_red_as_a_whole(data: ReportData) -> bool:
    """Whether the run is invalid, or red for a reason that no check's test shows, such as the system's errors."""
    document, causes = data.document, _causes(data)
    if not document.exit_code:
        return False
    return document.decision == "invalid" or not causes or not causes.keys() <= document.checks.keys()


def _causes(data: ReportData) -> defaultdict[str | None, list[Cause]]:
    """What about each check makes the build red, with the cases concerned."""
    document = data.document
    causes: defaultdict[str | None, list[Cause]] = defaultdict(list)
    owners = {of(name, document.checks): name for name in document.checks for of in (errors_of, rate_of, people_of)}
    unsure = document.inconclusive if data.run.setup.gate.on_inconclusive == "fail" else []
    for difference in (*document.regressions, *unsure):
        causes[owners.get(difference.check, difference.check)].append(
            ("failed", difference.explanation, difference.broke)
        )
    for obstacle in document.obstacles:
        status: Status = "failed" if obstacle.decision == "failed" else "error"
        causes[obstacle.check].append((status, obstacle.message, obstacle.cases))
    return causes


def _figures(check: CheckResult) -> str:
    figure = sentences.figure(check)
    return f"{figure[0].upper()}{figure[1:]}." + " Advisory." * check.advisory


def write_junit(data: ReportData, file: TextIO) -> None:
    document, tests = data.document, outcomes(data)
    name, statuses = printable(document.suite), Counter(test.status for test in tests.values())
    counts = {"tests": len(tests), "failures": statuses["failed"], "errors": statuses["error"]}
    totals = {key: str(count) for key, count in counts.items()} | {"time": f"{document.seconds or 0:.3f}"}
    skipped = statuses["skipped"] + statuses["xfailed"]
    root = Element("testsuites", totals, name="steelyard")
    suite = SubElement(root, "testsuite", totals, name=name, skipped=str(skipped))
    properties = SubElement(suite, "properties")
    for key in ("decision", "exit_code", "run_id", "hash"):
        SubElement(properties, "property", name=key, value=str(getattr(document, key)))
    for check, test in tests.items():
        case = SubElement(suite, "testcase", classname=name, name=printable(check), time="0")
        details = mask_customer(test.details)  # CI shows them on the pull request
        if test.status == "passed":
            SubElement(case, "system-out").text = details
        else:
            SubElement(case, _ELEMENTS[test.status], message=test.message).text = details
    indent(root)
    file.write(f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n')
