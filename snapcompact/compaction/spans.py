"""Divides the turns before a cut into volumes and runs that stay as they are."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from snapcompact.compaction import tuning
from snapcompact.compaction.entries import Entry
from snapcompact.compaction.rounds import Rounds
from snapcompact.formats.transcript import Prose


class Span(NamedTuple):
    entries: list[Entry]
    stays: bool

    @property
    def kept(self) -> list[Entry]:
        """All of a run that stays. Of a volume, the turns that float out of it."""
        if self.stays:
            return self.entries
        floating = [entry for entry in self.entries if entry.turn.stay == "floating"]
        alike: dict[str, list[int]] = defaultdict(list)
        for entry in floating:
            texts = [part.text for part in entry.turn.parts if isinstance(part, Prose)]
            if len(texts) == len(entry.turn.parts):
                alike[re.sub(r"\d+", "0", "".join(texts))].append(entry.number)
        reminders = (each for each in alike.values() if len(each) >= tuning.REMINDER_REPEATS)
        superseded = {number for numbers in reminders for number in numbers[:-1]}
        return [entry for entry in floating if entry.number not in superseded]


def spans_between(
    entries: Sequence[Entry],
    rounds: Rounds,
    start: int,
    stop: int,
    *,
    has_store: bool,
    min_tokens: int,
    max_tokens: int,
) -> list[Span]:
    """They cover `entries[start:stop]`, but for system messages left over at the end.

    A run before a round that stays becomes a volume only if it has `min_tokens`. Only
    a single round can take a volume past `max_tokens`.
    """
    bounds = [start, *rounds.starts_between(start, stop), stop] if stop > start else []
    fixed = {i for i in range(start, stop) if _must_stay(entries[i], has_store)}
    staying = rounds.staying(bounds, fixed)
    spans: list[Span] = []
    span: list[Entry] = []
    tokens = 0
    sums = [0, *accumulate(entry.source.cost.tokens for entry in entries[start:stop])]
    for first, end in pairwise(bounds):
        turns, size = list(entries[first:end]), sums[end - start] - sums[first - start]
        if first in staying:
            spans += [Span(span, stays=tokens < min_tokens)] if span else []
            span, tokens = [], 0
            # A system message may not come right before the archive's next message.
            while turns and turns[-1].turn.role == "system":
                span.insert(0, turns.pop())
            spans.append(Span(turns, stays=True))
        elif tokens >= tuning.MIN_VOLUME_TOKENS and tokens + size > max_tokens:
            spans.append(Span(span, stays=False))
            span, tokens = turns, size
        else:
            span += turns
            tokens += size
    if any(entry.turn.role != "system" for entry in span):
        spans.append(Span(span, stays=False))
    return spans


def _must_stay(entry: Entry, has_store: bool) -> bool:
    if entry.turn.stay == "anchored":
        return True
    return not has_store and not all(attachment.block for attachment in entry.turn.attachments)
