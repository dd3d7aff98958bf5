"""YAML as people mean it, with the line of every value.

Values are built here from the parser's events, so no tag can construct an object and the limits apply as the file
is read. Unquoted values follow YAML 1.2: `no`, `007`, `12:30` and dates are text.
"""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from steelyard.core.errors import Fault, InputError
from steelyard.files import limits
from steelyard.files.text import FENCE, fault, read_text

Place = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]{0,99})(\.[0-9]*)?|(\.[0-9]+))([eE][-+]?[0-9]+)?")
_STANDARD = "tag:yaml.org,2002:"
_TYPED_TAGS = {_STANDARD + name for name in ("int", "float", "bool", "null")}
_TAGS = {None, "!", *_TYPED_TAGS, *(_STANDARD + name for name in ("str", "seq", "map"))}
_QUOTE = "If this is text, put it in quotes."


@dataclass(slots=True)
class _Node:
    value: Any
    line: int
    typed: str | None = None
    """A single value as it stands in the file."""
    children: "dict[str | int, _Node] | None" = None
    # The size of the value with its aliases written out.
    values: int = 1
    characters: int = 0
    depth: int = 0

    def as_typed(self) -> Any:
        if self.children is not None:
            items = {key: child.as_typed() for key, child in self.children.items()}
            return items if isinstance(self.value, dict) else list(items.values())
        changed = isinstance(self.value, int | float) and json.dumps(self.value) != self.typed
        return self.typed if changed else self.value


@dataclass(frozen=True)
class YamlFile:
    path: Path
    data: Any
    root: _Node | None

    def line_of(self, place: Place) -> int | None:
        """The line of the value at that place (of its key, where it has one), or of the nearest one around it."""
        node = self._nearest(place)
        return node.line if node else None

    def as_typed(self, place: Place) -> Any:
        """The value at that place, where what would read differently once written out, such as `1.10`, is text."""
        node = self._nearest(place)
        return node.as_typed() if node else None

    def _nearest(self, place: Place) -> _Node | None:
        node = self.root
        for step in place:
            if node is None or node.children is None or step not in node.children:
                break
            node = node.children[step]
        return node


def read_yaml(path: Path) -> YamlFile:
    """The file's one document, in JSON types. An empty file holds None."""
    return parse_yaml(read_text(path, limits.YAML_BYTES), path)


def parse_yaml(text: str, path: Path) -> YamlFile:
    """The same for a text that has been read already; `path` is for messages."""
    try:
        root = _Reader(path, text).document()
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_fault(path, text, error)) from error
    except yaml.reader.ReaderError as error:
        character = chr(int(error.character))
        line = text.count("\n", 0, max(text.find(character), 0)) + 1
        raise InputError(fault(path, line, f"holds the control character {character!r}. Remove it.")) from error
    return YamlFile(path, root.value if root else None, root)


def _syntax_fault(path: Path, text: str, error: yaml.MarkedYAMLError) -> Fault:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    if "nesting depth" in (error.problem or ""):  # the parser looks ahead, and may meet its own limit first
        return fault(path, line, limits.TOO_DEEP)
    lines = text.split("\n")
    line = min(line, len(lines))  # the parser puts the end of the file on a line of its own
    began = error.context_mark.line + 1 if error.context_mark else line
    context = f" ({error.context} that starts on line {began})" if began != line else ""
    written = lines[line - 1]
    if written.startswith("```"):
        fix = FENCE
    elif "\N{NO-BREAK SPACE}" in "".join(lines[max(line - 2, 0) : line]):
        fix = "There is a no-break space on this line or the one above. Type an ordinary one."
    elif re.match(r" *\t", written):
        fix = "Indent with spaces, not tabs."
    elif "escape" in (error.problem or ""):
        fix = "Put text with backslashes in single quotes."
    else:
        fix = "Check the indentation, and put quotes around text that holds ': ' or starts with a sign."
    return fault(path, line, f"is not valid YAML: {error.problem}{context}. {fix}")


