import asyncio
import json
from itertools import pairwise

import pytest

from snapcompact.sidecar import budgets
from tests.compaction.talk import pages_in
from tests.support.histories import png_base64
from tests.support.loops import AnthropicLoop, reads_files
from tests.support.proxied import PATHS, conversation, proxied
from tests.support.rules import images
from tests.support.standin import error


@pytest.fixture
def models_file(tmp_path):
    path = tmp_path / "models.toml"
    path.write_text('[models."small"]\nlike = "claude-fable-5"\nwindow_tokens = 30_000\n')
    return path


def test_the_default_is_a_share_of_a_small_window(vendor, models_file):
    body = conversation("anthropic", 40)
    with proxied(vendor, models_file=models_file) as proxy:
        for model, compacted in [("claude-fable-5", False), ("small", True)]:
            assert proxy.call("anthropic", body | {"model": model}).is_success
            assert (vendor.requests[-1].body["messages"] != body["messages"]) == compacted


@pytest.mark.parametrize(("settings", "grows"), [({}, True), ({"budget_tokens": 10_000}, False)])
def test_only_a_default_budget_grows_to_keep_every_turn_in_view(
    vendor, monkeypatch, settings, grows
):
    monkeypatch.setattr(budgets, "FIRST_BUDGET_TOKENS", 10_000)
    with proxied(vendor, **settings) as proxy:
        assert proxy.call("anthropic", conversation("anthropic", 20)).is_success
        assert vendor.requests[-1].tokens < 10_000
        assert proxy.call("anthropic", conversation("anthropic", 200)).is_success
    assert (10_000 < vendor.requests[-1].tokens < 80_000) == grows


def test_a_budget_grows_without_changing_what_was_sent(vendor, monkeypatch, tmp_path):
    monkeypatch.setattr(budgets, "FIRST_BUDGET_TOKENS", 10_000)
    vendor.script, sent = reads_files(45), []
    with proxied(vendor) as proxy:
        loop = AnthropicLoop(proxy.url + AnthropicLoop.prefix, result_chars=5000)
        loop.model = "claude-opus-5-5"
        while asyncio.run(loop.step(stream=False)):
            sent.append(vendor.requests[-1])
    assert vendor.rejections == []
    assert max(request.tokens for request in sent) > 11_000
    assert any(images("anthropic", request.body) for request in sent if request.tokens < 10_000)
    for earlier, later in pairwise(pages_in("anthropic", request.body) for request in sent):
        assert later[: len(earlier)] == earlier
    # A replica that has seen none of it finds the same pages.
    last = vendor.requests[-1].body
    with proxied(vendor, data_dir=tmp_path / "replica") as replica:
        replica.call("anthropic", last | {"messages": loop.history[:-1]})
    assert pages_in("anthropic", vendor.requests[-1].body) == pages_in("anthropic", last)


def with_screenshots(count, *, in_one_message):
    shots = [
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{png_base64(n, n)}"}}
        for n in range(30, 30 + count)
    ]
    messages = []
    for content in [shots] if in_one_message else [[shot] for shot in shots]:
        messages += [{"role": "user", "content": content}, {"role": "assistant", "content": "ok"}]
    # Enough bytes that the body is measured.
    return {"model": "my-model", "messages": messages[:-1], "metadata": {"pad": " " * 200_000}}


@pytest.mark.parametrize("in_one_message", [False, True])
def test_the_callers_images_are_relayed_while_under_the_budget(vendor, in_one_message):
    vendor.answer = lambda request: (vendor.requests.append(request) or error("gemini", "no"), None)
    body = json.dumps(with_screenshots(7, in_one_message=in_one_message)).encode()
    with proxied(vendor) as proxy:
        proxy.http.post(PATHS["openai-chat"], content=body)
    assert [request.raw for request in vendor.requests] == [body]


def test_the_callers_images_go_once_the_vendor_refuses_them(vendor):
    vendor.max_images = 5
    with proxied(vendor) as proxy:
        for count in (7, 8):
            body = with_screenshots(count, in_one_message=False)
            assert proxy.call("openai-chat", body).is_success
    assert len(vendor.rejections) == 1
