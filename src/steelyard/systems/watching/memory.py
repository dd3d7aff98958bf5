"""What a function that was given in code holds in memory. Its modules were imported before anyone watched."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType

from steelyard.core.hashes import short_digest
from steelyard.systems.watching.watcher import is_installed


class Memory:
    """The user's code and plain data that a function can reach, as they are in this process."""

    def __init__(self, function: object) -> None:
        self.files: set[str] = set()
        self._parts: list[str] = []
        visited: dict[int, object] = {}
        waiting = [function]
        while waiting:
            value = waiting.pop()
            if isinstance(value, str | bytes | int | float | Path):
                self._parts.append(repr(value))
            elif id(value) not in visited:
                visited[id(value)] = value
                with suppress(Exception):  # a proxy may raise anything when it is looked into
                    waiting += self._within(value)

    def hash(self) -> str:
        return short_digest(self._parts)

    def _within(self, value: object) -> Iterator[object]:
        if isinstance(value, dict):
            yield from (part for item in list(value.items()) for part in item)
        elif isinstance(value, list | tuple):
            yield from value
        elif isinstance(value, set | frozenset):
            yield from sorted(item for item in value if isinstance(item, str))
        elif isinstance(value, partial):
            yield from (value.func, value.args, value.keywords)
        elif isinstance(value, MethodType):
            yield from (value.__func__, value.__self__)
        elif isinstance(value, CodeType):
            yield from (value.co_code, value.co_names, value.co_consts)
        elif isinstance(value, FunctionType) and self._is_users(value.__globals__.get("__name__")):
            yield from (value.__code__, value.__defaults__, value.__kwdefaults__)
            # A module that the function imports for itself is not among its globals.
            yield from (value.__globals__.get(name, sys.modules.get(name)) for name in _names(value.__code__))
            for cell in value.__closure__ or ():
                with suppress(ValueError):  # not assigned yet
                    yield cell.cell_contents
        elif isinstance(value, ModuleType | type):
            if self._is_users(value.__name__ if isinstance(value, ModuleType) else value.__module__):
                yield from (item for name, item in vars(value).items() if name[:2] != "__" or callable(item))
                yield getattr(value, "__bases__", None)
        elif self._is_users(type(value).__module__):
            yield from (type(value), getattr(value, "__dict__", None))
        else:  # a library's object, such as a template: its own texts, and the function that it decorates
            own = getattr(value, "__dict__", {})
            yield from (item for name, item in own.items() if name[0] != "_" and isinstance(item, str))
            yield from (own.get("__wrapped__"), getattr(value, "__func__", None))

    def _is_users(self, module: str | None) -> bool:
        file = getattr(sys.modules.get(module or ""), "__file__", None)
        if not isinstance(file, str):
            return module == "__main__" or module not in sys.modules
        if not is_installed(file):
            self.files.add(file)
        return not is_installed(file)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
