"""What must pass through unchanged, and what must not pass at all."""

import gc
import gzip
import json
import logging
import signal
import socket
import threading
from pathlib import Path

import httpx2
import pytest
import zstandard

from snapcompact.service.events import read_events
from snapcompact.sidecar import Exchange, Usage
from tests.support.proxied import PATHS, conversation, proxied
from tests.support.rules import APIS, images
from tests.support.servers import free_port, serve_process, wait_until
from tests.support.standin import Raw, Reply, StandIn
from tests.support.standin.server import HANG_UP

JSON = {"content-type": "application/json"}


def streaming(api, rounds):
    if api == "gemini":
        path = PATHS[api].replace(":generateContent", ":streamGenerateContent?alt=sse")
        return path, conversation(api, rounds)
    usage = {"stream_options": {"include_usage": True}} if api == "openai-chat" else {}
    return PATHS[api], conversation(api, rounds, stream=True, **usage)


def raw_exchange(proxy, head):
    """For requests that an HTTP client would tidy up."""
    url = httpx2.URL(proxy.url)
    with socket.create_connection((url.host, url.port)) as connection:
        connection.sendall(f"{head}\r\nHost: {url.netloc.decode()}\r\n\r\n".encode())
        return int(connection.recv(4096).split()[1])


@pytest.mark.parametrize("api", APIS)
def test_under_budget_is_relayed_byte_for_byte(proxy, vendor, api):
    for rounds in (1, 7, 8):  # judged by size, by measuring, and by the earlier measure
        body = json.dumps(conversation(api, rounds), indent=3).encode() + b"\n"
        answer = proxy.http.post(PATHS[api], content=body, headers=JSON)
        assert (vendor.requests[-1].raw, answer.content) == (body, vendor.requests[-1].answer)
        assert answer.status_code == 200


@pytest.mark.parametrize("method", ["GET", "HEAD", "POST", "PUT", "DELETE"])
def test_other_routes_pass_with_their_status_and_headers(proxy, vendor, method):
    vendor.other = lambda request: Raw(429, b"\xff slow down", {"Retry-After": "7"})
    upload = iter([b"\x00file", b" bytes"]) if method in ("POST", "PUT") else None
    answer = proxy.http.request(method, "/openai/v1/files/a%2Fb?x=%20&x=2", content=upload)
    seen = vendor.requests[-1]
    assert (seen.method, seen.path) == (method, "/v1/files/a%2Fb?x=%20&x=2")
    assert seen.raw == (b"\x00file bytes" if upload else b"")
    assert (answer.status_code, answer.content) == (
        429,
        b"" if method == "HEAD" else b"\xff slow down",
    )
    assert answer.headers["retry-after"] == "7"
    assert answer.headers["x-ratelimit-remaining-requests"] == "99"


@pytest.mark.parametrize("rounds", [1, 40])
@pytest.mark.parametrize("api", APIS)
def test_streams_are_unbuffered_and_unchanged(proxy, vendor, api, rounds):
    hold = threading.Event()
    vendor.script = lambda request: Reply("Hello", thinking="Hm", hold=hold)
    path, body = streaming(api, rounds)
    with proxy.http.stream("POST", path, json=body) as answer:
        chunks = answer.iter_raw()
        first = next(chunks)
        assert first == vendor.requests[-1].answer
        hold.set()
        assert first + b"".join(chunks) == vendor.requests[-1].answer
    assert bool(images(api, vendor.requests[-1].body)) == (rounds == 40)


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_hangs_up_closes_the_upstream_connection(proxy, vendor, stream):
    waiting = threading.Event()
    vendor.script = lambda request: waiting.set() or Reply("Hello", hold=threading.Event())
    body = json.dumps(conversation("anthropic", 40, stream=stream)).encode()
    url = httpx2.URL(proxy.url)
    with socket.create_connection((url.host, url.port)) as connection:
        head = (
            f"POST {PATHS['anthropic']} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
        )
        connection.sendall(head.encode() + b"\r\n\r\n" + body)
        assert waiting.wait(60)
        assert not stream or connection.recv(100).startswith(b"HTTP/1.1 200")
    assert vendor.hung_up.wait(60)
    vendor.script = lambda request: Reply("ok")
    assert proxy.call("anthropic", conversation("anthropic", 40)).status_code == 200


def test_a_stream_outlives_sigterm(vendor):
    hold = threading.Event()
    vendor.script = lambda request: Reply("Hello", hold=hold)
    path, body = streaming("anthropic", 1)
    with (
        serve_process(**vendor.upstreams) as (url, process),
        httpx2.stream("POST", url + path, json=body, trust_env=False) as answer,
    ):
        chunks = answer.iter_raw()
        first = next(chunks)
        process.send_signal(signal.SIGTERM)

        def has_stopped_listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", httpx2.URL(url).port)) != 0

        wait_until(has_stopped_listening)
        hold.set()
        assert (first + b"".join(chunks)).endswith(b'{"type": "message_stop"}\n\n')
        assert process.wait(60) in (0, -signal.SIGTERM)


