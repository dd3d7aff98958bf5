"""The pieces of a system that can be taken away: the lines of its prompts, and its documents."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from steelyard.analysis.mutations import FILE_EMPTIED, LINE_REMOVED, PromptLine
from steelyard.checks.actions import ToolCheck, is_named
from steelyard.checks.trajectory import Trajectory
from steelyard.config.keys import PROMPT_FILES, by_key, with_keys
from steelyard.config.plan import Plan
from steelyard.core.case import as_text
from steelyard.core.dependencies import MISSING, OWN, PRESENT
from steelyard.core.errors import SteelyardError
from steelyard.core.messages import read_call
from steelyard.core.output import Output
from steelyard.core.run import Run
from steelyard.files.states import repository_top
from steelyard.files.text import read_text
from steelyard.files.yaml import YamlFile
from steelyard.mutation.outputs import calls_in
from steelyard.rebuilding.checkout import File

_TEMPLATES = (".prompt", ".j2", ".jinja", ".jinja2", ".tmpl")
_TEXTS = (".txt", ".md", *_TEMPLATES)
_DOCUMENTS = (*_TEXTS, ".mdx", ".rst", ".html", ".htm", ".json", ".jsonl", ".csv", ".tsv", ".xml", ".yaml", ".yml")
_PROMPT_NAME = re.compile(r"prompt|instruction|(?<![a-z])(?:system|persona)(?:$|\.|_m)", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\{\{.*?\}\}|\$?\{\w*\}")
_LONGEST_PROMPT = 200  # lines, for a file that only its place marks as a prompt


@dataclass(frozen=True, order=True)
class Piece:
    file: str
    """Its path from the suite's folder."""
    line: int = 0
    """Counted from 1. A document has none."""

    @property
    def kind(self) -> str:
        return LINE_REMOVED if self.line else FILE_EMPTIED

    @property
    def target(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class Pieces:
    """Found among the files that a run's system used or named, and in the suite's own prompt."""

    def __init__(self, plan: Plan, file: YamlFile | None, run: Run) -> None:
        self._folder, self._suite = plan.suite.folder, file
        self._prompts: dict[str, dict[int, str]] = {}
        """By file, the lines of its prompts."""
        self._written: dict[str, tuple[str, list[int]]] = {}
        """By key, each prompt that stands in the suite, and the number in that file of each of its lines."""
        self.documents: list[Piece] = []
        keys = dict(by_key(file.data)) if file else {}
        named = [PurePosixPath(keys[key]).as_posix() for key in PROMPT_FILES.values() if key in keys]
        names = self._system_files(plan, run, named)
        neighbours = Counter(PurePosixPath(name).parent for name in names if name.endswith(_TEXTS))
        for name in names:
            path = PurePosixPath(name)
            is_alone = path.suffix in _TEXTS and neighbours[path.parent] == 1
            is_named_so = path.suffix in _TEMPLATES or (path.suffix in _TEXTS and _PROMPT_NAME.search(name))
            if path.suffix == ".py":
                self._add_prompt(name, set(_prompt_lines_in_code(self.text(name))))
            elif name in named or is_named_so or (is_alone and self.text(name).count("\n") < _LONGEST_PROMPT):
                self._add_prompt(name)
            elif path.suffix in _DOCUMENTS and self.text(name).strip():
                self.documents.append(Piece(name))
        if file:
            self._add_written(file)
        self.lines = [
            Piece(name, number)
            for name, lines in self._prompts.items()
            for number, line in lines.items()
            if _is_instruction(line)
        ]

    def text(self, name: str) -> str:
        """Empty if the file holds no text."""
        try:
            return read_text(self._folder / name)
        except SteelyardError:
            return ""

    def line(self, piece: Piece) -> str:
        return self._prompts[piece.file][piece.line].strip()

    def prompts(self, plan: Plan) -> dict[str, list[PromptLine]]:
        targets = {(piece.file, piece.line): piece.target for piece in self.lines}
        masked = {
            name: plan.masker.text("\n".join(lines.values())).split("\n") for name, lines in self._prompts.items()
        }
        return {
            name: [PromptLine(n, text, targets.get((name, n))) for n, text in zip(lines, masked[name], strict=False)]
            for name, lines in self._prompts.items()
        }

    def without(self, removed: Collection[Piece]) -> tuple[dict[str, File], dict[str, Any]]:
        """The files that differ once these pieces are gone, and the suite's keys."""
        assert self._suite
        files, suite = {}, self._suite.path.name
        for name in {piece.file for piece in removed} - {suite}:
            lines = enumerate(self.text(name).split("\n"), 1)
            kept = "\n".join(line for number, line in lines if Piece(name, number) not in removed)
            files[name] = File((self._emptied(name) if Piece(name) in removed else kept).encode())
        prompts = {
            key: "\n".join(
                line for line, n in zip(text.split("\n"), numbers, strict=True) if Piece(suite, n) not in removed
            )
            for key, (text, numbers) in self._written.items()
        }
        return files, with_keys(self._suite.data, prompts)

    def unretrieved(self, outputs: Sequence[Output]) -> list[str]:
        """The documents that no answer's passages came from, if the system reports its passages."""
        passages = {" ".join(text.split())[-60:] for output in outputs for text in output.context or () if text.strip()}
        ids = " ".join({as_text(output.retrieved) for output in outputs if output.retrieved})
        words = set(re.findall(r"[\w-]+", ids))

        def was_retrieved(name: str) -> bool:
            text, path = " ".join(self.text(name).split()), PurePosixPath(name)
            return path.stem in words or path.name in ids or any(each in text for each in passages)

        return [each.file for each in self.documents if not was_retrieved(each.file)] if passages or ids else []

    def _system_files(self, plan: Plan, run: Run, prompts: Sequence[str]) -> list[str]:
        used = (name for name, state in run.setup.dependencies.items() if state not in (MISSING, OWN, PRESENT))
        top, others = repository_top(self._folder.resolve()), {*plan.case_files, plan.home.baseline.resolve()}
        others |= {plan.home.file.resolve()} if plan.home.file else set()
        paths = {name: self._folder / name for name in {*used, *run.setup.fingerprints.get("system", ()), *prompts}}
        return sorted(
            name
            for name, path in paths.items()
            if not Path(name).is_absolute() and path.is_file() and path.resolve() not in others
            if path.resolve().is_relative_to(top)
        )

    def _add_prompt(self, name: str, only: Collection[int] | None = None) -> None:
        lines = enumerate(self.text(name).removesuffix("\n").split("\n"), 1)
        if found := {number: line.rstrip() for number, line in lines if only is None or number in only}:
            self._prompts[name] = found

    def _add_written(self, file: YamlFile) -> None:
        """Each line is looked for in the file. Where YAML folds or escapes it, it takes the prompt's first line."""
        prompt = (file.data.get("system") or {}).get("prompt") or {}
        places: list[tuple[Any, ...]] = [("system",), ("template",)]
        places += [("messages", number, "content") for number in range(len(prompt.get("messages") or ()))]
        source, found = self.text(file.path.name).split("\n"), dict[int, str]()
        for place in places:
            text = prompt["messages"][place[1]].get("content") if place[1:] else prompt.get(place[0])
            if not isinstance(text, str):
                continue
            number, numbers = file.line_of(("system", "prompt", *place)) or 1, list[int]()
            for line in text.split("\n"):
                if line.strip():
                    later = range(number + any(n > 0 for n in numbers), len(source) + 1)
                    number = next((n for n in later if line.strip() in source[n - 1]), number)
                    found[number] = f"{found[number]} {line}" if number in found else line
                numbers.append(number if line.strip() else -1)
            self._written[".".join(map(str, ("system", "prompt", *place)))] = text, numbers
        if found:
            self._prompts[file.path.name] = dict(sorted(found.items()))

    def _emptied(self, name: str) -> str:
        """Data keeps its outer form, since a crash would say nothing about the cases."""
        text = self.text(name).lstrip()
        if name.endswith((".csv", ".tsv")):
            return text.partition("\n")[0] + "\n"
        if name.endswith((".json", ".yaml", ".yml")):
            return "[]" if text.startswith(("[", "- ")) else "{}"
        return ""


def _is_instruction(line: str) -> bool:
    """A template's logic stays, and so does a line that only labels a variable, such as `Question: {{ input }}`."""
    words = re.findall(r"\w+", _PLACEHOLDER.sub("", line))
    return "{%" not in line and len(words) > 2 * bool(_PLACEHOLDER.search(line))


def _prompt_lines_in_code(source: str) -> Iterator[int]:
    """The lines that lie inside a text which is assigned to a name such as SYSTEM_PROMPT."""
    try:
        assignments = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Assign)]
    except (SyntaxError, ValueError):
        return
    for node in assignments:
        if isinstance(node.value, ast.Constant | ast.JoinedStr) and _PROMPT_NAME.search(ast.unparse(node.targets[0])):
            yield from range(node.value.lineno + 1, node.value.end_lineno or 0)


def unchecked_tools(plan: Plan, outputs: Sequence[Output]) -> list[str]:
    """The tools that the system called or was offered, and that no check names or compares."""
    form = plan.suite.system.form
    offered = (form.prompts().get("tools") if form else None) or ()
    tools = {str(call.tool) for output in outputs for call in calls_in(output)}
    tools |= {name for tool in offered if (name := tool.get("function", tool).get("name"))}
    checks = [check for check in plan.checks if isinstance(check, ToolCheck)]
    named = {name for check in checks for name in check.tools()}
    if any(isinstance(check, Trajectory) and not check.only for check in checks):
        lists = (case.metadata.get("expected_actions") for case in plan.cases)
        calls = (call for each in lists if isinstance(each, list) for call in each if isinstance(call, str | dict))
        named |= {str(read_call(call).tool) for call in calls}
    return sorted(plan.masker.text(tool) for tool in tools if not any(is_named(tool, name) for name in named))
