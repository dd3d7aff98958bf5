"""The unpaired test, against exact figures."""

from math import comb

import pytest

from steelyard.stats.unpaired import Cell, compare, gather, mix_p


def passes(size, failed):
    passed = size - failed
    return Cell(size, passed, passed, passed, 0 if failed else 1, 1 if passed else 0)


@pytest.mark.parametrize(("before", "now"), [(1000, 5), (400, 20), (100, 100), (20, 300), (3200, 400)])
def test_a_small_p_is_near_the_exact_one_and_never_much_below_it(before, now):
    for failed in (1, 2, 4, 8, 16, 40):
        for here in range(max(1, failed - before), min(failed, now) + 1):
            ways = sum(comb(now, each) * comb(before, failed - each) for each in range(here, failed + 1))
            exact = ways / comb(before + now, failed)
            p = compare([(passes(before, failed - here), passes(now, here))]).p_fall
            if p < 0.003 and exact > 1e-7:
                assert exact <= 1.5 * p
            if exact < 1e-9:
                assert p < 0.001


def test_a_user_who_fails_in_every_stratum_is_one_piece_of_evidence():
    rows = [(float(user > 0), stratum, user) for stratum in range(10) for user in range(30)]
    cells, overlap = gather(*zip(*rows, strict=True))
    strata = [(passes(200, 0), cell) for cell in cells.values()]
    assert overlap.factor == pytest.approx(10)
    assert compare(strata).p_fall < 1e-5 and compare(strata, overlap.factor).p_fall > 0.05


def test_the_mix_is_tested_by_chi_squared():
    assert mix_p([(50, 30), (30, 40), (20, 30)]) == pytest.approx(0.0148, abs=0.001)
    assert mix_p([(50, 50), (1, 0), (0, 1)]) == 1
