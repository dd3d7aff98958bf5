"""Does the suite now ask less than its baseline did? Making a test easier must not be a way to pass it."""

import math
import operator
from collections.abc import Callable, Collection, Iterator
from typing import Any, cast

from steelyard.analysis.document import Obstacle
from steelyard.analysis.gate.cases import CaseMoves
from steelyard.analysis.gate.pairing import Pairing
from steelyard.analysis.measures import EPSILON
from steelyard.core.run import CaseRecord, RunWarning
from steelyard.core.setup import CheckRecord, Setup
from steelyard.core.verdict import Counts, check_of
from steelyard.core.words import counted, percent, some
from steelyard.stats.breaks import standard_errors
from steelyard.stats.pairs import Pair
from steelyard.stats.significance import LOPSIDED

_CLEARLY_GONE = 2.5  # standard errors
_SEVERAL = 3  # samples


def _raised(old: float | None, new: float | None) -> bool:
    return (math.inf if new is None else new) > (math.inf if old is None else old)


def _left(strict: object) -> Callable[[object, object], bool]:
    return lambda old, new: old == strict and new != strict


LOOSENED: dict[str, Callable[[Any, Any], bool]] = {
    "rule": _left("tolerance"),
    "tolerance": _raised,
    "max_error_rate": _raised,
    "on_error": _left("fail"),
    "on_inconclusive": _left("fail"),
    "on_trade": _left("needs_approval"),
    "on_changed_suite": _left("needs_approval"),
    "require_baseline": _left(True),
    "require_calibration": _left(True),
    "max_cost_increase": _raised,
    "max_latency_increase": _raised,
    "signers": lambda old, new: old is not None and new != old,
}
"""For every field of `Gate`, whether a change from one value to another lets more through."""
MEAN_LOOSENED: dict[str, Callable[[Any, Any], bool]] = {
    "tolerance": lambda old, new: new != old and (None in (old, new) or new > old),  # unset may be the wider one
    "lower_is_better": operator.ne,
    "min_mean": lambda old, new: old is not None and (new is None or new < old),
    "max_mean": _raised,
}
"""The same for `MeanRules`."""


def concessions(cases: CaseMoves) -> list[Obstacle]:
    """Every way in which the later run asks less than the earlier one."""
    pairing = cases.pairing
    found = [*_settings(pairing.before.setup, pairing.now.setup), *_checks(pairing), *_cases(pairing)]
    named = {obstacle.check for obstacle in found if obstacle.check}
    return found + [each for each in (*_skips(cases), *_part_errors(pairing.even)) if each.check not in named]


def fewer_scored(pairing: Pairing) -> Iterator[RunWarning]:
    """A warning about skips, which is all that they get while noise could explain them."""
    for name in pairing.gated_before:
        scored, lost = _scored_and_lost(pairing, name)
        if (skipped := _skipped(pairing, name, lost)) and len(lost) < len(scored):
            yield RunWarning(
                "fewer_scored",
                f"{name} now skips {counted(len(skipped))} that it scored in the baseline, and a drop there would not "
                "show. Check that it is meant to.",
                [id for id in skipped if id not in pairing.holdout],
            )


def _asks_less(code: str, message: str, check: str | None = None, cases: list[str] | None = None) -> Obstacle:
    return Obstacle(decision="needs_approval", code=code, message=message, check=check, cases=cases or [])


def _settings(old: Setup, new: Setup) -> Iterator[Obstacle]:
    changes = []
    for field, loosened in LOOSENED.items():
        before, now = getattr(old.gate, field), getattr(new.gate, field)
        if loosened(before, now):
            changes.append(f"`gate.{field}` went from {_spelled(before)} to {_spelled(now)}.")
    if old.expect_model and not new.expect_model:
        changes.append(f"`system.expect_model` was {old.expect_model} and is no longer set.")
    if old.deterministic and not (new.deterministic or old.lab or new.lab):
        changes.append("`system.deterministic` was switched off, so a drop may now be excused as noise.")
    if dropped := sorted(set(old.warnings.fatal) - set(new.warnings.fatal)):
        changes.append(f"`warnings.fatal` no longer holds {some(dropped)}.")
    return (_asks_less("settings_loosened", change) for change in changes)


