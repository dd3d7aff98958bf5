"""What keeps a period or an arm from being believed, and what of it could not be compared."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from steelyard.analysis.gate.unpaired import TrafficMeasure
from steelyard.analysis.measures import COST, EPSILON, LATENCY
from steelyard.analysis.traffic.looks import FEWEST_USERS, SMALL, Look
from steelyard.analysis.traffic.result import Per
from steelyard.analysis.traffic.rules import Rules
from steelyard.analysis.traffic.tally import SYSTEM, Key
from steelyard.core.verdict import check_of
from steelyard.core.words import counted, one_line, percent

_MOST_NEW = 0.1
"""A group is inconclusive if more of it than this has tags that were not seen before."""


def obstacles_to(
    look: Look, looks: Sequence[Look], measures: Mapping[Key, TrafficMeasure], rules: Rules
) -> Iterator[str]:
    """Why the group cannot pass, whatever its figures say."""
    group, called = look.tally, called_in(look.tally.name, rules.per)
    if look.flaw:
        yield flaw_in(look, rules)
        return
    gating = [key for key, measure in measures.items() if key.kind != "errors" and not measure.advisory]
    if not any(_could_fall(key, looks) for key in gating):
        yield "No gating check passed any row, so none could have fallen. Is the right column read as the answer?"
    if 2 * (failed := group.sums[SYSTEM].total) > group.rows:
        yield f"The system failed on {failed:,.0f} of {counted(group.rows, 'row')} of {called}."
    for name, check in rules.checks.items():
        errors, shown = group.sums.get(Key(name, "errors")), one_line(name, 40)
        if check.advisory:
            continue
        if errors and errors.total > rules.gate.max_error_rate * errors.rows + EPSILON and not rules.gate.errors_fail:
            yield (
                f"{shown} ended in an error on {errors.total:,.0f} of {counted(errors.rows, 'row')} of {called}. "
                "If it cannot read a log, name the checks that can with --check."
            )
        elif not (own := [key for key in gating if check_of(key.source, [name]) == name and key in group.sums]):
            if not check.tags or _usual_rows(look, Key(name, "errors")) >= FEWEST_USERS:
                yield f"{shown} judged no row of {called}."
        elif name in rules.edited and look.earlier and look.compared.keys().isdisjoint(own):
            yield (
                f"{shown} was edited, and has no results from before {called}. "
                f"Run it on the earlier logs too, or begin anew with `--since {group.name}`."
            )
        elif not check.tags and (dwindled := _dwindled(look, Key(name, own[0].kind), rules)):
            yield f"{shown} {dwindled}"
    for name in rules.columns:
        if dwindled := _dwindled(look, Key(name, "logged"), rules):
            yield f"{one_line(name, 40)} {dwindled}"
    if look.share_of_new_tags > 0.5:
        yield _new_tags(look, rules)


def not_compared(look: Look, measures: Mapping[Key, TrafficMeasure], rules: Rules) -> Iterator[str]:
    """What had nothing to be held to, in a group of which the rest had."""
    for key in look.tally.sums if look.compared else ():
        is_gating_check = key.kind in ("passes", "number") and key.source in rules.checks and not measures[key].advisory
        if is_gating_check and key not in look.compared:
            yield f"{one_line(measures[key].name, 40)} has no result in the groups that this one is held to."
    for key, measure in measures.items():
        if key.kind == "logged" and key.source not in rules.columns and (dwindled := _dwindled(look, key, rules)):
            yield f"{one_line(measure.name, 40)} {dwindled}"
    if _MOST_NEW < look.share_of_new_tags <= 0.5:
        yield _new_tags(look, rules)


def _dwindled(look: Look, key: Key, rules: Rules) -> str | None:
    """Say so if a measure has far fewer rows than usual. The few that are left may be just those that went well."""
    rows, usual = look.tally.rows_of(key), _usual_rows(look, key)
    if usual < FEWEST_USERS or rows >= SMALL * usual:
        return None
    called = called_in(look.tally.name, rules.per)
    return f"has a result for {counted(rows, 'row')} of {called}, where about {usual:,.0f} are usual."


def _usual_rows(look: Look, key: Key) -> float:
    """How many rows the measure would have in this group. It is no more than before, since they may be a sample."""
    usual = [each.rows_of(key) * min(look.tally.rows / each.rows, 1) for each in look.earlier if each.rows]
    return median(usual or [0])


def _new_tags(look: Look, rules: Rules) -> str:
    called = called_in(look.tally.name, rules.per)
    return f"{percent(look.share_of_new_tags)} of {called} has tags that were not seen before, and was not compared."


def _could_fall(key: Key, looks: Sequence[Look]) -> bool:
    if key.source in (COST.name, LATENCY.name):  # they say nothing of the answers
        return False
    is_checks_number = key.kind == "number"
    return is_checks_number or any(look.tally.sums[key].total for look in looks if key in look.tally.sums)


def flaw_in(look: Look, rules: Rules) -> str:
    group, called = look.tally, called_in(look.tally.name, rules.per)
    called = called[0].upper() + called[1:]
    if look.flaw == "empty":
        return f"{called} is empty: the log has no row in it."
    if look.flaw == "unfinished":
        return f"{called} is unfinished, or the log lacks a part of it. To leave it out, add `--until {group.name}`."
    if group.users < FEWEST_USERS:
        return (
            f"{called} is too small to tell: it has {counted(group.rows, 'row')} from {counted(group.users, 'user')}."
        )
    return f"{called} is far smaller than usual, with {counted(group.rows, 'row')}. Is a part of the log missing?"


def called_in(name: str, per: Per | None) -> str:
    """A group, as a sentence names it."""
    return {"week": f"the week of {name}", "day": f"the day {name}", None: f"arm {one_line(name, 40)}"}[per]
