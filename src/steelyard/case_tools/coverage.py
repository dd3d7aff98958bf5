"""What users ask that the suite does not."""

from dataclasses import asdict, dataclass
from typing import Any

from steelyard.core.errors import InputError
from steelyard.logs.gaps import QuestionMap
from steelyard.logs.row import LogRow
from steelyard.logs.topics import TellingWords

_EXAMPLES = 3
_WORDS = 5


@dataclass(frozen=True)
class Example:
    id: str
    """The row's id in the log."""
    input: Any
    question: str
    """The input as one text: of a chat, the user's last message."""
    output: str | None
    """What production answered."""


@dataclass(frozen=True)
class Gap:
    """A group of questions that no case resembles."""

    share: float
    """Of the log's rows."""
    rows: int
    disliked: int
    """How many of its rows had bad feedback."""
    words: list[str]
    examples: list[Example]
    """The most typical question, and then others that differ from it."""


@dataclass(frozen=True)
class Coverage:
    """What `coverage` returns. For a long log, the counts of a gap are estimated from a sample."""

    rows: int
    cases: int
    model: str | None
    """The embedding model that compared the questions, if one did."""
    gaps: list[Gap]
    """The most worth filling first."""

    @property
    def share_in_gaps(self) -> float:
        return sum(gap.share for gap in self.gaps)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"share_in_gaps": self.share_in_gaps}


def _answer(row: LogRow) -> str | None:
    try:
        return row.output.output
    except InputError:  # it is only shown, so a cost or a time that cannot be read need not stop the command
        return None


def describe_gaps(found: QuestionMap, rows: int) -> list[Gap]:
    words, total, gaps = TellingWords(found.texts), float(found.rows.sum()), []
    for members in found.gaps:
        chosen = (found.questions[at].row for at in found.choose(_EXAMPLES, members, chosen=[int(members[0])]))
        share, disliked = float(found.rows[members].sum()) / total, float(found.disliked[members].sum()) / total
        gaps.append(
            Gap(
                share=share,
                rows=round(share * rows),
                disliked=round(disliked * rows),
                words=words.of([found.texts[at] for at in members], _WORDS),
                examples=[Example(row.id, row.input, row.question, _answer(row)) for row in chosen],
            )
        )
    return gaps
