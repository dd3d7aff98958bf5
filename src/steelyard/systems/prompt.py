"""A prompt on a model as the system."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import JsonValue, model_validator

from steelyard.config.plan import Plan
from steelyard.config.system import SuiteReader
from steelyard.core.attachment import Attachment
from steelyard.core.case import Case
from steelyard.core.errors import Fault, InputError, SampleError, suggest
from steelyard.core.media import Part, media_part
from steelyard.core.options import Options
from steelyard.core.output import Output, plain_json, read_output
from steelyard.core.protocols import Request
from steelyard.files.attachments import data_url
from steelyard.files.json import BadJson, parse_json
from steelyard.files.yaml import parse_yaml
from steelyard.providers.limits import Limiter
from steelyard.providers.model import Model, Models
from steelyard.providers.protocols import ANTHROPIC_TOOL_KEYS
from steelyard.systems.base import System
from steelyard.systems.form import Form
from steelyard.systems.replies import JsonPath

_TOOL_KEYS = (
    "type",
    "name",
    "description",
    "parameters",
    "input_schema",
    "strict",
    "cache_control",
    *ANTHROPIC_TOOL_KEYS,
)
_JUST_THE_INPUT = re.compile(r"\s*\{\{\s*input\s*\}\}\s*")


class Message(Options):
    role: Literal["system", "developer", "user", "assistant"]
    content: str


class PromptOptions(Options):
    """A prompt on a model. With no template, the case's input is sent as it is."""

    model: str = ""
    template: str | None = None
    file: str | None = None
    system: str | None = None
    system_file: str | None = None
    messages: list[Message] = []
    """Turns that go between the system prompt and the template; they may also be the whole prompt."""
    score: str | None = None
    """For a grader: the JSONPath of the score in the model's JSON reply."""
    tools: list[dict[str, JsonValue]] | str = []
    """Those that the model may call, in OpenAI's or Anthropic's form, or a file of them. Nothing runs them."""

    @model_validator(mode="after")
    def _one_source_each(self) -> Self:
        for inline, file in (("template", "file"), ("system", "system_file")):
            if getattr(self, inline) is not None and getattr(self, file) is not None:
                raise ValueError(f"give `{inline}` or `{file}`, not both")
        return self


class PromptForm(Form[PromptOptions]):
    key = "prompt"
    options_type = PromptOptions
    hashed_as_written = False
    self_contained = True

    def open(self, plan: Plan, models: Models, limiter: Limiter) -> System:
        system = PromptSystem(self.options, models.get(self.model), plan.suite.system.timeout)
        system.refuse_unfillable(case for case in plan.cases if not case.skip and case.id not in plan.scripts)
        return system

    def load(self, loaded: SuiteReader) -> PromptOptions:
        prompt = self.options
        template = prompt.template if prompt.file is None else loaded.read(prompt.file)
        system = prompt.system if prompt.system_file is None else loaded.read(prompt.system_file)
        try:
            model = loaded.choose_model(prompt.model, "main")
        except ValueError as error:
            raise InputError(loaded.fault(("system", "prompt", "model"), f"prompt: {error}")) from error
        try:
            tools = _read_tools(_in_file(prompt.tools, loaded) if isinstance(prompt.tools, str) else prompt.tools)
        except ValueError as error:
            raise InputError(loaded.fault(("system", "prompt", "tools"), f"prompt: {error}")) from error
        texts = {"template": template, "system": system, "file": None, "system_file": None}
        return prompt.model_copy(update=texts | {"model": model, "tools": tools})

    @property
    def model(self) -> str:
        return self.options.model

    def settings(self, folder: Path) -> dict[str, Any]:
        return {"score": self.options.score}

    def prompts(self) -> dict[str, Any]:
        return self.options.model_dump(include={"template", "system", "messages", "tools"}, exclude_defaults=True)

    def templates(self) -> list[str]:
        prompt = self.options
        return [prompt.template or "", prompt.system or "", *(message.content for message in prompt.messages)]


