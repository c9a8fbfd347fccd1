from functools import partial

from pytest import approx

from snapcompact.models.prices import price
from snapcompact.service.events import Event, read_events, write_event
from snapcompact.service.savings import price_events
from snapcompact.settings import Settings
from snapcompact.sidecar.answers import Usage
from snapcompact.store import open_store

MODEL = "claude-fable-5"
event = partial(
    Event,
    via="proxy",
    applied=True,
    model=MODEL,
    api="anthropic",
    archive="a",
    pages=3,
    tokens_before=100_000,
    tokens_after=40_000,
)


def savings(*oldest_first):
    priced = price_events(oldest_first[::-1])[::-1]
    return [each.cost_before_usd - each.cost_after_usd for each in priced]


def cost(**tokens):
    return price(MODEL, **{"input_tokens": 0} | tokens)


def test_new_pages_are_a_loss_that_later_cache_reads_earn_back():
    first, second = savings(
        event(usage=Usage(cache_write_tokens=40_000, output_tokens=500)),
        event(usage=Usage(cache_read_tokens=39_000, cache_write_tokens=1000, output_tokens=500)),
    )
    assert first == approx(cost(cache_read_tokens=100_000) - cost(cache_write_tokens=40_000))
    assert first < 0
    assert second == approx(cost(cache_read_tokens=60_000))
    assert savings(event(), event()) == approx([first, second])


def test_only_a_caller_who_does_not_cache_saves_at_the_full_price():
    uncached = Usage(input_tokens=40_000)
    assert savings(event(usage=uncached)) == approx([cost(input_tokens=60_000)])
    assert savings(event(usage=uncached, api="openai-chat"))[0] < 0


def test_an_unknown_price_is_not_zero():
    [priced] = price_events([event(model="nobodys-model")])
    assert (priced.cost_before_usd, priced.cost_after_usd) == (None, None)


def test_the_log_skips_damaged_entries():
    store, written = open_store(Settings()), event(usage=Usage(input_tokens=1))
    write_event(store, written)
    store.log_event(b'{"via": ')
    assert read_events(store) == [written]
