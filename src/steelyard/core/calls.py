"""Calls to models, and the ledger in which one piece of work notes those that it makes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Self

UNREAD = "steelyard.record_call() was handed"
"""Begins the note on a call that could not be read."""
BATCH_PRICE = 0.5
"""The share of the usual price that a call in a batch costs, at OpenAI and at Anthropic."""


@dataclass(frozen=True)
class Bill:
    """What a call is charged for, so that it can be priced again. `input` includes both kinds of cached tokens."""

    input: int
    output: int
    cached: int | None = None
    cache_written: int | None = None
    estimate: float | None = None
    """Its cost where the suite gives no `price`: by the list price, or as the provider reported it."""


@dataclass(frozen=True, slots=True)
class Call:
    """One answered call. None means unknown, never zero."""

    model: str | None = None
    """The model named in the reply."""
    tokens: float | None = None
    cost: float | None = None
    """As a live call, so that runs can be compared however their calls were sent. See `billed`."""
    latency: float | None = None
    retries: int = 0
    replayed: bool = False
    """Taken from the cache, with its original latency and at today's `price`."""
    notes: tuple[str, ...] = ()
    """How the call differed from what was asked for, such as a temperature that the endpoint refused."""
    bill: Bill | None = None
    """None where the tokens are unknown, or the system reported the cost itself."""
    batched: bool = False

    @property
    def billed(self) -> float:
        """What the provider charges for it, as far as that is known."""
        return (self.cost or 0) * (BATCH_PRICE if self.batched else 1)

    def to_json(self) -> dict[str, Any]:
        numbers = {"tokens": self.tokens, "cost": self.cost, "latency": self.latency, "retries": self.retries}
        fields = {"model": self.model, **numbers, "notes": list(self.notes), "bill": self.bill and vars(self.bill)}
        return fields | {"batched": True} if self.batched else fields

    @classmethod
    def from_json(cls, fields: dict[str, Any], *, replayed: bool = False) -> Self:
        bill = Bill(**fields["bill"]) if fields.get("bill") else None
        return replace(cls(**fields), notes=tuple(fields["notes"]), replayed=replayed, bill=bill)


def names_model(name: str, answered: str) -> bool:
    """Whether a suite's name for a model stands for the one in a reply, which may have a vendor or a date added."""
    pattern = rf"(.*/)?{re.escape(name.rpartition('/')[2])}([-@](\d{{4}}-\d\d-\d\d|\d{{8}}|\d{{3,4}}))?"
    return bool(re.fullmatch(pattern, answered, re.IGNORECASE))


@dataclass
class Ledger:
    """The calls made for one repeat of one case, by the system or by one check."""

    case_id: str = ""
    repeat: int = 0
    calls: list[Call] = field(default_factory=list)


_current: ContextVar[Ledger | None] = ContextVar("steelyard_ledger", default=None)


@contextmanager
def keeping_ledger(case_id: str = "", repeat: int = 0) -> Iterator[Ledger]:
    ledger = Ledger(case_id, repeat)
    token = _current.set(ledger)
    try:
        yield ledger
    finally:
        _current.reset(token)


def current_ledger() -> Ledger:
    """The ledger of the work in hand; outside a run, one that nobody reads."""
    return _current.get() or Ledger()


_batching: ContextVar[bool] = ContextVar("steelyard_batching", default=False)


@contextmanager
def batching(allowed: bool) -> Iterator[None]:
    """Say whether the calls inside may join a batch. Whoever allows it must handle `Queued`."""
    token = _batching.set(allowed)
    try:
        yield
    finally:
        _batching.reset(token)


def may_batch() -> bool:
    return _batching.get()
