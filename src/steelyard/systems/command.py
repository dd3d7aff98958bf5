"""A program as the system: the case as JSON on its standard input, the answer on its standard output."""

import asyncio
import json
import os
import re
import shutil
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field

from steelyard.config.fingerprints import is_local_file
from steelyard.config.python_source import local_modules
from steelyard.config.system import TraceOptions
from steelyard.core.case import Case
from steelyard.core.errors import SampleError, SteelyardError
from steelyard.core.options import Text
from steelyard.core.output import Output
from steelyard.files.states import GENERATED
from steelyard.providers.replies import REPLY_BYTES, too_large
from steelyard.systems.base import System, timed, timeout_error
from steelyard.systems.form import LocalForm
from steelyard.systems.replies import read_reply
from steelyard.systems.workers import kill_group

_LONGEST_NAME = 200
if TYPE_CHECKING:
    from steelyard.systems.traces.receiver import Receiver

_STDERR_LINES = 3
_STDERR_BYTES = 64 * 1024
_LAST_OUTPUT_SECONDS = 0.25


def _argument_list(value: object) -> object:
    if isinstance(value, str):
        raise ValueError("write the program and its arguments as a list, such as [./bot, --json]; no shell is used")
    return value


class CommandForm(LocalForm[list[str]]):
    key = "command"
    options_type = Annotated[list[Text], BeforeValidator(_argument_list), Field(min_length=1)]

    def start(self, folder: Path, env: Mapping[str, str], timeout: float, wanted: Collection[str]) -> System:
        return CommandSystem(self.options, folder, env, timeout, wanted)

    def source(self) -> object:
        return self.options

    def files(self, folder: Path) -> list[Path]:
        return [folder / word for word in self.options if is_local_file(folder, word)]

    def likely_files(self, folder: Path) -> Iterator[Path]:
        """What a word names, as in `--prompt=p.txt`, `-m bot` or a shell's script, and what its Python imports."""
        without_logs = re.sub(r"(?:>+|\btee(?: -a)? ) *[^\s;&|]+", " ", " ".join(self.options))
        for word in set(re.split(r"""[\s=;&|<>()'"]+""", without_logs)):
            if not word.strip("./") or Path(word).is_absolute():
                continue
            if is_local_file(folder, word):
                yield folder / word
            for parent, folders, names in os.walk(folder / word):
                folders[:] = set(folders) - set(GENERATED)
                yield from (Path(parent, name) for name in names if is_local_file(Path(parent), name))
            module = word.removesuffix(".py").replace("/", ".")
            if len(module) < _LONGEST_NAME and all(part.isidentifier() for part in module.split(".")):
                yield from local_modules(folder, f"{module}.__main__")


class _Program(asyncio.SubprocessProtocol):
    """A running command. Unlike asyncio's Process, it tells the command's exit from the closing of its pipes."""

    def __init__(self) -> None:
        self.stdout, self.stderr = bytearray(), bytearray()
        self.exited, self._stdout_ended, self._stderr_ended = asyncio.Event(), asyncio.Event(), asyncio.Event()

    def connection_made(self, transport: Any) -> None:
        self.transport: asyncio.SubprocessTransport = transport
        self._stdin: asyncio.WriteTransport = transport.get_pipe_transport(0)

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if fd == 2:
            self.stderr += data
            del self.stderr[:-_STDERR_BYTES]
        elif len(self.stdout) <= REPLY_BYTES:
            self.stdout += data
            if len(self.stdout) > REPLY_BYTES:
                kill_group(self.transport)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd:
            (self._stdout_ended if fd == 1 else self._stderr_ended).set()

    def process_exited(self) -> None:
        self.exited.set()

    async def ask(self, question: bytes) -> float:
        """Returns the time at which it had answered."""
        self._stdin.write(question)
        self._stdin.close()
        await self.exited.wait()
        exited_at = time.perf_counter()
        # A child may hold the pipes for ever. One that only passes the output on, as `tee` does, needs a moment.
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_OUTPUT_SECONDS):
                await self._stdout_ended.wait()
                await self._stderr_ended.wait()
        if self.stdout or self.transport.get_returncode():
            return exited_at
        await self._stdout_ended.wait()  # it has left the answer to a child
        return time.perf_counter()

    async def end(self) -> None:
        kill_group(self.transport)
        try:
            await self.exited.wait()
        finally:
            if self._stdin.get_write_buffer_size():
                self._stdin.abort()
            self.transport.close()


@dataclass(frozen=True)
class CommandSystem(System):
    arguments: Sequence[str]
    folder: Path
    env: Mapping[str, str]
    timeout: float
    wanted: Collection[str] = ()
    """See `read_reply`."""
    receiver: "Receiver | None" = None

    def traced(self, options: TraceOptions) -> System:
        from steelyard.systems.traces.receiver import Receiver

        return replace(self, receiver=Receiver(options.port or 0, options.wait, for_command=True))

    async def aclose(self) -> None:
        if self.receiver:
            await self.receiver.aclose()

    async def answer(self, case: Case) -> Output:
        if self.receiver:
            return await self.receiver.answer_traced(lambda inbox: self._run(case, {**self.env, **inbox.variables()}))
        return await self._run(case, self.env)

    async def _run(self, case: Case, env: Mapping[str, str]) -> Output:
        started = time.perf_counter()
        program = await self._start(env)
        question = json.dumps(case.to_json(), ensure_ascii=False) + "\n"
        try:
            async with asyncio.timeout(self.timeout):
                answered = await program.ask(question.encode())
        except TimeoutError:
            raise timeout_error(self.timeout) from None
        finally:
            await program.end()
        if len(program.stdout) > REPLY_BYTES:
            raise too_large("the command's output")
        if status := program.transport.get_returncode():
            stderr = program.stderr.decode(errors="replace")
            if len(program.stderr) == _STDERR_BYTES:  # cut, perhaps inside a key that masking would then not know
                stderr = re.sub(r"^\S*", "", stderr)
            last_lines = stderr.strip().splitlines()[-_STDERR_LINES:]
            raise SampleError(" | ".join([f"the command exited with status {status}", *last_lines]))
        try:
            return timed(read_reply(program.stdout.decode("utf-8-sig").rstrip("\r\n"), self.wanted), answered - started)
        except UnicodeDecodeError:
            raise SampleError("the command's output is not UTF-8 text") from None

    async def _start(self, env: Mapping[str, str]) -> _Program:
        loop = asyncio.get_running_loop()
        starting = loop.create_task(
            loop.subprocess_exec(_Program, *self.arguments, cwd=self.folder, env=env, start_new_session=True)
        )
        try:
            # If its start is cancelled, asyncio kills only the command, and waits for ever on its children's pipes.
            return (await asyncio.shield(starting))[1]
        except asyncio.CancelledError:
            with suppress(OSError, ValueError):
                await (await starting)[1].end()
            raise
        except (OSError, ValueError) as error:
            raise self._cannot_start(error) from error

    async def check_ready(self) -> None:
        program = self.arguments[0]
        if not shutil.which(self.folder / program if "/" in program else program, path=self.env.get("PATH")):
            raise self._cannot_start("it is missing or not executable")

    def _cannot_start(self, cause: object) -> SteelyardError:
        return SteelyardError(f"cannot start {self.arguments[0]} in {self.folder}: {cause}. Check `system.command`.")
