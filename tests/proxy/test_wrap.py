import asyncio
import gc
import gzip
import threading

import httpx2
import pytest

import snapcompact
from snapcompact.clients.wrap import wrap
from snapcompact.errors import InvalidInputError
from tests.support.histories import filler
from tests.support.loops import LOOPS, AnthropicLoop, reads_files
from tests.support.proxied import conversation, proxied
from tests.support.rules import APIS, images
from tests.support.servers import free_port
from tests.support.standin import Raw, Reply, StandIn


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_every_kind_of_client_recovers_from_a_refusal(vendor, api, asynchronous, stream):
    vendor.window_tokens, vendor.script, outcomes = 15_000, reads_files(8), []
    loop = LOOPS[api](vendor.url, asynchronous=asynchronous, result_chars=8000)
    assert wrap(loop.client, on_call=outcomes.append) is loop.client
    assert asyncio.run(loop.run(lambda n: stream)) == 8
    assert [outcome.retried_for for outcome in outcomes if outcome.retried_for] == ["too_long"]
    assert len(outcomes) == 9
    assert outcomes[-1].usage.input_tokens == vendor.requests[-1].tokens


@pytest.mark.parametrize("asynchronous", [False, True])
def test_through_a_service_the_archive_is_kept_there(vendor, tmp_path, asynchronous):
    vendor.window_tokens, vendor.script, outcomes = 15_000, reads_files(20), []
    loop = AnthropicLoop(vendor.url, asynchronous=asynchronous, result_chars=4000)
    with proxied(vendor, data_dir=tmp_path / "service") as service:
        wrap(loop.client, service=service.url, budget_tokens=12_000, on_call=outcomes.append)
        assert asyncio.run(loop.run(lambda n: n % 2)) == 20
        turn = service.http.get(f"/archives/{outcomes[-1].archive}/turns/3")
    assert filler(0, 50) in turn.text
    assert not vendor.rejections
    assert not (tmp_path / "data").exists()


def test_through_a_service_the_budget_rises_before_pages_are_given_up(vendor):
    outcomes, body = [], conversation("anthropic", 400)
    with proxied(vendor) as service:
        for ceiling in None, 96_000:
            client = AnthropicLoop(vendor.url).client
            options = {"budget_tokens": 12_000, "max_budget_tokens": ceiling}
            wrap(client, service=service.url, on_call=outcomes.append, **options)
            client.messages.create(**body)
    fixed, rising = ({turn.fate for turn in outcome.report.turns} for outcome in outcomes)
    assert "omitted" in fixed - rising


def test_a_service_that_is_down_does_not_stop_the_call(vendor, caplog):
    client = AnthropicLoop(vendor.url).client
    wrap(client, service=f"http://127.0.0.1:{free_port()}", budget_tokens=12_000)
    body = conversation("anthropic", 40)
    client.messages.create(**body)
    assert vendor.requests[-1].body == body
    assert "compaction failed" in caplog.text


def test_the_outcome_names_an_archive_that_recall_opens(vendor):
    outcomes, body = [], conversation("anthropic", 40)
    client = snapcompact.wrap(
        AnthropicLoop(vendor.url).client, budget_tokens=12_000, on_call=outcomes.append
    )
    client.messages.create(**body)
    assert body == conversation("anthropic", 40)
    assert filler(0, 50) in str(snapcompact.open_archive(outcomes[0].archive).turn(3))


def test_the_users_own_http_client_keeps_its_behaviour_and_is_not_changed(vendor):
    import openai

    seen = []
    shared = httpx2.Client(headers={"x-team": "a"}, event_hooks={"request": [seen.append]})
    wrapped, plain = (
        openai.OpenAI(base_url=vendor.url + "/v1", api_key="key", http_client=shared) for _ in "ab"
    )
    wrap(wrap(wrapped, budget_tokens=900_000), budget_tokens=12_000)
    gc.collect()
    body = conversation("openai-chat", 40)
    wrapped.with_options(timeout=30).chat.completions.create(**body)
    assert images("openai-chat", vendor.requests[-1].body)
    assert vendor.requests[-1].headers["x-team"] == "a"
    plain.chat.completions.create(**body)
    assert vendor.requests[-1].body == body

    vendor.other = lambda request: Raw(200, b'{"data": []}', {"content-type": "application/json"})
    assert wrapped.models.list().data == []
    assert len(seen) == 3
    wrapped.close()
    assert shared.is_closed


