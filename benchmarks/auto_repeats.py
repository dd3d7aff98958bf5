"""How often `repeats: auto` turns red, what it costs and which cases it names, beside three fixed repeats.

FOLDER holds a file for each model (steady, equal, strong, weak, flaky, hot, agent): a line a question, and on it a 0
or 1 for each recorded sample. A question's chance of passing is drawn from what those samples allow, so it can be asked
any number of times. The real schedule and gate are run, in memory. With no folder, only the made-up rows are run.
"""

import argparse
import random
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, pvariance

from steelyard.analysis.assess import assess
from steelyard.analysis.references import Reference, References
from steelyard.core.case import Case
from steelyard.core.run import CaseRecord, Run, Sample
from steelyard.core.setup import CheckRecord, Setup
from steelyard.runner.depth import Depth
from steelyard.runner.schedule import AutoRepeats, FixedRepeats, Schedule

LARGE, SMALL, MANY = (60, 45, 35, 25, 20, 15), (10, 8, 7), (7,) * 20 + (6,) * 10
QUESTIONS = 800


@dataclass(frozen=True)
class Scenario:
    """`models` answer the first check, before and now. `second` answers the other, on which cases are broken."""

    tags: tuple[int, ...] = LARGE
    models: tuple[str, str] = ("steady", "steady")
    second: str = "flaky"
    broken: int = 0
    fixed: int = 0
    in_tag: int | None = None
    now_passes: float = 0
    made_up: tuple[float, float] | None = None
    """In place of recorded noise: ten checks that fail together, with chances from this beta distribution."""


SCENARIOS = {
    "unchanged, 200 cases": Scenario(),
    "unchanged, 25 cases": Scenario(SMALL),
    "unchanged, 10 cases of a hot model": Scenario((5, 5), second="hot"),
    "unchanged, a hot model": Scenario(second="hot"),
    "unchanged, an agent, 25 cases": Scenario(SMALL, second="agent"),
    "an equally good model": Scenario(models=("steady", "equal")),
    "1 of 25 broken": Scenario(SMALL, broken=1),
    "2 broken in a tag of 20": Scenario(broken=2, in_tag=4),
    "6 of 200 broken": Scenario(broken=6),
    "3 of 25 broken, and 1 fixed": Scenario(SMALL, broken=3, fixed=1),
    "2 broken in a tag of 20, and 2 fixed": Scenario(broken=2, fixed=2, in_tag=4),
    "20 of 200 now pass half the time": Scenario(broken=20, now_passes=0.5),
    "a weaker model": Scenario(models=("strong", "weak")),
    "unchanged, 10 checks, 30 tags": Scenario(MANY, made_up=(0.6, 0.15)),
    "unchanged, 10 noisy checks, 30 tags": Scenario(MANY, made_up=(2, 1)),
}


class Model:
    """Each question's recorded passes, with a beta prior fitted to them by moments."""

    def __init__(self, path):
        lines = path.read_text().split()
        self.samples = size = len(lines[0])
        self.passes = [lines[question % len(lines)].count("1") for question in range(QUESTIONS)]
        mean = fmean(self.passes) / size
        weight = (size - 1) / (pvariance(self.passes) / (size * mean * (1 - mean)) - 1) - 1
        self.prior = mean * weight, (1 - mean) * weight

    def chance(self, chance, question):
        passes = self.passes[question]
        return chance.betavariate(self.prior[0] + passes, self.prior[1] + self.samples - passes)


def draw(chance, models, scenario, tags):
    """Each case's chances on each check, before and now, and the cases that were broken."""
    if scenario.made_up:
        shared = [chance.betavariate(*scenario.made_up) for _ in tags]
        rows = [
            [own if chance.random() < 0.7 else chance.betavariate(*scenario.made_up) for _ in range(10)]
            for own in shared
        ]
        return rows, rows, []
    old, new = (models[name] for name in scenario.models)
    if "equal" in scenario.models and chance.random() < 0.5:
        old, new = new, old
    second, sound, failing = models[scenario.second], None, []
    while sound is None or len(sound) < scenario.broken or len(failing) < scenario.fixed:
        questions = chance.sample(range(QUESTIONS), len(tags))
        always = (place for place, question in enumerate(questions) if second.passes[question] == second.samples)
        sound = [place for place in always if scenario.in_tag in (None, tags[place])]
        failing = [n for n, q in enumerate(questions) if not second.passes[q] and tags[n] != scenario.in_tag]
    before = [[old.chance(chance, question), second.chance(chance, question)] for question in questions]
    now = [[row[0] if old is new else new.chance(chance, q), row[1]] for row, q in zip(before, questions, strict=True)]
    broken = chance.sample(sound, scenario.broken)
    for place in broken:
        now[place][1] = scenario.now_passes
    for place in chance.sample(failing, scenario.fixed):
        now[place][1] = 1
    return before, now, broken


