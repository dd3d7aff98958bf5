"""The list of the forms of system, and the Suite that knows them.

The layers below get a form from the suite that they are handed, and never import one. The lab reads its suites
with the Suite of `config/`, in which no system can be described.
"""

from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, create_model

from steelyard.config import suite, system
from steelyard.config.plan import Plan
from steelyard.config.schema import schema_of
from steelyard.config.suite_file import LoadedSuite, SuiteLike, load_whole
from steelyard.core.case import Case
from steelyard.core.errors import SteelyardError
from steelyard.core.options import Options
from steelyard.core.protocols import Provider
from steelyard.files.yaml import YamlFile
from steelyard.providers.limits import Limiter
from steelyard.providers.model import Models
from steelyard.systems.base import System
from steelyard.systems.form import Form

_LISTED = (
    "steelyard.systems.python:PythonForm",
    "steelyard.systems.prompt:PromptForm",
    "steelyard.systems.http:HttpForm",
    "steelyard.systems.command:CommandForm",
)
FORMS: dict[str, type[Form[Any]]] = {form.key: form for form in map(resolve_name, _LISTED)}

if TYPE_CHECKING:
    _FormKeys = Options
else:
    _FormKeys = create_model(
        "FormKeys", __base__=Options, **{key: (form.options_type | None, None) for key, form in FORMS.items()}
    )


class SystemOptions(system.SystemOptions, _FormKeys):
    """The system under test."""

    known_forms = FORMS


class Suite(suite.Suite):
    """What steelyard.yaml holds. In code, cases, the system, checks and models may also be the objects themselves."""

    system: SystemOptions = Field(default_factory=SystemOptions)

    if TYPE_CHECKING:  # a type checker would ask for what each key becomes, and not for what users write

        def __init__(
            self,
            *,
            cases: str | Mapping[str, Any] | Sequence[Case | Mapping[str, Any] | str] = ...,
            system: Callable[[Case], object] | Mapping[str, Any] = ...,
            checks: Sequence[str | Mapping[str, Any] | Callable[..., object]] = ...,
            models: Mapping[str, Mapping[str, Any] | Provider] = ...,
            name: str = ...,
            description: str | None = ...,
            enabled: bool = ...,
            outputs: Mapping[str, Any] | None = ...,
            conversation: Mapping[str, Any] | None = ...,
            repeats: int | Literal["auto"] = ...,
            max_repeats: int = ...,
            concurrency: int = ...,
            holdout: float = ...,
            requires: Mapping[str, Any] = ...,
            variants: Mapping[str, Mapping[str, Any] | None] = ...,
            workspace: str = ...,
            gate: Mapping[str, Any] = ...,
            warnings: Mapping[str, Any] = ...,
            baseline: str | None = ...,
            baseline_outputs: bool = ...,
            calibrations: str = ...,
            folder: str | Path = ...,
        ) -> None: ...


def load_suite(source: SuiteLike | YamlFile) -> LoadedSuite:
    """The suite with its variables filled in."""
    return load_whole(source, Suite)


def suite_schema() -> dict[str, Any]:
    """The JSON Schema of a suite file."""
    return schema_of(Suite)


def open_system(plan: Plan, models: Models, limiter: Limiter) -> System:
    if isinstance(form := plan.suite.system.form, Form):
        trace = _trace_options(plan)
        opened = form.open(plan, models, limiter)
        return opened.traced(trace) if trace else opened
    *others, last = FORMS
    raise SteelyardError(
        f"the suite has no system to run. Add `system:` with {', '.join(others)} or {last}, "
        "or pass recorded outputs with --outputs FILE."
    )


def _trace_options(plan: Plan) -> system.TraceOptions | None:
    libraries = ("opentelemetry", "opentelemetry.sdk", "opentelemetry.proto")
    if plan.suite.system.trace and not all(map(find_spec, libraries)):
        raise _needs_extra("`trace: otel`", "otel")
    return plan.suite.system.trace


def _needs_extra(feature: str, extra: str) -> SteelyardError:
    return SteelyardError(
        f"{feature} needs the `{extra}` extra. Install it from where you got Steelyard: "
        f'pip install "PATH/TO/steelyard[{extra}]", or pip install "steelyard[{extra}] @ git+URL".'
    )


def open_on_ray(plan: Plan) -> System:
    if (trace := _trace_options(plan)) and trace.port:
        raise SteelyardError("Ray's workers cannot share `system.trace.port`. Remove it, or run without Ray.")
    if not find_spec("ray"):
        raise _needs_extra("--executor ray", "ray")
    from steelyard.systems.ray.system import RaySystem

    return RaySystem(plan)
