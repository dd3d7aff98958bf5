"""An output: what the system gave for one case, with any evidence of how it got there."""

import base64
import dataclasses
import json as jsonlib
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    ValidationError,
    model_validator,
)
from pydantic.dataclasses import dataclass
from pydantic_core import ArgsKwargs, to_jsonable_python

from steelyard.core.errors import SampleError
from steelyard.core.messages import (
    Step,
    actions_in,
    doubt_about_answer,
    has_reply,
    is_transcript,
    known_answer,
    last_answer,
    read_steps,
    unknown_answer,
)
from steelyard.core.options import Text
from steelyard.core.passages import read_context
from steelyard.core.secrets import shortened

UNREAD_ANSWER = "unread_answer"
"""The key in `metadata` that names what a trace held in place of a whole answer."""


def _not_a_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number, not true or false")
    return value


Number = Annotated[float, BeforeValidator(_not_a_boolean)]
Amount = Annotated[Number, Field(ge=0)]


@dataclass(frozen=True, kw_only=True, config=ConfigDict(defer_build=True, extra="forbid"))
class Output:
    """What a system returned. A field that is None was not recorded, which is not the same as empty."""

    output: str | None = None
    score: Number | None = None
    error: str | None = None
    model: str | None = None
    context: list[str] | None = None
    tokens: Amount | None = None
    cost: Amount | None = None
    latency: Amount | None = None

    json: Any = None
    artifacts: dict[str, str] | None = None
    tests: dict[str, StrictBool] | None = None
    exit_codes: dict[str, StrictInt] | None = None
    citations: list[Text] | None = None
    source_locations: list[Text] | None = None
    transitions: dict[str, str] | None = None
    approvals: dict[str, StrictBool] | None = None
    actions: list[str | dict[str, Any]] | None = None
    changed_paths: list[str] | None = None

    metadata: dict[str, Any] | None = None
    """Whatever else the system returned."""

    retrieved: Any = None
    """The ids of the passages found, best first. It is kept in `metadata`, and defaults to the ids in `context`."""
    messages: list[Any] | None = None
    """The transcript. It is kept in `metadata`, and supplies `output` and `actions` where those are not given."""
    supplied: dict[str, Any] | None = dataclasses.field(default=None, repr=False, compare=False)
    """What the transcript supplied. That is neither stored nor hashed, since it was not recorded."""

    @model_validator(mode="before")
    @classmethod
    def _read_passages(cls, given: Any) -> Any:
        if isinstance(given, ArgsKwargs):
            return ArgsKwargs(given.args, _with_passages_read(given.kwargs or {}))
        return _with_passages_read(given) if isinstance(given, dict) else given

    def __post_init__(self) -> None:
        if self.retrieved is not None:
            vars(self)["metadata"] = {**(self.metadata or {}), "retrieved": self.retrieved}
        vars(self)["retrieved"] = (self.metadata or {}).get("retrieved")
        messages = (self.metadata or {}).get("messages") if self.messages is None else plain_json(self.messages)
        if not is_transcript(messages):
            if self.messages is not None:
                raise ValueError("`messages` must be a list of one or more messages, each with a `role`")
            return
        steps = read_steps(messages)
        found = {
            "output": known_answer(steps) if self.json is None else None,
            # Steelyard wrote a conversation's transcript, so having no calls does not mean that none was made.
            "actions": None if self.conversation else actions_in(steps),
        }
        wanted = found.keys() - self.to_json() if has_reply(steps) else ()
        supplied = {name: found[name] for name in wanted if found[name] is not None}
        metadata = {**(self.metadata or {}), "messages": messages}
        vars(self).update(supplied, supplied=supplied, messages=messages, metadata=metadata)

    @property
    def conversation(self) -> dict[str, Any] | None:
        """Of one that Steelyard held: each of its `turns`, where each `ends` in `messages`, and how it `ended`."""
        record = (self.metadata or {}).get("conversation")
        return record if isinstance(record, dict) and record.keys() >= {"turns", "ends"} else None

    @property
    def steps(self) -> list[Step]:
        """The transcript as steps; none if there is no transcript. An `output` that it lacks is its last step."""
        steps = read_steps(self.messages or ())
        if steps and self.error is None and (self.output or self.json is not None) and self.text != last_answer(steps):
            steps.append(Step("assistant", self.text))
        return steps

    @property
    def text(self) -> str:
        """The answer as text. A check that reads it when none was recorded ends in an error."""
        if self.output is not None:
            return self.output
        if self.json is not None:
            return jsonlib.dumps(self.json, ensure_ascii=False)
        if met := (self.metadata or {}).get(UNREAD_ANSWER) or doubt_about_answer(read_steps(self.messages or ())):
            raise unknown_answer(met)
        raise SampleError("no `output` text was recorded")

    def to_json(self) -> dict[str, Any]:
        """The recorded fields, in the form that `read_output` reads."""
        supplied = self.supplied or {}
        recorded = {name: value for name, value in vars(self).items() if value is not None and name in _FIELDS}
        return {name: value for name, value in recorded.items() if name not in supplied or value != supplied[name]}


