"""Running coroutines side by side, and from code that is not async."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from typing import Any, TypeVar

T = TypeVar("T")


async def together(coroutines: Iterable[Coroutine[Any, Any, None]]) -> None:
    """The first to raise cancels the rest, and its exception comes out as it is, not in a group."""
    try:
        async with asyncio.TaskGroup() as group:
            for coroutine in coroutines:
                group.create_task(coroutine)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__


async def share_out(jobs: Iterable[T], work: Callable[[Iterator[T]], Coroutine[Any, Any, None]], workers: int) -> None:
    """The workers draw on the same jobs, so a slow one holds up no other.

    The jobs end when this task is cancelled: a call that swallows its cancellation must not go on to the next.
    """
    task = asyncio.current_task()
    assert task
    earlier = task.cancelling()
    shared = takewhile(lambda _: task.cancelling() <= earlier, jobs)
    await together(work(shared) for _ in range(workers))


def wait_for(coroutine: Coroutine[Any, Any, T]) -> T:
    """Its result, from any thread. Where a loop is already running, as in a notebook, another thread runs it."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(coroutine)

    async def finish() -> None:
        await task

    def run() -> T:
        # With a loop of its own making, a Runner leaves the thread's current loop alone.
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(finish())
        return task.result()

    if not _loop_is_running():
        return run()
    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(run).result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(task.cancel)
            raise


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
