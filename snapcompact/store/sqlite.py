"""The embedded store: one private SQLite file, which several processes may share."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from snapcompact.errors import StoreError
from snapcompact.store.base import Kind
from snapcompact.store.records import HEADER_BYTES, MAX_EVENTS, RecordStore, seal, unseal

FILE_NAME = "store.sqlite3"
LOCK_TIMEOUT_SECONDS = 10

# Bodies have a table of their own because SQLite rewrites a whole row to renew its expiry.
SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS records (
    id INTEGER PRIMARY KEY, name TEXT UNIQUE, kind TEXT, size INTEGER, expires_at REAL);
CREATE TABLE IF NOT EXISTS bodies (id INTEGER PRIMARY KEY, body BLOB);
CREATE TABLE IF NOT EXISTS events (
    id INTEGER PRIMARY KEY, tenant TEXT, body BLOB, expires_at REAL);
CREATE TABLE IF NOT EXISTS usage AS SELECT 0 AS size;
CREATE INDEX IF NOT EXISTS records_by_age ON records (kind, expires_at);
CREATE INDEX IF NOT EXISTS events_by_tenant ON events (tenant);
CREATE INDEX IF NOT EXISTS events_by_age ON events (expires_at);
CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON records BEGIN
    UPDATE usage SET size = size + new.size;
END;
CREATE TRIGGER IF NOT EXISTS removed AFTER DELETE ON records BEGIN
    UPDATE usage SET size = size - old.size;
    DELETE FROM bodies WHERE id = old.id;
END;
PRAGMA user_version = 1;
COMMIT;
"""


