"""A program as the system: the case as JSON on its standard input, the answer on its standard output."""

import asyncio
import json
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from steelyard.core.case import Case
from steelyard.core.errors import SampleError, SteelyardError
from steelyard.core.output import Output, looks_like_output, read_output
from steelyard.systems.base import System, timed, timeout_error
from steelyard.systems.processes import end_process, start_process

_STDERR_LINES = 3


@dataclass(frozen=True)
class CommandSystem(System):
    arguments: Sequence[str]
    folder: Path
    env: Mapping[str, str]
    timeout: float

    async def answer(self, case: Case) -> Output:
        started = time.perf_counter()
        try:
            process = await start_process(self.arguments, self.folder, self.env, stderr=asyncio.subprocess.PIPE)
        except (OSError, ValueError) as error:
            raise self._cannot_start(error) from error
        question = json.dumps(case.to_json(), ensure_ascii=False) + "\n"
        try:
            async with asyncio.timeout(self.timeout):
                stdout, stderr = await process.communicate(question.encode())
        except TimeoutError:
            raise timeout_error(self.timeout) from None
        finally:
            await end_process(process)
        if process.returncode:
            last_lines = stderr.decode(errors="replace").strip().splitlines()[-_STDERR_LINES:]
            raise SampleError(" | ".join([f"the command exited with status {process.returncode}", *last_lines]))
        try:
            return timed(read_reply(stdout.decode("utf-8-sig").rstrip("\r\n")), time.perf_counter() - started)
        except UnicodeDecodeError:
            raise SampleError("the command's output is not UTF-8 text") from None

    async def check_ready(self) -> None:
        program = self.arguments[0]
        if not shutil.which(self.folder / program if "/" in program else program, path=self.env.get("PATH")):
            raise self._cannot_start("it is missing or not executable")

    def _cannot_start(self, cause: object) -> SteelyardError:
        return SteelyardError(f"cannot start {self.arguments[0]} in {self.folder}: {cause}. Check `system.command`.")


def read_reply(text: str) -> Output:
    """An output written as JSON, or else the text itself, which may be JSON of the system's own shape."""
    with suppress(ValueError, RecursionError):
        if looks_like_output(value := json.loads(text)):
            return read_output(value)
    return read_output(text)
