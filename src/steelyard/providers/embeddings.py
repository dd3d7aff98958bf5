"""Embeddings, from an endpoint or from a sentence-transformers model on this machine."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from steelyard.core.errors import SampleError, SteelyardError, describe
from steelyard.formats.parts import dig
from steelyard.providers.nli import NEEDS_EXTRA, Weights


@dataclass(frozen=True)
class Cosines:
    """A request for the cosine of the first text with each of the others. The reply's text lists them as JSON."""

    texts: list[str]


class Embeddings(Cosines):
    """A request for the vectors themselves."""


def read_vectors(reply: object, count: int) -> list[Any] | None:
    """From a reply of OpenAI's embeddings API; None if it is no such reply."""
    data = dig(reply, "data")
    if not isinstance(data, list) or len(data) != count:
        return None
    return [dig(each, "embedding") for each in sorted(data, key=lambda each: dig(each, "index") or 0)]


def cosines(vectors: Sequence[Any]) -> list[float]:
    """Rounded, since the last digits vary with the machine and the batch."""
    first, *others = vectors
    try:
        found = [
            sum(a * b for a, b in zip(first, other, strict=True)) / (math.hypot(*first) * math.hypot(*other))
            for other in others
        ]
    except (TypeError, ValueError, ArithmeticError):
        found = [math.nan]
    if not all(map(math.isfinite, found)):
        raise SampleError("the model's embeddings are not lists of numbers of one length, or are all zero")
    return [round(cosine, 5) for cosine in found]


def local_cosines(weights: Weights, texts: list[str]) -> list[float]:
    """Call it from one thread only."""
    return cosines(local_vectors(weights, texts))


def local_vectors(weights: Weights, texts: list[str]) -> list[list[float]]:
    return list(_load(weights).encode(texts, show_progress_bar=False).tolist())


@lru_cache(maxsize=2)
def _load(weights: Weights) -> Any:
    try:
        import transformers
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise SteelyardError(NEEDS_EXTRA) from error
    transformers.utils.logging.disable_progress_bar()
    try:
        return SentenceTransformer(weights.source, revision=weights.revision, trust_remote_code=False)
    except Exception as error:  # the hub, the tokenizer and each weights format have errors of their own
        raise SteelyardError(
            f"the local model '{weights.source}' cannot be loaded. Give its name on Hugging Face, or a folder "
            f"relative to the suite. {describe(error).splitlines()[0]}"
        ) from error
