"""What a call cost: by the user's prices, or else by the list that ships with genai-prices, which is never fetched."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from steelyard.config.models import Price
from steelyard.providers.answers import Tokens

Tariff = Callable[[Tokens], float | None]
"""The dollars that so many tokens cost. None is unknown."""


def own_tariff(price: Price) -> Tariff:
    return partial(_cost, price.input, price.output, price.cached, None)


@lru_cache(maxsize=256)
def listed_tariff(model: str, provider: str | None = None, url: str | None = None) -> Tariff | None:
    """The list price at the company that serves `url`; behind a gateway, at the one that `provider` names."""
    from genai_prices import Usage, calc_price

    for where in ({"provider_api_url": url}, {"provider_id": provider})[url is None :]:
        with suppress(LookupError):
            listed = calc_price(Usage(), model, **where).model_price  # type: ignore[call-overload]
            rates = (listed.input_mtok, listed.output_mtok, listed.cache_read_mtok, listed.cache_write_mtok)
            return None if None in rates[:2] else partial(_listed_cost, rates)
    return None


def _listed_cost(rates: tuple[Any, ...], tokens: Tokens) -> float | None:
    return _cost(*(_rate(rate, tokens.input or 0) for rate in rates), tokens)  # type: ignore[arg-type, call-arg]


def _rate(listed: Any, prompt_tokens: int) -> float | None:
    """A long prompt can move all of a call's tokens to a dearer tier."""
    if hasattr(listed, "tiers"):
        listed = next((tier.price for tier in reversed(listed.tiers) if prompt_tokens > tier.start), listed.base)
    return None if listed is None else float(listed)


def _cost(fresh: float, output: float, cached: float | None, written: float | None, tokens: Tokens) -> float | None:
    if tokens.input is None or tokens.output is None:
        return None
    total = tokens.input * fresh + tokens.output * output
    for count, rate in ((tokens.cached, cached), (tokens.cache_written, written)):
        if count and rate is not None:
            total += min(count, tokens.input) * (rate - fresh)
    return total / 1_000_000
