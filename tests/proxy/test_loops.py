"""The real SDKs against a stand-in with a small window. `FULL_LOOPS=1` runs every combination."""

import asyncio
import itertools

import pytest

import snapcompact
from snapcompact.clients.wrap import wrap
from tests.support.histories import filler
from tests.support.loops import FULL_LOOPS, LOOPS, reads_files
from tests.support.proxied import conversation, proxied
from tests.support.rules import APIS, history, images

ROUNDS = 200
WINDOW_TOKENS = 16_000
BUDGET_TOKENS = 14_000
STREAMS = {
    "streaming": lambda n: True,
    "plain": lambda n: False,
    "alternating": lambda n: n % 2 == 1,
}
MODES = ["streaming", "plain"] if FULL_LOOPS else ["alternating"]


@pytest.fixture
def small_vendor(vendor):
    vendor.window_tokens, vendor.script = WINDOW_TOKENS, reads_files(ROUNDS)
    return vendor


def completes(loop, mode, vendor, api):
    assert asyncio.run(loop.run(STREAMS[mode])) == ROUNDS
    assert vendor.rejections == []
    last = vendor.requests[-1].body
    assert images(api, last)
    assert len(history(last)) < len(loop.history) / 2
    if api == "anthropic":
        assert "signature" in str([request.body["messages"][1:] for request in vendor.requests])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("api", APIS if FULL_LOOPS else ["anthropic", "openai-chat", "gemini"])
def test_a_long_loop_completes_through_the_proxy(small_vendor, api, mode):
    with proxied(small_vendor, budget_tokens=BUDGET_TOKENS) as proxy:
        completes(LOOPS[api](proxy.url + LOOPS[api].prefix), mode, small_vendor, api)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("api", "asynchronous"),
    list(itertools.product(APIS, [False, True]))
    if FULL_LOOPS
    else [("anthropic", False), ("openai-responses", True), ("gemini", False)],
)
def test_a_long_loop_completes_through_wrap(small_vendor, api, asynchronous, mode):
    loop = LOOPS[api](small_vendor.url, asynchronous=asynchronous)
    wrap(loop.client, budget_tokens=BUDGET_TOKENS)
    completes(loop, mode, small_vendor, api)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("api", APIS)
def test_the_same_loop_fails_without_us(small_vendor, api, mode):
    loop = LOOPS[api](small_vendor.url)
    with pytest.raises(Exception, match=r"too long|context (length|window)|token count"):
        asyncio.run(loop.run(STREAMS[mode]))
    assert 0 < loop.rounds < ROUNDS


@pytest.mark.parametrize("api", APIS)
def test_the_sdks_send_our_blocks(vendor, api):
    for source in (filler(1, 30_000), conversation(api, 15)):
        loop = LOOPS[api](vendor.url)
        rendering = snapcompact.render(source, model=loop.model, api=api)
        loop.history = [loop.user(rendering.blocks)]
        asyncio.run(loop.step(stream=False))
        received = [image.header for image in images(api, vendor.requests[-1].body)]
        assert received == [("image/png", p.width_px, p.height_px) for p in rendering.pages] != []
