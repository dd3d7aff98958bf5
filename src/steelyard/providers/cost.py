"""What a call cost: by the user's prices, or else by the list that ships with genai-prices, which is never fetched."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from steelyard.core.calls import Bill, Call
from steelyard.formats.parts import Tokens

# genai-prices' names for the fields of Prices, in order.
_LISTED = (
    *("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok"),
    *("web_searches_kcount", "storage_searches_kcount"),
)


@dataclass(frozen=True)
class Prices:
    """Dollars for a million tokens: each a number, or genai-prices' tiers. Cache rates default to the input's."""

    input: Any
    output: Any
    cached: Any = None
    cache_written: Any = None
    long_lived: Any = None
    """For writes to a cache that lasts an hour."""
    web_search: Any = None
    """Dollars for a thousand, as is `file_search`."""
    file_search: Any = None

    def cost(self, tokens: Tokens) -> float | None:
        if tokens.input is None or tokens.output is None or (tokens.output and self.output is None):
            return None
        cached, written = tokens.cached or 0, tokens.cache_written or 0
        long_lived = min(tokens.long_lived or 0, written) if self.long_lived is not None else 0
        parts = (
            (max(tokens.input - cached - written, 0), self.input),
            (tokens.output, self.output),
            (cached, self.cached),
            (written - long_lived, self.cache_written),
            (long_lived, self.long_lived),
            (1000 * (tokens.web_searches or 0), self.web_search or 0),
            (1000 * (tokens.file_searches or 0), self.file_search or 0),
        )
        return sum(count * _rate(self.input if rate is None else rate, tokens.input) for count, rate in parts) / 1e6


def estimated_call(model: str | None, tokens: Tokens, prices: Prices | None, reported: float | None = None) -> Call:
    """A call at the list's prices, or else at the cost that its provider reported."""
    if tokens.input is None or tokens.output is None:
        return Call(model, cost=reported)
    cost = prices.cost(tokens) if prices else reported
    return Call(
        model, tokens.total, cost, bill=Bill(tokens.input, tokens.output, tokens.cached, tokens.cache_written, cost)
    )


def at_price(call: Call, price: Prices | None) -> Call:
    """The call at the suite's `price`, or without one at its estimate, whatever it cost when it was made."""
    if (bill := call.bill) is None:
        return call
    cost = price.cost(Tokens(bill.input, bill.output, bill.cached, bill.cache_written)) if price else bill.estimate
    return call if cost == call.cost else replace(call, cost=cost)


def is_mispriced(call: Call, price: Prices | None) -> bool:
    """Whether a call that an earlier release cached without its bill cannot have been made at this price."""
    if call.bill or not price or not call.tokens:
        return False
    rates = [rate for rate in (price.input, price.output, price.cached) if rate is not None]
    return call.cost is None or not min(rates) <= round(call.cost / call.tokens * 1e6, 9) <= max(rates)


@lru_cache(maxsize=256)
def list_prices(model: str, provider: str | None = None, url: str | None = None) -> Prices | None:
    """The list price at the company that serves `url`; behind a gateway, at the one that `provider` names."""
    from genai_prices import Usage, calc_price

    sellers: list[dict[str, Any]] = [{"provider_api_url": url}] if url else []
    for seller in (*sellers, {"provider_id": provider}):
        with suppress(LookupError):
            listed = calc_price(Usage(), model, **seller).model_price
            if listed.input_mtok is not None:  # an embedding model has no price for output
                return Prices(*(getattr(listed, name, None) for name in _LISTED))
    return None


def _rate(rate: Any, prompt_tokens: int) -> float:
    """A long prompt can move all of a call's tokens to a dearer tier."""
    if hasattr(rate, "tiers"):
        rate = next((tier.price for tier in reversed(rate.tiers) if prompt_tokens > tier.start), rate.base)
    return float(rate)
