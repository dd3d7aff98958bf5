"""How often the gate with fixed repeats goes red on recorded LLM noise, beside two simpler rules.

The folder holds steady.txt, equal.txt, strong.txt, weak.txt and flaky.txt: one model each, a line a question, and on it
a 0 or 1 for each of at least six samples. Every trial is a suite of two checks with three repeats.
"""

import argparse
import math
import random
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

from steelyard.analysis.assess import assess
from steelyard.analysis.references import Reference, References
from steelyard.core.run import CaseRecord, Run, Sample
from steelyard.core.setup import CheckRecord, Setup

SETUP = Setup("trial", checks={"first": CheckRecord("contains"), "second": CheckRecord("contains")})
TAGS = {200: (60, 45, 35, 25, 20, 15), 25: (10, 8, 7)}
STATUS = {"0": "fail", "1": "pass"}


@dataclass(frozen=True)
class Scenario:
    """`models` answer the first check, before and now. The second is the flaky model's, with some cases broken."""

    cases: int = 200
    models: tuple[str, str] = ("steady", "steady")
    either_way: bool = False
    broken: int = 0
    only_in: str | None = None


SCENARIOS = {
    "unchanged, 200 cases": Scenario(),
    "unchanged, 25 cases": Scenario(cases=25),
    "an equally good model": Scenario(models=("steady", "equal"), either_way=True),
    "10 of 200 broken": Scenario(broken=10),
    "5 broken in a tag of 20": Scenario(broken=5, only_in="tag of 20"),
    "3 of 25 broken": Scenario(cases=25, broken=3),
    "a weaker model": Scenario(models=("strong", "weak")),
}


def two_runs(scenario, noise, chance):
    tags = [f"tag of {size}" for size in TAGS[scenario.cases] for _ in range(size)]
    models = chance.sample(scenario.models, 2) if scenario.either_way else scenario.models
    sound = []
    while not sound or len(sound) < scenario.broken:
        asked = dict(zip(chance.sample(range(len(noise["flaky"])), len(tags)), tags, strict=True))
        sound = [q for q, tag in asked.items() if set(noise["flaky"][q]) == {"1"} and scenario.only_in in (None, tag)]
    broken = chance.sample(sound, scenario.broken)

    before, now = [], []
    for question, tag in asked.items():
        columns = chance.sample(range(len(noise[models[0]][question])), 6)
        first = [noise[models[place // 3]][question][column] for place, column in enumerate(columns)]
        second = chance.sample(noise["flaky"][question], 6)
        if question in broken:
            second[3:] = "000"
        samples = tuple(Sample({"first": STATUS[a], "second": STATUS[b]}) for a, b in zip(first, second, strict=True))
        before.append(CaseRecord(str(question), "", samples[:3], (tag,)))
        now.append(CaseRecord(str(question), "", samples[3:], (tag,)))
    return Run("before", SETUP, tuple(before)), Run("now", SETUP, tuple(now))


def simpler_rules(before, now):
    """Whether a plain tolerance is red, and whether it still is with a paired t-test on top."""
    plain = tested = False
    for check in SETUP.checks:
        shares = ([fmean(s.verdicts[check] == "pass" for s in case.samples) for case in r.cases] for r in (before, now))
        drops = [old - new for old, new in zip(*shares, strict=True)]
        if fmean(drops) > SETUP.gate.tolerance + 1e-9:
            plain = True
            tested |= fmean(drops) * math.sqrt(len(drops)) > 1.96 * stdev(drops)
    return plain, tested


def trial(scenario, noise, chance):
    before, now = two_runs(scenario, noise, chance)
    references = [Reference(before)]
    red = assess(now, References(references)).decision == "regression"
    return *simpler_rules(before, now), red


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of noise files")
    parser.add_argument("--trials", type=int, default=600)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    noise = {file.stem: file.read_text(encoding="utf-8").split() for file in options.data.glob("*.txt")}
    print("| red in | plain tolerance | paired t-test | the gate |")
    print("| --- " * 4 + "|")
    for name, scenario in SCENARIOS.items():
        chance = random.Random(f"{name} {options.seed}")
        results = [trial(scenario, noise, chance) for _ in range(options.trials)]
        figures = " | ".join(f"{fmean(column):.1%}" for column in zip(*results, strict=True))
        print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
