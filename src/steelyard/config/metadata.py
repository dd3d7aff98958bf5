"""The keys of the cases' metadata that checks and templates can read. An edit of those is an edit of a case."""

import ast
import re
from collections.abc import Iterator

from steelyard.config.plan import Plan
from steelyard.config.python_source import check_statements
from steelyard.core.case import Case
from steelyard.core.hashes import short_digest
from steelyard.core.output import plain_json
from steelyard.core.setup import EVERY_KEY

_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_NAME = re.compile(
    r"""\bmetadata(?:\[\s*['"]([^'"]*)['"]\s*\]|\.get\(\s*['"]([^'"]*)['"]|\.(\w+)\b(?!\())|(?<![\w.])([^\W\d]\w*)"""
)
_WHOLE_CASE = ("to_json", "model_dump", "model_dump_json", "__dict__")


def keys_read(plan: Plan) -> tuple[str, ...]:
    """Where that cannot be told from the text, it is EVERY_KEY."""
    system = plan.suite.system
    templates = {template for check in plan.checks for template in check.templates()}
    templates.update(system.form.templates() if system.form else ())
    keys = {key for template in templates for key in _read_by_template(template)} | plan.answer_fields
    functions = (check.function for check in plan.checks if check.function is not None)
    for function in {id(one) if callable(one) else one: one for one in functions}.values():
        statements = check_statements(function, plan.suite.folder)
        keys.update(_read_by_code(statements, helpers_known=isinstance(function, str)))
    return (EVERY_KEY,) if EVERY_KEY in keys else tuple(sorted(keys))


def metadata_hashes(case: Case, keys: tuple[str, ...]) -> dict[str, str]:
    read = (key for key in case.metadata if key in keys or EVERY_KEY in keys)
    metadata = case.labelled().metadata
    return {key: short_digest(_comparable(metadata[key]))[:16] for key in sorted(read)}


def _comparable(value: object) -> object:
    try:
        return plain_json(value)
    except (TypeError, ValueError):  # an object given in code, whose repr may hold its address
        return type(value).__qualname__


def _read_by_template(template: str) -> Iterator[str]:
    """A template has each key under its own name, and all of them under `metadata`."""
    for tag in _TAG.findall(template):
        for *keys, name in _NAME.findall(tag):
            yield EVERY_KEY if name == "metadata" else name or "".join(keys)


def _read_by_code(statements: list[ast.stmt], *, helpers_known: bool) -> Iterator[str]:
    if not statements and not helpers_known:
        yield EVERY_KEY
    nodes = [node for statement in statements for node in ast.walk(statement)]
    parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
    first = next((node.arg for node in nodes if isinstance(node, ast.arg)), None)
    for node in nodes:
        match node:
            case ast.Attribute(attr="metadata", value=owner) if ast.unparse(owner) != "output":
                yield _key(parents[node], parents.get(parents[node]))
            case ast.Attribute(attr=attr, value=ast.Name(id="case")) if attr in _WHOLE_CASE:
                yield EVERY_KEY
            case ast.Constant(value="metadata"):  # as in getattr(case, "metadata")
                yield EVERY_KEY
            case ast.Name(id=name) if name == first and not helpers_known:
                if not isinstance(parents[node], ast.Attribute):  # the case is handed on
                    yield EVERY_KEY


def _key(use: ast.AST, outer: ast.AST | None) -> str:
    match use, outer:
        case (
            (ast.Subscript(slice=ast.Constant(value=str(key))), _)
            | (ast.Compare(left=ast.Constant(value=str(key)), ops=[ast.In() | ast.NotIn()]), _)
            | (ast.Attribute(attr="get"), ast.Call(args=[ast.Constant(value=str(key)), *_]))
        ):
            return key
    return EVERY_KEY
