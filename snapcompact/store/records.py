"""What both backends share: how a record is named, and the envelope that it is stored in.

8 bytes   XXH3 of the version and the payload, seeded with the record's name
1 byte    format version
the payload
"""

from copy import copy
from typing import Self
from urllib.parse import quote

import xxhash

from snapcompact.errors import StoreError
from snapcompact.store.base import Kind, Store

FORMAT_VERSION = 1
HEADER_BYTES = 9
MAX_EVENTS = 500


class RecordStore(Store):
    def __init__(self, *, ttl_seconds: int, max_bytes: int) -> None:
        self._ttl_seconds = ttl_seconds
        self._max_bytes = max_bytes
        self._tenant = ""

    def scoped(self, tenant: str) -> Self:
        view = copy(self)
        view._tenant = quote(tenant, safe="")
        return view

    def _name(self, kind: Kind, key: str) -> str:
        return f"snapcompact:{self._tenant}:{kind}:{key}"

    def _check_room(self, kind: Kind, size_bytes: int) -> None:
        # Pages that do not fit are simply evicted. A source must never be lost that quietly.
        if kind == "source" and size_bytes > self._max_bytes:
            raise StoreError(
                f"{size_bytes:,} bytes of source do not fit in a store of {self._max_bytes:,}; "
                "raise SNAPCOMPACT_MAX_STORE_BYTES"
            )


def seal(name: str, payload: bytes) -> bytes:
    version = bytes([FORMAT_VERSION])
    return b"".join((_checksum(name, version, payload), version, payload))


def unseal(name: str, record: bytes | None) -> bytes | None:
    """The payload, or None if the record is absent, damaged or another name's."""
    if record is None:
        return None
    version, payload = record[8:HEADER_BYTES], record[HEADER_BYTES:]
    if record[:8] != _checksum(name, version, payload):
        return None
    if version[0] > FORMAT_VERSION:
        raise StoreError("the store holds records of a later release; upgrade snapcompact")
    return payload


def _checksum(name: str, version: bytes, payload: bytes) -> bytes:
    digest = xxhash.xxh3_64(version, seed=xxhash.xxh3_64_intdigest(name.encode()))
    digest.update(payload)
    return digest.digest()
