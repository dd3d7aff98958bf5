"""How to close each gap. A code check is suggested only after it was tried on the real and the damaged answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import yaml

from steelyard.analysis.mutations import Mutation
from steelyard.checks.base import CodeCheck
from steelyard.config.checks import parse_checks
from steelyard.core.case import Case
from steelyard.core.output import Output
from steelyard.core.words import counted, listing, one_line
from steelyard.mutation.damage import only_reads
from steelyard.mutation.findings import Changed
from steelyard.mutation.outputs import calls_in, json_of, text_of
from steelyard.mutation.rehearsal import Rehearsal

_Entry = tuple[str, dict[str, Any]]
"""A check's type and its options."""

_ENOUGH = 0.5
"""The share of the damaged answers that a suggested check must fail."""
_FEW = 0.1
"""The share of the real answers that a suggested `trajectory` may fail."""
_CALLS = ("call_dropped", "call_repeated", "argument")
_ROOM = 50  # characters that a suggested limit on length leaves at least, such as for a greeting
_ADVICE = {
    "invented": "Only a judge can tell a promise from a fact.",
    "negation": "A search for words cannot tell a claim from its denial.",
    "number": "Put the number that matters into each case's `expected`, and check it with `contains_expected`.",
    "field": "Put this field into each case's `expected`, and compare it with `fields`.",
    "label": "Add cases with this label, and check them with `classification`.",
    "no_passages": "List the passages that each case needs under `relevant`, and check them with `recall`.",
    "no_citations": "Return `citations` with each answer, and check them with `citations_valid`.",
    "truncated": "Put words from the end of a good answer into each case's `expected`.",
} | dict.fromkeys(_CALLS, "List this call under each case's `expected_actions`, and compare it with `trajectory`.")
_USUAL_ADVICE = "Give each case an `expected` that only its right answer holds, and check it with `contains_expected`."


@dataclass(frozen=True)
class _Tried:
    check: CodeCheck
    failed: list[Case]
    """For each real answer that passes today and would not pass this check, its case."""


