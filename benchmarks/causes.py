"""How often `blame` names the right change, and `experiment` keeps or drops a variant, on simulated systems.

Of a suite's cases, 80% pass 97 times in 100, 15% are flaky (0.3 to 0.9) and 5% nearly always fail. The suite has three
repeats. Five edits are made at once, and the faulty ones lower the chance of cases that were reliable.
"""

import argparse
import random
from dataclasses import dataclass
from statistics import fmean

from steelyard.analysis.blame.suspects import find_suspects
from steelyard.core.run import CaseRecord, Run, Sample
from steelyard.core.setup import CheckRecord, Setup
from steelyard.stats.causes import Version, find_causes
from steelyard.stats.ranking import among_best

EDITS = "abcde"
REPEATS = 3
SETUP = Setup("trial", checks={"right": CheckRecord("contains")})


@dataclass(frozen=True)
class Scenario:
    cases: int = 200
    broken: int = 12
    """By each cause."""
    causes: tuple[int, ...] = (1,)
    """How many edits each cause takes. None is drift."""
    falls_to: float = 0.05


SCENARIOS = {
    "one edit breaks 12 of 200": Scenario(),
    "one edit breaks 6 of 30": Scenario(30, 6),
    "one edit breaks 40 of 60": Scenario(60, 40),
    "one edit halves 40 of 200": Scenario(broken=40, falls_to=0.5),
    "two edits, only together": Scenario(causes=(2,)),
    "two separate causes": Scenario(causes=(1, 1)),
    "drift, no edit at fault": Scenario(causes=(0,)),
    "drift and one edit": Scenario(causes=(0, 1)),
    "nothing broke": Scenario(causes=()),
}


def chances(cases: int, rng: random.Random) -> dict[str, float]:
    return {f"c{n}": rng.choices([0.97, rng.uniform(0.3, 0.9), 0.03], [80, 15, 5])[0] for n in range(cases)}


def blame_trial(scenario: Scenario, rng: random.Random) -> tuple[bool, bool, float]:
    """Whether every cause was named and no other; whether an innocent one was; and the calls, in full runs."""
    usual, edits = chances(scenario.cases, rng), rng.sample(EDITS, len(EDITS))
    causes = [frozenset(edits.pop() for _ in range(size)) for size in scenario.causes]
    reliable = [case for case, chance in usual.items() if chance > 0.9]
    cause_of = dict(zip(reliable, causes * scenario.broken, strict=False))
    calls: list[str] = []

    def passes(case: str, version: Version | None) -> bool:
        broken = version is not None and case in cause_of and cause_of[case] <= version
        return rng.random() < (scenario.falls_to if broken else usual[case])

    def run(version: Version | None) -> Run:
        def samples(case: str) -> tuple[Sample, ...]:
            return tuple(Sample({"right": "pass" if passes(case, version) else "fail"}) for _ in range(REPEATS))

        return Run("", SETUP, tuple(CaseRecord(case, case, samples(case)) for case in usual))

    suspects = find_suspects(run(None), run(frozenset(EDITS)))
    found = find_causes(
        EDITS,
        {case: suspect.recorded for case, suspect in suspects.items()},
        scenario.cases,
        lambda version, cases: calls.extend(cases) or [passes(case, version) for case in cases],
    )
    named = set(found.causes)
    return named == set(causes), bool(named - set(causes)), len(calls) / (scenario.cases * REPEATS)


def is_dropped(worse_by: float, repeats: int, rng: random.Random) -> bool:
    """Whether the first of six variants, on 200 cases, is left out of the best."""
    usual = chances(200, rng)
    scales = [1 - worse_by / fmean(usual.values()), *[1.0] * 5]
    variants = {
        str(number): {case: fmean(rng.random() < p * scale for _ in range(repeats)) for case, p in usual.items()}
        for number, scale in enumerate(scales)
    }
    return "0" not in among_best(variants)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, trials = random.Random(options.seed), range(options.trials)
    print(f"{'blame':28} right  wrong  calls in full runs: mean, most")
    for name, scenario in SCENARIOS.items():
        right, wrong, calls = zip(*(blame_trial(scenario, rng) for _ in trials), strict=True)
        print(f"{name:28} {fmean(right):5.0%}  {fmean(wrong):5.0%}  {fmean(calls):.2f}, {max(calls):.2f}")
    print(f"\n{'experiment':28} dropped with 1 repeat, with 3")
    for name, worse_by in (("as good as the other five", 0.0), ("15 points worse", 0.15)):
        shares = (fmean(is_dropped(worse_by, repeats, rng) for _ in trials) for repeats in (1, 3))
        print(f"{name:28} {', '.join(f'{share:.1%}' for share in shares)}")


if __name__ == "__main__":
    main()
