"""What the runner needs of a system."""

from abc import abstractmethod
from dataclasses import replace

from steelyard.config.system import TraceOptions
from steelyard.core.case import Case
from steelyard.core.errors import SampleError, SteelyardError
from steelyard.core.output import Output
from steelyard.systems.watching.watcher import Sight


class System:
    @abstractmethod
    async def answer(self, case: Case) -> Output:
        """Raise SampleError if this case failed, and SteelyardError if every case would."""

    async def check_ready(self) -> None:
        """Raise SteelyardError if no case could be answered, as far as that can be told without trying one."""

    def traced(self, options: TraceOptions) -> "System":
        """The same system, with outputs that are filled in from its OpenTelemetry spans."""
        raise SteelyardError("`system.trace` is for a python, http or command system. Remove it.")

    async def aclose(self) -> None:
        """End whatever it started."""

    def sights(self) -> list[Sight]:
        """What it was seen to use since this was last asked. Only Python can be watched."""
        return []

    def remembered(self) -> list[Sight]:
        """What it read before this run, and may still hold in memory."""
        return []

    def question(self, case: Case) -> object:
        """All that the system is shown of the case, as JSON."""
        return case.to_json()


def timed(output: Output, seconds: float) -> Output:
    """The output with the latency that was measured, unless the system reported its own."""
    return output if output.latency is not None else replace(output, latency=round(seconds, 6))


def timeout_error(seconds: float) -> SampleError:
    return SampleError(f"timed out: no answer within {seconds:g} s (`timeout`)")
