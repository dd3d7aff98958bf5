"""Calling a user's function, sync or async, in this process."""

import asyncio
import contextvars
import inspect
import json
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

from steelyard.checks.returned import read_returned
from steelyard.checks.values import parse_json
from steelyard.core.calls import Call
from steelyard.core.case import Case
from steelyard.core.errors import SampleError, describe_with_place
from steelyard.core.messages import refuse_unread
from steelyard.core.output import Output, read_output
from steelyard.core.verdict import Verdict
from steelyard.providers.replies import REPLY_BYTES, too_large
from steelyard.systems.base import timed
from steelyard.systems.record import FROM_UNKNOWN_THREAD
from steelyard.systems.threads import working


async def call_system(function: Callable[..., Any], case: Case, trace_wait: float | None = None) -> Output:
    """With `trace_wait`, the output is filled in from the function's spans."""
    with working() as work:
        if trace_wait is None:
            output = await _answer(function, case)
        else:
            from steelyard.systems.traces.in_process import answer_traced

            output = await answer_traced(lambda: _answer(function, case), work, trace_wait)
    if work.missed_a_call:
        calls = work.ledger.calls
        last = calls.pop() if calls else Call(output.model, output.tokens, output.cost)
        calls.append(replace(last, notes=(*last.notes, FROM_UNKNOWN_THREAD)))
    return output


async def _answer(function: Callable[..., Any], case: Case) -> Output:
    started = time.perf_counter()
    # A copy, so that a function that edits its case cannot change what the checks, or the next repeat, see.
    returned = await _call(function, case.model_copy(deep=True))
    output = timed(read_output(returned), time.perf_counter() - started)
    if len(json.dumps(output.to_json(), ensure_ascii=False).encode()) > REPLY_BYTES:
        raise too_large("what the function returned")
    return output


async def call_check(function: Callable[..., Any], case: Case, output: Output, args: dict[str, Any]) -> Verdict:
    if output.json is None and output.output is not None:
        with suppress(ValueError, SampleError):  # most answers are not JSON
            output = replace(output, json=parse_json(output.output))
    try:
        refuse_unread(*output.actions or ())
    except SampleError as error:  # only a check that reads them is to fail
        vars(output := copy(output))["actions"] = _Unknown(error)
    return read_returned(await _call(partial(function, **deepcopy(args)), case, output))


class _Unknown:
    """Stands for a list that is not known, and raises when it is read."""

    def __init__(self, error: SampleError) -> None:
        self._error = error

    def _refuse(self, *_: object) -> NoReturn:
        raise self._error

    __iter__ = __len__ = __getitem__ = __contains__ = __eq__ = __str__ = _refuse


async def _call(function: Callable[..., Any], *arguments: object) -> object:
    try:
        is_async = inspect.iscoroutinefunction(function)
        returned = function(*arguments) if is_async else await _in_thread(function, *arguments)
        return await returned if inspect.isawaitable(returned) else returned
    except asyncio.CancelledError:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise SampleError("the function raised CancelledError") from None
    except (Exception, SystemExit) as error:
        raise SampleError(describe_with_place(error)) from error


def _in_thread(function: Callable[..., Any], *arguments: object) -> asyncio.Future[object]:
    """A daemon thread, unlike a pool's, cannot keep the process alive when its function hangs."""
    outcome: Future[object] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(function(*arguments))
        except BaseException as error:  # as text, since a future cannot carry StopIteration
            outcome.set_exception(SampleError(describe_with_place(error)))

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return asyncio.wrap_future(outcome)