def _unquoted(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if not (match := _NUMBER.fullmatch(text)):
        return text
    if not match.lastindex:
        return int(text)
    return number if math.isfinite(number := float(text)) else text


class _Reader:
    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._events = yaml.parse(text, Loader=_PARSER)
        self._anchors: dict[str, _Node] = {}
        self._aliased_values = self._aliased_characters = 0
        self._faults: list[Fault] = []

    def document(self) -> _Node | None:
        root = None
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self._node(next(self._events), 0)
                if root is None or root.value is None:
                    root = node
                elif node.value is not None:
                    raise self._stop(node.line, "starts a second YAML document. Remove the `---` above it.")
        if self._faults:
            raise InputError(*self._faults)
        return root

    def _stop(self, line: int, message: str) -> InputError:
        return InputError(*self._faults, fault(self._path, line, message))

    def _node(self, event: Any, depth: int) -> _Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), line, depth)
        if event.tag not in _TAGS:
            raise self._stop(line, f"YAML tags such as {event.tag.replace(_STANDARD, '!!'):.60} are not read. {_QUOTE}")
        if isinstance(event, yaml.ScalarEvent):
            unquoted = event.tag in _TYPED_TAGS or (event.tag is None and not event.style)
            value = _unquoted(event.value) if unquoted else event.value
            node = _Node(value, line, event.value, characters=len(event.value))
        elif depth >= limits.DEPTH:
            raise self._stop(line, limits.TOO_DEEP)
        elif isinstance(event, yaml.SequenceStartEvent):
            items = self._items(depth + 1)
            node = _holding(items, [item.value for item in items], dict(enumerate(items)), line)
        else:
            node = self._mapping(self._items(depth + 1), line)
        if event.anchor:
            self._anchors[event.anchor] = node  # only once it is whole, so that nothing can hold itself
        return node

    def _items(self, depth: int) -> list[_Node]:
        items = []
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            items.append(self._node(event, depth))
        return items

    def _alias(self, name: str, line: int, depth: int) -> _Node:
        if (node := self._anchors.get(name)) is None:
            raise self._stop(line, f"the alias *{name:.60} needs a finished &{name:.60} above it. {_QUOTE}")
        self._aliased_values += node.values
        self._aliased_characters += node.characters
        if self._aliased_values > limits.ALIASED_VALUES or self._aliased_characters > limits.EXPANDED_BYTES:
            most = f"{limits.ALIASED_VALUES:,} values or {limits.megabytes(limits.EXPANDED_BYTES)}"
            raise self._stop(line, f"its aliases expand to more than {most}, which is the limit. Use fewer.")
        if depth + node.depth > limits.DEPTH:
            raise self._stop(line, limits.TOO_DEEP)
        return _Node(node.value, line, node.typed, node.children, node.values, node.characters, node.depth)

    def _mapping(self, items: list[_Node], line: int) -> _Node:
        own: dict[str | int, _Node] = {}
        merged: dict[str | int, _Node] = {}
        for key, node in zip(items[::2], items[1::2], strict=True):
            if key.typed is None:
                raise self._stop(key.line, "has a list or mapping as a key. Put a {{ template }} in quotes.")
            if key.typed == "<<":
                merged = self._to_merge(node) | merged
            elif key.typed not in own:
                node.line = key.line
                own[key.typed] = node
            elif len(self._faults) < limits.FAULTS:
                message = f"`{key.typed:.60}` is already set on line {own[key.typed].line}. Keep one of the two."
                self._faults.append(fault(self._path, key.line, message))
        children = merged | own
        return _holding(items, {name: child.value for name, child in children.items()}, children, line)

    def _to_merge(self, node: _Node) -> dict[str | int, _Node]:
        sources = list((node.children or {}).values()) if isinstance(node.value, list) else [node]
        if not all(isinstance(source.value, dict) for source in sources):
            raise self._stop(node.line, "`<<` takes a mapping, or a list of mappings, to merge.")
        return {name: child for source in reversed(sources) for name, child in (source.children or {}).items()}


def _holding(items: list[_Node], value: Any, children: dict[str | int, _Node], line: int) -> _Node:
    node = _Node(value, line, None, children, depth=1)
    for item in items:
        node.values += item.values
        node.characters += item.characters
        node.depth = max(node.depth, item.depth + 1)
    return node
