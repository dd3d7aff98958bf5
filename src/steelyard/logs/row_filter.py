"""Choosing a log's rows by what a column holds."""

import operator
import re
from contextlib import suppress

from steelyard.core.case import as_text
from steelyard.core.errors import SteelyardError
from steelyard.datasets.table import Row
from steelyard.logs.columns import ABSENT, value_at

_SIGNS = {"!=": operator.ne, "<=": operator.le, ">=": operator.ge, "=": operator.eq, "<": operator.lt, ">": operator.gt}
_CONDITION = re.compile(rf"(.+?)({'|'.join(_SIGNS)})=?(.*)", re.DOTALL)
_EITHER_WAY = re.compile(r"-?[1-9]\d{0,2},\d{3}")


def _number(text: str) -> float:
    """Many spreadsheets save 2.5 as 2,5."""
    return float(text if _EITHER_WAY.fullmatch(text) else text.replace(",", "."))


class RowFilter:
    """One condition, such as `feedback=down` or `rating<3`."""

    def __init__(self, written: str) -> None:
        if not (parts := _CONDITION.fullmatch(written)):
            raise SteelyardError(f"--where takes a condition such as feedback=down or 'rating<3', not '{written}'.")
        self.column, sign, self._wanted = map(str.strip, parts.groups())
        self._compare, self._orders = _SIGNS[sign], sign[0] in "<>"
        self.met_column = False

    def holds(self, row: Row) -> bool:
        value = value_at(row.fields, self.column)
        self.met_column |= value is not ABSENT
        found = "" if value is None or value is ABSENT else as_text(value).strip()
        if self._orders and _EITHER_WAY.fullmatch(found):
            raise ValueError(
                f"--where cannot tell if the comma in {found} marks decimals. Write `{self.column}` without it."
            )
        with suppress(ValueError):
            return bool(self._compare(*map(_number, (found, self._wanted))))
        if self._orders and (not found or self._wanted.lstrip("-").replace(".", "").isdigit()):
            return False  # a row with no rating has no low one
        return bool(self._compare(found.casefold(), self._wanted.casefold()))