class PromptSystem(System):
    def __init__(self, options: PromptOptions, model: Model, timeout: float | None) -> None:
        from steelyard.providers.templates import Template, case_variables  # Jinja is slow to import

        self._variables = case_variables
        self._model = model
        self._timeout = timeout
        self._tools = _read_tools(options.tools) or None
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

    def question(self, case: Case) -> object:
        """The model sees only its messages and tools, so editing the rest of a case costs no call."""
        messages = self._messages(case, lambda attachment: {"sha256": attachment.sha256})
        return [messages, self._tools] if self._tools else messages

    def _messages(self, case: Case, part: Callable[[Attachment], Part]) -> list[dict[str, Any]]:
        messages = self._texts(case.labelled())
        if not case.attachments:
            return messages
        # A chat opens with its attachments. Otherwise they go with the question, which follows any examples.
        asked = [place for place, message in enumerate(messages) if message["role"] == "user"]
        in_chat = [place for place in asked if place >= len(self._turns)]
        if not asked:
            raise SampleError(f"case '{case.id}' has attachments, and no user message to carry them")
        return _with_attachments(messages, case, min(in_chat, default=asked[-1]), part)

    def _texts(self, case: Case) -> list[dict[str, Any]]:
        variables = self._variables(case)
        messages = [{"role": role, "content": template.render(case, variables)} for role, template in self._turns]
        if self._last_turn is None:
            return messages
        if self._takes_chats and (chat := _as_chat(case.input)):
            return messages + chat
        return [*messages, {"role": "user", "content": self._last_turn.render(case, variables)}]

    async def answer(self, case: Case) -> Output:
        messages = self._messages(case, lambda attachment: media_part(data_url(attachment)))
        reply = await self._model.complete(Request(messages=messages, tools=self._tools), timeout=self._timeout)
        output = read_output(reply.text) if self._score is None else _scored(reply.text, self._score)
        return replace(output, actions=plain_json(reply.actions)) if self._tools else output


def _with_attachments(
    messages: list[dict[str, Any]], case: Case, default: int, part: Callable[[Attachment], Part]
) -> list[dict[str, Any]]:
    """Each stands where a template put its label. The others open the message at `default`."""
    by_label = {attachment.label: attachment for attachment in case.attachments}
    labels = re.compile(f"({'|'.join(map(re.escape, by_label))})")
    written = json.dumps(messages, default=str)
    unplaced = [attachment for attachment in case.attachments if attachment.label not in written]
    filled = []
    for place, message in enumerate(messages):
        content = message.get("content") or ""
        pieces = labels.split(content) if isinstance(content, str) else []
        if len(pieces) > 1 and message["role"] != "user":
            raise SampleError(f"the {message['role']} message holds an attachment, which only a user message can")
        if len(pieces) > 1 or (unplaced and place == default):
            # Anthropic refuses a text of only white space.
            parts = [part(by_label[p]) if p in by_label else {"type": "text", "text": p} for p in pieces if p.strip()]
            opening = map(part, unplaced if place == default else ())
            message = message | {"content": [*opening, *(parts if pieces else content)]}
        filled.append(message)
    return filled


def _in_file(name: str, loaded: SuiteReader) -> object:
    text = loaded.read(name)
    try:
        return parse_json(text) if name.lower().endswith(".json") else parse_yaml(text, Path(name)).data
    except BadJson as error:
        raise ValueError(f"{name} {error}") from error


def _read_tools(written: object) -> list[dict[str, Any]]:
    """In the form of `Request.tools`, so that a suite can change its provider."""
    if not isinstance(written, list):
        raise ValueError("`tools` must be a list of tools, or a file that holds one.")
    tools = []
    for place, entry in enumerate(written, 1):
        tool = entry.get("function", entry) if isinstance(entry, dict) else None
        if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
            raise ValueError(f"tool {place} has no `name`. Write {{name, description, parameters}}.")
        if re.search(r"_\d{8}$", str(tool.get("type"))):  # one of Anthropic's own, such as bash_20250124
            tools.append(tool)
            continue
        if tool.get("type") not in (None, "function", "custom"):
            raise ValueError(f"tool '{tool['name']}' has the unknown type '{tool['type']}'. Write `type: function`.")
        if unknown := sorted(tool.keys() - _TOOL_KEYS):
            raise ValueError(
                f"tool '{tool['name']}' has the unknown key '{unknown[0]}'. {suggest(unknown[0], _TOOL_KEYS)}"
            )
        schema = tool.get("parameters") or tool.get("input_schema") or {"type": "object", "properties": {}}
        tools.append(
            {key: tool[key] for key in ("name", "description", "strict", *ANTHROPIC_TOOL_KEYS) if key in tool}
            | {"parameters": schema}
        )
    return tools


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
