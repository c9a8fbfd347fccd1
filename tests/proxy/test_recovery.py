"""The agent is never stuck because of us."""

import asyncio
import json
import threading

import pytest

from snapcompact.compaction import Compactor
from snapcompact.service.proxy import relay
from tests.support.histories import png_base64
from tests.support.loops import AnthropicLoop, ResponsesLoop, reads_files
from tests.support.proxied import PATHS, conversation, proxied
from tests.support.rules import APIS, images
from tests.support.servers import RedisServer, free_port, wait_until
from tests.support.standin import Reply, error


def thinking_in(request):
    return sum(
        block["type"] == "thinking" for m in request.body["messages"][1:] for block in m["content"]
    )


@pytest.mark.parametrize("api", APIS)
def test_a_smaller_window_than_we_thought_is_learned_once(vendor, api):
    vendor.window_tokens = 15_000
    with proxied(vendor) as proxy:
        for rounds in range(32, 38):
            assert proxy.call(api, conversation(api, rounds)).status_code == 200
        assert proxy.metric("proxy_retries", cause="too_long", outcome="accepted") == 1
    assert len(vendor.rejections) == 1


def test_an_overflow_reported_inside_a_stream_is_retried(vendor):
    vendor.window_tokens = 15_000
    with proxied(vendor) as proxy:
        client = ResponsesLoop(proxy.url + ResponsesLoop.prefix).client
        with client.responses.stream(**conversation("openai-responses", 32)) as stream:
            kinds = [event.type for event in stream]
            assert stream.get_final_response().output_text == "ok"
    assert len(vendor.rejections) == kinds.count("response.created") == 1
    assert "error" not in kinds


def test_a_stream_whose_retry_is_refused_ends_as_it_first_did(vendor):
    vendor.window_tokens = 15_000
    vendor.script = lambda request: error(request.api, "Slow down", status=429)
    with proxied(vendor) as proxy:
        answer = proxy.call("openai-responses", conversation("openai-responses", 32, stream=True))
    assert [request.status for request in vendor.requests] == [200, 429]
    assert answer.content == vendor.requests[0].answer


def test_an_overflow_that_we_cannot_cure_arrives_unchanged(proxy, vendor):
    vendor.window_tokens = 5
    for stream in (False, True):
        answer = proxy.call("openai-responses", conversation("openai-responses", 0, stream=stream))
        assert answer.content == vendor.requests[-1].answer
    assert len(vendor.requests) == len(vendor.rejections) == 2


@pytest.mark.parametrize("api", APIS)
def test_a_lower_image_limit_is_learned_once(vendor, api):
    vendor.max_images = 2
    with proxied(vendor, budget_tokens=30_000) as proxy:
        for rounds in (60, 61):
            assert proxy.call(api, conversation(api, rounds, chars=5000)).status_code == 200
    assert len(vendor.rejections) == 1


def test_a_lower_byte_limit_is_learned_once(proxy, vendor):
    proxy.call("anthropic", conversation("anthropic", 60))
    vendor.max_request_bytes = len(vendor.requests[-1].raw) - 1
    for rounds in (60, 61):
        assert proxy.call("anthropic", conversation("anthropic", rounds)).status_code == 200
    assert len(vendor.rejections) == 1


@pytest.mark.parametrize(
    ("old_budget", "new_budget", "refusals"),
    [(900_000, 16_000, 0), (12_000, 900_000, 1), (12_000, 20_000, 1)],
)
def test_a_change_of_budget_costs_only_the_old_thinking(vendor, old_budget, new_budget, refusals):
    loop = AnthropicLoop(vendor.url, result_chars=2000)
    for budget, rounds in [(old_budget, 22), (new_budget, 6)]:
        vendor.script = reads_files(rounds)
        with proxied(vendor, budget_tokens=budget) as proxy:
            loop.client = loop.connect(proxy.url + loop.prefix)
            asyncio.run(loop.run())
        loop.history.append(loop.user([{"type": "text", "text": "Go on."}]))
    assert len(vendor.rejections) <= refusals
    assert thinking_in(vendor.requests[-1]) > 0
    assert ("bound to a different" in str(vendor.rejections)) or new_budget < 900_000


