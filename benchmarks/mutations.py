"""Whether `mutate` agrees with real runs of a noisy system, how many calls `--system` takes, and how long it all takes.

Of a suite's cases, 80% pass 97 times in 100, 15% are flaky (0.3 to 0.9) and 5% nearly always fail. Each trial accepts
a baseline, makes one more run under `repeats: auto`, and calls `mutate`. Then each fault is put into the system for
real, and the suite is run.
"""

import argparse
import json
import random
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from measuring import STEELYARD, measure, missed_any

import steelyard

LABELS = {"alpha": 1, "beta": 1, "gamma": 2, "delta": 2, "kappa": 3, "sigma": 6, "omega": 45}
"""With their cases. Of 60, one broken case is within the tolerance and two are not, so most are near the limit."""
CASES_OF_PIECES = {"documents": (50, [2, 4, 6, 8, 10]), "lines": (25, [1, 2, 3])}
"""How many pieces there are, and how many of 30 cases depend on each piece that matters."""
PROVIDER = """
import sys
from pathlib import Path


class Model:
    def __init__(self, options):
        pass

    async def complete(self, request):
        return sys.modules["__main__"].Noisy.current.reply(request, Path(__file__).parent)
"""


class Noisy:
    """A system that gets each case right by its own chance, and words its answers in several ways."""

    current = None

    def __init__(self, seed, cases):
        self.random = random.Random(seed)
        draws = (self.random.random() for _ in range(cases))
        self.chances = [
            0.97 if draw < 0.8 else self.random.uniform(0.3, 0.9) if draw < 0.95 else 0.05 for draw in draws
        ]
        self.needs = {}
        self.lost_label = None
        Noisy.current = self

    def is_right(self, case):
        return self.random.random() < self.chances[case]

    def label(self, case):
        label = self.needs[case.input]
        return label if self.is_right(case.input) and label != self.lost_label else "unknown"

    def reply(self, request, folder):
        case, prompt = int(request.messages[-1]["content"]), request.messages[0]["content"]
        needed = self.needs.get(case)
        document = folder / f"docs/{needed:02}.md" if needed is not None else None
        has_it = not document or (document.read_text() if document.exists() else f"Rule {needed}." in prompt)
        answer = "correct" if has_it and self.is_right(case) else "wrong"
        return steelyard.Reply(text=f"{self.random.choice(['Well', 'So', 'Now'])}, this is {answer}.")


def prepare(suite):
    steelyard.accept(steelyard.run(suite, cache=False), by="benchmark", reason="A trial.")
    steelyard.run(suite, cache=False)


def damaged_answers(seed, folder, tally):
    system = Noisy(seed, sum(LABELS.values()))
    system.needs = dict(enumerate(label for label, cases in LABELS.items() for _ in range(cases)))
    cases = [{"id": f"c{number}", "input": number, "expected": label} for number, label in system.needs.items()]
    suite = steelyard.Suite(cases=cases, system=system.label, checks=["exact_match"], folder=folder)
    prepare(suite)
    for each in steelyard.mutate(suite).mutations:
        if each.kind == "label" and each.target != "omega":
            system.lost_label = each.target
            tally[each.outcome, "green" if steelyard.run(suite, cache=False).ok else "not green"] += 1


