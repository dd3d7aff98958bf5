"""The runner's side of the worker process."""

import asyncio
import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from steelyard.core.calls import Call, current_ledger
from steelyard.core.errors import SampleError, SteelyardError
from steelyard.systems.base import timeout_error
from steelyard.systems.processes import end_process, kill_group, start_process

_IMPORT_SECONDS = 600  # a module may load a model of its own

Message = dict[str, Any]


class _Worker:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.process = process
        self.usable = True
        self._numbers = count(1)
        self.ready: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
        self._waiting = {0: self.ready}
        self.listening = asyncio.create_task(self._listen())

    async def ask(self, message: Message, timeout: float) -> Message:
        assert self.process.stdin
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self.process.stdin.write(json.dumps(message | {"number": number}).encode() + b"\n")
        try:
            async with asyncio.timeout(timeout):
                return await self._waiting[number]
        except TimeoutError:
            # A thread cannot be stopped, so its whole process is, as soon as the other calls in it have ended.
            self.usable = False
            raise timeout_error(timeout) from None
        finally:
            self._waiting.pop(number, None)
            if not self.usable and not self._waiting:
                kill_group(self.process)

    async def _listen(self) -> None:
        assert self.process.stdout
        try:
            while (line := await self.process.stdout.readline()).endswith(b"\n"):
                reply = json.loads(line)
                self._settle(reply.pop("number"), reply)
        finally:
            self.usable = False
            await end_process(self.process)
            death = {"died": f"the function's process died with status {self.process.returncode}"}
            for number in (calls := list(self._waiting)):
                self._settle(number, death | {"among_others": len(calls) > 1})

    def _settle(self, number: int, reply: Message) -> None:
        if (waiting := self._waiting.pop(number, None)) and not waiting.done():
            waiting.set_result(reply)


class Workers:
    """Calls some `module:function`s in a process of their own, which is replaced when it hangs or dies."""

    def __init__(self, references: Sequence[str], folder: Path, env: Mapping[str, str]) -> None:
        self._references = references
        self._folder = folder
        self._env = env
        self._all: list[_Worker] = []
        self._starting = asyncio.Lock()
        self._quarantine: Workers | None = None
        self._one_at_a_time = asyncio.Lock()

    async def start(self) -> _Worker:
        """Raises SteelyardError if a function cannot be imported."""
        async with self._starting:
            if not self._all or not self._all[-1].usable:
                # -P keeps the user's files from shadowing our imports; -u keeps what a killed function printed.
                command = [sys.executable, "-P", "-u", "-m", "steelyard.systems.worker", json.dumps(self._references)]
                paths = [str(Path(path).absolute()) for path in sys.path]
                self._all = [worker for worker in self._all if not worker.listening.done()]
                self._all.append(_Worker(await start_process([*command, *paths], self._folder, self._env, stderr=None)))
            worker = self._all[-1]
            if not worker.ready.done():
                await asyncio.wait([worker.ready], timeout=_IMPORT_SECONDS)
            hello = worker.ready.result() if worker.ready.done() else {"died": "it did not finish"}
            if hello:
                raise SteelyardError(hello.get("fatal") or f"cannot import {self._references[0]}: {hello['died']}.")
            return worker

    async def call(self, message: Message, timeout: float) -> Any:
        reply = await (await self.start()).ask(message, timeout)
        if reply.get("among_others"):  # any of the calls in flight may have killed it, so each is tried alone
            async with self._one_at_a_time:
                self._quarantine = self._quarantine or Workers(self._references, self._folder, self._env)
                return await self._quarantine.call(message, timeout)
        current_ledger().calls += map(Call.from_json, reply.get("calls", ()))
        if "result" not in reply:
            raise SampleError(reply.get("error") or reply["died"])
        return reply["result"]

    async def aclose(self) -> None:
        if self._quarantine:
            await self._quarantine.aclose()
        for worker in self._all:
            await end_process(worker.process)
            worker.listening.cancel()
            with suppress(asyncio.CancelledError):
                await worker.listening
