"""Do `coverage` and `cases import --sample` stay quick and small as a log grows?

    python benchmarks/logs.py [--rows 10000]

It times each on a gzipped log of that many rows and on one of ten times as many. Nearly every question is different,
which is the hardest case. Exits 1 where a target is missed.
"""

import argparse
import gzip
import json
import random
import string
import sys
import tempfile
from pathlib import Path

from measuring import STEELYARD, measure, missed_any

COMMANDS = {
    "coverage": ["coverage", "log.jsonl.gz"],
    "cases import --sample": ["cases", "import", "log.jsonl.gz", "--sample", "100", "--dry-run"],
}


def write_suite_and_log(folder, rows):
    """Questions are made of invented words: some of their topic's, and some that every topic uses."""
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(3, 9))) for _ in range(2000)]

    def question(topic):
        return " ".join(chance.sample(words[topic * 12 :][:12], 5) + chance.sample(words[1200:], 5))

    (folder / "steelyard.yaml").write_text("cases: cases.jsonl\nchecks: [not_empty]\n")
    (folder / "cases.jsonl").write_text("".join(json.dumps({"input": question(at % 80)}) + "\n" for at in range(400)))
    with gzip.open(folder / "log.jsonl.gz", "wt") as file:
        for at in range(rows):
            row = {"id": at, "question": question(chance.randrange(100)), "answer": " ".join(chance.sample(words, 60))}
            file.write(json.dumps(row | {"feedback": chance.choice(["up"] * 9 + ["down"])}) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000)
    small = parser.parse_args().rows
    spent = {}
    for rows in (small, 10 * small):
        with tempfile.TemporaryDirectory() as folder:
            write_suite_and_log(Path(folder), rows)
            for name, words in COMMANDS.items():
                took = spent[name, rows] = measure([STEELYARD, *words], folder)
                print(f"{name}, {rows:,} rows: {took.cpu_seconds:.1f} s of CPU, {took.megabytes:.0f} MB", flush=True)
    results = {}
    for name in COMMANDS:
        few, many = spent[name, small], spent[name, 10 * small]
        results[f"{name}: times as long"] = many.cpu_seconds / few.cpu_seconds, 12
        results[f"{name}: MB"] = many.megabytes, 500
    return missed_any(results)


if __name__ == "__main__":
    sys.exit(main())