@pytest.mark.parametrize("redis", [False, True])
def test_a_fix_reaches_other_replicas_and_later_runs(vendor, tmp_path, redis):
    vendor.window_tokens = 12_000
    with RedisServer(tmp_path) as server:
        shared = {"budget_tokens": 30_000, **({"redis_url": server.url} if redis else {})}
        for rounds in (30, 31):
            with proxied(vendor, **shared) as replica:
                assert replica.call("anthropic", conversation("anthropic", rounds)).is_success
    assert len(vendor.rejections) == 1


def test_a_fix_is_kept_while_the_store_is_down(vendor):
    vendor.window_tokens = 15_000
    with proxied(vendor, redis_url=f"redis://127.0.0.1:{free_port()}") as proxy:
        for rounds in (32, 33):
            assert proxy.call("anthropic", conversation("anthropic", rounds)).is_success
    assert len(vendor.rejections) == 1


def test_a_fix_leaves_other_conversations_alone(vendor):
    with proxied(vendor) as proxy:
        vendor.window_tokens = 15_000
        proxy.call("anthropic", conversation("anthropic", 32))
        vendor.window_tokens = 1_000_000
        other = json.loads(json.dumps(conversation("anthropic", 32)).replace("call_0", "other"))
        proxy.call("anthropic", other)
    assert vendor.requests[-1].body == other


def test_a_fix_holds_beside_a_conversation_with_the_same_system_prompt(vendor):
    def turn(rounds):
        return {"system": "Follow the rules. " * 600} | conversation("anthropic", rounds)

    vendor.window_tokens = 15_000
    with proxied(vendor) as proxy:
        for rounds in (32, 33, 34):
            assert proxy.call("anthropic", turn(rounds)).is_success
            other = json.loads(json.dumps(turn(16)).replace("call_0", "other"))
            assert proxy.call("anthropic", other).is_success
    assert len(vendor.rejections) == 1


def test_a_gateway_that_takes_the_text_but_not_the_pages_gets_the_text(proxy, vendor):
    vendor.max_request_bytes = len(json.dumps(conversation("anthropic", 42)))
    for rounds in (40, 41):
        assert proxy.call("anthropic", conversation("anthropic", rounds)).is_success
        wait_until(lambda: proxy.metric("proxy_retries", cause="too_large", outcome="accepted"))
    assert [request.status for request in vendor.requests] == [413, 413, 200, 200]


@pytest.mark.parametrize(
    ("status", "message", "calls"),
    [(400, "prompt is too long", 2), (500, "Internal error", 1), (404, "No such model", 1)],
)
def test_a_lasting_refusal_or_an_outage_is_passed_on(proxy, vendor, status, message, calls):
    vendor.script = lambda request: error("anthropic", message, status=status)
    answer = proxy.call("anthropic", conversation("anthropic", 40))
    assert (answer.status_code, answer.content) == (status, vendor.requests[-1].answer)
    assert len(vendor.requests) == calls


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "This deployment takes no images."),
        (404, "No endpoints found that support image input"),
        (500, "image input is not supported - hint: you may need to provide the mmproj"),
    ],
)
def test_a_rewrite_refused_for_another_reason_gives_way_to_the_original(
    proxy, vendor, status, message
):
    def text_only(request):
        has_images = images(request.api, request.body)
        return error(request.api, message, status=status) if has_images else Reply("ok")

    vendor.script = text_only
    for rounds in (40, 41):
        assert proxy.call("openai-chat", conversation("openai-chat", rounds)).is_success
        wait_until(lambda: proxy.metric("proxy_retries", cause="other", outcome="accepted"))
    assert [request.status for request in vendor.requests] == [status, 200, 200]


def test_the_callers_own_mistake_is_retried_once_at_most_and_teaches_nothing(proxy, vendor):
    vendor.script = lambda request: error("anthropic", "temperature: out of range")
    for rounds, calls in [(1, 1), (40, 2), (40, 2)]:
        vendor.requests.clear()
        answer = proxy.call("anthropic", conversation("anthropic", rounds))
        assert (answer.status_code, answer.content) == (400, vendor.requests[-1].answer)
        assert len(vendor.requests) == calls