class Database:
    """One lazy connection, used by one thread at a time."""

    def __init__(self, directory: Path | None) -> None:
        self._directory = directory and directory.expanduser()
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                self._connection = self._connection or self._connect()
                yield self._connection
            except (sqlite3.Error, OSError) as error:
                cause = error.strerror if isinstance(error, OSError) else error
                raise StoreError(
                    f"cannot use the store in {self._directory or 'memory'}: {cause}; "
                    "free some space or set SNAPCOMPACT_DATA_DIR to another folder"
                ) from error

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, which starts by erasing whatever has expired."""
        with self.reading() as db, db:
            db.execute("BEGIN IMMEDIATE")
            now = (time.time(),)
            db.execute(
                "DELETE FROM records WHERE kind IN ('page', 'source') AND expires_at <= ?", now
            )
            db.execute("DELETE FROM events WHERE expires_at <= ?", now)
            yield db

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def _connect(self) -> sqlite3.Connection:
        path = _private_file(self._directory) if self._directory else ":memory:"
        db = sqlite3.connect(
            path, timeout=LOCK_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            db.executescript(
                "PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL;"
                "PRAGMA journal_size_limit = 33554432;"
            )
            if db.execute("PRAGMA user_version").fetchone()[0] == 0:
                _create(db)
        except sqlite3.Error:
            db.close()
            raise
        return db


def _private_file(directory: Path) -> Path:
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    # SQLite gives its side files the mode of this one.
    with suppress(FileExistsError):
        (directory / FILE_NAME).touch(mode=0o600, exist_ok=False)
    return directory / FILE_NAME


def _create(db: sqlite3.Connection) -> None:
    # Entering WAL mode does not wait for locks, and several workers may start at once.
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while True:
        try:
            db.executescript(
                "PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;"
            )
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    db.executescript(SCHEMA)


class SqliteStore(RecordStore):
    """Without a directory it lives in memory until it is closed."""

    def __init__(self, directory: Path | None, *, ttl_seconds: int, max_bytes: int) -> None:
        super().__init__(ttl_seconds=ttl_seconds, max_bytes=max_bytes)
        self._database = Database(directory)

    def get(self, kind: Kind, keys: Sequence[str]) -> list[bytes | None]:
        names = [self._name(kind, key) for key in keys]
        with self._database.reading() as db:
            payloads = [_read(db, name) for name in names]
        self._renew([name for name, data in zip(names, payloads, strict=True) if data is not None])
        return payloads

    def touch(self, kind: Kind, keys: Sequence[str]) -> list[bool]:
        names = [self._name(kind, key) for key in keys]
        query, now = "SELECT 1 FROM records WHERE name = ? AND expires_at > ?", time.time()
        with self._database.reading() as db:
            found = [bool(db.execute(query, (name, now)).fetchall()) for name in names]
        self._renew(names)
        return found

    def add(self, kind: Kind, records: Mapping[str, bytes]) -> dict[str, bytes]:
        self._check_room(kind, sum(len(payload) + HEADER_BYTES for payload in records.values()))
        kept = {}
        with self._database.writing() as db:
            expires_at = time.time() + self._ttl_seconds
            for key, payload in records.items():
                name = self._name(kind, key)
                first = _read(db, name)
                kept[key] = payload if first is None else first
                if first is None:
                    record = seal(name, payload)
                    # It may have expired since the transaction began.
                    db.execute("DELETE FROM records WHERE name = ?", (name,))
                    row = db.execute(
                        "INSERT INTO records VALUES (NULL, ?, ?, ?, ?)",
                        (name, kind, len(record), expires_at),
                    )
                    db.execute("INSERT INTO bodies VALUES (?, ?)", (row.lastrowid, record))
                else:
                    db.execute(
                        "UPDATE records SET expires_at = ? WHERE name = ?", (expires_at, name)
                    )
            self._evict(db)
        return kept

    def delete(self, kind: Kind, keys: Sequence[str]) -> None:
        with self._database.writing() as db:
            names = [(self._name(kind, key),) for key in keys]
            db.executemany("DELETE FROM records WHERE name = ?", names)
        with self._database.reading() as db:
            # Otherwise the write-ahead log would still hold the deleted text.
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def log_event(self, event: bytes) -> None:
        with self._database.writing() as db:
            row = (self._tenant, event, time.time() + self._ttl_seconds)
            db.execute("INSERT INTO events VALUES (NULL, ?, ?, ?)", row)
            db.execute(
                "DELETE FROM events WHERE id IN "
                "(SELECT id FROM events WHERE tenant = ? ORDER BY id DESC LIMIT -1 OFFSET ?)",
                (self._tenant, MAX_EVENTS),
            )

    def recent_events(self) -> list[bytes]:
        query = "SELECT body FROM events WHERE tenant = ? AND expires_at > ? ORDER BY id DESC"
        with self._database.reading() as db:
            return [body for (body,) in db.execute(query, (self._tenant, time.time()))]

    def close(self) -> None:
        self._database.close()

    def _renew(self, names: Sequence[str]) -> None:
        # A full disk must not stop reads.
        with suppress(StoreError), self._database.writing() as db:
            expires_at = time.time() + self._ttl_seconds
            rows = [(expires_at, name) for name in names]
            db.executemany("UPDATE records SET expires_at = ? WHERE name = ?", rows)

    def _evict(self, db: sqlite3.Connection) -> None:
        # 'page' sorts before 'source'.
        oldest = "SELECT id FROM records ORDER BY kind, expires_at LIMIT 1"
        while db.execute("SELECT size FROM usage").fetchone()[0] > self._max_bytes:
            if not db.execute(f"DELETE FROM records WHERE id = ({oldest})").rowcount:
                break


def _read(db: sqlite3.Connection, name: str) -> bytes | None:
    """Also removes a damaged record, so that a good copy can take its place."""
    query = """SELECT id, CAST(body AS BLOB) FROM records LEFT JOIN bodies USING (id)
               WHERE name = ? AND expires_at > ?"""
    for row_id, record in db.execute(query, (name, time.time())).fetchall():
        if (payload := unseal(name, record)) is not None:
            return payload
        db.execute("DELETE FROM records WHERE id = ?", (row_id,))
    return None
