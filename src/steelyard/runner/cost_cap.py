"""The cap on what a run may spend."""

import math

from steelyard.config.plan import Plan
from steelyard.core.errors import SteelyardError
from steelyard.core.transcript import Attempt
from steelyard.providers.model import Models


class CostCap:
    """Adds up what is paid. Calls that are in flight when the cap is reached still finish."""

    def __init__(self, cap: float | None, *, system_is_live: bool) -> None:
        self._cap = cap
        self._system_is_live = system_is_live
        self._spent = 0.0
        self._unpriced = False

    def refuse_unknown_prices(self, plan: Plan, models: Models) -> None:
        if self._cap is None:
            return
        names = plan.model_names() if self._system_is_live else plan.checks.model_names()
        if self._system_is_live and (form := plan.suite.system.form) and form.model is not None:
            names.add(form.model)
        for name in sorted(names):
            if models.options(name).provider != "local" and not models.get(name).price_is_known():
                raise SteelyardError(
                    f"--max-cost cannot be kept, because the price of model '{name}' is unknown. "
                    "Give it `price: {input: ..., output: ...}`, in dollars per million tokens."
                )

    def charge(self, attempt: Attempt, already_paid: Attempt | None) -> None:
        """`already_paid` is the part of the attempt that was charged before, or that an earlier command made."""
        paid = already_paid.judge_calls if already_paid else {}
        calls = [call for name, calls in attempt.judge_calls.items() for call in calls[len(paid.get(name, ())) :]]
        for call in calls + attempt.system_calls if self._system_is_live and not already_paid else calls:
            if not call.replayed:
                self._spent += call.billed
                self._unpriced |= call.cost is None

    @property
    def spent(self) -> float:
        return self._spent

    @property
    def left(self) -> float:
        return math.inf if self._cap is None else self._cap - self._spent

    @property
    def too_little_left(self) -> str:
        """Why no batch may be sent."""
        return f"it spent ${self._spent:.4g}, and at worst another batch could pass --max-cost {self._cap:g}"

    @property
    def reached(self) -> str | None:
        """Why no more samples may be started."""
        if self._cap is None:
            return None
        if self._unpriced:
            return "a call's cost was not reported, so --max-cost could not be kept; have the system return `cost`"
        if self._spent and self._spent >= self._cap:
            return f"it spent ${self._spent:.4g}, which reached --max-cost {self._cap:g}"
        return None
