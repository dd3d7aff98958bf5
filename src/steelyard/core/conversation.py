"""A conversation as one output: the system's answers joined, and any one turn taken out again."""

from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, Literal

from steelyard.core.errors import SampleError
from steelyard.core.messages import (
    UNREAD_CALL,
    Message,
    Step,
    actions_in,
    has_reply,
    is_transcript,
    known_answer,
    last_answer,
    read_call,
    read_steps,
)
from steelyard.core.output import Output, untimed
from steelyard.core.words import counted

USER = "conversation.user"
"""The name under which the simulated user is fingerprinted and its calls are counted, among the judges."""
GOAL_MET, GAVE_UP, OUT_OF_TURNS = "goal met", "gave up", "max_turns"

_AMOUNTS = ("tokens", "cost", "latency")


@dataclass
class Conversation:
    """One that is under way."""

    chat: list[Message] = field(default_factory=list)
    """What the system is given at its next turn."""
    answers: list[Output] = field(default_factory=list)
    _transcript: list[Message] = field(default_factory=list)
    """The chat, and the calls that were reported as `actions`. No model would accept those without their results."""
    _ends: list[int] = field(default_factory=list)

    def add(self, *messages: Message) -> None:
        self.chat += messages
        self._transcript += messages

    def add_answer(self, answer: Output) -> None:
        """The system may have returned its text, its new messages or the whole chat."""
        messages = _new_messages(answer.messages or [], self.chat)
        steps = read_steps(messages)
        answer = _supplied_by(steps, answer)
        if answer.actions and not actions_in(steps):
            calls = [{"name": call.tool, "arguments": call.arguments} for call in map(read_call, answer.actions)]
            self._transcript.append({"role": "assistant", "tool_calls": calls})
        text = "" if answer.output is None and answer.json is None else answer.text
        if text != last_answer(steps) or not (has_reply(steps) or answer.actions):
            messages.append({"role": "assistant", "content": text})
        self.add(*messages)
        if answer.actions is None and not answer.messages and (answer.metadata or {}).get("messages"):
            answer = replace(answer, actions=[UNREAD_CALL])  # beside other turns' calls, it would seem to have none
        self.answers.append(answer)
        self._ends.append(len(self._transcript))

    def output(self, *, error: str | None = None, **ending: str) -> Output:
        """The last answer, with the transcript, and with the lists, mappings and amounts of all turns together."""
        turns = list(map(_evidence, self.answers))
        fields = dict(turns[-1]) if turns and not error else {}
        for name in {name for turn in turns for name in turn} - {"json"}:
            values = [turn[name] for turn in turns if name in turn]
            if isinstance(values[0], list):
                fields[name] = [item for value in values for item in value]
            elif isinstance(values[0], dict):
                fields[name] = {key: item for value in values for key, item in value.items()}
        for name in _AMOUNTS:
            amounts = [getattr(answer, name) for answer in self.answers]
            fields[name] = round(sum(amounts), 12) if amounts and None not in amounts else None
        record = {"turns": turns, "ends": self._ends, **ending}
        fields["metadata"] = fields.get("metadata", {}) | {"conversation": record}
        return Output(**fields, error=error, messages=self._transcript or None)


def without_history(output: Output, asked: Any) -> Output:
    """Where the transcript repeats a case's chat, the answers and calls in that are not the system's."""
    if not output.supplied or output.conversation or not is_transcript(asked):
        return output
    history, steps = (
        [step for step in read_steps(each) if step.kind != "system"] for each in (asked, output.messages or [])
    )
    if not has_reply(history) or history[-1].kind == "assistant":  # a finished chat is itself what is to be checked
        return output
    is_repeated = [step.act for step in steps[: len(history)]] == [step.act for step in history]
    return _supplied_by(steps[len(history) :], output) if is_repeated else output


def _supplied_by(steps: list[Step], answer: Output) -> Output:
    """From the whole chat, the transcript would supply an earlier turn's answer and calls."""
    if not answer.supplied:
        return answer
    own: dict[str, Any] = {"output": last_answer(steps), "actions": actions_in(steps)}
    given = answer.to_json()
    return replace(answer, **{name: own[name] for name in answer.supplied if name not in given})


def _evidence(answer: Output) -> dict[str, Any]:
    """Without the latency, which would make every conversation's hash another."""
    fields = untimed(answer)
    fields |= {"output": answer.output, "actions": answer.actions, "latency": None}
    fields["metadata"] = {key: value for key, value in fields.get("metadata", {}).items() if key != "messages"} or None
    return {name: value for name, value in fields.items() if value is not None}


