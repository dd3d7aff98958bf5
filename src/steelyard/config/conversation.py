"""The `conversation:` block of a suite, and what each case's `turns` and `goal` ask for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError

from steelyard.config.checks import parse_checks
from steelyard.core.case import Case
from steelyard.core.errors import Fault
from steelyard.core.messages import Message, is_transcript, read_steps
from steelyard.core.options import Options, Text
from steelyard.datasets.cases import Dataset
from steelyard.datasets.turns import stand_in_input, turns_of
from steelyard.files.validation import explain

SCRIPT_FIELDS = ("turns", "goal")


class ConversationOptions(Options):
    """With this block, a case that has `turns` or a `goal` is a conversation."""

    user: str = ""
    """The key of `models` that plays the user."""
    max_turns: Annotated[int, Field(ge=1, le=1000)] = 10
    """The simulated user says no more once the system has answered this often."""


def _bare_text(turn: object) -> object:
    return turn if isinstance(turn, dict) else {"user": turn}


class _Turn(Options):
    user: Text
    checks: list[Any] = []


class _Written(Options):
    turns: list[Annotated[_Turn, BeforeValidator(_bare_text)]] = []
    goal: Text = ""


@dataclass(frozen=True)
class Script:
    history: list[Message]
    """What was said before the first turn."""
    turns: list[Message]
    """The user's message at each scripted turn."""
    goal: str
    """If there is one, a model plays the user once those have been said."""


def read_scripts(dataset: Dataset, faults: list[Fault], *, switched_on: bool) -> tuple[dict[str, Script], Dataset]:
    """By case id; and the dataset with each turn's checks among its case's own.

    A case that has an `input` may have a `goal`, or a number of `turns`, as metadata. So it takes the suite's word.
    """
    scripts, cases, unplayed = {}, [], []
    for case in dataset.cases:
        is_scripted = any(case.metadata.get(name) for name in SCRIPT_FIELDS)
        if is_scripted and (switched_on or not has_own_input(case)):
            try:
                scripts[case.id], case = _read_script(case)
            except ValueError as error:
                faults.append(dataset.fault(case.id, f"case '{case.id}': {error}"))
        elif is_scripted and not case.skip and _has_words(turns_of(case.metadata)):
            unplayed.append(case.id)
        cases.append(case)
    advice = "Add `conversation: {}` to the suite or, if they are only metadata, give the field another name."
    faults += [dataset.fault(id, f"case '{id}' has `turns` that nothing would play. {advice}") for id in unplayed[:1]]
    return scripts, replace(dataset, cases=cases)


def _has_words(turns: object) -> bool:
    return any(isinstance(turn, str | dict) for turn in (turns if isinstance(turns, list) else [turns]))


def has_own_input(case: Case) -> bool:
    return bool(case.input != stand_in_input(case.metadata))


def _read_script(case: Case) -> tuple[Script, Case]:
    """The script, and the case with its turns' checks among its own. Raises ValueError."""
    try:
        written = _Written.model_validate({"turns": turns_of(case.metadata), "goal": case.metadata.get("goal") or ""})
    except ValidationError as error:
        raise ValueError(" ".join(message for _, message in explain(error, _Written))) from None
    history, turns = _opening(case)
    checks = [check for number, turn in enumerate(written.turns, len(turns) + 1) for check in _at(number, turn.checks)]
    turns += [{"role": "user", "content": turn.user} for turn in written.turns]
    texts = {"turns": [turn.user for turn in written.turns]} if written.turns else {}
    update = {"checks": [*case.checks, *checks], "metadata": case.metadata | texts}
    return Script(history, turns, written.goal), case.model_copy(update=update)


def _opening(case: Case) -> tuple[list[Message], list[Message]]:
    """The case's input opens the conversation: as what was said before, and as its first turn."""
    opening: Any = case.input
    if not has_own_input(case) or opening in ("", []):
        return [], []
    if any(each.field == "input" for each in case.attachments):
        raise ValueError("a conversation's `input` is its first message, so name its attachments in another field.")
    if isinstance(opening, str):
        return [], [{"role": "user", "content": opening}]
    if not is_transcript(opening):
        raise ValueError("a conversation's `input` is its first message, or a chat. Move other values to `metadata`.")
    is_asking = [step.kind for step in read_steps(opening[-1:])] == ["user"]
    return (opening[:-1], opening[-1:]) if is_asking else (opening, [])


def _at(turn: int, entries: list[Any]) -> Iterator[object]:
    """Each check, pointed at that turn. One that cannot be read is left as it is, to be reported with the others."""
    parsed, _ = parse_checks(entries)
    for index, entry in enumerate(entries):
        yield parsed[index].model_copy(update={"turn": turn}) if index in parsed else entry
