"""Write log.jsonl beside this file: six invented weeks of a shop's assistant.

Four weeks are quiet. In the fifth, more people ask about customs, which the assistant has always been bad at. In the
sixth, a new model gives up on many refunds.
"""

import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

ITEMS = ("kettle", "lamp", "jacket", "desk", "headphones", "rug")
# For each tag: its share of the traffic, how often the assistant helps, a question and a good answer.
TAGS = {
    "delivery": (40, 0.97, "When will my {} arrive?", "Your {} should be with you in two days."),
    "refunds": (30, 0.95, "Can I get my money back for the {}?", "Yes. Send the {} back within 30 days."),
    "account": (20, 0.96, "The {} is not in my orders. I am sam@example.org", "I have added the {} to your account."),
    "customs": (10, 0.45, "Do I pay duty on a {} sent to Norway?", "Duty on the {} is included in its price."),
}


def rows():
    chance = random.Random(1)
    for week in range(6):
        weights = [share * (6 if (week, tag) == (4, "customs") else 1) for tag, (share, *_) in TAGS.items()]
        for number in range(400):
            [tag], item = chance.choices(list(TAGS), weights), chance.choice(ITEMS)
            _, helps, question, answer = TAGS[tag]
            helped = chance.random() < (0.55 if (week, tag) == (5, "refunds") else helps)
            link = f" See help.example.com/{tag}." * (chance.random() < 0.97)
            yield {
                "id": f"r{week}-{number}",
                "time": (datetime(2025, 9, 1, tzinfo=UTC) + timedelta(weeks=week + number / 400)).isoformat(),
                "user": f"u{chance.randrange(3000)}",
                "tags": [tag],
                "model": "small-2" if week == 5 else "large-1",
                "input": question.format(item),
                "output": (answer.format(item) if helped else "Sorry, I can't help with that.") + link,
                "latency": round(chance.lognormvariate(0 if week == 5 else 0.4, 0.3), 2),
                "feedback": chance.choice([None, "up" if chance.random() < (0.9 if helped else 0.2) else "down"]),
            }


Path(__file__).with_name("log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows()))
