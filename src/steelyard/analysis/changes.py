"""What changed between a run and a later one, or today's suite. It looks at configurations, never at results."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

from steelyard.analysis.document import Comparison, Edits
from steelyard.core.calls import names_model
from steelyard.core.change import Change
from steelyard.core.conversation import USER
from steelyard.core.run import CaseRecord, Planned, Run, RunWarning, Usage
from steelyard.core.setup import EVERY_KEY, Part
from steelyard.core.words import together

OF_THE_SYSTEM: tuple[Part, ...] = ("model", "prompts", "system")


@dataclass(frozen=True)
class Changes:
    """The one answer to "what changed?", for the gate, `baseline status`, `baseline update`, resuming and `blame`."""

    before: Run
    now: Run | Planned

    @cached_property
    def parts(self) -> dict[Part, list[str]]:
        """For each part of the configuration that changed, the pieces that differ."""
        setups = before, now = self.before.setup, self.now.setup
        changes: dict[Part, list[str]] = {}
        for part in get_args(Part):
            old, new = (setup.fingerprints.get(part, {}) for setup in setups)
            # Recorded outputs need not say what made them, and what is unknown has not been seen to change.
            unknown = part in OF_THE_SYSTEM and any(
                (setup.recorded or setup.lab) and not setup.fingerprints.get(part) for setup in setups
            )
            changes[part] = [] if unknown else sorted(key for key in old | new if old.get(key) != new.get(key))
        changes["system"] = sorted({*changes["system"], *before.unwritten_changes(now)})
        was = sorted(self.before.system_usage.models)
        answered = sorted(self.now.system_usage.models) if isinstance(self.now, Run) else []
        if was and answered and was != answered:
            changes["model"].append(f"answered by {', '.join(answered)}, not {', '.join(was)}")
        changes["checks"] = sorted({*changes["checks"], *self.check_sources})
        changes["dataset"] += ["metadata"] * bool(self.metadata)
        changes["judges"] = sorted({*changes["judges"], *filter(self.other_judge, _judge_usage(self.now))})
        return {part: pieces for part, pieces in changes.items() if pieces}

    @property
    def of_the_system(self) -> list[str]:
        """The pieces that differ in the model, the prompts and the system."""
        return [piece for part in OF_THE_SYSTEM for piece in self.parts.get(part, ())]

    @property
    def rules(self) -> list[str]:
        """The keys of `gate` that differ, and the checks that are gated in another way. They change no verdict."""
        before, now = self.before.setup, self.now.setup
        keys = [key for key, value in now.gate if getattr(before.gate, key) != value]
        shared = (name for name in now.checks if name in before.checks)
        return keys + [name for name in shared if before.checks[name].rules() != now.checks[name].rules()]

    @cached_property
    def namesakes(self) -> list[tuple[CaseRecord, CaseRecord]]:
        """The cases that have the same id on both sides, as they were and as they are."""
        earlier = {case.id: case for case in self.before.cases}
        return [(earlier[case.id], case) for case in self.now.cases if case.id in earlier]

    @cached_property
    def cases(self) -> Edits:
        kept = {case.id for case, _ in self.namesakes}
        return Edits(
            added=[case.id for case in self.now.cases if case.id not in kept],
            removed=[case.id for case in self.before.cases if case.id not in kept],
            edited=[
                b.id
                for a, b in self.namesakes
                if (a.content_hash, a.own_checks) != (b.content_hash, b.own_checks) or b.id in self.metadata
            ],
        )

    @cached_property
    def metadata(self) -> dict[str, list[str]]:
        """By case, the keys of its metadata that differ, among those that were read in both runs."""
        read = [set(run.setup.metadata_read) for run in (self.before, self.now)]
        edits = {
            b.id: [
                key
                for key in sorted(a.metadata | b.metadata)
                if a.metadata.get(key) != b.metadata.get(key) and all(keys & {key, EVERY_KEY} for keys in read)
            ]
            for a, b in self.namesakes
            if a.metadata != b.metadata
        }
        # With `conversation:` switched on or off, the case asks something else.
        edits |= {b.id: ["turns", "goal"] for a, b in self.namesakes if a.continued != b.continued}
        return {id: keys for id, keys in edits.items() if keys}

    @cached_property
    def checks(self) -> Edits:
        old, new = self.before.setup.checks, self.now.setup.checks
        return Edits(
            added=[name for name in new if name not in old],
            removed=[name for name in old if name not in new],
            edited=[name for name in new if name in old and (self._redefined(name) or self.other_judge(name))],
        )

    @cached_property
    def check_sources(self) -> dict[str, list[str]]:
        """By Python check, its helpers and data files that were edited."""
        return self.before.setup.check_sources.edits(self.now.setup.check_sources)

    @cached_property
    def price_factors(self) -> tuple[float, float]:
        """The least and the most that changes of `price` alone can have multiplied the system's cost by."""
        old, new = self.before.setup.prices, self.now.setup.prices
        answered = self.before.system_usage.models
        # A prompt has one model. The user's own code may call any of the suite's, so its replies say which.
        is_prompt = "settings" in self.before.setup.fingerprints.get("model", {})
        factors = [1.0] * any(not is_prompt and not any(names_model(name, one) for name in old) for one in answered)
        for name in old.keys() & new.keys():
            if is_prompt or any(names_model(name, one) for one in answered):
                factors += _factors(old[name], new[name])
        return min(factors, default=1.0), max(factors, default=1.0)

    def other_judge(self, name: str) -> bool:
        """Whether other models gave the check's verdicts. A judge that was never called tells nothing."""
        old, new = (_judge_usage(run).get(name) for run in (self.before, self.now))
        return bool(old and new and old.models and new.models and old.models.keys() != new.models.keys())

    @property
    def other_user(self) -> bool:
        """Whether both runs had a simulated user, and not the same one."""
        old, new = (run.setup.fingerprints.get("judges", {}).get(USER) for run in (self.before, self.now))
        return bool(old and new and old != new) or self.other_judge(USER)

    def _redefined(self, name: str) -> bool:
        old, new = self.before.setup.checks[name], self.now.setup.checks[name]
        if name in self.check_sources:
            return True
        if old.own and new.own:  # each case holds its own definition
            return False
        return (old.kind, old.hash, old.own) != (new.kind, new.hash, new.own) or (
            not old.hash and old.definition != new.definition
        )


