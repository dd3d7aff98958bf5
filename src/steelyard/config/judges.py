"""Judges as a suite describes them: checks that put one narrow, yes-or-no question to a model."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    BeforeValidator,
    JsonValue,
    PrivateAttr,
    StrictBool,
    StringConstraints,
    ValidationError,
    field_serializer,
    field_validator,
    model_validator,
)

from steelyard.checks.base import Grade, Graders, ReadFile, ReadsText, Sources
from steelyard.core.case import Case, as_text, read_flag
from steelyard.core.errors import Fault, InputError, SteelyardError
from steelyard.core.options import Options, Texts
from steelyard.files.json import BadJson, parse_json
from steelyard.files.validation import explain
from steelyard.files.yaml import parse_yaml


def _written_out(value: Any) -> Any:
    return as_text(value) if isinstance(value, dict | list | int | float) else value


class Example(Options):
    """An output with the verdict that it deserves."""

    input: JsonValue = None
    output: Annotated[str, BeforeValidator(_written_out, json_schema_input_type=JsonValue)]
    context: Texts | None = None
    expected: JsonValue = None
    label: Annotated[StrictBool, BeforeValidator(read_flag)]
    """True if the output meets the criterion."""
    reason: str = ""


def read_examples(file: str, text: str) -> list[Example]:
    """The examples in a file. A labels file will do: its other fields are passed over."""
    if not file.lower().endswith((".jsonl", ".yaml", ".yml")):
        raise InputError(Fault(file, None, "cannot be read as examples. Give a .jsonl or .yaml file, or a list."))
    examples: list[Example] = []
    faults: list[Fault] = []
    for line, row in _jsonl_rows(text) if file.lower().endswith(".jsonl") else _yaml_rows(file, text):
        if not isinstance(row, dict):
            problem = row if isinstance(row, BadJson) else "is not an object."
            faults.append(Fault(file, line, f'{problem} An example looks like {{"output": "Hi", "label": true}}.'))
            continue
        known = {key: value for key, value in row.items() if key in Example.model_fields and value is not None}
        try:
            examples.append(Example.model_validate(known))
        except ValidationError as error:
            faults += [Fault(file, line, message) for _, message in explain(error, Example)]
    if faults or not examples:
        raise InputError(*faults or [Fault(file, None, "holds no examples. Add some, or leave `examples` out.")])
    return examples


def _jsonl_rows(text: str) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            try:
                yield number, parse_json(line)
            except BadJson as error:
                yield number, error


def _yaml_rows(file: str, text: str) -> list[tuple[int | None, object]]:
    parsed = parse_yaml(text, Path(file))
    rows = parsed.as_typed(())  # a judge reads everything as text, so `1.10` must stay as it was typed
    listed = rows if isinstance(rows, list) else [] if rows is None else [rows]
    return [(parsed.line_of((index,)), row) for index, row in enumerate(listed)]


Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


@cache
def builtin_prompt(name: str) -> str:
    return (Path(__file__).with_name("prompts") / f"{name}.md").read_text(encoding="utf-8")


class Verify(Options):
    """A second look at each fail, which stands only if the judge's finding is confirmed."""

    question: Words | None = None
    """What to ask about the finding, in place of the built-in question."""
    model: str = ""
    """A key of `models`; by default, the judge's."""


def _switch(value: object) -> object:
    return {} if value is True else None if value is False else value


