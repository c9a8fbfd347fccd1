"""Draws a huge tool result where it stands, so that its call stays paired."""

import re
from collections.abc import Iterable
from dataclasses import replace

from snapcompact.compaction.cost import Cost, count_within
from snapcompact.compaction.drafts import Drafter
from snapcompact.compaction.entries import Entry, Inlay, Picture, cost_of, part_cost
from snapcompact.compaction.guide import RECALL_TOOL_NAME
from snapcompact.compaction.memo import key_of
from snapcompact.compaction.notes import excerpt, header, valid_utf8
from snapcompact.compaction.records import Record
from snapcompact.compaction.target import Target
from snapcompact.formats import dumps
from snapcompact.formats.transcript import Result
from snapcompact.renderer import legend

COMPANION_SUBJECT = "pages of a tool result above"

_SOME_PAGES = re.compile(r"too many to show\.(?: .* first (\d+) and last (\d+))?")
_EXCERPT_CHARS = 500
# When not every page fits, the shown ones take only this share, to leave the next turns room.
_PARTIAL_SHARE = 0.5


def result_cost(target: Target, result: Result) -> Cost:
    return Cost(part_cost(target, result).tokens, 0, len(dumps(result.text)))


def large_results(target: Target, entry: Entry, above_tokens: int) -> list[tuple[int, Result]]:
    """The results that could be drawn in place, each with its index among the parts."""
    if entry.cost.tokens <= above_tokens or (entry.original and not entry.inlays):
        return []
    drawn = {inlay.slot for inlay in entry.inlays}
    return [
        (index, part)
        for index, part in enumerate(entry.turn.parts)
        if isinstance(part, Result)
        and part.slot is not None
        and part.slot not in drawn
        and part_cost(target, part).tokens > above_tokens
    ]


def draw_in_place(
    drafter: Drafter, entry: Entry, index: int, space: Cost, *, may_hide: bool
) -> Entry:
    """Returns `entry` itself where that would not help, or would hide pages against `may_hide`."""
    target, result = drafter.target, entry.turn.parts[index]
    assert isinstance(result, Result)
    before = result_cost(target, result)
    draft, pages = drafter.draft([entry.source], part=index)
    space = replace(space, tokens=min(space.tokens, before.tokens))

    def inlay_of(shown: tuple[Picture, ...]) -> tuple[Inlay, Cost]:
        text = _stand_in(drafter, draft.record.id, entry.number, result, shown, len(pages))
        inlay = Inlay(draft.record.id, result.slot or 0, text, shown)
        label = target.text_cost(header(draft.record.id, COMPANION_SUBJECT))
        return inlay, target.text_cost(text) + label + label + cost_of(shown)

    inlay, cost = inlay_of(pages)
    if not cost.fits(space):
        if not may_hide:
            return entry
        words = cost - cost_of(pages)
        draft, pages = drafter.draft([entry.source], part=index, unfolded=True)
        inlay, cost = inlay_of(_ends(pages, (space - words).scaled(_PARTIAL_SHARE)))
    if cost.tokens >= before.tokens:
        return entry
    return replace(
        entry,
        key=key_of(entry.key + inlay.text),
        cost=entry.cost - before + cost,
        original=entry.source,
        inlays=(*entry.inlays, inlay),
        inlay_ids=(*entry.inlay_ids, inlay.record_id),
    )


def pages_shown(record: Record, stand_ins: Iterable[str]) -> list[int]:
    """The indexes of the record's pages that its stand-in says are shown."""
    every = list(range(len(record.page_starts)))
    text = next(text for text in stand_ins if text.startswith(header(record.id, "")[:-1]))
    some = _SOME_PAGES.search(text.partition("\n")[2].partition("\n")[0])
    if not some:
        return every
    return every[: int(some[1] or 0)] + every[len(every) - int(some[2] or 0) :]


def _ends(pages: tuple[Picture, ...], space: Cost) -> tuple[Picture, ...]:
    """As many pages as fit, from the end and the start in turn: logs fail at the end."""
    ranked = [pages[rank // 2 if rank % 2 else -1 - rank // 2] for rank in range(len(pages))]
    chosen = ranked[: count_within((page.cost for page in ranked), space)]
    return tuple(sorted(chosen, key=lambda page: page.index))


def _stand_in(
    drafter: Drafter,
    record_id: str,
    turn: int,
    result: Result,
    shown: tuple[Picture, ...],
    page_count: int,
) -> str:
    target = drafter.target
    lines = [header(record_id, f"turn {turn}")]
    size = f"This result has {len(result.text)} characters"
    if len(shown) == page_count:
        lines.append(f"{size}, all drawn in the images that follow.")
    elif shown:
        lines.append(
            f"{size}, too many to show. The images that follow are its first {len(shown) // 2} "
            f"and last {len(shown) - len(shown) // 2} of {page_count} pages."
        )
    else:
        lines.append(f"{size}, too many to show.")
    lines += [legend(target.look)] if shown else []
    if target.options.recall_tool and drafter.has_store:
        lines.append(f"{RECALL_TOOL_NAME} gives any part of it exactly.")
    lines += ["Its start and end:", excerpt(result.text, _EXCERPT_CHARS, _EXCERPT_CHARS)]
    return valid_utf8("\n".join(lines))
