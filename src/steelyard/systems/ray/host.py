"""What runs in a Ray worker: the same system as in a local run, so that it hangs and crashes in the same way."""

import io
import os
import shutil
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ray import cloudpickle

from steelyard.config.system import TraceOptions
from steelyard.core.calls import Call, keeping_ledger
from steelyard.core.case import Case
from steelyard.core.errors import SampleError, SteelyardError, describe
from steelyard.core.output import Output
from steelyard.files import limits
from steelyard.systems.base import System
from steelyard.systems.watching.watcher import Sight

_STAYS_BEHIND = (".steelyard", ".venv", ".git", ".env", "__pycache__")


@dataclass(frozen=True)
class Package:
    """All that a worker needs to become the system."""

    form: bytes
    """The LocalForm as Ray serialises it. It may hold the user's function, so it is opened once the folder is there."""
    folder: Path | bytes
    """The suite's folder itself, or an archive of it."""
    import_paths: list[str]
    variables: dict[str, str]
    timeout: float
    trace: TraceOptions | None
    wanted: set[str]
    """See `read_reply`."""


@dataclass(frozen=True)
class RemoteAttempt:
    """What a worker sends back. Faults travel as values, so that whatever Ray raises is a fault of the cluster."""

    outcome: Output | SampleError | SteelyardError
    calls: list[Call]
    sights: list[Sight]


class Host:
    _system: System
    _folder: Path
    _copy: Path | None = None

    async def ping(self) -> None:
        """Returns once the worker has a place on a node, if it is still alive."""

    async def load(self, package: Package) -> str | None:
        """Why the system cannot be run here, if it cannot."""
        try:
            folder = package.folder if isinstance(package.folder, Path) else self._unpack(package.folder)
            self._folder = folder
            os.chdir(folder)
            os.environ.update(package.variables)
            sys.path[:] = dict.fromkeys([str(folder), *package.import_paths, *sys.path])
            self._system = cloudpickle.loads(package.form).start(
                folder, dict(os.environ), package.timeout, package.wanted
            )
            if package.trace:
                self._system = self._system.traced(package.trace)
            await self._system.check_ready()
        except Exception as error:  # loading a function runs the user's code
            return describe(error)
        return None

    async def answer(self, case: Case) -> RemoteAttempt:
        with keeping_ledger(case.id) as ledger:
            outcome: Output | SampleError | SteelyardError
            try:
                outcome = await self._system.answer(case.in_folder(self._folder))
            except SteelyardError as error:
                outcome = SteelyardError(str(error))
            except Exception as error:
                outcome = SampleError(describe(error), getattr(error, "raw", None))
            return RemoteAttempt(outcome, ledger.calls, self._system.sights())

    async def close(self) -> None:
        if hasattr(self, "_system"):
            await self._system.aclose()
        if self._copy:
            shutil.rmtree(self._copy, ignore_errors=True)

    def _unpack(self, archive: bytes) -> Path:
        self._copy = Path(tempfile.mkdtemp(prefix="steelyard-"))
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(self._copy, filter="data")
        return self._copy


def pack(folder: Path) -> bytes:
    """The folder for other nodes. Ray's own `working_dir` cannot be set once the caller has initialised Ray."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as files:
        for parent, folders, names in os.walk(folder, followlinks=True):
            folders[:] = [name for name in folders if _travels(Path(parent, name))]
            for path in (Path(parent, name) for name in names):
                if path.is_file() and _travels(path):
                    _refuse_if_too_large(archive.tell() + path.stat().st_size, folder)
                    files.add(path, str(path.relative_to(folder)))
    return archive.getvalue()


def _travels(path: Path) -> bool:
    is_environment = (path / "pyvenv.cfg").exists()
    return path.name not in _STAYS_BEHIND and not path.name.startswith(".env.") and not is_environment


def _refuse_if_too_large(size: int, folder: Path) -> None:
    if size > limits.FILE_BYTES:
        raise SteelyardError(
            f"{folder} holds more than {limits.megabytes(limits.FILE_BYTES)}, which is too much to send to Ray's "
            "nodes. Move large files, such as a model's weights, to a place that the nodes can read."
        )
