"""Differences between texts that a reader would not count. Every check that reads words normalises them here.

`plain` gives the usual characters and `folded` drops letter case. Neither drops a sign, a decimal point or a word.
"""

import json
import re
import unicodedata
from collections.abc import Mapping

from steelyard.core.lazy_pattern import lazy_pattern

# Scripts in which nothing marks where a word ends. Korean has spaces, but joins particles to its words.
_UNSPACED = r"\u0e00-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_VOWEL_SIGNS = r"\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0970-\u0dff"  # which `\w` leaves out
LETTER = rf"(?-i:[^\W\d_{_UNSPACED}]|[{_VOWEL_SIGNS}])"
"""A pattern for a character that continues a word. Folding the case of such ranges would only slow compiling."""
LETTERS = rf"(?:[^\W\d_{_UNSPACED}]+|[{_VOWEL_SIGNS}])+"

_TYPED = {
    " ": "\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000",
    "'": "‘’‚‛ʼ′‹›",
    '"': "“”„‟«»″",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
    "...": "…",
    "е": "ё",
    "Е": "Ё",
    "": "\xad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff",
}
_AS_TYPED = {variant: usual for usual, variants in _TYPED.items() for variant in variants}
# NFKC alone would make 5² into 52, 1½ into 11/2, № into the word "No", and a Chinese list into a decimal.
_KEPT_APART = {sign: f" {sign}" for sign in "¼½¾⅓⅔⅛⅜⅝⅞™"} | {"№": "#", "，": ", "}
_RAISED = lazy_pattern("[⁻⁰¹²³⁴-⁹]+")
_OTHER_DIGIT = lazy_pattern(r"[^\D0-9]")

_STARTS_AS_JSON = lazy_pattern(r'\s*(?:```\w*\s*)?(?:\{\s*"|\[\s*["{\[])')
_ESCAPES = lazy_pattern(r'(?:\\(?:["\\/nrt]|u(?!000)[0-9a-fA-F]{4}))+')

_TAG = lazy_pattern("</?(?:b|i|u|em|strong|code|mark)>")
_MARKUP = lazy_pattern(
    rf"""(?=[*_`~<\\])(?:
      (?<![\w*`~])(?:[*_`]{{1,3}}|~~)(?=[^\s*_`]) | (?<=[^\s*_`])(?:[*_`]{{1,3}}|~~)(?![\w*`~(])
    | {_TAG.pattern} | \\(?=[$%]) )""",
    re.VERBOSE,
)
_SIGNS_OF_MARKUP = frozenset("*_`~<\\")


def as_typed(text: str) -> str:
    """With the spaces, quotes and hyphens of a keyboard, and е for ё."""
    return text if text.isascii() else _replaced(unicodedata.normalize("NFC", text), _AS_TYPED)


def _replaced(text: str, characters: Mapping[str, str]) -> str:
    """Like `str.translate`, which is many times slower on long text that is not ASCII."""
    for old, new in characters.items():
        if old in text:
            text = text.replace(old, new)
    return text


def folded(text: str) -> str:
    """Without letter case. Unicode alone would leave a second dot on the i of the Turkish İ."""
    return text.casefold().replace("i\u0307", "i")


def unescaped(text: str) -> str:
    """JSON with its strings spelled out, or the n of an escaped line break would join the next word."""
    return _ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text) if _STARTS_AS_JSON.match(text) else text


def plain(text: str) -> str:
    """`as_typed`, and with ordinary letters and digits for wide, joined or raised ones, and 0 to 9 for all digits."""
    text = as_typed(unescaped(text))
    if not text.isascii():
        text = _RAISED.sub(r"^\g<0>", _replaced(text, _KEPT_APART))
        text = as_typed(unicodedata.normalize("NFKC", text)).replace("\u2044", "/")
        text = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), text)
    is_latex = "{" in text or "\\" in text
    return text.replace("{,}", ",").replace("\\,", " ") if is_latex else text  # its marks between thousands


def without_markup(text: str) -> str:
    """Without the emphasis of Markdown and HTML. The stars of `2*3` and of a bullet are no emphasis."""
    return _MARKUP.sub("", text)


def without_tags(text: str) -> str:
    """Without the emphasis of HTML, the only markup that can stand inside a word."""
    return _TAG.sub("", text) if "<" in text else text


def may_be_markup(text: str) -> bool:
    return not _SIGNS_OF_MARKUP.isdisjoint(text)
