"""Which of a run's calls go into batches, and sending them between two passes over its samples."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

from steelyard.config.models import TAKE_BATCHES
from steelyard.config.plan import Plan
from steelyard.core.calls import batching
from steelyard.core.case import Case
from steelyard.core.words import counted
from steelyard.providers.model import Models
from steelyard.runner.cost_cap import CostCap
from steelyard.runner.options import RunOptions
from steelyard.runner.tasks import together
from steelyard.store.batches import requests_left_before
from steelyard.store.database import Database

if TYPE_CHECKING:
    from steelyard.providers.batches import Batcher

_log = logging.getLogger("steelyard")
_SMALL_ROUND = 100
"""A later round of fewer samples than this is called live: the saving would not be worth another wait."""


class Batches:
    def __init__(self, plan: Plan, options: RunOptions, models: Models, database: Database, run_id: str) -> None:
        self._plan = plan
        form = plan.suite.system.form
        names = plan.checks.model_names() | ({form.model} if form and form.model and not options.outputs else set())
        self._batchers: list[Batcher] = []
        for name in () if database.is_scratch else sorted(names):  # a batch's id needs a run that can be resumed
            model = models.options(name)
            if model.provider in TAKE_BATCHES and (options.batch if model.batch is None else model.batch):
                self._batchers.append(models.get(name).use_batches(name, database, run_id))
        self._limits_latency = plan.suite.gate.max_latency_increase is not None
        if not options.resume and (left := requests_left_before(database, run_id)):
            _log.warning(
                f"The run before this one left {counted(left, 'request')} in batches, which are paid for. Only "
                "that run can collect them, with `steelyard run --resume` and an unchanged suite. This run asks anew."
            )

    def begin_round(self, samples: int, *, is_first: bool) -> None:
        for batcher in self._batchers:
            batcher.sends = is_first or samples >= _SMALL_ROUND

    def for_system(self, case: Case) -> AbstractContextManager[None]:
        """A conversation would take a batch for each turn, and a limit on latency needs a live call to measure."""
        return batching(bool(self._batchers) and case.id not in self._plan.scripts and not self._is_timed(case))

    def for_judges(self) -> AbstractContextManager[None]:
        return batching(bool(self._batchers))

    @property
    def has_queue(self) -> bool:
        return any(batcher.has_queue for batcher in self._batchers)

    async def exchange(self, cap: CostCap) -> str | None:
        """Send what is queued, as far as the cap allows, and wait for it. Returns why nothing could be sent."""
        budget = cap.left
        for batcher in self._batchers:
            budget = batcher.choose(budget)
        if not self.has_queue:
            return cap.too_little_left
        with self._saying_what_is_running():
            await together(batcher.exchange() for batcher in self._batchers)
        return None

    async def clean_up(self, *, finished: bool) -> None:
        for batcher in self._batchers:
            await batcher.clean_up(finished=finished)

    def _is_timed(self, case: Case) -> bool:
        limits = (getattr(check, "max_latency", None) for check in self._plan.checks_for(case))
        return self._limits_latency or any(limit is not None for limit in limits)

    @contextmanager
    def _saying_what_is_running(self) -> Iterator[None]:
        try:
            yield
        finally:  # nothing is, unless the wait was cut short
            for batcher in self._batchers:
                batcher.say_what_is_running()
