"""What every store offers: immutable records under content-derived keys."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Literal, Self

# A "page" can be drawn again from its "source", so pages are evicted first.
Kind = Literal["page", "source"]


class Store(ABC):
    """Thread-safe and blocking. Any failure of the backend is raised as `StoreError`."""

    @abstractmethod
    def get(self, kind: Kind, keys: Sequence[str]) -> list[bytes | None]:
        """Read records and renew their expiry. A missing or corrupt record is None."""

    @abstractmethod
    def touch(self, kind: Kind, keys: Sequence[str]) -> list[bool]:
        """Renew expiry without reading; says which records exist."""

    @abstractmethod
    def add(self, kind: Kind, records: Mapping[str, bytes]) -> dict[str, bytes]:
        """Write each record whole, in order. The first copy wins and is what comes back."""

    @abstractmethod
    def delete(self, kind: Kind, keys: Sequence[str]) -> None: ...

    @abstractmethod
    def log_event(self, event: bytes) -> None:
        """Append to a short, capped list of recent activity."""

    @abstractmethod
    def recent_events(self) -> list[bytes]:
        """Newest first."""

    @abstractmethod
    def scoped(self, tenant: str) -> Self:
        """A view of the same backend that shares no record with any other tenant's."""

    @abstractmethod
    def close(self) -> None: ...
