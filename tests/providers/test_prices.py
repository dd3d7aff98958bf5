import genai_prices
import pytest

from steelyard.formats.parts import Tokens
from steelyard.providers.cost import list_prices
from support.llm import Answer

CACHED = Answer("ok", input_tokens=1000, cached_tokens=800, output_tokens=100)


def listed(model, **usage):
    return pytest.approx(float(genai_prices.calc_price(genai_prices.Usage(**usage), model).total_price))


def test_cached_tokens_are_counted_once_in_either_protocol(caller, provider):
    reply = caller.complete(CACHED, provider=provider, price={"input": 10, "output": 30, "cached": 1})
    assert (reply.input_tokens, reply.cached_tokens, caller.calls[0].tokens) == (1000, 800, 1100)
    assert reply.cost == pytest.approx((200 * 10 + 800 * 1 + 100 * 30) / 1e6)


def test_the_users_price_overrides_the_list_even_when_it_is_zero(caller):
    assert caller.complete(CACHED, model="gpt-4o", price={"input": 10, "output": 0}).cost == pytest.approx(0.01)
    assert caller.complete(CACHED, model="gpt-4o", price={"input": 0, "output": 0}).cost == 0


def test_an_unknown_price_is_unknown(caller):
    assert caller.complete().cost is None
    assert not caller.model().price_is_known()
    assert caller.model(price={"input": 0, "output": 0}).price_is_known()
    assert caller.model(model="gpt-4o").price_is_known()


def test_a_deployment_is_priced_as_the_model_that_answered(caller):
    reply = caller.complete(Answer("ok", model="gpt-4o-2024-08-06"), model="our-deployment")
    assert reply.cost == listed("gpt-4o", input_tokens=20, output_tokens=10)


@pytest.mark.parametrize("model", ["gpt-4o-mini", "claude-sonnet-4-5", "gemini-2.5-pro"])
@pytest.mark.parametrize("prompt", [5_000, 200_000, 200_001])
def test_the_estimate_is_that_of_the_price_list(model, prompt):
    usage = {"input_tokens": prompt, "output_tokens": 70, "cache_read_tokens": 900, "cache_write_tokens": 400}
    assert list_prices(model).cost(Tokens(prompt, 70, 900, 400)) == listed(model, **usage)
