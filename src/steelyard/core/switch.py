"""The switch that turns Steelyard off."""

import os
from collections.abc import Mapping

from steelyard.core.errors import SteelyardError


def refuse_if_disabled(variables: Mapping[str, str] = os.environ) -> None:
    """Fail closed: a switch that is set to anything but a clear yes is off."""
    switch = variables.get("STEELYARD_ENABLED", "")
    if switch.strip().lower() not in ("", "1", "true", "yes", "on"):
        raise SteelyardError(f"Steelyard is disabled by STEELYARD_ENABLED={switch}. Unset it, or set it to true.")