def _new_messages(messages: list[Message], chat: list[Message]) -> list[Message]:
    """Those after the user's last message. Later ones in the user's role are the system's own, such as retries."""
    asked, question = _places_of("user", messages), read_steps(chat[-1:])
    echoes = [place for place in asked if read_steps([messages[place]]) == question]
    del echoes[sum(read_steps([message]) == question for message in chat) :]  # a retry may repeat the user's words
    # Where the system reworded the user's message, only what is already in the chat may be passed over.
    said = _replies(chat)
    so_far = list(accumulate((len(_replies([message])) for message in messages), initial=0))
    reworded = (place for place in reversed(asked) if so_far[place] in (0, len(said)))
    start = (
        echoes[-1] if echoes else next((place for place in reworded if _replies(messages[:place]) in ([], said)), -1)
    )
    instructions = _places_of("system", messages)
    return [message for place, message in enumerate(messages) if place > start and place not in instructions]


def _replies(messages: list[Message]) -> list[Step]:
    return [step for step in read_steps(messages) if step.kind in ("assistant", "call")]


def _places_of(kind: str, messages: list[Message]) -> list[int]:
    return [place for place, message in enumerate(messages) if {s.kind for s in read_steps([message])} == {kind}]


def at_turn(output: Output, turn: int | Literal["all", "last"]) -> Output:
    """What the system gave at that turn, counted from 1, with the transcript up to there; or all that it said."""
    if turn == "all":
        said = [step.text for step in _refuse_unknown(output.steps) if step.kind == "assistant"]
        return replace(output, output="\n\n".join(said), json=None) if said else output
    messages = output.messages or []
    if record := output.conversation:
        turns, ends = record["turns"], record["ends"]
        if output.actions is not None:  # a system that reports its calls made none where it is silent
            turns = [{"actions": []} | each for each in turns]
    else:
        starts = _places_of("user", messages)
        ends = [*starts[1:], len(messages)]
        spans = [read_steps(messages[start:end]) for start, end in zip(starts, ends, strict=False)]
        turns = [{"output": known_answer(steps), "actions": actions_in(steps)} for steps in spans]
        if output.actions and not any(each["actions"] for each in turns):  # nothing says when they were made
            turns, record = [{"output": each["output"]} for each in turns], {"turns": [], "ends": []}
    if turn == "last":
        if len(turns) < 2:
            return output
        turn = len(turns)
    if turn > len(turns):
        raise SampleError(f"there is no turn {turn}: the output has a transcript of {counted(len(turns), 'turn')}")
    fields = turns[turn - 1]
    metadata = fields.get("metadata", {}) | ({"conversation": record} if record else {})
    return Output(**fields | {"metadata": metadata}, messages=messages[: ends[turn - 1]])


def each_turn(output: Output) -> list[Output]:
    """What the system gave at each turn of a conversation that Steelyard held; none for any other output."""
    return [at_turn(output, turn) for turn, _ in enumerate((output.conversation or {}).get("turns", ()), 1)]


def said_by_turn(output: Output, asked: Any) -> list[tuple[int, str]]:
    """Each text that the system said in a conversation, with its turn; none if the transcript has only one turn.

    What came before the case's own question is left out: a chat that was its input, or a prompt's examples.
    """
    if not output.messages:
        return []
    steps = [step for step in output.steps if step.kind in ("user", "assistant", "unknown")]
    given = [step for step in read_steps(asked) if step.kind in ("user", "assistant")] if is_transcript(asked) else []
    if given and steps[: len(given)] == given:
        # A finished chat is itself what is to be checked, unless it only opened the conversation.
        start = len(given) - 1 if given[-1].kind == "user" else len(given) if output.conversation else 0
    else:
        start = next((place for place, step in enumerate(steps) if (step.kind, step.text) == ("user", asked)), 0)
    turns = list(accumulate(step.kind == "user" for step in steps[start:]))
    if turns and turns[-1] > 1:
        _refuse_unknown(steps[start:])
    said = [(turn, step.text) for turn, step in zip(turns, steps[start:], strict=True) if step.kind == "assistant"]
    return [(int(turn), text) for turn, text in said if text] if turns and turns[-1] > 1 else []


def _refuse_unknown(steps: list[Step]) -> list[Step]:
    """The steps, unless one is not understood. It could hold the very words that a check forbids."""
    if met := next((step.met for step in steps if step.kind == "unknown"), None):
        raise SampleError(f"not all that the system said is known, because this could not be read: {met}")
    return steps


def user_error(output: Output) -> str | None:
    """Why the simulated user could not finish the conversation."""
    return (output.conversation or {}).get("user_error")
