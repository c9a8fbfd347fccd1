import os
import shutil
import signal
import subprocess
from contextlib import suppress

import pytest

from snapcompact.errors import StoreError
from snapcompact.settings import Settings
from snapcompact.store import open_store
from snapcompact.store import redis as redis_store
from tests.support.needs import program
from tests.support.servers import HOST, RedisServer, free_port, wait_until


def store_at(url):
    return open_store(Settings(redis_url=url))


def once_it_recovers(store, key):
    def read():
        with suppress(StoreError):
            return store.get("source", [key])

    return wait_until(read)[0]


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path, "--appendonly", "yes", "--appendfsync", "always") as server:
        yield server


def test_while_redis_is_down_calls_fail_without_trying_it(server, monkeypatch):
    monkeypatch.setattr(redis_store, "FAIL_FAST_SECONDS", 999)
    store = store_at(server.url)
    store.add("source", {"k": b"x"})
    server.stop()
    with pytest.raises(StoreError, match="SNAPCOMPACT_REDIS_URL"):
        store.get("source", ["k"])
    server.start()
    with pytest.raises(StoreError):
        store.get("source", ["k"])


def test_records_survive_kill_9_and_a_restart(server, monkeypatch):
    monkeypatch.setattr(redis_store, "FAIL_FAST_SECONDS", 0.05)
    store = store_at(server.url)
    store.add("source", {"k": b"x"})
    server.stop()
    with pytest.raises(StoreError):
        store.touch("source", ["k"])
    server.start()
    assert once_it_recovers(store, "k") == b"x"


def test_a_slow_redis_times_out_and_recovers(server, monkeypatch):
    monkeypatch.setattr(redis_store, "FAIL_FAST_SECONDS", 0.05)
    store = store_at(f"{server.url}?socket_timeout=0.5")
    store.add("source", {"k": b"x", "other": b"y"})
    server.process.send_signal(signal.SIGSTOP)
    with pytest.raises(StoreError, match="TimeoutError"):
        store.get("source", ["other"])
    server.process.send_signal(signal.SIGCONT)
    assert once_it_recovers(store, "k") == b"x"


def test_a_full_redis_gives_up_pages_then_refuses_and_still_reads(tmp_path):
    with RedisServer(tmp_path, "--maxmemory", "6mb") as server:
        store = store_at(server.url)
        written = {"page": [], "source": []}
        for kind, keys in written.items():
            with pytest.raises(StoreError, match="out of memory"):
                for key in map(str, range(999)):
                    store.add(kind, {key: os.urandom(100_000)})
                    keys.append(key)
        assert len(written["source"]) > 20
        assert not any(store.touch("page", written["page"]))
        assert all(store.get("source", written["source"]))
        server.client().config_set("maxmemory", "2mb")
        assert all(store.get("source", written["source"]))
        store.delete("source", written["source"])
        assert store.add("source", {"k": b"x"}) == {"k": b"x"}


def test_a_redis_that_cannot_write_to_its_disk_still_reads(tmp_path):
    with RedisServer(tmp_path / "redis", "--save", "3600 1") as server:
        store, client = store_at(server.url), server.client()
        store.add("source", {"k": b"x"})
        shutil.rmtree(server.directory)
        client.bgsave()
        wait_until(lambda: client.info("persistence")["rdb_last_bgsave_status"] == "err")
        with pytest.raises(StoreError):
            store.add("source", {"new": b"y"})
        assert (store.get("source", ["k"]), store.touch("source", ["k"])) == ([b"x"], [True])


def test_a_demoted_redis_still_reads_and_is_dialled_again(server):
    store, client = store_at(server.url), server.client()
    store.add("source", {"k": b"x"})
    client.replicaof(HOST, free_port())
    assert store.get("source", ["k"]) == [b"x"]
    connections = client.info("stats")["total_connections_received"]
    with pytest.raises(StoreError, match="ReadOnlyError"):
        store.add("source", {"new": b"y"})
    client.replicaof("NO", "ONE")
    assert store.add("source", {"new": b"y"}) == {"new": b"y"}
    assert client.info("stats")["total_connections_received"] > connections


@pytest.mark.parametrize("damage", [b"", b"short", b"\x01" * 40])
def test_a_corrupt_record_is_missing_and_can_be_replaced(server, damage):
    store = store_at(server.url)
    server.client().mset({"snapcompact::source:a": damage, "snapcompact::source:b": damage})
    assert store.get("source", ["a"]) == [None]
    store.add("source", {"a": b"x", "b": b"y"})
    assert store.get("source", ["a", "b"]) == [b"x", b"y"]


def test_tls_and_password_urls(tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", f"subjectAltName=IP:{HOST}", "-keyout", key, "-out", certificate]
    subprocess.run([program("openssl"), *request.split(), *names], check=True, capture_output=True)
    options = ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    with RedisServer(tmp_path, *options, "--requirepass", "p@ss", tls=True) as server:
        address, trust = f"{HOST}:{server.port}", f"?ssl_ca_certs={certificate}"
        store = store_at(f"rediss://:p%40ss@{address}{trust}")
        store.add("source", {"k": b"x"})
        assert store.get("source", ["k"]) == [b"x"]
        for url in (f"rediss://:wrong@{address}{trust}", f"rediss://:p%40ss@{address}", "wrong"):
            with pytest.raises(StoreError) as refusal:
                store_at(url).get("source", ["k"])
            assert "wrong" not in str(refusal.value)
