"""Archives outlive the process, and compaction outlives the store."""

import base64
import json
import subprocess
import sys
from pathlib import Path

import pytest

import snapcompact
from snapcompact.compaction import Compactor, Options, OverBudgetError
from snapcompact.errors import NotFoundError, StoreError
from snapcompact.settings import Settings
from snapcompact.store import open_store
from tests.compaction.talk import TASK, compact, loop, pages_in, request, rounds, say, user_text
from tests.support import rules
from tests.support.histories import filler
from tests.support.servers import RedisServer, free_port

FORMAT_1 = Path(__file__).with_name("archive_format_1.json")


class Watched:
    """A real store that lists what is written, and can fail some kinds of record."""

    def __init__(self, store, *, broken=(), writes=None):
        self.store, self.broken, self.writes, self.written = store, broken, writes, []

    def __getattr__(self, name):
        def call(kind, given):
            if kind in self.broken:
                raise StoreError("broken")
            return getattr(self.store, name)(kind, given)

        return call

    def add(self, kind, records):
        stored = {}
        for key, data in records.items():
            if kind in self.broken or len(self.written) == self.writes:
                raise StoreError("full")
            stored |= self.store.add(kind, {key: data})
            self.written.append((kind, key))
        return stored


def compactor(store):
    return Compactor(store, Settings())


def test_source_lost_on_restart():
    archive = compact(loop(12)).archive
    script = f"import snapcompact; print(snapcompact.open_archive({archive!r}).turn(1).text)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == TASK


def test_an_archive_and_a_request_written_in_format_1_still_open(store):
    saved = json.loads(FORMAT_1.read_text())
    store.add("source", {key: base64.b64decode(data) for key, data in saved["records"].items()})
    archive = snapcompact.open_archive(saved["archive"])
    assert archive.turn(1).text == "Count the lighthouses."
    assert archive.search("lighthouse 41 ").matches[0].turn == 3
    assert archive.page(1).startswith(b"\x89PNG")
    assert compact(saved["request"], style="dense", ink="black").report.turns[2].fate == "drawn"
    assert compact(saved["request"], model="deepseek-chat").request["messages"][
        2
    ] == archive.message(3)


def test_the_first_copy_of_a_page_wins_and_an_evicted_one_is_drawn_again(store):
    result = compact(loop(12))
    archive, key = snapcompact.open_archive(result.archive), f"{result.archive}.0"
    png = archive.page(1)
    store.delete("page", [key])
    assert archive.page(1) == png
    store.delete("page", [key])
    store.add("page", {key: png + b"from another machine"})
    assert base64.b64decode(pages_in("anthropic", compact(loop(12)).request)[0]).endswith(
        b"machine"
    )


def test_deleting_removes_every_source_and_page(store):
    watched, history = Watched(store), [say("anthropic", TASK), *rounds(1, chars=60_000, first=99)]
    for step, model in enumerate(["claude-fable-5", "claude-fable-5", "claude-opus-4-8"]):
        options = Options(model=model, budget_tokens=15_000)
        result = compactor(watched).compact(request(history), options)
        history = [*result.request["messages"], *rounds(20, first=20 * step)]
    assert len(watched.written) > 10
    compactor(store).archive(result.archive).delete()
    assert [key for kind, key in watched.written if store.touch(kind, [key])[0]] == []
    with pytest.raises(NotFoundError):
        compactor(store).archive(result.archive)


def test_parallel_results_drawn_in_place_store_their_message_once(store):
    steps = rounds(6, chars=20_000)
    call, answer = (
        {**each[0], "content": [m["content"][0] for m in each]}
        for each in (steps[::2], steps[1::2])
    )
    watched, body = Watched(store), request([say("anthropic", TASK), call, answer])
    result = compactor(watched).compact(body, Options(budget_tokens=25_000))
    assert result.report.pages == 6
    assert sum(key.endswith(".turns") for _, key in watched.written) == 1
    assert compactor(store).archive(result.archive).message(3) == answer


def test_use_renews_every_source_and_replicas_agree(tmp_path):
    with RedisServer(tmp_path) as server:
        settings, redis = Settings(redis_url=server.url), server.client()
        shared, options = Compactor(open_store(settings), settings), Options(budget_tokens=9000)
        result = shared.compact(loop(30), options)
        assert result.request == compact(loop(30), budget_tokens=9000).request
        sources = [key for key in redis.scan_iter() if key.endswith(b".turns")]
        assert len(sources) > 1
        for use in (
            lambda: shared.archive(result.archive),
            lambda: shared.compact(result.request, options),
            lambda: shared.compact(loop(30), options),
        ):
            for key in sources:
                redis.expire(key, 100)
            use()
            assert min(map(redis.ttl, sources)) > 100


def test_another_tenant_cannot_open_an_archive_that_this_process_knows(store):
    archive = compact(loop(12)).archive
    snapcompact.open_archive(archive)
    with pytest.raises(NotFoundError):
        compactor(store.scoped("other")).archive(archive)


def test_with_only_the_page_cache_lost_compaction_goes_on(store):
    result = compactor(Watched(store, broken=["page"])).compact(loop(12), Options())
    assert result.report.warnings == ["the page cache is unavailable, so pages were drawn afresh"]
    assert (result.request, result.archive) == (
        compact(loop(12)).request,
        compact(loop(12)).archive,
    )


def test_without_a_store_nothing_is_promised_or_dropped():
    settings = Settings(redis_url=f"redis://127.0.0.1:{free_port()}")
    down = Compactor(open_store(settings), settings)
    result = down.compact(loop(30), Options(budget_tokens=20_000, recall_tool=True))
    assert rules.violations("anthropic", result.request) == []
    assert (result.archive, result.recall_tool, result.report.omitted) == (None, None, [])
    assert "the source was not stored" in result.report.warnings[0]
    assert "recall" not in user_text(result.request)
    with pytest.raises(OverBudgetError, match="the store is unavailable"):
        down.compact(loop(60), Options(budget_tokens=5000))

    rendering = down.blocks(filler(1, 20_000), Options(recall_tool=True))
    assert (rendering.archive, len(rendering.pages)) == (None, 1)
    assert "recall" not in str(rendering.blocks[0])


@pytest.mark.parametrize("writes", [1, 2, 3])
def test_a_write_cut_short_leaves_no_half_written_archive(store, writes):
    watched, options = Watched(store, writes=writes), Options(budget_tokens=12_000)
    assert compactor(watched).compact(loop(30), options).archive is None
    for _, key in watched.written:
        if "." not in key:
            assert compactor(store).archive(key).summary().is_complete
    assert compactor(store).archive(compact(loop(30), budget_tokens=12_000).archive).turn(3).text


def test_a_harness_carries_on_after_its_archive_has_expired():
    first = compact(loop(20), budget_tokens=9000)
    snapcompact.open_archive(first.archive).delete()
    grown = request([*first.request["messages"], *rounds(20, first=20)])
    result = compact(grown, budget_tokens=9000)
    assert "expired or was deleted" in result.report.warnings[0]
    assert not snapcompact.open_archive(result.archive).summary().is_complete
    assert TASK in user_text(result.request)
