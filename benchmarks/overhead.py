"""What a run costs beyond its calls, beside pydantic-evals and a loop over the SDK. Exits 1 where a target is missed.

    python benchmarks/overhead.py PYTHON

PYTHON is an interpreter that has `pydantic-evals` and `pydantic-ai-slim[openai]`.
"""

import asyncio
import json
import re
import statistics
import sys
import tempfile
from pathlib import Path

from aiohttp import web
from aiohttp.test_utils import RawTestServer
from measuring import STEELYARD, Spent, measure, missed_any

CASES, IN_FLIGHT, ROUNDS = 1000, "64", 3
YARDSTICKS = Path(__file__).resolve().with_name("yardsticks")
SUITE = r"""
cases: cases.json
repeats: 1
system:
  prompt: {model: bot, template: "{{ input }}"}
models:
  bot: {provider: openai, model: bot}
  judge: {provider: openai, model: judge}
checks:
  - not_empty
  - contains_expected
  - regex: {name: cites, pattern: '\[\d+\]'}
  - judge: {name: polite, model: judge, criterion: The reply is polite.}
"""


class Endpoint:
    """Answers as the bot or the judge after a set delay, and counts its calls."""

    def __init__(self):
        self.delay, self.calls = 0, 0

    async def reply(self, request):
        asked = await request.json()
        self.calls += 1
        answer = f"Order {self.calls} can be returned for 30 days [1]."
        verdict = '{"reason": "It is.", "pass": true, "score": 1}'
        said = {"role": "assistant", "content": answer if asked["model"] == "bot" else verdict}
        for tool in asked.get("tools", ()):  # the peer takes its verdict as a tool call
            call = {"name": tool["function"]["name"], "arguments": verdict}
            said["tool_calls"] = [{"type": "function", "id": "call", "function": call}]
        await asyncio.sleep(self.delay)
        choice = {"index": 0, "finish_reason": "stop", "message": said}
        usage = {"prompt_tokens": 40, "completion_tokens": 12, "total_tokens": 52}
        about = {"id": "reply", "object": "chat.completion", "created": 1, "model": asked["model"]}
        return web.json_response(about | {"choices": [choice], "usage": usage})


class Bench:
    def __init__(self, endpoint, url):
        self.endpoint = endpoint
        self.variables = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "unused", "PYDANTIC_AI_NO_VERSION_CHECK": "1"}

    def run(self, command, folder, **variables):
        """What the command spent, how many calls it made, and its standard error."""
        self.endpoint.calls = 0
        with tempfile.TemporaryFile("w+") as log:
            spent = measure(command, folder, self.variables | variables, log)
            log.seek(0)
            return spent, self.endpoint.calls, log.read()

    def race(self, commands, delay):
        """The commands take turns, so that a busy moment of the machine falls on each alike."""
        self.endpoint.delay = delay
        rounds = [{name: self.afresh(command, CASES) for name, command in commands.items()} for _ in range(ROUNDS)]
        medians = {}
        for name in commands:
            medians[name] = Spent(*map(statistics.median, zip(*(each[name] for each in rounds), strict=True)))
            print(
                "{:.0f} ms a call, {}: {:.1f} s, {:.1f} s of CPU, {:.0f} MB".format(delay * 1000, name, *medians[name])
            )
        return medians

    def afresh(self, command, cases):
        with new_suite(cases) as folder:
            spent, calls, _ = self.run(command, folder)
        if calls != 2 * cases:
            sys.exit(f"{command} made {calls} calls for {cases} cases")
        return spent

    def cached(self):
        """The calls of a run that is graded a second time, and the SDKs that it imports."""
        self.endpoint.delay = 0
        with new_suite(CASES) as folder:
            self.run([STEELYARD, "run"], folder)
            spent, calls, imports = self.run([STEELYARD, "run", "--regrade"], folder, PYTHONPROFILEIMPORTTIME="1")
        print(f"from the cache: {spent.seconds:.1f} s")
        return calls, len(re.findall(r"\| +aiohttp$", imports, re.MULTILINE))


def new_suite(cases):
    folder = tempfile.TemporaryDirectory()
    rows = [{"id": f"order-{n}", "input": f"Can I return order {n}?", "expected": "30 days"} for n in range(cases)]
    Path(folder.name, "cases.json").write_text(json.dumps(rows))
    Path(folder.name, "steelyard.yaml").write_text(SUITE)
    return folder


def compare(bench, python):
    commands = {
        "Steelyard": [STEELYARD, "run", "--no-cache", "--concurrency", IN_FLIGHT],
        "pydantic-evals": [python, YARDSTICKS / "peer.py", IN_FLIGHT],
        "SDK loop": [python, YARDSTICKS / "sdk_loop.py", IN_FLIGHT],
    }
    for command in commands.values():
        bench.afresh(command, 3)  # writes the bytecode
    instant, slow = bench.race(commands, 0), bench.race(commands, 0.2)
    calls, clients = bench.cached()
    return {
        "CPU over the peer's": (instant["Steelyard"].cpu_seconds / instant["pydantic-evals"].cpu_seconds, 1 / 10),
        "time at 200 ms a call over the SDK loop's": (slow["Steelyard"].seconds / slow["SDK loop"].seconds, 1.0),
        "calls of a cached run": (calls, 0),
        "HTTP clients that it imports": (clients, 0),
    }


async def main(python):
    endpoint = Endpoint()
    async with RawTestServer(endpoint.reply, access_log=None) as server:
        bench = Bench(endpoint, str(server.make_url("/v1")))
        return missed_any(await asyncio.to_thread(compare, bench, python))


if __name__ == "__main__":
    sys.exit(asyncio.run(main(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
