"""The least that a harness could do: for each case, an answer and a verdict, through the OpenAI SDK as it comes."""

import asyncio
import json
import sys
from pathlib import Path

from openai import AsyncOpenAI


async def main(in_flight):
    client, slots = AsyncOpenAI(), asyncio.Semaphore(in_flight)

    async def answer_and_judge(text):
        async with slots:
            for model in ("bot", "judge"):
                reply = await client.chat.completions.create(model=model, messages=[{"role": "user", "content": text}])
                text = reply.choices[0].message.content

    cases = json.loads(Path("cases.json").read_text())
    await asyncio.gather(*(answer_and_judge(case["input"]) for case in cases))


asyncio.run(main(int(sys.argv[1])))
