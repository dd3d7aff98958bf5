"""How often a healthy, unchanged, noisy grader with ten groups prints a warning, in 200 seeded runs of each kind."""

import random
from collections import Counter

from steelyard.analysis.assess import assess
from steelyard.analysis.references import Reference, References
from steelyard.core.run import CaseRecord, Run, Sample, Usage
from steelyard.core.setup import Setup

RUNS, GROUPS, TOP = 200, 10, 3
# Cases in a group, repeats, and the chance that a case is marked a point off: one of these is drawn for each case.
KINDS = {
    "20 a group, 3 repeats, a fifth of them hard": (20, 3, [0.05, 0.05, 0.05, 0.05, 0.7]),
    "12 a group, 3 repeats": (12, 3, [0.2]),
    "30 a group, 1 repeat": (30, 1, [0.3]),
}


def make_cases(draw, size, chances):
    return [(draw.randint(0, TOP), draw.choice(chances)) for _ in range(GROUPS * size)]


def run_of(draw, cases, repeats):
    def mark(expected, chance):
        slip = draw.choice((-1, 1)) if draw.random() < chance else 0
        return Sample(score=min(TOP, max(0, expected + slip)))

    records = (
        CaseRecord(
            f"c{number}",
            "",
            tuple(mark(expected, chance) for _ in range(repeats)),
            group=f"g{number % GROUPS}",
            expected_score=expected,
            max_score=TOP,
        )
        for number, (expected, chance) in enumerate(cases)
    )
    return Run("run", Setup("grader"), tuple(records), system_usage=Usage(calls=1, models={"grader-1": 1}))


def printed(run, references):
    return {warning.code for warning in assess(run, References(references)).warnings if not warning.quiet}


def main():
    for kind, (size, repeats, chances) in KINDS.items():
        found = {"no baseline": [], "with a baseline": []}
        for seed in range(RUNS):
            cases = make_cases(draw := random.Random(seed), size, chances)
            before, now = (run_of(draw, cases, repeats) for _ in range(2))
            found["no baseline"].append(printed(before, []))
            found["with a baseline"].append(printed(now, [Reference(before)]))
        for when, runs in found.items():
            codes = Counter(code for codes in runs for code in codes)
            print(f"{kind}, {when}: {sum(map(bool, runs)) / RUNS:.1%} {dict(codes)}", flush=True)


if __name__ == "__main__":
    main()
