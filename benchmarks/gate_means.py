"""How often the gate is red on a measure: when nothing changed, and beside a paired t-test when the mean fell."""

import argparse
from itertools import product

import numpy as np
from scipy.stats import ttest_rel

from steelyard.analysis.assess import assess
from steelyard.analysis.references import Reference, References
from steelyard.core.run import CaseRecord, Run, Sample
from steelyard.core.setup import CheckRecord, MeanRules, Setup
from steelyard.stats.significance import ACROSS_CASES

# With no tolerance, only the tests stand between noise and a red build.
SETUP = Setup("means", checks={"m": CheckRecord("python", deterministic=False, mean_rules=MeanRules(tolerance=0))})
NOISE = {
    "skewed": lambda random, shape: random.lognormal(0, 1.5, shape),
    "mostly zero": lambda random, shape: random.exponential(1, shape) * (random.random(shape) < 0.1),
    "heavy-tailed": lambda random, shape: random.standard_t(1.5, shape),
}


def run_of(values, tags):
    """`values` has a row for each case and a column for each repeat."""
    cases = (
        CaseRecord(
            f"c{number}",
            "",
            tuple(Sample({"m": "measured"}, values={"m": value}) for value in row),
            (f"tag{number % tags}",) if tags else (),
        )
        for number, row in enumerate(values.tolist())
    )
    return Run("run", SETUP, tuple(cases))


def is_red(before, now, tags):
    return assess(run_of(now, tags), References([Reference(run_of(before, tags))])).decision == "regression"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--tags", type=int, default=0)
    options = parser.parse_args()
    random = np.random.default_rng(1)
    for cases, repeats in product((25, 200), (1, 3)):
        shape, figures = (2, cases, repeats), []
        for name, draw in NOISE.items():
            trials = (draw(random, shape) * random.lognormal(0, 0.5, (cases, 1)) for _ in range(options.trials))
            figures.append(f"{name} {np.mean([is_red(*pair, options.tags) for pair in trials]):.1%}")
        shift = 2.5 * np.sqrt(2 / (cases * repeats))  # in standard errors, so that neither test is sure to see it
        caught = []
        for _ in range(options.trials):
            before, now = random.normal(0, 1, shape) + random.normal(10, 2, (cases, 1))
            p = ttest_rel(before.mean(axis=1), now.mean(axis=1) - shift, alternative="greater").pvalue
            caught.append((is_red(before, now - shift, options.tags), p <= ACROSS_CASES))
        gate, t_test = np.mean(caught, axis=0)
        print(f"{cases} cases x {repeats}: unchanged {', '.join(figures)}; shifted {gate:.1%}, t-test {t_test:.1%}")


if __name__ == "__main__":
    main()
