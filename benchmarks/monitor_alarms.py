"""How often does `monitor` raise a false alarm when only the mix of topics changes, and the log has no tags?

    python benchmarks/monitor_alarms.py QUESTIONS.jsonl [--trials 100]

Each line of the file has an `input` and its `topic`. A third of the topics are made hard, and the last of five weeks
asks about those 2.5 times as often. The rows are tallied in memory, with the topics that `monitor` would find.
"""

import argparse
import json
import random
from collections import Counter, defaultdict
from pathlib import Path

from steelyard.analysis.traffic.rules import Rules
from steelyard.analysis.traffic.tally import SYSTEM, TOPIC, GradedRow, Key, tally
from steelyard.analysis.traffic.watch import watch
from steelyard.core.settings import Gate
from steelyard.core.setup import CheckRecord
from steelyard.monitoring.figures import topics_for

RULES = Rules(suite="trial", gate=Gate(), checks={"good": CheckRecord("contains")}, per="week")
WEEKS, ROWS = 5, 400
SAME_TOPICS = 20
"""Finding topics is slow, so this many trials share those of one log."""
RATES = {"hard topics pass 60%": 0.6, "hard topics pass 10%": 0.1}


def decision(weeks, tags_of):
    groups = [
        tally(
            str(at),
            (GradedRow(None, tags_of(row), None, [(SYSTEM, 0), (Key("good", "passes"), good)]) for row, good in rows),
        )
        for at, rows in enumerate(weeks)
    ]
    result = watch(groups, RULES, {}, [])
    return "regression" if result.regressions else result.decision


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--trials", type=int, default=100)
    args, chance, decisions = parser.parse_args(), random.Random(1), defaultdict(Counter)
    questions = [json.loads(line) for line in args.questions.read_text(encoding="utf-8").splitlines()]
    names, texts = sorted({row["topic"] for row in questions}), [row["input"] for row in questions]
    found = {}
    ways = {
        "own tags": lambda row: (row["topic"],),
        "topics": lambda row: (TOPIC + found[row["input"]],),
        "none": lambda _: (),
    }
    for trial in range(args.trials):
        hard = set(chance.sample(names, len(names) // 3))
        usual = [chance.choices(questions, k=ROWS) for _ in range(WEEKS)]
        shifted = [
            *usual[:-1],
            chance.choices(questions, [2.5 if q["topic"] in hard else 1 for q in questions], k=ROWS),
        ]
        if trial % SAME_TOPICS == 0:
            asked = [row["input"] for week in shifted for row in week]
            found.update(zip(texts, topics_for(asked.__iter__).of(texts), strict=True))
        scenarios = {f"shift, {name}": (shifted, rate, 0) for name, rate in RATES.items()}
        for name, (weeks, rate, fall) in (scenarios | {"no shift, a fall of 10 points": (usual, 0.6, 0.1)}).items():
            graded = [
                [
                    (row, chance.random() < (rate if row["topic"] in hard else 0.95) - fall * (week is weeks[-1]))
                    for row in week
                ]
                for week in weeks
            ]
            for way, tags_of in ways.items():
                decisions[name, way][decision(graded, tags_of)] += 1
    for (name, way), counts in decisions.items():
        red, asked = (counts[each] / args.trials for each in ("regression", "needs_approval"))
        print(f"{name:32}{way:10}regression {red:6.1%}   needs approval {asked:6.1%}")


if __name__ == "__main__":
    main()
