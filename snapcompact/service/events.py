"""The log of recent compactions: figures and archive ids, never content."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, Self

from pydantic import TypeAdapter, ValidationError

from snapcompact.compaction import Report
from snapcompact.sidecar.answers import Usage
from snapcompact.store import Store

Via = Literal["compact", "proxy"]


@dataclass(frozen=True, kw_only=True)
class Event:
    via: Via
    applied: bool
    model: str
    api: str
    archive: str | None
    pages: int
    tokens_before: int
    tokens_after: int
    usage: Usage | None = None
    unix_time: float = field(default_factory=time.time)
    version: Literal[1] = 1

    @classmethod
    def of(cls, report: Report, *, via: Via, archive: str | None, usage: Usage | None) -> Self:
        return cls(
            via=via,
            applied=report.applied,
            model=report.model[:100].encode(errors="replace").decode(),
            api=report.api,
            archive=archive,
            pages=report.pages,
            tokens_before=report.tokens_before,
            tokens_after=report.tokens_after,
            usage=usage,
        )


_CODEC = TypeAdapter(Event)


def write_event(store: Store, event: Event) -> None:
    store.log_event(_CODEC.dump_json(event))


def read_events(store: Store) -> list[Event]:
    """Newest first. A damaged entry is skipped."""
    events = []
    for entry in store.recent_events():
        with suppress(ValidationError):
            events.append(_CODEC.validate_json(entry))
    return events
