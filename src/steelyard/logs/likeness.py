"""How alike questions are, by the runs of letters that they share. It needs no model, and works in any script."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
"""A row of length 1 for each text, so that the product of two rows is their cosine."""

_LONGEST = 600
_WIDTH = 4096
_RARITY_BITS = 20
_RUNS = (3, 4, 5)
_AT_ONCE = 500
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
"""Scripts with no spaces between words, or with a syllable in each character."""
_COPY_WIDTH = 2048
_COPY_SHARE = 0.8
"""The share of their runs of three letters that near-copies have in common."""
_COPY_DIFFERENCE = 24
"""How many runs of three letters two near-copies may not share: a few typing errors, or a greeting."""


class _Spelling(dict[int, str]):
    """A table for `str.translate` that keeps letters, digits and the marks that are part of a letter."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        is_accent = "\u0300" <= character <= "\u036f" or character in "'’\ufe0f"
        self[code] = "" if is_accent else character if unicodedata.category(character)[0] in "LNM" else " "
        return self[code]


_SPELLING = _Spelling()


def ends_of(text: str) -> str:
    """Cut the middle out of a long text. Its question is most likely at one end."""
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2 - 1]} {text[-_LONGEST // 2 :]}"


def plain_words(text: str) -> str:
    """Return the text without capitals, accents, punctuation or extra spaces. One with no letters keeps its signs."""
    letters = unicodedata.normalize("NFC", unicodedata.normalize("NFKD", text).casefold().translate(_SPELLING))
    return " ".join(letters.split() or text.split())


def words_in(text: str) -> set[str]:
    """Return a text's words. In a script with no spaces, each two neighbouring characters count as a word."""
    words = set()
    for word in unicodedata.normalize("NFKC", ends_of(text)).casefold().replace("’", "'").split():
        word = word.strip("".join(sign for sign in word if unicodedata.category(sign)[0] not in "LNM"))
        pairs = [word[at : at + 2] for at in range(len(word) - 1)]
        words.update([pair for pair in pairs if pair.isalpha()] if _UNSPACED.search(word) else [word])
    return words - {""}


class LetterRuns:
    """Turns texts into vectors. A run of letters weighs more, the rarer it is in the texts that this was made from."""

    def __init__(self, texts: Sequence[str]) -> None:
        holders = np.zeros(2**_RARITY_BITS, np.float32)
        for start in range(0, len(texts), _AT_ONCE):
            np.add.at(holders, _runs(texts[start : start + _AT_ONCE])[1], 1)
        self._weights = np.log((1 + len(texts)) / (1 + holders)) + 1

    def vectors(self, texts: Sequence[str]) -> Vectors:
        return unit(_hashed(texts, _RUNS, _WIDTH, self._weights))


def near_copies(texts: Sequence[str]) -> list[list[int]]:
    """Group the places of texts that differ only in spelling or by a word or two.

    A copy of a copy is in the group too, as long as it is still somewhat like the group's first text.
    Time and memory grow with the square of their number, so give it some thousands at most.
    """
    vectors = _hashed(texts, [3], _COPY_WIDTH, np.broadcast_to(np.float32(1), 2**_RARITY_BITS))
    sizes = np.einsum("ij,ij->i", vectors, vectors)
    alike = np.zeros((len(texts), len(texts)), bool)
    for start in range(0, len(texts), _AT_ONCE):
        rows = slice(start, start + _AT_ONCE)
        shared, both = vectors[rows] @ vectors[start:].T, sizes[rows, None] + sizes[start:]
        alike[rows, start:] = (2 * shared >= _COPY_SHARE * both) & (both - 2 * shared <= _COPY_DIFFERENCE)
        alike[start:, rows] = alike[rows, start:].T
    groups, free = [], np.ones(len(texts), bool)
    for first in range(len(texts)):
        if free[first]:
            group, newest, free[first] = [first], [first], False
            while (near := np.flatnonzero(alike[newest].any(axis=0) & free)).size:
                near = near[vectors[near] @ vectors[first] >= sizes[first] / 3]
                newest = [at for at in near.tolist() if _same_middle(texts[first], texts[at])]
                group, free[newest] = group + newest, False
            groups.append(sorted(group))
    return groups


def _same_middle(one: str, other: str) -> bool:
    """Only the ends of long texts are in their vectors."""
    return max(len(one), len(other)) <= _LONGEST or len(set(one.split()) ^ set(other.split())) <= 4


def _hashed(texts: Sequence[str], lengths: Sequence[int], width: int, weights: Vectors) -> Vectors:
    vectors = np.zeros((len(texts), width), np.float32)
    for start in range(0, len(texts), _AT_ONCE):
        rows, runs = _runs(texts[start : start + _AT_ONCE], lengths)
        # Many runs share a column. With a sign of its own for each, their chance meetings cancel out.
        signs = (runs // width % 2 * 2 - 1).astype(np.float32)
        np.add.at(vectors.reshape(-1), (start + rows) * width + runs % width, weights[runs] * signs)
    return vectors


def unit(vectors: Vectors) -> Vectors:
    """Scale each row to length 1, in place."""
    vectors /= np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-9)[:, None]
    return vectors


def _runs(texts: Sequence[str], lengths: Sequence[int] = _RUNS) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Hash the runs of letters in all texts at once. Return the text and the hash of each distinct run."""
    # Doubled, two characters of an unspaced script fill a run, as a short word does in other scripts.
    spelled = [" " + _UNSPACED.sub(r"\g<0>\g<0>", plain_words(ends_of(text))) + " " for text in texts]
    codes = np.frombuffer("".join(spelled).encode("utf-32-le", "replace"), np.uint32).astype(np.uint64)
    owners = np.repeat(np.arange(len(texts)), [len(text) for text in spelled])
    hashes, found = np.zeros(len(codes), np.uint64), []
    for length in range(1, max(lengths) + 1):
        count = max(len(codes) - length + 1, 0)
        hashes = (hashes[:count] ^ hashes[:count] >> np.uint64(29) ^ codes[length - 1 :]) * np.uint64(
            0x9E3779B97F4A7C15
        )
        if length in lengths:
            runs = (hashes >> np.uint64(64 - _RARITY_BITS)).astype(np.int64)
            found.append((owners[:count] << _RARITY_BITS | runs)[owners[:count] == owners[length - 1 :]])
    pairs = np.sort(np.concatenate(found))
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    return pairs >> _RARITY_BITS, pairs & (2**_RARITY_BITS - 1)
