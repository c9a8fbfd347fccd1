from itertools import pairwise

import pytest

import snapcompact
from snapcompact.compaction import Options
from snapcompact.compaction.target import Target
from snapcompact.replay import replay, strategies
from snapcompact.settings import Settings
from snapcompact.sidecar import budgets
from tests.replay.talks import tool_loop
from tests.support.histories import png_base64

BUDGET = 15_000
REQUEST = tool_loop(60)
# Claude Fable 5, in dollars a token.
INPUT, CACHE_READ, CACHE_WRITE, OUTPUT = 10e-6, 1e-6, 12.5e-6, 50e-6


def conversation(request):
    options = Options(budget_tokens=BUDGET)
    target = Target.resolve(options, request, models_file=None, max_pages=None)
    return strategies.Conversation(request, target)


def compact(request):
    return snapcompact.compact(request, budget_tokens=BUDGET)


def dry_run(request):
    return snapcompact.compact(request, budget_tokens=BUDGET, dry_run=True)


def test_a_budget_that_may_rise_keeps_every_turn_in_view(monkeypatch):
    monkeypatch.setattr(budgets, "FIRST_BUDGET_TOKENS", BUDGET)
    fixed = replay(tool_loop(120), Options(budget_tokens=BUDGET), Settings()).snapcompact
    rising = replay(tool_loop(120), Options(), Settings()).snapcompact
    assert fixed.last_in_view < 1 == rising.last_in_view
    assert BUDGET < rising.peak_tokens <= 8 * BUDGET


def test_sizes_and_cache_reads_agree_with_really_compacting_every_call():
    talk = conversation(REQUEST)
    calls = list(strategies.with_pages(talk, dry_run))
    real = [compact(REQUEST | {"messages": REQUEST["messages"][:end]}) for end in talk.ends]
    assert [call.input_tokens for call in calls] == [r.report.tokens_after for r in real]
    assert sum(call.is_compacted for call in calls) > 2
    for call, (earlier, later) in zip(calls[1:], pairwise(real), strict=True):
        shared = 0
        for old, new in zip(earlier.segments, later.segments, strict=False):
            if old != new:
                break
            shared += new.tokens
        assert call.cached_tokens <= shared
        assert call.is_compacted or call.cached_tokens == earlier.report.tokens_after


def test_archived_screenshots_stop_counting_against_the_image_limit():
    request = tool_loop(130, chars=40)
    source = {"type": "base64", "media_type": "image/png", "data": png_base64()}
    for message in request["messages"][2::2]:
        message["content"][0]["content"] = [{"type": "image", "source": source}]
    asked = []

    def counting(body):
        asked.append(body)
        return dry_run(body)

    calls = list(strategies.with_pages(conversation(request), counting))
    assert any(call.is_compacted for call in calls)
    assert len(asked) < 12


def test_the_bills_add_up_at_the_listed_prices():
    talk = conversation(REQUEST)
    result = replay(REQUEST, Options(budget_tokens=BUDGET), Settings())
    paged = strategies.with_pages(talk, dry_run)
    for bill, calls in [
        (result.text, list(strategies.as_text(talk))),
        (result.summaries, list(strategies.with_summaries(talk))),
        (result.snapcompact, list(paged)),
    ]:
        calls += [call.summarising for call in calls if call.summarising]
        sent, cached = sum(c.input_tokens for c in calls), sum(c.cached_tokens for c in calls)
        output = sum(c.output_tokens + round(0.7 * c.new_page_tokens) for c in calls) * OUTPUT
        expected = cached * CACHE_READ + (sent - cached) * CACHE_WRITE + output
        assert bill.total_usd == pytest.approx(expected)
        assert bill.uncached_total_usd == pytest.approx(sent * INPUT + output)
    assert result.calls == 61
    assert result.text.overhead_usd == 0 < result.snapcompact.overhead_usd
    assert max(result.summaries.peak_tokens, result.snapcompact.peak_tokens) <= BUDGET
    assert result.summaries.last_in_view < result.snapcompact.last_in_view


def test_long_context_prices_apply_call_by_call():
    options = Options(model="claude-haiku-5-5", budget_tokens=900_000)
    bill = replay(tool_loop(100, chars=8000), options, Settings()).text
    charges = [later - earlier for earlier, later in pairwise(bill.cumulative_usd)]
    assert bill.peak_tokens > 100_000
    assert max(later / earlier for earlier, later in pairwise(charges)) > 4


def test_a_closing_answer_is_output_and_not_another_call():
    request = tool_loop(1)
    request["messages"].append({"role": "assistant", "content": "Done."})
    calls = list(strategies.as_text(conversation(request)))
    assert [call.output_tokens > 0 for call in calls] == [True, True]
