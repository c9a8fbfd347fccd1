"""The model calls that a conversation takes under each way of handling its history."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate, takewhile

from snapcompact.compaction import Compaction
from snapcompact.compaction.cost import Cost
from snapcompact.compaction.entries import measure, preamble_cost
from snapcompact.compaction.report import Segment
from snapcompact.compaction.rounds import Rounds
from snapcompact.compaction.tails import choose_tail
from snapcompact.compaction.target import Target
from snapcompact.formats import Json

SUMMARY_TOKENS = 3000


@dataclass(frozen=True)
class Call:
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    # The share of the history so far that the model sees word for word, as text or on a page.
    in_view: float = 1
    # What a compaction just before this call adds to it.
    is_compacted: bool = False
    new_page_tokens: int = 0
    summarising: "Call | None" = None


class Conversation:
    """A request's history, measured as compaction measures it."""

    def __init__(self, body: Json, target: Target) -> None:
        adapter = target.adapter
        self.body, self.target = body, target
        self.messages = adapter.history(body)
        self.entries = [
            measure(target, index + 1, message, adapter.read(message, index))
            for index, message in enumerate(self.messages)
        ]
        self.preamble = preamble_cost(target, body)[1]
        self.rounds = Rounds(
            self.entries, system_needs_assistant_next=adapter.system_needs_assistant_next
        )
        # How many turns the history had at each call. Nothing is sent after a closing answer.
        self.ends = [
            end
            for end in self.rounds.request_ends
            if end and self.entries[end - 1].turn.role != "assistant"
        ]
        self._sums = list(accumulate((entry.cost for entry in self.entries), initial=Cost()))

    def cost(self, start: int, stop: int) -> Cost:
        return self._sums[stop] - self._sums[start]

    def answer_tokens(self, end: int) -> int:
        stop = end
        while stop < len(self.entries) and self.entries[stop].turn.role == "assistant":
            stop += 1
        return self.cost(end, stop).tokens


def as_text(talk: Conversation) -> Iterator[Call]:
    cached = 0
    for end in talk.ends:
        tokens = talk.preamble.tokens + talk.cost(0, end).tokens
        yield Call(tokens, cached, talk.answer_tokens(end))
        cached = tokens


def with_summaries(talk: Conversation) -> Iterator[Call]:
    """At the same budget and with the same tail as pages, so that only the method differs."""
    room, starts = talk.target.limits - talk.preamble, talk.rounds.starts
    start = cached = 0

    def tokens(end: int) -> int:
        return talk.preamble.tokens + SUMMARY_TOKENS * bool(start) + talk.cost(start, end).tokens

    for end in talk.ends:
        summarising = None
        if tokens(end) > talk.target.limits.tokens:
            cuts = starts[bisect_right(starts, start) : bisect_left(starts, end)]
            cut = choose_tail(talk.target, talk.entries, [start, *cuts, end], room, is_first=False)
            if cut > start:
                summarising = Call(max(cached, tokens(cut)), cached, SUMMARY_TOKENS)
                start, cached = cut, talk.preamble.tokens
        yield Call(
            tokens(end),
            cached,
            talk.answer_tokens(end),
            talk.cost(start, end).tokens / talk.cost(0, end).tokens,
            is_compacted=bool(summarising),
            summarising=summarising,
        )
        cached = tokens(end)


def with_pages(talk: Conversation, compact: Callable[[Json], Compaction]) -> Iterator[Call]:
    """Between cuts a request only grows, so compaction is asked only when a limit is near."""
    size, previous_end, cached, hidden = talk.preamble, 0, 0, 0
    target = talk.target
    archive: list[Segment] = []
    pages_read: set[int] = set()
    originals = {entry.key for entry in talk.entries}

    for end in talk.ends:
        size += talk.cost(previous_end, end)
        is_compacted, new_page_tokens = False, 0
        if not size.fits(target.aim(size)):
            result = compact(talk.body | {target.adapter.history_key: talk.messages[:end]})
            report, segments = result.report, result.segments
            is_compacted = report.tokens_after != size.tokens
            if is_compacted:
                # A cache entry is found only where an earlier request marked one.
                is_intact = segments[: len(archive)] == archive
                cached = sum(s.tokens for s in (archive if is_intact else segments[:1]))
                cached = max(cached, talk.preamble.tokens) if previous_end else 0
                archive = _through_archive(segments, originals)
            pages = {page for turn in report.turns for page in turn.pages}
            new_page_tokens = report.image_tokens * len(pages - pages_read) // max(len(pages), 1)
            pages_read.update(pages)
            hidden = sum(turn.tokens for turn in report.turns if turn.fate == "omitted")
            size = result.cost
            while size.tokens > target.limits.tokens and (raised := target.raised()):
                target = raised
        yield Call(
            size.tokens,
            cached,
            talk.answer_tokens(end),
            1 - hidden / talk.cost(0, end).tokens,
            is_compacted=is_compacted,
            new_page_tokens=new_page_tokens,
        )
        previous_end, cached = end, size.tokens


def _through_archive(segments: list[Segment], originals: set[str]) -> list[Segment]:
    """The preamble, any system messages, and the sealed volumes that follow them."""
    leading = 1 + len(list(takewhile(lambda segment: segment.key in originals, segments[1:])))
    sealed = list(takewhile(lambda segment: segment.key not in originals, segments[leading:]))
    return segments[: leading + len(sealed)] if sealed else segments[:1]