def test_a_stream_arrives_as_it_is_sent_and_closing_it_hangs_up(vendor):
    vendor.script = lambda request: Reply("Hello", hold=threading.Event())
    client = wrap(AnthropicLoop(vendor.url).client, budget_tokens=12_000)
    with client.messages.create(**conversation("anthropic", 40), stream=True) as events:
        assert next(events).type == "message_start"
    assert vendor.hung_up.wait(60)


def test_the_vendors_errors_are_still_the_sdks_own(vendor):
    import anthropic

    vendor.window_tokens = 1
    client = wrap(AnthropicLoop(vendor.url).client)
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long"):
        client.messages.create(**conversation("anthropic", 0))


def test_mistakes_show_when_wrapping(vendor):
    with pytest.raises(InvalidInputError, match="anthropic, openai or google-genai"):
        wrap(object())
    mistakes = (
        {"budget_tokens": 0},
        {"style": "tiny"},
        {"route": "moon"},
        {"service": "localhost:1"},
    )
    for mistake in mistakes:
        with pytest.raises(InvalidInputError, match=next(iter(mistake))):
            wrap(AnthropicLoop(vendor.url).client, **mistake)


def test_an_answer_that_the_users_own_hook_has_read_still_arrives(vendor):
    import openai

    packed = gzip.compress(b'{"choices": [], "usage": {"prompt_tokens": 5}}')
    headers = {"content-encoding": "gzip", "content-type": "application/json"}
    vendor.script = lambda request: Raw(200, packed, headers)
    reading = httpx2.Client(event_hooks={"response": [httpx2.Response.read]})
    client = wrap(openai.OpenAI(base_url=vendor.url + "/v1", api_key="key", http_client=reading))
    assert client.chat.completions.create(**conversation("openai-chat", 1)).usage.prompt_tokens == 5


def test_a_failing_callback_does_not_repeat_the_call(vendor, caplog):
    client = wrap(AnthropicLoop(vendor.url).client, on_call=lambda outcome: 1 / 0)
    assert client.with_options(max_retries=1).messages.create(**conversation("anthropic", 1))
    assert len(vendor.requests) == 1
    assert "ZeroDivisionError" in caplog.text


def test_the_http_clients_own_auth_does_not_follow_a_redirect_elsewhere(vendor):
    import openai

    http = httpx2.Client(auth=("name", "secret"), follow_redirects=True)
    client = wrap(openai.OpenAI(base_url=vendor.url + "/v1", api_key="key", http_client=http))
    with StandIn() as elsewhere:
        moved = {"location": elsewhere.url + "/v1/chat/completions"}
        vendor.script = lambda request: Raw(307, headers=moved)
        assert client.chat.completions.create(**conversation("openai-chat", 1)).choices
    assert vendor.requests[-1].headers["authorization"].startswith("Basic ")
    assert elsewhere.requests[-1].headers["authorization"] is None


def test_a_client_that_may_sign_its_requests_is_refused(vendor):
    import openai
    from openai.providers import bedrock

    with pytest.raises(InvalidInputError, match="signed"):
        wrap(openai.OpenAI(provider=bedrock(base_url=vendor.url, api_key="key")))


def test_stripping_some_thinking_does_not_undo_a_fix(vendor):
    loop, vendor.script = AnthropicLoop(vendor.url), reads_files(4)
    asyncio.run(loop.run())
    loop.history.append(loop.user("Go on."))
    wrap(loop.client, strip_thinking=2)
    loop.history[0] = loop.user("Another prompt.")
    for _ in range(2):
        asyncio.run(loop.step(stream=False))
        loop.history.append(loop.user("Go on."))
    assert len(vendor.rejections) == 1
