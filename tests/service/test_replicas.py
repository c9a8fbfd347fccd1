"""The service over a real Redis, and while its store fails."""

import json
import signal
import subprocess
import sys

import pytest

from snapcompact.store import redis as redis_store
from tests.service.samples import TEXT, compact, conversation, refusal, service
from tests.support.rules import violations
from tests.support.servers import RedisServer, serve_process, wait_until

# For each line that it is sent, a child compacts and is killed after that many writes.
KILLED_WRITER = """
import itertools, json, os, signal, sys
import redis, snapcompact
request, write, writes = json.loads(input()), redis.Redis.set, itertools.count(1)
snapcompact.compact(request, budget_tokens=12_000, dry_run=True)
def write_then_die(*arguments, **options):
    written = write(*arguments, **options)
    if next(writes) == int(line):
        os.kill(os.getpid(), signal.SIGKILL)
    return written
redis.Redis.set = write_then_die
for line in sys.stdin:
    if not os.fork():
        snapcompact.compact(request, budget_tokens=12_000)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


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
        left = redis.client().keys("snapcompact::source:*") + redis.client().keys("*page:*[0-9]")
        assert left == []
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


def test_kill_9_during_a_write_never_shows_half_an_archive(redis, monkeypatch):
    monkeypatch.setenv("SNAPCOMPACT_REDIS_URL", redis.url)
    asked = {"request": conversation(), "budget_tokens": 12_000}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        service() as http,
        subprocess.Popen([sys.executable, "-c", KILLED_WRITER], **pipes) as writer,
    ):
        answer = http.post("/compact", json=asked).json()
        archive, seen = f"/archives/{answer['archive']}", []
        whole, records = http.get(archive).json(), len(redis.client().keys("*::source:*"))
        assert whole["volumes"] > 1
        print(json.dumps(asked["request"]), file=writer.stdin)
        for writes in range(1, records + 1):
            redis.client().flushall()
            print(writes, file=writer.stdin, flush=True)
            assert int(writer.stdout.readline()) == -signal.SIGKILL
            response = http.get(archive)
            seen.append(response.json() if response.is_success else response.status_code)
            assert http.post("/compact", json=asked).json() == answer
            assert http.get(f"{archive}/turns/3").json()["text"] == TEXT
    assert seen == [404] * (records - 1) + [whole]


def test_a_restarted_service_opens_its_archives():
    with service() as http:
        archive = compact(http)["archive"]
    with service() as http:
        assert http.get(f"/archives/{archive}/turns/3").json()["text"] == TEXT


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
