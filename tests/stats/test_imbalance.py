import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from steelyard.stats.imbalance import excess_p, lead_p


@given(st.integers(0, 3000), st.integers(1, 3000), st.floats(0.01, 0.99))
def test_an_excess_agrees_with_the_binomial_tail(count, rest, share):
    assert excess_p(count, rest, share) == pytest.approx(stats.binom.sf(count - 1, count + rest, share), abs=1e-9)


def test_a_lead_agrees_with_the_chi_square_test():
    both_sides = stats.chi2_contingency([[72, 8], [14, 6]], correction=False).pvalue
    assert lead_p(0.9, 80, 0.7, 20) == pytest.approx(both_sides / 2)
    assert lead_p(1, 80, 1, 20) == 1
