"""Chooses how much of the newest history stays as it is."""

from collections.abc import Sequence
from itertools import pairwise

from snapcompact.compaction import tuning
from snapcompact.compaction.cost import Cost, total
from snapcompact.compaction.entries import Entry
from snapcompact.compaction.target import Target


def choose_tail(
    target: Target,
    entries: Sequence[Entry],
    cuts: Sequence[int],
    end: int,
    room: Cost,
    is_first: bool,
) -> int:
    """The shortest tail of at least the wanted size, or up to twice that to start at a prompt.

    Where one large round lies across that range, the tail starts after it.
    """
    sizes, size = {}, Cost()
    for start, stop in reversed(list(pairwise([*cuts, end]))):
        size += total(entry.cost for entry in entries[start:stop])
        sizes[start] = size
    wanted = target.options.keep_recent_tokens
    most = room.scaled(tuning.MAX_TAIL_SHARE if wanted is None else tuning.MAX_GIVEN_TAIL_SHARE)
    if wanted is None:
        wanted = min(tuning.TAIL_TOKENS, int(room.tokens * tuning.TAIL_SHARE))
        wanted = min(wanted, int(size.tokens * tuning.FIRST_TAIL_SHARE)) if is_first else wanted
    fitting = [cut for cut, size in sizes.items() if size.fits(most) and size.tokens <= 2 * wanted]
    enough = [cut for cut in fitting if sizes[cut].tokens >= wanted]
    if not enough:
        return fitting[-1] if fitting else cuts[-1]
    # Some vendors tie a step's calls to the thinking before them.
    prompts = [cut for cut in enough if entries[cut].is_prompt]
    thoughts = [cut for cut in enough if entries[cut].turn.opens_with_thinking]
    return (prompts or thoughts or enough)[0]
