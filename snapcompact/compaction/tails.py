"""Chooses how much of the newest history stays as it is."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from snapcompact.compaction import tuning
from snapcompact.compaction.cost import Cost, count_within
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
    first, end = bounds[0], bounds[-1]
    wanted = wanted_tail_tokens(target, room)
    is_given = target.options.keep_recent_tokens is not None
    if is_first and not is_given:
        history_tokens = sum(entry.cost.tokens for entry in entries[first:end])
        wanted = min(wanted, int(history_tokens * tuning.FIRST_TAIL_SHARE))
    most = room.scaled(tuning.MAX_GIVEN_TAIL_SHARE if is_given else tuning.MAX_TAIL_SHARE)

    def longest_tail(tokens: int) -> int:
        newest_first = (entries[index].cost for index in reversed(range(first, end)))
        return end - count_within(newest_first, replace(most, tokens=min(tokens, most.tokens)))

    fitting = bounds[bisect_left(bounds, longest_tail(2 * wanted)) : -1]
    enough = fitting[: bisect_right(fitting, longest_tail(wanted - 1) - 1)][::-1]
    if not enough:
        return fitting[0] if fitting else bounds[-2]
    # Some vendors tie a step's calls to the thinking before them.
    prompts = [cut for cut in enough if entries[cut].is_prompt]
    thoughts = [cut for cut in enough if entries[cut].turn.opens_with_thinking]
    choices = prompts or thoughts or enough
    if target.options.budget_tokens or not wanted:
        return choices[0]
    # Without a budget every call cuts. The first choice past a fixed mark stays the same for many
    # turns, so a caller that resends its originals keeps its newest volume and its cache.
    sums = [0, *accumulate(entry.cost.tokens for entry in entries[first : choices[0]])]
    mark = sums[-1] - sums[-1] % wanted
    return min(cut for cut in choices if sums[cut - first] >= mark)
