"""The code that a Python check uses, in whichever folder. It is read, never imported.

A check's hash covers what can be found from the suite's folder alone. This goes further, since a run has seen where
each module came from.
"""

import ast
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from steelyard.config.python_source import Module, Name, check_statements, meaning, names_set, root_name
from steelyard.core.errors import InputError
from steelyard.core.hashes import short_digest

_FILLING = ("append", "extend", "insert", "add", "update", "setdefault", "remove", "discard", "clear")


class Modules:
    """The user's modules, each read once. `files` gives the place of those that were seen to be imported."""

    def __init__(self, folder: Path, files: Mapping[str, Path]) -> None:
        self.folder, self.files = folder, dict(files)
        self._read: dict[tuple[str, Path | None], Module] = {}

    def named(self, name: str) -> Module:
        file = self.files.get(name)
        return self._module(name, file if file and file.is_file() else Module.file_in(self.folder, name))

    def at(self, file: Path) -> Module:
        return self._module(next((name for name, path in self.files.items() if path == file), file.stem), file)

    def _module(self, name: str, file: Path | None) -> Module:
        if (name, file) not in self._read:
            self._read[name, file] = Module(name, None)
            with suppress(InputError):
                self._read[name, file] = Module(name, file)
        return self._read[name, file]


class Helpers:
    """The top-level names that a function uses, directly or not. `scripts` are files that it runs as a whole."""

    def __init__(self, function: str | Callable[..., Any], modules: Modules, scripts: Iterable[Path] = ()) -> None:
        self._modules = modules
        self._is_named = isinstance(function, str)
        self._parts: dict[Name, set[str]] = {}
        self._statements: set[tuple[Path | None, int]] = set()
        self._visited: dict[str, Module] = {}
        if isinstance(function, str):
            module_name, _, name = function.partition(":")
            self._follow([(module_name, name.split(".")[0])])
        elif getattr(function, "__name__", "<lambda>") != "<lambda>":  # a lambda's lines hold other code too
            module = self._visit(function.__module__ or "")
            for statement in check_statements(function, modules.folder):
                self._follow(self._used_by(module, statement))
        if code := getattr(function, "__code__", None):
            home = modules.at(Path(code.co_filename).absolute())
            if definition := home.statement_at(code.co_firstlineno):
                self._take(home, definition)
        for script in map(modules.at, scripts):
            for statement in script.tree.body:
                self._take(script, statement)
                self._follow(self._used_by(script, statement))
        self._add_fillers()

    @cached_property
    def hashes(self) -> dict[str, str]:
        """By `module:name`, a hash of what its definition means."""
        return {":".join(name): short_digest(sorted(parts)) for name, parts in self._parts.items() if parts}

    @property
    def files(self) -> dict[str, Path]:
        """By name, the modules that it was followed through."""
        return {name: module.path for name, module in self._visited.items() if module.path}

    def include(self, file: Path, line: int) -> bool:
        """Whether this line is part of the code."""
        statement = self._modules.at(file).statement_at(line)
        return statement is not None and (file, statement.lineno) in self._statements

    def _visit(self, name: str) -> Module:
        if name not in self._visited:
            self._visited[name] = self._modules.named(name)
        return self._visited[name]

    def _take(self, module: Module, statement: ast.stmt) -> str:
        self._statements.add((module.path, statement.lineno))
        return meaning(statement)

    def _follow(self, names: Iterable[Name]) -> None:
        waiting = list(names)
        while waiting:
            if (wanted := waiting.pop()) in self._parts:
                continue
            module, name = self._visit(wanted[0]), wanted[1]
            # Taking the name from another module is an edit too. Within the folder, the check's hash follows it.
            self._parts[wanted] = {
                f"{source} {taken}"
                for bound, source, taken in module.all_imports
                if bound == name and not self._is_followed_by_hash(module, source)
            }
            waiting += module.sources_of(name)
            for statement in module.statements_setting(name):
                self._parts[wanted].add(self._take(module, statement))
                waiting += self._used_by(module, statement)

    def _is_followed_by_hash(self, importer: Module, source: str) -> bool:
        folder, package = self._modules.folder, source.partition(".")[0]
        is_local = self._is_named and (Module.file_in(folder, package) or (folder / package).is_dir())
        return package in sys.stdlib_module_names or bool(is_local and Module.file_in(folder, importer.name))

    def _used_by(self, module: Module, statement: ast.stmt) -> Iterator[Name]:
        free, names = _free_names(statement), module.names_used(statement)
        attributes = {name for source, name in names if source != module.name}
        for source, name in names:  # the list grows by the names of submodules, as in `package.rules.fine`
            if source != module.name or name in free:
                yield source, name
            if source != module.name and f"{source}.{name}" in self._modules.files:
                names += [(f"{source}.{name}", attribute) for attribute in attributes]
        # Any name may be used of a module that is handed on whole, as in `getattr(rules, name)`.
        calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
        handed = {argument.id for call in calls for argument in call.args if isinstance(argument, ast.Name)}
        for bound, source, taken in module.all_imports:
            if bound in handed and not taken:
                yield from ((source, name) for name in names_set(self._modules.named(source).tree))

    def _add_fillers(self) -> None:
        """A name's definition includes the statements that fill it through a function, such as `@rule` or `load()`."""
        fillers: dict[Name, list[tuple[Module, ast.stmt]]] = defaultdict(list)
        # A worker imports only what its checks need. This process may hold anything.
        for module in map(self._modules.named, {*self._visited, *(self._modules.files if self._is_named else ())}):
            for statement in module.tree.body:
                for name in self._filled_by(module, statement):
                    fillers[name].append((module, statement))
        while reached := fillers.keys() & self._parts.keys():
            for name in reached:
                for module, statement in fillers.pop(name):
                    self._parts[name].add(self._take(self._visit(module.name), statement))
                    self._follow(self._used_by(module, statement))

    def _filled_by(self, module: Module, statement: ast.stmt) -> Iterator[Name]:
        waiting = [name for call in _calls_for_effect(statement) for name in module.names_used(call)]
        seen = set()
        while waiting:
            if (wanted := waiting.pop()) not in seen:
                seen.add(wanted)
                home = self._modules.named(wanted[0])
                waiting += home.sources_of(wanted[1])
                for function in home.statements_setting(wanted[1]):
                    if isinstance(function, ast.FunctionDef):
                        yield from ((home.name, name) for name in _changed_in(function))