_FIELDS = frozenset(field.name for field in dataclasses.fields(Output)) - {"retrieved", "messages", "supplied"}


def first_token(output: Output) -> float | None:
    """Of a streamed answer, the seconds until its first piece of text."""
    match (output.metadata or {}).get("stream"):
        case {"first_token": int() | float() as seconds, **others} if not others:
            return seconds
    return None


def untimed(output: Output) -> dict[str, Any]:
    """Its JSON without a stream's time to the first token, which is measured and so never the same twice."""
    fields = output.to_json()
    if first_token(output) is None:
        return fields
    rest = {key: value for key, value in fields.pop("metadata").items() if key != "stream"}
    return fields | ({"metadata": rest} if rest else {})


def read_output(value: object) -> Output:
    """Whatever a system returned, as an Output. What cannot be one becomes an Output with an `error`."""
    if isinstance(value, Output):
        value = value.to_json()
    try:
        plain = plain_json(_with_passages_read(value) if isinstance(value, dict) else value)
    except (TypeError, ValueError, RecursionError):
        plain = None
    if isinstance(plain, str) and isinstance(value, str):
        return Output(output=plain)
    if is_transcript(plain):
        plain = {"messages": plain}
    if not isinstance(plain, dict):
        return Output(error=f"the system returned {type(value).__name__}; return text, or an object with `output`")
    if not looks_like_output(plain) and _retrieved_in(plain) is None and not _has_transcript(plain):
        keys = ", ".join(list(plain)[:5]) or "no keys"
        advice = 'put the answer in `output`, or for JSON return {"json": answer}'
        return Output(error=f"{advice}: Steelyard reads none of this output's keys ({keys})")
    try:
        return Output(**_arrange(plain))
    except ValidationError as error:
        first = error.errors()[0]
        found = shortened(repr(first["input"]), 60)
        return Output(error=f"the output's `{first['loc'][0]}` is {found}: {first['msg']}")


def looks_like_output(value: object) -> bool:
    """JSON of a system's own shape may have `messages` too, such as the chat's history beside an `answer`."""
    if not isinstance(value, dict):
        return False
    if any(key in _FIELDS and key != "metadata" for key in value):
        return True
    return value.keys() <= {"messages", "metadata"} and _has_transcript(value)


def _has_transcript(value: dict[str, Any]) -> bool:
    messages = value.get("messages", kept.get("messages") if isinstance(kept := value.get("metadata"), dict) else None)
    return is_transcript(messages) and has_reply(read_steps(messages))


def _retrieved_in(fields: dict[str, Any]) -> object:
    kept = fields.get("metadata")
    return (
        kept.get("retrieved") if fields.get("retrieved") is None and isinstance(kept, dict) else fields.get("retrieved")
    )


def _with_passages_read(fields: dict[str, Any]) -> dict[str, Any]:
    """With documents in `context` as their texts, and their ids as `retrieved` unless that is given."""
    if not fields.get("context"):
        return fields
    texts, ids = read_context(fields["context"])
    return fields | {"context": texts} | ({"retrieved": ids} if ids and _retrieved_in(fields) is None else {})


def plain_json(value: object) -> Any:
    """A copy that any store or hash can take: JSON types only, NaN as null, no half of a surrogate pair."""
    if isinstance(value, str):
        return value.encode("utf-8", "replace").decode()
    if type(value) is dict and all(type(each) is str for each in (*value, *value.values())):  # long texts stay quick
        return {plain_json(key): plain_json(text) for key, text in value.items()}
    text = jsonlib.dumps(value, ensure_ascii=False, default=_plain)
    return jsonlib.loads(text.encode("utf-8", "replace"), parse_constant=lambda _: None)


def _plain(value: Any) -> Any:
    """A vector index gives its ids and scores as numpy's or torch's arrays and numbers, and boto3 an image as bytes."""
    if isinstance(value, bytes | bytearray):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return base64.b64encode(value).decode()
    return value.tolist() if hasattr(type(value), "tolist") else to_jsonable_python(value)


def _arrange(plain: dict[str, Any]) -> dict[str, Any]:
    fields = {key: value for key, value in plain.items() if key in _FIELDS}
    unknown = {key: value for key, value in plain.items() if key not in _FIELDS}
    if unknown and isinstance(metadata := fields.get("metadata") or {}, dict):
        fields["metadata"] = unknown | metadata
    answer = fields.get("output")
    if answer is not None and not isinstance(answer, str):  # a structured answer: text checks read it written out
        fields["output"] = jsonlib.dumps(answer, ensure_ascii=False)
    elif "output" not in fields and "json" in fields and fields["json"] is None:
        fields["output"] = "null"  # an answer of null, which `json=None` alone would read as not recorded
    if isinstance(fields.get("context"), str):
        fields["context"] = [fields["context"]]
    if not isinstance(error := fields.pop("error", None), str) and error:
        error = jsonlib.dumps(error, ensure_ascii=False)
    return fields | {"error": error or None}