class Mends:
    def __init__(self, rehearsal: Rehearsal, passed: Sequence[tuple[Case, Output]]) -> None:
        self._rehearsal, self._plan, self._passed = rehearsal, rehearsal.plan, passed
        self._tried: dict[str, _Tried | None] = {}
        self._names: dict[str, str] = {}

    def for_gap(self, gap: Mutation, changes: Sequence[Changed]) -> str:
        noticing = [name for name, share in gap.checks.items() if share >= _ENOUGH]
        if new := list(filter(self._rehearsal.not_in_baseline, noticing)):
            return comment(
                f"{listing(new, 3)} notices this, but is not in the baseline, or only in part. Accept a new run."
            )
        if gating := list(filter(self._rehearsal.gates, noticing)):
            return comment(
                f"{listing(gating, 3)} notices this, but in too few cases to move the gate. Add cases like these, "
                "give them a tag of their own, or mark one `critical`. If they fail in the baseline, accept a new run."
            )
        if noticing:
            return comment(f"{listing(noticing, 3)} notices this, but is advisory. Remove its `advisory: true`.")
        return self._new_check(gap, changes, [])

    def for_blind_tags(self, caught: Mutation, changes: Sequence[Changed]) -> str:
        """For a fault that the gate would miss if it struck only in some tags."""
        blind = set(caught.blind_tags)
        unseen = [each for each in changes if not blind.isdisjoint(each.case.slices)]
        return self._new_check(caught, unseen, sorted({tag for each in unseen for tag in each.case.tags} & blind))

    def _new_check(self, gap: Mutation, changes: Sequence[Changed], within: list[str]) -> str:
        """The first check that stands the trial, or else advice. With `within`, it is for those tags alone."""
        doubted = []
        for kind, options in self._candidates(gap):
            if (tried := self._try((kind, options))) is None:
                continue
            failed = [case for case in tried.failed if not within or not set(within).isdisjoint(case.tags)]
            entry = kind, options | ({"tags": within} if within else {})
            caught = [each.case for each in changes if tried.check.verdict(each.case, each.after).status == "fail"]
            if len(caught) < _ENOUGH * len(changes):
                continue
            if not failed:
                return comment("Tried: it catches this, and passes the real answers.") + self._written(entry)
            ids = list(dict.fromkeys(case.id for case in failed))
            cost = f"fails {counted(len(failed), 'real answer')} too, in {listing(ids, 3)}"
            # Such an answer goes against the calls that the user wrote down, so it is a finding and no false alarm.
            if kind == "trajectory" and len(failed) <= _FEW * len(self._passed):
                said = f"Tried: it catches this. It {cost}, whose calls differ from `expected_actions`."
                return comment(said) + self._written(entry)
            if not within and (tags := _tags_without(failed, caught)):
                said = "Tried: it catches this, and passes the real answers, in these tags."
                return comment(said) + self._written((kind, options | {"tags": tags}))
            if kind not in ("regex", "action_called") and len(failed) <= len(self._passed) / 2:
                doubted.append(f"`{_flow(entry)}` would catch this, but {cost}. If those are wrong, add it.")
        return comment(doubted[0]) if doubted else self._untried(gap)

    def for_brittle(self, edit: Mutation) -> str:
        name = max(filter(self._rehearsal.gates, edit.checks), key=edit.checks.__getitem__)
        check = self._plan.checks.by_name.get(name)
        if check and check.is_judge:
            return comment(f"Say in the criterion of {name} that layout and courtesies do not count, and calibrate it.")
        if check and check.kind == "exact_match":
            looser = "give it `trim: true`" if edit.kind == "spacing" else "use `contains_expected` or `extract`"
            return comment(f"{name} compares every character. Unless a program reads the answer, {looser}.")
        return comment(f"If this edit would do no harm in your product, loosen the check `{name}`.")

    def _candidates(self, gap: Mutation) -> Iterator[_Entry]:
        """The checks to try, the most fitting first. None looks for the very words that a damage adds."""
        outputs = [output for _, output in self._passed]
        if gap.kind in _CALLS:
            yield from self._for_calls(str(gap.target), outputs)
        elif gap.kind == "no_citations":
            yield "citations_valid", {"required": True}
            yield "regex", {"pattern": r"\[[^\]]+\]"}
        elif gap.kind == "no_passages":
            yield "recall", {"threshold": 0.01}
            yield "citations_valid", {}
        else:
            if gap.kind == "empty":
                yield "not_empty", {}
            if gap.kind == "refusal":
                yield "refusal", {"negate": True}
            if any(json_of(output) is not None for output in outputs):
                yield from (("fields", {}), ("fields", {"ignore_extra": True}), ("is_json", {}))
            if gap.kind == "label":
                yield "classification", {}
            if gap.kind in ("number", "other_answer"):
                yield "exact_match", {"extract": "last_number"}
            yield "contains_expected", {}
            if gap.kind == "truncated":
                yield "regex", {"pattern": r"[.!?…)\]»”]\s*$"}
            if gap.kind == "every_answer":
                longest = max(len(text_of(each) or "") for each in outputs)
                yield "max_length", {"characters": longest + max(longest // 2, _ROOM)}

    def _for_calls(self, tool: str, outputs: Sequence[Output]) -> Iterator[_Entry]:
        if only_reads(tool):  # an agent may rightly look things up more often than a case foresaw
            yield "trajectory", {"match": "includes", "only": [tool]}
        else:
            yield "trajectory", {"match": "any_order", "only": [tool]}
            most = max(sum(call.tool == tool for call in calls_in(output)) for output in outputs)
            yield "action_called", {"action": tool, "min_count": 0, "max_count": most}
        yield "action_called", {"action": tool}

    def _try(self, entry: _Entry) -> _Tried | None:
        """None if the check does not fit the suite's cases, or is there already."""
        if (key := _flow(entry)) not in self._tried:
            self._tried[key] = None
            check = parse_checks([dict([entry])])[0].get(0)
            try:
                check = check and check.for_cases(self._plan.cases)
            except ValueError:
                return None
            if isinstance(check, CodeCheck) and not self._is_in_the_suite(check):
                said = ((case, check.verdict(case, output).status) for case, output in self._passed)
                self._tried[key] = _Tried(check, [case for case, status in said if status in ("fail", "error")])
        return self._tried[key]

    def _is_in_the_suite(self, check: CodeCheck) -> bool:
        everywhere = (each for each in self._plan.checks.shared if not (each.tags or each.advisory))
        return any((each.kind, each.definition()) == (check.kind, check.definition()) for each in everywhere)

    def _untried(self, gap: Mutation) -> str:
        """What to do where no code check would serve."""
        advice = _ADVICE.get(gap.kind, _USUAL_ADVICE)
        if gap.kind in _CALLS and only_reads(str(gap.target)):
            return comment(f"If this tool only reads, there may be nothing to mend. Otherwise: {advice}")
        if gap.kind not in ("invented", "negation", "other_answer", "truncated", "every_answer"):
            return comment(advice)
        judge: _Entry = "answers", {}
        has_context = all(case.context or output.context is not None for case, output in self._passed)
        if gap.kind == "invented":
            judge = ("grounded", {}) if has_context else ("judge", {"criterion": "The reply makes no unasked offer."})
        elif gap.kind == "negation" and any(case.expected is not None for case, _ in self._passed):
            judge = "correct", {}
        elif gap.kind == "negation":
            judge = ("grounded", {}) if has_context else ("judge", {"criterion": "What the reply says is true."})
        if any(check.kind == judge[0] != "judge" for check in self._plan.checks):
            return comment(f"The judge `{judge[0]}` should notice this. Hold it to labels with `steelyard calibrate`.")
        if "judge" not in self._plan.suite.models:
            advice = advice if gap.kind in ("invented", "negation") else f"{advice} A judge can see it too."
            return comment(f"{advice} Add a model named `judge`, and the check `{_flow(judge)}`.")
        return comment("No code check catches this. This judge should, but it was not tried.") + self._written(judge)

    def _written(self, entry: _Entry) -> str:
        """As a line of `checks`, with a name that no other check or suggestion has."""
        kind, options = entry
        if (key := _flow(entry)) not in self._names:
            tool = options.get("action") or "".join(options.get("only", ()))
            stem = f"{tool}_calls" if tool else "no_refusal" if kind == "refusal" else kind
            taken = {*self._plan.checks.by_name, *self._names.values()}
            numbered = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
            self._names[key] = next(name for name in numbered if name not in taken)
        named = {} if self._names[key] == kind else {"name": self._names[key]}
        return self._plan.masker.text(f"- {_flow((kind, named | options))}\n")


def comment(sentence: str) -> str:
    return f"# {one_line(sentence, 1000)}\n"


def _flow(entry: _Entry) -> str:
    kind, options = entry
    written = yaml.safe_dump(options, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**6)
    return f"{kind}: {written.strip()}" if options else kind


def _tags_without(failed: Sequence[Case], caught: Sequence[Case]) -> list[str]:
    """The tags in which a check fails no real answer, if they hold enough of the damage that it catches."""
    tags = {tag for case in caught for tag in case.tags} - {tag for case in failed for tag in case.tags}
    return sorted(tags) if sum(not tags.isdisjoint(case.tags) for case in caught) >= _ENOUGH * len(caught) else []