def _free_names(node: ast.AST) -> set[str]:
    """The names that code takes from its module. The `f` of one `with open(...) as f` is not that of another."""
    if isinstance(node, ast.Name):
        return {node.id}
    names = {name for child in ast.iter_child_nodes(node) for name in _free_names(child)}
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        own = {argument.arg for argument in ast.walk(node.args) if isinstance(argument, ast.arg)}
        own |= {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        shared = {name for n in ast.walk(node) if isinstance(n, ast.Global) for name in n.names}
        return names - (own - shared) | _free_names(node.args)
    if isinstance(node, ast.With):
        return names - {name for item in node.items if item.optional_vars for name in names_set(item.optional_vars)}
    return names - names_set(node.target) if isinstance(node, ast.For) else names


def _calls_for_effect(node: ast.AST) -> Iterator[ast.expr]:
    """The decorators of a statement, and the functions that it calls without keeping their result."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield from node.decorator_list
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        yield node.value.func
    elif not (isinstance(node, ast.If) and "__main__" in ast.unparse(node.test)):
        for child in ast.iter_child_nodes(node):
            yield from _calls_for_effect(child)


def _changed_in(function: ast.FunctionDef) -> Iterator[str]:
    for node in ast.walk(function):
        if isinstance(node, ast.Global):
            yield from node.names
        elif (isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)) or (
            isinstance(node, ast.Attribute) and node.attr in _FILLING
        ):
            yield from root_name(node)
