import os
import time

BROKEN = os.environ["MOOD"] == "bad"


def answer(case):
    time.sleep(0.01)
    topic = "shipping" if BROKEN else case.input.split(",")[0]
    words = "GRR." if "grumpily" in case.input else "We will help."
    return {"output": f"{topic}: {words}", "model": "sample-1", "tokens": 5, "cost": 0.25, "latency": 0.5}


def chat(case):
    said = [{"role": "assistant", "content": "Shall I?"}]
    if case.input[-1]["content"] == "Yes, please." and not BROKEN:
        call = {"id": "1", "type": "function", "function": {"name": "refund", "arguments": '{"order": 1001}'}}
        said = [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": "Sent to jane.roe@example.org"},
            {"role": "assistant", "content": "Refunded."},
        ]
    return {"messages": said, "model": "sample-1", "latency": 0.5}
