"""What `mutate` found."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

LINE_REMOVED, FILE_EMPTIED = "line_removed", "file_emptied"


@dataclass(frozen=True)
class Example:
    """One answer, before and after a mutation. For tool calls, citations and passages, the texts are of those."""

    case: str
    input: str
    before: str
    after: str
    note: str | None = None


@dataclass(frozen=True, kw_only=True)
class Mutation:
    """One fault or harmless edit, and what the gate made of it."""

    kind: str
    target: str | None = None
    description: str
    outcome: Literal["caught", "missed", "untested"]
    """`caught` if the gate would not be green, and `untested` if no answer changed."""
    share: float | None = None
    """Of the changed answers, those that some gating check noticed."""
    cases: int = 0
    """How many cases had an answer changed."""
    checks: dict[str, float] = field(default_factory=dict)
    """The share that each check noticed, of the changed answers that it read."""
    tags: dict[str, float] = field(default_factory=dict)
    """`share` within each tag."""
    example: Example | None = None
    suggestion: str | None = None
    """YAML for the suite's `checks`. What cannot be pasted there is written as a comment."""

    @property
    def name(self) -> str:
        return f"{self.kind} {self.target}" if self.target else self.kind

    @property
    def is_of_the_system(self) -> bool:
        return self.kind in (LINE_REMOVED, FILE_EMPTIED)

    @property
    def is_gap(self) -> bool:
        """A line or a document that no answer depends on is a gap too: it could be lost in a green build."""
        return self.outcome == "missed" or (self.outcome == "untested" and self.is_of_the_system)

    @property
    def blind_tags(self) -> list[str]:
        return [tag for tag, share in self.tags.items() if not share]


@dataclass(frozen=True)
class PromptLine:
    number: int
    text: str
    target: str | None
    """That of its mutation. None for a line that was not removed, such as a blank one."""


@dataclass(frozen=True, kw_only=True)
class Mutations:
    """The result of `mutate`."""

    format: int = 1
    suite: str
    run_id: str
    mutations: list[Mutation]
    """The worst gaps first."""
    harmless: list[Mutation]
    """Edits that should change nothing. Here `caught` is the finding."""
    prompts: dict[str, list[PromptLine]] = field(default_factory=dict)
    """With `system`, the lines of the prompts in each file."""
    unretrieved_documents: list[str] = field(default_factory=list)
    unchecked_tools: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    system_calls: int = 0
    spent: float = 0
    min_caught: float | None = None
    unfinished: str | None = None

    @property
    def caught(self) -> list[Mutation]:
        return [each for each in self.mutations if each.outcome == "caught"]

    @property
    def gaps(self) -> list[Mutation]:
        return [each for each in self.mutations if each.is_gap]

    @property
    def brittle(self) -> list[Mutation]:
        return [each for each in self.harmless if each.outcome == "caught"]

    @property
    def caught_share(self) -> float:
        return len(self.caught) / (len(self.caught) + len(self.gaps) or 1)

    @property
    def exit_code(self) -> int:
        return 3 if self.unfinished else int(self.caught_share < (self.min_caught or 0) - 1e-9)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"caught_share": self.caught_share, "exit_code": self.exit_code}
