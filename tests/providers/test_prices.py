import genai_prices
import pytest

from steelyard.formats.parts import Tokens
from steelyard.formats.replies import read_usage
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


def test_searches_and_long_lived_cache_writes_cost_what_the_list_says():
    written = {"cache_creation_input_tokens": 3000, "cache_creation": {"ephemeral_1h_input_tokens": 2000}}
    usage = {"input_tokens": 10, "output_tokens": 5, "server_tool_use": {"web_search_requests": 5}, **written}
    counts = {"cache_write_tokens": 3000, "cache_write_1h_tokens": 2000, "web_searches": 5}
    cost = list_prices("claude-sonnet-4-5").cost(read_usage({"usage": usage}))
    assert cost == listed("claude-sonnet-4-5", input_tokens=3010, output_tokens=5, **counts)
    items = [{"type": "web_search_call", "action": {"type": kind}} for kind in ("search", "open_page")]
    cost = list_prices("gpt-4o").cost(read_usage({"usage": {"input_tokens": 10, "output_tokens": 5}, "output": items}))
    assert cost == listed("gpt-4o", input_tokens=10, output_tokens=5, web_searches=1)


@pytest.mark.parametrize("given", [5, 20_005])
def test_langchains_cached_tokens_are_input_whether_inside_it_or_beside_it(given):
    usage = {"input_tokens": given, "output_tokens": 10, "total_tokens": 20_015}
    message = {"response_metadata": {}, "usage_metadata": usage | {"input_token_details": {"cache_read": 20_000}}}
    assert read_usage(message) == Tokens(20_005, 10, 20_000)
