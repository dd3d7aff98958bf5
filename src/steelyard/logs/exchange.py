"""What was asked and what was answered, out of the shapes in which applications log them."""

from typing import Any

from steelyard.core.case import as_text
from steelyard.core.messages import is_transcript, read_steps
from steelyard.logs.columns import decoded

Chat = list[dict[str, Any]]

_QUESTION_KEYS = ("question", "query", "input", "user_input", "prompt", "message", "text")
_ANSWER_KEYS = ("output", "answer", "response", "result", "output_text", "content", "text")


def as_chat(value: Any) -> Chat | None:
    """Return the value as a list of messages, or None if it is no chat."""
    if not isinstance(value, list):
        return None
    messages = [_message(each) for each in (value[0] if len(value) == 1 and isinstance(value[0], list) else value)]
    return messages if is_transcript(messages) else None


def _message(value: Any) -> Any:
    match value:
        case {"lc": _, "kwargs": dict(message)}:  # as LangChain serialises it
            return message
        case {"from": str(role), "value": content}:  # ShareGPT
            return {"role": {"human": "user", "gpt": "assistant"}.get(role, role), "content": content}
        case ["user" | "human" | "assistant" | "ai" | "system" as role, str(content)]:  # LangChain's shorthand
            return {"role": {"human": "user", "ai": "assistant"}.get(role, role), "content": content}
    return value


def split_chat(value: Any) -> tuple[Any, Chat]:
    """Cut a chat after the user's last message, and return both parts. The chat may be one field of an object.

    Other values come back whole. A chat in which the user said nothing has no input.
    """
    if isinstance(value, dict):
        for key in ("messages", "contents", "conversation", "conversations", "input"):
            # Beside a question of its own, an object's chat is what was said before.
            if as_chat(value.get(key)) and _own_question(value) in (None, question_in(value[key])):
                asked, reply = split_chat(value[key])
                return asked and value | {key: asked}, reply
    if not (chat := as_chat(value)):
        return value, []
    for end in range(len(chat), 0, -1):
        if _user_words(chat[end - 1 : end]):
            return chat[:end], chat[end:]
    return None, chat


def _own_question(value: dict[str, Any]) -> str | None:
    return next((text for key in ("question", "query", "input") if isinstance(text := value.get(key), str)), None)


def _user_words(chat: Chat) -> list[str]:
    """Some providers send a tool's result in a message of the user's, which is not the user speaking."""
    steps = read_steps(chat)
    return [] if steps and steps[0].kind == "result" else [step.text for step in steps if step.kind == "user"]


def unwrapped(value: Any) -> Any:
    """Take a question out of what a tracing tool put around it: a function's arguments, or a request to a model."""
    match value:
        case {"args": list(args), "kwargs": dict(named)} if not (args and named):
            return unwrapped(args[0] if len(args) == 1 else args or named)
        case dict() if len(value) == 1:
            return unwrapped(*value.values())
        case {"messages": messages, "model": _}:
            return unwrapped(messages)
    chat = as_chat(value)
    return chat[0]["content"] if chat and len(chat) == 1 and isinstance(chat[0].get("content"), str) else value


def question_in(value: Any) -> str:
    """Return the words by which inputs are compared: a text, a chat's last question, or an object's question."""
    if isinstance(value, str):
        return value
    if chat := as_chat(value):
        return next((words[-1] for message in reversed(chat) if (words := _user_words([message]))), "")
    if isinstance(value, dict):
        key = next((key for key in (*_QUESTION_KEYS, "messages") if value.get(key)), None)
        return question_in(value[key] if key else list(value.values()))
    return " ".join(map(question_in, value)) if isinstance(value, list) else as_text(value)


def answer_fields(value: Any) -> dict[str, Any]:
    """Return the fields of an output for a logged answer: a text, messages, a model's reply or an object."""
    if value is None or isinstance(value, str):
        return {"output": value}
    if chat := as_chat(value) or as_chat([value]):
        return {"messages": split_chat(chat)[1] or None}
    match value:
        case {"choices": [{"message": message}, *_]} | {"generations": [[{"message": message}, *_], *_]}:
            return answer_fields(message)
        case {"messages": messages} if as_chat(messages) and value.keys().isdisjoint(_ANSWER_KEYS):
            return answer_fields(messages)
        case dict() if key := next((key for key in _ANSWER_KEYS if key in value), None):
            evidence = {name: value[name] for name in ("context", "citations", "actions") if value.get(name)}
            return evidence | answer_fields(decoded(value[key]) if key == "output" else value[key])
    return {"output": as_text(value)}
