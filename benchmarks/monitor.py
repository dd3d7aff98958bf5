"""Does `monitor` stay quick and small as a log grows, and do its shards give the result of the whole?

    python benchmarks/monitor.py [--rows 100000]

It times a log of that many rows and one of ten times as many, over four weeks. Every row differs, and has a user of its
own, which takes the most memory. Exits 1 where a target is missed.
"""

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path

from measuring import STEELYARD, measure, missed_any

MONDAY, WEEK = 1740960000, 7 * 86400


def lines(rows):
    chance = random.Random(0)
    for at in range(rows):
        row = {"id": f"r{at}", "time": MONDAY + 4 * WEEK * at / rows, "user": f"u{at}", "tags": [f"tag {at % 20}"]}
        answer = f"Parcel {at} is on its way." if chance.random() < 0.9 else "Sorry."
        yield json.dumps(row | {"input": f"Where is parcel {at}?", "output": answer}) + "\n"


def monitor(*logs):
    """Read the logs one after another in a new folder. Return what the last took, and its result."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "steelyard.yaml").write_text("checks: [not_empty, {regex: '^Parcel'}]\n")
        for log in logs:
            with (folder / "log.jsonl").open("w") as file:
                file.writelines(log)
            spent = measure([STEELYARD, "monitor", "log.jsonl", "--json", "result.json"], folder)
        return spent, json.loads((folder / "result.json").read_text()) | {"failing_file": None, "notes": None}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000)
    rows = parser.parse_args().rows
    whole = list(lines(rows // 20))
    same = monitor(whole)[1] == monitor(whole[2::3], whole[::3], whole[1::3])[1]
    print(f"three shards of {len(whole):,} rows give {'the same' if same else 'ANOTHER'} result", flush=True)
    spent = []
    for size in (rows, 10 * rows):
        spent.append(monitor(lines(size))[0])
        print(f"{size:,} rows: {spent[-1].cpu_seconds:.1f} s of CPU, {spent[-1].megabytes:.0f} MB", flush=True)
    growth = spent[1].cpu_seconds / spent[0].cpu_seconds
    return missed_any({"times as long": (growth, 12), "megabytes": (spent[1].megabytes, 500)}) or not same


if __name__ == "__main__":
    sys.exit(main())
