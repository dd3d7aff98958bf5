"""Fitting a context and an output into a model that reads a few hundred tokens at a time, with nothing left out."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from steelyard.core.errors import SampleError

Count = Callable[[str], int]
"""The number of tokens in a text."""
Pair = tuple[str, str]
"""A premise, and a claim that may follow from it."""

_WINDOW = 96  # tokens; these models are trained on a few sentences, and miss a fact that is buried in many

# Not after a number at the start of a line, which marks an item of a list.
_SENTENCE_END = re.compile(r"(?<=[.!?…])(?<!^\d\.)(?<!^\d\d\.)\s+|(?<=[。！？])|\n", re.MULTILINE)


@dataclass(frozen=True)
class Reading:
    """What to ask the model about one output, and how its answers add up."""

    windows: list[str]
    ways: list[list[str]]
    """The ways of taking the output apart into claims: whole, by sentences, or both."""

    def pairs(self) -> list[Pair]:
        return [(window, claim) for claims in self.ways for claim in claims for window in self.windows]

    def support(self, entailed: Mapping[Pair, float]) -> tuple[float, str]:
        """The least supported claim, and its support. Any window can support a claim; every claim needs one."""
        return max(
            min((max(entailed[window, claim] for window in self.windows), claim) for claim in claims)
            for claims in self.ways
        )


def plan_reading(context: str, output: str, count: Count, room: int) -> Reading:
    """`room` is the tokens that the model takes: half are for a window of the context and half for a claim."""
    windows = [context] if count(context) <= room // 2 else []
    if count(context) > (size := min(_WINDOW, room // 2)):
        windows += _windows(context, count, size)
    short = count(output) <= room // 4  # in a longer one, the model overlooks a single false sentence
    if short and len(windows) == 1:
        return Reading(windows, [[output]])
    sentences = [sentence for sentence in _sentences(output) if any(map(str.isalnum, sentence))] or [output]
    if (longest := max(map(count, sentences))) > room // 2:
        raise SampleError(
            f"the output has a sentence of {longest} tokens, and the local model can judge {room // 2} at most. "
            "Use a language model as the judge for such outputs"
        )
    # A short output may draw on several windows, or have sentences that mean nothing alone.
    return Reading(windows, [[output], sentences] if short else [sentences])


def _sentences(text: str) -> list[str]:
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]


def _windows(context: str, count: Count, size: int) -> list[str]:
    """Runs of sentences. Each window begins with the end of the last, so neighbours are always read together."""
    windows: list[str] = []
    held: list[tuple[str, int]] = []
    for sentence in _sentences(context):
        for piece, tokens in _pieces(sentence, count, size // 2):
            if sum(length for _, length in held) + tokens > size:
                windows.append(" ".join(text for text, _ in held))
                while sum(length for _, length in held) > size // 2:
                    del held[0]
            held.append((piece, tokens))
    return [*windows, " ".join(text for text, _ in held)]


def _pieces(text: str, count: Count, size: int) -> Iterator[tuple[str, int]]:
    """The text, halved until each piece fits: between words where there are any."""
    tokens = count(text) + 1  # joining pieces can cost a token
    if tokens <= size or len(text) < 2:
        yield text, tokens
        return
    middle = len(text) // 2
    space = text.rfind(" ", middle // 2 + 1, middle + 1)
    cut = space if space > 0 else middle
    for half in (text[:cut], text[cut:]):
        yield from _pieces(half.strip(), count, size)
