"""Small suites, and ways to see what they did."""

from steelyard import Suite


def numbered(count, **fields):
    return [{"id": f"c{number}", "input": f"q{number}", **fields} for number in range(count)]


def suite_in(folder, **keys):
    """A suite built in code, of three cases and one repeat unless told otherwise."""
    return Suite(**{"cases": numbered(3), "checks": ["not_empty"], "repeats": 1, "folder": folder, **keys})


def outputs_of(result):
    return {each.case.id: each.attempts[0].output for each in result.transcripts()}


def counts(result, check):
    tally = result.checks[check]
    return tally.passed, tally.failed, tally.errors


def everything_stored(folder):
    """The bytes of every file under the folder's store."""
    return b"".join(path.read_bytes() for path in (folder / ".steelyard").rglob("*") if path.is_file())
