"""The benchmark's suite in pydantic-evals, with a printed summary and stored results, as Steelyard gives."""

import json
import re
import sys
from pathlib import Path

from openai import AsyncOpenAI
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Contains, Evaluator, LLMJudge
from pydantic_evals.reporting import EvaluationReportAdapter

client = AsyncOpenAI()


async def bot(question):
    reply = await client.chat.completions.create(model="bot", messages=[{"role": "user", "content": question}])
    return reply.choices[0].message.content


class NotEmptyAndCites(Evaluator):
    def evaluate(self, ctx):
        return {"not_empty": bool(ctx.output.strip()), "cites": bool(re.search(r"\[\d+\]", ctx.output))}


cases = [Case(name=case["id"], inputs=case["input"]) for case in json.loads(Path("cases.json").read_text())]
polite = LLMJudge(rubric="The reply is polite.", model=OpenAIChatModel("judge"))  # A name would build a client a call.
checks = [NotEmptyAndCites(), Contains("30 days"), polite]
report = Dataset(name="refunds", cases=cases, evaluators=checks).evaluate_sync(bot, max_concurrency=int(sys.argv[1]))
report.print()
Path("results.json").write_bytes(EvaluationReportAdapter.dump_json(report))
