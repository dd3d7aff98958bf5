"""What all checks share. A check is a small class whose fields are its options."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Protocol, Self

from pydantic import Field, model_validator

from steelyard.checks.extract import Extract, NothingToExtractError, extracted
from steelyard.checks.sources import Parted, without_sources
from steelyard.core.case import Case
from steelyard.core.conversation import at_turn, said_by_turn
from steelyard.core.errors import SampleError, describe
from steelyard.core.options import Options, Share, Text, Texts
from steelyard.core.output import Output
from steelyard.core.secrets import Masker, shortened
from steelyard.core.setup import MeanRules
from steelyard.core.verdict import Verdict
from steelyard.core.words import number

ReadFile = Callable[[str], str]
"""Gives the text of a file that the suite names."""

Grade = Callable[[Case, Output], Awaitable[Verdict]]


class Sources(Protocol):
    """What a fingerprint may cover beyond a check's options. It is passed in, since checks read no files."""

    def code(self, function: str | Callable[..., Any]) -> object: ...

    def model(self, name: str) -> object: ...


class Graders(Protocol):
    """The ways to grade that take a call. A run passes them in; the lab has none."""

    def function(self, check: Any) -> Grade: ...

    def judge(self, check: Any) -> Grade: ...

    def embedding(self, check: Any) -> Grade: ...


class Check(Options):
    """The options that every check takes."""

    kind: ClassVar[str]
    """The check's type, as a suite spells it."""
    shorthand: ClassVar[str | None] = None
    """The option that a bare value sets, as in `contains: hello`."""
    is_judge: ClassVar[bool] = False
    reads_workspace: ClassVar[bool] = False
    answer_fields: ClassVar[tuple[str, ...]] = ()
    """The keys of a case's metadata that hold its right answers. They are hidden from the system, as `expected` is."""

    name: Text = ""
    tags: Texts = []
    negate: bool = False
    min_rate: Share | None = None
    advisory: bool = False
    turn: Annotated[int, Field(ge=1, strict=True)] | Literal["all", "last"] | None = None
    """Of a conversation, the turn to check; with `all`, the words of every turn together."""

    def load(self, read: ReadFile) -> Self:
        """This check with the files that it names read in, so that its definition covers their content."""
        return self

    def for_cases(self, cases: Sequence[Case]) -> Self:
        """A suite's check, once it has seen the cases that it applies to. ValueError if it does not fit them."""
        return self

    def definition(self) -> dict[str, Any]:
        """The options that decide a verdict. Defaults are left out, so that a new option leaves baselines valid."""
        placement = {"name", "tags", "min_rate", "advisory"}
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude=placement)

    def fingerprint(self, sources: Sources) -> list[Any]:
        """All that decides its verdicts, as JSON."""
        return [self.kind, self.definition(), *self.written_defaults()]

    def written_defaults(self) -> list[str]:
        """The options that are written with their default value, where that means more than leaving them out."""
        return []

    @property
    def is_deterministic(self) -> bool:
        """Whether the same output always gets the same verdict."""
        return not self.is_judge

    @property
    def function(self) -> str | Callable[..., Any] | None:
        """The user's Python function that it calls."""
        return None

    def model_names(self) -> list[str]:
        """The keys of the models that it calls."""
        return []

    def with_models(self, choose: Callable[[str], str]) -> Self:
        """This check with its models named. `choose` fills in an empty name, and refuses an unknown one."""
        return self

    def templates(self) -> list[str]:
        """The user's texts that it fills in from a case. The metadata that they read is part of the case."""
        return []

    def grader(self, graders: Graders) -> Grade | None:
        """How it is graded, if that takes a call. Otherwise `verdict_in` grades it."""
        return None

    def verdict_in(self, case: Case, output: Output, sha256: Callable[[str], str | None]) -> Verdict | None:
        """Its verdict, if that takes no call. `sha256` gives the hash of a file in the workspace."""
        return None

    def mean_rules(self) -> MeanRules:
        """How the mean is gated, if its verdicts have numbers."""
        return MeanRules()

    def applies_to(self, case: Case) -> bool:
        return not self.tags or not set(self.tags).isdisjoint(case.tags)

    def part_of(self, output: Output) -> Output:
        """What the check is to read."""
        return output if self.turn is None else at_turn(output, self.turn)

    def settle(self, result: object) -> Verdict:
        """The one place where whatever a grader returned or raised becomes a verdict."""
        verdict = self._as_verdict(result)
        return replace(verdict, reason=f"at turn {self.turn}, {verdict.reason}") if type(self.turn) is int else verdict

    def _as_verdict(self, result: object) -> Verdict:
        if isinstance(result, bool):
            result = Verdict.of(result, f"the check returned {result}")
        if isinstance(result, Verdict):
            return result.negated() if self.negate else result
        if isinstance(result, NothingToExtractError):
            return Verdict("fail", str(result))
        if isinstance(result, BaseException):
            return Verdict("error", describe(result), raw=result.raw if isinstance(result, SampleError) else None)
        returned = shortened(repr(result), 60)
        return Verdict("error", f"the check returned {returned}; it must return True, False or a Verdict")


class ReadsText(Check):
    """A check that reads the output's text, and so can be pointed at a part of it."""

    extract: Extract | None = None

    def part_of(self, output: Output) -> Output:
        output = super().part_of(output)
        return output if self.extract is None else extracted(self.extract, output)


