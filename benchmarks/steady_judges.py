"""What reusing a judge's steady verdicts saves, and how often an unchanged system is then red.

    python benchmarks/steady_judges.py [TRIALS]

Each trial accepts a run of 40 cases and makes another. A case gives the same answer in every repeat of a run. The judge
tosses a coin on a tenth of the answers, always fails another tenth, and passes the rest. The calls are also counted
for a judge that tosses no coin. In the last trials one case breaks, and the judge passes that answer one time in ten.
"""

import json
import random
import re
import sys
import tempfile
from pathlib import Path

from measuring import missed_any

import steelyard
from steelyard import Case, Output, Suite

CASES = [Case(id=f"c{number}", input=f"question {number}") for number in range(40)]


class Judge:
    def __init__(self, seed, undecided):
        self.coin, self.undecided, self.calls = random.Random(seed), undecided, 0

    async def complete(self, request):
        self.calls += 1
        wording, kind = re.search(r"(\w+) answer \d*(\d)", request.messages[-1]["content"]).groups()
        passes = self.coin.random() < 0.5 if kind == "0" and self.undecided else kind != "1"
        passes = self.coin.random() < 0.1 if wording == "broken" else passes
        return steelyard.Reply(text=json.dumps({"reason": "It is so.", "pass": passes}), model="judge")


def trial(seed, repeats, reworded, undecided=True, broken=None):
    """The share of the first run's samples that the judge was asked about, and whether the second run is red."""
    judge, wording = Judge(seed, undecided), ["first"]

    async def system(case):
        breaks = case.id == broken and wording[0] == "second"
        return Output(output=f"{'broken' if breaks else wording[0]} answer {case.id[1:]}")

    with tempfile.TemporaryDirectory() as folder:
        keys = {"checks": [{"judge": "It is polite."}], "models": {"judge": judge}, "repeats": repeats}
        suite = Suite(name="bot", folder=Path(folder), system=system, cases=CASES, **keys)
        first = steelyard.run(suite, cache=False, concurrency=1)
        share = judge.calls / first.samples
        steelyard.accept(first, by="benchmark", reason="The first run")
        wording[0] = "second" if reworded else "first"
        return share, not steelyard.run(suite, cache=False, concurrency=1).ok


def main(trials):
    results = {"a steady judge: calls, % of samples": (100 * trial(0, 4, False, undecided=False)[0], 55)}
    for repeats, reworded in (("auto", True), (4, True), ("auto", False)):
        shares, reds = zip(*(trial(seed, repeats, reworded) for seed in range(trials)), strict=True)
        name = f"repeats {repeats}, {'other' if reworded else 'the same'} words in the second run"
        print(f"{name}: {sum(reds)} of {trials} red; calls for {sum(shares) / trials:.1%} of samples", flush=True)
        results[f"{name}: red, %"] = 100 * sum(reds) / trials, 2
    caught = sum(trial(seed, "auto", True, broken="c2")[1] for seed in range(trials))
    print(f"one case broken, with a judge that slips: {caught} of {trials} red")
    return missed_any(results)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 500))
