import os
import resource
import stat
import subprocess
import sys
from contextlib import contextmanager

import pytest

from snapcompact.errors import StoreError
from snapcompact.settings import Settings
from snapcompact.store import open_store
from snapcompact.store.records import unseal
from snapcompact.store.sqlite import FILE_NAME

PREAMBLE = """
import os, pathlib, sys
from snapcompact.store.sqlite import SqliteStore
store = SqliteStore(pathlib.Path(os.environ["SNAPCOMPACT_DATA_DIR"]), ttl_seconds=999,
                    max_bytes=10**9)
"""


def python(script):
    command = [sys.executable, "-c", PREAMBLE + script]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


@contextmanager
def disk_full_at(size_bytes):
    """The kernel refuses to write past this offset in any file. It needs no root, unlike tmpfs."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture
def store():
    return open_store(Settings())


def test_files_are_private(store):
    store.add("source", {"k": b"x"})
    folder = Settings().data_dir
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in folder.iterdir()} == {0o600}


def test_deleted_text_leaves_the_files(store):
    store.add("source", {"k": b"a secret " * 9999, "other": b"x"})
    store.delete("source", ["k"])
    assert not any(b"a secret" in file.read_bytes() for file in Settings().data_dir.iterdir())


def test_a_record_of_format_1_opens():
    assert unseal("snapcompact::source:k", bytes.fromhex("94639b980c0572990174657874")) == b"text"


def test_a_corrupt_record_is_missing_and_can_be_replaced(store):
    store.add("source", {"bad": b"original text", "good": b"x"})
    store.close()
    file = Settings().data_dir / FILE_NAME
    file.write_bytes(file.read_bytes().replace(b"original text", b"original test"))
    assert store.get("source", ["bad", "good"]) == [None, b"x"]
    assert store.touch("source", ["bad"]) == [False]
    store.add("source", {"bad": b"original text"})
    assert store.get("source", ["bad"]) == [b"original text"]


def test_a_ruined_file_names_the_remedy(store):
    Settings().data_dir.mkdir()
    (Settings().data_dir / FILE_NAME).write_bytes(b"not a database" * 99)
    with pytest.raises(StoreError, match=r"not a database.*SNAPCOMPACT_DATA_DIR"):
        store.get("source", ["k"])


def test_a_full_disk_refuses_whole_writes_and_still_reads(store):
    store.add("source", {"old": b"x"})
    with disk_full_at(1):
        with pytest.raises(StoreError, match="free some space"):
            store.add("source", {"small": b"x", "large": os.urandom(10**6)})
        assert store.get("source", ["old", "small", "large"]) == [b"x", None, None]
    assert store.add("source", {"small": b"y"}) == {"small": b"y"}


def test_kill_9_during_a_write_leaves_none_of_it(store):
    writer = python("""
class Stalling(dict):
    def items(self):
        yield from super().items()
        print(flush=True)
        sys.stdin.read()
store.add("source", {"before": b"x"})
store.add("source", Stalling(part=bytes(16_000_000), index=b"x"))
""")
    with writer:
        writer.stdout.readline()
        assert (Settings().data_dir / f"{FILE_NAME}-wal").stat().st_size > 4_000_000
        writer.kill()
    assert store.get("source", ["before", "part", "index"]) == [b"x", None, None]
    assert store.add("source", {"part": b"y"}) == {"part": b"y"}


def test_processes_that_start_together_agree_on_every_record():
    script = """
print(flush=True)
sys.stdin.read()
print([store.add("page", {str(n): os.urandom(8)}) for n in range(50)])
"""
    writers = [python(script) for _ in range(3)]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert len({writer.stdout.read() for writer in writers}) == 1
    assert [writer.wait() for writer in writers] == [0, 0, 0]
