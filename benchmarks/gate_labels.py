"""What the gate decides on a noisy classifier: when nothing changed, and when its rarest label collapsed."""

import argparse
import random
from collections import Counter
from itertools import product

from steelyard.analysis.assess import assess
from steelyard.analysis.references import Reference, References
from steelyard.core.run import CaseRecord, Run, Sample
from steelyard.core.setup import CheckRecord, Setup

SETUP = Setup("labels", checks={"c": CheckRecord("classification")})
SUITES = {"5 labels": [5, 15, 30, 60, 90], "12 labels": [3, 2, 4, 6, 8, 10, 12, 15, 20, 30, 40, 50]}
"""The cases of each label. The first label is the one that collapses."""
SLIPS = [0.0] * 7 + [0.1, 0.2, 0.5]
"""A case's chance of getting a wrong label, which makes 8% in all."""
CHANGES = {
    "unchanged": lambda number, given: given,
    "never given": lambda number, given: 4 if given == 0 else given,
    "given to 6 others": lambda number, given: 0 if number >= 194 else given,
}


def sample(right, given):
    status = "pass" if given == right else "fail"
    return Sample({"c": status, f"c.{right}.recall": status, f"c.{given}.precision": status})


def run_of(draw, cases, repeats, change):
    labels = sorted({right for right, _ in cases})

    def answer(right, slip):
        return draw.choice([label for label in labels if label != right]) if draw.random() < slip else right

    records = (
        CaseRecord(f"c{number}", "", tuple(sample(right, change(number, answer(right, slip))) for _ in range(repeats)))
        for number, (right, slip) in enumerate(cases)
    )
    return Run("run", SETUP, tuple(records))


def decision(draw, sizes, repeats, change):
    cases = [(label, draw.choice(SLIPS)) for label, size in enumerate(sizes) for _ in range(size)]
    before = run_of(draw, cases, repeats, CHANGES["unchanged"])
    found = assess(run_of(draw, cases, repeats, change), References([Reference(before)]))
    return "regression" if found.regressions else "inconclusive" if found.inconclusive else "pass"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100, help="of an unchanged classifier; a collapse gets a quarter")
    options, draw = parser.parse_args(), random.Random(1)
    for (name, sizes), repeats in product(SUITES.items(), (1, 3)):
        figures = []
        for what, change in CHANGES.items():
            trials = options.trials // (1 if what == "unchanged" else 4)
            found = Counter(decision(draw, sizes, repeats, change) for _ in range(trials))
            figures.append(f"{what} {found['regression'] / trials:.0%} / {found['inconclusive'] / trials:.0%}")
        print(f"{name} x {repeats}, red / inconclusive: {', '.join(figures)}", flush=True)


if __name__ == "__main__":
    main()
