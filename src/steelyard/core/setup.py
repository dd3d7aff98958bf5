"""How a run was configured. The rule in `run.py` holds here too: give a new field a default, and never change one."""

import dataclasses
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from steelyard.core.dependencies import CheckSources, Dependencies, differences
from steelyard.core.settings import Gate, WarningRules

Part = Literal["model", "prompts", "system", "checks", "judges", "dataset"]
Fingerprints = dict[Part, dict[str, str]]
"""For each part of the configuration, a hash of each named piece of it, such as a file."""

EVERY_KEY = "*"


@dataclass(frozen=True)
class MeanRules:
    """How the mean of a check's numbers is gated. They change no verdict, so they are not in the check's hash."""

    tolerance: float | None = None
    """In the measure's own units. None: `gate.tolerance`, as a share of the baseline's mean."""
    lower_is_better: bool = False
    min_mean: float | None = None
    max_mean: float | None = None


@dataclass(frozen=True)
class CheckRecord:
    """A check as a run applied it."""

    kind: str
    definition: dict[str, Any] = field(default_factory=dict)
    """The options that decide its verdicts, with secrets masked. Empty for cases' own checks, which each differ."""
    hash: str = ""
    """Of all that decides its verdicts: those options, a function's source, a judge's prompt and model."""
    tags: tuple[str, ...] = ()
    min_rate: float | None = None
    advisory: bool = False
    deterministic: bool = True
    judge: bool = False
    own: bool = False
    """Brought by cases, not listed in the suite; see `CaseRecord.own_checks`."""
    mean_rules: MeanRules = field(default_factory=MeanRules)

    def rules(self) -> list[Any]:
        """How its verdicts are gated, in a form to compare or hash."""
        return [self.min_rate, self.advisory, *set_fields(self.mean_rules).items()]

    def for_parts(self) -> "CheckRecord":
        """What holds for each of its parts: everything but the floor and the ceiling."""
        return replace(self, min_rate=None, mean_rules=replace(self.mean_rules, min_mean=None, max_mean=None))


@dataclass(frozen=True)
class Setup:
    """How a run was configured."""

    suite: str
    gate: Gate = field(default_factory=Gate)
    checks: dict[str, CheckRecord] = field(default_factory=dict)
    fingerprints: Fingerprints = field(default_factory=dict)
    deterministic: bool = False
    """Whether the system always gives the same output for the same case."""
    asked_model: str | None = None
    expect_model: str | None = None
    recorded: bool = False
    """The outputs came from a file."""
    lab: bool = False
    workspace: dict[str, str | None] = field(default_factory=dict)
    """The SHA-256 of each file that a check read, None for a missing one. Evidence, not configuration."""
    warnings: WarningRules = field(default_factory=WarningRules)
    metadata_read: tuple[str, ...] = ()
    """The keys of the cases' metadata that a check or a template can read, or EVERY_KEY."""
    revision: int = 0
    """Of Steelyard's own rules; see `core/revisions.py`."""
    former_hashes: dict[str, str] = field(default_factory=dict)
    """From each hash that an older release takes of this very configuration to today's."""
    masked_settings: dict[str, str] = field(default_factory=dict)
    """By `$NAME`, a hash of each setting of the system that masking hides from its fingerprints."""
    dependencies: Dependencies = field(default_factory=dict)
    """What the system was seen to use, and the variables under `requires.env`. They may differ between machines and
    with what was replayed, so they are not in the run's hash."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The system's settings and prompts, by dotted suite key and with secrets masked. They are kept to show
    what changed, and are in no hash."""
    max_repeats: int | None = None
    """The most samples of a case, where their number was chosen by their results. None for fixed repeats."""
    check_sources: CheckSources = field(default_factory=CheckSources)
    """What Python checks were seen to use. The run's hash covers its content, and not its paths."""
    prices: dict[str, tuple[float, float, float] | None] = field(default_factory=dict)
    """By model, the suite's price of input, output and cached tokens, for the models that the system may call."""

    def unwritten_changes(self, other: "Setup") -> list[str]:
        """What is known to differ in the system, beyond its fingerprints."""
        return differences(self.dependencies | self.masked_settings, other.dependencies | other.masked_settings)


def set_fields(record: Any, but: tuple[str, ...] = ()) -> dict[str, Any]:
    """A dataclass's fields that are not at their default, with whole floats and integers made alike."""
    values = {}
    for name, declared in record.__dataclass_fields__.items():
        value = getattr(record, name)
        default = declared.default if declared.default_factory is dataclasses.MISSING else declared.default_factory()
        if value != default and name not in but:
            if isinstance(value, MeanRules):
                value = set_fields(value)
            values[name] = int(value) if isinstance(value, float) and value.is_integer() else value
    return values
