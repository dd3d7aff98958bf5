"""How time and memory grow with recorded cases, and how long starting takes. Exits 1 where a target is missed.

    python benchmarks/scale.py [--peer PYTHON]

PYTHON is an interpreter that has pydantic-evals, whose import is the yardstick for `steelyard --help`.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STEELYARD = str(Path(sys.executable).with_name("steelyard"))
SUITE = "cases: cases.jsonl\nchecks: [not_empty, no_secrets, contains_expected]\n"
SENTENCE = "The capital of France is Paris, which lies on the Seine. "


def measure(command, folder=None):
    """The wall seconds and peak megabytes of a process."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    started = time.perf_counter()
    child = subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command} ended with {os.waitstatus_to_exitcode(status)}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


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
    steps = ", ".join(f"{step} {seconds:.1f} s and {peak:.0f} MB" for step, (seconds, peak) in figures.items())
    print(f"{cases:,} outputs of {characters:,} characters: {steps}", flush=True)
    return figures["run"][0], max(peak for _, peak in figures.values())


def typical_seconds(command):
    measure(command)  # writes the bytecode
    return statistics.median(measure(command)[0] for _ in range(9))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer", metavar="PYTHON")
    peer = parser.parse_args().peer
    results = {}
    if peer:
        ours, theirs = typical_seconds([STEELYARD, "--help"]), typical_seconds([peer, "-c", "import pydantic_evals"])
        print(f"steelyard --help {ours:.2f} s, import pydantic_evals {theirs:.2f} s")
        results["--help over the peer's import"] = (ours / theirs, 0.25)
    results["time of 100,000 cases over 10,000"] = (recorded(100_000, 200)[0] / recorded(10_000, 200)[0], 12)
    results["peak MB for 20,000 outputs of 50 KB"] = (recorded(20_000, 50_000)[1], 400)
    for what, (figure, target) in results.items():
        print(f"{what}: {figure:.2f} (target: at most {target})")
    return any(figure > target for figure, target in results.values())


if __name__ == "__main__":
    sys.exit(main())