@pytest.mark.parametrize(
    "body",
    [
        b"{" + b" " * 20_000,
        b"[" * 20_000,
        json.dumps({"messages": "x" * 20_000, "model": 5}).encode(),
        json.dumps(conversation("openai-chat", 40, model="deepseek-reasoner")).encode(),
    ],
    ids=["malformed", "deep", "wrong types", "text-only model"],
)
def test_what_cannot_be_compacted_goes_on_and_is_counted(proxy, vendor, body):
    vendor.answer = lambda request: (vendor.requests.append(request) or error("gemini", "no"), None)
    assert proxy.http.post(PATHS["openai-chat"], content=body).status_code == 400
    assert [request.raw for request in vendor.requests] == [body]
    assert proxy.counted("failed") == 1


def test_a_bug_in_compaction_does_not_strand_thinking_bound_to_the_rewrite(vendor, monkeypatch):
    vendor.script = reads_files(30)
    with proxied(vendor, budget_tokens=12_000) as proxy:
        loop = AnthropicLoop(proxy.url + AnthropicLoop.prefix, result_chars=2000)
        asyncio.run(loop.run())
    monkeypatch.setattr(Compactor, "compact", lambda *_: 1 / 0)
    with proxied(vendor, budget_tokens=12_000) as proxy:
        loop.client = loop.connect(proxy.url + loop.prefix)
        loop.history.append(loop.user("Anything else?"))
        asyncio.run(loop.step(stream=False))
        assert proxy.counted("failed") == 1
    assert len(vendor.rejections) == 1


def test_a_body_over_our_limit_goes_on_unread(vendor):
    body = conversation("anthropic", 40)
    with proxied(vendor, budget_tokens=12_000, max_body_bytes=10_000) as proxy:
        assert proxy.call("anthropic", body).is_success
        assert proxy.counted("failed") == 1
    assert vendor.requests[-1].body == body


def test_a_budget_that_cannot_be_met_gives_way_before_compaction_does(proxy, vendor):
    vendor.window_tokens = 30_000
    body = conversation("anthropic", 80, system="Follow the rules. " * 2500)
    assert proxy.call("anthropic", body).is_success
    assert not vendor.rejections


def test_images_that_outweigh_their_bytes_are_caught_by_the_refusal(proxy, vendor):
    vendor.window_tokens = 14_000
    source = {"type": "base64", "media_type": "image/png", "data": png_base64(1092, 1092)}
    for rounds in (12, 13):
        body = conversation("anthropic", rounds, chars=10)
        for message in body["messages"][2::2]:
            message["content"][0]["content"] = [{"type": "image", "source": source}]
        assert proxy.call("anthropic", body).is_success
    assert len(vendor.rejections) <= 1


@pytest.fixture
def saturated(vendor, monkeypatch):
    """A proxy whose only worker is taken until `release` is set."""
    entered, release, compact = threading.Event(), threading.Event(), Compactor.compact

    def stall_once(*arguments):
        if not entered.is_set():
            entered.set()
            release.wait(60)
        return compact(*arguments)

    monkeypatch.setattr(Compactor, "compact", stall_once)
    with proxied(vendor, budget_tokens=12_000, max_jobs=1) as proxy:
        hog = threading.Thread(target=proxy.call, args=("gemini", conversation("gemini", 20)))
        hog.start()
        assert entered.wait(60)
        yield proxy, release
        release.set()
        hog.join()


def test_at_capacity_a_request_waits_for_a_worker(saturated, vendor):
    proxy, release = saturated
    assert proxy.call("anthropic", conversation("anthropic", 1)).is_success
    threading.Timer(0.2, release.set).start()
    assert proxy.call("anthropic", conversation("anthropic", 40)).is_success
    assert images("anthropic", [r for r in vendor.requests if r.api == "anthropic"][-1].body)


def test_past_the_wait_the_original_goes_and_its_refusal_becomes_a_503(
    saturated, vendor, monkeypatch
):
    proxy, release = saturated
    monkeypatch.setattr(relay, "WORKER_WAIT_SECONDS", 0)
    body = conversation("anthropic", 40)
    assert proxy.call("anthropic", body).is_success
    assert vendor.requests[-1].body == body

    vendor.window_tokens = 15_000
    busy = proxy.call("anthropic", body)
    assert (busy.status_code, "retry-after" in busy.headers) == (503, True)
    release.set()
    monkeypatch.setattr(relay, "WORKER_WAIT_SECONDS", 60)
    assert proxy.call("anthropic", body).is_success
