"""`snapcompact serve` as a real process."""

import json
import socket
import subprocess
from contextlib import suppress

import httpx2
import pytest

from snapcompact.cli.serve import serve
from snapcompact.errors import InvalidInputError
from tests.service.samples import HASH, TEXT
from tests.support.servers import HOST, serve_process, wait_until


@pytest.mark.parametrize("key", ["", " , "])
def test_other_addresses_need_a_key(monkeypatch, key):
    monkeypatch.setenv("SNAPCOMPACT_API_KEY", key)
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: pytest.fail("it started"))
    with pytest.raises(InvalidInputError, match="SNAPCOMPACT_API_KEY"):
        serve(host="0.0.0.0")


def test_a_bad_upstream_is_named(monkeypatch):
    monkeypatch.setenv("SNAPCOMPACT_UPSTREAM_OPENAI", "localhost:1")
    monkeypatch.setattr("uvicorn.run", lambda *_, **__: pytest.fail("it started"))
    with pytest.raises(InvalidInputError, match="SNAPCOMPACT_UPSTREAM_OPENAI"):
        serve()


def test_a_port_in_use_is_named():
    with socket.create_server((HOST, 0)) as taken, pytest.raises(InvalidInputError, match="in use"):
        serve(port=taken.getsockname()[1])


def test_two_workers_sum_their_metrics_log_no_secret_and_drain_on_sigterm():
    key = {"X-Snapcompact-Key": "our-key", "Connection": "close"}
    server = serve_process("--workers", 2, api_key="our-key", stderr=subprocess.PIPE)
    with server as (url, process), httpx2.Client(base_url=url, headers=key, timeout=60) as http:
        archive = http.post("/compact", json={"text": TEXT}).json()["archive"]
        lines, searches, workers = [], 0, set()
        while len(workers) < 2:
            assert http.get(f"/archives/{archive}/search?q={HASH}").json()["matches"]
            searches += 1
            while "/search" not in (line := process.stderr.readline().decode()):
                lines.append(line)
            lines.append(line)
            workers.add(json.loads(line)["pid"])
        expected = f'search",status="200"}} {searches}.0'
        assert all(expected in http.get("/metrics").text for _ in range(5))

        def refuses_connections():
            with suppress(httpx2.TransportError):
                return not httpx2.get(f"{url}/healthz", timeout=0.5)
            return True

        def body_sent_across_sigterm():
            yield b'{"text": '
            assert http.get("/healthz").is_success
            process.terminate()
            wait_until(refuses_connections)
            yield json.dumps(TEXT).encode() + b"}"

        headers = {"Content-Type": "application/json"}
        answer = http.post("/compact", content=body_sent_across_sigterm(), headers=headers)
        assert answer.json()["archive"] == archive
        assert process.wait() == 0
        lines += process.stderr.read().decode().splitlines()

    assert {json.loads(line)["message"] for line in lines} == {"serving", "request", "compacted"}
    assert not any(secret in line for line in lines for secret in (HASH, archive, "our-key"))
