"""Whether a name in a suite looks like a slip for a real one. A guard on such a name could never fail."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_SERVER = re.compile(r"__|[.:/]")
_SHORTEST_MISSPELT = 3


def words_of(name: str) -> list[str]:
    """In lower case: `getOrder`, `get_order` and `get-order` have the same words."""
    return [word.casefold() for word in _WORD.findall(name)]


def is_slip(written: str, real: str) -> bool:
    """Whether the names differ only in case, in punctuation, in the order of two words or by one letter a word."""
    return _are_alike(words_of(written), words_of(real))


def is_slip_for_tool(written: str, real: str) -> bool:
    """`is_slip`, where a server may put its name before a tool's, and `written` may start or end with `*`."""
    wanted = words_of(written)
    for words in (words_of(real), words_of(_SERVER.split(real)[-1])):
        if written.endswith("*"):
            words = words[: len(wanted)]
        elif written.startswith("*"):
            words = words[-len(wanted) :]
        if _are_alike(wanted, words):
            return True
    return "*" not in written and words_of(_SERVER.split(written)[-1]) == words_of(real)


def _are_alike(first: list[str], second: list[str]) -> bool:
    if not (first and second):
        return False
    if "".join(first) == "".join(second) or (len(first) == 2 and first == second[::-1]):
        return True
    return len(first) == len(second) and all(map(_is_typo, first, second))


def _is_typo(first: str, second: str) -> bool:
    """Equal but for one letter that is added, changed or swapped. `get` and `set`, or 1 and 2, are different words."""
    short, long = sorted((first, second), key=len)
    if first == second or len(long) < _SHORTEST_MISSPELT or not (first + second).isalpha():
        return first == second
    at = next((at for at, letter in enumerate(short) if letter != long[at]), len(short))
    if len(short) != len(long):
        return short[at:] == long[at + 1 :]
    is_swapped = short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
    return is_swapped or (at > 0 and short[at + 1 :] == long[at + 1 :])
