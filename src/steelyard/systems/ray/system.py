"""A Python or command system, run on Ray. The cache, the checks, the limits and the store stay on the driver."""

import sys
from contextlib import AsyncExitStack
from pathlib import Path

import ray
from ray import cloudpickle
from ray.exceptions import RayError

from steelyard.config.plan import Plan
from steelyard.config.system import DEFAULT_TIMEOUT, RayOptions, SystemOptions
from steelyard.core.calls import current_ledger
from steelyard.core.case import Case
from steelyard.core.errors import SampleError, SteelyardError, describe
from steelyard.core.output import Output
from steelyard.providers.limits import Limiter
from steelyard.systems.base import System
from steelyard.systems.ray.cluster import TRIES, Pool, connected
from steelyard.systems.ray.host import Package, RemoteAttempt, pack
from steelyard.systems.replies import wanted_fields
from steelyard.systems.watching.watcher import Sight


class RaySystem(System):
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        # Paced once a worker is in hand: calls that had waited for workers would otherwise all start together.
        self._pace = Limiter(requests_per_minute=plan.suite.system.requests_per_minute)
        self._resources = AsyncExitStack()
        self._pool: Pool | SteelyardError | None = None
        self._sights: list[Sight] = []

    async def answer(self, case: Case) -> Output:
        pool = self._open()
        for _ in range(TRIES):
            worker = await pool.take()
            try:
                async with self._pace.slot():
                    attempt: RemoteAttempt = await worker.answer.remote(case)
            except RayError:
                pool.drop(worker)
                continue
            pool.give_back(worker)
            current_ledger().calls += attempt.calls
            self._sights += attempt.sights
            if isinstance(attempt.outcome, Exception):
                raise attempt.outcome
            return attempt.outcome
        raise SampleError(f"{TRIES} Ray workers in a row died during this call")

    def sights(self) -> list[Sight]:
        sights, self._sights = self._sights, []
        return sights

    async def aclose(self) -> None:
        await self._resources.aclose()

    def _open(self) -> Pool:
        """On the first call, so that a run that is all in the cache needs no cluster."""
        if self._pool is None:
            try:
                self._pool = self._start()
            except Exception as error:
                self._pool = SteelyardError(describe(error))
        if isinstance(self._pool, SteelyardError):
            raise self._pool
        return self._pool

    def _start(self) -> Pool:
        plan, options = self._plan, self._plan.suite.system
        form = _portable(options)
        local = self._resources.enter_context(connected(plan.environment.values.get("RAY_ADDRESS")))
        if local:
            _refuse_unmeetable(options.ray)
        elif on_files := [check.name for check in plan.checks if check.reads_workspace]:
            raise SteelyardError(
                f"check '{on_files[0]}' reads files on this machine, and on a Ray cluster the system writes to a copy "
                "of the folder. Use --shard for this suite, or a cluster that Steelyard starts."
            )
        elif outside := [a.file for case in plan.cases for a in case.attachments if a.file.startswith(("/", "../"))]:
            raise SteelyardError(
                f"the attachment {outside[0]} is outside the suite's folder, which is all that a Ray cluster is sent. "
                "Move it there, or use --shard."
            )
        values, names = plan.environment.values, (*plan.environment.from_file, *plan.suite.requires.env)
        package = Package(
            form=form,
            folder=plan.suite.folder if local else pack(plan.suite.folder),
            import_paths=[str(Path(path).absolute()) for path in sys.path if local],
            variables={name: values[name] for name in names} | options.env,
            timeout=options.timeout or DEFAULT_TIMEOUT,
            trace=options.trace,
            wanted=wanted_fields(plan),
        )
        pool = Pool(package, options.ray)
        self._resources.push_async_callback(pool.aclose)
        return pool


def _portable(options: SystemOptions) -> bytes:
    try:
        return bytes(cloudpickle.dumps(options.form))
    except Exception as error:
        advice = "Put it in a file beside the suite, and name it as module:function."
        raise SteelyardError(f"the system's function cannot be sent to Ray: {describe(error)}. {advice}") from error


def _refuse_unmeetable(options: RayOptions) -> None:
    """A cluster that was started here will not grow."""
    have = ray.cluster_resources()
    for key, resource, wanted in (("num_cpus", "CPU", options.num_cpus), ("num_gpus", "GPU", options.num_gpus)):
        if wanted > have.get(resource, 0):
            raise SteelyardError(
                f"`system.ray.{key}` asks for {wanted:g}, and this machine has {have.get(resource, 0):g}. "
                "Ask for less, or set RAY_ADDRESS to a cluster that has enough."
            )
