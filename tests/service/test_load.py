"""Capacity, sharing and hang-ups. Real compactions wait at a gate, so no test depends on timing."""

import gzip
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from bench import vendor
from snapcompact.compaction import Compactor
from snapcompact.service import bodies
from snapcompact.service.bodies import LARGEST_BODIES_HELD
from snapcompact.service.workers import THREADS
from tests.service.samples import JSON, TEXT, compact, refusal, service
from tests.support.histories import filler
from tests.support.servers import HOST, wait_until


@pytest.fixture
def gate(monkeypatch):
    gate, blocks = threading.Event(), Compactor.blocks
    gate.started = []

    def gated(self, text, options):
        gate.started.append(text)
        assert gate.wait(60)
        return blocks(self, text, options)

    monkeypatch.setattr(Compactor, "blocks", gated)
    yield gate
    gate.set()


@contextmanager
def posting(http, text, *, unsent_bytes=0):
    """A request whose client hangs up at the end of the block."""
    body = json.dumps({"text": text}).encode()
    head = (
        "POST /compact HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(body) + unsent_bytes}\r\n\r\n"
    )
    with socket.create_connection((HOST, http.base_url.port), timeout=60) as connection:
        connection.sendall(head.encode() + body)
        yield connection


def waiters(http):
    return sum(job.waiters for job in list(http.context.compacting._jobs.values()))


def test_past_capacity_the_answer_is_503_while_health_and_recall_go_on(gate):
    with service(max_jobs=THREADS + 1) as http, ThreadPoolExecutor(THREADS + 1) as pool:
        archive = compact(http)["archive"]
        texts = [f"text {n}" for n in range(THREADS + 1)]
        answers = [pool.submit(http.post, "/compact", json={"text": text}) for text in texts]
        wait_until(lambda: waiters(http) == len(texts))
        busy = http.post("/compact", json={"text": "one more"})
        refusal(busy, 503)
        assert busy.headers["retry-after"] == "1"
        assert http.get("/healthz").status_code == 200
        assert http.get(f"/archives/{archive}/turns/3").json()["text"] == TEXT
        gate.set()
        assert {answer.result().status_code for answer in answers} == {200}
        assert http.post("/compact", json={"text": "one more"}).status_code == 200


def test_15_mb_bodies_go_one_by_one_while_all_else_goes_on(gate):
    plain, packed = (
        json.dumps({"text": f"{word * 1000}\n" * 5000}).encode() for word in ("one", "two")
    )
    with (
        vendor.upstreams() as upstreams,
        service(**upstreams) as http,
        ThreadPoolExecutor(2) as pool,
    ):
        gzipped = {
            "content": gzip.compress(packed, 1),
            "headers": JSON | {"Content-Encoding": "gzip"},
        }
        answers = [
            pool.submit(http.post, "/compact", content=plain, headers=JSON),
            pool.submit(http.post, "/compact", **gzipped),
        ]
        wait_until(lambda: gate.started and len(http.context.compacting_large._jobs) == 2)
        assert http.get("/healthz").status_code == 200
        stream = http.post("/anthropic/v1/messages", json={}, headers={vendor.EVENTS_HEADER: "2"})
        assert stream.content == vendor.EVENT * 2
        assert compact(http)["report"]["applied"]
        assert len(gate.started) == 1
        gate.set()
        assert [answer.result().status_code for answer in answers] == [200, 200]


def test_identical_requests_render_once_even_if_the_first_client_leaves(http, gate):
    with ThreadPoolExecutor(5) as pool:
        with posting(http, TEXT):
            wait_until(lambda: gate.started)
            body = json.dumps({"text": TEXT})
            post = [pool.submit(http.post, "/compact", content=body, headers=JSON) for _ in "12"]
            wait_until(lambda: waiters(http) == 3)
        wait_until(lambda: waiters(http) == 2)
        gate.set()
        assert [answer.result().json()["report"]["pages"] for answer in post] == [1, 1]
    assert gate.started == [TEXT]


def test_different_keys_never_share_a_run(gate):
    with service(api_key="a,b") as http, ThreadPoolExecutor(2) as pool:
        for key in "ab":
            pool.submit(
                http.post, "/compact", json={"text": TEXT}, headers={"X-Snapcompact-Key": key}
            )
        wait_until(lambda: len(gate.started) == 2)
        gate.set()


def test_queued_work_is_dropped_when_its_client_leaves(http, gate):
    with ExitStack() as running:
        for n in range(THREADS):
            running.enter_context(posting(http, f"text {n}"))
        wait_until(lambda: len(gate.started) == THREADS)
        with posting(http, "abandoned"):
            wait_until(lambda: waiters(http) == THREADS + 1)
        wait_until(lambda: len(http.context.compacting._jobs) == THREADS)
    gate.set()
    wait_until(lambda: not http.context.compacting._jobs)
    assert "abandoned" not in gate.started
    assert 'route="/compact",status="499"' in http.get("/metrics").text


def test_unfinished_uploads_are_bounded_and_released():
    def post():
        return http.post("/compact", json={"text": "x " * 400}).status_code

    with service(max_body_bytes=1000) as http:
        with ExitStack() as uploads:
            for _ in range(LARGEST_BODIES_HELD):
                uploads.enter_context(posting(http, "x" * 980, unsent_bytes=1))
            wait_until(lambda: http.context.bodies._held_bytes > 7900)
            assert post() == 503
        wait_until(lambda: post() == 200)


def test_a_stalled_upload_is_given_up(http, monkeypatch):
    monkeypatch.setattr(bodies, "UPLOAD_IDLE_SECONDS", 0.01)
    with posting(http, "text", unsent_bytes=1) as connection:
        assert connection.makefile("rb").read().startswith(b"HTTP/1.1 408")
    wait_until(lambda: not http.context.bodies._held_bytes)


def test_an_answer_that_is_not_read_counts_as_held(http):
    text = filler(0, 3_000_000)  # Its pages are more than the kernel will buffer.
    with posting(http, text):
        wait_until(lambda: http.context.bodies._held_bytes > 2 * len(text))
        assert http.get("/healthz").is_success
        assert http.context.bodies._held_bytes > 2 * len(text)
    wait_until(lambda: not http.context.bodies._held_bytes)


def test_running_out_of_memory_is_a_503(http, monkeypatch):
    monkeypatch.setattr(Compactor, "blocks", lambda *_: bytes(2**60))
    assert "memory" in refusal(http.post("/compact", json={"text": TEXT}), 503)["detail"]


def test_a_bug_is_a_500_that_quotes_nothing(http, monkeypatch, caplog):
    monkeypatch.setattr(Compactor, "blocks", lambda self, text, options: int(text))
    response = http.post("/compact", json={"text": "SECRET"})
    refusal(response, 500)
    [record] = [record for record in caplog.records if record.levelname == "ERROR"]
    assert record.fields["error"] == "ValueError"
    assert "SECRET" not in response.text + str(vars(record))
