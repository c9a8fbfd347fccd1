"""Content hashes, and bounded memory of what was worked out from them."""

import hashlib
from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")

KEY_CHARS = 24


def key_of(content: bytes | str) -> str:
    data = content.encode(errors="surrogatepass") if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:KEY_CHARS]


class Memo(Generic[Value]):
    """Keeps what was used lately, in two generations of `capacity` each.

    Values are pure functions of their keys, so threads need no lock: a race only repeats work.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self.clear()

    def clear(self) -> None:
        self._young: dict[Hashable, tuple[Value, int]] = {}
        self._old: dict[Hashable, tuple[Value, int]] = {}
        self._weight = 0

    def get(self, key: Hashable) -> Value | None:
        found = self._young.get(key)
        if found is None and (found := self._old.get(key)):
            self.put(key, *found)
        return found[0] if found else None

    def put(self, key: Hashable, value: Value, weight: int = 1) -> Value:
        if self._weight >= self._capacity:
            self._old, self._young, self._weight = self._young, {}, 0
        self._young[key] = value, weight
        self._weight += weight
        return value