def _factors(old: Sequence[float] | None, new: Sequence[float] | None) -> list[float]:
    if old == new:
        return [1.0]
    if old is None or new is None:  # the list price, which no run records
        return [0.0, math.inf]
    return [now / before if before else math.inf for before, now in zip(old, new, strict=True) if before or now]


def _judge_usage(side: Run | Planned) -> Mapping[str, Usage]:
    return side.judge_usage if isinstance(side, Run) else {}


def setting_changes(before: Mapping[str, Any], now: Mapping[str, Any], changed: Collection[Part]) -> list[Change]:
    """How the settings differ, in the parts whose fingerprints do. A run from an older release kept none."""
    keys = [key for key in {**before, **now} if before.get(key) != now.get(key) and _part_of(key) in changed]
    return [Change.of_setting(key, before.get(key), now.get(key)) for key in keys] if before and now else []


def _part_of(key: str) -> Part:
    if key.startswith("models.") or key in ("system.expect_model", "system.prompt.model"):
        return "model"
    return "prompts" if key.startswith("system.prompt.") and key != "system.prompt.score" else "system"


def many_changes(comparison: Comparison) -> Iterator[RunWarning]:
    """Warn where several parts changed at once. What was only added is not compared, so it can have caused nothing."""
    edits: dict[Part, Edits] = {"dataset": comparison.cases, "checks": comparison.checks, "judges": comparison.checks}
    only_added = {part for part, each in edits.items() if each.added and not (each.edited or each.removed)}
    parts = [part for part in comparison.changes if part not in only_added]
    if len(parts) > 1:
        others = together(parts[1:], len(parts))
        yield RunWarning(
            "many_changes",
            f"The {together(parts, len(parts))} changed together, so there is no telling which one caused a "
            f"difference. To separate them, run with the new {parts[0]} and the baseline's {others}.",
        )
