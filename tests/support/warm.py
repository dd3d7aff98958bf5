"""The command and its workers, forked from processes that have done their imports, which are most of a short run.

Each is still a process of its own, with its own folder, environment, pipes and exit code.
"""

import asyncio
import atexit
import gc
import os
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib import import_module
from itertools import cycle
from multiprocessing.connection import Connection

SECONDS = 240
_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "SSL_")
_LIBRARIES = (
    "aiohttp",
    "genai_prices",
    "jinja2.sandbox",
    "jsonschema",
    "numpy.random",
    "re2",
    "rich.progress",
    "rich.table",
)
_NOT_IMPORTED = (".__main__", ".pytest_plugin", ".ray", ".starter", ".traces", ".worker")
_WORKER = "steelyard.systems.worker"
_turns = cycle("ab")  # two parents, so that successive runs order their sets differently, as real ones do


def can_fork(env):
    """Not with a variable that Python or a library has already read."""
    return _read_at_start(env) == _USUAL


def _read_at_start(env):
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}


_ENV = dict(os.environ)
_USUAL = _read_at_start(_ENV)


class Forked:
    """A running command, with the part of Popen's interface that tests use. Call `communicate` before the next."""

    def __init__(self, arguments, folder, env):
        (their_in, self._in), (self._out, their_out), (self._err, their_err) = os.pipe(), os.pipe(), os.pipe()
        server = _server("steelyard", next(_turns))
        self._call, self.pid = _fork(server, [their_in, their_out, their_err], arguments, folder, env)
        self.returncode = None

    def poll(self, seconds=0):
        if self.returncode is None and self._call.poll(seconds):
            with self._call:
                self.returncode = self._call.recv()
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def communicate(self, stdin=""):
        with ThreadPoolExecutor() as threads:
            threads.submit(_write, self._in, stdin)
            out, err = threads.map(_read, (self._out, self._err))
        self.poll(SECONDS)
        return out, err


class _ForkedWorker:
    """With the part of asyncio's Process that the runner uses."""

    async def start(self, arguments, folder, env):
        (their_in, our_in), (our_out, their_out), loop = os.pipe(), os.pipe(), asyncio.get_running_loop()
        self._call, self.pid = _fork(_server(_WORKER), [their_in, their_out, os.dup(2)], arguments, folder, env)
        self.stdout, self.returncode = asyncio.StreamReader(limit=1 << 30), None
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(self.stdout), os.fdopen(our_out, "rb"))
        self.stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(our_in, "wb"))
        return self

    async def wait(self):
        while self.returncode is None:
            if self._call.poll():
                with self._call:
                    self.returncode = self._call.recv()
            await asyncio.sleep(0.002)


def forking_workers(start_process):
    """To stand in for the runner's function of that name."""

    async def start(arguments, folder, env):
        if not can_fork(env) or "FRESH_WORKERS" in env:
            return await start_process(arguments, folder, env)
        return await _ForkedWorker().start(arguments[arguments.index(_WORKER) + 1 :], folder, env)

    return start


def _fork(server, streams, arguments, folder, env):
    """The connection that will give the exit code, and the process's id."""
    ours, theirs = socket.socketpair()
    descriptors = [theirs.detach(), *streams]
    socket.send_fds(server, [b"."], descriptors)
    for descriptor in descriptors:
        os.close(descriptor)
    call = Connection(ours.detach())
    call.send((arguments, folder, dict(env)))
    return call, call.recv()


def _write(descriptor, text):
    with os.fdopen(descriptor, "w", encoding="utf-8") as pipe:
        pipe.write(text)


def _read(descriptor):
    with os.fdopen(descriptor, encoding="utf-8") as pipe:
        return pipe.read()


@cache
def _server(module, turn=None):
    ours, theirs = socket.socketpair()
    with theirs:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}  # of the kind that its children will have
        process = subprocess.Popen(
            [sys.executable, "-P", *["-u"] * (module == _WORKER), __file__, module], stdin=theirs, env=_ENV, **pipes
        )
    assert process.stdout.readline(), process.stderr.read().decode()
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _warm_up_command():
    import steelyard
    from steelyard.analysis.document import Document
    from steelyard.core.options import Options, adapter
    from steelyard.core.run import CaseRecord, Run
    from steelyard.core.secrets import Masker
    from steelyard.reports.html import page
    from steelyard.store.rows import Figures
    from steelyard.systems import workers
    from steelyard.systems.watching.dependencies import installed_packages

    for module in pkgutil.walk_packages(steelyard.__path__, "steelyard."):
        if not any(part in module.name for part in _NOT_IMPORTED):
            import_module(module.name)
    for library in _LIBRARIES:
        import_module(library)
    kinds = Options.__subclasses__()
    for kind in kinds:
        kind.model_rebuild(raise_errors=False)
        kinds += kind.__subclasses__()
    for kind in (CaseRecord, Document, Figures, Run):
        adapter(kind)
    # Each of these keeps what it has compiled or read.
    Masker().json({"name": "a text that is long enough to search"})
    installed_packages()
    for name in page._environment().list_templates():
        page._environment().get_template(name)
    workers.start_process = forking_workers(workers.start_process)
    _server(_WORKER)


def _warm_up_worker():
    """No more than a worker imports by itself."""
    import_module(_WORKER).Case.model_rebuild()
    del sys.modules[_WORKER]


def _serve(module):
    """Returns only in a child, which is then set up to be that module."""
    with socket.socket(fileno=os.dup(0)) as requests:
        while descriptors := socket.recv_fds(requests, 1, 4)[1]:
            call, *streams = descriptors
            # Workers run side by side, so each is waited for by a process of its own.
            if module != _WORKER or not os.fork():
                if not (child := os.fork()):
                    break
                _report(child, call, streams)
                if module == _WORKER:
                    os._exit(0)
            else:
                for descriptor in descriptors:
                    os.close(descriptor)
                with suppress(ChildProcessError):
                    os.waitpid(-1, os.WNOHANG)
        else:
            os._exit(0)
    with Connection(call) as caller:
        if module == _WORKER:
            os.setsid()
        sys.argv[1:], folder, env = caller.recv()
        caller.send(os.getpid())
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    signal.alarm(SECONDS)


def _report(child, call, streams):
    for stream in streams:
        os.close(stream)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    with Connection(call) as caller, suppress(BrokenPipeError):
        caller.send(code)


if __name__ == "__main__":
    [module] = sys.argv[1:]
    _warm_up_worker() if module == _WORKER else _warm_up_command()
    gc.freeze()
    print("ready", flush=True)
    _serve(module)
    runpy.run_module(module, run_name="__main__")
