"""Small pieces of the gate's sentences."""

from collections.abc import Sequence


def count(number: int, noun: str = "case") -> str:
    return f"{number:,} {noun}" + "s" * (number != 1)


def percent(share: float) -> str:
    """To one decimal, but never rounded to all or nothing when it is not."""
    shown = min(max(share, 0.001), 0.999) if 1e-9 < share < 1 - 1e-9 else abs(share)
    return f"{100 * shown:.1f}".removesuffix(".0") + "%"


def points(share: float) -> str:
    amount = f"{100 * share:.1f}".removesuffix(".0")
    return f"{amount} point" + "s" * (amount != "1")


def some(names: Sequence[str], most: int = 3) -> str:
    hidden = len(names) - most
    return ", ".join(names[:most]) + (f" and {hidden:,} more" if hidden > 0 else "")