def _spelled(value: object) -> str:
    return "unset" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _checks(pairing: Pairing) -> Iterator[Obstacle]:
    if pairing.changes.other_user:
        yield _asks_less(
            "user_edited", "The simulated user has another model or `max_turns`, and may be easier to please."
        )
    for name, old in pairing.gated_before.items():
        if name not in pairing.before.setup.checks:  # a part: its check answers for any edit
            yield from _no_longer_scored(pairing, name)
            continue
        new = pairing.now.setup.checks.get(name)
        if new is None:
            if not old.own:  # those are reported with their cases
                yield _asks_less("check_removed", f"The check {name} was removed.", name)
            continue
        if pairing.changes.other_judge(name):
            was, now = (some(sorted(run.judge_usage[name].models)) for run in (pairing.before, pairing.now))
            yield _asks_less("check_edited", f"{name} is now judged by {now}, not {was}, so it was not compared.", name)
        elif name in pairing.changes.checks.edited:
            where = f" (in {some(sources)})" if (sources := pairing.changes.check_sources.get(name)) else ""
            yield _asks_less("check_edited", f"The check {name} was edited{where}, so it was not compared.", name)
        for change in _weakenings(old, new):
            yield _asks_less("check_weakened", f"The check {name} {change}.", name)
        _, lost = _scored_and_lost(pairing, name)
        if silent := list(_no_longer_scored(pairing, name)):
            yield from silent
        elif not _narrowed(old, new) and (escaped := [id for id in lost if id not in pairing.now.counts[name]]):
            message = (
                f"The check {name} no longer applies to {counted(len(escaped))}, whose tags changed: {some(escaped)}."
            )
            yield _asks_less("case_retagged", message, name, escaped)


def _no_longer_scored(pairing: Pairing, name: str) -> Iterator[Obstacle]:
    scored, lost = _scored_and_lost(pairing, name)
    check = check_of(name, pairing.before.setup.checks)
    # What errors take from a part is left to `_part_errors`.
    reached = any(id in pairing.now.counts[check] for id in lost) if name == check else _skipped(pairing, name, lost)
    if reached and len(lost) == len(scored):
        message = f"The check {name} scored {counted(len(scored))} in the baseline and now scores none of them."
        yield _asks_less("check_skipped", message, name)
    elif critical := _critical(pairing, _skipped(pairing, name, lost)):
        message = (
            f"The check {name} now skips {counted(len(critical), 'critical case')} that it scored in the baseline."
        )
        yield _asks_less("check_skipped", message, name, [id for id in critical if id not in pairing.holdout])


def _critical(pairing: Pairing, ids: list[str]) -> list[str]:
    wanted = set(ids)
    return [case.id for case in pairing.now.measured if case.critical and case.id in wanted] if ids else []


def _skipped(pairing: Pairing, name: str, lost: list[str]) -> list[str]:
    check = check_of(name, pairing.before.setup.checks)
    return [id for id in lost if (counts := pairing.now.counts[check].get(id)) and not counts.errors]


def _scored_and_lost(pairing: Pairing, name: str) -> tuple[list[str], list[str]]:
    """The comparable cases that the check scored in the baseline, and those of them that it does not score now."""
    before, now = pairing.counts_before[name], pairing.now.counts.get(name, {})
    scored = [id for id in pairing.reached_cases(name) if id in before and before[id].results]
    return scored, [id for id in scored if id not in now or _lost(before[id], now[id])]


def _lost(before: Counts, now: Counts) -> bool:
    return bool((before.scored and not now.scored) or (before.values and not now.values))


def _narrowed(old: CheckRecord, new: CheckRecord) -> bool:
    return bool(new.tags) and not (old.tags and set(old.tags) <= set(new.tags))


def _weakenings(old: CheckRecord, new: CheckRecord) -> Iterator[str]:
    if new.advisory:
        yield "was made advisory"
    if old.min_rate and (new.min_rate or 0) < old.min_rate:
        now = "was removed" if new.min_rate is None else f"is now {percent(new.min_rate)}"
        yield f"had a `min_rate` of {percent(old.min_rate)}, which {now}"
    if _narrowed(old, new):
        yield f"now applies only to {some(new.tags)}"
    if old.deterministic and not new.deterministic:
        yield "no longer counts as deterministic"
    for option, loosened in MEAN_LOOSENED.items():
        before, now = getattr(old.mean_rules, option), getattr(new.mean_rules, option)
        if loosened(before, now):
            yield f"had its `{option}` changed from {_spelled(before)} to {_spelled(now)}"


def _cases(pairing: Pairing) -> Iterator[Obstacle]:
    gated, removed = pairing.gated_before, set(pairing.changes.cases.removed)
    found = {("case_removed", "removed"): [case.id for case in pairing.before.measured if case.id in removed]}
    for old, new in pairing.changes.namesakes:
        if old.samples and (change := _case_change(old, new, gated)):
            found.setdefault(change, []).append(old.id)
        elif old.samples and (keys := pairing.changes.metadata.get(old.id)):
            what = f"edited in metadata that a check or a template reads ({some(keys)})"
            found.setdefault(("case_edited", what), []).append(old.id)
    for (code, what), ids in found.items():
        if ids:
            yield _asks_less(code, f"{counted(len(ids))} of the baseline {_was(ids)} {what}: {some(ids)}.", cases=ids)


