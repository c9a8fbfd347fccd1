import asyncio

import pytest

from snapcompact.sidecar import budgets
from tests.support.loops import AnthropicLoop, reads_files
from tests.support.proxied import conversation, proxied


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


def test_a_growing_budget_sends_no_stale_thinking(vendor, monkeypatch):
    monkeypatch.setattr(budgets, "FIRST_BUDGET_TOKENS", 10_000)
    vendor.script = reads_files(40)
    with proxied(vendor) as proxy:
        loop = AnthropicLoop(proxy.url + AnthropicLoop.prefix, result_chars=5000)
        loop.model = "claude-opus-5-5"
        asyncio.run(loop.run())
    assert vendor.rejections == []
    assert max(request.tokens for request in vendor.requests) > 10_000
