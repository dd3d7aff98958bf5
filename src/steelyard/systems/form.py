"""The base classes of the forms of system. They are apart from `base.py`, which every worker process imports."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import ClassVar, TypeVar

from steelyard.config.plan import Plan
from steelyard.config.system import DEFAULT_TIMEOUT, Description
from steelyard.providers.limits import Limiter
from steelyard.providers.model import Models
from steelyard.systems.base import System
from steelyard.systems.replies import wanted_fields

T = TypeVar("T")


class Form(Description[T], ABC):
    """One way to describe and run a system, such as `http:`. A new form needs only `key`, `options_type` and `open`."""

    takes_own_slots: ClassVar[bool] = False
    """Whether it waits for the limiter itself, as one that retries must."""

    @abstractmethod
    def open(self, plan: Plan, models: Models, limiter: Limiter) -> System:
        """The system, ready to be asked. Import slow libraries here or later: every run imports every form."""


class LocalForm(Form[T]):
    """A form that works in the suite's folder and needs nothing else, so that a Ray worker can start it too."""

    @abstractmethod
    def start(self, folder: Path, env: Mapping[str, str], timeout: float, wanted: Collection[str]) -> System:
        """The system, ready to be asked. `wanted` is for `read_reply`."""

    def open(self, plan: Plan, models: Models, limiter: Limiter) -> System:
        system = plan.suite.system
        env = {**plan.environment.values, **system.env}
        return self.start(plan.suite.folder, env, system.timeout or DEFAULT_TIMEOUT, wanted_fields(plan))
