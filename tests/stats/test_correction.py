from statistics import fmean

import numpy as np
import pytest

from steelyard.stats import correction
from steelyard.stats.correction import Item, peoples_change, peoples_rate, unpaired_change, with_strays_apart

CASES = 200


@pytest.fixture(autouse=True)
def _fewer_draws(monkeypatch):
    monkeypatch.setattr(correction, "_DRAWS", 1000)


def judged(random, rate, tpr, tnr):
    good = random.random(CASES) < rate
    return good, np.where(good, random.random(CASES) < tpr, random.random(CASES) > tnr)


def items(good, said, labelled):
    return [Item(str(n), 1, said[n], float(said[n]), float(good[n]) if labelled[n] else None) for n in range(CASES)]


@pytest.mark.parametrize("by_verdict", [False, True], ids=["chosen at random", "fails offered more often"])
def test_the_range_covers_peoples_rate_and_a_good_judge_narrows_it(by_verdict):
    random, covered, widths = np.random.default_rng(0), [], {}
    for quality in ((0.95, 0.95), (0.9, 0.6), (0.5, 0.5)):
        for _ in range(100):
            good, said = judged(random, random.uniform(0.3, 0.9), *quality)
            chance = np.where(said, 0.15, 0.5) if by_verdict else 0.25
            low, high = peoples_rate(items(good, said, random.random(CASES) < chance)).interval
            covered.append(low - 1e-9 <= good.mean() <= high + 1e-9)
            widths.setdefault(quality, []).append(high - low)
    assert fmean(covered) >= 0.92
    assert fmean(widths[0.95, 0.95]) < 0.7 * fmean(widths[0.5, 0.5])


def test_the_repeats_of_one_case_count_as_one_label():
    def run(repeats):
        values = [*[1.0] * 8, *[0.0] * 2, *[None] * 90]
        return [Item(str(n), 1 / repeats, True, 1, value) for n, value in enumerate(values) for _ in range(repeats)]

    assert peoples_rate(run(4)) == peoples_rate(run(1))


def test_with_every_pair_labelled_the_change_is_exact_and_its_noise_is_the_sign_test():
    pairs = [Item(str(n), 1, (True, True), 0, value) for n, value in enumerate([-1] * 6 + [1] + [0] * 13)]
    found = peoples_change(pairs)
    assert (found.mean, *found.interval) == pytest.approx((-0.25,) * 3)
    assert found.noise_p == pytest.approx(8 / 128, abs=0.02)


def test_runs_that_were_labelled_on_different_cases_give_a_change_too():
    random, covered = np.random.default_rng(1), []
    for _ in range(100):
        before, now = judged(random, 0.8, 0.9, 0.9), judged(random, 0.6, 0.9, 0.4)
        first = np.arange(CASES) < 60
        low, high = unpaired_change(items(*before, first), items(*now, first[::-1])).interval
        covered.append(low <= now[0].mean() - before[0].mean() <= high and high - low < 0.35)
    assert fmean(covered) >= 0.9


def test_labels_that_fit_only_the_outputs_that_stayed_say_nothing_of_the_others():
    run = [Item(str(n), 1, True, 1, 1.0 if n < 20 else None) for n in range(100)]
    assert peoples_rate(with_strays_apart(run, set())).interval[0] > 0.85
    assert peoples_rate(with_strays_apart(run, {str(n) for n in range(20, 40)})).interval[0] < 0.5
