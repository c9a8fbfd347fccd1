"""How much text one volume stands for.

Folds stop at a volume's edge, so large volumes are denser. But a fold may refer to any earlier page
of its volume, so they can only be given up whole, and must be small beside the limits.
"""

from dataclasses import replace
from functools import lru_cache

from snapcompact.compaction import tuning
from snapcompact.compaction.cost import Cost
from snapcompact.compaction.target import Target
from snapcompact.renderer import Look, Passage, Sheet, typeset

_SAMPLE = "The parser reads each of the 12 files in order, and returns their tokens.\n" * 100
# A page of an agent's folded history holds about this many times the tokens of a page of that.
_HISTORY_DENSITY = 1.75


def volume_tokens(target: Target, room: Cost) -> int:
    """The text whose pages would take about a volume's share of the room."""
    sheet, share = target.sheet, room.scaled(tuning.VOLUME_SHARE)
    sample_pages, sample_bytes = _measure_sample(target.look, sheet)
    page = target.page_cost((sheet.width_px, sheet.height_px), int(sample_bytes / sample_pages))
    pages = min(share.tokens / page.tokens, share.images, share.bytes / page.bytes)
    tokens = int(target.profile.text_tokens(_SAMPLE) * _HISTORY_DENSITY * pages / sample_pages)
    return min(max(tokens, tuning.LEAST_VOLUME_CAP_TOKENS), tuning.MOST_VOLUME_TOKENS)


@lru_cache(maxsize=64)
def _measure_sample(look: Look, sheet: Sheet) -> tuple[float, int]:
    layout = typeset([Passage(_SAMPLE)], replace(look, fold=False), sheet)
    full_pages = len(layout.sizes) - 1
    last_row = layout.rows(full_pages)[-1]
    last_page = (last_row.top_px + last_row.height_px) / sheet.height_px
    return full_pages + last_page, sum(layout.estimated_bytes)
