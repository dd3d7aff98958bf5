"""How numbers, lists and users' text are worded, in every message and report."""

import re
from collections.abc import Sequence

# Control characters, which start terminal escapes, and the marks that reorder the text around them.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_COMMAND = re.compile(
    r"`steelyard (?:(?:run|baseline accept|label|calibrate|probe references)|(?P<option>list|inbox|merge|show [\w-]+))"
)


def amount(number: float) -> str:
    """Such as "1,200" or "2.3": with repeats, a case can count in part."""
    return f"{number:,.1f}".removesuffix(".0")


def counted(number: float, noun: str = "case") -> str:
    return f"{amount(number)} {noun}" + "s" * (amount(number) != "1")


def fixed_percent(share: float | None) -> str:
    """Always with one decimal, as in a column. It is never rounded to all or nothing when it is not."""
    if share is None:
        return "-"
    shown = min(max(share, 0.001), 0.999) if 1e-9 < share < 1 - 1e-9 else abs(share)
    return f"{100 * shown:.1f}%"


def percent(share: float) -> str:
    """For a sentence, which has "50%" for "50.0%"."""
    return fixed_percent(share).replace(".0%", "%")


def number(value: float) -> str:
    """To four significant digits, but a large one in full."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value + 0.0:.4g}"


def number_span(interval: tuple[float, float] | None) -> str:
    return "-" if interval is None else " to ".join(map(number, interval))


def points(share: float) -> str:
    return counted(100 * share, "point")


def signed(change: float) -> str:
    """A change of a share, in points, for a page."""
    return f"{change * 100:+.1f}".replace("-", "−")


def span(interval: tuple[float, float] | None) -> str:
    """In whole percents, or with the decimals that it takes not to claim certainty, as "100-100%" would."""
    if interval is None:
        return "-"
    low, high = (100 * end for end in interval)
    places = next((places for places in range(4) if round(low, places) != round(high, places)), 0)
    return f"{low:.{places}f}-{high:.{places}f}%"


def two_places(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:z.2f}"


def dollars(cost: float) -> str:
    return f"${cost:,.2f}" if cost >= 0.1 or not cost else f"${cost:.2g}"


def seconds(time: float) -> str:
    return f"{time * 1000:.3g} ms" if time < 0.9995 else f"{time:,.1f} s"


def some(names: Sequence[str], most: int = 3) -> str:
    hidden = len(names) - most
    return ", ".join(names[:most]) + (f" and {hidden:,} more" if hidden > 0 else "")


def together(names: Sequence[str], most: int = 3) -> str:
    """Such as "a, b and c"."""
    return f"{', '.join(names[:-1])} and {names[-1]}" if 1 < len(names) <= most else some(names, most)


def listing(names: Sequence[str], most: int) -> str:
    """`some` for names that users wrote, which may be long or unprintable."""
    return some([*(one_line(name, 40) for name in names[:most]), *names[most:]], most)


def printable(text: str) -> str:
    """The text with what a terminal or an XML parser would act on written out, as in `\\x1b`."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def one_line(text: str, most: int = 200) -> str:
    line = printable(" ".join(text[: most * 20].split()))
    return line if len(line) <= most else f"{line[: most - 3]}..."


def aligned(rows: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """A table as lines: that many columns of names, set to the left, and then figures, set to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([*map(str.ljust, row[:left], widths), *map(str.rjust, row[left:], widths[left:])]) for row in rows
    ]


def for_suite(text: str, argument: str) -> str:
    """The commands that a message suggests, made to name the suite. `argument` is as `Home.argument` gives it."""
    if not argument:
        return text
    return _COMMAND.sub(lambda match: match[0] + " --suite" * bool(match["option"]) + argument, text)
