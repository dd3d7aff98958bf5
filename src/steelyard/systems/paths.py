"""Picking values out of a JSON reply."""

from typing import Any

from steelyard.core.errors import SteelyardError


class JsonPath:
    def __init__(self, text: str, option: str) -> None:
        import jsonpath

        self.text = text
        try:
            self._path = jsonpath.compile(text)
        except jsonpath.JSONPathError as error:
            advice = "Write a JSONPath, such as $.answer."
            raise SteelyardError(f"{option}: cannot read '{text}': {error.args[0]}. {advice}") from error

    def all(self, value: Any) -> list[Any]:
        # The library would parse a string as JSON again.
        return self._path.findall(value) if isinstance(value, dict | list) else [value] * (self.text == "$")

    def first(self, value: Any) -> Any:
        return next(iter(self.all(value)), None)
