"""Which of a baseline's results still hold for today's suite, and how they join those that are measured anew.

A result that still holds is never replaced, so that an update cannot lower the bar for what nobody edited.
"""

from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from steelyard.analysis.changes import Changes
from steelyard.analysis.samples import output_hash
from steelyard.baselines.kept import Kept, filled, kept_samples
from steelyard.config.plan import Plan
from steelyard.core.case import Case
from steelyard.core.dependencies import CheckSources
from steelyard.core.output import Output
from steelyard.core.run import CaseRecord, Run, Usage
from steelyard.core.transcript import Attempt, Transcript
from steelyard.core.verdict import Verdict


@dataclass(frozen=True)
class Update:
    plan: Plan
    cases: list[Case]
    """Those that the new baseline is to have results for."""
    before: Run
    outputs: Mapping[str, list[str]]
    """The baseline's texts."""
    today: Run
    """Today's suite, without samples."""

    @cached_property
    def due(self) -> list[Case]:
        """The cases that are new or edited, or have a check that is."""
        kept = self._kept
        return [
            case
            for case in self.cases
            if case.id not in kept
            or any(all(check.name not in one.verdicts for one in kept[case.id]) for check in self.plan.checks_for(case))
        ]

    def known_attempt(self, case: Case, repeat: int) -> Attempt | None:
        """The baseline's own answer with the verdicts that hold, where its hash proves the text to be all of it."""
        if not (samples := self._kept.get(case.id)):
            return None
        place = min(repeat, len(samples) - 1)
        sample, texts = samples[place], self.outputs.get(case.id, [])
        output = Output(output=texts[place] if place < len(texts) else None, cost=sample.cost, latency=sample.latency)
        if sample.output_hash != output_hash(output, recorded=self.before.setup.recorded):
            return None
        verdicts = {
            name: Verdict(status, "kept from the baseline", value=sample.values.get(name))
            for name, status in sample.verdicts.items()
        }
        return Attempt(repeat, output, verdicts, replayed=True)

    def other_system(self, fresh: Run) -> list[str]:
        """What shows that the baseline measured another system, or had other judges, than `fresh`."""
        changes = Changes(self.before, replace(fresh, system_usage=Usage()))
        found = changes.of_the_system
        if changes.other_user:
            found.append("the simulated user")
        if fresh.setup.recorded != self.before.setup.recorded:
            found.append("whether the outputs are recorded")
        roles = [(self.before.system_usage, fresh.system_usage)]
        roles += [(usage, fresh.judge_usage.get(name, Usage())) for name, usage in self._judges_kept.items()]
        newcomers = {model for was, now in roles if was.models for model in now.models.keys() - was.models.keys()}
        return [*found, *(f"the model that answers (now {model})" for model in sorted(newcomers))]

    def unexplained(self, fresh: Run, own: Run | None) -> list[str]:
        """Cases that passed, and now fail on answers that the baseline never saw. `own` is a conflict's other side.

        The edit may be the cause, or a change to the system that leaves no trace here, such as a new deployment.
        """
        renamed = bool(self._changes.checks.removed)  # a new check may be an old one under another name
        gating = [name for name, check in fresh.checks.items() if not check.advisory]
        # So may a new case be. Where cases have no `id`, every rewording looks like that.
        planned, known = ({case.id for case in run.cases} for run in (self.today, self.before))
        removed = [case for case in self.before.measured if case.id not in planned]

        def fails(case: CaseRecord, name: str | None) -> list[bool]:
            if name is None:
                goal, slack = case.expected_score, case.tolerance or 0
                return [goal is not None and (s.score is None or abs(s.score - goal) > slack) for s in case.samples]
            return [sample.verdicts.get(name) in ("fail", "error") for sample in case.samples]

        def broke(new: CaseRecord, olds: list[CaseRecord], checks: Container[str]) -> bool:
            held = {name for sample in self._kept.get(new.id, ()) for name in sample.verdicts}
            replaced = [None, *(name for name in gating if name not in held and (renamed or name in checks))]
            answers = {sample.output_hash for sample in new.samples}
            return any(
                not any(fails(old, name)) and not answers <= {sample.output_hash for sample in old.samples}
                for name in replaced
                if 2 * sum(fails(new, name)) > len(new.samples)
                for old in olds
            )

        broken = {
            case.id for case in fresh.measured if case.id not in known and broke(case, removed, self.before.checks)
        }
        for run in filter(None, (self.before, own)):
            earlier = {case.id: [case] for case in run.measured}
            broken.update(case.id for case in fresh.measured if broke(case, earlier.get(case.id, []), run.checks))
        return sorted(broken)

    def joined(self, fresh: Run, run_id: str) -> Run:
        """The results that hold, with those of `fresh` wherever there were none."""
        measured, before = {case.id: case.samples for case in fresh.measured}, self.before
        cases = tuple(
            replace(case, samples=filled(self._kept.get(case.id, ()), measured.get(case.id, ())))
            for case in self.today.cases
        )
        unedited = before.setup.check_sources.only(self.today.setup.checks.keys() - self._changes.checks.edited)
        setup = replace(
            self.today.setup,
            check_sources=CheckSources.merged([unedited, fresh.setup.check_sources]),
            prices=before.setup.prices,  # the kept samples' costs are at these
            dependencies=dict(sorted((before.setup.dependencies | fresh.setup.dependencies).items())),
            max_repeats=before.setup.max_repeats,  # it says how the kept samples were chosen
            workspace=before.setup.workspace | fresh.setup.workspace,
            revision=min(before.setup.revision, fresh.setup.revision),  # kept verdicts may still need grading again
        )
        judges = {
            name: Usage.total([usages[name] for usages in (self._judges_kept, fresh.judge_usage) if name in usages])
            for name in self._judges_kept | fresh.judge_usage
        }
        system = Usage.total([before.system_usage, fresh.system_usage])
        return replace(before, id=run_id, setup=setup, cases=cases, system_usage=system, judge_usage=judges)

    def transcripts(self, fresh: Iterable[Transcript]) -> Iterator[Transcript]:
        """The texts that go with `joined`."""
        yield from (transcript for transcript in fresh if transcript.case.id not in self._kept)
        for case in self.cases:
            texts = self.outputs.get(case.id, ()) if case.id in self._kept else ()
            yield Transcript(case, [Attempt(repeat, Output(output=text)) for repeat, text in enumerate(texts)])

    @cached_property
    def _changes(self) -> Changes:
        return Changes(self.before, self.today)

    @cached_property
    def _judges_kept(self) -> dict[str, Usage]:
        edits = self._changes.checks
        return {
            name: usage for name, usage in self.before.judge_usage.items() if name not in edits.edited + edits.removed
        }

    @cached_property
    def _kept(self) -> Kept:
        checks = {case.id: [check.name for check in self.plan.checks_for(case)] for case in self.cases}
        kept = kept_samples(self.before, self.today, lambda case: checks.get(case.id, ()))
        return {id: samples for id, samples in kept.items() if id in checks}
