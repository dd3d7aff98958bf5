from pathlib import Path

import pytest

from steelyard.datasets.table import Row
from steelyard.logs.row_filter import RowFilter


def is_low(rating):
    return RowFilter("rating<3").holds(Row(Path("log.csv"), 2, {"rating": rating}))


def test_a_decimal_comma_is_read_unless_it_may_mark_thousands():
    assert [is_low(rating) for rating in ("2,5", "0,125", "10,5", "n/a")] == [True, True, False, False]
    with pytest.raises(ValueError, match="comma in 1,250"):
        is_low("1,250")
