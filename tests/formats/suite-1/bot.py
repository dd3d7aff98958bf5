import os


def answer(case):
    text = "It costs $12." if case.id == "price" and not os.environ.get("BROKEN") else case.input
    return {"output": text, "score": 2, "model": "sample-1", "tokens": 5, "cost": 0.25, "latency": 0.5}
