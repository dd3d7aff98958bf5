"""The process in which a suite's Python functions run. It takes and gives one JSON message a line.

Apart from the runner, a function can be ended when it hangs, cannot crash the run, prints nothing into `--json -`,
and is imported afresh for every run.
"""

import asyncio
import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Coroutine
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

from steelyard.core.calls import keeping_ledger
from steelyard.core.case import Case
from steelyard.core.errors import SampleError, SteelyardError
from steelyard.core.output import Output
from steelyard.providers.user_code import load_function
from steelyard.systems.calls import call_check, call_system
from steelyard.systems.watching.check_watcher import CHECKS_JOURNAL, CheckWatcher
from steelyard.systems.watching.watcher import JOURNAL, Watcher, watch_if_asked

_FOLDER = Path.cwd()
_load = cache(partial(load_function, of_system=CHECKS_JOURNAL not in os.environ))


async def _perform(message: dict[str, Any]) -> Any:
    function = _load(message["function"], _FOLDER)
    case = Case.model_validate(message["case"]).in_folder(_FOLDER)
    if "output" in message:
        return asdict(await call_check(function, case, Output(**message["output"]), message["args"]))
    return (await call_system(function, case, message["trace_wait"])).to_json()


async def _respond(message: dict[str, Any], replies: BinaryIO, note_modules: Callable[[], None]) -> None:
    with keeping_ledger() as ledger:
        try:
            reply = {"result": await _perform(message)}
        except SampleError as error:
            reply = {"error": str(error)}
    note_modules()
    calls = [call.to_json() for call in ledger.calls]
    replies.write(json.dumps(reply | {"number": message["number"], "calls": calls}).encode() + b"\n")
    replies.flush()


def _beat(replies: BinaryIO, loop: asyncio.AbstractEventLoop) -> None:
    """Empty lines, which stop when a function holds the GIL or blocks the loop, and so holds up the others."""
    replies.write(b"\n")
    replies.flush()
    loop.call_later(0.1, _beat, replies, loop)


def _listen(
    messages: BinaryIO, respond: Callable[[Any], Coroutine[Any, Any, None]], loop: asyncio.AbstractEventLoop
) -> NoReturn:
    """Runs until the runner closes the pipe, which it also does by being killed."""
    for line in messages:
        if line.endswith(b"\n"):
            asyncio.run_coroutine_threadsafe(respond(json.loads(line)), loop)
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


def _serve() -> None:
    messages, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.path += [path for path in sys.argv[2:] if path not in sys.path]
    # Python trusts bytecode by the file's size and second of change, which a quick edit can leave the same.
    sys.dont_write_bytecode = True
    loop = asyncio.new_event_loop()
    watch_if_asked(JOURNAL, Watcher)
    checks = watch_if_asked(CHECKS_JOURNAL, CheckWatcher)
    note_modules = checks.note_modules if checks else lambda: None
    respond = partial(_respond, replies=replies, note_modules=note_modules)
    threading.Thread(target=_listen, args=(messages, respond, loop), daemon=True).start()
    # Imported before the loop runs, since a module may call asyncio.run as it loads.
    for reference in json.loads(sys.argv[1]):
        try:
            _load(reference, _FOLDER)
        except SteelyardError as error:
            replies.write(json.dumps({"number": 0, "fatal": str(error)}).encode() + b"\n")
            break
    else:
        note_modules()
        replies.write(b'{"number": 0}\n')
    replies.flush()
    asyncio.set_event_loop(loop)
    loop.call_soon(_beat, replies, loop)
    loop.run_forever()


if __name__ == "__main__":
    _serve()
