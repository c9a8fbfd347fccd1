"""Chooses how much of the newest history stays as it is."""

from collections.abc import Sequence
from itertools import pairwise

from snapcompact.compaction import tuning
from snapcompact.compaction.cost import Cost, total
from snapcompact.compaction.entries import Entry
from snapcompact.compaction.target import Target


def wanted_tail_tokens(target: Target, room: Cost) -> int:
    default = min(tuning.TAIL_TOKENS, int(room.tokens * tuning.TAIL_SHARE))
    given = target.options.keep_recent_tokens
    return default if given is None else given


def choose_tail(
    target: Target, entries: Sequence[Entry], bounds: Sequence[int], room: Cost, *, is_first: bool
) -> int:
    """The shortest tail of at least the wanted size, or up to twice that to start at a prompt.

    Where one large round lies across that range, the tail starts after it.
    """
    if len(bounds) == 2:
        return bounds[0]
    sizes, size = {}, Cost()
    for start, stop in reversed(list(pairwise(bounds))):
        size += total(entry.cost for entry in entries[start:stop])
        sizes[start] = size
    wanted, is_given = (
        wanted_tail_tokens(target, room),
        target.options.keep_recent_tokens is not None,
    )
    most = room.scaled(tuning.MAX_GIVEN_TAIL_SHARE if is_given else tuning.MAX_TAIL_SHARE)
    if is_first and not is_given:
        wanted = min(wanted, int(size.tokens * tuning.FIRST_TAIL_SHARE))
    fitting = [cut for cut, size in sizes.items() if size.fits(most) and size.tokens <= 2 * wanted]
    enough = [cut for cut in fitting if sizes[cut].tokens >= wanted]
    if not enough:
        return fitting[-1] if fitting else bounds[-2]
    # Some vendors tie a step's calls to the thinking before them.
    prompts = [cut for cut in enough if entries[cut].is_prompt]
    thoughts = [cut for cut in enough if entries[cut].turn.opens_with_thinking]
    return (prompts or thoughts or enough)[0]
