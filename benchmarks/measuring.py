"""What the benchmarks of whole processes share."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

STEELYARD = str(Path(sys.executable).with_name("steelyard"))


class Spent(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(command, folder=None, variables=None, stderr=None):
    """Run a command that must succeed, with its bytecode kept, as it is after an install."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | (variables or {})
    started = time.perf_counter()
    child = subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=stderr)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command} ended with {os.waitstatus_to_exitcode(status)}")
    return Spent(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def missed_any(results):
    """Print each figure beside the most that it may be."""
    for what, (figure, most) in results.items():
        print(f"{what}: {figure:.2f} (target: at most {most:.3g})")
    return any(figure > most for figure, most in results.values())
