"""How near an answer is to the expected one, from 0 to 1: by words, by characters, or by meaning."""

import string
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal, Self

from pydantic import model_validator

from steelyard.checks.base import Grade, Graders, MeasureCheck, ReadsText, Sources
from steelyard.checks.numbers import numbers_in
from steelyard.checks.typography import folded, plain
from steelyard.core.case import Case, as_text
from steelyard.core.options import Text
from steelyard.core.output import Output
from steelyard.core.verdict import Verdict

# These scripts put no spaces between words, so each character is a token.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_ASCII_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = ("a", "an", "the")
_CHRF_ORDERS, _CHRF_BETA = range(1, 7), 2

NO_EXPECTED = Verdict("skipped", "the case has no `expected`")


def token_f1(answer: str, expected: str) -> float:
    """As SQuAD's script has it, case, punctuation and English articles do not count. A number counts by its value."""
    import re2

    def words(text: str) -> list[str]:
        return _tokens(re2.sub(r"\pP", "", text.translate(_ASCII_PUNCTUATION)), r"^\s\pZ")

    given, wanted = (Counter(_with_numbers(text, words)) for text in (answer, expected))
    if all(tokens.keys() - _ARTICLES for tokens in (given, wanted)):  # the choice "A" is no article
        for article in _ARTICLES:
            del given[article], wanted[article]
    if not (given or wanted):  # nothing but punctuation
        return float(answer.strip() == expected.strip())
    return 2 * (given & wanted).total() / (given.total() + wanted.total())


def rouge_l(answer: str, expected: str) -> float:
    """The F1 of the longest common subsequence of words, without stemming. A number counts by its value."""
    words = partial(_tokens, characters=r"\p{L}\p{M}\p{N}")
    given, wanted = (list(_with_numbers(text, words)) for text in (answer, expected))
    return 2 * _longest_common(given, wanted) / (len(given) + len(wanted) or 1)


def chrf(answer: str, expected: str) -> float:
    """As sacreBLEU has it by default, divided by 100."""
    texts = ["".join(plain(text).split()) for text in (answer, expected)]
    shares = []
    for order in _CHRF_ORDERS:
        given, wanted = (Counter(text[at : at + order] for at in range(len(text) - order + 1)) for text in texts)
        if given and wanted:
            common = (given & wanted).total()
            shares.append((common / given.total(), common / wanted.total()))
    precision, recall = (sum(share[side] for share in shares) / (len(shares) or 1) for side in (0, 1))
    return (1 + _CHRF_BETA**2) * precision * recall / (_CHRF_BETA**2 * precision + recall or 1)


def _with_numbers(text: str, words: Callable[[str], list[str]]) -> Iterator[str]:
    """The text's tokens in order: each number's value, with its sign and its point, and the `words` between them."""
    text, place = folded(plain(text)), 0
    for number in numbers_in(text):
        if number.kind != "name":
            yield from words(text[place : number.start])
            yield number.value
            place = number.end
    yield from words(text[place:])


def _tokens(text: str, characters: str) -> list[str]:
    import re2  # `re` knows no scripts

    spaced = re2.sub(rf"({_UNSPACED}\pM*)", r" \1 ", text)
    return list(re2.findall(f"[{characters}]+", spaced))


def _longest_common(first: Sequence[str], second: Sequence[str]) -> int:
    """Bit-parallel, a row of the usual table in one integer, so that long answers stay quick."""
    places: dict[str, int] = {}
    for place, token in enumerate(first):
        places[token] = places.get(token, 0) | 1 << place
    row = whole = (1 << len(first)) - 1
    for token in second:
        matched = row & places.get(token, 0)
        row = ((row + matched) | (row - matched)) & whole
    return len(first) - row.bit_count()


_BY_TEXT = {method.__name__: method for method in (token_f1, rouge_l, chrf)}


def expected_texts(case: Case) -> list[str]:
    """A list holds several right answers, of which the nearest counts."""
    listed = case.expected if isinstance(case.expected, list) else [case.expected]
    return [text for each in listed if each is not None and (text := as_text(each)).strip()]


class Similarity(ReadsText, MeasureCheck):
    kind = "similarity"
    shorthand = "method"
    at_most_one = True

    method: Literal["token_f1", "rouge_l", "chrf", "embedding"] = "token_f1"
    model: Text = ""
    """For `embedding`: a key of `models`."""

    @model_validator(mode="after")
    def _only_embedding_has_a_model(self) -> Self:
        if self.model and self.method != "embedding":
            raise ValueError(f"{self.method} needs no `model`; for an embedding model, add `method: embedding`")
        return self

    def measure(self, case: Case, output: Output) -> float | Verdict:
        answer, expected = output.text, expected_texts(case)
        return max(_BY_TEXT[self.method](answer, text) for text in expected) if expected else NO_EXPECTED

    def verdict_in(self, case: Case, output: Output, sha256: Callable[[str], str | None]) -> Verdict | None:  # type: ignore[override]
        return None if self.method == "embedding" else self.verdict(case, output)

    def grader(self, graders: Graders) -> Grade | None:
        return graders.embedding(self) if self.method == "embedding" else None

    def model_names(self) -> list[str]:
        return [self.model] if self.method == "embedding" else []

    def with_models(self, choose: Callable[[str], str]) -> Self:
        if self.method != "embedding":
            return self
        with suppress(ValueError):
            return self.model_copy(update={"model": choose(self.model or "embedding")})
        return self.model_copy(update={"model": choose(self.model)})

    def definition(self) -> dict[str, Any]:
        """A model counts by what it is, not by its key."""
        return {option: value for option, value in super().definition().items() if option != "model"}

    def fingerprint(self, sources: Sources) -> list[Any]:
        return [*super().fingerprint(sources), *map(sources.model, self.model_names())]
