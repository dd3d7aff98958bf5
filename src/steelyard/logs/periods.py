"""Days and weeks of a log. They are in UTC, a week starts on Monday, and each is named by its first day."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from statistics import median

from steelyard.analysis.traffic.result import Per
from steelyard.core.errors import SteelyardError
from steelyard.logs.row import read_time

_DAYS = {"day": 1, "week": 7}
_MOST_EMPTY = 31
"""A longer gap is listed only in part: one row with a wrong date must not make thousands of empty periods."""


def period_of(time: datetime, per: Per) -> str:
    day = time.astimezone(UTC).date()
    return (day - timedelta(day.weekday() if per == "week" else 0)).isoformat()


def period_named(written: str | date, option: str, per: Per) -> str:
    """The period that holds a date or a time that a user gave."""
    if (time := datetime.now(UTC) if written == "now" else read_time(str(written))) is None:
        raise SteelyardError(f"{option} takes a date such as 2025-03-31, or `now`; not '{written}'.")
    return period_of(time, per)


def with_gaps(names: list[str], until: str | None, per: Per) -> list[str]:
    """List these periods, and the empty ones between them and before the period `until`."""
    listed = []
    for name, following in zip(names, [*names[1:], until], strict=True):
        listed.append(name)
        if following:
            end = date.fromisoformat(following)
            missing = min((end - date.fromisoformat(name)).days // _DAYS[per] - 1, _MOST_EMPTY)
            listed += [(end - timedelta(back * _DAYS[per])).isoformat() for back in range(missing, 0, -1)]
    return listed


def unfinished(names: list[str], spans: Mapping[str, tuple[int, float, float]], per: Per) -> set[str]:
    """Find the periods that have not ended, and the last one if its rows start later or stop earlier than is usual.

    `spans` has the number of rows and the times of the first and the last, for the periods that are not empty.
    """
    length, today = _DAYS[per] * 86400, period_of(datetime.now(UTC), per)
    found = {name for name in names if name >= today}
    silences = []
    for name, (_, first, last) in spans.items():
        start = datetime.fromisoformat(name).replace(tzinfo=UTC).timestamp()
        silences.append(((first - start) / length, 1 - (last - start) / length))
    name, rows = list(spans)[-1], median([rows for rows, *_ in spans.values()][:-1] or [1])
    if name == names[-1] and silences[:-1]:
        longer = max(side[-1] - median(side[:-1]) for side in zip(*silences, strict=True))
        if longer > max(1 / 8, 7 / rows):  # where rows are few, a long silence is no sign of anything
            found.add(name)
    return found
