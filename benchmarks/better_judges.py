"""Does `calibrate --improve` teach a judge that can learn, stay quiet on one that cannot, and report the truth?

    python benchmarks/better_judges.py [TRIALS [both|examples|guidance|nothing ...]]

Each trial labels 200 outputs, of which 60% are good. The judges all start at 70% agreement. One that can learn is wrong
on six topics, which hold 28% of the outputs, until its guidance or an example names the topic. It also slips on 3% of
its verdicts. The writer of guidance notices each topic among the disagreements 60% of the time. The judge that cannot
learn is wrong on 30%, and on other outputs after every change to its prompt, which gives luck the most chances.
"""

import json
import random
import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

import steelyard
from steelyard.core.protocols import Reply, Request

LABELS, TOPICS, TRICKY, SLIPS, GOOD = 200, 6, 0.28, 0.03, 0.6
TOPIC = re.compile(r"topic-\d")


@dataclass
class Simulated:
    """Judges, and writes guidance. It `learns` from `guidance`, `examples`, `both` or `nothing`."""

    learns: str

    async def complete(self, request: Request) -> Reply:
        system, user = (message["content"] for message in request.messages)
        luck = random.Random(system + user)
        if "current_guidance" in system:
            about = json.loads(user)
            met = sorted(set(TOPIC.findall(str(about["disagreements"]))))
            noticed = [f"Mind {topic}." for topic in met if luck.random() < 0.6]
            return Reply(text=json.dumps({"guidance": " ".join([about["current_guidance"], *noticed])}))
        if self.learns == "nothing":
            is_wrong = luck.random() < 0.3
        else:
            known = self.known(*system.partition("An example of material:")[::2])
            is_wrong = bool(set(TOPIC.findall(user)) - known) != (luck.random() < SLIPS)
        return Reply(text=json.dumps({"reason": "So it seems.", "pass": ("GOOD" in user) != is_wrong}))

    def known(self, guidance: str, examples: str) -> set[str]:
        return set(TOPIC.findall({"guidance": guidance, "examples": examples}.get(self.learns, guidance + examples)))

    def true_agreement(self, diff: str) -> float:
        """On all outputs that there could be, of the judge with this change."""
        if self.learns == "nothing":
            return 0.7
        unknown = TRICKY * (1 - len(self.known(*diff.partition("+examples:")[::2])) / TOPICS)
        return (1 - unknown) * (1 - SLIPS) + unknown * SLIPS


def trial(learns: str, seed: int, labels: int = LABELS) -> tuple[float, float, bool]:
    """The agreement that was reported for the judge found, its true one, and whether it was called better."""
    chance, judge, rows = random.Random(f"{learns} {seed}"), Simulated(learns), []
    for number in range(labels):
        is_good = chance.random() < GOOD
        topic = f"topic-{chance.randrange(TOPICS)}" if chance.random() < TRICKY else "the usual"
        output = f"A {'GOOD' if is_good else 'BAD'} answer on {topic}."
        rows.append({"input": f"question {seed}.{number}", "output": output, "label": is_good})
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder) / "labels.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        checks = [{"judge": "The answer is right."}]
        suite = steelyard.Suite(cases=[], models={"judge": judge}, checks=checks, folder=Path(folder))
        found = steelyard.calibrate(suite, check="judge", labels=file, improve=True).improvement
    assert found
    return found.after, judge.true_agreement(found.diff), found.better


def main(trials: int, kinds: list[str]) -> None:
    for learns in kinds or ("both", "examples", "guidance", "nothing"):
        count = trials * (4 if learns == "nothing" else 1)  # a rate of 5% takes more to see
        reported, true, better = zip(*(trial(learns, seed) for seed in range(count)), strict=True)
        errors = [100 * (said - truth) for said, truth in zip(reported, true, strict=True)]
        print(
            f"learns from {learns}: true agreement {fmean(true):.1%} (least {min(true):.1%}),",
            f"better in {sum(better)} of {count},",
            f"reported minus true {fmean(errors):+.1f} points (standard error {stdev(errors) / count**0.5:.1f})",
            flush=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 25, sys.argv[2:])