def _was(ids: list[str]) -> str:
    return "was" if len(ids) == 1 else "were"


def _case_change(old: CaseRecord, new: CaseRecord, gated: dict[str, CheckRecord]) -> tuple[str, str] | None:
    if new.content_hash != old.content_hash:
        return "case_edited", "edited, and so not compared"
    if new.continued != old.continued:
        return "case_edited", f"changed by switching `conversation:` {'on' if new.continued else 'off'}"
    if new.skip is not None:
        return "case_skipped", "skipped"
    if new.holdout and not old.holdout:
        return "case_held_out", "moved to the holdout"
    if any(new.own_checks.get(name) != hash for name, hash in old.own_checks.items() if name in gated):
        return "case_check_changed", "changed by removing or editing a check under the case's own `checks`"
    if old.critical and not new.critical:
        return "critical_removed", "made no longer critical"
    if old.critical and (new.tolerance or 0) > (old.tolerance or 0):
        return "critical_loosened", "given a wider `tolerance`, though critical"
    return None


def _skips(cases: CaseMoves) -> Iterator[Obstacle]:
    """A drop cannot show where a check has no verdict, so to skip a case that it judged is to ask less."""
    pairing = cases.pairing
    for name, moves in cases.skipping.items():
        pairs = cast("dict[str, Pair]", moves.paired.pairs)
        if moves.broke or _skips_beyond_noise(pairs.values(), pairing.now.setup.gate.tolerance):
            gone = [id for id, pair in pairs.items() if pair.drop > 0]
            check = check_of(name, pairing.before.setup.checks)
            what = "skips" if name == check else f"leaves out its part {name} on"
            message = (
                f"The check {check} now {what} {len(gone):,} of the {counted(len(pairs))} that it judged, "
                "so a drop there would not show."
            )
            yield _asks_less("check_skipped", message, name, [id for id in gone if id not in pairing.holdout])


def _skips_beyond_noise(pairs: Collection[Pair], tolerance: float) -> bool:
    """Either skips rose clearly in all, or cases went from always judged to never, and hardly any other wavers."""
    if sum(pair.drop for pair in pairs) > tolerance * len(pairs) + EPSILON and standard_errors(pairs) > _CLEARLY_GONE:
        return True
    lost = [pair for pair in pairs if pair.drop == 1]
    wavering = sum(pair.drop < 0 or 0 < pair.passed_before < pair.before for pair in pairs)
    return sum(pair.now for pair in lost) >= _SEVERAL and len(lost) >= LOPSIDED * wavering


def _part_errors(pairing: Pairing) -> Iterator[Obstacle]:
    """A part has no verdict where its check has an error, so its own figure cannot fall there."""
    before, now = pairing.before, pairing.now
    cases = {new.id: (old, new) for old, new in pairing.shared}
    spoiled: dict[str, list[str]] = {}
    for name in (name for name in pairing.gated_before if name not in before.setup.checks):
        had, ids = pairing.counts_before[name], pairing.reached_cases(name)
        if erring := _lost_to_errors(check_of(name, before.setup.checks), {id: cases[id] for id in ids if id in had}):
            spoiled[f"{name} ({len(erring):,} of {counted(len(ids))})"] = erring
    if spoiled:
        yield Obstacle(
            decision="failed" if now.setup.gate.errors_fail else "invalid",
            code="part_errors",
            message=f"Most samples of {some(list(spoiled))} ended in an error, so a drop there would not show.",
            cases=sorted({id for ids in spoiled.values() for id in ids} - pairing.holdout),
        )


def _lost_to_errors(check: str, cases: dict[str, tuple[CaseRecord, CaseRecord]]) -> list[str]:
    """The cases with errors, if those took most of them. A rare label's are too few for `max_error_rate` to notice."""
    errors = {
        id: [[sample.verdicts.get(check) == "error" for sample in case.samples] for case in both]
        for id, both in cases.items()
    }
    rise = sum(sum(new) / len(new) - sum(old) / len(old) for old, new in errors.values())
    several = sum(sum(new) for _, new in errors.values()) > 1  # one timeout can be all that a part has
    return [id for id, (_, new) in errors.items() if any(new)] if several and rise > len(cases) / 2 else []
