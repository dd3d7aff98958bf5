"""How time and memory grow with recorded cases, and how long starting takes. Exits 1 where a target is missed.

    python benchmarks/scale.py PYTHON

PYTHON is an interpreter that has pydantic-evals, whose import is the yardstick for `steelyard --help`.
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from measuring import STEELYARD, measure, missed_any

SUITE = "cases: cases.jsonl\nchecks: [not_empty, no_secrets, contains_expected]\n"
SENTENCE = "The capital of France is Paris, which lies on the Seine. "


def write_suite(folder, cases, characters):
    (folder / "steelyard.yaml").write_text(SUITE)
    text = (SENTENCE * (characters // len(SENTENCE) + 1))[:characters]
    with (folder / "cases.jsonl").open("w") as questions, (folder / "outputs.jsonl").open("w") as answers:
        for number in range(cases):
            case = {"id": f"c{number}", "input": f"question {number}", "expected": "Paris", "tags": [f"t{number % 20}"]}
            print(json.dumps(case), file=questions)
            print(json.dumps({"id": case["id"], "output": f"{number}: {text}"}), file=answers)


def recorded(cases, characters):
    """Run, accept that run, and run against it. Gives the first run's time and the highest peak."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_suite(folder, cases, characters)
        run = [STEELYARD, "run", "--outputs", "outputs.jsonl", "--json", "result.json"]
        figures = {"run": measure(run, folder)}
        approval = ["--hash", json.loads((folder / "result.json").read_text())["hash"], "--by", "b", "--reason", "r"]
        figures["accept"] = measure([STEELYARD, "baseline", "accept", *approval], folder)
        figures["gated run"] = measure(run, folder)
    steps = ", ".join(f"{step} {each.seconds:.1f} s and {each.megabytes:.0f} MB" for step, each in figures.items())
    print(f"{cases:,} outputs of {characters:,} characters: {steps}", flush=True)
    return figures["run"].seconds, max(each.megabytes for each in figures.values())


def typical_growth():
    """The sizes take turns, three times: one run of a few seconds varies by a third on a shared machine."""
    return statistics.median(recorded(100_000, 200)[0] / recorded(10_000, 200)[0] for _ in range(3))


def typical_seconds(command):
    measure(command)  # writes the bytecode
    return statistics.median(measure(command).seconds for _ in range(9))


def main(python):
    ours, theirs = typical_seconds([STEELYARD, "--help"]), typical_seconds([python, "-c", "import pydantic_evals"])
    print(f"steelyard --help {ours:.2f} s, import pydantic_evals {theirs:.2f} s")
    return missed_any(
        {
            "--help over the peer's import": (ours / theirs, 0.25),
            "time of 100,000 cases over 10,000": (typical_growth(), 12),
            "peak MB for 20,000 outputs of 50 KB": (recorded(20_000, 50_000)[1], 400),
        }
    )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
