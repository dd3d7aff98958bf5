"""The numbers that a text states, each by its value: `1,250`, `1 250` and `1.25 thousand` are the same."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Literal, NamedTuple

from steelyard.checks.typography import LETTER, plain, without_markup
from steelyard.core.lazy_pattern import lazy_pattern


class Number(NamedTuple):
    """A number in a `plain` text, taken whole and with one spelling for its value."""

    start: int
    end: int
    value: str
    """With its sign. Leading zeros are kept, as `007` is a code and not seven."""
    kind: Literal["amount", "version", "name"] = "amount"
    """A name's digits, as in `B12`, are no amount. In a version, 3.10 is not 3.1."""
    currency: str = ""
    """A symbol that stood between the sign and the digits."""


_DIGITS = lazy_pattern(
    r"""(?=[\d.])(?:
      (?P<hour>\d\d?):(?P<minute>[0-5]\d)(?!\d)(?::[0-5]\d(?!\d))?
    | (?P<day>\d\d?[./]\d\d?)[./](?P<year>(?:19|20)\d\d)(?![.]?\d)
    | (?P<fraction>(?:\d\d?[ ](?=\d/))?\d+/\d+)(?![.]?\d)
    | (?P<power>\d(?:\.\d+)?e[-+]?\d\d?)(?!\w)
    | (?P<spaced>[1-9]\d{0,2}(?>(?:[ '_]\d{3}(?!\d)){1,8})(?![ ]\d{4}|-\d\d-)(?:[.,]\d+)?)  # not a phone's
    | (?:(?<![\w.)\]%])\.)?\d+(?:[.,]\d+)*
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_WITH_COMMAS = lazy_pattern(r"(?:[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d){1,2},\d{3})(?:\.\d+)?")  # or as in India
_WITH_POINTS = lazy_pattern(r"[1-9]\d{0,2}(?:(?:\.\d{3}){2,}(?:,\d+)?|\.\d{3},\d+)")
_DECIMAL_COMMA = lazy_pattern(r"\d{1,3},\d+|\d+,\d\d?")

_BEFORE = 12  # characters that can bear on a number's reading
_NAME = lazy_pattern(rf"(?:{LETTER}|\^)\Z")
_UNIT = lazy_pattern(rf"(?<!{LETTER})(?:usd|eur|gbp|rub|inr|chf|jpy|cny|cad|aud|rs|[rxхv])\Z", re.IGNORECASE)
_VERSION = lazy_pattern(r"\b(?:v|(?:version|release|python|верси\w):? )\Z", re.IGNORECASE)
# After a word, a number or a unit, a dash joins or marks a range: GPT-4, 3-5, 5%-10%.
_SIGN = lazy_pattern(
    rf"(?:(?<!{LETTER})(?<![\d%°)\]+-])(?<!\d[$€£¥₽₹'\"])(?P<mark>[-+])|(?<!\d )\b(?:minus|negative|минус) )"
    r"(?P<currency>[$€£¥₽₹]?)\Z",
    re.IGNORECASE,
)
_SCALES = {
    2: "hundred",
    3: "thousand|тыс(?:яч[аиу]?)?|tausend",
    4: "[万萬]",
    6: "million(?:s|en)?|millones|millón|mln|mio|млн|миллион(?:а|ов)?",
    8: "[亿億]",
    9: "billions?|milliard(?:s|en?)?|bn|млрд|миллиард(?:а|ов)?",
    12: "trillions?|трлн|триллион(?:а|ов)?",
}
"""By the zeros that they add, the words that may follow a number."""
_SCALE = lazy_pattern(
    "[ -]?(?:" + "|".join(f"(?P<e{zeros}>{words})" for zeros, words in _SCALES.items()) + ")"
    rf"(?:(?<=[万萬亿億])|(?!{LETTER}|\d))",
    re.IGNORECASE,
)
# Only money is scaled by one letter: 5m is a length, 4k a screen and 300K a temperature.
_SCALE_OF_MONEY = lazy_pattern(rf"(?:(?P<e3>k)|(?P<e6>mn?)|(?P<e9>b))(?!{LETTER}|\d)", re.IGNORECASE)
_AMOUNT = lazy_pattern(r"\d{1,20}(?:\.\d{1,20})?")
_ITEM = lazy_pattern(r"^[ #]*(\d\d?)[.)] (?=\S)", re.MULTILINE)


def numbers_in(text: str) -> Iterator[Number]:
    for match in _DIGITS.finditer(text):
        start = match.start()
        before = text[max(0, start - _BEFORE) : start]
        if match["hour"]:
            # On the hour it is also the plain number: "we open at 9:00" holds 9.
            hour, end = str(int(match["hour"])), match.end("hour" if match["minute"] == "00" else "minute")
            yield Number(start, end, hour + text[match.end("hour") : end])
        elif match["day"]:
            yield Number(start, match.end("day"), _value(match["day"]))
            yield Number(match.start("year"), match.end(), match["year"])
        elif _NAME.search(before[-1:]) and not _UNIT.search(before):
            first, *rest = match[0].split(" ", 1)
            yield Number(start, start + len(first), first, "name")
            if rest:  # "Q1 250" is not 1250
                yield Number(start + len(first) + 1, match.end(), _value(rest[0].replace(" ", "").replace(",", ".")))
        elif "." in match[0] and _VERSION.search(before):
            yield Number(start, match.end(), match[0], "version")
        else:
            first_amount, *others = _amounts(match)
            yield _signed(_scaled(first_amount, text), text)
            yield from others


def without_item_numbers(text: str) -> str:
    """The 1, 2, 3 that number a list say nothing. A lone "42. That is all" is an answer."""
    if not {"1", "2"} <= set(_ITEM.findall(text)):
        return text
    last = 0

    def unless_out_of_turn(item: re.Match[str]) -> str:
        nonlocal last
        if not 1 <= int(item[1]) <= last + 1:
            return item[0]
        last = max(last, int(item[1]))
        return ""

    return _ITEM.sub(unless_out_of_turn, text)


def _amounts(match: re.Match[str]) -> Iterator[Number]:
    """One amount, or the items of a list that has no spaces after its commas."""
    written, (start, end) = match[0], match.span()
    a_pair = match.string[start - 1 : start] + match.string[end : end + 1] in ("()", "[]")
    if match["power"]:
        written = f"{Decimal(written):f}"
    elif match["spaced"]:
        written = re.sub("[ '_]", "", written).replace(",", ".")
    elif _WITH_COMMAS.fullmatch(written):
        written = written.replace(",", "")
    elif _WITH_POINTS.fullmatch(written) or (_DECIMAL_COMMA.fullmatch(written) and not a_pair):
        written = written.replace(".", "").replace(",", ".")
    elif "," in written:
        for item in written.split(","):
            yield Number(start, start + len(item), _value(item))
            start += len(item) + 1
        return
    yield Number(start, end, _value(written))


def _value(digits: str) -> str:
    if digits.count(".") != 1:
        return digits
    whole, decimals = digits.split(".")
    return f"{whole or 0}.{decimals.rstrip('0')}".removesuffix(".")


def _scaled(number: Number, text: str) -> Number:
    """With a word such as "million" after it taken into its value."""
    is_money = number.start > 0 and text[number.start - 1] in "$€£¥₽₹"
    while scale := _SCALE.match(text, number.end) or (is_money and _SCALE_OF_MONEY.match(text, number.end)):
        if not _AMOUNT.fullmatch(number.value):
            break
        value = Decimal(f"{number.value}{scale.lastgroup}")
        number = number._replace(end=scale.end(), value=_value(f"{value:f}"))
    return number


def _signed(number: Number, text: str) -> Number:
    if not (sign := _SIGN.search(text, max(0, number.start - _BEFORE), number.start)):
        return number
    minus = "-" * (sign["mark"] != "+" and number.value != "0")
    return Number(sign.start(), number.end, minus + number.value, currency=sign["currency"])


@lru_cache(maxsize=256)
def number_in(text: str) -> str | None:
    """The value of a text that is one number and nothing else, emphasis and a full stop aside."""
    text = without_markup(plain(text)).strip().removesuffix(".")
    first = next(numbers_in(text), None)
    return first.value if first and (first.start, first.end) == (0, len(text)) and not first.currency else None


def amounts_in(text: str) -> list[str]:
    """The value of each number that the text states."""
    text = without_item_numbers(without_markup(plain(text)))
    return [number.value for number in numbers_in(text) if number.kind != "name"]
