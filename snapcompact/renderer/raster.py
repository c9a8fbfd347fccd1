"""Turns placed rows into pixels: one gather of glyph columns, then one transpose per row."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from snapcompact.renderer.atlas import Atlas
from snapcompact.renderer.cells import Cells
from snapcompact.renderer.inks import COPY_OFFSET
from snapcompact.renderer.rows import Placed


def paint(
    pixels: NDArray[np.uint8],
    top_px: int,
    rows: Sequence[Placed],
    *,
    cells: Cells,
    hues: NDArray[np.uint8] | None,
    atlas: Atlas,
) -> None:
    """`pixels` is the part of a page that starts at `top_px` and holds `rows`."""
    if not rows:
        return
    shown = slice(rows[0].span.start, rows[-1].span.stop)
    widths_px = atlas.measure(cells[shown])["width_px"].astype(np.intp)
    firsts = atlas.first_column.take(cells[shown]).astype(np.intp)
    if hues is not None:
        firsts += hues[shown] * widths_px
    # Column numbers rise by one within a glyph and jump between glyphs: a running sum of steps.
    edges_px = widths_px.cumsum()
    steps = np.ones(edges_px[-1], np.intp)
    steps[0] = firsts[0]
    steps[edges_px[:-1]] = firsts[1:] - (firsts + widths_px - 1)[:-1]
    columns = atlas.columns.take(steps.cumsum(out=steps), axis=0)
    for span, row_top_px, is_copy in rows:
        right_px = edges_px[span.stop - shown.start - 1]
        row = pixels[row_top_px - top_px :][: span.height_px]
        row[:, : span.width_px] = columns[right_px - span.width_px : right_px, -span.height_px :].T
        if is_copy:
            row += COPY_OFFSET
