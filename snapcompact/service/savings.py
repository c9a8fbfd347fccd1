"""What compaction saved at list prices, counted so as not to flatter it.

An uncompacted history only grows, so a vendor's prompt cache would have served it cheaply. It is
therefore priced as a cache read, even on the turn when our rewrite pays for a cache write. That
turn usually shows a loss, which the following turns have to earn back.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from snapcompact.models.prices import price
from snapcompact.service.events import Event
from snapcompact.sidecar.answers import Usage


@dataclass(frozen=True, kw_only=True)
class PricedEvent:
    event: Event
    new_prefix: bool
    cost_before_usd: float | None
    cost_after_usd: float | None


@dataclass(frozen=True, kw_only=True)
class Quote:
    """The input of one call, in US dollars."""

    uncached: float
    cache_write: float
    cache_read: float


def quote(model: str, tokens: int) -> Quote | None:
    uncached = price(model, input_tokens=tokens)
    write = price(model, input_tokens=0, cache_write_tokens=tokens)
    read = price(model, input_tokens=0, cache_read_tokens=tokens)
    if uncached is None or write is None or read is None:
        return None
    return Quote(uncached=uncached, cache_write=write, cache_read=read)


def price_events(events: Sequence[Event]) -> list[PricedEvent]:
    """Takes and returns the newest first."""
    priced, prefixes = [], set()
    for event in reversed(events):
        prefix = event.model, event.archive, event.pages
        new_prefix = prefix not in prefixes
        prefixes.add(prefix)
        after = event.usage or _assumed_usage(event, new_prefix=new_prefix)
        before = _usage_without_us(event, after, new_prefix=new_prefix)
        priced.append(
            PricedEvent(
                event=event,
                new_prefix=new_prefix,
                cost_before_usd=price(event.model, **asdict(before)),
                cost_after_usd=price(event.model, **asdict(after)),
            )
        )
    return priced[::-1]


def _assumed_usage(event: Event, *, new_prefix: bool) -> Usage:
    if new_prefix:
        return Usage(cache_write_tokens=event.tokens_after)
    return Usage(cache_read_tokens=event.tokens_after)


def _usage_without_us(event: Event, after: Usage, *, new_prefix: bool) -> Usage:
    removed = max(event.tokens_before - event.tokens_after, 0)
    cached = after.cache_read_tokens + after.cache_write_tokens
    # Anthropic caches only when asked to; the others do so unasked.
    if event.api == "anthropic" and not cached:
        return replace(after, input_tokens=after.input_tokens + removed)
    if new_prefix:
        whole = after.input_tokens + cached + removed
        return Usage(cache_read_tokens=whole, output_tokens=after.output_tokens)
    return replace(after, cache_read_tokens=after.cache_read_tokens + removed)