def test_an_answer_cut_short_is_not_passed_off_as_whole(proxy, vendor):
    cut = Raw(200, b"5\r\ndata:\r\n", {"transfer-encoding": "chunked", "connection": "close"})
    vendor.script = lambda request: cut
    with pytest.raises(httpx2.RemoteProtocolError):
        proxy.call("anthropic", conversation("anthropic", 1))


@pytest.mark.parametrize(
    ("encoding", "compress"), [("gzip", gzip.compress), ("zstd", zstandard.compress)]
)
def test_compressed_bodies(proxy, vendor, encoding, compress):
    headers = JSON | {"content-encoding": encoding}
    small, large = (
        compress(json.dumps(conversation("openai-responses", n)).encode()) for n in (1, 40)
    )
    assert proxy.http.post(PATHS["openai-responses"], content=small, headers=headers).is_success
    assert vendor.requests[-1].raw == small
    assert proxy.http.post(PATHS["openai-responses"], content=large, headers=headers).is_success
    assert images("openai-responses", vendor.requests[-1].body)


def test_a_websocket_attempt_gets_426(proxy, vendor):
    upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13"
    key = "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA=="
    assert raw_exchange(proxy, f"GET /openai/v1/responses HTTP/1.1\r\n{upgrade}\r\n{key}") == 426
    assert not vendor.requests


@pytest.mark.parametrize(
    ("api", "path", "envelope"),
    [
        ("anthropic", "/anthropic/v1/messages/count_tokens?beta=true", None),
        ("openai-responses", "/openai/v1/responses/input_tokens", None),
        ("gemini", "/gemini/v1/models/gemini-3.8-flash:countTokens", None),
        ("gemini", "/gemini/v1/models/gemini-3.8-flash:countTokens", "generateContentRequest"),
    ],
)
def test_token_counts_see_the_same_rewrite(proxy, vendor, api, path, envelope):
    body = conversation(api, 40)
    assert proxy.http.post(path, json={envelope: body} if envelope else body).is_success
    assert proxy.call(api, body).is_success
    counted, sent = vendor.requests
    assert counted.body == sent.body != body


def test_gemini_clis_google_login_is_compacted_inside_its_envelope(proxy, vendor):
    vendor.other = lambda request: Raw(200, b"{}")
    body = {"model": "gemini-3.8-flash", "project": "p", "request": conversation("gemini", 40)}
    assert proxy.http.post("/gemini/v1internal:generateContent", json=body).is_success
    sent = json.loads(vendor.requests[-1].raw)
    assert images("gemini", sent.pop("request"))
    assert sent == {"model": "gemini-3.8-flash", "project": "p"}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_real_usage_is_recorded_beside_the_estimate(proxy, vendor, api, stream):
    written = 200 if api in ("anthropic", "openai-responses") else 0
    figures = {"cache_read_tokens": 700, "cache_write_tokens": written, "output_tokens": 42}
    text = 'Not this: "usage": {"input_tokens": 1}' + "." * 200_000
    vendor.script = lambda request: Reply(text, input_tokens=1000, **figures)
    path, body = streaming(api, 40) if stream else (PATHS[api], conversation(api, 40))
    assert proxy.http.post(path, json=body).is_success
    [event] = wait_until(lambda: read_events(proxy.context.store))
    assert event.usage == Usage(input_tokens=300 - written, **figures)
    assert event.tokens_before > 12_000 >= event.tokens_after


def test_a_compressed_answer_is_read_for_usage_and_relayed_as_it_is(proxy, vendor):
    packed = gzip.compress(b'{"usage": {"input_tokens": 11, "output_tokens": 3}}')
    vendor.script = lambda request: Raw(200, packed, {"content-encoding": "gzip"})
    body, headers = conversation("anthropic", 1), {"accept-encoding": "br, gzip"}
    with proxy.http.stream("POST", PATHS["anthropic"], json=body, headers=headers) as answer:
        assert b"".join(answer.iter_raw()) == packed
    assert vendor.requests[-1].headers["accept-encoding"] == "gzip"
    assert wait_until(lambda: proxy.metric("vendor_tokens", kind="input")) == 11