class CodeCheck(Check):
    """A check that needs nothing but the case and the output."""

    @abstractmethod
    def grade(self, case: Case, output: Output) -> Verdict:
        """Raise SampleError where the evidence was not recorded."""

    def verdict(self, case: Case, output: Output) -> Verdict:
        """`grade` on the part that the check reads, settled."""
        try:
            part = self.part_of(output)
            verdict = self.grade(case, part)
        except Exception as error:
            return self.settle(error)
        if isinstance(self, ReadsText) and self.extract is not None:
            # Cut off from its label or prefix, a secret would no longer be known for one, and be stored as it is.
            secret = part.text in output.text and part.text not in Masker().text(output.text)
            verdict = replace(verdict, reason=f"after `extract`, {'a secret was read' if secret else verdict.reason}")
        return self.settle(verdict)

    def verdict_in(self, case: Case, output: Output, sha256: Callable[[str], str | None]) -> Verdict:
        return self.verdict(case, output)


class TextCheck(ReadsText, CodeCheck):
    """A code check on the output's text."""


class WordCheck(TextCheck):
    """A check that looks for words in what the system said, or forbids them."""

    @property
    def forbids(self) -> bool:
        return self.negate

    def verdict(self, case: Case, output: Output) -> Verdict:
        verdict = super().verdict(case, output)
        if verdict.status != "pass":
            return verdict
        return (self._in_any_turn(case, output) if self.forbids else self._only_in_sources(case, output)) or verdict

    def _in_any_turn(self, case: Case, output: Output) -> Verdict | None:
        """What is forbidden is so at every turn. Each text is read alone, as a pattern may be for its start."""
        try:
            texts = said_by_turn(output, case.input) if self.turn in (None, "all") else []
        except SampleError as error:
            return self.settle(error)
        for turn, text in texts:
            said = Output(output=text)
            try:
                self.part_of(said)
            except NothingToExtractError:
                continue
            if (verdict := super().verdict(case, said)).status != "pass":
                return replace(verdict, reason=f"at turn {turn}, {verdict.reason}")
        return None

    def _only_in_sources(self, case: Case, output: Output) -> Verdict | None:
        """An error where the answer would not have passed without the sources that came with it."""
        parted = without_sources(case, self.part_of(output)) if self.extract is None else None
        if parted is None or self.passes_alone(case, parted):
            return None
        return Verdict(
            "error",
            f"the output is a whole JSON reply, and passes only for what is in `{parted.sources[0]}`. To check the "
            f"answer, give the check `extract: {{path: {parted.path}}}`, or the endpoint `output: {parted.path}`. "
            "To check all of it, add `extract: json`",
        )

    def passes_alone(self, case: Case, parted: Parted) -> bool:
        return self.settle(self.grade(case, parted.answer)).status == "pass"


class GivesNumbers(Check):
    """The options of a check whose result may be a number. Its mean is reported and gated."""

    tolerance: Annotated[float, Field(ge=0)] | None = None
    """How far the mean may move the wrong way, in its own units."""
    lower_is_better: bool = False
    min_mean: float | None = None
    max_mean: float | None = None
    threshold: float | None = None
    """The worst number that still passes. With it, the check has a pass rate as well."""

    def mean_rules(self) -> MeanRules:
        return MeanRules(self.tolerance, self.lower_is_better, self.min_mean, self.max_mean)

    def definition(self) -> dict[str, Any]:
        gating = {"tolerance", "min_mean", "max_mean"} | ({"lower_is_better"} if self.threshold is None else set())
        return {option: value for option, value in super().definition().items() if option not in gating}

    def held_to_threshold(self, verdict: Verdict) -> Verdict:
        if verdict.status != "measured":
            return verdict
        if verdict.value is None:
            raise SampleError("the check gave no number")
        reason = verdict.reason or f"the value is {number(verdict.value)}"
        if self.threshold is None:
            return replace(verdict, reason=reason)
        passed = verdict.value <= self.threshold if self.lower_is_better else verdict.value >= self.threshold
        reason = f"{reason}; the threshold is {number(self.threshold)}"
        return replace(verdict, status="pass" if passed else "fail", reason=reason)


class MeasureCheck(GivesNumbers, CodeCheck):
    """A code check whose result is a number."""

    at_most_one: ClassVar[bool] = False

    @abstractmethod
    def measure(self, case: Case, output: Output) -> float | Verdict:
        """The number; or a verdict, to give a reason or parts with it, or to skip the case."""

    @model_validator(mode="after")
    def _needs_threshold(self) -> Self:
        if self.threshold is None and (self.negate or self.min_rate is not None):
            raise ValueError("`negate` and `min_rate` need a `threshold`, as a number alone neither passes nor fails")
        return self

    @model_validator(mode="after")
    def _within_its_scale(self) -> Self:
        """A tolerance written in points would allow any drop."""
        for option in ("tolerance", "threshold", "min_mean", "max_mean") if self.at_most_one else ():
            value = getattr(self, option) or 0
            if value > 1 or (option, value) == ("tolerance", 1):
                share = number(value / 100)
                raise ValueError(f"this goes from 0 to 1, so for {number(value)}% write `{option}: {share}`")
        return self

    def grade(self, case: Case, output: Output) -> Verdict:
        result = self.measure(case, output)
        return self.held_to_threshold(result if isinstance(result, Verdict) else Verdict("measured", value=result))


class FileCheck(Check):
    """A check on a file in the workspace. The caller reads the file, so the check stays pure."""

    reads_workspace = True

    path: Text

    @abstractmethod
    def grade_file(self, sha256: str | None) -> Verdict:
        """`sha256` is None where there is no such file."""

    def verdict_in(self, case: Case, output: Output, sha256: Callable[[str], str | None]) -> Verdict:
        try:
            if self.turn is not None:
                raise SampleError("a file can be checked only once the conversation is over")
            return self.settle(self.grade_file(sha256(self.path)))
        except Exception as error:
            return self.settle(error)
