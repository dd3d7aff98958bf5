"""Time and memory of one comparison, from two runs to the result document, on made-up flaky results."""

import argparse
import random
import resource
import sys
import time

from steelyard.analysis.assess import assess
from steelyard.analysis.references import Reference, References
from steelyard.core.run import CaseRecord, Run, Sample
from steelyard.core.setup import CheckRecord, Setup


def make_run(cases, checks, tags, *, seed, broken_tag=None):
    """Three repeats; half the cases are flaky. Every fifth case of `broken_tag` fails the first check outright."""
    names = [f"check{number}" for number in range(checks)]
    chance = random.Random(seed)
    records = []
    for number in range(cases):
        tag = f"tag{number % tags}"
        rates = dict.fromkeys(names, (1.0, 0.9, 1.0, 0.6)[number // tags % 4])
        if tag == broken_tag and number // tags % 5 == 0:
            rates[names[0]] = 0
        samples = [{name: "pass" if chance.random() < rates[name] else "fail" for name in names} for _ in range(3)]
        records.append(CaseRecord(f"case{number}", "", tuple(map(Sample, samples)), (tag,)))
    return Run(str(seed), Setup("speed", checks=dict.fromkeys(names, CheckRecord("contains"))), tuple(records))


def measure(title, now, before=None):
    wall, cpu = time.perf_counter(), time.process_time()
    decision = assess(now, References([Reference(before)] if before else [])).decision
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"| {title} | {decision} | {wall:.3f} s | {cpu:.3f} s | {megabytes:.0f} MB |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=20_000, help="the size of the large suite")
    print("| comparison | decision | time | CPU | peak memory |")
    print("| --- " * 5 + "|")
    for size in ((200, 2, 6), (parser.parse_args().cases, 10, 50)):
        title = "{:,} cases, {} checks, {} tags".format(*size)
        measure(f"{title}, no baseline", make_run(*size, seed=1))
        measure(f"{title}, nothing dropped", make_run(*size, seed=1), make_run(*size, seed=1))
        for note in ("",) if "numpy" in sys.modules else (", numpy not yet imported", ""):
            broken = make_run(*size, seed=2, broken_tag="tag0")
            measure(f"{title}, one tag broken{note}", broken, make_run(*size, seed=1))


if __name__ == "__main__":
    main()
