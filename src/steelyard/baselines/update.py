"""Which of a baseline's results still hold for today's suite, and how they join those that are measured anew.

A result that still holds is never replaced, so that an update cannot lower the bar for what nobody edited.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from steelyard.analysis.changes import Changes
from steelyard.analysis.samples import output_hash
from steelyard.baselines.edited import broke_across_edits
from steelyard.baselines.kept import Kept, filled, kept_samples
from steelyard.config.plan import Plan
from steelyard.core.case import Case
from steelyard.core.dependencies import CheckSources
from steelyard.core.output import Output
from steelyard.core.run import Planned, Run, Usage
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
    today: Planned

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

    def other_system(self, now: Run | Planned) -> list[str]:
        """What shows that the baseline measured another system, or had other judges, than `now`."""
        changes = Changes(self.before, Planned(now.setup, now.cases))
        found = changes.of_the_system
        if Changes(self.before, now).other_user:
            found.append("the simulated user")
        if now.setup.recorded != self.before.setup.recorded:
            found.append("whether the outputs are recorded")
        if isinstance(now, Run):  # a few cases need not meet all the baseline's models, so only a new one counts
            roles = [(self.before.system_usage, now.system_usage)]
            roles += [(usage, now.judge_usage.get(name, Usage())) for name, usage in self._judges_kept.items()]
            newcomers = {model for old, new in roles if old.models for model in new.models.keys() - old.models.keys()}
            found += [f"the model that answers (now {model})" for model in sorted(newcomers)]
        return found

    def broken(self, fresh: Run, own: Run | None) -> set[str]:
        """The cases that did well, and now do badly on new answers. `own` is a merge conflict's other side.

        The edit may be the cause, or a change to the system that leaves no trace here, such as a new deployment.
        """
        return {id for run in filter(None, (self.before, own)) for id in broke_across_edits(run, fresh, self._kept)}

    def joined(self, fresh: Run | None, run_id: str) -> Run:
        """The results that hold, with those of `fresh` wherever there were none."""
        before, fresh_setup = self.before, (fresh or self.today).setup
        measured = {case.id: case.samples for case in fresh.measured} if fresh else {}
        cases = tuple(
            replace(case, samples=filled(self._kept.get(case.id, ()), measured.get(case.id, ())))
            for case in self.today.cases
        )
        unedited = before.setup.check_sources.only(self.today.setup.checks.keys() - self._changes.checks.edited)
        setup = replace(
            self.today.setup,
            check_sources=CheckSources.merged([unedited, fresh_setup.check_sources]),
            prices=before.setup.prices,  # the kept samples' costs are at these
            dependencies=dict(sorted((before.setup.dependencies | fresh_setup.dependencies).items())),
            max_repeats=before.setup.max_repeats,  # it says how the kept samples were chosen
            workspace=before.setup.workspace | fresh_setup.workspace,
            revision=min(before.setup.revision, fresh_setup.revision),  # kept verdicts may still need grading again
        )
        by_judge = [self._judges_kept, fresh.judge_usage if fresh else {}]
        judges = {
            name: Usage.total([each[name] for each in by_judge if name in each]) for name in by_judge[0] | by_judge[1]
        }
        system = Usage.total([run.system_usage for run in (before, fresh) if run])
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
