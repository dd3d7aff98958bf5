"""Results of real runs on recorded outputs, for tests of the reports."""

import io

import steelyard
from steelyard.api.result import report_data
from steelyard.reports.terminal.summary import summary_lines


def recorded(project, answers, *, accept=False, **options):
    """`answers` holds each case's output: text, or the fields of one."""
    rows = [{"id": id, **(each if isinstance(each, dict) else {"output": each})} for id, each in answers.items()]
    result = steelyard.run(project.folder, outputs=project.jsonl("outputs.jsonl", rows), **options)
    if accept:
        steelyard.accept(result, by="tester", reason="looks right")
    return result


def in_full(result):
    """What `show` prints."""
    return "\n".join(line.text for line in summary_lines(report_data(result), everything=True))


def written(writer, result):
    file = io.StringIO(newline="")
    writer(report_data(result), file)
    return file.getvalue()


def holds(document, sample):
    """A later release may add fields, and must keep all that there were."""
    if isinstance(sample, dict):
        return all(key in document and holds(document[key], value) for key, value in sample.items())
    if isinstance(sample, list):
        return len(document) == len(sample) and all(map(holds, document, sample))
    return document == sample
