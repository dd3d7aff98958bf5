"""Steelyard tells you whether a change made your LLM feature worse, and whether that answer can be believed.

The names in `__all__` are the public interface. Every module below this one is private.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from steelyard.analysis.blame.result import Blame
    from steelyard.analysis.calibration.pairwise import PairwiseResult
    from steelyard.analysis.calibration.people import Estimate
    from steelyard.analysis.calibration.result import CalibrationResult
    from steelyard.analysis.document import CheckResult, Comparison, Difference, Obstacle
    from steelyard.analysis.experiment import Experiment
    from steelyard.analysis.mutations import Mutation, Mutations
    from steelyard.analysis.traffic.result import Monitoring
    from steelyard.api.baselines import accept
    from steelyard.api.blame import blame
    from steelyard.api.calibrate import calibrate
    from steelyard.api.coverage import coverage
    from steelyard.api.estimate import estimate
    from steelyard.api.experiment import experiment
    from steelyard.api.history import compare, load_result
    from steelyard.api.lab import run_lab
    from steelyard.api.monitor import monitor
    from steelyard.api.mutate import mutate
    from steelyard.api.pairwise import pairwise
    from steelyard.api.result import Result
    from steelyard.api.run import arun, run
    from steelyard.api.verify import averify, verify
    from steelyard.core.case import Case
    from steelyard.core.errors import SteelyardError
    from steelyard.core.output import Output
    from steelyard.core.protocols import Provider, Reply, Request
    from steelyard.core.transcript import Attempt, Transcript
    from steelyard.core.verdict import Verdict
    from steelyard.systems.forms import Suite
    from steelyard.systems.record import record_call

    __version__: str

__all__ = [
    "Attempt",
    "Blame",
    "CalibrationResult",
    "Case",
    "CheckResult",
    "Comparison",
    "Difference",
    "Estimate",
    "Experiment",
    "Monitoring",
    "Mutation",
    "Mutations",
    "Obstacle",
    "Output",
    "PairwiseResult",
    "Provider",
    "Reply",
    "Request",
    "Result",
    "SteelyardError",
    "Suite",
    "Transcript",
    "Verdict",
    "accept",
    "arun",
    "averify",
    "blame",
    "calibrate",
    "compare",
    "coverage",
    "estimate",
    "experiment",
    "load_result",
    "monitor",
    "mutate",
    "pairwise",
    "record_call",
    "run",
    "run_lab",
    "verify",
]

# Imported on first use, so that `steelyard --help` and the pytest plugin load none of it.
_HOMES = {
    "analysis.blame.result": ("Blame",),
    "analysis.calibration.pairwise": ("PairwiseResult",),
    "analysis.calibration.people": ("Estimate",),
    "analysis.calibration.result": ("CalibrationResult",),
    "analysis.document": ("CheckResult", "Comparison", "Difference", "Obstacle"),
    "analysis.experiment": ("Experiment",),
    "analysis.traffic.result": ("Monitoring",),
    "analysis.mutations": ("Mutation", "Mutations"),
    "api.baselines": ("accept",),
    "api.blame": ("blame",),
    "api.calibrate": ("calibrate",),
    "api.coverage": ("coverage",),
    "api.estimate": ("estimate",),
    "api.experiment": ("experiment",),
    "api.history": ("compare", "load_result"),
    "api.lab": ("run_lab",),
    "api.monitor": ("monitor",),
    "api.mutate": ("mutate",),
    "api.pairwise": ("pairwise",),
    "api.result": ("Result",),
    "api.run": ("arun", "run"),
    "api.verify": ("averify", "verify"),
    "core.case": ("Case",),
    "core.errors": ("SteelyardError",),
    "core.output": ("Output",),
    "core.protocols": ("Provider", "Reply", "Request"),
    "core.transcript": ("Attempt", "Transcript"),
    "core.verdict": ("Verdict",),
    "systems.forms": ("Suite",),
    "systems.record": ("record_call",),
}

if not TYPE_CHECKING:  # a type checker would take it as leave to use any name

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name == "__version__":
            return import_module("importlib.metadata").version("steelyard")
        for module, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(import_module(f"steelyard.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'steelyard' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return __all__
