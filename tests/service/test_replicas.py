"""The service over a real Redis, and while its store fails."""

import pytest

from snapcompact.store import redis as redis_store
from tests.service.samples import TEXT, compact, refusal, service
from tests.support.rules import violations
from tests.support.servers import RedisServer, serve_process, wait_until


@pytest.fixture
def redis(tmp_path, monkeypatch):
    monkeypatch.setattr(redis_store, "FAIL_FAST_SECONDS", 0.05)
    with RedisServer(tmp_path) as server:
        yield server


def test_two_replicas_give_equal_bytes_and_share_archives(redis):
    with service(redis_url=redis.url) as ours, serve_process(redis_url=redis.url) as (theirs, _):
        answer = compact(ours)
        turn = f"/archives/{answer['archive']}/turns/3"
        assert ours.get(theirs + turn).json()["text"] == TEXT
        assert ours.delete(f"{theirs}/archives/{answer['archive']}").status_code == 204
        refusal(ours.get(turn), 404)
        assert redis.client().keys("snapcompact::source:*") == []
        ours.base_url = theirs
        assert compact(ours) == answer


def test_lost_pages_are_drawn_again(redis):
    with service(redis_url=redis.url) as http:
        answer = compact(http)
        page = f"/archives/{answer['archive']}/pages/1.png"
        png = http.get(page).content
        for key in redis.client().keys("snapcompact::page:*"):
            redis.client().set(key, b"damaged")
        assert http.get(page).content == png
        assert compact(http) == answer


def test_without_its_store_the_service_compacts_but_promises_no_recall(redis):
    with service(redis_url=redis.url) as http:
        archive = f"/archives/{compact(http)['archive']}"
        redis.stop()
        answer = compact(http)
        assert (answer["archive"], answer["recall_tool"]) == (None, None)
        assert answer["report"]["applied"]
        assert answer["report"]["warnings"]
        assert violations("anthropic", answer["request"]) == []
        refusal(http.get(archive), 503)
        assert http.get("/healthz").json()["status"] == "degraded"
        assert "snapcompact_store_errors_total 0.0" not in http.get("/metrics").text

        redis.start()
        wait_until(lambda: http.get("/healthz").json()["status"] == "ok")
        refusal(http.get(archive), 404)
        compact(http)
        assert http.get(f"{archive}/turns/3").json()["text"] == TEXT
