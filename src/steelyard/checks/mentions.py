"""Whether a text says something, as a reader would judge it: `5 days` is not in `15 days`, nor `no` in `know`.

Both texts are rewritten with marks around each word and each number's value. One search for a substring then decides,
so the time is linear whatever they hold. For a phrase with no number, only the places that have its letters are marked.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from steelyard.checks.numbers import Number, number_in, numbers_in, without_item_numbers
from steelyard.checks.typography import LETTERS, folded, may_be_markup, plain, without_markup, without_tags
from steelyard.core.lazy_pattern import lazy_pattern

# The marks: 1 and 2 around a word, 3 before a negated word, 4 after a number, and 5 to 7 before one.
_NUMBER_START = {"amount": "\x05", "version": "\x06", "name": "\x07"}
_MARKS = lazy_pattern("[\x01-\x07]")
_WORD = lazy_pattern(f"({LETTERS})")
_ASCII_WORD = lazy_pattern("([a-zA-Z]+)")  # the same words where it applies, several times as fast
_NEGATED = lazy_pattern("\x01([^\x01\x02]++)\x02'\x01(t)\x02", re.IGNORECASE)
_NEGATING_PREFIX = lazy_pattern("\x01(non|not|un)\x02([-_])\x01", re.IGNORECASE)
_JOINED_SIGN = lazy_pattern(r"\x02(\+\+|#(?!\S*[\x01\x05]))|\x04(\^)")  # C++ is not C, and 10^2 is not 10
_ENDING = lazy_pattern("\x02'\x01(s|d|m|ll|re|ve)\x02", re.IGNORECASE)
_LAST_WORD = lazy_pattern("(\x04?)\x01([^\x01\x02]*)\x02\\Z")
_SHORT_WORD = 3
_PUNCTUATION = lazy_pattern(r"[\W_]*+")
_TO_WHITE_SPACE = lazy_pattern(r"[\W_]*+\S*+")
_RUN_OF_LETTERS = lazy_pattern(r"[^\W\d_]+")


def mentions(text: str, wanted: str, *, whole_words: bool | None = None, ignore_case: bool = True) -> bool:
    """By default `wanted` starts where a word does and, unless its last word is short, may have an ending."""
    words, markup = whole_words is not False, may_be_markup(wanted)
    forms = _forms(wanted, whole_words, ignore_case)
    if not forms:
        return wanted in text
    if (letters := _letters_of(wanted, whole_words, ignore_case)) is None:
        marked = _marked_text(text, words, ignore_case, markup, number_in(wanted) is not None)
        return any(form in marked for form in forms)
    passages = _passages(_searchable(text, ignore_case, markup), letters)
    return any(form in _marked_passage(passage, words, markup) for passage in passages for form in forms)


@lru_cache(maxsize=64)  # a passage is a few words, which many answers share
def _marked_passage(passage: str, words: bool, keep_markup: bool) -> str:
    passage = _MARKS.sub(" ", passage if keep_markup else without_markup(passage))
    return _marked(passage, [number for number in numbers_in(passage) if number.kind == "name"], words)


@lru_cache(maxsize=256)
def _letters_of(wanted: str, whole_words: bool | None, ignore_case: bool) -> re.Pattern[str] | None:
    """A pattern that finds every place where a phrase may be, and few others. None if the phrase has a number.

    It starts with plain letters, for which `re` searches almost as fast as `str.find`.
    """
    wanted = _prepared(wanted, ignore_case)
    runs = _RUN_OF_LETTERS.findall(wanted)
    if not runs or any(map(str.isdigit, wanted)):
        return None
    first, rest = runs[0], "".join(rf"[\W_]*+{run}" for run in runs[1:])
    in_words = whole_words is not False and wanted.isascii()
    not_inside = f"(?<![a-zA-Z]{first})" * in_words
    ends = "(?![a-zA-Z])" * (in_words and len(runs[-1]) <= _SHORT_WORD)
    return re.compile(f"{first}{not_inside}{rest}{ends}")


def _passages(text: str, letters: re.Pattern[str]) -> Iterator[str]:
    """The text around each place that the pattern finds, with the punctuation and the word on either side."""
    at = end = 0
    while end < len(text) and (found := letters.search(text, at)):
        at = found.start() + 1
        if _end_of(_PUNCTUATION, text, found.end()) > end:
            start, end = found.start(), _end_of(_TO_WHITE_SPACE, text, found.end())
            while start and not text[start - 1].isalnum():
                start -= 1
            while start and not text[start - 1].isspace():
                start -= 1
            yield text[start:end]


def _end_of(pattern: re.Pattern[str], text: str, at: int) -> int:
    return match.end() if (match := pattern.match(text, at)) else at


@lru_cache(maxsize=4)  # a list in `expected` searches one text many times
def _searchable(text: str, ignore_case: bool, keep_markup: bool) -> str:
    text = _normalised(text, ignore_case)
    return text if keep_markup else without_tags(text)


@lru_cache(maxsize=256)
def _forms(wanted: str, whole_words: bool | None, ignore_case: bool) -> frozenset[str]:
    wanted = _prepared(wanted, ignore_case)
    numbers = list(numbers_in(wanted))
    # On its own, 3.10 may be an amount or a version. The text that is searched shows which.
    versions = [
        each._replace(kind="version", value=wanted[each.start : each.end])
        if each.kind == "amount" and "." in wanted[each.start : each.end]
        else each
        for each in numbers
    ]
    forms = {_marked(wanted, reading, whole_words is not False) for reading in (numbers, versions)}
    return frozenset(_open_ended(form) if whole_words is None else form for form in forms if form)


def _open_ended(form: str) -> str:
    """A short word must be whole, but a unit may be cut to three letters: `5 min` is in `5 minutes`."""
    last = _LAST_WORD.search(form)
    return form[:-1] if last and len(last[2]) + bool(last[1]) > _SHORT_WORD else form


@lru_cache(maxsize=4)
def _marked_text(text: str, words: bool, ignore_case: bool, keep_markup: bool, for_a_number: bool) -> str:
    text = _prepared(text, ignore_case)
    text = text if keep_markup else without_markup(text)
    text = without_item_numbers(text) if for_a_number else text
    return _marked(text, list(numbers_in(text)), words)


def _prepared(text: str, ignore_case: bool) -> str:
    return _normalised(_MARKS.sub(" ", text), ignore_case)


def _normalised(text: str, ignore_case: bool) -> str:
    """A capital I may stand for the Turkish ı, so without letter case that is read as i."""
    return folded(plain(text)).replace("ı", "i") if ignore_case else plain(text)


def _marked(text: str, numbers: list[Number], words: bool) -> str:
    pieces, place = [], 0
    for number in numbers:
        kind, value = number.kind, number.value
        if kind == "version" and value.endswith(".0") and value.count(".") == 1:  # version 2.0 is version 2
            kind, value = "amount", value[:-2]
        pieces += [text[place : number.start], number.currency, _NUMBER_START[kind], value, "\x04"]
        place = number.end
    text = " ".join("".join([*pieces, text[place:]]).split())
    text = text.replace(" \x05", "\x05").replace(" \x06", "\x06").replace("\x04 ", "\x04")  # "5 kg" is "5kg"
    return _with_words_marked(text) if words else text


def _with_words_marked(text: str) -> str:
    pieces = (_ASCII_WORD if text.isascii() else _WORD).split(text)
    pieces[1::2] = [f"\x01{word}\x02" for word in pieces[1::2]]
    text = "".join(pieces).replace("\x02\x07", "\x07")  # "B12" is one word
    if any(sign in text for sign in "+#^"):
        text = _JOINED_SIGN.sub("\\1\\2", text)
    text = _NEGATING_PREFIX.sub("\x01\\1\x02\\2\x03", text)  # "refundable" is not in "non-refundable"
    if "'" in text:  # "does" is not the start of "doesn't", and the ending of "I'd" is no word
        text = _ENDING.sub("\x02'\\1", _NEGATED.sub("\x03\\1'\\2\x02", text))
    return text
