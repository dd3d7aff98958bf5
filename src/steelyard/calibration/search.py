"""The search for a better judge. It is given only the labels that it may learn from.

Each round proposes two changes from the judge's remaining mistakes: new guidance, and a few more examples. A change is
kept if it mends mistakes that it was not made from, and does better on the labels as a whole.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from steelyard.analysis.calibration.agreement import Judged
from steelyard.analysis.calibration.contrast import contrast, mean_cost
from steelyard.calibration.asking import Asker
from steelyard.calibration.guidance import guidance_request, read_guidance
from steelyard.calibration.judge import Judge
from steelyard.calibration.labelled import Labelled
from steelyard.config.judges import Example
from steelyard.core.case import as_text
from steelyard.core.errors import describe
from steelyard.judges.judge import question_of
from steelyard.providers.model import Model

_ROUNDS = 6
_PATIENCE = 3  # rounds in a row that keep nothing
_MISTAKES_SHOWN = 12  # to the writer of guidance
_EXAMPLES_AT_ONCE, _MOST_EXAMPLES = 4, 16
_LONGEST_EXAMPLE = 3_000  # characters; every example is paid for in every call
_MARGIN = 1.25  # on the estimate of what the final test will cost


class Search:
    def __init__(
        self, asker: Asker, writer: Model, judge: Judge, judged: Sequence[tuple[Labelled, Judged]], *, test_size: int
    ) -> None:
        """`test_size` is the number of held-out labels. Money is kept back for testing the best judge on them."""
        self.best = judge
        self.tried = 0
        self.writer_faults: list[str] = []
        self._asker, self._writer, self._test_size = asker, writer, test_size
        self._outputs = {output.key: output for output, _ in judged}
        self._judged = {output.key: each for output, each in judged}
        """The best judge's verdicts, but for the outputs that have become its examples."""
        self._uses = {"guidance": Counter[str](), "examples": Counter[str]()}

    async def run(self) -> None:
        idle = 0
        for _ in range(_ROUNDS):
            start = self.best
            for step in (self._try_guidance, self._try_examples):
                if self.mistakes and not self._asker.budget.ran_out:
                    await step()
            idle = idle + 1 if self.best is start else 0
            if idle == _PATIENCE:
                break

    @property
    def mistakes(self) -> list[str]:
        return [key for key, each in self._judged.items() if each.right is not None and each.right < 1]

    async def _try_guidance(self) -> None:
        shown = self._choose("guidance", self.mistakes, _MISTAKES_SHOWN)
        if not shown:
            return
        request = guidance_request(self.best, [(self._outputs[key], self._judged[key]) for key in shown])
        budget = self._asker.budget
        budget.expect_another_price()
        text, _ = await budget.ask(self._asker.session, partial(self._writer.ask, request, read_guidance), "guidance")
        if isinstance(text, Exception):
            self.writer_faults += [] if budget.ran_out else [describe(text)]
        elif (text := self.best.masker.text(text)) != self.best.check.guidance:
            await self._try(self.best.changed(guidance=text), shown, as_examples=False)

    async def _try_examples(self) -> None:
        room = _MOST_EXAMPLES - (len(self._outputs) - len(self._judged))
        fit = {key: example for key in self.mistakes if (example := _as_example(self.best, self._outputs[key]))}
        if shown := self._choose("examples", list(fit), min(room, _EXAMPLES_AT_ONCE)):
            examples = [*self.best.check.examples, *(fit[key] for key in shown)]
            await self._try(self.best.changed(examples=examples), shown, as_examples=True)

    def _choose(self, purpose: str, keys: Sequence[str], most: int) -> list[str]:
        """Some of these mistakes, of as many kinds as possible, and first those that were not used before.

        At least half of all the mistakes are left, to show whether the change helps beyond what it was made from.
        """
        uses, seen, place = self._uses[purpose], Counter[object](), {}
        for key in sorted(keys, key=lambda key: (uses[key], not self._outputs[key].note, key)):
            output = self._outputs[key]
            seen[kind := (output.passes, output.first.kind or output.note)] += 1
            place[key] = (uses[key], seen[kind])
        chosen = sorted(place, key=place.__getitem__)[: min(most, len(self.mistakes) // 2)]
        uses.update(chosen)
        return chosen

    async def _try(self, rival: Judge, shown: Sequence[str], *, as_examples: bool) -> None:
        """Make the rival the best if it does better. It meets the mistakes first, as most rivals mend none of them."""
        self.tried += 1
        budget = self._asker.budget
        judged = await self._ask(rival, [key for key in self.mistakes if key not in shown])
        if budget.ran_out or not self._is_promising(judged):
            return
        rest = [key for key in self._judged if key not in judged and not (as_examples and key in shown)]
        price = (mean_cost(list(judged.values())) or 0) * self._asker.repeats
        final_test = price * self._test_size * _MARGIN
        if price * len(rest) + final_test > budget.left:
            budget.ran_out = True
            return
        judged |= await self._ask(rival, rest)
        if not budget.ran_out and self._is_promising(judged):
            self.best, self._judged, budget.reserved = rival, judged, final_test

    async def _ask(self, judge: Judge, keys: Sequence[str]) -> dict[str, Judged]:
        return dict(zip(keys, await self._asker.judge(judge, [self._outputs[key] for key in keys]), strict=True))

    def _is_promising(self, judged: dict[str, Judged]) -> bool:
        return contrast([self._judged[key] for key in judged], list(judged.values()), list(judged)).is_promising


def _as_example(judge: Judge, labelled: Labelled) -> Example | None:
    """None where an example could not hold all that the judge read, would be long, or would commit a secret."""
    case, output, check = labelled.first.case, labelled.first.output, judge.check
    read = question_of(check, check.name).variables
    if case.attachments or output.steps or (output.actions and "actions" in read) or check.part_of(output) != output:
        return None
    fields = {
        "input": case.input,
        "context": case.context if "context" in read else None,
        "expected": case.expected if "expected" in read else None,
        "output": output.text,
        "reason": labelled.note,
    }
    if len(as_text(fields)) > _LONGEST_EXAMPLE or judge.masker.json(fields) != fields:
        return None
    return Example(**fields, label=bool(labelled.passes))
