"""The source behind a `module:function`, read without importing it."""

import ast
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from steelyard.core.hashes import short_digest
from steelyard.files.text import read_text

Name = tuple[str, str]
"""A module's name, and a top-level name in it."""


class Module:
    """One of the user's modules. Without a file it is empty, so installed ones are not followed."""

    def __init__(self, name: str, path: Path | None) -> None:
        self.name, self.path = name, path
        self.lines = read_text(path).split("\n") if path else []

    @classmethod
    def in_folder(cls, folder: Path, name: str) -> "Module":
        return cls(name, cls.file_in(folder, name))

    @staticmethod
    def file_in(folder: Path, name: str) -> Path | None:
        stem = folder.joinpath(*name.split("."))
        return next((path for path in (stem / "__init__.py", Path(f"{stem}.py")) if name and path.is_file()), None)

    @cached_property
    def tree(self) -> ast.Module:
        with suppress(SyntaxError, ValueError):  # importing it reports these, with their line
            return ast.parse("\n".join(self.lines))
        return ast.Module([], [])

    @cached_property
    def all_imports(self) -> list[tuple[str, str, str | None]]:
        """(the name that it binds, the module, the name taken from it) of each import."""
        return list(self._imports())

    def _imports(self) -> Iterator[tuple[str, str, str | None]]:
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import):
                yield from ((alias.asname or alias.name.split(".")[0], alias.name, None) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                up = node.level - (self.path is not None and self.path.name == "__init__.py")
                package = self.name.split(".")[: -up or None] if node.level else []
                source = ".".join([*package, *filter(None, [node.module])])
                for alias in node.names:
                    yield alias.asname or alias.name, source, alias.name
                    yield alias.asname or alias.name, f"{source}.{alias.name}", None

    def sources_of(self, name: str) -> list[Name]:
        """Where the name may have been imported from."""
        imports = self.all_imports
        named = [(source, taken) for bound, source, taken in imports if bound == name and taken]
        return named + [(source, name) for _, source, taken in imports if taken == "*"]

    def statements_setting(self, name: str) -> list[ast.stmt]:
        return [statement for statement, names in self._names_by_statement if name in names]

    @cached_property
    def _names_by_statement(self) -> list[tuple[ast.stmt, set[str]]]:
        return [(statement, names_set(statement)) for statement in self.tree.body]

    def names_used(self, code: ast.AST) -> list[Name]:
        """The names that a piece of this module may use, here and in the modules that it imports whole."""
        used = {node.id for node in ast.walk(code) if isinstance(node, ast.Name)}
        attributes = {node.attr for node in ast.walk(code) if isinstance(node, ast.Attribute)}
        whole = [source for bound, source, taken in self.all_imports if bound in used and not taken]
        return [(self.name, name) for name in used] + [(source, name) for source in whole for name in attributes]

    def statement_at(self, line: int) -> ast.stmt | None:
        return next((each for each in self.tree.body if _first_line(each) <= line <= (each.end_lineno or 0)), None)

    def text_of(self, node: ast.stmt) -> str:
        return "\n".join(self.lines[_first_line(node) - 1 : node.end_lineno])


def _first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", [])))


def local_modules(folder: Path, reference: str) -> list[Path]:
    """The function's file, and every file in the folder that it imports, directly or not."""
    modules: dict[str, Module] = {}
    waiting = [reference.partition(":")[0]]
    while waiting:
        if (name := waiting.pop()) not in modules:
            module = modules[name] = Module.in_folder(folder, name)
            waiting += [name.rpartition(".")[0], *(source for _, source, _ in module.all_imports)]
    return sorted({module.path for module in modules.values() if module.path})


def reachable_source(folder: Path, reference: str) -> list[str]:
    """The function's text, with that of every top-level name in the folder that it uses.

    Editing a helper changes the check that calls it; editing the system in the same file does not.
    """
    module_name, _, function = reference.partition(":")
    modules: dict[str, Module] = {}
    texts: set[str] = set()
    seen: set[tuple[str, str]] = set()
    waiting = [(module_name, function.split(".")[0])]
    while waiting:
        if (wanted := waiting.pop()) in seen:
            continue
        seen.add(wanted)
        module_name, name = wanted
        module = modules.get(module_name) or modules.setdefault(module_name, Module.in_folder(folder, module_name))
        waiting += module.sources_of(name)
        for statement in module.statements_setting(name):
            texts.add(module.text_of(statement))
            waiting += module.names_used(statement)
    return sorted(texts)


def function_source(function: str | Callable[..., Any], folder: Path) -> list[str]:
    if isinstance(function, str):
        return reachable_source(folder, function)
    try:
        return [inspect.getsource(function)]
    except (OSError, TypeError):  # typed at a prompt, or not a plain function
        return []


def check_statements(function: str | Callable[..., Any], folder: Path) -> list[ast.stmt]:
    return [statement for text in function_source(function, folder) for statement in _parsed(text)]


def code_hashes(function: str | Callable[..., Any], folder: Path) -> list[str]:
    """Of what the function's source means: quotes, wrapping, comments and docstrings do not count."""
    texts = function_source(function, folder)
    reads_docstrings = any("__doc__" in text or "getdoc" in text for text in texts)
    shapes = (_shape(statements, reads_docstrings) for text in texts if (statements := _parsed(text)))
    return sorted({*map(short_digest, shapes), *(short_digest(text) for text in texts if not _parsed(text))})


def meaning(code: ast.AST) -> str:
    """A hash of the code, in which quotes, wrapping, comments and docstrings do not count."""
    return short_digest(_shape(code, docstrings=False))


def _parsed(text: str) -> list[ast.stmt]:
    """Nothing for the lines around a lambda, where they are not a whole statement."""
    indented = text[:1].isspace()
    with suppress(SyntaxError, ValueError):
        body = ast.parse(f"if True:\n{text}" if indented else text).body
        return body[0].body if indented and isinstance(body[0], ast.If) else body
    return []


def _shape(node: object, docstrings: bool) -> Any:
    """A tree as JSON. Unlike `ast.dump`, it is the same in every Python, which adds fields but leaves them empty."""
    match node:
        case ast.Constant(value=value):
            return [type(value).__name__, value if isinstance(value, str) else ascii(value)]
        case ast.JoinedStr(values=values):  # Pythons differ in where they cut an f-string's plain text
            parts: list[Any] = [""]
            for part in values:
                if isinstance(part, ast.Constant):
                    parts[-1] += part.value
                else:
                    parts += [_shape(part, docstrings), ""]
            return ["str", *parts]
        case ast.AST():
            fields = {name: _shape(value, docstrings) for name, value in ast.iter_fields(node)}
            return [type(node).__name__, {name: value for name, value in fields.items() if value not in (None, [])}]
        case list():
            return [_shape(item, docstrings) for item in node if not _does_nothing(item, docstrings)]
    return node


def _does_nothing(node: object, docstrings: bool) -> bool:
    bare_value = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return isinstance(node, ast.Pass) or (bare_value and not docstrings)


def names_set(node: ast.AST) -> set[str]:
    """The module's names that a statement defines or changes."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and isinstance(node.value.func, ast.Attribute):
        return root_name(node.value.func)  # WORDS.append(...)
    if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store):
        return root_name(node)  # LIMITS["a"] = ...
    return {name for child in ast.iter_child_nodes(node) for name in names_set(child)}


def root_name(node: ast.expr) -> set[str]:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return {node.id} if isinstance(node, ast.Name) else set()
