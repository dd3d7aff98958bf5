from collections import Counter

import numpy as np
import pytest
from scipy.stats import binom, norm

from steelyard.stats.intervals import change_interval, rate_interval


@pytest.mark.parametrize(("passed", "cases"), [(0, 25), (1, 3), (20, 25), (25, 25), (180, 200)])
def test_one_repeat_gives_the_agresti_coull_interval(passed, cases):
    z = norm.ppf(0.975)
    centre = (passed + z**2 / 2) / (cases + z**2)
    margin = z * np.sqrt(centre * (1 - centre) / (cases + z**2))
    expected = (max(0, centre - margin), min(1, centre + margin))
    assert rate_interval({1.0: passed, 0.0: cases - passed}) == pytest.approx(expected)


def test_one_repeat_gives_the_bonett_price_interval_for_a_change():
    rose, fell = (3 + 1) / 42, (9 + 1) / 42
    margin = norm.ppf(0.975) * np.sqrt((rose + fell - (rose - fell) ** 2) / 42)
    assert change_interval({1.0: 3, -1.0: 9, 0.0: 28}) == pytest.approx((rose - fell - margin, rose - fell + margin))


@pytest.mark.parametrize("cases", [25, 200])
def test_coverage_holds_at_every_rate_with_one_repeat(cases):
    low, high = np.array([rate_interval({1.0: passed, 0.0: cases - passed}) for passed in range(cases + 1)]).T
    for rate in np.linspace(0.5, 0.999, 100):
        assert binom.pmf(np.arange(cases + 1), cases, rate)[(low <= rate) & (rate <= high)].sum() > 0.93


@pytest.mark.parametrize("rate", [0.5, 0.8, 0.95, 0.99])
@pytest.mark.parametrize("likeness", [0.1, 1, 50], ids=["cases differ", "mixed", "cases alike"])
def test_coverage_holds_on_25_cases_with_repeats(rate, likeness):
    random = np.random.default_rng(0)
    suites = random.binomial(3, random.beta(rate * likeness, (1 - rate) * likeness, (2000, 25))) / 3
    intervals = [rate_interval(Counter(shares)) for shares in suites.tolist()]
    assert np.mean([low <= rate <= high for low, high in intervals]) > 0.935
