"""The `system:` block of a suite: the keys that every system takes, and what each form must say about itself.

The forms are listed in `systems/forms.py`. They run code and open sockets, so nothing here or in the lab imports one.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, Literal, Protocol, Self, TypeVar
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from steelyard.core.errors import Fault
from steelyard.core.options import Options, Text, Texts
from steelyard.core.secrets import secret_values
from steelyard.files.yaml import Place

T = TypeVar("T")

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


Function = Annotated[str | Callable[..., Any], BeforeValidator(_function), WithJsonSchema({"type": "string"})]
"""`module:function` in a suite file; in code, also the function itself."""

Seconds = Annotated[float, Field(gt=0)]


class SuiteReader(Protocol):
    """What a description may ask of the suite that holds it."""

    def read(self, name: str) -> str: ...

    def choose_model(self, name: str, usual: str) -> str: ...

    def fault(self, place: Place, message: str) -> Fault: ...


@dataclass(frozen=True)
class Description(Generic[T]):
    """What a suite says about its system, in one form such as `http:`. `Form` in `systems/form.py` adds how to run it.

    By default all its options are fingerprinted, so that a change of any of them empties the cache.
    """

    options: T

    key: ClassVar[str]
    """Its key under `system:`."""
    options_type: ClassVar[Any]
    """What pydantic is to make of the value of that key: usually a subclass of Options."""
    hashed_as_written: ClassVar[bool] = True
    """If not, `settings` and `prompts` alone say what is fingerprinted."""
    self_contained: ClassVar[bool] = False
    """Whether the suite names all that its answers depend on, even without `depends_on`."""
    remote: ClassVar[bool] = False
    """Whether its code runs elsewhere, so that `blame` cannot go back to an earlier version."""

    def load(self, loaded: SuiteReader) -> T:
        """Its options with their files read in and their model named. Raises InputError."""
        return self.options

    @property
    def model(self) -> str | None:
        """The key of `models` that answers, where Steelyard itself calls the model."""
        return None

    @property
    def function(self) -> str | Callable[..., Any] | None:
        """The user's Python function, whose imports and reads are watched."""
        return None

    def source(self) -> object:
        """Names where the answers come from, whichever version of it the suite describes. The cache is kept by it."""
        return self.key

    def settings(self, folder: Path) -> dict[str, Any]:
        """Parts of the system's fingerprint, by name. One that is named `key` replaces the options as written."""
        return {}

    def prompts(self) -> dict[str, Any]:
        """The parts of the prompts' fingerprint, by name."""
        return {}

    def files(self, folder: Path) -> Iterable[Path]:
        """The files that are plainly part of the system. They count even where `depends_on` forgets them."""
        return ()

    def likely_files(self, folder: Path) -> Iterable[Path]:
        """Files that it probably reads. An edit of one outdates the cache, and is not reported as a change."""
        return ()

    def templates(self) -> Iterable[str]:
        """Its texts that are filled in from a case. The metadata that they read is part of the case."""
        return ()

    def parameters(self) -> dict[str, str]:
        """Named values that stand inside one of its options, as in a URL's query."""
        return {}

    def secrets(self) -> Iterable[str]:
        """The values to mask wherever they appear. By default, those of options that are named like secrets."""
        options = dict(self.options) if isinstance(self.options, Options) else {}
        return secret_values({name: value for name, value in options.items() if isinstance(value, str)})


def endpoint_secrets(url: str, headers: Mapping[str, str]) -> Iterator[str]:
    """The keys and passwords in an endpoint's address and headers."""
    yield from (value.split()[-1] for value in secret_values(headers) if value.strip())  # past a "Bearer"
    try:
        parts = urlsplit(url)
    except ValueError:  # the first call reports it
        return
    yield from secret_values(dict(parse_qsl(parts.query)))
    yield from (parts.password or "", unquote(parts.password or ""))


class RayOptions(Options):
    """What each worker needs under `--executor ray`. None of it changes what is measured."""

    num_cpus: Annotated[float, Field(ge=0)] = 1
    num_gpus: Annotated[float, Field(ge=0)] = 0
    max_wait: Seconds = 600
    """How long the cluster may have no room for any worker."""


class TraceOptions(Options):
    """Where and for how long to wait for OpenTelemetry spans. `trace: otel` takes the defaults."""

    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """Of the receiver on loopback. By default OTLP's own for an endpoint, and any free one for a command."""
    wait: Seconds = 7
    """A batch exporter sends every five seconds, unless it is told otherwise."""


def _trace(value: object) -> object:
    if isinstance(value, str | bool) and value != "otel":
        raise ValueError("write `trace: otel`, or give options, as in `trace: {port: 4319}`")
    return {} if value == "otel" else value


class SystemOptions(Options):
    """The system under test."""

    known_forms: ClassVar[Mapping[str, type[Description[Any]]]] = {}
    """By key. `systems/forms.py` makes the subclass that has a field for each."""

    depends_on: Texts = []
    version: Text | None = None
    env: dict[str, Text] = {}
    expect_model: Annotated[str, Field(min_length=1)] | None = None
    deterministic: bool = False
    timeout: Seconds | None = None
    concurrency: Annotated[int, Field(ge=1)] | None = None
    requests_per_minute: Annotated[float, Field(gt=0)] | None = None
    trace: Annotated[
        TraceOptions | None, BeforeValidator(_trace, json_schema_input_type=TraceOptions | Literal["otel"] | None)
    ] = None
    ray: RayOptions = Field(default_factory=RayOptions)

    @model_validator(mode="before")
    @classmethod
    def _bare_function(cls, value: object) -> object:
        return {"python": value} if callable(value) else value

    @model_validator(mode="after")
    def _at_most_one_form(self) -> Self:
        if len(self.forms) > 1:
            *others, last = self.known_forms
            raise ValueError(f"give one of {', '.join(others)} and {last}, not {' and '.join(self.forms)}")
        return self

    @property
    def forms(self) -> list[str]:
        """The keys of the forms that are given."""
        return [key for key in self.known_forms if getattr(self, key) is not None]

    @property
    def form(self) -> Description[Any] | None:
        """None in a suite that only judges recorded outputs."""
        return next((self.known_forms[key](getattr(self, key)) for key in self.forms), None)

    def written(self) -> dict[str, Any]:
        """The keys that are fingerprinted as they were written, as JSON."""
        keys = {key for key in self.forms if self.known_forms[key].hashed_as_written}
        return self.model_dump(
            mode="json", include={*keys, "version", "env", "trace"}, exclude={"trace": {"port"}}, exclude_defaults=True
        )