def removals(seed, folder, tally, kind):
    system, (count, sizes) = Noisy(seed, 30), CASES_OF_PIECES[kind]
    matter = system.random.sample(range(count), len(sizes))
    system.needs = dict(enumerate(piece for piece, size in zip(matter, sizes, strict=True) for _ in range(size)))
    rules = "".join(f"Rule {number}.\n" for number in range(count))
    texts = {f"docs/{n:02}.md": "Facts." for n in range(count)} if kind == "documents" else {}
    keys = {
        "cases": [{"id": f"c{number}", "input": str(number), "expected": "correct"} for number in range(30)],
        "system": {"prompt": {"system_file": "prompt.txt"}, "depends_on": ["docs"] if texts else []},
        "models": {"main": {"provider": f"model_{kind}_{seed}:Model", "model": "noisy"}},
        "checks": ["contains_expected"],
    }
    texts |= {"prompt.txt": "-" if texts else rules, "steelyard.yaml": yaml.safe_dump(keys)}
    (folder / "docs").mkdir()
    for name, text in (texts | {f"model_{kind}_{seed}.py": PROVIDER}).items():
        (folder / name).write_text(text)
    prepare(folder)
    del sys.modules[f"model_{kind}_{seed}"]  # so that it is imported from the copy, as in a command of its own
    found = steelyard.mutate(folder, system=True)
    caught = {each.target for each in found.caught}
    for piece in range(count):
        name = f"docs/{piece:02}.md" if kind == "documents" else "prompt.txt"
        is_caught = (name if kind == "documents" else f"{name}:{piece + 1}") in caught
        if piece not in matter:
            tally["innocent", is_caught] += 1
            continue
        (folder / name).write_text("" if kind == "documents" else rules.replace(f"Rule {piece}.\n", ""))
        sys.modules.pop(f"model_{kind}_{seed}", None)
        real = "green" if steelyard.run(folder, cache=False).ok else "not green"
        tally["caught" if is_caught else "missed", real] += 1
        (folder / name).write_text(texts[name])
    return found.system_calls / 30


def agreement(what, tally):
    compared = {key: count for key, count in tally.items() if key[0] in ("caught", "missed")}
    print(f"{what}: " + ", ".join(f"{count} {said} and {real}" for (said, real), count in sorted(compared.items())))
    return (tally["caught", "green"] + tally["missed", "not green"]) / sum(compared.values())


def in_runs(folder):
    """The CPU time of `mutate` on 200 recorded answers, in runs: as commands, and then in one process."""
    cases = [{"id": f"c{n}", "input": f"What does plan {n} cost?", "expected": f"${n + 10}"} for n in range(200)]
    outputs = [{"id": c["id"], "output": f"The plan is {c['expected']} a month. You can cancel it."} for c in cases]
    for name, rows in (("cases", cases), ("outputs", outputs)):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "steelyard.yaml").write_text("cases: cases.jsonl\nchecks: [not_empty, no_secrets, contains_expected]\n")
    steelyard.accept(steelyard.run(folder, outputs=folder / "outputs.jsonl"), by="benchmark", reason="A trial.")
    run, mutate = (measure([STEELYARD, *words.split()], folder) for words in ("run --outputs outputs.jsonl", "mutate"))
    times = [time.process_time()]
    for step in (lambda: steelyard.run(folder, outputs=folder / "outputs.jsonl"), lambda: steelyard.mutate(folder)):
        step()
        times.append(time.process_time())
    print(f"CPU seconds of the commands: run {run.cpu_seconds:.2f}, mutate {mutate.cpu_seconds:.2f}")
    return mutate.cpu_seconds / run.cpu_seconds, (times[2] - times[1]) / (times[1] - times[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--only", choices=["answers", "system", "time"])
    options, results = parser.parse_args(), {}

    def trials(function, *arguments, count=options.trials):
        for seed in range(count):
            with TemporaryDirectory() as folder:
                yield function(seed, Path(folder), *arguments)

    if options.only in (None, "answers"):
        list(trials(damaged_answers, tally := Counter()))
        results["damaged answers, share that disagree"] = agreement("damaged answers", tally), 0.1
    if options.only in (None, "system"):
        list(trials(removals, tally := Counter(), "lines"))
        results["50 documents, most calls for a case"] = max(trials(removals, tally, "documents")), 15
        results["removals, share that disagree"] = agreement("removals", tally), 0.1
        innocent = tally["innocent", True] + tally["innocent", False]
        results[f"{innocent} pieces that nothing needs, share caught"] = tally["innocent", True] / innocent, 0.02
    if options.only in (None, "time"):
        [(commands, in_process)] = trials(lambda _, folder: in_runs(folder), count=1)
        results |= {"time in runs, as commands": (commands, 10), "time in runs, in one process": (in_process, 10)}
    sys.exit(missed_any(results))


if __name__ == "__main__":
    main()
