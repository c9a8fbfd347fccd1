"""Failures seen in the field, 2 of 3: compaction does not help."""

import pytest

import snapcompact
from snapcompact.compaction import OverBudgetError
from snapcompact.models import all_profiles, profile_for
from snapcompact.renderer import Layout
from tests.compaction.talk import (
    TASK,
    compact,
    image,
    loop,
    omitted,
    pages_in,
    request,
    rounds,
    say,
    tool_round,
    user_text,
)
from tests.support import rules
from tests.support.histories import filler, png_base64


@pytest.mark.parametrize("body", [loop(4, chars=100), loop(12, "openai-chat", model="gpt-4o-mini")])
def test_output_larger_than_input(body):
    report = compact(body, keep_recent_tokens=0).report
    assert (report.applied, report.reason) == (False, "pages would cost more than the text")


def test_still_over_the_limit():
    held = compact(loop(60, model="claude-haiku-4-5"), keep_recent_tokens=0)
    smaller = compact(held.request, budget_tokens=held.report.tokens_after // 3)
    assert 0 < smaller.report.pages < held.report.pages
    assert snapcompact.open_archive(smaller.archive).turn(3).text == filler(0, 3000)

    body = loop(20, system=filler(1, 9000))
    with pytest.raises(
        OverBudgetError, match=r"about \d+ tokens \(system prompt and tools"
    ) as caught:
        compact(body, budget_tokens=1000)
    assert compact(body, budget_tokens=caught.value.smallest_tokens).report.applied


@pytest.mark.parametrize("api", rules.APIS)
@pytest.mark.parametrize(("chars", "budget"), [(120_000, 25_000), (400_000, 9000)])
def test_huge_newest_result(api, chars, budget):
    line = filler(1, chars).replace("\n", " ") + " THE END"
    call, answer = tool_round(api, 99, line)
    body = request([say(api, TASK), *rounds(2, api, 200), call, answer], api)
    result = compact(body, budget_tokens=budget)
    assert call in rules.history(result.request)
    assert "THE END" in str(result.request)
    assert "THE END" not in user_text(result.request)
    assert len(pages_in(api, result.request)) == result.report.pages > 0
    assert omitted(result.report, "middle of a tool result") == [7] * (chars > 120_000)
    assert snapcompact.open_archive(result.archive).turn(7, offset=chars - 9).text == line[-17:]


@pytest.mark.parametrize("api", rules.APIS)
def test_one_long_tool_loop(api):
    body = loop(300, api, chars=300)
    result = compact(body, budget_tokens=15_000)
    assert rules.history(result.request)[-2:] == rules.history(body)[-2:]
    assert TASK in user_text(result.request)


def test_cache_prefix_rewritten():
    bodies = (loop(count, model="claude-haiku-4-5") for count in (150, 165))
    shorter, longer = (compact(body).request["messages"][0]["content"] for body in bodies)
    closings = [index for index, block in enumerate(shorter) if block["type"] == "text"]
    assert len(closings) > 2
    assert longer[: closings[-2] + 1] == shorter[: closings[-2] + 1]


def test_false_accounting():
    def tokens(*content):
        return compact(request([say("anthropic", list(content))])).report.tokens_before

    words = {"type": "text", "text": "Look."}
    assert tokens(words, image(png_base64(1000, 1000))) - tokens(words) == 1296 + 3

    result = compact(loop(20))
    assert result.report.tokens_are_estimates
    assert compact(result.request, dry_run=True).report.tokens_before == result.report.tokens_after


def test_slow_first_token():
    assert max(profile.max_images for profile in all_profiles()) <= 100
    assert max(p.max_images for p in all_profiles() if p.vendor in ("openai", "google")) < 70
    assert compact(loop(30, "openai-chat", model="some-new-model")).report.pages <= 4


def test_wasted_rendering(monkeypatch):
    drawn, draw = [], Layout.draw
    monkeypatch.setattr(Layout, "draw", lambda *a, **k: drawn.extend(a[1]) or draw(*a, **k))
    body = loop(100, model="claude-haiku-4-5")
    planned = compact(body, max_images=6, dry_run=True)
    assert (drawn, planned.archive, planned.request) == ([], None, body)
    result = compact(body, max_images=6)
    assert compact(body, max_images=6).request == result.request
    assert len(drawn) == result.report.pages
    assert planned.report.to_dict() == result.report.to_dict() | {"dry_run": True}


@pytest.mark.parametrize("model", ["claude-haiku-4-5", "claude-opus-5", "gpt-4o", "qwen3-vl"])
def test_server_downscaling(model):
    found = rules.images("openai-chat", compact(loop(20, "openai-chat", model=model)).request)
    sizes = [page.header[1:] for page in found]
    assert sizes
    assert [profile_for(model).resized(*size) for size in sizes] == sizes