def take_samples(chance, cases, chances, references, repeats, *, together):
    """The run that the schedule would take. With `together`, one answer's checks mostly pass or fail as one."""
    names = [f"check{place}" for place in range(len(chances[0]))]
    setup = Setup("trial", checks=dict.fromkeys(names, CheckRecord("contains")))
    setup = replace(setup, max_repeats=16 if repeats == "auto" else None)
    samples = {case.id: [] for case in cases}
    hashes = {case.id: case.content_hash() for case in cases}

    def so_far():
        records = (CaseRecord(c.id, hashes[c.id], tuple(samples[c.id]), tuple(c.tags)) for c in cases)
        return Run("run", setup, tuple(records))

    schedule = Schedule(list(cases), lambda _: repeats, references, so_far)
    for jobs in schedule.jobs(AutoRepeats(Depth(1, 16)) if repeats == "auto" else FixedRepeats()):
        for case, _ in jobs:
            luck = chance.random()
            lucks = (luck if together and chance.random() < 0.8 else chance.random() for _ in names)
            said = (
                "pass" if each < passes else "fail" for each, passes in zip(lucks, chances[int(case.id)], strict=True)
            )
            samples[case.id].append(Sample(dict(zip(names, said, strict=True))))
    return so_far()


def trial(chance, models, scenario, repeats):
    tags = [tag for tag, size in enumerate(scenario.tags) for _ in range(size)]
    cases = [Case(id=str(place), input="", tags=[f"tag{tag}"]) for place, tag in enumerate(tags)]
    before, now, broken = draw(chance, models, scenario, tags)
    together = bool(scenario.made_up)
    baseline = [Reference(take_samples(chance, cases, before, [], repeats, together=together))]
    document = assess(take_samples(chance, cases, now, baseline, repeats, together=together), References(baseline))
    named = {int(case) for difference in document.regressions for case in difference.broke}
    rates = list(zip(document.checks.values(), map(fmean, zip(*now, strict=True)), strict=True))
    return {
        "red": bool(document.exit_code),
        "regression": document.decision == "regression",
        "unsure": document.decision == "inconclusive",
        "calls": document.samples / (3 * len(cases)),
        "named": len(named),
        "right": len(named.intersection(broken)),
        "broken": len(broken) * bool(document.exit_code),
        "covered": fmean(check.interval[0] <= true <= check.interval[1] for check, true in rates),
        "bias": fmean(check.rate - true for check, true in rates),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", help="only the rows whose names hold one of these texts")
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--repeats", type=lambda text: int(text) if text.isdigit() else text, default="auto")
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--swap", nargs=2, metavar="MODEL", help="let two models trade places")
    arguments = parser.parse_args()
    models = {path.stem: Model(path) for path in arguments.data.glob("*.txt")} if arguments.data else {}
    if arguments.swap:
        one, other = arguments.swap
        models[one], models[other] = models[other], models[one]
    print(
        "| | red | regression | inconclusive | calls | named rightly | found | interval holds the rate | bias, points |"
    )
    print("| --- " * 9 + "|")
    for name, scenario in SCENARIOS.items():
        if not (models or scenario.made_up) or not any(text in name for text in arguments.rows or [""]):
            continue
        chance, total = random.Random(f"{arguments.seed}/{name}"), Counter()
        for _ in range(arguments.trials):
            total.update(trial(chance, models, scenario, arguments.repeats))
        cells = [f"{total[key] / arguments.trials:.1%}" for key in ("red", "regression", "unsure", "calls")]
        cells += [f"{total['right'] / total[key]:.0%}" if total["right"] else "" for key in ("named", "broken")]
        cells += [f"{total['covered'] / arguments.trials:.1%}", f"{100 * total['bias'] / arguments.trials:+.2f}"]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
