"""Reads and writes archives in a store. Every use renews their expiry."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any

from snapcompact.compaction.drafts import Draft
from snapcompact.compaction.entries import Entry, Picture
from snapcompact.compaction.memo import Memo
from snapcompact.compaction.records import Record, pack_turns, unpack_turns
from snapcompact.errors import StoreError

if TYPE_CHECKING:
    from snapcompact.store import Store

# Records are immutable and hold no text. Whether a store has one is always asked of that store.
RECORDS: Memo[Record] = Memo(400_000)  # weighed in bytes

CACHE_LOST = "the page cache is unavailable, so pages were drawn afresh"


@dataclass(frozen=True)
class Reach:
    """What one id leads to."""

    shown: list[Record]  # oldest first
    retired: list[Record]
    missing: set[str]


class Vault:
    def __init__(self, store: "Store") -> None:
        self.store = store

    def save(self, records: Sequence[Record], drafts: Mapping[str, Draft]) -> None:
        """Oldest first, and each source before its record, so that no id leads to a gap."""
        wanted = {key: record for record in records for key in _source_keys(record)}
        present = self.store.touch("source", list(wanted))
        new = {}
        for (key, record), is_present in zip(wanted.items(), present, strict=True):
            if not is_present:
                new[key] = record.data if key == record.id else _packed(drafts[record.id].entries)
        if new:
            self.store.add("source", new)

    def save_stripped(self, record: Record, entries: Sequence[Entry]) -> bool:
        """Whether these very turns are what is now stored beside the record."""
        key, data = record.stripped_key, _packed(entries)
        stored = self.store.get("source", [key])[0] or self.store.add("source", {key: data})[key]
        return stored == data or unpack_turns(stored).keys() >= {e.number for e in entries}

    def reach(self, *archive_ids: str) -> Reach:
        missing: set[str] = set()
        shown = self._walk(archive_ids, lambda record: record.parents, missing)
        linked = self._walk(archive_ids, lambda r: (*r.retired, *r.parents), missing)
        keys = [key for record in linked for key in (record.id, *_side_keys(record))]
        found = dict(zip(keys, self.store.touch("source", keys), strict=True))
        missing.update(r.id for r in linked if not all(found[key] for key in _source_keys(r)))
        shown_ids = {record.id for record in shown}
        return Reach(
            [record for record in shown if record.id not in missing],
            [r for r in linked if r.id not in shown_ids or r.id in missing],
            missing,
        )

    def messages(self, record: Record) -> dict[int, Any] | None:
        return self._unpacked(record.turns_key)

    def stripped(self, record: Record) -> dict[int, Any]:
        return self._unpacked(record.stripped_key) or {}

    def delete(self, records: Sequence[Record]) -> None:
        """The links go last, oldest first, so that a delete cut short can be run again."""
        pages = [page_key(r.id, index) for r in records for index in range(len(r.page_starts))]
        self.store.delete("page", pages)
        self.store.delete("source", [key for record in records for key in _side_keys(record)])
        self.store.delete("source", [record.id for record in records])

    def first_sent_at(self, prefix_key: str, turn: int) -> int:
        """Remembers the turn at which a rewritten prefix was first handed out."""
        key = f"{prefix_key}.sent"
        try:
            known = self.store.get("page", [key])[0]
            return int(known or self.store.add("page", {key: b"%d" % turn})[key])
        except StoreError:
            return turn

    def _walk(
        self, ids: Iterable[str], links: Callable[[Record], Sequence[str]], missing: set[str]
    ) -> list[Record]:
        """Depth first, each record after those it links to."""
        ordered, seen = [], set()
        pending: list[str | Record] = [*reversed(list(ids))]
        while pending:
            item = pending.pop()
            if isinstance(item, Record):
                ordered.append(item)
            elif item not in seen:
                seen.add(item)
                if record := self._record(item):
                    pending += [record, *reversed(links(record))]
                else:
                    missing.add(item)
        return ordered

    def _record(self, record_id: str) -> Record | None:
        if record := RECORDS.get(record_id):
            return record
        data = self.store.get("source", [record_id])[0]
        return RECORDS.put(record_id, Record.decode(data), len(data)) if data else None

    def _unpacked(self, key: str) -> dict[int, Any] | None:
        data = self.store.get("source", [key])[0]
        return unpack_turns(data) if data else None


def page_key(record_id: str, index: int) -> str:
    return f"{record_id}.{index}"


def fetch_pages(
    pages: Sequence[Picture],
    drafts: Mapping[str, Draft],
    vault: Vault | None,
    warnings: list[str],
    on_page: Callable[[], None] | None = None,
) -> list[bytes]:
    """The PNG of each planned page. The store's copy wins, so that replicas send equal bytes."""
    keys = [page_key(page.record_id, page.index) for page in pages]
    pngs: dict[str, bytes] = {}
    try:
        stored = vault.store.get("page", keys) if vault and keys else []
        pngs = {key: png for key, png in zip(keys, stored, strict=False) if png}
    except StoreError:
        vault = None
        warnings.append(CACHE_LOST)
    drawn: dict[str, bytes] = {}
    absent = (page for key, page in zip(keys, pages, strict=True) if key not in pngs)
    for record_id, group in groupby(absent, lambda page: page.record_id):
        wanted = list(group)
        layout = wanted[0].layout or drafts[record_id].lay_out()
        indexes = [page.index for page in wanted]
        for index, png in zip(indexes, layout.draw(indexes, on_page=on_page), strict=True):
            drawn[page_key(record_id, index)] = png
    try:
        drawn = vault.store.add("page", drawn) if vault and drawn else drawn
    except StoreError:
        warnings.append(CACHE_LOST)
    pngs |= drawn
    return [pngs[key] for key in keys]


def _source_keys(record: Record) -> list[str]:
    return [record.turns_key, record.id] if record.roles else [record.id]


def _side_keys(record: Record) -> list[str]:
    return [record.turns_key, record.stripped_key]


def _packed(entries: Iterable[Entry]) -> bytes:
    return pack_turns((entry.number, entry.data) for entry in entries)