def test_the_vendors_credentials_pass_and_ours_does_not(vendor, tmp_path, caplog):
    caplog.set_level(logging.INFO, "snapcompact")
    theirs = {"authorization": "Bearer their-secret", "x-api-key": "their-secret"}
    body, path = conversation("anthropic", 40), PATHS["anthropic"] + "?key=their-secret"
    with proxied(vendor, api_key="our-secret", budget_tokens=12_000) as proxy:
        assert (
            proxy.call(
                "anthropic", body, headers={"authorization": "Bearer our-secret"}
            ).status_code
            == 401
        )
        assert not vendor.requests
        headers = theirs | {"x-snapcompact-key": "our-secret", "anthropic-beta": "some-beta"}
        assert proxy.http.post(path, json=body, headers=headers).is_success
        proxy.counted("applied")
    seen = vendor.requests[-1]
    assert all(seen.headers[name] == value for name, value in theirs.items())
    assert seen.headers["anthropic-beta"] == "some-beta"
    assert "our-secret" not in str(seen.headers)
    ours = [vars(record) for record in caplog.records if record.name == "snapcompact"]
    stored = b"".join(path.read_bytes() for path in Path(tmp_path).rglob("*") if path.is_file())
    assert ours
    assert stored
    assert b"their-secret" not in stored + str(ours).encode()


def test_nothing_in_a_request_or_an_answer_changes_the_upstream(vendor):
    with StandIn() as elsewhere, proxied(vendor, upstream_openai=vendor.url + "/team/v1") as proxy:
        netloc = elsewhere.url.removeprefix("http://")
        moved = {"location": elsewhere.url, "set-cookie": "a=b"}
        vendor.other = lambda request: Raw(307, headers=moved)
        for path in ["v1/models", f"/{netloc}/", f"@{netloc}/", f"http://{netloc}/"]:
            head = f"GET /openai/{path} HTTP/1.1\r\nX-Forwarded-Host: {netloc}"
            assert raw_exchange(proxy, head) == 307
            assert vendor.requests[-1].path.startswith("/team/v1/")
            assert vendor.requests[-1].headers["cookie"] is None
        assert vendor.requests[0].path == "/team/v1/models"
        for path in ["../other", "a/%2e%2e/%2E%2E/other", "..%2Fother"]:
            assert raw_exchange(proxy, f"GET /openai/{path} HTTP/1.1") == 400
        assert not elsewhere.requests


def test_an_unreachable_upstream_is_a_502(vendor):
    with proxied(vendor, upstream_anthropic=f"http://127.0.0.1:{free_port()}") as proxy:
        answer = proxy.call("anthropic", conversation("anthropic", 1))
    assert answer.status_code == 502
    assert "SNAPCOMPACT_UPSTREAM_" in answer.json()["detail"]


def test_a_failed_call_frees_its_body_without_the_cycle_collector(vendor):
    def exchanges():
        return sum(type(each) is Exchange for each in gc.get_objects())

    gc.collect()
    before = exchanges()
    gc.disable()
    try:
        with proxied(vendor, budget_tokens=12_000) as proxy:
            vendor.script = lambda request: HANG_UP
            assert proxy.call("anthropic", conversation("anthropic", 1)).status_code == 502
            assert proxy.call("anthropic", {"messages": [7] * 50_000}).is_error
            assert proxy.counted("failed")
            wait_until(lambda: exchanges() <= before, timeout_seconds=5)
    finally:
        gc.enable()


def test_the_guide_points_to_recall_only_when_the_agent_has_the_tool(proxy, vendor):
    for name, mentioned in [("read", False), ("mcp__snapcompact__recall_archive", True)]:
        tools = [{"name": name, "input_schema": {"type": "object"}}]
        assert proxy.call("anthropic", conversation("anthropic", 40, tools=tools)).is_success
        assert ("recall_archive" in str(vendor.requests[-1].body["messages"][0])) == mentioned


def test_a_redirect_within_the_upstream_stays_behind_the_proxy(vendor):
    with proxied(vendor, upstream_gemini=vendor.url + "/team/v1beta") as proxy:
        for origin in ("", vendor.url):
            moved = Raw(307, headers={"location": f"{origin}/team/v1beta/new?a=1"})
            vendor.other = lambda request, moved=moved: moved if "old" in request.path else Raw(200)
            key = {"x-snapcompact-key": "our-secret"}
            answer = proxy.http.get("/gemini/v1beta/old", headers=key, follow_redirects=True)
            assert answer.is_success
            paths = [request.path for request in vendor.requests][-2:]
            assert paths == ["/team/v1beta/old", "/team/v1beta/new?a=1"]
            assert vendor.requests[-1].headers["x-snapcompact-key"] is None


def test_unusable_network_settings_stop_only_the_proxy(vendor, monkeypatch):
    monkeypatch.setenv("all_proxy", "socks://name:secret@127.0.0.1:1")
    with proxied(vendor) as proxy:
        assert proxy.http.get("/healthz").is_success
        answer = proxy.call("anthropic", conversation("anthropic", 1))
    assert answer.status_code == 502
    assert "ALL_PROXY" in answer.text
    assert "secret" not in answer.text


def test_only_a_reused_connection_that_breaks_is_tried_again(proxy, vendor):
    answers = iter([HANG_UP, Reply("ok"), HANG_UP, Reply("ok")])
    vendor.script = lambda request: next(answers)
    statuses = [proxy.call("anthropic", conversation("anthropic", 1)).status_code for _ in range(3)]
    assert statuses == [502, 200, 200]
