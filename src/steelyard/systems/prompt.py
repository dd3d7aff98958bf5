"""A prompt on a model as the system."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from steelyard.config.system import PromptOptions
from steelyard.core.case import Case
from steelyard.core.errors import Fault, InputError, SampleError
from steelyard.core.output import Output, read_output
from steelyard.core.protocols import Request
from steelyard.providers.model import Model
from steelyard.providers.templates import Template, case_variables
from steelyard.systems.base import System
from steelyard.systems.paths import JsonPath

_JUST_THE_INPUT = re.compile(r"\s*\{\{\s*input\s*\}\}\s*")


class PromptSystem(System):
    def __init__(self, options: PromptOptions, model: Model, timeout: float | None) -> None:
        self._model = model
        self._timeout = timeout
        turns = [("system", options.system)] if options.system else []
        turns += [(message.role, message.content) for message in options.messages]
        self._turns = [(role, Template(text, f"the prompt's {role} message")) for role, text in turns]
        ends_with_question = options.template is None and any(role == "user" for role, _ in turns)
        template = "{{ input }}" if options.template is None else options.template
        self._last_turn = None if ends_with_question else Template(template, "the prompt's template")
        self._takes_chats = bool(_JUST_THE_INPUT.fullmatch(template))
        self._score = JsonPath(options.score, "system.prompt.score") if options.score else None

    async def check_ready(self) -> None:
        self._model.check_ready()

    def refuse_unfillable(self, cases: Iterable[Case]) -> None:
        """Find a missing variable before any call is paid for."""
        faults = []
        for case in cases:
            try:
                self.question(case.for_system())
            except SampleError as error:
                faults.append(Fault("system.prompt", None, f"{error}. Add it to the case, or mend the template."))
        if faults:
            raise InputError(*faults)

    def question(self, case: Case) -> list[dict[str, Any]]:
        """The model sees only its messages, so editing the rest of a case costs no call."""
        variables = case_variables(case)
        messages = [{"role": role, "content": template.render(case, variables)} for role, template in self._turns]
        if self._last_turn is None:
            return messages
        if self._takes_chats and (chat := _as_chat(case.input)):
            return messages + chat
        return [*messages, {"role": "user", "content": self._last_turn.render(case, variables)}]

    async def answer(self, case: Case) -> Output:
        reply = await self._model.complete(Request(messages=self.question(case)), timeout=self._timeout)
        if self._score is None:
            return read_output(reply.text)
        return _scored(reply.text, self._score)


def _as_chat(value: Any) -> list[dict[str, Any]] | None:
    is_chat = isinstance(value, list) and all(isinstance(turn, dict) and "role" in turn for turn in value)
    return value if is_chat else None


def _scored(text: str, path: JsonPath) -> Output:
    """The reply with the score that its JSON holds. One that cannot be read has no score, never a zero."""
    try:
        parsed = json.loads(text[text.index("{") : text.rindex("}") + 1], strict=False)
    except ValueError:
        return read_output(text)
    explanation = {key: parsed[key] for key in ("explanation", "reason") if key in parsed}
    scored = read_output({"output": text, "score": path.first(parsed), **explanation})
    return replace(scored, output=read_output(text).output)
