"""Asking a judge about labelled outputs, within `--max-cost`."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from steelyard.analysis.calibration.agreement import Judged
from steelyard.calibration.judge import Judge
from steelyard.calibration.labelled import Labelled
from steelyard.core.calls import Call
from steelyard.core.errors import SampleError, SteelyardError, describe
from steelyard.core.verdict import Verdict
from steelyard.judges.judge import bind_judge
from steelyard.providers.endpoints import PROVIDERS
from steelyard.providers.model import Models
from steelyard.runner.session import Progress, Session

T = TypeVar("T")

_GIVE_PRICE = "Give it `price: {input: ..., output: ...}`, in dollars per million tokens."


class Budget:
    """Adds up what one command pays, and starts no call that is likely to pass the cap."""

    def __init__(self, cap: float | None) -> None:
        self.cap = cap
        self.spent = 0.0
        self.reserved = 0.0
        """Kept back for calls that must still be made."""
        self.ran_out = False
        """A call was not made."""
        self._likely = 0.0
        self._is_price_known = False
        self._in_flight = 0
        self._alone = asyncio.Lock()

    @property
    def left(self) -> float:
        return math.inf if self.cap is None else self.cap - self.spent

    @property
    def too_little(self) -> str:
        return f"it spent ${self.spent:.4g}, and going on would pass --max-cost {self.cap or 0:g}"

    def refuse_unknown_prices(self, models: Models, names: Iterable[str]) -> None:
        """A provider of the user's own may report its costs, so it is refused only once it has not."""
        for name in names if self.cap is not None else ():
            if models.options(name).provider in PROVIDERS and not models.get(name).price_is_known():
                raise SteelyardError(
                    f"--max-cost cannot be kept, because the price of model '{name}' is unknown. {_GIVE_PRICE}"
                )

    def expect_another_price(self) -> None:
        """Calls go one at a time, until one of them has shown what they cost."""
        self._is_price_known = False

    async def ask(
        self, session: Session, question: Callable[[], Awaitable[T]], case_id: str, repeat: int = 0
    ) -> tuple[T | Exception, list[Call]]:
        """As `Session.ask`. A call that there is no money for is an error."""
        async with nullcontext() if self.cap is None or self._is_price_known else self._alone:
            if self.ran_out or self._likely * (self._in_flight + 1) + self.reserved > self.left + 1e-12:
                self.ran_out = True
                return SampleError("not asked, to keep within --max-cost"), []
            self._in_flight += 1
            said, calls = await session.ask(question, case_id, repeat)
            self._in_flight -= 1
            self._pay([call for call in calls if not call.replayed])
            return said, calls

    def _pay(self, calls: Sequence[Call]) -> None:
        if self.cap is not None and any(call.cost is None for call in calls):
            raise SteelyardError(f"--max-cost cannot be kept, because a model did not report its cost. {_GIVE_PRICE}")
        if calls:
            self.spent += (paid := sum(call.billed for call in calls))
            self._likely = max(paid, self._likely) if self._is_price_known else paid
            self._is_price_known = True


@dataclass(frozen=True)
class Asker:
    session: Session
    budget: Budget
    repeats: int = 1
    progress: Progress | None = None

    async def judge(self, judge: Judge, outputs: Sequence[Labelled]) -> list[Judged]:
        """Each output with the judge's verdicts on it, and what they cost."""
        self.budget.refuse_unknown_prices(self.session.models, judge.check.model_names())
        self.budget.expect_another_price()
        grade = bind_judge(judge.check, self.session.models)
        verdicts: dict[tuple[int, int], Verdict] = {}
        costs: list[list[float | None]] = [[] for _ in outputs]

        async def ask(job: tuple[int, int]) -> None:
            index, repeat = job
            case, output = outputs[index].first.case, outputs[index].first.output
            said, calls = await self.budget.ask(self.session, partial(grade, case, output), case.id, repeat)
            judge.count(calls)
            verdicts[job] = said if isinstance(said, Verdict) else Verdict("error", describe(said))
            costs[index] += [call.cost for call in calls]

        repeats = range(self.repeats)
        await self.session.each([(index, n) for index in range(len(outputs)) for n in repeats], ask, self.progress)
        return [
            with_verdicts(
                output,
                [verdicts[index, repeat] for repeat in repeats],
                None if not paid or None in paid else sum(filter(None, paid)) / self.repeats,
            )
            for index, (output, paid) in enumerate(zip(outputs, costs, strict=True))
        ]


def with_verdicts(output: Labelled, verdicts: Sequence[Verdict], cost: float | None = None) -> Judged:
    return Judged(output.passes, verdicts, output.first.case.tags, output.votes, cost)
