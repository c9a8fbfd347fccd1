"""What holds for every backend, on real servers."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from snapcompact.errors import StoreError
from snapcompact.settings import Settings
from snapcompact.store import open_store, records
from tests.support.servers import RedisServer, redis_cluster

KB = 1000


@pytest.fixture(scope="module", params=["sqlite", "redis", "cluster"])
def nodes(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("redis")
    if request.param == "sqlite":
        yield []
    elif request.param == "redis":
        with RedisServer(directory) as server:
            yield [server]
    else:
        with redis_cluster(directory) as servers:
            yield servers


@pytest.fixture
def make_store(nodes):
    for node in nodes:
        node.client().flushall()
    return lambda **options: open_store(
        Settings(redis_url=nodes[0].url if nodes else None, **options)
    )


def test_records_come_back_exactly_until_deleted(make_store, nodes):
    store = make_store()
    written = {f"key/{n}": bytes(range(n)) for n in range(50)}
    assert store.add("source", written) == written
    assert all(node.client().dbsize() for node in nodes)
    store.close()
    assert store.get("source", [*written, "absent"]) == [*written.values(), None]
    assert store.touch("page", ["key/1"]) == [False]
    store.delete("source", ["key/1", "absent"])
    assert store.touch("source", ["key/0", "key/1"]) == [True, False]


def test_empty_calls(make_store):
    store = make_store()
    store.delete("page", [])
    assert (store.get("page", []), store.touch("page", []), store.add("page", {})) == ([], [], {})


def test_every_racing_writer_gets_the_first_copy(make_store):
    store = make_store()
    with ThreadPoolExecutor(8) as pool:
        kept = set(pool.map(lambda n: store.add("page", {"k": b"%d" % n})["k"], range(32)))
    assert kept == set(store.get("page", ["k"]))


def test_use_renews_expiry(make_store, nodes, monkeypatch):
    keys = ["read", "touched", "added", "idle"]
    make_store(ttl_seconds=100).add("source", dict.fromkeys(keys, b"x"))
    store = make_store(ttl_seconds=1000)
    store.get("source", ["read"])
    store.touch("source", ["touched"])
    store.add("source", {"added": b"x"})
    if nodes:
        clients = [node.client() for node in nodes]
        ttls = {k.split(b":")[-1]: c.ttl(k) for c in clients for k in c.keys("snapcompact:*")}
        assert [0 < ttls[key.encode()] <= 100 for key in keys] == [False, False, False, True]
        assert min(ttls.values()) > 0
    else:
        later = time.time() + 500
        monkeypatch.setattr(time, "time", lambda: later)
        assert store.get("source", keys) == [b"x", b"x", b"x", None]


def test_pages_are_evicted_before_sources_and_the_least_used_first(make_store):
    store = make_store(max_store_bytes=45 * KB)
    for kind, key in [("source", "a"), ("source", "b"), ("page", "p"), ("page", "q")]:
        store.add(kind, {key: bytes(10 * KB)})
    store.get("page", ["p"])
    store.add("source", {"c": bytes(10 * KB)})
    assert store.touch("page", ["p", "q"]) == [True, False]
    store.touch("source", ["a"])
    store.add("source", {"d": bytes(10 * KB), "e": bytes(10 * KB)})
    assert store.touch("page", ["p"]) == [False]
    assert store.touch("source", list("abcde")) == [True, False, True, True, True]


def test_a_page_never_displaces_a_source(make_store):
    store = make_store(max_store_bytes=15 * KB)
    store.add("source", {"s": bytes(10 * KB)})
    assert store.add("page", {"p": bytes(10 * KB)}) == {"p": bytes(10 * KB)}
    assert store.touch("source", ["s"]) + store.touch("page", ["p"]) == [True, False]


def test_deleting_frees_room(make_store):
    store = make_store(max_store_bytes=25 * KB)
    store.add("source", {"kept": bytes(10 * KB)})
    for key in "abc":
        store.add("source", {key: bytes(10 * KB)})
        store.delete("source", [key])
    assert store.touch("source", ["kept"]) == [True]


def test_a_source_over_the_cap_is_refused_and_evicts_nothing(make_store):
    store = make_store(max_store_bytes=KB)
    store.add("source", {"small": b"x"})
    with pytest.raises(StoreError, match="SNAPCOMPACT_MAX_STORE_BYTES"):
        store.add("source", {"large": bytes(2 * KB)})
    assert store.touch("source", ["small", "large"]) == [True, False]


def test_tenants_share_nothing(make_store):
    ours, theirs = make_store().scoped("a"), make_store().scoped("a:source:b")
    ours.add("source", {"k": b"1", "b:source:k": b"2"})
    ours.log_event(b"event")
    assert (theirs.get("source", ["k"]), theirs.recent_events()) == ([None], [])
    theirs.delete("source", ["k"])
    assert ours.get("source", ["k"]) == [b"1"]


def test_local_commands_see_the_archives_of_the_first_key(make_store):
    make_store(api_key="one, two").add("source", {"k": b"x"})
    seen = [make_store(api_key=key).touch("source", ["k"])[0] for key in ("one", "two", None)]
    assert seen == [True, False, False]


def test_events_are_capped_and_newest_first(make_store):
    store = make_store()
    events = [b"%d" % n for n in range(records.MAX_EVENTS + 3)]
    for event in events:
        store.log_event(event)
    assert store.recent_events() == events[:2:-1]


def test_a_later_format_is_refused_and_left_in_place(make_store, monkeypatch):
    store = make_store()
    with monkeypatch.context() as patch:
        patch.setattr(records, "FORMAT_VERSION", 2)
        store.add("source", {"k": b"x"})
    with pytest.raises(StoreError, match="upgrade"):
        store.get("source", ["k"])
    assert store.touch("source", ["k"]) == [True]
