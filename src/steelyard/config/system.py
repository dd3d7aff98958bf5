"""The `system:` block of a suite."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, WithJsonSchema, model_validator

from steelyard.core.options import Options, Text, Texts

DEFAULT_TIMEOUT = 120.0


def _function(value: object) -> object:
    if isinstance(value, str):
        module, _, name = value.partition(":")
        module = module.removesuffix(".py").replace("/", ".")
        if all(part.isidentifier() for part in name.split(".")) and all(module.split(".")):
            return f"{module}:{name}"
    elif callable(value):
        return value
    raise ValueError("write the function as module:function, such as bot:answer")


def _web_address(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise ValueError("must start with http:// or https://")
    return url


def _argument_list(value: object) -> object:
    if isinstance(value, str):
        raise ValueError("write the program and its arguments as a list, such as [./bot, --json]; no shell is used")
    return value


Function = Annotated[str | Callable[..., Any], BeforeValidator(_function), WithJsonSchema({"type": "string"})]
"""`module:function` in a suite file; in code, also the function itself."""

Seconds = Annotated[float, Field(gt=0)]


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

    @model_validator(mode="after")
    def _one_source_each(self) -> Self:
        for inline, file in (("template", "file"), ("system", "system_file")):
            if getattr(self, inline) is not None and getattr(self, file) is not None:
                raise ValueError(f"give `{inline}` or `{file}`, not both")
        return self

    def load(self, read: Callable[[str], str]) -> Self:
        """This prompt with its files read in."""
        template = self.template if self.file is None else read(self.file)
        system = self.system if self.system_file is None else read(self.system_file)
        return self.model_copy(update={"template": template, "system": system, "file": None, "system_file": None})


class HttpOptions(Options):
    """An HTTP endpoint. The last six options are JSONPaths into its reply."""

    url: Annotated[str, AfterValidator(_web_address)]
    method: Literal["GET", "POST", "PUT"] = "POST"
    headers: dict[str, Text] = {}
    body: JsonValue = None
    retries: Annotated[int, Field(ge=0)] = 0
    output: str | None = None
    context: str | None = None
    model: str | None = None
    score: str | None = None
    tokens: str | None = None
    cost: str | None = None


class RayOptions(Options):
    """What each worker needs under `--executor ray`. None of it changes what is measured."""

    num_cpus: Annotated[float, Field(ge=0)] = 1
    num_gpus: Annotated[float, Field(ge=0)] = 0
    max_wait: Seconds = 600
    """How long the cluster may have no room for any worker."""


class SystemOptions(Options):
    """The system under test."""

    python: Function | None = None
    prompt: PromptOptions | None = None
    http: HttpOptions | None = None
    command: Annotated[list[Text], BeforeValidator(_argument_list), Field(min_length=1)] | None = None

    depends_on: Texts = []
    version: Text | None = None
    env: dict[str, Text] = {}
    expect_model: Annotated[str, Field(min_length=1)] | None = None
    deterministic: bool = False
    timeout: Seconds | None = None
    concurrency: Annotated[int, Field(ge=1)] | None = None
    requests_per_minute: Annotated[float, Field(gt=0)] | None = None
    ray: RayOptions = Field(default_factory=RayOptions)

    @model_validator(mode="before")
    @classmethod
    def _bare_function(cls, value: object) -> object:
        return {"python": value} if callable(value) else value

    @model_validator(mode="after")
    def _at_most_one_form(self) -> Self:
        if len(self.forms) > 1:
            raise ValueError(f"give one of python, prompt, http and command, not {' and '.join(self.forms)}")
        return self

    @property
    def forms(self) -> list[str]:
        return [form for form in ("python", "prompt", "http", "command") if getattr(self, form) is not None]