class JudgeCheck(ReadsText):
    """The options that every judge takes."""

    is_judge = True

    shows: ClassVar[tuple[str, ...]] = ()
    """What the built-in prompt shows, where there is any, beside the input and the output."""
    needs: ClassVar[str | None] = None
    """The one of those without which it cannot judge."""
    reads_every_turn: ClassVar[bool] = False
    """Whether it judges the whole of a transcript, and not only the last answer."""
    _asks: ClassVar[str] = ""

    model: str = ""
    """A key of `models`."""
    prompt: Words | None = None
    """A template file that replaces the built-in prompt."""
    guidance: Words | None = None
    """Plain text that tells the judge how to apply the criterion. `calibrate --improve` can write it."""
    examples: list[Example] = []
    """Labelled outputs to show the judge: a list, or a JSONL or YAML file."""
    verify: Annotated[Verify | None, BeforeValidator(_switch, json_schema_input_type=Verify | bool | None)] = None
    attachments: bool = True
    """Whether it is shown the case's attachments, and the images and files in a chat."""

    _own_template: str | None = PrivateAttr(None)

    # Not a union, which would report each fault in a list a second time, as "should be a string".
    @field_validator("examples", mode="wrap", json_schema_input_type=list[Example] | str)
    @classmethod
    def _list_or_file(cls, value: object, as_list: Any) -> Any:
        return value if isinstance(value, str) else as_list(value)

    @field_serializer("examples", mode="wrap")
    def _dump_list_or_file(self, value: object, as_list: Any) -> Any:
        return value if isinstance(value, str) else as_list(value)

    @model_validator(mode="after")
    def _only_fails_are_verified(self) -> Self:
        if self.verify and self.negate:
            raise ValueError(
                "`verify` takes a second look at the judge's fails, and `negate` would make those passes. "
                "Word the criterion as what a good output does, and leave `negate` out"
            )
        return self

    def load(self, read: ReadFile) -> Self:
        named: object = self.examples
        loaded = self.model_copy(
            update={"examples": read_examples(named, read(named))} if isinstance(named, str) else {}
        )
        if self.prompt:
            loaded._own_template = read(self.prompt)
        return loaded

    def definition(self) -> dict[str, Any]:
        """Files count by their content. Models count by what they are, which only the suite knows."""
        options = super().definition()
        options.pop("model", None)
        if not self.examples:  # a field with a serializer of its own is dumped even at its default
            options.pop("examples", None)
        options.get("verify", {}).pop("model", None)
        return options | ({"prompt": self.template()} if self.prompt else {})

    def fingerprint(self, sources: Sources) -> list[Any]:
        return [*super().fingerprint(sources), self.prompt_text(), [sources.model(name) for name in self.model_names()]]

    def grader(self, graders: Graders) -> Grade:
        return graders.judge(self)

    def with_models(self, choose: Callable[[str], str]) -> Self:
        named = self.model_copy(update={"model": choose(self.model)})
        for name in named.model_names():
            choose(name)
        return named

    def templates(self) -> list[str]:
        return [self.template()] if self.prompt else []

    def template(self) -> str:
        """The question put about each output: the user's file, or else the built-in one."""
        if self.prompt is None:
            return builtin_prompt(self.kind)
        if self._own_template is None:
            raise SteelyardError(f"{self.prompt} has not been read: load the check before using it.")
        return self._own_template

    def prompt_text(self) -> str:
        """All the wording that the judge and its verifier are given, the built-in parts included."""
        parts = [builtin_prompt("system"), self.template(), self.criterion_text()]
        if self.verify:
            parts += [builtin_prompt("verify"), self.verify.question or builtin_prompt("verify_question")]
        return "\n\n".join(parts)

    def criterion_text(self) -> str:
        """What a passing output does, in a sentence. Empty for a `judge` that has only a prompt of its own."""
        return self._asks

    def model_names(self) -> list[str]:
        """The keys of the models that it calls: the judge's, then the verifier's if it has one."""
        return [self.model, self.verify.model or self.model] if self.verify else [self.model]

    def has_example(self, case: Case, output: str) -> bool:
        """Whether the judge is shown this very answer, so that measuring it there would flatter it."""
        return any(example.output == output and example.input in (None, case.input) for example in self.examples)


class Grounded(JudgeCheck):
    """Every claim in the output is supported by the context."""

    kind = "grounded"
    shows = ("context",)
    needs = "context"
    _asks = "Every factual claim in the output is supported by the context."


class Answers(JudgeCheck):
    """The output addresses what was asked."""

    kind = "answers"
    _asks = "The output addresses what the input asks."


class Correct(JudgeCheck):
    """The output agrees with the case's `expected`; skipped where there is none."""

    kind = "correct"
    shows = ("expected",)
    needs = "expected"
    _asks = "The output gives the same answer as the expected one, in any wording."


class ToneOk(JudgeCheck):
    """The output has the wanted tone."""

    kind = "tone_ok"
    shorthand = "tone"
    reads_every_turn = True

    tone: Words | None = None
    """By default, polite and professional."""

    def criterion_text(self) -> str:
        return f"The output's tone is: {self.tone or 'polite and professional'}"


class FormatOk(JudgeCheck):
    """The output has the wanted form."""

    kind = "format_ok"
    shorthand = "format"

    format: Words | None = None
    """By default, whatever form the input asks for."""

    def criterion_text(self) -> str:
        default = "whatever the input asks for; if it asks for none, readable text with no broken markup"
        return f"The output's format is: {self.format or default}"


class Judge(JudgeCheck):
    """The output meets the user's own criterion."""

    kind = "judge"
    shorthand = "criterion"
    shows = ("context", "expected", "actions")
    reads_every_turn = True

    criterion: Words | None = None
    """What a good output does, as plain text."""

    @model_validator(mode="after")
    def _has_a_question(self) -> Self:
        if not self.criterion and not self.prompt:
            raise ValueError("a judge needs a `criterion`, such as 'The reply is courteous.', or a `prompt` file")
        return self

    def criterion_text(self) -> str:
        return self.criterion or ""


JUDGES: tuple[type[JudgeCheck], ...] = (Grounded, Answers, ToneOk, FormatOk, Correct, Judge)
